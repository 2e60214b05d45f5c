#include "vision/plates/plate_reader.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "core/shapes.h"
#include "vision/plates/lettering.h"
#include "vision/plates/panel.h"
#include "vision/plates/wording.h"

namespace viva {
namespace {

// Whether two pieces of lettering have the same size and colours, as those of one plate have.
bool AreLetteredAlike(const PlateLettering& a, const PlateLettering& b) {
  const auto [low, high] = std::minmax(a.character_height, b.character_height);
  return low > 0.62F * high && a.is_dark_on_light() == b.is_dark_on_light() &&
         cv::norm(a.ground - b.ground) < 0.5 * cv::norm(a.ground - a.ink);
}

// `first` and then `second` as one lettering, if the second goes on in the same row or in the next.
std::optional<PlateLettering> JoinedLettering(const PlateLettering& first,
                                              const PlateLettering& second, bool in_same_row) {
  if (!AreLetteredAlike(first, second)) return std::nullopt;
  const PlateLettering& longer = first.box.width >= second.box.width ? first : second;
  const cv::Rect2f a = longer.box.PlaceOf(first.box);
  const cv::Rect2f b = longer.box.PlaceOf(second.box);
  const float unit = longer.character_height;
  const float gap = (in_same_row ? b.x - a.br().x : b.y - a.br().y) / unit;
  const cv::Point2f apart = (b.tl() + b.br() - a.tl() - a.br()) / 2;
  const bool follows =
      in_same_row ? gap > -0.6F && gap < 1.7F && std::abs(apart.y) < 0.35F * unit
                  : gap > -0.3F && gap < 0.8F && std::abs(apart.x) < 0.4F * longer.box.width;
  if (!follows) return std::nullopt;
  PlateLettering both = longer;
  both.text = first.text + " " + second.text;
  both.box = longer.box.Part(a | b);
  both.score = std::min(first.score, second.score);
  both.least_score = std::min(first.least_score, second.least_score);
  return both;
}

// Some lettering, and the smaller ones that it was joined from.
struct LetteringGroup {
  PlateLettering whole;
  std::vector<LetteringGroup> parts{};
};

std::vector<LetteringGroup> JoinedGroups(std::vector<LetteringGroup> pieces, bool in_rows) {
  std::ranges::stable_sort(pieces, {}, [&](const LetteringGroup& piece) {
    const TurnedBox& box = piece.whole.box;
    const cv::Point2f middle = box.At(box.width / 2, box.height / 2);
    return in_rows ? middle.x : middle.y;
  });
  std::vector<LetteringGroup> groups;
  std::vector<std::vector<LetteringGroup>> parts;
  for (LetteringGroup& piece : pieces) {
    std::size_t at = 0;
    std::optional<PlateLettering> joined;
    while (at < groups.size() &&
           !(joined = JoinedLettering(groups[at].whole, piece.whole, in_rows)))
      ++at;
    if (joined) {
      groups[at].whole = *std::move(joined);
    } else {
      groups.push_back({piece.whole});
      parts.emplace_back();
    }
    parts[at].push_back(std::move(piece));
  }
  for (std::size_t i = 0; i < groups.size(); ++i)
    groups[i].parts = parts[i].size() > 1 ? std::move(parts[i]) : std::move(parts[i][0].parts);
  return groups;
}

// Reads the plates of one picture.
class PlateSearch {
 public:
  PlateSearch(const TextReader& reader, const Image& image, std::span<const Detection> lines)
      : reader_(reader), image_(image), pixels_(MatOf(image)), lines_(lines) {}

  absl::StatusOr<std::vector<Detection>> Run(std::span<const TextRegion> regions) && {
    std::vector<LetteringGroup> pieces;
    for (const TextRegion& region : regions) {
      if (!IsWorthReading(region)) continue;
      ASSIGN_OR_RETURN(std::optional<PlateLettering> lettering, ReadWithCare(region));
      if (lettering && lettering->score >= reader_.min_score)
        pieces.push_back({*std::move(lettering)});
    }
    for (const LetteringGroup& group : JoinedGroups(JoinedGroups(std::move(pieces), true), false))
      AddPlatesIn(group);
    std::ranges::stable_sort(plates_, std::greater(), &Detection::score);
    return std::move(plates_);
  }

 private:
  bool IsWorthReading(const TextRegion& region) const {
    const Box bounds = BoundsOf(region);
    return std::ranges::any_of(lines_, [&](const Detection& line) {
      return Area(Intersection(line.box, bounds)) > 0.9 * Area(bounds) &&
             MayHoldPlate(line.label) && !NamesState(line.label);
    });
  }

  absl::StatusOr<std::optional<PlateLettering>> Read(const TextRegion& region) const {
    ASSIGN_OR_RETURN(const std::vector<ReadCharacter> characters, reader_.Spell(image_, region));
    return MeasureLettering(pixels_, TurnedBox::Of(region, pixels_.size()), characters);
  }

  // A doubtful character is often an emblem or the plate's edge. The reader mostly drops those when
  // it is shown the line with other margins.
  absl::StatusOr<std::optional<PlateLettering>> ReadWithCare(const TextRegion& region) const {
    constexpr double kSure = 0.85;
    ASSIGN_OR_RETURN(std::optional<PlateLettering> best, Read(region));
    if (!best || WordingOf(best->text) == PlateWording::kNever) return best;
    const TurnedBox box = best->box;
    for (const float margin : {0.3F, 0.14F}) {
      if (best->least_score >= kSure) break;
      const TurnedBox view = box.Grown(margin * box.height, margin * box.height);
      ASSIGN_OR_RETURN(std::optional<PlateLettering> other, Read(view.ToRegion(pixels_.size())));
      if (other && other->least_score > best->least_score) best = std::move(other);
    }
    return best;
  }

  // Whether a state's name is written in small letters just above or below the lettering.
  bool HasState(const PlateLettering& lettering) const {
    const TurnedBox near = lettering.box.Grown(0, 1.2F * lettering.character_height);
    const Box around = BoundsOf(near.ToRegion(pixels_.size()));
    return std::ranges::any_of(lines_, [&](const Detection& line) {
      return Area(Intersection(line.box, around)) > 0.6 * Area(line.box) && NamesState(line.label);
    });
  }

  // The less that the wording is like a plate's, the more the looks must be.
  bool IsPlate(const PlateLettering& lettering, const PlatePanel& panel) const {
    constexpr float kWidestPitch = 1.35F;  // Badges have wide letters, and plates narrow ones.
    if (panel.is_cut_off || lettering.pitch > kWidestPitch) return false;
    // Characters narrower than this were measured wrongly, and so was their panel.
    constexpr float kNarrowestPitch = 0.35F;
    const bool is_marked = panel.ends == 2 && lettering.pitch > kNarrowestPitch &&
                           (panel.has_band || HasState(lettering));
    switch (WordingOf(lettering.text)) {
      case PlateWording::kNever: return false;
      case PlateWording::kLikeSign:
        return is_marked && lettering.score >= 0.9 && lettering.is_dark_on_light();
      case PlateWording::kLettersOnly:
        return lettering.score >= 0.9 &&
               (is_marked || (panel.ends == 2 && lettering.is_dark_on_light()));
      case PlateWording::kTypical: return panel.ends == 2 || lettering.is_dark_on_light();
    }
    return false;
  }

  // Edges far from the lettering may be a car's own, so it takes all four and a typical plate.
  PlatePanel PanelOf(const PlateLettering& lettering) const {
    const PlatePanel close = FindPanel(pixels_, lettering, /*is_roomy=*/false);
    if ((close.has_top_and_bottom && close.ends > 0) || !lettering.is_dark_on_light() ||
        WordingOf(lettering.text) != PlateWording::kTypical)
      return close;
    const PlatePanel roomy = FindPanel(pixels_, lettering, /*is_roomy=*/true);
    return roomy.has_top_and_bottom && roomy.ends == 2 ? roomy : close;
  }

  // Text that shares a panel is judged as a whole, so one line of a notice is no plate.
  void AddPlatesIn(const LetteringGroup& group) {
    const PlatePanel panel = PanelOf(group.whole);
    const bool is_on_panel = panel.has_top_and_bottom && panel.ends > 0;
    if (is_on_panel && IsPlate(group.whole, panel)) {
      std::string label = absl::AsciiStrToUpper(group.whole.text);
      std::erase_if(label, [](char c) { return !absl::ascii_isalnum(c); });
      plates_.push_back({label, group.whole.score, BoundsOf(panel.box.ToRegion(pixels_.size()))});
    } else if (!is_on_panel) {
      for (const LetteringGroup& part : group.parts) AddPlatesIn(part);
    }
  }

  const TextReader& reader_;
  const Image& image_;
  const cv::Mat pixels_;
  const std::span<const Detection> lines_;
  std::vector<Detection> plates_;
};

}  // namespace

absl::StatusOr<std::vector<Detection>> ReadPlates(const TextReader& reader, const Frame& frame,
                                                  std::span<const TextRegion> regions,
                                                  std::span<const Detection> lines) {
  ASSIGN_OR_RETURN(const Image image, frame.ToImage());
  return WithOpenCv([&] { return PlateSearch(reader, image, lines).Run(regions); });
}

}  // namespace viva
