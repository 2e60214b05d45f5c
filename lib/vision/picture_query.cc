#include "vision/picture_query.h"

#include <algorithm>
#include <cmath>

#include "core/shapes.h"
#include "core/status.h"
#include "core/vectors.h"
#include "vision/image_frame.h"
#include "vision/opencv.h"

namespace viva {
namespace {

constexpr int kCanvasSide = 768;
constexpr double kShareOfCanvas = 0.5;
// A patch may stand for the thing if its box fits it this well, as a share of the best fit.
constexpr double kShareOfBestFit = 0.25;
// The fit then counts only by this power, since a picture may have much room around its thing.
constexpr double kPowerOfFit = 0.25;
// These make a logit of a cosine. A score of 0.2 is then right two times in three on COCO, as it is
// for a phrase.
constexpr float kEvenCosine = 0.55F;
constexpr float kLogitsPerCosine = 14;

struct MountedPicture {
  Image canvas;
  Box place;
};

// A detector has seldom seen a thing that fills its image, and so the picture gets a grey margin.
absl::StatusOr<MountedPicture> MountOnCanvas(const Frame& picture) {
  ASSIGN_OR_RETURN(const Image image, picture.ToImage());
  const double scale = kShareOfCanvas * kCanvasSide / std::max(image.width, image.height);
  const auto scaled = [&](int side) { return std::max(1, static_cast<int>(side * scale)); };
  const cv::Size size(scaled(image.width), scaled(image.height));
  const cv::Rect place({(kCanvasSide - size.width) / 2, (kCanvasSide - size.height) / 2}, size);
  const Image canvas = BlankImage({kCanvasSide, kCanvasSide});
  cv::Mat pixels = MatOf(canvas);
  pixels.setTo(cv::Scalar::all(128));
  cv::resize(MatOf(image), pixels(place), size, 0, 0, scale < 1 ? cv::INTER_AREA : cv::INTER_CUBIC);
  const double side = kCanvasSide;
  return MountedPicture{canvas,
                        {place.x / side, place.y / side, place.br().x / side, place.br().y / side}};
}

}  // namespace

absl::StatusOr<std::vector<float>> QueryOfPicture(const Frame& picture,
                                                  const PatchEncoder& encoder) {
  ASSIGN_OR_RETURN(const MountedPicture mounted,
                   WithOpenCv([&] { return MountOnCanvas(picture); }));
  ASSIGN_OR_RETURN(const std::string bytes, encoder.Encode(*FrameOf(mounted.canvas)));
  ASSIGN_OR_RETURN(const Patches patches, Patches::Of(bytes));
  const auto fit = [&](std::uint32_t patch) { return Iou(patches.BoxAt(patch), mounted.place); };
  Rows fitting = RowRange(0, patches.size());
  const double best = fit(std::ranges::max(fitting, {}, fit));
  std::erase_if(fitting, [&](std::uint32_t patch) { return fit(patch) < kShareOfBestFit * best; });

  // Most patches show the margin, so their mean is what the background looks like. The patch that
  // is least like it is the thing, and the query is how it differs.
  const std::vector<float>& background = patches.mean_embedding();
  const std::vector<float> likeness = patches.Cosines(Unit(background));
  const auto merit = [&](std::uint32_t patch) {
    return (1 - likeness[patch]) * std::pow(fit(patch), kPowerOfFit);
  };
  std::vector<float> query = patches.EmbeddingAt(std::ranges::max(fitting, {}, merit));
  std::ranges::transform(query, background, query.begin(), std::minus());
  return Unit(std::move(query));
}

std::vector<float> ScoresForPicture(const Patches& patches, std::span<const float> query) {
  std::vector<float> scores = patches.Cosines(query);
  for (float& score : scores) score = 1 / (1 + std::exp((kEvenCosine - score) * kLogitsPerCosine));
  return scores;
}

}  // namespace viva
