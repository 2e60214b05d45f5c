#include "database/statements.h"

#include <cmath>

#include "core/overloaded.h"
#include "core/times.h"
#include "database/accuracy.h"
#include "database/audit.h"
#include "database/backup.h"
#include "database/cache_statements.h"
#include "database/correction_catalog.h"
#include "database/edits.h"
#include "database/erasure.h"
#include "database/explain.h"
#include "database/hint_catalog.h"
#include "database/history.h"
#include "database/index_catalog.h"
#include "database/listings.h"
#include "database/materialize.h"
#include "database/prefetch.h"
#include "database/queries.h"
#include "database/result_data.h"
#include "database/retention.h"
#include "database/schema.h"
#include "database/select.h"
#include "database/tables.h"
#include "functions/model_acceptance.h"
#include "sql/location.h"

namespace viva {
namespace {

absl::Status SetTimeZone(Session& session, const Name& name) {
  const absl::StatusOr<absl::TimeZone> zone = FindTimeZone(name.text);
  if (zone.ok()) session.settings.zone = *zone;
  return At(zone.status(), name.position);
}

absl::Status SetHourlyPrice(Session& session, double dollars) {
  if (!std::isfinite(dollars) || dollars < 0)
    return QueryError("a price is 0 dollars or more, not ", dollars);
  session.settings.hourly_price = dollars;
  return absl::OkStatus();
}

absl::Status AcceptModel(Session& session, const Name& name) {
  // The newest of that name. One that has been dropped may still be asked for, with AT.
  ASSIGN_OR_RETURN(std::vector<ModelEntry> models, session.store->catalog.EveryModel());
  std::ranges::reverse(models);
  const ModelEntry* model = FindNamed(models, name.text);
  if (!model) return At(UnknownNameAmong("model", name.text, models), name.position);
  Accept(*model);
  return absl::OkStatus();
}

absl::StatusOr<Result> Done(const absl::Status& status) {
  RETURN_IF_ERROR(status);
  return MakeResult({}, {});
}

}  // namespace

absl::StatusOr<Result> RunStatement(Session& session, const Statement& statement) {
  return std::visit(
      Overloaded{
          [&](const statement::Select& select) { return Select(session, select.query); },
          [&](const statement::Explain& explain) { return Explain(session, explain); },
          [&](const statement::ExplainSample& explain) { return Explain(session, explain); },
          [&](const statement::Explore& explore) { return Explore(session, explore); },
          [&](const statement::CreateHint& create) { return Done(CreateHint(session, create)); },
          [&](const statement::DropHint& drop) { return Done(DropHint(session, drop)); },
          [&](const statement::ShowHints&) { return ShowHints(session); },
          [&](const statement::CheckHint& check) { return CheckHint(session, check); },
          [&](const statement::SuggestHints& suggest) { return SuggestHints(session, suggest); },
          [&](const statement::SetAccuracy& set) { return Done(SetAccuracy(session, set)); },
          [&](const statement::ShowAccuracy&) { return ShowAccuracy(session); },
          [&](const statement::SetHourlyPrice& set) {
            return Done(SetHourlyPrice(session, set.dollars));
          },
          [&](const statement::Materialize& materialize) {
            return Materialize(session, materialize);
          },
          [&](const statement::Prefetch& prefetch) { return Prefetch(session, prefetch); },
          [&](const statement::CreateIndex& create) { return CreateIndex(session, create); },
          [&](const statement::DropIndex& drop) { return Done(DropIndex(session, drop)); },
          [&](const statement::ShowIndexes&) { return ShowIndexes(session); },
          [&](const statement::Correct& correct) { return Correct(session, correct); },
          [&](const statement::DropCorrection& drop) {
            return Done(DropCorrection(session, drop));
          },
          [&](const statement::ShowCorrections&) { return ShowCorrections(session); },
          [&](const statement::Audit& audit) { return Audit(session, audit); },
          [&](const statement::Purge& purge) { return Purge(session, purge); },
          [&](const statement::DropFace& drop) { return DropFace(session, drop); },
          [&](const statement::AcceptModel& accept) {
            return Done(AcceptModel(session, accept.model));
          },
          [&](const statement::Backup& backup) { return Backup(session, backup); },
          [&](const statement::Clone& clone) { return Done(Clone(session, clone)); },
          [&](const statement::UndropTable& undrop) { return Done(UndropTable(session, undrop)); },
          [&](const statement::ShowVersions&) { return ShowVersions(session); },
          [&](const statement::SetRetention& set) { return SetRetention(session, set); },
          [&](const statement::ShowRetention&) { return ShowRetention(session); },
          [&](const statement::ShowCache&) { return ShowCache(session); },
          [&](const statement::DropCache& drop) { return DropCache(session, drop); },
          [&](const statement::ShowTables&) { return ShowTables(session); },
          [&](const statement::ShowModels&) { return ShowModels(session); },
          [&](const statement::ShowDefaultModels&) { return ShowDefaultModels(); },
          [&](const statement::ShowFunctions&) { return ShowFunctions(session); },
          [&](const statement::Describe& describe) { return Describe(session, describe); },
          [&](const statement::AddColumn& add) { return Done(AddColumn(session, add)); },
          [&](const statement::AddMetadata& add) { return Done(AddMetadata(session, add)); },
          [&](const statement::CreateTable& create) { return CreateTable(session, create); },
          [&](const statement::Insert& insert) { return InsertRows(session, insert); },
          [&](const statement::Delete& erase) { return DeleteRows(session, erase); },
          [&](const statement::Update& update) { return UpdateRows(session, update); },
          [&](const statement::SetTimeZone& set) { return Done(SetTimeZone(session, set.zone)); },
          [&](const statement::DropColumn& drop) { return Done(DropColumn(session, drop)); },
          [&](const statement::DropTable& drop) { return Done(DropTable(session, drop)); },
          [&](const auto& about_functions) {
            return Done(session.functions.Execute(about_functions));
          },
      },
      statement);
}

}  // namespace viva
