#include <algorithm>
#include <set>
#include <utility>

#include "media/tracks/join_finder.h"

namespace viva {
namespace {

constexpr std::string_view kPrefix("\0\0\1", 3);
constexpr std::uint64_t kPackHeader = 0xba;
constexpr std::uint64_t kSystemHeader = 0xbb;
constexpr std::uint64_t kPrivateStream = 0xbd;
constexpr std::int64_t kSystemClockRate = 90'000;

enum class CodecFamily : std::uint8_t { kUnknown, kMpeg2, kMpeg4, kH264, kHevc };

// A program stream need not name its codecs, so this goes by the header that a video starts with.
CodecFamily FamilyOf(std::string_view payload) {
  if (BigEndianAt(payload, 0, 4) == 0x1b0) return CodecFamily::kMpeg4;
  // MPEG-4 has this code too, for a header of three bytes.
  if (BigEndianAt(payload, 0, 4) == 0x1b3 && BigEndianAt(payload, 7, 3) != 1)
    return CodecFamily::kMpeg2;
  if (BigEndianAt(payload, 0, 4) != 1) return CodecFamily::kUnknown;
  // A parameter set, the encoder's name, or an access unit delimiter and the next start code.
  const std::uint64_t unit = BigEndianAt(payload, 4, 3);
  if (unit >> 16 == 0x67 || unit == 0x0605ff ||
      (unit >> 16 == 0x09 && BigEndianAt(payload, 6, 2) == 0))
    return CodecFamily::kH264;
  if (unit == 0x40010c || (unit >> 8 == 0x4601 && BigEndianAt(payload, 7, 2) == 0))
    return CodecFamily::kHevc;
  return CodecFamily::kUnknown;
}

// The system clock reference, which MPEG-1 and MPEG-2 lay out differently.
std::int64_t ClockOf(std::string_view pack) {
  const bool is_mpeg2 = BigEndianAt(pack, 4) >> 6 == 1;
  const std::uint64_t bits = is_mpeg2 ? BigEndianAt(pack, 4, 5) >> 2 : BigEndianAt(pack, 4, 5);
  return static_cast<std::int64_t>((bits >> 33 & 7) << 30 | (bits >> 17 & 0x7fff) << 15 |
                                   (bits >> 1 & 0x7fff));
}

std::string_view PayloadOf(std::string_view packet) {
  std::size_t at = 6;
  if (BigEndianAt(packet, at) >> 6 == 2) {
    at += 3 + BigEndianAt(packet, at + 2);
  } else {  // MPEG-1 has stuffing, a buffer's size, and up to two times.
    while (BigEndianAt(packet, at) == 0xff) ++at;
    if (BigEndianAt(packet, at) >> 6 == 1) at += 2;
    const std::uint64_t times = BigEndianAt(packet, at) >> 4;
    at += times == 3 ? 10 : times == 2 ? 5 : 1;
  }
  return packet.substr(std::min(at, packet.size()));
}

class ProgramStreamFinder final : public JoinFinder {
 public:
  std::size_t Scan(std::string_view bytes, std::int64_t offset) override {
    constexpr std::size_t kLongestHeaders = 320;
    std::size_t at = 0;
    while (!join && at + kLongestHeaders <= bytes.size()) {
      const std::string_view unit = bytes.substr(at, kLongestHeaders);
      const std::uint64_t code = unit.starts_with(kPrefix) ? BigEndianAt(unit, 3) : 0;
      const std::int64_t place = offset + static_cast<std::int64_t>(at);
      if (code == kPackHeader) ReadPack(ClockOf(unit), place);
      if (code == 0 && place > 0 && BeginsContainer(unit)) join = place;
      if (code <= kPackHeader) {
        ++at;
        continue;
      }
      ReadPacket(code, PayloadOf(unit));
      at += 6 + BigEndianAt(unit, 4, 2);
    }
    return at;
  }

 private:
  // A place where a file may begin: the clock jumps there, or a system header lies there.
  struct Start {
    std::int64_t offset = 0;
    std::int64_t clock = 0;
    bool clock_jumps = false;
    bool has_video = false;  // Its first packet of video has been seen, and began a sequence.
    bool has_new_stream = false;
  };

  void ReadPack(std::int64_t clock, std::int64_t offset) {
    // All of a file's streams begin within this time.
    constexpr std::int64_t kOpening = 2 * kSystemClockRate;
    if (start_ && clock > start_->clock + kOpening) start_.reset();
    if (clock < clock_ || clock > clock_ + 10 * kSystemClockRate)
      start_ = Start{offset, clock, true};
    clock_ = clock;
    pack_at_ = offset;
  }

  void ReadPacket(std::uint64_t code, std::string_view payload) {
    if (code == kSystemHeader && !(start_ && (start_->clock_jumps || !start_->has_video)))
      start_ = Start{pack_at_, clock_};
    const bool is_video = code >> 4 == 0xe;
    // The first byte of a private stream tells AC-3, DTS and PCM from subtitles.
    const bool is_private_sound = code == kPrivateStream && BigEndianAt(payload, 0) >= 0x80;
    if (!is_video && !is_private_sound && code >> 5 != 0xc0 >> 5) return;
    const bool is_new =
        streams_.insert(is_private_sound ? BigEndianAt(payload, 0) << 8 : code).second;
    if (family_ == CodecFamily::kUnknown) {
      if (is_video) family_ = FamilyOf(payload);
      start_.reset();
    }
    if (!start_) return;

    start_->has_new_stream |= is_new && start_->clock_jumps;
    if (is_video && !std::exchange(start_->has_video, true)) {
      const CodecFamily family = FamilyOf(payload);
      if (family == CodecFamily::kUnknown) return start_.reset();
      start_->has_new_stream |= family != family_;
    }
    if (start_->has_video && start_->has_new_stream && start_->offset > 0) join = start_->offset;
  }

  std::int64_t clock_ = 0;
  std::int64_t pack_at_ = 0;
  CodecFamily family_ = CodecFamily::kUnknown;
  std::set<std::uint64_t> streams_;
  std::optional<Start> start_;
};

}  // namespace

std::unique_ptr<JoinFinder> ProgramStreamJoins(std::string_view head) {
  if (!head.starts_with(kPrefix) || BigEndianAt(head, 3) != kPackHeader) return nullptr;
  return std::make_unique<ProgramStreamFinder>();
}

}  // namespace viva
