#include "sql/printer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/registry.h"
#include "core/values.h"
#include "sql/lexer.h"

namespace viva {
namespace {

using Kind = ExprNode::Kind;

std::string Quote(std::string_view text, std::string_view mark) {
  return absl::StrCat(mark, absl::StrReplaceAll(text, {{mark, absl::StrCat(mark, mark)}}), mark);
}

class Printer {
 public:
  absl::StatusOr<std::string> Finish() && {
    RETURN_IF_ERROR(status_);
    return std::move(sql_);
  }

  void Write(const QueryNode& query) {
    if (query.depth > kMaxNesting) status_.Update(TooDeep());
    if (IsFull()) return;
    Write(query.distinct ? "SELECT DISTINCT " : "SELECT ", query.select.empty() ? "*" : "");
    Join(query.select, ", ", [&](const Expr& item) {
      Write(item);
      if (!NodeOf(item).alias.empty()) Write(" AS ", Identifier(NodeOf(item).alias));
    });
    WriteFrom(query.from);
    if (query.where) Write(" WHERE ", *query.where);
    if (!query.group_by.empty()) WriteList(" GROUP BY ", query.group_by);
    if (query.having) Write(" HAVING ", *query.having);
    WriteOrder(query.order_by);
    if (query.limit) Write(absl::StrCat(" LIMIT ", *query.limit));
    if (query.offset != 0) Write(absl::StrCat(" OFFSET ", query.offset));
  }

  // Writes USING HINT and WITH, which only a whole statement has.
  void Write(const Settings& settings) {
    if (!settings.hints.empty()) WriteList(" USING HINT ", settings.hints);
    if (settings.no_hints) Write(" USING NO HINTS");
    const Accuracy& asked = settings.accuracy;
    std::string_view lead = " WITH ";
    const auto item = [&](const char* before, const auto& number, const char* after = "") {
      if (number) Write(std::exchange(lead, ", "), before, Lit(*number), after);
    };
    item("ERROR ", asked.error);
    item("ERROR ", asked.relative_error ? std::optional(100 * *asked.relative_error) : std::nullopt,
         "%");
    item("RECALL ", asked.recall);
    item("PRECISION ", asked.precision);
    item("CONFIDENCE ",
         asked.per_group ? asked.confidence.value_or(kDefaultConfidence) : asked.confidence,
         asked.per_group ? " PER GROUP" : "");
    item("BUDGET ", asked.budget_calls, " CALLS");
    item("BUDGET ", asked.budget_seconds, " SECONDS");
    item("BUDGET ", asked.budget_dollars, " DOLLARS");
    item("SEED ", asked.seed);
    item("MODEL ACCURACY ", asked.model_accuracy);
  }

  void Write(const Expr& expr) {
    if (IsFull()) return;
    const ExprNode& node = NodeOf(expr);
    switch (node.kind) {
      case Kind::kLiteral: return WriteLiteral(node.value);
      case Kind::kColumn: return Write(Identifier(node.name));
      case Kind::kStar: return Write(node.name.empty() ? "" : Identifier(node.name) + ".", "*");
      case Kind::kSubquery: return WriteSubquery(node);
      case Kind::kField: return Write(node.args[0], ".", Identifier(node.name));
      case Kind::kOperator: return WriteOperator(node.name, node.args);
      case Kind::kTooDeep: return status_.Update(TooDeep());
      case Kind::kCall: break;
    }
    const std::string_view name = absl::StripPrefix(node.name, kSystemPrefix);
    const bool is_system = name != node.name;
    if (is_system && !node.distinct && WriteShorthand(name, node.args)) return;
    Write(is_system ? kSystemPrefix : "", Identifier(name), node.distinct ? "(DISTINCT " : "(");
    Join(node.args, ", ", [&](const Expr& arg) { WriteArgument(arg); });
    Write(")");
  }

 private:
  void Write(std::string_view text) { sql_ += text; }
  // Without these two, text would be as good an Expr as a string_view.
  void Write(const char* text) { sql_ += text; }
  void Write(const std::string& text) { sql_ += text; }
  void Write(const auto& first, const auto& second, const auto&... rest) {
    Write(first);
    Write(second, rest...);
  }

  void Join(const auto& items, std::string_view separator, const auto& write) {
    std::string_view lead;
    for (const auto& item : items) {
      Write(std::exchange(lead, separator));
      write(item);
    }
  }

  // A query can share parts, and so be far larger written out than in memory.
  bool IsFull() {
    if (sql_.size() <= kMaxSqlBytes) return false;
    status_.Update(QueryError("the query is over ", kMaxSqlBytes, " bytes long as SQL"));
    return true;
  }

  // A clause has a space before it, unless it opens a parenthesis.
  void WriteKeyword(std::string_view keyword) { Write(sql_.ends_with('(') ? "" : " ", keyword); }

  void WriteOrder(std::span<const Expr> keys) {
    if (!keys.empty()) WriteKeyword("ORDER BY ");
    Join(keys, ", ", [&](const Expr& key) {
      Write(key, NodeOf(key).descending ? " DESC" : "",
            NodeOf(key).nulls_first ? " NULLS FIRST" : "");
    });
  }

  void WriteArgument(const Expr& arg) {
    const std::string& name = NodeOf(arg).argument_name;
    Write(name.empty() ? "" : Identifier(name) + " => ", arg);
  }

  // Writes expressions, names or values as a list with commas, between `open` and `close`.
  void WriteList(std::string_view open, const auto& items, std::string_view close = "") {
    Write(open);
    Join(items, ", ", [&](const auto& item) { WriteItem(item); });
    Write(close);
  }
  void WriteItem(const Expr& expr) { Write(expr); }
  void WriteItem(const std::string& name) { Write(Identifier(name)); }
  void WriteItem(const Value& value) { WriteLiteral(value); }
  void WriteItem(float number) { WriteLiteral(number); }
  void WriteItem(const std::vector<Expr>& row) { WriteList("(", row, ")"); }

  void WriteSource(const SourceNode& source) {
    switch (source.kind) {
      case SourceNode::Kind::kTable: Write(Identifier(source.table)); break;
      case SourceNode::Kind::kVideos: Write("videos(", Identifier(source.table), ")"); break;
      case SourceNode::Kind::kUnnest: Write("unnest(", source.rows[0][0], ")"); break;
      case SourceNode::Kind::kTableFunction:
        Write(source.table, "((", *source.subqueries[0], ")");
        for (const Expr& arg : source.rows[0]) {
          Write(", ");
          WriteArgument(arg);
        }
        Write(")");
        break;
      case SourceNode::Kind::kValues: WriteList("(VALUES ", source.rows, ")"); break;
      case SourceNode::Kind::kSubqueries:
        if (source.subqueries.size() > 1) Write("(");
        Join(source.subqueries, " UNION ALL ",
             [&](const auto& subquery) { Write("(", *subquery, ")"); });
        if (source.subqueries.size() > 1) Write(")");
        break;
    }
    WriteAlias(source);
    if (source.at)
      Write(source.at->kind == Moment::Kind::kVersion ? " AT (VERSION => " : " AT (TIMESTAMP => ",
            source.at->value, ")");
    if (source.window) WriteWindow(*source.window);
    if (source.sample) Write(" SAMPLE ", Lit(*source.sample), " PERCENT");
  }

  void WriteWindow(const StreamWindow& window) {
    WriteList(window.partition_by.empty() ? " [" : " [PARTITION BY ", window.partition_by);
    if (window.seconds) Write("RANGE ", Lit(*window.seconds), " SECONDS");
    if (window.slide) Write(" SLIDE ", Lit(*window.slide), " SECONDS");
    if (window.rows) Write(sql_.ends_with('[') ? "ROWS " : " ROWS ", Lit(*window.rows));
    Write("]");
  }

  void WriteAlias(const SourceNode& source) {
    if (source.alias.empty() && source.column_names.empty()) return;
    Write(" AS ", source.alias.empty() ? "unnamed" : Identifier(source.alias));
    if (!source.column_names.empty()) return WriteList("(", source.column_names, ")");
    // DuckDB would take the name for that of a table only.
    if (source.kind == SourceNode::Kind::kUnnest) Write("(", Identifier(source.alias), ")");
  }

  void WriteFrom(std::span<const SourceNode> sources) {
    // In the order of JoinKind.
    constexpr auto kJoins =
        std::to_array<const char*>({"", "LEFT ", "SEMI ", "ANTI ", "ASOF ", "ASOF LEFT "});
    for (const SourceNode& source : sources) {
      if (&source == sources.data()) {
        Write(" FROM ");
      } else if (source.join == JoinKind::kInner && !source.on && source.using_columns.empty()) {
        Write(" CROSS JOIN ");
      } else {
        Write(" ", kJoins.at(static_cast<std::size_t>(source.join)), "JOIN ");
      }
      WriteSource(source);
      if (source.on) Write(" ON ", *source.on);
      if (!source.using_columns.empty()) WriteList(" USING (", source.using_columns, ")");
    }
  }

  // Writes a list or a slice in brackets. Returns false for any other call.
  bool WriteShorthand(std::string_view name, std::span<const Expr> args) {
    const auto is_named = [](const Expr& arg) { return !NodeOf(arg).argument_name.empty(); };
    if (std::ranges::any_of(args, is_named)) return false;
    if (name == "list_slice" && args.size() == 3) {
      Write(args[0], "[", args[1], ":", args[2], "]");
      return true;
    }
    if (name != "list_value") return false;
    WriteList("[", args, "]");
    return true;
  }

  void WriteSubquery(const ExprNode& node) {
    if (!node.subquery->settings.empty()) status_.Update(MisplacedSettings());
    if (node.name == "IN") return Write("(", node.args[0], " IN (", *node.subquery, "))");
    Write(node.name, node.name.empty() ? "(" : " (", *node.subquery, ")");
  }

  void WriteCase(std::span<const Expr> args) {
    Write("CASE");
    for (; args.size() > 1; args = args.subspan(2)) Write(" WHEN ", args[0], " THEN ", args[1]);
    Write(" ELSE ", args[0], " END");
  }

  void WriteCast(const std::string& name, std::span<const Expr> args) {
    std::string spelling = NodeOf(args[1]).value.ToString();
    const std::size_t brackets = std::min(spelling.find('['), spelling.size());
    if (!ParseType(spelling)) status_.Update(UnknownType(spelling));
    Write(name, "(", args[0], " AS ", Identifier(spelling.substr(0, brackets)),
          spelling.substr(brackets), ")");
  }

  void WriteStruct(std::span<const Expr> args) {
    Write("{");
    for (std::size_t i = 0; i < args.size(); i += 2)
      Write(i == 0 ? "" : ", ", args[i], ": ", args[i + 1]);
    Write("}");
  }

  void WriteOver(std::span<const Expr> args) {
    const std::vector<Expr>& partition = NodeOf(args[1]).args;
    Write(args[0]);
    WriteList(partition.empty() ? " OVER (" : " OVER (PARTITION BY ", partition);
    WriteOrder(NodeOf(args[2]).args);
    const ExprNode& frame = NodeOf(args[3]);
    const auto bound = [&](std::size_t side) -> std::string {
      const Value& offset = NodeOf(frame.args[side]).value;
      if (offset.is_null()) return side == 0 ? "UNBOUNDED PRECEDING" : "UNBOUNDED FOLLOWING";
      const double distance = offset.As<double>();
      if (distance == 0) return "CURRENT ROW";
      return Value(std::abs(distance)).ToString() + (distance < 0 ? " PRECEDING" : " FOLLOWING");
    };
    const std::string bounds = absl::StrCat(frame.name, " BETWEEN ", bound(0), " AND ", bound(1));
    if (bounds != "RANGE BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW") WriteKeyword(bounds);
    Write(")");
  }

  void WriteOperator(const std::string& name, std::span<const Expr> args) {
    if (name == "[]") return Write(args[0], "[", args[1], "]");
    if (name == "LAMBDA") return Write("lambda ", args[0], ": ", args[1]);
    if (name == "FILTER") return Write(args[0], " FILTER (WHERE ", args[1], ")");
    if (name == "CASE") return WriteCase(args);
    if (name.ends_with("CAST")) return WriteCast(name, args);
    if (name == "STRUCT") return WriteStruct(args);
    if (name == "OVER") return WriteOver(args);
    Write("(");
    if (name == "IS NULL") {
      Write(args[0], " IS NULL");
    } else if (name == "IN") {
      Write(args[0]);
      WriteList(" IN (", args.subspan(1), ")");
    } else if (name == "BETWEEN") {
      Write(args[0], " BETWEEN ", args[1], " AND ", args[2]);
    } else if (name.ends_with("LIKE") && args.size() == 3) {
      Write(args[0], " ", name, " ", args[1], " ESCAPE ", args[2]);
    } else if (args.size() == 1 && NodeOf(args[0]).kind == Kind::kLiteral) {
      Write(name, "(", args[0], ")");  // So that a minus stays an operator, and joins no number.
    } else if (args.size() == 1) {
      Write(name, " ", args[0]);
    } else {
      Join(args, " " + name + " ", [&](const Expr& arg) { Write(arg); });
    }
    Write(")");
  }

  void WriteLiteral(const Value& value) {
    if (value.Is<Value::List>()) return WriteList("[", value.As<Value::List>(), "]");
    if (value.Is<Value::Vector>()) return WriteList("[", value.As<Value::Vector>(), "]");
    if (value.Is<Value::Struct>() && TypeOf(value).ok()) {
      const auto& [names, values] = value.As<Value::Struct>();
      std::vector<Expr> args;
      for (std::size_t i = 0; i < names.size(); ++i) args.insert(args.end(), {names[i], values[i]});
      return WriteStruct(args);
    }
    if (value.Is<std::string>()) return Write(Quote(value.As<std::string>(), "'"));
    if (value.Is<Window>()) {
      const auto& [video, start, end] = value.As<Window>();
      return Write(Call("window", {video, start, end}));
    }
    const Type type = TypeOf(value).value_or(Type::Struct({}));
    if (type == Type::Date() || type == Type::Timestamp() || type == Type::Interval() ||
        (value.Is<double>() && !std::isfinite(value.As<double>()))) {
      return Write(type.ToString(), " '", value.ToString(), value.Is<absl::Time>() ? "+00'" : "'");
    }
    if (value.is_null() || IsScalar(type)) return Write(value.ToString());
    status_.Update(QueryError("a constant of type ", type.ToString(), " cannot be written as SQL"));
  }

  std::string sql_;
  absl::Status status_;
};

}  // namespace

std::string Identifier(std::string_view name) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const bool bare = !name.empty() && !absl::ascii_isdigit(name[0]) &&
                    std::ranges::all_of(name, is_plain) && !IsReserved(name);
  return bare ? std::string(name) : Quote(name, "\"");
}

absl::StatusOr<std::string> ToSql(const Expr& expr) {
  Printer printer;
  printer.Write(expr);
  return std::move(printer).Finish();
}

absl::StatusOr<std::string> ToSql(const Query& query) {
  Printer printer;
  printer.Write(NodeOf(query));
  printer.Write(NodeOf(query).settings);
  return std::move(printer).Finish();
}

}  // namespace viva
