#pragma once

#include <filesystem>
#include <string>

namespace viva {

// Where a database lies, and the paths that follow from that. Recordings are found from here, so
// that a copied or moved folder uses its own.
class Home {
 public:
  // An empty path is that of a temporary database.
  explicit Home(const std::filesystem::path& database = {});

  // Absolute, or empty.
  const std::filesystem::path& database() const { return database_; }
  // The default folder of its recordings: news.viva-recordings for news.viva.
  std::filesystem::path Recordings() const;
  // Tells this very file from each copy of it, and outlasts a rename.
  const std::string& identity() const { return identity_; }

  std::string RelativePathOf(const std::filesystem::path& file) const;
  // A recording's file: in the default folder, or else at its relative path, or else where it was
  // made.
  std::string Locate(const std::filesystem::path& made, const std::string& relative_path) const;

 private:
  std::filesystem::path database_;
  std::string identity_;
};

}  // namespace viva
