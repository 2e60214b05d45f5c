#include "exec/survey.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "exec/allowance.h"
#include "exec/video_access.h"
#include "exec/video_clock.h"
#include "plan/columns.h"
#include "plan/steps.h"

namespace viva {
namespace {

constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();
constexpr std::size_t kMostNumbersAClue = 64 << 20;

// A clue may cost as much as this share of the rows, or this many, would take of the calls that it
// is to spare.
constexpr double kDearestShare = 0.25;
constexpr double kDearestRows = 3000;

// None if any call was never measured.
std::optional<double> SecondsPerRow(const step::Evaluate& step, const Measurements& measurements) {
  double seconds = 0;
  for (const TermPtr& call : AllCallsIn(step)) {
    const std::optional<double> own = measurements.SecondsPerCall(*call->function);
    if (!own) return std::nullopt;
    seconds += *own;
  }
  return seconds;
}

// Leaves it only what the cache knows.
step::Evaluate WithoutCalls(step::Evaluate question) {
  question.outputs[0] = IfKnown(question.outputs[0]);
  for (step::Probe& probe : question.probes)
    probe.question = std::make_shared<step::Evaluate>(WithoutCalls(*probe.question));
  return question;
}

float FloatAt(const Column& column, std::size_t row) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const Column::Data& data = column.data();
  if (column.IsNull(row)) return kUnknown;
  if (column.type() == Type::Boolean()) return data.bools[row];
  return static_cast<float>(column.type() == Type::Double()
                                ? std::clamp(data.doubles[row], -kLargest, kLargest)
                                : static_cast<double>(data.ints[row]));
}

}  // namespace

Survey::Survey(const step::Scan& scan, const step::Evaluate& evaluate,
               std::shared_ptr<FrameRows> table, QueryContext& context)
    : step_(scan),
      evaluate_(evaluate),
      table_(std::move(table)),
      context_(context),
      scan_(MakeFrames(scan, {}, table_, true, context)) {}

absl::StatusOr<std::optional<std::uint32_t>> Survey::Extend() {
  RETURN_IF_ERROR(context_.Poll());
  ASSIGN_OR_RETURN(const std::optional<Batch> batch, scan_ ? scan_->Next() : std::nullopt);
  if (!batch) {
    scan_.reset();
    return std::nullopt;
  }
  const std::uint32_t first = size();
  if (batch->size > 0)
    std::ranges::copy(batch->columns[kFrameSlot].data().ints, std::back_inserter(frames_));
  return first;
}

std::vector<std::int64_t> Survey::FramesOf(std::span<const std::uint32_t> rows) const {
  std::vector<std::int64_t> frames;
  for (const std::uint32_t row : rows) frames.push_back(frames_[row]);
  return frames;
}

std::uint32_t Survey::RowOf(std::int64_t frame) const {
  return std::ranges::lower_bound(frames_, frame) - frames_.begin();
}

std::pair<std::uint32_t, std::uint32_t> Survey::VideoAround(std::uint32_t row) const {
  const std::int64_t video = FromHandle(frames_[row]).video_id;
  return {RowOf(ToHandle({video, 0})), RowOf(ToHandle({video + 1, 0}))};
}

absl::StatusOr<Population> Survey::PopulationOf(std::uint32_t begin, std::uint32_t end) {
  Population population{.size = end - begin};
  for (std::uint32_t row = begin; row < end; row = VideoAround(row).second)
    population.starts.push_back(row - begin);

  const auto frames = std::span(frames_).subspan(begin, end - begin);
  Rows open;
  if (!step_.clues.empty()) {
    Terms cheap = Conjuncts(evaluate_.filter);
    std::erase_if(cheap, [](const TermPtr& conjunct) { return conjunct->has_call; });
    QueryContext quiet = context_.Quiet();
    const TermPtr may_pass =
        MayPass(Conjunction(std::move(cheap)), FrameColumns(table_->table()).size());
    ASSIGN_OR_RETURN(
        const Column passes,
        Asker({.outputs = {may_pass}}, *table_, quiet).Ask({frames.begin(), frames.end()}));
    open = RowsWhere(passes.Truths());
  }
  for (const step::Clue& source : step_.clues) {
    ASSIGN_OR_RETURN(population.clues.emplace_back(), Read(source, frames, open));
  }
  population.clues.push_back(PacketSizes(begin, end));
  std::erase_if(population.clues, [](const Clue& clue) {
    return std::ranges::all_of(clue.values, [](float value) { return std::isnan(value); });
  });
  return population;
}

absl::StatusOr<Clue> Survey::Read(const step::Clue& source, std::span<const std::int64_t> frames,
                                  const Rows& open) {
  const auto rows = static_cast<double>(open.size());
  const std::optional<double> own = SecondsPerRow(*source.question, context_.measurements);
  const std::optional<double> spared = SecondsPerRow(evaluate_, context_.measurements);
  const bool pays =
      !own || !spared || *own * rows <= *spared * std::min(kDearestShare * rows, kDearestRows);
  // Its calls would be the first that a budget of calls went on.
  const bool affordable = !context_.allowance || !context_.allowance->budget().calls;
  const bool may_call = !source.hint.empty() && affordable && (source.named || pays);
  QueryContext quiet = context_.Quiet();
  Asker asker(may_call ? *source.question : WithoutCalls(*source.question), *table_,
              may_call ? context_ : quiet);

  Clue clue{.name = source.name, .trusted = source.trusted};
  for (std::size_t begin = 0; begin < open.size(); begin += kBatchRows) {
    const auto places = std::span(open).subspan(begin, std::min(kBatchRows, open.size() - begin));
    std::vector<std::int64_t> asked;
    for (const std::uint32_t place : places) asked.push_back(frames[place]);
    ASSIGN_OR_RETURN(const Column values, asker.Ask(std::move(asked)));
    const std::vector<std::uint32_t>& offsets = values.data().offsets;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const std::size_t width = offsets.empty() ? 1 : offsets[i + 1] - offsets[i];
      if (values.IsNull(i) || width == 0) continue;
      if (clue.values.empty()) {
        if (width * frames.size() > kMostNumbersAClue) return clue;
        clue.width = width;
        clue.values.assign(width * frames.size(), kUnknown);
      }
      for (std::size_t k = 0; k < width && width == clue.width; ++k) {
        clue.values[places[i] * width + k] =
            offsets.empty() ? FloatAt(values, i) : FloatAt(values.child(0), offsets[i] + k);
      }
    }
  }
  return clue;
}

// An encoder spends its bits where something moves.
Clue Survey::PacketSizes(std::uint32_t begin, std::uint32_t end) const {
  Clue clue{.name = "packet sizes", .values = std::vector(end - begin, kUnknown)};
  for (std::uint32_t row = begin; row < end;) {
    const Video& video = *context_.catalog->FindVideo(FromHandle(frames_[row]).video_id);
    const std::uint32_t last = std::min(end, VideoAround(row).second);
    const absl::StatusOr<PacketIndex> index = LoadPackets(video, context_.archive);
    if (!index.ok()) return {};
    // The size of one packet tells mostly of its type, so this averages over its GOP, keyframe
    // aside.
    std::vector<float> by_frame(video.segment.frames, kUnknown);
    for (std::size_t gop = 0; gop < index->keys.size(); ++gop) {
      const std::int64_t key = index->keys[gop];
      const std::int64_t next =
          gop + 1 < index->keys.size() ? index->keys[gop + 1] : std::ssize(index->sizes);
      const std::int64_t first = std::min(key + 1, next - 1);
      double bytes = 0;
      for (std::int64_t packet = first; packet < next; ++packet)
        bytes += static_cast<double>(index->sizes[packet]);
      for (std::int64_t packet = key; packet < next; ++packet) {
        const std::int64_t frame = index->frames[packet];
        if (frame >= 0 && frame < std::ssize(by_frame))
          by_frame[frame] =
              static_cast<float>(std::log1p(bytes / static_cast<double>(next - first)));
      }
    }
    for (; row < last; ++row)
      clue.values[row - begin] = by_frame[FromHandle(frames_[row]).frame_number];
  }
  return clue;
}

absl::StatusOr<RowNumbers> Survey::KeyframesOf(std::uint32_t begin, std::uint32_t end) {
  RowNumbers rows;
  for (std::uint32_t row = begin; row < end; row = VideoAround(row).second) {
    const Video& video = *context_.catalog->FindVideo(FromHandle(frames_[row]).video_id);
    ASSIGN_OR_RETURN(const auto timing, table_->TimingOf(video));
    const std::uint32_t last = std::min(end, VideoAround(row).second);
    for (const std::int64_t keyframe : timing->timeline.keyframes) {
      const std::uint32_t first = RowOf(ToHandle({video.id, keyframe}));
      if (first >= row && first < last && (rows.empty() || rows.back() != first - begin))
        rows.push_back(first - begin);
    }
  }
  return rows;
}

void Survey::RateClues(const Population& population, std::span<const std::uint32_t> rows,
                       std::span<const double> outcomes) const {
  if (!context_.is_explained) return;
  const std::vector<double> ratings = viva::RateClues(population, rows, outcomes);
  context_.tally->Account([&](Tally::Work& work) {
    for (std::size_t i = 0; i < ratings.size(); ++i)
      work.proxies[population.clues[i].name] = ratings[i];
  });
}

void Survey::ForgoScaling() const {
  context_.tally->Account([](Tally::Work& work) { work.scale = 1; });
}

std::size_t RowsARound(const Terms& calls, const QueryContext& context) {
  std::size_t batch = 1;
  std::size_t at_once = context.cores();
  for (const TermPtr& call : calls) {
    const Signature& signature = call->function->signature();
    batch = std::max<std::size_t>(batch, signature.batch_size);
    if (signature.service) at_once = std::max<std::size_t>(at_once, signature.service->concurrency);
  }
  return batch * at_once;
}

}  // namespace viva
