#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cmath>

#include "media/picture.h"
#include "model/preprocess.h"

extern "C" {
#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>
}

// The maths that the CUDA kernel is made of, and the CPU's loops, against swscale.

namespace viva {
namespace {

constexpr Size kStored = {96, 64};
constexpr Size kResized = {40, 24};

// Each plane is a gentle wave of its own, so no two places or planes look alike.
av::Ptr<AVFrame> MakeFrame(AVPixelFormat format, AVColorSpace matrix, AVColorRange range) {
  av::Ptr<AVFrame> frame = av::Own(av_frame_alloc());
  frame->format = format;
  frame->width = kStored.width;
  frame->height = kStored.height;
  frame->colorspace = matrix;
  frame->color_range = range;
  frame->chroma_location = AVCHROMA_LOC_CENTER;
  REQUIRE(av_frame_get_buffer(frame.get(), 0) == 0);
  const AVPixFmtDescriptor& layout = *av_pix_fmt_desc_get(format);
  for (const AVBufferRef* buffer : frame->buf) {
    if (buffer) std::fill_n(buffer->data, buffer->size, 0);
  }
  for (int c = 0; c < 3; ++c) {
    std::vector<std::uint16_t> row(kStored.width >> (c > 0 ? layout.log2_chroma_w : 0));
    const int rows = kStored.height >> (c > 0 ? layout.log2_chroma_h : 0);
    for (int y = 0; y < rows; ++y) {
      for (int x = 0; x < std::ssize(row); ++x) {
        const double wave = std::sin(3.0 * x / std::ssize(row) + (c + 2.0) * y / rows + 2 * c);
        row[x] = static_cast<std::uint16_t>((0.5 + 0.2 * wave) * (1 << layout.comp[c].depth));
      }
      av_write_image_line(row.data(), frame->data, frame->linesize, &layout, 0, y, c,
                          static_cast<int>(row.size()));
    }
  }
  return frame;
}

av::Ptr<AVFrame> ResizedBySwscale(const AVFrame& frame) {
  const std::shared_ptr<SwsContext> scaler(sws_alloc_context(),
                                           [](SwsContext* x) { sws_free_context(&x); });
  scaler->flags = SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT;
  av::Ptr<AVFrame> rgb = av::Own(av_frame_alloc());
  rgb->format = AV_PIX_FMT_RGB24;
  rgb->width = kResized.width;
  rgb->height = kResized.height;
  REQUIRE(sws_scale_frame(scaler.get(), rgb.get(), &frame) >= 0);
  return rgb;
}

template <typename Sample>
float OneSample(const Resampling::Source& source, int column, int row) {
  const Taps across = source.x.TapsOf(column);
  const Taps down = source.y.TapsOf(row);
  float sum = 0;
  float weights = 0;
  for (int y = down.first; y < down.end; ++y) {
    for (int x = across.first; x < across.end; ++x) {
      weights += across.Weight(x) * down.Weight(y);
      sum += across.Weight(x) * down.Weight(y) *
             source.Row<Sample>(y)[std::ptrdiff_t{x} * source.interleave];
    }
  }
  return sum / weights;
}

std::vector<float> PixelByPixel(const Resampling& job) {
  const auto sample = job.sample_bytes == 2 ? OneSample<std::uint16_t> : OneSample<std::uint8_t>;
  std::vector<float> tensor(std::size_t{3} * job.columns * job.rows);
  for (int row = 0; row < job.rows; ++row) {
    for (int column = 0; column < job.columns; ++column) {
      const float a = sample(job.sources[0], column, row);
      const float b = sample(job.sources[1], column, row);
      const float c = sample(job.sources[2], column, row);
      for (int i = 0; i < 3; ++i)
        tensor[row * job.row_step + column * job.column_step + i] = job.channels[i](a, b, c);
    }
  }
  return tensor;
}

float LevelsApart(const std::vector<float>& tensor, Size size, Orientation turn,
                  const AVFrame& rgb) {
  float worst = 0;
  for (int i = 0; i < std::ssize(tensor); ++i) {
    int x = i / 3 % size.width;
    int y = i / 3 / size.width;
    if (turn.mirror_x) x = size.width - 1 - x;
    if (turn.mirror_y) y = size.height - 1 - y;
    if (turn.transpose) std::swap(x, y);
    worst = std::max(worst,
                     std::abs(255 * tensor[i] - rgb.data[0][y * rgb.linesize[0] + 3 * x + i % 3]));
  }
  return worst;
}

TEST_CASE("Inputs have swscale's colours, for every layout, matrix, range and orientation") {
  const AVPixelFormat format =
      GENERATE(AV_PIX_FMT_YUV420P, AV_PIX_FMT_NV12, AV_PIX_FMT_NV21, AV_PIX_FMT_P010,
               AV_PIX_FMT_P016, AV_PIX_FMT_YUV422P10, AV_PIX_FMT_YUV444P12);
  const AVColorSpace matrix = GENERATE(AVCOL_SPC_BT470BG, AVCOL_SPC_BT709, AVCOL_SPC_BT2020_NCL,
                                       AVCOL_SPC_FCC, AVCOL_SPC_SMPTE240M);
  const AVColorRange range = GENERATE(AVCOL_RANGE_MPEG, AVCOL_RANGE_JPEG);
  CAPTURE(av_get_pix_fmt_name(format), matrix, range);
  const av::Ptr<AVFrame> frame = MakeFrame(format, matrix, range);
  const av::Ptr<AVFrame> expected = ResizedBySwscale(*frame);
  Planes planes = YuvPlanes(*frame).value();

  for (int turn = 0; turn < 8; ++turn) {
    CAPTURE(turn);
    planes.orientation = {turn >= 4, turn % 4 >= 2, turn % 2 == 1};
    const auto upright = [&](Size size) {
      return turn >= 4 ? Size{size.height, size.width} : size;
    };
    const Preprocessing how{.stretch = upright(kResized)};
    const Picture picture{planes, upright(kStored)};
    std::vector<float> tensor = PixelByPixel(how.Plan(picture));
    CHECK(LevelsApart(tensor, how.stretch, planes.orientation, *expected) < 2.5);
    std::ranges::fill(tensor, 0);
    Preprocess(picture, how, tensor);
    CHECK(LevelsApart(tensor, how.stretch, planes.orientation, *expected) < 2.5);
  }
}

}  // namespace
}  // namespace viva
