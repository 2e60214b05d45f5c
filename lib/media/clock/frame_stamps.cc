#include "media/clock/frame_stamps.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/strings/str_replace.h"

namespace viva {
namespace {

using namespace std::string_view_literals;

// Both formats keep their data in packs: a byte that gives the kind, and four of content.
constexpr std::size_t kPackBytes = 5;

class Packs {
 public:
  void Add(std::string_view packs) {
    for (; packs.size() >= kPackBytes; packs.remove_prefix(kPackBytes)) {
      std::string_view& content = by_kind_[static_cast<std::uint8_t>(packs[0])];
      if (content.empty()) content = packs.substr(1, kPackBytes - 1);
    }
  }

  // All ones stand for no information, and so for a pack that is missing.
  int Byte(int kind, int place) const {
    return by_kind_[kind].empty() ? 0xff : static_cast<std::uint8_t>(by_kind_[kind][place]);
  }
  int Word(int kind, int place) const { return Byte(kind, place) << 8 | Byte(kind, place + 1); }
  // Two decimal digits. It is negative if they are none.
  int Decimal(int kind, int place, int mask = 0xff) const {
    const int digits = Byte(kind, place) & mask;
    return (digits & 15) > 9 || digits > 0x99 ? -1 : (digits >> 4) * 10 + (digits & 15);
  }
  std::string_view Text(int kind) const { return by_kind_[kind]; }

 private:
  std::array<std::string_view, 256> by_kind_;
};

std::optional<WrittenDate> DvDate(std::string_view frame) {
  constexpr int kDate = 0x62, kTime = 0x63;
  constexpr std::size_t kBlockBytes = 80, kIdBytes = 3;
  if (frame.size() < 6 * kBlockBytes) return std::nullopt;
  Packs packs;
  // A header and two blocks of subcode come before the three that describe the picture.
  for (std::size_t block = 3; block < 6; ++block)
    packs.Add(frame.substr(block * kBlockBytes + kIdBytes, kBlockBytes - kIdBytes));
  const int year = packs.Decimal(kDate, 3);
  if (year < 0) return std::nullopt;
  return DateOf(year + (year < 70 ? 2000 : 1900), packs.Decimal(kDate, 2, 0x1f),
                packs.Decimal(kDate, 1, 0x3f), packs.Decimal(kTime, 3, 0x3f),
                packs.Decimal(kTime, 2, 0x7f), packs.Decimal(kTime, 1, 0x7f));
}

std::optional<WrittenDate> AvchdDate(const Packs& packs) {
  constexpr int kDate = 0x18, kTime = 0x19;
  if (packs.Decimal(kDate, 2) < 0) return std::nullopt;
  const std::optional<WrittenDate> date =
      DateOf(packs.Decimal(kDate, 1) * 100 + packs.Decimal(kDate, 2), packs.Decimal(kDate, 3),
             packs.Decimal(kTime, 0), packs.Decimal(kTime, 1), packs.Decimal(kTime, 2),
             packs.Decimal(kTime, 3));
  // Nothing says whether the offset includes summer time, so the zone is left open while that flag
  // is set. A camera that has no zone sets every bit.
  constexpr int kSummer = 0x40, kWest = 0x20, kHalfHours = 0x1f;
  const int zone = packs.Byte(kDate, 0);
  if (!date || (zone & kSummer)) return date;
  return WithOffset(*date, absl::Minutes(zone & kWest ? -30 : 30) * (zone & kHalfHours));
}

// An angle is a pack with its side, and then a fraction each for degrees, minutes and seconds.
double AvchdAngle(const Packs& packs, int first, char negative) {
  double angle = 0;
  for (int i = 0; i < 3; ++i) {
    const int kind = first + 1 + i;
    if (packs.Text(kind).empty()) return NAN;
    angle += packs.Word(kind, 0) / std::pow(60, i) / packs.Word(kind, 2);
  }
  return packs.Byte(first, 0) == negative ? -angle : angle;
}

void ReadAvchdCamera(const Packs& packs, Capture& camera) {
  constexpr int kLatitude = 0xb1, kLongitude = 0xb5, kGpsStatus = 0xbe, kMake = 0xe0, kModel = 0xe4;
  if (packs.Byte(kGpsStatus, 0) != 'V')
    OfferPlace(AvchdAngle(packs, kLatitude, 'S'), AvchdAngle(packs, kLongitude, 'W'), camera);
  switch (packs.Word(kMake, 0)) {
    case 0x0103: return OfferDevice("Panasonic", "", camera);
    case 0x1011: return OfferDevice("Canon", "", camera);
    case 0x1104: return OfferDevice("JVC", "", camera);
    case 0x0108: {
      std::string model;
      for (int i = 0; i < 3; ++i) model += packs.Text(kModel + i);
      return OfferDevice("Sony", model, camera);
    }
    default: return;
  }
}

// The packs in an H.264 frame's user data, which comes before its slices.
std::string AvchdPacks(std::string_view frame) {
  constexpr std::string_view kMarker = "\x20\x0c\x9a\x66MDPM";  // A UUID's end, and a name.
  constexpr std::size_t kReach = 2048;
  const std::size_t at = frame.substr(0, kReach).find(kMarker);
  if (at == std::string_view::npos) return "";
  // H.264 escapes each pair of zeros that might be taken for a start code.
  const std::string data =
      absl::StrReplaceAll(frame.substr(at + kMarker.size(), kReach), {{"\0\0\3"sv, "\0\0"sv}});
  return data.empty() ? "" : data.substr(1, static_cast<std::uint8_t>(data[0]) * kPackBytes);
}

}  // namespace

void FrameStamps::Read(AVCodecID codec, const AVPacket& packet, std::size_t number) {
  const std::string_view frame = av::Bytes(packet.data, packet.size);
  std::optional<WrittenDate> date;
  if (codec == AV_CODEC_ID_DVVIDEO) {
    date = DvDate(frame);
  } else if (codec == AV_CODEC_ID_H264) {
    const std::string data = AvchdPacks(frame);
    if (data.empty()) return;
    Packs packs;
    packs.Add(data);
    date = AvchdDate(packs);
    ReadAvchdCamera(packs, camera);
  }
  if (date) stamps.push_back({number, *date});
}

}  // namespace viva
