#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "viva/expr.h"
#include "viva/options.h"
#include "viva/result.h"
#include "viva/value.h"

namespace viva {

namespace internal {
class TrackOverlayCache;
}

// What is done to frames on their way out. An Item is a DETECTIONS column or expression of the
// video's table; a string that names no virtual column is SQL, such as "face_detection(frame)".
// Items need the database to be open, and run their functions where the cache has no result.
struct Look {
  // Outlines the DETECTIONS that the query selected, or else those that it tested, as far as they
  // are cached. This never runs a function.
  bool query_boxes = false;
  // Outlined and labelled. A frame that is no row of its table shows those of the row before it.
  std::vector<Item> boxes;
  // Blurred. They are computed for every frame that goes out, whatever the table's fps. A frame
  // for which one is NULL is blurred whole. Faces are sought at every scale, no embedding of one is
  // stored, and no outline is labelled with a name or with what is blurred.
  std::vector<Item> redact;
  // Larger frames are shrunk to this many pixels on their long side.
  std::optional<int> max_side;
  // For rows of `tracks`, `crossings` and `visits`: draws their things with numbers and trails, any
  // line or zone and, in a clip, the running count. This never runs a function. Once the database
  // has closed, it draws only the paths that the result itself has.
  bool overlay = true;
};

// The video behind a result's rows, to look at and to export. Cheap to copy, and safe to share
// between threads. Like its Result, it may outlive the Database.
class Footage {
 public:
  // Where a row lies. That is told by its first WINDOW, or else its first IMAGE, or else by columns
  // named `video` and either `frame_number` or `time`. The IMAGE of a crossing is its track's best
  // sighting, so such a row lies at its `time` or `timestamp`.
  struct Place {
    Window window;
    FrameRef frame;  // The row's IMAGE, or else the window's first frame.
  };

  struct Timeline {
    std::string video;
    double duration = 0;
    std::int64_t rows = 0;
    std::vector<Window> covered;  // The rows' windows, in order, widened to 500ths of the video.
  };

  struct Still {
    FrameRef frame;
    std::vector<Detection> boxes{};  // Outlined in addition to those of the Look.
    // The row whose thing the Look's overlay shows. A still without one has no overlay.
    std::optional<std::size_t> row{};
  };

  // The layout of a contact sheet.
  struct Grid {
    std::int64_t rows = 100;       // How many of the result's rows it shows, at most.
    std::optional<int> columns{};  // By default, about as many as it has lines of pictures.
  };

  // What the text of a redacted export must not hold.
  struct Secrets {
    std::vector<std::string> names;    // The enrolled people.
    std::vector<std::string> labels;   // The labels of what is blurred.
    std::vector<std::string> folders;  // The videos' folders, each with its last slash.
  };

  explicit Footage(const Result& result);

  // Whether the columns tell where rows lie.
  bool has_places() const;
  // Whether the rows are those of `tracks`, or have its paths.
  bool has_tracks() const;
  // The places of the rows from `begin` up to `end` or the last. A row has none if it is NULL
  // there, or if its video is in no table.
  absl::StatusOr<std::vector<std::optional<Place>>> Locate(std::size_t begin,
                                                           std::size_t end) const;
  // The timelines of the first `most_videos` videos. Reads every row, and decodes nothing.
  absl::StatusOr<std::vector<Timeline>> Timelines(std::size_t most_videos) const;

  // The first frame of a window of any video in the database, such as that of a Progress::Event.
  absl::StatusOr<FrameRef> FirstFrameOf(const Window& window) const;

  // False for a frame of a file of sound alone.
  bool HasPicture(const FrameRef& frame) const;

  // The seconds that a player's clock shows at the video's first frame, which is time 0 here.
  absl::StatusOr<double> PlayerOffset(const std::string& video) const;

  // The detections in a column, for the rows from `begin` up to `end` or the last, in fractions of
  // each row's first IMAGE or else of the frame, also if they were found in a crop. Boxes that have
  // no area there are left out.
  absl::StatusOr<std::vector<std::vector<Detection>>> Boxes(std::size_t column, std::size_t begin,
                                                            std::size_t end) const;

  // The text to withhold from an export of these frames and windows with that look.
  absl::StatusOr<Secrets> SecretsOf(std::span<const FrameRef> frames,
                                    std::span<const Window> windows, const Look& look,
                                    const RunOptions& options = {}) const;

  // Fails if writing one of the paths would change an input, also through a link: a video, its
  // subtitles, a table's imported file, a model, or one of the database's own files. `are_exports`
  // says that the caller made these files, so that they count as subtitles only once they have been
  // ingested.
  absl::Status CheckTargets(std::span<const std::filesystem::path> paths,
                            bool are_exports = false) const;

  // Like Result::Decode. It adds a warning for each video with a frame that does not decode whole.
  absl::StatusOr<std::vector<std::optional<Image>>> Decode(std::span<const FrameRef> frames,
                                                           std::vector<std::string>& warnings,
                                                           const RunOptions& options = {}) const;

  // Like Result::Decode, with the look applied. A frame is blurred before its edits, and has no
  // boxes if those crop or turn it.
  absl::StatusOr<std::vector<std::optional<Image>>> Draw(std::span<const Still> stills,
                                                         const Look& look = {},
                                                         const RunOptions& options = {}) const;

  // Writes the windows, one after another, as one MP4 file: every frame that is on screen during
  // them, for as long as it is, and their sound. All are fitted into the size of the first that
  // has a picture; if none has, the clip is sound alone. The path is a file's, whatever it looks
  // like, and is replaced only by a whole clip, if CheckTargets allows.
  absl::Status WriteClip(std::span<const Window> windows, const std::filesystem::path& path,
                         const Look& look = {}, bool with_sound = true,
                         const RunOptions& options = {}) const;

  // These two write a PNG or a JPEG file, by the path's suffix, and replace it as WriteClip does.
  // They add a warning for whatever they leave out.
  //
  // Shows over a frame where things were: the paths behind rows of `tracks`, `crossings` and
  // `visits`, weighed by time, or else the rows' boxes. Each camera's view has its own picture.
  absl::Status WriteHeatmap(const std::filesystem::path& path, std::vector<std::string>& warnings,
                            const Look& look = {}, const RunOptions& options = {}) const;
  // Shows the first rows' pictures with captions. The look's max_side is that of each picture.
  absl::Status WriteContactSheet(const std::filesystem::path& path,
                                 std::vector<std::string>& warnings, const Grid& grid,
                                 const Look& look = {}, const RunOptions& options = {}) const;
  absl::Status WriteContactSheet(const std::filesystem::path& path,
                                 std::vector<std::string>& warnings) const {
    return WriteContactSheet(path, warnings, Grid());
  }

 private:
  const internal::ResultData& data() const { return *result_.data_; }

  Result result_;
  std::shared_ptr<internal::TrackOverlayCache> overlays_;
};

}  // namespace viva
