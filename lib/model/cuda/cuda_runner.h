#pragma once

#include <memory>

#include "model/image_runner.h"

namespace viva {

// Runs on GPU number `index`. To keep it busy, call from several threads: one's upload then
// overlaps with another's inference. A batch that does not fit in memory is halved, for later calls
// too. Planes on the device must be complete when Run is called, and are not read after it returns.
std::unique_ptr<ImageRunner> LoadOnCuda(const ImageRunner::Spec& spec, int index);

}  // namespace viva
