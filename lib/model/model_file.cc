#include "model/model_file.h"

#include <re2/re2.h>

#include <fstream>

#include "absl/strings/ascii.h"
#include "core/names.h"
#include "core/status.h"
#include "model/manifest.h"

namespace viva {
namespace {

// The thresholds of Ultralytics' own predictions, and the floor below which we keep nothing.
constexpr double kYoloMinScore = 0.25;
constexpr double kYoloMaxOverlap = 0.7;
constexpr double kYoloV5MaxOverlap = 0.45;
constexpr double kYoloFloor = 0.05;
constexpr double kClassifierFloor = 0.01;

nlohmann::json OptionAsJson(const Value& value) {
  if (value.Is<Value::List>()) {
    nlohmann::json list = nlohmann::json::array();
    for (const Value& element : value.As<Value::List>()) list.push_back(OptionAsJson(element));
    return list;
  }
  if (value.Is<Value::Vector>()) return value.As<Value::Vector>();
  if (value.Is<std::int64_t>()) return value.As<std::int64_t>();
  if (value.Is<double>()) return value.As<double>();
  return ToUtf8(value.ToString());
}

// The values of a dict, or the elements of a list, in JSON or as Python prints them.
std::vector<std::string> LabelsIn(absl::string_view names) {
  static const RE2 kQuoted(R"re(('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")\s*(:?))re");
  std::vector<std::string> labels;
  std::string quoted;
  for (std::string colon; RE2::FindAndConsume(&names, kQuoted, &quoted, &colon);) {
    if (!colon.empty()) continue;
    RE2::GlobalReplace(&quoted, R"(\\(['"\\]))", R"(\1)");
    labels.push_back(ToUtf8(quoted.substr(1, quoted.size() - 2)));
  }
  return labels;
}

// Works out a model file's settings from the user's options, and else from the file's header.
class SettingsReader {
 public:
  SettingsReader(GraphHeader header, const std::string& options)
      : header_(std::move(header)),
        options_(nlohmann::json::parse(options.empty() ? "{}" : options)) {}

  ModelFileSettings Read() {
    const bool is_ultralytics = !Metadata("names").empty();
    const std::string task = Metadata("task");
    manifest::Require(
        task != "obb" && !absl::StrContainsIgnoreCase(Metadata("description"), "detr"),
        "of Ultralytics' models, rotated boxes and RT-DETR are not supported");
    // Suppression that is built in has its own floor on scores, and in TorchScript it needs
    // torchvision's operators.
    manifest::Require(!RE2::PartialMatch(Metadata("args"), R"(['"]nms['"]:\s*[Tt]rue)"),
                      "it suppresses boxes itself, which VIVA does for it; export it again ",
                      "without nms=True");
    const std::size_t rank = header_.output_shape.size();
    const bool seems_to_detect = rank == 3 || (is_ultralytics && rank != 2 && task != "classify");
    ModelFileSettings settings;
    settings.detects = Choice("task", {"detection", "classification"},
                              seems_to_detect ? "detection" : "classification") == "detection";
    settings.labels = Option<std::vector<std::string>>("labels", "a list of texts")
                          .value_or(LabelsIn(Metadata("names")));
    if (settings.labels.empty())
      missing_.emplace_back("labels (a list, or a file with one a line)");
    settings.size = InputSize(settings);

    if (settings.detects) {
      for (const char* name : {"mean", "std", "resize", "scoring"})
        manifest::Require(!options_.contains(name), name,
                          " is for classifiers, and this is taken for a YOLO");
      settings.has_extras = task == "segment" || task == "pose";
      settings.max_overlap = Option<double>("max_overlap", "a number")
                                 .value_or(task.empty() ? kYoloV5MaxOverlap : kYoloMaxOverlap);
      manifest::Require(settings.max_overlap >= 0 && settings.max_overlap <= 1,
                        "max_overlap must lie between 0 and 1");
    } else {
      ReadClassifier(task == "classify", settings);
    }
    manifest::Require(missing_.empty(),
                      "the file does not say, so please give: ", absl::StrJoin(missing_, "; "),
                      ". In SQL, add WITH (name => value, ...)");
    return settings;
  }

 private:
  std::string Metadata(const std::string& key) const {
    return header_.metadata.contains(key) ? header_.metadata.at(key) : "";
  }

  template <typename T>
  std::optional<T> Option(const char* name, std::string_view kind) const {
    if (!options_.contains(name)) return std::nullopt;
    const auto value =
        Catching(kQueryError, [&]() -> absl::StatusOr<T> { return options_.at(name).get<T>(); });
    manifest::Require(value.ok(), name, " must be ", kind, ", not ", options_.at(name).dump());
    return *value;
  }

  std::string Choice(const char* name, std::initializer_list<std::string_view> choices,
                     std::string otherwise) const {
    if (!Option<std::string>(name, "text")) return otherwise;
    return manifest::OneOf(options_, name, choices);
  }

  Size InputSize(ModelFileSettings& settings) {
    std::vector<std::int64_t> sides;  // The height and the width.
    if (const std::vector<std::int64_t>& shape = header_.input_shape; !shape.empty()) {
      settings.channels_last = shape.size() == 4 && shape[3] == 3 && shape[1] != 3;
      manifest::Require(shape.size() == 4 && shape[0] <= 1 &&
                            (settings.channels_last || shape[1] == 3 || shape[1] == 0),
                        "it must take one RGB image at a time, but its input is [",
                        absl::StrJoin(shape, ", "), "]");
      sides = {shape[settings.channels_last ? 1 : 2], shape[settings.channels_last ? 2 : 3]};
    }
    const bool is_fixed = !sides.empty() && std::ranges::min(sides) > 0;
    if (options_.contains("size")) {
      const nlohmann::json& size = options_["size"];
      if (size.is_number()) options_["size"] = {size, size};
      const auto [width, height] =
          Option<std::array<std::int64_t, 2>>("size", "pixels, or [width, height]")
              .value_or(std::array<std::int64_t, 2>());
      manifest::Require(!is_fixed || sides == std::vector{height, width},
                        "its input has another size, which is fixed");
      sides = {height, width};
    } else if (!is_fixed) {
      sides.resize(2);
      const std::string shape = Metadata("imgsz") + Metadata("shape");
      if (!RE2::PartialMatch(shape, R"((\d+),\s*(\d+)[\])]$)", sides.data(), &sides[1])) {
        missing_.emplace_back("size (pixels, or [width, height])");
        return {};
      }
    }
    manifest::Require(
        std::ranges::min(sides) >= 1 && std::ranges::max(sides) <= manifest::kMaxInputSide,
        "a side of its input must lie between 1 and ", manifest::kMaxInputSide);
    return {static_cast<int>(sides[1]), static_cast<int>(sides[0])};
  }

  void ReadClassifier(bool is_ultralytics, ModelFileSettings& settings) {
    Preprocessing& how = settings.preprocessing;
    const auto mean = Option<std::array<float, 3>>("mean", "three numbers");
    const auto deviation = Option<std::array<float, 3>>("std", "three numbers");
    if (!is_ultralytics && (!mean || !deviation)) {
      missing_.emplace_back(
          "mean and std (of RGB from 0 to 1, as in training: often [0.485, 0.456, 0.406] and "
          "[0.229, 0.224, 0.225], and [0, 0, 0] and [1, 1, 1] for none)");
    }
    how.mean = mean.value_or(how.mean);
    how.deviation = deviation.value_or(how.deviation);
    manifest::Require(std::ranges::min(how.deviation) > 0, "std must be positive");
    if (Choice("resize", {"stretch", "crop"}, is_ultralytics ? "crop" : "stretch") == "stretch") {
      how.stretch = settings.size;
    } else {
      how.crop = settings.size;
      how.short_side = std::max(settings.size.width, settings.size.height);
    }
    const std::string scoring = Choice("scoring", {"softmax", "sigmoid", "none"}, "");
    settings.gives_scores = scoring.empty() ? std::nullopt : std::optional(scoring == "none");
    if (scoring == "sigmoid") settings.scoring = Scoring::kSigmoid;
  }

  GraphHeader header_;
  nlohmann::json options_;
  std::vector<std::string> missing_;
};

}  // namespace

absl::StatusOr<std::string> WriteModelOptions(const ModelOptions& options) {
  const std::vector<std::string> known = {"labels",  "size", "mean",        "std",      "resize",
                                          "scoring", "task", "max_overlap", "calibrate"};
  nlohmann::json json;
  for (const auto& [given, value] : options) {
    const std::string name = absl::AsciiStrToLower(given);
    if (std::ranges::count(known, name) == 0) return UnknownName("option", given, known);
    if (!value.is_null()) json[name] = OptionAsJson(value);
  }
  return json.empty() ? "" : json.dump();
}

ModelPackage ReadModelFile(const std::filesystem::path& file, const std::string& options) {
  std::string magic(2, '\0');
  std::ifstream(file, std::ios::binary).read(magic.data(), 2);
  GraphFile graph{file, std::string(magic == "PK" ? kTorchScript : kOnnx)};
  // PyTorch's exporter puts the weights in a file of this name, unless it is told not to.
  const std::filesystem::path beside = file.string() + ".data";
  if (graph.format == kOnnx && is_regular_file(beside)) graph.weights = beside;
  absl::StatusOr<GraphHeader> header = ReadGraphHeader(graph);
  manifest::Require(header.ok(), header.status().message());
  const ModelFileSettings settings = SettingsReader(*std::move(header), options).Read();
  return {.graphs = {{std::string(kMainGraph), graph}},
          .task = std::string(settings.detects ? kDetectionTask : kClassificationTask),
          .settings = settings,
          .labels = settings.labels,
          .needs_cpu = true,
          .score_floor = settings.detects ? kYoloFloor : kClassifierFloor,
          .min_score = settings.detects ? std::optional(kYoloMinScore) : std::nullopt};
}

}  // namespace viva
