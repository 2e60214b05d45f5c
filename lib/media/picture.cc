#include "media/picture.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "core/status.h"
#include "media/demuxer.h"
#include "media/display/grey_levels.h"
#include "media/display/tone_mapping.h"
#include "media/nvdec.h"

#include "core/mutex.h"

extern "C" {
#include <libavutil/csp.h>
#include <libavutil/dovi_meta.h>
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

// The width at which the part `shown` of a frame has square pixels.
std::int64_t StretchedWidth(AVStream& stream, AVFrame* frame, Size shown) {
  const AVRational pixel = av_guess_sample_aspect_ratio(nullptr, &stream, frame);
  if (pixel.num <= 0) return shown.width;
  // A container may give the shape of the cropped picture, and FFmpeg works out the shape of a
  // pixel as if it were that of the stored one. Then the stream itself knows of no stretch.
  const AVCodecParameters& codec = *stream.codecpar;
  const AVRational own = frame ? frame->sample_aspect_ratio : codec.sample_aspect_ratio;
  const AVRational whole = av_mul_q(pixel, {codec.width, codec.height});
  if ((own.num <= 0 || own.num == own.den) && av_cmp_q(whole, {shown.width, shown.height}) == 0)
    return shown.width;
  return std::max<std::int64_t>(1, av_rescale(shown.width, pixel.num, pixel.den));
}

// Settles what the frame leaves unsaid, as players do, and drops what we do not act on.
void SettleColours(AVFrame& frame) {
  const AVPixFmtDescriptor& format = LayoutOf(frame);
  if (format.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) {
    frame.colorspace = AVCOL_SPC_RGB;
  } else if (frame.colorspace == AVCOL_SPC_BT2020_CL ||
             (IsHdr(frame.color_trc) && !av::KnowsMatrix(frame.colorspace))) {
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

// The frame's own planes if it is planar YUV, and else those of a copy in this planar RGB format.
absl::StatusOr<Planes> ViewOf(std::shared_ptr<const AVFrame> frame, AVPixelFormat rgb_format) {
  std::optional<Planes> planes = YuvPlanes(*frame);
  if (!planes) {
    ASSIGN_OR_RETURN(frame, ToRgb(*frame, rgb_format, frame->width, frame->height));
    planes = PlanesOf(*frame);
    const auto white = static_cast<float>((1 << LayoutOf(*frame).comp[0].depth) - 1);
    for (int c = 0; c < 3; ++c) planes->to_rgb[c][c] = 1 / white;
  }
  planes->owner = std::move(frame);
  return *planes;
}

// A frame of the same size, whose pixels are uninitialised.
av::Ptr<AVFrame> BlankLike(const AVFrame& frame, AVPixelFormat format) {
  av::Ptr<AVFrame> blank = av::Own(av_frame_alloc());
  blank->format = format;
  blank->width = frame.width;
  blank->height = frame.height;
  blank->color_range = AVCOL_RANGE_JPEG;
  if (av_frame_get_buffer(blank.get(), 0) < 0) throw std::bad_alloc();
  SettleColours(*blank);
  return blank;
}

// The tags that SettleColours takes from a frame, so that swscale does not act on them.
struct Light {
  AVColorTransferCharacteristic transfer;
  AVColorPrimaries primaries;
};

// Maps HDR and deep grey to the levels of an ordinary picture, and returns any other frame as it
// is.
absl::StatusOr<av::Ptr<AVFrame>> MapLevels(av::Ptr<AVFrame> frame, Light light) {
  if (IsHdr(light.transfer)) {
    av::Ptr<AVFrame> mapped = BlankLike(*frame, AV_PIX_FMT_GBRP);
    ASSIGN_OR_RETURN(const Planes planes, ViewOf(std::move(frame), AV_PIX_FMT_GBRP16));
    ToneMap(planes, light.transfer, light.primaries, *mapped);
    return mapped;
  }
  const std::optional<GreyRange> range =
      IsDeepGrey(*frame) ? ChooseGreyRange(*frame) : std::nullopt;
  if (!range) return frame;
  av::Ptr<AVFrame> mapped = BlankLike(*frame, AV_PIX_FMT_GRAY8);
  MapGreyRange(*frame, *range, *mapped);
  return mapped;
}

// Whether the crop starts at a whole sample of every plane, so that moving pointers makes it.
bool CanCropInPlace(const AVFrame& frame, const Crop& crop) {
  const AVPixFmtDescriptor& format = LayoutOf(frame);
  const bool is_packed = !(format.flags & AV_PIX_FMT_FLAG_PLANAR) && format.log2_chroma_w > 0;
  if (is_packed || (format.flags & (AV_PIX_FMT_FLAG_BITSTREAM | AV_PIX_FMT_FLAG_BAYER)))
    return crop.x == 0 && crop.y == 0;
  return crop.x % (1 << format.log2_chroma_w) == 0 && crop.y % (1 << format.log2_chroma_h) == 0;
}

absl::Status ApplyCrop(const Crop& crop, AVFrame& frame) {
  frame.crop_left = crop.x;
  frame.crop_top = crop.y;
  frame.crop_right = frame.width - crop.x - crop.size.width;
  frame.crop_bottom = frame.height - crop.y - crop.size.height;
  return av::Check(av_frame_apply_cropping(&frame, AV_FRAME_CROP_UNALIGNED), "cannot crop it: ");
}

// The crop comes first where it can, so that what it hides has no say in a grey frame's range.
absl::StatusOr<av::Ptr<AVFrame>> CropAndMapLevels(av::Ptr<AVFrame> frame, const Crop& crop,
                                                  Light light) {
  if (CanCropInPlace(*frame, crop)) {
    RETURN_IF_ERROR(ApplyCrop(crop, *frame));
    return MapLevels(std::move(frame), light);
  }
  ASSIGN_OR_RETURN(frame, MapLevels(std::move(frame), light));
  if (!CanCropInPlace(*frame, crop)) {
    ASSIGN_OR_RETURN(frame, ToRgb(*frame, AV_PIX_FMT_RGB24, frame->width, frame->height));
    SettleColours(*frame);
  }
  RETURN_IF_ERROR(ApplyCrop(crop, *frame));
  return frame;
}

class DecodedFrame final : public Frame {
 public:
  DecodedFrame(av::Ptr<AVFrame> frame, Display display)
      : frame_(std::move(frame)), display_(display) {}

  int width() const override { return display_.width; }
  int height() const override { return display_.height; }

  absl::StatusOr<Planes> ToPlanes() const override {
    ASSIGN_OR_RETURN(Planes planes, ViewOf(frame_, AV_PIX_FMT_GBRP));
    planes.orientation = display_.orientation;
    return planes;
  }

  absl::StatusOr<Image> ToImage() const override {
    const auto [orientation, width, height, crop] = display_;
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

// A frame that is in a GPU's memory, or has yet to be cropped or mapped to ordinary levels. That
// work is done on the host, at most once, when the pixels are first needed there.
class DeferredFrame final : public Frame {
 public:
  // `gpu` is set if a model may read the frame there as it is.
  DeferredFrame(av::Ptr<AVFrame> frame, Display display, Light light, std::optional<int> gpu)
      : frame_(std::move(frame)), display_(display), light_(light), gpu_(gpu) {}

  int width() const override { return display_.width; }
  int height() const override { return display_.height; }

  absl::StatusOr<Planes> ToPlanesInPlace() const override {
    if (!gpu_) return ToPlanes();
    Planes planes = *YuvPlanes(*frame_);
    planes.orientation = display_.orientation;
    planes.gpu = gpu_;
    planes.owner = frame_;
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
    ASSIGN_OR_RETURN(av::Ptr<AVFrame> copy, frame_->hw_frames_ctx
                                                ? nvdec::Download(*frame_)
                                                : av::Own(av_frame_clone(frame_.get())));
    ASSIGN_OR_RETURN(copy, CropAndMapLevels(std::move(copy), display_.crop, light_));
    return &on_host_.emplace(std::move(copy), display_);
  }

  std::shared_ptr<const AVFrame> frame_;
  Display display_;
  Light light_;
  std::optional<int> gpu_;
  mutable Mutex mutex_;
  mutable std::optional<DecodedFrame> on_host_ ABSL_GUARDED_BY(mutex_);  // Set only once.
};

}  // namespace

absl::StatusOr<Display> DisplayOf(AVStream& stream, AVFrame* frame) {
  const Size stored{stream.codecpar->width, stream.codecpar->height};
  const Crop crop = CropOf(stored, MarginsOf(*stream.codecpar),
                           frame ? Size{frame->width, frame->height} : stored);
  std::int64_t width = StretchedWidth(stream, frame, crop.size);
  std::int64_t height = crop.size.height;
  const Orientation orientation = OrientationOf(stream, frame);
  if (orientation.transpose) std::swap(width, height);
  RETURN_IF_ERROR(CheckFrameSize(width, height));
  return Display{orientation, static_cast<int>(width), static_cast<int>(height), crop};
}

std::vector<std::string> PictureWarnings(const AVStream& stream) {
  const AVPacketSideData* side = av_packet_side_data_get(
      stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data, AV_PKT_DATA_DOVI_CONF);
  if (!side ||
      reinterpret_cast<const AVDOVIDecoderConfigurationRecord*>(side->data)->dv_profile != 5)
    return {};
  return {
      "it is Dolby Vision of profile 5, which has no HDR10 or HLG picture, so its colours are "
      "wrong"};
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
  InheritHdrTags(*stream.codecpar, *frame);
  const Light light{frame->color_trc, frame->color_primaries};
  SettleColours(*frame);
  const bool is_plain = display.crop.size == Size{frame->width, frame->height} &&
                        !IsHdr(light.transfer) && !IsDeepGrey(*frame);
  if (is_plain && !gpu) return std::make_shared<const DecodedFrame>(std::move(frame), display);
  return std::make_shared<const DeferredFrame>(std::move(frame), display, light,
                                               is_plain ? gpu : std::nullopt);
}

}  // namespace viva
