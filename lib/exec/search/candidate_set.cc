#include "exec/search/candidate_set.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/values.h"
#include "exec/environment.h"
#include "exec/eval/evaluator.h"
#include "plan/columns.h"
#include "plan/nodes.h"
#include "video/video_source.h"

namespace viva {
namespace {

constexpr float kUnknown = std::numeric_limits<float>::quiet_NaN();
constexpr std::size_t kMostNumbersPerProxy = 64 << 20;

// A proxy score may cost as much as the calls that it is to spare would take on this share of the
// rows, or on this many rows if that is fewer.
constexpr double kMostProxyShare = 0.25;
constexpr double kMostProxyRows = 3000;

// Rewrites the subplan to give only what the cache knows.
node::Evaluate WithoutCalls(node::Evaluate subplan) {
  subplan.outputs[0] = IfKnown(subplan.outputs[0]);
  for (node::TemporalOp& temporal_op : subplan.temporal_ops)
    temporal_op.subplan = std::make_shared<node::Evaluate>(WithoutCalls(*temporal_op.subplan));
  return subplan;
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

// Whether a dry run must take the first rows. For a sample it takes rows from all over the table,
// since WHERE and GROUP BY may tell its hours apart.
bool NeedsFirstRows(const node::Scan& scan) {
  return scan.search && scan.search->kind != node::Search::Kind::kCertified;
}

}  // namespace

CandidateSet::CandidateSet(const ScanParts& parts)
    : node_(parts.scan),
      evaluate_(parts.evaluate),
      table_(parts.table),
      context_(parts.context),
      scan_(MakeFrames(node_, {}, table_, NeedsFirstRows(node_), context_)),
      activity_(parts) {}

absl::StatusOr<std::optional<std::uint32_t>> CandidateSet::Extend() {
  RETURN_IF_ERROR(context_.Poll());
  ASSIGN_OR_RETURN(const std::optional<Batch> batch, scan_ ? scan_->Next() : std::nullopt);
  if (!batch) {
    scan_.reset();
    return std::nullopt;
  }
  const std::uint32_t first = size();
  if (batch->size > 0) AppendAll(frames_, batch->columns[kFrameSlot].data().ints);
  return first;
}

std::vector<std::int64_t> CandidateSet::FramesOf(std::span<const std::uint32_t> rows) const {
  return Pick(frames_, rows);
}

ExprPtr CandidateSet::CheapFilter() const {
  ExprList cheap = Conjuncts(evaluate_.filter);
  std::erase_if(cheap, [](const ExprPtr& conjunct) { return conjunct->has_call; });
  return MayPass(Conjunction(std::move(cheap)), FrameColumns(table_->table()).size());
}

std::uint32_t CandidateSet::RowOf(std::int64_t frame) const {
  return std::ranges::lower_bound(frames_, frame) - frames_.begin();
}

std::pair<std::uint32_t, std::uint32_t> CandidateSet::VideoAround(std::uint32_t row) const {
  const std::int64_t video = FromHandle(frames_[row]).video_id;
  return {RowOf(ToHandle({video, 0})), RowOf(ToHandle({video + 1, 0}))};
}

absl::StatusOr<Population> CandidateSet::PopulationOf(std::uint32_t begin, std::uint32_t end,
                                                      const ProxyStakes& stakes) {
  tests_to_pay_.reset();
  Population population{.size = end - begin};
  for (std::uint32_t row = begin; row < end; row = VideoAround(row).second)
    population.starts.push_back(row - begin);

  const auto frames = std::span(frames_).subspan(begin, end - begin);
  Rows open;
  const bool may_look = activity_.MayPay(stakes);
  if (!node_.proxies.empty() || may_look) {
    QueryContext unmetered = context_.Unmetered();
    SubplanRunner filter({.outputs = {CheapFilter()}}, *table_, unmetered);
    ASSIGN_OR_RETURN(const Column passes, filter.Run({frames.begin(), frames.end()}));
    open = RowsWhere(passes.Truths());
  }
  for (const node::ProxyScore& source : node_.proxies) {
    if (IsSparseEmbedding(source)) continue;
    ASSIGN_OR_RETURN(population.proxies.emplace_back(),
                     source.text_vector ? ReadWords(source, frames, open, stakes)
                                        : Read(source, MayCall(source, open.size()), frames, open));
  }
  if (may_look) {
    ASSIGN_OR_RETURN(std::vector<ProxyScore> scores, activity_.Scores(frames, open, stakes));
    std::ranges::move(scores, std::back_inserter(population.proxies));
  }
  population.proxies.push_back(PacketSizes(begin, end));
  std::erase_if(population.proxies, [](const ProxyScore& proxy) {
    return std::ranges::all_of(proxy.values, [](float value) { return std::isnan(value); });
  });
  return population;
}

std::optional<double> CandidateSet::tests_to_pay() const {
  const std::optional<double> to_look = activity_.tests_to_pay();
  return to_look && *to_look < tests_to_pay_.value_or(HUGE_VAL) ? to_look : tests_to_pay_;
}

bool CandidateSet::MayCall(const node::ProxyScore& source, std::size_t open_rows) const {
  const auto rows = static_cast<double>(open_rows);
  const std::optional<double> own = SecondsPerRow(*source.subplan, context_.measurements());
  const std::optional<double> spared = SecondsPerRow(evaluate_, context_.measurements());
  const bool pays =
      !own || !spared || *own * rows <= *spared * std::min(kMostProxyShare * rows, kMostProxyRows);
  // A proxy's calls come first, so they would use up a budget of calls.
  const bool affordable = !context_.budget || !context_.budget->limits().calls;
  return !source.hint.empty() && affordable && (source.named || pays);
}

absl::StatusOr<ProxyScore> CandidateSet::ReadWords(node::ProxyScore source,
                                                   std::span<const std::int64_t> frames,
                                                   const Rows& open, const ProxyStakes& stakes) {
  WordProxy words(source, SecondsPerRow(evaluate_, context_.measurements()), *table_, context_);
  ASSIGN_OR_RETURN(const WordProxy::Choice choice, words.Choose(Pick(frames, open), stakes));
  tests_to_pay_ = choice.tests_to_pay;
  if (!choice.subplan) return ProxyScore();
  // EXPLAIN lists the score, though a dry run has no vector of the words to compute it with.
  context_.metrics->Account(
      [&](QueryMetrics::NodeWork& work) { work.proxies.try_emplace(source.name, NAN); });
  source.subplan = std::make_shared<node::Evaluate>(*choice.subplan);
  return Read(source, choice.embeds_frames, frames, open);
}

absl::StatusOr<ProxyScore> CandidateSet::Read(const node::ProxyScore& source, bool may_call,
                                              std::span<const std::int64_t> frames,
                                              const Rows& open) {
  QueryContext unmetered = context_.Unmetered();
  SubplanRunner subplan(may_call ? *source.subplan : WithoutCalls(*source.subplan), *table_,
                        may_call ? context_ : unmetered);

  ProxyScore proxy{.name = source.name, .trusted = source.trusted};
  for (std::size_t begin = 0; begin < open.size(); begin += kBatchRows) {
    const auto places = std::span(open).subspan(begin, std::min(kBatchRows, open.size() - begin));
    ASSIGN_OR_RETURN(const Column values, subplan.Run(Pick(frames, places)));
    const std::vector<std::uint32_t>& offsets = values.data().offsets;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const std::size_t width = offsets.empty() ? 1 : offsets[i + 1] - offsets[i];
      if (values.IsNull(i) || width == 0) continue;
      if (proxy.values.empty()) {
        if (width * frames.size() > kMostNumbersPerProxy) return proxy;
        proxy.width = width;
        proxy.values.assign(width * frames.size(), kUnknown);
      }
      for (std::size_t k = 0; k < width && width == proxy.width; ++k) {
        proxy.values[places[i] * width + k] =
            offsets.empty() ? FloatAt(values, i) : FloatAt(values.child(0), offsets[i] + k);
      }
    }
  }
  return proxy;
}

// An encoder spends its bits where something moves.
ProxyScore CandidateSet::PacketSizes(std::uint32_t begin, std::uint32_t end) const {
  ProxyScore proxy{.name = "packet sizes", .values = std::vector(end - begin, kUnknown)};
  for (std::uint32_t row = begin; row < end;) {
    const Video& video = *context_.catalog()->FindVideo(FromHandle(frames_[row]).video_id);
    const std::uint32_t last = std::min(end, VideoAround(row).second);
    const absl::StatusOr<PacketIndex> index = LoadPackets(video, context_.video_source());
    if (!index.ok()) return {};
    // One packet's size tells mostly of its type, so this averages over its GOP but the keyframe.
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
      proxy.values[row - begin] = by_frame[FromHandle(frames_[row]).frame_number];
  }
  return proxy;
}

absl::StatusOr<RowNumbers> CandidateSet::KeyframesOf(std::uint32_t begin, std::uint32_t end) {
  RowNumbers rows;
  for (std::uint32_t row = begin; row < end; row = VideoAround(row).second) {
    const Video& video = *context_.catalog()->FindVideo(FromHandle(frames_[row]).video_id);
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

void CandidateSet::RateProxies(const Population& population, std::span<const std::uint32_t> rows,
                               std::span<const double> outcomes) const {
  const std::vector<double> ratings = viva::RateProxies(population, rows, outcomes);
  context_.metrics->Account([&](QueryMetrics::NodeWork& work) {
    for (std::size_t i = 0; i < ratings.size(); ++i)
      work.proxies[population.proxies[i].name] = ratings[i];
  });
}

void CandidateSet::DisableScaling() const {
  context_.metrics->Account([](QueryMetrics::NodeWork& work) { work.scale = 1; });
}

std::size_t RowsPerRound(const ExprList& calls, const QueryContext& context) {
  std::size_t batch = 1;
  std::size_t at_once = context.environment().cores();
  for (const ExprPtr& call : calls) {
    const Signature& signature = call->function->signature();
    batch = std::max<std::size_t>(batch, signature.batch_size);
    if (signature.service) at_once = std::max<std::size_t>(at_once, signature.service->concurrency);
  }
  return batch * at_once;
}

}  // namespace viva
