#include "viva/database.h"

#include "core/values.h"
#include "engine/engine.h"
#include "engine/result_data.h"
#include "engine/select.h"
#include "erasure/erasure.h"
#include "ingest/ingest.h"
#include "receipts/verify.h"
#include "sql/location.h"
#include "sql/parser.h"
#include "statements/statements.h"
#include "store/subscription_store.h"
#include "streaming/streams.h"

namespace viva {
namespace {

absl::StatusOr<Type> TypeNamed(std::string_view name) {
  if (const std::optional<Type> type = ParseType(name)) return *type;
  return UnknownType(name);
}

Name Named(std::string_view text) { return {std::string(text)}; }

}  // namespace

absl::StatusOr<Database> Database::Open(const std::filesystem::path& path,
                                        DatabaseOptions options) {
  ASSIGN_OR_RETURN(std::shared_ptr<Engine> engine,
                   Engine::Open(path, std::move(options), ResumeErasures));
  return Database(std::move(engine));
}

Database& Database::operator=(Database&& other) noexcept {
  if (this != &other) {
    Close();
    engine_ = std::move(other.engine_);
  }
  return *this;
}

Database::~Database() { Close(); }

void Database::Close() {
  if (engine_) engine_->Close();
}

absl::StatusOr<IngestReport> Database::Ingest(std::string_view table,
                                              const std::vector<std::string>& sources,
                                              const IngestOptions& ingest,
                                              const RunOptions& options) {
  return engine_->Run(options, IngestFiles, table, sources, ingest, false);
}

absl::StatusOr<IngestReport> Database::Ingest(std::string_view table, std::string_view name,
                                              const std::shared_ptr<const FrameSource>& frames,
                                              const IngestOptions& ingest,
                                              const RunOptions& options) {
  return engine_->Run(options, IngestFrames, table, name, frames, ingest);
}

absl::Status Database::ImportTable(std::string_view name, ArrowArrayStream* rows, bool replace,
                                   const RunOptions& options, const std::filesystem::path& file) {
  ArrowReader reader(rows);
  return engine_->Run(options, viva::ImportTable, Named(name), std::ref(reader), replace, file);
}

absl::StatusOr<Result> Database::Sql(std::string_view text, const std::vector<Value>& parameters,
                                     const RunOptions& options) {
  const absl::StatusOr<std::vector<Statement>> script = ParseScript(text, parameters);
  RETURN_IF_ERROR(ShowPlace(script.status(), text));
  absl::StatusOr<Result> result;
  for (const Statement& statement : *script) {
    result = engine_->Run(options, statement);
    RETURN_IF_ERROR(ShowPlace(result.status(), text));
  }
  return result;
}

absl::StatusOr<Relation> Database::Prepare(std::string_view text,
                                           const std::vector<Value>& parameters) const {
  const absl::StatusOr<Query> query = ParseSelect(text, parameters);
  // A syntax error says more than that the text is no SELECT.
  if (!query.ok()) RETURN_IF_ERROR(ShowPlace(ParseScript(text, parameters).status(), text));
  RETURN_IF_ERROR(ShowPlace(query.status(), text));
  return From(*query);
}

absl::StatusOr<std::vector<Result>> Database::RunMany(const std::vector<Relation>& queries,
                                                      const RunOptions& options) {
  std::vector<Query> all;
  all.reserve(queries.size());
  for (const Relation& relation : queries) all.push_back(relation.query());
  return engine_->Run(options, SelectMany, all);
}

absl::StatusOr<Stream> Database::CreateStream(std::string_view table, const std::string& source,
                                              const StreamOptions& options) {
  return engine_->Run({}, [&](Session& session) {
    return engine_->extension<Streams>().Start(session, table, source, options);
  });
}

absl::Status Database::DropSubscription(std::string_view name) {
  return engine_->Run({}, [&](Session& session) -> absl::Status {
    SubscriptionStore store(*session.store().file);
    ASSIGN_OR_RETURN(const auto saved, store.Find(name));
    return saved ? store.Remove(name) : QueryError("there is no subscription ", name);
  });
}

absl::StatusOr<Result> Database::SetRetention(std::string_view table, std::optional<double> seconds,
                                              const std::optional<Expr>& except,
                                              const RunOptions& options) {
  return engine_->Run(options, viva::SetRetention, Named(table), seconds, except);
}

absl::StatusOr<Result> Database::ShowRetention() { return Sql("SHOW RETENTION"); }

absl::StatusOr<Result> Database::ShowVersions() { return Sql("SHOW VERSIONS"); }

absl::Status Database::UndropTable(std::string_view table) {
  return engine_->Run({}, viva::UndropTable, Named(table));
}

absl::StatusOr<Result> Database::Backup(const std::filesystem::path& path,
                                        const RunOptions& options) {
  return engine_->Run(options, viva::Backup, path.native());
}

absl::StatusOr<Verification> Database::Verify(std::string_view receipt, std::int64_t sample,
                                              const RunOptions& options) {
  return engine_->Run(options, viva::Verify, receipt, sample);
}

absl::Status Database::RegisterFunction(std::string_view name, FunctionDefinition definition) {
  return engine_->Run({}, [&](Session& session) {
    return session.functions().Register(name, std::move(definition));
  });
}

absl::Status Database::EnrollFace(std::string_view name, const std::vector<Photo>& photos,
                                  const RunOptions& options) {
  return engine_->Run(options, viva::EnrollFace, name, photos);
}

absl::Status Database::ForgetFace(std::string_view name) {
  return engine_->Run({}, viva::ForgetFace, name);
}

absl::StatusOr<Result> Database::DropFace(std::string_view name) {
  return engine_->Run({}, viva::DropFace, std::string(name));
}

absl::StatusOr<Result> Database::ShowCorrections() { return Sql("SHOW CORRECTIONS"); }

absl::Status Database::DropCorrection(std::int64_t id) {
  return engine_->Run({}, viva::DropCorrection, id);
}

absl::StatusOr<Result> Database::ShowFaces() { return engine_->Run({}, viva::ShowFaces); }

absl::Status Database::AddColumn(std::string_view table, std::string_view name,
                                 const Expr& expression) {
  return engine_->Run({}, viva::AddColumn, Named(table), Named(name), expression, false);
}

absl::Status Database::AddMetadata(std::string_view table, std::string_view name,
                                   std::string_view type) {
  ASSIGN_OR_RETURN(const Type parsed, TypeNamed(type));
  return engine_->Run({}, viva::AddMetadata, Named(table), Named(name), parsed, false);
}

absl::Status Database::CreateTable(std::string_view name,
                                   const std::vector<std::pair<std::string, std::string>>& columns,
                                   bool replace) {
  statement::CreateTable create{.table = Named(name), .or_replace = replace};
  for (const auto& [column, type] : columns) {
    ASSIGN_OR_RETURN(const Type parsed, TypeNamed(type));
    create.columns.push_back({column, parsed});
  }
  return engine_->Run({}, viva::CreateTable, create).status();
}

absl::Status Database::DropColumn(std::string_view table, std::string_view name) {
  return engine_->Run({}, viva::DropColumn, Named(table), Named(name), false);
}

absl::Status Database::DropTable(std::string_view table) {
  return engine_->Run({}, viva::DropTable, Named(table), false);
}

static statement::CreateModel CreationOfModel(std::string_view name, std::string_view source,
                                              bool replace, const ModelOptions& options) {
  statement::CreateModel create{Named(name), std::string(source), replace};
  for (const auto& [option, value] : options) create.options.push_back(Lit(value).Named(option));
  return create;
}

absl::Status Database::CreateModel(std::string_view name, std::string_view source, bool replace,
                                   const ModelOptions& options) {
  return engine_->Run({}, viva::CreateModel, CreationOfModel(name, source, replace, options))
      .status();
}

absl::StatusOr<Result> Database::CalibrateModel(std::string_view name, std::string_view source,
                                                std::string_view table, bool replace,
                                                ModelOptions options,
                                                const RunOptions& run_options) {
  options.emplace_back("calibrate", std::string(table));
  return engine_->Run(run_options, viva::CreateModel,
                      CreationOfModel(name, source, replace, options));
}

absl::Status Database::AcceptModel(std::string_view name) {
  return engine_->Run({}, viva::AcceptModel, Named(name));
}

absl::Status Database::DropModel(std::string_view name) {
  return engine_->Run({}, viva::DropModel, Named(name), false);
}

absl::Status Database::DropFunction(std::string_view name) {
  return engine_->Run({}, viva::DropFunction, Named(name), false);
}

absl::Status Database::SetModel(std::string_view built_in, std::string_view model) {
  return engine_->Run({}, viva::SetModel, Named(built_in), Named(model));
}

absl::Status Database::SetTimeZone(std::string_view name) {
  return engine_->Run({}, viva::SetTimeZone, Named(name));
}

absl::StatusOr<Result> Database::Describe(std::string_view table) {
  return engine_->Run({}, viva::DescribeTable, Named(table), false);
}

absl::StatusOr<Result> Database::ShowTables() { return Sql("SHOW TABLES"); }

absl::StatusOr<Result> Database::ShowModels() { return Sql("SHOW MODELS"); }

absl::StatusOr<Result> Database::ShowDefaultModels() { return Sql("SHOW DEFAULT MODELS"); }

absl::StatusOr<Result> Database::ShowFunctions() { return Sql("SHOW FUNCTIONS"); }

absl::StatusOr<Result> Database::CreateIndex(std::string_view table, std::string_view name,
                                             const Item& column, const RunOptions& options) {
  return engine_->Run(options, viva::CreateIndex, Named(table), Named(name), column.expr, false);
}

absl::Status Database::DropIndex(std::string_view name) {
  return engine_->Run({}, viva::DropIndex, Named(name), false);
}

absl::StatusOr<Result> Database::ShowIndexes() { return Sql("SHOW INDEXES"); }

absl::StatusOr<Result> Database::ShowCache() { return Sql("SHOW CACHE"); }

absl::StatusOr<Result> Database::DropCache(std::optional<std::string> function,
                                           std::optional<std::string> version) {
  if (version && !function) return QueryError("a version is that of a function; name it too");
  const std::optional<std::string> only = std::move(version);
  return engine_->Run({}, viva::DropCache,
                      function ? std::optional(Named(*function)) : std::nullopt, only);
}

absl::Status Database::CreateHint(std::string_view table, std::string_view name, const Hint& hint,
                                  bool replace) {
  return engine_->Run({}, viva::CreateHint, Named(table), Named(name), hint, replace, false);
}

absl::Status Database::DropHint(std::string_view name) {
  return engine_->Run({}, viva::DropHint, Named(name), false);
}

absl::StatusOr<Result> Database::ShowHints() { return Sql("SHOW HINTS"); }

absl::StatusOr<Result> Database::CheckHint(std::string_view name,
                                           std::optional<std::int64_t> sample,
                                           const RunOptions& options) {
  return engine_->Run(options, viva::CheckHint, Named(name), sample);
}

absl::StatusOr<Result> Database::SuggestHints(std::string_view table, const RunOptions& options) {
  return engine_->Run(options, viva::SuggestHints, Named(table));
}

absl::Status Database::SetAccuracy(std::string_view model, std::string_view function,
                                   std::optional<double> accuracy) {
  return engine_->Run({}, viva::SetAccuracy, Named(model), Named(function), accuracy);
}

absl::StatusOr<Result> Database::ShowAccuracy() { return Sql("SHOW ACCURACY"); }

absl::Status Database::SetHourlyPrice(double dollars) {
  return engine_->Run({}, viva::SetHourlyPrice, dollars);
}

}  // namespace viva
