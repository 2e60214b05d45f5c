#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/time/civil_time.h"
#include "absl/time/time.h"
#include "viva/box.h"

namespace viva {

// Scores and corners lie between 0 and 1, and are kept in steps of 0.0001.
struct Detection {
  std::string label;
  double score = 1;
  Box box;
  std::optional<std::int64_t> track_id{};  // `track` sets it.

  friend bool operator==(const Detection&, const Detection&) = default;
};

// The interval [start, end) of a video, in seconds from its first frame.
struct Window {
  std::string video;
  double start = 0;
  double end = 0;

  friend bool operator==(const Window&, const Window&) = default;
};

// Months and days are the calendar's, so their length depends on when they are counted from.
// Intervals compare as if a month had 30 days, and a day 24 hours.
struct Interval {
  std::int64_t months = 0;
  std::int64_t days = 0;
  std::int64_t microseconds = 0;

  friend bool operator==(const Interval&, const Interval&) = default;
};

// A TIMESTAMP as clocks show it in the database's time zone. Results never hold one.
struct LocalTime {
  absl::CivilSecond clock;
  std::int64_t microseconds = 0;

  friend bool operator==(const LocalTime&, const LocalTime&) = default;
};

// An IMAGE in a result: it names a frame, and Result::Decode turns it into pixels.
struct FrameRef {
  std::int64_t video_id = 0;
  std::int64_t frame_number = 0;
  std::string edits{};  // What crop, resize, rotate and threshold did to it, if anything.

  friend auto operator<=>(const FrameRef&, const FrameRef&) = default;
};

// Upright RGB with square pixels: `height` rows of `width` pixels of three bytes, with no padding.
// Copies share the pixels.
struct Image {
  int width = 0;
  int height = 0;
  std::shared_ptr<std::uint8_t> rgb;
  // The GPU whose memory `rgb` points into; see Parameter::on_device. VIVA takes no such image in.
  std::optional<int> gpu;

  friend bool operator==(const Image&, const Image&) = default;
};

// Sound as one channel of samples, whose full scale is -1 to 1.
struct Audio {
  static constexpr int kRate = 16'000;  // Samples a second.

  std::vector<float> samples;

  friend bool operator==(const Audio&, const Audio&) = default;
};

// An AUDIO in a result: it names a part of a video's sound, and Result::Listen turns it into
// samples. It counts in samples from the video's first frame, and may reach past either end.
struct AudioRef {
  std::int64_t video_id = 0;
  std::int64_t start = 0;
  std::int64_t length = 0;

  friend auto operator<=>(const AudioRef&, const AudioRef&) = default;
};

// One SQL value, or NULL.
//
//   BOOLEAN  bool           DATE       absl::CivilDay     a list      Value::List
//   BIGINT   std::int64_t   TIMESTAMP  absl::Time         a struct    Value::Struct
//   DOUBLE   double         VECTOR     Value::Vector      DETECTIONS  Value::List of Detection
//   TEXT     std::string    a window   Window             IMAGE       Image or FrameRef
//   INTERVAL Interval                                     AUDIO       Audio or AudioRef
class Value {
 public:
  using List = std::vector<Value>;
  using Vector = std::vector<float>;
  struct Struct {
    std::vector<std::string> names;
    List values;

    friend bool operator==(const Struct&, const Struct&) = default;
  };
  using Variant = std::variant<std::monostate, bool, std::int64_t, double, std::string,
                               absl::CivilDay, absl::Time, LocalTime, Interval, List, Struct,
                               Vector, Detection, Window, FrameRef, Image, AudioRef, Audio>;

  Value() = default;

  // NOLINTBEGIN(google-explicit-constructor): a C++ value stands for the SQL value.
  Value(std::same_as<bool> auto value) : data_(value) {}
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Value(T value) : data_(static_cast<std::int64_t>(value)) {}
  Value(std::floating_point auto value) : data_(static_cast<double>(value)) {}
  Value(const char* text) : data_(std::string(text)) {}
  Value(std::string_view text) : data_(std::string(text)) {}
  Value(std::string text) : data_(std::move(text)) {}
  Value(absl::CivilDay date) : data_(date) {}
  Value(absl::Time time) : data_(time) {}
  Value(LocalTime time) : data_(time) {}
  Value(Interval interval) : data_(interval) {}
  Value(List list) : data_(std::move(list)) {}
  Value(Struct fields) : data_(std::move(fields)) {}
  Value(Vector vector) : data_(std::move(vector)) {}
  Value(Detection detection) : data_(std::move(detection)) {}
  Value(const std::vector<Detection>& list) : data_(List(list.begin(), list.end())) {}
  Value(Window window) : data_(std::move(window)) {}
  Value(FrameRef frame) : data_(std::move(frame)) {}
  Value(Image image) : data_(std::move(image)) {}
  Value(AudioRef stretch) : data_(stretch) {}
  Value(Audio audio) : data_(std::move(audio)) {}
  // NOLINTEND(google-explicit-constructor)

  bool is_null() const { return Is<std::monostate>(); }

  template <typename T>
  bool Is() const {
    return std::holds_alternative<T>(data_);
  }

  // Throws std::bad_variant_access unless Is<T>().
  template <typename T>
  const T& As() const {
    return std::get<T>(data_);
  }

  // For std::visit.
  const Variant& variant() const { return data_; }

  // Text for people, as casting to TEXT gives it.
  std::string ToString(absl::TimeZone zone = absl::UTCTimeZone()) const;

  friend bool operator==(const Value&, const Value&) = default;

 private:
  Variant data_;
};

}  // namespace viva
