#include "exec/eval/cached_call.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "core/bytes.h"
#include "core/column_builder.h"
#include "core/digest.h"
#include "core/images.h"
#include "core/monitor.h"
#include "core/status.h"
#include "core/values.h"
#include "store/argument_hashes.h"

namespace viva {
namespace {

// The results of a call on sound are stored by where that starts, as if this many samples were a
// frame.
constexpr std::int64_t kSamplesPerFrame = Audio::kRate / 25;

// Results of a call by value are hashed over this many frames of no video, to keep chunks short.
constexpr std::int64_t kFramesByValue = 1 << 16;

// A batch this small, as from an index search, unpacks only its own frames of a chunk.
constexpr std::size_t kFewRows = 128;

bool IsStoredByArguments(const BoundExpr& call) {
  return call.function->signature().by_value ||
         (!call.reads_pixels() && CallKey::ReadsIntervals(call));
}

// Rows of a batch, of which the first lies in some chunk.
struct ChunkRows {
  bool BeginWithAllOf(const Chunk& chunk) const {
    const std::size_t size = chunk.frames.size();
    if (size > handles.size() || chunk.hashes.empty() != hashes.empty()) return false;
    const std::int64_t video = ToHandle({FromHandle(handles[0]).video_id, 0});
    std::int64_t differences = 0;
    for (std::size_t i = 0; i < size; ++i) differences |= handles[i] ^ (video + chunk.frames[i]);
    return differences == 0 && std::ranges::equal(chunk.hashes, hashes.first(chunk.hashes.size()));
  }

  // Where the values are of the first rows that lie in the chunk. None if it lacks one.
  std::optional<Rows> PlacesIn(const Chunk& chunk) const {
    const FrameRef first = FromHandle(handles[0]);
    const std::int64_t video = ToHandle({first.video_id, 0});
    const std::int64_t begin = video + first.frame_number / frames_per_chunk * frames_per_chunk;
    Rows places;
    for (std::size_t row = 0;
         row < handles.size() && handles[row] >= begin && handles[row] < begin + frames_per_chunk;
         ++row) {
      const std::optional<std::size_t> place = chunk.Find(
          handles[row] - video, hashes.empty() ? 0 : hashes[row], row == 0 ? 0 : places.back() + 1);
      if (!place) return std::nullopt;
      places.push_back(*place);
    }
    return places;
  }

  std::span<const std::int64_t> handles;
  std::span<const std::int64_t> hashes;  // Empty if no argument varies.
  std::int64_t frames_per_chunk = 0;
};

}  // namespace

struct CachedCall::Request {
  const BoundExpr& call;
  std::span<const Column> args;
  const Rows& rows;
  const Frames& frames;
};

CachedCall::CachedCall(CallState& state, const BoundExpr& call, const Column* row_frames,
                       std::size_t size)
    : call_(state),
      row_frames_(row_frames),
      has_varying_arguments_(
          std::ranges::any_of(call.args, [](const ExprPtr& arg) { return CallKey::Varies(*arg); })),
      reads_intervals_(CallKey::ReadsIntervals(call)),
      by_block_(call.function->signature().by_block),
      size_(size),
      hashes_(has_varying_arguments_ ? size : 0),
      storage_frames_(IsStoredByArguments(call) ? size : 0) {}

Outcome CachedCall::Get(const BoundExpr& call, std::span<const Column> args, const Rows& rows,
                        Effort effort, const Frames& frames) {
  const Request request{call, args, rows, frames};
  return IsForEachEdit(call) ? GetForEachEdit(request, effort) : GetOnce(request, effort);
}

Outcome CachedCall::GetForEachEdit(const Request& request, Effort effort) {
  const Column& lists = request.args.back();
  const Column& edits = lists.child(0);
  const Rows parents = ParentsOf(lists);
  Rows elements = RowRange(0, edits.size());
  std::erase_if(elements, [&](std::uint32_t i) { return edits.IsNull(i); });
  Rows rows;
  {
    const MutexLock lock(mutex_);
    for (const std::uint32_t i : elements) {
      const std::uint32_t parent = request.rows[parents[i]];
      const auto [entry, is_new] =
          row_of_edit_.try_emplace({parent, std::string(edits.Text(i))}, size_ + parents_.size());
      if (is_new) parents_.push_back(parent);
      rows.push_back(entry->second);
    }
    hashes_.resize(size_ + parents_.size());
  }
  std::vector<Column> args(request.args.begin(), request.args.end() - 1);
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (!request.call.args[i]->is_constant()) args[i] = args[i].Take(Pick(parents, elements));
  }
  args.push_back(edits.Take(elements));
  const Outcome each = GetOnce({request.call, args, rows, request.frames}, effort);

  Outcome out{Column({.type = request.call.type,
                      .size = lists.size(),
                      .offsets = lists.data().offsets,
                      .children = {each.values.Spread(elements, edits.size())}})};
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::uint32_t place = parents[elements[i]];
    if (each.faults.Has(i) && (!out.faults.Has(place) || IsPending(each.faults[i])))
      out.faults.Set(place, each.faults[i]);
  }
  return out;
}

Outcome CachedCall::GetOnce(const Request& request, Effort effort) {
  const BoundExpr& call = request.call;
  const Rows& rows = request.rows;
  MutexLock lock(mutex_);
  if (refs_.empty() && !whole_ && rows.size() == size_ && !IsForEachEdit(call))
    whole_ = LoadWhole(request);
  if (whole_) {
    ReportDamageIn(request);
    return {rows.size() == size_ ? *whole_ : whole_->Take(rows)};
  }
  refs_.resize(size_ + parents_.size());
  LookUp(request);
  if (effort >= (call.reads_pixels() ? Effort::kAll : Effort::kNoPixels)) {
    // Rows with the same arguments share one call.
    Rows missing;
    Rows firsts;
    absl::flat_hash_set<Identity> asked;
    for (std::uint32_t i = 0; i < rows.size(); ++i) {
      if (refs_[rows[i]].column != ValueRef::kMissing) continue;
      const Identity identity = IdentityOf(call, rows[i]);
      if (!computed_.contains(identity) && asked.insert(identity).second)
        firsts.push_back(i);
      else
        missing.push_back(rows[i]);
    }
    lock.unlock();
    Compute(request, firsts);
    lock.lock();
    for (const std::uint32_t row : missing) refs_[row] = computed_.at(IdentityOf(call, row));
    if (storage_frames_.empty()) Save(missing);
  }
  if (call.function->signature().service) {
    for (const std::uint32_t row : rows) {
      if (refs_[row].column != ValueRef::kFailedAsNull) continue;
      call_.context.metrics->WithFindings(
          [frame = HandleOf(row)](auto& found) { found.unknown_frames.insert(frame); });
    }
  }
  ReportDamageIn(request);
  return Gather(rows);
}

void CachedCall::ReportDamageIn(const Request& request) {
  if (!call_.may_be_damaged()) return;
  std::vector<FrameRef> places;
  for (const std::uint32_t row : request.rows) {
    if (whole_ || refs_[row].column >= 0) places.push_back(FrameOf(row));
  }
  call_.ReportDamage(places);
}

std::optional<std::int64_t> CachedCall::AwaitedBlock(std::uint32_t row) {
  if (!by_block_) return std::nullopt;
  const MutexLock lock(mutex_);
  if (refs_.empty() || refs_[row].column != ValueRef::kMissing) return std::nullopt;
  return hashes_[row];
}

bool CachedCall::Settles(const Rows& rows) {
  const MutexLock lock(mutex_);
  const std::span<const ValueRef> places = refs_;
  const auto is_settled = [places](std::uint32_t row) {
    return places[row].column != ValueRef::kNotLookedUp && places[row].column != ValueRef::kMissing;
  };
  return whole_ || (!places.empty() && std::ranges::all_of(rows, is_settled));
}

FrameRef CachedCall::FrameOf(std::uint32_t row) const {
  if (!storage_frames_.empty()) return storage_frames_[row];
  return FromHandle(HandleOf(row));
}

std::int64_t CachedCall::HandleOf(std::uint32_t row) const {
  if (row >= size_) row = parents_[row - size_];
  return row_frames_ && !row_frames_->IsNull(row) ? row_frames_->data().ints[row] : 0;
}

std::pair<std::int64_t, std::uint32_t> CachedCall::ChunkOf(const FrameRef& frame) const {
  const Video* video = call_.context.catalog->FindVideo(frame.video_id);
  return {video ? video->segment.id : 0, frame.frame_number / call_.key.frames_per_chunk};
}

CachedCall::Identity CachedCall::IdentityOf(const BoundExpr& call, std::uint32_t row) const {
  const FrameRef frame = call.reads_pixels() ? FrameOf(row) : FrameRef();
  return {ToHandle({ChunkOf(frame).first, frame.frame_number}),
          has_varying_arguments_ ? hashes_[row] : 0};
}

std::optional<Column> CachedCall::LoadWhole(const Request& request) {
  if (reads_intervals_ || !IsStoredByFrame() || row_frames_->has_nulls()) return std::nullopt;
  const std::span<const std::int64_t> handles = row_frames_->data().ints;
  std::vector<Batch> parts;
  for (std::size_t row = 0; row < size_; row += parts.back().size) {
    const FrameRef frame = FromHandle(handles[row]);
    const Chunk& chunk = Load(frame).chunk;
    if (chunk.frames.empty()) return std::nullopt;
    if (row == 0) IdentifyAll(request);
    const ChunkRows wanted{handles.subspan(row),
                           std::span(hashes_).subspan(has_varying_arguments_ ? row : 0),
                           call_.key.frames_per_chunk};
    if (wanted.BeginWithAllOf(chunk)) {
      parts.push_back({chunk.frames.size(), {chunk.values}});
      continue;
    }
    const std::optional<Rows> places = wanted.PlacesIn(chunk);
    if (!places) return std::nullopt;
    parts.push_back({places->size(), {chunk.values.Take(*places)}});
  }
  if (parts.empty()) return std::nullopt;
  call_.context.metrics->Count(
      [&](Stats& stats) { stats.cached[request.call.name] += static_cast<std::int64_t>(size_); });
  return Batch::Concatenate(parts).columns[0];
}

void CachedCall::IdentifyAll(const Request& request) {
  if (!has_varying_arguments_) return;
  const Rows& rows = request.rows;
  if (reads_intervals_) {
    Hasher hasher;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (refs_[rows[i]].column == ValueRef::kNotLookedUp) Identify(request, i, hasher);
    }
    return;
  }
  std::vector<Column> varying;
  for (std::size_t i = 0; i < request.args.size(); ++i) {
    if (CallKey::Varies(*request.call.args[i])) varying.push_back(request.args[i]);
  }
  const std::vector<std::int64_t> hashes = HashesOfArguments(varying);
  for (std::size_t i = 0; i < rows.size(); ++i) hashes_[rows[i]] = hashes[i];
  if (!request.call.function->signature().by_value) return;
  for (const std::uint32_t row : rows)
    storage_frames_[row] = {0, hashes_[row] & (kFramesByValue - 1)};
}

void CachedCall::Identify(const Request& request, std::size_t place, Hasher& hasher) {
  const std::uint32_t row = request.rows[place];
  std::string key;
  for (std::size_t i = 0; i < request.args.size(); ++i) {
    if (!CallKey::Varies(*request.call.args[i])) continue;
    if (IsClip(request.args[i].type())) {
      const Value::List clip =
          request.args[i].Get(request.call.args[i]->is_constant() ? 0 : place).As<Value::List>();
      Put(key, std::ssize(clip));
      for (const Value& each : std::views::reverse(clip)) {
        if (each.is_null()) continue;
        const auto& frame = each.As<FrameRef>();
        key += call_.context.catalog->FindVideo(frame.video_id)->segment.PictureKey();
        Put(key, frame.frame_number);
        if (!storage_frames_.empty()) storage_frames_[row] = frame;
      }
      continue;
    }
    if (request.args[i].type() != Type::Audio()) {
      AppendKey(request.args[i], place, key);
      continue;
    }
    const AudioRef sound = request.args[i].AudioAt(place);
    const Video& video = *call_.context.catalog->FindVideo(sound.video_id);
    key += video.segment.SoundKey();
    Put(key, sound.start);
    Put(key, sound.length);
    // What is silence now may yet be recorded.
    if (video.recording && SecondsAt(sound.start + sound.length) > video.segment.duration)
      Put(key, video.segment.frames);
    if (!storage_frames_.empty()) {
      storage_frames_[row] = {sound.video_id,
                              std::clamp<std::int64_t>(sound.start / kSamplesPerFrame, 0,
                                                       std::numeric_limits<std::int32_t>::max())};
    }
  }
  hashes_[row] = HashOfArguments(key, hasher);
  if (request.call.function->signature().by_value)
    storage_frames_[row] = {0, hashes_[row] & (kFramesByValue - 1)};
}

void CachedCall::LookUp(const Request& request) {
  const std::span<const ValueRef> refs = refs_;
  const auto is_new = [refs](std::uint32_t row) {
    return refs[row].column == ValueRef::kNotLookedUp;
  };
  if (std::ranges::none_of(request.rows, is_new)) return;
  IdentifyAll(request);
  const LoadedChunk* loaded = nullptr;
  FrameRef chunk_begin;
  std::size_t guess = 0;
  std::int64_t hits = 0;
  std::optional<ValueRef> null;  // The value for a frame of sound alone, once one has been met.
  bool lacks_pixels = false;
  for (const std::uint32_t row : request.rows) {
    if (!is_new(row)) continue;
    const FrameRef frame = FrameOf(row);
    const std::uint32_t span = call_.key.frames_per_chunk;
    if (!loaded || frame.video_id != chunk_begin.video_id ||
        static_cast<std::uint64_t>(frame.frame_number - chunk_begin.frame_number) >= span) {
      loaded = &Load(frame);
      chunk_begin = {frame.video_id, frame.frame_number / span * span};
      const Video* video = call_.context.catalog->FindVideo(frame.video_id);
      lacks_pixels = request.call.reads_pixels() && video && !video->segment.has_picture();
    }
    if (lacks_pixels) {
      if (!null) null = AddColumn(Column::Repeat(call_.key.type, {}, 1));
      refs_[row] = *null;
      continue;
    }
    if (const auto index = loaded->chunk.Find(frame.frame_number,
                                              has_varying_arguments_ ? hashes_[row] : 0, guess)) {
      refs_[row] = {loaded->first.column, static_cast<std::uint32_t>(*index)};
      guess = *index + 1;
      hits += !by_block_ || call_.IsFirstSight(hashes_[row]);
    } else {
      refs_[row] =
          loaded->first.column == ValueRef::kFailed ? loaded->first : ValueRef{ValueRef::kMissing};
    }
  }
  if (hits > 0)
    call_.context.metrics->Count([&](Stats& stats) { stats.cached[request.call.name] += hits; });
}

const CachedCall::LoadedChunk& CachedCall::Load(const FrameRef& frame) {
  const auto [entry, is_new] = chunks_.try_emplace(ChunkOf(frame));
  if (!is_new) return entry->second;
  Rows only;
  if (IsStoredByFrame() && size_ <= kFewRows) {
    for (std::uint32_t row = 0; row < size_; ++row) only.push_back(FrameOf(row).frame_number);
    std::ranges::sort(only);
  }
  absl::StatusOr<ResultCache::Found> found = call_.store.results.Read(
      call_.key, entry->first.first, entry->first.second, call_.wanted, only);
  if (!found.ok()) return entry->second = {.first = AddColumn(found.status())};
  call_.context.metrics->CountLoaded(found->bytes);
  if (found->damaged) {
    call_.context.metrics->Warn(absl::StrCat("some cached results of ", call_.key.function,
                                             " were damaged, and are computed again"));
  }
  const ValueRef first = AddColumn(found->chunk.values);
  return entry->second = {std::move(found->chunk), first};
}

CachedCall::ValueRef CachedCall::AddColumn(absl::StatusOr<Column> values) {
  if (!values.ok()) {
    failures_.push_back(values.status());
    return {ValueRef::kFailed, static_cast<std::uint32_t>(failures_.size() - 1)};
  }
  columns_.push_back(*std::move(values));
  return {static_cast<std::int32_t>(columns_.size() - 1), 0};
}

Outcome CachedCall::Gather(const Rows& rows) const {
  Outcome out;
  ColumnBuilder values(call_.key.type);
  for (std::size_t begin = 0, end = 1; begin < rows.size(); begin = end++) {
    const ValueRef first = refs_[rows[begin]];
    if (first.column < 0) {
      if (first.column != ValueRef::kFailedAsNull)
        out.faults.Set(begin,
                       first.column == ValueRef::kFailed ? failures_[first.index] : Pending());
      values.Append(Value());
      continue;
    }
    bool is_run = true;
    for (; end < rows.size() && refs_[rows[end]].column == first.column; ++end)
      is_run &= refs_[rows[end]].index == first.index + (end - begin);
    const Column& column = columns_[first.column];
    const bool is_all = end - begin == rows.size();
    if (is_run) {
      if (is_all && column.size() == rows.size()) return {column};
      values.Append(column, first.index, first.index + (end - begin));
      continue;
    }
    Rows places(end - begin);
    for (std::size_t i = begin; i < end; ++i) places[i - begin] = refs_[rows[i]].index;
    if (is_all) return {column.Take(places)};
    values.Append(column.Take(places));
  }
  out.values = std::move(values).Finish();
  return out;
}

void CachedCall::Save(const Rows& rows) {
  std::map<std::pair<std::int64_t, std::uint32_t>, Rows> by_chunk;
  for (const std::uint32_t row : rows) {
    if (refs_[row].column >= 0) by_chunk[ChunkOf(FrameOf(row))].push_back(row);
  }
  for (const auto& [address, members] : by_chunk) {
    Chunk results{.values = Gather(members).values};
    for (const std::uint32_t row : members) {
      results.frames.push_back(FrameOf(row).frame_number);
      if (has_varying_arguments_) results.hashes.push_back(hashes_[row]);
    }
    call_.store.results.Add(call_.key, address.first, address.second, std::move(results));
  }
}

void CachedCall::Compute(const Request& request, const Rows& places) {
  if (places.empty()) return;
  if (!by_block_ && !(request.call.function->signature().by_value && has_varying_arguments_))
    return Invoke(request, places);
  for (const std::uint32_t place : places) ComputeBlock(request, place);
}

// Several nodes, batches and queries may want the same block or value. A claim lets one compute it
// while the others wait.
void CachedCall::ComputeBlock(const Request& request, std::uint32_t place) {
  const std::uint32_t row = request.rows[place];
  MutexLock lock(mutex_);
  const std::int64_t block = hashes_[row];
  const FrameRef frame = FrameOf(row);
  lock.unlock();
  const auto claim = call_.ClaimFor(block);
  std::unique_lock computing(claim->mutex, std::defer_lock);
  while (!computing.try_lock_for(Monitor::kInterval)) {
    if (call_.context.cancelled) return Record(request, {place}, Stopped());
  }
  if (!claim->value) {
    // A query that has ended may have stored it since this batch looked.
    const auto [segment, chunk] = ChunkOf(frame);
    const auto stored = call_.store.results.Read(call_.key, segment, chunk, {});
    const auto index =
        stored.ok() ? stored->chunk.Find(frame.frame_number, block, 0) : std::nullopt;
    if (index) claim->value = stored->chunk.values.Slice(*index, *index + 1);
  }
  if (claim->value) return Record(request, {place}, *claim->value);

  Invoke(request, {place});
  lock.lock();
  if (refs_[row].column >= 0) claim->value = columns_[refs_[row].column];
}

CallRows CachedCall::RowsFor(const Request& request, const Rows& places) const {
  const BoundExpr& call = request.call;
  CallRows rows{.size = places.size()};
  for (std::size_t i = 0; i < request.args.size(); ++i) {
    const Column& arg = request.args[i];
    rows.arguments.push_back(call.args[i]->is_constant() ? arg.Broadcast(places.size())
                                                         : arg.Take(places));
  }
  if (call.is_edited) {
    rows.edits = rows.arguments.back();
    rows.arguments.pop_back();
  }
  if (!call.reads_pixels()) return rows;
  const MutexLock lock(mutex_);
  for (const std::uint32_t place : places)
    rows.frames.push_back(ToHandle(FrameOf(request.rows[place])));
  return rows;
}

void CachedCall::Invoke(const Request& request, const Rows& places) {
  const auto record = [&](const Rows& rows, absl::StatusOr<Column> values, bool function_failed) {
    if (function_failed) return Fail(request, places[rows[0]], values.status());
    Record(request, Pick(places, rows), std::move(values));
  };
  call_.executor->Run(RowsFor(request, places), request.frames, record);
}

void CachedCall::Fail(const Request& request, std::uint32_t place, const absl::Status& cause) {
  const absl::Status located = WithLocation(request, place, cause);
  const std::optional<Service>& service = request.call.function->signature().service;
  if (!service || !service->null_on_error) return Record(request, {place}, located);
  const std::uint32_t row = request.rows[place];
  call_.context.metrics->Count([&](Stats& stats) { ++stats.failed[request.call.name]; });
  call_.context.metrics->WithFindings(
      [&](auto& found) { found.failures.emplace(request.call.name, located.message()); });
  const MutexLock lock(mutex_);
  refs_[row] = computed_[IdentityOf(request.call, row)] = {ValueRef::kFailedAsNull};
}

absl::Status CachedCall::WithLocation(const Request& request, std::uint32_t place,
                                      const absl::Status& cause) const {
  const MutexLock lock(mutex_);
  const FrameRef frame = FrameOf(request.rows[place]);
  const Video* video = call_.context.catalog->FindVideo(frame.video_id);
  const std::string what =
      storage_frames_.empty() || std::ranges::any_of(request.call.args, IsClip, &BoundExpr::type)
          ? absl::StrCat("frame ", frame.frame_number)
          : absl::StrCat("the sound from ", SecondsAt(frame.frame_number * kSamplesPerFrame), " s");
  const std::string where = video ? absl::StrCat(" on ", what, " of ", video->source) : "";
  return Prefixed(cause, request.call.name, " failed", where, ": ");
}

void CachedCall::Record(const Request& request, const Rows& places, absl::StatusOr<Column> values) {
  const MutexLock lock(mutex_);
  ValueRef next = AddColumn(std::move(values));
  Rows rows;
  std::vector<std::int64_t> answered;
  for (const std::uint32_t place : places) {
    const std::uint32_t row = rows.emplace_back(request.rows[place]);
    if (next.column != ValueRef::kFailed) answered.push_back(HandleOf(row));
    refs_[row] = computed_[IdentityOf(request.call, row)] = next;
    next.index += next.column != ValueRef::kFailed;
  }
  Save(rows);
  call_.context.metrics->WithFindings([&](QueryMetrics::Findings& found) {
    if (found.sampled) found.sampled->insert(answered.begin(), answered.end());
  });
}

}  // namespace viva
