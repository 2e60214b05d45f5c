#include "functions/models/model_acceptance.h"

#include <fstream>
#include <set>

#include "core/cache_folder.h"
#include "core/digest.h"
#include "core/mutex.h"
#include "functions/models/servers/chat_server.h"

namespace viva {
namespace {

Mutex accepted_mutex;
std::set<std::filesystem::path> accepted_here ABSL_GUARDED_BY(accepted_mutex);

// An empty file, which exists if the model is accepted.
std::filesystem::path AcceptanceOf(const ModelEntry& model) {
  Hasher hasher;
  hasher.Add(model.source).Add(model.version);
  // An edited database can pair any version with any address or variable.
  if (IsServerSource(model.source)) {
    const ChatServer server = ChatServerOf(model).value_or(ChatServer());
    hasher.Add(server.base_url).Add(server.key_env);
  }
  return CacheFolder() / "accepted" / hasher.FinishHex();
}

}  // namespace

bool IsAccepted(const ModelEntry& model) {
  // Only this user's own exports lie in the cache, and the hub's models are exported into it.
  if (model.source.starts_with("hf://") ||
      (!IsServerSource(model.source) &&
       std::filesystem::path(model.source).lexically_normal().parent_path() ==
           CacheFolder() / "models"))
    return true;
  const MutexLock lock(accepted_mutex);
  std::error_code error;
  return accepted_here.contains(AcceptanceOf(model)) || exists(AcceptanceOf(model), error);
}

void AcceptForThisProcess(const ModelEntry& model) {
  const MutexLock lock(accepted_mutex);
  accepted_here.insert(AcceptanceOf(model));
}

void Accept(const ModelEntry& model) {
  if (IsAccepted(model)) return;
  std::error_code error;
  create_directories(AcceptanceOf(model).parent_path(), error);
  if (!std::ofstream(AcceptanceOf(model))) AcceptForThisProcess(model);
}

}  // namespace viva
