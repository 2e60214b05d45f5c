#include "media/format1.h"

#include <unistd.h>

#include <catch2/catch_test_macros.hpp>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "files/byte_source.h"

namespace viva {
namespace {

// For three frames that ffmpeg writes with these options.
bool DiffersFromFormat1(std::string_view options) {
  const std::string path =
      std::filesystem::temp_directory_path() / absl::StrCat("viva-format1-", getpid());
  const std::string command = absl::StrCat("ffmpeg -v error -f lavfi -i testsrc2=160x120:d=0.12 ",
                                           options, " -y '", path, "'");
  REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  const bool differs = WasMisreadByFormat1(OpenFile(path).value()).value();
  std::filesystem::remove(path);
  return differs;
}

TEST_CASE("Ordinary files have the pixels that they had in format 1") {
  for (const std::string_view options : {
           "-c:v libx264 -f mp4",
           "-c:v libx264 -f flv",
           "-c:v libx264 -vf setsar=4/3 -f mpegts",
           "-c:v libx264 -x264-params intra-refresh=1 -pix_fmt yuv420p10 -f matroska",
           "-c:v mpeg2video -f mxf",
           "-c:v rawvideo -pix_fmt gray -f matroska",
           "-f gif",
           "-frames:v 1 -c:v libaom-av1 -cpu-used 8 -f avif",
           "-frames:v 1 -vf setsar=4/3 -f mjpeg",
           "-frames:v 1 -c:v png -pix_fmt pal8 -f image2pipe",
           "-frames:v 1 -c:v png -pix_fmt gray16be -f image2pipe",
       }) {
    CAPTURE(options);
    CHECK_FALSE(DiffersFromFormat1(options));
  }
}

TEST_CASE("Files that format 1 showed wrongly are known") {
  for (const std::string_view options : {
           "-c:v libx264 -f mxf",
           "-c:v libx264 -bsf:v h264_metadata=crop_left=8 -f mp4",
           "-c:v libx264 -vf setparams=color_trc=arib-std-b67 -f mpegts",
           "-c:v rawvideo -pix_fmt pal8 -f avi",
           "-c:v rpza -f mov",
           "-frames:v 1 -s 64x720 -c:v libaom-av1 -cpu-used 8 -f avif",
           "-c:v ffv1 -pix_fmt gray16 -f matroska",
           "-frames:v 1 -c:v tiff -vf setsar=4/3 -f image2pipe",
           "-frames:v 1 -c:v png -vf format=gray16,lut=c0=val/64 -f image2pipe",
       }) {
    CAPTURE(options);
    CHECK(DiffersFromFormat1(options));
  }
}

}  // namespace
}  // namespace viva
