#pragma once

#include <memory>
#include <string>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/function.h"
#include "core/mutex.h"
#include "store/catalog.h"

namespace viva {

class ChatClient;

// Keeps the functions that put questions to servers. All those of a model share its limits, over
// all queries. Thread-safe.
class ServerModels {
 public:
  // The function takes an IMAGE or a clip and a TEXT, and choices too unless it is for captions.
  // Nothing is sent, and neither acceptance nor a key is needed, until a call misses the cache.
  absl::StatusOr<std::shared_ptr<Function>> FunctionFor(const ModelEntry& model, bool for_clips,
                                                        bool for_captions);

 private:
  Mutex mutex_;
  absl::flat_hash_map<std::string, std::shared_ptr<ChatClient>> clients_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_map<std::tuple<std::string, std::string, bool, bool>, std::shared_ptr<Function>>
      functions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace viva
