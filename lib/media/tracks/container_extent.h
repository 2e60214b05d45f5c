#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>

#include "absl/status/statusor.h"
#include "files/byte_source.h"
#include "media/tracks/join_finder.h"

namespace viva {

// How far the container at the start of a source reaches. Another file may follow it.
struct ContainerExtent {
  std::int64_t end =
      0;  // Unless `finder` finds a join before it. Above 0, if the source has bytes.
  // Null if the container's own sizes settle the end. Else it must see the bytes in `searched`.
  std::unique_ptr<JoinFinder> finder;
  ByteRange searched;
};

// Reads only the headers of the outermost boxes, elements or chunks.
absl::StatusOr<ContainerExtent> MeasureContainer(const ByteSource& source,
                                                 const std::stop_token& stop);

}  // namespace viva
