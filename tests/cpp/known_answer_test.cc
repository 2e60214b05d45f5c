#include "model/backends/known_answer.h"

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <stdexcept>

#include "core/status.h"

// A graph on the CPU stands in for one on a GPU, with the faults that a GPU might have.

namespace viva {
namespace {

using Spoil = std::function<void(std::vector<Prediction>&)>;

struct SpoiledGraph final : Graph {
  absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const TensorView> inputs) const override {
    return cpu->Run(inputs);
  }

  absl::StatusOr<std::vector<Prediction>> Predict(std::span<const Picture> pictures,
                                                  const Pipeline& pipeline) const override {
    Pipeline used = pipeline;
    used.preprocessing.filter = filter;
    return Catching(kFunctionError, [&] {
      absl::StatusOr<std::vector<Prediction>> predictions = cpu->Predict(pictures, used);
      spoil(predictions.value());
      return predictions;
    });
  }

  GraphPtr cpu;
  Spoil spoil;
  Filter filter = Filter::kBilinear;
};

bool PassesWith(const Spoil& spoil, Filter filter = Filter::kBilinear) {
  const auto load = [&](const GraphFile& file) -> absl::StatusOr<GraphPtr> {
    auto graph = std::make_shared<SpoiledGraph>();
    ASSIGN_OR_RETURN(graph->cpu, LoadGraph(file));
    graph->spoil = spoil;
    graph->filter = filter;
    return graph;
  };
  return RunKnownAnswerTest(load).ok();
}

Spoil Scaling(float factor) {
  return [factor](std::vector<Prediction>& predictions) {
    for (float& value : predictions.back().vector) value *= factor;
  };
}

TEST_CASE("the known-answer test passes a device that only rounds differently") {
  CHECK(RunKnownAnswerTest([](const GraphFile& file) { return LoadGraph(file); }) ==
        absl::OkStatus());
  CHECK(PassesWith(Scaling(1.002F)));
}

TEST_CASE("the known-answer test fails a device that computes wrongly, or not at all") {
  for (const float factor : {0.0F, 1.03F, NAN}) CHECK_FALSE(PassesWith(Scaling(factor)));
  CHECK_FALSE(PassesWith([](auto& predictions) { std::swap(predictions[0], predictions[1]); }));
  CHECK_FALSE(PassesWith([](auto& predictions) { predictions.pop_back(); }));
  CHECK_FALSE(PassesWith([](auto&) { throw std::runtime_error("no kernel image is available"); }));
  CHECK_FALSE(PassesWith(Scaling(1), Filter::kBicubic));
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
