#include "video/stored_images.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "core/bytes.h"
#include "core/digest.h"
#include "core/images.h"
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

ExprPtr CallOf(std::shared_ptr<Function> storer, const ExprPtr& frame) {
  const ExprPtr edits = ConstantExpr(Type::Text(), storer->signature().version);
  return MakeBoundExpr({.kind = BoundExpr::Kind::kCall,
                        .type = Type::BigInt(),
                        .name = "stored_image",
                        .args = {frame, edits},
                        .function = std::move(storer),
                        .is_edited = true});
}

class StoredReader final : public FrameReader {
 public:
  StoredReader(StoredFrames stored, const Video& video, VideoSource video_source,
               QueryMetrics& metrics)
      : stored_(std::move(stored)),
        video_(video),
        video_source_(std::move(video_source)),
        metrics_(metrics),
        file_(OpenFile(stored_.file)) {}

  void Plan(std::vector<std::uint32_t> /*those found*/) override {}

  absl::StatusOr<Decoded> Next() override {
    if (original_) return original_->Next();
    if (absl::StatusOr<Image> image = Read(next_); image.ok()) {
      ++next_;
      ++work_.frames_decoded;
      return Decoded{FrameOf(*std::move(image), stored_.edits)};
    }
    metrics_.Warn(
        absl::StrCat("the stored ", stored_.edits, " of ", video_.source,
                     " is damaged, so the video is decoded; DROP CACHE FOR stored_image, ",
                     "and materialise it again"));
    ASSIGN_OR_RETURN(original_, OpenFrameReader(video_, video_source_, &metrics_));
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
    // A file that was lost and begun again has other frames at the old offsets.
    std::string number;
    Put(number, stored_.frames[place]);
    const std::string_view encoded = Unseal(record).value_or("");
    return encoded.ends_with(number) ? DecodeLossless(encoded) : MediaError("it is damaged");
  }

  const StoredFrames stored_;
  const Video& video_;
  const VideoSource video_source_;
  QueryMetrics& metrics_;
  const absl::StatusOr<std::shared_ptr<const ByteSource>> file_;
  std::size_t next_ = 0;
  std::unique_ptr<FrameReader> original_;
  Work work_;
};

// Returns none unless all of the frames are stored with these edits.
std::optional<StoredFrames> FindStoredFrames(const Video& video, const std::string& edits,
                                             std::span<const std::uint32_t> frames, Store& store) {
  if (!store.side_files->SizeOf(StoredImageFile(edits, video.segment))) return std::nullopt;
  const CallKey key(*CallOf(std::make_shared<ImageStorer>(edits, nullptr, nullptr),
                            InputExpr(0, {"frame", Type::Image()})));
  StoredFrames found{store.side_files->PathOf(StoredImageFile(edits, video.segment)),
                     edits,
                     {frames.begin(), frames.end()}};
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

}  // namespace

ExprPtr StoreImage(const ExprPtr& frame, const std::string& edits, const Catalog& catalog,
                   const std::shared_ptr<SideFiles>& files) {
  return CallOf(std::make_shared<ImageStorer>(edits, &catalog, files), frame);
}

std::string StoredImagePrefix(std::string_view edits) {
  return "image-" + Hasher().Add(edits).FinishHex().substr(0, 16) + "-";
}

std::string StoredImageFile(std::string_view edits, const Segment& segment) {
  return StoredImagePrefix(edits) + absl::BytesToHexString(segment.fingerprint).substr(0, 32);
}

std::optional<StoredFrames> StoredFrames::Choose(const Video& video, const Rows& frames,
                                                 std::int64_t keyframe,
                                                 std::span<const std::string_view> wanted_edits,
                                                 std::span<const std::string> stored_edits,
                                                 const Measurements& measurements, Store& store) {
  if (stored_edits.empty()) return std::nullopt;
  // A decoded frame must also be turned into RGB, and edited.
  constexpr double kSecondsToEditAPixel = 1e-9;
  const Segment& segment = video.segment;
  const auto count = static_cast<double>(frames.size());
  double least =
      static_cast<double>(frames.back() + 1 - keyframe) * measurements.SecondsPerFrame(segment) +
      count * kSecondsToEditAPixel * segment.width * segment.height;
  std::optional<StoredFrames> best;
  for (const std::string& done : stored_edits) {
    const double seconds = count * measurements.SecondsPerFrame(segment, done);
    const auto follows = [&](std::string_view wanted) {
      return EditsAfter(wanted, done).has_value();
    };
    if (seconds >= least || !std::ranges::all_of(wanted_edits, follows)) continue;
    if (std::optional<StoredFrames> found = FindStoredFrames(video, done, frames, store)) {
      best = std::move(found);
      least = seconds;
    }
  }
  return best;
}

std::unique_ptr<FrameReader> StoredFrames::Open(const Video& video, VideoSource source,
                                                QueryMetrics& metrics) && {
  return std::make_unique<StoredReader>(std::move(*this), video, std::move(source), metrics);
}

}  // namespace viva
