#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "core/function.h"
#include "exec/budget.h"
#include "exec/eval/intermediates.h"
#include "video/frame_provider.h"
#include "video/sounds.h"

namespace viva {

// Some rows of a call, with nothing that ties them to a query, so that they can be sent to a
// worker. Pixels and sound are still references.
struct CallRows {
  CallRows Take(const Rows& rows) const;
  // For a function that looks back: the handle of the frame that it reads too.
  std::int64_t EarlierFrame(std::size_t row) const;

  std::size_t size = 0;
  std::vector<Column> arguments;
  std::optional<Column> edits;       // The crops and resizes to apply to each frame.
  std::vector<std::int64_t> frames;  // Handles. Empty unless the function reads pixels.
};

// What the calls of one plan node share. Thread-safe.
struct CallContext {
  const std::shared_ptr<const Catalog> catalog;
  const VideoSource video_source;
  const std::shared_ptr<QueryMetrics> metrics;
  const Measurements measurements;
  const std::shared_ptr<Budget> budget;  // Null if the query has none.
  const std::unique_ptr<FrameProvider> frames;
  Sounds sounds;
  const std::shared_ptr<Intermediates> intermediates;
  std::atomic<bool> cancelled = false;
  // A call reports when it starts and stops waiting for a service, so that its core can be reused.
  std::function<void(bool waits)> on_wait = [](bool) {};
};

// Runs one function on rows that the cache could not answer, within the budget, and counts the
// work. The evaluator does not know whether that happens here, on a cluster or in a dry run.
// Thread-safe.
class CallExecutor {
 public:
  // Receives the outcome of some rows as soon as it is known: a value for each, or one error for
  // all. `function_failed` is set only for the function's own error on a single row.
  using Sink = absl::FunctionRef<void(const Rows& rows, absl::StatusOr<Column> values,
                                      bool function_failed)>;

  // `name` is what the query calls the function. The calls are counted under it.
  CallExecutor(std::string name, std::shared_ptr<Function> function, CallContext& context)
      : name_(std::move(name)), function_(std::move(function)), context_(context) {}
  virtual ~CallExecutor() = default;

  // Whether Run must be given the decoded frames of its rows, unless they have intermediates.
  virtual bool needs_frames() const = 0;
  // Gives each row to the sink once.
  virtual void Run(const CallRows& rows, const Frames& frames, Sink sink) = 0;

 protected:
  // Returns the rows that the budget allows a call for, and gives the others to the sink.
  Rows Admit(Rows rows, Sink sink) const;
  void RecordLoad(double seconds) const;
  void RecordCalls(std::size_t rows, double seconds, const absl::StatusOr<Column>& results) const;
  void RecordEncoding(std::int64_t pictures, double seconds) const;

  const std::string name_;
  const std::shared_ptr<Function> function_;
  CallContext& context_;
};

// Calls the function on the calling thread, in batches of the size that it asks for.
class LocalExecutor : public CallExecutor {
 public:
  using CallExecutor::CallExecutor;

  // Loads the function, once. Run also calls this.
  absl::Status Prepare();
  bool needs_frames() const final { return true; }
  void Run(const CallRows& rows, const Frames& frames, Sink sink) final;

 protected:
  // Adds the rows' edited frames and their sound to `input`.
  virtual absl::Status ReadMedia(const CallRows& rows, const Frames& frames, CallInput& input);
  // The seconds to record for a batch that took `seconds` on the clock.
  virtual double SecondsOf(std::size_t /*rows*/, double seconds) const { return seconds; }
  // Runs the function's encoder on the edited frame. `seconds` gets the time without loading it.
  virtual absl::StatusOr<std::string> Encode(const FramePtr& frame, std::string_view edits,
                                             double& seconds);
  // If false, the function is given empty intermediates in place of those that are stored.
  virtual bool reads_intermediates() const { return true; }

 private:
  void RunBatch(const CallRows& rows, Rows batch, const Frames& frames, Sink sink);
  absl::StatusOr<CallInput> InputFor(const CallRows& rows, const Frames& frames);
  absl::StatusOr<std::vector<FramePtr>> ReadClip(const Value::List& clip);
  Frames Decode(const std::vector<FrameRef>& wanted);

  // These are in encoding.cc.
  absl::Status AddIntermediates(const CallRows& rows, const Frames& frames, CallInput& input);
  // Null if the frame cannot be decoded. Adds the time of encoding to `seconds`.
  absl::StatusOr<Intermediate> IntermediateOf(const FrameRef& frame, std::string_view edits,
                                              const Frames& frames, double& seconds);
  IntermediateKey KeyOf(const FrameRef& frame, std::string_view edits) const;

  std::once_flag prepare_once_;
  absl::Status prepared_;
  std::once_flag prepare_encoder_once_;
  absl::Status encoder_prepared_;
};

}  // namespace viva
