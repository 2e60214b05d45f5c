#include "media/packet_reader.h"

#include <algorithm>

#include "core/status.h"

namespace viva {
namespace {

// Reading this many packets is no dearer than a seek, unless they must be fetched.
constexpr std::int64_t kReadThrough = 32;
// After a seek, a packet with an offset that is not in the index is a fragment, or lies beyond.
constexpr int kMostStrangers = 4;

}  // namespace

absl::StatusOr<PacketReader> PacketReader::Open(std::shared_ptr<const ByteSource> source,
                                                PacketIndex index, Demuxer::Track track) {
  PacketReader reader(std::move(source), std::move(index), track);
  RETURN_IF_ERROR(reader.Reopen());
  return reader;
}

absl::Status PacketReader::Reopen() {
  if (demuxer_) bytes_read_ += demuxer_->TakeBytesRead();
  ASSIGN_OR_RETURN(demuxer_, Demuxer::Open(source_, track_));
  for (AVStream* other : std::span(demuxer_->format().streams, demuxer_->format().nb_streams)) {
    if (other != &stream()) other->discard = AVDISCARD_ALL;
  }
  // A decoder that has had other settings needs the first ones again.
  const AVCodecParameters& codec = *stream().codecpar;
  if (!new_settings_.empty())
    new_settings_.assign(codec.extradata, codec.extradata + codec.extradata_size);
  RepeatSettings();
  next_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<AVPacket*> PacketReader::Read(std::int64_t number) {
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
  if (!found) return nullptr;
  // A change of codec settings comes once, perhaps with a packet that was passed over.
  if (std::exchange(has_unsent_settings_, false)) {
    std::uint8_t* room =
        av_packet_new_side_data(packet_.get(), AV_PKT_DATA_NEW_EXTRADATA, new_settings_.size());
    if (room) std::ranges::copy(new_settings_, room);
  }
  return packet_.get();
}

absl::StatusOr<bool> PacketReader::ReadOne() {
  ASSIGN_OR_RETURN(const bool more, demuxer_->Read(*packet_));
  std::size_t size = 0;
  if (const std::uint8_t* data =
          av_packet_get_side_data(packet_.get(), AV_PKT_DATA_NEW_EXTRADATA, &size)) {
    new_settings_.assign(data, data + size);
    RepeatSettings();
  }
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
  if (places[start] == unknown || !demuxer_->Seek(places[start])) return false;
  for (int strangers = 0; strangers < kMostStrangers; strangers += packet_->pos >= 0) {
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
  for (std::int64_t i = last; i >= 0; --i) {
    if (index_.offsets[i] == packet_->pos && index_.sizes[i] == packet_->size &&
        (!timed || index_.timestamps[i] == packet_->pts)) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace viva
