#pragma once

#include <cstdint>
#include <vector>

namespace viva {

struct Tensor {
  std::vector<std::int64_t> shape;
  std::vector<float> values;  // Row-major.
};

}  // namespace viva
