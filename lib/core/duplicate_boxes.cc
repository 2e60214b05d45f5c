#include "core/duplicate_boxes.h"

#include <algorithm>
#include <array>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace viva {
namespace {

// The first group is of people. Each of the others has things that look alike, and that do not
// stand on or in one another.
constexpr auto kLabelGroups = std::to_array<std::string_view>({
    "person,people,human,pedestrian,rider,cyclist,motorcyclist,driver,worker,player,man,woman,boy,"
    "girl,child",
    "car,truck,bus,train,van,lorry,pickup,suv,taxi,vehicle",
    "bicycle,motorcycle,motorbike,bike,motor,moped,scooter",
    "bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,teddy bear",
    "chair,couch,sofa,bench,bed",
    "backpack,handbag,suitcase",
    "bottle,wine glass,cup,bowl,vase",
    "fork,knife,spoon",
    "apple,orange,banana",
    "sandwich,hot dog,pizza,donut,cake",
    "tv,tvmonitor,laptop",
    "remote,cell phone,mouse",
    "microwave,oven,toaster",
    "skis,snowboard,skateboard,surfboard",
});

// Two people often stand one behind the other, and unlike things may lie one on the other.
constexpr double kDuplicatePersonIou = 0.8;
constexpr double kDuplicateUnlikeIou = 0.85;

}  // namespace

LabelKind::LabelKind(std::string_view label) {
  static const auto kGroupOf = [] {
    absl::flat_hash_map<std::string_view, std::uint8_t> groups;
    for (std::size_t i = 0; i < kLabelGroups.size(); ++i) {
      for (const std::string_view name : absl::StrSplit(kLabelGroups[i], ','))
        groups[name] = static_cast<std::uint8_t>(kPerson + i);
    }
    return groups;
  }();
  const auto known = kGroupOf.find(absl::AsciiStrToLower(label));
  if (known != kGroupOf.end()) group_ = known->second;
}

double DuplicateIou(LabelKind a, LabelKind b, bool is_same_label) {
  if (a.is_person() || b.is_person()) return is_same_label ? kDuplicatePersonIou : 1;
  return is_same_label || a.Resembles(b) ? kLeastDuplicateIou : kDuplicateUnlikeIou;
}

ExprPtr UnmergedForTest(const BoundExpr& test) {
  if (!test.IsScalar("any")) return nullptr;
  const BoundExpr& each = *test.args[0];
  if (each.kind != BoundExpr::Kind::kEach || each.args.size() != 1 ||
      !each.args[0]->IsScalar(kMergedBoxes) ||
      !(each.body->IsScalar("=") || each.body->IsScalar("IN")))
    return nullptr;
  const auto is_label = [](const ExprPtr& arg) {
    return arg->IsScalar(".label") && arg->args[0]->is_input();
  };
  const auto is_person = [](const ExprPtr& arg) {
    return arg->is_constant() && arg->type == Type::Text() && !arg->constant.IsNull(0) &&
           LabelKind(arg->constant.Text(0)).is_person();
  };
  const ExprList& operands = each.body->args;
  const bool asks_for_people =
      std::ranges::count_if(operands, is_label) == 1 &&
      std::ranges::count_if(operands, is_person) + 1 == std::ssize(operands);
  return asks_for_people ? each.args[0]->args[0] : nullptr;
}

}  // namespace viva
