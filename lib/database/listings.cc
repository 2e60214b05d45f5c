#include "database/listings.h"

#include <algorithm>

#include "database/result_data.h"
#include "model/package.h"
#include "sql/printer.h"

namespace viva {
namespace {

using RowList = std::vector<std::vector<Value>>;

}  // namespace

absl::StatusOr<Result> ShowTables(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  RowList rows;
  for (const Table& table : catalog->tables) rows.push_back({table.name});
  std::ranges::sort(rows, {}, [](const auto& row) { return row[0].ToString(); });
  return MakeResult({{"name", Type::Text()}}, rows);
}

absl::StatusOr<Result> ShowModels(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  RowList rows;
  for (const ModelEntry& model : catalog->models)
    rows.push_back({model.name, model.task, model.source, model.version,
                    PackageFolder(model.source).string()});
  const Type text = Type::Text();
  return MakeResult(
      {{"name", text}, {"task", text}, {"source", text}, {"version", text}, {"folder", text}},
      rows);
}

absl::StatusOr<Result> ShowDefaultModels() {
  RowList rows;
  for (const ModelBuiltin& builtin : ModelBuiltins()) {
    for (const auto& [source, revision, options] : builtin.defaults) {
      const std::filesystem::path folder = PackageFolder(source);
      rows.push_back({builtin.name, source, revision.empty() ? Value() : revision, folder.string(),
                      ModelPackage::ExistsAt(folder)});
    }
  }
  const Type text = Type::Text();
  return MakeResult({{"built_in", text},
                     {"source", text},
                     {"revision", text},
                     {"folder", text},
                     {"on_disk", Type::Boolean()}},
                    rows);
}

absl::StatusOr<Result> ShowFunctions(Session& session) {
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  const Vocabulary vocabulary = session.VocabularyFor(*catalog, FunctionCatalog::Use::kCheckTypes);
  RowList rows;
  for (const auto& [name, binding] : vocabulary.registry) {
    // The rest are operators.
    if (Identifier(name) == name || catalog->functions.contains(name)) rows.push_back({name});
  }
  return MakeResult({{"name", Type::Text()}}, rows);
}

}  // namespace viva
