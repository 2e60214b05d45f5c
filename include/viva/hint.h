#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "viva/expr.h"

namespace viva {

// What the user asserts about the rows of a video table, so that a query may spare a model. A and B
// are expressions over the table's columns, and B is the costly one. docs/hints.md has the rules.
// Immutable and cheap to copy.
//
//   Hint::Equals(Col("name_is_spoken"), Col("face_is_seen")).Within(5).Explicit()
class Hint {
 public:
  enum class Kind : std::uint8_t { kSuperset, kEquals, kExcludes, kProxy, kStable };

  // B implies A.
  static Hint Superset(Expr a, Expr b) { return {Kind::kSuperset, std::move(a), std::move(b)}; }
  static Hint Equals(Expr a, Expr b) { return {Kind::kEquals, std::move(a), std::move(b)}; }
  // A and B are never both true.
  static Hint Excludes(Expr a, Expr b) { return {Kind::kExcludes, std::move(a), std::move(b)}; }
  // A, a condition or a score, predicts B.
  static Hint Proxy(Expr a, Expr b) { return {Kind::kProxy, std::move(a), std::move(b)}; }
  // Every run of one value of B lasts this long.
  static Hint Stable(Expr b, double seconds) {
    return {Kind::kStable, std::nullopt, std::move(b), seconds};
  }

  // Counts A as true this near to where it is true.
  Hint Within(double seconds) const {
    Hint hint = *this;
    hint.within_ = seconds;
    return hint;
  }

  // An explicit hint applies only to a query that names it.
  Hint Explicit() const {
    Hint hint = *this;
    hint.is_explicit_ = true;
    return hint;
  }

  Kind kind() const { return kind_; }
  const std::optional<Expr>& a() const { return a_; }
  const Expr& b() const { return b_; }
  double stable_for() const { return stable_for_; }
  double within() const { return within_; }
  bool is_explicit() const { return is_explicit_; }

 private:
  Hint(Kind kind, std::optional<Expr> a, Expr b, double stable_for = 0)
      : kind_(kind), a_(std::move(a)), b_(std::move(b)), stable_for_(stable_for) {}

  Kind kind_;
  std::optional<Expr> a_;
  Expr b_;
  double stable_for_;
  double within_ = 0;
  bool is_explicit_ = false;
};

}  // namespace viva
