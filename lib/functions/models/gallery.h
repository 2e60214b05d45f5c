#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/column.h"
#include "store/catalog.h"
#include "vector/exact_index.h"

namespace viva {

// The label of a face that is no one enrolled.
inline constexpr std::string_view kUnknownPerson = "unknown";

// The enrolled faces that one recogniser embedded, ready to be searched. Immutable.
class Gallery {
 public:
  struct Match {
    std::uint32_t person = 0;  // The place in names(), or 0 if no one is enrolled.
    double similarity = 0;
  };

  Gallery(std::span<const FaceEntry> faces, std::string_view model_version);

  // The digest differs between galleries that could name a face differently.
  const std::string& digest() const { return digest_; }
  // kUnknownPerson, and then each person once.
  const std::shared_ptr<const Dictionary>& names() const { return names_; }
  // The people who are enrolled only under other recognisers, whose embeddings mean nothing here.
  const std::vector<std::string>& left_out() const { return left_out_; }

  // For each of `count` unit embeddings, the place in names() of the nearest enrolled face; or 0 if
  // their cosine is below `least`.
  std::vector<std::uint32_t> Identify(std::span<const float> embeddings, std::size_t count,
                                      double least) const;
  // The enrolled face that is nearest to one unit embedding.
  Match Nearest(std::span<const float> embedding) const;

 private:
  std::string digest_;
  std::shared_ptr<const Dictionary> names_;
  std::vector<std::string> left_out_;
  std::optional<ExactIndex> index_;     // None if it is empty.
  std::vector<std::uint32_t> persons_;  // For each face in the index, its place in names_.
};

}  // namespace viva
