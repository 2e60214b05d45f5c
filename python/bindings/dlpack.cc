#include "dlpack.h"

#include <dlpack/dlpack.h>

#include <array>

namespace viva::python {
namespace {

// Whoever takes the tensor renames the capsule, and then owes the call of its deleter.
constexpr const char* kUntaken = "dltensor";

struct Loan {
  Image image;
  std::array<std::int64_t, 3> shape = {image.height, image.width, 3};
  DLManagedTensor managed = {
      .dl_tensor = {.data = image.rgb.get(),
                    .device = {image.gpu ? kDLCUDA : kDLCPU, image.gpu.value_or(0)},
                    .ndim = 3,
                    .dtype = {kDLUInt, 8, 1},
                    .shape = shape.data()},
      .manager_ctx = this,
      .deleter = [](DLManagedTensor* self) { delete static_cast<Loan*>(self->manager_ctx); }};
};

void DeleteIfUntaken(PyObject* capsule) {
  if (!PyCapsule_IsValid(capsule, kUntaken)) return;
  auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule, kUntaken));
  managed->deleter(managed);
}

}  // namespace

py::capsule ToDlpack(const Image& image) {
  return py::capsule(&(new Loan{image})->managed, kUntaken, DeleteIfUntaken);
}

}  // namespace viva::python
