#include "plan/outline.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/overloaded.h"

namespace viva {
namespace {

std::string Names(std::span<const Field> columns) {
  return absl::StrJoin(columns, ", ",
                       [](std::string* out, const Field& column) { *out += column.name; });
}

std::string Phrase(std::string_view lead, const std::string& text) {
  return text.empty() ? "" : absl::StrCat(" ", lead, text);
}

std::string Phrase(std::string_view lead, const ExprList& exprs) {
  std::vector<std::string> texts;
  for (const ExprPtr& expr : exprs) {
    if (expr && expr->type != Type()) texts.push_back(ToString(*expr));
  }
  return Phrase(lead, absl::StrJoin(texts, ", "));
}

std::string DescribeSearch(const node::Search& search) {
  using enum node::Search::Kind;
  if (search.kind == kLimit) return " until the limit is met";
  if (search.kind == kDurations) return absl::StrCat(" every ", search.min_duration, " seconds");
  if (search.kind == kFirstHits) return " for a hit in each video";
  const std::optional<double> recall = search.accuracy.recall;
  const std::optional<double> precision = search.accuracy.precision;
  if (!precision) return absl::StrCat(" to a recall of ", recall.value_or(1));
  const std::string precise = absl::StrCat(" a precision of ", *precision);
  if (!recall) return " to" + precise;
  if (*recall == 1) return absl::StrCat(" every ", search.min_duration, " seconds, to", precise);
  return absl::StrCat(" to a recall of ", *recall, " and", precise);
}

std::string Describe(const Plan& plan, const QueryPlan& whole) {
  const std::span<const Field> input = plan.inputs.empty() ? plan.columns : plan.inputs[0].columns;
  return std::visit(
      Overloaded{
          [](const node::Values& values) {
            return absl::StrCat("Values: ", values.rows.size, " rows");
          },
          [](const node::Scan& scan) {
            return absl::StrCat(scan.search || scan.nearest ? "Search " : "Scan ", scan.table->name,
                                scan.search ? DescribeSearch(*scan.search) : "",
                                scan.nearest ? " by the index " + scan.nearest->index->name : "",
                                Phrase("videos where ", {scan.video_filter}));
          },
          [](const node::Read& read) { return "Read " + read.table->name; },
          [&](const node::Join& join) {
            const JoinProbe& join_probe = whole.join_probes[join.join_probe];
            std::vector<Field> arguments;
            for (const std::size_t slot : join.arguments) arguments.push_back(input[slot]);
            return absl::StrCat(join.keeps_unmatched ? "Left join " : "Join ",
                                join_probe.nearest ? "the nearest of " : "",
                                whole.build_sides[join_probe.side].name,
                                Phrase("by ", Names(arguments)));
          },
          [](const node::Evaluate& evaluate) {
            return absl::StrCat("Evaluate", Phrase("", evaluate.outputs),
                                Phrase("where ", {evaluate.filter}));
          },
          [&](const node::Aggregate& aggregate) {
            return absl::StrCat("Aggregate", Phrase("", aggregate.aggregates),
                                Phrase("by ", Names(input.first(aggregate.keys))));
          },
          [&](const node::Estimate& estimate) {
            const auto write = [](std::string* out, const auto& measure) { *out += measure.name; };
            return absl::StrCat("Estimate ", absl::StrJoin(estimate.measures, ", ", write),
                                Phrase("by ", Names(input.first(estimate.keys))));
          },
          [&](const node::MergeWindows& merge) {
            return absl::StrCat("Merge windows (gap ", merge.gap, ", min_duration ",
                                merge.min_duration, ")",
                                Phrase("split by ", Names(input.subspan(1, merge.split_keys - 1))),
                                Phrase("with ", merge.aggregates));
          },
          [&](const node::Distinct& distinct) {
            return "Distinct " + Names(input.first(distinct.keys));
          },
          [&](const node::Sort& sort) {
            const auto write = [&](std::string* out, const node::Sort::Key& key) {
              absl::StrAppend(out, input[key.slot].name, key.direction.descending ? " DESC" : "");
            };
            return absl::StrCat(
                "Sort by ", absl::StrJoin(sort.keys, ", ", write),
                sort.spacing ? absl::StrCat(", ", sort.spacing->gap, " seconds apart") : "");
          },
          [](const node::Over& over) { return "Over partitions" + Phrase("", over.exprs); },
          [](const node::Unnest& unnest) { return "Expand" + Phrase("", unnest.exprs); },
          [](const node::Union&) { return std::string("Union all"); },
          [](const node::Limit& limit) {
            return absl::StrCat("Limit ", limit.count ? absl::StrCat(*limit.count) : "all",
                                limit.offset > 0 ? absl::StrCat(" offset ", limit.offset) : "");
          },
      },
      plan.node);
}

void AddLines(const Plan& plan, const QueryPlan& whole, const std::string& indent,
              std::vector<OutlineLine>& lines) {
  lines.push_back({indent, Describe(plan, whole), &plan});
  for (const Plan& input : plan.inputs) AddLines(input, whole, indent + "  ", lines);
}

}  // namespace

std::vector<OutlineLine> Outline(const QueryPlan& plan) {
  std::vector<OutlineLine> lines;
  AddLines(plan.root, plan, "", lines);
  for (auto side = plan.order.rbegin(); side != plan.order.rend(); ++side) {
    lines.push_back({.text = "Hold " + plan.build_sides[*side].name});
    AddLines(plan.build_sides[*side].rows, plan, "  ", lines);
  }
  return lines;
}

}  // namespace viva
