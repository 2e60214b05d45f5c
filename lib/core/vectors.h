#pragma once

#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/column.h"

// Reading columns of VECTOR.

namespace viva {

inline std::span<const double> NumbersAt(const Column& vectors, std::size_t row) {
  const std::vector<std::uint32_t>& offsets = vectors.data().offsets;
  return std::span(vectors.child(0).data().doubles)
      .subspan(offsets[row], offsets[row + 1] - offsets[row]);
}

// Scales the vector to a length of 1. A vector of zeros stays so.
std::vector<float> Unit(std::vector<float> vector);

// The error for vectors of these two sizes.
absl::Status MixedVectors(std::size_t one, std::size_t another);

// Unit vectors of one size, end to end, as Faiss takes them.
struct Matrix {
  // Adds those of the column that have a direction: not NULL, not all zeros, and finite. Returns
  // their rows.
  absl::StatusOr<Rows> Add(const Column& vectors);

  std::size_t dimensions = 0;  // The first vector sets it, if it is 0.
  std::vector<float> numbers;
};

}  // namespace viva
