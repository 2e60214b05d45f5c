#include "export/painter.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/shapes.h"
#include "core/values.h"
#include "engine/engine.h"
#include "engine/materialize.h"
#include "engine/preparer.h"
#include "export/tracks/track_overlays.h"
#include "functions/models/faces.h"
#include "functions/scalar/merged_boxes.h"
#include "optimizer/samples.h"
#include "plan/subject.h"
#include "vision/edits.h"
#include "vision/image_frame.h"
#include "vision/painting.h"

namespace viva {
namespace {

using Found = absl::flat_hash_map<std::int64_t, std::vector<Detection>>;

absl::StatusOr<ExprList> BindDetections(std::string_view option, const std::vector<Item>& items,
                                        const Table& table, const BindContext& bind_context) {
  ExprList exprs;
  for (const Item& item : items) {
    ASSIGN_OR_RETURN(const std::string sql, DefinitionOf(item, table));
    absl::StatusOr<ExprPtr> expr = BindDefinition(table, sql, bind_context);
    RETURN_IF_ERROR(Prefixed(expr.status(), "in ", option, ": "));
    if ((*expr)->IsScalar(kTrack)) expr = ExprPtr((*expr)->args[0]);  // It has the same boxes.
    if ((*expr)->type != Type::Detections() || (*expr)->has_aggregate ||
        (*expr)->has_over_or_unnest) {
      return QueryError(option, " takes the DETECTIONS of one frame, and ", sql, " is not that");
    }
    if (!FitsTheFrame(*expr))
      return QueryError(option, " takes boxes in the whole frame, not in a cropped or turned one");
    exprs.push_back(*expr);
  }
  return exprs;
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

absl::Status Collect(const Table& table, ExprList detections, const std::set<std::int64_t>& frames,
                     QueryContext& context, Found& found,
                     const std::optional<Detection>& for_null = {}) {
  if (detections.empty()) return absl::OkStatus();
  auto frame = frames.begin();  // The rows come back in order.
  const auto add = [&](const Batch& batch) {
    for (std::size_t row = 0; row < batch.size; ++row, ++frame) {
      for (const Column& column : batch.columns)
        AddDetections(column.Get(row), for_null, found[*frame]);
    }
    return absl::OkStatus();
  };
  const FrameList list(frames.begin(), frames.end());
  return RunOver(table, {.outputs = std::move(detections)}, list, context, add);
}

BindContext ForRedaction(BindContext bind_context) {
  for (auto& [name, binding] : bind_context.registry)
    binding = std::bind_front(BindForRedaction, std::move(binding));
  bind_context.past.clear();
  return bind_context;
}

// As Collect, but it stores no embedding of a face. Boxes that depend on who is who are computed on
// a scratch cache, from faces that the real one keeps.
absl::Status CollectAnonymously(const Table& table, const ExprList& detections,
                                const std::set<std::int64_t>& frames, Session& session,
                                const std::shared_ptr<const Catalog>& catalog, Found& found,
                                const std::optional<Detection>& for_null = {}) {
  ExprList plain;
  ExprList recognising;
  ExprList faces;
  for (const ExprPtr& given : detections) {
    const ExprPtr expr = WithoutRecognition(given, !catalog->faces.empty());
    const ExprList embedded = FacesEmbeddedBy(expr);
    (embedded.empty() ? plain : recognising).push_back(expr);
    for (const ExprPtr& call : embedded) Intern(faces, call);
  }
  QueryContext context = session.ContextFor(catalog);
  RETURN_IF_ERROR(Collect(table, std::move(plain), frames, context, found, for_null));
  if (recognising.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(RunOver(table, {.outputs = std::move(faces)},
                          FrameList(frames.begin(), frames.end()), context,
                          [](const Batch&) { return absl::OkStatus(); }));
  Store scratch(session.store().file, session.store().side_files, ResultCache::Mode::kScratch);
  QueryContext unstored = session.ContextFor(catalog, &scratch);
  return Collect(table, std::move(recognising), frames, unstored, found, for_null);
}

void AddEnrolled(const Catalog& catalog, std::set<std::string>& names) {
  for (const FaceEntry& face : catalog.faces) names.insert(face.name);
  for (const auto& earlier : catalog.past) AddEnrolled(*earlier, names);
}

// Collects the query's cached detections. If the query names some of their labels, only those stay.
absl::Status CollectKnown(const Table& table, Subject subject, const std::set<std::int64_t>& frames,
                          QueryContext& context, Found& found) {
  for (ExprPtr& expr : subject.detections) expr = IfKnown(expr);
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

// A row's own box is often that of its track, and two labels there would hide each other.
std::vector<Detection> NotInOverlay(std::vector<Detection> found, const Overlay& overlay) {
  constexpr double kSameBox = 0.6;  // As intersection over union.
  for (const Overlay::Thing& thing : overlay.things)
    std::erase_if(found, [&](const Detection& one) { return Iou(one.box, thing.box) >= kSameBox; });
  return found;
}

struct Wanted {
  std::set<std::int64_t> frames;
  std::set<std::int64_t> rows;
};

// Groups the frames by their tables in `catalog`, which may have columns that the query's lacked.
absl::StatusOr<std::map<const Table*, Wanted>> ByTable(const Catalog& catalog,
                                                       FrameLocator& locator,
                                                       std::span<const FrameRef> frames) {
  std::map<const Table*, Wanted> tables;
  for (const FrameRef& frame : frames) {
    ASSIGN_OR_RETURN(const Video* then, locator.VideoOf(frame));
    const Video* now = catalog.FindVideo(frame.video_id);
    if (!now || now->segment.id != then->segment.id)
      return QueryError(then->source, " has left its table since the query; run that again");
    ASSIGN_OR_RETURN(const FrameRef row, locator.RowAt(frame));
    Wanted& wanted = tables[&catalog.TableOf(*now)];
    wanted.frames.insert(ToHandle(frame));
    wanted.rows.insert(ToHandle(row));
  }
  return tables;
}

}  // namespace

absl::StatusOr<Painter> Painter::For(const internal::ResultData& data, FrameLocator& locator,
                                     std::span<const FrameRef> frames, const Look& look,
                                     const RunOptions& options) {
  if (look.max_side.value_or(1) < 1)
    return QueryError("max_side is 1 pixel or more, not ", *look.max_side);
  Painter painter(locator, look);
  const bool has_items = !look.boxes.empty() || !look.redact.empty();
  const bool has_query_boxes = look.query_boxes && data.query;
  if (!look.redact.empty()) {
    if (data.catalog) AddEnrolled(*data.catalog, painter.names_);
    if (const std::shared_ptr<Store> store = data.OpenStore()) {
      ASSIGN_OR_RETURN(const auto newest, store->catalog.Newest());
      AddEnrolled(*newest, painter.names_);
    }
  }
  if (frames.empty() || (!has_items && !has_query_boxes)) return painter;

  const auto find = [&](Session& session) -> absl::Status {
    ASSIGN_OR_RETURN(const auto catalog,
                     data.catalog->past.empty() ? session.catalog() : data.catalog);
    ASSIGN_OR_RETURN(const auto tables, ByTable(*catalog, locator, frames));
    QueryContext context = session.ContextFor(catalog);
    Preparer binder(session, context);
    const Detection everything;  // The whole frame is blurred where the detections are NULL.
    for (const auto& [table, wanted] : tables) {
      const std::vector scanned = {table};
      const BindContext running = binder.ContextFor(BindMode::kRun, scanned);
      ASSIGN_OR_RETURN(ExprList outlined, binder.Prepared([&] {
        return BindDetections("boxes", look.boxes, *table, running);
      }));
      if (look.redact.empty()) {
        RETURN_IF_ERROR(
            Collect(*table, std::move(outlined), wanted.rows, context, painter.outlined_));
      } else {
        ASSIGN_OR_RETURN(ExprList blurred, binder.Prepared([&] {
          return BindDetections("redact", look.redact, *table, ForRedaction(running));
        }));
        std::ranges::transform(blurred, blurred.begin(), WithWeakBoxes);
        RETURN_IF_ERROR(CollectAnonymously(*table, blurred, wanted.frames, session, catalog,
                                           painter.blurred_, everything));
        RETURN_IF_ERROR(
            CollectAnonymously(*table, outlined, wanted.rows, session, catalog, painter.outlined_));
      }
      if (!has_query_boxes) continue;
      const BindContext checking = session.BindContextFor(*catalog, scanned);
      RETURN_IF_ERROR(CollectKnown(*table, SubjectOf(NodeOf(*data.query), *table, checking),
                                   wanted.rows, context, painter.outlined_));
    }
    return absl::OkStatus();
  };
  const std::shared_ptr<Engine> engine = data.engine.lock();
  const absl::Status status =
      engine ? engine->Run(options, find) : StorageError("the database is closed");
  // The query's own boxes are optional, so a failure to find them, as after Close, is no error.
  if (has_items || status.code() == kStopped) RETURN_IF_ERROR(status);
  for (const auto& [frame, blurred] : painter.blurred_) {
    for (const Detection& one : blurred) painter.labels_.insert(one.label);
  }
  return painter;
}

std::vector<Detection> Painter::Anonymous(std::vector<Detection> found,
                                          const FrameRef& frame) const {
  constexpr double kSameThing = 0.5;  // As intersection over union.
  const auto blurred = blurred_.find(ToHandle(frame));
  for (Detection& one : found) {
    const auto is_it = [&](const Detection& other) {
      return Iou(one.box, other.box) >= kSameThing;
    };
    if (names_.contains(one.label) || labels_.contains(one.label) ||
        (blurred != blurred_.end() && std::ranges::any_of(blurred->second, is_it)))
      one.label.clear();
  }
  return found;
}

Size Painter::Shrink(Size size) const {
  const bool fits = !max_side_ || std::max(size.width, size.height) <= *max_side_;
  return fits ? size : SizeWithin(size, {*max_side_, *max_side_});
}

absl::StatusOr<Image> Painter::Paint(Image image, const Footage::Still& still, Overlay overlay,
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

  RETURN_IF_ERROR(Outline(image, Anonymous(NotInOverlay(still.boxes, overlay), still.frame)));
  if (!outlined_.empty()) {
    ASSIGN_OR_RETURN(const FrameRef row, locator_->RowAt(still.frame));
    if (const auto found = outlined_.find(ToHandle(row)); found != outlined_.end())
      RETURN_IF_ERROR(Outline(image, Anonymous(found->second, still.frame)));
  }
  // A track's label comes from other frames too, so no comparison with this one shows it is safe.
  if (redacts_) {
    for (Overlay::Thing& thing : overlay.things) thing.label.clear();
  }
  RETURN_IF_ERROR(DrawOverlay(image, overlay));
  return image;
}

absl::StatusOr<Footage::Secrets> Footage::SecretsOf(std::span<const FrameRef> frames,
                                                    std::span<const Window> windows,
                                                    const Look& look,
                                                    const RunOptions& options) const {
  return Catching(kMediaError, [&]() -> absl::StatusOr<Secrets> {
    FrameLocator locator(data());
    std::vector<FrameRef> all(frames.begin(), frames.end());
    for (const Window& window : windows) {
      ASSIGN_OR_RETURN(const Cut cut, locator.FramesOf(window));
      for (std::uint32_t i = cut.first; i < cut.end; ++i) all.push_back({cut.video->id, i});
    }
    ASSIGN_OR_RETURN(const Painter painter,
                     Painter::For(data(), locator, all, {.redact = look.redact}, options));
    std::set<std::string> folders;
    if (data().catalog) {
      for (const Table* table : data().catalog->AllTables()) {
        for (const Video& video : table->videos)
          folders.insert(video.source.substr(0, video.source.rfind('/') + 1));
      }
    }
    const auto listed = [](const auto& texts) { return std::vector(texts.begin(), texts.end()); };
    return Secrets{listed(painter.names()), listed(painter.labels()), listed(folders)};
  });
}

absl::StatusOr<std::vector<std::optional<Image>>> Footage::Draw(std::span<const Still> stills,
                                                                const Look& look,
                                                                const RunOptions& options) const {
  return Catching(kMediaError, [&]() -> absl::StatusOr<std::vector<std::optional<Image>>> {
    std::vector<FrameRef> whole;
    for (const Still& still : stills)
      whole.push_back({still.frame.video_id, still.frame.frame_number});
    FrameLocator locator(data());
    ASSIGN_OR_RETURN(const Painter painter, Painter::For(data(), locator, whole, look, options));
    ASSIGN_OR_RETURN(auto images, result_.Decode(whole, options));
    for (std::size_t i = 0; i < images.size(); ++i) {
      if (!images[i]) continue;
      Overlay overlay;
      if (const std::optional<std::size_t> row = stills[i].row; row && look.overlay) {
        ASSIGN_OR_RETURN(const auto overlays, overlays_->Get(result_, data(), options));
        ASSIGN_OR_RETURN(const Video* video, locator.VideoOf(whole[i]));
        ASSIGN_OR_RETURN(const Window shown, locator.WindowOf(whole[i]));
        overlay = overlays->OfRow(*row, *video, shown.start);
      }
      ASSIGN_OR_RETURN(images[i], painter.Paint(*images[i], stills[i], std::move(overlay)));
    }
    return images;
  });
}

}  // namespace viva
