#include "core/tracking.h"

#include "core/detection.h"

namespace viva {

const Type& SightingType() {
  static const Type kType = Type::Struct({{"track_id", Type::BigInt()},
                                          {"label", Type::Text()},
                                          {"detection", Type::Detection()},
                                          {"is_weak", Type::Boolean()},
                                          {"box", BoxStructType()},
                                          {"frame", Type::Image()},
                                          {"video", Type::Text()},
                                          {"time", Type::Double()},
                                          {"duration", Type::Double()},
                                          {"timestamp", Type::Timestamp()},
                                          {"elapsed", Type::Double()},
                                          {"until", Type::Double()},
                                          {"clock", Type::Double()},
                                          {"enters", Type::Boolean()}});
  return kType;
}

Type TrackJob::type() const {
  if (output == Output::kDetections) return Type::TrackedDetections();
  if (output != Output::kCrossings) return Type::List(SightingType());
  return Type::List(Type::Struct({{"track_id", Type::BigInt()},
                                  {"label", Type::Text()},
                                  {"direction", Type::Text()},
                                  {"time", Type::Double()},
                                  {"timestamp", Type::Timestamp()},
                                  {"frame", Type::Image()},
                                  {"box", BoxStructType()},
                                  {"score", Type::Double()},
                                  {"speed", Type::Double()}}));
}

}  // namespace viva
