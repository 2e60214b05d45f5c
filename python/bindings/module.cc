#include "module.h"
#include "viva/value.h"

// viva/_engine.pyi declares all of this for Python.
PYBIND11_MODULE(_engine, module) {
  using viva::Type;
  pybind11::class_<Type>(module, "Type")
      .def_static("boolean", Type::Boolean)
      .def_static("bigint", Type::BigInt)
      .def_static("double", Type::Double)
      .def_static("text", Type::Text)
      .def_static("date", Type::Date)
      .def_static("timestamp", Type::Timestamp)
      .def_static("interval", Type::Interval)
      .def_static("vector", Type::Vector)
      .def_static("detection", Type::Detection)
      .def_static("list_of", Type::List)
      .def("__str__", &Type::ToString);
  module.attr("AUDIO_RATE") = viva::Audio::kRate;
  viva::python::BindResult(module);
  viva::python::BindExpr(module);
  viva::python::BindFootage(module);
  viva::python::BindStream(module);
  viva::python::BindRelation(module);
  viva::python::BindRemote(module);
  viva::python::BindDatabase(module);
}
