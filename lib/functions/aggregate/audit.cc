// `audit(matches, among, verdict)` estimates a model's precision and recall from a person's
// verdicts on the rows that AUDIT sampled.

#include <algorithm>
#include <array>
#include <cmath>

#include "functions/aggregate/accumulators.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "stats/binomial.h"
#include "viva/query.h"

namespace viva {
namespace {

// The sample from the rows that match, or from those that do not.
struct AuditStratum {
  // The estimated number of true hits among all rows of the stratum. NaN if none was judged.
  double Hits() const {
    return rows == 0 ? 0 : static_cast<double>(rows * yes) / static_cast<double>(yes + no);
  }

  // A row without a verdict counts as a miss in the low bound, and as a hit in the high one.
  Bounds BoundsOfHits(double confidence) const {
    const std::int64_t drawn = yes + no + unjudged;
    const auto all = static_cast<double>(rows);
    if (drawn == 0) return {0, all};
    return {
        std::max<double>(yes, std::floor(all * BinomialBounds(yes, drawn, confidence).low)),
        std::min<double>(rows - no,
                         std::ceil(all * BinomialBounds(yes + unjudged, drawn, confidence).high))};
  }

  std::int64_t rows = 0;
  std::int64_t yes = 0;
  std::int64_t no = 0;
  std::int64_t unjudged = 0;
};

struct AuditCounts {
  static constexpr bool kTakesNulls = true;

  void Add(std::span<const Column> args, std::size_t row) {
    if (args[0].IsNull(row) || args[1].IsNull(row)) return;
    AuditStratum& stratum = strata.at(args[0].IsTrue(row));
    stratum.rows = std::max(stratum.rows, args[1].data().ints[row]);
    ++(args[2].IsNull(row) ? stratum.unjudged : args[2].IsTrue(row) ? stratum.yes : stratum.no);
  }

  absl::StatusOr<Value> Finish() const {
    const auto& [others, matches] = strata;
    for (const AuditStratum& stratum : strata) {
      if (stratum.yes + stratum.no + stratum.unjudged > stratum.rows || stratum.rows > kMaxRows)
        return QueryError("audit takes each row of a sample once, with its own `among`");
    }
    // All three intervals derive from the two strata's, so by the union bound they hold jointly.
    const double each = (1 + confidence) / 2;
    const Bounds found = matches.BoundsOfHits(each);
    const Bounds missed = others.BoundsOfHits(each);
    const auto claimed = static_cast<double>(matches.rows);
    const auto known = [](double number) { return std::isnan(number) ? Value() : Value(number); };
    const auto share = [](double part, double whole, double otherwise) {
      return whole > 0 ? part / whole : otherwise;
    };
    const double total = matches.Hits() + others.Hits();
    return Value::Struct{.values = {known(matches.Hits() / claimed), share(found.low, claimed, 0),
                                    share(found.high, claimed, 1), known(matches.Hits() / total),
                                    share(found.low, found.low + missed.high, 0),
                                    share(found.high, found.high + missed.low, 1), known(total),
                                    found.low + missed.low, found.high + missed.high, matches.rows,
                                    matches.yes + matches.no + others.yes + others.no}};
  }

  static constexpr std::int64_t kMaxRows = std::int64_t{1} << 40;

  double confidence = 0;
  std::array<AuditStratum, 2> strata{};
};

}  // namespace

void AddAudit(Registry& registry) {
  registry["audit"] = [](CallSite site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(const Value given,
                     TakeOption(site, "confidence", Type::Double(), kDefaultConfidence));
    const double confidence = given.As<double>();
    if (!(confidence > 0 && confidence < 1))
      return QueryError("a confidence lies between 0 and 1, not at ", confidence);
    return Aggregate(3, 3, [&](const CallSite& checked) -> absl::StatusOr<BoundExpr> {
      ASSIGN_OR_RETURN(
          ExprList args,
          CoerceArguments(checked, 3, {Type::Boolean(), Type::BigInt(), Type::Boolean()}));
      args.push_back(ConstantExpr(Type::Double(), confidence));
      std::vector<Field> fields;
      for (const char* name : {"precision", "recall", "total"}) {
        for (const char* suffix : {"", "_low", "_high"})
          fields.push_back({absl::StrCat(name, suffix), Type::Double()});
      }
      fields.insert(fields.end(), {{"matches", Type::BigInt()}, {"judged", Type::BigInt()}});
      return AggregateOf(Type::Struct(std::move(fields)), args, AuditCounts{confidence});
    })(site);
  };
}

}  // namespace viva
