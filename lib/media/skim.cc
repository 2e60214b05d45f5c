// FFmpeg gives a packet's time only with the packet, edit lists and all. So its demuxer runs as
// ever, over a source that makes up the bytes of picture and sound.

#include "media/skim.h"

#include <algorithm>
#include <limits>
#include <span>
#include <tuple>

#include "core/status.h"
#include "files/content_hash.h"
#include "media/parameter_sets.h"

namespace viva {
namespace {

constexpr std::size_t kPacketsCompared = 30;

class TablesOnlySource final : public ByteSource {
 public:
  explicit TablesOnlySource(std::shared_ptr<const ByteSource> whole) : whole_(std::move(whole)) {}

  // From now on the demuxer's packets are zeros, except those of subtitles.
  void BlankMedia(const Demuxer& demuxer) {
    ByteRange body{std::numeric_limits<std::int64_t>::max(), 0};
    std::vector<ByteRange> subtitles;
    for (AVStream* stream : av::Streams(demuxer.format())) {
      const bool is_text = HoldsText(*stream);
      for (int i = 0; i < avformat_index_get_entries_count(stream); ++i) {
        const AVIndexEntry& entry = *avformat_index_get_entry(stream, i);
        body = {std::min(body.begin, entry.pos), std::max(body.end, entry.pos + entry.size)};
        // Two bytes say that no cue is shown.
        if (is_text && entry.size > 2) subtitles.push_back({entry.pos, entry.pos + entry.size});
      }
    }
    whole_->WillRead(subtitles);
    real_ = std::move(subtitles);
    real_.insert(real_.end(), {{0, body.begin}, {body.end, stamp().size}});
    std::ranges::sort(real_, {}, &ByteRange::end);
  }

  FileStamp stamp() const override { return whole_->stamp(); }
  bool is_remote() const override { return true; }

  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override {
    if (real_.empty()) return whole_->Read(offset, buffer);
    const std::int64_t end = std::clamp(stamp().size, offset, offset + std::ssize(buffer));
    std::ranges::fill(buffer, 0);
    for (auto range = std::ranges::upper_bound(real_, offset, {}, &ByteRange::end);
         range != real_.end() && range->begin < end; ++range) {
      const std::int64_t from = std::max(offset, range->begin);
      const std::int64_t to = std::clamp(range->end, from, end);
      RETURN_IF_ERROR(whole_->Read(from, buffer.subspan(from - offset, to - from)).status());
    }
    return end - offset;
  }

 private:
  std::shared_ptr<const ByteSource> whole_;
  std::vector<ByteRange> real_;  // The bytes that are not blanked. Empty before BlankMedia.
};

bool TablesTellAll(const PacketScan& head, const PacketScan& skimmed) {
  const auto picture = [](const ScannedPacket& packet) {
    return std::tie(packet.offset, packet.size, packet.pts, packet.is_key, packet.is_shown);
  };
  const auto sound = [](const SoundPacket& packet) {
    return std::tie(packet.offset, packet.size, packet.pts);
  };
  const auto begins_so = [](const auto& all, const auto& first, auto fields) {
    return all.size() >= first.size() &&
           std::ranges::equal(std::span(all).first(first.size()), first, {}, fields, fields);
  };
  const bool times_hide_order = std::ranges::any_of(head.packets, &ScannedPacket::is_b_frame) &&
                                std::ranges::is_sorted(skimmed.packets, {}, &ScannedPacket::pts);
  return !times_hide_order && begins_so(skimmed.packets, head.packets, picture) &&
         begins_so(skimmed.sound, head.sound, sound);
}

}  // namespace

absl::StatusOr<std::optional<PacketScan>> SkimPackets(
    const std::shared_ptr<const ByteSource>& source, const Demuxer& opened,
    const std::stop_token& stop) {
  // Hashing has already fetched all of a small source, so skimming would save nothing.
  if (!source->is_remote() || source->stamp().size <= kHashWholeUpTo ||
      !std::string_view(opened.format().iformat->name).starts_with("mov,")) {
    return std::nullopt;
  }
  if (HasFalseKeyframes(opened.stream().codecpar->codec_id)) return std::nullopt;
  const int stream = opened.stream().index;
  ASSIGN_OR_RETURN(const auto real, Demuxer::Open(source, Demuxer::Track::kPicture, stream));
  ASSIGN_OR_RETURN(PacketScan head, ScanPackets(*real, stop, {.most_packets = kPacketsCompared}));
  if (head.carries_captions) return std::nullopt;

  const auto blanked = std::make_shared<TablesOnlySource>(source);
  ASSIGN_OR_RETURN(const auto tables, Demuxer::Open(blanked, Demuxer::Track::kTables, stream));
  blanked->BlankMedia(*tables);
  ASSIGN_OR_RETURN(PacketScan skimmed, ScanPackets(*tables, stop, {.reads_headers = false}));
  if (!TablesTellAll(head, skimmed)) return std::nullopt;
  skimmed.is_skimmed = true;
  skimmed.first_keyframe = std::move(head.first_keyframe);
  skimmed.stamps = head.stamps;
  return skimmed;
}

}  // namespace viva
