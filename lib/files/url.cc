#include "files/url.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace viva {
namespace {

constexpr std::string_view kAfterScheme = "://";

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

std::string WithoutQuery(std::string_view url, CleanUrl& clean) {
  if (IsHttp(url)) url = url.substr(0, url.find('#'));
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(url, absl::MaxSplits('?', 1));
  // Outside HTTP, a ? that no parameter follows is a wildcard.
  if (!IsHttp(url) && !absl::StrContains(parts.second, '=')) return std::string(url);
  clean.query += parts.second;
  for (const std::string_view parameter : absl::StrSplit(parts.second, '&'))
    clean.secrets.emplace_back(parameter.substr(parameter.find('=') + 1));
  return std::string(parts.first);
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
  if (!IsUrl(url)) return {std::string(url)};
  CleanUrl clean;
  // In zip://a.mp4::s3://b/c.zip, each link may have credentials.
  std::vector<std::string> links;
  for (const std::string_view part : absl::StrSplit(url, "::")) {
    const bool is_link = links.empty() || (!IsHttp(url) && (IsUrl(part) || !IsUrl(links.back())));
    if (is_link) links.emplace_back();
    absl::StrAppend(&links.back(), is_link ? "" : "::", part);
  }
  for (std::string& link : links) link = WithoutQuery(WithoutLogin(link, clean.secrets), clean);
  clean.name = absl::StrJoin(links, "::");
  return clean;
}

std::string WithoutSecrets(std::string_view text, std::string_view url) {
  // A shorter value, such as the 5 of id=5, would match words and numbers that are no secret.
  constexpr std::size_t kShortestSecret = 4;
  const CleanUrl clean = Clean(url);
  std::vector<std::string> words =
      absl::StrSplit(absl::StrReplaceAll(text, {{url, clean.name}}), ' ');
  for (std::string& word : words) {
    std::size_t start = word.find(kAfterScheme);
    if (start == std::string::npos) continue;
    while (start > 0 && absl::ascii_isalnum(word[start - 1])) --start;
    word = word.substr(0, start) + Clean(word.substr(start)).name;
  }
  std::string message = absl::StrJoin(words, " ");
  for (const std::string& secret : clean.secrets) {
    if (secret.size() >= kShortestSecret && !absl::StrContains(clean.name, secret))
      absl::StrReplaceAll({{secret, "***"}}, &message);
  }
  return message;
}

}  // namespace viva
