#include "vision/image_frame.h"

#include <algorithm>

namespace viva {
namespace {

class ImageFrame final : public Frame {
 public:
  ImageFrame(Image image, std::string edits) : image_(std::move(image)), edits_(std::move(edits)) {}

  int width() const override { return image_.width; }
  int height() const override { return image_.height; }
  std::string_view edits() const override { return edits_; }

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
    Image copy = BlankImage(SizeOf(*this));
    std::copy_n(image_.rgb.get(), std::size_t{3} * width() * height(), copy.rgb.get());
    return copy;
  }

 private:
  Image image_;
  std::string edits_;
};

}  // namespace

FramePtr FrameOf(Image image, std::string edits) {
  return std::make_shared<const ImageFrame>(std::move(image), std::move(edits));
}

}  // namespace viva
