#pragma once

#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgproc.hpp>
#if CV_VERSION_MAJOR >= 5  // OpenCV 5 moved contours and shapes to a module of their own.
#include <opencv2/geometry/2d.hpp>
#endif

#include "absl/strings/ascii.h"
#include "core/one_thread.h"
#include "core/status.h"
#include "viva/value.h"

// What every caller of OpenCV needs.

namespace viva {

// The matrix shares the image's pixels.
inline cv::Mat MatOf(const Image& image) {
  return {image.height, image.width, CV_8UC3, image.rgb.get()};
}

// Runs `body` on this thread alone and in silence, and returns what it throws as an error.
template <typename Body>
auto WithOpenCv(const Body& body) {
  // OpenCV has one log level for the whole process.
  [[maybe_unused]] static const auto kLevelBefore =
      cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  const OneThread one_thread;
  return Catching(kFunctionError, [&]() -> decltype(body()) {
    try {
      return body();
    } catch (const cv::Exception& error) {
      return FunctionError("OpenCV: ", absl::StripAsciiWhitespace(error.err));
    }
  });
}

}  // namespace viva
