#include "vector/vector_index.h"

#include <faiss/Clustering.h>
#include <faiss/IndexFlat.h>
#include <faiss/IndexIVFFlat.h>
#include <faiss/impl/io.h>
#include <faiss/index_io.h>
#include <faiss/utils/distances.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/interrupt.h"
#include "core/one_thread.h"
#include "core/status.h"

namespace viva {
namespace {

using Index = faiss::IndexIVFFlat;
using Poll = absl::FunctionRef<absl::Status()>;

constexpr std::size_t kMostInOneList = 20'000;  // Comparing so many takes a few milliseconds.
constexpr std::size_t kSamplesAList = 32;
constexpr int kTrainingRounds = 8;
constexpr std::size_t kBlock = 4096;

std::shared_ptr<Index> MakeIndex(std::size_t dimensions, std::span<const float> centres) {
  auto quantizer = std::make_unique<faiss::IndexFlatIP>(dimensions);
  quantizer->add(static_cast<faiss::idx_t>(centres.size() / dimensions), centres.data());
  auto index = std::make_shared<Index>(quantizer.get(), dimensions, quantizer->ntotal,
                                       faiss::METRIC_INNER_PRODUCT);
  index->own_fields = quantizer.release() != nullptr;
  return index;
}

const float* VectorsOf(const Index& index, std::size_t list) {
  return reinterpret_cast<const float*>(index.invlists->get_codes(list));
}

// So many vectors of the index, drawn evenly from all of it. It is the same each time.
std::vector<float> Sample(const Index& index, std::size_t count) {
  std::vector<const float*> all;
  for (std::size_t list = 0; list < index.nlist; ++list) {
    for (std::size_t i = 0; i < index.get_list_size(list); ++i)
      all.push_back(VectorsOf(index, list) + i * index.d);
  }
  std::ranges::shuffle(all, std::mt19937_64(all.size()));
  std::vector<float> sample;
  for (const float* vector : std::span(all).first(count))
    sample.insert(sample.end(), vector, vector + index.d);
  return sample;
}

// Assigns vectors to centres a block at a time, since a round of training may take seconds.
struct InterruptibleAssigner final : faiss::IndexFlatIP {
  using IndexFlatIP::IndexFlatIP;

  void search(faiss::idx_t count, const float* vectors, faiss::idx_t k, float* scores,
              faiss::idx_t* centres, const faiss::SearchParameters* parameters) const override {
    for (faiss::idx_t begin = 0; begin < count; begin += kBlock) {
      CheckInterrupt();
      IndexFlatIP::search(std::min<faiss::idx_t>(kBlock, count - begin), vectors + begin * d, k,
                          scores + begin * k, centres + begin * k, parameters);
    }
  }
};

absl::StatusOr<std::vector<float>> FindCentres(const Index& index, std::size_t lists, Poll poll) {
  const std::vector<float> sample = Sample(index, lists * kSamplesAList);
  faiss::Clustering clustering(index.d, static_cast<int>(lists));
  clustering.niter = 1;  // Each round goes on from the centres of the last.
  clustering.spherical = true;
  clustering.min_points_per_centroid = 1;  // Or it prints a warning.
  InterruptibleAssigner assigner(index.d);
  for (int round = 0; round < kTrainingRounds; ++round) {
    RETURN_IF_ERROR(poll());
    clustering.train(static_cast<faiss::idx_t>(lists * kSamplesAList), sample.data(), assigner);
  }
  return std::move(clustering.centroids);
}

// Learns how many lists a search must go through, from trial queries whose true neighbours it keeps
// track of. A frame's own neighbours in time are too easy to find, so each trial lies between two
// vectors.
class Calibration {
 public:
  explicit Calibration(const Index& index)
      : dimensions_(index.d), queries_(Sample(index, 2 * kTrials)), neighbours_(kTrials) {
    const std::size_t half = queries_.size() / 2;
    for (std::size_t i = 0; i < half; ++i) queries_[i] += queries_[half + i];
  }

  void See(const float* vectors, std::span<const faiss::idx_t> lists) {
    const std::size_t count = std::min(kNeighbours, lists.size());
    std::vector<float> scores(kTrials * count);
    std::vector<faiss::idx_t> places(scores.size());
    faiss::knn_inner_product(queries_.data(), vectors, dimensions_, kTrials, lists.size(), count,
                             scores.data(), places.data());
    for (std::size_t i = 0; i < scores.size(); ++i)
      neighbours_[i / count].emplace_back(scores[i], lists[places[i]]);
  }

  std::size_t ListsToSearch(const Index& index) {
    std::vector<std::size_t> depths;
    std::vector<faiss::idx_t> order(index.nlist);
    for (std::size_t trial = 0; trial < kTrials; ++trial) {
      index.quantizer->assign(1, &queries_[trial * dimensions_], order.data(), std::ssize(order));
      std::ranges::sort(neighbours_[trial], std::greater());
      for (const auto& [score, list] : std::span(neighbours_[trial]).first(kNeighbours))
        depths.push_back(std::ranges::find(order, list) - order.begin() + 1);
    }
    std::ranges::sort(depths);
    const auto enough = static_cast<std::size_t>(kRecall * static_cast<double>(depths.size()));
    return std::max(depths[enough], index.nlist / 50);
  }

 private:
  static constexpr std::size_t kTrials = 100;
  static constexpr std::size_t kNeighbours = 10;
  static constexpr double kRecall = 0.95;

  std::size_t dimensions_;
  std::vector<float> queries_;
  std::vector<std::vector<std::pair<float, faiss::idx_t>>> neighbours_;  // Score and list.
};

struct Selector final : faiss::IDSelector {
  explicit Selector(const VectorIndex::Filter& filter) : filter(filter) {}
  bool is_member(faiss::idx_t id) const override { return filter.allows(id); }

  const VectorIndex::Filter& filter;
};

}  // namespace

VectorIndex::VectorIndex(std::size_t dimensions)
    : index_(MakeIndex(dimensions, std::vector<float>(dimensions))) {}

std::size_t VectorIndex::dimensions() const { return index_->d; }
std::size_t VectorIndex::size() const { return index_->ntotal; }

void VectorIndex::Add(std::span<const std::int64_t> ids, std::span<const float> vectors) {
  if (ids.empty()) return;
  const OneThread one_thread;
  // Finding the lists is what takes long. It changes nothing, so a stop leaves the index whole.
  std::vector<faiss::idx_t> lists(ids.size());
  for (std::size_t begin = 0; begin < ids.size(); begin += kBlock) {
    CheckInterrupt();
    index_->quantizer->assign(static_cast<faiss::idx_t>(std::min(kBlock, ids.size() - begin)),
                              &vectors[begin * dimensions()], &lists[begin]);
  }
  index_->add_core(std::ssize(ids), vectors.data(), ids.data(), lists.data());
}

absl::Status VectorIndex::Reorganize(Poll poll) {
  const auto lists = static_cast<std::size_t>(std::sqrt(size()));
  // Centres that were found among under half of the vectors may be far from the rest.
  if (size() <= kMostInOneList || size() < 2 * index_->nlist * index_->nlist)
    return absl::OkStatus();
  const OneThread one_thread;
  ASSIGN_OR_RETURN(const std::vector<float> centres, FindCentres(*index_, lists, poll));
  const std::shared_ptr<Index> fresh = MakeIndex(dimensions(), centres);
  Calibration calibration(*index_);
  for (std::size_t list = 0; list < index_->nlist; ++list) {
    for (std::size_t begin = 0; begin < index_->get_list_size(list); begin += kBlock) {
      RETURN_IF_ERROR(poll());
      const float* vectors = VectorsOf(*index_, list) + begin * dimensions();
      std::vector<faiss::idx_t> assigned(std::min(kBlock, index_->get_list_size(list) - begin));
      fresh->quantizer->assign(std::ssize(assigned), vectors, assigned.data());
      fresh->add_core(std::ssize(assigned), vectors, index_->invlists->get_ids(list) + begin,
                      assigned.data());
      calibration.See(vectors, assigned);
    }
  }
  fresh->nprobe = calibration.ListsToSearch(*fresh);
  index_ = fresh;
  return absl::OkStatus();
}

std::vector<std::int64_t> VectorIndex::Search(std::span<const float> query, std::size_t count,
                                              const Filter& filter) const {
  count = std::min(count, size());
  if (count == 0) return {};
  const OneThread one_thread;

  Selector selector(filter);
  faiss::SearchParametersIVF parameters;
  parameters.sel = filter.allows ? &selector : nullptr;
  std::vector<float> scores(count);
  std::vector<faiss::idx_t> ids(count);
  // The fewer a filter allows, the further away the nearest lie.
  for (double depth = static_cast<double>(index_->nprobe) / std::min(filter.share, 1.0);;
       depth *= 4) {
    parameters.nprobe = static_cast<std::size_t>(std::min<double>(depth, index_->nlist));
    index_->search(1, query.data(), std::ssize(ids), scores.data(), ids.data(), &parameters);
    if (ids.back() >= 0 || parameters.nprobe == index_->nlist) break;
  }
  std::erase(ids, -1);
  return ids;
}

void VectorIndex::Pack(std::string& out) const {
  struct Writer final : faiss::IOWriter {
    std::size_t operator()(const void* items, std::size_t size, std::size_t count) override {
      out->append(static_cast<const char*>(items), size * count);
      return count;
    }
    std::string* out = nullptr;
  } writer;
  writer.out = &out;
  out.reserve(out.size() + (size() + 2 * index_->nlist + 1024) * (index_->code_size + 8));
  faiss::write_index(index_.get(), &writer);
}

VectorIndex VectorIndex::Unpack(std::string_view bytes) {
  struct Reader final : faiss::IOReader {
    std::size_t operator()(void* items, std::size_t size, std::size_t count) override {
      if (size * count > rest.size()) return 0;
      rest.remove_prefix(rest.copy(static_cast<char*>(items), size * count));
      return count;
    }
    std::string_view rest;
  } reader;
  reader.rest = bytes;
  const std::shared_ptr<faiss::Index> index(faiss::read_index(&reader));
  return VectorIndex({index, &dynamic_cast<Index&>(*index)});
}

}  // namespace viva
