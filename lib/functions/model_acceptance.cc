#include "functions/model_acceptance.h"

#include <fstream>
#include <mutex>
#include <set>

#include "core/cache_folder.h"
#include "core/digest.h"

namespace viva {
namespace {

std::mutex accepted_mutex;
std::set<std::filesystem::path> accepted_here;

// An empty file, which exists if the model is accepted.
std::filesystem::path AcceptanceOf(const ModelEntry& model) {
  return CacheFolder() / "accepted" / Hasher().Add(model.source).Add(model.version).FinishHex();
}

}  // namespace

bool IsAccepted(const ModelEntry& model) {
  // Only this user's own exports lie in the cache, and the hub's models are exported into it.
  if (model.source.starts_with("hf://") ||
      std::filesystem::path(model.source).lexically_normal().parent_path() ==
          CacheFolder() / "models")
    return true;
  const std::scoped_lock lock(accepted_mutex);
  std::error_code error;
  return accepted_here.contains(AcceptanceOf(model)) || exists(AcceptanceOf(model), error);
}

void AcceptForThisProcess(const ModelEntry& model) {
  const std::scoped_lock lock(accepted_mutex);
  accepted_here.insert(AcceptanceOf(model));
}

void Accept(const ModelEntry& model) {
  if (IsAccepted(model)) return;
  std::error_code error;
  create_directories(AcceptanceOf(model).parent_path(), error);
  if (!std::ofstream(AcceptanceOf(model))) AcceptForThisProcess(model);
}

}  // namespace viva
