#include "vision/face_network.h"

#include <complex>

#include "model/postprocess.h"
#include "vision/opencv.h"

namespace viva {
namespace {

// As a complex number, a point is turned and scaled by one multiplication.
using ComplexPoint = std::complex<double>;

// Takes the image's pixel `from` to the crop's pixel `to`, and multiplies distances from it.
cv::Matx23d Similarity(ComplexPoint from, ComplexPoint to, ComplexPoint factor) {
  const ComplexPoint shift = to - factor * from;
  return {factor.real(), -factor.imag(), shift.real(), factor.imag(), factor.real(), shift.imag()};
}

// The least-squares fit of the face's landmarks to the wanted ones.
cv::Matx23d Aligning(const Image& image, const Face& face, const Landmarks& wanted) {
  const auto from = [&](std::size_t i) {
    return ComplexPoint(face.landmarks[i][0] * image.width, face.landmarks[i][1] * image.height);
  };
  const auto to = [&](std::size_t i) { return ComplexPoint(wanted[i][0], wanted[i][1]); };
  const auto count = static_cast<double>(wanted.size());
  ComplexPoint from_centre;
  ComplexPoint to_centre;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    from_centre += from(i) / count;
    to_centre += to(i) / count;
  }
  ComplexPoint covariance;
  double variance = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    covariance += std::conj(from(i) - from_centre) * (to(i) - to_centre);
    variance += std::norm(from(i) - from_centre);
  }
  return Similarity(from_centre, to_centre, variance > 0 ? covariance / variance : 1);
}

cv::Matx23d Centring(const Image& image, const Face& face, const FaceCrop& how) {
  const ComplexPoint first(face.box.x1 * image.width, face.box.y1 * image.height);
  const ComplexPoint last(face.box.x2 * image.width, face.box.y2 * image.height);
  const double side = std::max({1.0, (last - first).real(), (last - first).imag()});
  const ComplexPoint half_pixel(0.5, 0.5);  // OpenCV counts from the centre of the first pixel.
  return Similarity((first + last) / 2.0 - half_pixel,
                    ComplexPoint(how.size.width, how.size.height) / 2.0 - half_pixel,
                    how.size.width / (how.box_scale * side));
}

// A model's input for one face, as rows of RGB pixels. What lies past the image's edge is black.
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

}  // namespace

absl::StatusOr<std::vector<std::vector<float>>> FaceNetwork::Run(
    const Frame& frame, std::span<const Face> faces) const {
  std::vector<std::vector<float>> results;
  if (faces.empty()) return results;
  ASSIGN_OR_RETURN(const Image image, frame.ToImage());
  for (const Face& face : faces) {
    ASSIGN_OR_RETURN(const std::vector<float> input, CropFace(image, face, crop));
    ASSIGN_OR_RETURN(auto outputs, graph->Run({TensorView::OfImage(input.data(), crop.size)}));
    RETURN_IF_ERROR(CheckOutput(outputs, 0, {1, output_size}));
    results.push_back(std::move(outputs[0].values));
  }
  return results;
}

}  // namespace viva
