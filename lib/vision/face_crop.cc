#include "vision/face_crop.h"

#include <complex>
#include <opencv2/imgproc.hpp>

#include "vision/opencv.h"

namespace viva {
namespace {

// As a complex number, a point is turned and scaled by one multiplication.
using Point = std::complex<double>;

// Takes the image's pixel `from` to the crop's pixel `to`, and multiplies distances from it.
cv::Matx23d Similarity(Point from, Point to, Point factor) {
  const Point shift = to - factor * from;
  return {factor.real(), -factor.imag(), shift.real(), factor.imag(), factor.real(), shift.imag()};
}

// The least-squares fit of the face's landmarks to the wanted ones.
cv::Matx23d Aligning(const Image& image, const Face& face, const Landmarks& wanted) {
  const auto from = [&](std::size_t i) {
    return Point(face.landmarks[i][0] * image.width, face.landmarks[i][1] * image.height);
  };
  const auto to = [&](std::size_t i) { return Point(wanted[i][0], wanted[i][1]); };
  const auto count = static_cast<double>(wanted.size());
  Point from_centre;
  Point to_centre;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    from_centre += from(i) / count;
    to_centre += to(i) / count;
  }
  Point covariance;
  double variance = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    covariance += std::conj(from(i) - from_centre) * (to(i) - to_centre);
    variance += std::norm(from(i) - from_centre);
  }
  return Similarity(from_centre, to_centre, variance > 0 ? covariance / variance : 1);
}

cv::Matx23d Centring(const Image& image, const Face& face, const FaceCrop& how) {
  const Point first(face.box.x1 * image.width, face.box.y1 * image.height);
  const Point last(face.box.x2 * image.width, face.box.y2 * image.height);
  const double side = std::max({1.0, (last - first).real(), (last - first).imag()});
  const Point half_pixel(0.5, 0.5);  // OpenCV counts from the centre of the first pixel.
  return Similarity((first + last) / 2.0 - half_pixel,
                    Point(how.size.width, how.size.height) / 2.0 - half_pixel,
                    how.size.width / (how.box_scale * side));
}

}  // namespace

absl::StatusOr<std::vector<float>> CropFace(const Image& image, const Face& face,
                                            const FaceCrop& how) {
  return WithOpenCv([&]() -> absl::StatusOr<std::vector<float>> {
    cv::Mat crop;
    cv::warpAffine(
        MatOf(image), crop,
        how.landmarks ? Aligning(image, face, *how.landmarks) : Centring(image, face, how),
        {how.size.width, how.size.height});
    std::vector<float> input(3 * crop.total());
    for (std::size_t i = 0; i < input.size(); ++i)
      input[i] = (static_cast<float>(crop.data[i]) / 255 - how.mean[i % 3]) / how.deviation[i % 3];
    return input;
  });
}

}  // namespace viva
