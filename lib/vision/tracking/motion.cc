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
constexpr double kRestingDrift = 0.15;
constexpr double kMovingDrift = 0.35;
// The change of extent in a second, and for each size travelled.
constexpr double kExtentDrift = 0.08;
constexpr double kPerspectiveDrift = 0.04;
// The speeds that things usually have, and the doubt about a speed before it is seen.
constexpr double kUsualSpeed = 1.5;
constexpr double kUnknownSpeed = 100;
// The degrees of freedom of Student's t. Boxes jump, and things turn, far more often than a normal
// distribution allows.
constexpr double kTailDegrees = 5;

double Square(double x) { return x * x; }

double StudentCost(double squared_distance, double dimensions, double degrees = kTailDegrees) {
  return (degrees + dimensions) / 2 * std::log1p(squared_distance / degrees);
}

// How unusual a velocity is, allowing for how little is known of it.
double VelocityCost(const std::array<SteadyAxis, 2>& axes, double size) {
  double distance = 0;
  double spread = 1;
  for (const SteadyAxis& axis : axes) {
    const double variance = axis.speed_variance + Square(kUsualSpeed * size);
    distance += Square(axis.speed) / variance;
    spread *= variance / Square(size);
  }
  return StudentCost(distance, 2, 2) + std::log(spread) / 2;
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

}  // namespace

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
}

void BoxMotion::Add(const BoxSighting& next, double seconds) {
  const std::array<AxisReading, 2> readings = ReadingsOf(next);
  const double drift = SpeedDrift();
  const double extent_drift = ExtentDrift(seconds);
  for (std::size_t i = 0; i < 2; ++i) {
    Extent& extent = extents_[i];
    const double growth = std::log(readings[i].extent) - extent.log;
    // A box that suddenly has another extent has lost or gained a part, which moves its centre.
    const double slip = (readings[i].extent - std::exp(extent.log)) / 2;
    axes_[i].Predict(seconds, drift);
    axes_[i].Observe(readings[i].centre, CentreVariance(readings[i], next.size()) + Square(slip));
    extent.variance += extent_drift;
    const double gain =
        extent.variance / (extent.variance + Square(kExtentNoise * readings[i].noise));
    extent = {extent.log + gain * growth, extent.variance * (1 - gain)};
  }
}

Point BoxMotion::velocity() const {
  const double usual = Square(2 * kUsualSpeed * size());
  const auto believed = [&](const SteadyAxis& axis) {
    return axis.speed * usual / (usual + axis.speed_variance);
  };
  return {believed(axes_[0]), believed(axes_[1])};
}

double BoxMotion::size() const { return std::exp((extents_[0].log + extents_[1].log) / 2); }

Box BoxMotion::Expected(double seconds) const {
  const Point moving = velocity();
  const Point centre{axes_[0].place + seconds * moving.x, axes_[1].place + seconds * moving.y};
  const Point half{std::exp(extents_[0].log) / 2, std::exp(extents_[1].log) / 2};
  return {centre.x - half.x, centre.y - half.y, centre.x + half.x, centre.y + half.y};
}

double BoxMotion::SpeedDrift() const {
  const Point moving = velocity();
  return Square(kRestingDrift * size()) +
         Square(kMovingDrift) * (Square(moving.x) + Square(moving.y));
}

double BoxMotion::ExtentDrift(double seconds) const {
  const Point moving = velocity();
  return Square(kExtentDrift) * seconds +
         Square(kPerspectiveDrift * seconds / size()) * (Square(moving.x) + Square(moving.y));
}

double BoxMotion::CostOfReaching(const BoxMotion& later, double seconds) const {
  const double scale = std::sqrt(size() * later.size());
  const double drift = (SpeedDrift() + later.SpeedDrift()) / 2;
  const double extent_drift = (ExtentDrift(seconds) + later.ExtentDrift(seconds)) / 2;
  double distance = 0;
  double extent_distance = 0;
  double spread = 1;
  std::array<SteadyAxis, 2> joined = axes_;
  for (std::size_t i = 0; i < 2; ++i) {
    SteadyAxis& ours = joined[i];
    const SteadyAxis& theirs = later.axes_[i];
    ours.Predict(seconds, drift);
    const double slip = (std::exp(extents_[i].log) - std::exp(later.extents_[i].log)) / 2;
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
    extent_distance += Square(extents_[i].log - later.extents_[i].log) / variance;
  }
  // One thing has one velocity to account for, where two things have two.
  const double velocities =
      VelocityCost(joined, scale) - VelocityCost(axes_, scale) - VelocityCost(later.axes_, scale);
  return StudentCost(distance, 4) + std::log(spread) / 2 + velocities +
         StudentCost(extent_distance, 2);
}

}  // namespace viva
