#include "vision/face_detector.h"

#include <cmath>

#include "core/shapes.h"
#include "vision/opencv.h"

namespace viva {
namespace {

// An image pyramid has levels this far apart, and each is searched in tiles, which bounds memory. A
// face that the tiles' overlap does not hold is large enough for the next level.
constexpr int kPyramidStep = 3;
constexpr int kTileSide = 1024;
constexpr int kTileOverlap = 96;

// The frame's size, shrunk if need be and never enlarged.
Size Fitted(Size frame, int max_long_side) {
  const double scale =
      std::min(1.0, static_cast<double>(max_long_side) / std::max(frame.width, frame.height));
  const auto scaled = [&](int side) { return std::max<int>(1, std::lround(side * scale)); };
  return {scaled(frame.width), scaled(frame.height)};
}

// Overlapping ranges of equal length, at most `longest`, that cover `pixels`.
std::vector<cv::Range> TilesAlong(int pixels, int longest) {
  const int overlap = std::min(kTileOverlap, longest / 2);
  const int span = std::max(1, pixels - overlap);
  const int count = (span - 1) / (longest - overlap) + 1;
  const int side = std::min(pixels, (span - 1) / count + 1 + overlap);
  std::vector<cv::Range> tiles;
  for (int i = 0; i < count; ++i) {
    const int first = std::min(i * (side - overlap), pixels - side);
    tiles.emplace_back(first, first + side);
  }
  return tiles;
}

// `pixels` are BGR from 0 to 255, of the tile that begins there in an image of the size `whole`.
absl::Status AddFaces(const YuNet& network, const cv::Mat& pixels, cv::Point tile, cv::Size whole,
                      std::vector<Face>& faces) {
  const auto x = [&](double in_tile) { return (tile.x + in_tile) / whole.width; };
  const auto y = [&](double in_tile) { return (tile.y + in_tile) / whole.height; };
  ASSIGN_OR_RETURN(std::vector<Face> found, network.Find(pixels));
  for (Face& face : found) {
    face.box = {x(face.box.x1), y(face.box.y1), x(face.box.x2), y(face.box.y2)};
    for (auto& point : face.landmarks) point = {x(point[0]), y(point[1])};
    // The input is padded, and a box may lie wholly in the padding.
    if (Area(Clipped(face.box)) > 0) faces.push_back(face);
  }
  return absl::OkStatus();
}

// Sightings of one face become the best of them, with a box around all: the best may be of the part
// that one tile holds.
std::vector<Face> MergeSightings(std::vector<Face> sightings, double max_overlap) {
  std::ranges::stable_sort(sightings, std::greater(), &Face::score);
  std::vector<Face> faces;
  for (const Face& next : sightings) {
    const auto same = std::ranges::find_if(
        faces, [&](const Face& face) { return Iou(face.box, next.box) > max_overlap; });
    if (same == faces.end()) {
      faces.push_back(next);
    } else {
      same->box = {std::min(same->box.x1, next.box.x1), std::min(same->box.y1, next.box.y1),
                   std::max(same->box.x2, next.box.x2), std::max(same->box.y2, next.box.y2)};
    }
  }
  return faces;
}

}  // namespace

absl::StatusOr<std::vector<Face>> FaceDetector::Find(const Frame& frame) const {
  const Size shown = SizeOf(frame);
  const Size input = Fitted(shown, settings.max_long_side);
  constexpr float kLevel = 1.0F / 255;  // YuNet takes BGR from 0 to 255.
  ASSIGN_OR_RETURN(const Planes planes, frame.ToPlanes());
  return WithOpenCv([&]() -> absl::StatusOr<std::vector<Face>> {
    cv::Mat image(input.height, input.width, CV_32FC3);
    Preprocess({planes, shown}, {.stretch = input, .deviation = {kLevel, kLevel, kLevel}},
               {image.ptr<float>(), 3 * image.total()});
    cv::cvtColor(image, image, cv::COLOR_RGB2BGR);
    std::vector<Face> faces;
    RETURN_IF_ERROR(AddFaces(network, image, {}, image.size(), faces));
    return faces;
  });
}

absl::StatusOr<std::vector<Face>> FaceDetector::FindAtEveryScale(const Frame& frame) const {
  ASSIGN_OR_RETURN(std::vector<Face> faces, Find(frame));
  ASSIGN_OR_RETURN(const Image image, frame.ToImage());
  const Size tile = network.fixed_size().value_or(Size{kTileSide, kTileSide});
  RETURN_IF_ERROR(WithOpenCv([&]() -> absl::Status {
    for (int side = std::max(image.width, image.height); side > settings.max_long_side;
         side /= kPyramidStep) {
      const Size size = Fitted({image.width, image.height}, side);
      cv::Mat level;
      cv::resize(MatOf(image), level, {size.width, size.height}, 0, 0, cv::INTER_AREA);
      cv::cvtColor(level, level, cv::COLOR_RGB2BGR);
      for (const cv::Range y : TilesAlong(size.height, tile.height)) {
        for (const cv::Range x : TilesAlong(size.width, tile.width))
          RETURN_IF_ERROR(AddFaces(network, level(y, x), {x.start, y.start}, level.size(), faces));
      }
    }
    return absl::OkStatus();
  }));
  return MergeSightings(std::move(faces), settings.max_overlap);
}

}  // namespace viva
