#include "model/backends/known_answer.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <vector>

#include "core/status.h"
#include "model/backends/libtorch.h"

namespace viva {
namespace {

constexpr int kTestOutputs = 64;
// As a share of the largest output. A GPU's convolutions use TF32, which is good to about 0.1%.
constexpr float kTestTolerance = 0.01F;

// A 4:2:0 picture with edges and slopes in every plane. `seed` makes it another.
Picture TestPicture(int seed, bool interleaved) {
  constexpr int kWidth = 96;
  constexpr int kHeight = 64;
  constexpr int kLuma = kWidth * kHeight;
  const auto bytes = std::make_shared<std::vector<std::uint8_t>>(kLuma * 3 / 2);
  for (int i = 0; i < std::ssize(*bytes); ++i) {
    const int x = i % kWidth;
    const int y = i / kWidth;
    (*bytes)[i] = 32 + (x * (3 + seed) + y * y / 4 + (x / 12 + y / 8) % 2 * 80) % 192;
  }
  Planes::Plane u{
      bytes->data() + kLuma, interleaved ? kWidth : kWidth / 2, kWidth / 2, kHeight / 2, 2, 2,
      interleaved ? 2 : 1};
  Planes::Plane v = u;
  v.data += interleaved ? 1 : kLuma / 4;
  return {{.planes = {{{bytes->data(), kWidth, kWidth, kHeight}, u, v}},
           .to_rgb = YuvEncoding().ToRgb(),
           .owner = bytes},
          {kWidth, kHeight}};
}

bool AgreesWith(const std::vector<float>& given, const std::vector<float>& known) {
  float largest = 0;
  for (const float value : known) largest = std::max(largest, std::abs(value));
  return std::ranges::equal(
      given, known, [&](float a, float b) { return std::abs(a - b) <= kTestTolerance * largest; });
}

}  // namespace

absl::Status RunKnownAnswerTest(
    const std::function<absl::StatusOr<GraphPtr>(const GraphFile& file)>& load) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::tmpfile(), std::fclose);
  if (!file) return FunctionError("there is no temporary folder to write the test's network to");
  const GraphFile network{absl::StrCat("/dev/fd/", fileno(file.get()))};
  ASSIGN_OR_RETURN(const LibTorch* torch, LoadLibTorch());
  RETURN_IF_ERROR(torch->SaveTestNetwork(network.path, kTestOutputs));
  const Pipeline pipeline{{.stretch = {16, 16}, .mean = {0.5, 0.5, 0.5}},
                          {.kind = Readout::Kind::kVector, .width = kTestOutputs}};
  const std::vector<Picture> pictures = {TestPicture(0, false), TestPicture(1, false),
                                         TestPicture(2, true)};
  ASSIGN_OR_RETURN(const GraphPtr reference, LoadGraph(network));
  ASSIGN_OR_RETURN(const auto known, reference->Predict(pictures, pipeline));
  ASSIGN_OR_RETURN(const GraphPtr tested, load(network));
  ASSIGN_OR_RETURN(const auto given, tested->Predict(pictures, pipeline));
  return std::ranges::equal(given, known, AgreesWith, &Prediction::vector, &Prediction::vector)
             ? absl::OkStatus()
             : FunctionError("it gives other answers than the CPU");
}

Gpus KeepPassing(Gpus gpus, const std::function<absl::Status(const Gpu&)>& test,
                 const std::function<void(std::string_view)>& report) {
  std::erase_if(gpus, [&](const std::shared_ptr<const Gpu>& gpu) {
    const absl::Status outcome = test(*gpu);
    if (!outcome.ok())
      report(absl::StrCat("GPU ", gpu->index(),
                          " is not used, since it failed a test: ", outcome.message()));
    return !outcome.ok();
  });
  return gpus;
}

}  // namespace viva
