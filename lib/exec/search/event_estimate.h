#pragma once

#include "exec/operator.h"

namespace viva {

// For an Estimate whose first node finds crossings or visits.
OperatorPtr MakeEventEstimate(const node::Estimate& estimate, const Plan& plan,
                              QueryContext& context);

}  // namespace viva
