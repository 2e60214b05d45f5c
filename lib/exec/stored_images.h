#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/term.h"
#include "exec/tally.h"
#include "exec/video_access.h"
#include "store/store.h"

// A materialised IMAGE. Storing one is a call like any other, so it shares a decode, resumes and is
// dropped as they do. It appends the edited frame to a side file of that segment and those edits,
// and its cached result is where.

namespace viva {

// The name of that function, whose version is the edits.
inline constexpr std::string_view kStoredImage = "a stored image";

// The call, for the videos of `catalog`.
TermPtr StoreImage(const TermPtr& frame, const std::string& edits, const Catalog& catalog,
                   const std::shared_ptr<SideFiles>& files);

// The names of all files with these edits begin with the first.
std::string StoredImagePrefix(std::string_view edits);
std::string StoredImageFile(std::string_view edits, const Segment& segment);

// Some frames of one video, all of which are stored with the same edits.
struct StoredFrames {
  // None unless all are.
  static std::optional<StoredFrames> Find(const Video& video, const std::string& edits,
                                          std::span<const std::uint32_t> frames, Store& store);

  // It reads those frames. Where the file fails it, it warns, and decodes the video instead.
  std::unique_ptr<FrameReader> Open(const Video& video, Store& store, Archive archive,
                                    Tally& tally) &&;

  std::string edits;
  std::vector<std::uint32_t> frames;
  std::vector<std::int64_t> offsets;
};

}  // namespace viva
