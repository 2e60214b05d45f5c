#pragma once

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
  // Without a store, nothing has been measured and nothing is kept.
  explicit Measurements(StatisticsStore* store = nullptr) : store_(store) {}
  // A view that records nothing, for a dry run, whose measurements are made up.
  Measurements ReadOnly() const {
    Measurements copy = *this;
    copy.is_read_only_ = true;
    return copy;
  }

  // As declared, or else as last measured. It includes encoding one picture, if the function has an
  // encoder, since only a dry run knows which pictures have their intermediates.
  std::optional<double> SecondsPerCall(const Function& function) const;
  std::optional<double> SecondsWithoutEncoder(const Function& function) const;
  // 0 once this process has called it.
  double SecondsToLoad(const Function& function) const;
  // The mean length of the lists that a function gives, such as the objects in a frame.
  double ElementsPerCall(const Function& function) const;
  void NoteCall(const Function& function, const Column& results) const;
  void NoteLoad(const Function& function, double seconds) const;

  // These are 0 until they have been measured, and the second again once this process has loaded
  // it.
  double SecondsPerPicture(const Encoder& encoder) const;
  double SecondsToLoad(const Encoder& encoder) const;
  void NoteEncoding(const Encoder& encoder, std::int64_t pictures, double seconds) const;
  void NoteLoad(const Encoder& encoder, double seconds) const;

  // To decode one, of the video or of its stored image with these edits. It is a guess until one of
  // that codec and size has been decoded.
  double SecondsPerFrame(const Segment& segment, std::string_view stored_edits = "") const;
  void NoteDecoding(const Segment& segment, std::string_view stored_edits, std::int64_t frames,
                    double seconds) const;

  // How often something was so. The key is the caller's to choose.
  Mean Rate(const std::string& key) const { return Get("rate " + key); }
  void NoteRate(const std::string& key, Mean seen) const { Add("rate " + key, seen); }

  // The rows that its last check judged, and how many of them it would be wrong on.
  Mean ErrorOf(const HintEntry& hint) const;
  void NoteError(const HintEntry& hint, Mean error) const;

 private:
  Mean Get(const std::string& key) const { return store_ ? store_->Get(key) : Mean(); }
  void Set(const std::string& key, Mean mean) const {
    if (store_ && !is_read_only_) store_->Set(key, mean);
  }
  void Add(const std::string& key, Mean more) const {
    if (store_ && !is_read_only_) store_->Add(key, more);
  }

  StatisticsStore* store_;
  bool is_read_only_ = false;
};

}  // namespace viva
