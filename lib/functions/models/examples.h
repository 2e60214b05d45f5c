#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "functions/models/models.h"

// An example is a constant that rows are compared with: a sentence, pixels, a frame, or a window of
// any file. It is embedded once, as the query is bound.

namespace viva {

// None if the expression is no such constant. The name of a picture or a video gives a window that
// covers the whole file.
std::optional<Value> AsExample(const ExprPtr& expr);

// Equal for equal examples.
std::string IdOfExample(const Value& example);

// The one input that an embedder of this example reads: TEXT or an IMAGE.
ExprPtr StandInFor(const Value& example);

// Where the context runs nothing, it is one vector that differs from example to example.
absl::StatusOr<Example> EmbedExample(const ExprPtr& embedder, const Value& example,
                                     const ModelContext& context);

// A constant that plans show as the example.
ExprPtr ExampleExpr(const Value::Vector& vector, const Value& example);

}  // namespace viva
