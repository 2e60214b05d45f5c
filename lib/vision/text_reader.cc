#include "vision/text_reader.h"

#include <algorithm>
#include <cmath>

#include "model/postprocess.h"
#include "vision/face.h"
#include "vision/opencv.h"

namespace viva {
namespace {

constexpr int kWidestLine = 3200;

// The region, upright and `height` pixels high, as BGR from -1 to 1.
cv::Mat Straighten(const Image& image, const TextRegion& region, int height) {
  std::array<cv::Point2f, 4> from;
  for (std::size_t i = 0; i < 4; ++i)
    from[i] = {region[i][0] * image.width - 0.5F, region[i][1] * image.height - 0.5F};
  const auto length = [&](std::size_t corner) {
    return std::max(1.0F, std::round(static_cast<float>(cv::norm(from[corner] - from[0]))));
  };
  const cv::Size2f own(length(1), length(3));
  const std::array<cv::Point2f, 3> to = {
      {{-0.5F, -0.5F}, {own.width - 0.5F, -0.5F}, {own.width - 0.5F, own.height - 0.5F}}};
  cv::Mat line;
  cv::warpAffine(MatOf(image), line, cv::getAffineTransform(from.data(), to.data()), own,
                 cv::INTER_CUBIC, cv::BORDER_REPLICATE);
  const int width = std::clamp<int>(std::lround(own.aspectRatio() * height), 1, kWidestLine);
  cv::resize(line, line, {width, height}, 0, 0,
             line.rows > height ? cv::INTER_AREA : cv::INTER_LINEAR);
  cv::cvtColor(line, line, cv::COLOR_RGB2BGR);
  line.convertTo(line, CV_32F, 2.0 / 255, -1);
  return line;
}

// Each step gives its likeliest class. A run of one class is one character, and class 0 is none.
// The steps span `widths` times the width of the region.
std::vector<ReadCharacter> DecodeCtc(const Tensor& probabilities,
                                     const std::vector<std::string>& characters, float widths) {
  std::vector<ReadCharacter> read;
  const std::size_t classes = characters.size() + 1;
  const std::size_t steps = probabilities.values.size() / classes;
  std::size_t before = 0;
  for (std::size_t at = 0; at < steps; ++at) {
    const std::span step(&probabilities.values[at * classes], classes);
    const std::size_t best = std::ranges::max_element(step) - step.begin();
    if (std::exchange(before, best) == best || best == 0) continue;
    read.push_back({characters[best - 1], std::clamp(step[best], 0.0F, 1.0F),
                    widths * (static_cast<float>(at) + 0.5F) / static_cast<float>(steps)});
  }
  return read;
}

// Whether `next` is about as high as `word`, level with it, and less than that height further
// right.
bool Follows(const Box& word, const Box& next, double aspect) {
  const double height = std::max(word.y2 - word.y1, next.y2 - next.y1);
  const double shared = std::min(word.y2, next.y2) - std::max(word.y1, next.y1);
  return shared > 0.6 * height && (next.x1 - word.x2) * aspect < height;
}

std::vector<Detection> JoinLines(std::vector<Detection> words, double aspect) {
  std::ranges::sort(words, {}, [](const Detection& word) { return word.box.x1; });
  std::vector<Detection> lines;
  std::vector<Box> last_words;
  for (const Detection& word : words) {
    const auto last = std::ranges::find_if(
        last_words, [&](const Box& box) { return Follows(box, word.box, aspect); });
    if (last == last_words.end()) {
      lines.push_back(word);
      last_words.push_back(word.box);
      continue;
    }
    Detection& line = lines[last - last_words.begin()];
    line = {line.label + " " + word.label,
            std::min(line.score, word.score),
            {line.box.x1, std::min(line.box.y1, word.box.y1), std::max(line.box.x2, word.box.x2),
             std::max(line.box.y2, word.box.y2)}};
    *last = word.box;
  }
  // From the top down, and from the left among those that lie side by side.
  const auto middle = [](const Detection& line) { return (line.box.y1 + line.box.y2) / 2; };
  std::ranges::sort(lines, {}, middle);
  for (auto row = lines.begin(); row != lines.end();) {
    const auto end = std::find_if(
        row + 1, lines.end(), [&](const Detection& line) { return middle(line) > row->box.y2; });
    std::ranges::sort(std::exchange(row, end), end, {},
                      [](const Detection& line) { return line.box.x1; });
  }
  return lines;
}

Detection WordOf(const std::vector<ReadCharacter>& characters, const TextRegion& region) {
  Detection word{.score = 0, .box = BoundsOf(region)};
  std::size_t count = 0;
  for (const ReadCharacter& character : characters) {
    word.label += character.text;
    word.score += (character.score - word.score) / static_cast<double>(++count);
  }
  absl::StripAsciiWhitespace(&word.label);
  return word;
}

}  // namespace

Box BoundsOf(const TextRegion& region) {
  const auto [left, right] = std::minmax({region[0][0], region[1][0], region[2][0], region[3][0]});
  const auto [top, bottom] = std::minmax({region[0][1], region[1][1], region[2][1], region[3][1]});
  return Clipped({left, top, right, bottom});
}

absl::StatusOr<std::vector<ReadCharacter>> TextReader::Spell(const Image& image,
                                                             const TextRegion& region) const {
  int own_width = 0;
  ASSIGN_OR_RETURN(cv::Mat line, WithOpenCv([&]() -> absl::StatusOr<cv::Mat> {
                     const cv::Mat own = Straighten(image, region, settings.height);
                     own_width = own.cols;
                     cv::Mat padded =
                         cv::Mat::zeros(own.rows, std::max(own.cols, settings.min_width), CV_32FC3);
                     own.copyTo(padded.colRange(0, own.cols));
                     return padded;
                   }));
  ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                   graph->Run({TensorView::OfImage(line.ptr<float>(), {line.cols, line.rows})}));
  const std::int64_t steps =
      !outputs.empty() && outputs[0].shape.size() == 3 ? outputs[0].shape[1] : 1;
  RETURN_IF_ERROR(CheckOutput(outputs, 0, {1, steps, std::ssize(settings.characters) + 1}));
  return DecodeCtc(outputs[0], settings.characters,
                   static_cast<float>(line.cols) / static_cast<float>(own_width));
}

absl::StatusOr<std::vector<Detection>> TextReader::Read(const Frame& frame,
                                                        std::span<const TextRegion> regions) const {
  std::vector<Detection> words;
  if (regions.empty()) return words;
  ASSIGN_OR_RETURN(const Image image, frame.ToImage());
  for (const TextRegion& region : regions) {
    ASSIGN_OR_RETURN(const std::vector<ReadCharacter> characters, Spell(image, region));
    Detection word = WordOf(characters, region);
    if (!word.label.empty() && word.score >= min_score) words.push_back(std::move(word));
  }
  return JoinLines(std::move(words), static_cast<double>(image.width) / image.height);
}

}  // namespace viva
