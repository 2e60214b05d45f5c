#pragma once

#include <memory>

#include "viva/remote.h"

namespace viva {

// Reads http:// and https://, and keeps its connections open. It lists nothing.
std::unique_ptr<RemoteFiles> MakeHttpFiles(double timeout_seconds);

}  // namespace viva
