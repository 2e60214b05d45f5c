#include "exec/evaluation.h"

#include <algorithm>
#include <map>

#include "core/images.h"
#include "core/status.h"
#include "core/values.h"
#include "exec/allowance.h"
#include "exec/rehearsal.h"
#include "exec/video_access.h"
#include "exec/zone_test.h"
#include "plan/steps.h"

namespace viva {

Evaluation::Call::Call(const TermPtr& term, const step::Evaluate& step)
    : key(*term), wanted{step.details.at(term->id), ZoneTestFor(step.filter, term)} {}

Evaluation::Evaluation(step::Evaluate evaluate, Feed feed, const QueryContext& context)
    : step(context.rehearsal ? context.rehearsal->Recast(std::move(evaluate), context)
                             : std::move(evaluate)),
      catalog(context.catalog),
      store(context.store),
      archive(context.archive),
      tally(context.tally),
      tables(context.tables),
      gate(context.gate),
      allowance(context.allowance),
      keeps_rows(feed == Feed::kQuestion),
      is_rehearsal(context.rehearsal != nullptr),
      knows_damage(!is_rehearsal && store.segments.HasAnyDamage()),
      tactics(context.measurements, context.tally),
      sounds(*catalog, archive, tally.get(), context.pool.size()),
      measurements_(context.measurements),
      call_terms_(CallsIn(TermsOf(step))),
      readers_(context.readers) {
  bool sends_frames = false;
  for (const TermPtr& call : call_terms_) {
    const bool reads_clips = std::ranges::any_of(call->args, IsClip, &Term::type);
    const bool is_sent = context.courier && call->function->recipe() && !reads_clips;
    if (const std::optional<Service>& service = call->function->signature().service)
      most_waiting += service->concurrency;
    calls_.try_emplace(call->id, call, step).first->second.is_sent = is_sent;
    if (is_sent) courier = context.courier;
    if (call->reads_pixels() && is_sent) sends_frames_twice = std::exchange(sends_frames, true);
    decodes_here |= call->reads_pixels() && !is_sent;
    batch_size = std::max<std::size_t>(batch_size, call->function->signature().batch_size);
    (call->reads_pixels() ? calls_with_pixels : calls_without_pixels) = true;
    calls_look_back |= call->function->signature().looks_back;
    if (call->function->signature().on_gpu && !call->is_edited) readers_ = context.gpu_readers;
  }
  if (std::ranges::any_of(call_terms_, &Term::is_edited))
    stored_edits_ = store.results.VersionsOf(kStoredImage);
  if (decodes_here && !calls_without_pixels && stored_edits_.empty() && !is_rehearsal) {
    constexpr std::size_t kMostTasksAhead = 256;
    lookahead.emplace(archive,
                      step.may_stop_early || allowance ? context.pool.size() : kMostTasksAhead);
  }
}

absl::StatusOr<Delivery> Evaluation::Send(const Term& call, CallRows rows) {
  const Video* video =
      rows.frames.empty() ? nullptr : catalog->FindVideo(FromHandle(rows.frames[0]).video_id);
  ASSIGN_OR_RETURN(Delivery done,
                   courier->Call(*call.function, std::move(rows), *catalog, sends_frames_twice));
  seconds_sent_ += done.call_seconds + done.decoding_seconds;
  for (const FrameRef& frame : done.damage)
    RecordDamage(*catalog->FindVideo(frame.video_id), frame.frame_number, archive, *tally);
  if (video) NoteDecoding(*video, "", {done.frames_decoded}, done.decoding_seconds);
  if (done.load_seconds > 0) NoteLoad(call, done.load_seconds);
  if (done.calls > 0) {
    call.function->Measure(done.calls, done.call_seconds);
    NoteCall(call, done.calls, done.call_seconds, done.values);
  }
  return done;
}

absl::Status Evaluation::Pay(double dollars) {
  if (allowance) RETURN_IF_ERROR(allowance->Pay(dollars));
  tally->Count([&](Stats& stats) { stats.dollars += dollars; });
  return absl::OkStatus();
}

absl::StatusOr<std::vector<FramePtr>> Evaluation::ReadClip(const Column& clips, std::size_t row) {
  std::map<std::int64_t, Rows> numbers;  // By video.
  const Value::List wanted = clips.Get(row).As<Value::List>();
  for (const Value& frame : wanted) {
    if (!frame.is_null())
      numbers[frame.As<FrameRef>().video_id].push_back(frame.As<FrameRef>().frame_number);
  }
  std::map<FrameRef, FramePtr> decoded;
  for (auto& [id, plan] : numbers) {
    const Stopwatch watch;
    const Video& video = *catalog->FindVideo(id);
    std::ranges::sort(plan);
    plan.erase(std::ranges::unique(plan).begin(), plan.end());
    ASSIGN_OR_RETURN(std::unique_ptr<FrameReader> reader, BorrowReader(video));
    reader->Plan(plan);
    for (const std::uint32_t number : plan) {
      if (cancelled) return Stopped();
      const absl::StatusOr<FrameReader::Decoded> next = reader->Next();
      RETURN_IF_ERROR(Unreadable(video, next.status()));
      if (next->damaged) RecordDamage(video, number, archive, *tally);
      decoded[{id, number}] = next->frame;
    }
    NoteDecoding(video, "", reader->TakeWork(), watch.seconds());
    ReturnReader(video, std::move(reader));
  }
  std::vector<FramePtr> frames;
  for (const Value& frame : wanted) {
    if (!frame.is_null() && decoded[frame.As<FrameRef>()])
      frames.push_back(decoded[frame.As<FrameRef>()]);
  }
  return frames;
}

void Evaluation::ReportStoredDamage(const Term& call, std::span<const FrameRef> places) {
  const bool reads_clips = std::ranges::any_of(call.args, IsClip, &Term::type);
  const bool reads_sound = std::ranges::count(call.args, Type::Audio(), &Term::type) > 0;
  const std::scoped_lock lock(mutex_);
  for (const FrameRef& place : places) {
    const auto [known, is_new] = damage_.try_emplace(place.video_id);
    if (!is_new && known->second.empty()) continue;
    const Video* video = catalog->FindVideo(place.video_id);
    if (is_new && video) known->second = store.segments.DamageOf(video->segment.id);
    const std::vector<std::int64_t>& frames = known->second;
    if (frames.empty()) continue;
    // How far a clip or a sound reaches is not stored, so any damage of its kind counts.
    if (reads_sound && frames.front() == SegmentStore::kSound)
      ReportDamage(*video, frames.front(), *tally);
    if (reads_clips && frames.back() >= place.frame_number)
      ReportDamage(*video, frames.back(), *tally);
    if (call.reads_pixels() && std::ranges::binary_search(frames, place.frame_number))
      ReportDamage(*video, place.frame_number, *tally);
  }
}

void Evaluation::NoteLoad(const Term& call, double seconds) const {
  if (!is_rehearsal) measurements_.NoteLoad(*call.function, seconds);
}

void Evaluation::NoteCall(const Term& call, std::size_t rows, double seconds,
                          const absl::StatusOr<Column>& results) const {
  const Function& function = *call.function;
  if (is_rehearsal) seconds = function.cost() * static_cast<double>(rows);
  tally->Account([&](Tally::Work& work) {
    Tally::Time& time = work.functions[call.name];
    time = {time.seconds + seconds, !function.signature().thread_safe,
            function.signature().service};
  });
  tally->Count([&](Stats& stats) { stats.calls[call.name] += static_cast<std::int64_t>(rows); });
  if (!is_rehearsal && results.ok()) measurements_.NoteCall(function, *results);
}

void Evaluation::NoteDecoding(const Video& video, std::string_view stored_edits,
                              FrameReader::Work work, double seconds) const {
  if (is_rehearsal) {
    seconds = measurements_.SecondsPerFrame(video.segment, stored_edits) *
              static_cast<double>(work.frames_decoded);
  } else {
    measurements_.NoteDecoding(video.segment, stored_edits, work.frames_decoded, seconds);
  }
  tally->Account([&](Tally::Work& all) { all.decoding_seconds += seconds; });
  tally->Count([&](Stats& stats) {
    stats.frames_decoded += work.frames_decoded;
    stats.bytes_fetched += work.bytes_read;
  });
}

std::optional<StoredFrames> Evaluation::ChooseStored(const Video& video, const Rows& frames,
                                                     std::span<const std::string_view> edits,
                                                     std::int64_t keyframe) const {
  if (stored_edits_.empty()) return std::nullopt;
  // A decoded frame must also be turned into RGB, and edited.
  constexpr double kSecondsToEditAPixel = 1e-9;
  const Segment& segment = video.segment;
  const auto count = static_cast<double>(frames.size());
  double least =
      static_cast<double>(frames.back() + 1 - keyframe) * measurements_.SecondsPerFrame(segment) +
      count * kSecondsToEditAPixel * segment.width * segment.height;
  std::optional<StoredFrames> best;
  for (const std::string& done : stored_edits_) {
    const double seconds = count * measurements_.SecondsPerFrame(segment, done);
    const auto follows = [&](std::string_view wanted) {
      return EditsAfter(wanted, done).has_value();
    };
    if (seconds >= least || !std::ranges::all_of(edits, follows)) continue;
    if (std::optional<StoredFrames> found = StoredFrames::Find(video, done, frames, store)) {
      best = std::move(found);
      least = seconds;
    }
  }
  return best;
}

std::unique_ptr<FrameReader> Evaluation::OpenStored(const Video& video, StoredFrames stored) {
  if (is_rehearsal)
    return MakeCountingReader({.keyframes = {stored.frames.begin(), stored.frames.end()}});
  return std::move(stored).Open(video, store, archive, *tally);
}

absl::StatusOr<std::unique_ptr<FrameReader>> Evaluation::BorrowReader(const Video& video) {
  if (!is_rehearsal) return readers_->Take(video, archive, tally.get());
  if (std::unique_ptr<FrameReader> idle = readers_->TakeIdle(video)) return idle;
  ASSIGN_OR_RETURN(Timeline timeline, LoadTimeline(video, archive));
  return MakeCountingReader(std::move(timeline));
}

std::shared_ptr<Claims::Claim> Evaluation::ClaimFor(const Call& call, std::int64_t block) {
  const std::scoped_lock lock(mutex_);
  return blocks_[{&call, block}] = store.claims.For(absl::StrCat(call.key.digest, block));
}

bool Evaluation::IsFirstSight(const Call& call, std::int64_t block) {
  const std::scoped_lock lock(mutex_);
  return blocks_.try_emplace({&call, block}).second;
}

}  // namespace viva
