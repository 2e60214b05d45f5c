#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "core/digest.h"
#include "exec/call_rows.h"
#include "exec/evaluation.h"

namespace viva {

// What is known of one call over the rows of one batch: the only way from a call to its value. It
// asks the cache first, and the function only for what is missing. Thread-safe, as long as threads
// ask about different rows.
class KnownColumn {
 public:
  KnownColumn(Evaluation& evaluation, const Term& call, const Batch& input);

  // No argument may be NULL but a constant. `frames` must hold those of `rows` if effort is kAll.
  Outcome Get(const Term& call, std::span<const Column> args, const Rows& rows, Effort effort,
              const Frames& frames);

  // If the call is by block and the row has been found to lack its value: a number for that block.
  std::optional<std::int64_t> AwaitedBlock(std::uint32_t row);
  // Whether it has been found to have a value, or an error, for each of the rows.
  bool Settles(const Rows& rows);

 private:
  // Where a row's value is: in pieces_, or in failures_.
  struct Place {
    static constexpr std::int32_t kUnasked = -1;
    static constexpr std::int32_t kMissing = -2;
    static constexpr std::int32_t kFailed = -3;
    static constexpr std::int32_t kForgiven = -4;  // It failed, and is NULL in this query.

    std::int32_t piece = kUnasked;
    std::uint32_t index = 0;
  };
  struct LoadedChunk {
    Chunk chunk;
    Place first;  // Of its values, or of why it could not be read.
  };
  struct Request;  // The arguments of Get.
  using Identity = std::pair<std::int64_t, std::int64_t>;

  // Each edit of a row becomes a further row, past those of the batch.
  Outcome GetForEachEdit(const Request& request, Effort effort);
  Outcome GetOnce(const Request& request, Effort effort);

  // Of the row's own frame, or 0.
  std::int64_t HandleOf(std::uint32_t row) const;
  // Where the row's result is stored: at its frame or, for a call on sound or clips alone or by
  // value, by those.
  FrameRef FrameOf(std::uint32_t row) const;
  std::pair<std::int64_t, std::uint32_t> ChunkOf(const FrameRef& frame) const;
  // What decides a row's value: its frame, if the call reads pixels, and its other arguments.
  Identity IdentityOf(const Term& call, std::uint32_t row) const;

  // These require the mutex.
  // The values of all rows, if the rows are just those of some chunks, as in a warm scan.
  std::optional<Column> LoadWhole(const Term& call);
  void LookUp(const Request& request);
  void Identify(const Request& request, std::size_t place, Hasher& hasher);
  const LoadedChunk& Load(const FrameRef& frame);
  Place Keep(absl::StatusOr<Column> values);
  Outcome Gather(const Rows& rows) const;
  void Save(const Rows& rows);
  void ReportDamageIn(const Request& request);

  // These take it when they need it. `places` are positions in the request's rows.
  void Compute(const Request& request, const Rows& places);
  void ComputeBlock(const Request& request, std::uint32_t place);
  CallRows RowsFor(const Request& request, const Rows& places) const;
  void Invoke(const Request& request, Rows places);
  absl::StatusOr<CallInput> InputOf(const Request& request, const Rows& places);
  void Send(const Request& request, const Rows& places);
  // Says where the function failed.
  absl::Status Blame(const Request& request, std::uint32_t place, const absl::Status& cause) const;
  void Fail(const Request& request, std::uint32_t place, const absl::Status& cause);
  void Learn(const Request& request, const Rows& places, absl::StatusOr<Column> values);

  Evaluation& evaluation_;
  Evaluation::Call& call_;
  const Column* row_frames_ = nullptr;
  const Column* frames_ = nullptr;  // The same, if results are stored by them.
  bool has_varying_arguments_;
  bool by_block_;
  std::size_t size_;

  mutable std::recursive_mutex mutex_;
  std::optional<Column> whole_;
  std::vector<Place> places_;         // By row, failing that.
  std::vector<std::int64_t> hashes_;  // By row, if arguments vary.
  std::vector<FrameRef> own_places_;  // By row, unless results are stored by its frame.
  Rows parents_;                      // Of the further rows.
  absl::flat_hash_map<std::pair<std::uint32_t, std::string>, std::uint32_t> row_of_edit_;
  std::vector<Column> pieces_;
  std::vector<absl::Status> failures_;
  absl::node_hash_map<std::pair<std::int64_t, std::uint32_t>, LoadedChunk> chunks_;
  absl::flat_hash_map<Identity, Place> computed_;
};

}  // namespace viva
