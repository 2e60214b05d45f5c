#pragma once

#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <mutex>
#include <opencv2/core.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <vector>

#include "absl/strings/ascii.h"
#include "core/one_thread.h"
#include "core/status.h"
#include "viva/value.h"

// How this layer uses OpenCV.

namespace viva {

// It shares the pixels.
inline cv::Mat MatOf(const Image& image) {
  return {image.height, image.width, CV_8UC3, image.rgb.get()};
}

// Runs `body` on this thread alone and in silence, and returns what it throws as an error.
template <typename Body>
auto WithOpenCv(const Body& body) {
  // OpenCV has one log level for the whole process.
  [[maybe_unused]] static const auto kLevelBefore =
      cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  const OneThread one_thread;
  return Catching(kFunctionError, [&]() -> decltype(body()) {
    try {
      return body();
    } catch (const cv::Exception& error) {
      return FunctionError("OpenCV: ", absl::StripAsciiWhitespace(error.err));
    }
  });
}

// A network of OpenCV's holds the state of its run, so each thread that uses one at the same time
// gets a copy. All are made from one reading of the file. Thread-safe.
template <typename Network>
class NetworkPool {
 public:
  using Make = std::function<Network(const std::vector<uchar>& graph)>;

  // Makes the first copy, so that a bad graph fails here.
  static absl::StatusOr<std::unique_ptr<NetworkPool>> Load(const std::filesystem::path& file,
                                                           Make make) {
    auto pool = std::make_unique<NetworkPool>();
    pool->make_ = std::move(make);
    const absl::Status status = WithOpenCv([&] {
      pool->graph_.resize(std::filesystem::file_size(file));
      std::ifstream(file, std::ios::binary)
          .read(reinterpret_cast<char*>(pool->graph_.data()), std::ssize(pool->graph_));
      pool->idle_.push_back(pool->make_(pool->graph_));
      return absl::OkStatus();
    });
    RETURN_IF_ERROR(Prefixed(status, "cannot load the graph ", file.string(), ": "));
    return pool;
  }

  // Runs `body(network)` as WithOpenCv does. A copy that throws is not used again.
  auto Use(const auto& body) {
    return WithOpenCv([&] {
      Network network = Borrow();
      auto result = body(network);
      const std::scoped_lock lock(mutex_);
      idle_.push_back(std::move(network));
      return result;
    });
  }

 private:
  Network Borrow() {
    std::unique_lock lock(mutex_);
    if (idle_.empty()) {
      lock.unlock();
      return make_(graph_);
    }
    Network network = std::move(idle_.back());
    idle_.pop_back();
    return network;
  }

  std::vector<uchar> graph_;
  Make make_;
  std::mutex mutex_;
  std::vector<Network> idle_;
};

}  // namespace viva
