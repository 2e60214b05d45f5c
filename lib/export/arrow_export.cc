#include <algorithm>
#include <cerrno>
#include <deque>

#include "core/bytes.h"
#include "core/column_builder.h"
#include "core/images.h"
#include "core/names.h"
#include "core/packing.h"
#include "core/status.h"
#include "core/times.h"
#include "core/values.h"
#include "engine/result_data.h"

namespace viva {
namespace {

using Kind = Type::Kind;

// What an exported schema or array owns. Its children may be moved away, and so release themselves.
template <typename Node>
struct Holder {
  Holder() = default;
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() {
    for (Node& child : children) {
      if (child.release) child.release(&child);
    }
  }

  Node* AddChild() { return child_pointers.emplace_back(&children.emplace_back()); }

  static void HandOver(std::unique_ptr<Holder> holder, Node* node) {
    node->n_children = std::ssize(holder->children);
    node->children = holder->child_pointers.data();
    node->private_data = holder.release();
    node->release = [](Node* released) {
      delete static_cast<Holder*>(released->private_data);
      released->release = nullptr;
    };
  }

  std::deque<Node> children;
  std::vector<Node*> child_pointers;
  Column column;  // Keeps alive the numbers, which are exported without a copy.
  std::deque<std::string> bytes;
  std::vector<const void*> buffers;
};

Type FrameStruct() {
  return Type::Struct({{"video", Type::Text()}, {"frame_number", Type::BigInt()}});
}

Type SoundStruct() {
  return Type::Struct(
      {{"video", Type::Text()}, {"start", Type::Double()}, {"end", Type::Double()}});
}

const char* FormatOf(const Type& type) {
  switch (type.kind()) {
    case Kind::kNull: return "n";
    case Kind::kBoolean: return "b";
    case Kind::kBigInt: return "l";
    case Kind::kDouble: return "g";
    case Kind::kText: return "U";
    case Kind::kDate: return "tdD";
    case Kind::kTimestamp: return "tsu:";
    case Kind::kInterval: return "tDu";
    default: return type.is_list() ? "+l" : "+s";
  }
}

void ExportSchema(const std::string& name, const Type& type, absl::TimeZone zone,
                  ArrowSchema* schema) {
  if (IsImage(type)) return ExportSchema(name, FrameStruct(), zone, schema);
  if (type == Type::Audio()) return ExportSchema(name, SoundStruct(), zone, schema);
  auto holder = std::make_unique<Holder<ArrowSchema>>();
  for (const Field& field : IsScalar(type) ? std::span<const Field>() : type.fields())
    ExportSchema(type.is_list() ? "item" : field.name, field.type, zone, holder->AddChild());
  const bool names_zone = type == Type::Timestamp() && zone != absl::UTCTimeZone();
  *schema = {
      .format =
          holder->bytes.emplace_back(FormatOf(type) + (names_zone ? zone.name() : "")).c_str(),
      .name = holder->bytes.emplace_back(name).c_str(),
      .flags = ARROW_FLAG_NULLABLE};
  Holder<ArrowSchema>::HandOver(std::move(holder), schema);
}

Column NameFrames(const Column& images, const Catalog& catalog) {
  ColumnBuilder named(FrameStruct());
  for (std::size_t row = 0; row < images.size(); ++row) {
    const FrameRef frame = FromHandle(images.data().ints[row]);
    const Video* video = images.IsNull(row) ? nullptr : catalog.FindVideo(frame.video_id);
    const bool is_null = !video || !video->segment.has_picture();
    named.Append(is_null ? Value() : Value::Struct{.values = {video->source, frame.frame_number}});
  }
  return std::move(named).Finish();
}

Column NameSounds(const Column& sounds, const Catalog& catalog) {
  ColumnBuilder named(SoundStruct());
  for (std::size_t row = 0; row < sounds.size(); ++row) {
    const auto [video_id, start, length] = sounds.AudioAt(row);
    const Video* video = sounds.IsNull(row) ? nullptr : catalog.FindVideo(video_id);
    named.Append(video ? Value::Struct{.values = {video->source, SecondsAt(start),
                                                  SecondsAt(start + length)}}
                       : Value());
  }
  return std::move(named).Finish();
}

// Arrow's text must be UTF-8, which a file's name need not be.
void AppendAsUtf8(std::string_view text, std::string& out) {
  if (std::ranges::all_of(text, absl::ascii_isascii) || IsUtf8(text)) {
    out += text;
    return;
  }
  for (const char byte : text)
    out += absl::ascii_isascii(byte) ? std::string_view(&byte, 1) : "\ufffd";
}

void ExportArray(const Column& column, const Catalog* catalog, ArrowArray* array) {
  if (column.type() == Type::EditedImage()) return ExportArray(column.child(0), catalog, array);
  if (column.type() == Type::Image())
    return ExportArray(NameFrames(column, *catalog), catalog, array);
  if (column.type() == Type::Audio())
    return ExportArray(NameSounds(column, *catalog), catalog, array);
  const Column::Data& data = column.data();
  auto holder = std::make_unique<Holder<ArrowArray>>();
  holder->column = column;
  std::vector<const void*>& buffers = holder->buffers;
  const auto add = [&](const auto& write) {
    write(holder->bytes.emplace_back());
    holder->bytes.back().reserve(64);  // Forces a heap buffer, which is aligned.
    buffers.push_back(holder->bytes.back().data());
  };
  add([&](std::string& out) { PackFlags(data.valid, out); });
  if (data.valid.empty()) buffers[0] = nullptr;
  switch (data.type.kind()) {
    case Kind::kNull: buffers.clear(); break;
    case Kind::kBoolean: add([&](std::string& out) { PackFlags(data.bools, out); }); break;
    case Kind::kBigInt:
    case Kind::kTimestamp: buffers.push_back(data.ints.data()); break;
    case Kind::kDouble: buffers.push_back(data.doubles.data()); break;
    case Kind::kDate:
      add([&](std::string& out) {
        for (const std::int64_t day : data.ints) Put(out, static_cast<std::int32_t>(day));
      });
      break;
    case Kind::kInterval:
      add([&](std::string& out) {
        for (std::size_t row = 0; row < data.size; ++row)
          Put(out, static_cast<std::int64_t>(MicrosecondsIn(column.IntervalAt(row))));
      });
      break;
    case Kind::kText: {
      std::string texts;
      add([&](std::string& out) {
        Put<std::int64_t>(out, 0);
        for (std::size_t row = 0; row < data.size; ++row) {
          AppendAsUtf8(column.Text(row), texts);
          Put(out, std::ssize(texts));
        }
      });
      add([&](std::string& out) { out = std::move(texts); });
      break;
    }
    default:
      if (data.type.is_list()) buffers.push_back(data.offsets.data());
  }
  for (const Column& child : IsScalar(data.type) ? std::span<const Column>() : data.children)
    ExportArray(child, catalog, holder->AddChild());
  const auto length = static_cast<std::int64_t>(data.size);
  *array = {.length = length,
            .null_count = buffers.empty() ? length : std::ranges::count(data.valid, 0),
            .n_buffers = std::ssize(buffers),
            .buffers = buffers.data()};
  Holder<ArrowArray>::HandOver(std::move(holder), array);
}

struct Stream {
  static Stream& Of(ArrowArrayStream* stream) {
    return *static_cast<Stream*>(stream->private_data);
  }

  // Runs `body`, and turns its failure into Arrow's error code and message.
  int Do(const auto& body) {
    error = Catching(kQueryError, body).message();
    return error.empty() ? 0 : EIO;
  }

  std::shared_ptr<const internal::ResultData> data;
  Type row_type = Type::Struct(data->report.columns);
  std::size_t next_row = 0;
  std::string error;
};

int GetSchema(ArrowArrayStream* stream, ArrowSchema* schema) {
  Stream& self = Stream::Of(stream);
  return self.Do([&] {
    ExportSchema("", self.row_type, self.data->zone, schema);
    return absl::OkStatus();
  });
}

int GetNext(ArrowArrayStream* stream, ArrowArray* array) {
  Stream& self = Stream::Of(stream);
  *array = {};
  if (self.next_row == self.data->rows.size()) return 0;
  return self.Do([&] {
    ASSIGN_OR_RETURN(const RowSpool::Found found, self.data->rows.Find(self.next_row));
    self.next_row += found.batch->size;
    const Column rows = Column::Struct(self.row_type, found.batch->columns);
    ExportArray(rows, self.data->catalog.get(), array);
    return absl::OkStatus();
  });
}

void ReleaseStream(ArrowArrayStream* stream) {
  delete &Stream::Of(stream);
  stream->release = nullptr;
}

}  // namespace

void Result::ToArrow(ArrowArrayStream* stream) const {
  *stream = {
      .get_schema = GetSchema,
      .get_next = GetNext,
      .get_last_error = [](ArrowArrayStream* self) { return Stream::Of(self).error.c_str(); },
      .release = ReleaseStream,
      .private_data = new Stream{data_}};
}

}  // namespace viva
