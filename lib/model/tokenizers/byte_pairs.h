#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

// What all byte-pair encodings share.

namespace viva {

// The rules that join two neighbouring tokens into one.
class BytePairMerges {
 public:
  // A rule that is added earlier is applied first.
  void Add(int left, int right, int joined);

  // Joins the tokens of one word until no rule fits.
  std::vector<int> Apply(std::vector<int> tokens) const;

 private:
  struct Merge {
    std::size_t rank;
    int token;
  };

  absl::flat_hash_map<std::pair<int, int>, Merge> merges_;
};

// The bytes of a token, from its spelling in a tokenizer's file. Throws if it spells none.
std::string BytesOfSpelling(std::string_view spelling);

}  // namespace viva
