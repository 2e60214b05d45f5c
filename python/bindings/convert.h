#pragma once

#include <pybind11/pybind11.h>

#include <string>
#include <string_view>
#include <utility>

#include "viva/viva.h"

// Values and errors between C++ and Python. All of it needs the GIL.

namespace viva::python {

namespace py = pybind11;

// Text crosses as UTF-8. A file name that is not UTF-8 keeps its bytes, as in os.fsdecode.
py::str ToPython(std::string_view text);
std::string ToText(py::handle text);

// A timestamp carries its zone, unless that is UTC.
py::object ToPython(const Value& value, absl::TimeZone zone = absl::UTCTimeZone());
// The fields of viva.Stats.
py::tuple ToTuple(const Stats& stats);
// Raises viva.QueryError for what SQL has no type for.
Value ToValue(py::handle object);

// Raises the viva.Error that stands for the status, unless it is OK.
void Check(const absl::Status& status);

template <typename T>
T Check(absl::StatusOr<T> result) {
  Check(result.status());
  return *std::move(result);
}

}  // namespace viva::python
