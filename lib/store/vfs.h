#pragma once

namespace viva {

// The name of a SQLite VFS that locks the same bytes as SQLite's own, and so works beside it, but
// with open file description locks.
//
// SQLite's POSIX locks belong to the process. They are all dropped when any code in it closes the
// file, and a forked child believes that it has its parent's. Another process then takes itself for
// the last user and deletes the write-ahead log, with the commits in it. These locks belong to one
// connection.
//
// With the URI parameter `private_shm=1`, a read-only connection leaves the -shm file alone.
const char* LockingVfs();

}  // namespace viva
