#include "vision/face_detector.h"

#include <cmath>
#include <opencv2/imgproc.hpp>
#include <opencv2/objdetect/face.hpp>

#include "core/shapes.h"
#include "vision/opencv.h"

namespace viva {
namespace {

using Network = cv::Ptr<cv::FaceDetectorYN>;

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

// Equal stretches that cover so many pixels.
std::vector<cv::Range> TilesAlong(int pixels) {
  const int span = std::max(1, pixels - kTileOverlap);
  const int count = (span - 1) / (kTileSide - kTileOverlap) + 1;
  const int side = std::min(pixels, (span - 1) / count + 1 + kTileOverlap);
  std::vector<cv::Range> tiles;
  for (int i = 0; i < count; ++i) {
    const int first = std::min(i * (side - kTileOverlap), pixels - side);
    tiles.emplace_back(first, first + side);
  }
  return tiles;
}

// A row is left, top, width, height, the landmarks and the score, in pixels of a tile.
Face ToFace(const float* row, cv::Point tile, cv::Size whole) {
  const auto x = [&](double pixels) { return (tile.x + pixels) / whole.width; };
  const auto y = [&](double pixels) { return (tile.y + pixels) / whole.height; };
  Face face{row[14], {x(row[0]), y(row[1]), x(row[0] + row[2]), y(row[1] + row[3])}};
  for (std::size_t i = 0; i < face.landmarks.size(); ++i)
    face.landmarks[i] = {x(row[4 + 2 * i]), y(row[5 + 2 * i])};
  return face;
}

// `pixels` are BGR from 0 to 255, of the tile that begins there in an image of the size `whole`.
absl::Status AddFaces(Network& network, const cv::Mat& pixels, cv::Point tile, cv::Size whole,
                      std::vector<Face>& faces) {
  cv::Mat rows;
  network->setInputSize(pixels.size());
  network->detect(pixels, rows);
  if (!rows.empty() && !cv::checkRange(rows))
    return FunctionError("the graph gave numbers that are not finite");
  for (int i = 0; i < rows.rows; ++i) {
    const Face face = ToFace(rows.ptr<float>(i), tile, whole);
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

class YuNet final : public FaceDetector {
 public:
  YuNet(std::unique_ptr<NetworkPool<Network>> networks, FaceDetectorSettings settings)
      : networks_(std::move(networks)), settings_(settings) {}

  absl::StatusOr<std::vector<Face>> Find(const Frame& frame) const override {
    const Size shown{frame.width(), frame.height()};
    const Size input = Fitted(shown, settings_.max_long_side);
    constexpr float kLevel = 1.0F / 255;  // It takes BGR from 0 to 255.
    ASSIGN_OR_RETURN(const Planes planes, frame.ToPlanes());
    return networks_->Use([&](Network& network) -> absl::StatusOr<std::vector<Face>> {
      cv::Mat image(input.height, input.width, CV_32FC3);
      Preprocess({planes, shown}, {.stretch = input, .deviation = {kLevel, kLevel, kLevel}},
                 {image.ptr<float>(), 3 * image.total()});
      cv::cvtColor(image, image, cv::COLOR_RGB2BGR);
      std::vector<Face> faces;
      RETURN_IF_ERROR(AddFaces(network, image, {}, image.size(), faces));
      return faces;
    });
  }

  absl::StatusOr<std::vector<Face>> FindAtEveryScale(const Frame& frame) const override {
    ASSIGN_OR_RETURN(std::vector<Face> faces, Find(frame));
    ASSIGN_OR_RETURN(const Image image, frame.ToImage());
    RETURN_IF_ERROR(networks_->Use([&](Network& network) -> absl::Status {
      for (int side = std::max(image.width, image.height); side > settings_.max_long_side;
           side /= kPyramidStep) {
        const Size size = Fitted({image.width, image.height}, side);
        cv::Mat level;
        cv::resize(MatOf(image), level, {size.width, size.height}, 0, 0, cv::INTER_AREA);
        cv::cvtColor(level, level, cv::COLOR_RGB2BGR);
        for (const cv::Range y : TilesAlong(size.height)) {
          for (const cv::Range x : TilesAlong(size.width))
            RETURN_IF_ERROR(
                AddFaces(network, level(y, x), {x.start, y.start}, level.size(), faces));
        }
      }
      return absl::OkStatus();
    }));
    return MergeSightings(std::move(faces), settings_.max_overlap);
  }

 private:
  std::unique_ptr<NetworkPool<Network>> networks_;
  FaceDetectorSettings settings_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<FaceDetector>> FaceDetector::Load(const ModelPackage& package) {
  const auto settings = std::get<FaceDetectorSettings>(package.settings);
  const auto make = [settings, floor = package.score_floor](const std::vector<uchar>& graph) {
    return cv::FaceDetectorYN::create(
        "onnx", graph, {}, {settings.max_long_side, settings.max_long_side},
        static_cast<float>(floor), static_cast<float>(settings.max_overlap));
  };
  ASSIGN_OR_RETURN(auto networks, NetworkPool<Network>::Load(package.main_graph().file, make));
  return std::make_unique<YuNet>(std::move(networks), settings);
}

}  // namespace viva
