#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace viva {

float Dot(std::span<const float> a, std::span<const float> b);

// The weights w that minimise the sum of (w . example + intercept - outcome)^2, plus penalty * w^2.
// The examples are `width` wide. It costs a bounded number of passes over them, however wide.
std::vector<float> FitRidge(std::span<const std::span<const float>> examples,
                            std::span<const float> outcomes, std::size_t width, double penalty);

}  // namespace viva
