#include "vision/image_frame.h"

#include <vector>

namespace viva {
namespace {

class ImageFrame final : public Frame {
 public:
  explicit ImageFrame(Image image) : image_(std::move(image)) {}

  int width() const override { return image_.width; }
  int height() const override { return image_.height; }

  absl::StatusOr<Planes> ToPlanes() const override {
    Planes planes{.owner = image_.rgb};
    for (std::size_t c = 0; c < 3; ++c) {
      planes.planes[c] = {.data = image_.rgb.get() + c,
                          .stride = std::ptrdiff_t{3} * width(),
                          .width = width(),
                          .height = height(),
                          .interleave = 3};
      planes.to_rgb[c][c] = 1.0F / 255;
    }
    return planes;
  }

  absl::StatusOr<Image> ToImage() const override {
    const auto copy = std::make_shared<std::vector<std::uint8_t>>(image_.rgb.get(),
                                                                  image_.rgb.get() + 3 * pixels());
    return Image{width(), height(), {copy, copy->data()}};
  }

 private:
  std::size_t pixels() const { return static_cast<std::size_t>(width()) * height(); }

  Image image_;
};

}  // namespace

FramePtr FrameOf(Image image) { return std::make_shared<const ImageFrame>(std::move(image)); }

}  // namespace viva
