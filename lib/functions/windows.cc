#include "functions/windows.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "functions/accumulators.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/events.h"
#include "functions/lists.h"

namespace viva {
namespace {

using Values = std::span<const Value>;
using Durations = absl::flat_hash_map<std::string, double>;

absl::StatusOr<Terms> Converted(const CallSite& site, std::size_t least,
                                const std::vector<Type>& types) {
  RETURN_IF_ERROR(CheckArguments(site, least, types.size()));
  Terms args;
  for (const TermPtr& given : site.args) {
    const absl::StatusOr<TermPtr> arg = Coerce(given, types[args.size()]);
    if (!arg.ok()) return WrongTypes(site);
    args.push_back(*arg);
  }
  return args;
}

// `shape` gives the window before it is clamped, from arguments none of which is NULL.
Binding MakesWindow(const Catalog& catalog, std::size_t least, const std::vector<Type>& types,
                    Window (*shape)(Values)) {
  return [=, &catalog](const CallSite& site) -> absl::StatusOr<TermPtr> {
    ASSIGN_OR_RETURN(Terms args, Converted(site, least, types));
    const auto durations = std::make_shared<Durations>();
    for (const Table* table : catalog.AllTables()) {
      for (const Video& video : table->videos) {
        double& duration = (*durations)[video.source];
        // A clone has less of a recording.
        duration = std::max(video.recording ? duration : 0, video.segment.duration);
      }
    }
    const auto make = [durations, shape](Values values) -> absl::StatusOr<Value> {
      if (std::ranges::any_of(values, &Value::is_null)) return Value();
      Window window = shape(values);
      const auto duration = durations->find(window.video);
      if (duration == durations->end())
        return QueryError("no table has the video '", window.video, "'");
      if (std::isunordered(window.start, window.end))
        return QueryError("a window's start and end must be numbers");
      window.start = std::clamp(window.start, 0.0, duration->second);
      window.end = std::clamp(window.end, window.start, duration->second);
      return window;
    };
    return ScalarTerm(site.name, Type::Window(), std::move(args), ByValue(Type::Window(), make));
  };
}

// That one edge of the two windows comes before another.
struct Order {
  enum Edge : std::uint8_t { kFirstStart, kFirstEnd, kSecondStart, kSecondEnd };

  Edge earlier;
  Edge later;
  bool strictly = false;
};

// Spelt out as comparisons, so that a join can look rows up by them. Windows of different videos
// are never related.
Binding Relates(const std::vector<Order>& orders) {
  return [orders](const CallSite& site) -> absl::StatusOr<TermPtr> {
    ASSIGN_OR_RETURN(const Terms both, Converted(site, 2, {Type::Window(), Type::Window()}));
    const auto edge = [&](Order::Edge which) { return FieldTerm(both[which / 2], 1 + which % 2); };
    Terms tests(1);
    ASSIGN_OR_RETURN(tests[0], Apply("=", {FieldTerm(both[0], 0), FieldTerm(both[1], 0)}));
    for (const Order& order : orders) {
      const TermPtr slack = ConstantTerm(Type::Double(), order.strictly ? kTimeSlack : -kTimeSlack);
      ASSIGN_OR_RETURN(const TermPtr earlier, Apply("+", {edge(order.earlier), slack}));
      ASSIGN_OR_RETURN(tests.emplace_back(), Apply("<=", {earlier, edge(order.later)}));
    }
    return Apply("AND", tests);
  };
}

struct Merge {
  void Add(std::span<const Column> args, std::size_t row) {
    windows.push_back(args[0].Get(row).As<Window>());
    if (args.size() > 1) gap = args[1].data().doubles[row];
  }

  absl::StatusOr<Value> Finish() const {
    std::ranges::sort(windows, {},
                      [](const Window& window) { return std::tie(window.video, window.start); });
    std::vector<Window> merged;
    for (const Window& next : windows) {
      if (!merged.empty() && merged.back().video == next.video &&
          next.start - merged.back().end <= gap + kTimeSlack) {
        merged.back().end = std::max(merged.back().end, next.end);
      } else {
        merged.push_back(next);
      }
    }
    return merged.empty() ? Value() : Value::List(merged.begin(), merged.end());
  }

  double gap = 0;
  mutable std::vector<Window> windows;  // Their order does not matter.
};

}  // namespace

void AddWindows(const Catalog& catalog, Registry& registry) {
  AddEvents(catalog, registry);
  const Type seconds = Type::Double();
  registry["window"] = MakesWindow(catalog, 3, {Type::Text(), seconds, seconds}, [](Values args) {
    return Window{args[0].As<std::string>(), args[1].As<double>(), args[2].As<double>()};
  });
  registry["pad"] = MakesWindow(catalog, 2, {Type::Window(), seconds, seconds}, [](Values args) {
    const auto& window = args[0].As<Window>();
    return Window{window.video, window.start - args[1].As<double>(),
                  window.end + args.back().As<double>()};
  });
  registry["merge_windows"] = Aggregate(1, 2, [](const CallSite& site) -> absl::StatusOr<Term> {
    ASSIGN_OR_RETURN(const Terms args, Converted(site, 1, {Type::Window(), Type::Double()}));
    if (args.size() == 2 && !args[1]->is_constant())
      return QueryError("the gap must be a constant");
    return AggregateOf(Type::List(Type::Window()), args, Merge());
  });
  using enum Order::Edge;
  registry["overlaps"] = Relates({{kFirstStart, kSecondEnd, true},
                                  {kSecondStart, kFirstEnd, true},
                                  {kFirstStart, kFirstEnd, true},
                                  {kSecondStart, kSecondEnd, true}});
  registry["before"] = Relates({{kFirstEnd, kSecondStart}});
  registry["during"] = Relates({{kSecondStart, kFirstStart}, {kFirstEnd, kSecondEnd}});
}

}  // namespace viva
