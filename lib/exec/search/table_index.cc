#include "exec/search/table_index.h"

#include <set>

#include "core/bytes.h"
#include "core/packing.h"
#include "core/status.h"
#include "core/vectors.h"
#include "exec/eval/subplan_runner.h"
#include "exec/operators/video_clock.h"
#include "plan/columns.h"
#include "plan/nodes.h"

namespace viva {
namespace {

constexpr std::string_view kFilePrefix = "index-";
constexpr std::string_view kFileFormat = "VIVA index 1";

absl::Status Lock(auto& lock, QueryContext& context) {
  while (!lock.try_lock_for(Monitor::kInterval)) RETURN_IF_ERROR(context.Poll());
  return absl::OkStatus();
}

// For each video, all that its rows' vectors depend on.
std::vector<std::string> IdentitiesOf(const Table& table, const ExprPtr& vector) {
  std::set<std::size_t> read;
  Walk(vector, [&](const ExprPtr& expr) {
    if (expr->is_input()) read.insert(expr->slot);
  });
  const Batch per_video = PerVideoValues(table);
  std::vector<std::string> identities;
  for (const Video& video : table.videos) {
    std::string identity = video.segment.PictureKey() + video.transcript;
    identity.append(video.segment.sound_revision, '~');
    for (const std::size_t slot : read) {
      if (IsPerVideo(slot)) AppendKey(per_video.columns[slot], identities.size(), identity);
      if (slot == kTimestampSlot && video.Start()) {
        Put(identity, absl::ToUnixMicros(*video.Start()));
        for (const ClockSpan& span : video.segment.capture.clock) Put(identity, span);
      }
    }
    identities.push_back(std::move(identity));
  }
  return identities;
}

// Reads whole videos' vectors from the cache.
class CachedVectors {
 public:
  struct Found {
    std::vector<std::int64_t> ids;
    Matrix vectors;
  };

  CachedVectors(const Table& table, const ExprPtr& vector, const QueryContext& context)
      : unmetered_(context.Unmetered()),
        rows_(std::make_shared<FrameRows>(table, unmetered_)),
        known_(Standalone({.outputs = {IfKnown(vector)}}, kFrameSlot), *rows_, unmetered_),
        unknown_(Standalone({.outputs = {IsUnknown(vector)}}, kFrameSlot), *rows_, unmetered_) {}

  // Returns none unless every row of the video is cached. A row's vector may be NULL.
  absl::StatusOr<std::optional<Found>> Of(const Video& video, std::int64_t member,
                                          std::size_t dimensions) {
    ASSIGN_OR_RETURN(const VideoClock clock, VideoClock::Of(*rows_, ToHandle({video.id, 0})));
    Found found{.vectors = {dimensions}};
    for (std::size_t begin = 0; begin < clock.size(); begin += kRowsAtOnce) {
      const auto frames = clock.FramesOf(begin, std::min(clock.size(), begin + kRowsAtOnce));
      ASSIGN_OR_RETURN(const Column vectors, known_.Run(frames));
      if (vectors.has_nulls()) {
        ASSIGN_OR_RETURN(const Column unknown, unknown_.Run(frames));
        if (CountSet(unknown.Truths()) > 0) return std::nullopt;
      }
      ASSIGN_OR_RETURN(const Rows added, found.vectors.Add(vectors));
      for (const std::uint32_t row : added)
        found.ids.push_back(ToHandle({member, FromHandle(frames[row]).frame_number}));
    }
    return found;
  }

 private:
  static constexpr std::size_t kRowsAtOnce = 1024;

  QueryContext unmetered_;
  std::shared_ptr<FrameRows> rows_;
  SubplanRunner known_;
  SubplanRunner unknown_;
};

}  // namespace

TableIndex::TableIndex(std::int64_t id, std::string key)
    : file_(TableIndexes::FileOf(id)), key_(std::move(key)) {}

absl::StatusOr<TableIndex::Reader> TableIndex::Read(const Table& table, const ExprPtr& vector,
                                                    QueryContext& context) {
  const std::vector<std::string> identities = IdentitiesOf(table, vector);
  if (auto view = View(table, identities, context);
      !view.ok() || view->member_of.size() == identities.size())
    return view;
  RETURN_IF_ERROR(CatchUp(table, identities, vector, context));
  return View(table, identities, context);
}

absl::StatusOr<TableIndex::Reader> TableIndex::View(const Table& table,
                                                    std::span<const std::string> identities,
                                                    QueryContext& context) {
  Reader reader{{mutex_, std::defer_lock}};
  RETURN_IF_ERROR(Lock(reader.lock, context));
  reader.vectors = vectors_ ? &*vectors_ : nullptr;
  reader.members = members_.size();
  for (std::size_t i = 0; i < identities.size(); ++i) {
    if (const auto member = members_.find(identities[i]); member != members_.end())
      reader.member_of[table.videos[i].id] = member->second;
  }
  return reader;
}

absl::Status TableIndex::CatchUp(const Table& table, std::span<const std::string> identities,
                                 const ExprPtr& vector, QueryContext& context) {
  std::unique_lock lock(mutex_, std::defer_lock);
  RETURN_IF_ERROR(Lock(lock, context));
  if (!std::exchange(is_loaded_, true)) Load(identities, *context.store().side_files);
  CachedVectors cached(table, vector, context);
  for (std::size_t i = 0; i < identities.size(); ++i) {
    if (members_.contains(identities[i])) continue;
    const std::int64_t member = std::ssize(members_);
    ASSIGN_OR_RETURN(auto found,
                     cached.Of(table.videos[i], member, vectors_ ? vectors_->dimensions() : 0));
    if (!found) continue;
    if (!vectors_ && !found->ids.empty()) vectors_.emplace(found->vectors.dimensions);
    if (vectors_) vectors_->Add(found->ids, found->vectors.numbers);
    members_[identities[i]] = member;
  }
  if (!vectors_) return absl::OkStatus();
  RETURN_IF_ERROR(vectors_->Reorganize([&] { return context.Poll(); }));
  // The file is written whole, so a few more vectors are quicker to read from the cache again.
  if (vectors_->size() <= saved_ + saved_ / 16 || context.store().file->read_only())
    return absl::OkStatus();
  if (const absl::Status status = Save(*context.store().side_files); !status.ok())
    context.metrics->Warn(absl::StrCat("an index is kept in memory only: ", status.message()));
  return absl::OkStatus();
}

void TableIndex::Load(std::span<const std::string> identities, const SideFiles& files) {
  const std::string sealed = files.Read(file_).value_or("");
  ByteReader in(Unseal(sealed).value_or(""));
  if (in.Text() != kFileFormat || in.Text() != key_) return;
  std::map<std::string, std::int64_t> members;
  for (auto left = in.Get<std::uint64_t>(); left > 0 && in.ok(); --left) {
    const std::string identity(in.Text());
    members[identity] = in.Get<std::int64_t>();
  }
  // An index that is mostly of deleted videos is better rebuilt.
  const auto is_held = [&](const std::string& identity) { return members.contains(identity); };
  if (2 * std::ranges::count_if(identities, is_held) <= std::ssize(members)) return;
  vectors_ = VectorIndex::Unpack(in.Rest());
  members_ = std::move(members);
  saved_ = vectors_->size();
}

absl::Status TableIndex::Save(SideFiles& files) {
  std::string out;
  PutText(out, kFileFormat);
  PutText(out, key_);
  Put<std::uint64_t>(out, members_.size());
  for (const auto& [identity, member] : members_) {
    PutText(out, identity);
    Put(out, member);
  }
  vectors_->Pack(out);
  RETURN_IF_ERROR(files.Replace(file_, Seal(std::move(out))));
  saved_ = vectors_->size();
  return absl::OkStatus();
}

std::string TableIndexes::FileOf(std::int64_t index) { return absl::StrCat(kFilePrefix, index); }

std::shared_ptr<TableIndex> TableIndexes::For(const IndexEntry& index, const ExprPtr& vector) {
  const MutexLock lock(mutex_);
  std::shared_ptr<TableIndex>& held = indexes_[index.id];
  if (!held || held->key() != vector->id) held = std::make_shared<TableIndex>(index.id, vector->id);
  return held;
}

std::int64_t TableIndexes::KeepOnly(const Catalog& catalog, SideFiles& files) {
  std::set<std::string, std::less<>> kept;
  for (const Table& table : catalog.tables) {
    for (const IndexEntry& index : table.indexes) kept.insert(FileOf(index.id));
  }
  const MutexLock lock(mutex_);
  std::erase_if(indexes_, [&](const auto& held) { return !kept.contains(FileOf(held.first)); });
  return files.Remove(
      [&](std::string_view name) { return name.starts_with(kFilePrefix) && !kept.contains(name); });
}

}  // namespace viva
