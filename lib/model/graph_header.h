#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

// What a graph's file says of itself. The functions that read it throw on a bad file.

namespace viva {

struct GraphHeader {
  // As Ultralytics writes them: "names", "imgsz", "task". A value that is no text is in its
  // notation.
  std::map<std::string, std::string> metadata;
  // These are empty for TorchScript. A side that may vary is 0.
  std::string input;
  std::vector<std::int64_t> input_shape;
  std::vector<std::int64_t> output_shape;
};

GraphHeader ReadOnnxHeader(const std::filesystem::path& file);
GraphHeader ReadTorchScriptHeader(const std::filesystem::path& file);

}  // namespace viva
