// The library as a C++ program sees it, on real video.

#include <unistd.h>
#include <viva/viva.h>

#include <atomic>
#include <catch2/catch_test_macros.hpp>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <latch>
#include <stdexcept>
#include <thread>

namespace viva {
namespace {

constexpr int kFrames = 100;

// A database whose table t has 100 grey frames at 10 a second, each brighter than the one before.
struct Fixture {
  Fixture() {
    std::ofstream file(video, std::ios::binary);
    file << "YUV4MPEG2 W32 H16 F10:1 Cmono XCOLORRANGE=FULL\n";
    for (int i = 0; i < kFrames; ++i) file << "FRAME\n" << std::string(512, static_cast<char>(i));
    file.close();
    REQUIRE(db.Ingest("t", {video}, {.metadata = {{"site", "north"}}})->added ==
            std::vector{video});
    Define("grey", [](const Arguments& row) { return Value(*row[0].As<Image>().rgb); });
  }
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;
  ~Fixture() { std::filesystem::remove(video); }

  void Define(std::string_view name, decltype(FunctionDefinition::call) call) {
    const FunctionDefinition function{.version = "1",
                                      .parameters = {{"frame"}},
                                      .returns = Type::BigInt(),
                                      .call = std::move(call)};
    REQUIRE(db.RegisterFunction(name, function).ok());
  }

  std::string video =
      std::filesystem::temp_directory_path() / ("viva " + std::to_string(getpid()) + ".y4m");
  Database db = Database::Open({}, {.threads = 2}).value();
};

TEST_CASE_METHOD(Fixture, "The shorthands are built as in SQL") {
  const Expr labels = Lit(Value::List{"car", "bus", "car"});
  const Result result = db.Table("t")
                            .Select({CountOf(labels, "car"), Only(labels, Value::List{"bus"}),
                                     SamePlate("ab-10", "A81O"), Color(Col("frame"))})
                            .Limit(1)
                            .Run()
                            .value();
  CHECK(result.Get(0, 0) == Value(2));
  CHECK(result.Get(0, 1) == Value(Value::List{"bus"}));
  CHECK(result.Get(0, 2) == Value(true));
  CHECK(result.Get(0, 3) == Value("black"));
  CHECK(db.Table("t").Select({PlateVote("AB12")}).Run()->Get(0, 0) == Value("AB12"));
}

TEST_CASE_METHOD(Fixture, "A hint spares calls, and the guarantee says so") {
  const Expr bright = Call("grey", {Col("frame")}) >= 90;
  REQUIRE(
      db.CreateHint("t", "late", Hint::Superset(Col("time") >= 9, bright).Within(0.5).Explicit())
          .ok());
  const Relation query = db.Table("t").Where(bright).Select({"time_window"}).UsingHint("late");
  CHECK(query.Explain()->Get(0, 2) == Value(15));
  const Result result = query.Run().value();
  CHECK(result.Get(0, 0) == Window{video, 9, 10});
  CHECK(result.stats().calls.at("grey") == 15);
  CHECK(result.guarantee().hints == std::vector<std::string>{"late"});
  CHECK(db.CheckHint("late")->Get(0, 3) == Value(0));
  CHECK(query.ExplainSample(4)->size() == 4);
}

TEST_CASE_METHOD(Fixture, "Every kind of search and sample gives what it guarantees") {
  REQUIRE(db.AddColumn("t", "b", Call("grey", {Col("frame")}) % 50 < 20).ok());
  const Relation rows = db.Table("t").Where(Col("b"));
  const Result counted =
      rows.Select({Call("count")}).With({.budget_calls = 30, .seed = 1}).Run().value();
  CHECK(counted.guarantee().kind == "best-effort");
  CHECK(counted.Get(0, 1).As<double>() <= 40);
  CHECK(counted.Get(0, 2).As<double>() >= 40);
  CHECK(rows.Select({"video"}).Distinct().Run()->size() == 1);
  CHECK(rows.Select({"time_window"}).Limit(1).Run()->size() == 1);
  CHECK(db.Sql("SELECT time_window(min_duration => 1) FROM t WHERE b")->size() == 2);
  CHECK(rows.With({.recall = 0.9, .seed = 1}).Run()->size() >= 36);
  CHECK(rows.With({.recall = 0.9, .precision = 0.9}).Run()->size() >= 36);
  REQUIRE(db.CreateHint("t", "steady", Hint::Stable(Col("b"), 2)).ok());
  CHECK(rows.ExplainAnalyze()->Get(0, 6) == Value(40));
  CHECK(db.SuggestHints("t").ok());
  CHECK(
      db.Sql("SELECT count(*) FROM t WHERE motion(frame) + scene_change(frame) >= 0")->Get(0, 0) ==
      Value(kFrames));
}

TEST_CASE_METHOD(Fixture, "A built query gives what its SQL gives, and the second time for free") {
  REQUIRE(db.AddColumn("t", "g", Call("grey", {Col("frame")})).ok());
  const Relation query = db.Table("t")
                             .Where(Col("g") % 20 < 5 && Col("site").In({"north", "south"}))
                             .Select({"time_window", Call("max", {Col("g")}).As("brightest")})
                             .OrderBy({Col("brightest").Desc()})
                             .Limit(2);
  const Result built = query.Run().value();
  const Result parsed = db.Sql(query.ToSql().value()).value();
  for (const Result& result : {built, parsed}) {
    REQUIRE(result.size() == 2);
    CHECK(result.columns() ==
          std::vector<Field>{{"time_window", Type::Window()}, {"brightest", Type::BigInt()}});
    CHECK(result.Get(0, 0) == Window{video, 8.0, 8.5});
    CHECK(result.Get(1, 1) == 64);
  }
  CHECK(built.stats().calls.at("grey") == kFrames);
  CHECK(parsed.stats().calls.empty());
  CHECK(parsed.stats().frames_decoded == 0);
}

TEST_CASE_METHOD(Fixture, "The builder has CASE, lambdas, OVER and UNION ALL") {
  const Expr n = Col("frame_number");
  const Relation first = db.Table("t").Where(n < 3).Select(
      {Call("sum", {n}).Filter(n != 1).Over({.order_by = {"time"}, .rows = true, .from = -1}),
       Case({{n == 0, "none"}}, n.Cast("TEXT")),
       Struct({{"more", Call("list_transform", {Value::List{1, 2}, Lambda("x", Col("x") + n)})}})});
  const Relation both = first.UnionAll(first.Limit(1));
  for (const Result& result : {both.Run().value(), db.Sql(both.ToSql().value()).value()}) {
    REQUIRE(result.size() == 4);
    CHECK(result.Get(2, 0) == 2);
    CHECK(result.Get(2, 1) == "2");
    CHECK(result.Get(2, 2).ToString() == "{'more': [3, 4]}");
    CHECK(result.Get(3, 1) == "none");
  }
}

TEST_CASE_METHOD(Fixture, "A batched function returns detections") {
  const auto detect = [](const std::vector<Arguments>& rows) {
    std::vector<Value> found;
    for (const Arguments& row : rows) {
      found.emplace_back(
          std::vector<Detection>{{row[1].As<std::string>(), *row[0].As<Image>().rgb / 100.0}});
    }
    return found;
  };
  REQUIRE(db.RegisterFunction(
                "detect", {.version = "1",
                           .parameters = {{"frame", Type::Image()}, {"label", Type::Text(), "cat"}},
                           .returns = Type::Detections(),
                           .call_batch = detect,
                           .thread_safe = true})
              .ok());
  const Result result =
      db.Sql("SELECT detect(frame), frame FROM t WHERE detect(frame)[1].score = ?", {0.7}).value();
  REQUIRE(result.size() == 1);
  CHECK(result.Get(0, 0) == std::vector<Detection>{{"cat", 0.7}});
  const FrameRef frame = result.Get(0, 1).As<FrameRef>();
  CHECK(*result.Decode({&frame, 1}).value()[0].value().rgb == 70);
}

TEST_CASE_METHOD(Fixture, "Frames come back in the order asked for, unless that is stopped") {
  const Result result = db.Sql("SELECT frame FROM t ORDER BY frame_number * 37 % 100").value();
  std::vector<FrameRef> frames;
  for (int i = 0; i < 2 * kFrames; ++i) frames.push_back(result.Get(i / 2, 0).As<FrameRef>());
  const auto images = result.Decode(frames).value();
  for (std::size_t i = 0; i < frames.size(); ++i)
    CHECK(*images[i].value().rgb == frames[i].frame_number);
  const std::stop_source stop;
  stop.request_stop();
  CHECK(result.Decode(frames, {.stop_token = stop.get_token()}).status().code() == kStopped);
}

TEST_CASE_METHOD(Fixture, "A frame finds those most like it, exactly and by an index") {
  const auto angle = [](const Arguments& row) {
    const float turn = static_cast<float>(*row[0].As<Image>().rgb) / 50;
    return Value(Value::Vector{std::cos(turn), std::sin(turn)});
  };
  REQUIRE(
      db.RegisterFunction(
            "embedding",
            {.version = "1", .parameters = {{"frame"}}, .returns = Type::Vector(), .call = angle})
          .ok());
  CHECK(db.Table("t")
            .Where(Col("time") < 3)
            .Materialize({Call("embedding", {Col("frame")})})
            ->Get(0, 0) == Value(30));
  const Value example = db.Sql("SELECT frame FROM t WHERE frame_number = 40")->Get(0, 0);
  const Relation query =
      db.Table("t").Nearest(example, 2).Where(Col("frame_number") >= 40).Select({"frame_number"});
  const auto search = [&] {
    const Result result = query.Run().value();
    REQUIRE(result.size() == 2);
    CHECK(result.Get(0, 0) == Value(40));
    CHECK(result.Get(1, 0) == Value(41));
    return result.guarantee().kind;
  };
  CHECK(search() == "exact");
  CHECK(db.CreateIndex("t", "i", "frame")->stats().calls.at("embedding") == 10);
  CHECK(search() == "approximate");
}

TEST_CASE_METHOD(Fixture, "An exception in a function becomes an error that names the frame") {
  Define("fragile", [](const Arguments& row) {
    if (*row[0].As<Image>().rgb == 42) throw std::runtime_error("too bright");
    return Value(1);
  });
  const absl::Status status = db.Sql("SELECT fragile(frame) FROM t").status();
  CHECK(status.code() == kFunctionError);
  CHECK(status.message() == "fragile failed on frame 42 of " + video + ": too bright");
}

TEST_CASE_METHOD(Fixture,
                 "A query reports its events as it runs, and their frames can be decoded") {
  std::atomic<bool> has_event = false;
  const auto late = [&](const Arguments& row) {
    const int grey = *row[0].As<Image>().rgb;
    // The deadline keeps a query that reports nothing from hanging the test.
    for (int waits = 0; grey == kFrames - 1 && !has_event && waits < 3000; ++waits)
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return Value(grey);
  };
  // The call that waits must share neither a lock nor a batch with those of the earlier frames.
  const FunctionDefinition function{.version = "1",
                                    .parameters = {{"frame"}},
                                    .returns = Type::BigInt(),
                                    .call = late,
                                    .cost = 1,
                                    .thread_safe = true};
  REQUIRE(db.RegisterFunction("late", function).ok());
  Progress first;
  const auto on_progress = [&](const Progress& progress) {
    if (!progress.events.empty() && !has_event.exchange(true)) first = progress;
  };
  const char* sql = "SELECT time_window FROM t WHERE late(frame) BETWEEN 2 AND 5";
  CHECK(db.Sql(sql, {}, {.on_progress = on_progress})->size() == 1);
  REQUIRE(first.event_count == 1);
  const FrameRef frame = Footage(*first.footage).FirstFrameOf(first.events[0].window).value();
  const std::optional<Image> image = first.footage->Decode({&frame, 1})->front();
  CHECK((image && *image->rgb == 2));
}

TEST_CASE_METHOD(Fixture, "A stop returns while a call is still running, and all work is kept") {
  std::stop_source stop;
  std::latch returned(1);
  std::atomic<int> calls = 0;
  Define("stuck", [&](const Arguments&) {
    if (++calls == 10) {
      stop.request_stop();
      returned.wait();
    }
    return Value(1);
  });
  int reports_elsewhere = 0;
  const auto on_progress = [&, caller = std::this_thread::get_id()](const Progress& progress) {
    reports_elsewhere += std::this_thread::get_id() != caller || progress.total != kFrames;
  };
  const char* sql = "SELECT sum(stuck(frame)) FROM t";
  CHECK(db.Sql(sql, {}, {stop.get_token(), on_progress}).status().code() == kStopped);
  CHECK(calls == 10);
  CHECK(reports_elsewhere == 0);
  returned.count_down();

  const Result rest = db.Sql(sql).value();
  CHECK(rest.Get(0, 0) == kFrames);
  CHECK(rest.stats().cached.at("stuck") >= 9);
}

TEST_CASE_METHOD(Fixture, "Few rows are shared between the cores, unless the calls take turns") {
  for (const bool is_thread_safe : {true, false}) {
    std::atomic<int> batches = 0;
    const auto zeros = [&](const std::vector<Arguments>& rows) {
      ++batches;
      return std::vector<Value>(rows.size(), 0);
    };
    REQUIRE(db.RegisterFunction("zero", {.version = std::to_string(is_thread_safe),
                                         .parameters = {{"frame"}},
                                         .returns = Type::BigInt(),
                                         .call_batch = zeros,
                                         .thread_safe = is_thread_safe})
                .ok());
    REQUIRE(db.Sql("SELECT zero(frame) FROM t WHERE frame_number < 10")->size() == 10);
    CHECK((batches > 1) == is_thread_safe);
  }
}

TEST_CASE_METHOD(Fixture, "Threads query, fail, stop early and change the catalog side by side") {
  constexpr int kRounds = 20;
  REQUIRE(db.RegisterFunction("plus", {.version = "1",
                                       .parameters = {{"frame"}, {"k"}},
                                       .returns = Type::BigInt(),
                                       .call =
                                           [](const Arguments& row) {
                                             return Value(*row[0].As<Image>().rgb +
                                                          row[1].As<std::int64_t>());
                                           },
                                       .thread_safe = true})
              .ok());
  std::atomic<int> right = 0;
  const auto ask = [&](int thread) {
    for (int k = 0; k < kRounds; ++k) {
      const auto first = [&](const char* sql) { return db.Sql(sql, {k}).value().Get(0, 0); };
      right +=
          first("SELECT sum(plus(frame, $1)) FROM t WHERE grey(frame) >= 0") == 4950 + kFrames * k;
      right += first("SELECT frame_number FROM t WHERE plus(frame, -$1) = 40 LIMIT 1") == 40 + k;
      right += !db.Sql("SELECT ln(60 - plus(frame, ? + 30)) FROM t", {k}).ok();
      right += db.AddColumn("t", "c" + std::to_string(thread * kRounds + k), Col("time")).ok();
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 3; ++thread) threads.emplace_back(ask, thread);
  }
  CHECK(right == 3 * kRounds * 4);
}

TEST_CASE_METHOD(Fixture, "A relation that outlives its database fails, and a result does not") {
  const Relation query = db.Videos("t").Select({"frames"});
  const Result result = query.Run().value();
  db = Database::Open().value();
  CHECK(query.Run().status().code() == kStorageError);
  CHECK(result.Get(0, 0) == kFrames);
}

TEST_CASE("A model that is not on disk is an error without a fetcher") {
  const absl::Status status = Database::Open()->CreateModel("m", "hf://nobody/nothing");
  CHECK(status.code() == kFunctionError);
  CHECK(status.message().find("viva models pull nobody/nothing") != std::string_view::npos);
}

TEST_CASE_METHOD(Fixture, "Tables are made, joined and changed") {
  const Query wanted =
      Query::Values({{7, "dim"}, {90, "bright"}, {200, "none"}}, {"level", "name"});
  REQUIRE(db.From(wanted).CreateTable("made").value() == 3);
  ArrowArrayStream stream;
  db.Table("made").Run()->ToArrow(&stream);
  REQUIRE(db.ImportTable("wanted", &stream).ok());
  CHECK(stream.release == nullptr);

  const Expr grey = Call("grey", {Col("frame")});
  const Relation found = db.Table("t")
                             .Join(db.Table("wanted").As("w"), grey == Col("w", "level"))
                             .Select({"name", "time"});
  const Result result = found.Run().value();
  REQUIRE(result.size() == 2);
  CHECK(result.Get(1, 0) == Value("bright"));
  CHECK(result.Get(1, 1) == Value(9.0));

  const Expr seen = Exists(Query::Table("t").Where(grey == Col("level")));
  CHECK(db.Table("wanted").Where(!seen).Delete().value() == 1);
  CHECK(db.Table("wanted").Where(Col("level") > 50).Update({{"level", Col("level") + 1}}).value() ==
        1);
  CHECK(found.Run()->Get(1, 1) == Value(9.1));
}

TEST_CASE_METHOD(Fixture, "A local time is read in the database's zone") {
  REQUIRE(db.SetTimeZone("Asia/Tokyo").ok());
  const LocalTime nine{absl::CivilSecond(1970, 1, 1, 9)};
  REQUIRE(db.Table("t").Update({{"recorded_at", Lit(nine) + Interval{.days = 1}}}).ok());
  const Result result = db.Videos("t").Select({"timestamp"}).Run().value();
  CHECK(result.Get(0, 0) == Value(absl::FromUnixSeconds(86'400)));
  CHECK(result.Get(0, 0).ToString(result.time_zone()) == "1970-01-02 09:00:00+09");
}

}  // namespace
}  // namespace viva
