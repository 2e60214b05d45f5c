#include "store/vfs.h"

#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "core/mutex.h"

namespace viva {
namespace {

// The bytes that SQLite locks, as its file format and the format of its WAL index give them.
constexpr off_t kPendingByte = 0x40000000;
constexpr off_t kReservedByte = kPendingByte + 1;
constexpr off_t kSharedBytes = kPendingByte + 2;
constexpr off_t kSharedSize = 510;
constexpr off_t kWalLockBytes = 120;
constexpr off_t kInUseByte = kWalLockBytes + SQLITE_SHM_NLOCK;

// A descriptor that holds locks. A forked child closes its copy, which would keep the locks alive
// after a crash of the parent.
class LockHolder {
 public:
  LockHolder() = default;
  LockHolder(const LockHolder&) = delete;
  LockHolder& operator=(const LockHolder&) = delete;
  ~LockHolder() { Close(); }

  // One fork handler locks and another unlocks, which the lock analysis cannot follow.
  static void CloseAllInChildren() {
    pthread_atfork([] { All().mutex.lock(); }, [] { All().mutex.unlock(); },
                   []() ABSL_NO_THREAD_SAFETY_ANALYSIS {
                     for (LockHolder* holder : All().holders) close(std::exchange(holder->fd_, -1));
                     All().mutex.unlock();
                   });
  }

  int fd() const { return fd_; }

  bool Open(const std::string& path, int flags, mode_t mode = 0) {
    const MutexLock lock(All().mutex);
    fd_ = open(path.c_str(), flags | O_CLOEXEC | O_NOFOLLOW, mode);
    All().holders.insert(this);
    return fd_ >= 0;
  }

  void Close() {
    Lock(F_UNLCK, 0, 0);  // A child that is being spawned has the descriptor for a moment.
    const MutexLock lock(All().mutex);
    if (fd_ >= 0) close(std::exchange(fd_, -1));
    All().holders.erase(this);
  }

  int Lock(short type, off_t start, off_t size = 1) const {
    flock range{.l_type = type, .l_whence = SEEK_SET, .l_start = start, .l_len = size};
    if (fcntl(fd_, F_OFD_SETLK, &range) == 0) return SQLITE_OK;
    return errno == EAGAIN || errno == EACCES ? SQLITE_BUSY : SQLITE_IOERR_LOCK;
  }

  // The type of another connection's lock on the byte, or F_UNLCK.
  short LockOfOthers(off_t byte) const {
    flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    fcntl(fd_, F_OFD_GETLK, &range);
    return range.l_type;
  }

 private:
  using flock = struct flock;
  struct Registry {
    Mutex mutex;
    std::set<LockHolder*> holders ABSL_GUARDED_BY(mutex);
  };

  static Registry& All() {
    static auto* const kAll = new Registry();
    return *kAll;
  }

  int fd_ = -1;
};

// What this VFS adds to an open database file of SQLite's, which does all the reading and writing.
// SQLite knows it by its base class, the file's table of methods.
class LockedFile : public sqlite3_io_methods {
 public:
  LockedFile(const sqlite3_io_methods& plain, const char* path)
      : sqlite3_io_methods(plain),
        close_plain_(plain.xClose),
        path_(path),
        has_private_shm_(sqlite3_uri_boolean(path, "private_shm", 0) != 0) {
    xClose = [](sqlite3_file* file) {
      const auto close_plain = Of(file).close_plain_;
      delete &Of(file);
      return close_plain(file);
    };
    xLock = [](sqlite3_file* file, int level) { return Of(file).Raise(level); };
    xUnlock = [](sqlite3_file* file, int level) { return Of(file).Lower(level); };
    xCheckReservedLock = [](sqlite3_file* file, int* is_reserved) {
      *is_reserved = Of(file).level_ > SQLITE_LOCK_SHARED ||
                     Of(file).database_.LockOfOthers(kReservedByte) != F_UNLCK;
      return SQLITE_OK;
    };
    xShmMap = [](sqlite3_file* file, int region, int size, int extends, volatile void** memory) {
      return Of(file).Map(region, size, extends != 0, memory);
    };
    xShmLock = [](sqlite3_file* file, int first, int count, int flags) {
      const short type = flags & SQLITE_SHM_UNLOCK   ? F_UNLCK
                         : flags & SQLITE_SHM_SHARED ? F_RDLCK
                                                     : F_WRLCK;
      const LockHolder& shm = Of(file).shm_;
      return shm.fd() < 0 ? SQLITE_OK : shm.Lock(type, kWalLockBytes + first, count);
    };
    xShmBarrier = [](sqlite3_file*) {
      static std::atomic<int> barrier;
      ++barrier;
    };
    xShmUnmap = [](sqlite3_file* file, int deletes) { return Of(file).Unmap(deletes != 0); };
  }

  bool Open(bool read_only) { return database_.Open(path_, read_only ? O_RDONLY : O_RDWR); }

 private:
  static LockedFile& Of(sqlite3_file* file) {
    return *static_cast<LockedFile*>(const_cast<sqlite3_io_methods*>(file->pMethods));
  }

  int Raise(int level) {
    if (level_ >= level) return SQLITE_OK;
    int code = SQLITE_OK;
    if (level == SQLITE_LOCK_SHARED) {
      code = database_.Lock(F_RDLCK, kPendingByte);
      if (code == SQLITE_OK) code = database_.Lock(F_RDLCK, kSharedBytes, kSharedSize);
      database_.Lock(F_UNLCK, kPendingByte);
    } else if (level == SQLITE_LOCK_RESERVED) {
      code = database_.Lock(F_WRLCK, kReservedByte);
    } else {
      if (level_ == SQLITE_LOCK_RESERVED) {
        code = database_.Lock(F_WRLCK, kPendingByte);
        if (code == SQLITE_OK) level_ = SQLITE_LOCK_PENDING;
      }
      if (code == SQLITE_OK) code = database_.Lock(F_WRLCK, kSharedBytes, kSharedSize);
    }
    if (code == SQLITE_OK) level_ = level;
    return code;
  }

  int Lower(int level) {
    if (level_ <= level) return SQLITE_OK;
    level_ = level;
    database_.Lock(level == SQLITE_LOCK_SHARED ? F_RDLCK : F_UNLCK, kSharedBytes, kSharedSize);
    return database_.Lock(F_UNLCK, kPendingByte, 2);
  }

  // The first connection empties the WAL index, which a crash may have left half written. With
  // SQLITE_READONLY_CANTINIT, SQLite builds an index of its own in memory.
  int JoinSharedMemory() {
    if (has_private_shm_) return SQLITE_READONLY_CANTINIT;
    if (struct stat file{}; shm_.fd() < 0 && fstat(database_.fd(), &file) == 0) {
      const mode_t mode = file.st_mode & 0777;
      is_shm_writable_ = shm_.Open(path_ + "-shm", O_RDWR | O_CREAT, mode);
      // Whoever may write the database must be able to write this, whoever made it.
      if (is_shm_writable_) fchmod(shm_.fd(), mode);
      if (is_shm_writable_ && geteuid() == 0)
        std::ignore = fchown(shm_.fd(), file.st_uid, file.st_gid);
      if (!is_shm_writable_) shm_.Open(path_ + "-shm", O_RDONLY);
    }
    if (shm_.fd() < 0) return SQLITE_READONLY_CANTINIT;
    const short others = shm_.LockOfOthers(kInUseByte);
    if (others == F_WRLCK) return SQLITE_BUSY;
    if (others == F_UNLCK) {
      if (!is_shm_writable_) return SQLITE_READONLY_CANTINIT;
      if (const int code = shm_.Lock(F_WRLCK, kInUseByte); code != SQLITE_OK) return code;
      if (ftruncate(shm_.fd(), 0) != 0) return SQLITE_IOERR_SHMOPEN;
    }
    const int code = shm_.Lock(F_RDLCK, kInUseByte);
    has_joined_ = code == SQLITE_OK;
    return code;
  }

  int Map(int region, int size, bool extends, volatile void** memory) {
    *memory = nullptr;
    if (const int code = has_joined_ ? SQLITE_OK : JoinSharedMemory(); code != SQLITE_OK)
      return code;
    const int success = is_shm_writable_ ? SQLITE_OK : SQLITE_READONLY;
    const off_t begin = off_t{region} * size;
    if (lseek(shm_.fd(), 0, SEEK_END) < begin + size) {
      if (!extends) return success;
      // Writing to a hole in a mapped file would be a SIGBUS once the disk is full.
      if (posix_fallocate(shm_.fd(), 0, begin + size) != 0) return SQLITE_FULL;
    }
    const off_t lead = begin % getpagesize();
    void* mapped = mmap(nullptr, lead + size, PROT_READ | (is_shm_writable_ ? PROT_WRITE : 0),
                        MAP_SHARED, shm_.fd(), begin - lead);
    if (mapped == MAP_FAILED) return SQLITE_IOERR_SHMMAP;
    madvise(mapped, lead + size, MADV_DONTFORK);  // A child's mapping would keep the locks alive.
    *memory = &mappings_.emplace_back(static_cast<char*>(mapped), lead + size)[lead];
    return success;
  }

  int Unmap(bool deletes) {
    for (const std::span<char> mapping : std::exchange(mappings_, {}))
      munmap(mapping.data(), mapping.size());
    if (deletes && shm_.fd() >= 0) unlink((path_ + "-shm").c_str());
    shm_.Close();
    has_joined_ = false;
    return SQLITE_OK;
  }

  int (*const close_plain_)(sqlite3_file*);
  const std::string path_;
  const bool has_private_shm_;
  LockHolder database_;
  int level_ = SQLITE_LOCK_NONE;
  LockHolder shm_;
  bool is_shm_writable_ = false;
  bool has_joined_ = false;
  std::vector<std::span<char>> mappings_;
};

sqlite3_vfs* PlainVfs() { return sqlite3_vfs_find("unix-none"); }

int OpenLocked(sqlite3_vfs* /*self*/, const char* path, sqlite3_file* file, int flags,
               int* opened) {
  int granted = 0;
  const int code = PlainVfs()->xOpen(PlainVfs(), path, file, flags, &granted);
  if (opened) *opened = granted;
  if (code != SQLITE_OK || !path || (flags & SQLITE_OPEN_MAIN_DB) == 0) return code;
  auto* locked = new LockedFile(*file->pMethods, path);
  file->pMethods = locked;
  return locked->Open((granted & SQLITE_OPEN_READONLY) != 0) ? SQLITE_OK : SQLITE_CANTOPEN;
}

}  // namespace

const char* LockingVfs() {
  static const sqlite3_vfs* const kRegistered = [] {
    static sqlite3_vfs vfs = *PlainVfs();
    vfs.zName = "viva";
    vfs.xOpen = OpenLocked;
    sqlite3_vfs_register(&vfs, 0);
    LockHolder::CloseAllInChildren();
    return &vfs;
  }();
  return kRegistered->zName;
}

}  // namespace viva
