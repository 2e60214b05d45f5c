#include <algorithm>
#include <cmath>
#include <tuple>

#include "functions/aggregate/accumulators.h"
#include "functions/builtins.h"
#include "functions/coercion.h"
#include "functions/video/video_functions.h"

namespace viva {
namespace {

using Values = std::span<const Value>;
using Durations = absl::flat_hash_map<std::string, double>;

// `shape` gives the window before it is clamped, from arguments none of which is NULL.
Binding MakesWindow(const Catalog& catalog, std::size_t least, const std::vector<Type>& types,
                    Window (*shape)(Values)) {
  return [=, &catalog](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(ExprList args, CoerceArguments(site, least, types));
    const auto durations = std::make_shared<Durations>();
    for (const Table* table : catalog.AllTables()) {
      for (const Video& video : table->videos) {
        double& duration = (*durations)[video.source];
        // A cloned table may hold only the start of a recording, so take the longest copy.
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
    return ScalarExpr(site.name, Type::Window(), std::move(args), ByValue(Type::Window(), make));
  };
}

// A condition that one edge of two windows comes before another.
struct Order {
  enum Edge : std::uint8_t { kFirstStart, kFirstEnd, kSecondStart, kSecondEnd };

  Edge earlier;
  Edge later;
  bool strictly = false;
};

// Binds a relation of two windows as plain comparisons, which a join can use as its keys. Windows
// of different videos are never related.
Binding Relates(const std::vector<Order>& orders) {
  return [orders](const CallSite& site) -> absl::StatusOr<ExprPtr> {
    ASSIGN_OR_RETURN(const ExprList both,
                     CoerceArguments(site, 2, {Type::Window(), Type::Window()}));
    const auto edge = [&](Order::Edge which) { return FieldExpr(both[which / 2], 1 + which % 2); };
    ExprList tests(1);
    ASSIGN_OR_RETURN(tests[0], Apply("=", {FieldExpr(both[0], 0), FieldExpr(both[1], 0)}));
    for (const Order& order : orders) {
      const ExprPtr slack = ConstantExpr(Type::Double(), order.strictly ? kTimeSlack : -kTimeSlack);
      ASSIGN_OR_RETURN(const ExprPtr earlier, Apply("+", {edge(order.earlier), slack}));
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
  mutable std::vector<Window> windows;  // Finish sorts the windows.
};

}  // namespace

void AddWindows(const Catalog& catalog, Registry& registry) {
  const Type seconds = Type::Double();
  registry["window"] = MakesWindow(catalog, 3, {Type::Text(), seconds, seconds}, [](Values args) {
    return Window{args[0].As<std::string>(), args[1].As<double>(), args[2].As<double>()};
  });
  registry["pad"] = MakesWindow(catalog, 2, {Type::Window(), seconds, seconds}, [](Values args) {
    const auto& window = args[0].As<Window>();
    return Window{window.video, window.start - args[1].As<double>(),
                  window.end + args.back().As<double>()};
  });
  registry["merge_windows"] =
      Aggregate(1, 2, [](const CallSite& site) -> absl::StatusOr<BoundExpr> {
        ASSIGN_OR_RETURN(const ExprList args,
                         CoerceArguments(site, 1, {Type::Window(), Type::Double()}));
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
