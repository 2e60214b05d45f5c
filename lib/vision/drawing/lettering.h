#pragma once

#include <string>
#include <string_view>

#include "vision/opencv.h"

// Single lines of text on a picture. OpenCV 5 has fonts for Latin, Greek, Cyrillic,
// Chinese, Japanese and Korean, and OpenCV 4 for ASCII alone. Call these within WithOpenCv.

namespace viva {

class Lettering {
 public:
  explicit Lettering(int pixels) : pixels_(pixels) {}

  int line_height() const { return pixels_ * 7 / 5; }
  int margin() const { return pixels_ / 3; }

  int WidthOf(std::string_view text) const;
  // The text, cut short with dots if it is wider than `width`.
  std::string Within(std::string_view text, int width) const;
  // `corner` is the top left of the line.
  void Write(cv::Mat& canvas, std::string_view text, cv::Point corner,
             const cv::Scalar& colour) const;
  // Writes black text on a patch of colour, which is moved as far as it must to lie on the canvas.
  void WriteTag(cv::Mat& canvas, std::string_view text, cv::Point bottom_left,
                const cv::Scalar& colour) const;

 private:
  int pixels_;
};

// The lettering that can be read on a picture of this size.
Lettering LetteringFor(const cv::Mat& canvas);

// Darkens the area, so that white text shows on it.
void DarkenForText(cv::Mat& canvas, const cv::Rect& area);

}  // namespace viva
