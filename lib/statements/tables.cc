#include "statements/statements.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "core/values.h"
#include "engine/queries.h"
#include "engine/result_data.h"
#include "engine/snapshot.h"
#include "plan/planner.h"
#include "sql/location.h"

namespace viva {
namespace {

constexpr std::size_t kRowsAChunk = 16'384;

// Buffers rows on their way into a table, and packs them before the catalog is locked.
class NewRows {
 public:
  absl::Status Add(Batch rows) {
    if (rows.size == 0) return absl::OkStatus();
    count_ += static_cast<std::int64_t>(rows.size);
    rest_size_ += rows.size;
    rest_.push_back(std::move(rows));
    if (rest_size_ < kRowsAChunk) return absl::OkStatus();
    const Batch all = Batch::Concatenate(std::exchange(rest_, {}));
    for (; rest_size_ >= kRowsAChunk; rest_size_ -= kRowsAChunk)
      whole_.emplace_back(all.Slice(all.size - rest_size_, all.size - rest_size_ + kRowsAChunk));
    if (rest_size_ > 0) rest_ = {all.Slice(all.size - rest_size_, all.size)};
    return absl::OkStatus();
  }

  std::int64_t count() const { return count_; }

  absl::Status AppendTo(const Table& table, std::vector<std::string> embedders, RowStore& store,
                        CatalogEdit& edit) {
    std::int64_t place = table.chunks.empty() ? 0 : table.chunks.back().place + 1;
    if (std::ranges::count(table.fields, Type::Vector(), &Field::type) == 0) embedders.clear();
    // Chunks merge as the digits of a binary counter do, so that many small inserts leave few of
    // them, and no row is written more than a few times.
    for (const RowChunk& last : std::views::reverse(table.chunks)) {
      if (!whole_.empty() || std::cmp_greater(last.size, rest_size_) ||
          last.size + rest_size_ > kRowsAChunk || last.embedders != embedders)
        break;
      ASSIGN_OR_RETURN(Batch earlier, store.ReadAll(table, last));
      rest_size_ += earlier.size;
      rest_.insert(rest_.begin(), std::move(earlier));
      edit.Remove(last.id);
    }
    if (!rest_.empty()) whole_.emplace_back(Batch::Concatenate(rest_));
    for (const PackedRows& rows : whole_) {
      ASSIGN_OR_RETURN(RowChunk chunk, store.Put(rows));
      chunk.place = place++;
      chunk.embedders = embedders;
      edit.Put(ToEntry(chunk, table.id));
    }
    return absl::OkStatus();
  }

 private:
  std::vector<PackedRows> whole_;
  std::vector<Batch> rest_;
  std::size_t rest_size_ = 0;
  std::int64_t count_ = 0;
};

// What has only been NULL so far is kept as TEXT, which any scalar can be cast to.
Type Storable(const Type& type) {
  if (type.kind() == Type::Kind::kList) return Type::List(Storable(type.element()));
  if (type.kind() != Type::Kind::kStruct) return type == Type() ? Type::Text() : type;
  std::vector<Field> fields;
  for (const Field& field : type.fields()) fields.push_back({field.name, Storable(field.type)});
  return Type::Struct(std::move(fields));
}

absl::Status CheckColumns(const std::vector<Field>& columns) {
  if (columns.empty() || columns.size() > kMaxColumns)
    return QueryError("a table must have 1 to ", kMaxColumns, " columns");
  for (const Field& column : columns) {
    RETURN_IF_ERROR(CheckName("column", column.name));
    if (FindNamed(columns, column.name) != &column)
      return QueryError("two columns are called ", column.name);
    if (HoldsMedia(column.type))
      return QueryError("an ordinary table cannot hold images or audio, as column ", column.name,
                        " does; keep video and frame_number, and join on those");
  }
  return absl::OkStatus();
}

// Returns true if IF NOT EXISTS leaves nothing to do.
absl::StatusOr<bool> CheckNewTable(Session& session, const Catalog& catalog,
                                   const statement::CreateTable& create) {
  RETURN_IF_ERROR(session.CheckWritable());
  RETURN_IF_ERROR(At(CheckName("table", create.table.text), create.table.position));
  const Table* old = FindNamed(catalog.tables, create.table.text);
  if (!old || create.if_not_exists) return old != nullptr;
  if (create.or_replace && !old->holds_video()) return false;
  return At(
      QueryError("there is already a ", old->holds_video() ? "video table " : "table ", old->name,
                 old->holds_video() ? "; drop it first" : "; ask to replace it, or drop it first"),
      create.table.position);
}

absl::Status Create(Session& session, const statement::CreateTable& create,
                    const std::vector<Field>& columns, NewRows& rows,
                    const std::vector<std::string>& embedders, const std::string& file = {}) {
  return session.ChangeCatalog("create table", [&](const Catalog& catalog, CatalogEdit& edit) {
    ASSIGN_OR_RETURN(const bool exists, CheckNewTable(session, catalog, create));
    if (exists) return absl::OkStatus();
    const Table* old = FindNamed(catalog.tables, create.table.text);
    Table table{.id = old ? old->id : 0,
                .name = create.table.text,
                .fields = columns,
                .imported_from = file};
    table.id = edit.Put(ToEntry(table));
    return rows.AppendTo(table, embedders, session.store().rows, edit);
  });
}

// The places in the table of the columns that an INSERT fills.
absl::StatusOr<std::vector<std::size_t>> SlotsOf(const Table& table,
                                                 const std::vector<Name>& names) {
  std::vector<std::size_t> slots;
  for (const Name& name : names) {
    const Field* field = FindNamed(table.fields, name.text);
    if (!field) return At(UnknownNameAmong("column", name.text, table.fields), name.position);
    slots.push_back(field - table.fields.data());
    if (std::ranges::count(slots, slots.back()) > 1)
      return At(QueryError(name.text, " is named twice"), name.position);
  }
  while (names.empty() && slots.size() < table.fields.size()) slots.push_back(slots.size());
  return slots;
}

// In an INSERT, each value is cast to its own column's type, whatever stands in the other rows.
Query WithValuesCast(const Query& rows, std::span<const Field> columns) {
  QueryNode query = NodeOf(rows);
  if (!query.IsBareSource() || query.from[0].kind != SourceNode::Kind::kValues) return rows;
  for (std::vector<Expr>& row : query.from[0].rows) {
    for (std::size_t i = 0; i < std::min(row.size(), columns.size()); ++i) {
      if (IsScalar(columns[i].type)) row[i] = row[i].Cast(columns[i].type.ToString());
    }
  }
  return MakeQuery(std::move(query));
}

}  // namespace

absl::StatusOr<Result> CreateTable(Session& session, const statement::CreateTable& create) {
  ASSIGN_OR_RETURN(const Snapshot snapshot,
                   TakeSnapshot(session, create.rows.value_or(MakeQuery({}))));
  const std::shared_ptr<const Catalog>& catalog = snapshot.catalog;
  ASSIGN_OR_RETURN(const bool exists, CheckNewTable(session, *catalog, create));
  QueryReport report{create.columns};
  if (exists) return CountResult(0, report);
  if (create.rows) {
    ASSIGN_OR_RETURN(report.columns, CheckQuery(session, *catalog, snapshot.query));
  }
  std::vector<Field> columns = report.columns;
  for (Field& column : columns) column.type = Storable(column.type);
  RETURN_IF_ERROR(CheckColumns(columns));
  NewRows rows;
  if (create.rows) {
    const auto add = [&](Batch batch) { return rows.Add(std::move(batch)); };
    ASSIGN_OR_RETURN(report, RunQuery(session, catalog, snapshot.query, add, columns));
  }
  RETURN_IF_ERROR(Create(session, create, columns, rows, EmbeddersOf(report, *catalog)));
  return CountResult(rows.count(), report);
}

absl::Status ImportTable(Session& session, const Name& name, ArrowReader& rows, bool replace,
                         const std::filesystem::path& file) {
  const statement::CreateTable create{.table = name, .or_replace = replace};
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  RETURN_IF_ERROR(CheckNewTable(session, *catalog, create).status());
  ASSIGN_OR_RETURN(const std::vector<Field> columns, rows.Open());
  RETURN_IF_ERROR(CheckColumns(columns));
  NewRows read;
  while (true) {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, rows.Next(session.zone()));
    if (!batch) break;
    RETURN_IF_ERROR(read.Add(*std::move(batch)));
    session.monitor().progress.done = read.count();
    RETURN_IF_ERROR(session.monitor().Poll());
  }
  return Create(session, create, columns, read, {}, file.empty() ? file : absolute(file));
}

absl::StatusOr<Result> InsertRows(Session& session, const Name& table_name,
                                  const std::vector<Name>& column_names, const Query& new_rows) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, new_rows));
  const std::shared_ptr<const Catalog>& catalog = snapshot.catalog;
  ASSIGN_OR_RETURN(const Table* table, FindTable(*catalog, table_name));
  if (table->holds_video())
    return At(QueryError(table->name, " is a video table, which grows by ingest"),
              table_name.position);
  ASSIGN_OR_RETURN(const std::vector<std::size_t> slots, SlotsOf(*table, column_names));
  std::vector<Field> given;
  for (const std::size_t slot : slots) given.push_back(table->fields[slot]);

  NewRows rows;
  const auto add = [&](const Batch& batch) {
    Batch whole{batch.size};
    for (const Field& field : table->fields) {
      const std::size_t place = std::ranges::find(slots, whole.columns.size()) - slots.begin();
      whole.columns.push_back(place < slots.size() ? batch.columns[place]
                                                   : Column::Repeat(field.type, {}, batch.size));
    }
    return rows.Add(std::move(whole));
  };
  ASSIGN_OR_RETURN(const QueryReport report,
                   RunQuery(session, catalog, WithValuesCast(snapshot.query, given), add, given));
  RETURN_IF_ERROR(session.ChangeCatalog("insert", [&](const Catalog& newest, CatalogEdit& edit) {
    ASSIGN_OR_RETURN(const Table* now, FindTable(newest, table_name));
    if (now->fields != table->fields)
      return QueryError(table->name, " was given other columns while this INSERT ran");
    return rows.AppendTo(*now, EmbeddersOf(report, *catalog), session.store().rows, edit);
  }));
  return CountResult(rows.count(), report);
}

const bool kCreateTable =
    RegisterStatement({"CREATE TABLE", "CREATE OR REPLACE TABLE"}, [](const StatementParser& in) {
      const bool if_not_exists = in.tokens.Accept("IF NOT EXISTS");
      statement::CreateTable create{
          in.tokens.ExpectName("a name"), {}, {}, in.or_replace, if_not_exists};
      if (!in.or_replace && !if_not_exists && in.tokens.Accept("CLONE"))
        return Defer(Clone, create.table, MakeQuery({.from = {in.query.ParseSource()}}));
      if (in.tokens.Accept("AS")) {
        create.rows = in.query.ParseQuery();
        return Defer(CreateTable, create);
      }
      in.tokens.Expect("(");
      do {
        create.columns.push_back(
            {in.tokens.ExpectName("the name of a column").text, in.ParseColumnType()});
      } while (in.tokens.Accept(",") && !in.tokens.Sees(")"));
      in.tokens.Expect(")");
      return Defer(CreateTable, create);
    });
const bool kInsert = RegisterStatement({"INSERT INTO"}, [](const StatementParser& in) {
  const Name table = in.ParseTable();
  const bool names_columns = in.tokens.Sees("(") && !in.query.SeesQuery(1);
  const std::vector<Name> columns =
      names_columns ? in.query.ParseColumnNames() : std::vector<Name>();
  return Defer(InsertRows, table, columns, in.query.ParseQuery());
});

}  // namespace viva
