#include "exec/stored_images.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "core/bytes.h"
#include "core/digest.h"
#include "core/packing.h"
#include "core/status.h"
#include "core/values.h"
#include "files/byte_source.h"
#include "media/lossless.h"
#include "vision/image_frame.h"

namespace viva {
namespace {

class ImageStorer final : public Function {
 public:
  ImageStorer(const std::string& edits, const Catalog* catalog, std::shared_ptr<SideFiles> files)
      : Function({.name = std::string(kStoredImage),
                  .version = edits,
                  .returns = Type::BigInt(),
                  .thread_safe = true}),
        files_(std::move(files)) {
    // A call may outlast a stopped query, and its catalog.
    for (const Table* table : catalog ? catalog->AllTables() : std::vector<const Table*>()) {
      for (const Video& video : table->videos)
        file_of_[video.id] = StoredImageFile(edits, video.segment);
    }
  }

 private:
  absl::StatusOr<std::vector<Value>> Compute(const CallInput& input) override {
    const FrameRef frame = FromHandle(input.arguments[0].data().ints[0]);
    ASSIGN_OR_RETURN(const Image image, input.frames[0]->ToImage());
    ASSIGN_OR_RETURN(std::string encoded, EncodeLossless(image));
    Put<std::uint32_t>(encoded, frame.frame_number);
    std::string record;
    PutText(record, Seal(std::move(encoded)));
    ASSIGN_OR_RETURN(const std::int64_t offset,
                     files_->Append(file_of_.at(frame.video_id), record));
    return std::vector<Value>(1, offset);
  }

  std::shared_ptr<SideFiles> files_;
  absl::flat_hash_map<std::int64_t, std::string> file_of_;  // By video.
};

TermPtr CallOf(std::shared_ptr<Function> storer, const TermPtr& frame) {
  const TermPtr edits = ConstantTerm(Type::Text(), storer->signature().version);
  return MakeTerm({.kind = Term::Kind::kCall,
                   .type = Type::BigInt(),
                   .name = "stored_image",
                   .args = {frame, edits},
                   .function = std::move(storer),
                   .is_edited = true});
}

class StoredReader final : public FrameReader {
 public:
  StoredReader(StoredFrames stored, const Video& video, Store& store, Archive archive, Tally& tally)
      : stored_(std::move(stored)),
        video_(video),
        archive_(std::move(archive)),
        tally_(tally),
        file_(OpenFile(store.side_files->PathOf(StoredImageFile(stored_.edits, video.segment)))) {}

  void Plan(std::vector<std::uint32_t> /*those found*/) override {}

  absl::StatusOr<Decoded> Next() override {
    if (original_) return original_->Next();
    if (absl::StatusOr<Image> image = Read(next_); image.ok()) {
      ++next_;
      ++work_.frames_decoded;
      return Decoded{FrameOf(*std::move(image), stored_.edits)};
    }
    tally_.Warn(absl::StrCat("the stored ", stored_.edits, " of ", video_.source,
                             " is damaged, so the video is decoded; DROP CACHE FOR stored_image, ",
                             "and materialise it again"));
    ASSIGN_OR_RETURN(original_, OpenFrameReader(video_, archive_, &tally_));
    original_->Plan(
        {stored_.frames.begin() + static_cast<std::ptrdiff_t>(next_), stored_.frames.end()});
    return original_->Next();
  }

  Work TakeWork() override {
    const Work more = original_ ? original_->TakeWork() : Work();
    const Work own = std::exchange(work_, {});
    return {own.frames_decoded + more.frames_decoded, own.bytes_read + more.bytes_read};
  }

 private:
  absl::StatusOr<Image> Read(std::size_t place) {
    RETURN_IF_ERROR(file_.status());
    const ByteSource& file = **file_;
    std::string record(sizeof(std::uint32_t), '\0');
    RETURN_IF_ERROR(file.Read(stored_.offsets[place], record).status());
    record.resize(
        std::min<std::int64_t>(ByteReader(record).Get<std::uint32_t>(), file.stamp().size));
    RETURN_IF_ERROR(file.Read(stored_.offsets[place] + std::int64_t{4}, record).status());
    work_.bytes_read += std::ssize(record);
    std::string
        number;  // A file that was lost and begun again has other frames at the old offsets.
    Put(number, stored_.frames[place]);
    const std::string_view encoded = Unseal(record).value_or("");
    return encoded.ends_with(number) ? DecodeLossless(encoded) : MediaError("it is damaged");
  }

  const StoredFrames stored_;
  const Video& video_;
  const Archive archive_;
  Tally& tally_;
  const absl::StatusOr<std::shared_ptr<const ByteSource>> file_;
  std::size_t next_ = 0;
  std::unique_ptr<FrameReader> original_;
  Work work_;
};

}  // namespace

TermPtr StoreImage(const TermPtr& frame, const std::string& edits, const Catalog& catalog,
                   const std::shared_ptr<SideFiles>& files) {
  return CallOf(std::make_shared<ImageStorer>(edits, &catalog, files), frame);
}

std::string StoredImagePrefix(std::string_view edits) {
  return "image-" + Hasher().Add(edits).FinishHex().substr(0, 16) + "-";
}

std::string StoredImageFile(std::string_view edits, const Segment& segment) {
  return StoredImagePrefix(edits) + absl::BytesToHexString(segment.fingerprint).substr(0, 32);
}

std::optional<StoredFrames> StoredFrames::Find(const Video& video, const std::string& edits,
                                               std::span<const std::uint32_t> frames,
                                               Store& store) {
  if (!store.side_files->SizeOf(StoredImageFile(edits, video.segment))) return std::nullopt;
  const CallKey key(*CallOf(std::make_shared<ImageStorer>(edits, nullptr, nullptr),
                            InputTerm(0, {"frame", Type::Image()})));
  StoredFrames found{edits, {frames.begin(), frames.end()}};
  absl::StatusOr<ResultCache::Found> loaded;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const std::uint32_t chunk = frames[i] / key.frames_per_chunk;
    if (i == 0 || chunk != frames[i - 1] / key.frames_per_chunk)
      loaded = store.results.Read(key, video.segment.id, chunk, {});
    const auto place = loaded.ok() ? loaded->chunk.Find(frames[i], 0, 0) : std::nullopt;
    if (!place || loaded->chunk.values.IsNull(*place)) return std::nullopt;
    found.offsets.push_back(loaded->chunk.values.data().ints[*place]);
  }
  return found;
}

std::unique_ptr<FrameReader> StoredFrames::Open(const Video& video, Store& store, Archive archive,
                                                Tally& tally) && {
  return std::make_unique<StoredReader>(std::move(*this), video, store, std::move(archive), tally);
}

}  // namespace viva
