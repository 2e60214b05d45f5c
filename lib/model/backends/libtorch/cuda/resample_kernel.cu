#include "model/backends/libtorch/cuda/resample_kernel.h"

#include <cuda_runtime.h>

#include <stdexcept>
#include <string>

namespace viva::cuda {
namespace {

constexpr int kWarp = 32;
constexpr int kWarpsPerBlock = 4;
constexpr int kRowsPerWarp = 4;
constexpr int kSamplesPerLane = 2;
constexpr int kStripWidth = kWarp * kSamplesPerLane;

// A group is passed as the kernel's parameter, so a launch allocates and uploads nothing.
using Group = std::array<Resampling, 32>;

template <typename T>
using ByRow = std::array<T, kRowsPerWarp>;
using Blended = std::array<ByRow<std::array<float, kStripWidth>>, 2>;

__device__ Taps FromLane(const Taps& own, int lane) {
  return {__shfl_sync(~0U, own.first, lane), __shfl_sync(~0U, own.end, lane),
          __shfl_sync(~0U, own.first_distance, lane), own.spacing, own.filter};
}

// Blends the columns from `from` on down into one row of `blended`, with the warp's lanes side by
// side in memory.
template <typename Sample, int kPlanes>
__device__ void BlendDown(const Resampling::Source* sources, const Taps& down, int from, int end,
                          int row, Blended& blended) {
  const int lane = static_cast<int>(threadIdx.x);
  std::array<std::array<float, kSamplesPerLane>, kPlanes> sums{};
  float weights = 0;
#pragma unroll 2
  for (int y = down.first; y < down.end; ++y) {
    const float weight = down.Weight(y);
    weights += weight;
    for (int plane = 0; plane < kPlanes; ++plane) {
      const Sample* samples = sources[plane].Row<Sample>(y);
      for (int i = 0; i < kSamplesPerLane; ++i) {
        const int place = std::min(from + i * kWarp + lane, end - 1) * sources[plane].interleave;
        sums[plane][i] += weight * static_cast<float>(__ldg(samples + place));
      }
    }
  }
  for (int plane = 0; plane < kPlanes; ++plane) {
    for (int i = 0; i < kSamplesPerLane; ++i)
      blended[plane][row][i * kWarp + lane] = __fdividef(sums[plane][i], weights);
  }
}

// A warp makes a tile of outputs, a column of it for each lane, from one plane or from two of one
// size. It reads the planes in strips, so it needs the same shared memory at any scale.
template <typename Sample, int kPlanes>
__device__ std::array<ByRow<float>, kPlanes> ResampleTile(const Resampling::Source* sources,
                                                          int column, int row, Blended& blended) {
  const Taps down = sources->y.TapsOf(row);
  const Taps across = sources->x.TapsOf(column);
  const int lowest_lane = sources->x.step < 0 ? kWarp - 1 : 0;
  const int low = __shfl_sync(~0U, across.first, lowest_lane);
  const int high = __shfl_sync(~0U, across.end, kWarp - 1 - lowest_lane);

  std::array<ByRow<float>, kPlanes> sums{};
  float weights = 0;
  for (int from = low; from < high; from += kStripWidth) {
#pragma unroll 1
    for (int r = 0; r < kRowsPerWarp; ++r)
      BlendDown<Sample, kPlanes>(sources, FromLane(down, r), from, high, r, blended);
    __syncwarp();
#pragma unroll 1
    for (int x = std::max(across.first, from); x < std::min(across.end, from + kStripWidth); ++x) {
      const float weight = across.Weight(x);
      weights += weight;
      for (int plane = 0; plane < kPlanes; ++plane) {
        for (int r = 0; r < kRowsPerWarp; ++r)
          sums[plane][r] += weight * blended[plane][r][x - from];
      }
    }
    __syncwarp();
  }
  for (ByRow<float>& plane : sums) {
    for (float& sum : plane) sum = __fdividef(sum, weights);
  }
  return sums;
}

template <typename Sample>
__device__ void MakeTile(const Resampling& job, Blended& blended, float* image) {
  const int lane = static_cast<int>(threadIdx.x);
  const int first_column = static_cast<int>(blockIdx.x) * kWarp;
  const int first_row = static_cast<int>(blockIdx.y * kWarpsPerBlock + threadIdx.y) * kRowsPerWarp;
  if (first_row >= job.rows || first_column >= job.columns) return;
  // Lanes past an edge repeat its last output. The first few also work out the taps of one row
  // each.
  const int column = std::min(first_column + lane, job.columns - 1);
  const int row = std::min(first_row + lane, job.rows - 1);
  const auto luma = ResampleTile<Sample, 1>(&job.sources[0], column, row, blended);
  const auto chroma = ResampleTile<Sample, 2>(&job.sources[1], column, row, blended);
  for (int r = 0; r < kRowsPerWarp; ++r) {
    if (first_row + r >= job.rows) continue;
    float* pixel = image + (first_row + r) * job.row_step + column * job.column_step;
    for (int c = 0; c < 3; ++c) pixel[c] = job.channels[c](luma[0][r], chroma[0][r], chroma[1][r]);
  }
}

__global__ void ResampleGroup(const __grid_constant__ Group group, float* tensor) {
  __shared__ std::array<Blended, kWarpsPerBlock> blended;
  const Resampling& job = group[blockIdx.z];
  float* image = tensor + std::ptrdiff_t{3} * job.columns * job.rows * blockIdx.z;
  job.sample_bytes == 2 ? MakeTile<std::uint16_t>(job, blended[threadIdx.y], image)
                        : MakeTile<std::uint8_t>(job, blended[threadIdx.y], image);
}

void Check(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

}  // namespace

const bool kIsBuilt = true;

void Resample(std::span<const Resampling> jobs, float* tensor, void* stream) {
  while (!jobs.empty()) {
    Group group{};
    dim3 grid(1, 1, std::min(jobs.size(), group.size()));
    for (unsigned i = 0; i < grid.z; ++i) {
      group[i] = jobs[i];
      grid.x = std::max<unsigned>(grid.x, (jobs[i].columns - 1) / kWarp + 1);
      grid.y = std::max<unsigned>(grid.y, (jobs[i].rows - 1) / (kWarpsPerBlock * kRowsPerWarp) + 1);
    }
    std::array<void*, 2> arguments = {&group, static_cast<void*>(&tensor)};
    Check(cudaLaunchKernel(ResampleGroup, grid, dim3(kWarp, kWarpsPerBlock), arguments.data(), 0,
                           static_cast<cudaStream_t>(stream)));
    tensor += std::ptrdiff_t{3} * jobs[0].columns * jobs[0].rows * grid.z;
    jobs = jobs.subspan(grid.z);
  }
}

void WaitFor(void* stream) {
  cudaEvent_t event = nullptr;
  Check(cudaEventCreateWithFlags(&event, cudaEventBlockingSync | cudaEventDisableTiming));
  cudaError_t error = cudaEventRecord(event, static_cast<cudaStream_t>(stream));
  if (error == cudaSuccess) error = cudaEventSynchronize(event);
  cudaEventDestroy(event);
  Check(error);
}

}  // namespace viva::cuda
