#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "vision/shots/boundaries.h"

namespace viva {

// A frame's signal, unpacked. Levels run from 0 to 255.
struct View {
  using Cells = std::array<float, ShotSignal::kCells>;

  // Whether it is of one colour, as black between two scenes is.
  bool IsBlank() const { return contrast < 0.75F && detail < 0.15F; }

  Cells cells{};
  float brightness = 0;
  float contrast = 0;  // The mean distance of the cells from the brightness.
  float detail = 0;    // The median strength of the edges.
  float energy = 0;    // The mean square of the finest edges, in a unit of its own.
  float blue = 0;
  float red = 0;
  // The unexplained change since the frame before, from 0 to about 1 between unrelated pictures.
  float change = 0;
  float step = 0;  // The ViewDistance from the frame before.
  // Whether this frame or the one before could not be decoded. Such a frame has the last view.
  bool is_damaged = false;
};

// How far apart two views are, cell by cell and in colour.
float ViewDistance(const View& a, const View& b);
// The same, wherever in the picture the cells lie. It is small in a pan.
float ToneDistance(const View& a, const View& b);
// How well one view is the other in another light, up to 1. Cells that stay the same do not count,
// since they may be bars or a banner.
float LikenessInOtherLight(const View& a, const View& b);

// The views of consecutive frames. A place beyond either end stands for the frame at that end.
class Views {
 public:
  // Requires a frame that has a signal.
  Views(ShotSignals signals, double fps);

  // How many frames are shown in this time, at a rate no lower than that of slow cameras.
  static int FramesIn(double seconds, double fps);
  int FramesIn(double seconds) const { return FramesIn(seconds, fps_); }

  int size() const { return static_cast<int>(views_.size()); }
  double fps() const { return fps_; }
  const View& operator[](int place) const { return views_[std::clamp(place, 0, size() - 1)]; }
  float Distance(int a, int b) const { return ViewDistance((*this)[a], (*this)[b]); }
  // A distance of this size tells the two views apart, however dark or pale they are.
  float Scale(int a, int b) const { return ((*this)[a].contrast + (*this)[b].contrast) / 2 + 1; }

 private:
  std::vector<View> views_;
  double fps_;
};

}  // namespace viva
