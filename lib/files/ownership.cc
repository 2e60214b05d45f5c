#include "files/ownership.h"

#include <fstream>

#include "core/status.h"
#include "files/growing_file.h"

namespace viva {
namespace {

namespace fs = std::filesystem;

fs::path MarkOf(const fs::path& recording) {
  return recording.parent_path() / ".viva" / (recording.filename() += ".owner");
}

fs::path Resolved(const fs::path& path) {
  std::error_code error;
  return fs::weakly_canonical(path, error);
}

// A mark is the owner's identity on one line, and then its path from the recording's folder.
Owner ReadMark(const fs::path& recording) {
  Owner owner;
  std::ifstream mark(MarkOf(recording));
  if (std::getline(mark, owner.identity) && std::getline(mark, owner.database, '\0'))
    owner.database = Resolved(Resolved(recording.parent_path()) / owner.database);
  return owner;
}

}  // namespace

absl::Status MarkOwned(const fs::path& recording, const Owner& owner) {
  const fs::path path =
      Resolved(owner.database).lexically_relative(Resolved(recording.parent_path()));
  RemoveMark(recording);
  ASSIGN_OR_RETURN(const auto mark, GrowingFile::Create(MarkOf(recording)));
  return mark->Append(absl::StrCat(owner.identity, "\n", path.native()));
}

void RemoveMark(const fs::path& recording) {
  std::error_code error;
  fs::remove(MarkOf(recording), error);
}

bool IsOwned(const fs::path& recording, const Owner& owner) {
  // Blanking a link would change its target.
  if (std::error_code error; fs::is_symlink(recording, error)) return false;
  const Owner marked = ReadMark(recording);
  if (marked.identity == owner.identity) return true;
  const fs::path database = owner.database;
  return !database.empty() &&
         (marked.database == Resolved(database) ||
          Resolved(recording.parent_path()) ==
              Resolved(database.parent_path()) / (database.filename() += "-recordings"));
}

bool IsOwnerless(const fs::path& recording) {
  std::error_code error;
  const Owner marked = ReadMark(recording);
  return marked.identity.empty() ||
         (!marked.database.empty() && !fs::exists(marked.database, error));
}

}  // namespace viva
