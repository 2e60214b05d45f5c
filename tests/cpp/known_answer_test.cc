#include "model/known_answer.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <stdexcept>

#include "core/status.h"

// The CPU's runner stands in for a GPU's, with the faults that a GPU might have.

namespace viva {
namespace {

using Spoil = std::function<void(std::vector<Reading>&)>;

class SpoiledRunner final : public ImageRunner {
 public:
  SpoiledRunner(const Spec& spec, Spoil spoil) : cpu_(LoadOnCpu(spec)), spoil_(std::move(spoil)) {}

  std::vector<Reading> Run(std::span<const Picture> pictures) override {
    std::vector<Reading> readings = cpu_->Run(pictures);
    spoil_(readings);
    return readings;
  }

 private:
  std::unique_ptr<ImageRunner> cpu_;
  Spoil spoil_;
};

bool PassesWith(const Spoil& spoil) {
  return RunKnownAnswerTest([&](const ImageRunner::Spec& spec) {
           return std::make_unique<SpoiledRunner>(spec, spoil);
         })
      .ok();
}

Spoil Scaling(float factor) {
  return [factor](std::vector<Reading>& readings) {
    for (float& value : readings.back().vector) value *= factor;
  };
}

TEST_CASE("the known-answer test passes a device that only rounds differently") {
  CHECK(RunKnownAnswerTest(LoadOnCpu) == absl::OkStatus());
  CHECK(PassesWith(Scaling(1.002F)));
}

TEST_CASE("the known-answer test fails a device that computes wrongly, or not at all") {
  for (const float factor : {0.0F, 1.03F, NAN}) CHECK_FALSE(PassesWith(Scaling(factor)));
  CHECK_FALSE(PassesWith([](auto& readings) { std::swap(readings[0], readings[1]); }));
  CHECK_FALSE(PassesWith([](auto& readings) { readings.pop_back(); }));
  CHECK_FALSE(PassesWith([](auto&) { throw std::runtime_error("no kernel image is available"); }));
  CHECK_FALSE(RunKnownAnswerTest([](ImageRunner::Spec spec) {
                spec.preprocessing.filter = Filter::kBicubic;
                return LoadOnCpu(spec);
              }).ok());
}

class NumberedGpu final : public Gpu {
 public:
  explicit NumberedGpu(int index) : index_(index) {}

  int index() const override { return index_; }
  absl::Status Enter(absl::FunctionRef<void()> /*body*/) const override { return Stopped(); }
  absl::StatusOr<Image> ToImage(const Frame& /*frame*/) const override { return Stopped(); }

 private:
  int index_;
};

TEST_CASE("a GPU that fails its test is left out, and the log says why") {
  std::vector<std::string> log;
  const Gpus kept = KeepPassing(
      {std::make_shared<NumberedGpu>(0), std::make_shared<NumberedGpu>(1)},
      [](const Gpu& gpu) { return gpu.index() == 0 ? FunctionError("too old") : absl::OkStatus(); },
      [&](std::string_view line) { log.emplace_back(line); });
  REQUIRE(kept.size() == 1);
  CHECK(kept[0]->index() == 1);
  CHECK(log == std::vector<std::string>{"GPU 0 is not used, since it failed a test: too old"});
}

}  // namespace
}  // namespace viva
