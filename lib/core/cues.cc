#include "core/cues.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <string_view>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/values.h"

namespace viva {
namespace {

// Animated subtitles lay hundreds of cues over each other.
constexpr std::size_t kMostCuesAtOnce = 16;

// Layers of one text, such as its outline and its fill, count once.
std::string TextOf(const Cues& cues, const std::set<std::size_t>& shown) {
  std::vector<std::string_view> texts;
  std::size_t seen = 0;
  for (const std::size_t i : shown) {
    if (++seen > kMostCuesAtOnce) break;
    if (std::ranges::count(texts, cues[i].text) == 0) texts.push_back(cues[i].text);
  }
  std::string line = absl::StrJoin(texts, " ");
  std::ranges::replace(line, '\n', ' ');
  return line;
}

}  // namespace

const Type& CuesType() {
  static const Type kType = Type::List(
      Type::Struct({{"start", Type::BigInt()}, {"end", Type::BigInt()}, {"text", Type::Text()}}));
  return kType;
}

Value ToValue(const Cues& cues) {
  Value::List list;
  for (const Cue& cue : cues)
    list.emplace_back(Value::Struct{{"start", "end", "text"}, {cue.start, cue.end, cue.text}});
  return list;
}

Cues CuesAt(const Column& column, std::size_t row) {
  const Column& all = column.child(0);
  Cues cues;
  for (auto i = column.data().offsets[row]; i < column.data().offsets[row + 1]; ++i) {
    cues.push_back({all.child(0).data().ints[i], all.child(1).data().ints[i],
                    std::string(all.child(2).Text(i))});
  }
  return cues;
}

std::int64_t MillisecondOf(double seconds) {
  return std::llround(std::floor((seconds + kTimeSlack) * 1000));
}

CueTrack::CueTrack(const Cues& cues) : texts_(1) {
  std::vector<std::pair<std::int64_t, std::size_t>> edges;
  for (std::size_t i = 0; i < cues.size(); ++i)
    edges.insert(edges.end(), {{cues[i].start, i}, {cues[i].end, i}});
  std::ranges::sort(edges);

  std::set<std::size_t> shown;
  for (std::size_t i = 0; i < edges.size(); ++i) {
    const auto [time, cue] = edges[i];
    if (shown.erase(cue) == 0) shown.insert(cue);
    if (i + 1 < edges.size() && edges[i + 1].first == time) continue;
    changes_.push_back(time);
    texts_.push_back(TextOf(cues, shown));
  }
}

const std::string& CueTrack::At(double seconds) const {
  return texts_[std::ranges::upper_bound(changes_, MillisecondOf(seconds)) - changes_.begin()];
}

}  // namespace viva
