#include "viva/database.h"

#include "database/engine.h"
#include "database/ingest.h"
#include "database/statements.h"
#include "sql/location.h"
#include "sql/parser.h"
#include "sql/printer.h"

namespace viva {
namespace {

absl::StatusOr<Result> Submit(Engine& engine, const Statement& statement,
                              const RunOptions& options = {}) {
  return engine.Run(options, [&](Session& session) { return RunStatement(session, statement); });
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

absl::Status Database::RegisterFunction(std::string_view name, FunctionDefinition definition) {
  return engine_->Run({}, [&](Session& session) {
    return session.functions.Register(name, std::move(definition));
  });
}

absl::Status Database::AddColumn(std::string_view table, std::string_view name,
                                 const Expr& expression) {
  return Submit(*engine_, statement::AddColumn{Named(table), Named(name), expression}).status();
}

absl::Status Database::DropColumn(std::string_view table, std::string_view name) {
  return Submit(*engine_, statement::DropColumn{Named(table), Named(name)}).status();
}

absl::Status Database::DropTable(std::string_view table) {
  return Submit(*engine_, statement::DropTable{Named(table)}).status();
}

absl::Status Database::CreateModel(std::string_view name, std::string_view source, bool replace) {
  return Submit(*engine_, statement::CreateModel{Named(name), std::string(source), replace})
      .status();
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

absl::StatusOr<Result> Database::Describe(std::string_view table) {
  return Submit(*engine_, statement::Describe{Named(table)});
}

absl::StatusOr<Result> Database::ShowTables() { return Submit(*engine_, statement::ShowTables{}); }

absl::StatusOr<Result> Database::ShowModels() { return Submit(*engine_, statement::ShowModels{}); }

absl::StatusOr<Result> Relation::Run(const RunOptions& options) const {
  return Submit(*engine_, statement::Select{query_}, options);
}

absl::StatusOr<Result> Relation::Explain() const {
  return Submit(*engine_, statement::Explain{query_});
}

absl::StatusOr<std::string> Relation::ToSql() const { return viva::ToSql(query_); }

}  // namespace viva
