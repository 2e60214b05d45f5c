#pragma once

#include "engine/session.h"
#include "optimizer/statement_binder.h"

namespace viva {

// The StatementBinder of a session, for the catalog of `context`. It fetches the default models
// that the statement needs, and embeds its examples; those calls count in `context`.
class Preparer final : public StatementBinder {
 public:
  Preparer(Session& session, const QueryContext& context) : session_(session), context_(context) {}

  BindContext ContextFor(BindMode mode, const ScannedTables& scanned = {}) override;

 private:
  bool PrepareMissing() override;

  Session& session_;
  const QueryContext context_;
  Prerequisites prerequisites_;
};

}  // namespace viva
