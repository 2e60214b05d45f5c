#include <re2/re2.h>

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/comparisons.h"

namespace viva {
namespace {

using Text = std::string_view;
using Truth = absl::StatusOr<bool>;
using Found = absl::StatusOr<std::string>;

// Valid until this thread's next call. The pattern is nearly always that of the row before.
absl::StatusOr<const RE2*> Compile(Text regex) {
  thread_local std::optional<RE2> compiled;
  if (!compiled || compiled->pattern() != regex) compiled.emplace(regex, RE2::Quiet);
  if (!compiled->ok()) return QueryError("cannot use this pattern: ", compiled->error());
  return &*compiled;
}

absl::StatusOr<const RE2*> Compile(Text regex, Text options, Text allowed = "cis") {
  if (options.find_first_not_of(allowed) != Text::npos) {
    return QueryError("the options here are the letters of '", allowed, "', not '", options, "'");
  }
  if (options.empty()) return Compile(regex);
  return Compile(absl::StrCat(absl::StrContains(options, 'i') ? "(?i)" : "",
                              absl::StrContains(options, 's') ? "(?s)" : "", regex));
}

template <bool kAnyCase>
Truth Like(Text text, Text pattern, Text escape) {
  if (escape.size() > 1) return QueryError("ESCAPE takes one ASCII character");
  std::string regex = kAnyCase ? "(?si)" : "(?s)";
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (!escape.empty() && pattern[i] == escape[0]) {
      if (++i == pattern.size())
        return QueryError("a LIKE pattern cannot end with its escape character");
      regex += RE2::QuoteMeta(pattern.substr(i, 1));
    } else if (pattern[i] == '%') {
      regex += "\\C*";
    } else {
      regex += pattern[i] == '_' ? "." : RE2::QuoteMeta(pattern.substr(i, 1));
    }
  }
  ASSIGN_OR_RETURN(const RE2* compiled, Compile(regex));
  return RE2::FullMatch(text, *compiled);
}

template <bool kAnyCase>
Binding Likes() {
  return OnAnyElement(Overloads(
      {[](Text text, Text pattern) { return Like<kAnyCase>(text, pattern, ""); }, Like<kAnyCase>}));
}

Binding Matches(RE2::Anchor anchor) {
  const auto matches = [anchor](Text text, Text regex, Text options) -> Truth {
    ASSIGN_OR_RETURN(const RE2* compiled, Compile(regex, options));
    return compiled->Match(text, 0, text.size(), anchor, nullptr, 0);
  };
  return OnAnyElement(
      Overloads({[matches](Text text, Text regex) { return matches(text, regex, ""); }, matches}));
}

Found Extract(Text text, Text regex, std::int64_t group) {
  std::array<absl::string_view, 10> groups;
  if (group < 0 || group >= std::ssize(groups))
    return QueryError("a group's number must lie between 0 and 9");
  ASSIGN_OR_RETURN(const RE2* compiled, Compile(regex));
  const bool found = compiled->Match(text, 0, text.size(), RE2::UNANCHORED, groups.data(),
                                     static_cast<int>(group) + 1);
  return found ? std::string(groups[group]) : "";
}

Found ReplaceMatches(Text text, Text regex, Text replacement, Text options) {
  ASSIGN_OR_RETURN(const RE2* compiled, Compile(regex, options, "cisg"));
  RETURN_IF_ERROR(CheckTextSize((text.size() + 1) * (replacement.size() + 1)));
  std::string replaced(text);
  if (absl::StrContains(options, 'g')) {
    RE2::GlobalReplace(&replaced, *compiled, replacement);
  } else {
    RE2::Replace(&replaced, *compiled, replacement);
  }
  return replaced;
}

}  // namespace

void AddPatterns(Registry& registry) {
  registry["LIKE"] = Likes<false>();
  registry["ILIKE"] = Likes<true>();
  registry["regexp_matches"] = Matches(RE2::UNANCHORED);
  registry["regexp_full_match"] = Matches(RE2::ANCHOR_BOTH);
  registry["regexp_extract"] =
      Overloads({[](Text text, Text regex) { return Extract(text, regex, 0); }, Extract});
  registry["regexp_replace"] = Overloads(
      {[](Text text, Text regex, Text with) { return ReplaceMatches(text, regex, with, ""); },
       ReplaceMatches});
}

}  // namespace viva
