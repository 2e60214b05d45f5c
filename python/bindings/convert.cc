#include "convert.h"

#include <pybind11/gil_safe_call_once.h>
#include <pybind11/numpy.h>
#include <pybind11/stl.h>

namespace viva::python {
namespace {

struct Classes {
  py::module_ values = py::module_::import("viva._values");
  py::object box = values.attr("Box");
  py::object detection = values.attr("Detection");
  py::object tracked = values.attr("TrackedDetection");
  py::object window = values.attr("Window");
  py::object date = py::module_::import("datetime").attr("date");
  py::object datetime = py::module_::import("datetime").attr("datetime");
  py::object timedelta = py::module_::import("datetime").attr("timedelta");
};

const Classes& GetClasses() {
  static constinit py::gil_safe_call_once_and_store<Classes> classes;
  return classes.call_once_and_store_result([] { return Classes(); }).get_stored();
}

struct Converter {
  py::object operator()(std::monostate /*null*/) const { return py::none(); }
  py::object operator()(bool truth) const { return py::bool_(truth); }
  py::object operator()(std::int64_t number) const { return py::int_(number); }
  py::object operator()(double number) const { return py::float_(number); }
  py::object operator()(const std::string& text) const { return ToPython(std::string_view(text)); }
  py::object operator()(absl::CivilDay day) const {
    return GetClasses().date(day.year(), day.month(), day.day());
  }
  py::object operator()(absl::Time time) const {
    const absl::TimeZone::CivilInfo utc = absl::UTCTimeZone().At(time);
    const py::object naive = (*this)(LocalTime{utc.cs, absl::ToInt64Microseconds(utc.subsecond)});
    return zone == absl::UTCTimeZone() ? naive
                                       : GetClasses().values.attr("in_zone")(naive, zone.name());
  }
  py::object operator()(LocalTime time) const {
    const absl::CivilSecond clock = time.clock;
    return GetClasses().datetime(clock.year(), clock.month(), clock.day(), clock.hour(),
                                 clock.minute(), clock.second(), time.microseconds);
  }
  py::object operator()(Interval span) const {
    return GetClasses().timedelta(30 * span.months + span.days, 0, span.microseconds);
  }
  py::object operator()(const Value::List& values) const {
    py::list list;
    for (const Value& value : values) list.append(ToPython(value, zone));
    return list;
  }
  py::object operator()(const Value::Struct& members) const {
    py::dict dict;
    for (std::size_t i = 0; i < members.names.size(); ++i)
      dict[(*this)(members.names[i])] = ToPython(members.values[i], zone);
    return dict;
  }
  py::object operator()(const Value::Vector& vector) const {
    return py::array_t<float>(std::ssize(vector), vector.data());
  }
  py::object operator()(const Detection& found) const {
    const Box& box = found.box;
    const py::object corners = GetClasses().box(box.x1, box.y1, box.x2, box.y2);
    py::object optional;  // Keyword arguments. Most detections have none, and get no dict.
    for (const OptionalDetectionField& field : OptionalDetectionFields()) {
      const Value value = field.get(found);
      if (value.is_null()) continue;
      if (!optional) optional = py::dict();
      optional[field.name.c_str()] = ToPython(value, zone);
    }
    return optional ? GetClasses().tracked((*this)(found.label), found.score, corners, **optional)
                    : GetClasses().detection((*this)(found.label), found.score, corners);
  }
  py::object operator()(const Window& window) const {
    return GetClasses().window((*this)(window.video), window.start, window.end);
  }
  py::object operator()(const FrameRef& frame) const { return py::cast(frame); }
  py::object operator()(const Image& image) const {
    const py::capsule owner(new Image(image), [](void* kept) { delete static_cast<Image*>(kept); });
    return py::array_t<std::uint8_t>({image.height, image.width, 3}, image.rgb.get(), owner);
  }

  py::object operator()(AudioRef stretch) const { return py::cast(stretch); }
  py::object operator()(const Audio& audio) const { return (*this)(audio.samples); }

  absl::TimeZone zone;
};

[[noreturn]] void Raise(const absl::Status& status) {
  const char* name = "Error";
  if (status.code() == kQueryError) name = "QueryError";
  if (status.code() == kMediaError) name = "MediaError";
  if (status.code() == kFunctionError) name = "FunctionError";
  if (status.code() == kStorageError) name = "StorageError";
  const py::object message =
      py::bytes(std::string(status.message())).attr("decode")("utf-8", "backslashreplace");
  py::set_error(py::module_::import("viva._errors").attr(name), message);
  throw py::error_already_set();
}

double ToNumber(py::handle number) {
  return py::float_(py::reinterpret_borrow<py::object>(number));
}

Value Convert(py::handle object, int depth) {
  const Classes& classes = GetClasses();
  if (depth > kMaxNesting) Raise({kQueryError, "a value nests too deeply"});
  if (object.is_none()) return {};
  if (py::isinstance<py::bool_>(object)) return object.cast<bool>();
  if (py::isinstance<py::float_>(object)) return object.cast<double>();
  if (py::isinstance<py::str>(object)) return ToText(object);
  if (py::isinstance<py::int_>(object)) {
    int overflow = 0;
    const auto number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
    if (overflow != 0) Raise({kQueryError, "an integer does not fit in a BIGINT"});
    return number;
  }
  if (py::isinstance(object, classes.detection)) {
    const py::tuple box = classes.box(*object.attr("box"));
    Detection found{ToText(object.attr("label")),
                    ToNumber(object.attr("score")),
                    {ToNumber(box[0]), ToNumber(box[1]), ToNumber(box[2]), ToNumber(box[3])}};
    for (const OptionalDetectionField& field : OptionalDetectionFields()) {
      const py::object given = py::getattr(object, field.name.c_str(), py::none());
      if (given.is_none()) continue;
      const Value value = Convert(given, depth + 1);
      field.set(found, value);
      if (field.get(found) != value)
        Raise({kQueryError, "a detection's " + field.name + " must be a " + field.type.ToString()});
    }
    return found;
  }
  if (py::isinstance(object, classes.window)) {
    return Window{ToText(object.attr("video")), ToNumber(object.attr("start")),
                  ToNumber(object.attr("end"))};
  }
  if (py::isinstance<py::array_t<std::uint8_t>>(object)) {
    const auto array = py::array_t<std::uint8_t, py::array::c_style>::ensure(object);
    if (array.ndim() == 3 && array.shape(2) == 3) {
      const auto copy =
          std::make_shared<std::vector<std::uint8_t>>(array.data(), array.data() + array.size());
      return Image{
          static_cast<int>(array.shape(1)), static_cast<int>(array.shape(0)), {copy, copy->data()}};
    }
  }
  if (py::isinstance<py::array_t<float>>(object)) {
    const auto array = py::array_t<float, py::array::c_style>::ensure(object);
    if (array.ndim() == 1) return Value::Vector(array.data(), array.data() + array.size());
  }
  if (py::isinstance<py::list>(object) || py::isinstance<py::tuple>(object)) {
    Value::List list;
    for (const py::handle item : object) list.push_back(Convert(item, depth + 1));
    return list;
  }
  if (py::isinstance<py::dict>(object)) {
    Value::Struct members;
    for (const auto& [name, item] : py::reinterpret_borrow<py::dict>(object)) {
      members.names.push_back(ToText(name));
      members.values.push_back(Convert(item, depth + 1));
    }
    return members;
  }
  if (py::type::of(object).is(classes.date)) {
    return absl::CivilDay(1, 1, object.attr("toordinal")().cast<int>());
  }
  if (py::type::of(object).is(classes.datetime)) {
    const absl::Time time =
        absl::FromUnixMicros(classes.values.attr("unix_micros")(object).cast<std::int64_t>());
    if (!object.attr("utcoffset")().is_none()) return time;
    const absl::TimeZone::CivilInfo shown = absl::UTCTimeZone().At(time);
    return LocalTime{shown.cs, absl::ToInt64Microseconds(shown.subsecond)};
  }
  if (py::type::of(object).is(classes.timedelta)) {
    // A timedelta is elapsed time, as in pandas, so its days are not the calendar's.
    return Interval{
        0, 0,
        Convert(object.attr("__floordiv__")(classes.timedelta.attr("resolution")), depth)
            .As<std::int64_t>()};
  }
  return Convert(classes.values.attr("plain")(object), depth + 1);
}

}  // namespace

py::str ToPython(std::string_view text) {
  return py::reinterpret_steal<py::str>(
      PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape"));
}

std::string ToText(py::handle text) {
  if (!py::isinstance<py::str>(text))
    Raise({kQueryError, "expected text, not " + py::repr(text).cast<std::string>()});
  return text.attr("encode")("utf-8", "surrogateescape").cast<std::string>();
}

py::object ToPython(const Value& value, absl::TimeZone zone) {
  return std::visit(Converter{zone}, value.variant());
}

py::tuple ToTuple(const Stats& stats) {
  return py::make_tuple(stats.calls, stats.cached, stats.frames_decoded, stats.bytes_fetched,
                        stats.bytes_loaded, stats.seconds, stats.failed, stats.dollars,
                        stats.pictures_encoded, stats.blocks_linked);
}

Value ToValue(py::handle object) { return Convert(object, 0); }

void Check(const absl::Status& status) {
  if (!status.ok()) Raise(status);
}

}  // namespace viva::python
