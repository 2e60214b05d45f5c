// A program's own byte source, and its own way to reach workers.

#include <unistd.h>
#include <viva/viva.h>

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <filesystem>

#include "files/url.h"

namespace viva {
namespace {

constexpr int kRemoteFrames = 300;

// One video, whose frame i has the grey i % 256. Every other read breaks off after one block.
class Memory final : public RemoteFiles {
 public:
  Memory() {
    for (int i = 0; i < kRemoteFrames; ++i)
      bytes_ += "FRAME\n" + std::string(2048, static_cast<char>(i));
  }

  absl::StatusOr<std::vector<std::string>> List(const std::string& /*pattern*/,
                                                const std::stop_token& /*stop*/) override {
    return std::vector<std::string>{"memory://own/a.y4m"};
  }

  absl::StatusOr<RemoteObject> Describe(const std::string& /*url*/,
                                        const std::stop_token& /*stop*/) override {
    return RemoteObject{.size = std::ssize(bytes_), .version = "1"};
  }

  absl::Status Read(const std::string& /*url*/, const RemoteObject& /*object*/, std::int64_t offset,
                    std::int64_t size, const Sink& sink, const std::stop_token& /*stop*/) override {
    const bool breaks = reads_++ % 2 == 0 && size > 70'000;
    sink(std::string_view(bytes_).substr(offset, breaks ? 70'000 : size));
    return breaks ? absl::UnavailableError("the line is down") : absl::OkStatus();
  }

  std::int64_t size() const { return std::ssize(bytes_); }

 private:
  std::string bytes_ = "YUV4MPEG2 W64 H32 F10:1 Cmono XCOLORRANGE=FULL\n";
  std::atomic<int> reads_ = 0;
};

const FunctionDefinition& Grey() {
  static const FunctionDefinition kGrey{
      .version = "1",
      .parameters = {{"frame"}},
      .returns = Type::BigInt(),
      .call = [](const Arguments& row) { return Value(*row[0].As<Image>().rgb); }};
  return kGrey;
}

class OneWorker final : public Cluster {
 public:
  explicit OneWorker(const DatabaseOptions& options)
      : worker_(Worker::Open(options).value()), grey_(worker_.Prepare("grey", Grey()).value()) {}

  int Cores() override { return 1; }

  absl::StatusOr<Reply> Run(const Task& task, const std::stop_token& /*stop*/) override {
    rows += task.rows;
    return Reply{worker_.Run(spoils ? "nonsense" : task.bytes, grey_), "the one"};
  }

  std::atomic<std::size_t> rows = 0;
  std::atomic<bool> spoils = false;

 private:
  Worker worker_;
  Worker::UsersFunction grey_;
};

struct RemoteFixture {
  RemoteFixture() = default;
  RemoteFixture(const RemoteFixture&) = delete;
  RemoteFixture& operator=(const RemoteFixture&) = delete;
  ~RemoteFixture() { std::filesystem::remove_all(options.remote.cache); }

  Database Open() const {
    Database db = Database::Open({}, options).value();
    REQUIRE(db.RegisterFunction("grey", Grey()).ok());
    return db;
  }

  static void CheckGreys(Database& db) {
    const Result greys = db.Table("t").Select({Call("grey", {Col("frame")})}).Run().value();
    REQUIRE(greys.size() == kRemoteFrames);
    for (int i = 0; i < kRemoteFrames; ++i) REQUIRE(greys.Get(i, 0).As<std::int64_t>() == i % 256);
  }

  std::shared_ptr<Memory> memory = std::make_shared<Memory>();
  DatabaseOptions options{.remote = {.files = memory,
                                     .cache = std::filesystem::temp_directory_path() /
                                              ("viva blocks " + std::to_string(getpid()))}};
};

TEST_CASE_METHOD(RemoteFixture, "A read that breaks off is taken up where it was") {
  Database db = Open();
  const std::int64_t fetched = db.Ingest("t", {"memory://own/*"}).value().stats.bytes_fetched;
  CHECK(fetched > memory->size());
  CHECK(fetched < memory->size() + 10'000);
  CHECK(db.Table("t").Prefetch().value().stats().bytes_fetched == 0);
  CheckGreys(db);
}

TEST_CASE_METHOD(RemoteFixture, "Without a byte source, only HTTP is read") {
  options.remote.files = nullptr;
  const absl::Status status = Open().Ingest("t", {"s3://key:hunter2@bucket/a.mp4"}).status();
  CHECK(status.code() == kMediaError);
  CHECK(status.message().ends_with(
      "s3://key@bucket/a.mp4: only http:// and https:// are read without RemoteOptions::files"));
}

TEST_CASE_METHOD(RemoteFixture, "A program can carry tasks to a worker itself") {
  const auto cluster = std::make_shared<OneWorker>(options);
  options.cluster = cluster;
  Database db = Open();
  REQUIRE(db.Ingest("t", {"memory://own/*"}).ok());
  cluster->spoils = true;
  CHECK(db.Sql("SELECT grey(frame) FROM t").status().code() == kFunctionError);
  cluster->spoils = false;
  cluster->rows = 0;
  CheckGreys(db);
  CHECK(cluster->rows == kRemoteFrames);
}

TEST_CASE("A URL's name keeps its path, and no password or query") {
  for (const auto& [url, name] : std::vector<std::pair<std::string, std::string>>{
           {"https://h:8080/a@b.mp4?id=1&size=2", "https://h:8080/a@b.mp4"},
           {"HTTPS://u:p@ss@h/a.mp4#part", "HTTPS://h/a.mp4"},
           {"https://token@h/a?Access_Token=1&v=2", "https://h/a"},
           {"http://[::1]:80/a", "http://[::1]:80/a"},
           {"s3://key:se/cr/et@bucket/a?.mp4", "s3://key@bucket/a?.mp4"},
           {"abfs://container@account/a", "abfs://container@account/a"},
           {"zip://a.mp4::sftp://u:p@h/b.zip", "zip://a.mp4::sftp://u@h/b.zip"}}) {
    CHECK(Clean(url).name == name);
  }
}

}  // namespace
}  // namespace viva
