#include "files/remote_file.h"

#include <algorithm>
#include <list>
#include <map>
#include <utility>

#include "core/bytes.h"
#include "core/digest.h"
#include "core/mutex.h"
#include "core/status.h"

namespace viva {
namespace {

constexpr std::int64_t kBlockBytes = BlockCache::kBlockBytes;
// A longer run of blocks is split into concurrent requests.
constexpr std::int64_t kBlocksARequest = 64;
// A reader that goes straight on gets this many more requests ahead of it.
constexpr std::int64_t kRequestsAhead = 3;
// A reader still counts as sequential if it skips this many blocks, as a reader of sound does.
constexpr std::int64_t kLongestHop = 8;

using Block = std::shared_ptr<const std::string>;

// One request, for the blocks from `next` up to `end`. The network's mutex guards its changes.
struct Download {
  std::int64_t next = 0;
  std::int64_t end = 0;
  std::optional<absl::Status> outcome;
  // If a reader waits for it, a request's worth from that block on are kept here too, since the
  // cache may not hold them.
  std::optional<std::int64_t> keeps_from;
  std::map<std::int64_t, Block> kept;
};

class RemoteFile final : public ByteSource, public std::enable_shared_from_this<RemoteFile> {
 public:
  RemoteFile(Network& network, std::string name, FileStamp stamp,
             absl::StatusOr<RemoteObject> object)
      : network_(network),
        cache_(network.manager()->cache()),
        name_(std::move(name)),
        stamp_(stamp),
        object_(std::move(object)),
        key_(CacheKeyOf(name_, stamp)),
        blocks_((stamp.size + kBlockBytes - 1) / kBlockBytes) {}

  FileStamp stamp() const override { return stamp_; }
  bool is_remote() const override { return true; }
  std::string_view validator() const override {
    return object_.ok() ? object_->version : std::string_view();
  }

  absl::StatusOr<std::size_t> Read(std::int64_t offset, std::span<char> buffer) const override {
    const std::int64_t end = std::min(stamp_.size, offset + std::ssize(buffer));
    if (end - offset > kBlockBytes) WillRead({{offset, end}});
    std::int64_t next = offset;
    while (next < end) {
      ASSIGN_OR_RETURN(const Block block, Get(next / kBlockBytes));
      next += static_cast<std::int64_t>(
          block->copy(buffer.data() + (next - offset), end - next, next % kBlockBytes));
    }
    return next - offset;
  }

  // Blocks beyond what the cache holds would be dropped before they were read, and fetched again.
  void WillRead(const std::vector<ByteRange>& ranges) const override {
    RequestMissing(ranges, cache_.most_bytes() / kBlockBytes);
  }

  absl::Status Fetch(const std::vector<ByteRange>& ranges) const override {
    RequestMissing(ranges, blocks_);
    for (const std::int64_t block : BlocksOf(ranges)) {
      if (const auto download = DownloadOf(block)) RETURN_IF_ERROR(Await(*download, block));
      if (!object_.ok() && !cache_.Has(key_, block)) return object_.status();
    }
    const MutexLock lock(network_.mutex());
    return failure_;
  }

 private:
  std::int64_t SizeOf(std::int64_t block) const {
    return std::min(kBlockBytes, stamp_.size - block * kBlockBytes);
  }

  // In order, and each once.
  std::vector<std::int64_t> BlocksOf(const std::vector<ByteRange>& ranges) const {
    std::vector<std::int64_t> blocks;
    for (const auto [begin, end] : ranges) {
      for (std::int64_t block = begin / kBlockBytes;
           block * kBlockBytes < std::min(end, stamp_.size); ++block) {
        blocks.push_back(block);
      }
    }
    std::ranges::sort(blocks);
    blocks.erase(std::ranges::unique(blocks).begin(), blocks.end());
    return blocks;
  }

  // Does nothing if more than `most_blocks` are missing.
  void RequestMissing(const std::vector<ByteRange>& ranges, std::int64_t most_blocks) const {
    if (!object_.ok()) return;
    const MutexLock lock(request_mutex_);
    std::vector<std::int64_t> missing = BlocksOf(ranges);
    std::erase_if(missing, [&](std::int64_t block) {
      return DownloadOf(block) || Kept(block) || cache_.Has(key_, block);
    });
    if (std::ssize(missing) > most_blocks) return;
    if (!missing.empty() && !object_->serves_ranges) {
      Start({.next = 0, .end = blocks_});
      return;
    }
    for (std::size_t first = 0, end = 1; first < missing.size(); first = end++) {
      while (end < missing.size() && missing[end] == missing[end - 1] + 1 &&
             end - first < kBlocksARequest) {
        ++end;
      }
      Start({.next = missing[first], .end = missing[end - 1] + 1});
    }
  }

  // The request that will yet bring the block, if there is one.
  std::shared_ptr<Download> DownloadOf(std::int64_t block) const {
    const MutexLock lock(network_.mutex());
    std::shared_ptr<Download> found;
    for (const std::shared_ptr<Download>& download : downloads_) {
      if (download->next <= block && block < download->end) found = download;
    }
    return found;
  }

  Block Kept(std::int64_t block) const {
    const MutexLock lock(network_.mutex());
    if (latest_ && latest_->kept.contains(block)) return latest_->kept.at(block);
    return last_read_.first == block ? last_read_.second : nullptr;
  }

  absl::Status Await(const Download& download, std::int64_t block) const {
    absl::Status failure;
    RETURN_IF_ERROR(network_.Await([&] {
      if (download.next <= block) failure = download.outcome.value_or(absl::OkStatus());
      return download.next > block || download.outcome;
    }));
    return failure;
  }

  absl::StatusOr<Block> Get(std::int64_t number) const {
    Block block = Kept(number);
    if (!block) {
      if (const auto download = DownloadOf(number)) {
        RETURN_IF_ERROR(Await(*download, number));
        block = Kept(number);
      }
    }
    if (!block) {
      std::optional<std::string> cached = cache_.Get(key_, number);
      if (cached && std::ssize(*cached) == SizeOf(number))
        block = std::make_shared<const std::string>(*std::move(cached));
    }
    if (!block) {
      RETURN_IF_ERROR(object_.status());
      const std::shared_ptr<Download> download = Demand(number);
      RETURN_IF_ERROR(Await(*download, number));
      const MutexLock lock(network_.mutex());
      block = download->kept.at(number);
    }
    const MutexLock lock(network_.mutex());
    last_read_ = {number, block};
    return block;
  }

  // For a block that no plan has announced. While such blocks follow one another, each request is
  // twice as long as the last.
  std::shared_ptr<Download> Demand(std::int64_t block) const {
    MutexLock lock(request_mutex_);
    if (!object_->serves_ranges) return Start({.next = 0, .end = blocks_, .keeps_from = block});
    const bool goes_on = block >= read_up_to_ && block <= read_up_to_ + kLongestHop;
    stride_ = goes_on ? std::min(2 * stride_, kBlocksARequest) : 1;
    std::int64_t end = block + 1;
    while (end < std::min(blocks_, block + stride_) && !DownloadOf(end) && !cache_.Has(key_, end))
      ++end;
    std::shared_ptr<Download> download = Start({.next = block, .end = end, .keeps_from = block});
    const bool has_room = cache_.most_bytes() > 4 * kRequestsAhead * kBlocksARequest * kBlockBytes;
    const std::int64_t ahead =
        stride_ == kBlocksARequest && has_room ? kRequestsAhead * stride_ : 0;
    read_up_to_ = end + ahead;
    lock.unlock();
    WillRead({{end * kBlockBytes, (end + ahead) * kBlockBytes}});
    return download;
  }

  std::shared_ptr<Download> Start(Download wanted) const {
    auto download = std::make_shared<Download>(std::move(wanted));
    MutexLock lock(network_.mutex());
    downloads_.push_back(download);
    if (download->keeps_from) latest_ = download;
    lock.unlock();
    network_.Start([self = shared_from_this(), download] { self->Run(download); },
                   download->keeps_from.has_value());
    return download;
  }

  // A try that breaks off is taken up at the first block that is not whole.
  void Run(const std::shared_ptr<Download>& download) const {
    const auto read = [&](RemoteFiles& remote, const std::string& url) -> absl::Status {
      if (download->next == download->end) return absl::OkStatus();
      const std::int64_t offset = download->next * kBlockBytes;
      const std::int64_t size = std::min(download->end * kBlockBytes, stamp_.size) - offset;
      std::string part;
      const auto collect = [&](std::string_view bytes) { Collect(bytes, part, *download); };
      RETURN_IF_ERROR(remote.Read(url, *object_, offset, size, collect, network_.stop_token()));
      return download->next == download->end ? absl::OkStatus()
                                             : absl::UnavailableError("the answer is cut short");
    };
    const absl::Status status = AsMediaError(network_.Try(name_, read, download->next));
    const MutexLock lock(network_.mutex());
    download->outcome = status;
    failure_.Update(status);
    downloads_.remove(download);
    network_.Notify();
  }

  void Collect(std::string_view bytes, std::string& part, Download& download) const {
    network_.CountBytes(std::ssize(bytes));
    while (!bytes.empty() && download.next < download.end) {
      const std::string_view fitting = bytes.substr(0, SizeOf(download.next) - part.size());
      bytes.remove_prefix(fitting.size());
      part += fitting;
      if (std::ssize(part) < SizeOf(download.next)) return;
      cache_.Put(key_, download.next, part);
      const auto block = std::make_shared<const std::string>(std::exchange(part, {}));
      const MutexLock lock(network_.mutex());
      const std::int64_t place = download.next - download.keeps_from.value_or(blocks_);
      if (place >= 0 && place < kBlocksARequest) download.kept[download.next] = block;
      ++download.next;
      network_.Notify();
    }
  }

  Network& network_;
  const BlockCache& cache_;
  const std::string name_;
  const FileStamp stamp_;
  const absl::StatusOr<RemoteObject> object_;
  const std::string key_;
  const std::int64_t blocks_;

  // Held while requests are chosen, so that two threads do not choose the same.
  mutable Mutex request_mutex_;
  mutable std::int64_t read_up_to_ ABSL_GUARDED_BY(request_mutex_) = 0;
  mutable std::int64_t stride_ ABSL_GUARDED_BY(request_mutex_) = 1;

  mutable std::list<std::shared_ptr<Download>> downloads_ ABSL_GUARDED_BY(network_.mutex());
  // The last download that a reader waited for.
  mutable std::shared_ptr<Download> latest_ ABSL_GUARDED_BY(network_.mutex());
  mutable std::pair<std::int64_t, Block> last_read_ ABSL_GUARDED_BY(network_.mutex()) = {-1, {}};
  mutable absl::Status failure_ ABSL_GUARDED_BY(network_.mutex());  // The first of any download.
};

}  // namespace

FileStamp StampOf(const RemoteObject& object) {
  return {object.size, ByteReader(Hasher().Add(object.version).Finish()).Get<std::int64_t>()};
}

std::shared_ptr<const ByteSource> OpenRemoteFile(Network& network, const std::string& name,
                                                 FileStamp stamp,
                                                 absl::StatusOr<RemoteObject> object) {
  return std::make_shared<RemoteFile>(network, name, stamp, std::move(object));
}

std::string CacheKeyOf(const std::string& name, FileStamp stamp) {
  return Hasher().Add(name).Add(stamp.size).Add(stamp.modified).FinishHex().substr(0, 32);
}

}  // namespace viva
