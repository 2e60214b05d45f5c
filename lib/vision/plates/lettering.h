#pragma once

#include <optional>
#include <span>
#include <string>

#include "vision/opencv.h"
#include "vision/text_reader.h"

// Where the characters of a line of text stand, and their colours. Callers use WithOpenCv.

namespace viva {

// A turned rectangle in the pixels of an image.
struct TurnedBox {
  static TurnedBox Of(const TextRegion& region, cv::Size image);

  cv::Point2f down() const { return {-along.y, along.x}; }
  // The point `x` along the box and `y` down it from its corner, and the reverse.
  cv::Point2f At(float x, float y) const { return corner + x * along + y * down(); }
  cv::Point2f PlaceOf(cv::Point2f point) const;
  // A rectangle that is given by places in this one, and the reverse, which bounds `other`.
  TurnedBox Part(cv::Rect2f part) const;
  cv::Rect2f PlaceOf(const TurnedBox& other) const;
  TurnedBox Grown(float sideways, float upwards) const;
  TextRegion ToRegion(cv::Size image) const;

  // The box upright, as CV_32FC3 with `zoom` pixels to one of the image.
  cv::Mat Cut(const cv::Mat& image, float zoom) const;

  cv::Point2f corner;  // The top left.
  cv::Point2f along;   // The direction of the top edge, of length 1.
  float width = 0;
  float height = 0;
};

struct PlateLettering {
  bool is_dark_on_light() const { return cv::sum(ink)[0] < cv::sum(ground)[0]; }

  std::string text;  // With a space for each mark that is no character, such as a coat of arms.
  TurnedBox box;     // Close around the characters.
  float character_height = 0;
  float pitch = 0;  // From one character to the next, in their heights.
  cv::Vec3f ink;
  cv::Vec3f ground;
  double score = 0;        // The mean of the characters' scores.
  double least_score = 0;  // Of any character.
};

// Measures the characters that were read in `region`, and drops those that are something else: an
// emblem, a bolt, or the letters of a country's band. None if no character is left.
std::optional<PlateLettering> MeasureLettering(const cv::Mat& image, const TurnedBox& region,
                                               std::span<const ReadCharacter> characters);

}  // namespace viva
