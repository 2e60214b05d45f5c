#include "statements/statements.h"

#include <cstdlib>
#include <map>

#include "absl/cleanup/cleanup.h"
#include "core/cache_folder.h"
#include "engine/result_data.h"
#include "files/growing_file.h"
#include "files/url.h"
#include "media/live/recording.h"

namespace viva {
namespace {

absl::StatusOr<std::filesystem::path> CheckBackupPath(const std::string& given) {
  if (given.empty() || absl::StrContains(given, '\0') || IsUrl(given))
    return QueryError("a backup goes to the path of a new file, not to '", Clean(given).name, "'");
  const auto home = given.starts_with("~/") ? PathFrom("HOME") : std::nullopt;
  std::filesystem::path path =
      absolute(home ? *home / given.substr(2) : std::filesystem::path(given));
  for (const char* ending : {"", "-wal", "-recordings", "-files"}) {
    std::error_code error;
    if (const std::string taken = path.native() + ending;
        exists(std::filesystem::symlink_status(taken, error)))
      return StorageError("cannot back up to ", path.native(), ": ", taken,
                          " exists, and a backup replaces nothing");
  }
  return path;
}

// Copies a snapshot of the database, and returns the fragments that each recording had in it.
absl::StatusOr<std::map<std::string, Fragments>> CopyDatabase(Store& store,
                                                              const std::filesystem::path& path) {
  // A connection of its own keeps the copy from blocking other statements.
  ASSIGN_OR_RETURN(const std::unique_ptr<Sqlite> reader, store.file->OpenReader());
  Sqlite& source = reader ? *reader : *store.file;
  ASSIGN_OR_RETURN(const std::unique_ptr<Sqlite> copy, Sqlite::Open(path, Sqlite::Mode::kWritable));
  RETURN_IF_ERROR(copy->Run("PRAGMA journal_mode = OFF"));
  std::map<std::string, Fragments> recordings;
  RETURN_IF_ERROR(source.Transact(Sqlite::Access::kRead, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<Table> history,
                     CatalogStore(source, store.side_files->home()).History());
    for (const Table& table : history) {
      for (const Video& video : table.videos) {
        if (!video.recording || recordings.contains(video.source)) continue;
        ASSIGN_OR_RETURN(Fragments fragments, FragmentStore(source).All(video.segment.id));
        for (Fragment& fragment : fragments) fragment.index = {};
        if (!fragments.empty()) recordings[video.source] = std::move(fragments);
      }
    }
    return source.CopyTo(*copy);
  }));
  return recordings;
}

}  // namespace

// The backup is assembled in a hidden folder, so that the path has a whole backup or none.
absl::StatusOr<Result> Backup(Session& session, const std::string& target) {
  ASSIGN_OR_RETURN(const std::filesystem::path path, CheckBackupPath(target));
  std::error_code error;
  const auto failure = [&] {
    return StorageError("cannot back up to ", path.native(), ": ", error.message());
  };
  create_directories(path.parent_path(), error);
  std::string draft = path.parent_path() / ".viva-backup-XXXXXX";
  if (!error && !mkdtemp(draft.data())) error = {errno, std::generic_category()};
  if (error) return failure();
  const absl::Cleanup tidy = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(draft, ignored);
  };

  Store& store = session.store();
  const auto poll = [&] { return session.monitor().Poll(); };
  RETURN_IF_ERROR(store.results.Commit());
  ASSIGN_OR_RETURN(const auto lock, store.side_files->LockRecordings(true, poll));
  const Home copy(draft / path.filename());
  ASSIGN_OR_RETURN(const auto recordings, CopyDatabase(store, copy.database()));
  auto bytes = static_cast<std::int64_t>(file_size(copy.database()));
  std::int64_t copied = 0;
  QueryReport report;
  session.monitor().progress.total = std::ssize(recordings);
  for (const auto& [file, fragments] : recordings) {
    ++session.monitor().progress.done;
    // A catalog that came from someone else may name any file.
    if (!StampOf(file) || !file.ends_with(".ts")) {
      session.Warn(report.warnings, "the backup lacks the recording ", file,
                   ", which is not on this machine");
      continue;
    }
    create_directory(copy.Recordings(), error);
    RETURN_IF_ERROR(CopyRanges(file, copy.Recordings() / std::filesystem::path(file).filename(),
                               BytesOf(fragments), poll));
    ++copied;
    for (const Fragment& fragment : fragments) bytes += fragment.size;
  }

  RETURN_IF_ERROR(CheckBackupPath(path).status());
  SyncFolder(copy.Recordings());
  if (copied > 0) rename(copy.Recordings(), Home(path).Recordings(), error);
  if (!error) rename(copy.database(), path, error);
  if (error) return failure();
  SyncFolder(path.parent_path());
  return MakeResult(
      {{"path", Type::Text()}, {"recordings", Type::BigInt()}, {"bytes", Type::BigInt()}},
      {{path.native(), copied, bytes}}, std::move(report));
}

const bool kBackup = RegisterStatement({"BACKUP TO"}, [](const StatementParser& in) {
  return Defer(Backup, in.ParseText("a path").text);
});

}  // namespace viva
