#pragma once

#include <memory>
#include <string>

#include "convert.h"

namespace viva::python {

// Each of these adds a group of classes to the module, and is defined in the file of that name.
void BindExpr(py::module_& module);
void BindRelation(py::module_& module);
void BindDatabase(py::module_& module);
void BindResult(py::module_& module);
void BindFootage(py::module_& module);
void BindRemote(py::module_& module);
void BindStream(py::module_& module);

// These convert a viva._remote.RemoteOptions, and a viva._cluster.driver.DaskCluster or None.
RemoteOptions ToRemoteOptions(const py::object& given);
std::shared_ptr<Cluster> ToCluster(py::object cluster);

// An Expr as it is, and any other value as a literal.
Expr ToExpr(py::handle object);
std::vector<Expr> ToExprs(const py::iterable& objects);
// Like ToExpr for each object, but a str names a column.
std::vector<Item> ToItems(const py::iterable& objects);

}  // namespace viva::python
