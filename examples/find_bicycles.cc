// When is a bicycle on screen? The demo's query, with no Python in the process.
//
//   find_bicycles VIDEO [DATABASE]
//
// The detector's package must be on disk; `make demo` puts it there.

#include <viva/viva.h>

#include <cstddef>
#include <iostream>
#include <string>

#include "absl/strings/str_format.h"

namespace {

absl::Status FindBicycles(const std::string& video, const std::string& database) {
  const auto log = [](viva::LogLevel, std::string_view message) { std::cerr << message << "\n"; };
  absl::StatusOr<viva::Database> db = viva::Database::Open(database, {.log = log});
  if (!db.ok()) return db.status();

  const absl::StatusOr<viva::IngestReport> report = db->Ingest("street", {video}, {.fps = 2});
  if (!report.ok()) return report.status();

  const viva::Expr objects = viva::Call("object_detection", {viva::Col("frame")});
  const absl::StatusOr<viva::Result> hits =
      db->Table("street").Where(objects == "bicycle").Select({"time_window"}).Run();
  if (!hits.ok()) return hits.status();

  for (std::size_t row = 0; row < hits->size(); ++row) {
    const viva::Window window = hits->Get(row, 0).As<viva::Window>();
    absl::PrintF("%.2f s to %.2f s\n", window.start, window.end);
  }
  auto calls = hits->stats().calls;
  absl::PrintF("%d model calls in %.1f s\n", calls["object_detection"], hits->stats().seconds);
  return absl::OkStatus();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: find_bicycles VIDEO [DATABASE]\n";
    return 2;
  }
  const absl::Status status = FindBicycles(argv[1], argc == 3 ? argv[2] : "");
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
