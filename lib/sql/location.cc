#include "sql/location.h"

#include <algorithm>
#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace viva {
namespace {

constexpr std::string_view kPayload = "viva.position";
constexpr std::size_t kBytesEitherSide = 60;

bool StartsCharacter(char byte) { return (byte & 0xc0) != 0x80; }

}  // namespace

absl::Status At(absl::Status status, int position) {
  if (!status.ok() && position >= 0 && !status.GetPayload(kPayload)) {
    status.SetPayload(kPayload, absl::Cord(absl::StrCat(position)));
  }
  return status;
}

absl::Status ShowPlace(const absl::Status& status, std::string_view sql) {
  const auto payload = status.GetPayload(kPayload);
  std::size_t place = 0;
  if (!payload || !absl::SimpleAtoi(std::string(*payload), &place) || place > sql.size()) {
    return status;
  }
  const std::string_view before = sql.substr(0, place);
  const std::size_t line_begin = before.rfind('\n') + 1;
  const std::size_t line_end = std::min(sql.find_first_of("\r\n", place), sql.size());
  std::size_t begin = std::max(line_begin, place - std::min(place, kBytesEitherSide));
  std::size_t end = std::min(line_end, place + kBytesEitherSide);
  while (begin < place && !StartsCharacter(sql[begin])) ++begin;
  while (end < line_end && !StartsCharacter(sql[end])) ++end;

  const std::string lead = absl::StrCat("LINE ", std::ranges::count(before, '\n') + 1, ": ",
                                        begin > line_begin ? "..." : "");
  std::string line(sql.substr(begin, end - begin));
  std::ranges::replace(line, '\t', ' ');
  const std::size_t column =
      lead.size() + std::ranges::count_if(before.substr(begin), StartsCharacter);
  return {status.code(),
          absl::StrCat(status.message(), "\n", lead, line, end < line_end ? "..." : "", "\n",
                       std::string(column, ' '), "^")};
}

}  // namespace viva
