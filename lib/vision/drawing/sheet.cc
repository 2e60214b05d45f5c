#include "vision/drawing/sheet.h"

#include <algorithm>
#include <cstdint>

#include "core/frame.h"
#include "vision/drawing/lettering.h"
#include "vision/painting.h"

namespace viva {
namespace {

constexpr int kSheetGap = 12;
constexpr std::int64_t kMostSheetPixels = 80'000'000;  // Pillow distrusts a picture of 90 million.
constexpr std::int64_t kLongestSheetSide = 65'000;     // JPEG allows little more.

Lettering LetteringOfSheet(const Sheet::Layout& layout) {
  return Lettering(std::max(13, layout.picture.width / 40));
}

// The distance from one cell to the next.
Size PitchOf(const Sheet::Layout& layout) {
  const Lettering lettering = LetteringOfSheet(layout);
  return {layout.picture.width + kSheetGap, layout.picture.height + lettering.margin() +
                                                layout.caption_lines * lettering.line_height() +
                                                kSheetGap};
}

}  // namespace

absl::StatusOr<Sheet> Sheet::Blank(const Layout& layout) {
  const Lettering lettering = LetteringOfSheet(layout);
  const Size pitch = PitchOf(layout);
  const auto rows = static_cast<std::int64_t>(layout.cells + layout.columns - 1) / layout.columns;
  const int footer = layout.footer.empty() ? 0 : lettering.line_height() + kSheetGap;
  const std::int64_t width = kSheetGap + std::int64_t{layout.columns} * pitch.width;
  const std::int64_t height = kSheetGap + rows * pitch.height + footer;
  if (std::max(width, height) > kLongestSheetSide || width * height > kMostSheetPixels) {
    return QueryError("the sheet would be ", width, " by ", height, " pixels, and the limit is ",
                      kMostSheetPixels / 1'000'000, " million, with ", kLongestSheetSide,
                      " on a side; ask for fewer rows or a smaller max_side");
  }
  return WithOpenCv([&]() -> absl::StatusOr<Sheet> {
    const Image image = BlankImage({static_cast<int>(width), static_cast<int>(height)});
    cv::Mat page = MatOf(image);
    page.setTo(cv::Scalar::all(255));
    lettering.Write(page, lettering.Within(layout.footer, page.cols - 2 * kSheetGap),
                    {kSheetGap, page.rows - footer}, cv::Scalar::all(0));
    return Sheet(layout, image);
  });
}

absl::Status Sheet::Put(std::size_t cell, const std::optional<Image>& picture,
                        std::span<const std::string> caption) const {
  return WithOpenCv([&]() -> absl::Status {
    const Size pitch = PitchOf(layout_);
    const Size room = layout_.picture;
    const int index = static_cast<int>(cell);
    cv::Mat area = MatOf(image_)(cv::Rect(kSheetGap + index % layout_.columns * pitch.width,
                                          kSheetGap + index / layout_.columns * pitch.height,
                                          room.width, pitch.height));
    area.rowRange(0, room.height).setTo(cv::Scalar::all(235));
    if (picture) {
      const Size size = SizeWithin({picture->width, picture->height}, room);
      ASSIGN_OR_RETURN(const Image fitted, Scale(*picture, size));
      MatOf(fitted).copyTo(
          area(cv::Rect((room.width - size.width) / 2, (room.height - size.height) / 2, size.width,
                        size.height)));
    }
    const Lettering lettering = LetteringOfSheet(layout_);
    for (int line = 0; line < std::min<int>(layout_.caption_lines, std::ssize(caption)); ++line) {
      lettering.Write(area, lettering.Within(caption[line], room.width),
                      {0, room.height + lettering.margin() + line * lettering.line_height()},
                      cv::Scalar::all(line == 0 ? 0 : 85));
    }
    return absl::OkStatus();
  });
}

}  // namespace viva
