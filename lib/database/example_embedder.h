#pragma once

#include "exec/operator.h"
#include "functions/models.h"

namespace viva {

// Embeds one statement's examples, each once, through the cache. Its calls count in `context`.
ExampleEmbedder MakeExampleEmbedder(const QueryContext& context);

}  // namespace viva
