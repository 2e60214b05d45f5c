// HEIC and AVIF stills. FFmpeg decodes the tiles, and they are joined here.

#include <algorithm>
#include <array>
#include <new>

#include "core/status.h"
#include "media/demuxer.h"
#include "media/images/heif_layout.h"

extern "C" {
#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>
}

namespace viva {
namespace {

bool IsHeif(std::string_view head) {
  constexpr auto kBrands =
      std::to_array<std::string_view>({"mif1", "mif2", "heic", "heix", "avif"});
  ByteReader in(head);
  const std::uint64_t size = GetUnsigned(in, 4);
  if (in.Bytes(4) != "ftyp") return false;
  for (std::uint64_t offset = 8; offset < size && in.ok(); offset += 4) {
    if (std::ranges::count(kBrands, in.Bytes(4)) > 0) return true;
  }
  return false;
}

absl::StatusOr<std::optional<ImageContents>> ListHeifImage(
    const std::shared_ptr<const ByteSource>& source, const std::stop_token& /*stop*/) {
  ASSIGN_OR_RETURN(std::unique_ptr<const HeifItems> items, HeifItems::Read(*source));
  if (!items) return std::nullopt;
  ASSIGN_OR_RETURN(const HeifLayout layout, HeifLayout::Of(*source, std::move(items)));
  ImageContents contents{.codec = layout.view.codec};
  ASSIGN_OR_RETURN(contents.size, layout.view.ShownSize(layout.size));
  const std::int64_t size = source->stamp().size;
  ByteRange bytes = {size, 0};
  for (const HeifLayout::Tile& tile : layout.tiles) {
    for (const auto [begin, end] : tile.item->extents)
      bytes = {std::min(bytes.begin, begin), std::max(bytes.end, end)};
  }
  if (bytes.end > size) contents.damage = kImageCutOff;
  if (bytes.begin < size) contents.frames.push_back({{bytes.begin, std::min(bytes.end, size)}});
  return contents;
}

// The container's word on colours counts ahead of the codec's. Where both are silent, HEIF has
// BT.601 at any size, unlike video.
void SetHeifColours(std::string_view nclx, AVFrame& frame) {
  ByteReader in(nclx);
  in.Bytes(4);
  const std::uint64_t primaries = GetUnsigned(in, 2);
  const std::uint64_t transfer = GetUnsigned(in, 2);
  const std::uint64_t matrix = GetUnsigned(in, 2);
  const bool is_full_range = GetUnsigned(in, 1) >> 7 != 0;
  if (in.ok()) {
    if (primaries < AVCOL_PRI_NB && primaries != AVCOL_PRI_UNSPECIFIED)
      frame.color_primaries = static_cast<AVColorPrimaries>(primaries);
    if (transfer < AVCOL_TRC_NB && transfer != AVCOL_TRC_UNSPECIFIED)
      frame.color_trc = static_cast<AVColorTransferCharacteristic>(transfer);
    if (matrix < AVCOL_SPC_NB && matrix != AVCOL_SPC_UNSPECIFIED)
      frame.colorspace = static_cast<AVColorSpace>(matrix);
    frame.color_range = is_full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
  }
  if (frame.colorspace == AVCOL_SPC_UNSPECIFIED) frame.colorspace = AVCOL_SPC_BT470BG;
}

// A black frame of the layout's size, whose pixels are to be read as the tile's are.
absl::StatusOr<av::Ptr<AVFrame>> CanvasFor(const HeifLayout& layout, const AVFrame& tile) {
  const auto format = static_cast<AVPixelFormat>(tile.format);
  ASSIGN_OR_RETURN(av::Ptr<AVFrame> canvas, AllocatePixels(format, layout.size));
  if (av_frame_copy_props(canvas.get(), &tile) < 0) throw std::bad_alloc();
  std::array<std::ptrdiff_t, 4> strides{};
  std::copy_n(canvas->linesize, strides.size(), strides.begin());
  RETURN_IF_ERROR(av::Check(av_image_fill_black(canvas->data, strides.data(), format,
                                                tile.color_range, canvas->width, canvas->height)));
  return canvas;
}

// Copies the part of a tile that is shown. `pixels` must be at least of the layout's tile size.
void PasteTile(const HeifLayout& layout, const HeifLayout::Tile& tile, const AVFrame& pixels,
               AVFrame& canvas) {
  const auto format = static_cast<AVPixelFormat>(canvas.format);
  const AVPixFmtDescriptor& description = *av_pix_fmt_desc_get(format);
  std::array<int, 4> steps{};
  av_image_fill_max_pixsteps(steps.data(), nullptr, &description);
  for (int plane = 0; plane < av_pix_fmt_count_planes(format); ++plane) {
    const bool is_chroma = plane == 1 || plane == 2;
    const int shift_x = is_chroma ? description.log2_chroma_w : 0;
    const int shift_y = is_chroma ? description.log2_chroma_h : 0;
    // Where the tile begins and ends on the canvas, in this plane's samples.
    const int x = (tile.left >> shift_x) - (layout.left >> shift_x);
    const int y = (tile.top >> shift_y) - (layout.top >> shift_y);
    const int right = std::min(x + AV_CEIL_RSHIFT(layout.tile_size.width, shift_x),
                               AV_CEIL_RSHIFT(canvas.width, shift_x));
    const int bottom = std::min(y + AV_CEIL_RSHIFT(layout.tile_size.height, shift_y),
                                AV_CEIL_RSHIFT(canvas.height, shift_y));
    const int left = std::max(x, 0);
    const int top = std::max(y, 0);
    if (left >= right || top >= bottom) continue;
    const auto at = [&](const AVFrame& frame, std::ptrdiff_t column, std::ptrdiff_t row) {
      return frame.data[plane] + row * frame.linesize[plane] + column * steps[plane];
    };
    av_image_copy_plane(at(canvas, left, top), canvas.linesize[plane],
                        at(pixels, left - x, top - y), pixels.linesize[plane],
                        (right - left) * steps[plane], bottom - top);
  }
}

class HeifReader final : public ImageReader {
 public:
  HeifReader(std::shared_ptr<const IndexedImage> image, std::shared_ptr<const HeifLayout> layout)
      : ImageReader(std::move(image)), layout_(std::move(layout)) {}

 private:
  absl::StatusOr<Decoded> Decode(std::uint32_t /*frame*/) override {
    const HeifLayout& layout = *layout_;
    av::Ptr<AVFrame> canvas;
    bool damaged = false;
    for (const HeifLayout::Tile& tile : layout.tiles) {
      ASSIGN_OR_RETURN(av::Ptr<AVFrame> pixels, DecodeTile(*tile.item));
      damaged |= !pixels || pixels->decode_error_flags != 0 ||
                 (pixels->flags & AV_FRAME_FLAG_CORRUPT) != 0;
      if (!pixels) continue;
      const AVPixFmtDescriptor& format =
          *av_pix_fmt_desc_get(static_cast<AVPixelFormat>(pixels->format));
      const bool fits = pixels->width >= layout.tile_size.width &&
                        pixels->height >= layout.tile_size.height &&
                        (format.flags & AV_PIX_FMT_FLAG_PAL) == 0 &&
                        (!canvas || pixels->format == canvas->format);
      if (fits) {
        if (!canvas) {
          ASSIGN_OR_RETURN(canvas, CanvasFor(layout, *pixels));
        }
        PasteTile(layout, tile, *pixels, *canvas);
      } else if (layout.tiles.size() == 1) {
        canvas = std::move(pixels);  // Some writers declare the size that it has once turned.
      } else {
        damaged = true;
      }
    }
    decoder_.reset();  // It holds several tiles' worth of memory, and there is no next frame.
    if (!canvas) return Decoded{.damaged = true};
    SetHeifColours(layout.colours, *canvas);
    ASSIGN_OR_RETURN(FramePtr picture, layout.view.Show(std::move(canvas)));
    return Decoded{std::move(picture), damaged};
  }

  // Null if it cannot be decoded.
  absl::StatusOr<av::Ptr<AVFrame>> DecodeTile(const HeifItem& item) {
    ASSIGN_OR_RETURN(std::string data, ReadHeifItem(*image().source, item));
    if (data.empty() || std::ssize(data) < item.bytes) return nullptr;
    std::string_view settings = item.Property(layout_->settings_property);
    // JPEG's settings are the start of each tile's stream.
    if (layout_->view.codec == AV_CODEC_ID_MJPEG) data.insert(0, std::exchange(settings, ""));
    // VVC's begin with a version and flags, which the decoder does not take.
    if (layout_->view.codec == AV_CODEC_ID_VVC && settings.size() > 4) settings.remove_prefix(4);
    if (!decoder_ || settings != settings_) OpenDecoder(settings);
    if (!decoder_) return nullptr;
    const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
    if (av_new_packet(packet.get(), static_cast<int>(data.size())) < 0) throw std::bad_alloc();
    std::ranges::copy(data, packet->data);
    return DecodeAlone(*decoder_, *packet);
  }

  // Leaves no decoder if the settings are damaged.
  void OpenDecoder(std::string_view settings) {
    settings_ = settings;
    decoder_ = av::Own(avcodec_alloc_context3(avcodec_find_decoder(layout_->view.codec)));
    decoder_->thread_count = 1;
    // Codecs pad a picture to whole blocks. A far larger one would multiply the work of a grid.
    constexpr std::int64_t kPadding = 128;
    const auto [width, height] = layout_->tile_size;
    decoder_->max_pixels =
        layout_->tiles.size() == 1
            ? kMaxFramePixels
            : std::min(kMaxFramePixels, (width + kPadding) * (height + kPadding));
    if (!settings.empty()) {
      decoder_->extradata =
          static_cast<std::uint8_t*>(av_mallocz(settings.size() + AV_INPUT_BUFFER_PADDING_SIZE));
      if (!decoder_->extradata) throw std::bad_alloc();
      std::ranges::copy(settings, decoder_->extradata);
      decoder_->extradata_size = static_cast<int>(settings.size());
    }
    if (avcodec_open2(decoder_.get(), nullptr, nullptr) < 0) decoder_.reset();
  }

  std::shared_ptr<const HeifLayout> layout_;
  av::Ptr<AVCodecContext> decoder_;
  std::string_view settings_;  // Those that `decoder_` was opened with.
};

absl::StatusOr<OpenSegment> OpenHeif(const std::shared_ptr<const IndexedImage>& image) {
  ASSIGN_OR_RETURN(std::unique_ptr<const HeifItems> items, HeifItems::Read(*image->source));
  if (!items) return DamagedHeif();
  ASSIGN_OR_RETURN(HeifLayout read, HeifLayout::Of(*image->source, std::move(items)));
  return OpenSegment([image, layout = std::make_shared<const HeifLayout>(std::move(read))](
                         const Gpu*) { return std::make_unique<HeifReader>(image, layout); });
}

}  // namespace

const ImageFormat kHeifFormat = {IsHeif, ListHeifImage, OpenHeif};

}  // namespace viva
