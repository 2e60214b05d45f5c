#include "vision/background.h"

#include <algorithm>
#include <cmath>

#include "core/status.h"

namespace viva {
namespace {

using ThumbnailLevels = std::array<float, FrameThumbnail::kLevels>;
using ThumbnailSeries = std::vector<const FrameThumbnail*>;

struct ThumbnailPlane {
  int first;
  int width;
  int height;
  float noise;  // In levels: what a codec and a sensor leave after shrinking.

  int end() const { return first + width * height; }
};

constexpr int kColourWidth = FrameThumbnail::kWidth / 2;
constexpr int kColourHeight = FrameThumbnail::kHeight / 2;
constexpr int kColourPixels = kColourWidth * kColourHeight;
constexpr std::array<ThumbnailPlane, 3> kThumbnailPlanes = {{
    {0, FrameThumbnail::kWidth, FrameThumbnail::kHeight, 3},
    {4 * kColourPixels, kColourWidth, kColourHeight, 1.5},
    {5 * kColourPixels, kColourWidth, kColourHeight, 1.5},
}};

// A median is taken of at most so many thumbnails, evenly spaced.
constexpr std::size_t kMostInMedian = 31;

float MedianOfLevels(std::span<float> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

// Gives the thumbnail the light of `reference`, by a gain and an offset for each plane. The second
// fit leaves out the pixels that the first missed most, since those may be what is sought.
ThumbnailLevels MatchLight(const FrameThumbnail& thumbnail, const ThumbnailLevels& reference) {
  // In a plane that is flat, nothing tells the gain. This draws it to 1.
  constexpr float kLeastVariance = 2;
  ThumbnailLevels matched;
  std::ranges::copy(thumbnail.levels, matched.begin());
  for (const ThumbnailPlane& plane : kThumbnailPlanes) {
    float most_missed = INFINITY;
    for (int fit = 0; fit < 2; ++fit) {
      float count = 0;
      float sum = 0;
      float squares = 0;
      float wanted = 0;
      float products = 0;
      for (int i = plane.first; i < plane.end(); ++i) {
        const float kept = std::abs(matched[i] - reference[i]) <= most_missed ? 1 : 0;
        const float level = kept * (matched[i] - 64);
        count += kept;
        sum += level;
        squares += level * level;
        wanted += kept * reference[i];
        products += level * reference[i];
      }
      const float prior = kLeastVariance * count;
      const float gain = std::clamp(
          (products - sum * wanted / count + prior) / (squares - sum * sum / count + prior), 0.25F,
          4.0F);
      const float offset = (wanted - gain * sum) / count;
      float missed = 0;
      for (int i = plane.first; i < plane.end(); ++i) {
        matched[i] = gain * (matched[i] - 64) + offset;
        missed += std::abs(matched[i] - reference[i]);
      }
      most_missed = 1 + 1.5F * missed / static_cast<float>(plane.width * plane.height);
    }
  }
  return matched;
}

// The usual picture of some thumbnails, and how far each pixel may stray from it.
class UsualPicture {
 public:
  explicit UsualPicture(std::span<const FrameThumbnail* const> thumbnails) {
    const std::size_t count = std::min(thumbnails.size(), kMostInMedian);
    const auto sample = [&](std::size_t k) -> const FrameThumbnail& {
      return *thumbnails[(2 * k + 1) * thumbnails.size() / (2 * count)];
    };
    std::vector<float> values(count);
    for (std::size_t i = 0; i < FrameThumbnail::kLevels; ++i) {
      for (std::size_t k = 0; k < count; ++k) values[k] = sample(k).levels[i];
      median_[i] = MedianOfLevels(values);
    }
    // Where the light changed, the plain median is a patchwork, so it is taken again in one light.
    std::vector<ThumbnailLevels> matched;
    for (std::size_t k = 0; k < count; ++k) matched.push_back(MatchLight(sample(k), median_));
    for (std::size_t i = 0; i < FrameThumbnail::kLevels; ++i) {
      for (std::size_t k = 0; k < count; ++k) values[k] = matched[k][i];
      median_[i] = MedianOfLevels(values);
      for (float& value : values) value = std::abs(value - median_[i]);
      unrest_[i] = kDeviations * MedianOfLevels(values);
    }
    for (const ThumbnailPlane& plane : kThumbnailPlanes) AllowForShake(plane);
  }

  float ShareUnlike(const FrameThumbnail& thumbnail) const { return Unlike(thumbnail, true); }
  // A moving camera's pixels all stray far, so by ShareUnlike any picture would be of its scene.
  bool IsOfSameScene(const UsualPicture& other) const {
    constexpr float kMostUnlike = 0.15;
    FrameThumbnail usual;
    for (std::size_t i = 0; i < FrameThumbnail::kLevels; ++i)
      usual.levels[i] = static_cast<std::uint8_t>(std::clamp(other.median_[i], 1.0F, 127.0F));
    return Unlike(usual, false) <= kMostUnlike;
  }

 private:
  // Leaves, water and a clock's digits may stray by so many of their median deviations.
  static constexpr float kDeviations = 3;
  // A camera may shake by this share of a thumbnail's pixel.
  static constexpr float kShake = 0.25;

  void AllowForShake(const ThumbnailPlane& plane) {
    const auto at = [&](int x, int y) {
      return plane.first + std::clamp(y, 0, plane.height - 1) * plane.width +
             std::clamp(x, 0, plane.width - 1);
    };
    for (int y = 0; y < plane.height; ++y) {
      for (int x = 0; x < plane.width; ++x) {
        float step = 0;
        for (const int beside : {at(x - 1, y), at(x + 1, y), at(x, y - 1), at(x, y + 1)})
          step = std::max(step, std::abs(median_[beside] - median_[at(x, y)]));
        slack_[at(x, y)] = plane.noise + kShake * step * plane.width / FrameThumbnail::kWidth;
      }
    }
  }

  // A pixel counts in part once it strays too far, and in full at twice as far.
  float Unlike(const FrameThumbnail& thumbnail, bool allows_unrest) const {
    const ThumbnailLevels matched = MatchLight(thumbnail, median_);
    float unlike = 0;
    for (std::size_t i = 0; i < FrameThumbnail::kLevels; ++i) {
      const float allowed = slack_[i] + (allows_unrest ? unrest_[i] : 0);
      unlike += std::clamp(std::abs(matched[i] - median_[i]) / allowed - 1, 0.0F, 1.0F);
    }
    return unlike / FrameThumbnail::kLevels;
  }

  ThumbnailLevels median_{};
  ThumbnailLevels slack_{};   // For noise and shakes.
  ThumbnailLevels unrest_{};  // For what always moves.
};

// Joins the videos of each scene into one series. A minute's file is too short for a background of
// its own, and a table may have the files of several cameras in turn.
absl::StatusOr<std::vector<ThumbnailSeries>> SeriesByScene(
    std::span<const FrameThumbnail> thumbnails, std::span<const std::uint32_t> starts,
    absl::FunctionRef<absl::Status()> poll) {
  constexpr std::size_t kMostScenesOpen = 32;
  std::vector<ThumbnailSeries> scenes;
  std::vector<std::pair<std::size_t, UsualPicture>> open;  // Of each one's last video, in order.
  for (std::size_t video = 0; video < starts.size(); ++video) {
    RETURN_IF_ERROR(poll());
    const std::size_t end = video + 1 < starts.size() ? starts[video + 1] : thumbnails.size();
    ThumbnailSeries own;
    for (std::size_t i = starts[video]; i < end; ++i) own.push_back(&thumbnails[i]);
    if (own.empty()) continue;
    const UsualPicture usual(own);
    const auto same = std::find_if(open.rbegin(), open.rend(), [&](const auto& scene) {
      return scene.second.IsOfSameScene(usual);
    });
    const std::size_t scene = same == open.rend() ? scenes.size() : same->first;
    if (scene == scenes.size()) scenes.emplace_back();
    scenes[scene].insert(scenes[scene].end(), own.begin(), own.end());
    std::erase_if(open, [&](const auto& each) { return each.first == scene; });
    open.emplace_back(scene, usual);
    if (open.size() > kMostScenesOpen) open.erase(open.begin());
  }
  return scenes;
}

}  // namespace

FrameThumbnail FrameThumbnail::Of(std::span<const float> rgb) {
  ThumbnailLevels shares{};
  for (std::size_t i = 0; i < kPixels; ++i) {
    const float red = rgb[3 * i];
    const float blue = rgb[3 * i + 2];
    const float brightness = 0.299F * red + 0.587F * rgb[3 * i + 1] + 0.114F * blue;
    const std::size_t block = i / kWidth / 2 * kColourWidth + i % kWidth / 2;
    shares[i] = brightness;
    shares[kThumbnailPlanes[1].first + block] += (0.5F + 0.564F * (blue - brightness)) / 4;
    shares[kThumbnailPlanes[2].first + block] += (0.5F + 0.713F * (red - brightness)) / 4;
  }
  FrameThumbnail thumbnail;
  for (std::size_t i = 0; i < kLevels; ++i)
    thumbnail.levels[i] = 1 + std::lround(126 * std::clamp(shares[i], 0.0F, 1.0F));
  return thumbnail;
}

std::array<float, FrameThumbnail::kFeatures> FrameThumbnail::Features() const {
  constexpr int kBlockWidth = 4;
  constexpr int kBlockHeight = 3;
  constexpr int kBlockPixels = kBlockWidth * kBlockHeight;
  std::array<float, kFeatures> features{};
  for (const ThumbnailPlane& plane : kThumbnailPlanes) {
    for (int y = 0; y < plane.height; ++y) {
      for (int x = 0; x < plane.width; ++x) {
        const int block = y / kBlockHeight * (plane.width / kBlockWidth) + x / kBlockWidth;
        features[plane.first / kBlockPixels + block] +=
            static_cast<float>(levels[plane.first + y * plane.width + x]) / kBlockPixels;
      }
    }
  }
  return features;
}

absl::StatusOr<std::vector<float>> ForegroundShares(std::span<const FrameThumbnail> thumbnails,
                                                    std::span<const std::uint32_t> starts,
                                                    std::size_t window,
                                                    absl::FunctionRef<absl::Status()> poll) {
  std::vector<float> shares(thumbnails.size(), 1);
  const std::size_t step = std::max<std::size_t>(window / 2, 1);
  ASSIGN_OR_RETURN(const auto scenes, SeriesByScene(thumbnails, starts, poll));
  for (const ThumbnailSeries& scene : scenes) {
    // Windows overlap by half, and a thumbnail is judged by the likest of those that hold or touch
    // it. So a lasting change, such as a lamp or a parked car, is background from its first moment.
    const std::size_t length = std::min(2 * step, scene.size());
    for (std::size_t next = 0; next == 0 || next + step < scene.size(); next += step) {
      RETURN_IF_ERROR(poll());
      const std::size_t first = std::min(next, scene.size() - length);
      const UsualPicture usual({&scene[first], length});
      const std::size_t end = std::min(scene.size(), first + length + step / 2);
      for (std::size_t i = first - std::min(first, step / 2); i < end; ++i) {
        float& share = shares[scene[i] - thumbnails.data()];
        if (share > 0) share = std::min(share, usual.ShareUnlike(*scene[i]));
      }
    }
  }
  return shares;
}

}  // namespace viva
