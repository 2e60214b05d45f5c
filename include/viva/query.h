#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "viva/expr.h"

namespace viva {

enum class JoinKind : std::uint8_t {
  kInner,
  kLeft,  // A row without a match stays, with NULL for the other's columns.
  kSemi,  // The rows that have a match, once each, and with no columns added.
  kAnti,  // The rows that have no match.
  kAsOf,  // The one match that is nearest by the condition's one inequality.
  kAsOfLeft,
};

inline constexpr double kDefaultConfidence = 0.95;

// A query's WITH clause: how good an answer must be, and what it may cost. See
// docs/approximation.md.
struct Accuracy {
  // The error of a count, sum or avg: in its own units, or as a share of it. With both, the looser
  // holds.
  std::optional<double> error;
  std::optional<double> relative_error;
  // Targets for the set of frames that pass WHERE.
  std::optional<double> recall;
  std::optional<double> precision;
  // The chance that the targets above hold: for all groups at once, or for each.
  std::optional<double> confidence;
  bool per_group = false;
  // The query stops at the first of these that it reaches.
  std::optional<std::int64_t> budget_calls;
  std::optional<double> budget_seconds;
  std::optional<double> budget_dollars;
  // Repeats an answer from the same cache.
  std::optional<std::int64_t> seed;
  // Each function that several models serve takes the cheapest that is this accurate.
  std::optional<double> model_accuracy;

  friend bool operator==(const Accuracy&, const Accuracy&) = default;
};

struct NearestOptions {
  Item of = "frame";   // An IMAGE or a VECTOR.
  bool exact = false;  // Even where there is an index.
};

// Four points of the picture, in fractions of the frame, and where they lie on the ground.
struct Ground {
  std::vector<std::pair<double, double>> points;
  std::vector<std::pair<double, double>> metres;
};

// Options of Tracks; see docs/tracking.md.
struct TrackOptions {
  // The point of a box that the path follows: "bottom", "center", "top", "left" or "right".
  std::string anchor = "bottom";
  std::optional<Ground> ground{};  // Adds the columns `distance` and `speed`.
};

// Options of Crossings and Visits; see docs/tracking.md.
struct EventOptions {
  // The point of a box that counts: "bottom", "center", "top", "left" or "right".
  std::string anchor = "bottom";
  // How far past the line, or out of the zone, a box must be to count as there, in sizes of the
  // box.
  double margin = 0.25;
  std::optional<Ground> ground{};  // Adds the column `speed` to crossings.
};

// Options of People; see docs/faces.md. One that is left out is the model's own.
struct PeopleOptions {
  std::optional<double> min_score;       // Of a face that can tell who it is.
  std::optional<double> min_similarity;  // Of two faces of one person.
};

// The latest rows of a video table: `[RANGE seconds SLIDE slide]` or `[PARTITION BY ... ROWS
// rows]`. See docs/streams.md.
struct StreamWindow {
  std::optional<double> seconds;
  std::optional<double> slide;
  std::optional<std::int64_t> rows;
  std::vector<std::string> partition_by;  // `video`, or metadata.

  friend bool operator==(const StreamWindow&, const StreamWindow&) = default;
};

// A line or a zone as a constant, from its points' x and y in fractions of the frame.
inline Expr Points(const std::vector<std::pair<double, double>>& points) {
  Value::List list;
  for (const auto& [x, y] : points) list.emplace_back(Value::List{x, y});
  return Lit(std::move(list));
}

namespace internal {

// Not part of the API.
struct Moment {
  enum class Kind : std::uint8_t { kVersion, kTimestamp };

  Kind kind = Kind::kVersion;
  Expr value;
  std::optional<std::size_t> past;  // The index in Catalog::past, once it has been looked up.
};

struct SourceNode {
  enum class Kind : std::uint8_t { kTable, kVideos, kSubqueries, kValues, kUnnest, kTableFunction };

  Kind kind = Kind::kTable;
  // For kTableFunction, its name, with one subquery and a row of arguments.
  std::string table;
  std::vector<std::shared_ptr<const QueryNode>> subqueries;  // Several are a UNION ALL.
  std::vector<std::vector<Expr>> rows;  // The rows of VALUES. Unnest has one, with its list.
  std::string alias;
  std::vector<std::string> column_names;
  int position = -1;  // Offset in the SQL text, if there is one.

  // How this source joins those before it.
  JoinKind join = JoinKind::kInner;
  std::optional<Expr> on;
  std::vector<std::string> using_columns;

  // These restrict a table's rows.
  std::optional<Moment> at;
  std::optional<StreamWindow> window;
  std::optional<double> sample;  // In percent.

  const std::string& name() const { return alias.empty() ? table : alias; }
};

// USING and WITH, which hold for a whole statement.
struct Settings {
  bool empty() const { return hints.empty() && !no_hints && accuracy == Accuracy(); }

  // Merges in the settings of a part of the statement, such as a subquery.
  void Adopt(const Settings& part) {
    for (const std::string& hint : part.hints) {
      if (std::ranges::find(hints, hint) == hints.end()) hints.push_back(hint);
    }
    no_hints |= part.no_hints;
    if (accuracy == Accuracy()) accuracy = part.accuracy;
  }

  std::vector<std::string> hints;
  bool no_hints = false;
  Accuracy accuracy;
};

struct QueryNode {
  std::vector<SourceNode> from;
  bool distinct = false;
  std::vector<Expr> select;  // Empty stands for `*`.
  std::optional<Expr> where;
  std::vector<Expr> group_by;
  std::optional<Expr> having;
  std::vector<Expr> order_by;
  std::optional<std::int64_t> limit;
  std::int64_t offset = 0;
  bool is_nearest = false;  // Whether Nearest set the order and the limit.
  Settings settings;        // MakeQuery adds those of the sources.
  int depth = 1;            // MakeQuery sets it. Past kMaxNesting, the rest is dropped.

  bool Reshapes() const { return distinct || !select.empty() || !group_by.empty() || having; }
  bool HasTail() const { return !order_by.empty() || limit || offset != 0; }
  // Whether the query reads one table, with at most a WHERE.
  bool IsOneTable() const {
    return from.size() == 1 && from[0].kind == SourceNode::Kind::kTable &&
           from[0].column_names.empty() && !Reshapes() && !HasTail();
  }
  bool IsBareSource() const { return from.size() == 1 && !where && !Reshapes() && !HasTail(); }
};

inline Query MakeQuery(QueryNode node);
inline const std::shared_ptr<const QueryNode>& SharedNodeOf(const Query& query);
inline const QueryNode& NodeOf(const Query& query) { return *SharedNodeOf(query); }

}  // namespace internal

// A SELECT statement, tied to no database. Immutable and cheap to copy.
//
// Each verb fills its clause, in any order; Where and Having add to theirs. A second Select or
// GroupBy, a join after either, and any verb after Limit, works on the rows so far, as on a
// subquery.
class Query {
 public:
  // `FROM name` and `FROM videos(name)`.
  static Query Table(std::string name) { return Of({.table = std::move(name)}); }
  static Query Videos(std::string name) {
    return Of({.kind = Source::Kind::kVideos, .table = std::move(name)});
  }
  // `VALUES (...), ...`. Columns that are given no name are col0, col1 and so on.
  static Query Values(std::vector<std::vector<Expr>> rows, std::vector<std::string> columns = {}) {
    return Of({.kind = Source::Kind::kValues,
               .rows = std::move(rows),
               .column_names = std::move(columns)});
  }

  // These four are about the table that the query starts from.
  //
  // `AT (VERSION => ...)` and `AT (TIMESTAMP => ...)`; see docs/history.md.
  Query AtVersion(std::int64_t version) const {
    return Narrow(&Source::at, {internal::Moment::Kind::kVersion, Lit(version)});
  }
  Query AtTime(const Expr& timestamp) const {
    return Narrow(&Source::at, {internal::Moment::Kind::kTimestamp, timestamp});
  }
  Query Last(StreamWindow window) const { return Narrow(&Source::window, std::move(window)); }
  // `SAMPLE percent PERCENT`: a Bernoulli sample of the frames, which is the same on every run.
  Query Sample(double percent) const { return Narrow(&Source::sample, percent); }

  Query Where(const Expr& condition) const {
    return node_->is_nearest ? Unlimited().Where(condition).LimitedAs(*this)
                             : Require(&Node::where, condition);
  }
  Query Having(const Expr& condition) const { return Require(&Node::having, condition); }
  Query Select(const std::vector<Item>& items) const {
    if (node_->is_nearest && node_->select.empty())
      return Unlimited().Select(items).LimitedAs(*this);
    return Fill(&Node::select, items, !node_->select.empty() || node_->distinct);
  }
  Query GroupBy(const std::vector<Item>& keys) const {
    return Fill(&Node::group_by, keys, !node_->group_by.empty() || node_->distinct);
  }
  // Replaces any earlier order.
  Query OrderBy(const std::vector<Item>& keys) const { return Fill(&Node::order_by, keys, false); }
  Query Distinct() const {
    Node node = Open(false);
    node.distinct = true;
    return Query(std::move(node));
  }
  // With no `count`, all rows from `offset` on.
  Query Limit(std::optional<std::int64_t> count, std::int64_t offset = 0) const {
    Node node = Open(false);
    node.limit = count;
    node.offset = offset;
    return Query(std::move(node));
  }
  // The `count` rows most like the example: `ORDER BY similarity(of, example) DESC LIMIT count`. It
  // is a sentence, a file's name, an Image, a FrameRef, a Window or a vector; see
  // docs/similarity.md. A Where or a first Select that follows still belongs to the search.
  Query Nearest(const Expr& example, std::int64_t count, const NearestOptions& options = {}) const {
    std::vector<Expr> args = {options.of.expr, example};
    if (options.exact) args.push_back(Lit(true).Named("exact"));
    Node node = *OrderBy({Call("system.similarity", std::move(args)).Desc()}).Limit(count).node_;
    node.is_nearest = true;
    return Query(std::move(node));
  }

  // `FROM (this query)`: later verbs see its result.
  Query Subquery() const { return Query(Open(true)); }
  // The name that Col(alias, column) knows these rows by. Without one, it is their table's.
  Query As(std::string alias) const {
    Source source = AsSource();
    source.alias = std::move(alias);
    return Of(std::move(source)).Set(node_->settings);
  }

  // This query's rows, and then the other's. Later verbs see them all.
  Query UnionAll(const Query& other) const {
    const bool extends = node_->IsBareSource() && node_->from[0].subqueries.size() > 1;
    Source all =
        extends ? node_->from[0] : Source{.kind = Source::Kind::kSubqueries, .subqueries = {node_}};
    all.subqueries.push_back(other.node_);
    return Of(std::move(all)).Set(node_->settings);
  }

  // Pairs the rows for which `on` holds; `true` pairs all.
  Query Join(const Query& other, const Expr& on, JoinKind kind = JoinKind::kInner) const {
    Source source = other.AsSource();
    source.join = kind;
    source.on = on;
    return Add(std::move(source)).Set(other.node_->settings);
  }
  // Pairs the rows that agree in these columns, each of which then shows once. An as-of join takes
  // the latest row that is not later by the last of them.
  Query JoinUsing(const Query& other, std::vector<std::string> columns,
                  JoinKind kind = JoinKind::kInner) const {
    Source source = other.AsSource();
    source.join = kind;
    source.using_columns = std::move(columns);
    return Add(std::move(source)).Set(other.node_->settings);
  }
  // Repeats each row for each element of its `list`, which becomes the column `name`.
  Query Unnest(const Expr& list, std::string name) const {
    return Add({.kind = Source::Kind::kUnnest, .rows = {{list}}, .alias = std::move(name)});
  }

  // On a video table with at most a Where: a row for each shot that one of its rows shows.
  Query Shots() const { return Through("shots", {}); }

  // On a video table with at most a Where: a row for each thing that the detections show.
  Query Tracks(const Item& detections, const TrackOptions& options = {}) const {
    return Through("tracks", WithGround({detections.expr, Lit(options.anchor).Named("anchor")},
                                        options.ground));
  }
  // On a video table with at most a Where: a row for each time that a track of the detections
  // crosses the line, or stays in the zone.
  Query Crossings(const Item& detections, const Expr& line,
                  const EventOptions& options = {}) const {
    return Events("crossings", detections, line, options);
  }
  Query Visits(const Item& detections, const Expr& zone, const EventOptions& options = {}) const {
    return Events("visits", detections, zone, options);
  }

  // On a video table with at most a Where: a row for each person whose face is seen.
  Query People(const PeopleOptions& options = {}) const {
    std::vector<Expr> args;
    if (options.min_score) args.push_back(Lit(*options.min_score).Named("min_score"));
    if (options.min_similarity)
      args.push_back(Lit(*options.min_similarity).Named("min_similarity"));
    return Through("people", std::move(args));
  }

  // These three hold for the whole statement, wherever they stand among its verbs.
  //
  // Applies the hint, be it explicit or general, whatever that costs.
  Query UsingHint(std::string name) const { return Set({.hints = {std::move(name)}}); }
  Query UsingNoHints() const { return Set({.no_hints = true}); }
  // Replaces any earlier WITH clause.
  Query With(const Accuracy& accuracy) const {
    Node node = *node_;
    node.settings.accuracy = accuracy;
    return Query(std::move(node));
  }

 private:
  using Node = internal::QueryNode;
  using Source = internal::SourceNode;
  friend Query internal::MakeQuery(Node node);
  friend const std::shared_ptr<const Node>& internal::SharedNodeOf(const Query& query);

  // Dropping what is too deep bounds every recursion over a Query, its destructor's included.
  explicit Query(Node node) {
    for (const Source& source : node.from) {
      for (const auto& subquery : source.subqueries) node.settings.Adopt(subquery->settings);
    }
    node.depth = std::max(node.depth, DepthOf(node));
    node_ = std::make_shared<const Node>(node.depth > kMaxNesting ? Node{.depth = kMaxNesting + 1}
                                                                  : std::move(node));
  }

  static int DepthOf(const Node& node) {
    int depth = 0;
    const auto cover = [&](const std::vector<Expr>& exprs) {
      for (const Expr& expr : exprs) depth = std::max(depth, internal::NodeOf(expr).depth);
    };
    for (const Source& source : node.from) {
      for (const auto& subquery : source.subqueries) depth = std::max(depth, subquery->depth + 1);
      std::ranges::for_each(source.rows, cover);
      if (source.on) cover({*source.on});
    }
    for (const auto* clause : {&node.select, &node.group_by, &node.order_by}) cover(*clause);
    if (node.where) cover({*node.where});
    if (node.having) cover({*node.having});
    return depth + std::max(0, static_cast<int>(node.from.size()) - 1);
  }

  static Query Of(Source source) { return Query({.from = {std::move(source)}}); }

  // A function in FROM, whose first argument is this query.
  Query Through(std::string function, std::vector<Expr> args) const {
    return Of({.kind = Source::Kind::kTableFunction,
               .table = std::move(function),
               .subqueries = {node_},
               .rows = {std::move(args)}});
  }

  Query Events(std::string function, const Item& detections, const Expr& shape,
               const EventOptions& options) const {
    return Through(std::move(function),
                   WithGround({detections.expr, shape, Lit(options.anchor).Named("anchor"),
                               Lit(options.margin).Named("margin")},
                              options.ground));
  }

  static std::vector<Expr> WithGround(std::vector<Expr> args, const std::optional<Ground>& ground) {
    if (ground) {
      args.push_back(Points(ground->points).Named("ground"));
      args.push_back(Points(ground->metres).Named("metres"));
    }
    return args;
  }

  template <typename T>
  Query Narrow(std::optional<T> Source::* clause, T value) const {
    Node node = *node_;
    if (!node.from.empty()) node.from[0].*clause = std::move(value);
    return Query(std::move(node));
  }

  Source AsSource() const {
    if (node_->IsBareSource()) return node_->from[0];
    return {.kind = Source::Kind::kSubqueries,
            .subqueries = {node_},
            .alias = node_->from.empty() ? "" : node_->from[0].name()};
  }

  // The statement that the next verb goes into: this one, or a new one around it.
  Node Open(bool nest) const {
    if (!nest && !node_->limit && node_->offset == 0) return *node_;
    return {.from = {{.kind = Source::Kind::kSubqueries, .subqueries = {node_}}}};
  }

  Query Unlimited() const { return LimitedAs(Query(Node())); }
  Query LimitedAs(const Query& other) const {
    Node node = *node_;
    node.limit = other.node_->limit;
    node.is_nearest = other.node_->is_nearest;
    return Query(std::move(node));
  }

  Query Set(const internal::Settings& settings) const {
    Node node = *node_;
    node.settings.Adopt(settings);
    return Query(std::move(node));
  }

  Query Add(Source source) const {
    const bool nest = node_->Reshapes() || node_->limit || node_->offset != 0;
    Node node = nest ? Node{.from = {AsSource()}} : *node_;
    node.from.push_back(std::move(source));
    return Query(std::move(node));
  }

  Query Require(std::optional<Expr> Node::* clause, const Expr& condition) const {
    Node node = Open(false);
    std::optional<Expr>& all = node.*clause;
    all = all ? *all && condition : condition;
    return Query(std::move(node));
  }

  Query Fill(std::vector<Expr> Node::* clause, const std::vector<Item>& items, bool nest) const {
    Node node = Open(nest);
    (node.*clause).clear();
    for (const Item& item : items) (node.*clause).push_back(item.expr);
    return Query(std::move(node));
  }

  std::shared_ptr<const Node> node_;
};

inline Query internal::MakeQuery(QueryNode node) { return Query(std::move(node)); }

inline const std::shared_ptr<const internal::QueryNode>& internal::SharedNodeOf(
    const Query& query) {
  return query.node_;
}

namespace internal {

inline Expr MakeSubquery(std::string name, std::vector<Expr> args, const Query& query,
                         int position = -1) {
  return MakeExpr({.kind = ExprNode::Kind::kSubquery,
                   .name = std::move(name),
                   .args = std::move(args),
                   .subquery = SharedNodeOf(query),
                   .position = position,
                   .depth = NodeOf(query).depth + 1});
}

}  // namespace internal

// Whether the query gives any row. Here, in Scalar and in Expr::In, a query that neither groups nor
// limits its rows may use columns of the query around it in its Where.
inline Expr Exists(const Query& query) { return internal::MakeSubquery("EXISTS", {}, query); }

// The value of a query of one column: NULL if it gives no row, and an error if several.
inline Expr Scalar(const Query& query) { return internal::MakeSubquery("", {}, query); }

inline Expr Expr::In(const Query& query) const {
  return internal::MakeSubquery("IN", {*this}, query);
}

}  // namespace viva
