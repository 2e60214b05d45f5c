#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/column.h"

namespace viva {

// Numbers the distinct values of some key columns, from 0, in the order that they first come. With
// no key, all rows are in group 0.
class Grouper {
 public:
  static constexpr std::uint32_t kNone = ~std::uint32_t{0};

  // Gives each row's group. `firsts` gets the rows that begin a new one.
  Rows Assign(std::span<const Column> keys, std::size_t size, Rows& firsts);
  // Like Assign, but gives kNone for values not seen before. Threads may call it at once.
  Rows Find(std::span<const Column> keys, std::size_t size) const;

  std::size_t size() const { return size_; }

 private:
  // The numbers of one column's values, NULL among them.
  struct Numbering {
    std::uint32_t count = 0;
    std::uint32_t of_null = kNone;
    absl::flat_hash_map<std::uint64_t, std::uint32_t> by_bits;
    absl::flat_hash_map<std::string, std::uint32_t> by_bytes;
  };

  // Adds to `numberings` unless they are const. There is one for each key, and then one for each
  // pair of the groups by the keys so far and the next key's number.
  static Rows Number(auto& numberings, std::span<const Column> keys, std::size_t size);

  std::vector<Numbering> numberings_;
  std::size_t size_ = 0;
};

}  // namespace viva
