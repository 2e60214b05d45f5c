#include <algorithm>
#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <filesystem>
#include <numeric>
#include <random>

#include "core/frame.h"
#include "vision/assignment.h"
#include "viva/viva.h"

namespace viva {
namespace {

// Frame n is all of the grey n, and times are uneven.
class Greys final : public FrameSource {
 public:
  explicit Greys(std::vector<double> times = {10, 10.5, 11, 11.25, 13, 14})
      : times_(std::move(times)) {}

  std::string Fingerprint() const override { return "greys"; }
  std::vector<double> Timestamps() const override { return times_; }
  absl::StatusOr<Image> Read(std::int64_t frame) const override {
    if (frame == broken) throw std::runtime_error("the sensor is off");
    ++reads;
    Image image = BlankImage({32, 16});
    std::fill_n(image.rgb.get(), 3 * 32 * 16, frame);
    return image;
  }

  mutable std::atomic<int> reads = 0;
  std::atomic<int> broken = -1;

 private:
  std::vector<double> times_;
};

FunctionDefinition GreyOfFrame() {
  return {.version = "1",
          .parameters = {{"frame", Type::Image()}},
          .returns = Type::BigInt(),
          .call = [](const Arguments& row) { return Value(*row[0].As<Image>().rgb); }};
}

std::string OnlyValueOf(const absl::StatusOr<Result>& result) {
  return result.ok() ? result->Get(0, 0).ToString() : std::string(result.status().message());
}

TEST_CASE("an application's frames are queried like a file's, and read once") {
  using Catch::Matchers::ContainsSubstring;
  const auto folder =
      std::filesystem::temp_directory_path() / ("viva-" + std::to_string(std::random_device()()));
  std::filesystem::create_directory(folder);
  const auto frames = std::make_shared<Greys>();
  const std::string greys = "SELECT list(grey(frame)) FROM t WHERE time ";
  {
    Database db = Database::Open(folder / "v.viva").value();
    REQUIRE(db.RegisterFunction("grey", GreyOfFrame()).ok());
    CHECK(db.Ingest("t", "camera", frames).value().added ==
          std::vector<std::string>{"frames:camera"});
    CHECK(OnlyValueOf(db.Sql("SELECT list(duration) FROM t")) == "[0.5, 0.5, 0.25, 1.75, 1.0]");
    frames->reads = 0;
    CHECK(OnlyValueOf(db.Sql(greys + "> 1")) == "[3, 4]");
    CHECK(OnlyValueOf(db.Sql(greys + ">= 1")) == "[2, 3, 4]");
    CHECK(frames->reads == 3);
    const Result last = db.Sql("SELECT crop(frame, 0, 0, 0.5, 1) FROM t WHERE time = 3").value();
    const std::vector shown = {last.Get(0, 0).As<FrameRef>()};
    CHECK(last.Decode(shown).value()[0].value_or(Image()).width == 16);
  }
  Database db = Database::Open(folder / "v.viva").value();
  REQUIRE(db.RegisterFunction("grey", GreyOfFrame()).ok());
  CHECK(OnlyValueOf(db.Sql(greys + ">= 1")) == "[2, 3, 4]");
  CHECK_THAT(OnlyValueOf(db.Sql(greys + "< 1")), ContainsSubstring("ingest that again"));
  CHECK(db.Ingest("t", "camera", frames).value().unchanged.size() == 1);
  frames->broken = 1;
  CHECK_THAT(OnlyValueOf(db.Sql(greys + "< 1")), ContainsSubstring("frame 1: the sensor is off"));
  frames->broken = -1;
  CHECK(OnlyValueOf(db.Sql(greys + "< 1")) == "[0, 1]");
  for (const std::vector<double>& times : {std::vector<double>{0, 2, 1}, {0, NAN}, {0}})
    CHECK(db.Ingest("t", "wrong", std::make_shared<Greys>(times)).status().code() == kMediaError);
  db.Close();
  std::filesystem::remove_all(folder);
}

TEST_CASE("the builder lists shots") {
  Database db = Database::Open().value();
  REQUIRE(db.Ingest("t", "camera", std::make_shared<Greys>()).ok());
  const Relation starts = db.Table("t").Where(Col("time") > 0.5).Shots().Select({"time"});
  CHECK(OnlyValueOf(starts.Run()) == "0.0");
  CHECK(OnlyValueOf(db.Sql(starts.ToSql().value())) == "0.0");
}

TEST_CASE("the builder counts crossings, corrects, audits and purges") {
  Database db = Database::Open().value();
  REQUIRE(db.Ingest("t", "camera", std::make_shared<Greys>()).ok());
  std::atomic<int> tries = 0;
  FunctionDefinition car = GreyOfFrame();
  car.returns = Type::Detections();
  car.service = {.concurrency = 3, .retries = 1, .dollars = 1};
  car.call = [&](const Arguments& row) -> absl::StatusOr<Value> {
    if (tries++ == 0) return Refused("busy");
    const double left = 0.1 * *row[0].As<Image>().rgb;
    return std::vector<Detection>{{"car", 0.9, {left, 0, left + 0.5, 0.5}}};
  };
  REQUIRE(db.RegisterFunction("car", car).ok());
  REQUIRE(db.AddColumn("t", "cars", Call("car", {Col("frame")})).ok());
  const Relation events = db.Table("t")
                              .Crossings("cars", Points({{0.4, 0}, {0.4, 1}}))
                              .Select({Call("concat", {Col("label"), " ", Col("direction")})});
  const absl::StatusOr<Result> first = events.Run();
  REQUIRE(OnlyValueOf(first) == "car right");
  CHECK(first->stats().dollars == 5);
  REQUIRE(db.Table("t").Where(Col("time") > 0.7).Correct("cars", "bus").ok());
  CHECK(OnlyValueOf(db.Sql(events.ToSql().value())) == "bus right");
  CHECK(db.Table("t").Where(Col("cars") == "bus").Audit(4).value().size() == 4);
  REQUIRE(db.Table("t").Purge().ok());
  CHECK(db.ShowCorrections().value().size() == 0);
}

TEST_CASE("the best pairs are those that brute force finds") {
  std::mt19937 random(7);
  for (int trial = 0; trial < 300; ++trial) {
    constexpr std::size_t kMost = 5;
    std::vector gains(1 + random() % kMost, std::vector<double>(random() % (kMost + 1)));
    for (std::vector<double>& row : gains)
      std::ranges::generate(row, [&] { return static_cast<double>(random() % 9) - 3; });
    std::vector<std::size_t> order(kMost);
    std::iota(order.begin(), order.end(), 0);
    double best = 0;
    do {
      double sum = 0;
      for (std::size_t i = 0; i < gains.size(); ++i)
        sum += order[i] < gains[i].size() ? std::max(0.0, gains[i][order[i]]) : 0;
      best = std::max(best, sum);
    } while (std::ranges::next_permutation(order).found);
    std::vector<std::vector<Gain>> sparse(gains.size());
    for (std::size_t row = 0; row < gains.size(); ++row) {
      for (std::size_t column = 0; column < gains[row].size(); ++column) {
        if (gains[row][column] > 0) sparse[row].push_back({column, gains[row][column]});
      }
    }
    double found = 0;
    const auto pairs = BestPairs(sparse, kMost);
    for (std::size_t row = 0; row < gains.size(); ++row) {
      if (const auto column = pairs[row]) found += gains[row][*column];
    }
    CHECK(found == best);
  }
}

}  // namespace
}  // namespace viva
