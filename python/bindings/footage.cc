#include <pybind11/stl.h>

#include "callbacks.h"
#include "module.h"

namespace viva::python {
namespace {

template <typename T>
std::vector<T> ListOf(py::handle values) {
  std::vector<T> list;
  for (const py::handle value : values) list.push_back(ToValue(value).As<T>());
  return list;
}

Look MakeLook(bool query_boxes, const py::iterable& boxes, const py::iterable& redact,
              std::optional<int> max_side, bool overlay) {
  return {query_boxes, ToItems(boxes), ToItems(redact), max_side, overlay};
}

py::list Locate(const Footage& footage, std::size_t begin, std::size_t end) {
  py::list places;
  for (const auto& place :
       RunEngine(py::none(), [&](const RunOptions&) { return footage.Locate(begin, end); })) {
    places.append(place ? py::object(py::make_tuple(ToPython(place->window), place->frame))
                        : py::none());
  }
  return places;
}

py::list Timelines(const Footage& footage, std::size_t most_videos) {
  py::list timelines;
  for (const auto& [video, duration, rows, covered] :
       RunEngine(py::none(), [&](const RunOptions&) { return footage.Timelines(most_videos); })) {
    timelines.append(py::make_tuple(ToPython(std::string_view(video)), duration, rows,
                                    ToPython(Value::List(covered.begin(), covered.end()))));
  }
  return timelines;
}

py::list Boxes(const Footage& footage, std::size_t column, std::size_t begin, std::size_t end) {
  py::list rows;
  for (const auto& found : RunEngine(
           py::none(), [&](const RunOptions&) { return footage.Boxes(column, begin, end); })) {
    rows.append(ToPython(Value(found)));
  }
  return rows;
}

FrameRef FirstFrameOf(const Footage& footage, const py::handle& given) {
  const auto window = ToValue(given).As<Window>();
  return RunEngine(py::none(), [&](const RunOptions&) { return footage.FirstFrameOf(window); });
}

double PlayerOffset(const Footage& footage, const std::string& video) {
  return RunEngine(py::none(), [&](const RunOptions&) { return footage.PlayerOffset(video); });
}

py::tuple Secrets(const Footage& footage, const std::vector<FrameRef>& frames,
                  const py::list& given, const Look& look, const py::object& progress) {
  const std::vector<Window> windows = ListOf<Window>(given);
  const Footage::Secrets secrets = RunEngine(progress, [&](const RunOptions& options) {
    return footage.SecretsOf(frames, windows, look, options);
  });
  const auto listed = [](const auto& texts) {
    return ToPython(Value::List(texts.begin(), texts.end()));
  };
  return py::make_tuple(listed(secrets.names), listed(secrets.labels), listed(secrets.folders));
}

void CheckTargets(const Footage& footage, const std::vector<std::string>& names, bool are_exports) {
  const std::vector<std::filesystem::path> paths(names.begin(), names.end());
  RunEngine(py::none(),
            [&](const RunOptions&) { return footage.CheckTargets(paths, are_exports); });
}

using GivenStill = std::tuple<FrameRef, py::list, std::optional<std::size_t>>;

py::list Draw(const Footage& footage, const std::vector<GivenStill>& given, const Look& look,
              const py::object& progress) {
  std::vector<Footage::Still> stills;
  for (const auto& [frame, boxes, row] : given)
    stills.push_back({frame, ListOf<Detection>(boxes), row});
  py::list arrays;
  for (const auto& image : RunEngine(progress, [&](const RunOptions& options) {
         return footage.Draw(stills, look, options);
       })) {
    arrays.append(ToPython(image ? Value(*image) : Value()));
  }
  return arrays;
}

void WriteClip(const Footage& footage, const py::list& given, const std::string& path,
               const Look& look, bool with_sound, const py::object& progress) {
  const std::vector<Window> windows = ListOf<Window>(given);
  RunEngine(progress, [&](const RunOptions& options) {
    return footage.WriteClip(windows, path, look, with_sound, options);
  });
}

// These two return their warnings.
py::object WriteHeatmap(const Footage& footage, const std::string& path, const Look& look,
                        const py::object& progress) {
  std::vector<std::string> warnings;
  RunEngine(progress, [&](const RunOptions& options) {
    return footage.WriteHeatmap(path, warnings, look, options);
  });
  return ToPython(Value::List(warnings.begin(), warnings.end()));
}

py::object WriteContactSheet(const Footage& footage, const std::string& path, std::int64_t rows,
                             std::optional<int> columns, const Look& look,
                             const py::object& progress) {
  std::vector<std::string> warnings;
  RunEngine(progress, [&](const RunOptions& options) {
    return footage.WriteContactSheet(path, warnings, {rows, columns}, look, options);
  });
  return ToPython(Value::List(warnings.begin(), warnings.end()));
}

}  // namespace

void BindFootage(py::module_& module) {
  py::class_<Look>(module, "Look").def(py::init(&MakeLook));
  py::class_<Footage>(module, "Footage")
      .def(py::init<const Result&>())
      .def("has_places", &Footage::has_places)
      .def("has_tracks", &Footage::has_tracks)
      .def("has_picture", &Footage::HasPicture)
      .def("first_frame_of", FirstFrameOf)
      .def("locate", Locate)
      .def("timelines", Timelines)
      .def("boxes", Boxes)
      .def("player_offset", PlayerOffset)
      .def("secrets", Secrets)
      .def("check_targets", CheckTargets)
      .def("draw", Draw)
      .def("write_clip", WriteClip)
      .def("write_heatmap", WriteHeatmap)
      .def("write_contact_sheet", WriteContactSheet);
}

}  // namespace viva::python
