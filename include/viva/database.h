#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "viva/expr.h"
#include "viva/frame_source.h"
#include "viva/function.h"
#include "viva/hint.h"
#include "viva/options.h"
#include "viva/photo.h"
#include "viva/query.h"
#include "viva/relation.h"
#include "viva/result.h"
#include "viva/stream.h"
#include "viva/value.h"

namespace viva {

// A video database in one file. Any number of threads may use a Database, and any number of
// processes on one machine may open its file. A statement sees the catalog as it stood when the
// statement began, and a statement that fails changes nothing but the cache.
//
// The library installs no signal handler and prints nothing. viva/error.h lists the errors.
class Database {
 public:
  // Creates the file if there is none. An empty path gives a temporary database. A file on
  // read-only storage opens read-only. One on a network file system opens only so, and is otherwise
  // refused.
  static absl::StatusOr<Database> Open(const std::filesystem::path& path = {},
                                       DatabaseOptions options = {});

  // A moved-from Database may only be destroyed or assigned to.
  Database(Database&& other) noexcept = default;
  Database& operator=(Database&& other) noexcept;
  ~Database();

  // Stops streams and running statements, waits for the function calls under way, and closes the
  // file. The destructor does the same. From a function or a callback it returns at once, and the
  // file is closed when the statement that called it has ended.
  void Close();

  // Creates `table` or adds to it. A source is a file, a folder or a glob, here or at a URL. Files
  // are indexed and never copied, and are decoded only for what the table materialises. Those that
  // cannot be read are reported; it is an error only if none can be. After a stop, or a function's
  // error, the files read so far are in the table.
  absl::StatusOr<IngestReport> Ingest(std::string_view table,
                                      const std::vector<std::string>& sources,
                                      const IngestOptions& ingest = {},
                                      const RunOptions& options = {});

  // Ingests an application's own frames, as the video "frames:<name>". The database holds on to
  // them. After it is opened anew, cached results answer without them, and the rest takes another
  // call of this. A cluster's workers cannot read them.
  absl::StatusOr<IngestReport> Ingest(std::string_view table, std::string_view name,
                                      const std::shared_ptr<const FrameSource>& frames,
                                      const IngestOptions& ingest = {},
                                      const RunOptions& options = {});

  // Makes an ordinary table of the stream's rows, and releases the stream whatever happens.
  // docs/cpp.md lists the Arrow types that it takes. No export replaces the `file` that the rows
  // are from.
  absl::Status ImportTable(std::string_view name, ArrowArrayStream* rows, bool replace = false,
                           const RunOptions& options = {}, const std::filesystem::path& file = {});

  // Runs a statement, or several with `;` between them, and gives the last one's result. They stop
  // at the first that fails. `parameters` fill `?` in order, or `$1`, `$2`, ...
  absl::StatusOr<Result> Sql(std::string_view text, const std::vector<Value>& parameters = {},
                             const RunOptions& options = {});

  // One SELECT, to be run later.
  absl::StatusOr<Relation> Prepare(std::string_view text,
                                   const std::vector<Value>& parameters = {}) const;

  // Runs the queries on one version of the catalog. Those that scan a table share its fetching and
  // decoding, and all share their calls; their stats count such work once. It fails if any does.
  absl::StatusOr<std::vector<Result>> RunMany(const std::vector<Relation>& queries,
                                              const RunOptions& options = {});

  // Starts recording into `table`, which it creates if there is none. The source is an rtsp://,
  // http(s):// or udp:// URL, a named pipe or "pipe:N", or else a folder to watch. It does not wait
  // for the sender.
  absl::StatusOr<Stream> CreateStream(std::string_view table, const std::string& source,
                                      const StreamOptions& options = {});
  // Forgets the position that the subscription of this name would resume from.
  absl::Status DropSubscription(std::string_view name);
  // The table's recordings are erased once they are older than `seconds`, except where the
  // condition holds. With no seconds they stay. It erases at once, and reports as DropFace does.
  absl::StatusOr<Result> SetRetention(std::string_view table, std::optional<double> seconds,
                                      const std::optional<Expr>& except = {},
                                      const RunOptions& options = {});
  absl::StatusOr<Result> ShowRetention();

  // The catalog's history; see docs/history.md.
  absl::StatusOr<Result> ShowVersions();
  absl::Status UndropTable(std::string_view table);

  // Writes a copy of the database as it stands, with its recordings, to a path that is free. Others
  // may write meanwhile. It gives one row: the `path`, its `recordings` and all its `bytes`.
  absl::StatusOr<Result> Backup(const std::filesystem::path& path, const RunOptions& options = {});

  // Checks what Result::Receipt gave against this database and the videos, and runs each function
  // again on `sample` frames at random. It stores no result. Only a receipt that cannot be read is
  // an error.
  absl::StatusOr<Verification> Verify(std::string_view receipt, std::int64_t sample = 20,
                                      const RunOptions& options = {});

  // Where a built query starts: a table's frames, its videos, or a Query made earlier.
  Relation Table(std::string name) const { return From(Query::Table(std::move(name))); }
  Relation Videos(std::string table) const { return From(Query::Videos(std::move(table))); }
  Relation From(Query query) const { return {engine_, std::move(query)}; }

  // Makes `name(...)` callable in queries, in place of any function or built-in of that name. The
  // file keeps its signature and version, so its cached results answer without it.
  absl::Status RegisterFunction(std::string_view name, FunctionDefinition definition);

  // Makes face_detection call this person `name`, in cached results too. It adds to any photos of
  // the name so far; one that is already enrolled changes nothing. It fails, naming the photo and
  // enrolling none, if one shows no face, or several and has no box, or is enrolled under another
  // name. The models run on the calling thread. Only embeddings are kept, and no photo.
  absl::Status EnrollFace(std::string_view name, const std::vector<Photo>& photos,
                          const RunOptions& options = {});
  // The person is 'unknown' from now on, and in older versions too. Names match as text does, so
  // letter case counts.
  absl::Status ForgetFace(std::string_view name);
  // Like ForgetFace, and erases the person from the database's files; see docs/erasure.md. Gives a
  // row for each kind of thing, with how many it `erased`, and warns of any that still holds the
  // name.
  absl::StatusOr<Result> DropFace(std::string_view name);
  // A row for each person: the `name`, and the number of `photos` under the recogniser now in use.
  absl::StatusOr<Result> ShowFaces();

  // The other statements of docs/sql.md. None of them runs a model. Types are spelt as in SQL.
  absl::Status AddColumn(std::string_view table, std::string_view name, const Expr& expression);
  absl::Status AddMetadata(std::string_view table, std::string_view name, std::string_view type);
  absl::Status CreateTable(std::string_view name,
                           const std::vector<std::pair<std::string, std::string>>& columns,
                           bool replace = false);
  absl::Status DropColumn(std::string_view table, std::string_view name);
  absl::Status DropTable(std::string_view table);
  // `source` is "hf://owner/name", the folder of a model package, or an ONNX or TorchScript file,
  // for which `options` say what it does not. ":int8", ":bf16" or ":aoti" after a name on the hub
  // asks for that variant, which has results of its own. See docs/models.md. "openai://name" is a
  // model on the server that the option base_url names; see docs/servers.md.
  absl::Status CreateModel(std::string_view name, std::string_view source, bool replace = false,
                           const ModelOptions& options = {});
  // CreateModel, in int8 that is calibrated on frames of `table`. The result is one row, of its
  // agreement with fp32 on other frames. It needs DatabaseOptions::fetch_model to quantise.
  absl::StatusOr<Result> CalibrateModel(std::string_view name, std::string_view source,
                                        std::string_view table, bool replace = false,
                                        ModelOptions options = {},
                                        const RunOptions& run_options = {});
  // Lets a model at a path or on a server run for this user, if the database was made elsewhere.
  absl::Status AcceptModel(std::string_view name);
  absl::Status DropModel(std::string_view name);
  absl::Status DropFunction(std::string_view name);
  absl::Status SetModel(std::string_view built_in, std::string_view model);
  // Takes an IANA name such as "Europe/Berlin". The zone holds for this Database, which starts in
  // UTC.
  absl::Status SetTimeZone(std::string_view name);
  absl::StatusOr<Result> Describe(std::string_view table);
  absl::StatusOr<Result> ShowTables();
  absl::StatusOr<Result> ShowModels();
  absl::StatusOr<Result> ShowDefaultModels();
  absl::StatusOr<Result> ShowFunctions();

  // Vector indexes; see docs/similarity.md. CreateIndex computes the column, which is the frame or
  // a VECTOR, for all rows, and gives their `count`.
  absl::StatusOr<Result> CreateIndex(std::string_view table, std::string_view name,
                                     const Item& column, const RunOptions& options = {});
  absl::Status DropIndex(std::string_view name);
  absl::StatusOr<Result> ShowIndexes();

  // A row for each version of each function that has cached results.
  absl::StatusOr<Result> ShowCache();
  // Drops the cached results of one version of a function, of all its versions, or of all
  // functions. Gives the `bytes` freed.
  absl::StatusOr<Result> DropCache(std::optional<std::string> function = {},
                                   std::optional<std::string> version = {});

  // A row for each window that Relation::Correct has corrected; see docs/corrections.md.
  absl::StatusOr<Result> ShowCorrections();
  absl::Status DropCorrection(std::int64_t id);

  // Hints; see docs/hints.md. A hint's name is unique in the whole database.
  absl::Status CreateHint(std::string_view table, std::string_view name, const Hint& hint,
                          bool replace = false);
  absl::Status DropHint(std::string_view name);
  absl::StatusOr<Result> ShowHints();
  // Measures how often the hint is wrong, from the cache and by running its functions on at most
  // `sample` further rows.
  absl::StatusOr<Result> CheckHint(std::string_view name, std::optional<std::int64_t> sample = {},
                                   const RunOptions& options = {});
  // The hints that cached results support. Runs no function.
  absl::StatusOr<Result> SuggestHints(std::string_view table, const RunOptions& options = {});

  // Declares that `model`, which may also be a registered function, can serve `function` with an
  // accuracy from 0 to 1. An empty `accuracy` withdraws the declaration.
  absl::Status SetAccuracy(std::string_view model, std::string_view function,
                           std::optional<double> accuracy);
  absl::StatusOr<Result> ShowAccuracy();
  // What EXPLAIN takes an hour of this machine to cost. It holds for this Database.
  absl::Status SetHourlyPrice(double dollars);

 private:
  explicit Database(std::shared_ptr<Engine> engine) : engine_(std::move(engine)) {}

  std::shared_ptr<Engine> engine_;
};

}  // namespace viva
