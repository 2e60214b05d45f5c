#include <dlfcn.h>
#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <cstdlib>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "core/status.h"
#include "driver/stand_in_driver.h"
#include "media/frame_reader.h"
#include "media/indexer.h"
#include "model/preprocess.h"

// A reader that is given a GPU against one that is not. No GPU takes part.

namespace viva {
namespace {

constexpr int kIndex = 3;
constexpr std::string_view kH264 = "-c:v libx264 -bf 3 -g 12 -f mpegts";
constexpr std::string_view kHevc =
    "-c:v libx265 -x265-params log-level=0:open-gop=0:keyint=12 -f mpegts";
const std::vector<std::uint32_t> kWanted = {0, 1, 2, 3, 9, 11, 12, 13, 30, 35, 39};

class StandInGpu : public Gpu {
 public:
  StandInGpu() {
    if (dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD) && !library_)
      SKIP("NVIDIA's own driver is loaded, so FFmpeg would not find the stand-in");
    library_ = dlopen(VIVA_STAND_IN_DRIVER, RTLD_NOW);
    REQUIRE(library_);
    driver_ = static_cast<StandInDriver*>(dlsym(library_, "stand_in_driver"));
    *driver_ = {.video = std::filesystem::temp_directory_path() / absl::StrCat("nvdec", getpid())};
  }
  StandInGpu(const StandInGpu&) = delete;
  StandInGpu& operator=(const StandInGpu&) = delete;
  ~StandInGpu() override { std::filesystem::remove(driver().video); }

  int index() const override { return kIndex; }

  absl::Status Enter(absl::FunctionRef<void()> body) const override {
    driver().in_context = true;
    body();
    driver().in_context = false;
    return absl::OkStatus();
  }

  absl::StatusOr<Image> ToImage(const Frame& /*frame*/) const override {
    return FunctionError("it has no kernel");
  }

  StandInDriver& driver() const { return *driver_; }

  // Adds 40 frames to the video.
  void Encode(std::string_view options) const {
    const std::string command =
        absl::StrCat("ffmpeg -v error -f lavfi -i testsrc2=200x116 -frames:v 40 ", options,
                     " - >> '", driver().video, "'");
    REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  }

  // Checks that it gives the CPU's pixels, and counts the frames that it left on the GPU. The
  // pixels of `finished_on_host` frames are expected to be downloaded before a model can read them.
  int CountSurfaces(const std::vector<std::uint32_t>& wanted = kWanted,
                    int finished_on_host = 0) const {
    const std::vector<FramePtr> expected = Read(wanted, nullptr);
    const int downloaded = driver().planes_downloaded + 2 * finished_on_host;
    std::vector<FramePtr> frames = Read(wanted, this);
    int surfaces = 0;
    for (std::size_t i = 0; i < frames.size(); ++i) {
      Planes planes = frames[i]->ToPlanesInPlace().value();
      if (planes.gpu == kIndex) {
        ++surfaces;
        for (Planes::Plane& plane : planes.planes) plane.data -= StandInDriver::kElsewhere;
      }
      CAPTURE(wanted[i]);
      CHECK(
          (InputOf(planes, *frames[i]) == InputOf(expected[i]->ToPlanes().value(), *expected[i])));
    }
    CHECK(driver().planes_downloaded == downloaded);
    for (std::size_t i = 0; i < frames.size(); ++i) {
      CHECK_FALSE(frames[i]->ToPlanes().value().gpu);
      CHECK((PixelsOf(*frames[i]) == PixelsOf(*expected[i])));
    }
    CHECK(driver().planes_downloaded == downloaded + 2 * surfaces);
    frames.clear();
    CHECK(driver().held == 0);
    CHECK(driver().mistakes == 0);
    return surfaces;
  }

  OpenSegment Open() const {
    const auto file = OpenFile(driver().video).value();
    const PacketIndex packets = *PacketIndex::Unpack(IndexSegment(file).value().index.packets);
    return OpenSegment::Open(file, packets).value();
  }

 private:
  std::vector<FramePtr> Read(const std::vector<std::uint32_t>& wanted, const Gpu* gpu) const {
    const auto reader = Open().NewReader(gpu).value();
    reader->Plan(wanted);
    std::vector<FramePtr> frames;
    while (frames.size() < wanted.size()) {
      const auto [frame, damaged] = reader->Next().value();
      REQUIRE_FALSE(damaged);
      frames.push_back(frame);
    }
    return frames;
  }

  static std::vector<float> InputOf(const Planes& planes, const Frame& frame) {
    std::vector<float> input(std::size_t{3} * 16 * 8);
    Preprocess({planes, SizeOf(frame)}, {.stretch = {16, 8}}, input);
    return input;
  }

  static std::vector<std::uint8_t> PixelsOf(const Frame& frame) {
    const Image image = frame.ToImage().value();
    return {image.rgb.get(), image.rgb.get() + std::ptrdiff_t{3} * image.width * image.height};
  }

  static inline void* library_ = nullptr;
  StandInDriver* driver_ = nullptr;
};

TEST_CASE_METHOD(StandInGpu, "NVDEC's surfaces are the CPU's frames, and stay until asked for") {
  const std::string_view codec = GENERATE(kH264, kHevc, "-c:v libvpx-vp9 -g 12 -speed 8 -f webm");
  const std::string_view colours = GENERATE("yuv420p", "yuv420p -color_range pc -colorspace bt709",
                                            "yuv420p10 -colorspace bt2020nc");
  CAPTURE(codec, colours);
  Encode(absl::StrCat("-pix_fmt ", colours, " ", codec));
  CHECK(CountSurfaces() == std::ssize(kWanted));
  CHECK(driver().pictures < 40);
}

TEST_CASE_METHOD(StandInGpu, "the CPU decodes what NVDEC lacks, or would give otherwise") {
  const auto [why, options] = GENERATE(table<std::string, std::string>({
      {"the GPU lacks the codec", std::string(kH264)},
      {"its own decoder needs hardware", "-c:v libaom-av1 -cpu-used 8 -usage realtime -f ivf"},
      {"decoders round it differently", "-c:v mpeg2video -f mpegts"},
      {"full chroma", absl::StrCat("-pix_fmt yuv444p ", kHevc)},
      {"an odd size", "-s 201x115 -c:v libvpx-vp9 -speed 8 -f webm"},
      {"a crop at the top", absl::StrCat("-bsf:v h264_metadata=crop_top=4 ", kH264)},
  }));
  CAPTURE(why);
  driver().has_codec = options != kH264;
  Encode(options);
  CHECK(CountSurfaces() == 0);
}

TEST_CASE_METHOD(StandInGpu, "HDR that NVDEC decodes is tone-mapped on the host") {
  Encode(absl::StrCat("-pix_fmt yuv420p10 -vf setparams=color_trc=smpte2084 ", kHevc));
  CHECK(CountSurfaces(kWanted, static_cast<int>(kWanted.size())) == 0);
}

TEST_CASE_METHOD(StandInGpu, "the CPU takes over where NVDEC fails") {
  Encode(GENERATE(kH264, kHevc));
  SECTION("to decode a picture") { driver().pictures_left = GENERATE(9, 10, 11, 12); }
  SECTION("to find memory") { driver().allocations_left = 5; }
  const int surfaces = CountSurfaces();
  CHECK(surfaces > 0);
  CHECK(surfaces < std::ssize(kWanted));
}

TEST_CASE_METHOD(StandInGpu, "a decoder that gives other pixels than the CPU's is found out") {
  Encode(kH264);
  CHECK(DecodesLikeCpu(Open(), 40, *this));
  CHECK(driver().pictures > 0);
  driver().spoils_pixels = true;
  CHECK_FALSE(DecodesLikeCpu(Open(), 40, *this));
}

TEST_CASE_METHOD(StandInGpu, "the CPU takes over at a new size") {
  Encode(kH264);
  Encode(absl::StrCat("-s 160x96 -output_ts_offset 1.7 ", kH264));
  CHECK(CountSurfaces({0, 20, 45, 70}) == 2);
}

}  // namespace
}  // namespace viva
