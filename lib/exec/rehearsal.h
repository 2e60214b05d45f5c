#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "exec/guesser.h"
#include "exec/operator.h"
#include "media/frame_reader.h"
#include "plan/plan.h"

namespace viva {

// Lets a plan run without its costs, so that the real operators, the real cache and the real hints
// count what it would do. Understudies take the place of its functions, a condition on what they
// make up holds as often as it did in earlier queries, and no frame is decoded.
//
// It is used from the query's thread. The context's store must be a scratch one.
class Rehearsal {
 public:
  struct Options {
    // Of each scan. Beyond that, it takes an even sample.
    std::size_t most_rows = 0;
    // For a call of a function that was never measured.
    double unmeasured_seconds = 0;
  };

  // What is believed of a function.
  struct Role {
    bool measured = false;
    double seconds_to_load = 0;
  };

  explicit Rehearsal(Options options) : options_(options) {}

  step::Evaluate Recast(step::Evaluate evaluate, const QueryContext& context);

  // Keeps a scan of `rows` to the most that are allowed, and tells the tally what share that is.
  OperatorPtr Thin(OperatorPtr scan, std::int64_t rows, bool is_unbroken,
                   const QueryContext& context) const;

  // By the name that the query calls it.
  const std::map<std::string, Role>& roles() const { return roles_; }

 private:
  class Caster;

  Options options_;
  std::map<std::string, Role> roles_;
  // One for each condition, since a search surveys the cache in one step and tests in another.
  std::map<std::string, std::shared_ptr<Guesser>> guessers_;
};

// It counts the frames that decoding would take, and gives blank ones.
std::unique_ptr<FrameReader> MakeCountingReader(Timeline timeline);

}  // namespace viva
