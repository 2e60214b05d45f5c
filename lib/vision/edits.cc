#include "vision/edits.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/images.h"
#include "core/names.h"
#include "core/shapes.h"
#include "vision/face.h"
#include "vision/image_frame.h"
#include "vision/opencv.h"

namespace viva {
namespace {

using Numbers = std::vector<double>;

constexpr double kLongestSide = 8192;

absl::Status NormalizeCrop(Numbers& box) {
  for (double& corner : box) {
    if (!IsFraction(corner))
      return QueryError("its corners are fractions of the image, from 0 to 1, but one is ", corner);
    corner = std::clamp(corner, 0.0, 1.0);
  }
  const Box area = Ordered({box[0], box[1], box[2], box[3]});
  box = Area(area) > 0 ? Numbers{area.x1, area.y1, area.x2, area.y2} : Numbers();
  return absl::OkStatus();
}

cv::Rect CropOf(cv::Size size, const Numbers& box) {
  const auto range = [](double begin, double end, int pixels) {
    const int first = std::min<int>(std::lround(begin * pixels), pixels - 1);
    return cv::Range(first, std::max<int>(first + 1, std::lround(end * pixels)));
  };
  const cv::Range x = range(box[0], box[2], size.width);
  const cv::Range y = range(box[1], box[3], size.height);
  return {x.start, y.start, x.size(), y.size()};
}

cv::Mat Crop(const cv::Mat& image, const Numbers& box) { return image(CropOf(image.size(), box)); }

absl::Status NormalizeResize(Numbers& size) {
  const auto fits = [](double side) {
    return side >= 1 && side <= kLongestSide && side == std::floor(side);
  };
  if (std::ranges::all_of(size, fits)) return absl::OkStatus();
  return QueryError("its width and height are whole pixels, from 1 to ", kLongestSide);
}

cv::Mat Resize(const cv::Mat& image, const Numbers& sides) {
  const cv::Size size(static_cast<int>(sides[0]), static_cast<int>(sides[1]));
  const bool shrinks = size.width <= image.cols && size.height <= image.rows;
  cv::Mat resized;
  cv::resize(image, resized, size, 0, 0, shrinks ? cv::INTER_AREA : cv::INTER_LINEAR_EXACT);
  return resized;
}

absl::Status NormalizeRotate(Numbers& degrees) {
  degrees[0] = std::fmod(std::fmod(degrees[0], 360) + 360, 360);
  return absl::OkStatus();
}

cv::Size TurnedSize(cv::Size size, double degrees) {
  if (std::fmod(degrees, 180) == 0) return size;
  if (std::fmod(degrees, 90) == 0) return {size.height, size.width};
  const double c = std::abs(std::cos(degrees * std::numbers::pi / 180));
  const double s = std::abs(std::sin(degrees * std::numbers::pi / 180));
  return {cvCeil(c * size.width + s * size.height), cvCeil(s * size.width + c * size.height)};
}

// Clockwise, onto a canvas that holds all of it.
cv::Mat Rotate(const cv::Mat& image, const Numbers& degrees) {
  if (degrees[0] == 0) return image;
  cv::Mat turned;
  if (std::fmod(degrees[0], 90) == 0) {
    constexpr std::array kTurns = {cv::ROTATE_90_CLOCKWISE, cv::ROTATE_180,
                                   cv::ROTATE_90_COUNTERCLOCKWISE};
    cv::rotate(image, turned, kTurns.at(static_cast<std::size_t>(degrees[0] / 90) - 1));
    return turned;
  }
  const double c = std::cos(degrees[0] * std::numbers::pi / 180);
  const double s = std::sin(degrees[0] * std::numbers::pi / 180);
  const auto [width, height] = TurnedSize(image.size(), degrees[0]);
  CV_Check(width, std::max(width, height) <= 2 * kLongestSide, "the turned image is too large");
  const double x = (image.cols - 1) / 2.0;
  const double y = (image.rows - 1) / 2.0;
  const cv::Matx23d turn(c, -s, (width - 1) / 2.0 - c * x + s * y,  //
                         s, c, (height - 1) / 2.0 - s * x - c * y);
  cv::warpAffine(image, turned, turn, {width, height});
  return turned;
}

absl::Status NormalizeThreshold(Numbers& level) {
  if (level[0] >= 0 && level[0] <= 255) return absl::OkStatus();
  return QueryError("its level lies between 0 and 255, not at ", level[0]);
}

cv::Mat Threshold(const cv::Mat& image, const Numbers& level) {
  cv::Mat grey;
  cv::cvtColor(image, grey, cv::COLOR_RGB2GRAY);
  cv::threshold(grey, grey, level[0], 255, cv::THRESH_BINARY);
  cv::Mat rgb;
  cv::cvtColor(grey, rgb, cv::COLOR_GRAY2RGB);
  return rgb;
}

absl::Status NormalizeGrid(Numbers& cells) {
  return cells[0] >= 1 && cells[0] <= 100 ? absl::OkStatus()
                                          : QueryError("it has from 1 to 100 cells");
}

// For `preview`: so many cells each way, with their fractions written at the edges.
cv::Mat DrawGrid(const cv::Mat& image, const std::vector<double>& cells) {
  const cv::Scalar white = cv::Scalar::all(255);
  const double scale = std::max(image.cols, image.rows) / 1200.0;
  const int margin = static_cast<int>(std::lround(30 * scale));
  cv::Mat lines = image.clone();
  for (int i = 1; i < cells[0]; ++i) {
    const double share = i / cells[0];
    const cv::Point at(static_cast<int>(share * image.cols), static_cast<int>(share * image.rows));
    cv::line(lines, {at.x, 0}, {at.x, image.rows}, white);
    cv::line(lines, {0, at.y}, {image.cols, at.y}, white);
    for (const cv::Point corner : {cv::Point(at.x + 2, margin), cv::Point(2, at.y - 2)})
      cv::putText(lines, absl::StrFormat("%g", share), corner, cv::FONT_HERSHEY_SIMPLEX, scale,
                  white, 1, cv::LINE_AA);
  }
  cv::addWeighted(lines, 0.7, image, 0.3, 0, lines);
  return lines;
}

absl::Status NormalizeDrawing(Numbers& points) {
  if (points.size() >= 4 && points.size() % 2 == 0 && std::ranges::all_of(points, IsFraction))
    return absl::OkStatus();
  return QueryError("it takes points in fractions of the image");
}

// For `preview`: a line or a tinted zone, from x and y in turn.
cv::Mat DrawShape(const cv::Mat& image, const std::vector<double>& points) {
  std::vector<cv::Point> corners;
  for (std::size_t i = 0; i < points.size(); i += 2)
    corners.emplace_back(std::lround(points[i] * image.cols),
                         std::lround(points[i + 1] * image.rows));
  const bool is_zone = corners.size() > 2;
  const cv::Scalar colour = is_zone ? cv::Scalar(0, 200, 255) : cv::Scalar(255, 220, 0);
  cv::Mat drawn = image.clone();
  if (is_zone) {
    cv::fillPoly(drawn, std::vector<std::vector<cv::Point>>{corners}, colour);
    cv::addWeighted(drawn, 0.25, image, 0.75, 0, drawn);
  }
  cv::polylines(drawn, corners, is_zone, colour,
                std::max(2, std::max(image.cols, image.rows) / 200), cv::LINE_AA);
  return drawn;
}

struct Operation {
  std::string_view name;
  std::optional<std::size_t> numbers;           // How many it takes, if that is fixed.
  absl::Status (*normalize)(Numbers& numbers);  // Clears the numbers if no pixel would be left.
  cv::Mat (*apply)(const cv::Mat& image, const Numbers& numbers);
};

constexpr auto kOperations =
    std::to_array<Operation>({{"crop", 4, NormalizeCrop, Crop},
                              {"resize", 2, NormalizeResize, Resize},
                              {"rotate", 1, NormalizeRotate, Rotate},
                              {"threshold", 1, NormalizeThreshold, Threshold},
                              {"grid", 1, NormalizeGrid, DrawGrid},
                              {"draw", std::nullopt, NormalizeDrawing, DrawShape}});

absl::StatusOr<const Operation*> Check(std::string_view name, Numbers& numbers) {
  const Operation* operation = FindNamed(kOperations, name);
  if (!operation || numbers.size() != operation->numbers.value_or(numbers.size()))
    return QueryError("there is no image operation \"", name, "\" of so many numbers");
  if (!std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); }))
    return QueryError(name, " takes finite numbers");
  RETURN_IF_ERROR(Prefixed(operation->normalize(numbers), name, ": "));
  return operation;
}

struct Edit {
  const Operation* operation;
  Numbers numbers;
};

absl::StatusOr<Edit> ReadEdit(std::string_view edit) {
  const std::vector<std::string_view> parts =
      absl::StrSplit(edit, absl::ByAnyChar("(,)"), absl::SkipEmpty());
  Numbers numbers;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (!absl::SimpleAtod(parts[i], &numbers.emplace_back())) numbers.back() = NAN;
  }
  ASSIGN_OR_RETURN(const Operation* operation, Check(parts.empty() ? "" : parts[0], numbers));
  if (numbers.empty()) return QueryError(edit, " leaves no pixel");
  return Edit{operation, std::move(numbers)};
}

// Which part of a frame an edited image shows.
struct Viewport {
  std::string_view turned;  // The edits up to the last turn.
  Box area;                 // In the image that those make.
  cv::Size size;            // Of the edited image.
};

absl::StatusOr<Viewport> ViewportOf(std::string_view edits, cv::Size size) {
  Viewport view;
  for (const std::string_view text : absl::StrSplit(edits, ' ', absl::SkipEmpty())) {
    ASSIGN_OR_RETURN(const Edit edit, ReadEdit(text));
    const Numbers& numbers = edit.numbers;
    if (edit.operation->apply == Crop) {
      const cv::Rect2d kept = CropOf(size, numbers);
      const Point first = PointOf(view.area, {kept.x / size.width, kept.y / size.height});
      const Point last = PointOf(view.area, {kept.br().x / size.width, kept.br().y / size.height});
      view.area = {first.x, first.y, last.x, last.y};
      size = kept.size();
    } else if (edit.operation->apply == Resize) {
      size = cv::Size2d(numbers[0], numbers[1]);
    } else if (edit.operation->apply == Rotate && numbers[0] != 0) {
      view = {edits.substr(0, text.end() - edits.begin())};
      size = TurnedSize(size, numbers[0]);
    }
  }
  view.size = size;
  return view;
}

// A frame's crops come one after the other, and a signal looks back at the frame that it just had.
absl::StatusOr<Image> PixelsOf(const FramePtr& frame) {
  thread_local std::weak_ptr<const Frame> last;
  thread_local Image pixels;
  if (last.lock() != frame) {
    ASSIGN_OR_RETURN(pixels, frame->ToImage());
    last = frame;
  }
  return pixels;
}

}  // namespace

absl::StatusOr<std::string> WriteEdit(std::string_view name, std::span<const double> given) {
  // Digits beyond these move no pixel, and would keep equal crops from sharing results.
  Numbers numbers;
  for (const double number : given) numbers.push_back(std::round(number * 1e6) / 1e6 + 0.0);
  RETURN_IF_ERROR(Check(name, numbers).status());
  if (numbers.empty()) return "";
  const auto write = [](std::string* out, double x) { absl::StrAppendFormat(out, "%.9g", x); };
  return absl::StrCat(name, "(", absl::StrJoin(numbers, ",", write), ")");
}

absl::StatusOr<FramePtr> ApplyEdits(const FramePtr& frame, std::string_view edits) {
  const std::optional<std::string_view> rest = EditsAfter(edits, frame->edits());
  if (!rest) return MediaError("cannot make ", edits, " from the stored ", frame->edits());
  if (rest->empty()) return frame;
  ASSIGN_OR_RETURN(const Image source, PixelsOf(frame));
  return WithOpenCv([&]() -> absl::StatusOr<FramePtr> {
    cv::Mat image = MatOf(source);
    for (const std::string_view text : absl::StrSplit(*rest, ' ')) {
      ASSIGN_OR_RETURN(const Edit edit, ReadEdit(text));
      image = edit.operation->apply(image, edit.numbers);
    }
    const Image edited = BlankImage({image.cols, image.rows});
    image.copyTo(MatOf(edited));
    return FrameOf(edited, std::string(edits));
  });
}

absl::StatusOr<Size> SizeAfter(std::string_view edits, Size frame) {
  ASSIGN_OR_RETURN(const Viewport view, ViewportOf(edits, {frame.width, frame.height}));
  return Size{view.size.width, view.size.height};
}

absl::StatusOr<std::vector<Detection>> MoveBoxes(std::vector<Detection> found, Size frame,
                                                 std::string_view from, std::string_view to) {
  ASSIGN_OR_RETURN(const Viewport source, ViewportOf(from, {frame.width, frame.height}));
  ASSIGN_OR_RETURN(const Viewport target, ViewportOf(to, {frame.width, frame.height}));
  if (source.turned != target.turned) {
    return QueryError(
        "the boxes and the image are not turned alike; select the image that they were found in, "
        "or find them in one that is not cropped or turned");
  }
  const auto moved = [&](Point place) {
    const auto [x, y] = PointOf(source.area, place);
    const Box& area = target.area;
    return Point{(x - area.x1) / (area.x2 - area.x1), (y - area.y1) / (area.y2 - area.y1)};
  };
  for (Detection& one : found) {
    const Point first = moved({one.box.x1, one.box.y1});
    const Point last = moved({one.box.x2, one.box.y2});
    if (source.area != target.area) one.box = {first.x, first.y, last.x, last.y};
    one.box = Clipped(Ordered(one.box));
  }
  std::erase_if(found, [](const Detection& one) { return Area(one.box) <= kOnOutline; });
  return found;
}

}  // namespace viva
