#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "plan/hints.h"
#include "plan/plan.h"

namespace viva {

// Applies one table's hints to one Evaluate step.
class StepHinter {
 public:
  // `lineage` gives each column of the step's input as a term over the table's stored columns. One
  // that comes from elsewhere reads an outer slot (see kOuterSlot).
  StepHinter(const Table& table, std::span<const Rule> rules, const Vocabulary& vocabulary,
             Terms lineage, step::Evaluate& step);

  // Puts what the rules infer in the place of each term that they have as their target.
  void Apply();

  // The PROXY hints for the step's conditions, each with whether its condition helps rows to pass
  // the filter.
  std::map<const Rule*, bool> FindProxies() const;

  // The rule's premise as the step reads it, after WITHIN or STABLE. Null if a column is missing.
  TermPtr PremiseOf(const Rule& rule);

  // What the rule says of its target, given that premise: NULL where it says nothing.
  TermPtr Said(const Rule& rule, const TermPtr& premise) const;

 private:
  // How the hinter came to a term.
  struct Path {
    std::vector<std::string> hints;    // Each is used once, which makes cycles harmless.
    std::vector<std::string> targets;  // Their meanings.
    Terms unknown;                     // Nothing is wanted of a row that has one of these cached.
  };

  TermPtr Hinted(const TermPtr& term, const Path& path);
  TermPtr Regrouped(const TermPtr& junction) const;
  bool Suits(const Rule& rule, const Path& path) const;
  TermPtr PremiseOf(const Rule& rule, const Path& path);
  TermPtr AddProbe(const Rule& rule, const Path& path);

  // The meaning of a term of the step, over the table's columns.
  std::string Lift(const TermPtr& term) const;
  // The inverse. Null if the step's input lacks a column.
  TermPtr Lower(const TermPtr& term) const;

  const Table& table_;
  const std::span<const Rule> rules_;
  const Vocabulary& vocabulary_;
  Terms lineage_;
  step::Evaluate& step_;
  std::multimap<std::string, const Rule*> by_target_;
  std::vector<std::string> in_step_;  // The meanings of the premises that the step holds itself.
  std::map<std::string, TermPtr> hinted_;
  std::size_t inferences_ = 0;
};

}  // namespace viva
