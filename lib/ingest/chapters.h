#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/catalog.h"

namespace viva {

// A file that goes on with a recording, but has the time at which the recording began.
struct LaterChapter {
  const Video* video = nullptr;
  const Video* first = nullptr;  // The earliest chapter that is at hand, which may be `video`.
  double seconds = 0;            // From the time in the file to the first frame.
  std::string_view source;       // As Video::start_source.
  std::string warning;           // Set if `seconds` is a guess.
};

// Finds the later chapters among videos whose files all give the same time.
std::vector<LaterChapter> FindLaterChapters(std::span<const Video* const> videos);

// Whether the video's name makes it a later chapter, and nothing shows whether the time in it is
// its own or that of the recording. `all` are the videos that it lies among.
bool IsLoneChapter(const Video& video, std::span<const Video* const> all);

}  // namespace viva
