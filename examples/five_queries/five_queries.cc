// The five kinds of query, with the builder alone, and a clip of what the first one finds.
//
//   five_queries VIDEO CLIP.mp4
//
// The models must be on disk: `viva models pull object_detection embedding` puts them there.

#include <viva/viva.h>

#include <cstddef>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

namespace {

using viva::Call;
using viva::Col;

void Print(const std::string& title, const viva::Result& result) {
  std::cout << title << "\n";
  for (std::size_t row = 0; row < result.size(); ++row) {
    for (std::size_t column = 0; column < result.columns().size(); ++column)
      std::cout << "  " << result.Get(row, column).ToString();
    std::cout << "\n";
  }
}

absl::Status WriteReel(const viva::Result& hits, const std::string& file) {
  std::vector<viva::Window> windows;
  for (std::size_t row = 0; row < hits.size(); ++row)
    windows.push_back(hits.Get(row, 0).As<viva::Window>());
  return viva::Footage(hits).WriteClip(windows, file, {.query_boxes = true});
}

absl::Status Ask(const std::string& video, const std::string& clip) {
  absl::StatusOr<viva::Database> db = viva::Database::Open();
  if (!db.ok()) return db.status();
  const absl::StatusOr<viva::IngestReport> report = db->Ingest("street", {video}, {.fps = 2});
  if (!report.ok()) return report.status();
  absl::Status status =
      db->AddColumn("street", "objects", Call("object_detection", {Col("frame")}));
  if (!status.ok()) return status;

  const viva::Relation street = db->Table("street");
  const viva::Relation bicycles = street.Where(Col("objects") == "bicycle");
  const viva::Relation wanted = db->From(viva::Query::Values(
      {{"bicycle", "count it"}, {"giraffe", "call the zoo"}}, {"label", "action"}));
  const viva::Window opening{report->added.at(0), 0, 0.1};
  const std::vector<std::pair<std::string, viva::Relation>> queries = {
      {"Selection", bicycles.Select({"time_window"})},
      {"Aggregation", bicycles.Select({Call("sum", {Col("duration")})})},
      {"Limit", bicycles.Select({"time"}).OrderBy({"time"}).Limit(1)},
      {"Similarity", street.Nearest(opening, 1).Select({"time"})},
      {"Join", street.Join(wanted, Col("objects") == Col("label")).Select({"time", "action"})},
  };
  for (const auto& [title, query] : queries) {
    const absl::StatusOr<viva::Result> result = query.Run();
    if (!result.ok()) return result.status();
    Print(title, *result);
    if (title == "Selection" && result->size() > 0) status = WriteReel(*result, clip);
  }
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: five_queries VIDEO CLIP.mp4\n";
    return 2;
  }
  const absl::Status status = Ask(argv[1], argv[2]);
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
