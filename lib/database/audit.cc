#include "database/audit.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/bytes.h"
#include "core/digest.h"
#include "database/result_data.h"
#include "database/snapshot.h"
#include "plan/planner.h"
#include "stats/random.h"

namespace viva {
namespace {

constexpr std::int64_t kMostAudited = 100'000;

// The conditions that call a function are what is judged. The others say which rows it is about.
void SplitCondition(const Expr& condition, const Table& table, const Vocabulary& vocabulary,
                    std::optional<Expr>& judged, std::optional<Expr>& scope) {
  const ExprNode& node = NodeOf(condition);
  if (node.kind == ExprNode::Kind::kOperator && node.name == "AND") {
    for (const Expr& operand : node.args) SplitCondition(operand, table, vocabulary, judged, scope);
    return;
  }
  const absl::StatusOr<TermPtr> term = BindOn(table, condition, vocabulary);
  std::optional<Expr>& half = term.ok() && !(*term)->has_call ? scope : judged;
  half = half ? *half && condition : condition;
}

// The rows on one side of the condition, of which it keeps those with the lowest lots.
struct Drawing {
  std::int64_t rows = 0;
  std::multimap<std::uint64_t, std::vector<Value>> drawn;

  void KeepAtMost(std::size_t count) {
    while (drawn.size() > count) drawn.erase(std::prev(drawn.end()));
  }
};

}  // namespace

absl::StatusOr<Result> Audit(Session& session, const statement::Audit& audit) {
  if (audit.frames < 2 || audit.frames > kMostAudited)
    return QueryError("an audit takes from 2 to ", kMostAudited, " frames, not ", audit.frames);
  ASSIGN_OR_RETURN(const Snapshot snapshot, TakeSnapshot(session, audit.query));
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
    SplitCondition(*query.where, *table,
                   session.VocabularyFor(*catalog, FunctionCatalog::Use::kCheckTypes), judged,
                   rows.where);
  if (!judged)
    return QueryError(
        "an audit judges a WHERE that calls a model or a function, and this query has none");

  const Query all = MakeQuery(std::move(rows))
                        .Select({"video", "frame_number", "time", "frame",
                                 Case({{*judged, true}}, false).As("matches")});
  const auto wanted = static_cast<std::size_t>(audit.frames);
  std::array<Drawing, 2> sides;
  // A row's lot depends on the seed and the row alone, so a larger sample holds a smaller one.
  const auto lot_of = [&](const FrameRef& frame) {
    Hasher hasher;
    hasher.Add(accuracy.seed.value_or(0))
        .Add(catalog->FindVideo(frame.video_id)->segment.fingerprint)
        .Add(frame.frame_number);
    return ByteReader(hasher.Finish()).Get<std::uint64_t>();
  };
  ASSIGN_OR_RETURN(
      QueryReport report,
      RunQuery(
          session, catalog, all,
          [&](const Batch& batch) {
            for (std::size_t row = 0; row < batch.size; ++row) {
              Drawing& side = sides.at(batch.columns[4].IsTrue(row));
              ++side.rows;
              const std::uint64_t lot = lot_of(batch.columns[3].Get(row).As<FrameRef>());
              if (side.drawn.size() == wanted && lot >= side.drawn.rbegin()->first) continue;
              std::vector<Value>& values = side.drawn.emplace(lot, std::vector<Value>())->second;
              for (const Column& column : batch.columns) values.push_back(column.Get(row));
              side.KeepAtMost(wanted);
            }
            return absl::OkStatus();
          },
          {}, HintUse::kNamedAndGeneral));
  sides[1].KeepAtMost(std::max(wanted / 2, wanted - sides[0].drawn.size()));
  sides[0].KeepAtMost(wanted - sides[1].drawn.size());

  // Shuffled, so that the judge cannot tell the sides apart, and may stop anywhere.
  std::multimap<std::uint64_t, std::vector<Value>> shuffled;
  for (Drawing& side : sides) {
    for (auto& [lot, values] : side.drawn) {
      values.emplace_back(side.rows);
      shuffled.emplace(Random(lot).Next(), std::move(values));
    }
  }
  std::vector<std::vector<Value>> sample;
  for (auto& [order, values] : shuffled) sample.push_back(std::move(values));
  const auto data = NewResultData(session, catalog, all);
  data->query.reset();  // Its boxes would sway the judge.
  data->report = std::move(report);
  data->report.columns.push_back({"among", Type::BigInt()});
  if (!sample.empty()) RETURN_IF_ERROR(data->rows.Add(Batch::Of(data->report.columns, sample)));
  return Result(data);
}

}  // namespace viva
