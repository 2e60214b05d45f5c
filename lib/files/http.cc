#include "files/http.h"

#include <curl/curl.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <new>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/mutex.h"
#include "core/status.h"
#include "files/byte_source.h"
#include "files/url.h"

namespace viva {
namespace {

using Connections = std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)>;

constexpr std::string_view kRetryAfter = "viva/retry-after";

void StartCurl() {
  [[maybe_unused]] static const CURLcode kOnce = curl_global_init(CURL_GLOBAL_DEFAULT);
}

absl::Status ToStatus(CURLcode code) {
  switch (code) {
    case CURLE_OK: return absl::OkStatus();
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SEND_ERROR:
    case CURLE_RECV_ERROR:
    case CURLE_GOT_NOTHING:
    case CURLE_PARTIAL_FILE:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM: return absl::UnavailableError(curl_easy_strerror(code));
    default: return MediaError(curl_easy_strerror(code));
  }
}

// One request. Without a range it is for the whole object, which may then come compressed.
class Request {
 public:
  // Returns whether it wants more.
  using OnBody = std::function<absl::StatusOr<bool>(const Request&, std::string_view bytes)>;

  Request(const std::string& url, std::optional<ByteRange> range, double timeout_seconds)
      : easy_(curl_easy_init(), curl_easy_cleanup) {
    if (!easy_) throw std::bad_alloc();
    const long timeout = std::lround(std::ceil(timeout_seconds));
    Set(CURLOPT_URL, absl::StrReplaceAll(url, {{" ", "%20"}}).c_str());
    if (range) Set(CURLOPT_RANGE, absl::StrCat(range->begin, "-", range->end - 1).c_str());
    Set(CURLOPT_ACCEPT_ENCODING, range ? "identity" : "");
    Set(CURLOPT_HTTP_CONTENT_DECODING, range ? 0L : 1L);
    Set(CURLOPT_USERAGENT, "viva");
    Set(CURLOPT_PROTOCOLS_STR, "http,https");
    Set(CURLOPT_REDIR_PROTOCOLS_STR, "http,https");
    Set(CURLOPT_FOLLOWLOCATION, 1L);
    Set(CURLOPT_MAXREDIRS, 10L);
    Set(CURLOPT_NETRC, long{CURL_NETRC_OPTIONAL});
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_CONNECTTIMEOUT, timeout);
    Set(CURLOPT_LOW_SPEED_TIME, timeout);
    Set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    Set(CURLOPT_BUFFERSIZE, 256L << 10);
    if (const char* authorities = std::getenv("SSL_CERT_FILE")) Set(CURLOPT_CAINFO, authorities);
    Set(CURLOPT_WRITEFUNCTION, &Request::Receive);
    Set(CURLOPT_WRITEDATA, this);
  }

  absl::Status Run(CURLM* connections, OnBody on_body, const std::stop_token& stop) {
    on_body_ = std::move(on_body);
    wants_more_ = true;
    curl_multi_add_handle(connections, easy_.get());
    const absl::Cleanup remove = [&] { curl_multi_remove_handle(connections, easy_.get()); };
    const std::stop_callback wake(stop, [&] { curl_multi_wakeup(connections); });
    for (int running = 1; curl_multi_perform(connections, &running) == CURLM_OK && running > 0;) {
      if (stop.stop_requested()) return Stopped();
      curl_multi_poll(connections, nullptr, 0, 250, nullptr);
    }
    int left = 0;
    const CURLMsg* done = curl_multi_info_read(connections, &left);
    if (!wants_more_.value_or(false)) return wants_more_.status();
    RETURN_IF_ERROR(ToStatus(done ? done->data.result : CURLE_RECV_ERROR));
    return is_handshake_ ? absl::OkStatus() : StatusOfResponse();
  }

  void EndAfterHandshake() {
    Set(CURLOPT_CONNECT_ONLY, 1L);
    Set(CURLOPT_PROXY, "");
    Set(CURLOPT_SSL_ENABLE_ALPN, 0L);
    is_handshake_ = true;
  }

  // Otherwise a password is sent only once the server has said how it wants it.
  void UseBasicAuthentication(bool at_once) {
    Set(CURLOPT_HTTPAUTH, at_once ? CURLAUTH_BASIC : CURLAUTH_BASIC | CURLAUTH_DIGEST);
  }
  long offered_authentication() const { return Info(CURLINFO_HTTPAUTH_AVAIL); }
  long code() const { return Info(CURLINFO_RESPONSE_CODE); }

  bool is_range() const { return code() == 206; }

  // Where the body begins, and how large the whole object is, if the answer says.
  std::int64_t offset() const {
    const std::string range = Header("Content-Range");
    return is_range() ? Number(range.substr(0, range.find('-')), ' ').value_or(0) : 0;
  }
  std::optional<std::int64_t> size() const {
    return Number(Header(is_range() ? "Content-Range" : "Content-Length"), '/');
  }

  bool is_encoded() const {
    const std::string encoding = Header("Content-Encoding");
    return absl::StrContainsIgnoreCase(encoding, "gzip") || encoding == "deflate" ||
           encoding == "br" || encoding == "zstd";
  }

  // Servers weaken an ETag at times: while the file is new, or when a proxy compresses it.
  std::string etag() const { return std::string(absl::StripPrefix(Header("ETag"), "W/")); }
  std::string version() const { return etag().empty() ? Header("Last-Modified") : etag(); }
  // A server need not send its validator with every answer.
  bool Contradicts(const RemoteObject& object) const {
    const std::string now = object.version.ends_with(" GMT") ? Header("Last-Modified") : etag();
    return (!now.empty() && !object.version.empty() && now != object.version) ||
           (!is_encoded() && size().value_or(object.size) != object.size);
  }

 private:
  void Set(CURLoption option, auto value) { curl_easy_setopt(easy_.get(), option, value); }

  long Info(CURLINFO which) const {
    long value = 0;
    curl_easy_getinfo(easy_.get(), which, &value);
    return value;
  }

  std::string Header(const char* name) const {
    curl_header* header = nullptr;
    const CURLHcode found = curl_easy_header(easy_.get(), name, 0, CURLH_HEADER, -1, &header);
    return found == CURLHE_OK ? header->value : "";
  }

  static std::optional<std::int64_t> Number(const std::string& text, char after) {
    std::int64_t number = 0;
    const bool is_one = absl::SimpleAtoi(text.substr(text.rfind(after) + 1), &number);
    return is_one && number >= 0 ? std::optional(number) : std::nullopt;
  }

  absl::Status StatusOfResponse() const {
    if (code() == 200 || is_range()) return absl::OkStatus();
    const std::string answer = absl::StrCat("the server answers HTTP ", code());
    if (code() == 404 || code() == 410) return absl::NotFoundError(answer);
    if (code() == 408 || code() == 429 || code() >= 500) {
      curl_off_t seconds = 0;
      curl_easy_getinfo(easy_.get(), CURLINFO_RETRY_AFTER, &seconds);
      absl::Status busy = absl::UnavailableError(answer);
      busy.SetPayload(kRetryAfter, absl::Cord(absl::StrCat(seconds)));
      return busy;
    }
    if (code() != 401 && code() != 403) return MediaError(answer);
    return MediaError(answer, ". Credentials come from ~/.netrc, or from the URL, where they last ",
                      "until the database is closed; ingest it again to give them anew");
  }

  static std::size_t Receive(char* bytes, std::size_t /*one*/, std::size_t size, void* request) {
    Request& self = *static_cast<Request*>(request);
    self.wants_more_ = Catching(kMediaError, [&]() -> absl::StatusOr<bool> {
      RETURN_IF_ERROR(self.StatusOfResponse());
      return self.on_body_(self, {bytes, size});
    });
    return self.wants_more_.value_or(false) ? size : CURL_WRITEFUNC_ERROR;
  }

  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy_;
  OnBody on_body_;
  absl::StatusOr<bool> wants_more_ = true;
  bool is_handshake_ = false;
};

class HttpFiles final : public RemoteFiles {
 public:
  explicit HttpFiles(double timeout_seconds) : timeout_seconds_(timeout_seconds) { StartCurl(); }

  absl::StatusOr<std::vector<std::string>> List(const std::string& pattern,
                                                const std::stop_token& /*stop*/) override {
    return std::vector{pattern};
  }

  // Requests one byte and does not use HEAD, since a signed URL is good for GET alone.
  absl::StatusOr<RemoteObject> Describe(const std::string& url,
                                        const std::stop_token& stop) override {
    Request first(url, ByteRange{0, 1}, timeout_seconds_);
    const auto read_if_range = [](const Request& answer, std::string_view) {
      return answer.is_range();
    };
    const absl::Status status = Run(url, first, read_if_range, stop);
    if (first.code() == 416) return RemoteObject();  // The object is empty.
    RETURN_IF_ERROR(status);
    if (first.size() && !first.is_encoded())
      return RemoteObject{*first.size(), first.version(), first.is_range()};

    // Only reading all of it tells its size.
    Request whole(url, std::nullopt, timeout_seconds_);
    std::int64_t size = 0;
    const auto count = [&](const Request&, std::string_view bytes) {
      size += std::ssize(bytes);
      return true;
    };
    RETURN_IF_ERROR(Run(url, whole, count, stop));
    return RemoteObject{size, whole.version(), false};
  }

  absl::Status Read(const std::string& url, const RemoteObject& object, std::int64_t offset,
                    std::int64_t size, const Sink& sink, const std::stop_token& stop) override {
    const std::int64_t end = offset + size;
    std::optional<std::int64_t> next;
    const auto pass_on = [&](const Request& answer,
                             std::string_view bytes) -> absl::StatusOr<bool> {
      if (!next) {
        if (answer.Contradicts(object)) return MediaError("it changed while it was being read");
        if (object.serves_ranges && answer.is_encoded())
          return MediaError("the server compresses a range, which cannot be read by itself");
        next = answer.offset();
        if (*next > offset) return MediaError("the server sends other bytes than were asked for");
      }
      const std::int64_t first = std::exchange(*next, *next + std::ssize(bytes));
      const std::int64_t from = std::clamp(offset, first, *next);
      sink(bytes.substr(from - first, std::clamp(end, from, *next) - from));
      // Breaking off costs the connection, so an answer that ends here is heard out.
      return *next <= end;
    };
    Request request(url,
                    object.serves_ranges ? std::optional(ByteRange{offset, end}) : std::nullopt,
                    timeout_seconds_);
    return Run(url, request, pass_on, stop);
  }

 private:
  // Basic authentication shows the password, so it waits for the server's challenge. Some servers
  // refuse without one, and get it then. Once it has served, it spares later requests a round trip.
  absl::Status Run(const std::string& url, Request& request, const Request::OnBody& on_body,
                   const std::stop_token& stop) {
    const std::string origin(OriginOf(url));
    MutexLock lock(mutex_);
    bool uses_basic = takes_basic_.contains(origin);
    lock.unlock();
    request.UseBasicAuthentication(uses_basic);
    absl::Status status = RunOnce(request, on_body, stop);
    const long offered = request.offered_authentication();
    const bool is_refused = request.code() == 401 || request.code() == 403 ||
                            (request.code() == 404 && absl::StrContains(origin, '@'));
    if (is_refused && offered == 0 && !uses_basic) {
      uses_basic = true;
      request.UseBasicAuthentication(true);
      status = RunOnce(request, on_body, stop);
    }
    lock.lock();
    if (status.ok() && (uses_basic || offered == CURLAUTH_BASIC)) takes_basic_.insert(origin);
    return status;
  }

  absl::Status RunOnce(Request& request, Request::OnBody on_body, const std::stop_token& stop) {
    MutexLock lock(mutex_);
    if (idle_.empty()) idle_.emplace_back(curl_multi_init(), curl_multi_cleanup);
    Connections connections = std::move(idle_.back());
    idle_.pop_back();
    lock.unlock();
    if (!connections) throw std::bad_alloc();
    absl::Status status = request.Run(connections.get(), std::move(on_body), stop);
    lock.lock();
    idle_.push_back(std::move(connections));
    return status;
  }

  const double timeout_seconds_;
  Mutex mutex_;
  std::vector<Connections> idle_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> takes_basic_ ABSL_GUARDED_BY(mutex_);  // Origins.
};

}  // namespace

std::unique_ptr<RemoteFiles> MakeHttpFiles(double timeout_seconds) {
  return std::make_unique<HttpFiles>(timeout_seconds);
}

absl::Duration RetryAfterIn(const absl::Status& status) {
  std::int64_t seconds = 0;
  const std::string text(status.GetPayload(kRetryAfter).value_or(absl::Cord()));
  return absl::Seconds(absl::SimpleAtoi(text, &seconds) ? seconds : 0);
}

absl::Status CheckCertificate(const std::string& host, int port, double timeout_seconds,
                              const std::stop_token& stop) {
  StartCurl();
  const Connections connections(curl_multi_init(), curl_multi_cleanup);
  if (!connections) throw std::bad_alloc();
  const bool is_ipv6 = absl::StrContains(host, ':');
  Request request(absl::StrCat("https://", is_ipv6 ? "[" + host + "]" : host, ":", port),
                  std::nullopt, timeout_seconds);
  request.EndAfterHandshake();
  const absl::Status status = request.Run(connections.get(), nullptr, stop);
  return absl::IsUnavailable(status) ? MediaError(status.message()) : status;
}

}  // namespace viva
