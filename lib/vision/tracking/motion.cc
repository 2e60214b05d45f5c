#include "vision/tracking/motion.h"

#include <algorithm>
#include <cmath>

namespace viva {
namespace {

// Standard deviations, in sizes of the box. A detector's error in the centre and in the extent:
constexpr double kCentreNoise = 0.06;
constexpr double kExtentNoise = 0.1;
constexpr double kClippedNoise = 3;  // How many times more, where the frame's edge cuts the box.
// The change of velocity in a second: of a thing at rest, and as a share of its speed.
constexpr double kRestingDrift = 0.2;
constexpr double kMovingDrift = 0.35;
// The change of extent in a second, and for each size travelled.
constexpr double kExtentDrift = 0.08;
constexpr double kPerspectiveDrift = 0.04;
// The growth of a thing for each size that it travels, and its change in a second.
constexpr double kUsualGrowth = 0.1;
constexpr double kGrowthDrift = 0.05;
// The share of things that stand still, their speed, the speed of the others, and the doubt about a
// speed before it is seen.
constexpr double kRestingShare = 0.3;
constexpr double kRestingSpeed = 0.1;
constexpr double kUsualSpeed = 1.5;
constexpr double kUnknownSpeed = 100;
// The degrees of freedom of Student's t. Boxes jump, and things turn, far more often than a normal
// distribution allows.
constexpr double kPlaceDegrees = 5;
constexpr double kExtentDegrees = 8;

double Square(double x) { return x * x; }

double StudentCost(double squared_distance, double dimensions, double degrees) {
  return (degrees + dimensions) / 2 * std::log1p(squared_distance / degrees);
}

// How unusual a velocity is, allowing for how little is known of it.
double VelocityCost(const std::array<SteadyAxis, 2>& axes, double size) {
  const auto density = [&](double usual) {
    const double x = axes[0].speed_variance + Square(usual * size);
    const double y = axes[1].speed_variance + Square(usual * size);
    const double distance = Square(axes[0].speed) / x + Square(axes[1].speed) / y;
    return Square(size / (1 + distance / 2)) / std::sqrt(x * y);
  };
  return -std::log(std::lerp(density(kUsualSpeed), density(kRestingSpeed), kRestingShare));
}

// How many times larger a thing that nears the camera at a steady speed will look. Its speed on the
// screen grows with the square of that.
double Magnification(double growth, double seconds) {
  return 1 / (1 - std::clamp(growth * seconds, -1.0, 0.4));
}

void PredictInPerspective(SteadyAxis& axis, double seconds, double drift, double magnification) {
  axis.ScaleSpeed(magnification);
  axis.Predict(seconds, drift);
  axis.ScaleSpeed(magnification);
}

struct AxisReading {
  double centre, extent, noise;
};

std::array<AxisReading, 2> ReadingsOf(const BoxSighting& seen) {
  const double noise = (seen.is_confident ? 1 : 1.5) * (1 + seen.overlap);
  return {{{seen.centre().x, seen.width(), noise * (seen.is_clipped_x ? kClippedNoise : 1)},
           {seen.centre().y, seen.height(), noise * (seen.is_clipped_y ? kClippedNoise : 1)}}};
}

double CentreVariance(const AxisReading& reading, double size) {
  return Square(kCentreNoise * reading.noise * (reading.extent + size) / 2);
}

double ScaleVariance(const std::array<AxisReading, 2>& readings) {
  return Square(kExtentNoise) * (Square(readings[0].noise) + Square(readings[1].noise)) / 4;
}

}  // namespace

void SteadyAxis::ScaleSpeed(double factor) {
  speed *= factor;
  covariance *= factor;
  speed_variance *= factor * factor;
}

void SteadyAxis::Revise(double seconds, const SteadyAxis& predicted, const SteadyAxis& smoothed) {
  const double determinant =
      predicted.place_variance * predicted.speed_variance - Square(predicted.covariance);
  if (!(determinant > 0)) return;
  const double place_gap = smoothed.place - predicted.place;
  const double speed_gap = smoothed.speed - predicted.speed;
  const double by_place =
      (predicted.speed_variance * place_gap - predicted.covariance * speed_gap) / determinant;
  const double by_speed =
      (predicted.place_variance * speed_gap - predicted.covariance * place_gap) / determinant +
      seconds * by_place;
  place += place_variance * by_place + covariance * by_speed;
  speed += covariance * by_place + speed_variance * by_speed;
}

void SteadyAxis::Predict(double seconds, double drift) {
  place += seconds * speed;
  place_variance += seconds * (2 * covariance + seconds * (speed_variance + seconds * drift / 3));
  covariance += seconds * (speed_variance + seconds * drift / 2);
  speed_variance += seconds * drift;
}

void SteadyAxis::Observe(double seen, double variance) {
  const double total = place_variance + variance;
  const double surprise = (seen - place) / total;
  place += place_variance * surprise;
  speed += covariance * surprise;
  speed_variance -= Square(covariance) / total;
  covariance *= variance / total;
  place_variance *= variance / total;
}

BoxMotion::BoxMotion(const BoxSighting& first) {
  const std::array<AxisReading, 2> readings = ReadingsOf(first);
  for (std::size_t i = 0; i < 2; ++i) {
    axes_[i] = {.place = readings[i].centre,
                .place_variance = CentreVariance(readings[i], first.size()),
                .speed_variance = Square(kUnknownSpeed * first.size())};
    extents_[i] = {std::log(readings[i].extent), Square(kExtentNoise * readings[i].noise)};
  }
  scale_ = {.place = (extents_[0].log + extents_[1].log) / 2,
            .place_variance = ScaleVariance(readings),
            .speed_variance = Square(kUnknownSpeed)};
  Summarise();
}

void BoxMotion::Add(const BoxSighting& next, double seconds) {
  const std::array<AxisReading, 2> readings = ReadingsOf(next);
  const double magnification = Magnification(growth_, seconds);
  const double grown = std::log(magnification);
  double scale = 0;
  for (std::size_t i = 0; i < 2; ++i) {
    // A box that suddenly has another extent has lost or gained a part, which moves its centre.
    const double slip = (readings[i].extent - lengths_[i] * magnification) / 2;
    PredictInPerspective(axes_[i], seconds, SpeedDrift(), magnification);
    axes_[i].Observe(readings[i].centre, CentreVariance(readings[i], next.size()) + Square(slip));

    const double seen = std::log(readings[i].extent);
    const double variance = extents_[i].variance + ExtentDrift(seconds);
    const double gain = variance / (variance + Square(kExtentNoise * readings[i].noise));
    extents_[i] = {std::lerp(extents_[i].log + grown, seen, gain), variance * (1 - gain)};
    scale += seen / 2;
  }
  scale_.Predict(seconds, Square(kGrowthDrift * (1 + pace_)));
  scale_.Observe(scale, ScaleVariance(readings));
  Summarise();
}

void BoxMotion::Summarise() {
  const auto believed = [](const SteadyAxis& axis, double usual) {
    return axis.speed * Square(usual) / (Square(usual) + axis.speed_variance);
  };
  lengths_ = {std::exp(extents_[0].log), std::exp(extents_[1].log)};
  size_ = std::sqrt(lengths_[0] * lengths_[1]);
  const double fast = 2 * kUsualSpeed * size_;
  velocity_ = {believed(axes_[0], fast), believed(axes_[1], fast)};
  pace_ = std::sqrt(Square(velocity_.x) + Square(velocity_.y)) / size_;
  growth_ = believed(scale_, kUsualGrowth * pace_);
  velocity_cost_ = VelocityCost(axes_, size_);
}

Box BoxMotion::Expected(double seconds) const {
  const double magnification = Magnification(growth_, seconds);
  const Point centre{axes_[0].place + seconds * magnification * velocity_.x,
                     axes_[1].place + seconds * magnification * velocity_.y};
  const Point half{lengths_[0] * magnification / 2, lengths_[1] * magnification / 2};
  return {centre.x - half.x, centre.y - half.y, centre.x + half.x, centre.y + half.y};
}

double BoxMotion::SpeedDrift() const {
  return Square(size_) * (Square(kRestingDrift) + Square(kMovingDrift * pace_));
}

double BoxMotion::ExtentDrift(double seconds) const {
  return Square(kExtentDrift) * seconds + Square(kPerspectiveDrift * pace_ * seconds);
}

double BoxMotion::CostOfReaching(const BoxMotion& later, double seconds) const {
  const double scale = std::sqrt(size_ * later.size_);
  const double growth =
      std::lerp(growth_, -later.growth_,
                scale_.speed_variance / (scale_.speed_variance + later.scale_.speed_variance));
  const double magnification = Magnification(growth, seconds);
  const double grown = std::log(magnification);
  const double drift = (SpeedDrift() + later.SpeedDrift()) / 2;
  const double extent_drift = (ExtentDrift(seconds) + later.ExtentDrift(seconds)) / 2;
  double distance = 0;
  double extent_distance = 0;
  double spread = 1;
  std::array<SteadyAxis, 2> joined = axes_;
  for (std::size_t i = 0; i < 2; ++i) {
    SteadyAxis& ours = joined[i];
    const SteadyAxis& theirs = later.axes_[i];
    PredictInPerspective(ours, seconds, drift, magnification);
    const double slip = (lengths_[i] * magnification - later.lengths_[i]) / 2;
    const double place_gap = theirs.place - ours.place;
    const double speed_gap = -theirs.speed - ours.speed;
    const double places = ours.place_variance + theirs.place_variance + Square(slip) / 2;
    const double both = ours.covariance - theirs.covariance;
    const double speeds = ours.speed_variance + theirs.speed_variance;
    const double determinant = places * speeds - Square(both);
    const auto weighed = [&](double place, double speed, double place_to, double speed_to) {
      return (place * (speeds * place_to - both * speed_to) +
              speed * (places * speed_to - both * place_to)) /
             determinant;
    };
    distance += weighed(place_gap, speed_gap, place_gap, speed_gap);
    spread *= determinant / Square(2 * kCentreNoise * Square(scale));
    ours.speed += weighed(ours.covariance, ours.speed_variance, place_gap, speed_gap);
    ours.speed_variance -=
        weighed(ours.covariance, ours.speed_variance, ours.covariance, ours.speed_variance);

    const double variance =
        extents_[i].variance + later.extents_[i].variance + extent_drift + Square(kExtentNoise);
    extent_distance += Square(extents_[i].log + grown - later.extents_[i].log) / variance;
  }
  // One thing has one velocity to account for, where two things have two.
  const double velocities = VelocityCost(joined, scale) - velocity_cost_ - later.velocity_cost_;
  return StudentCost(distance, 4, kPlaceDegrees) + std::log(spread) / 2 + velocities +
         StudentCost(extent_distance, 2, kExtentDegrees);
}

}  // namespace viva
