#include "media/picture.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/status.h"
#include "media/demuxer.h"
#include "media/nvdec.h"

#include "core/mutex.h"

extern "C" {
#include <libavutil/csp.h>
#include <libavutil/pixdesc.h>
}

namespace viva {
namespace {

const AVPixFmtDescriptor& LayoutOf(const AVFrame& frame) {
  const AVBufferRef* surfaces = frame.hw_frames_ctx;
  return *av_pix_fmt_desc_get(surfaces
                                  ? reinterpret_cast<AVHWFramesContext*>(surfaces->data)->sw_format
                                  : static_cast<AVPixelFormat>(frame.format));
}

Orientation OrientationOf(const AVStream& stream, const AVFrame* frame) {
  const AVCodecParameters& codec = *stream.codecpar;
  std::array<std::int32_t, 9> matrix = {1, 0, 0, 0, 1};
  const auto read = [&](const auto* side) {
    if (side && side->size >= sizeof matrix) std::memcpy(matrix.data(), side->data, sizeof matrix);
  };
  if (frame) read(av_frame_get_side_data(frame, AV_FRAME_DATA_DISPLAYMATRIX));
  read(av_packet_side_data_get(codec.coded_side_data, codec.nb_coded_side_data,
                               AV_PKT_DATA_DISPLAYMATRIX));
  // The matrix takes (x, y) to (m0 x + m3 y, m1 x + m4 y). Angles round to a quarter turn.
  if (std::llabs(matrix[1]) > std::llabs(matrix[0])) return {true, matrix[3] < 0, matrix[1] < 0};
  return {false, matrix[0] < 0, matrix[4] < 0};
}

// Settles what the frame leaves unsaid, as players do, and drops what we do not act on.
void SettleColours(AVFrame& frame) {
  const AVPixFmtDescriptor& format = LayoutOf(frame);
  if (format.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) {
    frame.colorspace = AVCOL_SPC_RGB;
  } else if (frame.colorspace == AVCOL_SPC_BT2020_CL) {
    frame.colorspace = AVCOL_SPC_BT2020_NCL;
  } else if (!av::KnowsMatrix(frame.colorspace)) {
    frame.colorspace = frame.height < 720 ? AVCOL_SPC_BT470BG : AVCOL_SPC_BT709;
  }
  if (std::string_view(format.name).starts_with("yuvj")) frame.color_range = AVCOL_RANGE_JPEG;
  frame.color_primaries = AVCOL_PRI_UNSPECIFIED;
  frame.color_trc = AVCOL_TRC_UNSPECIFIED;
  frame.flags &= ~AV_FRAME_FLAG_INTERLACED;
  av_frame_side_data_free(&frame.side_data, &frame.nb_side_data);
}

// The frame's planes, with `to_rgb` left for the caller to set.
Planes PlanesOf(const AVFrame& frame) {
  const AVPixFmtDescriptor& format = LayoutOf(frame);
  Planes planes{.sample_bytes = format.comp[0].depth > 8 ? 2 : 1};
  for (int i = 0; i < 3; ++i) {
    const AVComponentDescriptor& component = format.comp[i];
    const int step_x = i == 0 ? 1 : 1 << format.log2_chroma_w;
    const int step_y = i == 0 ? 1 : 1 << format.log2_chroma_h;
    planes.planes[i] = {frame.data[component.plane] + component.offset,
                        frame.linesize[component.plane],
                        (frame.width + step_x - 1) / step_x,
                        (frame.height + step_y - 1) / step_y,
                        step_x,
                        step_y,
                        component.step / planes.sample_bytes};
  }
  return planes;
}

// Into a padded frame, since swscale writes past the end of a row.
absl::StatusOr<av::Ptr<AVFrame>> ToRgb(const AVFrame& source, AVPixelFormat format, int width,
                                       int height) {
  const av::QuietLog log;
  av::Ptr<AVFrame> rgb = av::Own(av_frame_alloc());
  rgb->format = format;
  rgb->width = width;
  rgb->height = height;
  if (const int code = av::Convert(source, *rgb); code < 0) {
    return MediaError("cannot convert ",
                      av_get_pix_fmt_name(static_cast<AVPixelFormat>(source.format)),
                      " pixels to RGB: ", av::ErrorText(code));
  }
  return rgb;
}

class DecodedFrame final : public Frame {
 public:
  DecodedFrame(av::Ptr<AVFrame> frame, Display display)
      : frame_(std::move(frame)), display_(display) {}

  int width() const override { return display_.width; }
  int height() const override { return display_.height; }

  absl::StatusOr<Planes> ToPlanes() const override {
    std::shared_ptr<const AVFrame> frame = frame_;
    std::optional<Planes> planes = YuvPlanes(*frame);
    if (!planes) {
      ASSIGN_OR_RETURN(frame, ToRgb(*frame_, AV_PIX_FMT_GBRP, frame_->width, frame_->height));
      planes = PlanesOf(*frame);
      for (int c = 0; c < 3; ++c) planes->to_rgb[c][c] = 1.0F / 255;
    }
    planes->orientation = display_.orientation;
    planes->owner = std::move(frame);
    return *planes;
  }

  absl::StatusOr<Image> ToImage() const override {
    const auto [orientation, width, height] = display_;
    ASSIGN_OR_RETURN(const std::shared_ptr<AVFrame> rgb,
                     orientation.transpose ? ToRgb(*frame_, AV_PIX_FMT_RGB24, height, width)
                                           : ToRgb(*frame_, AV_PIX_FMT_RGB24, width, height));
    // Where the upright picture's first pixel is stored, and the steps to its neighbours.
    const std::uint8_t* origin = rgb->data[0];
    std::ptrdiff_t right = 3;
    std::ptrdiff_t down = rgb->linesize[0];
    if (orientation.transpose) std::swap(right, down);
    if (orientation.mirror_x) origin += (width - 1) * std::exchange(right, -right);
    if (orientation.mirror_y) origin += (height - 1) * std::exchange(down, -down);

    const std::ptrdiff_t row_bytes = std::ptrdiff_t{3} * width;
    if (right == 3 && down == row_bytes) return Image{width, height, {rgb, rgb->data[0]}};
    Image image = BlankImage({width, height});
    for (int y = 0; y < height; ++y) {
      const std::uint8_t* from = origin + y * down;
      std::uint8_t* to = image.rgb.get() + y * row_bytes;
      if (right == 3) {
        std::copy_n(from, row_bytes, to);
      } else {
        for (int x = 0; x < width; ++x) to = std::copy_n(from + x * right, 3, to);
      }
    }
    return image;
  }

 private:
  std::shared_ptr<const AVFrame> frame_;
  Display display_;
};

// A frame in a GPU's memory. It is copied to the host at most once, when it is first needed there.
class Surface final : public Frame {
 public:
  Surface(av::Ptr<AVFrame> surface, Display display, int gpu)
      : surface_(std::move(surface)), display_(display), gpu_(gpu) {}

  int width() const override { return display_.width; }
  int height() const override { return display_.height; }

  absl::StatusOr<Planes> ToPlanesInPlace() const override {
    Planes planes = *YuvPlanes(*surface_);
    planes.orientation = display_.orientation;
    planes.gpu = gpu_;
    planes.owner = surface_;
    return planes;
  }

  absl::StatusOr<Planes> ToPlanes() const override {
    ASSIGN_OR_RETURN(const DecodedFrame* frame, OnHost());
    return frame->ToPlanes();
  }

  absl::StatusOr<Image> ToImage() const override {
    ASSIGN_OR_RETURN(const DecodedFrame* frame, OnHost());
    return frame->ToImage();
  }

 private:
  absl::StatusOr<const DecodedFrame*> OnHost() const {
    const MutexLock lock(mutex_);
    if (on_host_) return &*on_host_;
    ASSIGN_OR_RETURN(av::Ptr<AVFrame> copy, nvdec::Download(*surface_));
    return &on_host_.emplace(std::move(copy), display_);
  }

  std::shared_ptr<const AVFrame> surface_;
  Display display_;
  int gpu_;
  mutable Mutex mutex_;
  mutable std::optional<DecodedFrame> on_host_ ABSL_GUARDED_BY(mutex_);  // Set only once.
};

}  // namespace

absl::StatusOr<Display> DisplayOf(AVStream& stream, AVFrame* frame) {
  std::int64_t width = frame ? frame->width : stream.codecpar->width;
  std::int64_t height = frame ? frame->height : stream.codecpar->height;
  if (const AVRational pixel = av_guess_sample_aspect_ratio(nullptr, &stream, frame);
      pixel.num > 0) {
    width = std::max<std::int64_t>(1, av_rescale(width, pixel.num, pixel.den));
  }
  const Orientation orientation = OrientationOf(stream, frame);
  if (orientation.transpose) std::swap(width, height);
  RETURN_IF_ERROR(CheckFrameSize(width, height));
  return Display{orientation, static_cast<int>(width), static_cast<int>(height)};
}

std::optional<Planes> YuvPlanes(const AVFrame& frame) {
  const AVPixFmtDescriptor& format = LayoutOf(frame);
  if ((format.flags & ~AV_PIX_FMT_FLAG_ALPHA) != AV_PIX_FMT_FLAG_PLANAR ||
      format.nb_components < 3 || format.comp[0].depth > 16)
    return std::nullopt;
  const AVLumaCoefficients& luma = *av_csp_luma_coeffs_from_avcsp(frame.colorspace);
  Planes planes = PlanesOf(frame);
  planes.to_rgb =
      YuvEncoding{av_q2d(luma.cr), av_q2d(luma.cb), frame.color_range == AVCOL_RANGE_JPEG,
                  format.comp[0].depth, format.comp[0].shift}
          .ToRgb();
  return planes;
}

absl::StatusOr<FramePtr> MakePicture(AVStream& stream, av::Ptr<AVFrame> frame,
                                     std::optional<int> gpu) {
  ASSIGN_OR_RETURN(const Display display, DisplayOf(stream, frame.get()));
  SettleColours(*frame);
  if (gpu) return std::make_shared<const Surface>(std::move(frame), display, *gpu);
  return std::make_shared<const DecodedFrame>(std::move(frame), display);
}

}  // namespace viva
