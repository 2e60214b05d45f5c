#include <re2/re2.h>

#include <future>
#include <thread>

#include "core/status.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/scalar/comparisons.h"

namespace viva {
namespace {

using Text = std::string_view;
using Truth = absl::StatusOr<bool>;
using Found = absl::StatusOr<std::string>;

using Regex = std::shared_ptr<const RE2>;

// Each thread keeps its last pattern, since the next row nearly always has the same one.
absl::StatusOr<Regex> Compile(Text regex) {
  thread_local Regex compiled;
  if (!compiled || compiled->pattern() != regex)
    compiled = std::make_shared<const RE2>(regex, RE2::Quiet);
  if (!compiled->ok()) return QueryError("cannot use this pattern: ", compiled->error());
  return compiled;
}

absl::StatusOr<Regex> Compile(Text regex, Text options, Text allowed = "cis") {
  if (options.find_first_not_of(allowed) != Text::npos) {
    return QueryError("the options here are the letters of '", allowed, "', not '", options, "'");
  }
  if (options.empty()) return Compile(regex);
  return Compile(absl::StrCat(absl::StrContains(options, 'i') ? "(?i)" : "",
                              absl::StrContains(options, 's') ? "(?s)" : "", regex));
}

// Returns `search(text, regex)`, which goes over the text at most `passes` times. RE2 cannot be
// interrupted, so a search that may take long runs on a detached thread, which an interrupted
// statement abandons. `search` must therefore own what it captures.
auto Search(Text text, const Regex& regex, std::size_t passes, const auto& search) {
  constexpr double kMaxStepsInPlace = 1e7;
  if (static_cast<double>(text.size() * passes) * regex->ProgramSize() < kMaxStepsInPlace)
    return search(text, *regex);
  std::packaged_task<decltype(search(text, *regex))()> task(
      [text = std::string(text), regex, search] { return search(text, *regex); });
  auto result = task.get_future();
  std::thread(std::move(task)).detach();
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready)
    CheckInterrupt();
  return result.get();
}

bool Matches(Text text, const Regex& regex, RE2::Anchor anchor) {
  return Search(text, regex, 1, [anchor](Text whole, const RE2& compiled) {
    return compiled.Match(whole, 0, whole.size(), anchor, nullptr, 0);
  });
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
  ASSIGN_OR_RETURN(const Regex compiled, Compile(regex));
  return Matches(text, compiled, RE2::ANCHOR_BOTH);
}

template <bool kAnyCase>
Binding Likes() {
  return OnAnyElement(CheckingLabels(
      Overloads({[](Text text, Text pattern) { return Like<kAnyCase>(text, pattern, ""); },
                 Like<kAnyCase>})));
}

Binding Matches(RE2::Anchor anchor) {
  const auto matches = [anchor](Text text, Text regex, Text options) -> Truth {
    ASSIGN_OR_RETURN(const Regex compiled, Compile(regex, options));
    return Matches(text, compiled, anchor);
  };
  return OnAnyElement(CheckingLabels(
      Overloads({[matches](Text text, Text regex) { return matches(text, regex, ""); }, matches})));
}

Found Extract(Text text, Text regex, std::int64_t group) {
  constexpr int kGroups = 10;
  if (group < 0 || group >= kGroups) return QueryError("a group's number must lie between 0 and 9");
  ASSIGN_OR_RETURN(const Regex compiled, Compile(regex));
  return Search(text, compiled, 1, [group](Text whole, const RE2& pattern) {
    std::array<absl::string_view, kGroups> groups;
    const bool found = pattern.Match(whole, 0, whole.size(), RE2::UNANCHORED, groups.data(),
                                     static_cast<int>(group) + 1);
    return found ? std::string(groups[group]) : std::string();
  });
}

Found ReplaceMatches(Text text, Text regex, Text replacement, Text options) {
  ASSIGN_OR_RETURN(const Regex compiled, Compile(regex, options, "cisg"));
  RETURN_IF_ERROR(CheckTextSize((text.size() + 1) * (replacement.size() + 1)));
  const bool all = absl::StrContains(options, 'g');
  return Search(text, compiled, all ? text.size() : 1,
                [all, with = std::string(replacement)](Text whole, const RE2& pattern) {
                  std::string replaced(whole);
                  if (all) {
                    RE2::GlobalReplace(&replaced, pattern, with);
                  } else {
                    RE2::Replace(&replaced, pattern, with);
                  }
                  return replaced;
                });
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
