#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "media/tracks/join_finder.h"

extern "C" {
#include <libavutil/crc.h>
}

namespace viva {
namespace {

constexpr std::size_t kTsPacketBytes = 188;
constexpr char kSyncByte = 0x47;

// What a program map table (PMT) lists. A stream is its PID and its type.
struct ProgramMap {
  using Streams = std::set<std::pair<std::uint64_t, std::uint64_t>>;

  std::uint64_t program = 0;
  std::uint64_t version = 0;
  Streams video;
  Streams others;
};

// The table section that starts a packet's payload, without its checksum. Empty unless it is whole.
std::string_view SectionIn(std::string_view payload) {
  constexpr std::size_t kShortest = 12;
  payload.remove_prefix(std::min<std::size_t>(1 + BigEndianAt(payload, 0), payload.size()));
  const std::size_t size = 3 + (BigEndianAt(payload, 1, 2) & 0xfff);
  if (size < kShortest || size > payload.size()) return {};
  const auto* data = reinterpret_cast<const std::uint8_t*>(payload.data());
  const bool is_whole = av_crc(av_crc_get_table(AV_CRC_32_IEEE), UINT32_MAX, data, size) == 0;
  const bool is_current = BigEndianAt(payload, 5) & 1;
  return is_whole && is_current ? payload.substr(0, size - 4) : std::string_view();
}

ProgramMap ReadProgramMap(std::string_view section) {
  ProgramMap map{BigEndianAt(section, 3, 2), BigEndianAt(section, 5) >> 1 & 0x1f};
  for (std::size_t at = 12 + (BigEndianAt(section, 10, 2) & 0xfff); at + 5 <= section.size();
       at += 5 + (BigEndianAt(section, at + 3, 2) & 0xfff)) {
    const std::pair stream(BigEndianAt(section, at + 1, 2) & 0x1fff, BigEndianAt(section, at));
    switch (stream.second) {
      case 0x01:  // MPEG-1, MPEG-2, MPEG-4, H.264, HEVC, VVC and VC-1.
      case 0x02:
      case 0x10:
      case 0x1b:
      case 0x24:
      case 0x33:
      case 0xea: map.video.insert(stream); break;
      case 0x15:  // ID3 tags and splice points come and go within one broadcast.
      case 0x86: break;
      default: map.others.insert(stream);
    }
  }
  return map;
}

class TransportStreamFinder final : public JoinFinder {
 public:
  explicit TransportStreamFinder(std::size_t stride) : stride_(stride) {}

  std::size_t Scan(std::string_view bytes, std::int64_t offset) override {
    std::size_t at = 0;
    while (!join && at + stride_ < bytes.size()) {
      const bool is_packet = bytes[at] == kSyncByte && bytes[at + stride_] == kSyncByte;
      const std::int64_t place = offset + static_cast<std::int64_t>(at);
      if (is_packet) Read(bytes.substr(at, kTsPacketBytes), place);
      if (!is_packet && place > 0 && BeginsContainer(bytes.substr(at))) join = place;
      at += is_packet ? stride_ : 1;
    }
    return at;
  }

 private:
  void Read(std::string_view packet, std::int64_t offset) {
    const std::uint64_t header = BigEndianAt(packet, 0, 4);
    const std::uint64_t pid = header >> 8 & 0x1fff;
    if (!(header & 0x10)) return;  // It has no payload.
    const std::size_t adaptation = header & 0x20 ? 1 + BigEndianAt(packet, 4) : 0;
    if (pid == video_pid_) {
      const bool is_random_access = adaptation > 1 && (BigEndianAt(packet, 5) & 0x40);
      const bool follows = (header & 0xf) == ((continuity_ + 1) & 0xf);
      if (possible_join_ && (is_random_access || !follows)) join = possible_join_;
      possible_join_.reset();
      continuity_ = header & 0xf;
    }
    const bool starts_unit = header & 0x400000;
    if (!starts_unit || 4 + adaptation >= packet.size()) return;
    const std::string_view section = SectionIn(packet.substr(4 + adaptation));
    if (section.empty()) return;
    if (pid == 0 && section[0] == 0) ReadAssociations(section, offset);
    if (section[0] == 2) Compare(ReadProgramMap(section), offset);
  }

  // Reads a program association table (PAT).
  void ReadAssociations(std::string_view section, std::int64_t offset) {
    associations_at_ = offset;
    lists_known_program_ = BigEndianAt(section, 7) > 0;  // Its other sections may list them.
    for (std::size_t at = 8; at + 4 <= section.size(); at += 4)
      lists_known_program_ |= programs_.contains(BigEndianAt(section, at, 2));
  }

  void Compare(ProgramMap map, std::int64_t offset) {
    const std::int64_t start = std::exchange(associations_at_, std::nullopt).value_or(offset);
    const bool is_one_of_many =
        lists_known_program_ && (programs_.size() > 1 || !programs_.contains(map.program));
    if (!programs_.empty() && !is_one_of_many) {
      const ProgramMap& before = programs_.begin()->second;
      const bool keeps_video = std::ranges::any_of(
          before.video, [&](const auto& stream) { return map.video.contains(stream); });
      // A broadcaster that changes the streams raises the version, and may do so within a GOP.
      const bool is_update = map.program == before.program && map.version != before.version;
      const bool has_other_video = !keeps_video && map.video != before.video &&
                                   !(is_update && (map.video.empty() || before.video.empty()));
      if (programs_.size() > 1 || has_other_video) join = start;
      if (!is_update && (map.others != before.others || map.video != before.video))
        possible_join_ = start;
      programs_.clear();
    }
    if (programs_.empty() && !map.video.empty()) video_pid_ = map.video.begin()->first;
    lists_known_program_ = true;
    programs_[map.program] = std::move(map);
  }

  const std::size_t stride_;
  std::map<std::uint64_t, ProgramMap> programs_;
  std::optional<std::int64_t> associations_at_;  // Of a PAT that no PMT has followed yet.
  bool lists_known_program_ = false;             // Whether the latest PAT has any of `programs_`.
  std::optional<std::uint64_t> video_pid_;
  std::uint64_t continuity_ = 0;  // The counter of the video's latest packet.
  // Where the streams beside the video changed. It is a join if the video starts afresh there too.
  std::optional<std::int64_t> possible_join_;
};

}  // namespace

std::unique_ptr<JoinFinder> TransportStreamJoins(std::string_view head) {
  constexpr std::size_t kPacketsTried = 5;
  // Blu-ray and AVCHD put a time before each packet, and DVB may put parity after it.
  for (const std::size_t stride : {kTsPacketBytes, kTsPacketBytes + 4, kTsPacketBytes + 16}) {
    for (std::size_t first = 0; first < stride; ++first) {
      std::size_t packets = 0;
      while (packets < kPacketsTried && BigEndianAt(head, first + packets * stride) == kSyncByte)
        ++packets;
      if (packets == kPacketsTried) return std::make_unique<TransportStreamFinder>(stride);
    }
  }
  return nullptr;
}

}  // namespace viva
