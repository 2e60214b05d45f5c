// TIFF, through libtiff. Its pages are the frames.

#include <algorithm>
#include <array>

#include "core/status.h"
#include "media/demuxer.h"
#include "media/images/tiff_file.h"
#include "media/images/tiff_pixels.h"
#include "media/images/unread_kinds.h"

namespace viva {
namespace {

bool IsTiff(std::string_view head) {
  ByteReader in(head);
  const std::string_view order = in.Bytes(2);
  const std::uint64_t version = GetUnsigned(in, 2, order == "MM");
  return (order == "II" || order == "MM") &&
         (version == TIFF_VERSION_CLASSIC || version == TIFF_VERSION_BIG);
}

// Whether the current page is of a kind that FFmpeg decodes rightly, if it opens the file at all.
bool SuitsFfmpeg(const TiffFile& file, const TiffPage& page) {
  constexpr std::array kCompressions = {
      COMPRESSION_NONE,      COMPRESSION_CCITTRLE, COMPRESSION_CCITTFAX3,
      COMPRESSION_CCITTFAX4, COMPRESSION_LZW,      COMPRESSION_PACKBITS,
      COMPRESSION_DEFLATE,   COMPRESSION_LZMA,     COMPRESSION_ADOBE_DEFLATE};
  if (TIFFIsBigTIFF(file.get()) || page.is_tiled || !page.is_unsigned() || page.bits > 16 ||
      page.view.orientation.transpose || std::ranges::count(kCompressions, page.compression) == 0) {
    return false;
  }
  const bool is_interleaved = !page.is_planar || page.samples == 1;
  switch (page.photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_MINISWHITE: return page.samples == 1 || page.bits % 8 == 0;
    case PHOTOMETRIC_RGB: return page.bits % 8 == 0;
    case PHOTOMETRIC_PALETTE: return page.samples == 1 && page.bits <= 8;
    case PHOTOMETRIC_SEPARATED: return is_interleaved && page.bits == 8;
    case PHOTOMETRIC_YCBCR: {
      // FFmpeg takes the levels to be video's, though TIFF's are full unless a tag says otherwise.
      const float* levels = file.Tag<const float*>(TIFFTAG_REFERENCEBLACKWHITE, nullptr);
      return is_interleaved && levels && levels[0] > 0;
    }
    default: return false;
  }
}

// Gathers the pages of a file.
class TiffLister {
 public:
  TiffLister(TiffFile& file, std::int64_t size) : file_(file), size_(size) {}

  absl::Status ListAll(const std::stop_token& stop) {
    TIFF* tiff = file_.get();
    // Where no page is of full size, the picture lies below the first, or else is that one.
    toff_t fallback = TIFFCurrentDirOffset(tiff);
    std::uint16_t children = 0;
    const toff_t* child = nullptr;
    if (TIFFGetField(tiff, TIFFTAG_SUBIFD, &children, &child) && children > 0) fallback = *child;

    while (true) {
      if (stop.stop_requested()) return Stopped();
      const bool is_extra =
          (file_.Tag(TIFFTAG_SUBFILETYPE, 0U) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0 ||
          file_.Tag<std::uint16_t>(TIFFTAG_PHOTOMETRIC, 0) == PHOTOMETRIC_MASK;
      if (!is_extra) RETURN_IF_ERROR(AddPage());
      if (TIFFLastDirectory(tiff)) break;
      if (TIFFReadDirectory(tiff)) continue;
      if (contents_.damage.empty()) contents_.damage = "its list of pages breaks off";
      break;
    }
    if (contents_.frames.empty() && TIFFSetSubDirectory(tiff, fallback)) return AddPage();
    return absl::OkStatus();
  }

  ImageContents& contents() { return contents_; }
  // The stored size of the file's only page, if that is whole and SuitsFfmpeg.
  std::optional<Size> plain_size() const { return plain_size_; }

 private:
  absl::Status AddPage() {
    TIFF* tiff = file_.get();
    ASSIGN_OR_RETURN(const TiffPage page, file_.Page());
    ASSIGN_OR_RETURN(const Size shown, page.view.ShownSize(page.size));
    const std::uint64_t size = size_;
    ByteRange bytes = {size_, 0};
    bool is_whole = true;
    const std::uint32_t blocks = page.is_tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    for (std::uint32_t block = 0; block < blocks; ++block) {
      const std::uint64_t count = TIFFGetStrileByteCount(tiff, block);
      if (count == 0) continue;
      const std::uint64_t begin = std::min(TIFFGetStrileOffset(tiff, block), size);
      is_whole &= count <= size - begin;
      bytes = {std::min<std::int64_t>(bytes.begin, begin),
               std::max<std::int64_t>(bytes.end, begin + std::min(count, size - begin))};
    }
    if (!is_whole) contents_.damage = kImageCutOff;
    if (!is_whole && bytes.begin == size_) return absl::OkStatus();
    bytes.begin = std::min(bytes.begin, bytes.end);

    const bool is_first = contents_.frames.empty();
    if (is_first) contents_.size = shown;
    plain_size_ =
        is_first && is_whole && SuitsFfmpeg(file_, page) ? std::optional(page.size) : std::nullopt;
    contents_.frames.push_back({bytes, static_cast<std::int64_t>(TIFFCurrentDirOffset(tiff))});
    return absl::OkStatus();
  }

  TiffFile& file_;
  std::int64_t size_;
  ImageContents contents_{.codec = AV_CODEC_ID_TIFF};
  std::optional<Size> plain_size_;
};

absl::StatusOr<std::optional<ImageContents>> ListTiffPages(
    const std::shared_ptr<const ByteSource>& source, const std::stop_token& stop) {
  ASSIGN_OR_RETURN(const bool is_dng, RefuseCameraRaw(source));
  if (is_dng) return std::nullopt;
  absl::StatusOr<std::unique_ptr<TiffFile>> opened = TiffFile::Open(source);
  if (opened.status().code() == kMediaError) {
    // FFmpeg forgives some faults in a header that libtiff does not.
    ASSIGN_OR_RETURN(const bool is_forgiven, FfmpegDecodesTiff(source));
    if (is_forgiven) return std::nullopt;
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<TiffFile> file, std::move(opened));
  TiffLister lister(*file, source->stamp().size);
  const absl::Status status = lister.ListAll(stop);
  RETURN_IF_ERROR(file->TakeSourceStatus());
  RETURN_IF_ERROR(status);

  // Cached results rest on the exact pixels that FFmpeg gives for a plain TIFF, and its rounding
  // depends on how the samples are laid out. So FFmpeg goes on reading those.
  if (lister.plain_size() && lister.contents().damage.empty()) {
    if (const auto demuxer = Demuxer::Open(source); demuxer.ok()) {
      const AVCodecParameters& codec = *(*demuxer)->stream().codecpar;
      if (lister.plain_size() == Size{codec.width, codec.height}) return std::nullopt;
    } else if (demuxer.status().code() == kStopped) {
      return demuxer.status();
    }
  }
  return std::move(lister.contents());
}

class TiffReader final : public ImageReader {
 public:
  TiffReader(std::shared_ptr<const IndexedImage> image, std::unique_ptr<TiffFile> file)
      : ImageReader(std::move(image)), file_(std::move(file)) {}

 private:
  absl::StatusOr<Decoded> Decode(std::uint32_t frame) override {
    const bool is_found = TIFFSetSubDirectory(file_->get(), image().index.timestamps.at(frame));
    RETURN_IF_ERROR(file_->TakeSourceStatus());
    if (!is_found) return Decoded{.damaged = true};
    ASSIGN_OR_RETURN(const TiffPage page, file_->Page());
    file_->TakeError();  // A faulty tag that libtiff could pass over harms no pixel.
    absl::StatusOr<av::Ptr<AVFrame>> pixels = DecodeTiffPage(*file_, page);
    RETURN_IF_ERROR(file_->TakeSourceStatus());
    RETURN_IF_ERROR(pixels.status());
    ASSIGN_OR_RETURN(FramePtr picture, page.view.Show(*std::move(pixels)));
    return Decoded{std::move(picture), file_->TakeError()};
  }

  std::unique_ptr<TiffFile> file_;
};

absl::StatusOr<OpenSegment> OpenTiff(const std::shared_ptr<const IndexedImage>& image) {
  return OpenSegment([image](const Gpu*) -> absl::StatusOr<std::unique_ptr<FrameReader>> {
    ASSIGN_OR_RETURN(std::unique_ptr<TiffFile> file, TiffFile::Open(image->source));
    return std::make_unique<TiffReader>(image, std::move(file));
  });
}

}  // namespace

const ImageFormat kTiffFormat = {IsTiff, ListTiffPages, OpenTiff};

}  // namespace viva
