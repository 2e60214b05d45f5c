#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace viva {

// Whether it begins with a scheme and "://". No absolute path does.
bool IsUrl(std::string_view source);
bool IsHttp(std::string_view source);

// The scheme and the host, and any login.
std::string_view OriginOf(std::string_view url);

struct CleanUrl {
  std::string name;   // Fit to store and to show.
  std::string query;  // What was taken out after the path.
  std::vector<std::string> secrets;
};

// Takes out a password, the user of an HTTP URL, and the whole query: nothing tells which of its
// parameters authorise. A path that is no URL stays as it is.
CleanUrl Clean(std::string_view url);

// The text with no secret of `url`, and none of any other URL that it quotes.
std::string WithoutSecrets(std::string_view text, std::string_view url);

}  // namespace viva
