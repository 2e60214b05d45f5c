#include "database/painter.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/values.h"
#include "database/example_embedder.h"
#include "database/materialize.h"
#include "database/samples.h"
#include "plan/subject.h"
#include "vision/edits.h"
#include "vision/image_frame.h"
#include "vision/painting.h"

namespace viva {
namespace {

using Use = FunctionCatalog::Use;
using Found = absl::flat_hash_map<std::int64_t, std::vector<Detection>>;

absl::StatusOr<Terms> BindDetections(std::string_view option, const std::vector<Item>& items,
                                     const Table& table, const Vocabulary& vocabulary) {
  Terms terms;
  for (const Item& item : items) {
    ASSIGN_OR_RETURN(const std::string sql, DefinitionOf(item, table));
    absl::StatusOr<TermPtr> term = BindDefinition(table, sql, vocabulary);
    RETURN_IF_ERROR(Prefixed(term.status(), "in ", option, ": "));
    if ((*term)->IsScalar(kTrack)) term = TermPtr((*term)->args[0]);  // It has the same boxes.
    if ((*term)->type != Type::Detections() || (*term)->has_aggregate ||
        (*term)->has_over_or_unnest) {
      return QueryError(option, " takes the DETECTIONS of one frame, and ", sql, " is not that");
    }
    if (!FitsTheFrame(*term))
      return QueryError(option, " takes boxes in the whole frame, not in a cropped or turned one");
    terms.push_back(*term);
  }
  return terms;
}

void AddDetections(const Value& value, const std::optional<Detection>& for_null,
                   std::vector<Detection>& found) {
  if (value.Is<Value::List>()) {
    for (const Value& element : value.As<Value::List>()) AddDetections(element, for_null, found);
  } else if (!value.is_null()) {
    found.push_back(value.As<Detection>());
  } else if (for_null) {
    found.push_back(*for_null);
  }
}

absl::Status Collect(const Table& table, Terms detections, const std::set<std::int64_t>& frames,
                     QueryContext& context, Found& found,
                     const std::optional<Detection>& for_null = {}) {
  if (detections.empty()) return absl::OkStatus();

  // The rows come back in order.
  auto frame = frames.begin();
  return RunOver(table, {.outputs = std::move(detections)}, FrameList(frames.begin(), frames.end()),
                 context, [&](const Batch& batch) {
                   for (std::size_t row = 0; row < batch.size; ++row, ++frame) {
                     for (const Column& column : batch.columns) {
                       AddDetections(column.Get(row), for_null, found[*frame]);
                     }
                   }
                   return absl::OkStatus();
                 });
}

// Where the query names labels that are there, others would only hide them.
absl::Status CollectKnown(const Table& table, Subject subject, const std::set<std::int64_t>& frames,
                          QueryContext& context, Found& found) {
  for (TermPtr& term : subject.detections) term = IfKnown(term);
  Found all;
  RETURN_IF_ERROR(Collect(table, std::move(subject.detections), frames, context, all));
  const auto is_named = [&](const Detection& one) { return subject.texts.contains(one.label); };
  const bool names_any = std::ranges::any_of(
      all, [&](const auto& frame) { return std::ranges::any_of(frame.second, is_named); });
  for (const auto& [frame, detections] : all) {
    std::ranges::copy_if(detections, std::back_inserter(found[frame]),
                         [&](const Detection& one) { return !names_any || is_named(one); });
  }
  return absl::OkStatus();
}

// Stretching by the pixel that an even size costs looks better than a black line.
Size SizeToFill(Size size, Size bounds) {
  const Size within = SizeWithin(size, bounds);
  const int spare = bounds.width - within.width + bounds.height - within.height;
  return 100 * spare <= bounds.width + bounds.height ? bounds : within;
}

struct Wanted {
  std::set<std::int64_t> frames;
  std::set<std::int64_t> rows;
};

// The newest catalog has any column that was added since the query.
absl::StatusOr<std::map<const Table*, Wanted>> ByTable(const Catalog& catalog, Atlas& atlas,
                                                       std::span<const FrameRef> frames) {
  std::map<const Table*, Wanted> tables;
  for (const FrameRef& frame : frames) {
    ASSIGN_OR_RETURN(const Video* then, atlas.VideoOf(frame));
    const Video* now = catalog.FindVideo(frame.video_id);
    if (!now || now->segment.id != then->segment.id)
      return QueryError(then->source, " has left its table since the query; run that again");
    ASSIGN_OR_RETURN(const FrameRef row, atlas.RowAt(frame));
    Wanted& wanted = tables[&catalog.TableOf(*now)];
    wanted.frames.insert(ToHandle(frame));
    wanted.rows.insert(ToHandle(row));
  }
  return tables;
}

}  // namespace

absl::StatusOr<Painter> Painter::For(const internal::ResultData& data, Atlas& atlas,
                                     std::span<const FrameRef> frames, const Look& look,
                                     const RunOptions& options) {
  if (look.max_side.value_or(1) < 1)
    return QueryError("max_side is 1 pixel or more, not ", *look.max_side);
  Painter painter(atlas, look.max_side);
  const bool has_items = !look.boxes.empty() || !look.redact.empty();
  const bool has_query_boxes = look.query_boxes && data.query;
  if (frames.empty() || (!has_items && !has_query_boxes)) return painter;

  const auto find = [&](Session& session) -> absl::Status {
    ASSIGN_OR_RETURN(const auto catalog,
                     data.catalog->past.empty() ? session.store->catalog.Newest() : data.catalog);
    ASSIGN_OR_RETURN(const auto tables, ByTable(*catalog, atlas, frames));
    QueryContext context = session.ContextFor(catalog);
    const Detection everything;  // Where it is not known what to hide.
    for (const auto& [table, wanted] : tables) {
      const std::vector scanned = {table};
      const Vocabulary running =
          session.VocabularyFor(*catalog, Use::kRun, scanned, MakeExampleEmbedder(context));
      ASSIGN_OR_RETURN(Terms outlined, BindDetections("boxes", look.boxes, *table, running));
      ASSIGN_OR_RETURN(Terms blurred, BindDetections("redact", look.redact, *table, running));
      RETURN_IF_ERROR(Collect(*table, std::move(blurred), wanted.frames, context, painter.blurred_,
                              everything));
      RETURN_IF_ERROR(
          Collect(*table, std::move(outlined), wanted.rows, context, painter.outlined_));
      if (!has_query_boxes) continue;
      const Vocabulary checking = session.VocabularyFor(*catalog, Use::kCheckTypes, scanned);
      RETURN_IF_ERROR(CollectKnown(*table, SubjectOf(NodeOf(*data.query), *table, checking),
                                   wanted.rows, context, painter.outlined_));
    }
    return absl::OkStatus();
  };
  const std::shared_ptr<Engine> engine = data.engine.lock();
  const absl::Status status =
      engine ? engine->Run(options, find) : StorageError("the database is closed");
  // The query's own boxes are a courtesy, which a closed database need not do.
  if (has_items || status.code() == kStopped) RETURN_IF_ERROR(status);
  return painter;
}

Size Painter::Shrink(Size size) const {
  const bool fits = !max_side_ || std::max(size.width, size.height) <= *max_side_;
  return fits ? size : SizeWithin(size, {*max_side_, *max_side_});
}

absl::StatusOr<Image> Painter::Paint(Image image, const Footage::Still& still,
                                     std::optional<Size> bounds) const {
  if (const auto found = blurred_.find(ToHandle(still.frame)); found != blurred_.end())
    RETURN_IF_ERROR(Blur(image, found->second));
  if (!still.frame.edits.empty()) {
    ASSIGN_OR_RETURN(const FramePtr edited, ApplyEdits(FrameOf(image), still.frame.edits));
    ASSIGN_OR_RETURN(image, edited->ToImage());
  }
  const Size size{image.width, image.height};
  ASSIGN_OR_RETURN(image, Scale(image, bounds ? SizeToFill(size, *bounds) : Shrink(size)));
  if (!FitsTheFrame(still.frame.edits)) return image;

  RETURN_IF_ERROR(Outline(image, still.boxes));
  if (outlined_.empty()) return image;
  ASSIGN_OR_RETURN(const FrameRef row, atlas_->RowAt(still.frame));
  if (const auto found = outlined_.find(ToHandle(row)); found != outlined_.end())
    RETURN_IF_ERROR(Outline(image, found->second));
  return image;
}

absl::StatusOr<std::vector<std::optional<Image>>> Footage::Draw(std::span<const Still> stills,
                                                                const Look& look,
                                                                const RunOptions& options) const {
  return Catching(kMediaError, [&]() -> absl::StatusOr<std::vector<std::optional<Image>>> {
    std::vector<FrameRef> whole;
    for (const Still& still : stills)
      whole.push_back({still.frame.video_id, still.frame.frame_number});
    Atlas atlas(data());
    ASSIGN_OR_RETURN(const Painter painter, Painter::For(data(), atlas, whole, look, options));
    ASSIGN_OR_RETURN(auto images, result_.Decode(whole, options));
    for (std::size_t i = 0; i < images.size(); ++i) {
      if (!images[i]) continue;
      ASSIGN_OR_RETURN(images[i], painter.Paint(*images[i], stills[i]));
    }
    return images;
  });
}

}  // namespace viva
