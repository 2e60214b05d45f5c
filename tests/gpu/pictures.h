#pragma once

#include <ATen/ATen.h>

#include <memory>
#include <vector>

#include "model/pipeline.h"

// What the GPU's tests and its benchmark share.

namespace viva {

inline const at::Device kGpu(at::kCUDA, 0);

inline constexpr std::array<float, 3> kMean = {0.485F, 0.456F, 0.406F};
inline constexpr std::array<float, 3> kDeviation = {0.229F, 0.224F, 0.225F};
inline constexpr Preprocessing kForResNet = {.short_side = 235,
                                             .crop = {224, 224},
                                             .filter = Filter::kBicubic,
                                             .mean = kMean,
                                             .deviation = kDeviation};
inline constexpr Preprocessing kForDetr = {
    .short_side = 480, .max_long_side = 800, .mean = kMean, .deviation = kDeviation};

struct Layout {
  const char* name;
  int depth;
  int shift;
  int step_x;
  int step_y;
  int interleave;  // 2 for both chroma planes in one, 3 for all three.
};

inline constexpr Layout kI420 = {"I420", 8, 0, 2, 2, 1};
inline constexpr Layout kNv12 = {"NV12", 8, 0, 2, 2, 2};
inline constexpr Layout kP010 = {"P010", 10, 6, 2, 2, 2};

// A picture, and the tensors that hold its planes: [rows, padded columns, interleave].
struct Surface {
  Picture picture;
  std::vector<at::Tensor> tensors;

  Surface CopyTo(at::Device device) const {
    Surface copy = *this;
    copy.picture.planes.gpu = device.is_cuda() ? std::optional<int>(device.index()) : std::nullopt;
    for (at::Tensor& tensor : copy.tensors) tensor = tensor.clone().to(device);
    copy.PointAtTensors();
    return copy;
  }

  void PointAtTensors() {
    int plane = 0;
    for (const at::Tensor& tensor : tensors) {
      for (int i = 0; i < tensor.size(2); ++i) {
        picture.planes.planes[plane++].data =
            static_cast<const std::uint8_t*>(tensor.const_data_ptr()) + i * tensor.element_size();
      }
    }
  }
};

// Blotches under noise, from LibTorch's seeded generator. Rows are padded, as a decoder's are.
inline Surface MakeSurface(const Layout& layout, Size stored, Orientation orientation = {},
                           YuvEncoding encoding = {}) {
  encoding.depth = layout.depth;
  encoding.shift = layout.shift;
  Surface surface{{{.sample_bytes = layout.depth > 8 ? 2 : 1,
                    .to_rgb = encoding.ToRgb(),
                    .orientation = orientation},
                   orientation.transpose ? Size{stored.height, stored.width} : stored}};
  for (int plane = 0; plane < 3;) {
    const int interleave = plane == 0 && layout.interleave == 2 ? 1 : layout.interleave;
    const int step_x = plane == 0 ? 1 : layout.step_x;
    const int step_y = plane == 0 ? 1 : layout.step_y;
    const int width = (stored.width + step_x - 1) / step_x;
    const int height = (stored.height + step_y - 1) / step_y;
    const int padded = width / 64 * 64 + 64;
    const at::Tensor blotches =
        at::upsample_bilinear2d(at::rand({1, interleave, 5, 5}), {height, padded}, false)[0];
    const at::Tensor levels =
        ((0.75 * blotches + 0.25 * at::rand_like(blotches)) * ((1 << layout.depth) - 1)).round();
    const at::Tensor& tensor =
        surface.tensors.emplace_back((levels.permute({1, 2, 0}) * (1 << layout.shift))
                                         .to(layout.depth > 8 ? at::kUInt16 : at::kByte)
                                         .contiguous());
    for (int i = 0; i < interleave; ++i) {
      surface.picture.planes.planes[plane++] = {
          nullptr,   tensor.stride(0) * tensor.element_size(), width, height, step_x, step_y,
          interleave};
    }
  }
  surface.PointAtTensors();
  return surface;
}

inline std::vector<Surface> MakeSurfaces(int count, const Layout& layout, Size stored) {
  std::vector<Surface> surfaces;
  for (int i = 0; i < count; ++i) surfaces.push_back(MakeSurface(layout, stored));
  return surfaces;
}

inline std::vector<Picture> PicturesOf(const std::vector<Surface>& surfaces) {
  std::vector<Picture> pictures;
  for (const Surface& surface : surfaces) pictures.push_back(surface.picture);
  return pictures;
}

// How far two inputs lie apart, element by element, in levels of 8-bit RGB.
inline at::Tensor LevelsApart(const at::Tensor& a, const at::Tensor& b, const Preprocessing& how) {
  return (a.cpu() - b.cpu()).abs() * at::tensor(at::ArrayRef<float>(how.deviation)) * 255;
}

}  // namespace viva
