#include <unistd.h>

#include <catch2/catch_approx.hpp>
#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <numbers>
#include <string>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "model/speech/log_mel.h"
#include "model/speech/loudness.h"
#include "model/speech/token_choice.h"
#include "viva/viva.h"

namespace viva {
namespace {

// Adds a sine from one millisecond up to another.
void AddTone(std::vector<float>& samples, double hertz, double height, int from, int to) {
  for (int i = from * Audio::kRate / 1000; i < to * Audio::kRate / 1000; ++i)
    samples[i] +=
        static_cast<float>(height * std::sin(2 * std::numbers::pi * hertz * i / Audio::kRate));
}

TEST_CASE("the spectrogram is that of transformers") {
  std::vector<float> samples(Audio::kRate);
  AddTone(samples, 440, 0.5, 0, 1000);
  AddTone(samples, 3000, 0.1, 500, 1000);
  const std::vector<float> spectrogram = LogMel(samples, 80);
  REQUIRE(spectrogram.size() == 8000);
  struct Cell {
    int band;
    int frame;
    double value;
  };
  // From WhisperFeatureExtractor, without padding.
  for (const auto [band, frame, value] : std::vector<Cell>{{0, 0, 0.98328},
                                                           {11, 20, 1.43820},
                                                           {54, 20, -0.56179},
                                                           {54, 70, 0.96456},
                                                           {79, 50, -0.13764},
                                                           {40, 99, -0.13534}})
    CHECK(spectrogram[band * 100 + frame] == Catch::Approx(value).margin(1e-4));
}

TEST_CASE("what is audible leaves out silence, hum and a distant click") {
  std::vector<float> samples(std::size_t{10} * Audio::kRate);
  AddTone(samples, 50, 0.005, 1000, 10'000);
  AddTone(samples, 500, 0.5, 1500, 1540);
  AddTone(samples, 500, 0.5, 4000, 6000);
  const Loudness loudness(samples);
  CHECK_FALSE(loudness.Audible({0, 1000}));
  CHECK_FALSE(loudness.Audible({10'000, 30'000}));
  const Loudness::Range heard = loudness.Audible({0, 30'000}).value_or(Loudness::Range());
  CHECK(heard.start == 3900);
  CHECK(heard.end == 6100);
}

TEST_CASE("times come in pairs, and never go back") {
  // Words are 0 to 2, and times 4 to 7.
  const SpeechSettings settings{.token_count = 8, .end = 3, .first_time = 4, .never = {0}};
  const auto next = [&](std::vector<float> scores, const std::vector<int>& before) {
    return ChooseToken(scores, before, settings);
  };
  const std::vector<float> wordy = {9, 8, 0, 0, 4, 3, 2, 1};
  const std::vector<float> timely = {0, 0, 1, 0, 9, 8, 7, 6};
  CHECK(next(wordy, {}) == 4);
  CHECK(next(timely, {5}) == 2);
  CHECK(next(wordy, {5, 1}) == 1);
  CHECK(next(timely, {5, 1}) == 6);
  CHECK(next(wordy, {5, 1, 6}) == 6);
  CHECK(next({0, 2, 0, 0, 0, 1.5, 1.4, 1.4}, {4, 1}) == 5);
}

TEST_CASE("a C++ function is given samples, and a result gives the same") {
  const std::filesystem::path film =
      std::filesystem::temp_directory_path() / ("viva-" + std::to_string(getpid()) + ".nut");
  const absl::Cleanup remove = [&] { std::filesystem::remove(film); };
  // Each sample is a tenth of its time.
  const std::string make =
      "ffmpeg -v error -y -f lavfi -i color=s=16x16:r=1:d=4 -f lavfi -i aevalsrc=t/10:s=16000:d=4 "
      "-c:a pcm_f32le '" +
      film.string() + "'";
  REQUIRE(std::system(make.c_str()) == 0);  // NOLINT

  Database db = Database::Open({}).value();
  REQUIRE(db.Ingest("t", {film}).ok());
  const auto first = [](const Arguments& row) { return Value(row[0].As<Audio>().samples[0]); };
  REQUIRE(db.RegisterFunction("first_sample", {.version = "1",
                                               .parameters = {{"sound", Type::Audio()}},
                                               .returns = Type::Double(),
                                               .call = first})
              .ok());
  const Expr sound = Call("audio", {Col("frame"), 1});
  const Result result = db.Table("t")
                            .Where(Col("time") == 3)
                            .Select({sound, Call("first_sample", {sound})})
                            .Run()
                            .value();
  CHECK(result.Get(0, 1) == 0.25);

  AudioRef stretch = result.Get(0, 0).As<AudioRef>();
  const Audio heard = result.Listen({&stretch, 1}).value().at(0);
  CHECK(heard.samples.size() == Audio::kRate);
  CHECK(heard.samples[0] == 0.25);
  ++stretch.video_id;
  CHECK(result.Listen({&stretch, 1}).status().code() == kQueryError);
}

}  // namespace
}  // namespace viva
