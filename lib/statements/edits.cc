// UPDATE, DELETE and PURGE.

#include "erasure/erasure.h"
#include "statements/statements.h"

namespace viva {

const bool kUpdate = RegisterStatement({"UPDATE"}, [](const StatementParser& in) {
  SourceNode table = in.query.ParseSource();
  in.tokens.Expect("SET");
  Assignments values;
  do {
    const Name column = in.tokens.ExpectName("the name of a column");
    in.tokens.Expect("=");
    values.emplace_back(column, in.query.ParseExpr());
  } while (in.tokens.Accept(","));
  if (in.tokens.Sees("FROM"))
    in.tokens.Fail(OutsideSubset("UPDATE with FROM, unlike with a subquery,"),
                   in.tokens.Peek().position);
  return Defer(UpdateRows, in.ParseWhere(std::move(table)), values);
});
const bool kDelete = RegisterStatement({"DELETE FROM"}, [](const StatementParser& in) {
  return Defer(DeleteRows, in.ParseWhere(in.query.ParseSource()));
});
const bool kPurge = RegisterStatement({"PURGE FROM"}, [](const StatementParser& in) {
  return Defer(Purge, in.ParseWhere(in.query.ParseSource()));
});

}  // namespace viva
