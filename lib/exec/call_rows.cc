#include "exec/call_rows.h"

#include "core/status.h"
#include "core/values.h"
#include "vision/edits.h"

namespace viva {

CallRows CallRows::Take(const Rows& rows) const {
  CallRows taken{.size = rows.size()};
  for (const Column& argument : arguments) taken.arguments.push_back(argument.Take(rows));
  if (edits) taken.edits = edits->Take(rows);
  for (const std::uint32_t row : frames.empty() ? Rows() : rows)
    taken.frames.push_back(frames[row]);
  return taken;
}

std::int64_t CallRows::EarlierFrame(std::size_t row) const {
  return ToHandle({FromHandle(frames[row]).video_id, arguments.back().data().ints[row]});
}

absl::StatusOr<CallInput> InputFor(const Signature& signature, const CallRows& rows,
                                   const Frames& frames, Sounds* sounds,
                                   const std::atomic<bool>& cancelled) {
  CallInput input{.size = rows.size, .arguments = rows.arguments, .cancelled = cancelled};
  const auto pixels_of = [&](std::int64_t handle, std::size_t row) -> absl::StatusOr<FramePtr> {
    ASSIGN_OR_RETURN(FramePtr decoded, frames.at(handle));
    if (!decoded || !sounds) return decoded;
    return ApplyEdits(decoded, rows.edits ? rows.edits->Text(row) : "");
  };
  for (std::size_t row = 0; row < rows.size; ++row) {
    if (signature.looks_back) {
      ASSIGN_OR_RETURN(input.earlier_frames.emplace_back(), pixels_of(rows.EarlierFrame(row), row));
    }
    if (!rows.frames.empty()) {
      ASSIGN_OR_RETURN(input.frames.emplace_back(), pixels_of(rows.frames[row], row));
    }
    for (const Column& argument : rows.arguments) {
      if (argument.type() != Type::Audio() || !sounds) continue;
      if (cancelled) return Stopped();
      ASSIGN_OR_RETURN(input.sounds.emplace_back(), sounds->Read(argument.AudioAt(row)));
    }
  }
  return input;
}

}  // namespace viva
