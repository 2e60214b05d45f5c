#pragma once

#include <string_view>
#include <vector>

#include "functions/models/model_task.h"

namespace viva {

// The detection task or the classification task. Both map an image to DETECTIONS.
ModelTask ImageModelTask(std::string_view name, std::string_view builtin,
                         std::vector<ModelSource> default_models);

}  // namespace viva
