#include <algorithm>
#include <set>

#include "absl/container/flat_hash_map.h"
#include "core/status.h"
#include "core/vectors.h"
#include "exec/environment.h"
#include "exec/eval/subplan_runner.h"
#include "exec/operators/video_clock.h"
#include "exec/search/table_index.h"
#include "plan/columns.h"
#include "plan/nodes.h"
#include "video/video_source.h"

namespace viva {
namespace {

using HandleList = std::vector<std::int64_t>;

// Asks an index for the nearest rows that pass the next node's filter. That node then scores them
// from the cache like any others, so an index can miss a row, but never gives a wrong one.
class IndexSearch {
 public:
  explicit IndexSearch(const ScanParts& parts)
      : scan_(parts.scan),
        evaluate_(parts.evaluate),
        table_(parts.table),
        context_(parts.context) {}

  // Returns frames in the order of a scan. They include all rows of any video that the index lacks.
  absl::StatusOr<HandleList> Run() {
    const auto held = context_.environment().indexes()->For(*nearest_.index, nearest_.vector);
    ASSIGN_OR_RETURN(const TableIndex::Reader index,
                     held->Read(*scan_.table, nearest_.vector, context_));
    ASSIGN_OR_RETURN(const VectorIndex::Filter filter, MakeFilter(index));
    if (index.vectors && filter.share > 0) {
      RETURN_IF_ERROR(Search(*index.vectors, filter));
      context_.metrics->SetClaim({.kind = Claim::Kind::kNearest, .index = nearest_.index->name});
    }
    std::ranges::sort(found_);
    return std::move(found_);
  }

 private:
  // Makes the filter by which Faiss itself skips the rows that can be ruled out without a call.
  absl::StatusOr<VectorIndex::Filter> MakeFilter(const TableIndex::Reader& index) {
    for (const auto& [video, member] : index.member_of) videos_[member].push_back(video);
    const bool matches_table =
        index.member_of.size() == scan_.table->videos.size() && videos_.size() == index.members;
    if (!evaluate_.filter && matches_table) return VectorIndex::Filter();

    QueryContext unmetered = context_.Unmetered();
    const ExprPtr may_pass = MayPass(evaluate_.filter, FrameColumns(*scan_.table).size());
    SubplanRunner subplan(Standalone({.outputs = {may_pass}}, kFrameSlot), *table_, unmetered);
    double allowed = 0;
    for (const OperatorPtr all = MakeFrames(scan_, {}, table_, false, unmetered);;) {
      ASSIGN_OR_RETURN(const std::optional<Batch> batch, all->Next());
      if (!batch) break;
      ASSIGN_OR_RETURN(const Column passes, subplan.Run(*batch));
      allowed +=
          Allow(batch->columns[kFrameSlot].Take(RowsWhere(passes.Truths())).data().ints, index);
    }
    context_.monitor().progress.total = 0;
    const auto allows = [this](std::int64_t id) {
      const auto flags = allowed_.find(FromHandle(id).video_id);
      return flags != allowed_.end() && flags->second[FromHandle(id).frame_number];
    };
    return VectorIndex::Filter{allows, allowed > 0 && index.vectors
                                           ? allowed / static_cast<double>(index.vectors->size())
                                           : 0};
  }

  // Lets the search return these frames, and returns how many vectors that adds: copies of a video
  // share theirs. Frames that the index lacks count as found.
  double Allow(const HandleList& frames, const TableIndex::Reader& index) {
    double fresh = 0;
    std::int64_t video = 0;
    std::vector<bool>* flags = nullptr;
    for (const std::int64_t frame : frames) {
      if (std::exchange(video, FromHandle(frame).video_id) != FromHandle(frame).video_id) {
        const auto member = index.member_of.find(video);
        flags = member == index.member_of.end() ? nullptr : &allowed_[member->second];
        if (flags) flags->resize(context_.catalog()->FindVideo(video)->segment.frames);
      }
      if (!flags) {
        found_.push_back(frame);
      } else if (!(*flags)[FromHandle(frame).frame_number]) {
        (*flags)[FromHandle(frame).frame_number] = true;
        ++fresh;
      }
    }
    return fresh;
  }

  absl::Status Search(const VectorIndex& index, const VectorIndex::Filter& filter) {
    if (nearest_.query.size() != index.dimensions())
      return MixedVectors(index.dimensions(), nearest_.query.size());
    if (evaluate_.filter) {
      const node::Evaluate test{.outputs = {IsTrue(evaluate_.filter)},
                                .temporal_ops = evaluate_.temporal_ops};
      test_.emplace(Standalone(test, kFrameSlot), *table_, context_);
    }
    // The best of a moment's frames comes with many of its neighbours.
    constexpr std::size_t kFramesPerMoment = 64;
    std::size_t count =
        std::min(nearest_.count, index.size()) * (nearest_.gap > 0 ? kFramesPerMoment : 1);
    for (std::set<std::int64_t> seen; moments_.size() < nearest_.count; count *= 8) {
      const std::vector<std::int64_t> matches = index.Search(nearest_.query, count, filter);
      HandleList fresh;
      for (const std::int64_t match : matches) {
        if (!seen.insert(match).second) continue;
        for (const std::int64_t video : videos_[FromHandle(match).video_id])
          fresh.push_back(ToHandle({video, FromHandle(match).frame_number}));
      }
      RETURN_IF_ERROR(KeepBest(fresh));
      if (matches.size() < count) break;
    }
    return absl::OkStatus();
  }

  // Goes through frames that come best first, testing no more at a time than are still wanted.
  absl::Status KeepBest(std::span<const std::int64_t> frames) {
    while (!frames.empty() && moments_.size() < nearest_.count) {
      RETURN_IF_ERROR(context_.Poll());
      HandleList round;
      for (; !frames.empty() && moments_.size() + round.size() < nearest_.count;
           frames = frames.subspan(1)) {
        ASSIGN_OR_RETURN(const bool is_apart, IsApart(frames[0]));
        if (is_apart) round.push_back(frames[0]);
      }
      HandleList in_order = round;
      std::ranges::sort(in_order);
      ASSIGN_OR_RETURN(const Column passes, test_ ? test_->Run(in_order) : Column());
      for (const std::int64_t frame : round) {
        if (test_ && !passes.IsTrue(std::ranges::lower_bound(in_order, frame) - in_order.begin()))
          continue;
        RETURN_IF_ERROR(Keep(frame));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Keep(std::int64_t frame) {
    ASSIGN_OR_RETURN(const bool is_apart, IsApart(frame));
    if (!is_apart) return absl::OkStatus();
    RETURN_IF_ERROR(CheckUnchanged(*context_.catalog()->FindVideo(FromHandle(frame).video_id),
                                   context_.video_source()));
    found_.push_back(frame);
    moments_.insert(frame);
    return absl::OkStatus();
  }

  // Whether the frame lies at least the query's gap from all frames that are kept.
  absl::StatusOr<bool> IsApart(std::int64_t frame) {
    if (nearest_.gap == 0) return true;
    const auto after = moments_.lower_bound(frame);
    for (const auto& other : {after, after == moments_.begin() ? after : std::prev(after)}) {
      if (other == moments_.end() || FromHandle(*other).video_id != FromHandle(frame).video_id)
        continue;
      ASSIGN_OR_RETURN(const VideoClock clock, VideoClock::Of(*table_, frame));
      const double seconds =
          std::abs(clock.Time(clock.RowOf(frame)) - clock.Time(clock.RowOf(*other)));
      if (seconds < nearest_.gap - kTimeSlack) return false;
    }
    return true;
  }

  const node::Scan& scan_;
  const node::Nearest& nearest_ = *scan_.nearest;
  const node::Evaluate& evaluate_;
  const std::shared_ptr<FrameRows> table_;
  QueryContext& context_;
  // By member of the index: its videos, and the frames that may pass in any of them.
  absl::flat_hash_map<std::int64_t, std::vector<std::int64_t>> videos_;
  absl::flat_hash_map<std::int64_t, std::vector<bool>> allowed_;
  std::optional<SubplanRunner> test_;
  HandleList found_;
  std::set<std::int64_t> moments_;  // The frames of `found_` that the index chose.
};

}  // namespace

absl::StatusOr<std::vector<std::int64_t>> SearchIndex(const ScanParts& parts) {
  return IndexSearch(parts).Run();
}

}  // namespace viva
