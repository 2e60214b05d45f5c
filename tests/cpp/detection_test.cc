#include <catch2/catch_test_macros.hpp>

#include "core/column.h"
#include "core/packing.h"
#include "core/values.h"

namespace viva {
namespace {

TEST_CASE("A detection's optional fields survive a column and its stored form") {
  const Detection plain{"car", 0.5, {0, 0.25, 0.5, 1}};
  Detection tracked = plain;
  tracked.track_id = std::int64_t{7} << 40;
  const std::vector<Value> rows = {Value::List{tracked, plain, Value()}, Value()};
  std::string bytes;
  PutColumn(Column::Of(Type::TrackedDetections(), rows), bytes);
  ByteReader in(bytes);
  const Column read = GetColumn(in, Type::TrackedDetections());
  REQUIRE(in.ok());
  CHECK(read.Get(0) == rows[0]);
  CHECK(read.IsNull(1));
}

TEST_CASE("A detection's type names its optional fields, and conversion drops the others") {
  const Detection plain{"car", 0.5};
  const Detection tracked{"car", 0.5, {}, 7};
  CHECK(Value(tracked).ToString() == "car 0.5 (0, 0, 1, 1) #7");
  CHECK(TypeOf(tracked)->ToString() == "TRACKED_DETECTION");
  CHECK(TypeOf(Value::List{tracked, plain})->ToString() == "DETECTIONS");
  CHECK(ParseType("tracked_detections") == Type::TrackedDetections());
  CHECK(Conform(tracked, Type::TrackedDetection())->As<Detection>() == tracked);
  CHECK(Conform(tracked, Type::Detection())->As<Detection>() == plain);
}

}  // namespace
}  // namespace viva
