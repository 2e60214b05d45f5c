#include "cluster/messages.h"

#include <concepts>
#include <tuple>
#include <type_traits>

#include "core/bytes.h"
#include "core/packing.h"
#include "core/status.h"
#include "media/frame_index.h"

namespace viva {
namespace {

// Raise the first number with any change to what is sent. Functions' versions are checked apart.
std::string ProtocolVersion() { return absl::StrCat("viva 2.", kIndexVersion); }

template <typename T, typename Plain>
concept Is = std::same_as<std::remove_const_t<T>, Plain>;

// The fields of each struct that are sent, in their order on the wire.
auto FieldsOf(Is<FileStamp> auto& x) { return std::tie(x.size, x.modified, x.changed, x.inode); }
auto FieldsOf(Is<Cue> auto& x) { return std::tie(x.start, x.end, x.text); }
auto FieldsOf(Is<PackedIndex> auto& x) {
  return std::tie(x.version, x.timeline, x.packets, x.sound);
}
auto FieldsOf(Is<ClockSpan> auto& x) { return std::tie(x.time, x.elapsed, x.rate); }
auto FieldsOf(Is<Capture> auto& x) {
  return std::tie(x.start, x.is_local, x.source, x.timecode, x.clock, x.latitude, x.longitude,
                  x.device);
}
auto FieldsOf(Is<Segment> auto& x) {
  return std::tie(x.fingerprint, x.codec, x.width, x.height, x.frames, x.duration, x.capture,
                  x.damage, x.has_sound, x.warnings, x.track, x.tracks, x.sample, x.digest,
                  x.sampled_until);
}
auto FieldsOf(Is<IndexedSegment> auto& x) { return std::tie(x.segment, x.index, x.subtitles); }
auto FieldsOf(Is<Fragment> auto& x) {
  return std::tie(x.first_frame, x.end_frame, x.start, x.end, x.offset, x.size, x.is_last, x.index);
}
auto FieldsOf(Is<Recording> auto& x) { return std::tie(x.sent); }
auto FieldsOf(Is<Video> auto& x) {
  return std::tie(x.id, x.source, x.stamp, x.segment, x.recording, x.sound_fps);
}
auto FieldsOf(Is<Owner> auto& x) { return std::tie(x.database, x.identity); }
auto FieldsOf(Is<FrameRef> auto& x) { return std::tie(x.video_id, x.frame_number); }
auto FieldsOf(Is<Recorder::Options> auto& x) {
  return std::tie(x.source, x.stem, x.seconds_a_file, x.timeout_seconds, x.owner);
}
auto FieldsOf(Is<Recorder::Written> auto& x) { return std::tie(x.file, x.description, x.fragment); }
auto FieldsOf(Is<Recorder::News> auto& x) {
  return std::tie(x.written, x.warnings, x.is_connected, x.problem, x.end);
}
auto FieldsOf(Is<Field> auto& x) { return std::tie(x.name, x.type); }
auto FieldsOf(Is<CallRows> auto& x) { return std::tie(x.size, x.arguments, x.edits, x.frames); }
auto FieldsOf(Is<WorkerRequest::Source> auto& x) { return std::tie(x.video, x.index); }
auto FieldsOf(Is<std::pair<std::uint32_t, absl::Status>> auto& x) {
  return std::tie(x.first, x.second);
}
auto FieldsOf(Is<WorkerRequest> auto& x) {
  return std::tie(x.kind, x.statement, x.sources, x.rows, x.function, x.version, x.recipe,
                  x.keeps_frames, x.recorder, x.request);
}
auto FieldsOf(Is<WorkerResponse> auto& x) {
  return std::tie(x.status, x.lacks_index, x.bytes_fetched, x.values, x.faults, x.calls,
                  x.frames_decoded, x.load_seconds, x.call_seconds, x.decoding_seconds,
                  x.pictures_encoded, x.encoding_seconds, x.damage, x.stamp, x.validator, x.indexed,
                  x.other_tracks, x.was_misread, x.news);
}

struct Writer {
  template <typename T>
  void Write(const T& x) {
    if constexpr (std::is_scalar_v<T>) {
      Put(out, x);
    } else {
      std::apply([&](const auto&... fields) { (Write(fields), ...); }, FieldsOf(x));
    }
  }
  template <typename T>
  void Write(const std::vector<T>& items) {
    Put<std::uint32_t>(out, items.size());
    for (const T& item : items) Write(item);
  }
  template <typename T>
  void Write(const std::optional<T>& item) {
    Put(out, item.has_value());
    if (item) Write(*item);
  }
  void Write(const std::string& text) { PutText(out, text); }
  void Write(const absl::Time& time) { Put(out, absl::ToUnixMicros(time)); }
  void Write(const absl::Status& status) {
    Put(out, status.code());
    PutText(out, status.message());
  }
  void Write(const Type& type) {
    Put(out, type.kind());
    Write(std::vector(type.fields().begin(), type.fields().end()));
  }
  void Write(const Column& column) {
    Write(column.type());
    PutColumn(column, out);
  }

  std::string out;
};

struct Reader {
  template <typename T>
  void Read(T& x) {
    if constexpr (std::is_scalar_v<T>) {
      x = in.Get<T>();
    } else {
      std::apply([&](auto&... fields) { (Read(fields), ...); }, FieldsOf(x));
    }
  }
  template <typename T>
  void Read(std::vector<T>& items) {
    for (auto left = in.Get<std::uint32_t>(); left > 0 && in.ok(); --left)
      Read(items.emplace_back());
  }
  template <typename T>
  void Read(std::optional<T>& item) {
    if (in.Get<bool>()) Read(item.emplace());
  }
  void Read(std::string& text) { text = in.Text(); }
  void Read(absl::Time& time) { time = absl::FromUnixMicros(in.Get<std::int64_t>()); }
  void Read(absl::Status& status) {
    const auto code = in.Get<absl::StatusCode>();
    status = absl::Status(code, in.Text());
  }
  void Read(Type& type) {
    const auto kind = in.Get<Type::Kind>();
    std::vector<Field> fields;
    Read(fields);
    for (const Type& fixed : {Type::Boolean(), Type::BigInt(), Type::Double(), Type::Text(),
                              Type::Date(), Type::Timestamp(), Type::Interval(), Type::Image(),
                              Type::Audio(), Type::Vector(), Type::Detection(), Type::Window()}) {
      if (fixed.kind() == kind) type = fixed;
    }
    for (const Type& variant : Type::DetectionVariants()) {
      if (kind == variant.kind() && std::ranges::equal(fields, variant.fields())) type = variant;
    }
    if (kind == Type::Kind::kList && in.Require(fields.size() == 1))
      type = Type::List(fields[0].type);
    if (kind == Type::Kind::kStruct) type = Type::Struct(std::move(fields));
  }
  void Read(Column& column) {
    Type type;
    Read(type);
    column = GetColumn(in, type);
  }

  ByteReader in;
};

std::string Wrap(const auto& content) {
  Writer writer;
  writer.Write(ProtocolVersion());
  writer.Write(content);
  return Seal(std::move(writer.out));
}

template <typename T>
absl::StatusOr<T> Unwrap(std::string_view bytes) {
  Reader reader{ByteReader(Unseal(bytes).value_or(""))};
  if (reader.in.Text() != ProtocolVersion())
    return FunctionError("the cluster's workers run another release of VIVA than this process");
  T content;
  reader.Read(content);
  if (!reader.in.ok()) return FunctionError("a message to or from a worker is damaged");
  return content;
}

}  // namespace

std::string Pack(const WorkerRequest& request) { return Wrap(request); }
std::string Pack(const WorkerResponse& response) { return Wrap(response); }
absl::StatusOr<WorkerRequest> UnpackRequest(std::string_view bytes) {
  return Unwrap<WorkerRequest>(bytes);
}
absl::StatusOr<WorkerResponse> UnpackResponse(std::string_view bytes) {
  return Unwrap<WorkerResponse>(bytes);
}

}  // namespace viva
