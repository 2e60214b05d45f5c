// `people` tracks the faces, embeds a few frames of each track, and aggregates all rows into a list
// of people, which it unnests. The frames are chosen in rounds: each is a function with OVER that
// sees the embeddings so far, and the later ones close in on where a track changes its person.

#include "core/tracking.h"
#include "plan/nodes.h"
#include "plan/planner.h"
#include "plan/table_functions/table_function.h"

namespace viva {
namespace {

constexpr int kEmbeddingRounds = 3;

absl::StatusOr<Query> ExpandPeople(const TableCall& call) {
  const auto builtin = [](std::string_view name, std::vector<Expr> args) {
    return Call(absl::StrCat(kSystemPrefix, name), std::move(args));
  };
  const auto over_faces = [&](const std::string& function, const std::vector<Expr>& own) {
    std::vector<Expr> args = {Col("frame"), Col("time"),   Col("duration"),
                              Col("found"), Col("tracks"), Col("embeddings")};
    AppendAll(args, own);
    AppendAll(args, call.options);
    return Call(function, std::move(args));
  };
  const auto carried_with = [](std::vector<Item> more) {
    more.insert(more.end(), {"video", "frame", "time", "duration", "found", "tracks", "corrected"});
    return more;
  };

  const Expr found = Call("packed faces", {Col("frame")});
  // The embeddings tell faces apart, so the tracker need not see, or store, what they look like.
  const Expr tracked =
      builtin(kTrack, {Call("face boxes", {found}), Lit(false).Named("look_between"),
                       Lit(false).Named("appearance")});
  const Expr named = builtin("face_detection", {Col("frame")});
  const Expr corrected =
      call.table.corrections.empty() ? Lit({}) : Case({{builtin("corrected", {named}), named}});
  Query rows = call.rows
                   .Select({"video", "frame", "time", "duration", found.As("found"),
                            Call("face track ids", {found, tracked}).As("tracks"),
                            corrected.As("corrected"), Lit({}).As("embeddings")})
                   .Subquery()
                   .Where(builtin("len", {Col("tracks")}) > 0);
  for (int round = 0; round < kEmbeddingRounds; ++round) {
    Expr chosen = over_faces("frames to embed", {Lit(round)}).Over({.by = {"video"}});
    // Only its embedding tells whether a correction has changed a face's label.
    if (round == 0) chosen = chosen || Col("corrected").IsNotNull();
    const Expr embeddings =
        Case({{Col("chosen"), Call("face embeddings", {Col("frame"), Col("found")})}},
             Col("embeddings"));
    rows = rows.Select(carried_with({"embeddings", chosen.As("chosen")}))
               .Select(carried_with({embeddings.As("embeddings")}));
  }

  const auto field = [](const char* name) { return Col("a person").Field(name).As(name); };
  return rows.Select({over_faces("people of", {Col("video"), Col("corrected")}).As("everyone")})
      .Unnest(Col("everyone"), "a person")
      .Select({field("person"), field("name"),
               builtin("crop", {field("frame"), field("box")}).As("face"), field("seconds"),
               field("windows")});
}

const bool kPeopleRegistered = RegisterTableFunction({"people", 0, "", "t", ExpandPeople});

}  // namespace
}  // namespace viva
