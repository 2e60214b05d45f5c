#include "store/entry.h"

#include <array>
#include <nlohmann/json.hpp>
#include <set>
#include <tuple>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "core/sound_rows.h"
#include "core/status.h"
#include "core/values.h"

namespace viva {
namespace {

using Json = nlohmann::json;

Json OrNull(const std::optional<double>& number) { return number ? Json(*number) : Json(); }

std::optional<double> ReadOptional(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(json.get<double>());
}

// A type goes as its name or, if it has a struct in it, as an array: a list's one element type, or
// a struct's names and types in turn.
Json WriteType(const Type& type) {
  if (ParseType(type.ToString()) == type) return type.ToString();
  Json parts = Json::array();
  for (const Field& field : type.fields()) {
    if (!type.is_list()) parts.push_back(field.name);
    parts.push_back(WriteType(field.type));
  }
  return parts;
}

Type ReadType(const Json& json) {
  if (json.is_array()) {
    if (json.size() == 1) return Type::List(ReadType(json[0]));
    std::vector<Field> fields;
    for (std::size_t i = 0; i < json.size(); i += 2)
      fields.push_back({json[i], ReadType(json.at(i + 1))});
    return Type::Struct(std::move(fields));
  }
  const std::optional<Type> type = ParseType(json.get<std::string>());
  if (!type) throw std::runtime_error("unknown type " + json.dump());
  return *type;
}

Json WriteBox(const Box& box) { return {box.x1, box.y1, box.x2, box.y2}; }
Box ReadBox(const Json& json) {
  return std::make_from_tuple<Box>(json.get<std::array<double, 4>>());
}

// A scalar goes as its type and its text, since JSON has no dates, NaN or infinity.
Json WriteValue(const Value& value) {
  if (const auto* found = std::get_if<Detection>(&value.variant()))
    return {{"label", found->label}, {"score", found->score}, {"box", WriteBox(found->box)}};
  if (!value.Is<Value::List>()) return {TypeOf(value)->ToString(), value.ToString()};
  Json elements = Json::array();
  for (const Value& element : value.As<Value::List>()) elements.push_back(WriteValue(element));
  return {{"elements", elements}};
}

Value ReadValue(const Json& json) {
  if (json.contains("label"))
    return Detection{json["label"], json.at("score"), ReadBox(json.at("box"))};
  if (json.contains("elements")) {
    Value::List elements;
    for (const Json& element : json["elements"]) elements.push_back(ReadValue(element));
    return elements;
  }
  const Type type = ReadType(json.at(0));
  return type == Type() ? Value() : ParseValue(json.at(1).get<std::string>(), type).value();
}

Correction ReadCorrection(const Entry& entry, const Json& body) {
  Correction correction{entry.id,
                        entry.name,
                        body.at("segment"),
                        body.at("times"),
                        ReadValue(body.at("value")),
                        body.at("relabels")};
  if (body.contains("of_label")) correction.of_label = body["of_label"].get<std::string>();
  if (body.contains("of_box")) correction.of_box = ReadBox(body["of_box"]);
  correction.is_of_format1 = body.value("format", 1) == 1;
  return correction;
}

Json WriteDetectorDefaults(const std::optional<DetectorDefaults>& defaults) {
  if (!defaults) return {};
  return {{"min_score", OrNull(defaults->min_score)},
          {"tile", {defaults->tile.width, defaults->tile.height}},
          {"since", defaults->since}};
}

std::optional<DetectorDefaults> ReadDetectorDefaults(const Json& json) {
  if (json.is_null()) return std::nullopt;
  const auto [width, height] = json.at("tile").get<std::array<int, 2>>();
  return DetectorDefaults{ReadOptional(json.at("min_score")),
                          {std::max(1, width), std::max(1, height)},
                          json.at("since")};
}

void AddTextsIn(const Json& json, std::vector<std::string>& texts) {
  if (json.is_string()) texts.push_back(json);
  if (!json.is_structured()) return;
  for (const Json& part : json) AddTextsIn(part, texts);
}

Signature ReadSignature(const std::string& name, const Json& body) {
  Signature signature{
      .name = name, .version = body.at("version"), .returns = ReadType(body.at("returns"))};
  for (const Json& json : body.at("parameters")) {
    Parameter& parameter = signature.parameters.emplace_back(Parameter{.name = json.at("name")});
    if (json.contains("type")) parameter.type = ReadType(json["type"]);
    if (json.contains("default")) parameter.default_value = ReadValue(json["default"]);
  }
  return signature;
}

// JSON holds only UTF-8, which a path need not be, so other bytes go as C escapes.
std::string ReadBytes(const std::string& escaped) {
  std::string bytes;
  if (!absl::CUnescape(escaped, &bytes)) throw std::runtime_error("a path is wrongly escaped");
  return bytes;
}

Table ReadTable(const Entry& entry, const Json& body) {
  if (!body.contains("fields")) return {entry.id, entry.name, ReadOptional(body.at("fps"))};
  const Type row = ReadType(body["fields"]);
  return {.id = entry.id,
          .name = entry.name,
          .fields = {row.fields().begin(), row.fields().end()},
          .imported_from = ReadBytes(body.value("imported_from", ""))};
}

// Format 1 stored all the columns of a chunk under one digest, which is its entry's name.
RowChunk ReadRowChunk(const Entry& entry, const Json& body, std::size_t fields) {
  RowChunk chunk{entry.id, body.at("place"), body.at("size")};
  for (const Json& column : body.value("columns", Json::array())) {
    chunk.columns.push_back(
        {column.at("digest"), column.value("patched", Json::array()), column.value("patch", "")});
  }
  chunk.columns.resize(fields, {entry.name});
  body.value("deleted", Json::array()).get_to(chunk.deleted);
  body.value("embedders", Json::array()).get_to(chunk.embedders);
  const auto are_positions = [&](const std::vector<std::uint32_t>& list) {
    return std::ranges::adjacent_find(list, std::greater_equal()) == list.end() &&
           (list.empty() || list.back() < chunk.positions());
  };
  if (chunk.size < 0 || chunk.size > std::numeric_limits<std::int32_t>::max() ||
      !are_positions(chunk.deleted) ||
      !std::ranges::all_of(chunk.columns, are_positions, &RowChunk::StoredColumn::patched))
    throw std::runtime_error("a chunk of rows names positions that it does not have");
  return chunk;
}

Upload ReadUpload(const Json& body, std::int64_t entry) {
  Upload upload{.held_frames = body.at("held_frames"),
                .held_until = absl::FromUnixMicros(body.at("held_until"))};
  for (const Json& step : body.at("steps")) {
    const std::int64_t recorded_by = step.at(0);
    upload.steps.push_back({recorded_by == 0 ? entry : recorded_by, step.at(1)});
  }
  return upload;
}

Json WriteUpload(const Upload& upload) {
  Json steps = Json::array();
  for (const Upload::Step& step : upload.steps) steps.push_back({step.entry, step.frames_before});
  return {{"steps", steps},
          {"held_frames", upload.held_frames},
          {"held_until", absl::ToUnixMicros(upload.held_until)}};
}

Video ReadVideoEntry(const Entry& entry, const Json& body) {
  Video video{entry.id,
              entry.name,
              {body.at("size"), body.at("modified"), body.value("changed", std::int64_t{0}),
               body.value("inode", std::int64_t{0})},
              {.id = body.at("segment")}};
  for (const auto& [name, value] : body.at("metadata").items())
    video.metadata[name] = ReadValue(value);
  video.transcript = body.value("transcript", "");
  video.arrival = body.value("arrival", entry.id);
  video.samples_on_screen = body.value("on_screen", true);
  video.query_address = body.value("address", "");
  if (body.contains("start")) video.start = absl::FromUnixMicros(body["start"]);
  video.start_source = body.value("start_source", "");
  if (body.contains("upload")) video.upload = ReadUpload(body["upload"], entry.id);
  if (!body.contains("host")) return video;
  Recording& recording = video.recording.emplace(body["host"], body.value("relative_path", ""));
  if (body.contains("frozen_at")) recording.frozen_at = body["frozen_at"].get<std::int64_t>();
  body.value("purged", Json::array()).get_to(recording.purged);
  return video;
}

absl::Status AddToTable(const Entry& entry, const Json& body, const VideoResolver& resolve,
                        Table& table) {
  if (entry.kind == "metadata") {
    table.metadata.push_back({entry.id, entry.name, ReadType(body.at("type"))});
  } else if (entry.kind == "column") {
    table.columns.push_back({entry.id, entry.name, body.at("sql")});
  } else if (entry.kind == "hint") {
    table.hints.push_back({entry.id, entry.name, body.at("kind"), body.at("explicit"), body.at("a"),
                           body.at("b"), body.at("seconds")});
  } else if (entry.kind == "index") {
    table.indexes.push_back({entry.id, entry.name, body.at("sql")});
  } else if (entry.kind == "ingest") {
    table.ingest_columns = {entry.id, body.at("sql")};
  } else if (entry.kind == "correction") {
    table.corrections.Edit().push_back(ReadCorrection(entry, body));
  } else if (entry.kind == "retention") {
    table.retention = {entry.id, body.at("seconds"), body.at("except"), body.value("zone", "")};
  } else if (entry.kind == "rows") {
    RowChunk chunk = ReadRowChunk(entry, body, table.fields.size());
    std::vector<RowChunk>& chunks = table.chunks.Edit();
    const auto next = std::ranges::upper_bound(chunks, chunk.place, {}, &RowChunk::place);
    chunks.insert(next, std::move(chunk));
  } else if (entry.kind == "video") {
    Video& video = table.videos.Edit().emplace_back(ReadVideoEntry(entry, body));
    RETURN_IF_ERROR(resolve(video));
    if (!video.segment.has_picture()) {
      video.sound_fps = FpsOfSound(table.fps);
      video.segment.frames = FramesOfSound(video.segment.duration, video.sound_fps);
    }
  }
  return absl::OkStatus();
}

}  // namespace

Entry ToEntry(const Table& table) {
  Json body = table.holds_video() ? Json{{"fps", OrNull(table.fps)}}
                                  : Json{{"fields", WriteType(Type::Struct(table.fields))}};
  if (!table.imported_from.empty()) body["imported_from"] = absl::CEscape(table.imported_from);
  return {table.id, "table", 0, table.name, body.dump()};
}

Entry ToEntry(const RowChunk& chunk, std::int64_t table) {
  Json body = {{"place", chunk.place}, {"size", chunk.size}};
  for (const auto& [digest, patched, patch] : chunk.columns) {
    Json& column = body["columns"].emplace_back(Json{{"digest", digest}});
    if (!patched.empty()) column.update({{"patched", patched}, {"patch", patch}});
  }
  if (!chunk.deleted.empty()) body["deleted"] = chunk.deleted;
  if (!chunk.embedders.empty()) body["embedders"] = chunk.embedders;
  return {chunk.id, "rows", table, "", body.dump()};
}

Entry ToEntry(const MetadataColumn& column, std::int64_t table) {
  return {column.id, "metadata", table, column.name, Json{{"type", column.type.ToString()}}.dump()};
}

Entry ToEntry(const VirtualColumn& column, std::int64_t table) {
  return {column.id, "column", table, column.name, Json{{"sql", column.sql}}.dump()};
}

Entry ToEntry(const Video& video, std::int64_t table) {
  Json metadata = Json::object();
  for (const auto& [name, value] : video.metadata) metadata[name] = WriteValue(value);
  Json body = {{"segment", video.segment.id},      {"size", video.stamp.size},
               {"modified", video.stamp.modified}, {"changed", video.stamp.changed},
               {"inode", video.stamp.inode},       {"metadata", metadata},
               {"transcript", video.transcript}};
  body["on_screen"] = video.samples_on_screen;
  if (video.arrival != 0) body["arrival"] = video.arrival;
  if (video.start) body["start"] = absl::ToUnixMicros(*video.start);
  if (!video.start_source.empty()) body["start_source"] = video.start_source;
  if (!video.query_address.empty()) body["address"] = video.query_address;
  if (video.upload) body["upload"] = WriteUpload(*video.upload);
  if (const std::optional<Recording>& recording = video.recording) {
    body.update({{"host", recording->host}, {"relative_path", recording->relative_path}});
    if (recording->frozen_at) body["frozen_at"] = *recording->frozen_at;
    if (!recording->purged.empty()) body["purged"] = recording->purged;
  }
  return {video.id, "video", table, video.source, body.dump()};
}

Entry ToEntry(const HintEntry& hint, std::int64_t table) {
  const Json body = {{"kind", hint.kind},
                     {"explicit", hint.is_explicit},
                     {"a", hint.a},
                     {"b", hint.b},
                     {"seconds", hint.seconds}};
  return {hint.id, "hint", table, hint.name, body.dump()};
}

Entry ToEntry(const IndexEntry& index, std::int64_t table) {
  return {index.id, "index", table, index.name, Json{{"sql", index.sql}}.dump()};
}

Entry ToEntry(const IngestColumns& columns, std::int64_t table) {
  return {columns.id, "ingest", table, "", Json{{"sql", columns.sql}}.dump()};
}

Entry ToEntry(const Correction& correction, std::int64_t table) {
  Json body = {{"segment", correction.segment},
               {"times", correction.times},
               {"value", WriteValue(correction.value)},
               {"relabels", correction.relabels},
               {"format", correction.is_of_format1 ? 1 : 2}};
  if (correction.of_label) body["of_label"] = *correction.of_label;
  if (correction.of_box) body["of_box"] = WriteBox(*correction.of_box);
  return {correction.id, "correction", table, correction.column, body.dump()};
}

Entry ToEntry(const Retention& retention, std::int64_t table) {
  const Json body = {
      {"seconds", retention.seconds}, {"except", retention.except}, {"zone", retention.zone}};
  return {retention.id, "retention", table, "", body.dump()};
}

Entry ToEntry(const AccuracyEntry& declared) {
  const Json body = {{"model", declared.model}, {"accuracy", declared.accuracy}};
  return {declared.id, "accuracy", 0, declared.function, body.dump()};
}

Entry ToEntry(const FaceEntry& face) {
  const Json body = {{"model", face.model}, {"embedding", face.embedding}};
  return {face.id, "face", 0, face.name, body.dump()};
}

Entry ToEntry(const FunctionEntry& function) {
  const Signature& signature = function.signature;
  Json parameters = Json::array();
  for (const Parameter& parameter : signature.parameters) {
    Json& json = parameters.emplace_back(Json{{"name", parameter.name}});
    if (parameter.type) json["type"] = parameter.type->ToString();
    if (parameter.default_value) json["default"] = WriteValue(*parameter.default_value);
  }
  const Json body = {{"version", signature.version},
                     {"parameters", parameters},
                     {"returns", signature.returns.ToString()}};
  return {function.id, "function", 0, signature.name, body.dump()};
}

Entry ToEntry(const ModelEntry& model) {
  const Json body = {{"source", model.source},
                     {"revision", model.revision},
                     {"version", model.version},
                     {"task", model.task},
                     {"batch_size", model.batch_size},
                     {"score_floor", model.score_floor},
                     {"min_score", OrNull(model.min_score)},
                     {"detector", WriteDetectorDefaults(model.detector)},
                     {"reads_text", model.reads_text},
                     {"needs_cpu", model.needs_cpu},
                     {"labels", model.labels},
                     {"runtime", model.runtime},
                     {"options", model.options}};
  return {model.id, "model", 0, model.name, body.dump()};
}

std::vector<std::string> TextsOf(const Entry& entry) {
  std::vector<std::string> texts = {entry.name};
  AddTextsIn(Json::parse(entry.body), texts);
  return texts;
}

absl::Status AddEntries(const std::vector<Entry>& entries, const VideoResolver& resolve,
                        Catalog& catalog) {
  return Catching(kStorageError, [&]() -> absl::Status {
    for (const Entry& entry : entries) {
      const Json body = Json::parse(entry.body);
      if (entry.kind == "table") {
        catalog.tables.push_back(ReadTable(entry, body));
      } else if (entry.kind == "function") {
        catalog.functions[entry.name] = {entry.id, ReadSignature(entry.name, body)};
      } else if (entry.kind == "model") {
        catalog.models.push_back(
            {entry.id, entry.name, body.at("source"), body.at("revision"), body.at("version"),
             body.at("task"), body.at("batch_size"), body.at("score_floor"),
             ReadOptional(body.at("min_score")), body.value("reads_text", false),
             body.value("needs_cpu", false), body.value("options", ""),
             body.value("labels", std::vector<std::string>()), body.value("runtime", "")});
        catalog.models.back().detector = ReadDetectorDefaults(body.value("detector", Json()));
      } else if (entry.kind == "accuracy") {
        catalog.accuracies.push_back({entry.id, entry.name, body.at("model"), body.at("accuracy")});
      } else if (entry.kind == "face") {
        catalog.faces.push_back({entry.id, entry.name, body.at("model"), body.at("embedding")});
      } else if (const auto table =
                     std::ranges::lower_bound(catalog.tables, entry.owner, {}, &Table::id);
                 table != catalog.tables.end() && table->id == entry.owner) {
        RETURN_IF_ERROR(AddToTable(entry, body, resolve, *table));
      }
    }
    return absl::OkStatus();
  });
}

void RemoveEntries(const std::vector<Entry>& entries, Catalog& catalog) {
  absl::flat_hash_set<std::int64_t> ids;
  std::set<std::pair<std::int64_t, std::string_view>> lists;  // By owner and kind.
  for (const Entry& entry : entries) {
    ids.insert(entry.id);
    lists.emplace(entry.owner, entry.kind);
  }
  const auto is_gone = [&](const auto& part) { return ids.contains(part.id); };
  const auto remove_from = [&](auto&... list) { (std::erase_if(list, is_gone), ...); };
  remove_from(catalog.tables, catalog.models, catalog.faces, catalog.accuracies);
  std::erase_if(catalog.functions, [&](const auto& named) { return is_gone(named.second); });
  for (Table& table : catalog.tables) {
    remove_from(table.metadata, table.columns, table.hints, table.indexes);
    if (lists.contains({table.id, "video"})) remove_from(table.videos.Edit());
    if (lists.contains({table.id, "rows"})) remove_from(table.chunks.Edit());
    if (lists.contains({table.id, "correction"})) remove_from(table.corrections.Edit());
    if (is_gone(table.ingest_columns)) table.ingest_columns = {};
    if (table.retention && is_gone(*table.retention)) table.retention.reset();
  }
}

absl::StatusOr<Catalog> AssembleCatalog(const std::vector<Entry>& entries,
                                        const VideoResolver& resolve) {
  Catalog catalog;
  RETURN_IF_ERROR(AddEntries(entries, resolve, catalog));
  return catalog;
}

}  // namespace viva
