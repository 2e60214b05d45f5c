#pragma once

#include <functional>
#include <memory>

#include "model/image_runner.h"

namespace viva {

// Runs on GPU number `index`. To keep it busy, call from several threads: one's upload then
// overlaps with another's inference. A batch that does not fit in memory is halved, for later calls
// too. Planes on a GPU must be on this one, and complete or queued on its default stream. They are
// not read after Run returns.
std::unique_ptr<ImageRunner> LoadOnCuda(const ImageRunner::Spec& spec, int index);

// Rows of RGB pixels at the size shown, in the memory of GPU number `index`. They are complete.
std::shared_ptr<std::uint8_t> ToRgbOnCuda(const Picture& picture, int index);

// Runs `body` while the context that LibTorch uses on that GPU is the thread's current one.
void WithCudaContext(int index, const std::function<void()>& body);

}  // namespace viva
