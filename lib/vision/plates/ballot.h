#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "viva/value.h"

namespace viva {

// The vote among the readings of one number plate. The order of the readings does not matter.
class PlateBallot {
 public:
  // A reading counts by its score and its size. A label that is not spelt as a plate, such as
  // "car", is no reading.
  void Add(const Detection& reading);

  // Each character is the one with the most weight in its place, so the winner may be a text that
  // no single reading had. None if there was no reading.
  std::optional<std::string> Winner() const;

 private:
  // By text. The weights are whole numbers, whose sum does not depend on their order.
  std::map<std::string, std::int64_t> weights_;
};

}  // namespace viva
