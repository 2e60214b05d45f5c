#pragma once

#include "core/planes.h"
#include "media/ffmpeg.h"

namespace viva {

// Whether the transfer function is PQ or HLG.
inline bool IsHdr(AVColorTransferCharacteristic transfer) {
  return transfer == AVCOL_TRC_SMPTE2084 || transfer == AVCOL_TRC_ARIB_STD_B67;
}

// Gives a frame the HDR tags of its container, where its own stream leaves them open.
void InheritHdrTags(const AVCodecParameters& container, AVFrame& frame);

// Writes an HDR picture as sRGB into `gbrp`, which has its size and 8-bit planes. The curve is
// fixed, so a pixel's colour depends on no other pixel and on no metadata.
void ToneMap(const Planes& picture, AVColorTransferCharacteristic transfer,
             AVColorPrimaries primaries, AVFrame& gbrp);

}  // namespace viva
