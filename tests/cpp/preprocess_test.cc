#include "model/preprocess.h"

#include <catch2/catch_test_macros.hpp>

namespace viva {
namespace {

// The expected sizes are those that transformers and torchvision give.
TEST_CASE("Inputs have the sizes that the models' own libraries choose") {
  const Preprocessing detr{.short_side = 480, .max_long_side = 800};
  CHECK(detr.InputSize({768, 576}) == Size{640, 480});
  CHECK(detr.InputSize({1280, 720}) == Size{800, 450});
  CHECK(detr.InputSize({272, 640}) == Size{340, 800});
  CHECK(detr.InputSize({16384, 1}) == Size{800, 1});

  const Preprocessing resnet{.short_side = 235, .crop = {224, 224}};
  CHECK(resnet.Resized({640, 272}) == Size{552, 235});
  CHECK(resnet.Visible({640, 272}) == Box{164.0 / 552, 6.0 / 235, 388.0 / 552, 230.0 / 235});
}

TEST_CASE("A flat picture stays flat, at any size and orientation") {
  const Preprocessing how{.short_side = 9, .crop = {8, 7}, .filter = Filter::kBicubic};
  for (const Size size : {Size{1, 1}, Size{2, 301}, Size{9, 9}, Size{1000, 3}, Size{641, 479}}) {
    const std::vector<std::uint8_t> samples(static_cast<std::size_t>(size.width) * size.height, 51);
    const Planes::Plane luma{samples.data(), size.width, size.width, size.height};
    const Planes::Plane chroma{samples.data(),        size.width, (size.width + 1) / 2,
                               (size.height + 1) / 2, 2,          2};
    for (int turn = 0; turn < 8; ++turn) {
      Planes planes{.planes = {luma, chroma, chroma},
                    .orientation = {turn >= 4, turn % 4 >= 2, turn % 2 == 1}};
      for (int c = 0; c < 3; ++c) planes.to_rgb[c][c] = 1.0F / 255;
      std::vector<float> tensor(std::size_t{3} * 8 * 7);
      Preprocess({planes, turn >= 4 ? Size{size.height, size.width} : size}, how, tensor);
      CHECK(
          std::ranges::all_of(tensor, [](float value) { return std::abs(value - 0.2F) < 1e-6F; }));
    }
  }
}

}  // namespace
}  // namespace viva
