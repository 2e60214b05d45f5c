// Footage::WriteContactSheet.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/detection.h"
#include "core/median.h"
#include "core/status.h"
#include "export/frame_locator.h"
#include "export/output_files.h"
#include "export/tracks/path.h"
#include "vision/drawing/sheet.h"
#include "vision/edits.h"
#include "vision/painting.h"
#include "viva/footage.h"

namespace viva {
namespace {

constexpr int kSheetPictureSide = 320;
constexpr std::size_t kMostCaptionedColumns = 4;
constexpr std::int64_t kSheetBytesAtOnce = std::int64_t{128} << 20;  // Of decoded frames.

struct SheetCell {
  std::size_t row;
  Footage::Place place;
  const Video* video;
};

bool HoldsDetections(const Type& type) {
  return (type.kind() == Type::Kind::kList ? type.element() : type).kind() ==
         Type::Kind::kDetection;
}

std::string SheetClock(double time) {
  const std::int64_t tenths = std::llround(std::clamp(time, 0.0, 1e9) * 10);
  const std::int64_t minutes = tenths / 600;
  const std::string seconds = absl::StrFormat("%02d.%d", tenths % 600 / 10, tenths % 10);
  return minutes < 60 ? absl::StrCat(minutes, ":", seconds)
                      : absl::StrFormat("%d:%02d:%s", minutes / 60, minutes % 60, seconds);
}

// Writes the lines below each picture: where its row lies, and the row's first plain columns.
class Captions {
 public:
  // Text may tell who or what is blurred, so a redacted sheet has none of the result's.
  Captions(const Result& result, bool is_redacted) : result_(result), is_redacted_(is_redacted) {
    for (std::size_t i = 0; i < result.columns().size(); ++i) {
      const auto& [name, type] = result.columns()[i];
      const auto is_named = [&](const char* other) { return absl::EqualsIgnoreCase(name, other); };
      has_window_ |= type.kind() == Type::Kind::kWindow;
      if (std::ranges::any_of(std::array{"video", "time", "frame_number", "track_id"}, is_named))
        continue;
      const bool is_plain = type.fields().empty() && type.kind() != Type::Kind::kImage;
      if (is_redacted && type.kind() == Type::Kind::kText) continue;
      if (is_plain || type.kind() == Type::Kind::kInterval) columns_.push_back(i);
    }
  }

  std::vector<std::string> Of(const SheetCell& cell) const {
    const auto& [video, start, end] = cell.place.window;
    std::vector<std::string> lines = {absl::StrCat(
        cell.row + 1, ".  ", SheetClock(start), has_window_ ? " to " + SheetClock(end) : "", "  ",
        is_redacted_ ? "" : video.substr(video.rfind('/') + 1))};
    for (const std::size_t column : columns_) {
      const Value value = result_.Get(cell.row, column);
      if (value.is_null() || lines.size() > kMostCaptionedColumns) continue;
      lines.push_back(absl::StrCat(result_.columns()[column].name, ": ", InWords(value)));
    }
    return lines;
  }

 private:
  std::string InWords(const Value& value) const {
    constexpr std::size_t kLongestText = 1000;
    if (!value.Is<double>()) return value.ToString(result_.time_zone()).substr(0, kLongestText);
    const double number = value.As<double>();
    return std::abs(number) >= 1000 ? absl::StrFormat("%.0f", number)
                                    : absl::StrFormat("%.4g", number);
  }

  const Result& result_;
  const bool is_redacted_;
  bool has_window_ = false;
  std::vector<std::size_t> columns_;
};

// The room for each picture: as large as `side` allows, in the shape that is the middle one of all.
absl::StatusOr<Size> RoomForPictures(std::span<const SheetCell> cells, int side) {
  std::vector<Size> sizes;
  for (const SheetCell& cell : cells) {
    const Size frame{cell.video->segment.width, cell.video->segment.height};
    ASSIGN_OR_RETURN(const Size size, SizeAfter(cell.place.frame.edits, frame));
    sizes.push_back(SizeWithin(size, {side, side}));
  }
  if (sizes.empty()) return Size{side, side};
  const Size middle = UpperMedian(sizes, [](Size size) { return size.width - size.height; });
  // A caption needs some width, even below a narrow crop.
  return Size{std::max(middle.width, side * 2 / 3 + 1), middle.height};
}

// The end of the cells from `begin` on whose frames may be in memory together.
std::size_t EndOfSheetBatch(std::span<const SheetCell> cells, std::size_t begin) {
  std::size_t end = begin;
  for (std::int64_t bytes = 0; end < cells.size() && bytes < kSheetBytesAtOnce; ++end)
    bytes += std::int64_t{3} * cells[end].video->segment.width * cells[end].video->segment.height;
  return end;
}

// The cell's frame, with those of its row's detections that lie in it.
Footage::Still StillOfCell(const Footage& footage, const Result& result, const SheetCell& cell) {
  Footage::Still still{.frame = cell.place.frame, .row = cell.row};
  for (std::size_t column = 0; column < result.columns().size(); ++column) {
    if (result.columns()[column].type == BoxStructType()) {
      if (const auto box = ReadBoxStruct(result.Get(cell.row, column)))
        still.boxes.push_back({.box = *box});
    }
    if (!HoldsDetections(result.columns()[column].type)) continue;
    if (const auto found = footage.Boxes(column, cell.row, cell.row + 1); found.ok())
      std::ranges::copy(found->front(), std::back_inserter(still.boxes));
  }
  return still;
}

// What the sheet leaves out of the result, or "".
std::string SheetOmissions(std::size_t shown, std::size_t considered, std::size_t rows) {
  std::vector<std::string> parts;
  if (rows == 0) parts.emplace_back("there are no rows");
  if (considered < rows)
    parts.push_back(absl::StrCat("only the first ", considered, " of ", rows, " rows are shown"));
  if (shown < considered)
    parts.push_back(absl::StrCat("rows without a picture are left out: ", considered - shown));
  return absl::StrJoin(parts, "; ");
}

}  // namespace

absl::Status Footage::WriteContactSheet(const std::filesystem::path& path,
                                        std::vector<std::string>& warnings, const Grid& grid,
                                        const Look& look, const RunOptions& options) const {
  RETURN_IF_ERROR(CheckTargets({&path, 1}));
  RETURN_IF_ERROR(CheckPictureSuffix(path));
  if (!has_places())
    return QueryError(
        "these rows do not say where they lie; select time_window, frame, or video and time");
  Look fitted = look;
  const int side = fitted.max_side.emplace(look.max_side.value_or(kSheetPictureSide));
  if (grid.rows < 1 || grid.columns.value_or(1) < 1 || side < 1)
    return QueryError("a contact sheet takes rows, columns and max_side of 1 or more");
  if (std::ranges::any_of(result_.columns(), HoldsDetections, &Field::type))
    fitted.query_boxes = false;

  return Catching(kStorageError, [&]() -> absl::Status {
    const FrameLocator locator(data());
    ASSIGN_OR_RETURN(const auto places, Locate(0, grid.rows));
    const Captions captions(result_, !look.redact.empty());
    std::vector<SheetCell> cells;
    Sheet::Layout layout;
    for (std::size_t row = 0; row < places.size(); ++row) {
      const std::optional<Place>& place = places[row];
      if (!place || !HasPicture(place->frame)) continue;
      ASSIGN_OR_RETURN(const Video* video, locator.VideoOf(place->frame));
      const auto lines = captions.Of(cells.emplace_back(row, *place, video));
      layout.caption_lines = std::max(layout.caption_lines, static_cast<int>(lines.size()));
    }
    layout.cells = cells.size();
    const int square = static_cast<int>(std::ceil(std::sqrt(cells.size())));
    layout.columns = static_cast<int>(
        std::clamp<std::size_t>(cells.size(), 1, grid.columns.value_or(std::max(4, square))));
    ASSIGN_OR_RETURN(layout.picture, RoomForPictures(cells, std::min(side, 1 << 16)));
    layout.footer = SheetOmissions(cells.size(), places.size(), result_.size());
    if (!layout.footer.empty()) warnings.push_back("in the contact sheet, " + layout.footer);
    ASSIGN_OR_RETURN(const Sheet sheet, Sheet::Blank(layout));

    for (std::size_t begin = 0, end = 0; begin < cells.size(); begin = end) {
      end = EndOfSheetBatch(cells, begin);
      std::vector<Still> stills;
      for (std::size_t i = begin; i < end; ++i)
        stills.push_back(StillOfCell(*this, result_, cells[i]));
      ASSIGN_OR_RETURN(const auto pictures, Draw(stills, fitted, options));
      for (std::size_t i = begin; i < end; ++i) {
        if (!pictures[i - begin]) {
          warnings.push_back(absl::StrCat("frame ", cells[i].place.frame.frame_number, " of ",
                                          cells[i].video->source, " is damaged, and left grey"));
        }
        RETURN_IF_ERROR(sheet.Put(i, pictures[i - begin], captions.Of(cells[i])));
      }
    }
    return WritePictureFile(sheet.image(), path);
  });
}

}  // namespace viva
