#include "model/backends/libtorch/cuda/upload.h"

#include <ATen/ops/empty.h>
#include <c10/core/impl/VirtualGuardImpl.h>

#include <cstring>

#include "model/backends/libtorch/cuda/resample_kernel.h"

namespace viva::cuda {
namespace {

// Rows of bytes to copy. They hold one plane, or several that are interleaved.
struct Block {
  const std::uint8_t* data;
  std::ptrdiff_t stride;
  std::ptrdiff_t row_bytes;
  int rows;
  std::ptrdiff_t offset;  // In pinned memory, where the rows have no gaps.
};

// Drops the samples that no output uses.
void Trim(Resampling::Source& source, const Resampling& job) {
  const auto trim = [](Axis& axis, int outputs) {
    const auto [first, end] = axis.Span(0, outputs - 1);
    axis.begin -= first;
    axis.samples = end - first;
    return std::ptrdiff_t{first};
  };
  source.data += trim(source.x, job.columns) * source.interleave * job.sample_bytes +
                 trim(source.y, job.rows) * source.stride;
}

// Has the last block take in `next`, if its samples lie among the block's own.
bool JoinInterleaved(Block& last, const Block& next, std::ptrdiff_t pixel_bytes) {
  const std::ptrdiff_t ahead = next.data - last.data;
  if (ahead < 0 || ahead >= pixel_bytes || next.stride != last.stride || next.rows != last.rows)
    return false;
  last.row_bytes = std::max(last.row_bytes, ahead + next.row_bytes);
  return true;
}

}  // namespace

Upload::Upload(std::span<const Picture> pictures, const Preprocessing& how)
    : size_(how.InputSize(pictures[0].shown)) {
  std::vector<Block> blocks;
  std::vector<std::pair<Resampling::Source*, std::size_t>> block_of_source;
  jobs_.reserve(pictures.size());
  for (const Picture& picture : pictures) {
    auto& [job, is_pinned] = jobs_.emplace_back(Job{how.Plan(picture), !picture.planes.gpu});
    if (!is_pinned) continue;
    for (Resampling::Source& source : job.sources) {
      Trim(source, job);
      const std::ptrdiff_t pixel_bytes = std::ptrdiff_t{source.interleave} * job.sample_bytes;
      const Block block{source.data, source.stride,
                        (source.x.samples - 1) * pixel_bytes + job.sample_bytes, source.y.samples};
      if (&source == job.sources.data() || !JoinInterleaved(blocks.back(), block, pixel_bytes))
        blocks.push_back(block);
      block_of_source.emplace_back(&source, blocks.size() - 1);
    }
  }

  constexpr std::ptrdiff_t kAlignment = 64;
  std::ptrdiff_t bytes = 0;
  for (Block& block : blocks) {
    block.offset = bytes;
    bytes += (block.row_bytes * block.rows + kAlignment - 1) / kAlignment * kAlignment;
  }
  pinned_ = at::empty({bytes}, at::TensorOptions(at::kByte).pinned_memory(true));
  std::uint8_t* pinned = pinned_.mutable_data_ptr<std::uint8_t>();
  for (const Block& block : blocks) {
    for (int row = 0; row < block.rows; ++row) {
      std::memcpy(pinned + block.offset + row * block.row_bytes, block.data + row * block.stride,
                  block.row_bytes);
    }
  }
  for (const auto& [source, index] : block_of_source) {
    source->data = pinned + blocks[index].offset + (source->data - blocks[index].data);
    source->stride = blocks[index].row_bytes;
  }
}

at::Tensor Upload::Preprocess(at::Device device) const {
  const at::Tensor uploaded = pinned_.to(device, at::kByte, /*non_blocking=*/true);
  std::vector<Resampling> jobs;
  for (const auto& [job, is_pinned] : jobs_) {
    jobs.push_back(job);
    if (!is_pinned) continue;
    for (Resampling::Source& source : jobs.back().sources) {
      source.data = uploaded.const_data_ptr<std::uint8_t>() +
                    (source.data - pinned_.const_data_ptr<std::uint8_t>());
    }
  }
  at::Tensor images = at::empty({std::ssize(jobs), size_.height, size_.width, 3},
                                at::TensorOptions(at::kFloat).device(device));
  // LibTorch reuses `uploaded` only for later work on the same stream, so it may go at once.
  Resample(jobs, images.mutable_data_ptr<float>(),
           c10::impl::VirtualGuardImpl(device.type()).getStream(device).native_handle());
  return images;
}

}  // namespace viva::cuda
