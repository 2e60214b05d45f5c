#include "database/tables.h"

#include <algorithm>
#include <utility>

#include <ranges>
#include <set>
#include "core/values.h"
#include "database/queries.h"
#include "database/result_data.h"
#include "database/snapshot.h"
#include "plan/planner.h"
#include "sql/location.h"

namespace viva {
namespace {

constexpr std::size_t kRowsAChunk = 16'384;

// Rows on their way into a table. They are packed before the catalog is locked.
class NewRows {
 public:
  absl::Status Add(Batch rows) {
    if (rows.size == 0) return absl::OkStatus();
    count_ += static_cast<std::int64_t>(rows.size);
    rest_size_ += rows.size;
    rest_.push_back(std::move(rows));
    if (rest_size_ < kRowsAChunk) return absl::OkStatus();
    const Batch all = Batch::Concatenate(std::exchange(rest_, {}));
    for (; rest_size_ >= kRowsAChunk; rest_size_ -= kRowsAChunk) {
      whole_.emplace_back(all.Slice(all.size - rest_size_, all.size - rest_size_ + kRowsAChunk));
    }
    if (rest_size_ > 0) rest_ = {all.Slice(all.size - rest_size_, all.size)};
    return absl::OkStatus();
  }

  std::int64_t count() const { return count_; }

  std::vector<std::string> embedders;

  absl::Status AppendTo(const Table& table, RowStore& store, CatalogEdit& edit) && {
    std::int64_t place = table.chunks.empty() ? 0 : table.chunks.back().place + 1;
    // Chunks merge as the digits of a binary counter do, so that many small inserts leave few of
    // them, and no row is written more than a few times.
    if (std::ranges::count(table.fields, Type::Vector(), &Field::type) == 0) embedders.clear();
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

// Whether there is nothing to do, as the table exists and may.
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
                    std::vector<Field> columns, NewRows rows, const std::string& file = {}) {
  return session.store->catalog.Change(
      "create table", [&](const Catalog& catalog, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const bool exists, CheckNewTable(session, catalog, create));
        if (exists) return absl::OkStatus();
        const Table* old = FindNamed(catalog.tables, create.table.text);
        Table table{.id = old ? old->id : 0,
                    .name = create.table.text,
                    .fields = std::move(columns),
                    .imported_from = file};
        table.id = edit.Put(ToEntry(table));
        return std::move(rows).AppendTo(table, session.store->rows, edit);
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

std::vector<std::string> EmbeddersOf(const QueryReport& report, const Catalog& catalog) {
  if (!report.provenance) return {};
  std::set<std::string> embedders;
  for (const Provenance::Call& call : report.provenance->calls) {
    if (call.key.type == Type::Vector()) embedders.insert(EmbedderOf(call.key));
  }
  const bool has_called = !embedders.empty();
  for (const Table* table : catalog.AllTables()) {
    if (has_called || !report.provenance->tables.contains(table->name)) continue;
    for (const RowChunk& chunk : table->chunks)
      embedders.insert(chunk.embedders.begin(), chunk.embedders.end());
  }
  return {embedders.begin(), embedders.end()};
}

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
    ASSIGN_OR_RETURN(report, RunQuery(
                                 session, catalog, snapshot.query,
                                 [&](Batch batch) { return rows.Add(std::move(batch)); }, columns));
  }
  const std::int64_t count = rows.count();
  rows.embedders = EmbeddersOf(report, *catalog);
  RETURN_IF_ERROR(Create(session, create, std::move(columns), std::move(rows)));
  return CountResult(count, report);
}

absl::Status ImportTable(Session& session, const Name& name, ArrowReader& rows, bool replace,
                         const std::filesystem::path& file) {
  const statement::CreateTable create{.table = name, .or_replace = replace};
  ASSIGN_OR_RETURN(const auto catalog, session.store->catalog.Newest());
  RETURN_IF_ERROR(CheckNewTable(session, *catalog, create).status());
  ASSIGN_OR_RETURN(std::vector<Field> columns, rows.Open());
  RETURN_IF_ERROR(CheckColumns(columns));
  NewRows read;
  while (true) {
    ASSIGN_OR_RETURN(std::optional<Batch> batch, rows.Next(session.zone));
    if (!batch) {
      return Create(session, create, std::move(columns), std::move(read),
                    file.empty() ? file : std::filesystem::absolute(file));
    }
    RETURN_IF_ERROR(read.Add(*std::move(batch)));
    session.monitor.progress.done = read.count();
    RETURN_IF_ERROR(session.monitor.Poll());
  }
}

absl::StatusOr<Result> InsertRows(Session& session, const statement::Insert& insert) {
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, insert.rows));
  const std::shared_ptr<const Catalog>& catalog = snapshot.catalog;
  ASSIGN_OR_RETURN(const Table* table, FindTable(*catalog, insert.table));
  if (table->holds_video())
    return At(QueryError(table->name, " is a video table, which grows by ingest"),
              insert.table.position);
  ASSIGN_OR_RETURN(const std::vector<std::size_t> slots, SlotsOf(*table, insert.columns));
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
  const std::int64_t count = rows.count();
  rows.embedders = EmbeddersOf(report, *catalog);
  RETURN_IF_ERROR(session.store->catalog.Change(
      "insert", [&](const Catalog& newest, CatalogEdit& edit) -> absl::Status {
        ASSIGN_OR_RETURN(const Table* now, FindTable(newest, insert.table));
        if (now->fields != table->fields)
          return QueryError(table->name, " was given other columns while this INSERT ran");
        return std::move(rows).AppendTo(*now, session.store->rows, edit);
      }));
  return CountResult(count, report);
}

}  // namespace viva
