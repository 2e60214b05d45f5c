#include "exec/rehearsal.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/status.h"
#include "core/values.h"
#include "exec/tactics.h"
#include "exec/understudy.h"
#include "plan/steps.h"

namespace viva {
namespace {

using Kind = Term::Kind;
using Policy = Inference::Policy;

// Keeps whole blocks of neighbouring rows, so that GOPs and hints behave as they do on all.
class Thinned final : public Operator {
 public:
  static constexpr double kBlockRows = 512;

  Thinned(OperatorPtr scan, double rows, double most_rows, bool is_unbroken,
          std::shared_ptr<Tally> tally)
      : scan_(std::move(scan)),
        rows_(rows),
        share_(is_unbroken ? 1 : most_rows / rows),
        most_rows_(is_unbroken ? most_rows : rows),
        tally_(std::move(tally)) {}

  NextBatch Next() override {
    ASSIGN_OR_RETURN(const std::optional<Batch> batch,
                     kept_ < most_rows_ ? scan_->Next() : std::nullopt);
    if (!batch) {
      tally_->Account([&](Tally::Work& work) { work.scale = rows_ / std::max(1.0, kept_); });
      return std::nullopt;
    }
    Rows kept;
    for (std::uint32_t row = 0; row < batch->size; ++row, ++seen_) {
      const double turns = std::floor(seen_ / kBlockRows) * std::numbers::phi;
      if (turns - std::floor(turns) < share_) kept.push_back(row);
    }
    kept_ += static_cast<double>(kept.size());
    return batch->Take(kept);
  }

 private:
  OperatorPtr scan_;
  double rows_;
  double share_;
  double most_rows_;
  std::shared_ptr<Tally> tally_;
  double seen_ = 0;
  double kept_ = 0;
};

class Blank final : public Frame {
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
    frames_ = std::move(frames);
    std::ranges::reverse(frames_);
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
  FramePtr blank_ = std::make_shared<Blank>();
  std::vector<std::uint32_t> frames_;  // Last first.
  std::int64_t next_ = 0;
  Work work_;
};

}  // namespace

// Recasts the terms of one step. What the cache knows stays real.
class Rehearsal::Caster {
 public:
  Caster(Rehearsal& rehearsal, const step::Evaluate& step, const QueryContext& context)
      : rehearsal_(rehearsal), step_(step), context_(context) {}

  // `rate_key` is that of the term's truths, if it is a condition.
  TermPtr Recast(const TermPtr& term, const std::string& rate_key) {
    if (!term->has_call) return term;
    TermPtr& recast = done_[term->id + rate_key];
    if (recast) return recast;

    Term copy = *term;
    for (TermPtr& arg : copy.args) {
      const bool is_left = !term->inference.hints.empty() && &arg == copy.args.data();
      arg = Recast(arg, is_left ? Tactics::TruthsLeftKey(*term) : Tactics::TruthsKey(*arg));
    }
    if (term->kind == Kind::kCall) copy.function = UnderstudyFor(*term);
    recast = MakeTerm(std::move(copy));
    if (IsSimpleCondition(*term)) return recast = Guessed(term, recast, rate_key);
    if (term->kind == Kind::kCall) recast = InferTerm(recast, term, {Policy::kIfKnown});
    return recast;
  }

 private:
  static bool IsSimpleCondition(const Term& term) {
    return term.type == Type::Boolean() && !term.IsScalar("NOT") && term.kind != Kind::kAnd &&
           term.kind != Kind::kOr && term.kind != Kind::kCase && term.kind != Kind::kInfer &&
           !term.IsScalar("coalesce");
  }

  std::shared_ptr<Function> UnderstudyFor(const Term& call) {
    const Measurements& measurements = context_.measurements;
    const std::optional<double> seconds = measurements.SecondsPerCall(*call.function);
    rehearsal_.roles_[call.name] = {seconds.has_value(),
                                    measurements.SecondsToLoad(*call.function)};
    return MakeUnderstudy(call.function->signature(),
                          seconds.value_or(rehearsal_.options_.unmeasured_seconds),
                          measurements.ElementsPerCall(*call.function));
  }

  TermPtr Guessed(const TermPtr& real, const TermPtr& recast, const std::string& rate_key) const {
    std::shared_ptr<Guesser>& guesser = rehearsal_.guessers_[real->id + rate_key];
    if (!guesser) {
      guesser = std::make_shared<Guesser>(real->id, context_.measurements.Rate(rate_key),
                                          context_.catalog);
    }
    const auto learn = [guesser](std::span<const Column> args, std::size_t, Faults&) {
      guesser->Learn(args[0], args.size() > 1 ? &args[1] : nullptr);
      return args[0];
    };
    const auto guess = [guesser](std::span<const Column> args, std::size_t size, Faults&) {
      return guesser->Guess(args.size() > 1 ? &args[1] : nullptr, size);
    };
    const auto with_frame = [&](const TermPtr& term) {
      Terms args = {term};
      if (step_.frame_slot) args.push_back(InputTerm(*step_.frame_slot, {"frame", Type::Image()}));
      return args;
    };
    return InferTerm(ScalarTerm("guess", Type::Boolean(), with_frame(Forgiving(recast)), guess),
                     ScalarTerm("learn", Type::Boolean(), with_frame(real), learn),
                     {Policy::kIfKnown});
  }

  Rehearsal& rehearsal_;
  const step::Evaluate& step_;
  const QueryContext& context_;
  std::map<std::string, TermPtr> done_;
};

step::Evaluate Rehearsal::Recast(step::Evaluate evaluate, const QueryContext& context) {
  Caster caster(*this, evaluate, context);
  if (evaluate.filter)
    evaluate.filter = caster.Recast(evaluate.filter, Tactics::TruthsKey(*evaluate.filter));
  // What is made up may be nothing that a cast or a division takes.
  for (TermPtr& output : evaluate.outputs) {
    if (output && output->has_call)
      output = Forgiving(caster.Recast(output, Tactics::TruthsKey(*output)));
  }
  const std::optional<std::size_t> frame_slot = evaluate.frame_slot;
  return Standalone(std::move(evaluate), frame_slot);
}

OperatorPtr Rehearsal::Thin(OperatorPtr scan, std::int64_t rows, bool is_unbroken,
                            const QueryContext& context) const {
  if (std::cmp_less_equal(rows, options_.most_rows)) return scan;
  return std::make_unique<Thinned>(std::move(scan), rows, options_.most_rows, is_unbroken,
                                   context.tally);
}

std::unique_ptr<FrameReader> MakeCountingReader(Timeline timeline) {
  return std::make_unique<CountingReader>(std::move(timeline));
}

}  // namespace viva
