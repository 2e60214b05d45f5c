#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <stop_token>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/stopwatch.h"
#include "media/ffmpeg.h"

namespace viva {

// One connection to a sender. A URL can lead to no file. Errors give the cause alone. Not
// thread-safe.
class LiveInput {
 public:
  // Requires a source that CheckLiveSource passes. It waits for the first packets.
  static absl::StatusOr<std::unique_ptr<LiveInput>> Open(const std::string& source,
                                                         double timeout_seconds,
                                                         std::stop_token stop);
  LiveInput(const LiveInput&) = delete;
  LiveInput& operator=(const LiveInput&) = delete;
  ~LiveInput();

  const AVStream& picture() const { return *picture_; }
  // May be null.
  const AVStream* sound() const { return sound_; }
  // Whether its end is that of the stream, as a finished playlist's is, and no dropped connection.
  bool is_finite() const;

  // The next packet of any stream. False at the end.
  absl::StatusOr<bool> Read(AVPacket& packet);

 private:
  LiveInput(double timeout_seconds, std::stop_token stop)
      : timeout_seconds_(timeout_seconds), stop_(std::move(stop)) {}

  absl::Status OpenPipe(const std::string& source);
  absl::Status Connect(const std::string& url);
  absl::Status Failure(int code) const;
  absl::Status CheckNumericHost(std::string_view url);
  static int OnOpen(AVFormatContext* format, AVIOContext** io, const char* url, int flags,
                    AVDictionary** options);
  static int OnRead(void* self, std::uint8_t* buffer, int size);
  static int ShouldGiveUp(void* self);

  double timeout_seconds_;
  std::stop_token stop_;
  Stopwatch silence_;
  decltype(AVFormatContext::io_open) open_ = nullptr;  // FFmpeg's own.
  std::set<std::pair<std::string, int>> checked_;      // Hosts and ports.
  absl::Status refusal_;                               // Why the last one failed that check.
  int pipe_ = -1;
  av::Ptr<AVIOContext> io_;
  av::Ptr<AVFormatContext> format_;
  const AVStream* picture_ = nullptr;
  const AVStream* sound_ = nullptr;
};

}  // namespace viva
