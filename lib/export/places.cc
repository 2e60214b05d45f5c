// Where a result's rows lie: in which video, at which time, and in which part of the frame.

#include <algorithm>

#include "core/status.h"
#include "export/frame_locator.h"
#include "media/player_clock.h"
#include "video/frame_source_segment.h"
#include "video/video_source.h"
#include "vision/edits.h"
#include "viva/footage.h"

namespace viva {
namespace {

constexpr std::size_t kTimelineBins = 500;

bool ReadsCrossings(const QueryNode& query) {
  return std::ranges::any_of(query.from, [](const SourceNode& source) {
    return (source.kind == SourceNode::Kind::kTableFunction && source.table == "crossings") ||
           std::ranges::any_of(source.subqueries,
                               [](const auto& inner) { return ReadsCrossings(*inner); });
  });
}

// Reads where a result's rows lie; see Footage::Place.
class PlaceReader {
 public:
  PlaceReader(const Result& result, const internal::ResultData& data)
      : result_(result),
        locator_(data),
        reads_crossings_(data.query && ReadsCrossings(NodeOf(*data.query))) {}

  bool has_places() const { return window_ || image_ || (video_ && (number_ || time_)); }

  // Null if the row refers to no video. This reads no timeline.
  const Video* VideoAt(std::size_t row) {
    const Value value = Get(row, window_ ? window_ : image_ ? image_ : video_);
    if (value.Is<FrameRef>()) return locator_.VideoOf(value.As<FrameRef>()).value_or(nullptr);
    if (value.Is<Window>()) return locator_.Find(value.As<Window>().video);
    if (value.is_null() || Get(row, number_ ? number_ : time_).is_null()) return nullptr;
    return locator_.Find(value.As<std::string>());
  }

  // Requires the row's video.
  absl::StatusOr<Footage::Place> At(std::size_t row, const Video& video) {
    const Value image = Get(row, image_);
    Footage::Place place{.frame = {video.id}};
    if (window_) place.window = Get(row, window_).As<Window>();
    if (image.Is<FrameRef>()) {
      place.frame = image.As<FrameRef>();
    } else if (number_ && !window_) {
      place.frame.frame_number = std::clamp<std::int64_t>(Get(row, number_).As<std::int64_t>(), 0,
                                                          video.segment.frames - 1);
    } else {
      const double time = window_ ? place.window.start : Seconds(Get(row, time_));
      ASSIGN_OR_RETURN(const Cut cut, locator_.FramesOf({video.source, time, time}));
      place.frame.frame_number = cut.first;
    }
    if (window_) return place;
    FrameRef moment = place.frame;
    if (const std::optional<double> time = CrossingTime(row, video)) {
      ASSIGN_OR_RETURN(const Cut cut, locator_.FramesOf({video.source, *time, *time}));
      moment.frame_number = cut.first;
    }
    ASSIGN_OR_RETURN(place.window, locator_.WindowOf(moment));
    return place;
  }

  // See Footage::Boxes.
  absl::StatusOr<std::vector<Detection>> BoxesAt(std::size_t row, std::size_t column,
                                                 const BoxOrigin& origin) {
    const Value value = result_.Get(row, column);
    std::vector<Detection> found;
    for (const Value& one :
         value.Is<Value::List>() ? value.As<Value::List>() : Value::List{value}) {
      if (one.Is<Detection>()) found.push_back(one.As<Detection>());
    }
    const Video* video = VideoAt(row);
    if (!video || found.empty()) return std::vector<Detection>();
    if (!origin.edits && !origin.column) {
      return QueryError("the boxes of ", result_.columns()[column].name,
                        " were found in crops that the result does not have; select the crop too");
    }
    const auto edits_in = [&](Slot image) {
      const Value frame = Get(row, image);
      return frame.Is<FrameRef>() ? frame.As<FrameRef>().edits : "";
    };
    return MoveBoxes(std::move(found), {video->segment.width, video->segment.height},
                     origin.edits.value_or(edits_in(origin.column)), edits_in(image_));
  }

 private:
  using Slot = std::optional<std::size_t>;

  Slot Find(Type::Kind kind, std::string_view name = "") const {
    const auto found = std::ranges::find_if(result_.columns(), [&](const Field& column) {
      return column.type.kind() == kind &&
             (name.empty() || absl::EqualsIgnoreCase(column.name, name));
    });
    return found == result_.columns().end() ? Slot() : found - result_.columns().begin();
  }

  static double Seconds(const Value& time) {
    return time.Is<double>() ? time.As<double>() : static_cast<double>(time.As<std::int64_t>());
  }

  std::optional<double> CrossingTime(std::size_t row, const Video& video) const {
    if (!reads_crossings_) return std::nullopt;
    if (const Value time = Get(row, time_); !time.is_null()) return Seconds(time);
    const Value timestamp = Get(row, timestamp_);
    const std::optional<absl::Time> start = video.Start();
    if (timestamp.is_null() || !start) return std::nullopt;
    // A timestamp is cut to microseconds.
    return video.TimeAt(absl::ToDoubleSeconds(timestamp.As<absl::Time>() - *start) + kRounding);
  }

  Value Get(std::size_t row, Slot column) const {
    return column ? result_.Get(row, *column) : Value();
  }

  const Result& result_;
  FrameLocator locator_;
  const bool reads_crossings_;
  const Slot timestamp_ = Find(Type::Kind::kTimestamp, "timestamp");
  const Slot window_ = Find(Type::Kind::kWindow);
  const Slot image_ = Find(Type::Kind::kImage);
  const Slot video_ = Find(Type::Kind::kText, "video");
  const Slot number_ = Find(Type::Kind::kBigInt, "frame_number");
  const Slot time_ = std::max(Find(Type::Kind::kDouble, "time"), Find(Type::Kind::kBigInt, "time"));
};

// Records which of a video's equal time bins some windows touch.
class Coverage {
 public:
  explicit Coverage(const Video& video) : timeline_{video.source, video.segment.duration} {}

  void Add(const Window& window) {
    ++timeline_.rows;
    const std::size_t first = BinAt(window.start + kRounding);
    const std::size_t last = std::max(first, BinAt(window.end - kRounding));
    for (std::size_t i = first; i <= last; ++i) bins_[i] = true;
  }

  Footage::Timeline Finish() && {
    const double bin = timeline_.duration / kTimelineBins;
    for (std::size_t i = 0; i < kTimelineBins; ++i) {
      if (!bins_[i]) continue;
      if (i == 0 || !bins_[i - 1])
        timeline_.covered.push_back({timeline_.video, bin * static_cast<double>(i)});
      timeline_.covered.back().end = bin * static_cast<double>(i + 1);
    }
    return std::move(timeline_);
  }

 private:
  std::size_t BinAt(double time) const {
    const double bin = time / timeline_.duration * kTimelineBins;
    return bin > 0 ? static_cast<std::size_t>(std::min<double>(bin, kTimelineBins - 1)) : 0;
  }

  Footage::Timeline timeline_;
  std::vector<bool> bins_ = std::vector<bool>(kTimelineBins);
};

}  // namespace

bool Footage::has_places() const { return PlaceReader(result_, data()).has_places(); }

absl::StatusOr<std::vector<std::optional<Footage::Place>>> Footage::Locate(std::size_t begin,
                                                                           std::size_t end) const {
  return Catching(kStorageError, [&]() -> absl::StatusOr<std::vector<std::optional<Place>>> {
    PlaceReader reader(result_, data());
    std::vector<std::optional<Place>> places;
    for (std::size_t row = begin; row < std::min(end, result_.size()); ++row) {
      std::optional<Place>& place = places.emplace_back();
      if (const Video* video = reader.VideoAt(row)) {
        ASSIGN_OR_RETURN(place, reader.At(row, *video));
      }
    }
    return places;
  });
}

absl::StatusOr<std::vector<std::vector<Detection>>> Footage::Boxes(std::size_t column,
                                                                   std::size_t begin,
                                                                   std::size_t end) const {
  if (column >= result_.columns().size()) return QueryError("the result has no column ", column);
  return Catching(kStorageError, [&]() -> absl::StatusOr<std::vector<std::vector<Detection>>> {
    const std::vector<BoxOrigin>& origins = data().box_origins;
    const BoxOrigin origin = column < origins.size() ? origins[column] : BoxOrigin{""};
    PlaceReader reader(result_, data());
    std::vector<std::vector<Detection>> boxes;
    for (std::size_t row = begin; row < std::min(end, result_.size()); ++row) {
      ASSIGN_OR_RETURN(boxes.emplace_back(), reader.BoxesAt(row, column, origin));
    }
    return boxes;
  });
}

absl::StatusOr<FrameRef> Footage::FirstFrameOf(const Window& window) const {
  return Catching(kMediaError, [&]() -> absl::StatusOr<FrameRef> {
    FrameLocator locator(data());
    ASSIGN_OR_RETURN(const Cut cut, locator.FramesOf(window));
    return FrameRef{cut.video->id, cut.first};
  });
}

bool Footage::HasPicture(const FrameRef& frame) const {
  const Video* video = data().catalog ? data().catalog->FindVideo(frame.video_id) : nullptr;
  return video && video->segment.has_picture();
}

absl::StatusOr<double> Footage::PlayerOffset(const std::string& video) const {
  return Catching(kMediaError, [&]() -> absl::StatusOr<double> {
    FrameLocator locator(data());
    const Video* found = locator.Find(video);
    if (!found) return QueryError("no table has the video ", video);
    // A recording begins with a frame, and a FrameSource has no other track.
    if (found->recording || IsFrameSource(found->segment)) return 0;
    if (!found->segment.has_picture()) return 0;
    ASSIGN_OR_RETURN(const MappedVideo mapped, MapVideo(*found, locator.video_source()));
    const absl::StatusOr<double> offset = PlayerTimeOfFirstFrame(mapped.source, mapped.index);
    RETURN_IF_ERROR(Unreadable(*found, offset.status()));
    return *offset;
  });
}

absl::StatusOr<std::vector<Footage::Timeline>> Footage::Timelines(std::size_t most_videos) const {
  return Catching(kStorageError, [&]() -> absl::StatusOr<std::vector<Timeline>> {
    PlaceReader reader(result_, data());
    std::vector<Coverage> coverages;
    absl::flat_hash_map<const Video*, std::size_t> numbers;
    for (std::size_t row = 0; reader.has_places() && row < result_.size(); ++row) {
      const Video* video = reader.VideoAt(row);
      if (!video || (numbers.size() == most_videos && !numbers.contains(video))) continue;
      const auto [entry, is_new] = numbers.emplace(video, coverages.size());
      if (is_new) coverages.emplace_back(*video);
      ASSIGN_OR_RETURN(const Place place, reader.At(row, *video));
      coverages[entry->second].Add(place.window);
    }
    std::vector<Timeline> timelines;
    for (Coverage& coverage : coverages) timelines.push_back(std::move(coverage).Finish());
    return timelines;
  });
}

}  // namespace viva
