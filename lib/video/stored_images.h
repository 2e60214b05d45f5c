#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/bound_expr.h"
#include "core/query_metrics.h"
#include "store/measurements.h"
#include "store/store.h"
#include "video/video_source.h"

// A materialised IMAGE. Storing one is a call like any other, so it shares a decode, resumes and is
// dropped as calls do. The call appends the edited frame to a side file of that segment and those
// edits, and its cached result is the offset there.

namespace viva {

// The name of the function that stores an image. Its version is the text of the edits.
inline constexpr std::string_view kStoredImage = "a stored image";

// Makes the call that stores `frame` with these edits, for the videos of `catalog`.
ExprPtr StoreImage(const ExprPtr& frame, const std::string& edits, const Catalog& catalog,
                   const std::shared_ptr<SideFiles>& files);

// The name of every side file with these edits begins with this prefix.
std::string StoredImagePrefix(std::string_view edits);
std::string StoredImageFile(std::string_view edits, const Segment& segment);

// Some frames of one video, all of which are stored with the same edits.
struct StoredFrames {
  // Chooses the stored image that is quickest to read `frames` from. All of `wanted_edits` must
  // follow from it, and it must beat decoding the video from `keyframe` on.
  static std::optional<StoredFrames> Choose(const Video& video, const Rows& frames,
                                            std::int64_t keyframe,
                                            std::span<const std::string_view> wanted_edits,
                                            std::span<const std::string> stored_edits,
                                            const Measurements& measurements, Store& store);
  // If the stored file turns out damaged, the reader warns and decodes the video instead.
  std::unique_ptr<FrameReader> Open(const Video& video, VideoSource source,
                                    QueryMetrics& metrics) &&;

  std::filesystem::path file;
  std::string edits;
  std::vector<std::uint32_t> frames;
  std::vector<std::int64_t> offsets;
};

}  // namespace viva
