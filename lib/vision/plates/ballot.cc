#include "vision/plates/ballot.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <string_view>
#include <tuple>
#include <vector>

#include "core/names.h"
#include "core/shapes.h"
#include "vision/plates/spelling.h"

namespace viva {
namespace {

// These bound the cost of a vote, whatever texts a user passes.
constexpr std::size_t kLongestReading = 32;
constexpr std::size_t kMostCompared = 32;

using PlateCharacters = std::vector<std::string_view>;

struct WeighedReading {
  PlateCharacters characters;
  std::int64_t weight = 0;
};

PlateCharacters CharactersOfReading(std::string_view text) {
  PlateCharacters characters;
  std::int32_t code = 0;
  while (!text.empty()) characters.push_back(TakeCharacter(text, code));
  return characters;
}

// What one reading has in each place of another. Place 2i + 1 is that of the other's character i,
// and the even places lie between the characters. An empty text stands for nothing.
struct ReadingAlignment {
  std::vector<std::string> places;
  bool is_near = false;  // Whether the two are plausibly readings of the same plate.
};

// The alignment with the least edit distance, where look-alikes differ by half a character.
ReadingAlignment AlignReadings(const PlateCharacters& reading, const PlateCharacters& anchor) {
  constexpr int kEdit = 2;
  const auto change = [&](std::size_t i, std::size_t j) {
    if (reading[i] == anchor[j]) return 0;
    const bool are_plain = reading[i].size() == 1 && anchor[j].size() == 1;
    return are_plain && LookAlikeOf(reading[i][0]) == LookAlikeOf(anchor[j][0]) ? 1 : kEdit;
  };
  std::vector costs(reading.size() + 1, std::vector<int>(anchor.size() + 1));
  for (std::size_t i = 0; i <= reading.size(); ++i) {
    for (std::size_t j = 0; j <= anchor.size(); ++j) {
      costs[i][j] = i == 0 || j == 0 ? kEdit * static_cast<int>(i + j)
                                     : std::min({costs[i - 1][j - 1] + change(i - 1, j - 1),
                                                 costs[i - 1][j] + kEdit, costs[i][j - 1] + kEdit});
    }
  }
  ReadingAlignment alignment{std::vector<std::string>(2 * anchor.size() + 1),
                             std::ptrdiff_t{2} * costs.back().back() <= kEdit * std::ssize(anchor)};
  for (std::size_t i = reading.size(), j = anchor.size(); i > 0;) {
    if (j > 0 && costs[i][j] == costs[i - 1][j - 1] + change(i - 1, j - 1)) {
      alignment.places[2 * --j + 1] = reading[--i];
    } else if (j > 0 && costs[i][j] == costs[i][j - 1] + kEdit) {
      --j;
    } else {
      alignment.places[2 * j].insert(0, reading[--i]);
    }
  }
  return alignment;
}

// The reading that the others are aligned to: the heaviest of those with about the most weight near
// them. One clear view of another plate then loses to many that differ a little among themselves.
const WeighedReading& AnchorAmong(const std::vector<WeighedReading>& heaviest_first) {
  const std::span compared(heaviest_first.data(), std::min(heaviest_first.size(), kMostCompared));
  std::vector<double> support;
  for (const WeighedReading& anchor : compared) {
    double& near = support.emplace_back();
    for (const WeighedReading& other : compared) {
      if (AlignReadings(other.characters, anchor.characters).is_near)
        near += static_cast<double>(other.weight);
    }
  }
  const double enough = 0.8 * std::ranges::max(support);
  return compared[std::ranges::find_if(support, [&](double near) { return near >= enough; }) -
                  support.begin()];
}

}  // namespace

void PlateBallot::Add(const Detection& reading) {
  if (reading.label.size() > kLongestReading || !IsPlateSpelling(reading.label)) return;
  // Readers give even wrong texts high scores, so a small difference in score means much.
  const double weight = std::pow(reading.score, 4) * std::sqrt(Area(reading.box));
  constexpr double kStepsInOne = 1e6;
  weights_[reading.label] +=
      1 + (weight > 0 ? std::llround(kStepsInOne * std::min(weight, 1.0)) : 0);
}

std::optional<std::string> PlateBallot::Winner() const {
  if (weights_.empty()) return std::nullopt;
  std::vector<WeighedReading> readings;
  for (const auto& [text, weight] : weights_)
    readings.push_back({CharactersOfReading(text), weight});
  std::ranges::stable_sort(readings, std::greater(), &WeighedReading::weight);
  const PlateCharacters& anchor = AnchorAmong(readings).characters;

  std::vector<std::map<std::string, std::int64_t>> votes(2 * anchor.size() + 1);
  for (const WeighedReading& reading : readings) {
    const ReadingAlignment alignment = AlignReadings(reading.characters, anchor);
    if (!alignment.is_near) continue;
    // A plate at the edge of the picture is cut off, which says nothing about the missing part.
    std::size_t begin = 0;
    std::size_t end = votes.size();
    if (reading.characters.size() + 1 < anchor.size()) {
      while (alignment.places[begin].empty()) ++begin;
      while (alignment.places[end - 1].empty()) --end;
    }
    for (std::size_t place = begin; place < end; ++place)
      votes[place][alignment.places[place]] += reading.weight;
  }
  std::string winner;
  for (std::size_t place = 0; place < votes.size(); ++place) {
    std::string best(place % 2 == 1 ? anchor[place / 2] : "");  // The anchor wins a tie.
    std::int64_t most = votes[place][best];
    for (const auto& [text, weight] : votes[place]) {
      if (weight > most) std::tie(best, most) = std::tie(text, weight);
    }
    winner += best;
  }
  return winner;
}

}  // namespace viva
