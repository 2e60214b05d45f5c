#include "vision/shots/texture.h"

namespace viva {

Texture Texture::Of(const Miniature& /*picture*/) { return {}; }

int UnexplainedChange(const Texture& /*before*/, const Texture& /*now*/) { return 0; }

}  // namespace viva
