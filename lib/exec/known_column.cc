#include "exec/known_column.h"

#include <algorithm>
#include <limits>
#include <map>
#include <ranges>

#include "absl/container/flat_hash_set.h"
#include "core/bytes.h"
#include "core/column_builder.h"
#include "core/digest.h"
#include "core/images.h"
#include "core/status.h"
#include "core/values.h"
#include "exec/allowance.h"

namespace viva {

namespace {

// The results of a call on sound are stored by where that starts, as if this many samples were a
// frame.
constexpr std::int64_t kSamplesAPlace = Audio::kRate / 25;

// Those of a call by value are spread over so many frames of no video, so that chunks stay short.
constexpr std::int64_t kPlacesByValue = 1 << 16;

// A batch of no more, such as an index chooses, unpacks only its own frames of a chunk.
constexpr std::size_t kFewRows = 128;

bool IsStoredByArguments(const Term& call) {
  return call.function->signature().by_value ||
         (!call.reads_pixels() && CallKey::ReadsStretches(call));
}

}  // namespace

struct KnownColumn::Request {
  const Term& call;
  std::span<const Column> args;
  const Rows& rows;
  const Frames& frames;
};

KnownColumn::KnownColumn(Evaluation& evaluation, const Term& call, const Batch& input)
    : evaluation_(evaluation),
      call_(evaluation.CallFor(call)),
      has_varying_arguments_(
          std::ranges::any_of(call.args, [](const TermPtr& arg) { return CallKey::Varies(*arg); })),
      by_block_(call.function->signature().by_block),
      size_(input.size),
      hashes_(has_varying_arguments_ ? input.size : 0),
      own_places_(IsStoredByArguments(call) ? input.size : 0) {
  if (const auto slot = evaluation.step.frame_slot) row_frames_ = &input.columns[*slot];
  if (own_places_.empty()) frames_ = row_frames_;
}

Outcome KnownColumn::Get(const Term& call, std::span<const Column> args, const Rows& rows,
                         Effort effort, const Frames& frames) {
  const Request request{call, args, rows, frames};
  return IsForEachEdit(call) ? GetForEachEdit(request, effort) : GetOnce(request, effort);
}

Outcome KnownColumn::GetForEachEdit(const Request& request, Effort effort) {
  const Column& lists = request.args.back();
  const Column& edits = lists.child(0);
  const Rows parents = ParentsOf(lists);
  Rows elements = RowRange(0, edits.size());
  std::erase_if(elements, [&](std::uint32_t i) { return edits.IsNull(i); });
  Rows rows;
  {
    const std::scoped_lock lock(mutex_);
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

Outcome KnownColumn::GetOnce(const Request& request, Effort effort) {
  const Term& call = request.call;
  const Rows& rows = request.rows;
  std::unique_lock lock(mutex_);
  if (places_.empty() && !whole_ && rows.size() == size_) whole_ = LoadWhole(call);
  if (whole_) ReportDamageIn(request);
  if (whole_) return {rows.size() == size_ ? *whole_ : whole_->Take(rows)};
  places_.resize(size_ + parents_.size());
  LookUp(request);
  if (effort >= (call.reads_pixels() ? Effort::kAll : Effort::kNoPixels)) {
    // Rows with the same arguments share one call.
    Rows missing;
    Rows firsts;
    absl::flat_hash_set<Identity> asked;
    for (std::uint32_t i = 0; i < rows.size(); ++i) {
      if (places_[rows[i]].piece != Place::kMissing) continue;
      const Identity identity = IdentityOf(call, rows[i]);
      const bool is_first = !computed_.contains(identity) && asked.insert(identity).second;
      is_first ? firsts.push_back(i) : missing.push_back(rows[i]);
    }
    lock.unlock();
    Compute(request, firsts);
    lock.lock();
    for (const std::uint32_t row : missing) places_[row] = computed_.at(IdentityOf(call, row));
    if (own_places_.empty()) Save(missing);
  }
  for (const std::uint32_t row : call.function->signature().service ? rows : Rows()) {
    if (places_[row].piece == Place::kForgiven) evaluation_.tally->NoteUnknown(HandleOf(row));
  }
  ReportDamageIn(request);
  return Gather(rows);
}

void KnownColumn::ReportDamageIn(const Request& request) {
  if (!evaluation_.knows_damage || !(request.call.reads_pixels() || call_.key.reads_stretches))
    return;
  std::vector<FrameRef> places;
  for (const std::uint32_t row : request.rows) {
    if (whole_ || places_[row].piece >= 0) places.push_back(FrameOf(row));
  }
  evaluation_.ReportStoredDamage(request.call, places);
}

std::optional<std::int64_t> KnownColumn::AwaitedBlock(std::uint32_t row) {
  if (!by_block_) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (places_.empty() || places_[row].piece != Place::kMissing) return std::nullopt;
  return hashes_[row];
}

bool KnownColumn::Settles(const Rows& rows) {
  const std::scoped_lock lock(mutex_);
  const auto is_settled = [&](std::uint32_t row) {
    return places_[row].piece != Place::kUnasked && places_[row].piece != Place::kMissing;
  };
  return whole_ || (!places_.empty() && std::ranges::all_of(rows, is_settled));
}

// Rows without a frame keep their results under segment 0.
FrameRef KnownColumn::FrameOf(std::uint32_t row) const {
  if (!own_places_.empty()) return own_places_[row];
  return FromHandle(HandleOf(row));
}

std::int64_t KnownColumn::HandleOf(std::uint32_t row) const {
  if (row >= size_) {
    const std::scoped_lock lock(mutex_);
    row = parents_[row - size_];
  }
  return row_frames_ && !row_frames_->IsNull(row) ? row_frames_->data().ints[row] : 0;
}

std::pair<std::int64_t, std::uint32_t> KnownColumn::ChunkOf(const FrameRef& frame) const {
  const Video* video = evaluation_.catalog->FindVideo(frame.video_id);
  return {video ? video->segment.id : 0, frame.frame_number / call_.key.frames_per_chunk};
}

KnownColumn::Identity KnownColumn::IdentityOf(const Term& call, std::uint32_t row) const {
  const FrameRef frame = call.reads_pixels() ? FrameOf(row) : FrameRef();
  return {ToHandle({ChunkOf(frame).first, frame.frame_number}),
          has_varying_arguments_ ? hashes_[row] : 0};
}

std::optional<Column> KnownColumn::LoadWhole(const Term& call) {
  if (has_varying_arguments_ || !frames_ || frames_->has_nulls()) return std::nullopt;
  std::vector<Batch> pieces;
  for (std::span<const std::int64_t> rest = frames_->data().ints; !rest.empty();) {
    const FrameRef frame = FromHandle(rest.front());
    const Chunk& chunk = Load(frame).chunk;
    const std::size_t size = chunk.frames.size();
    if (size == 0 || size > rest.size()) return std::nullopt;
    std::int64_t differences = 0;
    for (std::size_t i = 0; i < size; ++i)
      differences |= rest[i] ^ ToHandle({frame.video_id, chunk.frames[i]});
    if (differences != 0) return std::nullopt;
    pieces.push_back({size, {chunk.values}});
    rest = rest.subspan(size);
  }
  evaluation_.tally->Count(
      [&](Stats& stats) { stats.cached[call.name] += static_cast<std::int64_t>(size_); });
  return Batch::Concatenate(pieces).columns[0];
}

void KnownColumn::Identify(const Request& request, std::size_t place, Hasher& hasher) {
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
        key += evaluation_.catalog->FindVideo(frame.video_id)->segment.fingerprint;
        Put(key, frame.frame_number);
        if (!own_places_.empty()) own_places_[row] = frame;
      }
      continue;
    }
    if (request.args[i].type() != Type::Audio()) {
      AppendKey(request.args[i], place, key);
      continue;
    }
    const AudioRef sound = request.args[i].AudioAt(place);
    const Video& video = *evaluation_.catalog->FindVideo(sound.video_id);
    key += video.segment.fingerprint;
    Put(key, sound.start);
    Put(key, sound.length);
    // What is silence now may yet be recorded.
    if (video.recording && SecondsAt(sound.start + sound.length) > video.segment.duration)
      Put(key, video.segment.frames);
    if (!own_places_.empty()) {
      own_places_[row] = {sound.video_id,
                          std::clamp<std::int64_t>(sound.start / kSamplesAPlace, 0,
                                                   std::numeric_limits<std::int32_t>::max())};
    }
  }
  hashes_[row] = HashOfArguments(key, hasher);
  if (request.call.function->signature().by_value)
    own_places_[row] = {0, hashes_[row] & (kPlacesByValue - 1)};
}

void KnownColumn::LookUp(const Request& request) {
  Hasher hasher;
  const LoadedChunk* loaded = nullptr;
  FrameRef chunk_begin;
  std::size_t guess = 0;
  std::int64_t hits = 0;
  for (std::size_t i = 0; i < request.rows.size(); ++i) {
    const std::uint32_t row = request.rows[i];
    if (places_[row].piece != Place::kUnasked) continue;
    if (has_varying_arguments_) Identify(request, i, hasher);
    const FrameRef frame = FrameOf(row);
    const std::uint32_t span = call_.key.frames_per_chunk;
    if (!loaded || frame.video_id != chunk_begin.video_id ||
        static_cast<std::uint64_t>(frame.frame_number - chunk_begin.frame_number) >= span) {
      loaded = &Load(frame);
      chunk_begin = {frame.video_id, frame.frame_number / span * span};
    }
    if (const auto index = loaded->chunk.Find(frame.frame_number,
                                              has_varying_arguments_ ? hashes_[row] : 0, guess)) {
      places_[row] = {loaded->first.piece, static_cast<std::uint32_t>(*index)};
      guess = *index + 1;
      hits += !by_block_ || evaluation_.IsFirstSight(call_, hashes_[row]);
    } else {
      places_[row] = loaded->first.piece == Place::kFailed ? loaded->first : Place{Place::kMissing};
    }
  }
  if (hits > 0)
    evaluation_.tally->Count([&](Stats& stats) { stats.cached[request.call.name] += hits; });
}

const KnownColumn::LoadedChunk& KnownColumn::Load(const FrameRef& frame) {
  const auto [entry, is_new] = chunks_.try_emplace(ChunkOf(frame));
  if (!is_new) return entry->second;
  Rows only;
  if (frames_ && size_ <= kFewRows) {
    for (std::uint32_t row = 0; row < size_; ++row) only.push_back(FrameOf(row).frame_number);
    std::ranges::sort(only);
  }
  absl::StatusOr<ResultCache::Found> found = evaluation_.store.results.Read(
      call_.key, entry->first.first, entry->first.second, call_.wanted, only);
  if (!found.ok()) return entry->second = {.first = Keep(found.status())};
  evaluation_.tally->CountLoaded(found->bytes);
  if (found->damaged) {
    evaluation_.tally->Warn(absl::StrCat("some cached results of ", call_.key.function,
                                         " were damaged, and are computed again"));
  }
  const Place first = Keep(found->chunk.values);
  return entry->second = {std::move(found->chunk), first};
}

KnownColumn::Place KnownColumn::Keep(absl::StatusOr<Column> values) {
  if (!values.ok()) {
    failures_.push_back(values.status());
    return {Place::kFailed, static_cast<std::uint32_t>(failures_.size() - 1)};
  }
  pieces_.push_back(*std::move(values));
  return {static_cast<std::int32_t>(pieces_.size() - 1), 0};
}

Outcome KnownColumn::Gather(const Rows& rows) const {
  Outcome out;
  ColumnBuilder values(call_.key.type);
  for (std::size_t begin = 0, end = 1; begin < rows.size(); begin = end++) {
    const Place first = places_[rows[begin]];
    if (first.piece < 0) {
      if (first.piece != Place::kForgiven)
        out.faults.Set(begin, first.piece == Place::kFailed ? failures_[first.index] : Pending());
      values.Append(Value());
      continue;
    }
    while (end < rows.size() && places_[rows[end]].piece == first.piece &&
           places_[rows[end]].index == first.index + (end - begin)) {
      ++end;
    }
    const Column& piece = pieces_[first.piece];
    if (end - begin == rows.size() && piece.size() == rows.size()) return {piece};
    values.Append(piece, first.index, first.index + (end - begin));
  }
  out.values = std::move(values).Finish();
  return out;
}

void KnownColumn::Save(const Rows& rows) {
  std::map<std::pair<std::int64_t, std::uint32_t>, Rows> by_chunk;
  for (const std::uint32_t row : rows) {
    if (places_[row].piece >= 0) by_chunk[ChunkOf(FrameOf(row))].push_back(row);
  }
  for (const auto& [address, members] : by_chunk) {
    Chunk results{.values = Gather(members).values};
    for (const std::uint32_t row : members) {
      results.frames.push_back(FrameOf(row).frame_number);
      if (has_varying_arguments_) results.hashes.push_back(hashes_[row]);
    }
    evaluation_.store.results.Add(call_.key, address.first, address.second, std::move(results));
  }
}

void KnownColumn::Compute(const Request& request, const Rows& places) {
  if (places.empty()) return;
  Function& function = *request.call.function;
  std::call_once(call_.prepare_once, [&] {
    const Stopwatch watch;
    if (call_.is_sent) return;
    call_.prepared = function.Prepare();
    if (call_.prepared.ok()) evaluation_.NoteLoad(request.call, watch.seconds());
  });
  if (!call_.prepared.ok()) return Learn(request, places, call_.prepared);

  if (by_block_ || (function.signature().by_value && has_varying_arguments_)) {
    for (const std::uint32_t place : places) ComputeBlock(request, place);
    return;
  }
  if (call_.is_sent) return Invoke(request, places);

  Rows batch;
  for (const std::uint32_t place : places) {
    if (request.call.reads_pixels()) {
      const absl::StatusOr<FramePtr>& frame =
          request.frames.at(ToHandle(FrameOf(request.rows[place])));
      if (!frame.ok() || !*frame) {
        Learn(request, {place},
              frame.ok() ? absl::StatusOr<Column>(Column::Repeat(call_.key.type, {}, 1))
                         : frame.status());
        continue;
      }
    }
    batch.push_back(place);
    if (std::ssize(batch) == function.signature().batch_size)
      Invoke(request, std::exchange(batch, {}));
  }
  if (!batch.empty()) Invoke(request, batch);
}

// The rows of a block, or a value, may lie in several steps, batches and queries, which take turns
// here.
void KnownColumn::ComputeBlock(const Request& request, std::uint32_t place) {
  const std::uint32_t row = request.rows[place];
  const auto claim = evaluation_.ClaimFor(call_, hashes_[row]);
  std::unique_lock turn(claim->turn, std::defer_lock);
  while (!turn.try_lock_for(Monitor::kInterval)) {
    if (evaluation_.cancelled) return Learn(request, {place}, Stopped());
  }
  if (!claim->value) {
    // A query that has ended may have stored it since this batch looked.
    const auto [segment, chunk] = ChunkOf(FrameOf(row));
    const auto stored = evaluation_.store.results.Read(call_.key, segment, chunk, {});
    const auto index =
        stored.ok() ? stored->chunk.Find(FrameOf(row).frame_number, hashes_[row], 0) : std::nullopt;
    if (index) claim->value = stored->chunk.values.Slice(*index, *index + 1);
  }
  if (claim->value) return Learn(request, {place}, *claim->value);

  Invoke(request, {place});
  const std::scoped_lock lock(mutex_);
  if (places_[row].piece >= 0) claim->value = pieces_[places_[row].piece];
}

CallRows KnownColumn::RowsFor(const Request& request, const Rows& places) const {
  const Term& call = request.call;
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
  for (const std::uint32_t place : call.reads_pixels() ? places : Rows())
    rows.frames.push_back(ToHandle(FrameOf(request.rows[place])));
  return rows;
}

void KnownColumn::Invoke(const Request& request, Rows places) {
  if (evaluation_.allowance) {
    const std::size_t granted = evaluation_.allowance->Take(places.size());
    if (granted < places.size())
      Learn(request, Rows(places.data() + granted, places.data() + places.size()), Unaffordable());
    places.resize(granted);
    if (places.empty()) return;
  }
  if (call_.is_sent) return Send(request, places);
  const Term& call = request.call;
  const absl::StatusOr<CallInput> input = InputOf(request, places);
  const bool waits = call.function->signature().service.has_value();
  double seconds = 0;
  if (waits) evaluation_.on_wait(true);
  absl::StatusOr<Column> values =
      input.ok() ? call.function->Call(*input, seconds) : input.status();
  if (waits) evaluation_.on_wait(false);
  if (values.status().code() == kStopped || IsUnaffordable(values.status()))
    return Learn(request, places, values);
  if (input.ok()) evaluation_.NoteCall(call, places.size(), seconds, values);
  if (values.ok()) return Learn(request, places, values);

  if (places.size() > 1) {
    for (const std::uint32_t place : places) Invoke(request, {place});
    return;
  }
  input.ok() ? Fail(request, places[0], values.status()) : Learn(request, places, values);
}

absl::StatusOr<CallInput> KnownColumn::InputOf(const Request& request, const Rows& places) {
  const Signature& signature = request.call.function->signature();
  ASSIGN_OR_RETURN(
      CallInput input,
      InputFor(signature, RowsFor(request, places), request.frames,
               evaluation_.is_rehearsal ? nullptr : &evaluation_.sounds, evaluation_.cancelled));
  for (std::size_t row = 0; row < input.size; ++row) {
    for (const Column& argument : input.arguments) {
      if (!IsClip(argument.type())) continue;
      ASSIGN_OR_RETURN(input.clips.emplace_back(), evaluation_.ReadClip(argument, row));
    }
  }
  if (signature.service) input.pay = [this](double dollars) { return evaluation_.Pay(dollars); };
  return input;
}

void KnownColumn::Fail(const Request& request, std::uint32_t place, const absl::Status& cause) {
  const absl::Status blamed = Blame(request, place, cause);
  const std::optional<Service>& service = request.call.function->signature().service;
  if (!service || !service->null_on_error) return Learn(request, {place}, blamed);
  const std::uint32_t row = request.rows[place];
  evaluation_.tally->Fail(request.call.name, blamed);
  const std::scoped_lock lock(mutex_);
  places_[row] = computed_[IdentityOf(request.call, row)] = {Place::kForgiven};
}

void KnownColumn::Send(const Request& request, const Rows& places) {
  const absl::StatusOr<Delivery> done =
      evaluation_.cancelled ? Stopped() : evaluation_.Send(request.call, RowsFor(request, places));
  if (!done.ok()) return Learn(request, places, done.status());
  std::vector<std::uint8_t> succeeded(places.size(), true);
  for (const auto& [row, fault] : done->faults) {
    succeeded.at(row) = false;
    Learn(request, {places[row]},
          fault.code() == kFunctionError ? Blame(request, places[row], fault) : fault);
  }
  const Rows rows = RowsWhere(succeeded);
  Learn(request, Pick(places, rows), done->values.Take(rows));
}

absl::Status KnownColumn::Blame(const Request& request, std::uint32_t place,
                                const absl::Status& cause) const {
  const FrameRef frame = FrameOf(request.rows[place]);
  const Video* video = evaluation_.catalog->FindVideo(frame.video_id);
  const std::string what =
      own_places_.empty() || std::ranges::any_of(request.call.args, IsClip, &Term::type)
          ? absl::StrCat("frame ", frame.frame_number)
          : absl::StrCat("the sound from ", SecondsAt(frame.frame_number * kSamplesAPlace), " s");
  const std::string where = video ? absl::StrCat(" on ", what, " of ", video->source) : "";
  return Prefixed(cause, request.call.name, " failed", where, ": ");
}

void KnownColumn::Learn(const Request& request, const Rows& places, absl::StatusOr<Column> values) {
  const std::scoped_lock lock(mutex_);
  Place next = Keep(std::move(values));
  Rows rows;
  std::vector<std::int64_t> answered;
  for (const std::uint32_t place : places) {
    const std::uint32_t row = rows.emplace_back(request.rows[place]);
    if (next.piece != Place::kFailed) answered.push_back(HandleOf(row));
    places_[row] = computed_[IdentityOf(request.call, row)] = next;
    next.index += next.piece != Place::kFailed;
  }
  Save(rows);
  evaluation_.tally->NoteSampled(answered);
}

}  // namespace viva
