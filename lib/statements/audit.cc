#include "statements/statements.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/bytes.h"
#include "core/digest.h"
#include "engine/result_data.h"
#include "engine/snapshot.h"
#include "plan/planner.h"
#include "stats/random.h"

namespace viva {
namespace {

constexpr std::int64_t kMostAudited = 100'000;

// Conjuncts that call a function go to `judged`. The others go to `scope`, which limits the rows.
void SplitCondition(const Expr& condition, const Table& table, const BindContext& bind_context,
                    std::optional<Expr>& judged, std::optional<Expr>& scope) {
  const ExprNode& node = NodeOf(condition);
  if (node.kind == ExprNode::Kind::kOperator && node.name == "AND") {
    for (const Expr& operand : node.args)
      SplitCondition(operand, table, bind_context, judged, scope);
    return;
  }
  const absl::StatusOr<ExprPtr> expr = BindOn(table, condition, bind_context);
  std::optional<Expr>& half = expr.ok() && !(*expr)->has_call ? scope : judged;
  half = half ? *half && condition : condition;
}

// A bottom-k sample of the rows that match the condition, or of those that do not.
struct Stratum {
  std::int64_t rows = 0;
  std::multimap<std::uint64_t, std::vector<Value>> drawn;  // By hash.

  void KeepAtMost(std::size_t count) {
    while (drawn.size() > count) drawn.erase(std::prev(drawn.end()));
  }
};

}  // namespace

absl::StatusOr<Result> Audit(Session& session, const Query& audited, std::int64_t frames) {
  if (frames < 2 || frames > kMostAudited)
    return QueryError("an audit takes from 2 to ", kMostAudited, " frames, not ", frames);
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, audited));
  const std::shared_ptr<const Catalog>& catalog = snapshot.catalog;
  const QueryNode& query = NodeOf(snapshot.query);
  QueryNode rows{.from = query.from, .settings = query.settings};
  const Accuracy& accuracy = query.settings.accuracy;
  if (!rows.IsOneTable() ||
      accuracy != Accuracy{.seed = accuracy.seed, .model_accuracy = accuracy.model_accuracy})
    return QueryError("an audit is of an exact query on one video table");
  RETURN_IF_ERROR(CheckQuery(session, *catalog, snapshot.query).status());
  SourceNode videos = rows.from[0];
  videos.kind = SourceNode::Kind::kVideos;
  ASSIGN_OR_RETURN(const Table* table, TableIn(*catalog, videos));
  std::optional<Expr> judged;
  if (query.where)
    SplitCondition(*query.where, *table, session.BindContextFor(*catalog), judged, rows.where);
  if (!judged)
    return QueryError(
        "an audit judges a WHERE that calls a model or a function, and this query has none");

  const Query all = MakeQuery(std::move(rows))
                        .Select({"video", "frame_number", "time", "frame",
                                 Case({{*judged, true}}, false).As("matches")});
  const auto wanted = static_cast<std::size_t>(frames);
  std::array<Stratum, 2> strata;
  // A row's hash depends on the seed and the row alone, so a larger sample holds a smaller one.
  const auto hash_of = [&](const FrameRef& frame) {
    Hasher hasher;
    hasher.Add(accuracy.seed.value_or(0))
        .Add(catalog->FindVideo(frame.video_id)->segment.fingerprint)
        .Add(frame.frame_number);
    return ByteReader(hasher.Finish()).Get<std::uint64_t>();
  };
  const auto draw = [&](const Batch& batch) {
    for (std::size_t row = 0; row < batch.size; ++row) {
      Stratum& stratum = strata.at(batch.columns[4].IsTrue(row));
      ++stratum.rows;
      const std::uint64_t hash = hash_of(batch.columns[3].Get(row).As<FrameRef>());
      if (stratum.drawn.size() == wanted && hash >= stratum.drawn.rbegin()->first) continue;
      std::vector<Value>& values = stratum.drawn.emplace(hash, std::vector<Value>())->second;
      for (const Column& column : batch.columns) values.push_back(column.Get(row));
      stratum.KeepAtMost(wanted);
    }
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(QueryReport report,
                   RunQuery(session, catalog, all, draw, {}, HintUse::kNamedAndGeneral));
  strata[1].KeepAtMost(std::max(wanted / 2, wanted - strata[0].drawn.size()));
  strata[0].KeepAtMost(wanted - strata[1].drawn.size());

  // Shuffling hides the strata from the reviewer, who may then stop anywhere.
  std::multimap<std::uint64_t, std::vector<Value>> shuffled;
  for (Stratum& stratum : strata) {
    for (auto& [hash, values] : stratum.drawn) {
      values.emplace_back(stratum.rows);
      shuffled.emplace(Random(hash).Next(), std::move(values));
    }
  }
  std::vector<std::vector<Value>> sample;
  for (auto& [order, values] : shuffled) sample.push_back(std::move(values));
  const auto data = NewResultData(session, catalog, all);
  data->query.reset();  // The query's boxes would sway the reviewer.
  data->report = std::move(report);
  data->report.columns.push_back({"among", Type::BigInt()});
  if (!sample.empty()) RETURN_IF_ERROR(data->rows.Add(Batch::Of(data->report.columns, sample)));
  return Result(data);
}

const bool kAudit = RegisterStatement({"AUDIT"}, [](const StatementParser& in) {
  if (!in.tokens.Sees("SAMPLE")) in.tokens.FailExpecting("SAMPLE");
  const std::int64_t frames = in.ParseSample().value_or(0);
  return Defer(Audit, in.query.ParseQuery(), frames);
});

}  // namespace viva
