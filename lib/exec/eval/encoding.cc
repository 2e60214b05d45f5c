// The part of LocalExecutor that serves a function with an encoder.

#include <algorithm>

#include "core/images.h"
#include "core/status.h"
#include "core/stopwatch.h"
#include "core/values.h"
#include "exec/eval/call_executor.h"
#include "vision/edits.h"

namespace viva {

void CallExecutor::RecordEncoding(std::int64_t pictures, double seconds) const {
  context_.measurements.NoteEncoding(*function_->signature().encoder, pictures, seconds);
  context_.metrics->Account(
      [&](QueryMetrics::NodeWork& work) { work.encoding_seconds += seconds; });
  context_.metrics->Count([&](Stats& stats) { stats.pictures_encoded += pictures; });
}

IntermediateKey LocalExecutor::KeyOf(const FrameRef& frame, std::string_view edits) const {
  return {function_->signature().encoder->version(),
          context_.catalog->FindVideo(frame.video_id)->segment, frame.frame_number, edits};
}

absl::Status LocalExecutor::AddIntermediates(const CallRows& rows, const Frames& frames,
                                             CallInput& input) {
  double seconds = 0;
  for (std::size_t row = 0; row < rows.size; ++row) {
    std::vector<Intermediate>& of_row = input.intermediates.emplace_back();
    if (!rows.frames.empty()) {
      ASSIGN_OR_RETURN(of_row.emplace_back(),
                       IntermediateOf(FromHandle(rows.frames[row]),
                                      rows.edits ? rows.edits->Text(row) : "", frames, seconds));
      if (!of_row.back()) return MediaError("a frame that was whole can no longer be decoded");
    }
    for (const Column& argument : rows.arguments) {
      if (!IsClip(argument.type())) continue;
      Value::List clip = argument.Get(row).As<Value::List>();
      std::erase_if(clip, [](const Value& frame) { return frame.is_null(); });
      std::vector<FrameRef> missing;
      for (const Value& frame : clip) {
        if (!context_.intermediates->Has(KeyOf(frame.As<FrameRef>(), "")))
          missing.push_back(frame.As<FrameRef>());
      }
      const Frames decoded = Decode(missing);
      for (const Value& frame : clip) {
        ASSIGN_OR_RETURN(Intermediate one,
                         IntermediateOf(frame.As<FrameRef>(), "", decoded, seconds));
        if (one) of_row.push_back(std::move(one));
      }
    }
  }
  function_->MeasureEncoding(rows.size, seconds);
  return absl::OkStatus();
}

absl::StatusOr<Intermediate> LocalExecutor::IntermediateOf(const FrameRef& frame,
                                                           std::string_view edits,
                                                           const Frames& frames, double& seconds) {
  const auto encode = [&]() -> absl::StatusOr<Intermediate> {
    // A frame was not decoded if its intermediate was there, but that may be gone or damaged now.
    const auto given = frames.find(ToHandle(frame));
    ASSIGN_OR_RETURN(const FramePtr decoded,
                     given != frames.end() ? given->second : Decode({frame}).at(ToHandle(frame)));
    if (!decoded) return nullptr;
    if (context_.cancelled) return Stopped();
    double own_seconds = 0;
    ASSIGN_OR_RETURN(std::string bytes, Encode(decoded, edits, own_seconds));
    RecordEncoding(1, own_seconds);
    seconds += own_seconds;
    return std::make_shared<const std::string>(std::move(bytes));
  };
  const IntermediateKey key = KeyOf(frame, edits);
  if (!reads_intermediates() && context_.intermediates->Has(key))
    return std::make_shared<const std::string>();
  return context_.intermediates->Get(key, context_.cancelled, encode);
}

absl::StatusOr<std::string> LocalExecutor::Encode(const FramePtr& frame, std::string_view edits,
                                                  double& seconds) {
  Encoder& encoder = *function_->signature().encoder;
  std::call_once(prepare_encoder_once_, [&] {
    if (encoder.is_loaded()) return;
    const Stopwatch watch;
    encoder_prepared_ = Catching(kFunctionError, [&] { return encoder.Prepare(); });
    if (encoder_prepared_.ok()) context_.measurements.NoteLoad(encoder, watch.seconds());
  });
  RETURN_IF_ERROR(encoder_prepared_);
  ASSIGN_OR_RETURN(const FramePtr picture, ApplyEdits(frame, edits));
  const Stopwatch watch;
  absl::StatusOr<std::string> bytes =
      Catching(kFunctionError, [&] { return encoder.Encode(*picture); });
  seconds = watch.seconds();
  if (bytes.ok() || bytes.status().code() == kStopped) return bytes;
  return FunctionError(bytes.status().message());
}

}  // namespace viva
