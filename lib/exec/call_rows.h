#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/function.h"
#include "exec/sounds.h"

namespace viva {

// Decoded frames by handle. A null one is too damaged to decode.
using Frames = absl::flat_hash_map<std::int64_t, absl::StatusOr<FramePtr>>;

// Some rows of a call, apart from any query: pixels and sound are still references.
struct CallRows {
  CallRows Take(const Rows& rows) const;
  // If the function looks back: the handle of the frame in the row before.
  std::int64_t EarlierFrame(std::size_t row) const;

  std::size_t size = 0;
  std::vector<Column> arguments;
  std::optional<Column> edits;       // Of the image.
  std::vector<std::int64_t> frames;  // Their handles, if it reads pixels.
};

// `frames` must hold all that the rows refer to. With no `sounds` it is for a rehearsal, and
// neither edits nor listens.
absl::StatusOr<CallInput> InputFor(const Signature& signature, const CallRows& rows,
                                   const Frames& frames, Sounds* sounds,
                                   const std::atomic<bool>& cancelled);

}  // namespace viva
