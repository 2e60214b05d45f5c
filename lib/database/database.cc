#include "viva/database.h"

#include "core/values.h"
#include "database/engine.h"
#include "database/enrollment.h"
#include "database/erasure.h"
#include "database/ingest.h"
#include "database/result_data.h"
#include "database/select.h"
#include "database/statements.h"
#include "database/streams.h"
#include "database/subscriber.h"
#include "database/tables.h"
#include "database/verify.h"
#include "sql/location.h"
#include "sql/parser.h"
#include "sql/printer.h"
#include "store/subscription_store.h"

namespace viva {
namespace {

absl::StatusOr<Result> Submit(Engine& engine, const Statement& statement,
                              const RunOptions& options = {}) {
  return engine.Run(options, [&](Session& session) {
    return internal::ResultData::Attached(session, RunStatement(session, statement));
  });
}

absl::StatusOr<std::int64_t> CountIn(const absl::StatusOr<Result>& result) {
  RETURN_IF_ERROR(result.status());
  return result->Get(0, 0).As<std::int64_t>();
}

absl::StatusOr<Type> TypeNamed(std::string_view name) {
  if (const std::optional<Type> type = ParseType(name)) return *type;
  return UnknownType(name);
}

Name Named(std::string_view text) { return {std::string(text)}; }

}  // namespace

absl::StatusOr<Database> Database::Open(const std::filesystem::path& path,
                                        DatabaseOptions options) {
  ASSIGN_OR_RETURN(std::shared_ptr<Engine> engine, Engine::Open(path, std::move(options)));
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
  return engine_->Run(
      options, [&](Session& session) { return viva::Ingest(session, table, sources, ingest); });
}

absl::StatusOr<IngestReport> Database::Ingest(std::string_view table, std::string_view name,
                                              const std::shared_ptr<const FrameSource>& frames,
                                              const IngestOptions& ingest,
                                              const RunOptions& options) {
  return engine_->Run(options, [&](Session& session) {
    return viva::Ingest(session, table, name, frames, ingest);
  });
}

absl::Status Database::ImportTable(std::string_view name, ArrowArrayStream* rows, bool replace,
                                   const RunOptions& options, const std::filesystem::path& file) {
  ArrowReader reader(rows);
  return engine_->Run(options, [&](Session& session) {
    return viva::ImportTable(session, Named(name), reader, replace, file);
  });
}

absl::StatusOr<Result> Database::Sql(std::string_view text, const std::vector<Value>& parameters,
                                     const RunOptions& options) {
  const absl::StatusOr<std::vector<Statement>> script = ParseScript(text, parameters);
  RETURN_IF_ERROR(ShowPlace(script.status(), text));
  absl::StatusOr<Result> result;
  for (const Statement& statement : *script) {
    result = Submit(*engine_, statement, options);
    RETURN_IF_ERROR(ShowPlace(result.status(), text));
  }
  return result;
}

absl::StatusOr<Relation> Database::Prepare(std::string_view text,
                                           const std::vector<Value>& parameters) const {
  const absl::StatusOr<std::vector<Statement>> script = ParseScript(text, parameters);
  RETURN_IF_ERROR(ShowPlace(script.status(), text));
  const auto* select = std::get_if<statement::Select>(script->data());
  if (!select || script->size() > 1)
    return QueryError("expected one SELECT, and no other statement");
  return From(select->query);
}

absl::StatusOr<std::vector<Result>> Database::RunMany(const std::vector<Relation>& queries,
                                                      const RunOptions& options) {
  std::vector<Query> all;
  all.reserve(queries.size());
  for (const Relation& relation : queries) all.push_back(relation.query());
  return engine_->Run(options, [&](Session& session) { return SelectMany(session, all); });
}

absl::StatusOr<Stream> Database::CreateStream(std::string_view table, const std::string& source,
                                              const StreamOptions& options) {
  return engine_->Run({}, [&](Session& session) {
    return engine_->streams().Start(session, table, source, options);
  });
}

absl::Status Database::DropSubscription(std::string_view name) {
  return engine_->Run({}, [&](Session& session) -> absl::Status {
    SubscriptionStore store(*session.store->file);
    ASSIGN_OR_RETURN(const auto saved, store.Find(name));
    return saved ? store.Remove(name) : QueryError("there is no subscription ", name);
  });
}

absl::StatusOr<Result> Database::SetRetention(std::string_view table, std::optional<double> seconds,
                                              const std::optional<Expr>& except,
                                              const RunOptions& options) {
  return Submit(*engine_, statement::SetRetention{Named(table), seconds, except}, options);
}

absl::StatusOr<Result> Database::ShowRetention() {
  return Submit(*engine_, statement::ShowRetention{});
}

absl::StatusOr<Result> Database::ShowVersions() {
  return Submit(*engine_, statement::ShowVersions{});
}

absl::Status Database::UndropTable(std::string_view table) {
  return Submit(*engine_, statement::UndropTable{Named(table)}).status();
}

absl::StatusOr<Result> Database::Backup(const std::filesystem::path& path,
                                        const RunOptions& options) {
  return Submit(*engine_, statement::Backup{path}, options);
}

absl::StatusOr<Verification> Database::Verify(std::string_view receipt, std::int64_t sample,
                                              const RunOptions& options) {
  return engine_->Run(options,
                      [&](Session& session) { return viva::Verify(session, receipt, sample); });
}

absl::Status Database::RegisterFunction(std::string_view name, FunctionDefinition definition) {
  return engine_->Run({}, [&](Session& session) {
    return session.functions.Register(name, std::move(definition));
  });
}

absl::Status Database::EnrollFace(std::string_view name, const std::vector<Photo>& photos,
                                  const RunOptions& options) {
  return engine_->Run(options,
                      [&](Session& session) { return viva::EnrollFace(session, name, photos); });
}

absl::Status Database::ForgetFace(std::string_view name) {
  return engine_->Run({}, [&](Session& session) { return viva::ForgetFace(session, name); });
}

absl::StatusOr<Result> Database::DropFace(std::string_view name) {
  return Submit(*engine_, statement::DropFace{std::string(name)});
}

absl::StatusOr<Result> Database::ShowCorrections() {
  return Submit(*engine_, statement::ShowCorrections{});
}

absl::Status Database::DropCorrection(std::int64_t id) {
  return Submit(*engine_, statement::DropCorrection{id}).status();
}

absl::StatusOr<Result> Database::ShowFaces() {
  return engine_->Run({}, [](Session& session) {
    return internal::ResultData::Attached(session, viva::ShowFaces(session));
  });
}

absl::Status Database::AddColumn(std::string_view table, std::string_view name,
                                 const Expr& expression) {
  return Submit(*engine_, statement::AddColumn{Named(table), Named(name), expression}).status();
}

absl::Status Database::AddMetadata(std::string_view table, std::string_view name,
                                   std::string_view type) {
  ASSIGN_OR_RETURN(const Type parsed, TypeNamed(type));
  return Submit(*engine_, statement::AddMetadata{Named(table), Named(name), parsed}).status();
}

absl::Status Database::CreateTable(std::string_view name,
                                   const std::vector<std::pair<std::string, std::string>>& columns,
                                   bool replace) {
  statement::CreateTable create{.table = Named(name), .or_replace = replace};
  for (const auto& [column, type] : columns) {
    ASSIGN_OR_RETURN(const Type parsed, TypeNamed(type));
    create.columns.push_back({column, parsed});
  }
  return Submit(*engine_, create).status();
}

absl::Status Database::DropColumn(std::string_view table, std::string_view name) {
  return Submit(*engine_, statement::DropColumn{Named(table), Named(name)}).status();
}

absl::Status Database::DropTable(std::string_view table) {
  return Submit(*engine_, statement::DropTable{Named(table)}).status();
}

absl::Status Database::CreateModel(std::string_view name, std::string_view source, bool replace,
                                   const ModelOptions& options) {
  statement::CreateModel create{Named(name), std::string(source), replace};
  for (const auto& [option, value] : options) create.options.push_back(Lit(value).Named(option));
  return Submit(*engine_, create).status();
}

absl::Status Database::AcceptModel(std::string_view name) {
  return Submit(*engine_, statement::AcceptModel{Named(name)}).status();
}

absl::Status Database::DropModel(std::string_view name) {
  return Submit(*engine_, statement::DropModel{Named(name)}).status();
}

absl::Status Database::DropFunction(std::string_view name) {
  return Submit(*engine_, statement::DropFunction{Named(name)}).status();
}

absl::Status Database::SetModel(std::string_view built_in, std::string_view model) {
  return Submit(*engine_, statement::SetModel{Named(built_in), Named(model)}).status();
}

absl::Status Database::SetTimeZone(std::string_view name) {
  return Submit(*engine_, statement::SetTimeZone{Named(name)}).status();
}

absl::StatusOr<Result> Database::Describe(std::string_view table) {
  return Submit(*engine_, statement::Describe{Named(table)});
}

absl::StatusOr<Result> Database::ShowTables() { return Submit(*engine_, statement::ShowTables{}); }

absl::StatusOr<Result> Database::ShowModels() { return Submit(*engine_, statement::ShowModels{}); }

absl::StatusOr<Result> Database::ShowDefaultModels() {
  return Submit(*engine_, statement::ShowDefaultModels{});
}

absl::StatusOr<Result> Database::ShowFunctions() {
  return Submit(*engine_, statement::ShowFunctions{});
}

absl::StatusOr<Result> Database::CreateIndex(std::string_view table, std::string_view name,
                                             const Item& column, const RunOptions& options) {
  return Submit(*engine_, statement::CreateIndex{Named(table), Named(name), column.expr}, options);
}

absl::Status Database::DropIndex(std::string_view name) {
  return Submit(*engine_, statement::DropIndex{Named(name)}).status();
}

absl::StatusOr<Result> Database::ShowIndexes() {
  return Submit(*engine_, statement::ShowIndexes{});
}

absl::StatusOr<Result> Database::ShowCache() { return Submit(*engine_, statement::ShowCache{}); }

absl::StatusOr<Result> Database::DropCache(std::optional<std::string> function,
                                           std::optional<std::string> version) {
  if (version && !function) return QueryError("a version is that of a function; name it too");
  statement::DropCache drop{.version = std::move(version)};
  if (function) drop.function = {*std::move(function)};
  return Submit(*engine_, drop);
}

absl::Status Database::CreateHint(std::string_view table, std::string_view name, const Hint& hint,
                                  bool replace) {
  return Submit(*engine_, statement::CreateHint{Named(table), Named(name), hint, replace}).status();
}

absl::Status Database::DropHint(std::string_view name) {
  return Submit(*engine_, statement::DropHint{Named(name)}).status();
}

absl::StatusOr<Result> Database::ShowHints() { return Submit(*engine_, statement::ShowHints{}); }

absl::StatusOr<Result> Database::CheckHint(std::string_view name,
                                           std::optional<std::int64_t> sample,
                                           const RunOptions& options) {
  return Submit(*engine_, statement::CheckHint{Named(name), sample}, options);
}

absl::StatusOr<Result> Database::SuggestHints(std::string_view table, const RunOptions& options) {
  return Submit(*engine_, statement::SuggestHints{Named(table)}, options);
}

absl::Status Database::SetAccuracy(std::string_view model, std::string_view function,
                                   std::optional<double> accuracy) {
  return Submit(*engine_, statement::SetAccuracy{Named(model), Named(function), accuracy}).status();
}

absl::StatusOr<Result> Database::ShowAccuracy() {
  return Submit(*engine_, statement::ShowAccuracy{});
}

absl::Status Database::SetHourlyPrice(double dollars) {
  return Submit(*engine_, statement::SetHourlyPrice{dollars}).status();
}

absl::StatusOr<Result> Relation::Run(const RunOptions& options) const {
  return Submit(*engine_, statement::Select{query_}, options);
}

absl::StatusOr<Subscription> Relation::Subscribe(const SubscribeOptions& options) const {
  return engine_->Run(
      {}, [&](Session& session) { return Subscriber::Start(session, query_, options); });
}

absl::Status Relation::Clone(std::string_view name) const {
  return Submit(*engine_, statement::Clone{Named(name), query_}).status();
}

absl::StatusOr<Result> Relation::Explain(const RunOptions& options) const {
  return Submit(*engine_, statement::Explain{query_}, options);
}

absl::StatusOr<Result> Relation::ExplainAnalyze(const RunOptions& options) const {
  return Submit(*engine_, statement::Explain{query_, true}, options);
}

absl::StatusOr<Result> Relation::ExplainSample(std::int64_t frames,
                                               const RunOptions& options) const {
  return Submit(*engine_, statement::ExplainSample{query_, frames}, options);
}

absl::StatusOr<Result> Relation::Explore(std::optional<std::int64_t> frames,
                                         const RunOptions& options) const {
  return Submit(*engine_, statement::Explore{query_, frames}, options);
}

absl::StatusOr<Result> Relation::Materialize(const std::vector<Item>& columns,
                                             const RunOptions& options) const {
  statement::Materialize materialize{query_};
  for (const Item& column : columns) materialize.columns.push_back(column.expr);
  return Submit(*engine_, materialize, options);
}

absl::StatusOr<Result> Relation::Prefetch(const RunOptions& options) const {
  return Submit(*engine_, statement::Prefetch{query_}, options);
}

absl::StatusOr<Result> Relation::Audit(std::int64_t frames, const RunOptions& options) const {
  return Submit(*engine_, statement::Audit{query_, frames}, options);
}

absl::StatusOr<Result> Relation::Correct(std::string_view column, const Expr& value,
                                         const std::optional<Expr>& of,
                                         const RunOptions& options) const {
  return Submit(*engine_, statement::Correct{query_, Named(column), value, of}, options);
}

absl::StatusOr<Result> Relation::Purge(const RunOptions& options) const {
  return Submit(*engine_, statement::Purge{query_}, options);
}

absl::StatusOr<std::vector<std::string>> Relation::Functions() const {
  return engine_->Run({}, [&](Session& session) { return FunctionsReachedBy(session, query_); });
}

absl::StatusOr<std::string> Relation::ToSql() const { return viva::ToSql(query_); }

absl::StatusOr<std::int64_t> Relation::CreateTable(std::string_view name, bool replace,
                                                   const RunOptions& options) const {
  return CountIn(
      Submit(*engine_, statement::CreateTable{Named(name), {}, query_, replace}, options));
}

absl::StatusOr<std::int64_t> Relation::InsertInto(std::string_view table,
                                                  const std::vector<std::string>& columns,
                                                  const RunOptions& options) const {
  statement::Insert insert{Named(table), {}, query_};
  for (const std::string& column : columns) insert.columns.push_back(Named(column));
  return CountIn(Submit(*engine_, insert, options));
}

absl::StatusOr<std::int64_t> Relation::Delete(const RunOptions& options) const {
  return CountIn(Submit(*engine_, statement::Delete{query_}, options));
}

absl::StatusOr<std::int64_t> Relation::Update(
    const std::vector<std::pair<std::string, Expr>>& values, const RunOptions& options) const {
  statement::Update update{query_};
  for (const auto& [column, value] : values) update.values.emplace_back(Named(column), value);
  return CountIn(Submit(*engine_, update, options));
}

}  // namespace viva
