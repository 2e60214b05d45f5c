#pragma once

#include <string>

#include "convert.h"

namespace viva::python {

// Each is in the file of its name.
void BindBuilder(py::module_& module);
void BindDatabase(py::module_& module);
void BindResult(py::module_& module);

// An Expr as it is, and any other value as a literal.
Expr ToExpr(py::handle object);

}  // namespace viva::python
