#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "plan/binder.h"

namespace viva {

// Why a statement is bound. To check types, a built-in with no model yet gets a stand-in, and no
// example is embedded.
enum class BindMode : std::uint8_t { kCheckTypes, kRun };

// The tables that a statement scans, if they are known.
using ScannedTables = std::optional<std::vector<const Table*>>;

// Binds one statement. Binding is pure: it downloads nothing, writes nothing and calls no function.
// Where it lacks a model or an example's vectors, it notes that and goes on with a stand-in. What
// was missing is then prepared, and the statement is bound again.
class StatementBinder {
 public:
  virtual ~StatementBinder() = default;

  // The context must not outlive this binder. With BindMode::kRun, use it inside Prepared.
  virtual BindContext ContextFor(BindMode mode, const ScannedTables& scanned = {}) = 0;

  // Returns what `bind()` gives once it lacks nothing. If a preparation fails, binding reports it.
  auto Prepared(const auto& bind) {
    while (true) {
      auto bound = bind();
      if (!PrepareMissing()) return bound;
    }
  }

 private:
  // Returns false if nothing was missing.
  virtual bool PrepareMissing() = 0;
};

}  // namespace viva
