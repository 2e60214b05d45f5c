#include "files/http_post.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <new>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/status.h"
#include "files/url.h"

namespace viva {
namespace {

constexpr int kPostPollMilliseconds = 50;

// A URL as curl reads it, so that what is checked is what curl connects to.
class CurlUrl {
 public:
  explicit CurlUrl(const std::string& text) : url_(curl_url(), curl_url_cleanup) {
    if (!url_) throw std::bad_alloc();
    is_valid_ = curl_url_set(url_.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  }

  bool is_valid() const { return is_valid_; }

  std::string Part(CURLUPart which) const {
    char* part = nullptr;
    curl_url_get(url_.get(), which, &part, CURLU_NO_DEFAULT_PORT);
    const absl::Cleanup free = [&] { curl_free(part); };
    return part ? part : "";
  }

  std::string host() const { return absl::AsciiStrToLower(Part(CURLUPART_HOST)); }

  // curl resolves localhost itself, without asking DNS.
  bool is_loopback() const {
    in_addr address{};
    return host() == "localhost" || host() == "[::1]" ||
           (inet_pton(AF_INET, host().c_str(), &address) == 1 &&
            ntohl(address.s_addr) >> 24U == IN_LOOPBACKNET);
  }

 private:
  std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> url_;
  bool is_valid_ = false;
};

struct BoundedBody {
  static std::size_t Append(char* bytes, std::size_t /*one*/, std::size_t size, void* body) {
    BoundedBody& self = *static_cast<BoundedBody*>(body);
    if (size > self.limit - self.bytes.size()) return CURL_WRITEFUNC_ERROR;
    self.bytes.append(bytes, size);
    return size;
  }

  std::size_t limit;
  std::string bytes{};
};

absl::Status StatusOfPost(CURLcode code, const JsonPost& post) {
  switch (code) {
    case CURLE_OK: return absl::OkStatus();
    case CURLE_WRITE_ERROR:
      return absl::OutOfRangeError(
          absl::StrCat("the reply is larger than ", post.max_response_bytes, " bytes"));
    case CURLE_OPERATION_TIMEDOUT:
      return absl::UnavailableError(
          absl::StrCat("there was no answer within ", post.timeout_seconds, " seconds"));
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_URL_MALFORMAT: return absl::FailedPreconditionError(curl_easy_strerror(code));
    default: return absl::UnavailableError(curl_easy_strerror(code));
  }
}

// curl reads a date or whole seconds, but some servers give a fraction.
double SecondsToRetryAfter(CURL* easy) {
  curl_header* header = nullptr;
  double seconds = 0;
  if (curl_easy_header(easy, "Retry-After", 0, CURLH_HEADER, -1, &header) == CURLHE_OK &&
      absl::SimpleAtod(header->value, &seconds))
    return seconds > 0 ? seconds : 0;
  curl_off_t whole = 0;
  curl_easy_getinfo(easy, CURLINFO_RETRY_AFTER, &whole);
  return static_cast<double>(whole);
}

// None if it was cancelled. Each transfer has a new connection, because curl silently sends a
// request again when a reused one is cut, and the server might charge for both.
std::optional<CURLcode> TransferOnce(CURL* easy, const std::atomic<bool>& cancelled) {
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(),
                                                                    curl_multi_cleanup);
  if (!multi) throw std::bad_alloc();
  curl_multi_add_handle(multi.get(), easy);
  const absl::Cleanup remove = [&] { curl_multi_remove_handle(multi.get(), easy); };
  for (int running = 1; curl_multi_perform(multi.get(), &running) == CURLM_OK && running > 0;) {
    if (cancelled) return std::nullopt;
    curl_multi_poll(multi.get(), nullptr, 0, kPostPollMilliseconds, nullptr);
  }
  int left = 0;
  const CURLMsg* done = curl_multi_info_read(multi.get(), &left);
  return done ? done->data.result : CURLE_RECV_ERROR;
}

}  // namespace

absl::StatusOr<ApiUrl> ParseApiUrl(std::string_view text) {
  if (!IsHttp(text)) return QueryError("it must begin with http:// or https://");
  if (text.find_first_of("@?#") != std::string_view::npos)
    return QueryError("it may hold no user, password, query or fragment");
  const CurlUrl parsed{std::string(text)};
  if (!parsed.is_valid() || !std::ranges::all_of(text, absl::ascii_isgraph))
    return QueryError("it is not a valid URL");
  const std::string scheme = parsed.Part(CURLUPART_SCHEME);
  const std::string port = parsed.Part(CURLUPART_PORT);
  std::string url = absl::StrCat(scheme, "://", parsed.host(), port.empty() ? "" : ":", port,
                                 parsed.Part(CURLUPART_PATH));
  while (url.ends_with('/')) url.pop_back();
  return ApiUrl{url, scheme == "https" || parsed.is_loopback()};
}

absl::StatusOr<HttpResponse> PostJson(const JsonPost& post, const std::atomic<bool>& cancelled) {
  [[maybe_unused]] static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  curl_slist* headers = curl_slist_append(nullptr, "Content-Type: application/json");
  const absl::Cleanup free = [&] { curl_slist_free_all(headers); };
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy(curl_easy_init(),
                                                                 curl_easy_cleanup);
  // Not all servers answer "Expect: 100-continue", and curl would wait a second for them.
  if (!easy || !headers || !curl_slist_append(headers, "Expect:")) throw std::bad_alloc();
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(easy.get(), option, value);
  };
  BoundedBody body{post.max_response_bytes};
  set(CURLOPT_URL, post.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  // A proxy would take the request off this machine, perhaps unencrypted.
  if (CurlUrl(post.url).is_loopback()) set(CURLOPT_PROXY, "");
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) set(CURLOPT_CAINFO, authorities);
  if (!post.bearer_token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, post.bearer_token.c_str());
  }
  set(CURLOPT_USERAGENT, "viva");
  set(CURLOPT_HTTPHEADER, headers);
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(post.body.size()));
  set(CURLOPT_POSTFIELDS, post.body.c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, std::lround(std::ceil(1000 * post.timeout_seconds)));
  set(CURLOPT_WRITEFUNCTION, &BoundedBody::Append);
  set(CURLOPT_WRITEDATA, &body);

  const std::optional<CURLcode> outcome = TransferOnce(easy.get(), cancelled);
  if (!outcome) return Stopped();
  long code = 0;
  curl_easy_getinfo(easy.get(), CURLINFO_RESPONSE_CODE, &code);
  // A refusal means the same if its body is cut short, as when the server does not hear us out.
  if (code < 300) RETURN_IF_ERROR(StatusOfPost(*outcome, post));
  return HttpResponse{static_cast<int>(code), std::move(body.bytes),
                      SecondsToRetryAfter(easy.get())};
}

}  // namespace viva
