#include "media/live/recorder.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <random>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "core/status.h"
#include "files/growing_file.h"
#include "files/url.h"
#include "media/live/fragmenter.h"
#include "media/live/live_input.h"
#include "media/live/sound_transcoder.h"

namespace viva {
namespace {

// Where every frame is a keyframe, a fragment takes several.
constexpr double kShortestFragmentSeconds = 0.3;
// Between tries, the wait doubles from the one to the other.
constexpr double kFirstRetrySeconds = 0.1;
constexpr double kLastRetrySeconds = 2;
// A worker's recorder must not outlive its driver.
constexpr double kAbandonedSeconds = 600;

}  // namespace

std::string NameOfLiveSource(const std::string& source) {
  if (!IsUrl(source)) return source;
  std::string origin(OriginOf(Clean(source).name));
  const std::size_t host = origin.find("//") + 2;
  return origin.erase(host, std::max(host, origin.rfind('@') + 1) - host);
}

absl::Status CheckLiveSource(const std::string& source) {
  constexpr auto kStarts = std::to_array({"rtsp://", "rtsps://", "http://", "https://", "udp://"});
  std::error_code error;
  unsigned descriptor = 0;
  if (!absl::StrContains(source, '\0') &&
      (std::ranges::any_of(kStarts, [&](const char* start) { return source.starts_with(start); }) ||
       (source.starts_with("pipe:") && absl::SimpleAtoi(source.substr(5), &descriptor)) ||
       std::filesystem::is_fifo(source, error)))
    return absl::OkStatus();
  return MediaError(NameOfLiveSource(source),
                    std::filesystem::is_regular_file(source, error)
                        ? " is a file, which ingest takes. "
                        : " is no live source. ",
                    "A stream takes an rtsp://, http(s):// or udp:// URL, a named pipe, pipe:0 for "
                    "standard input, or a folder");
}

void Recorder::Publish(const auto& change) {
  const MutexLock lock(mutex_);
  change(news_);
  changed_.notify_all();
}

// Records what comes over one connection. That makes several files if it is long, or its clock
// jumps.
class Recorder::Connection {
 public:
  Connection(Recorder& recorder, LiveInput& input) : recorder_(recorder), input_(input) {
    if (input.sound() && Fragmenter::CanHold(*input.sound())) sound_ = input.sound();
  }

  bool has_written() const { return has_written_; }

  // An error but a MediaError is one that connecting again will not mend.
  absl::Status Run() {
    if (!Fragmenter::CanHold(input_.picture()))
      return QueryError("it is ", avcodec_get_name(input_.picture().codecpar->codec_id),
                        ", and only H.264, HEVC and MPEG-2 are recorded");
    if (input_.sound() && !sound_) StartTranscoding(*input_.sound());
    absl::Status status = ReadAll();
    if (transcoder_) status.Update(AddTranscoded(nullptr));
    if (absl::Status ended = EndFragment(nullptr, true); !ended.ok()) return ended;
    return status;
  }

 private:
  void Warn(std::string warning) {
    recorder_.Publish([&](News& news) { news.warnings.push_back(std::move(warning)); });
  }

  void StartTranscoding(const AVStream& sound) {
    auto transcoder = SoundTranscoder::Create(sound);
    if (!transcoder.ok()) {
      return Warn(absl::StrCat("its sound is ", avcodec_get_name(sound.codecpar->codec_id),
                               ", which is not recorded: ", transcoder.status().message()));
    }
    transcoder_ = *std::move(transcoder);
    sound_ = &transcoder_->stream();
  }

  absl::Status AddTranscoded(AVPacket* packet) {
    for (const av::Ptr<AVPacket>& encoded : transcoder_->Transcode(packet)) {
      if (fragmenter_) RETURN_IF_ERROR(fragmenter_->Add(*encoded));
    }
    return absl::OkStatus();
  }

  absl::Status ReadAll() {
    const av::Ptr<AVPacket> packet = av::Own(av_packet_alloc());
    while (true) {
      ASSIGN_OR_RETURN(const bool more, input_.Read(*packet));
      if (!more) return absl::OkStatus();
      if (packet->size == 0) continue;
      if (packet->stream_index == input_.picture().index) RETURN_IF_ERROR(CutBefore(*packet));
      if (transcoder_ && packet->stream_index == sound_->index) {
        RETURN_IF_ERROR(AddTranscoded(packet.get()));
      } else if (fragmenter_) {
        RETURN_IF_ERROR(fragmenter_->Add(*packet));
      }
    }
  }

  absl::Status CutBefore(const AVPacket& packet) {
    if (fragmenter_ && !fragmenter_->Continues(packet)) RETURN_IF_ERROR(EndFragment(nullptr, true));
    if (!(packet.flags & AV_PKT_FLAG_KEY)) return absl::OkStatus();
    if (fragmenter_ && fragmenter_->SecondsOfFragmentUntil(packet) >= kShortestFragmentSeconds) {
      MutexLock lock(recorder_.mutex_);
      if (recorder_.since_taken_.seconds() > kAbandonedSeconds)
        return StorageError("its database has stopped asking for it");
      const bool is_last = std::exchange(recorder_.starts_anew_, false) ||
                           fragmenter_->SecondsUntil(packet) >= recorder_.options_.seconds_a_file;
      lock.unlock();
      RETURN_IF_ERROR(EndFragment(&packet, is_last));
    }
    if (fragmenter_) return absl::OkStatus();
    ASSIGN_OR_RETURN(fragmenter_, Fragmenter::Create(input_.picture(), sound_));
    return absl::OkStatus();
  }

  absl::Status EndFragment(const AVPacket* next, bool is_last) {
    if (!fragmenter_) return absl::OkStatus();
    absl::StatusOr<std::optional<Fragmenter::Cut>> cut = fragmenter_->Finish(next);
    if (!cut.ok()) Warn(absl::StrCat("some of it is left out, since ", cut.status().message()));
    absl::Status status = cut.ok() && *cut ? Write(**cut, is_last) : absl::OkStatus();
    if (is_last || !cut.ok() || !status.ok()) {
      fragmenter_.reset();
      file_.reset();
    }
    return status;
  }

  absl::Status Write(Fragmenter::Cut& cut, bool is_last) {
    Fragment& fragment = cut.fragment;
    if (!file_) {
      // A sender may run ahead of the clock, and two of its recordings must not overlap.
      start_ = std::max(recorder_.recorded_until_,
                        absl::FromUnixMillis(absl::ToUnixMillis(
                            absl::Now() - absl::Seconds(fragment.EndSeconds()))));
      description_ = std::move(cut.description);
      description_.capture = {.start = start_};  // What the sender says of its clock is not used.
      // A backup puts the recordings of all folders into one, so the time alone would not do.
      const std::string name =
          absl::StrCat(recorder_.options_.stem,
                       absl::FormatTime("%Y%m%dT%H%M%E3SZ-", start_, absl::UTCTimeZone()),
                       absl::Hex(std::random_device()(), absl::kZeroPad8), ".ts");
      ASSIGN_OR_RETURN(file_, GrowingFile::Create(name));
      RETURN_IF_ERROR(MarkOwned(file_->path(), recorder_.options_.owner));
    }
    fragment.offset = file_->size();
    fragment.is_last = is_last;
    RETURN_IF_ERROR(file_->Append(cut.bytes));
    has_written_ = true;
    recorder_.recorded_until_ = start_ + absl::Seconds(fragment.EndSeconds());
    recorder_.Publish([&](News& news) {
      news.written.push_back({file_->path(), description_, std::move(fragment)});
    });
    return absl::OkStatus();
  }

  Recorder& recorder_;
  LiveInput& input_;
  std::unique_ptr<SoundTranscoder> transcoder_;  // Only for sound that MPEG-TS cannot hold.
  const AVStream* sound_ = nullptr;
  bool has_written_ = false;

  // The state of the recording under way.
  std::unique_ptr<Fragmenter> fragmenter_;
  std::unique_ptr<GrowingFile> file_;
  absl::Time start_;
  Segment description_;
};

Recorder::Recorder(Options options) : options_(std::move(options)) {
  thread_ = std::jthread([this](const std::stop_token& stop) {
    const absl::Status status = Catching(kMediaError, [&] { return Run(stop); });
    Publish([&](News& news) {
      news.is_connected = false;
      if (status.ok() || status.code() == kStopped) {
        news.end = absl::OkStatus();
      } else {
        news.end = status.code() == kStorageError ? status : MediaError(status.message());
      }
    });
  });
}

absl::Status Recorder::Run(const std::stop_token& stop) {
  // A named pipe that has no reader for a moment would break under its next sender.
  std::unique_ptr<LiveInput> last_pipe;
  for (double wait = kFirstRetrySeconds; !stop.stop_requested();
       wait = std::min(2 * wait, kLastRetrySeconds)) {
    auto input = LiveInput::Open(options_.source, options_.timeout_seconds, stop);
    absl::Status status = input.status();
    if (input.ok()) {
      Publish([&](News& news) {
        news.is_connected = true;
        news.problem.clear();
      });
      Connection connection(*this, **input);
      status = connection.Run();
      if (status.ok() && (*input)->is_finite()) return status;
      if (connection.has_written()) wait = kFirstRetrySeconds;
      if (!IsUrl(options_.source)) last_pipe = *std::move(input);
    }
    if (options_.source.starts_with("pipe:") || (!status.ok() && status.code() != kMediaError))
      return status;
    MutexLock lock(mutex_);
    news_.is_connected = false;
    news_.problem = status.ok() ? "the sender has closed it" : status.message();
    std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(wait),
                                           [] { return false; });
  }
  return absl::OkStatus();
}

Recorder::News Recorder::Take(Request request, double seconds) {
  if (request == Request::kStop) thread_.request_stop();
  MutexLock lock(mutex_);
  starts_anew_ |= request == Request::kStartAnew;
  const auto deadline =
      std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(absl::Seconds(seconds));
  while (news_.written.empty() && !news_.end) {
    if (changed_.wait_until(lock, deadline) == std::cv_status::timeout) break;
  }
  since_taken_ = {};
  return {std::exchange(news_.written, {}), std::exchange(news_.warnings, {}), news_.is_connected,
          news_.problem, news_.end};
}

}  // namespace viva
