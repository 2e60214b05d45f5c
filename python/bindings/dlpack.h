#pragma once

#include "convert.h"

namespace viva::python {

// A DLPack capsule that shares the pixels, wherever they are: uint8, height x width x 3.
py::capsule ToDlpack(const Image& image);

}  // namespace viva::python
