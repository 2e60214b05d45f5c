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
    const auto samples = std::make_shared<std::vector<std::uint8_t>>(3 * pixels());
    Planes planes{.owner = samples};
    for (std::size_t c = 0; c < 3; ++c) {
      std::uint8_t* plane = samples->data() + c * pixels();
      for (std::size_t i = 0; i < pixels(); ++i) plane[i] = image_.rgb.get()[3 * i + c];
      planes.planes[c] = {plane, width(), width(), height()};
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
