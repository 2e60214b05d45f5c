#include "model/backends/dispatcher.h"

#include <catch2/catch_test_macros.hpp>
#include <functional>

namespace viva {
namespace {

struct TwoGpus {
  // Labels each picture with 100 times the index of the GPU that ran it, plus its place.
  std::vector<int> Run(const std::vector<std::optional<int>>& places) {
    std::vector<Picture> pictures;
    for (const std::optional<int> gpu : places)
      pictures.push_back({{.gpu = gpu}, {static_cast<int>(pictures.size()), 1}});
    const auto predict = [&](int gpu, std::span<const Picture> batch) {
      if (meanwhile) std::exchange(meanwhile, nullptr)();
      std::vector<Prediction> predictions;
      for (const Picture& picture : batch)
        predictions.push_back({.candidates = {{.label = 100 * gpu + picture.shown.width}}});
      return predictions;
    };
    std::vector<int> marks;
    for (const Prediction& prediction : dispatcher.Run(pictures, predict))
      marks.push_back(prediction.candidates[0].label);
    return marks;
  }

  std::function<void()> meanwhile;
  Dispatcher dispatcher{std::vector{1, 4}};
};

TEST_CASE_METHOD(TwoGpus, "pictures run on the GPU that holds them, and keep their order") {
  CHECK(Run({4, 4, 1, std::nullopt, 4}) == std::vector{400, 401, 102, 103, 404});
}

TEST_CASE_METHOD(TwoGpus, "pictures on the host go to the GPU that is least busy") {
  meanwhile = [&] { CHECK(Run({std::nullopt}) == std::vector{400}); };
  CHECK(Run({1}) == std::vector{100});

  meanwhile = [] { throw std::runtime_error("out of memory"); };
  CHECK_THROWS(Run({1}));
  CHECK(Run({std::nullopt}) == std::vector{100});
}

}  // namespace
}  // namespace viva
