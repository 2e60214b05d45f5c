#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "sql/lexer.h"
#include "sql/syntax.h"

namespace viva {

// A parser's position in its tokens. The first error is kept and skips to the end, so that every
// parsing function returns by itself and only the outermost checks status().
class TokenStream {
 public:
  explicit TokenStream(std::vector<Token> tokens) : tokens_(std::move(tokens)) {}

  const absl::Status& status() const { return status_; }

  const Token& Peek(std::size_t ahead = 0) const;
  const Token& Take();

  // `phrase` is keywords or symbols, with a space between them: "ORDER BY".
  bool Sees(std::string_view phrase, std::size_t ahead = 0) const;
  bool Accept(std::string_view phrase);
  void Expect(std::string_view phrase);

  // Calls `parse_item` for each item of a comma-separated list, which has at least one.
  void ForEachItem(absl::FunctionRef<void()> parse_item) {
    parse_item();
    while (Accept(",")) parse_item();
  }

  bool SeesName(std::size_t ahead = 0) const;
  Name ExpectName(std::string_view what);

  void Fail(const absl::Status& error, int position);
  // Fails at the next token, suggesting a keyword that it or the one before may be a slip for.
  void FailExpecting(std::string_view what);

 private:
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  absl::Status status_;
};

}  // namespace viva
