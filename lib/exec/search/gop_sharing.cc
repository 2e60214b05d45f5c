#include "exec/search/gop_sharing.h"

#include <algorithm>

#include "core/values.h"
#include "exec/environment.h"
#include "exec/search/row_costs.h"

namespace viva {
namespace {

// With what a proxy may cost, a sample then takes at most a tenth longer than a full scan.
constexpr double kMostWastedShare = 0.04;
// Less waste than this is not worth a single call more.
constexpr double kNegligibleWaste = 0.05;
// Calls are what users count, so even the quickest is taken to be worth this many seconds.
constexpr double kLeastSecondsPerTest = 0.001;
// A test along a run, or a round over very few GOPs, should outweigh its decoding so many times.
constexpr double kTestsOverDecoding = 4;

}  // namespace

GopSharing::GopSharing(const ScanParts& parts, ExprList calls)
    : calls_(std::move(calls)), table_(parts.table), context_(parts.context) {}

absl::Status GopSharing::Begin(std::span<const std::int64_t> frames, std::vector<bool> is_open) {
  frames_ = frames;
  is_open_ = std::move(is_open);
  const auto is_service = [](const ExprPtr& call) {
    return call->function->signature().service.has_value();
  };
  if (context_.budget || std::ranges::any_of(calls_, is_service) ||
      std::ranges::none_of(calls_, &BoundExpr::reads_pixels) ||
      std::ranges::count(is_open_, true) == 0)
    return absl::OkStatus();

  for (std::uint32_t row = 0; row < frames.size();) {
    RETURN_IF_ERROR(context_.Poll());
    const Video& video = *context_.catalog()->FindVideo(FromHandle(frames[row]).video_id);
    const double seconds = GuessedSecondsPerFrame(video);
    // Whoever tests a row reports an index that cannot be read.
    const std::shared_ptr<const Timing> timing =
        video.segment.frames > 1 ? table_->TimingOf(video).value_or(nullptr) : nullptr;
    const std::vector<std::int64_t> only_first = {0};
    const std::vector<std::int64_t>& keys = timing ? timing->timeline.keyframes : only_first;
    while (row < frames.size() && FromHandle(frames[row]).video_id == video.id) {
      const auto next = std::ranges::upper_bound(keys, FromHandle(frames[row]).frame_number);
      const std::int64_t end =
          next == keys.end() ? ToHandle({video.id + 1, 0}) : ToHandle({video.id, *next});
      Gop gop{
          .keyframe = ToHandle({video.id, next[-1]}), .begin = row, .seconds_per_frame = seconds};
      for (; row < frames.size() && frames[row] < end; ++row) gop.open += is_open_[row];
      gop.end = row;
      open_rows_ += gop.open;
      open_gops_ += gop.open > 0;
      if (gop.open > 0) open_decoding_ += SecondsToReach(gop, gop.end - 1);
      gops_.push_back(gop);
    }
  }
  first_open_rows_ = open_rows_;
  first_decoding_ = open_decoding_;
  earlier_decoding_ = context_.metrics->work().decoding_seconds;
  Measure();
  return absl::OkStatus();
}

std::size_t GopSharing::GopOf(std::uint32_t row) const {
  return std::ranges::upper_bound(gops_, row, {}, &Gop::end) - gops_.begin();
}

double GopSharing::SecondsToReach(const Gop& gop, std::uint32_t row) const {
  return static_cast<double>(frames_[row] - gop.keyframe + 1) * gop.seconds_per_frame;
}

void GopSharing::AddOpenRows(const Gop& gop, Rows& rows) const {
  for (std::uint32_t row = gop.begin; row < gop.end; ++row) {
    if (is_open_[row]) rows.push_back(row);
  }
}

void GopSharing::Measure() {
  const std::optional<double> seconds = SecondsPerTest(calls_, context_);
  seconds_per_test_ = seconds ? std::max(*seconds, kLeastSecondsPerTest) : 0;
  const double measured = context_.metrics->work().decoding_seconds - earlier_decoding_;
  scale_ = (measured + kNegligibleWaste) / (expected_decoding_ + kNegligibleWaste);
}

bool GopSharing::WastesTooMuch(double more_waste) const {
  const double full_scan = first_open_rows_ * seconds_per_test_ + scale_ * first_decoding_;
  return scale_ * (wasted_ + more_waste) > std::max(kNegligibleWaste, kMostWastedShare * full_scan);
}

// It must do so even if the sample takes twice as much as is forecast.
bool GopSharing::BeatsScanning(const Outlook& outlook) const {
  // A draw decodes half a GOP, but draws that are run ahead pass over all GOPs about twice.
  const double draws_per_pass = std::max(2 * open_gops_, static_cast<double>(RowsPerRound()));
  const double draws = 2 * outlook.draws;
  const double passes = std::min(draws / draws_per_pass, outlook.are_foreseen ? 2 : HUGE_VAL);
  const double to_sample = draws * seconds_per_test_ + passes * scale_ * open_decoding_;
  const double to_scan = open_rows_ * seconds_per_test_ + scale_ * open_decoding_;
  return scale_ * wasted_ + to_sample <= to_scan;
}

Rows GopSharing::Widen(Rows wanted, absl::FunctionRef<Outlook()> outlook) {
  if (gops_.empty()) return wanted;
  std::erase_if(wanted, [&](std::uint32_t row) { return !is_open_[row]; });
  SortDistinct(wanted);
  Measure();
  // The GOPs that would be left with open rows, and what reaching the wanted ones takes.
  std::vector<std::pair<std::size_t, double>> visits;
  double more_waste = 0;
  for (auto first = wanted.begin(); first != wanted.end();) {
    const std::size_t gop = GopOf(*first);
    const auto last = std::lower_bound(first, wanted.end(), gops_[gop].end);
    if (last - first < gops_[gop].open)
      more_waste += visits.emplace_back(gop, SecondsToReach(gops_[gop], last[-1])).second;
    first = last;
  }
  const bool is_measured = seconds_per_test_ > 0;
  const bool whole =
      is_measured && !visits.empty() && WastesTooMuch(more_waste) && !BeatsScanning(outlook());
  for (const auto& [place, seconds] : visits) {
    // A GOP that has wasted more than all its calls would take is likely to waste more.
    const Gop& gop = gops_[place];
    const bool is_wasteful = is_measured && scale_ * wasted_ > kNegligibleWaste &&
                             scale_ * gop.wasted > gop.open * seconds_per_test_;
    if (whole || is_wasteful) {
      AddOpenRows(gop, wanted);
    } else {
      gops_[place].wasted += seconds;
      wasted_ += seconds;
    }
  }
  if (whole) {
    // One core decodes a GOP, so a round has several for each, lest the others wait.
    const std::size_t fewest = 8 * context_.environment().cores();
    std::size_t count = visits.size();
    for (std::size_t i = 1; count < fewest && i < gops_.size(); ++i) {
      const Gop& next = gops_[(visits.back().first + i) % gops_.size()];
      count += next.open > 0;
      if (next.open > 0) AddOpenRows(next, wanted);
    }
  }
  SortDistinct(wanted);
  Close(wanted);
  return wanted;
}

void GopSharing::Close(const Rows& rows) {
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Gop& gop = gops_[GopOf(rows[i])];
    is_open_[rows[i]] = false;
    --open_rows_;
    if (i + 1 == rows.size() || rows[i + 1] >= gop.end)
      expected_decoding_ += SecondsToReach(gop, rows[i]);
    if (--gop.open > 0) continue;
    --open_gops_;
    open_decoding_ -= SecondsToReach(gop, gop.end - 1);
  }
}

void GopSharing::AddRowsAlong(std::uint32_t row, int direction, Rows& rows) const {
  if (seconds_per_test_ == 0 || scale_ * wasted_ <= kNegligibleWaste) return;
  const Gop& gop = gops_[GopOf(row)];
  const double outweighs = WastesTooMuch() ? 1 / kMostWastedShare : kTestsOverDecoding;
  double tests = outweighs * scale_ * SecondsToReach(gop, row) / seconds_per_test_;
  for (std::int64_t next = std::int64_t{row} + direction;
       --tests >= 1 && next >= gop.begin && next < gop.end && is_open_[next]; next += direction)
    rows.push_back(next);
}

std::size_t GopSharing::DrawsAhead(double draws_left) const {
  if (seconds_per_test_ == 0 || open_gops_ == 0 || std::isinf(draws_left)) return 0;
  // The forecast is rough, and each draw beyond the last is a call in vain.
  const double tested = first_open_rows_ - open_rows_;
  const double ahead = std::min(0.75 * draws_left, 8 * tested);
  const double seconds_per_draw = scale_ * open_decoding_ / open_gops_ / 2;
  const bool pays = seconds_per_draw > seconds_per_test_ && ahead > open_gops_ / 4;
  return pays ? static_cast<std::size_t>(ahead) : 0;
}

std::size_t GopSharing::RowsPerRound() const {
  if (seconds_per_test_ == 0) return 0;
  const double rows = RoundedDown(kTestsOverDecoding * first_decoding_ / seconds_per_test_);
  // A large round makes a search less sharp, so it must share each GOP among many rows.
  constexpr double kFewestRowsPerGop = 32;
  const bool shares =
      rows >= kFewestRowsPerGop * static_cast<double>(gops_.size()) && rows <= first_open_rows_ / 8;
  return shares ? static_cast<std::size_t>(rows) : 0;
}

}  // namespace viva
