#include "receipts/verify.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/times.h"
#include "core/values.h"
#include "engine/snapshot.h"
#include "functions/models/detector_defaults.h"
#include "optimizer/plan_choice.h"
#include "plan/nodes.h"
#include "receipts/rerun.h"
#include "sql/parser.h"
#include "sql/rewriting.h"
#include "store/chain.h"

namespace viva {
namespace {

// What a receipt says.
struct Attestation {
  struct Video {
    std::int64_t id;
    std::string source;
    std::string hash;
  };
  struct Function {
    std::string name;
    std::string version;
    std::string call;
    std::int64_t results;
    std::string hash;
  };

  Query query;
  absl::TimeZone zone;
  std::int64_t version;
  std::string chain;
  std::int64_t fragment;
  std::vector<std::string> hints;
  std::string kind;
  std::string sentence;
  std::string rows_hash;
  std::vector<std::string> columns;
  std::size_t rows;
  std::string canonical;  // As WasIssued takes it.
  bool is_of_format1 = false;
  std::vector<Video> videos{};
  std::vector<Function> functions{};
};

absl::StatusOr<Attestation> ParseReceipt(std::string_view text) {
  const nlohmann::json json = nlohmann::json::parse(text);
  if (json.at("viva_receipt") != kReceiptFormat)
    return QueryError("it has format ", json["viva_receipt"].dump(), ", and this release reads ",
                      kReceiptFormat);
  ASSIGN_OR_RETURN(const Query query, ParseSelect(json.at("query").get<std::string>()));
  ASSIGN_OR_RETURN(const absl::TimeZone zone,
                   FindTimeZone(json.at("time_zone").get<std::string>()));
  Attestation claim{query, zone};
  json.at("catalog").at("version").get_to(claim.version);
  json.at("catalog").at("chain").get_to(claim.chain);
  json.at("catalog").at("fragment").get_to(claim.fragment);
  claim.is_of_format1 = json.at("catalog").value("format", 1) == 1;
  json.at("hints").get_to(claim.hints);
  json.at("guarantee").at("kind").get_to(claim.kind);
  json.at("guarantee").at("sentence").get_to(claim.sentence);
  json.at("result").at("sha256").get_to(claim.rows_hash);
  json.at("result").at("columns").get_to(claim.columns);
  json.at("result").at("rows").get_to(claim.rows);
  claim.canonical = json.dump();
  for (const nlohmann::json& video : json.at("videos"))
    claim.videos.push_back({video.at("id"), video.at("source"), video.at("sha256")});
  for (const nlohmann::json& function : json.at("functions")) {
    claim.functions.push_back({function.at("name"), function.at("version"), "",
                               function.at("results"), function.at("sha256")});
    if (!absl::HexStringToBytes(function.at("call").get<std::string>(),
                                &claim.functions.back().call))
      return QueryError("a call is not in hex");
  }
  return claim;
}

// Why running the query again may give another answer with nothing amiss, or "".
std::string_view WhyItMayVary(const Query& query, const QueryPlan& plan, bool has_hints) {
  std::string_view reason = has_hints ? "a hint yields to results that have been cached since" : "";
  const auto find_now = [&](const ExprNode& expr) {
    if (expr.kind == ExprNode::Kind::kCall &&
        absl::EqualsIgnoreCase(absl::StripPrefix(expr.name, kSystemPrefix), "now"))
      reason = "it reads the clock";
    return false;
  };
  Rewrite(query, {.expr = find_now}).IgnoreError();
  ForEachNode(plan, [&](const Plan& part) {
    const auto* scan = std::get_if<node::Scan>(&part.node);
    if (scan && scan->search && scan->search->kind == node::Search::Kind::kLimit)
      reason = "a LIMIT with no ORDER BY takes any rows";
  });
  return reason;
}

class Verifier {
 public:
  Verifier(Session& session, const Attestation& claim, std::size_t sample)
      : session_(session), claim_(claim), sample_(sample) {}

  absl::StatusOr<Verification> Run() && {
    RETURN_IF_ERROR(session_.store().results.Commit());
    RETURN_IF_ERROR(CheckChain());
    const absl::Status planned = Replan();
    if (!planned.ok()) {
      RETURN_IF_ERROR(
          Note(report_.differences, "the query cannot be asked of its version: ", planned));
      return std::move(report_);
    }
    RETURN_IF_ERROR(CheckVideos());
    for (const Attestation::Function& function : claim_.functions)
      RETURN_IF_ERROR(CheckFunction(function));
    for (const auto& [name, key] : CallsOf(plan_)) {
      if (std::ranges::count(claim_.functions, key.digest, &Attestation::Function::call) == 0)
        report_.differences.push_back(
            absl::StrCat("the query calls ", name, ", which the receipt leaves out"));
    }
    const bool was_issued = WasIssued(claim_.canonical, session_.store().results);
    ASSIGN_OR_RETURN(const Answer answer, CheckRows());
    report_.is_conclusive = answer == Answer::kReproduced
                                ? was_issued || !has_other_results_
                                : answer == Answer::kMayVary && was_issued && has_all_results_;
    if (!report_.is_conclusive && !was_issued)
      report_.unchecked.emplace_back(
          "that this database issued the receipt: it has no record of it");
    return std::move(report_);
  }

 private:
  enum class Answer : std::uint8_t { kReproduced, kMayVary, kUnchecked };

  // Adds an error to a list of findings, unless it is a stop, which is returned.
  static absl::Status Note(std::vector<std::string>& list, std::string_view what,
                           const absl::Status& error) {
    if (error.code() == kStopped) return error;
    list.push_back(absl::StrCat(what, error.message()));
    return absl::OkStatus();
  }

  absl::Status CheckChain() {
    const Chain chain(*session_.store().file);
    ASSIGN_OR_RETURN(report_.differences, chain.FindBreaks(claim_.version));
    ASSIGN_OR_RETURN(const std::optional<Chain::Version> version, chain.Find(claim_.version));
    if (absl::BytesToHexString(version ? version->hash : "") != claim_.chain)
      report_.differences.push_back(absl::StrCat(
          "catalog version ", claim_.version, version ? " has another hash" : " is not there",
          ", so this is another database, or its history has been rewritten"));
    if (report_.differences.empty())
      report_.checked.push_back(
          absl::StrCat("the catalog's chain, up to version ", claim_.version));
    return absl::OkStatus();
  }

  absl::Status Replan() {
    ASSIGN_OR_RETURN(Catalog then, session_.store().catalog.At(claim_.version, claim_.fragment));
    then.pins_functions = true;
    for (Table& table : then.tables) table.indexes.clear();
    // A built-in gets its model with its first query, and so in a later version.
    ASSIGN_OR_RETURN(const std::vector<ModelEntry> every_model,
                     session_.store().catalog.EveryModel());
    for (const ModelEntry& model : every_model) {
      if (FindNamed(ModelBuiltins(), model.name) && !FindNamed(then.models, model.name) &&
          std::ranges::count(claim_.functions, model.version, &Attestation::Function::version) > 0)
        then.models.push_back(model);
    }
    // A database of format 1 that is opened read-only has defaults which its catalog lacks.
    for (ModelEntry& model : then.models) {
      if (!claim_.is_of_format1 && LacksDetectorDefaults(model))
        model.detector = InferDetectorDefaults(model);
    }
    QueryNode exact = NodeOf(claim_.query);
    exact.settings.Adopt({.hints = claim_.hints});
    ASSIGN_OR_RETURN(const Snapshot snapshot,
                     TakeSnapshot(session_, MakeQuery(std::move(exact)),
                                  std::make_shared<const Catalog>(std::move(then))));
    catalog_ = snapshot.catalog;
    QueryContext context = session_.ContextFor(catalog_, &scratch_);
    ASSIGN_OR_RETURN(ChosenPlan chosen,
                     ChoosePlan(session_, context, snapshot.query, {.hints = HintUse::kNamed}));
    plan_ = std::move(chosen.plan);
    return absl::OkStatus();
  }

  absl::Status CheckVideos() {
    const std::size_t before = report_.differences.size();
    for (const auto& [id, source, hash] : claim_.videos) {
      const Video* video = catalog_->FindVideo(id);
      // A recording moves with its database.
      if (!video || (!video->recording && ToUtf8(video->source) != source)) {
        report_.differences.push_back(absl::StrCat("the catalog does not have the video ", source));
        continue;
      }
      videos_.push_back(video);
      segments_.insert(video->segment.id);
      const absl::StatusOr<std::string> now = HashVideo(*video, session_);
      if (!now.ok()) RETURN_IF_ERROR(Note(report_.differences, "", now.status()));
      if (now.ok() && *now != hash)
        report_.differences.push_back(absl::StrCat("the bytes of ", source, " have changed"));
    }
    if (report_.differences.size() == before)
      report_.checked.push_back(absl::StrCat("every byte of ", videos_.size(),
                                             videos_.size() == 1 ? " video" : " videos"));
    return absl::OkStatus();
  }

  std::string Describe(const std::vector<StoredResults::Place>& places) const {
    const auto video = std::ranges::find(videos_, places[0].segment,
                                         [](const Video* one) { return one->segment.id; });
    return absl::StrCat(
        video == videos_.end()
            ? "for a value"
            : absl::StrCat("at frame ", places[0].frame, " of ", (*video)->source),
        places.size() > 1 ? absl::StrCat(", and at ", places.size() - 1, " more") : "");
  }

  absl::Status CheckFunction(const Attestation::Function& function) {
    const std::string& name = function.name;
    const std::vector<Provenance::Call> calls = CallsOf(plan_);
    const auto call = std::ranges::find(calls, function.call,
                                        [](const Provenance::Call& one) { return one.key.digest; });
    if (call == calls.end() || call->key.version != function.version) {
      // A general hint that came to decide no row is not among those of the answer.
      const bool is_replaced = std::ranges::any_of(calls, [&](const Provenance::Call& one) {
        return one.name == name && one.key.version != function.version;
      });
      (is_replaced ? report_.differences : report_.unchecked)
          .push_back(absl::StrCat("version ", function.version, " of ", name,
                                  is_replaced ? " is not the one that the catalog has"
                                              : ": the answer does not depend on it"));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const StoredResults::Findings stored,
                     StoredResults(session_, call->key, segments_).Check(function.hash, sample_));
    if (!stored.changed.empty()) {
      report_.differences.push_back(
          absl::StrCat("the stored result of ", name, " has changed ", Describe(stored.changed)));
    } else if (stored.missing > 0 || stored.count != function.results) {
      has_all_results_ = false;
      has_other_results_ |= stored.count > 0;
      report_.unchecked.push_back(absl::StrCat("the stored results of ", name,
                                               ": the cache no longer has just those ",
                                               function.results));
    } else if (stored.hash != function.hash) {
      report_.differences.push_back(
          absl::StrCat("the stored results of ", name, " do not have the receipt's hash"));
    } else {
      report_.checked.push_back(absl::StrCat(stored.count, " stored results of ", name));
    }
    if (sample_ == 0) return absl::OkStatus();

    const absl::StatusOr<Rerun> rerun =
        RunAgain(session_, catalog_, plan_, call->key, videos_, stored.some);
    const std::string what = absl::StrCat("running ", name, " again");
    if (!rerun.ok()) return Note(report_.unchecked, what + ": ", rerun.status());
    if (!rerun->differing.empty()) {
      report_.differences.push_back(
          absl::StrCat(what, " gives another result ", Describe(rerun->differing)));
    } else if (rerun->compared == 0) {
      report_.unchecked.push_back(what + ": it met no stored result to compare with");
    } else {
      report_.checked.push_back(absl::StrCat(what, ", for ", rerun->compared, " of its results"));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Answer> CheckRows() {
    if (!std::ranges::equal(plan_.root.columns, claim_.columns, {},
                            [](const Field& column) { return ToUtf8(column.name); }))
      report_.differences.emplace_back("the query gives other columns");
    // What the receipt says of its guarantee must not decide how much is checked.
    const bool claims_exactness = claim_.kind == "exact" || claim_.kind == "hinted";
    if (IsApproximate(NodeOf(claim_.query).settings) && !claims_exactness) {
      report_.unchecked.emplace_back(
          "the result's hash: a sampled answer depends on what was cached at the time");
      return Answer::kMayVary;
    }
    QueryContext context = session_.ContextFor(catalog_, &scratch_);
    Hasher hash;
    std::size_t rows = 0;
    const absl::Status status = Execute(plan_, context, [&](const Batch& batch) {
      HashRows(batch, hash);
      rows += batch.size;
      return absl::OkStatus();
    });
    if (!status.ok()) {
      RETURN_IF_ERROR(Note(report_.unchecked, "the result's hash: ", status));
      return Answer::kUnchecked;
    }
    CheckGuarantee(context.metrics->guarantee(), claims_exactness);
    for (const std::int64_t id : context.metrics->findings().videos) {
      if (claim_.hints.empty() &&
          std::ranges::count(claim_.videos, id, &Attestation::Video::id) == 0 &&
          WhyItMayVary(claim_.query, plan_, false).empty() && !StopsEarly())
        report_.differences.push_back(absl::StrCat(
            "the query reads ", catalog_->FindVideo(id)->source, ", which the receipt leaves out"));
    }
    const std::string_view excuse = claim_.kind == "best-effort"
                                        ? "calls that failed then have been tried again"
                                        : WhyItMayVary(claim_.query, plan_, !claim_.hints.empty());
    if (hash.FinishHex() == claim_.rows_hash && rows == claim_.rows) {
      report_.checked.emplace_back("the result, by running the query again on the stored results");
      return Answer::kReproduced;
    }
    if (excuse.empty()) {
      report_.differences.emplace_back("running the query again gives another result");
    } else {
      report_.unchecked.push_back(
          absl::StrCat("the result's hash: it comes out otherwise now, but ", excuse));
    }
    return Answer::kMayVary;
  }

  void CheckGuarantee(const GuaranteeParts& guarantee, bool claims_exactness) {
    const bool is_exact =
        guarantee.claim.kind == Claim::Kind::kExact && !guarantee.has_damaged_video;
    const std::string_view opening = claim_.kind == "exact"    ? "Exact: "
                                     : claim_.kind == "hinted" ? "Hinted: "
                                                               : "Best effort: ";
    if ((claims_exactness && !is_exact) || !claim_.sentence.starts_with(opening) ||
        (claims_exactness && (claim_.kind == "hinted") == claim_.hints.empty()))
      report_.differences.emplace_back(
          "the query does not give the guarantee that the receipt states");
  }

  // Whether the plan has a LIMIT, so that which videos it reads depends on timing.
  bool StopsEarly() const {
    bool stops = false;
    ForEachNode(plan_,
                [&](const Plan& part) { stops |= std::holds_alternative<node::Limit>(part.node); });
    return stops;
  }

  Session& session_;
  const Attestation& claim_;
  const std::size_t sample_;
  Store scratch_{session_.store().file, session_.store().side_files, ResultCache::Mode::kScratch};
  std::shared_ptr<const Catalog> catalog_;
  QueryPlan plan_;
  std::vector<const Video*> videos_;
  std::set<std::int64_t> segments_ = {0};
  bool has_all_results_ = true;
  // The cache has results that are not the receipt's, and the query would run again on those.
  bool has_other_results_ = false;
  Verification report_;
};

}  // namespace

absl::StatusOr<Verification> Verify(Session& session, std::string_view receipt,
                                    std::int64_t sample) {
  if (sample < 0) return QueryError("a sample takes 0 frames or more, not ", sample);
  const auto claim = Catching(kQueryError, [&] { return ParseReceipt(receipt); });
  RETURN_IF_ERROR(Prefixed(claim.status(), "cannot read the receipt: "));
  session.UseZone(claim->zone);
  return Verifier(session, *claim, sample).Run();
}

}  // namespace viva
