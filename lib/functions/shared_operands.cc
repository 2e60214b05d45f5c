#include "functions/shared_operands.h"

#include <algorithm>

#include "core/status.h"
#include "core/values.h"
#include "functions/builtins.h"

namespace viva {
namespace {

// A large operand becomes the one element of a list, and the function a lambda over that.
absl::StatusOr<ExprPtr> BindSharing(const Binding& bind, CallSite site) {
  const auto large = std::ranges::find_if(site.args, IsTooLargeToRepeat);
  if (large == site.args.end()) return bind(site);
  ASSIGN_OR_RETURN(const ExprPtr list, Apply("list_value", {*large}));
  ASSIGN_OR_RETURN(const ExprPtr results, EachExpr(list, "x", [&](const ExprPtr& element) {
                     *large = element;
                     return BindSharing(bind, site);
                   }));
  return Apply("[]", {results, ConstantExpr(Type::BigInt(), 1)});
}

}  // namespace

bool IsTooLargeToRepeat(const ExprPtr& operand) {
  constexpr std::size_t kMaxRepeatedNodes = 200;
  return operand->node_count > kMaxRepeatedNodes && !HoldsMedia(operand->type);
}

Binding SharingOperands(Binding bind) {
  return [bind = std::move(bind)](const CallSite& site) { return BindSharing(bind, site); };
}

}  // namespace viva
