#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "core/segment.h"
#include "files/ownership.h"
#include "media/frame_index.h"
#include "media/frame_reader.h"

// Reads the fragments that a recording has left as one video. Errors give the cause alone.

namespace viva {

// The timeline has the segment's length. The frames that no fragment holds are evenly spaced.
absl::StatusOr<Timeline> JoinTimelines(const Fragments& fragments, const Segment& segment);

// The fragments' bytes with no gaps between them. JoinFrames and JoinSound index this source.
absl::StatusOr<std::shared_ptr<const ByteSource>> OpenFragments(const std::string& file,
                                                                const Fragments& fragments);
// A frame that no fragment holds is null, and not damaged.
absl::StatusOr<OpenSegment> JoinFrames(std::shared_ptr<const ByteSource> source,
                                       const Fragments& fragments);
// The index is empty if no fragment has sound.
absl::StatusOr<PacketIndex> JoinSound(const Fragments& fragments);

// Where the fragments lie in their file.
std::vector<ByteRange> BytesOf(const Fragments& fragments);

// Blanks the bytes of these fragments or, if there are none, deletes the file. One that is gone is
// no error. One that is not the owner's is left, with a PermissionDeniedError.
absl::Status EraseFromFile(const std::string& file, const Fragments& fragments, const Owner& owner);

}  // namespace viva
