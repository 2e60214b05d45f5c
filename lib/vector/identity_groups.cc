#include "vector/identity_groups.h"

#include <faiss/IndexFlat.h>
#include <faiss/IndexHNSW.h>
#include <faiss/utils/distances.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>

#include <utility>

#include "absl/container/flat_hash_set.h"
#include "core/interrupt.h"
#include "core/one_thread.h"
#include "core/vectors.h"

namespace viva {
namespace {

constexpr std::size_t kGroupsAtOnce = 256;
constexpr std::size_t kCandidates = 8;
// Each pass asks for so much more than the least similarity, so the surest merges come first.
constexpr std::array kPassMargins = {0.15, 0.05, 0.0, 0.0};
// Among ten times as many strangers, the nearest is about so much nearer.
constexpr double kMarginPerTenfold = 0.025;

struct IdentityGroup {
  IdentityGroup(const IdentitySample& sample, std::size_t place)
      : sum(sample.unit.begin(), sample.unit.end()),
        weight(sample.weight),
        length(sample.weight),
        label(sample.label),
        moments(sample.moments.begin(), sample.moments.end()),
        members{place} {
    for (float& number : sum) number *= static_cast<float>(weight);
  }

  // The mean cosine of all pairs is too low for someone seen in many lights, and the cosine of the
  // means is too high for two loose groups. This is their geometric mean.
  double SimilarityTo(const IdentityGroup& other) const {
    return faiss::fvec_inner_product(sum.data(), other.sum.data(), sum.size()) /
           std::sqrt(weight * length * other.weight * other.length);
  }

  bool Excludes(const IdentityGroup& other) const {
    if (label != 0 && other.label != 0 && label != other.label) return true;
    const bool is_smaller = moments.size() < other.moments.size();
    const auto& more = is_smaller ? other.moments : moments;
    return std::ranges::any_of(is_smaller ? moments : other.moments,
                               [&](std::int64_t moment) { return more.contains(moment); });
  }

  // Takes the other's members, and leaves its own direction as it is.
  void Admit(IdentityGroup& other) {
    if (moments.size() < other.moments.size()) moments.swap(other.moments);
    moments.insert(other.moments.begin(), other.moments.end());
    members.insert(members.end(), other.members.begin(), other.members.end());
  }

  void Merge(IdentityGroup& other) {
    Admit(other);
    std::ranges::transform(sum, other.sum, sum.begin(), std::plus());
    weight += other.weight;
    length = std::sqrt(faiss::fvec_norm_L2sqr(sum.data(), sum.size()));
    label = std::max(label, other.label);
  }

  std::vector<float> sum;
  double weight;
  double length;  // Of `sum`.
  std::uint32_t label;
  absl::flat_hash_set<std::int64_t> moments;
  std::vector<std::size_t> members;
};

// Proposes the nearest of the groups that were added. It compares with all while they are few, and
// then searches a graph, whose cost hardly grows. On one thread, Faiss builds the same each time.
class GroupIndex {
 public:
  explicit GroupIndex(std::size_t dimensions) : all_(static_cast<faiss::idx_t>(dimensions)) {}

  std::size_t size() const { return graph_ ? graph_->ntotal : all_.ntotal; }

  void Add(std::span<const IdentityGroup> groups) {
    if (groups.empty()) return;
    if (!graph_ && size() + groups.size() > kMostCompared) BuildGraph();
    (graph_ ? *graph_ : static_cast<faiss::Index&>(all_))
        .add(std::ssize(groups), DirectionsOf(groups).data());
  }

  // kCandidates places for each group in turn, with -1 where there are too few.
  std::vector<faiss::idx_t> Nearest(std::span<const IdentityGroup> groups) const {
    std::vector<faiss::idx_t> places(groups.size() * kCandidates, -1);
    if (size() == 0) return places;
    std::vector<float> scores(places.size());
    (graph_ ? *graph_ : static_cast<const faiss::Index&>(all_))
        .search(std::ssize(groups), DirectionsOf(groups).data(), kCandidates, scores.data(),
                places.data());
    return places;
  }

 private:
  // One product of matrices compares with about so many in the time that the graph takes.
  static constexpr std::size_t kMostCompared = 131'072;
  static constexpr int kLinks = 24;
  static constexpr int kSearchDepth = 96;

  static std::vector<float> DirectionsOf(std::span<const IdentityGroup> groups) {
    std::vector<float> directions;
    for (const IdentityGroup& group : groups)
      std::ranges::copy(Unit(group.sum), std::back_inserter(directions));
    return directions;
  }

  void BuildGraph() {
    graph_ = std::make_unique<faiss::IndexHNSWFlat>(all_.d, kLinks, faiss::METRIC_INNER_PRODUCT);
    graph_->hnsw.efSearch = kSearchDepth;
    for (faiss::idx_t begin = 0; begin < all_.ntotal; begin += kGroupsAtOnce) {
      CheckInterrupt();
      graph_->add(std::min<faiss::idx_t>(kGroupsAtOnce, all_.ntotal - begin),
                  all_.get_xb() + begin * all_.d);
    }
  }

  faiss::IndexFlatIP all_;
  std::unique_ptr<faiss::IndexHNSWFlat> graph_;
};

// Takes `arrivals` in turn. Each goes to the most similar of `groups` that it may join. If they are
// not weak, one that finds none becomes a group itself.
void PlaceInGroups(std::span<IdentityGroup> arrivals, bool are_weak, double margin, double least,
                   std::vector<IdentityGroup>& groups) {
  if (arrivals.empty()) return;
  GroupIndex index(arrivals[0].sum.size());
  std::vector<std::pair<double, std::size_t>> similar;
  while (!arrivals.empty()) {
    while (index.size() < groups.size()) {
      CheckInterrupt();
      const std::span rest = std::span(groups).subspan(index.size());
      index.Add(rest.first(std::min(kGroupsAtOnce, rest.size())));
    }
    CheckInterrupt();
    const std::span some = arrivals.first(std::min(kGroupsAtOnce, arrivals.size()));
    arrivals = arrivals.subspan(some.size());
    const std::vector<faiss::idx_t> nearest = index.Nearest(some);
    for (std::size_t i = 0; i < some.size(); ++i) {
      const double needed =
          least + margin + kMarginPerTenfold * std::log10(static_cast<double>(groups.size() + 1));
      similar.clear();
      const auto consider = [&](std::size_t place) {
        const double similarity = groups[place].SimilarityTo(some[i]);
        if (similarity >= needed) similar.emplace_back(-similarity, place);
      };
      for (const faiss::idx_t place : std::span(nearest).subspan(i * kCandidates, kCandidates)) {
        if (place >= 0) consider(place);
      }
      for (std::size_t place = index.size(); place < groups.size(); ++place) consider(place);
      std::ranges::sort(similar);
      const auto best = std::ranges::find_if(
          similar, [&](const auto& match) { return !groups[match.second].Excludes(some[i]); });
      if (best != similar.end()) {
        are_weak ? groups[best->second].Admit(some[i]) : groups[best->second].Merge(some[i]);
      } else if (!are_weak) {
        groups.push_back(std::move(some[i]));
      }
    }
  }
}

void SortHeaviestFirst(std::vector<IdentityGroup>& groups) {
  std::ranges::stable_sort(groups, std::greater(), &IdentityGroup::weight);
}

}  // namespace

std::vector<std::optional<std::size_t>> GroupIdentities(std::span<const IdentitySample> samples,
                                                        double least) {
  const OneThread one_thread;
  std::vector<IdentityGroup> groups;
  std::vector<IdentityGroup> weak;
  InterruptCounter check_interrupt;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    check_interrupt();
    (samples[i].is_weak ? weak : groups).emplace_back(samples[i], i);
  }
  for (const double margin : kPassMargins) {
    std::vector<IdentityGroup> arrivals = std::exchange(groups, {});
    SortHeaviestFirst(arrivals);
    PlaceInGroups(arrivals, /*are_weak=*/false, margin, least, groups);
  }
  SortHeaviestFirst(weak);
  PlaceInGroups(weak, /*are_weak=*/true, 0, least, groups);

  std::vector<std::optional<std::size_t>> numbers(samples.size());
  for (std::size_t number = 0; number < groups.size(); ++number) {
    for (const std::size_t member : groups[number].members) numbers[member] = number;
  }
  return numbers;
}

}  // namespace viva
