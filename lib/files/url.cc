#include "files/url.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace viva {
namespace {

constexpr std::string_view kAfterScheme = "://";

// As S3, CloudFront, Google and Azure sign a URL, and as APIs name a token.
bool IsSecret(std::string_view parameter, bool is_azure) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"awsaccesskeyid", "googleaccessid", "expires", "policy", "key-pair-id", "sig", "auth"});
  constexpr auto kParts = std::to_array<std::string_view>(
      {"x-amz-", "x-goog-", "signature", "token", "secret", "password", "authorization", "apikey",
       "api_key", "api-key"});
  const std::string name = absl::AsciiStrToLower(parameter.substr(0, parameter.find('=')));
  return std::ranges::count(kNames, name) != 0 ||
         std::ranges::any_of(kParts, [&](auto part) { return absl::StrContains(name, part); }) ||
         (is_azure && name.starts_with('s') && name.size() <= 5);
}

std::string WithoutLogin(std::string_view url, std::vector<std::string>& secrets) {
  if (!IsUrl(url)) return std::string(url);
  const std::size_t start = url.find(kAfterScheme) + kAfterScheme.size();
  const std::string_view rest = url.substr(start);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  // What follows a colon is a port, or else a password, which may hold a slash.
  const std::string_view port = authority.substr(authority.rfind(':') + 1);
  const bool is_whole = absl::StrContains(authority, '@') || port == authority ||
                        std::ranges::all_of(port, absl::ascii_isdigit);
  const std::size_t at = (is_whole ? authority : rest).rfind('@');
  if (at == std::string_view::npos) return std::string(url);
  const std::string_view login = rest.substr(0, at);
  const std::size_t colon = login.find(':');
  if (colon != std::string_view::npos) secrets.emplace_back(login.substr(colon + 1));
  // Elsewhere the user may say which file is meant, as a container on Azure does.
  if (!IsHttp(url))
    return absl::StrCat(url.substr(0, start), login.substr(0, colon), rest.substr(at));
  secrets.emplace_back(login.substr(0, colon));
  return absl::StrCat(url.substr(0, start), rest.substr(at + 1));
}

std::string WithoutSignature(std::string_view url, std::vector<std::string>& secrets) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(url.substr(0, url.find('#')), absl::MaxSplits('?', 1));
  const bool is_azure = absl::StrContains(absl::StrCat("&", parts.second), "&sig=");
  std::vector<std::string> kept;
  for (const std::string_view parameter : absl::StrSplit(parts.second, '&', absl::SkipEmpty()))
    (IsSecret(parameter, is_azure) ? secrets : kept).emplace_back(parameter);
  return absl::StrCat(parts.first, kept.empty() ? "" : "?", absl::StrJoin(kept, "&"));
}

}  // namespace

bool IsUrl(std::string_view source) {
  const std::size_t end = source.find(kAfterScheme);
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains("+-:_", c); };
  return end != std::string_view::npos && end > 0 &&
         std::ranges::all_of(source.substr(0, end), fits);
}

bool IsHttp(std::string_view source) {
  return absl::StartsWithIgnoreCase(source, "http://") ||
         absl::StartsWithIgnoreCase(source, "https://");
}

std::string_view OriginOf(std::string_view url) {
  return url.substr(0, url.find('/', url.find(kAfterScheme) + kAfterScheme.size()));
}

CleanUrl Clean(std::string_view url) {
  CleanUrl clean;
  // In zip://a.mp4::s3://b/c.zip, each link may have credentials.
  std::vector<std::string> links{std::string(url)};
  if (!IsHttp(url)) links = absl::StrSplit(url, "::");
  for (std::string& link : links) {
    link = WithoutLogin(link, clean.secrets);
    if (IsHttp(link)) link = WithoutSignature(link, clean.secrets);
  }
  clean.name = absl::StrJoin(links, "::");
  std::erase(clean.secrets, "");
  return clean;
}

}  // namespace viva
