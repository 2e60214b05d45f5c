#include "sql/printer.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/values.h"
#include "sql/lexer.h"

namespace viva {
namespace {

using Kind = ExprNode::Kind;

std::string Quote(std::string_view text, std::string_view mark) {
  return absl::StrCat(mark, absl::StrReplaceAll(text, {{mark, absl::StrCat(mark, mark)}}), mark);
}

std::string Identifier(std::string_view name) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  const bool bare = !name.empty() && !absl::ascii_isdigit(name[0]) &&
                    std::ranges::all_of(name, is_plain) && !IsReserved(name);
  return bare ? std::string(name) : Quote(name, "\"");
}

class Printer {
 public:
  absl::StatusOr<std::string> Finish() && {
    RETURN_IF_ERROR(status_);
    return std::move(sql_);
  }

  void Write(const QueryNode& query) {
    Write(query.distinct ? "SELECT DISTINCT " : "SELECT ", query.select.empty() ? "*" : "");
    Join(query.select, ", ", [&](const Expr& item) {
      Write(item);
      if (!NodeOf(item).alias.empty()) Write(" AS ", Identifier(NodeOf(item).alias));
    });
    WriteFrom(query);
    if (query.where) Write(" WHERE ", *query.where);
    if (!query.group_by.empty()) Write(" GROUP BY ");
    Join(query.group_by, ", ");
    if (query.having) Write(" HAVING ", *query.having);
    if (!query.order_by.empty()) Write(" ORDER BY ");
    Join(query.order_by, ", ", [&](const Expr& key) {
      Write(key, NodeOf(key).descending ? " DESC" : "",
            NodeOf(key).nulls_first ? " NULLS FIRST" : "");
    });
    if (query.limit) Write(absl::StrCat(" LIMIT ", *query.limit));
    if (query.offset != 0) Write(absl::StrCat(" OFFSET ", query.offset));
  }

  void Write(const Expr& expr) {
    // A built expression can share subtrees, and so be far larger written out than in memory.
    if (sql_.size() > kMaxSqlBytes) {
      status_.Update(QueryError("the query is over ", kMaxSqlBytes, " bytes long as SQL"));
      return;
    }
    const ExprNode& node = NodeOf(expr);
    switch (node.kind) {
      case Kind::kLiteral: return WriteLiteral(node.value);
      case Kind::kColumn: return Write(Identifier(node.name));
      case Kind::kStar: return Write("*");
      case Kind::kField: return Write(node.args[0], ".", Identifier(node.name));
      case Kind::kOperator: return WriteOperator(node.name, node.args);
      case Kind::kTooDeep: return status_.Update(TooDeep());
      case Kind::kCall: break;
    }
    if (node.name == "list_value" && !node.distinct &&
        std::ranges::all_of(node.args,
                            [](const Expr& arg) { return NodeOf(arg).argument_name.empty(); })) {
      Write("[");
      Join(node.args, ", ");
      return Write("]");
    }
    Write(Identifier(node.name), node.distinct ? "(DISTINCT " : "(");
    Join(node.args, ", ", [&](const Expr& arg) {
      if (const auto& name = NodeOf(arg).argument_name; !name.empty())
        Write(Identifier(name), " => ");
      Write(arg);
    });
    Write(")");
  }

 private:
  void Write(std::string_view text) { sql_ += text; }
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
  void Join(std::span<const Expr> items, std::string_view separator) {
    Join(items, separator, [&](const Expr& item) { Write(item); });
  }

  void WriteFrom(const QueryNode& query) {
    switch (query.from) {
      case QueryNode::From::kNothing: break;
      case QueryNode::From::kTable: Write(" FROM ", Identifier(query.table)); break;
      case QueryNode::From::kVideos: Write(" FROM videos(", Identifier(query.table), ")"); break;
      case QueryNode::From::kSubquery: Write(" FROM (", *query.subquery, ")"); break;
      case QueryNode::From::kTooDeep: status_.Update(TooDeep()); break;
    }
    if (!query.alias.empty()) Write(" AS ", Identifier(query.alias));
  }

  void WriteOperator(const std::string& name, std::span<const Expr> args) {
    if (name == "[]") return Write(args[0], "[", args[1], "]");
    Write("(");
    if (name == "IS NULL") {
      Write(args[0], " IS NULL");
    } else if (name == "IN") {
      Write(args[0], " IN (");
      Join(args.subspan(1), ", ");
      Write(")");
    } else if (name == "BETWEEN") {
      Write(args[0], " BETWEEN ", args[1], " AND ", args[2]);
    } else if (name == "LIKE" && args.size() == 3) {
      Write(args[0], " LIKE ", args[1], " ESCAPE ", args[2]);
    } else if (args.size() == 1) {
      Write(name, " ", args[0]);
    } else {
      Join(args, " " + name + " ");
    }
    Write(")");
  }

  void WriteList(const auto& elements) {
    Write("[");
    Join(elements, ", ", [&](const Value& element) { WriteLiteral(element); });
    Write("]");
  }

  void WriteLiteral(const Value& value) {
    if (value.Is<Value::List>()) return WriteList(value.As<Value::List>());
    if (value.Is<Value::Vector>()) return WriteList(value.As<Value::Vector>());
    if (value.Is<std::string>()) return Write(Quote(value.As<std::string>(), "'"));
    const Type type = TypeOf(value).value_or(Type::Struct({}));
    if (type == Type::Date() || type == Type::Timestamp() ||
        (value.Is<double>() && !std::isfinite(value.As<double>()))) {
      return Write(type.ToString(), " '", value.ToString(), "'");
    }
    if (value.is_null() || IsScalar(type)) return Write(value.ToString());
    status_.Update(QueryError("a constant of type ", type.ToString(), " cannot be written as SQL"));
  }

  std::string sql_;
  absl::Status status_;
};

}  // namespace

absl::StatusOr<std::string> ToSql(const Expr& expr) {
  Printer printer;
  printer.Write(expr);
  return std::move(printer).Finish();
}

absl::StatusOr<std::string> ToSql(const Query& query) {
  Printer printer;
  printer.Write(NodeOf(query));
  return std::move(printer).Finish();
}

}  // namespace viva
