// Runs the files under tests/sql, each on a fresh database. Records stand between blank lines, and
// a line that starts with # is a comment:
//
//   statement ok     statement error           query                      plan
//   <SQL>            <SQL>                     <SQL>                      <SELECT>
//                    ----                      ----                       ----
//                    <part of the message>     <rows, as "a | b">         <EXPLAIN's nodes>
//
// - A query may end with another "----" and a line for each fact about its run: "number = 10" or
//   "number < 100" for a function's calls, likewise frames_decoded and bytes_loaded, and
//   "guarantee = exact".
// - "query unordered" sorts the rows before it compares them.
// - "without RULE" after the kind switches that rule off for the record. "with RULE" marks an
//   answer that depends on the rule.
// - $FOLDER in SQL stands for the folder of the videos.
//
// All videos have 10 frames a second, and each frame shows a number. Table t has a.mp4 (channel
// CNN, 0 to 19) and b.mp4 (BBC, 100 to 109). The record "ingest long" adds the table long, with
// c.mp4 (CNN, 0 to 999) and d.mp4 (BBC, 1000 to 1999). RegisterModels has the functions.

#include <unistd.h>
#include <viva/viva.h>

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "plan/rules/rule.h"

namespace viva {
namespace {

using Lines = std::vector<std::string>;

// The videos, in a temporary folder that all SQL files share.
class NumberedVideos {
 public:
  static const std::string& Folder() {
    static const NumberedVideos videos;
    return videos.folder_;
  }

  // The left half of a frame shows the number's low byte, and the right half its high byte.
  static int NumberIn(const Image& image) {
    return image.rgb.get()[0] + 256 * image.rgb.get()[3 * image.width - 1];
  }

 private:
  NumberedVideos() {
    std::filesystem::create_directory(folder_);
    Make("a.mp4", "192x96", 0, 20);
    Make("b.mp4", "192x96", 100, 10);
    Make("c.mp4", "32x16", 0, 1000);
    Make("d.mp4", "32x16", 1000, 1000);
  }
  ~NumberedVideos() { std::filesystem::remove_all(folder_); }

  void Make(std::string_view name, std::string_view size, int first, int frames) const {
    const std::string command =
        absl::StrCat("ffmpeg -v error -y -f lavfi -i color=r=10:s=", size,
                     " -vf \"format=yuv420p,setrange=pc,geq=cb=128:cr=128:lum='st(0,N+", first,
                     ");if(lt(X,W/2),mod(ld(0),256),floor(ld(0)/256))'\" -frames:v ", frames,
                     " -c:v libx264 -qp 0 -g 12 '", folder_, "/", name, "'");
    REQUIRE(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  }

  std::string folder_ = std::filesystem::canonical(std::filesystem::temp_directory_path()) /
                        absl::StrCat("viva-sql-", getpid());
};

// The scripted models. Each is a function of the number that a frame shows.
void RegisterModels(Database& db) {
  const auto add = [&](std::string_view name, const Type& type, Value (*model)(int)) {
    const auto call = [model](const Arguments& row) {
      return model(NumberedVideos::NumberIn(row[0].As<Image>()));
    };
    REQUIRE(db.RegisterFunction(
                  name, {.version = "1", .parameters = {{"frame"}}, .returns = type, .call = call})
                .ok());
  };
  add("number", Type::BigInt(), [](int n) { return Value(n); });
  add("hundreds", Type::BigInt(), [](int n) { return Value(n / 100); });
  add("seen", Type::Detections(), [](int n) {
    const Box box{0, 0.25, 0.5, 1};
    std::vector<Detection> found;
    if (n >= 3 && n < 8) found.push_back({"bus", 0.9, box});
    if (n >= 6 && n < 12) found.push_back({"car", 0.6, box});
    if (n >= 15 && n < 103) found.push_back({"bus", 0.7, box});
    return n == 109 ? Value() : Value(found);
  });
  // In each 100 frames, a car drives to the right for 20. Its centre is at 0.1 + 0.04 n.
  add("driving", Type::Detections(), [](int n) {
    const double left = 0.04 * (n % 100);
    return n % 100 < 20 ? Value(Value::List{Detection{"car", 0.9, {left, 0.4, left + 0.2, 0.6}}})
                        : Value(Value::List());
  });
  // The similarity of two frames is the cosine of a tenth of the difference of their numbers.
  add("embedding", Type::Vector(), [](int n) {
    const float angle = static_cast<float>(n) / 10;
    return Value(Value::Vector{std::cos(angle), std::sin(angle)});
  });
}

std::string CellText(const Value& value) {
  if (value.Is<bool>()) return value.As<bool>() ? "True" : "False";
  if (value.Is<double>()) return Value(std::round(value.As<double>() * 1e9) / 1e9).ToString();
  if (value.Is<Window>()) {
    const auto& [video, start, end] = value.As<Window>();
    return absl::StrCat(video, " ", start, "-", end);
  }
  if (value.Is<Detection>())
    return absl::StrCat(value.As<Detection>().label, ":", value.As<Detection>().score);
  if (!value.Is<Value::List>()) return value.ToString();
  Lines elements;
  for (const Value& element : value.As<Value::List>()) elements.push_back(CellText(element));
  return absl::StrCat("[", absl::StrJoin(elements, ", "), "]");
}

Lines RowTexts(const Result& result) {
  Lines rows;
  for (std::size_t row = 0; row < result.size(); ++row) {
    Lines cells;
    for (std::size_t column = 0; column < result.columns().size(); ++column)
      cells.push_back(CellText(result.Get(row, column)));
    rows.push_back(
        absl::StrReplaceAll(absl::StrJoin(cells, " | "), {{NumberedVideos::Folder() + "/", ""}}));
  }
  return rows;
}

// The lines of EXPLAIN that name plan nodes and proxies, without forecasts, which depend on timing.
Lines PlanTexts(const Result& explained) {
  Lines nodes;
  for (std::size_t row = 1; row < explained.size(); ++row) {
    const std::string line = explained.Get(row, 0).ToString();
    if (line.starts_with("The forecast")) continue;
    if (absl::ascii_isupper(absl::StripLeadingAsciiWhitespace(line).front())) nodes.push_back(line);
    // Every search has the sizes of the packets as a proxy.
    if (absl::StrContains(line, "- proxy ") && !absl::StrContains(line, "packet sizes"))
      nodes.push_back(line.substr(0, line.find(':')));
  }
  return nodes;
}

void CheckFact(const std::string& fact, const Result& result) {
  INFO(fact);
  const Lines words = absl::StrSplit(fact, ' ');
  REQUIRE(words.size() == 3);
  if (words[0] == "guarantee") {
    CHECK(result.guarantee().kind == words[2]);
    return;
  }
  std::map<std::string, std::int64_t> counts = result.stats().calls;
  counts["frames_decoded"] = result.stats().frames_decoded;
  counts["bytes_loaded"] = result.stats().bytes_loaded;
  const std::int64_t count = counts[words[0]];
  const std::int64_t expected = std::stoll(words[2]);
  INFO("The count is " << count);
  CHECK(((words[1] == "=" && count == expected) || (words[1] == "<" && count < expected) ||
         (words[1] == ">" && count > expected)));
}

struct SqlRecord {
  explicit SqlRecord(std::string_view text) {
    for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
      if (line == "----") {
        sections.emplace_back();
      } else if (header.empty() && !line.starts_with('#')) {
        header = absl::StrSplit(line, ' ');
      } else if (!line.starts_with('#')) {
        sections.back().emplace_back(line);
      }
    }
    sections.resize(3);
  }

  bool Has(std::string_view word) const { return std::ranges::count(header, word) > 0; }

  std::string WordAfter(std::string_view word) const {
    const auto found = std::ranges::find(header, word);
    return found == header.end() ? "" : header.at(found - header.begin() + 1);
  }

  Lines header;
  std::vector<Lines> sections{1};  // The SQL, what it should give, and the facts about its run.
};

// Runs one file. If `disabled_rule` is not empty, that rule is off throughout, and only the answers
// are checked, since plans and counts are meant to differ.
class SqlFileRunner {
 public:
  explicit SqlFileRunner(std::string_view disabled_rule) : disabled_rule_(disabled_rule) {
    RegisterModels(db_);
    Ingest("t", "a.mp4", "b.mp4");
  }
  SqlFileRunner(const SqlFileRunner&) = delete;
  SqlFileRunner& operator=(const SqlFileRunner&) = delete;
  ~SqlFileRunner() { unsetenv("VIVA_DISABLED_RULES"); }

  void Run(const std::filesystem::path& file) {
    std::ostringstream text;
    text << std::ifstream(file).rdbuf();
    std::ptrdiff_t line = 1;
    for (const std::string_view record : absl::StrSplit(text.view(), "\n\n")) {
      INFO(file.string() << ":" << line << "\n" << record);
      Run(SqlRecord(record));
      line += std::ranges::count(record, '\n') + 2;
    }
  }

 private:
  void Ingest(std::string_view table, std::string_view cnn, std::string_view bbc) {
    for (const auto& [file, channel] : {std::pair(cnn, "CNN"), std::pair(bbc, "BBC")}) {
      const std::string path = absl::StrCat(NumberedVideos::Folder(), "/", file);
      REQUIRE(db_.Ingest(table, {path}, {.metadata = {{"channel", channel}}})->added.size() == 1);
    }
  }

  void Run(const SqlRecord& record) {
    if (record.header.empty()) return;
    const std::string& kind = record.header[0];
    if (kind == "ingest") return Ingest(record.WordAfter("ingest"), "c.mp4", "d.mp4");
    REQUIRE((kind == "statement" || kind == "query" || kind == "plan"));
    if (!disabled_rule_.empty() && (kind == "plan" || record.WordAfter("with") == disabled_rule_))
      return;
    setenv("VIVA_DISABLED_RULES", (disabled_rule_ + "," + record.WordAfter("without")).c_str(), 1);
    const std::string sql = absl::StrReplaceAll(absl::StrJoin(record.sections[0], "\n"),
                                                {{"$FOLDER", NumberedVideos::Folder()}});
    const absl::StatusOr<Result> result = db_.Sql(kind == "plan" ? "EXPLAIN " + sql : sql);
    const std::string message(result.status().message());
    const std::string expected = absl::StrJoin(record.sections[1], "\n");
    INFO(message);
    CHECK(result.status().code() == (record.Has("error") ? kQueryError : absl::StatusCode::kOk));
    if (record.Has("error")) {
      REQUIRE(!expected.empty());
      CHECK_THAT(message, Catch::Matchers::ContainsSubstring(expected));
    } else if (result.ok() && kind != "statement") {
      Lines actual = kind == "plan" ? PlanTexts(*result) : RowTexts(*result);
      if (record.Has("unordered")) std::ranges::sort(actual);
      CHECK(absl::StrJoin(actual, "\n") == expected);
      if (!disabled_rule_.empty()) return;
      for (const std::string& fact : record.sections[2]) CheckFact(fact, *result);
    }
  }

  const std::string disabled_rule_;
  Database db_ = Database::Open({}, {.threads = 2}).value();
};

// Each file is a section, so `viva_tests "SQL files give their answers" -c rules/hints` runs one.
void RunSqlFiles(std::string_view disabled_rule) {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(VIVA_SQL_TESTS)) {
    if (entry.path().extension() == ".test") files.push_back(entry.path());
  }
  REQUIRE(!files.empty());
  std::ranges::sort(files);
  for (const std::filesystem::path& file : files) {
    DYNAMIC_SECTION(file.lexically_relative(VIVA_SQL_TESTS).replace_extension().string()) {
      SqlFileRunner(disabled_rule).Run(file);
    }
  }
}

TEST_CASE("SQL files give their answers", "[sql]") { RunSqlFiles(""); }

TEST_CASE("SQL files give the same answers without each optional rule", "[sql]") {
  Lines optional_rules = {"cached_proxies"};  // The optimizer adds this rule to the planner's.
  for (const Rule& rule : BuiltinRules()) {
    if (rule.is_optional) optional_rules.emplace_back(rule.name);
  }
  for (const std::string& rule : optional_rules) {
    DYNAMIC_SECTION("without " << rule) { RunSqlFiles(rule); }
  }
}

TEST_CASE("Each rule has a SQL file", "[sql]") {
  for (const Rule& rule : BuiltinRules()) {
    const std::string file = absl::StrCat(VIVA_SQL_TESTS, "/rules/", rule.name, ".test");
    INFO(file);
    CHECK(std::filesystem::exists(file));
  }
}

}  // namespace
}  // namespace viva
