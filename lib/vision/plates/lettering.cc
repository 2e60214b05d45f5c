#include "vision/plates/lettering.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/median.h"
#include "vision/plates/spelling.h"

namespace viva {
namespace {

constexpr int kLetteringRows = 40;  // The height at which a region is measured.

float BrightnessOf(const cv::Vec3f& rgb) { return (rgb[0] + rgb[1] + rgb[2]) / 3; }

float MedianIn(const cv::Mat_<float>& values) {
  return UpperMedian(std::vector<float>(values.begin(), values.end()));
}

// The mean colours of the darkest sixth of some pixels, and of the lightest.
struct ColorExtremes {
  explicit ColorExtremes(const cv::Mat_<cv::Vec3f>& part) {
    std::vector<cv::Vec3f> pixels(part.begin(), part.end());
    std::ranges::stable_sort(pixels, {}, BrightnessOf);
    const std::ptrdiff_t count = std::max<std::ptrdiff_t>(1, std::ssize(pixels) / 6);
    const float share = 1 / static_cast<float>(count);
    dark = std::accumulate(pixels.begin(), pixels.begin() + count, cv::Vec3f()) * share;
    light = std::accumulate(pixels.end() - count, pixels.end(), cv::Vec3f()) * share;
  }

  float contrast() const { return BrightnessOf(light) - BrightnessOf(dark); }

  cv::Vec3f dark;
  cv::Vec3f light;
};

// The rows around the middle that strokes cross. A border runs along the rows, so it adds none.
cv::Range RowsOfStrokes(const cv::Mat& grey) {
  cv::Mat changes;
  cv::absdiff(grey.colRange(1, grey.cols), grey.colRange(0, grey.cols - 1), changes);
  cv::reduce(changes, changes, 1, cv::REDUCE_AVG);
  const int middle = grey.rows / 2;
  const float least = 0.45F * MedianIn(changes.rowRange(middle - 6, middle + 6));
  cv::Range rows(middle, middle);
  while (rows.start > 0 && changes.at<float>(rows.start - 1) > least) --rows.start;
  while (rows.end < grey.rows && changes.at<float>(rows.end) > least) ++rows.end;
  return rows;
}

// The ground is what most of the pixels show, what lies between the characters, and what lies just
// above and below them. Each of the three misleads on some plates, so they vote.
bool HasLightGround(const cv::Mat& grey, cv::Range rows, const ColorExtremes& extremes) {
  const cv::Mat inner = grey.rowRange(rows.start + 1, rows.end - 1);
  std::vector<std::pair<double, double>> columns;  // The range of each, and its mean.
  for (int x = 0; x < inner.cols; ++x) {
    double low = 0;
    double high = 0;
    cv::minMaxLoc(inner.col(x), &low, &high);
    columns.emplace_back(high - low, cv::mean(inner.col(x))[0]);
  }
  std::ranges::sort(columns);
  columns.resize(std::max<std::size_t>(1, columns.size() / 8));
  double between = 0;
  for (const auto& [range, mean] : columns) between += mean / static_cast<double>(columns.size());
  cv::Mat rim;
  cv::vconcat(grey.rowRange(std::max(0, rows.start - 2), std::max(1, rows.start)),
              grey.rowRange(std::min(grey.rows - 1, rows.end), std::min(grey.rows, rows.end + 2)),
              rim);
  const double vote = (MedianIn(grey.rowRange(rows)) + between + MedianIn(rim)) / 3;
  return vote > BrightnessOf(extremes.dark) + 0.47 * extremes.contrast();
}

// How the ink looks around the place where a character was read.
struct CharacterLook {
  cv::Vec3f tint;  // The colour of the ink, less its brightness.
  float contrast = 0;
  float height = 0;  // As a share of the line's.
};

CharacterLook LookOfCharacter(const cv::Mat& cell, const cv::Mat& grey, bool is_dark) {
  const ColorExtremes extremes(cell);
  const cv::Vec3f ink = is_dark ? extremes.dark : extremes.light;
  cv::Mat inkiest;
  cv::reduce(grey, inkiest, 1, is_dark ? cv::REDUCE_MIN : cv::REDUCE_MAX);
  const float reach = 0.6F * extremes.contrast();
  const int inked = cv::countNonZero(is_dark ? inkiest < BrightnessOf(ink) + reach
                                             : inkiest > BrightnessOf(ink) - reach);
  return {ink - cv::Vec3f::all(BrightnessOf(ink)), extremes.contrast(),
          static_cast<float>(inked) / static_cast<float>(cell.rows)};
}

// Whether each look is that of a character like the others.
std::vector<bool> AreCharacters(const std::vector<CharacterLook>& looks,
                                const std::vector<const ReadCharacter*>& read) {
  const auto usual = [&](const auto& measure) {
    std::vector<float> values(looks.size());
    std::ranges::transform(looks, values.begin(), measure);
    return UpperMedian(values);
  };
  const float contrast = usual([](const CharacterLook& look) { return look.contrast; });
  cv::Vec3f tint;
  for (int c = 0; c < 3; ++c)
    tint[c] = usual([c](const CharacterLook& look) { return look.tint[c]; });
  std::vector<bool> are;
  for (std::size_t i = 0; i < looks.size(); ++i) {
    const double off_color = cv::norm(looks[i].tint - tint) / std::max(1.0F, contrast);
    // A plate's frame tints the characters beside it too, but those are read with confidence.
    const bool is_blue = looks[i].tint[2] - looks[i].tint[0] > 0.3F * contrast;
    const bool is_in_band = off_color > 0.35 && (i < 3 || i + 1 == looks.size()) &&
                            (read[i]->score < 0.95 || (is_blue && i < 3));
    const bool is_emblem = read[i]->score < 0.85 && (looks[i].height < 0.65 || off_color > 0.25);
    are.push_back(!is_in_band && !is_emblem);
  }
  return are;
}

bool IsLatinOrDigit(const ReadCharacter& character) {
  const std::string spelling = PlateSpelling(character.text);
  return !spelling.empty() && std::ranges::all_of(spelling, absl::ascii_isalnum);
}

}  // namespace

TurnedBox TurnedBox::Of(const TextRegion& region, cv::Size image) {
  const auto corner = [&](std::size_t i) {
    return cv::Point2f(region[i][0] * image.width, region[i][1] * image.height);
  };
  const float width = std::max(1e-3F, static_cast<float>(cv::norm(corner(1) - corner(0))));
  TurnedBox box{corner(0), (corner(1) - corner(0)) / width, width};
  box.height = box.PlaceOf(corner(3)).y;
  return box;
}

cv::Point2f TurnedBox::PlaceOf(cv::Point2f point) const {
  return {(point - corner).dot(along), (point - corner).dot(down())};
}

TurnedBox TurnedBox::Part(cv::Rect2f part) const {
  return {At(part.x, part.y), along, part.width, part.height};
}

cv::Rect2f TurnedBox::PlaceOf(const TurnedBox& other) const {
  // Short pieces of text are turned by chance, so the other's own size is kept.
  const cv::Point2f middle = PlaceOf(other.At(other.width / 2, other.height / 2));
  return {middle.x - other.width / 2, middle.y - other.height / 2, other.width, other.height};
}

TurnedBox TurnedBox::Grown(float sideways, float upwards) const {
  return Part({-sideways, -upwards, width + 2 * sideways, height + 2 * upwards});
}

TextRegion TurnedBox::ToRegion(cv::Size image) const {
  const auto place = [&](float x, float y) {
    return std::array{At(x, y).x / image.width, At(x, y).y / image.height};
  };
  return {place(0, 0), place(width, 0), place(width, height), place(0, height)};
}

cv::Mat TurnedBox::Cut(const cv::Mat& image, float zoom) const {
  // Large text is cut at twice the size and then shrunk, so that thin borders are not stepped over.
  const int oversampling = zoom < 0.6F ? 2 : 1;
  const float step = 1 / (zoom * static_cast<float>(oversampling));
  const cv::Size size(std::max<int>(1, std::lround(width * zoom)),
                      std::max<int>(1, std::lround(height * zoom)));
  const cv::Point2f first = At(step / 2, step / 2) - cv::Point2f(0.5F, 0.5F);
  const cv::Matx23f to_image(step * along.x, step * down().x, first.x,  //
                             step * along.y, step * down().y, first.y);
  cv::Mat patch;
  cv::warpAffine(image, patch, to_image, size * oversampling,
                 cv::INTER_LINEAR | cv::WARP_INVERSE_MAP, cv::BORDER_REPLICATE);
  cv::resize(patch, patch, size, 0, 0, cv::INTER_AREA);
  patch.convertTo(patch, CV_32F);
  return patch;
}

std::optional<PlateLettering> MeasureLettering(const cv::Mat& image, const TurnedBox& region,
                                               std::span<const ReadCharacter> characters) {
  std::vector<const ReadCharacter*> read;
  for (const ReadCharacter& character : characters) {
    if (IsLatinOrDigit(character)) read.push_back(&character);
  }
  if (read.empty() || region.height < 2) return std::nullopt;
  const float zoom = kLetteringRows / region.height;
  const cv::Mat patch = region.Cut(image, zoom);
  cv::Mat grey;
  cv::transform(patch, grey, cv::Matx13f::all(1.0F / 3));

  const auto place = [&](const ReadCharacter* character) {
    return std::clamp(character->place, 0.0F, 1.0F) * static_cast<float>(patch.cols - 1);
  };
  std::vector<float> steps;
  for (std::size_t i = 1; i < read.size(); ++i)
    steps.push_back(place(read[i]) - place(read[i - 1]));
  const float pitch = steps.empty() ? kLetteringRows / 2.0F : UpperMedian(steps);
  const auto columns_of = [&](const ReadCharacter* first, const ReadCharacter* last, float reach) {
    return cv::Range(std::max(0, static_cast<int>(place(first) - reach)),
                     std::min(patch.cols, static_cast<int>(place(last) + reach) + 1));
  };
  const cv::Range columns = columns_of(read.front(), read.back(), pitch / 2);
  if (columns.size() < 4) return std::nullopt;
  const cv::Range rows = RowsOfStrokes(grey.colRange(columns));
  if (rows.size() < kLetteringRows / 4) return std::nullopt;
  const ColorExtremes extremes(patch(rows, columns));
  const bool is_dark = HasLightGround(grey.colRange(columns), rows, extremes);

  std::vector<CharacterLook> looks;
  for (const ReadCharacter* character : read) {
    const cv::Range cell = columns_of(character, character, std::max(2.0F, 0.3F * pitch));
    looks.push_back(LookOfCharacter(patch(rows, cell), grey(rows, cell), is_dark));
  }
  const std::vector<bool> are_characters = AreCharacters(looks, read);
  PlateLettering lettering{.character_height = static_cast<float>(rows.size()) / zoom,
                           .pitch = pitch / static_cast<float>(rows.size()),
                           .ink = is_dark ? extremes.dark : extremes.light,
                           .ground = is_dark ? extremes.light : extremes.dark,
                           .least_score = 1};
  std::vector<const ReadCharacter*> kept;
  for (const ReadCharacter& character : characters) {
    const auto found = std::ranges::find(read, &character);
    if (found == read.end()) {
      lettering.text += character.text;
    } else if (!are_characters[found - read.begin()]) {
      lettering.text += ' ';
    } else {
      lettering.text += character.text.size() == 1 ? character.text : PlateSpelling(character.text);
      kept.push_back(&character);
      lettering.score += (character.score - lettering.score) / static_cast<double>(kept.size());
      lettering.least_score = std::min(lettering.least_score, character.score);
    }
  }
  if (kept.empty()) return std::nullopt;
  const float left = place(kept.front()) - pitch / 2;
  lettering.box =
      region.Part({left / zoom, static_cast<float>(rows.start) / zoom,
                   (place(kept.back()) + pitch / 2 - left) / zoom, lettering.character_height});
  return lettering;
}

}  // namespace viva
