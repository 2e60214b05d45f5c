#include "media/images/heif_layout.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/status.h"
#include "media/demuxer.h"

namespace viva {
namespace {

// A grid may name one item many times, so the file's size does not bound this.
constexpr std::int64_t kMostCodedBytes = std::int64_t{1} << 30;
constexpr int kMostDerivations = 8;

struct HeifCodec {
  std::string_view item_type;
  std::string_view settings_property;
  AVCodecID id;
};

constexpr auto kHeifCodecs = std::to_array<HeifCodec>({{"hvc1", "hvcC", AV_CODEC_ID_HEVC},
                                                       {"av01", "av1C", AV_CODEC_ID_AV1},
                                                       {"avc1", "avcC", AV_CODEC_ID_H264},
                                                       {"vvc1", "vvcC", AV_CODEC_ID_VVC},
                                                       {"jpeg", "jpgC", AV_CODEC_ID_MJPEG},
                                                       {"j2k1", "", AV_CODEC_ID_JPEG2000}});

absl::StatusOr<Size> GetHeifSize(ByteReader& in, std::size_t bytes_a_side) {
  const std::int64_t width = GetUnsigned(in, bytes_a_side);
  const std::int64_t height = GetUnsigned(in, bytes_a_side);
  if (width == 0 || height == 0) return DamagedHeif();
  RETURN_IF_ERROR(CheckFrameSize(width, height));
  return Size{static_cast<int>(width), static_cast<int>(height)};
}

absl::Status LayOutCodedImage(const HeifItem& item, HeifLayout& layout) {
  const auto* codec = std::ranges::find(kHeifCodecs, item.type, &HeifCodec::item_type);
  if (codec == kHeifCodecs.end()) {
    const std::string kind = item.type == "iovl"   ? "made of overlaid layers"
                             : item.type == "unci" ? "with uncompressed pixels"
                                                   : "of type " + absl::CHexEscape(item.type);
    return MediaError("it is a HEIF image ", kind,
                      ", which VIVA does not read; export it as JPEG, PNG or TIFF");
  }
  if (!avcodec_find_decoder(codec->id))
    return MediaError("FFmpeg has no decoder for its codec, ", avcodec_get_name(codec->id));
  layout.view.codec = codec->id;
  layout.settings_property = codec->settings_property;
  layout.colours = item.Property("colr", "nclx");
  ByteReader extents(item.Property("ispe"));
  extents.Bytes(4);
  ASSIGN_OR_RETURN(layout.tile_size, GetHeifSize(extents, 4));
  layout.size = layout.tile_size;
  layout.tiles = {{&item}};
  return absl::OkStatus();
}

absl::Status LayOutGrid(const ByteSource& source, const HeifItem& grid, HeifLayout& layout) {
  constexpr std::int64_t kLongestDescription = 1024;
  if (grid.inputs.empty() || grid.bytes > kLongestDescription) return DamagedHeif();
  RETURN_IF_ERROR(LayOutCodedImage(*grid.inputs[0], layout));
  ASSIGN_OR_RETURN(const std::string description, ReadHeifItem(source, grid));
  ByteReader in(description);
  const bool has_wide_sides = (GetUnsigned(in, 2) & 1) != 0;
  const int rows = static_cast<int>(GetUnsigned(in, 1)) + 1;
  const int columns = static_cast<int>(GetUnsigned(in, 1)) + 1;
  ASSIGN_OR_RETURN(layout.size, GetHeifSize(in, has_wide_sides ? 4 : 2));
  const auto [width, height] = layout.tile_size;
  if (std::ssize(grid.inputs) != std::int64_t{rows} * columns ||
      width * columns < layout.size.width || height * rows < layout.size.height) {
    return DamagedHeif();
  }
  layout.tiles.clear();
  for (int i = 0; i < rows * columns; ++i)
    layout.tiles.push_back({grid.inputs[i], i % columns * width, i / columns * height});
  return absl::OkStatus();
}

// A clean aperture is a size, and an offset from the centre, in the picture as turned so far. One
// that does not lie within the picture is ignored.
void CropToAperture(std::string_view clap, HeifLayout& layout) {
  ByteReader in(clap);
  std::array<double, 4> fractions{};
  for (double& fraction : fractions) {
    fraction = static_cast<std::int32_t>(GetUnsigned(in, 4));
    fraction /= static_cast<double>(std::max<std::uint64_t>(GetUnsigned(in, 4), 1));
  }
  auto [width, height, right, down] = fractions;
  const Orientation& turned = layout.view.orientation;
  if (turned.mirror_x) right = -right;
  if (turned.mirror_y) down = -down;
  if (turned.transpose) {
    std::swap(width, height);
    std::swap(right, down);
  }
  width = std::round(width);
  height = std::round(height);
  const double left = std::floor((layout.size.width - width) / 2 + right);
  const double top = std::floor((layout.size.height - height) / 2 + down);
  if (!in.ok() || width < 1 || height < 1 || left < 0 || top < 0 ||
      left + width > layout.size.width || top + height > layout.size.height) {
    return;
  }
  layout.left += static_cast<int>(left);
  layout.top += static_cast<int>(top);
  layout.size = {static_cast<int>(width), static_cast<int>(height)};
}

void ApplyHeifProperty(const HeifBox& property, HeifLayout& layout) {
  Orientation& turned = layout.view.orientation;
  ByteReader in(property.body);
  if (property.type == "clap") {
    CropToAperture(property.body, layout);
  } else if (property.type == "irot") {
    // A quarter turn anticlockwise transposes, and then swaps top and bottom.
    for (std::uint64_t turns = GetUnsigned(in, 1) & 3; turns > 0; --turns)
      turned = {!turned.transpose, turned.mirror_y, !turned.mirror_x};
  } else if (property.type == "imir") {
    bool& mirror = (GetUnsigned(in, 1) & 1) != 0 ? turned.mirror_x : turned.mirror_y;
    mirror = !mirror;
  } else if (property.type == "pasp") {
    const auto width = static_cast<int>(GetUnsigned(in, 4));
    const auto height = static_cast<int>(GetUnsigned(in, 4));
    if (width > 0 && height > 0) layout.view.pixel_aspect = {width, height};
  } else if (property.type == "colr" && property.body.starts_with("nclx")) {
    layout.colours = property.body;
  }
}

absl::Status LayOutItem(const ByteSource& source, const HeifItem& item, int depth,
                        HeifLayout& layout) {
  if (item.type == "iden" || item.type == "tmap") {
    if (item.inputs.empty() || depth == kMostDerivations) return DamagedHeif();
    RETURN_IF_ERROR(LayOutItem(source, *item.inputs[0], depth + 1, layout));
    // A tone map joins a base image to its gain map. Its properties describe the HDR result.
    if (item.type == "tmap") return absl::OkStatus();
  } else {
    RETURN_IF_ERROR(item.type == "grid" ? LayOutGrid(source, item, layout)
                                        : LayOutCodedImage(item, layout));
  }
  for (const HeifBox* property : item.properties) ApplyHeifProperty(*property, layout);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<HeifLayout> HeifLayout::Of(const ByteSource& source,
                                          std::unique_ptr<const HeifItems> items) {
  HeifLayout layout{.items = std::move(items)};
  RETURN_IF_ERROR(LayOutItem(source, layout.items->primary(), 0, layout));
  std::erase_if(layout.tiles, [&](const Tile& tile) {
    return tile.left >= layout.left + layout.size.width ||
           tile.top >= layout.top + layout.size.height ||
           tile.left + layout.tile_size.width <= layout.left ||
           tile.top + layout.tile_size.height <= layout.top;
  });
  std::int64_t bytes = 0;
  for (const Tile& tile : layout.tiles) {
    // Each piece costs a read, however small it is.
    constexpr std::int64_t kBytesAnExtent = 1024;
    bytes += tile.item->bytes + kBytesAnExtent * std::ssize(tile.item->extents) +
             std::ssize(tile.item->Property(layout.settings_property));
    if (tile.item->extents.empty() || bytes > kMostCodedBytes) return DamagedHeif();
  }
  return layout;
}

absl::StatusOr<std::string> ReadHeifItem(const ByteSource& source, const HeifItem& item) {
  std::string data;
  for (const ByteRange& extent : item.extents) {
    ASSIGN_OR_RETURN(const std::string piece, ReadRange(source, extent));
    data += piece;
  }
  return data;
}

}  // namespace viva
