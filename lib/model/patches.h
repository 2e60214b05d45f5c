#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "viva/box.h"

namespace viva {

// What the image half of a phrase detector makes of one picture. Each patch proposes a box, and has
// an embedding of what is in it. This is a view of bytes, which must outlive it.
class Patches {
 public:
  // A graph gives each patch's unit embedding, and then these: the shift and the scale that make a
  // cosine a logit, and the box's centre x, centre y, width and height.
  static constexpr int kOtherNumbers = 6;

  // Packs a graph's output, with the embeddings in 8 bits.
  static std::string Pack(std::span<const float> numbers, std::size_t dimensions);
  static absl::StatusOr<Patches> Of(std::string_view bytes);

  std::size_t size() const { return patches_.size(); }
  std::size_t dimensions() const { return mean_.size(); }
  Box BoxAt(std::size_t patch) const;
  const std::vector<float>& mean_embedding() const { return mean_; }
  std::vector<float> EmbeddingAt(std::size_t patch) const;

  // These take a unit vector of the patches' dimensions, and give a number for each patch.
  std::vector<float> Cosines(std::span<const float> vector) const;
  std::vector<float> Scores(std::span<const float> phrase) const;

 private:
  struct Patch {
    float step;  // What one unit of its codes stands for.
    float shift;
    float scale;
    std::array<float, 4> centred_box;
  };

  // The codes hold each embedding's difference from the mean, which is smaller than the embedding
  // and so loses less in rounding.
  std::vector<float> mean_;
  std::vector<Patch> patches_;
  std::string_view codes_;
};

}  // namespace viva
