// Footage::WriteHeatmap.

#include <algorithm>
#include <cmath>
#include <deque>

#include "core/detection.h"
#include "core/monitor.h"
#include "core/status.h"
#include "exec/temporal/tracking/camera_files.h"
#include "export/output_files.h"
#include "export/tracks/track_overlays.h"
#include "vision/drawing/heat.h"
#include "vision/drawing/sheet.h"
#include "vision/edits.h"
#include "vision/painting.h"

namespace viva {
namespace {

constexpr std::size_t kMostHeatmapViews = 12;
constexpr int kSideAmongViews = 960;

// Whether nothing that the catalog knows tells the videos' cameras apart.
bool MayShareCamera(const Video& a, const Video& b) {
  const auto lasting = [](const Video& video) {
    NameMap<Value> metadata = video.metadata;
    std::erase_if(metadata, [](const auto& entry) {
      return entry.second.template Is<absl::Time>() || entry.second.template Is<absl::CivilDay>();
    });
    return metadata;
  };
  return a.segment.width == b.segment.width && a.segment.height == b.segment.height &&
         a.segment.track == b.segment.track && lasting(a) == lasting(b);
}

// Keeps the heat of each camera's view apart, and draws them all.
class HeatmapViews {
 public:
  HeatmapViews(const Footage& footage, const Catalog& catalog, FrameLocator& locator,
               const Look& look, const RunOptions& options)
      : footage_(footage), catalog_(catalog), locator_(locator), look_(look), options_(options) {}

  bool empty() const { return views_.empty(); }
  bool Has(const Video& video) const { return by_video_.contains(video.id); }

  // The heat of the video's view, or null if there is no room for it. If the video is the first of
  // its view, its frame at `time` becomes the background.
  absl::StatusOr<Heat*> Of(const Video& video, double time) {
    if (!Has(video)) {
      ASSIGN_OR_RETURN(View* const view, FindView(video, time));
      if (view) ++view->videos;
      by_video_[video.id] = view;
    }
    View* const view = by_video_[video.id];
    return view ? &view->heat : nullptr;
  }

  absl::StatusOr<Image> Draw(const TrackOverlays& overlays, std::string_view unit,
                             std::vector<std::string>& warnings) const {
    Heat::Range range;
    for (const View& view : views_) {
      ASSIGN_OR_RETURN(const Heat::Range own, view.heat.FindRange());
      if (own.peak <= 0) continue;
      range.median = range.peak > 0 ? std::min(range.median, own.median) : own.median;
      range.peak = std::max(range.peak, own.peak);
    }
    if (range.peak <= 0)
      warnings.emplace_back("the rows have no box, so the heatmap is a bare frame");
    if (views_.size() == 1) return DrawView(views_[0], look_.max_side, overlays, range, unit);

    const Segment& first = views_[0].video->segment;
    const int side =
        std::min(look_.max_side.value_or(kSideAmongViews), std::max(first.width, first.height));
    Sheet::Layout layout{.cells = views_.size(),
                         .columns = static_cast<int>(std::ceil(std::sqrt(views_.size()))),
                         .picture = SizeWithin({first.width, first.height}, {side, side})};
    if (videos_left_out_ > 0) {
      layout.footer = warnings.emplace_back(
          absl::StrCat("the heatmap shows the first ", kMostHeatmapViews, " views, and leaves out ",
                       videos_left_out_, " more of the videos"));
    }
    ASSIGN_OR_RETURN(const Sheet sheet, Sheet::Blank(layout));
    for (std::size_t i = 0; i < views_.size(); ++i) {
      ASSIGN_OR_RETURN(const Image picture, DrawView(views_[i], side, overlays, range, unit));
      RETURN_IF_ERROR(sheet.Put(i, picture, std::vector{CaptionOf(i)}));
    }
    return sheet.image();
  }

 private:
  struct View {
    const Video* video;  // The first.
    FrameRef background;
    std::optional<Image> small;
    Heat heat;
    int videos = 0;
  };

  // The view of a file that goes on in this one, or that this one goes on in, however indirectly.
  View* ViewOfAdjoining(const Video& video) {
    const Table& table = catalog_.TableOf(video);
    const CameraFiles& files = camera_files_.try_emplace(&table, table).first->second;
    for (const auto next : {&CameraFiles::Before, &CameraFiles::After}) {
      for (const Video* other = &video; other; other = (files.*next)(*other)) {
        if (Has(*other)) return by_video_[other->id];
      }
    }
    return nullptr;
  }

  absl::StatusOr<View*> FindView(const Video& video, double time) {
    if (!video.segment.has_picture()) return nullptr;
    if (View* const view = ViewOfAdjoining(video)) return view;
    ASSIGN_OR_RETURN(const Cut cut, locator_.FramesOf({video.source, time, time}));
    const FrameRef frame{video.id, cut.first};
    ASSIGN_OR_RETURN(const std::optional<Image> small, Thumbnail(frame));
    for (View& view : views_) {
      if (!small || !view.small || !MayShareCamera(*view.video, video)) continue;
      ASSIGN_OR_RETURN(const bool is_same, ShowSameView(*view.small, *small));
      if (is_same) return &view;
    }
    if (views_.size() == kMostHeatmapViews) {
      ++videos_left_out_;
      return nullptr;
    }
    return &views_.emplace_back(&video, frame, small,
                                Heat({video.segment.width, video.segment.height}));
  }

  absl::StatusOr<std::optional<Image>> Thumbnail(const FrameRef& frame) const {
    ASSIGN_OR_RETURN(auto images, footage_.Draw(std::vector<Footage::Still>{{frame}},
                                                {.max_side = 128}, options_));
    return images[0];
  }

  absl::StatusOr<Image> DrawView(const View& view, std::optional<int> max_side,
                                 const TrackOverlays& overlays, Heat::Range range,
                                 std::string_view unit) const {
    ASSIGN_OR_RETURN(const auto images,
                     footage_.Draw(std::vector<Footage::Still>{{view.background}},
                                   {.redact = look_.redact, .max_side = max_side}, options_));
    const std::optional<Image>& image = images[0];
    if (!image) {
      return MediaError("frame ", view.background.frame_number, " of ", view.video->source,
                        " is damaged, so the heatmap has no background");
    }
    RETURN_IF_ERROR(view.heat.Draw(*image, range, unit));
    if (look_.overlay) RETURN_IF_ERROR(DrawOverlay(*image, {overlays.BoundariesIn(*view.video)}));
    return *image;
  }

  // A file's name may tell who is in it.
  std::string CaptionOf(std::size_t index) const {
    const View& view = views_[index];
    if (!look_.redact.empty()) return absl::StrCat("View ", index + 1);
    std::string caption = view.video->source.substr(view.video->source.rfind('/') + 1);
    if (view.videos > 1) absl::StrAppend(&caption, " and ", view.videos - 1, " more");
    for (const auto& [name, value] : view.video->metadata) {
      if (value.Is<std::string>()) absl::StrAppend(&caption, ", ", name, " ", value.ToString());
    }
    return caption;
  }

  const Footage& footage_;
  const Catalog& catalog_;
  FrameLocator& locator_;
  const Look& look_;
  const RunOptions& options_;
  std::deque<View> views_;
  std::map<std::int64_t, View*> by_video_;
  std::map<const Table*, CameraFiles> camera_files_;
  int videos_left_out_ = 0;
};

// Adds the seconds between two times, in steps short enough to leave no gaps behind a fast thing.
void AddTimeOnPath(const VideoPath& path, double from, double until, Heat& heat) {
  constexpr double kLongestMove = 0.005;  // Of the frame.
  auto next = std::ranges::upper_bound(path.steps, from, {}, &VideoPath::Step::time);
  until = std::min(until, path.end);
  for (double start = std::max(from, path.start()); start < until;) {
    while (next != path.steps.end() && next->time <= start) ++next;
    const double end = next == path.steps.end() ? until : std::min(until, next->time);
    const Box a = path.BoxAt(start);
    const Box b = path.BoxAt(end);
    const double move = std::hypot(b.x1 - a.x1, b.y1 - a.y1);
    const int steps = 1 + static_cast<int>(std::fmin(move, 1) / kLongestMove);
    const double seconds = (end - start) / steps;
    for (int i = 0; i < steps; ++i) heat.Add(path.BoxAt(start + (i + 0.5) * seconds), seconds);
    start = end;
  }
}

// A visit counts for as long as it lasts, and any other thing once, with its whole path.
absl::Status AddTrackedRows(const TrackedRows& tracked, HeatmapViews& views, Monitor& monitor) {
  std::vector<bool> is_added(tracked.things.size());
  for (const auto& row : tracked.rows) {
    RETURN_IF_ERROR(monitor.Poll());
    if (!row || is_added[row->thing]) continue;
    const bool is_visit = tracked.calls[row->call].kind == TrackingCall::Kind::kVisits;
    is_added[row->thing] = !is_visit;
    std::vector<TrackedRows::Stretch> stretches;
    if (is_visit) {
      stretches = tracked.StretchesOf(*row);
    } else {
      for (const VideoPath& path : tracked.things[row->thing].paths)
        stretches.push_back({&path, path.start(), path.end});
    }
    for (const auto& [path, from, until] : stretches) {
      ASSIGN_OR_RETURN(Heat* const heat, views.Of(*path->video, from));
      if (heat) AddTimeOnPath(*path, from, until, *heat);
    }
  }
  return absl::OkStatus();
}

// A column of single detections was unnested from any list beside it, so only one kind counts.
std::vector<std::size_t> HeatColumnsOf(const Result& result) {
  const auto is_one = [](const Type& type) { return type.kind() == Type::Kind::kDetection; };
  std::array<std::vector<std::size_t>, 3> by_kind;
  for (std::size_t i = 0; i < result.columns().size(); ++i) {
    const Type& type = result.columns()[i].type;
    if (is_one(type)) by_kind[0].push_back(i);
    if (type == BoxStructType()) by_kind[1].push_back(i);
    if (type.is_list() && is_one(type.element())) by_kind[2].push_back(i);
  }
  const auto* const first = std::ranges::find_if_not(by_kind, &std::vector<std::size_t>::empty);
  return first == by_kind.end() ? std::vector<std::size_t>() : *first;
}

// The boxes of a cell, in fractions of the whole frame.
absl::StatusOr<std::vector<Detection>> BoxesInFrame(const Result& result,
                                                    const internal::ResultData& data,
                                                    std::size_t row, std::size_t column,
                                                    const Video& video) {
  const Value value = result.Get(row, column);
  std::vector<Detection> found;
  if (const std::optional<Box> box = ReadBoxStruct(value))
    return std::vector{Detection{.box = *box}};
  for (const Value& one : value.Is<Value::List>() ? value.As<Value::List>() : Value::List{value}) {
    if (one.Is<Detection>()) found.push_back(one.As<Detection>());
  }
  if (column >= data.box_origins.size() || found.empty()) return found;
  const BoxOrigin& origin = data.box_origins[column];
  const Value image = origin.column ? result.Get(row, *origin.column) : Value();
  if (!origin.edits && !image.Is<FrameRef>()) {
    return QueryError("the boxes of ", result.columns()[column].name,
                      " were found in crops that the result does not have; select the crop too");
  }
  return MoveBoxes(std::move(found), {video.segment.width, video.segment.height},
                   origin.edits ? *origin.edits : image.As<FrameRef>().edits, "");
}

// The videos that the query scanned, or else those of the tables that it read.
std::vector<const Video*> VideosBehind(const internal::ResultData& data) {
  std::vector<const Video*> videos;
  const std::optional<Provenance>& read = data.report.provenance;
  if (!data.catalog || !read) return videos;
  for (const Table* table : data.catalog->AllTables()) {
    if (!read->tables.contains(table->name)) continue;
    for (const Video& video : table->videos) {
      if (video.segment.has_picture() && (read->videos.empty() || read->videos.contains(video.id)))
        videos.push_back(&video);
    }
  }
  return videos;
}

absl::Status AddBoxesOfRows(const Footage& footage, const Result& result,
                            const internal::ResultData& data, FrameLocator& locator,
                            HeatmapViews& views, Monitor& monitor) {
  const std::vector<std::size_t> columns = HeatColumnsOf(result);
  const std::vector<const Video*> read = VideosBehind(data);
  const bool names_videos = footage.has_places() || FindNamed(result.columns(), "video");
  if (!names_videos && read.size() != 1 && result.size() > 0)
    return QueryError("these rows do not say which video they are of; select video or frame too");
  for (std::size_t row = 0; row < result.size(); ++row) {
    RETURN_IF_ERROR(monitor.Poll());
    const Video* video = names_videos ? VideoOfRow(result, row, locator) : read[0];
    for (const std::size_t column : video ? columns : std::vector<std::size_t>()) {
      ASSIGN_OR_RETURN(const auto found, BoxesInFrame(result, data, row, column, *video));
      if (found.empty()) continue;
      double time = video->segment.duration / 2;
      if (!views.Has(*video) && footage.has_places()) {
        ASSIGN_OR_RETURN(const auto places, footage.Locate(row, row + 1));
        if (const auto& place = places[0]) time = place->window.start;
      }
      ASSIGN_OR_RETURN(Heat* const heat, views.Of(*video, time));
      if (!heat) continue;
      for (const Detection& one : found) heat->Add(one.box, 1);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Footage::WriteHeatmap(const std::filesystem::path& path,
                                   std::vector<std::string>& warnings, const Look& look,
                                   const RunOptions& options) const {
  RETURN_IF_ERROR(CheckTargets({&path, 1}));
  RETURN_IF_ERROR(CheckPictureSuffix(path));
  return Catching(kStorageError, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto overlays, overlays_->Get(result_, data(), options));
    const TrackedRows& tracked = overlays->tracked();
    const bool has_paths = !tracked.calls.empty();
    RETURN_IF_ERROR(Prefixed(tracked.failure, "a heatmap needs the result's tracks, but "));
    if (!data().catalog || (!has_paths && HeatColumnsOf(result_).empty())) {
      return QueryError("a heatmap shows boxes, and these rows have none; select a column of ",
                        "DETECTIONS, or rows of tracks, crossings or visits");
    }
    Monitor monitor(options, {});
    FrameLocator locator(data(), [&] { return monitor.Poll(); });
    HeatmapViews views(*this, *data().catalog, locator, look, options);
    RETURN_IF_ERROR(has_paths ? AddTrackedRows(tracked, views, monitor)
                              : AddBoxesOfRows(*this, result_, data(), locator, views, monitor));
    if (views.empty()) {
      const std::vector<const Video*> read = VideosBehind(data());
      if (read.empty()) return QueryError("the rows have no box, and no video to show it on");
      RETURN_IF_ERROR(views.Of(*read[0], read[0]->segment.duration / 2).status());
    }
    ASSIGN_OR_RETURN(const Image image,
                     views.Draw(*overlays, has_paths ? "seconds" : "boxes", warnings));
    return WritePictureFile(image, path);
  });
}

}  // namespace viva
