#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "core/values.h"
#include "engine/engine.h"
#include "receipts/evidence.h"
#include "sql/printer.h"
#include "store/chain.h"
#include "store/format.h"

namespace viva {
namespace {

using Document = nlohmann::ordered_json;

// The frames of one video, as "3,10-12".
std::string SampledIn(const Video& video, const std::set<std::int64_t>& handles) {
  std::string text;
  for (auto frame = handles.lower_bound(ToHandle({video.id, 0}));
       frame != handles.end() && FromHandle(*frame).video_id == video.id;) {
    const std::int64_t first = *frame;
    std::int64_t last = first;
    for (++frame; frame != handles.end() && *frame == last + 1; ++frame) ++last;
    absl::StrAppend(&text, text.empty() ? "" : ",", FromHandle(first).frame_number);
    if (last > first) absl::StrAppend(&text, "-", FromHandle(last).frame_number);
  }
  return text;
}

absl::StatusOr<Document> DescribeRows(const internal::ResultData& data) {
  Hasher hash;
  for (std::size_t row = 0; row < data.rows.size();) {
    ASSIGN_OR_RETURN(const RowSpool::Found found, data.rows.Find(row));
    HashRows(*found.batch, hash);
    row += found.batch->size;
  }
  Document names = Document::array();
  for (const Field& column : data.report.columns) names.push_back(column.name);
  return Document{{"columns", names}, {"rows", data.rows.size()}, {"sha256", hash.FinishHex()}};
}

absl::StatusOr<std::string> WriteReceipt(Session& session, const internal::ResultData& data) {
  const Catalog& catalog = *data.catalog;
  const auto& [calls, tables, scanned, sampled] = data.report.provenance.value();
  ASSIGN_OR_RETURN(const std::string sql, ToSql(data.asked.value()));
  ASSIGN_OR_RETURN(const std::optional<Chain::Version> version,
                   Chain(*session.store().file).Find(catalog.version));

  Document videos = Document::array();
  std::set<std::int64_t> segments = {0};  // Segment 0 has the results that are keyed by value.
  session.monitor().progress.total = std::ssize(scanned);
  for (const std::int64_t id : scanned) {
    const Video& video = *catalog.FindVideo(id);
    segments.insert(video.segment.id);
    ASSIGN_OR_RETURN(const std::string hash, HashVideo(video, session));
    videos.push_back({{"id", id}, {"source", video.source}, {"sha256", hash}});
    if (sampled) videos.back()["sampled"] = SampledIn(video, *sampled);
    ++session.monitor().progress.done;
  }
  Document functions = Document::array();
  for (const auto& [name, key] : calls) {
    ASSIGN_OR_RETURN(const StoredResults::Findings stored,
                     StoredResults(session, key, segments).Witness());
    functions.push_back({{"name", name},
                         {"version", key.version},
                         {"call", absl::BytesToHexString(key.digest)},
                         {"results", stored.count},
                         {"sha256", stored.hash}});
  }
  ASSIGN_OR_RETURN(const Document rows, DescribeRows(data));
  const Guarantee& guarantee = data.report.guarantee;
  const Document receipt = {
      {"viva_receipt", kReceiptFormat},
      {"query", sql},
      {"time_zone", data.zone.name()},
      {"catalog",
       {{"version", catalog.version},
        {"chain", absl::BytesToHexString(version ? version->hash : "")},
        {"fragment", catalog.last_fragment},
        {"format", kFormatVersion}}},
      {"videos", videos},
      {"functions", functions},
      {"hints", guarantee.hints},
      {"guarantee", {{"kind", guarantee.kind}, {"sentence", guarantee.sentence}}},
      {"result", rows}};
  std::string text = receipt.dump(2, ' ', false, Document::error_handler_t::replace);
  RETURN_IF_ERROR(NoteIssued(nlohmann::json::parse(text).dump(), session.store().results));
  return text;
}

}  // namespace

absl::StatusOr<std::string> Result::Receipt(const RunOptions& options) const {
  if (!data_->asked)
    return QueryError("only the result of a SELECT has a receipt, and no subscription's update");
  const std::shared_ptr<Engine> engine = data_->engine.lock();
  if (!engine) return StorageError("the database is closed");
  return engine->Run(options, WriteReceipt, *data_);
}

}  // namespace viva
