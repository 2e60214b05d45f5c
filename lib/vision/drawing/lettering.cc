#include "vision/drawing/lettering.h"

#include <algorithm>
#include <cstdint>

#include "core/names.h"

namespace viva {
namespace {

// No line has room for more, and a cell may hold megabytes.
constexpr int kMostLettersInLine = 200;

// Valid UTF-8 without line breaks or other control characters.
std::string OneLineOf(std::string_view text) {
  std::string line;
  for (int count = 0; count < kMostLettersInLine && !text.empty(); ++count) {
    std::int32_t code = 0;
    const std::string_view character = TakeCharacter(text, code);
    line += code < 0 ? "?" : code < ' ' || code == 0x7f ? " " : character;
  }
  return line;
}

#if CV_VERSION_MAJOR >= 5
constexpr int kLetteringWeight = 500;

// A face caches its glyphs, so threads cannot share one.
cv::FontFace& LetteringFace() {
  thread_local cv::FontFace face("sans");
  return face;
}
#else
double HersheyScale(int pixels) { return pixels / 32.0; }
#endif

}  // namespace

int Lettering::WidthOf(std::string_view text) const {
  if (text.empty()) return 0;
#if CV_VERSION_MAJOR >= 5
  return cv::getTextSize({}, OneLineOf(text), {}, LetteringFace(), pixels_, kLetteringWeight).width;
#else
  return cv::getTextSize(OneLineOf(text), cv::FONT_HERSHEY_SIMPLEX, HersheyScale(pixels_), 1,
                         nullptr)
      .width;
#endif
}

std::string Lettering::Within(std::string_view text, int width) const {
  std::string line = OneLineOf(text);
  if (WidthOf(line) <= width) return line;
  std::string kept;
  for (std::string_view rest = line; !rest.empty();) {
    std::int32_t code = 0;
    const std::string_view character = TakeCharacter(rest, code);
    if (WidthOf(absl::StrCat(kept, character, "...")) > width) break;
    kept += character;
  }
  return kept + "...";
}

void Lettering::Write(cv::Mat& canvas, std::string_view text, cv::Point corner,
                      const cv::Scalar& colour) const {
  if (text.empty()) return;
  const cv::Point base(corner.x, corner.y + pixels_ * 21 / 20);
#if CV_VERSION_MAJOR >= 5
  cv::putText(canvas, OneLineOf(text), base, colour, LetteringFace(), pixels_, kLetteringWeight);
#else
  cv::putText(canvas, OneLineOf(text), base, cv::FONT_HERSHEY_SIMPLEX, HersheyScale(pixels_),
              colour, 1, cv::LINE_AA);
#endif
}

void Lettering::WriteTag(cv::Mat& canvas, std::string_view text, cv::Point bottom_left,
                         const cv::Scalar& colour) const {
  const std::string shown = Within(text, canvas.cols / 2);
  const int width = WidthOf(shown) + 2 * margin();
  const cv::Rect patch(std::max(0, std::min(bottom_left.x, canvas.cols - width)),
                       std::max(0, std::min(bottom_left.y, canvas.rows) - line_height()), width,
                       line_height());
  cv::rectangle(canvas, patch, colour, cv::FILLED);
  Write(canvas, shown, {patch.x + margin(), patch.y}, cv::Scalar::all(0));
}

Lettering LetteringFor(const cv::Mat& canvas) {
  return Lettering(std::max(11, std::max(canvas.cols, canvas.rows) / 60));
}

void DarkenForText(cv::Mat& canvas, const cv::Rect& area) {
  cv::Mat region = canvas(area & cv::Rect(0, 0, canvas.cols, canvas.rows));
  if (!region.empty()) region.convertTo(region, -1, 0.25);
}

}  // namespace viva
