#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "core/frame.h"
#include "core/gpu.h"
#include "files/byte_source.h"
#include "media/frame_index.h"

namespace viva {

// Decodes chosen frames of one segment, to exactly the pixels that decoding all of it gives. It
// reads only the GOPs that it must, stops at the last wanted frame of each, and skips unwanted
// frames that nothing is predicted from. It works on the calling thread, and is not thread-safe.
class FrameReader {
 public:
  struct Decoded {
    FramePtr frame;        // Null if it cannot be decoded.
    bool damaged = false;  // The frame is null, or the decoder had to conceal errors in it.
  };

  struct Work {
    std::int64_t frames_decoded = 0;
    std::int64_t bytes_read = 0;
  };

  virtual ~FrameReader() = default;

  // Sets the frames that Next gives, dropping any earlier plan. They must rise strictly.
  virtual void Plan(std::vector<std::uint32_t> frames) = 0;
  // Call it at most once for each planned frame. An error gives the cause alone.
  virtual absl::StatusOr<Decoded> Next() = 0;

  // Since the last call.
  virtual Work TakeWork() = 0;
};

class SharedPackets;

// An open segment. Its readers share its index and its file, and may outlive it. An error gives the
// cause alone. Thread-safe.
class OpenSegment {
 public:
  static absl::StatusOr<OpenSegment> Open(std::shared_ptr<const ByteSource> source,
                                          PacketIndex index);

  using MakeReader = std::function<absl::StatusOr<std::unique_ptr<FrameReader>>(const Gpu*)>;
  // For a segment with a reader of another kind, such as a recording with gaps.
  explicit OpenSegment(MakeReader make) : make_reader_(std::move(make)) {}

  // Starts fetching what these frames take, if the source is remote.
  void WillRead(std::span<const std::uint32_t> frames) const;

  // With a GPU, it decodes there for as long as NVDEC can, and from then on on the CPU.
  absl::StatusOr<std::unique_ptr<FrameReader>> NewReader(const Gpu* gpu = nullptr) const;

 private:
  explicit OpenSegment(std::shared_ptr<SharedPackets> packets) : packets_(std::move(packets)) {}

  std::shared_ptr<SharedPackets> packets_;  // Either this or `make_reader_` is set.
  MakeReader make_reader_;
};

// Whether a reader that is given the GPU decodes the first few of the segment's `frames` to exactly
// the CPU's pixels. It is false if there is nothing to compare.
bool DecodesLikeCpu(const OpenSegment& segment, std::int64_t frames, const Gpu& gpu);

}  // namespace viva
