#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/cow_vector.h"
#include "core/function.h"
#include "core/names.h"
#include "core/planes.h"
#include "core/segment.h"

// One version of the catalog. Each struct with an `id` is one entry; see catalog_store.h. Versions
// share the long lists that they have in common.

namespace viva {

// What a video has if a stream made it.
struct Recording {
  // Whether the fragment is one of this video's. Clones share a recording, and may differ in that.
  bool Has(const Fragment& fragment) const;

  std::string host;                       // The worker that has its file, if one does.
  std::string relative_path;              // The file's path from the database's folder.
  std::optional<std::int64_t> frozen_at;  // In a clone, the frames that it had then.
  // The frames, from a first up to an end, that were purged here while another table had them.
  std::vector<std::pair<std::int64_t, std::int64_t>> purged;

  // The rest are not of its entry.
  std::optional<absl::Time> open_until;  // With no news by then, its recorder must have died.
  double last_seconds = 0;               // The duration of the latest fragment.
  std::optional<Fragments> sent;         // On a worker, which has no store of them.
};

// Frames where load shedding keeps only one row in every `stride`.
struct ShedRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t stride = 1;
};

// What a video has if it came from a watched folder, where its file may go on growing.
struct Upload {
  // A change of the file's length.
  struct Step {
    std::int64_t entry = 0;  // The entry that recorded it; 0 in that entry, until it is stored.
    std::int64_t frames_before = 0;
  };

  std::vector<Step> steps;  // Oldest first.
  // The last frames of a file that seems cut off may change when it grows, so subscriptions wait.
  std::int64_t held_frames = 0;
  absl::Time held_until;
};

struct Video {
  std::int64_t id = 0;
  std::string source;
  FileStamp stamp;
  Segment segment;
  NameMap<Value> metadata;   // Without NULLs.
  std::string transcript;    // The digest of its subtitles, in hex; empty if it has none.
  std::int64_t arrival = 0;  // The id of its first entry, which outlasts a change of metadata.
  std::optional<Recording> recording;
  std::vector<ShedRange> shed_ranges;  // In order. Only a subscription that sheds load sees any.
  // Set for a URL with a query, which `source` leaves out; see FileManager::Admit.
  std::string query_address;
  bool samples_on_screen = false;  // As in Timeline.
  // When the first frame was captured, and where that time came from, as ingest settled them from
  // the file, its name, its neighbours and the time zone. An entry of format 1 has neither.
  std::optional<absl::Time> start;
  std::string start_source;
  std::optional<Upload> upload;
  // Of sound alone: the rows a second in its table, which `segment.frames` then counts too.
  double sound_fps = 0;

  // The path or address that the video's bytes are opened by.
  const std::string& Address() const { return query_address.empty() ? source : query_address; }
  // The wall-clock time of the first frame.
  std::optional<absl::Time> Start() const;
  // The seconds on the wall clock from Start to the frame at `time`, and the reverse.
  // They differ where a recorder paused, and in slow motion.
  double ElapsedAt(double time) const;
  double TimeAt(double elapsed) const;
  bool MayGrow() const;
};

struct MetadataColumn {
  std::int64_t id = 0;
  std::string name;
  Type type;
};

struct VirtualColumn {
  std::int64_t id = 0;
  std::string name;
  std::string sql;
};

// What the user asserts of two expressions, or of `b` alone.
struct HintEntry {
  std::int64_t id = 0;
  std::string name;
  std::string kind;  // As SQL spells it.
  bool is_explicit = false;
  std::string a;
  std::string b;
  double seconds = 0;  // The argument of WITHIN, or of STABLE FOR.
};

// A vector index on a column, which may be an IMAGE.
struct IndexEntry {
  std::int64_t id = 0;
  std::string name;
  std::string sql;
};

// What is computed for a table's videos as they are ingested.
struct IngestColumns {
  std::int64_t id = 0;
  std::vector<std::string> sql;
};

// Some rows of an ordinary table; see row_store.h. Stored values never change, so a small edit is
// kept beside them. A position counts the stored rows, the deleted ones too.
struct RowChunk {
  struct StoredColumn {
    std::string digest;                  // The hash of the column's values, in hex.
    std::vector<std::uint32_t> patched;  // The positions that were updated since, in order.
    std::string patch;                   // The digest of their new values, if there are any.
  };

  std::size_t positions() const { return size + deleted.size(); }

  std::int64_t id = 0;
  std::int64_t place = 0;  // Orders the table's chunks.
  std::int64_t size = 0;   // The number of rows that are not deleted.
  std::vector<StoredColumn> columns;
  std::vector<std::uint32_t> deleted;  // Positions, in order.
  // The functions that its vectors came from, in order; see EmbedderOf. Empty if that is unknown.
  std::vector<std::string> embedders;
};

// What a person says of a virtual column, in some intervals of one video.
struct Correction {
  std::int64_t id = 0;
  std::string column;
  std::int64_t segment = 0;
  std::vector<std::pair<double, double>> times;  // From a start up to an end, in order.
  Value value;
  // The value is then a label, or NULL to remove: for the detections with this label, for the one
  // at this box, or with neither for all.
  bool relabels = false;
  std::optional<std::string> of_label;
  std::optional<Box> of_box;
  // It was made on a detector's weak and unmerged boxes, and so goes on applying to those.
  bool is_of_format1 = false;
};

// How long a table keeps its recordings.
struct Retention {
  std::int64_t id = 0;
  double seconds = 0;
  std::string except;  // SQL, or empty.
  std::string zone;    // The time zone that `except` is read in. Format 1 kept none.
};

// A video table, or an ordinary one.
struct Table {
  bool holds_video() const { return fields.empty(); }
  std::int64_t id = 0;
  std::string name;
  std::optional<double> fps;
  std::vector<MetadataColumn> metadata;
  std::vector<VirtualColumn> columns;
  CowVector<Video> videos;  // By id.

  // These members describe an ordinary table, which has at least one field.
  std::vector<Field> fields;
  std::string imported_from;   // The absolute path of the file that it was read from, if any.
  CowVector<RowChunk> chunks;  // By place.

  std::vector<HintEntry> hints;
  std::vector<IndexEntry> indexes;
  IngestColumns ingest_columns;
  CowVector<Correction> corrections;  // Oldest first.
  std::optional<Retention> retention;
};

// What is kept of a user's function: enough to answer from its cached results.
struct FunctionEntry {
  std::int64_t id = 0;
  Signature signature;
};

// How a detector's results are read; see functions/models/detector_defaults.h.
struct DetectorDefaults {
  std::optional<double> min_score;  // In place of the manifest's.
  Size tile;
  std::int64_t since = 0;  // The version that gave them to an entry of format 1.
};

// What is kept of a model: the same, and where to find its package.
struct ModelEntry {
  std::int64_t id = 0;
  std::string name;  // The function that the model serves: its own, or a built-in.
  std::string source;
  std::string revision;
  std::string version;
  std::string task;
  int batch_size = 1;
  double score_floor = 0;
  std::optional<double> min_score;
  bool reads_text = false;
  bool needs_cpu = false;
  std::string options;  // As in ModelSource.
  // Set for a detector, a classifier or an emotion model, except in an entry of format 1.
  std::vector<std::string> labels;
  // What ran the model on the CPU when it was recorded. It is no part of the version.
  std::string runtime;
  // Set for a detector, except in an entry of format 1.
  std::optional<DetectorDefaults> detector{};
};

// Declares that a model, or a user's function, can serve a function, and how well.
struct AccuracyEntry {
  std::int64_t id = 0;
  std::string function;
  std::string model;
  double accuracy = 0;
};

// One enrolled view of a person's face.
struct FaceEntry {
  std::int64_t id = 0;
  std::string name;
  std::string model;  // The version of the model that made the embedding.
  std::vector<float> embedding;
};

// Which of a detector's boxes a statement sees.
enum class BoxReading : std::uint8_t {
  kUsual,
  kWeakToo,    // Where a miss does harm: those from the manifest's threshold on, unmerged.
  kAsFormat1,  // The same, with labels in the model's own spelling.
};

struct Catalog {
  std::int64_t version = 0;
  std::vector<Table> tables;
  NameMap<FunctionEntry> functions;
  std::vector<ModelEntry> models;
  std::vector<FaceEntry> faces;
  std::vector<AccuracyEntry> accuracies;
  std::int64_t last_fragment = 0;  // Recordings grow between versions, and have grown up to this.
  // The other versions that a statement reads, with AT.
  std::vector<std::shared_ptr<const Catalog>> past;
  // Whether `functions` hold even against other versions that are registered now.
  bool pins_functions = false;
  BoxReading box_reading = BoxReading::kUsual;

  // These three cover the past too. Its tables come first.
  std::vector<const Table*> AllTables() const;
  // Null if no table has it.
  const Video* FindVideo(std::int64_t id) const;
  // Requires one of its own videos.
  const Table& TableOf(const Video& video) const;
};

// The metadata column that sets Video::Start.
inline constexpr std::string_view kRecordedAt = "recorded_at";

}  // namespace viva
