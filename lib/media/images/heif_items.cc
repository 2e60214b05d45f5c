#include "media/images/heif_items.h"

#include <algorithm>

#include "core/status.h"
#include "media/images/image_format.h"

namespace viva {
namespace {

constexpr std::int64_t kLargestMetaBox = 64 << 20;
constexpr int kMostTopLevelBoxes = 64;
// Twice what the largest grid has, which leaves room for its alpha.
constexpr std::size_t kMostHeifItems = 1 << 17;
constexpr std::uint64_t kMostHeifExtents = 1 << 20;
// Beyond any file's end, and small enough to be added up for every extent.
constexpr std::uint64_t kFarthestByte = std::uint64_t{1} << 40;

struct HeifBoxHeader {
  std::string_view type;
  std::uint64_t header_bytes = 8;
  std::uint64_t body_bytes = 0;
};

// `room` is how many bytes there are from the box's start on.
HeifBoxHeader GetBoxHeader(ByteReader& in, std::uint64_t room) {
  std::uint64_t size = GetUnsigned(in, 4);
  HeifBoxHeader header{in.Bytes(4)};
  if (size == 0) size = room;
  if (size == 1) {
    size = GetUnsigned(in, 8);
    header.header_bytes = 16;
  }
  if (in.Require(size >= header.header_bytes && size <= room))
    header.body_bytes = size - header.header_bytes;
  return header;
}

// The boxes up to the first that is damaged.
std::vector<HeifBox> SplitBoxes(std::string_view bytes) {
  std::vector<HeifBox> boxes;
  while (boxes.size() < kMostHeifItems) {
    ByteReader in(bytes);
    const HeifBoxHeader header = GetBoxHeader(in, bytes.size());
    if (!in.ok()) break;
    boxes.push_back({header.type, in.Bytes(header.body_bytes)});
    bytes = in.Rest();
  }
  return boxes;
}

std::string_view BodyOfBox(const std::vector<HeifBox>& boxes, std::string_view type) {
  const auto box = std::ranges::find(boxes, type, &HeifBox::type);
  return box == boxes.end() ? std::string_view() : box->body;
}

// Reads the version of a full box, and passes over its flags.
std::uint64_t GetBoxVersion(ByteReader& in) { return GetUnsigned(in, 4) >> 24; }

}  // namespace

absl::Status DamagedHeif() {
  return MediaError("it is a HEIC or AVIF image whose header is damaged or cut off");
}

std::string_view HeifItem::Property(std::string_view name, std::string_view prefix) const {
  for (const HeifBox* property : properties) {
    if (property->type == name && property->body.starts_with(prefix)) return property->body;
  }
  return "";
}

absl::StatusOr<std::unique_ptr<const HeifItems>> HeifItems::Read(const ByteSource& source,
                                                                 bool beside_tracks) {
  const std::int64_t size = source.stamp().size;
  std::optional<ByteRange> meta;
  std::int64_t offset = 0;
  for (int i = 0; i < kMostTopLevelBoxes && offset < size; ++i) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadRange(source, {offset, offset + 16}));
    ByteReader in(bytes);
    const HeifBoxHeader header = GetBoxHeader(in, size - offset);
    if (header.type == "moov" && !beside_tracks) return nullptr;
    const std::int64_t body = offset + header.header_bytes;
    offset = body + header.body_bytes;
    if (header.type == "meta" && !meta) meta = {body, offset};
    if (!in.ok()) break;
  }
  if (!meta) return nullptr;
  if (meta->end - meta->begin > kLargestMetaBox) return DamagedHeif();
  std::unique_ptr<HeifItems> items(new HeifItems);
  ASSIGN_OR_RETURN(items->meta_, ReadRange(source, *meta));
  if (!items->Parse(meta->begin, size)) return DamagedHeif();
  return items;
}

bool HeifItems::Parse(std::int64_t offset, std::int64_t file_size) {
  ByteReader in(meta_);
  GetBoxVersion(in);
  const std::vector<HeifBox> boxes = SplitBoxes(in.Rest());
  const std::string_view idat = BodyOfBox(boxes, "idat");
  const std::int64_t idat_begin = idat.empty() ? 0 : offset + (idat.data() - meta_.data());
  if (!ParseTypes(BodyOfBox(boxes, "iinf")) || !ParseReferences(BodyOfBox(boxes, "iref")) ||
      !ParseLocations(BodyOfBox(boxes, "iloc"), {idat_begin, idat_begin + std::ssize(idat)},
                      file_size)) {
    return false;
  }
  const std::vector<HeifBox> iprp = SplitBoxes(BodyOfBox(boxes, "iprp"));
  properties_ = SplitBoxes(BodyOfBox(iprp, "ipco"));
  for (const HeifBox& box : iprp) {
    if (box.type == "ipma" && !ParseAssociations(box.body)) return false;
  }
  ByteReader pitm(BodyOfBox(boxes, "pitm"));
  const std::size_t id_bytes = GetBoxVersion(pitm) == 0 ? 2 : 4;
  primary_ = Find(GetUnsigned(pitm, id_bytes));
  return primary_ != nullptr;
}

bool HeifItems::ParseTypes(std::string_view iinf) {
  ByteReader in(iinf);
  in.Bytes(GetBoxVersion(in) == 0 ? 2 : 4);  // The number of entries.
  for (const HeifBox& box : SplitBoxes(in.Rest())) {
    ByteReader entry(box.body);
    const std::uint64_t version = GetBoxVersion(entry);
    if (box.type != "infe" || version < 2) continue;
    const std::uint64_t id = GetUnsigned(entry, version == 2 ? 2 : 4);
    entry.Bytes(2);  // Its protection.
    items_[id].type = entry.Bytes(4);
  }
  return in.ok();
}

bool HeifItems::ParseLocations(std::string_view iloc, ByteRange idat, std::int64_t file_size) {
  ByteReader in(iloc);
  const std::uint64_t version = GetBoxVersion(in);
  const std::uint64_t widths = GetUnsigned(in, 2);
  const auto get_offset = [&](int shift) -> std::int64_t {
    return std::min(GetUnsigned(in, widths >> shift & 15), kFarthestByte);
  };
  const std::size_t id_bytes = version < 2 ? 2 : 4;
  std::uint64_t all_extents = 0;
  for (std::uint64_t left = GetUnsigned(in, id_bytes); left > 0 && in.ok(); --left) {
    HeifItem* item = Find(GetUnsigned(in, id_bytes));
    const std::uint64_t method = version == 0 ? 0 : GetUnsigned(in, 2) & 15;
    const bool is_in_file = GetUnsigned(in, 2) == 0 && method <= 1;
    const ByteRange within = method == 1 ? idat : ByteRange{0, file_size};
    const std::int64_t base = within.begin + get_offset(4);
    std::uint64_t extents = GetUnsigned(in, 2);
    in.Require((all_extents += extents) <= kMostHeifExtents);
    for (; extents > 0 && in.ok(); --extents) {
      if (version > 0) get_offset(0);  // An index, which only a third method needs.
      const std::int64_t begin = base + get_offset(12);
      const std::int64_t length = get_offset(8);
      const std::int64_t end = length == 0 ? std::max(begin, within.end) : begin + length;
      if (!item || !is_in_file) continue;
      item->extents.push_back({begin, end});
      item->bytes += end - begin;
    }
  }
  return in.ok();
}

bool HeifItems::ParseReferences(std::string_view iref) {
  ByteReader in(iref);
  const std::size_t id_bytes = GetBoxVersion(in) == 0 ? 2 : 4;
  for (const HeifBox& box : SplitBoxes(in.Rest())) {
    ByteReader ids(box.body);
    HeifItem* derived = Find(GetUnsigned(ids, id_bytes));
    if (box.type != "dimg" || !derived) continue;
    for (std::uint64_t left = GetUnsigned(ids, 2); left > 0 && ids.ok(); --left) {
      if (const HeifItem* input = Find(GetUnsigned(ids, id_bytes)))
        derived->inputs.push_back(input);
    }
    if (!ids.ok()) return false;
  }
  return true;
}

bool HeifItems::ParseAssociations(std::string_view ipma) {
  constexpr std::size_t kMostProperties = 255;
  ByteReader in(ipma);
  const std::uint64_t version_and_flags = GetUnsigned(in, 4);
  const std::size_t id_bytes = version_and_flags >> 24 == 0 ? 2 : 4;
  const bool is_wide = (version_and_flags & 1) != 0;
  for (std::uint64_t left = GetUnsigned(in, 4); left > 0 && in.ok(); --left) {
    HeifItem* item = Find(GetUnsigned(in, id_bytes));
    for (std::uint64_t count = GetUnsigned(in, 1); count > 0; --count) {
      // Properties count from 1. The top bit says whether a reader may ignore one.
      const std::uint64_t number =
          is_wide ? GetUnsigned(in, 2) & 0x7fff : GetUnsigned(in, 1) & 0x7f;
      if (item && number > 0 && number <= properties_.size() &&
          item->properties.size() < kMostProperties) {
        item->properties.push_back(&properties_[number - 1]);
      }
    }
  }
  return in.ok();
}

HeifItem* HeifItems::Find(std::uint64_t id) {
  const auto item = items_.find(id);
  return item == items_.end() ? nullptr : &item->second;
}

}  // namespace viva
