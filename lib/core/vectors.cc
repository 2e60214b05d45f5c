#include "core/vectors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/status.h"

namespace viva {

std::vector<float> Unit(std::vector<float> vector) {
  const double length =
      std::sqrt(std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0));
  for (float& number : vector) number = length > 0 ? static_cast<float>(number / length) : 0;
  return vector;
}

absl::Status MixedVectors(std::size_t one, std::size_t another) {
  return QueryError("a vector of ", one, " numbers cannot be compared with one of ", another,
                    "; both must come from one model");
}

absl::StatusOr<Rows> Matrix::Add(const Column& vectors) {
  Rows added;
  for (std::uint32_t row = 0; row < vectors.size(); ++row) {
    const std::span<const double> vector = NumbersAt(vectors, row);
    const double squared = std::transform_reduce(vector.begin(), vector.end(), vector.begin(), 0.0);
    if (vectors.IsNull(row) || !std::isnormal(static_cast<float>(squared))) continue;
    if (dimensions == 0) dimensions = vector.size();
    if (vector.size() != dimensions) return MixedVectors(vector.size(), dimensions);
    numbers.resize(numbers.size() + dimensions);
    std::ranges::transform(
        vector, numbers.end() - std::ssize(vector),
        [scale = 1 / std::sqrt(squared)](double number) { return number * scale; });
    added.push_back(row);
  }
  return added;
}

}  // namespace viva
