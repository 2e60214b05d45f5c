#include "media/images/tiff_file.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

#include "absl/strings/ascii.h"
#include "core/status.h"
#include "media/demuxer.h"
#include "media/display/image_tags.h"

namespace viva {
namespace {

// The largest frame, with four samples of 16 bits.
constexpr std::int64_t kLargestTiffBlock = 8 * kMaxFramePixels;

absl::Status UnreadTiff(const auto&... kind) {
  return MediaError("it is a TIFF ", kind..., ", which VIVA does not read");
}

ImageView ViewOfPage(const TiffFile& file, const TiffPage& page) {
  ImageView view{.codec = AV_CODEC_ID_TIFF};
  view.orientation =
      OrientationOfTag(file.Tag<std::uint16_t>(TIFFTAG_ORIENTATION, 1)).value_or(Orientation());
  // A print density stretches nothing, but a fax really has half as many lines as dots to the inch.
  const float aspect = file.Tag(TIFFTAG_YRESOLUTION, 1.0F) / file.Tag(TIFFTAG_XRESOLUTION, 1.0F);
  const bool is_fax =
      page.compression == COMPRESSION_CCITTFAX3 || page.compression == COMPRESSION_CCITTFAX4;
  if (is_fax && aspect > 0.2F && aspect < 5) view.pixel_aspect = av_d2q(aspect, 1000);
  return view;
}

absl::Status CheckDecodable(TIFF* tiff, const TiffPage& page) {
  if (!TIFFIsCODECConfigured(page.compression)) {
    const TIFFCodec* codec = TIFFFindCODEC(page.compression);
    return UnreadTiff("with compression ", codec ? codec->name : absl::StrCat(page.compression));
  }
  const std::uint64_t block_bytes = page.is_tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
  if (block_bytes == 0 || block_bytes > kLargestTiffBlock)
    return UnreadTiff("whose strips or tiles pass the limit of ", kLargestTiffBlock, " bytes");
  if (!page.has_plain_colours()) {
    std::array<char, 1024> reason{};
    if (TIFFRGBAImageOK(tiff, reason.data())) return absl::OkStatus();
    return UnreadTiff("with ", page.bits, "-bit colours of photometric interpretation ",
                      page.photometric);
  }
  const bool is_whole = page.bits == 8 || page.bits == 16 || page.bits == 32 || page.bits == 64;
  const bool is_short = page.is_unsigned() && page.bits >= 1 && page.bits <= 16;
  const bool is_number = page.is_unsigned() || page.format == SAMPLEFORMAT_INT ||
                         (page.format == SAMPLEFORMAT_IEEEFP && page.bits > 8);
  const bool needs_short =
      page.photometric == PHOTOMETRIC_PALETTE || page.photometric == PHOTOMETRIC_SEPARATED;
  if (is_short || (is_whole && is_number && !needs_short)) return absl::OkStatus();
  return UnreadTiff("with ", page.bits, "-bit samples of format ", page.format);
}

}  // namespace

bool TiffPage::has_plain_colours() const {
  return photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE ||
         photometric == PHOTOMETRIC_PALETTE || photometric == PHOTOMETRIC_RGB ||
         (photometric == PHOTOMETRIC_SEPARATED && samples >= 4);
}

absl::StatusOr<std::unique_ptr<TiffFile>> TiffFile::Open(std::shared_ptr<const ByteSource> source) {
  std::unique_ptr<TiffFile> file(new TiffFile(std::move(source)));
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 2 * kLargestTiffBlock);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), OnError, file.get());
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), [](auto...) { return 1; }, nullptr);
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  file->tiff_.reset(TIFFClientOpenExt("TIFF", "rm", file.get(), OnRead, write, OnSeek, close,
                                      OnSize, nullptr, nullptr, options.get()));
  RETURN_IF_ERROR(file->TakeSourceStatus());
  if (file->tiff_) return file;
  return MediaError("it is a TIFF whose header is damaged or cut off (", file->first_error_, ")");
}

absl::StatusOr<TiffPage> TiffFile::Page() const {
  const auto size_of = [](std::uint32_t width, std::uint32_t height) -> absl::StatusOr<Size> {
    if (width == 0 || height == 0) return MediaError("it is a TIFF with a page of no size");
    RETURN_IF_ERROR(CheckFrameSize(width, height));
    return Size{static_cast<int>(width), static_cast<int>(height)};
  };
  TiffPage page{.is_tiled = TIFFIsTiled(get()) != 0,
                .is_planar = Tag<std::uint16_t>(TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE,
                .samples = Tag<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1),
                .bits = Tag<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1),
                .format = Tag<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
                .photometric = Tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK),
                .compression = Tag<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE)};
  const std::uint32_t width = Tag(TIFFTAG_IMAGEWIDTH, 0U);
  const std::uint32_t height = Tag(TIFFTAG_IMAGELENGTH, 0U);
  ASSIGN_OR_RETURN(page.size, size_of(width, height));
  ASSIGN_OR_RETURN(page.block,
                   page.is_tiled
                       ? size_of(Tag(TIFFTAG_TILEWIDTH, 0U), Tag(TIFFTAG_TILELENGTH, 0U))
                       : size_of(width, std::min(height, Tag(TIFFTAG_ROWSPERSTRIP, height))));
  page.view = ViewOfPage(*this, page);
  RETURN_IF_ERROR(CheckDecodable(get(), page));
  return page;
}

tmsize_t TiffFile::OnRead(thandle_t self, void* buffer, tmsize_t size) {
  TiffFile& file = *static_cast<TiffFile*>(self);
  if (size <= 0 || file.offset_ >= OnSize(self)) return 0;
  const absl::StatusOr<std::size_t> count =
      file.source_->Read(static_cast<std::int64_t>(file.offset_),
                         {static_cast<char*>(buffer), static_cast<std::size_t>(size)});
  file.source_status_.Update(count.status());
  file.offset_ += count.value_or(0);
  return static_cast<tmsize_t>(count.value_or(0));
}

toff_t TiffFile::OnSeek(thandle_t self, toff_t offset, int whence) {
  toff_t& current = static_cast<TiffFile*>(self)->offset_;
  return current = offset + (whence == SEEK_CUR ? current : whence == SEEK_END ? OnSize(self) : 0);
}

toff_t TiffFile::OnSize(thandle_t self) {
  return static_cast<TiffFile*>(self)->source_->stamp().size;
}

int TiffFile::OnError(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                      va_list arguments) {
  std::string& first_error = static_cast<TiffFile*>(self)->first_error_;
  if (!first_error.empty()) return 1;
  std::array<char, 200> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  first_error = line.data();
  std::erase_if(first_error, [](char c) { return !absl::ascii_isprint(c); });
  return 1;
}

absl::StatusOr<bool> FfmpegDecodesTiff(const std::shared_ptr<const ByteSource>& source) {
  const av::QuietLog log;
  const auto demuxer = Demuxer::Open(source);
  if (demuxer.status().code() == kStopped) return demuxer.status();
  if (!demuxer.ok()) return false;
  const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
  ASSIGN_OR_RETURN(const bool has_packet, (*demuxer)->Read(*packet));
  const auto decoder = av::Own(avcodec_alloc_context3(avcodec_find_decoder(AV_CODEC_ID_TIFF)));
  decoder->max_pixels = kMaxFramePixels;
  if (!has_packet || avcodec_open2(decoder.get(), nullptr, nullptr) < 0) return false;
  ASSIGN_OR_RETURN(const av::Ptr<AVFrame> frame, DecodeAlone(*decoder, *packet));
  return frame != nullptr;
}

}  // namespace viva
