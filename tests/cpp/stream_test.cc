#include <catch2/catch_test_macros.hpp>
#include <numeric>

#include "viva/viva.h"

namespace viva {
namespace {

// Ten black frames, a second apart.
class Reel final : public FrameSource {
 public:
  explicit Reel(std::string name) : name_(std::move(name)) {}

  std::string Fingerprint() const override { return name_; }
  std::vector<double> Timestamps() const override {
    std::vector<double> times(11);
    std::iota(times.begin(), times.end(), 0);
    return times;
  }
  absl::StatusOr<Image> Read(std::int64_t) const override {
    const auto pixels = std::make_shared<std::vector<std::uint8_t>>(3 * 8 * 8);
    return Image{8, 8, {pixels, pixels->data()}};
  }

 private:
  std::string name_;
};

Database WithOneReel() {
  Database db = Database::Open().value();
  REQUIRE(db.Ingest("t", "one", std::make_shared<Reel>("one")).ok());
  REQUIRE(
      db.RegisterFunction(
            "width", {.version = "1",
                      .parameters = {{"frame", Type::Image()}},
                      .returns = Type::BigInt(),
                      .call = [](const Arguments& row) { return Value(row[0].As<Image>().width); }})
          .ok());
  return db;
}

TEST_CASE("a subscription delivers what is ingested, once") {
  Database db = WithOneReel();
  const Subscription events = db.Table("t")
                                  .Where(Call("width", {Col("frame")}) > 0)
                                  .Select({"time_window"})
                                  .Subscribe()
                                  .value();
  CHECK(!events.Next(0).value());
  REQUIRE(db.Ingest("t", "two", std::make_shared<Reel>("two")).ok());
  std::vector<Window> seen;
  const absl::Status ended = events.ForEach([&](const Update& update) {
    seen.push_back(update.rows.Get(0, 0).As<Window>());
    return events.Close();
  });
  CHECK(ended.ok());
  CHECK(seen == std::vector<Window>{{"frames:two", 0, 10}});
  CHECK(events.stats().calls.at("width") == 10);
}

TEST_CASE("the builder reads the past, runs queries together and verifies a receipt") {
  Database db = WithOneReel();
  REQUIRE(db.Ingest("t", "two", std::make_shared<Reel>("two")).ok());
  REQUIRE(db.Table("t").AtVersion(2).Clone("then").ok());
  const Expr total = Call("sum", {Call("width", {Col("frame")})});
  const std::vector<Result> results =
      db.RunMany({db.Table("t").Select({total}), db.Table("then").Select({total}),
                  db.Table("t").Last({.rows = 3}).Select({total})})
          .value();
  CHECK(results[0].Get(0, 0) == Value(160));
  CHECK(results[1].Get(0, 0) == Value(80));
  CHECK(results[2].Get(0, 0) == Value(24));
  const Verification report = db.Verify(results[0].Receipt().value()).value();
  CHECK(report.agrees());
  CHECK(report.unchecked.empty());
}

}  // namespace
}  // namespace viva
