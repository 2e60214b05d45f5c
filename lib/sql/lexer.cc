#include "sql/lexer.h"

#include <algorithm>
#include <array>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/status.h"
#include "sql/location.h"

namespace viva {
namespace {

using TokenKind = Token::Kind;

// Longer symbols come first, so that they match before their prefixes.
constexpr auto kSymbols = std::to_array<std::string_view>(
    {"<=", ">=", "<>", "!=", "==", "=>", ":=", "::", "||", "//", "(", ")", "[", "]",
     "{",  "}",  ",",  ";",  ".",  ":",  "=",  "<",  ">",  "+",  "-", "*", "/", "%"});

// What editors and web pages leave in pasted text: a byte-order mark and a no-break space.
constexpr auto kBlanks = std::to_array<std::string_view>({"\xef\xbb\xbf", "\xc2\xa0"});

class Lexer {
 public:
  explicit Lexer(std::string_view sql) : sql_(sql), rest_(sql) {}

  absl::StatusOr<Token> Next() {
    RETURN_IF_ERROR(SkipBlanks());
    Token token{.position = position()};
    const char first = Peek();
    if (rest_.empty()) return token;
    if (first == '\'' || first == '"') {
      token.kind = first == '"' ? TokenKind::kQuotedName : TokenKind::kString;
      ASSIGN_OR_RETURN(token.text, Quoted(first));
      return token;
    }
    if (absl::ascii_isdigit(first) || (first == '.' && absl::ascii_isdigit(Peek(1)))) {
      token.kind = TokenKind::kNumber;
      SkipNumber();
    } else if (first == '?' || first == '$') {
      token.kind = TokenKind::kParameter;
      rest_.remove_prefix(1);
      SkipDigits();
    } else if (AtLetter()) {
      token.kind = TokenKind::kWord;
      while (AtLetter() || absl::ascii_isdigit(Peek())) rest_.remove_prefix(1);
    } else if (std::ranges::any_of(kSymbols, [&](auto symbol) { return Skip(symbol); })) {
      token.kind = TokenKind::kSymbol;
    } else {
      return Error("this character has no meaning in SQL");
    }
    token.text = sql_.substr(token.position, position() - token.position);
    return token;
  }

 private:
  int position() const { return static_cast<int>(sql_.size() - rest_.size()); }
  char Peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  bool Skip(std::string_view text) { return absl::ConsumePrefix(&rest_, text); }
  absl::Status Error(std::string_view message) const { return At(QueryError(message), position()); }

  bool AtLetter() const {
    if (absl::ascii_isascii(Peek())) return absl::ascii_isalpha(Peek()) || Peek() == '_';
    return std::ranges::none_of(kBlanks, [&](auto blank) { return rest_.starts_with(blank); });
  }

  absl::Status SkipBlanks() {
    while (true) {
      rest_ = absl::StripLeadingAsciiWhitespace(rest_);
      if (rest_.starts_with("--")) {
        rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size()));
      } else if (rest_.starts_with("/*")) {
        const std::size_t end = rest_.find("*/", 2);
        if (end == std::string_view::npos) return Error("this comment is never closed");
        rest_.remove_prefix(end + 2);
      } else if (std::ranges::none_of(kBlanks, [&](auto blank) { return Skip(blank); })) {
        return absl::OkStatus();
      }
    }
  }

  void SkipDigits() {
    while (absl::ascii_isdigit(Peek()) || (Peek() == '_' && absl::ascii_isdigit(Peek(1)))) {
      rest_.remove_prefix(1);
    }
  }

  void SkipNumber() {
    SkipDigits();
    if (Skip(".")) SkipDigits();
    const std::size_t lead = Peek(1) == '+' || Peek(1) == '-' ? 2 : 1;
    if (absl::ascii_tolower(Peek()) == 'e' && absl::ascii_isdigit(Peek(lead))) {
      rest_.remove_prefix(lead);
      SkipDigits();
    }
  }

  // Reads a string or a quoted name, in which a doubled quote stands for one.
  absl::StatusOr<std::string> Quoted(char quote) {
    const int start = position();
    std::string text;
    while (true) {
      const std::size_t end = rest_.find(quote, 1);
      if (end == std::string_view::npos) return At(QueryError("this quote is never closed"), start);
      text += rest_.substr(1, end - 1);
      rest_.remove_prefix(end + 1);
      if (Peek() != quote) return text;
      text += quote;
    }
  }

  std::string_view sql_;
  std::string_view rest_;
};

}  // namespace

absl::StatusOr<std::vector<Token>> Tokenize(std::string_view sql) {
  if (sql.size() > kMaxSqlBytes) {
    return QueryError("the SQL is ", sql.size(), " bytes long; the limit is ", kMaxSqlBytes);
  }
  Lexer lexer(sql);
  std::vector<Token> tokens;
  do {
    ASSIGN_OR_RETURN(tokens.emplace_back(), lexer.Next());
  } while (tokens.back().kind != TokenKind::kEnd);
  return tokens;
}

bool IsReserved(std::string_view word) {
  // Words that DuckDB reserves and that VIVA has no use for are here too, so that a name which is
  // valid today stays valid as the language grows.
  static const absl::flat_hash_set<std::string_view> kWords = absl::StrSplit(
      "all and anti any as asc asof at between both case cast create cross default desc describe "
      "distinct else end except exists false fetch for from full group having ilike in inner "
      "intersect into is join lambda lateral leading left like limit natural not null offset on or "
      "order outer pivot qualify right select semi show similar some table then trailing true "
      "union unpivot using when where window with",
      ' ');
  return kWords.contains(absl::AsciiStrToLower(word));
}

}  // namespace viva
