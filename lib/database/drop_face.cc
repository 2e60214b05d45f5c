#include <algorithm>
#include <numeric>

#include "absl/strings/str_replace.h"
#include "database/erasure.h"

namespace viva {
namespace {

// Whether the text has the name as a word of its own, in any letter case.
bool HasWord(std::string_view text, std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(text);
  const std::string sought = absl::AsciiStrToLower(name);
  for (std::size_t at = lower.find(sought); at != std::string::npos;
       at = lower.find(sought, at + 1)) {
    if ((at == 0 || !absl::ascii_isalnum(lower[at - 1])) &&
        !absl::ascii_isalnum(lower[at + sought.size()]))
      return true;
  }
  return false;
}

class PersonErasure {
 public:
  PersonErasure(Session& session, Erasure& erasure, std::string name)
      : store_(*session.store), erasure_(erasure), name_(std::move(name)) {}

  absl::Status Run() {
    ASSIGN_OR_RETURN(const auto before, store_.catalog.Newest());
    ASSIGN_OR_RETURN(std::vector<Entry> enrolled, store_.catalog.Entries(CatalogStore::Age::kPast));
    std::erase_if(enrolled,
                  [&](const Entry& entry) { return entry.kind != "face" || entry.name != name_; });
    for (const FaceEntry& face : before->faces)
      face.name == name_ ? enrolled.push_back(ToEntry(face)) : others_.push_back(face.name);
    if (enrolled.empty()) {
      // What the user has dropped since an earlier erasure may hold the name. A slip costs no more.
      RETURN_IF_ERROR(EraseEntries());
      return erasure_.counts.old_entries > 0 ? absl::OkStatus()
                                             : UnknownName("enrolled person", name_, others_);
    }

    RETURN_IF_ERROR(store_.catalog.Change("drop face", [&](const Catalog& catalog,
                                                           CatalogEdit& edit) {
      for (const FaceEntry& face : catalog.faces) {
        if (face.name == name_) edit.Remove(face.id);
      }
      for (const Table& table : catalog.tables) {
        for (const Correction& correction : table.corrections) {
          if (!Mentions(correction.value.ToString()) && !Mentions(correction.of_label.value_or("")))
            continue;
          edit.Remove(correction.id);
          ++erasure_.counts.corrections;
        }
      }
      return absl::OkStatus();
    }));
    erasure_.counts.faces = std::ssize(enrolled);
    ASSIGN_OR_RETURN(const Catalog person, AssembleCatalog(enrolled, {}));
    RETURN_IF_ERROR(EraseEmbeddings(person.faces));
    RETURN_IF_ERROR(EraseCachedName());
    return EraseEntries();
  }

 private:
  // Someone else may have a name that holds this one.
  bool Mentions(std::string_view text) const {
    std::string rest = absl::StrReplaceAll(text, {{"''", "'"}});  // As SQL has it.
    for (const std::string& other : others_) {
      if (HasWord(other, name_) && other.size() > name_.size())
        absl::StrReplaceAll({{other, ""}}, &rest);
    }
    return HasWord(rest, name_);
  }

  // A frame's embeddings lie end to end in one result, so all go with this person's.
  absl::Status EraseEmbeddings(const std::vector<FaceEntry>& faces) {
    ASSIGN_OR_RETURN(const std::vector<ModelEntry> models, store_.catalog.EveryModel());
    std::set<std::int64_t> seen_in;
    const auto is_recogniser = [&](const Eraser::Origin& origin) {
      return std::ranges::count(faces, origin.version, &FaceEntry::model) > 0;
    };
    const auto shows_person = [&](const Eraser::Origin& origin, std::uint32_t, const Value& value) {
      const auto model = std::ranges::find(models, origin.version, &ModelEntry::version);
      const double least = model == models.end() ? 0 : model->min_score.value_or(0);
      const std::span<const float> all =
          value.is_null() ? std::span<const float>() : value.As<Value::Vector>();
      for (const FaceEntry& face : faces) {
        const std::size_t size = face.embedding.size();
        for (std::size_t at = 0; face.model == origin.version && at + size <= all.size();
             at += size) {
          if (std::inner_product(face.embedding.begin(), face.embedding.end(), all.data() + at,
                                 0.0) < least)
            continue;
          seen_in.insert(origin.segment);
          return true;
        }
      }
      return false;
    };
    ASSIGN_OR_RETURN(erasure_.counts.results,
                     erasure_.eraser.EraseResults(is_recogniser, shows_person));
    return erasure_.EraseStoredImages(seen_in);
  }

  absl::Status EraseCachedName() {
    const auto holds_text = [](const Eraser::Origin& origin) {
      return absl::StrContains(origin.type, "TEXT") || absl::StrContains(origin.type, "DETECTION");
    };
    const auto names_person = [&](const Eraser::Origin&, std::uint32_t, const Value& value) {
      return Mentions(value.ToString());
    };
    ASSIGN_OR_RETURN(const std::int64_t results,
                     erasure_.eraser.EraseResults(holds_text, names_person));
    erasure_.counts.results += results;
    return absl::OkStatus();
  }

  // What the user wrote or ingested, and still has, is not ours to delete.
  absl::Status EraseEntries() {
    ASSIGN_OR_RETURN(const std::vector<std::string> chunks, erasure_.eraser.RowsWith(name_));
    ASSIGN_OR_RETURN(const std::vector<std::string> transcripts,
                     erasure_.eraser.TranscriptsWith(name_));
    const auto has_name = [&](const Entry& entry, const EntryContent& content) {
      if (entry.kind == "face") return entry.name == name_;
      return std::ranges::count(chunks, entry.name) > 0 ||
             std::ranges::count(transcripts, content.transcript) > 0 ||
             std::ranges::any_of(content.texts,
                                 [&](const std::string& text) { return Mentions(text); });
    };
    RETURN_IF_ERROR(erasure_.ErasePast(has_name));
    ASSIGN_OR_RETURN(const std::vector<Entry> present,
                     store_.catalog.Entries(CatalogStore::Age::kPresent));
    for (const Entry& entry : present) {
      if (!has_name(entry, ContentOf(entry))) continue;
      const auto table = std::ranges::find(present, entry.owner, &Entry::id);
      const std::string what =
          entry.kind == "rows" ? "rows" : absl::StrCat("the ", entry.kind, " ", entry.name);
      erasure_.Warn(absl::StrCat(
          "the name is still in ", what, table == present.end() ? "" : " of " + table->name,
          entry.kind == "rows" || entry.kind == "video" ? "; PURGE erases that"
                                                        : "; drop that, and run DROP FACE again"));
    }
    return absl::OkStatus();
  }

  Store& store_;
  Erasure& erasure_;
  const std::string name_;
  std::vector<std::string> others_;  // Who stay enrolled.
};

}  // namespace

absl::StatusOr<Result> DropFace(Session& session, const statement::DropFace& drop) {
  RETURN_IF_ERROR(CheckName("person", drop.name));
  Erasure erasure(session);
  return erasure.Run([&] { return PersonErasure(session, erasure, drop.name).Run(); });
}

}  // namespace viva
