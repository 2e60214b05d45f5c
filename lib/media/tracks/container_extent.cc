#include "media/tracks/container_extent.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/status.h"
#include "files/content_hash.h"

namespace viva {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kSignatureBytes = 64;
// The declared end of a container that does not say where it ends.
constexpr std::int64_t kUndeclared = std::numeric_limits<std::int64_t>::max();

// How the files of one container begin. It is long enough never to occur by chance in a picture.
struct FileSignature {
  bool Begins(std::string_view head) const {
    return head.size() > magic_at && head.substr(magic_at).starts_with(magic) && confirms(head);
  }

  std::string_view magic;
  std::size_t magic_at;
  bool (*confirms)(std::string_view head) = [](std::string_view) { return true; };
};

bool IsPrintable(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, absl::ascii_isprint);
}

constexpr FileSignature kMp4{"ftyp", 4, [](std::string_view head) {
                               const std::uint64_t size = BigEndianAt(head, 0, 4);
                               return size >= 16 && size < 256 && IsPrintable(head.substr(8, 4));
                             }};
constexpr FileSignature kMatroska{"\x1a\x45\xdf\xa3", 0, [](std::string_view head) {
                                    return absl::StrContains(head, "matroska") ||
                                           absl::StrContains(head, "webm");
                                  }};
constexpr FileSignature kAvi{"AVI LIST", 8,
                             [](std::string_view head) { return head.starts_with("RIFF"); }};
constexpr FileSignature kWav{"WAVEfmt ", 8,
                             [](std::string_view head) { return head.starts_with("RIFF"); }};
constexpr FileSignature kFlv{"FLV\1", 0,
                             [](std::string_view head) { return BigEndianAt(head, 5, 4) == 9; }};
// The first page of a stream, whose position and number are 0.
constexpr FileSignature kOgg{"OggS\0\2\0\0\0\0\0\0\0\0"sv, 0,
                             [](std::string_view head) { return BigEndianAt(head, 18, 4) == 0; }};
constexpr FileSignature kAsf{"\x30\x26\xb2\x75\x8e\x66\xcf\x11\xa6\xd9\x00\xaa\x00\x62\xce\x6c"sv,
                             0};
constexpr FileSignature kNut{"nut/multimedia container\0"sv, 0};
constexpr FileSignature kIvf{"DKIF\0\0\x20\0"sv, 0};
// The key of the header partition, of which a file has one.
constexpr FileSignature kMxf{"\x06\x0e\x2b\x34\x02\x05\x01\x01\x0d\x01\x02\x01\x01\x02", 0};
constexpr FileSignature kY4m{"YUV4MPEG2 W", 0};
constexpr FileSignature kRealMedia{".RMF\0\0\0\x12"sv, 0};
constexpr std::array kSignatures = {&kMp4, &kMatroska, &kAvi, &kWav, &kFlv, &kOgg,
                                    &kAsf, &kNut,      &kIvf, &kMxf, &kY4m, &kRealMedia};

const FileSignature* SignatureOf(std::string_view head) {
  const auto found = std::ranges::find_if(kSignatures, [&](const FileSignature* signature) {
    return signature->Begins(head.substr(0, kSignatureBytes));
  });
  return found == kSignatures.end() ? nullptr : *found;
}

class SignatureFinder final : public JoinFinder {
 public:
  explicit SignatureFinder(const FileSignature& signature) : signature_(signature) {}

  std::size_t Scan(std::string_view bytes, std::int64_t offset) override {
    if (bytes.size() < kSignatureBytes) return 0;
    const std::size_t done = bytes.size() - kSignatureBytes + 1;
    const std::string_view shifted = bytes.substr(signature_.magic_at);
    for (std::size_t at = shifted.find(signature_.magic); at < done && !join;
         at = shifted.find(signature_.magic, at + 1)) {
      if (signature_.Begins(bytes.substr(at, kSignatureBytes)))
        join = offset + static_cast<std::int64_t>(at);
    }
    return done;
  }

 private:
  const FileSignature& signature_;
};

// Reads headers. After a failure of the source, it gives no more bytes.
struct HeaderSource {
  std::string At(std::int64_t offset, std::size_t count = kSignatureBytes) {
    if (stop.stop_requested()) status.Update(Stopped());
    if (!status.ok() || offset >= size) return "";
    std::string bytes(count, '\0');
    const absl::StatusOr<std::size_t> read = source.Read(offset, bytes);
    status = read.status();
    bytes.resize(read.value_or(0));
    return bytes;
  }

  // The offset so many bytes on, or kUndeclared if that is past the end.
  std::int64_t After(std::int64_t offset, std::uint64_t bytes) const {
    return offset > size || bytes > static_cast<std::uint64_t>(size - offset)
               ? kUndeclared
               : offset + static_cast<std::int64_t>(bytes);
  }

  const ByteSource& source;
  const std::stop_token& stop;
  const std::int64_t size = source.stamp().size;
  absl::Status status{};
};

// Old QuickTime files have no ftyp box.
bool BeginsWithBox(std::string_view head) {
  constexpr std::array kTypes = {"ftyp"sv, "moov"sv, "mdat"sv, "wide"sv, "free"sv, "skip"sv};
  return head.size() >= 8 && std::ranges::count(kTypes, head.substr(4, 4)) > 0;
}

std::int64_t EndOfBoxes(HeaderSource& file) {
  bool has_movie = false;
  for (std::int64_t at = 0;;) {
    const std::string head = file.At(at);
    if (head.size() < 8 || (has_movie && SignatureOf(head))) return at;
    const std::string_view type = std::string_view(head).substr(4, 4);
    // A HEIC or AVIF image may carry a clip within it, which is no continuation.
    if (type == "meta" && !has_movie) return file.size;
    has_movie |= type == "moov";
    std::uint64_t size = BigEndianAt(head, 0, 4);
    if (size == 1) size = BigEndianAt(head, 8, 8);
    const std::int64_t next = size < 8 ? kUndeclared : file.After(at, size);
    if (next == kUndeclared && (type == "mdat" || type == "moov" || type == "moof"))
      return kUndeclared;
    if (next == kUndeclared || !IsPrintable(type)) return at;
    at = next;
  }
}

// The end of the EBML header and of the segment after it, whose ids have four bytes each.
std::int64_t EndOfElements(HeaderSource& file) {
  std::int64_t at = 0;
  for (int element = 0; element < 2 && at != kUndeclared; ++element) {
    const std::string head = file.At(at);
    const int length = std::countl_zero(static_cast<std::uint8_t>(BigEndianAt(head, 4))) + 1;
    if (length > 8) return kUndeclared;
    const std::uint64_t unknown = (std::uint64_t{1} << 7 * length) - 1;
    const std::uint64_t size = BigEndianAt(head, 4, length) & unknown;
    at = size == unknown ? kUndeclared : file.After(at, 4 + length + size);
  }
  return at;
}

// An AVI file of over a gigabyte goes on in chunks of the type AVIX.
std::int64_t EndOfChunks(HeaderSource& file) {
  for (std::int64_t at = 0;;) {
    std::string head = file.At(at, 12);
    if (at > 0 && !(head.starts_with("RIFF") && head.ends_with("AVIX"))) return at;
    std::ranges::reverse(head);
    const std::uint64_t size = BigEndianAt(head, 4, 4);
    at = size == 0 ? kUndeclared : file.After(at, 8 + size + size % 2);
    if (at == kUndeclared) return kUndeclared;
  }
}

// Each stream of an Ogg file has a first page, and these come together.
std::int64_t EndOfFirstPages(HeaderSource& file) {
  constexpr std::size_t kPageHeaderBytes = 27;
  for (std::int64_t at = 0;;) {
    const std::string head = file.At(at, kPageHeaderBytes + 255);
    if (!kOgg.Begins(head)) return std::max<std::int64_t>(at, 1);
    const std::size_t segments = BigEndianAt(head, kPageHeaderBytes - 1);
    at += static_cast<std::int64_t>(kPageHeaderBytes + segments);
    for (std::size_t i = 0; i < segments; ++i)
      at += static_cast<std::int64_t>(BigEndianAt(head, kPageHeaderBytes + i));
  }
}

ContainerExtent Measure(HeaderSource& file) {
  constexpr std::size_t kHeadBytes = 2048;
  const std::string head = file.At(0, kHeadBytes);
  const FileSignature* signature = BeginsWithBox(head) ? &kMp4 : SignatureOf(head);
  if (!signature) {
    std::unique_ptr<JoinFinder> finder = ProgramStreamJoins(head);
    return {file.size, finder ? std::move(finder) : TransportStreamJoins(head), {0, file.size}};
  }
  const std::int64_t declared = signature == &kMp4                         ? EndOfBoxes(file)
                                : signature == &kMatroska                  ? EndOfElements(file)
                                : signature == &kAvi || signature == &kWav ? EndOfChunks(file)
                                                                           : kUndeclared;
  if (declared == file.size) return {file.size};
  if (const std::string next = file.At(declared, kHeadBytes);
      declared > 0 &&
      (SignatureOf(next) || ProgramStreamJoins(next) || TransportStreamJoins(next))) {
    return {declared};
  }
  // A search would fetch all of a file that is otherwise only skimmed.
  if (signature == &kMp4 && file.source.is_remote() && file.size > kHashWholeUpTo)
    return {file.size};
  // The container was streamed, or was cut off before the join. What lies past its declared end is
  // a maker's trailer, or stale bytes of the card, and is not searched.
  return {file.size,
          std::make_unique<SignatureFinder>(*signature),
          {signature == &kOgg ? EndOfFirstPages(file) : 1, std::min(declared, file.size)}};
}

}  // namespace

absl::StatusOr<ContainerExtent> MeasureContainer(const ByteSource& source,
                                                 const std::stop_token& stop) {
  HeaderSource file{source, stop};
  ContainerExtent extent = Measure(file);
  RETURN_IF_ERROR(file.status);
  return extent;
}

bool BeginsContainer(std::string_view bytes) { return SignatureOf(bytes) != nullptr; }

}  // namespace viva
