#include "media/images/tiff_pixels.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>
#include <vector>

#include "core/status.h"

namespace viva {
namespace {

// How many of each pixel's samples make its colour. The rest are alpha, or further bands.
int ColourSamplesOf(const TiffPage& page) {
  if (page.photometric == PHOTOMETRIC_SEPARATED) return 4;
  // Geographic tools mark the three or four bands of a colour picture as grey.
  const bool is_colour = page.photometric == PHOTOMETRIC_RGB ||
                         (page.photometric == PHOTOMETRIC_MINISBLACK && page.samples <= 4);
  return is_colour && page.samples >= 3 ? 3 : 1;
}

float FloatOfHalf(std::uint16_t half) {
  const int exponent = half >> 10 & 31;
  const auto fraction = static_cast<float>(half & 1023);
  if (exponent == 31) return std::numeric_limits<float>::quiet_NaN();
  const float size =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
  return half >> 15 != 0 ? -size : size;
}

// These give sample `i` of a row.

template <typename Stored>
struct WholeSample {
  Stored operator()(const std::uint8_t* row, std::size_t i) const {
    Stored sample;
    std::memcpy(&sample, row + i * sizeof sample, sizeof sample);
    return sample;
  }
};

// For a sample of up to 16 bits that fills no whole bytes. It reads two bytes past the first.
struct PackedSample {
  unsigned operator()(const std::uint8_t* row, std::size_t i) const {
    const std::uint8_t* first = row + i * bits / 8;
    const unsigned window = first[0] << 16 | first[1] << 8 | first[2];
    return window >> (24 - bits - i * bits % 8) & ((1U << bits) - 1);
  }

  int bits;
};

// The colour samples of all the page's pixels, interleaved.
template <typename T>
std::vector<T> ReadTiffSamples(TIFF* tiff, const TiffPage& page, const auto& sample_at) {
  const auto [width, height] = page.size;
  const int channels = ColourSamplesOf(page);
  const std::size_t stored_channels = page.is_planar ? 1 : page.samples;
  const int channels_a_block = page.is_planar ? 1 : channels;
  const std::size_t row_bytes = (stored_channels * page.block.width * page.bits + 7) / 8;
  const auto block_bytes = static_cast<tmsize_t>(row_bytes * page.block.height);
  std::vector<std::uint8_t> block(block_bytes + 2);
  std::vector<T> samples(std::size_t{1} * width * height * channels);

  const auto read_block = [&](int left, int top, int plane) {
    const std::uint32_t number = page.is_tiled ? TIFFComputeTile(tiff, left, top, 0, plane)
                                               : TIFFComputeStrip(tiff, top, plane);
    // A sparse file leaves out the blocks that are all zeros.
    if (TIFFGetStrileByteCount(tiff, number) == 0) return;
    const auto read = page.is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    if (read(tiff, number, block.data(), block_bytes) < 0) return;
    const int columns = std::min(page.block.width, width - left);
    for (int y = top; y < std::min(top + page.block.height, height); ++y) {
      const std::uint8_t* row = &block[(y - top) * row_bytes];
      T* to = &samples[(std::size_t{1} * y * width + left) * channels + plane];
      for (int x = 0; x < columns; ++x, to += channels) {
        for (int c = 0; c < channels_a_block; ++c)
          to[c] = static_cast<T>(sample_at(row, x * stored_channels + c));
      }
    }
  };
  for (int plane = 0; plane < channels; plane += channels_a_block) {
    for (int top = 0; top < height; top += page.block.height) {
      for (int left = 0; left < width; left += page.block.width) read_block(left, top, plane);
    }
  }
  return samples;
}

template <typename T>
absl::StatusOr<av::Ptr<AVFrame>> FromPalette(TIFF* tiff, const TiffPage& page,
                                             const std::vector<T>& indexes) {
  std::uint16_t* red = nullptr;
  std::uint16_t* green = nullptr;
  std::uint16_t* blue = nullptr;
  if (!TIFFGetField(tiff, TIFFTAG_COLORMAP, &red, &green, &blue))
    return MediaError("it is a TIFF whose palette is missing");
  const std::array palette = {red, green, blue};
  // Old writers put 8-bit values where 16 belong.
  const bool is_wide = std::ranges::any_of(palette, [&](const std::uint16_t* channel) {
    return std::ranges::max(std::span(channel, std::size_t{1} << page.bits)) > 255;
  });
  std::vector<std::uint8_t> rgb(3 * indexes.size());
  for (std::size_t i = 0; i < rgb.size(); ++i)
    rgb[i] = palette[i % 3][indexes[i / 3]] >> (is_wide ? 8 : 0);
  return CopyPixels(rgb.data(), AV_PIX_FMT_RGB24, page.size);
}

template <typename T>
absl::StatusOr<av::Ptr<AVFrame>> FromUnsigned(TIFF* tiff, const TiffPage& page) {
  constexpr int kBits = 8 * sizeof(T);
  constexpr std::uint32_t kWhite = std::numeric_limits<T>::max();
  std::vector<T> samples = page.bits == kBits
                               ? ReadTiffSamples<T>(tiff, page, WholeSample<T>())
                               : ReadTiffSamples<T>(tiff, page, PackedSample{page.bits});
  if (page.photometric == PHOTOMETRIC_PALETTE) return FromPalette(tiff, page, samples);
  if (page.bits != kBits) {
    for (T& sample : samples) sample = sample * kWhite / ((1U << page.bits) - 1);
  }
  if (page.photometric == PHOTOMETRIC_MINISWHITE) {
    for (T& sample : samples) sample = kWhite - sample;
  }
  if (page.photometric == PHOTOMETRIC_SEPARATED) {
    for (std::size_t pixel = 0; pixel < samples.size() / 4; ++pixel) {
      const std::uint32_t light = kWhite - samples[4 * pixel + 3];
      for (std::size_t c = 0; c < 3; ++c)
        samples[3 * pixel + c] = (kWhite - samples[4 * pixel + c]) * light / kWhite;
    }
  }
  const AVPixelFormat grey = kBits == 8 ? AV_PIX_FMT_GRAY8 : AV_PIX_FMT_GRAY16;
  const AVPixelFormat rgb = kBits == 8 ? AV_PIX_FMT_RGB24 : AV_PIX_FMT_RGB48;
  return CopyPixels(samples.data(), ColourSamplesOf(page) == 1 ? grey : rgb, page.size);
}

std::vector<float> ReadAsFloats(TIFF* tiff, const TiffPage& page) {
  const auto read = [&]<typename Stored>(Stored) {
    return ReadTiffSamples<float>(tiff, page, WholeSample<Stored>());
  };
  if (page.format == SAMPLEFORMAT_IEEEFP) {
    if (page.bits != 16) return page.bits == 32 ? read(float{}) : read(double{});
    return ReadTiffSamples<float>(tiff, page, [](const std::uint8_t* row, std::size_t i) {
      return FloatOfHalf(WholeSample<std::uint16_t>()(row, i));
    });
  }
  if (page.is_unsigned()) return page.bits == 32 ? read(std::uint32_t{}) : read(std::uint64_t{});
  if (page.bits <= 16) return page.bits == 8 ? read(std::int8_t{}) : read(std::int16_t{});
  return page.bits == 32 ? read(std::int32_t{}) : read(std::int64_t{});
}

// No tag says which number is white. It is 1 in a photo, whose highlights may lie above that; 255
// where a program has converted bytes; and else the largest that there is.
float WhiteOfSamples(std::span<const float> samples) {
  float largest = 255;
  std::size_t bright = 0;
  for (const float sample : samples) {
    if (std::isfinite(sample)) largest = std::max(largest, sample);
    bright += sample > 2;
  }
  return bright > samples.size() / 4 ? largest : 1;
}

absl::StatusOr<av::Ptr<AVFrame>> FromNumbers(TIFF* tiff, const TiffPage& page) {
  std::vector<float> samples = ReadAsFloats(tiff, page);
  if (ColourSamplesOf(page) == 1) {
    if (page.photometric == PHOTOMETRIC_MINISWHITE) {
      for (float& sample : samples) sample = 1 - sample;
    }
    return CopyPixels(samples.data(), AV_PIX_FMT_GRAYF32, page.size);
  }
  const float scale = 65535 / WhiteOfSamples(samples);
  std::vector<std::uint16_t> rgb(samples.size());
  std::ranges::transform(samples, rgb.begin(), [&](float sample) {
    return static_cast<std::uint16_t>(sample > 0 ? std::lrint(std::min(sample * scale, 65535.0F))
                                                 : 0);
  });
  return CopyPixels(rgb.data(), AV_PIX_FMT_RGB48, page.size);
}

// YCbCr, which is how JPEG is usually held, Lab and LogLuv.
absl::StatusOr<av::Ptr<AVFrame>> ConvertedByLibtiff(TIFF* tiff, const TiffPage& page) {
  std::vector<std::uint32_t> rgba(std::size_t{1} * page.size.width * page.size.height);
  std::array<char, 1024> reason{};
  TIFFRGBAImage image{};
  if (!TIFFRGBAImageBegin(&image, tiff, 0, reason.data()))
    return MediaError("it is a TIFF whose colours libtiff cannot convert (", reason.data(), ")");
  image.req_orientation = image.orientation;  // libtiff would mirror it, but cannot transpose.
  TIFFRGBAImageGet(&image, rgba.data(), page.size.width, page.size.height);
  TIFFRGBAImageEnd(&image);
  return CopyPixels(rgba.data(), AV_PIX_FMT_RGBA, page.size);
}

}  // namespace

absl::StatusOr<av::Ptr<AVFrame>> DecodeTiffPage(const TiffFile& file, const TiffPage& page) {
  if (!page.has_plain_colours()) return ConvertedByLibtiff(file.get(), page);
  if (!page.is_unsigned() || page.bits > 16) return FromNumbers(file.get(), page);
  return page.bits > 8 ? FromUnsigned<std::uint16_t>(file.get(), page)
                       : FromUnsigned<std::uint8_t>(file.get(), page);
}

}  // namespace viva
