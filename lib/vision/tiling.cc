#include "vision/tiling.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <utility>

#include "core/duplicate_boxes.h"
#include "core/shapes.h"

namespace viva {
namespace {

constexpr double kSharedByTiles = 0.2;  // The least share of a tile that its neighbour has too.
constexpr int kMostTilesASide = 7;
constexpr std::size_t kMostViews = kMostTilesASide * kMostTilesASide + 1;
// A side that is at most this many tiles long is not worth a second tile.
constexpr double kLongestUndividedSide = 1.1;
// A box this close to its tile's edge, in fractions of the tile, may go on beyond it.
constexpr double kTileEdgeMargin = 0.01;
// Two views show one thing if its boxes overlap this much within the area that both have.
constexpr double kSameThingInTwoViews = 0.5;

// Where each tile begins and ends along one side.
std::vector<std::pair<double, double>> TileSpans(int pixels, double tile_pixels) {
  const double share = tile_pixels / pixels;
  if (share * kLongestUndividedSide >= 1) return {{0, 1}};
  const int count =
      std::min(kMostTilesASide,
               1 + static_cast<int>(std::ceil((1 - share) / (share * (1 - kSharedByTiles)))));
  std::vector<std::pair<double, double>> spans;
  for (int i = 0; i < count; ++i) {
    const double begin = (1 - share) * i / (count - 1);
    spans.emplace_back(begin, i + 1 == count ? 1 : begin + share);
  }
  return spans;
}

// A detection of one view, in fractions of the image.
struct TileBox {
  Detection seen;
  LabelKind kind;
  bool is_cut = false;
};

TileBox PlaceInImage(Detection seen, const Box& area) {
  const Box box = seen.box;
  const bool is_cut = (area.x1 > 0 && box.x1 < kTileEdgeMargin) ||
                      (area.y1 > 0 && box.y1 < kTileEdgeMargin) ||
                      (area.x2 < 1 && box.x2 > 1 - kTileEdgeMargin) ||
                      (area.y2 < 1 && box.y2 > 1 - kTileEdgeMargin);
  const Point first = PointOf(area, {box.x1, box.y1});
  const Point last = PointOf(area, {box.x2, box.y2});
  seen.box = {first.x, first.y, last.x, last.y};
  const LabelKind kind(seen.label);
  return {std::move(seen), kind, is_cut};
}

// Groups the boxes of all views by the thing that they show.
class TileJoiner {
 public:
  explicit TileJoiner(std::span<const TileDetections> views) : views_(views) {
    for (std::size_t view = 0; view < views.size(); ++view) {
      firsts_.push_back(boxes_.size());
      for (const Detection& seen : views[view].found) {
        group_of_.push_back(boxes_.size());
        groups_.push_back({{boxes_.size()}, std::bitset<kMostViews>().set(view)});
        boxes_.push_back(PlaceInImage(seen, views[view].area));
      }
    }
    firsts_.push_back(boxes_.size());
  }

  std::vector<Detection> Join() && {
    for (std::size_t a = 0; a < views_.size(); ++a) {
      for (std::size_t b = 0; b < a; ++b) AddMatches(a, b);
    }
    std::ranges::stable_sort(matches_, std::greater(), &Match::strength);
    for (const Match& match : matches_) Unite(group_of_[match.a], group_of_[match.b]);
    std::vector<Detection> joined;
    for (const Group& group : groups_) {
      const bool is_lone_piece = group.members.size() == 1 && boxes_[group.members[0]].is_cut;
      if (!group.members.empty() && !is_lone_piece) joined.push_back(DetectionOf(group));
    }
    std::ranges::stable_sort(joined, std::greater(), &Detection::score);
    return joined;
  }

 private:
  struct Match {
    std::size_t a = 0;
    std::size_t b = 0;
    double strength = 0;
  };
  struct Group {
    std::vector<std::size_t> members;
    std::bitset<kMostViews> views;
  };

  // The boxes of a view that reach into `area`, each cut down to that.
  std::vector<std::pair<std::size_t, Box>> PartsWithin(std::size_t view, const Box& area) const {
    std::vector<std::pair<std::size_t, Box>> parts;
    for (std::size_t i = firsts_[view]; i < firsts_[view + 1]; ++i) {
      const Box part = Intersection(boxes_[i].seen.box, area);
      if (Area(part) > 0) parts.emplace_back(i, part);
    }
    return parts;
  }

  void AddMatches(std::size_t view, std::size_t other_view) {
    const Box shared = Intersection(views_[view].area, views_[other_view].area);
    if (Area(shared) <= 0) return;
    const auto others = PartsWithin(other_view, shared);
    for (const auto& [a, part] : PartsWithin(view, shared)) {
      for (const auto& [b, other_part] : others) {
        const double iou = Iou(part, other_part);
        const TileBox& one = boxes_[a];
        const TileBox& other = boxes_[b];
        if (iou >= kSameThingInTwoViews &&
            (one.seen.label == other.seen.label || one.kind.Resembles(other.kind)))
          matches_.push_back({a, b, iou * one.seen.score * other.seen.score});
      }
    }
  }

  // Two boxes of one view are two things, so groups that share a view stay apart.
  void Unite(std::size_t into, std::size_t from) {
    if ((groups_[into].views & groups_[from].views).any()) return;
    groups_[into].views |= groups_[from].views;
    for (const std::size_t member : std::exchange(groups_[from].members, {})) {
      groups_[into].members.push_back(member);
      group_of_[member] = into;
    }
  }

  // The best member's label and score, with the box of the best member that is whole. If all are
  // cut, or the whole ones are far weaker, the box is that around the pieces.
  Detection DetectionOf(const Group& group) const {
    std::vector<std::size_t> members = group.members;
    std::ranges::stable_sort(members, std::greater(),
                             [this](std::size_t i) { return boxes_[i].seen.score; });
    Detection joined = boxes_[members[0]].seen;
    for (const std::size_t member : members) {
      const auto& [seen, kind, is_cut] = boxes_[member];
      Box& box = joined.box;
      if (is_cut) {
        box = {std::min(box.x1, seen.box.x1), std::min(box.y1, seen.box.y1),
               std::max(box.x2, seen.box.x2), std::max(box.y2, seen.box.y2)};
      } else if (2 * seen.score >= joined.score || members.size() == 2) {
        box = seen.box;
        break;
      }
    }
    return joined;
  }

  std::span<const TileDetections> views_;
  std::vector<TileBox> boxes_;
  std::vector<std::size_t> firsts_;  // Where each view's boxes begin, and where the last ends.
  std::vector<std::size_t> group_of_;
  std::vector<Group> groups_;
  std::vector<Match> matches_;
};

}  // namespace

std::vector<Box> TilesOf(Size image, Size tile) {
  constexpr double kWidestCover = 1 + (kMostTilesASide - 1) * (1 - kSharedByTiles);
  const double scale = std::max({1.0, image.width / (kWidestCover * tile.width),
                                 image.height / (kWidestCover * tile.height)});
  std::vector<Box> tiles;
  for (const auto& [top, bottom] : TileSpans(image.height, scale * tile.height)) {
    for (const auto& [left, right] : TileSpans(image.width, scale * tile.width))
      tiles.push_back({left, top, right, bottom});
  }
  if (tiles.size() == 1) tiles.clear();
  return tiles;
}

std::vector<Detection> JoinTiles(std::span<const TileDetections> views) {
  return views.size() == 1 ? views[0].found : TileJoiner(views).Join();
}

}  // namespace viva
