#include "sql/token_stream.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_split.h"
#include "core/names.h"
#include "core/status.h"
#include "sql/location.h"

namespace viva {
namespace {

using TokenKind = Token::Kind;

std::vector<std::string> Words(std::string_view text) { return absl::StrSplit(text, ' '); }

// Words that begin SQL which is valid elsewhere.
bool IsOutsideSubset(std::string_view word) {
  static const std::vector<std::string> kWords = Words(
      "ALL ANY AT ATTACH BEGIN CHECK COMMIT COPY DEFAULT EXCEPT EXCLUDE FETCH FULL GROUPS "
      "INTERSECT LATERAL NATURAL PIVOT PRAGMA PRIMARY QUALIFY RECURSIVE REFERENCES RETURNING RIGHT "
      "ROLLBACK "
      "SIMILAR TRUNCATE UNION UNIQUE UNPIVOT USING WINDOW WITH");
  return std::ranges::find(kWords, absl::AsciiStrToUpper(word)) != kWords.end();
}

std::string_view NearestKeyword(const Token& token) {
  static const std::vector<std::string> kKeywords = Words(
      "SELECT DISTINCT FROM WHERE GROUP HAVING ORDER LIMIT OFFSET BETWEEN LIKE DESC ALTER CREATE "
      "DROP TABLE TABLES MODEL MODELS DESCRIBE EXPLAIN SHOW JOIN INSERT DELETE UPDATE VALUES "
      "HINT HINTS SUPERSET EQUALS EXCLUDES PROXY STABLE WITHIN SECONDS ACCURACY ANALYZE RECALL "
      "PRECISION CONFIDENCE BUDGET CALLS DOLLARS");
  if (token.kind != TokenKind::kWord || token.text.size() < 3 || IsReserved(token.text)) return "";
  const std::string_view nearest = NearestName(token.text, kKeywords);
  return absl::EqualsIgnoreCase(nearest, token.text) ? "" : nearest;
}

}  // namespace

const Token& TokenStream::Peek(std::size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

const Token& TokenStream::Take() {
  const Token& token = Peek();
  if (token.kind != TokenKind::kEnd) ++next_;
  return token;
}

bool TokenStream::Sees(std::string_view phrase, std::size_t ahead) const {
  for (const std::string_view word : absl::StrSplit(phrase, ' ')) {
    const Token& token = Peek(ahead++);
    if (token.kind != TokenKind::kWord && token.kind != TokenKind::kSymbol) return false;
    if (!absl::EqualsIgnoreCase(token.text, word)) return false;
  }
  return true;
}

bool TokenStream::Accept(std::string_view phrase) {
  if (!Sees(phrase)) return false;
  next_ += std::ranges::count(phrase, ' ') + 1;
  return true;
}

void TokenStream::Expect(std::string_view phrase) {
  if (!Accept(phrase)) FailExpecting(phrase);
}

bool TokenStream::SeesName(std::size_t ahead) const {
  const Token& token = Peek(ahead);
  return token.kind == TokenKind::kQuotedName ||
         (token.kind == TokenKind::kWord && !IsReserved(token.text));
}

Name TokenStream::ExpectName(std::string_view what) {
  if (!SeesName()) FailExpecting(what);
  const Token& token = Take();
  return {token.text, token.position};
}

void TokenStream::Fail(const absl::Status& error, int position) {
  status_.Update(At(error, position));
  next_ = tokens_.size() - 1;
}

void TokenStream::FailExpecting(std::string_view what) {
  if (!status_.ok()) return;
  const Token& token = Peek();
  if ((token.kind == TokenKind::kWord || token.kind == TokenKind::kSymbol) &&
      IsOutsideSubset(token.text)) {
    Fail(OutsideSubset(absl::StrCat("this use of ", absl::AsciiStrToUpper(token.text))),
         token.position);
    return;
  }
  std::string message = absl::StrCat("expected ", what, ", but found ",
                                     token.kind == TokenKind::kEnd
                                         ? "the end"
                                         : absl::StrCat("\"", token.text.substr(0, 60), "\""));
  // A misspelt keyword reads as an alias, so the error often shows one token late.
  for (const Token* suspect : {&token, &std::as_const(tokens_[next_ == 0 ? 0 : next_ - 1])}) {
    if (const std::string_view keyword = NearestKeyword(*suspect); !keyword.empty()) {
      absl::StrAppend(&message, "; did you mean ", keyword, " for \"", suspect->text, "\"?");
      break;
    }
  }
  Fail(QueryError(message), token.position);
}

}  // namespace viva
