#include "model/dispatcher.h"

#include <catch2/catch_test_macros.hpp>
#include <functional>

namespace viva {
namespace {

// Reads a picture as its own index and the picture's width.
class Marker final : public ImageRunner {
 public:
  Marker(int index, std::function<void()>& meanwhile) : index_(index), meanwhile_(meanwhile) {}

  std::vector<Reading> Run(std::span<const Picture> pictures) override {
    if (meanwhile_) std::exchange(meanwhile_, nullptr)();
    std::vector<Reading> readings;
    for (const Picture& picture : pictures)
      readings.push_back({.candidates = {{.label = 100 * index_ + picture.shown.width}}});
    return readings;
  }

 private:
  int index_;
  std::function<void()>& meanwhile_;
};

struct TwoGpus {
  TwoGpus() {
    std::map<int, std::unique_ptr<ImageRunner>> runners;
    for (const int index : {1, 4}) runners[index] = std::make_unique<Marker>(index, meanwhile);
    dispatcher.emplace(std::move(runners));
  }

  std::vector<int> Run(const std::vector<std::optional<int>>& places) {
    std::vector<Picture> pictures;
    for (const std::optional<int> gpu : places)
      pictures.push_back({{.gpu = gpu}, {static_cast<int>(pictures.size()), 1}});
    std::vector<int> marks;
    for (const Reading& reading : dispatcher->Run(pictures))
      marks.push_back(reading.candidates[0].label);
    return marks;
  }

  std::function<void()> meanwhile;
  std::optional<Dispatcher> dispatcher;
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
