#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace viva {

// Whether it begins with a scheme and "://". No absolute path does.
bool IsUrl(std::string_view source);
bool IsHttp(std::string_view source);

// The scheme and the host.
std::string_view OriginOf(std::string_view url);

struct CleanUrl {
  std::string name;  // Fit to store and to show.
  std::vector<std::string> secrets;
};

// Takes out a password and, of HTTP, the user and the parameters that sign or authorise.
CleanUrl Clean(std::string_view url);

}  // namespace viva
