// `shots` asks each row for its shots, and unnests them.

#include "core/shots.h"

#include "core/status.h"
#include "plan/nodes.h"
#include "plan/planner.h"
#include "plan/table_functions/table_function.h"

namespace viva {
namespace {

absl::StatusOr<Query> ExpandShots(const TableCall& call) {
  if (!call.options.empty()) return QueryError("shots takes no options, and needs no threshold");
  const Type shot = ShotType();
  std::vector<Item> columns = {"video"};
  for (const Field& field : shot.fields())
    columns.emplace_back(Col("a shot").Field(field.name).As(field.name));
  AppendAll(columns, call.MetadataBeside(columns));

  // Under a WHERE, the row in which a shot begins may not pass, so every row of the shot gives it.
  const bool is_filtered = NodeOf(call.rows).where.has_value();
  const Expr shots = Call(std::string(is_filtered ? kShotsShown : kShotsBegun), {Col("frame")});
  const Query each = call.rows.Unnest(shots, "a shot").Select(columns);
  return is_filtered ? each.Distinct() : each;
}

const bool kShotsRegistered = RegisterTableFunction({"shots", 0, "", "t", ExpandShots});

}  // namespace
}  // namespace viva
