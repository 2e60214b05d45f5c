#include "functions/models/people/persons.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include "core/interrupt.h"
#include "core/values.h"
#include "core/vectors.h"
#include "functions/models/people/face_samples.h"
#include "vector/identity_groups.h"

namespace viva {
namespace {

using TrackletGroup = std::vector<const FaceTracklet*>;

// Someone who is never seen clearly must be seen for so long, or in a photo, to count.
constexpr double kLeastFairSeconds = 0.9;
constexpr double kWorthOfAWeakSecond = 0.25;
// Unclear faces of strangers are more alike than clear ones, so among themselves they need more.
constexpr double kFairMargin = 0.1;
// So far above the least similarity, a name is sure enough to keep two look-alikes apart.
constexpr double kSureNameMargin = 0.15;

void AddScaled(std::span<const float> vector, double weight, std::vector<float>& sum) {
  if (sum.empty()) sum.resize(vector.size());
  for (std::size_t i = 0; i < std::min(sum.size(), vector.size()); ++i)
    sum[i] += static_cast<float>(weight) * vector[i];
}

void AppendWindow(const Window& next, std::vector<Window>& windows) {
  if (!windows.empty() && windows.back().video == next.video &&
      next.start <= windows.back().end + kTimeSlack) {
    windows.back().end = std::max(windows.back().end, next.end);
  } else {
    windows.push_back(next);
  }
}

std::vector<float> MeanEmbeddingOf(const TrackletGroup& group) {
  std::vector<float> sum;
  for (const FaceTracklet* tracklet : group) AddScaled(tracklet->embedding, tracklet->weight, sum);
  return Unit(std::move(sum));
}

// Only tracklets of the grade `leading` or above start groups. Those that join none stay in
// `tracklets`.
std::vector<TrackletGroup> GroupTracklets(TrackletGroup& tracklets, FaceGrade leading,
                                          const Gallery& gallery, double least) {
  std::vector<float> embeddings;
  for (const FaceTracklet* tracklet : tracklets)
    embeddings.insert(embeddings.end(), tracklet->embedding.begin(), tracklet->embedding.end());
  const std::vector<std::uint32_t> labels =
      gallery.Identify(embeddings, tracklets.size(), least + kSureNameMargin);
  std::vector<IdentitySample> samples;
  for (const FaceTracklet* tracklet : tracklets) {
    samples.push_back({tracklet->embedding, tracklet->weight, tracklet->frames,
                       labels[samples.size()], tracklet->best.grade < leading});
  }
  const std::vector<std::optional<std::size_t>> numbers =
      GroupIdentities(samples, leading == FaceGrade::kFair ? least + kFairMargin : least);
  std::vector<TrackletGroup> groups;
  TrackletGroup rest;
  for (std::size_t i = 0; i < tracklets.size(); ++i) {
    const std::optional<std::size_t> number = numbers[i];
    if (number) groups.resize(std::max(groups.size(), *number + 1));
    (number ? groups[*number] : rest).push_back(tracklets[i]);
  }
  tracklets = std::move(rest);
  return groups;
}

struct NamedGroup {
  TrackletGroup tracklets;
  std::optional<std::string> name;
  double similarity = 0;  // To the enrolled face. A correction counts for more than any.
};

// A name also takes a sample that `face_detection` would give it, so that DROP FACE, which looks
// for those, finds everyone who is named here.
NamedGroup WithEnrolledName(TrackletGroup group, const Gallery& gallery, double least) {
  const Gallery::Match match = gallery.Nearest(MeanEmbeddingOf(group));
  const auto confirms = [&](const FaceTracklet* tracklet) {
    return gallery.Identify(tracklet->best.embedding, 1, least)[0] == match.person;
  };
  if (match.person == 0 || match.similarity < least || std::ranges::none_of(group, confirms))
    return {std::move(group)};
  return {std::move(group), (*gallery.names())[match.person], match.similarity};
}

bool IsSeenEnough(const TrackletGroup& group) {
  double seconds = 0;
  for (const FaceTracklet* tracklet : group)
    seconds += tracklet->best.row.is_photo ? kLeastFairSeconds : tracklet->fair_seconds;
  return seconds >= kLeastFairSeconds;
}

// Clear faces settle who there is. The others join them if they can, and are grouped among
// themselves only then, so that a poor face never links two people.
std::vector<NamedGroup> GroupUncorrected(TrackletGroup rest, const Gallery& gallery, double least) {
  std::vector<NamedGroup> groups;
  for (const FaceGrade leading : {FaceGrade::kClear, FaceGrade::kFair}) {
    for (TrackletGroup& group : GroupTracklets(rest, leading, gallery, least)) {
      CheckInterrupt();
      NamedGroup named = WithEnrolledName(std::move(group), gallery, least);
      if (leading == FaceGrade::kClear || named.name || IsSeenEnough(named.tracklets))
        groups.push_back(std::move(named));
    }
  }
  return groups;
}

// Someone may be enrolled from photos that look unlike. Of two groups that are in view together,
// the one that is less like the photos loses the name.
void MergeByName(std::vector<NamedGroup>& groups) {
  std::ranges::stable_sort(groups, std::greater(), &NamedGroup::similarity);
  std::map<std::string, std::pair<NamedGroup*, FrameSet>> bearers;
  for (NamedGroup& group : groups) {
    if (!group.name) continue;
    CheckInterrupt();
    auto& [first, frames] = bearers[*group.name];
    const auto is_beside = [&seen = frames](const FaceTracklet* tracklet) {
      return std::ranges::any_of(tracklet->frames,
                                 [&](std::int64_t frame) { return seen.contains(frame); });
    };
    if (std::ranges::any_of(group.tracklets, is_beside)) {
      group.name.reset();
      continue;
    }
    for (const FaceTracklet* tracklet : group.tracklets)
      frames.insert(tracklet->frames.begin(), tracklet->frames.end());
    if (first) {
      std::ranges::copy(std::exchange(group.tracklets, {}), std::back_inserter(first->tracklets));
    } else {
      first = &group;
    }
  }
  std::erase_if(groups, [](const NamedGroup& group) { return group.tracklets.empty(); });
}

auto FirstSeen(const FaceTracklet* tracklet) {
  return std::tuple(tracklet->frames[0], tracklet->best.face.box.x1, tracklet);
}

// The tracklets must be in the order of FirstSeen.
SeenPerson PersonOf(const NamedGroup& group) {
  const std::vector<float> mean = MeanEmbeddingOf(group.tracklets);
  const auto worth = [&](const FaceTracklet* tracklet) {
    const FaceSighting& best = tracklet->best;
    return std::pair(best.grade, best.quality * FaceCosine(best.embedding, mean));
  };
  SeenPerson person{group.name, &std::ranges::max(group.tracklets, {}, worth)->best};
  std::vector<std::pair<std::int64_t, const Window*>> windows;
  for (const FaceTracklet* tracklet : group.tracklets) {
    for (const Window& window : tracklet->windows)
      windows.emplace_back(FromHandle(tracklet->frames[0]).video_id, &window);
  }
  std::ranges::sort(windows, {},
                    [](const auto& entry) { return std::pair(entry.first, entry.second->start); });
  for (const auto& [video, window] : windows) AppendWindow(*window, person.windows);
  return person;
}

}  // namespace

FaceTracklet::FaceTracklet(std::span<const FaceSighting> sightings, const std::string& video,
                           std::string corrected_label)
    : best(std::ranges::max(sightings, {},
                            [](const FaceSighting& seen) {
                              return std::tuple(seen.is_sample(), seen.grade, seen.quality);
                            })),
      corrected_label(std::move(corrected_label)) {
  double samples = 0;
  std::vector<std::span<const FaceSighting>> steady = SplitAtJumps(sightings);
  // Nothing says whose face lies between two jumps with no sample, or that it is a face at all.
  std::erase_if(steady,
                [](auto part) { return std::ranges::none_of(part, &FaceSighting::is_sample); });
  for (const FaceSighting& seen : std::views::join(steady)) {
    frames.push_back(seen.row.frame);
    AppendWindow({video, seen.row.time, seen.row.end}, windows);
    fair_seconds +=
        (seen.row.end - seen.row.time) * (seen.grade >= FaceGrade::kFair ? 1 : kWorthOfAWeakSecond);
    if (!seen.is_sample()) continue;
    AddScaled(seen.embedding, seen.quality, embedding);
    weight += seen.quality;
    ++samples;
  }
  embedding = Unit(std::move(embedding));
  weight /= std::sqrt(samples);  // Samples of one track are much alike, so each adds less.
}

std::vector<SeenPerson> GroupIntoPersons(std::span<const FaceTracklet> tracklets,
                                         const Gallery& gallery, double least) {
  constexpr double kCorrectedSimilarity = 2;
  std::map<std::string, TrackletGroup> by_label;
  for (const FaceTracklet& tracklet : tracklets)
    by_label[tracklet.corrected_label].push_back(&tracklet);
  std::vector<NamedGroup> groups = GroupUncorrected(std::move(by_label[""]), gallery, least);
  by_label.erase("");
  for (auto& [label, corrected] : by_label) {
    const auto name = label == kUnknownPerson ? std::nullopt : std::optional(label);
    for (TrackletGroup& group : GroupTracklets(corrected, FaceGrade::kPoor, gallery, least))
      groups.push_back({std::move(group), name, kCorrectedSimilarity});
  }
  MergeByName(groups);

  for (NamedGroup& group : groups) std::ranges::sort(group.tracklets, {}, FirstSeen);
  std::ranges::sort(groups, {},
                    [](const NamedGroup& group) { return FirstSeen(group.tracklets[0]); });
  std::vector<SeenPerson> people;
  for (const NamedGroup& group : groups) {
    CheckInterrupt();
    people.push_back(PersonOf(group));
  }
  return people;
}

}  // namespace viva
