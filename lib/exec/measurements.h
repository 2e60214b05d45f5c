#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "core/function.h"
#include "core/segment.h"
#include "store/catalog.h"
#include "store/statistics_store.h"

namespace viva {

// What queries have found things to cost and to give, on this machine. Thread-safe.
class Measurements {
 public:
  explicit Measurements(StatisticsStore& store) : store_(&store) {}

  // As declared, or else as last measured.
  std::optional<double> SecondsPerCall(const Function& function) const;
  // 0 once this process has called it.
  double SecondsToLoad(const Function& function) const;
  // Of a function that gives lists, such as the objects in a frame.
  double ElementsPerCall(const Function& function) const;
  void NoteCall(const Function& function, const Column& results) const;
  void NoteLoad(const Function& function, double seconds) const;

  // To decode one, of the video or of its stored image with these edits. It is a guess until one of
  // that codec and size has been decoded.
  double SecondsPerFrame(const Segment& segment, std::string_view stored_edits = "") const;
  void NoteDecoding(const Segment& segment, std::string_view stored_edits, std::int64_t frames,
                    double seconds) const;

  // How often something was so. The key is the caller's to choose.
  Mean Rate(const std::string& key) const { return store_->Get("rate " + key); }
  void NoteRate(const std::string& key, Mean seen) const { store_->Add("rate " + key, seen); }

  // The rows that its last check judged, and how many of them it would be wrong on.
  Mean ErrorOf(const HintEntry& hint) const;
  void NoteError(const HintEntry& hint, Mean error) const;

 private:
  StatisticsStore* store_;
};

}  // namespace viva
