#include "functions/models/tiles.h"

#include <array>
#include <utility>

#include "core/images.h"
#include "core/status.h"
#include "functions/kernels.h"
#include "vision/edits.h"
#include "vision/tiling.h"

namespace viva {
namespace {

// The tiles' areas depend on the size of the row's video, so they are found row by row.
struct TileLayout {
  // `args` begin with the frame and its edits.
  absl::StatusOr<std::vector<Box>> AreasFor(std::span<const Value> args) const {
    if (args[0].is_null() || args[1].is_null()) return std::vector<Box>();
    const Video* video = catalog->FindVideo(args[0].As<FrameRef>().video_id);
    if (!video || !video->segment.has_picture()) return std::vector<Box>();
    ASSIGN_OR_RETURN(const Size size, SizeAfter(args[1].As<std::string>(),
                                                {video->segment.width, video->segment.height}));
    return TilesOf(size, tile);
  }

  absl::StatusOr<Value> Crops(std::span<const Value> args) const {
    ASSIGN_OR_RETURN(const std::vector<Box> areas, AreasFor(args));
    Value::List crops;
    for (const auto& [x1, y1, x2, y2] : areas) {
      ASSIGN_OR_RETURN(const std::string crop, WriteEdit("crop", std::array{x1, y1, x2, y2}));
      const auto& before = args[1].As<std::string>();
      crops.emplace_back(absl::StrCat(before, before.empty() ? "" : " ", crop));
    }
    return crops;
  }

  // After the frame and its edits come the detections of the whole image, and those of each tile.
  absl::StatusOr<Value> Join(std::span<const Value> args) const {
    if (args[2].is_null() || args[3].is_null()) return Value();
    ASSIGN_OR_RETURN(const std::vector<Box> areas, AreasFor(args));
    std::vector<TileDetections> views;
    const auto add = [&](const Box& area, const Value& detections) {
      TileDetections& view = views.emplace_back(area);
      for (const Value& one : detections.As<Value::List>())
        view.found.push_back(one.As<Detection>());
    };
    add(Box(), args[2]);
    const auto& tiles = args[3].As<Value::List>();
    for (std::size_t i = 0; i < std::min(areas.size(), tiles.size()); ++i) {
      if (tiles[i].is_null()) return Value();  // The other tiles alone would hide a miss.
      add(areas[i], tiles[i]);
    }
    return JoinTiles(views);
  }

  const Catalog* catalog = nullptr;
  Size tile;
};

}  // namespace

ExprPtr TiledExpr(const ExprPtr& whole, const ExprPtr& image, Size tile, const Catalog& catalog) {
  if (whole->kind != BoundExpr::Kind::kCall) return whole;  // The image is NULL.
  const TileLayout layout{&catalog, tile};
  const ExprPtr frame = FrameOf(image);
  const ExprPtr edits = EditsOf(image);
  const Type texts = Type::List(Type::Text());
  BoundExpr each = *whole;
  if (std::exchange(each.is_edited, true)) each.args.pop_back();
  each.args.push_back(ScalarExpr(absl::StrCat("tiles of ", tile.width, "x", tile.height), texts,
                                 {frame, edits},
                                 ByValue(texts, std::bind_front(&TileLayout::Crops, layout))));
  each.type = Type::List(each.type);
  return ScalarExpr("joined tiles", whole->type,
                    {frame, edits, whole, MakeBoundExpr(std::move(each))},
                    ByValue(whole->type, std::bind_front(&TileLayout::Join, layout)));
}

}  // namespace viva
