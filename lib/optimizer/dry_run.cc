#include "optimizer/dry_run.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/status.h"
#include "core/values.h"
#include "exec/eval/adaptive_filter.h"
#include "optimizer/stub_function.h"
#include "plan/nodes.h"

namespace viva {
namespace {

using Kind = BoundExpr::Kind;
using Policy = HintSubstitution::Policy;

class BlankFrame final : public Frame {
 public:
  int width() const override { return 0; }
  int height() const override { return 0; }
  absl::StatusOr<Planes> ToPlanes() const override { return Planes(); }
  absl::StatusOr<Image> ToImage() const override { return Image(); }
};

class CountingReader final : public FrameReader {
 public:
  explicit CountingReader(Timeline timeline) : timeline_(std::move(timeline)) {}

  void Plan(std::vector<std::uint32_t> frames) override {
    frames_.assign(frames.rbegin(), frames.rend());
  }

  absl::StatusOr<Decoded> Next() override {
    const std::int64_t frame = frames_.back();
    frames_.pop_back();
    const std::int64_t keyframe = *std::prev(std::ranges::upper_bound(timeline_.keyframes, frame));
    work_.frames_decoded += frame + 1 - (next_ <= frame ? std::max(next_, keyframe) : keyframe);
    next_ = frame + 1;
    return Decoded{blank_};
  }

  Work TakeWork() override { return std::exchange(work_, {}); }

 private:
  Timeline timeline_;
  FramePtr blank_ = std::make_shared<BlankFrame>();
  std::vector<std::uint32_t> frames_;  // Last first.
  std::int64_t next_ = 0;
  Work work_;
};

class CountingFrameProvider final : public FrameProvider {
 public:
  using FrameProvider::FrameProvider;
  bool reads_bytes() const override { return false; }

 private:
  absl::StatusOr<std::unique_ptr<FrameReader>> Open(const Video& video, const Rows&) override {
    ASSIGN_OR_RETURN(Timeline timeline, LoadTimeline(video, source_));
    return std::make_unique<CountingReader>(std::move(timeline));
  }
  std::unique_ptr<FrameReader> Open(const Video&, StoredFrames stored) override {
    return std::make_unique<CountingReader>(
        Timeline{.keyframes = {stored.frames.begin(), stored.frames.end()}});
  }
  double SecondsOf(const Video& video, std::string_view stored_edits, std::int64_t frames,
                   double) const override {
    return measurements_.SecondsPerFrame(video.segment, stored_edits) * static_cast<double>(frames);
  }
};

// A stub reads neither pixels nor sound, and counts for the cost that it declares.
class DryRunExecutor final : public LocalExecutor {
 public:
  using LocalExecutor::LocalExecutor;

 private:
  absl::Status ReadMedia(const CallRows&, const Frames&, CallInput&) override {
    return absl::OkStatus();
  }
  double SecondsOf(std::size_t rows, double) const override {
    return function_->cost_without_encoder() * static_cast<double>(rows);
  }
  absl::StatusOr<std::string> Encode(const FramePtr&, std::string_view, double& seconds) override {
    seconds = context_.measurements.SecondsPerPicture(*function_->signature().encoder);
    return std::string();
  }
  bool reads_intermediates() const override { return false; }
};

}  // namespace

// Puts stubs into the expressions of one node. Values that the cache knows stay real.
class DryRun::StubRewriter {
 public:
  StubRewriter(DryRun& dry_run, const node::Evaluate& node, const QueryContext& context)
      : dry_run_(dry_run), node_(node), context_(context) {}

  // If `expr` is a condition, `rate_key` is the key of its measured selectivity.
  ExprPtr Stub(const ExprPtr& expr, const std::string& rate_key) {
    if (!expr->has_call) return expr;
    ExprPtr& stubbed = done_[expr->id + rate_key];
    if (stubbed) return stubbed;

    BoundExpr copy = *expr;
    for (ExprPtr& arg : copy.args) {
      const bool is_left = !expr->substitution.hints.empty() && &arg == copy.args.data();
      arg = Stub(arg,
                 is_left ? AdaptiveFilter::TruthsLeftKey(*expr) : AdaptiveFilter::TruthsKey(*arg));
    }
    if (expr->kind == Kind::kCall) copy.function = StubFor(*expr);
    stubbed = MakeBoundExpr(std::move(copy));
    if (IsSimpleCondition(*expr)) return stubbed = Simulated(expr, stubbed, rate_key);
    if (expr->kind == Kind::kCall) stubbed = SubstitutionExpr(stubbed, expr, {Policy::kIfKnown});
    return stubbed;
  }

 private:
  static bool IsSimpleCondition(const BoundExpr& expr) {
    return expr.type == Type::Boolean() && !expr.IsScalar("NOT") && expr.kind != Kind::kAnd &&
           expr.kind != Kind::kOr && expr.kind != Kind::kCase && expr.kind != Kind::kSubstitution &&
           !expr.traits.is_first_not_null;
  }

  std::shared_ptr<Function> StubFor(const BoundExpr& call) {
    const Measurements& measurements = context_.measurements();
    const std::optional<double> seconds = measurements.SecondsWithoutEncoder(*call.function);
    const std::shared_ptr<Encoder>& encoder = call.function->signature().encoder;
    dry_run_.functions_[call.name] = {seconds.has_value(),
                                      measurements.SecondsToLoad(*call.function),
                                      encoder ? measurements.SecondsToLoad(*encoder) : 0};
    return MakeStubFunction(call.function->signature(),
                            seconds.value_or(dry_run_.options_.unmeasured_seconds),
                            measurements.ElementsPerCall(*call.function));
  }

  ExprPtr Simulated(const ExprPtr& real, const ExprPtr& stubbed,
                    const std::string& rate_key) const {
    std::shared_ptr<SelectivitySimulator>& simulator = dry_run_.simulators_[real->id + rate_key];
    if (!simulator) {
      simulator = std::make_shared<SelectivitySimulator>(
          real->id, context_.measurements().Rate(rate_key), dry_run_.options_.untested_rate,
          context_.catalog());
    }
    const auto learn = [simulator](std::span<const Column> args, std::size_t, Faults&) {
      simulator->Learn(args[0], args.size() > 1 ? &args[1] : nullptr);
      return args[0];
    };
    const auto guess = [simulator](std::span<const Column> args, std::size_t size, Faults&) {
      return simulator->Guess(args.size() > 1 ? &args[1] : nullptr, size);
    };
    const auto with_frame = [&](const ExprPtr& expr) {
      ExprList args = {expr};
      if (node_.frame_slot) args.push_back(InputExpr(*node_.frame_slot, {"frame", Type::Image()}));
      return args;
    };
    return SubstitutionExpr(
        ScalarExpr("guess", Type::Boolean(), with_frame(NullOnError(stubbed)), guess),
        ScalarExpr("learn", Type::Boolean(), with_frame(real), learn), {Policy::kIfKnown});
  }

  DryRun& dry_run_;
  const node::Evaluate& node_;
  const QueryContext& context_;
  std::map<std::string, ExprPtr> done_;
};

node::Evaluate DryRun::Adapt(node::Evaluate evaluate, const QueryContext& context) {
  StubRewriter rewriter(*this, evaluate, context);
  if (evaluate.filter)
    evaluate.filter = rewriter.Stub(evaluate.filter, AdaptiveFilter::TruthsKey(*evaluate.filter));
  // A made-up value may be one that a cast or a division fails on.
  for (ExprPtr& output : evaluate.outputs) {
    if (output && output->has_call)
      output = NullOnError(rewriter.Stub(output, AdaptiveFilter::TruthsKey(*output)));
  }
  // Truths are simulated in runs, but a stub makes up any other value anew for each row.
  for (node::TemporalOp& op : evaluate.temporal_ops) op.all_agree = op.type() != Type::Boolean();
  const std::optional<std::size_t> frame_slot = evaluate.frame_slot;
  return Standalone(std::move(evaluate), frame_slot);
}

OperatorPtr DryRun::Adapt(OperatorPtr scan, std::int64_t rows, bool is_contiguous,
                          const QueryContext& context) {
  if (std::cmp_less_equal(rows, options_.most_rows)) return scan;
  // The sample is of whole blocks of neighbouring rows, so that GOPs and hints behave as in a full
  // scan. Multiples of the golden ratio spread the blocks evenly.
  constexpr double kBlockRows = 512;
  const auto all = static_cast<double>(rows);
  const auto most = static_cast<double>(options_.most_rows);
  const double share = is_contiguous ? 1 : most / all;
  const double limit = is_contiguous ? most : all;
  auto sample = [=, scan = std::move(scan), metrics = context.metrics, seen = 0.0,
                 kept = 0.0]() mutable -> NextBatch {
    ASSIGN_OR_RETURN(const std::optional<Batch> batch, kept < limit ? scan->Next() : std::nullopt);
    if (!batch) {
      metrics->Account([&](auto& work) { work.scale = all / std::max(1.0, kept); });
      return std::nullopt;
    }
    Rows chosen;
    for (std::uint32_t row = 0; row < batch->size; ++row, ++seen) {
      const double phase = std::floor(seen / kBlockRows) * std::numbers::phi;
      if (phase - std::floor(phase) < share) chosen.push_back(row);
    }
    kept += static_cast<double>(chosen.size());
    return batch->Take(chosen);
  };
  return MakeOperator(std::move(sample));
}

std::unique_ptr<FrameProvider> DryRun::MakeFrameProvider(const ExprList&,
                                                         const QueryContext& context) {
  return std::make_unique<CountingFrameProvider>(readers_, context.video_source(), context.metrics,
                                                 context.measurements());
}

Environment::Dispatch DryRun::DispatchFor(const ExprList& calls, CallContext& context) {
  return DispatchTo<DryRunExecutor>(calls, context);
}

}  // namespace viva
