#include "streaming/subscriber.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "absl/cleanup/cleanup.h"
#include "core/bytes.h"
#include "core/digest.h"
#include "core/values.h"
#include "plan/planner.h"
#include "sql/printer.h"
#include "store/subscription_store.h"
#include "streaming/streams.h"
#include "video/timing.h"

namespace viva {
namespace {

// The catalog is polled, since another process may be the one that records.
constexpr std::chrono::milliseconds kBetweenPolls{20};

// Whether the next frame to come is sure to be a row, which ends the last one.
bool EndsBetweenRows(const Video& video, std::optional<double> fps) {
  const double rows = video.segment.duration * fps.value_or(0);
  return std::abs(rows - std::round(rows)) < kTimeSlack;
}

absl::StatusOr<double> SecondOf(const Video& video, std::int64_t frame,
                                const VideoSource& video_source) {
  if (frame == 0) return 0;
  if (frame == video.segment.frames) return video.segment.duration;
  ASSIGN_OR_RETURN(const Timeline timeline, LoadTimeline(video, video_source));
  return timeline.Time(frame);
}

// The first multiple of `period` after `time`.
absl::Time NextMultiple(absl::Time time, absl::Duration period) {
  return absl::UnixEpoch() + absl::Floor(time - absl::UnixEpoch(), period) + period;
}

bool SkipsRowsIn(const Table& table, absl::Time start, absl::Time end) {
  return std::ranges::any_of(table.videos, [&](const Video& video) {
    const auto time_of = [&](std::int64_t frame) {
      return video.Start().value() +
             absl::Seconds(video.ElapsedAt(SecondsIn(FrameSpan{&video, 0, frame})));
    };
    return std::ranges::any_of(video.shed_ranges, [&](const ShedRange& part) {
      return time_of(part.begin) < end && time_of(part.end) > start;
    });
  });
}

bool SkipsRowsIn(const std::vector<FrameSpan>& spans) {
  return std::ranges::any_of(spans, [](const FrameSpan& span) {
    return !span.video->shed_ranges.empty() && span.video->shed_ranges.back().end > span.begin;
  });
}

}  // namespace

std::string Subscriber::Position::Pack() const {
  std::string bytes;
  Put(bytes, absl::ToUnixMicros(answered_until));
  return bytes + cursor.Pack();
}

std::optional<Subscriber::Position> Subscriber::Position::Unpack(std::string_view bytes) {
  ByteReader in(bytes);
  const absl::Time time = absl::FromUnixMicros(in.Get<std::int64_t>());
  std::optional<Cursor> cursor = Cursor::Unpack(in.Rest());
  return cursor ? std::optional(Position{*std::move(cursor), time}) : std::nullopt;
}

Subscriber::Subscriber(std::shared_ptr<Engine> engine, StandingQuery query,
                       const SubscribeOptions& options)
    : engine_(std::move(engine)),
      query_(std::move(query)),
      member_{query_, options.name, options.max_delay} {}

Subscriber::~Subscriber() {
  if (!engine_->is_inherited()) manager_.Leave(member_);
}

absl::StatusOr<Subscription> Subscriber::Start(Session& session, const Query& query,
                                               const SubscribeOptions& options) {
  if (options.max_delay && !(*options.max_delay > 0))
    return QueryError("max_delay lies above 0 seconds, unlike ", *options.max_delay);
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(StandingQuery standing, StandingQuery::Of(session, query, catalog));
  const std::shared_ptr<Subscriber> self(
      new Subscriber(session.engine().lock(), std::move(standing), options));
  const Table& table = *FindNamed(catalog->tables, self->query_.table());
  if (!options.from_start) {
    self->position_.cursor = Cursor::AtEndOf(table);
    for (const Video& video : table.videos)
      self->position_.answered_until =
          std::max(self->position_.answered_until, EndOf(video).value_or(absl::InfinitePast()));
  }
  if (!options.name.empty()) RETURN_IF_ERROR(self->Resume(session, query));
  self->member_.ready.watermark = self->position_.cursor;
  self->Publish({}, self->position_.cursor);
  self->member_.seconds_a_row =
      self->query_.cost_of_a_row() /
      static_cast<double>(session.ContextFor(catalog).environment().cores());
  RETURN_IF_ERROR(self->manager_.Join(self->member_));
  RETURN_IF_ERROR(self->Save(session));
  return Subscription(self);
}

absl::Status Subscriber::Resume(Session& session, const Query& query) {
  const std::string& name = member_.name;
  RETURN_IF_ERROR(CheckName("subscription", name));
  RETURN_IF_ERROR(session.CheckWritable());
  ASSIGN_OR_RETURN(const std::string sql, ToSql(query));
  digest_ = Hasher().Add(sql).Finish();
  ASSIGN_OR_RETURN(const auto saved, SubscriptionStore(*session.store().file).Find(name));
  is_saved_ = saved.has_value();
  if (!saved) return absl::OkStatus();
  if (saved->query != digest_)
    return QueryError("the subscription ", name,
                      " was made with another query; drop it, or take another name");
  const std::optional<Position> position = Position::Unpack(saved->cursor);
  if (!position)
    return StorageError("the place of the subscription ", name,
                        " is damaged; drop it to start anew");
  position_ = *position;
  return absl::OkStatus();
}

absl::Status Subscriber::Save(Session& session) {
  if (!is_saved_ && !digest_.empty())
    RETURN_IF_ERROR(
        SubscriptionStore(*session.store().file).Put(member_.name, {digest_, position_.Pack()}));
  is_saved_ = true;
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Update>> Subscriber::Next(std::optional<double> timeout_seconds,
                                                       const RunOptions& options) {
  if (engine_->is_inherited()) return StorageError("a forked process must subscribe for itself");
  const MutexLock lock(next_mutex_);
  if (is_over_) return std::nullopt;
  is_in_next_ = true;
  const absl::Cleanup leave = [this] { is_in_next_ = false; };
  std::stop_source stop;
  const auto request = [&] { stop.request_stop(); };
  const std::stop_callback on_stop(options.stop_token, request);
  const std::stop_callback on_close(closing_.get_token(), request);
  const RunOptions own{stop.get_token(), options.on_progress};
  auto update =
      engine_->Run(own, [&](Session& session) { return Wait(session, timeout_seconds, own); });
  if (update.ok()) return update;
  manager_.NoteFailure(member_);
  return closing_.stop_requested() ? std::nullopt : update;
}

absl::StatusOr<std::optional<Update>> Subscriber::Wait(Session& session,
                                                       std::optional<double> timeout_seconds,
                                                       const RunOptions& options) {
  for (const Stopwatch watch;;) {
    RETURN_IF_ERROR(Save(session));
    RETURN_IF_ERROR(session.monitor().Poll());
    // This is read before the catalog, so that the catalog has all that the streams wrote.
    const bool has_ended = engine_->extension<Streams>().HaveEnded(query_.table());
    has_flushed_ &= has_ended;
    ASSIGN_OR_RETURN(const auto catalog, session.catalog());
    ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, {query_.table()}));
    const bool has_new_rows = manager_.HasNewRows(member_, *table);
    if (!micro_batch_) has_ended_ = has_ended && !has_new_rows;
    if (micro_batch_ || has_new_rows || (has_ended_ && !has_flushed_) || CanRelease(*table)) {
      // Each round looks at files and workers afresh.
      ASSIGN_OR_RETURN(std::optional<Update> update,
                       engine_->Run(options, [&](Session& own) { return Round(own); }));
      if (update) return update;
    } else if (has_ended_) {
      is_over_ = true;
      return std::nullopt;
    } else if (timeout_seconds && !(watch.seconds() < *timeout_seconds)) {
      return std::nullopt;
    } else {
      std::this_thread::sleep_for(kBetweenPolls);
    }
  }
}

bool Subscriber::CanRelease(const Table& table) const {
  return std::ranges::any_of(table.videos, [&](const Video& video) {
    const Cursor::Mark mark = position_.cursor.In(video);
    return mark.held < mark.frame && IsFinal(video);
  });
}

absl::StatusOr<std::optional<Update>> Subscriber::Round(Session& session) {
  using Kind = StandingQuery::Kind;
  if (micro_batch_) {
    // The micro-batch may have waited long, as after an error, and the table have lost videos.
    ASSIGN_OR_RETURN(const auto newest, session.catalog());
    if (newest->version != micro_batch_->catalog->version) micro_batch_.reset();
  }
  if (!micro_batch_) {
    ASSIGN_OR_RETURN(micro_batch_, manager_.Take(session, member_));
    is_shed_ |= micro_batch_->is_shed;
    has_flushed_ = has_ended_;
  }
  SubscriptionManager::MicroBatch& micro_batch = *micro_batch_;
  const Table& table = *FindNamed(micro_batch.catalog->tables, query_.table());
  const Stopwatch watch;
  Position position = position_;
  position.cursor = micro_batch.watermark;
  std::optional<absl::Time> end;
  Data data;
  if (query_.kind() == Kind::kSliding) {
    ASSIGN_OR_RETURN(end, NextWindowEnd(session, table));
    if (end) {
      const absl::Time start = *end - query_.range();
      ASSIGN_OR_RETURN(
          const auto select, query_.On(session, micro_batch.catalog, [&](const std::string& name) {
            return Col(name, "timestamp") >= Lit(start) && Col(name, "timestamp") < Lit(*end);
          }));
      ASSIGN_OR_RETURN(data, select->Run());
      is_shed_ |= SkipsRowsIn(table, start, *end);
      position = {position_.cursor, *end};
    }
  } else if (query_.kind() != Kind::kLatest) {
    ASSIGN_OR_RETURN(data, AnswerNewRows(session, table, position));
  } else if (!position_.cursor.Until(micro_batch.watermark, table).empty()) {
    ASSIGN_OR_RETURN(const auto select, query_.On(session, micro_batch.catalog,
                                                  [](const std::string&) { return Lit(true); }));
    ASSIGN_OR_RETURN(data, select->Run());
    is_shed_ |= std::ranges::any_of(data->report.provenance.value().videos, [&](std::int64_t id) {
      return !micro_batch.catalog->FindVideo(id)->shed_ranges.empty();
    });
  }
  if (data && !query_.is_shareable()) manager_.Measure(member_, micro_batch, watch.seconds());

  Stats work = data ? data->report.stats : Stats();
  const Share share = std::exchange(micro_batch.share, {});
  AddShare(share.stats, work);
  AddStats(work, unreported_);
  Publish(work, position.cursor);
  for (const std::string& warning : share.warnings) session.Log(LogLevel::kStream, warning);
  position_ = std::move(position);
  is_saved_ = false;
  if (!end) micro_batch_.reset();
  const bool is_windowed = query_.kind() == Kind::kSliding || query_.kind() == Kind::kLatest;
  if (!data || (data->rows.size() == 0 && !is_windowed && data->report.warnings.empty()))
    return std::nullopt;
  Update update = Deliver(data);
  update.lag = LagIn(session).value_or(0);
  if (end) std::tie(update.start, update.end) = std::pair(*end - query_.range(), *end);
  return update;
}

// `position` starts at the watermark, and comes to hold the rows whose answer may yet change.
absl::StatusOr<Subscriber::Data> Subscriber::AnswerNewRows(Session& session, const Table& table,
                                                           Position& position) {
  std::vector<FrameSpan> spans = position_.cursor.Until(position.cursor, table, true);
  if (spans.empty()) return nullptr;
  std::map<std::string, node::LiveEdge, std::less<>> edges;
  for (FrameSpan& span : spans) {
    const Video& video = *span.video;
    const bool is_at_end = span.end >= FramesReady(video);
    if (query_.kind() == StandingQuery::Kind::kEvents) {
      node::LiveEdge& edge = edges[video.source];
      ASSIGN_OR_RETURN(edge.before,
                       SecondOf(video, position_.cursor.In(video).frame, session.video_source()));
      if (is_at_end && IsFinal(video)) continue;
      ASSIGN_OR_RETURN(edge.now, SecondOf(video, span.end, session.video_source()));
    } else if (query_.reads_durations() && is_at_end && !IsFinal(video) &&
               !EndsBetweenRows(video, table.fps)) {
      ASSIGN_OR_RETURN(const Timing timing, Timing::Of(video, table.fps, session.video_source()));
      if (timing.rows() > 0)
        position.cursor.Hold(video,
                             span.end = std::max(span.begin, timing.FrameOf(timing.rows() - 1)));
    }
  }
  ASSIGN_OR_RETURN(const auto select, query_.On(session, micro_batch_.value().catalog, spans));
  if (node::MergeWindows* merge = StandingQuery::MergeIn(select->plan())) merge->edges = &edges;
  ASSIGN_OR_RETURN(Data data, select->Run());
  is_shed_ |= SkipsRowsIn(spans);
  for (const FrameSpan& span : spans) {
    const std::optional<double> held = edges[span.video->source].held_from;
    if (!held) continue;
    ASSIGN_OR_RETURN(const Timeline timeline, LoadTimeline(*span.video, session.video_source()));
    position.cursor.Hold(*span.video, FramesBefore(timeline, *held));
  }
  return data;
}

// The end of the first unanswered window that has footage, if no more rows can come into it.
absl::StatusOr<std::optional<absl::Time>> Subscriber::NextWindowEnd(Session& session,
                                                                    const Table& table) const {
  absl::Time next = absl::InfiniteFuture();
  absl::Time known_until = absl::InfiniteFuture();
  absl::Time latest = absl::InfinitePast();
  for (const Video& video : table.videos) {
    const std::optional<absl::Time> start = video.Start();
    if (!start) return CheckWindow({.seconds = 1}, table);
    absl::Time end = NextMultiple(std::max(*start, position_.answered_until), query_.slide());
    // A window that lies within a pause has no footage.
    if (!video.segment.capture.clock.empty()) {
      const double time = video.TimeAt(absl::ToDoubleSeconds(end - query_.range() - *start));
      const absl::Time next_footage = *start + absl::Seconds(video.ElapsedAt(time));
      if (next_footage >= end) end = NextMultiple(next_footage, query_.slide());
    }
    if (end - query_.range() < EndOf(video)) next = std::min(next, end);
    latest = std::max(latest, EndOf(video).value());
    const std::int64_t frame = micro_batch_.value().watermark.In(video).frame;
    // A stalled upload must not keep the windows of all other footage open.
    if (frame >= FramesReady(video) && (IsFinal(video) || video.upload)) continue;
    ASSIGN_OR_RETURN(const double second, SecondOf(video, frame, session.video_source()));
    known_until = std::min(known_until, *start + absl::Seconds(video.ElapsedAt(second)));
  }
  // At the very end, one more window has the last rows.
  if (has_ended_) latest += query_.slide() - absl::Microseconds(1);
  return next <= std::min(known_until, latest) ? std::optional(next) : std::nullopt;
}

void Subscriber::Publish(const Stats& work, const Cursor& answered) {
  const MutexLock lock(stats_mutex_);
  AddStats(work, stats_);
  answered_ = answered;
}

Update Subscriber::Deliver(const Data& data) {
  data->asked.reset();
  data->report.stats = std::exchange(unreported_, {});
  if (is_shed_) {
    data->report.guarantee.kind = "best-effort";
    data->report.guarantee.sentence =
        "Best effort: rows were skipped to keep up with the stream. They stay recorded.";
  }
  return {.rows = Result(data), .is_shed = std::exchange(is_shed_, false)};
}

absl::StatusOr<double> Subscriber::LagIn(Session& session) const {
  ASSIGN_OR_RETURN(const auto catalog, session.catalog());
  ASSIGN_OR_RETURN(const Table* table, FindVideoTable(*catalog, {query_.table()}));
  const MutexLock lock(stats_mutex_);
  return SecondsIn(answered_.Until(Cursor::AtEndOf(*table), *table));
}

absl::StatusOr<double> Subscriber::Lag() const {
  return engine_->Run({}, [&](Session& session) { return LagIn(session); });
}

absl::Status Subscriber::Acknowledge() {
  if (engine_->is_inherited()) return absl::OkStatus();
  const MutexLock lock(next_mutex_);
  if (is_saved_ || digest_.empty() || is_over_) return absl::OkStatus();
  return engine_->Run({}, [&](Session& session) { return Save(session); });
}

absl::Status Subscriber::Close(bool is_dealt_with) {
  if (engine_->is_inherited()) return absl::OkStatus();
  closing_.request_stop();
  // A callback from Next must not wait for Next's lock. The destructor then leaves the manager.
  if (Engine::IsCalledBack() && is_in_next_) return absl::OkStatus();
  absl::Status saved = is_dealt_with ? Acknowledge() : absl::OkStatus();
  const MutexLock lock(next_mutex_);
  is_over_ = true;
  manager_.Leave(member_);
  return saved;
}

Stats Subscriber::stats() const {
  const MutexLock lock(stats_mutex_);
  return stats_;
}

absl::StatusOr<std::optional<Update>> Subscription::Next(std::optional<double> timeout_seconds,
                                                         const RunOptions& options) const {
  return subscriber_->Next(timeout_seconds, options);
}

absl::Status Subscription::ForEach(const std::function<absl::Status(const Update&)>& callback,
                                   const RunOptions& options) const {
  while (true) {
    ASSIGN_OR_RETURN(const std::optional<Update> update, Next({}, options));
    if (!update) return absl::OkStatus();
    RETURN_IF_ERROR(callback(*update));
  }
}

absl::Status Subscription::Acknowledge() const { return subscriber_->Acknowledge(); }

bool Subscription::is_over() const { return subscriber_->is_over(); }

absl::StatusOr<double> Subscription::lag() const { return subscriber_->Lag(); }

Stats Subscription::stats() const { return subscriber_->stats(); }

absl::Status Subscription::Close(bool is_dealt_with) const {
  return subscriber_->Close(is_dealt_with);
}

}  // namespace viva
