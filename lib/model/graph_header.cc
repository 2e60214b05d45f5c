#include "model/graph_header.h"

#include <caffe2/serialize/inline_container.h>

#include <fstream>
#include <set>

#include "model/manifest.h"

namespace viva {
namespace {

// The fields of one Protocol Buffers message, which onnx.proto numbers.
class ProtoMessage {
 public:
  explicit ProtoMessage(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::uint64_t key = TakeVarint(bytes);
      const std::uint64_t wire = key % 8;
      if (wire == 0) {
        numbers_[key / 8] = static_cast<std::int64_t>(TakeVarint(bytes));
        continue;
      }
      const std::uint64_t size = wire == 2 ? TakeVarint(bytes) : wire == 1 ? 8 : 4;
      Require((wire == 1 || wire == 2 || wire == 5) && size <= bytes.size());
      parts_[key / 8].push_back(bytes.substr(0, size));
      bytes.remove_prefix(size);
    }
  }

  static void Require(bool condition) {
    manifest::Require(condition, "it is no whole ONNX or TorchScript file");
  }

  // A field that is missing is empty, or 0.
  std::vector<std::string_view> All(std::uint64_t field) const {
    return parts_.contains(field) ? parts_.at(field) : std::vector<std::string_view>();
  }
  std::string_view Text(std::uint64_t field) const {
    return parts_.contains(field) ? parts_.at(field)[0] : "";
  }
  ProtoMessage Part(std::uint64_t field) const { return ProtoMessage(Text(field)); }
  std::int64_t Number(std::uint64_t field) const {
    return numbers_.contains(field) ? numbers_.at(field) : 0;
  }

 private:
  static std::uint64_t TakeVarint(std::string_view& bytes) {
    std::uint64_t number = 0;
    for (int shift = 0;; shift += 7) {
      Require(!bytes.empty() && shift < 64);
      const auto byte = static_cast<std::uint8_t>(bytes.front());
      bytes.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return number;
    }
  }

  std::map<std::uint64_t, std::vector<std::string_view>> parts_;
  std::map<std::uint64_t, std::int64_t> numbers_;
};

enum OnnxField : std::uint8_t {
  kModelGraph = 7,
  kModelMetadata = 14,
  kGraphWeights = 5,
  kGraphInputs = 11,
  kGraphOutputs = 12,
  kWeightsName = 8
};

// A ValueInfo's type has a tensor type, which has a shape.
std::vector<std::int64_t> ShapeOfValue(const ProtoMessage& value) {
  std::vector<std::int64_t> shape;
  for (const std::string_view side : value.Part(2).Part(1).Part(2).All(1))
    shape.push_back(std::max<std::int64_t>(0, ProtoMessage(side).Number(1)));
  return shape;
}

}  // namespace

GraphHeader ReadOnnxHeader(const std::filesystem::path& file) {
  std::string bytes(std::filesystem::file_size(file), '\0');
  std::ifstream(file, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  const ProtoMessage model(bytes);
  const ProtoMessage graph = model.Part(kModelGraph);
  ProtoMessage::Require(!graph.All(kGraphOutputs).empty());

  GraphHeader header{.output_shape = ShapeOfValue(graph.Part(kGraphOutputs))};
  for (const std::string_view pair : model.All(kModelMetadata))
    header.metadata.emplace(ProtoMessage(pair).Text(1), ProtoMessage(pair).Text(2));
  // Older files list their weights among the inputs.
  std::set<std::string_view> weights;
  for (const std::string_view tensor : graph.All(kGraphWeights)) {
    constexpr int kDataLocation = 14;
    const ProtoMessage stored(tensor);
    manifest::Require(
        stored.Number(kDataLocation) == 0,
        "its weights lie in another file; export it as one, with external_data=False");
    weights.insert(stored.Text(kWeightsName));
  }
  for (const std::string_view input : graph.All(kGraphInputs)) {
    const ProtoMessage value(input);
    if (weights.contains(value.Text(1))) continue;
    manifest::Require(header.input.empty(), "it takes more inputs than an image");
    header.input = value.Text(1);
    header.input_shape = ShapeOfValue(value);
  }
  return header;
}

GraphHeader ReadTorchScriptHeader(const std::filesystem::path& file) {
  caffe2::serialize::PyTorchStreamReader archive(file.string());
  manifest::Require(
      archive.hasRecord("constants.pkl"),
      "it is a checkpoint, which only its own Python code can load. Export it as ONNX or ",
      "TorchScript (`yolo export model=... format=onnx`), or load it and call add_model");
  GraphHeader header;
  if (!archive.hasRecord("extra/config.txt")) return header;
  const auto [data, size] = archive.getRecord("extra/config.txt");
  const auto config = nlohmann::ordered_json::parse(
      std::string_view(static_cast<const char*>(data.get()), size), nullptr, false);
  if (!config.is_object()) return header;
  for (const auto& [key, value] : config.items())
    header.metadata[key] = value.is_string() ? value.get<std::string>() : value.dump();
  return header;
}

}  // namespace viva
