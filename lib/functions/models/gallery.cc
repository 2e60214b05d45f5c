#include "functions/models/gallery.h"

#include <map>
#include <set>

#include "core/digest.h"

namespace viva {

Gallery::Gallery(std::span<const FaceEntry> faces, std::string_view model_version) {
  Dictionary names = {std::string(kUnknownPerson)};
  std::map<std::string_view, std::uint32_t> place_of;
  std::set<std::string_view> others;
  std::vector<float> embeddings;
  std::size_t dimensions = 0;
  Hasher hasher;
  for (const FaceEntry& face : faces) {
    if (face.model == model_version && dimensions == 0) dimensions = face.embedding.size();
    if (face.model != model_version || face.embedding.size() != dimensions) {
      others.insert(face.name);
      continue;
    }
    const auto [person, is_new] = place_of.try_emplace(face.name, names.size());
    if (is_new) names.push_back(face.name);
    persons_.push_back(person->second);
    embeddings.insert(embeddings.end(), face.embedding.begin(), face.embedding.end());
    hasher.Add(face.name).Add(std::string_view(reinterpret_cast<const char*>(face.embedding.data()),
                                               dimensions * sizeof(float)));
  }
  for (const std::string_view name : others) {
    if (!place_of.contains(name)) left_out_.emplace_back(name);
  }
  digest_ = hasher.FinishHex().substr(0, 16);
  names_ = std::make_shared<const Dictionary>(std::move(names));
  if (dimensions > 0) index_.emplace(dimensions, embeddings);
}

std::vector<std::uint32_t> Gallery::Identify(std::span<const float> embeddings, std::size_t count,
                                             double least) const {
  std::vector<std::uint32_t> persons(count);
  if (!index_ || embeddings.size() != count * index_->dimensions()) return persons;
  const std::vector<ExactIndex::Match> matches = index_->Nearest(embeddings);
  for (std::size_t i = 0; i < count; ++i) {
    if (matches[i].similarity >= least) persons[i] = persons_[matches[i].place];
  }
  return persons;
}

Gallery::Match Gallery::Nearest(std::span<const float> embedding) const {
  if (!index_ || embedding.size() != index_->dimensions()) return {};
  const ExactIndex::Match match = index_->Nearest(embedding)[0];
  return {persons_[match.place], match.similarity};
}

}  // namespace viva
