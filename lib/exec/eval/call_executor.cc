#include "exec/eval/call_executor.h"

#include <map>

#include "core/images.h"
#include "core/stopwatch.h"
#include "vision/edits.h"

namespace viva {

CallRows CallRows::Take(const Rows& rows) const {
  CallRows taken{.size = rows.size()};
  for (const Column& argument : arguments) taken.arguments.push_back(argument.Take(rows));
  if (edits) taken.edits = edits->Take(rows);
  if (frames.empty()) return taken;
  for (const std::uint32_t row : rows) taken.frames.push_back(frames[row]);
  return taken;
}

std::int64_t CallRows::EarlierFrame(std::size_t row) const {
  const FrameRef own = FromHandle(frames[row]);
  // Only a function that looks between rows has no argument that names the frame.
  return ToHandle({own.video_id, arguments.back().type() == Type::BigInt()
                                     ? arguments.back().data().ints[row]
                                     : std::max<std::int64_t>(0, own.frame_number - 1)});
}

Rows CallExecutor::Admit(Rows rows, Sink sink) const {
  const std::size_t granted = context_.budget ? context_.budget->Take(rows.size()) : rows.size();
  if (granted < rows.size())
    sink(Rows(rows.data() + granted, rows.data() + rows.size()), OverBudget(), false);
  rows.resize(granted);
  return rows;
}

void CallExecutor::RecordLoad(double seconds) const {
  if (function_->cost() > 0) return;  // An earlier query has loaded it.
  context_.measurements.NoteLoad(*function_, seconds);
  context_.metrics->Account(
      [&](QueryMetrics::NodeWork& work) { work.functions[name_].load_seconds = seconds; });
}

void CallExecutor::RecordCalls(std::size_t rows, double seconds,
                               const absl::StatusOr<Column>& results) const {
  const Signature& signature = function_->signature();
  context_.metrics->Account([&](QueryMetrics::NodeWork& work) {
    QueryMetrics::FunctionTime& time = work.functions[name_];
    time = {time.seconds + seconds, time.load_seconds, !signature.thread_safe, signature.service};
  });
  context_.metrics->Count(
      [&](Stats& stats) { stats.calls[name_] += static_cast<std::int64_t>(rows); });
  if (results.ok()) context_.measurements.NoteCall(*function_, *results);
}

absl::Status LocalExecutor::Prepare() {
  std::call_once(prepare_once_, [&] {
    const Stopwatch watch;
    prepared_ = function_->Prepare();
    if (prepared_.ok()) RecordLoad(watch.seconds());
  });
  return prepared_;
}

void LocalExecutor::Run(const CallRows& rows, const Frames& frames, Sink sink) {
  if (!Prepare().ok()) return sink(RowRange(0, rows.size), prepared_, false);
  const Signature& signature = function_->signature();
  Rows batch;
  for (std::uint32_t row = 0; row < rows.size; ++row) {
    const bool has_frame =
        !rows.frames.empty() && (!signature.encoder || frames.contains(rows.frames[row]));
    const absl::StatusOr<FramePtr>* frame = has_frame ? &frames.at(rows.frames[row]) : nullptr;
    if (frame && !frame->ok()) {
      sink({row}, frame->status(), false);
    } else if (frame && !**frame) {
      sink({row}, Column::Repeat(signature.returns, {}, 1), false);  // Any function of it is NULL.
    } else {
      batch.push_back(row);
    }
    if (std::ssize(batch) == signature.batch_size)
      RunBatch(rows, std::exchange(batch, {}), frames, sink);
  }
  RunBatch(rows, std::move(batch), frames, sink);
}

void LocalExecutor::RunBatch(const CallRows& rows, Rows batch, const Frames& frames, Sink sink) {
  if (!batch.empty()) batch = Admit(std::move(batch), sink);
  if (batch.empty()) return;
  const absl::StatusOr<CallInput> input = InputFor(rows.Take(batch), frames);
  const bool waits = function_->signature().service.has_value();
  double seconds = 0;
  if (waits) context_.on_wait(true);
  const absl::StatusOr<Column> values =
      input.ok() ? function_->Call(*input, seconds) : input.status();
  if (waits) context_.on_wait(false);
  if (values.status().code() == kStopped || IsOverBudget(values.status()) ||
      IsFatal(values.status()))
    return sink(batch, values, false);
  if (input.ok()) RecordCalls(batch.size(), SecondsOf(batch.size(), seconds), values);
  const bool encoder_failed =
      function_->signature().encoder && input.status().code() == kFunctionError;
  if (values.ok() || batch.size() == 1)
    return sink(batch, values, encoder_failed || (input.ok() && !values.ok()));
  // A batch that fails is tried again a row at a time, to find the row at fault.
  for (const std::uint32_t row : batch) RunBatch(rows, {row}, frames, sink);
}

absl::StatusOr<CallInput> LocalExecutor::InputFor(const CallRows& rows, const Frames& frames) {
  CallInput input{.size = rows.size, .arguments = rows.arguments, .cancelled = context_.cancelled};
  if (function_->signature().encoder) {
    RETURN_IF_ERROR(AddIntermediates(rows, frames, input));
    return input;
  }
  RETURN_IF_ERROR(ReadMedia(rows, frames, input));
  for (std::size_t row = 0; row < rows.size; ++row) {
    for (const Column& argument : rows.arguments) {
      if (!IsClip(argument.type())) continue;
      ASSIGN_OR_RETURN(input.clips.emplace_back(), ReadClip(argument.Get(row).As<Value::List>()));
    }
  }
  // Function::Call takes ResourceExhausted for a refusal by the budget only if `pay` is set.
  if (!function_->signature().service) return input;
  input.pay = [this](double dollars) {
    if (context_.budget) RETURN_IF_ERROR(context_.budget->Pay(dollars));
    context_.metrics->Count([&](Stats& stats) { stats.dollars += dollars; });
    return absl::OkStatus();
  };
  return input;
}

absl::Status LocalExecutor::ReadMedia(const CallRows& rows, const Frames& frames,
                                      CallInput& input) {
  const auto edited = [&](std::int64_t handle, std::size_t row) -> absl::StatusOr<FramePtr> {
    ASSIGN_OR_RETURN(FramePtr decoded, frames.at(handle));
    return decoded ? ApplyEdits(decoded, rows.edits ? rows.edits->Text(row) : "") : decoded;
  };
  for (std::size_t row = 0; row < rows.size; ++row) {
    if (function_->signature().looks_back) {
      ASSIGN_OR_RETURN(input.earlier_frames.emplace_back(), edited(rows.EarlierFrame(row), row));
    }
    if (!rows.frames.empty()) {
      ASSIGN_OR_RETURN(input.frames.emplace_back(), edited(rows.frames[row], row));
    }
    for (const Column& argument : rows.arguments) {
      if (argument.type() != Type::Audio()) continue;
      if (context_.cancelled) return Stopped();
      ASSIGN_OR_RETURN(input.sounds.emplace_back(), context_.sounds.Read(argument.AudioAt(row)));
    }
  }
  return absl::OkStatus();
}

Frames LocalExecutor::Decode(const std::vector<FrameRef>& wanted) {
  std::map<std::int64_t, Rows> by_video;
  for (const FrameRef& ref : wanted) by_video[ref.video_id].push_back(ref.frame_number);
  Frames decoded;
  for (auto& [id, numbers] : by_video) {
    SortDistinct(numbers);
    FrameStream(*context_.frames, *context_.catalog->FindVideo(id), numbers)
        .ReadUntil(ToHandle({id, numbers.back()}), decoded,
                   [&] { return context_.cancelled ? Stopped() : absl::OkStatus(); });
  }
  return decoded;
}

// Gives the clip's frames in its order, without those that cannot be decoded.
absl::StatusOr<std::vector<FramePtr>> LocalExecutor::ReadClip(const Value::List& clip) {
  std::vector<FrameRef> wanted;
  for (const Value& frame : clip) {
    if (!frame.is_null()) wanted.push_back(frame.As<FrameRef>());
  }
  const Frames decoded = Decode(wanted);
  std::vector<FramePtr> frames;
  for (const FrameRef& ref : wanted) {
    ASSIGN_OR_RETURN(FramePtr frame, decoded.at(ToHandle(ref)));
    if (frame) frames.push_back(std::move(frame));
  }
  return frames;
}

}  // namespace viva
