// Overlays, heatmaps and contact sheets, as a C++ program makes them.

#include <unistd.h>
#include <viva/viva.h>

#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <fstream>

namespace viva {
namespace {

// A black video of 200 by 100 pixels, through whose middle a box drives from left to right.
struct DrivingBox {
  DrivingBox() {
    std::filesystem::create_directory(folder);
    std::ofstream file(folder / "road.y4m", std::ios::binary);
    file << "YUV4MPEG2 W200 H100 F10:1 Cmono XCOLORRANGE=FULL\n";
    for (int i = 0; i < 40; ++i) file << "FRAME\n" << std::string(20'000, '\0');
    file.close();
    REQUIRE(db.Ingest("t", {folder / "road.y4m"}).ok());
    const auto car = [](const Arguments& row) {
      const double x = row[0].As<double>() / 5;
      return Value(std::vector<Detection>{{"car", 0.9, {x, 0.4, x + 0.2, 0.7}}});
    };
    REQUIRE(db.RegisterFunction("car", {.version = "1",
                                        .parameters = {{"time", Type::Double()}},
                                        .returns = Type::Detections(),
                                        .call = car})
                .ok());
  }
  DrivingBox(const DrivingBox&) = delete;
  DrivingBox& operator=(const DrivingBox&) = delete;
  ~DrivingBox() { std::filesystem::remove_all(folder); }

  // Reads a picture's file back.
  Image Read(const std::string& name) {
    REQUIRE(db.Ingest("pictures", {folder / name}).ok());
    const Result row = db.Sql("SELECT frame FROM pictures").value();
    return row.Decode(std::vector{row.Get(0, 0).As<FrameRef>()})->front().value();
  }

  static int BrightnessAt(const Image& image, int x, int y) {
    const std::uint8_t* rgb = image.rgb.get() + std::ptrdiff_t{3} * (y * image.width + x);
    return rgb[0] + rgb[1] + rgb[2];
  }

  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("viva pictures " + std::to_string(getpid()));
  Database db = Database::Open({}, {.threads = 2}).value();
  std::vector<std::string> warnings;
};

TEST_CASE_METHOD(DrivingBox, "A still shows a trail only if it names its row") {
  const Footage footage(db.Sql("SELECT time_window FROM tracks(t, car(time))").value());
  const FrameRef frame = footage.Locate(0, 1)->front().value().frame;
  const auto images = footage.Draw(std::vector<Footage::Still>{{frame, {}, 0}, {frame}}).value();
  CHECK(BrightnessAt(images[0].value(), 100, 70) > 300);
  CHECK(BrightnessAt(images[1].value(), 100, 70) == 0);
}

TEST_CASE_METHOD(DrivingBox, "A heatmap colours where a track went") {
  const Footage footage(db.Sql("SELECT label FROM tracks(t, car(time))").value());
  REQUIRE(footage.WriteHeatmap(folder / "heat.png", warnings).ok());
  const Image heat = Read("heat.png");
  CHECK(BrightnessAt(heat, 100, 55) > 100);
  CHECK(BrightnessAt(heat, 100, 15) == 0);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(DrivingBox, "A contact sheet says how many rows it leaves out") {
  const Footage footage(db.Sql("SELECT frame FROM t").value());
  REQUIRE(
      footage.WriteContactSheet(folder / "sheet.jpg", warnings, {.rows = 6, .columns = 3}).ok());
  CHECK(Read("sheet.jpg").width / 320 == 3);
  CHECK(warnings.at(0).find("6 of 40") != std::string::npos);
}

}  // namespace
}  // namespace viva
