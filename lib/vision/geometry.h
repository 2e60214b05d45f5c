#pragma once

#include <opencv2/imgproc.hpp>

// OpenCV 5 moved the functions on contours and shapes to a module of their own.
#if CV_VERSION_MAJOR >= 5
#include <opencv2/geometry/2d.hpp>  // IWYU pragma: export
#endif
