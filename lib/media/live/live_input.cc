#include "media/live/live_input.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "files/http.h"
#include "files/url.h"
#include "media/demuxer.h"

extern "C" {
#include <libavutil/opt.h>
}

namespace viva {
namespace {

constexpr int kPipeBufferBytes = 32 << 10;
constexpr int kPollMilliseconds = 50;
// A playlist says nothing for as long as each of its parts lasts.
constexpr double kPlaylistSeconds = 20;

// Left to itself, FFmpeg listens on every interface, whatever the URL says.
std::string WithLocalAddress(const std::string& url) {
  std::array<char, 256> host{};
  av_url_split(nullptr, 0, nullptr, 0, host.data(), host.size(), nullptr, nullptr, 0, url.c_str());
  const std::string_view name = host.data();
  int first = 0;
  const bool is_group = absl::StartsWithIgnoreCase(name, "ff") ||
                        (absl::SimpleAtoi(name.substr(0, name.find('.')), &first) && first >= 224);
  if (name.empty() || is_group || absl::StrContains(url, "localaddr=")) return url;
  return absl::StrCat(url, absl::StrContains(url, '?') ? "&" : "?", "localaddr=", name);
}

void VerifyTls(AVDictionary** options) {
  av_dict_set(options, "tls_verify", "1", 0);
  if (const char* authorities = std::getenv("SSL_CERT_FILE"))
    av_dict_set(options, "ca_file", authorities, 0);
}

bool CanVerifyRtsp() {
  const AVClass* options = av_find_input_format("rtsp")->priv_class;
  return av_opt_find(static_cast<void*>(&options), "tls_verify", nullptr, 0,
                     AV_OPT_SEARCH_FAKE_OBJ) != nullptr;
}

}  // namespace

absl::StatusOr<std::unique_ptr<LiveInput>> LiveInput::Open(const std::string& source,
                                                           double timeout_seconds,
                                                           std::stop_token stop) {
  std::unique_ptr<LiveInput> input(new LiveInput(timeout_seconds, std::move(stop)));
  if (!IsUrl(source)) RETURN_IF_ERROR(input->OpenPipe(source));
  const std::string url = source.starts_with("udp:") ? WithLocalAddress(source) : source;
  RETURN_IF_ERROR(input->Connect(IsUrl(source) ? url : ""));
  return input;
}

LiveInput::~LiveInput() {
  const av::QuietLog log;
  format_.reset();
  if (pipe_ >= 0) close(pipe_);
}

absl::Status LiveInput::OpenPipe(const std::string& source) {
  int given = 0;
  pipe_ = source.starts_with("pipe:") && absl::SimpleAtoi(source.substr(5), &given)
              ? fcntl(given, F_DUPFD_CLOEXEC, 0)
              : open(source.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (pipe_ < 0) return MediaError(std::generic_category().message(errno));
  auto* buffer = static_cast<std::uint8_t*>(av_malloc(kPipeBufferBytes));
  io_ = av::Own(avio_alloc_context(buffer, kPipeBufferBytes, 0, this, OnRead, nullptr, nullptr));
  return absl::OkStatus();
}

// FFmpeg checks whom a certificate names only if the host is a name, and not if it is an address.
absl::Status LiveInput::CheckNumericHost(std::string_view url) {
  for (const char* wrapper : {"crypto+", "crypto:"}) absl::ConsumePrefix(&url, wrapper);
  const bool is_rtsp = url.starts_with("rtsps:");
  if (!is_rtsp && !url.starts_with("https:")) return absl::OkStatus();
  std::array<char, 256> host{};
  int port = 0;
  av_url_split(nullptr, 0, nullptr, 0, host.data(), host.size(), &port, nullptr, 0,
               std::string(url).c_str());
  if (port < 0) port = is_rtsp ? 322 : 443;
  const std::pair<std::string, int> server(host.data(), port);
  const bool is_numeric =
      absl::StrContains(server.first, ':') || inet_aton(host.data(), nullptr) != 0;
  if (!is_numeric || checked_.contains(server)) return absl::OkStatus();
  RETURN_IF_ERROR(CheckCertificate(server.first, port, timeout_seconds_, stop_));
  checked_.insert(server);
  return absl::OkStatus();
}

// The parts of a playlist inherit no options for TLS.
int LiveInput::OnOpen(AVFormatContext* format, AVIOContext** io, const char* url, int flags,
                      AVDictionary** options) {
  LiveInput& input = *static_cast<LiveInput*>(format->opaque);
  input.refusal_ = input.CheckNumericHost(url);
  if (!input.refusal_.ok()) return AVERROR(EACCES);
  AVDictionary* own = nullptr;
  VerifyTls(options ? options : &own);
  const int code = input.open_(format, io, url, flags, options ? options : &own);
  av_dict_free(&own);
  return code;
}

absl::Status LiveInput::Connect(const std::string& url) {
  if (url.starts_with("rtsps:") && !CanVerifyRtsp())
    return QueryError(
        "this build's FFmpeg cannot verify the certificate of an rtsps:// server; FFmpeg 8.1 can");
  RETURN_IF_ERROR(CheckNumericHost(url));
  const av::QuietLog log;
  AVDictionary* options = nullptr;
  av_dict_set(&options, "protocol_whitelist",
              url.empty() ? "none" : "http,https,tcp,tls,crypto,rtp,udp", 0);
  av_dict_set(&options, "format_whitelist",
              "rtsp,hls,mpegts,mov,flv,matroska,nut,mpeg,h264,hevc,aac,mp3,ac3,eac3,webvtt,mpjpeg",
              0);
  av_dict_set(&options, "rtsp_transport", "tcp", 0);
  av_dict_set(&options, "overrun_nonfatal", "1", 0);
  av_dict_set(&options, "buffer_size", "4194304", 0);
  av_dict_set(&options, "fpsprobesize", "0", 0);
  VerifyTls(&options);  // Any URL may redirect to one with TLS.

  AVFormatContext* format = av::Own(avformat_alloc_context()).release();
  format->pb = io_.get();
  format->opaque = this;
  open_ = std::exchange(format->io_open, OnOpen);
  format->interrupt_callback = {ShouldGiveUp, this};
  const int code = avformat_open_input(&format, url.c_str(), nullptr, &options);
  av_dict_free(&options);
  if (code < 0) return Failure(code);
  format_.reset(format);
  if (std::string_view(format->iformat->name) == "hls") timeout_seconds_ += kPlaylistSeconds;

  std::vector<AVDictionary*> limits(format->nb_streams);
  for (AVDictionary*& limit : limits) av_dict_set_int(&limit, "max_pixels", kMaxFramePixels, 0);
  silence_ = {};
  avformat_find_stream_info(format, limits.data());
  for (AVDictionary*& limit : limits) av_dict_free(&limit);

  const int picture = av_find_best_stream(format, AVMEDIA_TYPE_VIDEO, -1, -1, nullptr, 0);
  if (picture < 0 && (ShouldGiveUp(this) || !refusal_.ok())) return Failure(AVERROR_EXIT);
  if (picture < 0) return MediaError("it has no video");
  const int sound = av_find_best_stream(format, AVMEDIA_TYPE_AUDIO, -1, picture, nullptr, 0);
  picture_ = format->streams[picture];
  sound_ = sound < 0 ? nullptr : format->streams[sound];
  for (AVStream* other : av::Streams(*format)) {
    if (other != picture_ && other != sound_) other->discard = AVDISCARD_ALL;
  }
  return absl::OkStatus();
}

bool LiveInput::is_finite() const { return pipe_ < 0 && format_->duration > 0; }

absl::StatusOr<bool> LiveInput::Read(AVPacket& packet) {
  const av::QuietLog log;
  silence_ = {};
  int code = AVERROR(EAGAIN);
  av_packet_unref(&packet);
  while (code == AVERROR(EAGAIN) && !ShouldGiveUp(this))
    code = av_read_frame(format_.get(), &packet);
  if (code >= 0 || (code == AVERROR_EOF && !ShouldGiveUp(this))) return code >= 0;
  return Failure(code);
}

absl::Status LiveInput::Failure(int code) const {
  if (stop_.stop_requested()) return Stopped();
  RETURN_IF_ERROR(refusal_);
  if (pipe_ < 0 && silence_.seconds() > timeout_seconds_)
    return MediaError("nothing came for ", timeout_seconds_, " seconds");
  return MediaError(av::ErrorText(code));
}

// FFmpeg's own reading of a pipe cannot be stopped.
int LiveInput::OnRead(void* self, std::uint8_t* buffer, int size) {
  const LiveInput& input = *static_cast<LiveInput*>(self);
  while (!input.stop_.stop_requested()) {
    pollfd wanted{input.pipe_, POLLIN};
    if (poll(&wanted, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count = read(input.pipe_, buffer, size);
    if (count >= 0) return count == 0 ? AVERROR_EOF : static_cast<int>(count);
    if (errno != EINTR && errno != EAGAIN) return AVERROR(errno);
  }
  return AVERROR_EXIT;
}

int LiveInput::ShouldGiveUp(void* self) {
  const LiveInput& input = *static_cast<LiveInput*>(self);
  return input.stop_.stop_requested() ||
         (input.pipe_ < 0 && input.silence_.seconds() > input.timeout_seconds_);
}

}  // namespace viva
