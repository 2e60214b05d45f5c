#pragma once

#include "vision/plates/lettering.h"

namespace viva {

// The piece of metal that some lettering is on, as far as its edges can be seen. A model's badge, a
// caption and the name on a van have none close around them.
struct PlatePanel {
  TurnedBox box;
  bool has_top_and_bottom = false;
  int ends = 0;             // How many of its left and right edges were found.
  bool has_band = false;    // The blue band of a country is at its left.
  bool is_cut_off = false;  // The lettering may go on beyond the picture.
};

// `is_roomy` looks for the edges further out than real plates mostly have them. Callers use
// WithOpenCv.
PlatePanel FindPanel(const cv::Mat& image, const PlateLettering& lettering, bool is_roomy);

}  // namespace viva
