#include "media/packet_reader.h"

#include <algorithm>
#include <new>
#include <span>

#include "core/status.h"

namespace viva {
namespace {

// Reading this many packets is no dearer than a seek, unless they must be fetched.
constexpr std::int64_t kReadThrough = 32;
// After a seek, a packet with an offset that is not in the index is a fragment, or lies beyond.
constexpr int kMostUnrecognised = 4;
// Between packets that lie closer than this, there is no room for an FLV tag or an AVI chunk.
constexpr std::int64_t kLeastSettingsBytes = 24;

// A seek passes over the changes that lie between packets: FLV's sequence headers, and palettes.
bool SeeksMissSettings(const Demuxer& demuxer) {
  const AVCodecParameters& codec = *demuxer.stream().codecpar;
  const std::string_view format = demuxer.format().iformat->name;
  if (format == "flv") return codec.extradata_size > 0;
  const int depth = codec.bits_per_coded_sample % 32;  // QuickTime adds 32 for shades of grey.
  const bool is_indexed = codec.format == AV_PIX_FMT_PAL8 || (depth > 0 && depth <= 8);
  const bool is_image = format.ends_with("_pipe") || format == "gif" || format == "apng";
  return codec.codec_type == AVMEDIA_TYPE_VIDEO && is_indexed && !is_image;
}

std::span<const std::uint8_t> SideDataOf(const AVPacket& packet, AVPacketSideDataType type) {
  std::size_t size = 0;
  const std::uint8_t* data = av_packet_get_side_data(&packet, type, &size);
  return {data, size};
}

}  // namespace

absl::StatusOr<PacketReader> PacketReader::Open(std::shared_ptr<const ByteSource> source,
                                                PacketIndex index, Demuxer::Track track) {
  PacketReader reader(std::move(source), std::move(index), track);
  RETURN_IF_ERROR(reader.Reopen());
  if (SeeksMissSettings(*reader.demuxer_)) reader.first_unscanned_ = 0;
  return reader;
}

absl::Status PacketReader::Reopen() {
  if (demuxer_) bytes_read_ += demuxer_->TakeBytesRead();
  ASSIGN_OR_RETURN(demuxer_, Demuxer::Open(source_, track_, index_.stream));
  for (AVStream* other : av::Streams(demuxer_->format())) {
    if (other != &stream()) other->discard = AVDISCARD_ALL;
  }
  const AVCodecParameters& codec = *stream().codecpar;
  first_settings_.extradata.assign(codec.extradata, codec.extradata + codec.extradata_size);
  if (first_unscanned_.value_or(0) == 0) settings_[0] = first_settings_;
  next_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<AVPacket*> PacketReader::Read(std::int64_t number, CodecSettings& known) {
  RETURN_IF_ERROR(ScanSettings(number));
  ASSIGN_OR_RETURN(const bool found, Find(number));
  if (!found) return nullptr;
  const CodecSettings& settings = std::prev(settings_.upper_bound(number))->second;
  for (const auto& [type, part] : {std::pair(AV_PKT_DATA_NEW_EXTRADATA, &CodecSettings::extradata),
                                   std::pair(AV_PKT_DATA_PALETTE, &CodecSettings::palette)}) {
    av_packet_side_data_remove(packet_->side_data, &packet_->side_data_elems, type);
    const std::vector<std::uint8_t>& bytes = settings.*part;
    if (bytes.empty() || bytes == known.*part) continue;
    std::uint8_t* room = av_packet_new_side_data(packet_.get(), type, bytes.size());
    if (!room) throw std::bad_alloc();
    std::ranges::copy(known.*part = bytes, room);
  }
  return packet_.get();
}

absl::Status PacketReader::ScanSettings(std::int64_t number) {
  for (std::int64_t i = first_unscanned_.value_or(number + 1); i <= number;
       first_unscanned_ = ++i) {
    const std::int64_t gap =
        i == 0 ? -1 : index_.offsets[i] - index_.offsets[i - 1] - index_.sizes[i - 1];
    if (gap >= 0 && gap < kLeastSettingsBytes) continue;
    // A change comes with the packet that follows it, if the one before was read too.
    if (next_ != i) RETURN_IF_ERROR(i == 0 ? Reopen() : Find(i - 1).status());
    ASSIGN_OR_RETURN(const bool found, Find(i));
    if (found) NoteSettings(i);
  }
  return absl::OkStatus();
}

void PacketReader::NoteSettings(std::int64_t from) {
  const std::span extradata = SideDataOf(*packet_, AV_PKT_DATA_NEW_EXTRADATA);
  const std::span palette = SideDataOf(*packet_, AV_PKT_DATA_PALETTE);
  if (extradata.empty() && palette.empty()) return;
  CodecSettings& settings = settings_.emplace(from, settings_.rbegin()->second).first->second;
  if (!extradata.empty()) settings.extradata.assign(extradata.begin(), extradata.end());
  if (!palette.empty()) settings.palette.assign(palette.begin(), palette.end());
}

absl::StatusOr<bool> PacketReader::Find(std::int64_t number) {
  if (next_ == number + 1) return true;
  bool found = false;
  if (next_ && *next_ <= number && number - *next_ <= (source_->is_remote() ? 0 : kReadThrough)) {
    ASSIGN_OR_RETURN(found, ReadOnTo(number));
  }
  const std::int64_t keys = std::ranges::upper_bound(index_.keys, number) - index_.keys.begin();
  for (std::int64_t back = 1; !found && back <= keys; back *= 2) {
    ASSIGN_OR_RETURN(found, SeekAndRead(index_.keys[keys - back], number));
  }
  if (!found) {
    RETURN_IF_ERROR(Reopen());  // Counting from the start is how the index was made.
    ASSIGN_OR_RETURN(found, ReadOnTo(number));
  }
  return found;
}

absl::StatusOr<bool> PacketReader::ReadOne() {
  ASSIGN_OR_RETURN(const bool more, demuxer_->Read(*packet_));
  if (!first_unscanned_) NoteSettings(0);
  return more;
}

absl::StatusOr<bool> PacketReader::ReadOnTo(std::int64_t number) {
  for (std::int64_t i = std::exchange(next_, std::nullopt).value_or(0); i <= number; ++i) {
    ASSIGN_OR_RETURN(const bool more, ReadOne());
    if (!more || packet_->size != index_.sizes[i]) return false;
  }
  next_ = number + 1;
  return true;
}

absl::StatusOr<bool> PacketReader::SeekAndRead(std::int64_t start, std::int64_t number) {
  next_.reset();
  const bool by_offset = demuxer_->seeks_by_offset();
  const std::vector<std::int64_t>& places = by_offset ? index_.offsets : index_.timestamps;
  const std::int64_t unknown = by_offset ? -1 : AV_NOPTS_VALUE;
  while (start > 0 && places[start] == unknown) --start;
  demuxer_->NotePacket(index_.offsets[start], index_.timestamps[start]);
  if (places[start] == unknown || !demuxer_->Seek(places[start])) return false;
  for (int unrecognised = 0; unrecognised < kMostUnrecognised; unrecognised += packet_->pos >= 0) {
    ASSIGN_OR_RETURN(const bool more, ReadOne());
    if (!more) break;
    if (const std::optional<std::int64_t> here = Recognize(number)) {
      next_ = *here + 1;
      return ReadOnTo(number);
    }
  }
  return false;
}

std::optional<std::int64_t> PacketReader::Recognize(std::int64_t last) const {
  if (packet_->pos < 0) return std::nullopt;
  // An edit list can play the same bytes twice, so times are compared too where they can be
  // trusted.
  const bool timed = !demuxer_->seeks_by_offset() && packet_->pts != AV_NOPTS_VALUE;
  // The packets of an Ogg page share its offset, and a seek lands on the first of them.
  std::optional<std::int64_t> found;
  for (std::int64_t i = last; i >= 0 && (!found || index_.offsets[i] == packet_->pos); --i) {
    if (index_.offsets[i] == packet_->pos && index_.sizes[i] == packet_->size &&
        (!timed || index_.timestamps[i] == packet_->pts)) {
      found = i;
    }
  }
  return found;
}

}  // namespace viva
