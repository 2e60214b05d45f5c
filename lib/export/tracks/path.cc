#include "export/tracks/path.h"

#include <algorithm>
#include <cmath>

#include "core/detection.h"
#include "core/names.h"

namespace viva {
namespace {

Value FieldOfStep(const Value& step, std::string_view name) {
  if (!step.Is<Value::Struct>()) return {};
  const auto& [names, values] = step.As<Value::Struct>();
  const auto found = std::ranges::find(names, name);
  return found == names.end() ? Value() : values[found - names.begin()];
}

}  // namespace

Box VideoPath::BoxAt(double time) const {
  if (steps.size() == 1 || time <= start()) return steps.front().box;
  const auto after =
      std::min(std::ranges::upper_bound(steps, time, {}, &Step::time), steps.end() - 1);
  const Box& a = after[-1].box;
  const Box& b = after->box;
  const double share = (time - after[-1].time) / (after->time - after[-1].time);
  if (share <= 1) {
    return {std::lerp(a.x1, b.x1, share), std::lerp(a.y1, b.y1, share),
            std::lerp(a.x2, b.x2, share), std::lerp(a.y2, b.y2, share)};
  }
  const double right = (share - 1) * (b.x1 + b.x2 - a.x1 - a.x2) / 2;
  const double down = (share - 1) * (b.y1 + b.y2 - a.y1 - a.y2) / 2;
  return {b.x1 + right, b.y1 + down, b.x2 + right, b.y2 + down};
}

std::vector<Point> VideoPath::Trail(double from, double until, Point anchor) const {
  std::vector<Point> trail = {PointOf(BoxAt(from), anchor)};
  for (auto step = std::ranges::upper_bound(steps, from, {}, &Step::time);
       step != steps.end() && step->time < until; ++step)
    trail.push_back(PointOf(step->box, anchor));
  trail.push_back(PointOf(BoxAt(until), anchor));
  return trail;
}

bool IsPathColumn(const Field& column) {
  if (column.type.kind() != Type::Kind::kList) return false;
  const std::span<const Field> fields = column.type.element().fields();
  const Field* time = FindNamed(fields, "time");
  const Field* box = FindNamed(fields, "box");
  return time && time->type == Type::Double() && box && box->type == BoxStructType();
}

std::vector<VideoPath> ReadPath(const Value& path, const Video& video, const Catalog& catalog,
                                FrameLocator& locator) {
  std::vector<VideoPath> parts;
  if (!path.Is<Value::List>()) return parts;
  for (const Value& step : path.As<Value::List>()) {
    const Value time = FieldOfStep(step, "time");
    const Value source = FieldOfStep(step, "video");
    const std::optional<Box> box = ReadBoxStruct(FieldOfStep(step, "box"));
    const Video* in = source.Is<std::string>() ? locator.Find(source.As<std::string>()) : &video;
    if (!in || !box || !time.Is<double>() || !std::isfinite(time.As<double>())) continue;
    if (parts.empty() || parts.back().video != in || time.As<double>() <= parts.back().end)
      parts.push_back({in});
    parts.back().steps.push_back({time.As<double>(), *box});
    parts.back().end = time.As<double>();
  }
  for (VideoPath& part : parts) {
    const Segment& segment = part.video->segment;
    const std::optional<double> fps = catalog.TableOf(*part.video).fps;
    const double row =
        std::max(fps ? 1 / *fps : 0, segment.duration / static_cast<double>(segment.frames));
    part.end = std::max(part.end, std::min(part.end + row, segment.duration));
  }
  return parts;
}

std::optional<Box> ReadBoxStruct(const Value& box) {
  if (!box.Is<Value::Struct>()) return std::nullopt;
  const Value::List& corners = box.As<Value::Struct>().values;
  if (corners.size() != 4 || !std::ranges::all_of(corners, &Value::Is<double>)) return std::nullopt;
  return Ordered({corners[0].As<double>(), corners[1].As<double>(), corners[2].As<double>(),
                  corners[3].As<double>()});
}

}  // namespace viva
