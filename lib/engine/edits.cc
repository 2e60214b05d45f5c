#include "engine/edits.h"

#include <algorithm>

#include "engine/metadata.h"
#include "engine/queries.h"
#include "engine/result_data.h"
#include "plan/planner.h"
#include "sql/location.h"

namespace viva {
namespace {

// The rows, or the videos, that a statement picks. With no columns to set, they are deleted.
struct Picked {
  std::vector<Field> columns;
  std::vector<std::size_t> positions;  // In the table, ascending.
  Batch values;                        // The new values of `columns`, for each position.
  QueryReport report;
};

absl::StatusOr<std::vector<Field>> ColumnsSetBy(const Assignments& values, const Table& table) {
  std::vector<Field> known = table.fields;
  for (const MetadataColumn& column : table.metadata) known.push_back({column.name, column.type});
  if (table.holds_video() && !FindNamed(known, kRecordedAt))
    known.push_back({std::string(kRecordedAt), Type::Timestamp()});
  std::vector<Field> columns;
  for (const auto& [name, value] : values) {
    const Field* column = FindNamed(known, name.text);
    if (!column)
      return At(UnknownNameAmong(table.holds_video() ? "metadata column" : "stored column",
                                 name.text, known),
                name.position);
    if (FindNamed(columns, name.text))
      return At(QueryError(name.text, " is set twice"), name.position);
    columns.push_back(*column);
  }
  return columns;
}

// A video table's frames go or stay together, so only what they all share can pick them.
SourceNode VideosOf(const Table& table, const SourceNode& source) {
  std::vector<Item> shared = {"video"};
  for (const MetadataColumn& column : table.metadata) shared.emplace_back(Col(column.name));
  return {.kind = SourceNode::Kind::kSubqueries,
          .subqueries = {SharedNodeOf(Query::Videos(table.name).Select(shared))},
          .alias = source.name()};
}

// A query that tells of each row of the table whether it is picked and, if so, its new values.
absl::StatusOr<Query> SelectionQuery(Session& session, const Catalog& catalog, const Table& table,
                                     const QueryNode& rows, const Assignments& values) {
  const Expr picked = rows.where.value_or(true);
  QueryNode selection{
      .from = rows.from, .select = {Case({{picked, true}}, false)}, .settings = rows.settings};
  if (IsApproximate(rows.settings)) return QueryError("a change to a table cannot be approximate");
  // Checking each value as a condition rejects aggregates.
  Query check = MakeQuery({.from = rows.from, .select = {1}, .where = picked});
  for (const auto& [name, value] : values) {
    selection.select.push_back(Case({{picked, value}}));
    check = check.Where(value.IsNull());
  }
  RETURN_IF_ERROR(CheckQuery(session, catalog, check).status());
  if (!table.holds_video() || rows.from[0].kind == SourceNode::Kind::kVideos)
    return MakeQuery(selection);
  selection.from = {VideosOf(table, rows.from[0])};
  if (CheckQuery(session, catalog, MakeQuery(selection)).ok()) return MakeQuery(selection);
  return QueryError(table.name,
                    " changes a whole video at a time, so only video and its metadata can be read "
                    "here. For the rest of a video's columns, name videos(",
                    table.name, "); to go by its frames, write video IN (SELECT video FROM ",
                    table.name, " WHERE ...)");
}

absl::StatusOr<Picked> Pick(Session& session, const std::shared_ptr<const Catalog>& catalog,
                            const Table& table, const QueryNode& rows, const Assignments& set) {
  Picked picked;
  ASSIGN_OR_RETURN(picked.columns, ColumnsSetBy(set, table));
  ASSIGN_OR_RETURN(const Query query, SelectionQuery(session, *catalog, table, rows, set));
  ASSIGN_OR_RETURN(std::vector<Field> types, CheckQuery(session, *catalog, query));
  for (std::size_t i = 0; i < picked.columns.size(); ++i) {
    // Metadata that has only ever been NULL takes any type.
    if (picked.columns[i].type != Type()) types[i + 1] = picked.columns[i];
  }
  std::vector<Batch> values = {Batch::Of(types, {})};
  std::size_t seen = 0;
  const auto add = [&](const Batch& batch) {
    Rows hits = RowRange(0, batch.size);
    std::erase_if(hits, [&](std::uint32_t row) { return !batch.columns[0].IsTrue(row); });
    for (const std::uint32_t row : hits) picked.positions.push_back(seen + row);
    seen += batch.size;
    values.push_back(batch.Take(hits));
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(picked.report, RunQuery(session, catalog, query, add, types));
  picked.values = Batch::Concatenate(values);
  picked.values.columns.erase(picked.values.columns.begin());
  return picked;
}

RowsByChunk SplitByChunk(const Table& table, const std::vector<std::size_t>& positions) {
  RowsByChunk rows;
  std::size_t begin = 0;
  auto next = positions.begin();
  for (const RowChunk& chunk : table.chunks) {
    Rows& own = rows[chunk.id];
    while (next != positions.end() && *next < begin + chunk.size) own.push_back(*next++ - begin);
    begin += chunk.size;
  }
  return rows;
}

absl::Status EditVideos(const Table& table, const Picked& picked, absl::TimeZone zone,
                        CatalogEdit& edit) {
  MetadataSchema schema(table, zone);
  for (std::size_t i = 0; i < picked.positions.size(); ++i) {
    Video video = table.videos[picked.positions[i]];
    if (picked.columns.empty()) {
      edit.Remove(video.id);
      continue;
    }
    Metadata values;
    for (const Field& column : picked.columns)
      values.emplace_back(column.name, picked.values.columns[values.size()].Get(i));
    RETURN_IF_ERROR(schema.Apply(values, video));
    edit.Put(ToEntry(video, table.id));
  }
  schema.Save(edit);
  return absl::OkStatus();
}

// A chunk with only some vectors replaced keeps the embedders that made both the old and the new.
void UpdateEmbedders(RowChunk& chunk, const std::vector<std::string>& embedders, bool is_whole) {
  if (is_whole || chunk.embedders.empty()) {
    chunk.embedders = embedders;
  } else if (!embedders.empty()) {
    std::erase_if(chunk.embedders, [&](const std::string& one) {
      return !std::ranges::binary_search(embedders, one);
    });
    if (chunk.embedders.empty()) chunk.embedders = {"several"};
  }
}

absl::Status EditRows(const Table& table, const Picked& picked, const Catalog& read,
                      RowStore& store, CatalogEdit& edit) {
  const RowsByChunk rows = SplitByChunk(table, picked.positions);
  const std::vector<std::string> embedders = EmbeddersOf(picked.report, read);
  std::size_t next = 0;
  for (RowChunk chunk : table.chunks) {
    const Rows& hits = rows.at(chunk.id);
    next += hits.size();
    if (hits.empty()) continue;
    if (picked.columns.empty()) RETURN_IF_ERROR(store.Delete(table, chunk, hits));
    for (std::size_t i = 0; i < picked.columns.size(); ++i) {
      const Field* field = FindNamed(table.fields, picked.columns[i].name);
      RETURN_IF_ERROR(store.Update(table, chunk, field - table.fields.data(), hits,
                                   picked.values.columns[i].Slice(next - hits.size(), next)));
      if (field->type == Type::Vector())
        UpdateEmbedders(chunk, embedders, std::ssize(hits) == chunk.size);
    }
    chunk.size == 0 ? edit.Remove(chunk.id) : void(edit.Put(ToEntry(chunk, table.id)));
  }
  return absl::OkStatus();
}

bool HasSameRows(const Table& a, const Table& b) {
  const auto same = [](const auto& x, const auto& y) { return x.id == y.id; };
  return a.id == b.id && std::ranges::equal(a.chunks, b.chunks, same) &&
         std::ranges::equal(a.videos, b.videos, same);
}

absl::StatusOr<Result> Edit(Session& session, std::string_view verb, const QueryNode& rows,
                            const Assignments& values) {
  if (rows.depth > kMaxNesting) return TooDeep();
  if (rows.from.size() != 1 || rows.from[0].table.empty() ||
      rows.from[0].kind == SourceNode::Kind::kTableFunction || !rows.from[0].column_names.empty() ||
      rows.Reshapes() || rows.HasTail()) {
    return QueryError("to ", verb, " rows, name one table, and at most a condition on it");
  }
  const Name name{rows.from[0].table, rows.from[0].position};
  while (true) {
    ASSIGN_OR_RETURN(const auto catalog, session.catalog());
    ASSIGN_OR_RETURN(const Table* table, FindTable(*catalog, name));
    ASSIGN_OR_RETURN(const Picked picked, Pick(session, catalog, *table, rows, values));
    bool is_current = false;
    RETURN_IF_ERROR(session.ChangeCatalog(verb, [&](const Catalog& newest, CatalogEdit& edit) {
      ASSIGN_OR_RETURN(const Table* now, FindTable(newest, name));
      is_current = HasSameRows(*table, *now);
      if (!is_current) return absl::OkStatus();
      return now->holds_video() ? EditVideos(*now, picked, session.zone(), edit)
                                : EditRows(*now, picked, *catalog, session.store().rows, edit);
    }));
    if (is_current) return CountResult(std::ssize(picked.positions), picked.report);
  }
}

}  // namespace

absl::StatusOr<QueryReport> PickRows(Session& session,
                                     const std::shared_ptr<const Catalog>& catalog,
                                     const Table& table, const QueryNode& rows,
                                     RowsByChunk& found) {
  ASSIGN_OR_RETURN(const Picked picked, Pick(session, catalog, table, rows, {}));
  found = SplitByChunk(table, picked.positions);
  return picked.report;
}

absl::StatusOr<Result> DeleteRows(Session& session, const Query& rows) {
  return Edit(session, "delete", NodeOf(rows), {});
}

absl::StatusOr<Result> UpdateRows(Session& session, const Query& rows, const Assignments& values) {
  if (values.empty()) return QueryError("an update needs a column to set");
  return Edit(session, "update", NodeOf(rows), values);
}

}  // namespace viva
