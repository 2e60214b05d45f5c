#include "receipts/rerun.h"

#include <algorithm>
#include <cmath>

#include "core/values.h"
#include "optimizer/samples.h"
#include "plan/columns.h"
#include "plan/join_probes.h"
#include "plan/nodes.h"

namespace viva {
namespace {

constexpr double kTolerance = 0.01;

bool AreClose(double a, double b) {
  return a == b || (std::isnan(a) && std::isnan(b)) ||
         std::abs(a - b) <= kTolerance * std::max(1.0, std::abs(a));
}

// A detection may be missing if it only just made the least score that a model keeps.
bool Agree(const Value& a, const Value& b, double floor) {
  if (a.variant().index() != b.variant().index()) return false;
  if (a.Is<double>()) return AreClose(a.As<double>(), b.As<double>());
  if (a.Is<Value::Vector>())
    return std::ranges::equal(a.As<Value::Vector>(), b.As<Value::Vector>(), AreClose);
  const auto agree = [&](const Value& x, const Value& y) { return Agree(x, y, floor); };
  if (a.Is<Value::Struct>())
    return std::ranges::equal(a.As<Value::Struct>().values, b.As<Value::Struct>().values, agree);
  if (a.Is<Detection>()) {
    const Detection& x = a.As<Detection>();
    const Detection& y = b.As<Detection>();
    return x.label == y.label && AreClose(x.score, y.score) && AreClose(x.box.x1, y.box.x1) &&
           AreClose(x.box.y1, y.box.y1) && AreClose(x.box.x2, y.box.x2) &&
           AreClose(x.box.y2, y.box.y2);
  }
  if (!a.Is<Value::List>()) return a == b;
  const auto covers = [&](const Value& whole, const Value& part) {
    return std::ranges::all_of(part.As<Value::List>(), [&](const Value& x) {
      return x.Is<Detection>() &&
             (x.As<Detection>().score < floor + kTolerance ||
              std::ranges::any_of(
                  whole.As<Value::List>(), [&](const Value& y) { return agree(x, y); }));
    });
  };
  return std::ranges::equal(a.As<Value::List>(), b.As<Value::List>(), agree) ||
         (floor > 0 && covers(a, b) && covers(b, a));
}

// The call over the columns of a scan, or null if it reads what only its own plan makes.
ExprPtr OverScan(const ExprPtr& call, const Table* scanned) {
  const std::vector<Field> columns = FrameColumns(scanned ? *scanned : Table());
  bool fits = !HasJoinProbe(call);
  const ExprPtr moved = Rewrite(call, [&](const ExprPtr& expr) -> ExprPtr {
    if (expr->kind != BoundExpr::Kind::kInput) return nullptr;
    if (expr->type == Type::Image()) return InputExpr(kFrameSlot, columns[kFrameSlot]);
    fits &= scanned && expr->slot < columns.size();
    return expr;
  });
  return fits ? moved : nullptr;
}

struct CallToRepeat {
  ExprPtr call;
  const Table* table = nullptr;  // Null if any table will do.
};

CallToRepeat FindCall(const QueryPlan& plan, const CallKey& key) {
  CallToRepeat found;
  ForEachNode(plan, [&](const Plan& part) {
    const auto* evaluate = std::get_if<node::Evaluate>(&part.node);
    if (!evaluate) return;
    const auto* scan = std::get_if<node::Scan>(&part.inputs[0].node);
    for (const ExprPtr& call : AllCallsIn(*evaluate)) {
      if (!found.call && CallKey(*call).digest == key.digest)
        found = {OverScan(call, scan ? scan->table : nullptr), scan ? scan->table : nullptr};
    }
  });
  return found;
}

// The frames at those places. Results on sound lie 25 to a second, and those by value at no frame.
std::map<const Table*, std::set<std::int64_t>> FramesNear(
    const std::vector<StoredResults::Place>& places, const CallToRepeat& found,
    const Catalog& catalog, const std::vector<const Video*>& videos) {
  const bool is_sound = std::ranges::count(found.call->args, Type::Audio(), &BoundExpr::type) > 0;
  std::map<const Table*, std::set<std::int64_t>> frames;
  for (const auto [segment, place] : places) {
    for (const Video* video : videos) {
      const Table& table = catalog.TableOf(*video);
      if ((segment != 0 && video->segment.id != segment) ||
          (found.table && found.table->id != table.id))
        continue;
      const std::int64_t count = video->segment.frames;
      const std::int64_t frame =
          is_sound
              ? std::llround(place / 25.0 * static_cast<double>(count) / video->segment.duration)
              : place;
      frames[&table].insert(ToHandle({video->id, frame % count}));
      break;
    }
  }
  return frames;
}

}  // namespace

absl::StatusOr<Rerun> RunAgain(Session& session, const std::shared_ptr<const Catalog>& catalog,
                               const QueryPlan& plan, const CallKey& call,
                               const std::vector<const Video*>& videos,
                               const std::vector<StoredResults::Place>& places) {
  const CallToRepeat found = FindCall(plan, call);
  if (!found.call) return QueryError("its arguments are made by other steps of the query");
  if (found.call->function->signature().service)
    return QueryError("it asks a service, whose answers may vary and cost money");
  Store blank(session.store().file, session.store().side_files, ResultCache::Mode::kBlank);
  QueryContext context = session.ContextFor(catalog, &blank);
  std::set<std::int64_t> segments = {0};
  for (const auto& [table, frames] : FramesNear(places, found, *catalog, videos)) {
    for (const std::int64_t frame : frames)
      segments.insert(catalog->FindVideo(FromHandle(frame).video_id)->segment.id);
    RETURN_IF_ERROR(RunOver(*table, {.outputs = {found.call}},
                            FrameList(frames.begin(), frames.end()), context,
                            [](const Batch&) { return absl::OkStatus(); }));
  }

  const auto model = std::ranges::find(catalog->models, call.version, &ModelEntry::version);
  const double floor = model == catalog->models.end() ? 0 : model->score_floor;
  Rerun rerun;
  const auto compare = [&](std::int64_t segment, std::uint32_t number, const Chunk& stored) {
    ASSIGN_OR_RETURN(const ResultCache::Found fresh, blank.results.Read(call, segment, number, {}));
    const Chunk& again = fresh.chunk;
    for (std::size_t i = 0; i < again.frames.size(); ++i) {
      const auto same = stored.Find(again.frames[i], again.hashes.empty() ? 0 : again.hashes[i], 0);
      rerun.compared += same.has_value();
      if (same && !Agree(stored.values.Get(*same), again.values.Get(i), floor))
        rerun.differing.push_back({segment, again.frames[i]});
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(StoredResults(session, call, segments).ForEachChunk(call, compare));
  return rerun;
}

}  // namespace viva
