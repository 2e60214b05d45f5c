#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace viva {

// A copy-on-write vector: copies share their elements until one of them calls Edit. Any number of
// threads may use different copies.
template <typename T>
class CowVector {
 public:
  CowVector() = default;
  explicit CowVector(std::vector<T> items)
      : items_(std::make_shared<std::vector<T>>(std::move(items))) {}

  const T* begin() const { return items_ ? items_->data() : nullptr; }
  const T* end() const { return begin() + size(); }
  std::size_t size() const { return items_ ? items_->size() : 0; }
  bool empty() const { return size() == 0; }
  const T& operator[](std::size_t i) const { return (*items_)[i]; }
  const T& back() const { return items_->back(); }

  // The reference must not be used once this vector has been copied.
  std::vector<T>& Edit() {
    if (items_.use_count() != 1) items_ = std::make_shared<std::vector<T>>(begin(), end());
    return *items_;
  }

 private:
  std::shared_ptr<std::vector<T>> items_;
};

}  // namespace viva
