// The plan verifier, on plans that a faulty rule has broken.

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <functional>
#include <string>

#include "functions/builtins.h"
#include "plan/planner.h"
#include "sql/parser.h"

namespace viva {
namespace {

// A release build verifies plans only if asked to. This asks for every test of the program.
[[maybe_unused]] const int kVerifiesPlans = setenv("VIVA_VERIFY_PLANS", "1", 1);

// Plans Sort(Evaluate(Read)), with a last rule that applies `damage` to the Sort node. Returns the
// planner's message.
std::string ErrorAfter(const std::function<void(Plan&)>& damage) {
  const Catalog catalog{
      .tables = {{.name = "r", .fields = {{"a", Type::BigInt()}, {"b", Type::Text()}}}}};
  const auto apply = [&](const RuleContext&, QueryPlan& plan) {
    Plan* sort = &plan.root;
    while (!sort->Is<node::Sort>()) sort = &sort->inputs.at(0);
    damage(*sort);
    return absl::OkStatus();
  };
  const Query query = ParseSelect("SELECT a, b FROM r WHERE a > 1 ORDER BY b").value();
  const auto plan = PlanQuery(query, catalog, {.registry = Builtins()},
                              {.extra_rules = {{.name = "faulty", .apply = apply}}});
  return std::string(plan.status().message());
}

node::Evaluate& EvaluateBelow(Plan& sort) { return std::get<node::Evaluate>(sort.inputs[0].node); }

TEST_CASE("The verifier names the rule that broke a plan, and the fault") {
  const std::string invalid = "the plan is invalid after the rule faulty: ";
  CHECK(ErrorAfter([](Plan&) {}).empty());
  CHECK(ErrorAfter([](Plan& sort) { std::get<node::Sort>(sort.node).keys[0].slot = 7; }) ==
        invalid + "no sort key 7");
  CHECK(ErrorAfter([](Plan& sort) { sort.inputs.clear(); }) ==
        invalid + "a node has the wrong inputs");
  CHECK(ErrorAfter([](Plan& sort) { sort.columns.push_back({"c", Type::Text()}); }) ==
        invalid + "a node gives 2 of 3 columns");
  CHECK(ErrorAfter([](Plan& sort) {
          EvaluateBelow(sort).outputs[0] = InputExpr(7, {"a", Type::BigInt()});
        }) == invalid + "slot 7 holds no BIGINT");
  CHECK(ErrorAfter([](Plan& sort) {
          EvaluateBelow(sort).outputs[0] = InputExpr(1, {"a", Type::BigInt()});
        }) == invalid + "slot 1 holds no BIGINT");
  CHECK(ErrorAfter([](Plan& sort) {
          EvaluateBelow(sort).filter = InputExpr(0, {"a", Type::BigInt()});
        }) == invalid + "a filter is no BOOLEAN");
}

}  // namespace
}  // namespace viva
