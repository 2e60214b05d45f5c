#pragma once

#include <memory>

#include "core/encoder.h"
#include "functions/models/model_library.h"

namespace viva {

// The encoder that `spec` loads, which is not loaded until a picture lacks its intermediate. It
// must not outlive the library.
std::shared_ptr<Encoder> MakeModelEncoder(const ModelLibrary& library, ModelEntry model,
                                          const ModelFunctionSpec& spec, Gpus gpus);

// The input, with its frames and clips encoded. It is for pictures that are in no table, whose
// intermediates are not stored.
absl::StatusOr<CallInput> WithIntermediates(CallInput input, Encoder& encoder);

}  // namespace viva
