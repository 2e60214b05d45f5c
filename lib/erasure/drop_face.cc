#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>

#include "absl/strings/str_replace.h"
#include "core/tracking.h"
#include "core/vectors.h"
#include "erasure/erasure.h"
#include "functions/video/signals.h"
#include "video/thumbnails.h"

namespace viva {
namespace {

// Finds a name as a word of its own, in any letter case.
class NameFinder {
 public:
  // Someone else may have a name that holds this one.
  NameFinder(const std::string& name, const std::vector<std::string>& others)
      : word_(absl::StrCat(R"((?i)(?:^|[^\pL\pN\pM]))", RE2::QuoteMeta(name),
                           R"((?:$|[^\pL\pN\pM]))"),
              RE2::Quiet) {
    for (const std::string& other : others) {
      if (other.size() > name.size() && RE2::PartialMatch(other, word_))
        longer_.emplace_back(other, "");
    }
  }

  bool IsIn(std::string_view text) const {
    const std::string unquoted = absl::StrReplaceAll(text, {{"''", "'"}});  // As SQL has it.
    return RE2::PartialMatch(absl::StrReplaceAll(unquoted, longer_), word_);
  }

  bool IsIn(const Value& value) const {
    if (const auto* detection = std::get_if<Detection>(&value.variant()))
      return IsIn(std::string_view(detection->label));
    if (const auto* list = std::get_if<Value::List>(&value.variant()))
      return std::ranges::any_of(*list, [&](const Value& element) { return IsIn(element); });
    const bool may_hold_text = !value.is_null() && !value.Is<Value::Vector>() &&
                               !value.Is<bool>() && !value.Is<std::int64_t>() &&
                               !value.Is<double>();
    return may_hold_text && IsIn(std::string_view(value.ToString()));
  }

 private:
  RE2 word_;
  std::vector<std::pair<std::string, std::string>> longer_;
};

// The person's faces of all versions, and the names of everyone else who is enrolled.
struct Enrolment {
  static absl::StatusOr<Enrolment> Of(Erasure& erasure, std::string_view name) {
    Enrolment enrolment;
    ASSIGN_OR_RETURN(std::vector<Entry> entries, erasure.store.catalog.Entries());
    std::erase_if(entries,
                  [&](const Entry& entry) { return entry.kind != "face" || entry.name != name; });
    ASSIGN_OR_RETURN(Catalog person, AssembleCatalog(entries));
    enrolment.faces = std::move(person.faces);
    for (const FaceEntry& face : erasure.catalog().faces) {
      if (face.name != name && std::ranges::count(enrolment.others, face.name) == 0)
        enrolment.others.push_back(face.name);
    }
    return enrolment;
  }

  absl::Status Erase(Erasure& erasure) const {
    erasure.counts.faces = std::ssize(faces);
    for (const FaceEntry& face : faces) RETURN_IF_ERROR(erasure.Remove(face.id));
    return absl::OkStatus();
  }

  std::vector<FaceEntry> faces;
  std::vector<std::string> others;
};

// Whether the results are small pictures of a frame or of the things in it, or links made by those.
bool IsLikeness(const Eraser::Origin& origin) {
  return origin.function == kAppearanceFunction || origin.function == kLinksFunction ||
         origin.function == ShotSignalFunction()->signature().name ||
         origin.function == ThumbnailFunction()->signature().name;
}

class PersonErasure {
 public:
  PersonErasure(Erasure& erasure, const std::string& name, const Enrolment& enrolment)
      : erasure_(erasure), name_(name), enrolment_(enrolment) {}

  // A person who is not enrolled may have been forgotten, or be named in what the user has dropped
  // since an earlier erasure.
  absl::Status Run() {
    RETURN_IF_ERROR(enrolment_.Erase(erasure_));
    RETURN_IF_ERROR(EraseEmbeddings());
    for (const Table& table : erasure_.history()) {
      RETURN_IF_ERROR(EraseCorrections(table));
      RETURN_IF_ERROR(EraseRows(table));
      RETURN_IF_ERROR(EraseFromVideos(table));
    }
    RETURN_IF_ERROR(EraseOtherEntries());
    if (erasure_.counts.old_entries == 0)
      return UnknownName("enrolled person", name_, enrolment_.others);
    const auto holds_text = [](const Eraser::Origin& origin) {
      return absl::StrContains(origin.type, "TEXT") || absl::StrContains(origin.type, "DETECTION");
    };
    return erasure_.EraseResults({}, holds_text,
                                 [&](const Eraser::Origin&, const Chunk& chunk, std::size_t i) {
                                   return finder_.IsIn(chunk.values.Get(i));
                                 });
  }

 private:
  using Embedding = std::span<const float>;

  static bool AreAlike(Embedding a, Embedding b, double least) {
    return a.size() == b.size() && std::inner_product(a.begin(), a.end(), b.begin(), 0.0) >= least;
  }

  // `is_person` gets each cached embedding of the person's recognisers, and that model's threshold.
  // A frame's embeddings lie end to end in one result, so all are erased with this person's.
  absl::Status EraseFacesIf(
      absl::FunctionRef<bool(const Eraser::Origin&, Embedding, double least)> is_person) {
    const std::vector<FaceEntry>& faces = enrolment_.faces;
    ASSIGN_OR_RETURN(const std::vector<ModelEntry> models, store_.catalog.EveryModel());
    const auto is_recogniser = [&](const Eraser::Origin& origin) {
      return std::ranges::count(faces, origin.version, &FaceEntry::model) > 0;
    };
    const auto shows_person = [&](const Eraser::Origin& origin, const Chunk& chunk, std::size_t i) {
      const auto model = std::ranges::find(models, origin.version, &ModelEntry::version);
      const double least = model == models.end() ? 0 : model->min_score.value_or(0);
      const std::size_t size =
          std::ranges::find(faces, origin.version, &FaceEntry::model)->embedding.size();
      const Value value = chunk.values.Get(i);
      const Embedding all = value.is_null() ? Embedding() : value.As<Value::Vector>();
      for (std::size_t at = 0; size > 0 && at + size <= all.size(); at += size) {
        if (is_person(origin, all.subspan(at, size), least)) return true;
      }
      return false;
    };
    return erasure_.EraseResults({}, is_recogniser, shows_person);
  }

  // `people` also credits the person with faces that are too poor to match a photo, but are like
  // the faces around them that do. So a second pass seeks the mean of what the first has found, in
  // each video and in all.
  absl::Status EraseEmbeddings() {
    std::map<std::pair<std::string, std::optional<std::int64_t>>, std::vector<float>> means;
    std::set<std::int64_t> seen_in;
    RETURN_IF_ERROR(EraseFacesIf([&](const Eraser::Origin& origin, Embedding cached, double least) {
      const auto is_like = [&](const FaceEntry& face) {
        return face.model == origin.version && AreAlike(face.embedding, cached, least);
      };
      if (std::ranges::none_of(enrolment_.faces, is_like)) return false;
      for (const auto segment : {std::optional<std::int64_t>(), std::optional(origin.segment)}) {
        std::vector<float>& sum = means[{std::string(origin.version), segment}];
        sum.resize(cached.size());
        std::ranges::transform(sum, cached, sum.begin(), std::plus());
      }
      seen_in.insert(origin.segment);
      return true;
    }));
    for (auto& [key, sum] : means) sum = Unit(std::move(sum));
    RETURN_IF_ERROR(EraseFacesIf([&](const Eraser::Origin& origin, Embedding cached, double least) {
      for (const auto segment : {std::optional<std::int64_t>(), std::optional(origin.segment)}) {
        const auto mean = means.find({std::string(origin.version), segment});
        if (mean == means.end() || !AreAlike(mean->second, cached, least)) continue;
        seen_in.insert(origin.segment);
        return true;
      }
      return false;
    }));
    for (const std::int64_t id : seen_in) {
      if (const absl::StatusOr<Segment> segment = store_.segments.Get(id); segment.ok()) {
        RETURN_IF_ERROR(erasure_.EraseStoredImages(*segment));
        RETURN_IF_ERROR(erasure_.EraseIntermediates(*segment));
        RETURN_IF_ERROR(erasure_.EraseResults(id, IsLikeness, [](const auto&...) { return true; }));
      }
    }
    return absl::OkStatus();
  }

  absl::Status EraseCorrections(const Table& table) {
    for (const Correction& correction : table.corrections) {
      if (!finder_.IsIn(correction.value) &&
          !finder_.IsIn(std::string_view(correction.of_label.value_or(""))))
        continue;
      erasure_.counts.corrections += erasure_.IsPresent(correction.id);
      RETURN_IF_ERROR(erasure_.Remove(correction.id));
    }
    return absl::OkStatus();
  }

  // Warns of something that the user wrote or ingested and still has, which DROP FACE leaves alone.
  void WarnOf(std::string_view what, std::string_view table, bool takes_purge) {
    erasure_.Warn("the name is still in ", what, table.empty() ? "" : " of ", table,
                  takes_purge ? "; PURGE erases that" : "; drop that, and run DROP FACE again");
  }

  absl::Status EraseRows(const Table& table) {
    std::vector<Rows> to_erase;
    for (const RowChunk& chunk : table.chunks) {
      RETURN_IF_ERROR(Sqlite::Interruptible::Poll());
      ASSIGN_OR_RETURN(const Batch batch, store_.rows.ReadAll(table, chunk));
      Rows& rows = to_erase.emplace_back(RowRange(0, batch.size));
      std::erase_if(rows, [&](std::uint32_t row) {
        return std::ranges::none_of(
            batch.columns, [&](const Column& column) { return finder_.IsIn(column.Get(row)); });
      });
      if (erasure_.IsPresent(chunk.id) && !std::exchange(rows, {}).empty())
        WarnOf("rows", table.name, true);
    }
    return std::ranges::all_of(to_erase, &Rows::empty) ? absl::OkStatus()
                                                       : erasure_.RemoveRows(table, to_erase);
  }

  // An old video keeps all but the metadata and the subtitles that name the person.
  absl::Status EraseFromVideos(const Table& table) {
    for (Video video : table.videos) {
      ASSIGN_OR_RETURN(Cues cues,
                       video.transcript.empty() ? Cues() : store_.transcripts.Read(video));
      const bool is_in_path = finder_.IsIn(std::string_view(video.source));
      const auto in_cue = [&](const Cue& cue) { return finder_.IsIn(std::string_view(cue.text)); };
      const auto in_value = [&](const auto& pair) { return finder_.IsIn(pair.second); };
      const bool is_in_cues = std::erase_if(cues, in_cue) > 0;
      const bool is_in_metadata = std::erase_if(video.metadata, in_value) > 0;
      if (!is_in_path && !is_in_cues && !is_in_metadata) continue;
      // A recording must stay within the reach of PURGE and of retention.
      if (erasure_.IsPresent(video.id) || (is_in_path && video.recording)) {
        WarnOf("the video " + video.source, table.name, true);
      } else if (is_in_path) {
        RETURN_IF_ERROR(erasure_.Remove(video.id));
      } else {
        ASSIGN_OR_RETURN(video.transcript, store_.transcripts.Put(cues));
        RETURN_IF_ERROR(erasure_.Replace(ToEntry(video, table.id)));
      }
    }
    return absl::OkStatus();
  }

  absl::Status EraseOtherEntries() {
    constexpr auto kDone = std::to_array<std::string_view>({"face", "correction", "rows", "video"});
    ASSIGN_OR_RETURN(const std::vector<Entry> entries, store_.catalog.Entries());
    std::set<std::int64_t> erased;
    for (const Entry& entry : entries) {
      // A dropped table that bears the name goes with all that it had.
      if (erased.contains(entry.owner)) {
        RETURN_IF_ERROR(erasure_.Remove(entry.id));
        continue;
      }
      const auto has_name = [&](std::string_view text) { return finder_.IsIn(text); };
      if (std::ranges::count(kDone, entry.kind) > 0 ||
          std::ranges::none_of(TextsOf(entry), has_name))
        continue;
      if (erasure_.IsPresent(entry.id)) {
        const auto table = std::ranges::find(erasure_.history(), entry.owner, &Table::id);
        WarnOf(absl::StrCat("the ", entry.kind, " ", entry.name),
               table == erasure_.history().end() ? "" : table->name, false);
      } else {
        erased.insert(entry.id);
        RETURN_IF_ERROR(erasure_.Remove(entry.id));
      }
    }
    return absl::OkStatus();
  }

  Erasure& erasure_;
  Store& store_ = erasure_.store;
  const std::string& name_;
  const Enrolment& enrolment_;
  const NameFinder finder_{name_, enrolment_.others};
};

}  // namespace

absl::StatusOr<Result> DropFace(Session& session, const std::string& name) {
  RETURN_IF_ERROR(CheckName("person", name));
  Erasure erasure(session);
  return erasure.Run("drop face", Erasure::Scrub::kWholeFile, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Enrolment enrolment, Enrolment::Of(erasure, name));
    return PersonErasure(erasure, name, enrolment).Run();
  });
}

absl::Status ForgetFace(Session& session, std::string_view name) {
  Erasure erasure(session);
  const auto forget = [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const Enrolment enrolment, Enrolment::Of(erasure, name));
    return enrolment.faces.empty() ? UnknownName("enrolled person", name, enrolment.others)
                                   : enrolment.Erase(erasure);
  };
  return erasure.Run("forget face", Erasure::Scrub::kWholeFile, forget).status();
}

}  // namespace viva
