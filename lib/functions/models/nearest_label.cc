#include "core/column_builder.h"
#include "core/digest.h"
#include "core/status.h"
#include "core/vectors.h"
#include "functions/coercion.h"
#include "functions/models/similarity.h"
#include "store/entry.h"
#include "store/result_cache.h"
#include "vector/exact_index.h"

namespace viva {
namespace {

constexpr std::int64_t kMostVoters = 1000;

// The tagged vectors of an ordinary table. Immutable.
class Tags {
 public:
  static absl::StatusOr<std::shared_ptr<const Tags>> Read(const Table& table, RowStore& store) {
    const Field* label = FindNamed(table.fields, "label");
    const auto vector = std::ranges::find(table.fields, Type::Vector(), &Field::type);
    if (!label || label->type != Type::Text() ||
        std::ranges::count(table.fields, Type::Vector(), &Field::type) != 1) {
      return QueryError("to serve as tags, ", table.name,
                        " needs a TEXT column called label, and one VECTOR column");
    }
    auto tags = std::make_shared<Tags>();
    Matrix vectors;
    for (const RowChunk& chunk : table.chunks) {
      ASSIGN_OR_RETURN(const Batch rows, store.ReadAll(table, chunk));
      ASSIGN_OR_RETURN(const Rows added, vectors.Add(rows.columns[vector - table.fields.begin()]));
      for (const std::uint32_t row : added)
        tags->labels_.push_back(rows.columns[label - table.fields.data()].Get(row));
    }
    if (!tags->labels_.empty()) tags->index_.emplace(vectors.dimensions, vectors.numbers);
    return tags;
  }

  Column Classify(const Column& vectors, std::size_t voters, double least, Faults& faults) const {
    Matrix queries{index_ ? index_->dimensions() : 0};
    const absl::StatusOr<Rows> rows = queries.Add(vectors);
    for (std::size_t row = 0; !rows.ok() && row < vectors.size(); ++row) {
      if (!vectors.IsNull(row)) faults.Set(row, rows.status());
    }
    if (!rows.ok() || !index_) return Column::Repeat(Type::Text(), {}, vectors.size());
    voters = std::min(voters, labels_.size());
    const std::vector<ExactIndex::Match> matches = index_->Nearest(queries.numbers, voters);
    ColumnBuilder labels(Type::Text());
    for (std::size_t i = 0; i < rows->size(); ++i)
      labels.Append(Vote(std::span(matches).subspan(i * voters, voters), least));
    return std::move(labels).Finish().Spread(*rows, vectors.size());
  }

 private:
  // The label with the most votes. In a tie, the nearest wins.
  Value Vote(std::span<const ExactIndex::Match> nearest, double least) const {
    const auto is_near = [&](const ExactIndex::Match& match) { return match.similarity >= least; };
    const std::span voters(nearest.begin(), std::ranges::partition_point(nearest, is_near));
    const auto label = [&](const ExactIndex::Match& match) -> const Value& {
      return labels_[match.place];
    };
    const auto votes = [&](const ExactIndex::Match& match) {
      return std::ranges::count(voters, label(match), label);
    };
    return voters.empty() ? Value() : label(std::ranges::max(voters, {}, votes));
  }

  std::vector<Value> labels_;
  std::optional<ExactIndex> index_;  // None if it is empty.
};

absl::Status CheckEmbedders(const Table& tags, const ExprPtr& vector) {
  std::vector<std::string> embedders;
  Walk(vector, [&](const ExprPtr& expr) {
    if (expr->kind == BoundExpr::Kind::kCall && expr->type == Type::Vector())
      embedders.push_back(EmbedderOf(CallKey(*expr)));
  });
  for (const RowChunk& chunk : tags.chunks) {
    if (embedders.empty() || chunk.embedders.empty() ||
        std::ranges::find_first_of(chunk.embedders, embedders) != chunk.embedders.end())
      continue;
    return QueryError("some vectors of ", tags.name,
                      " come from another model, or another version of ",
                      "the function, so they cannot be compared. Make those tags again, or go back "
                      "to that model");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ExprPtr> BindNearestLabel(CallSite site, const ModelContext& context) {
  ASSIGN_OR_RETURN(const Value k, TakeOption(site, "k", Type::BigInt(), 1));
  ASSIGN_OR_RETURN(const Value least, TakeOption(site, "min_similarity", Type::Double(), -2.0));
  RETURN_IF_ERROR(CheckArguments(site, 2, 2));
  if (k.As<std::int64_t>() < 1 || k.As<std::int64_t>() > kMostVoters)
    return QueryError("k must lie between 1 and ", kMostVoters);
  ASSIGN_OR_RETURN(const Value name,
                   ConstantOf(site.args[1], "the name of the table of tags", Type::Text()));
  const Table* table = FindNamed(context.catalog.tables, name.ToString());
  if (!table) return UnknownNameAmong("table", name.ToString(), context.catalog.tables);
  ASSIGN_OR_RETURN(const auto tags, Tags::Read(*table, context.rows));
  ASSIGN_OR_RETURN(const ExprPtr vector, VectorOf(site.args[0], context));
  if (context.runs) RETURN_IF_ERROR(CheckEmbedders(*table, vector));

  Hasher content;  // An argument only so that the expression's id changes with the tags.
  for (const RowChunk& chunk : table->chunks) content.Add(ToEntry(chunk, 0).body);
  return ScalarExpr(site.name, Type::Text(),
                    {vector, ConstantExpr(Type::BigInt(), k), ConstantExpr(Type::Double(), least),
                     ConstantExpr(Type::Text(), content.FinishHex())},
                    [tags](std::span<const Column> args, std::size_t size, Faults& faults) {
                      return tags->Classify(args[0].Broadcast(size), args[1].data().ints[0],
                                            args[2].data().doubles[0], faults);
                    });
}

}  // namespace viva
