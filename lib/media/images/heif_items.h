#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "files/byte_source.h"

// The table of contents of a HEIF file, which HEIC and AVIF both are. FFmpeg reads it too, but
// drops the crop and the colours of a grid, and fails on an item that lies in several pieces.

namespace viva {

struct HeifBox {
  std::string_view type;
  std::string_view body;
};

struct HeifItem {
  // The body of the first property of that type that begins with `prefix`, or "".
  std::string_view Property(std::string_view name, std::string_view prefix = "") const;

  std::string_view type;
  std::vector<ByteRange> extents;          // Where its data lies in the file, or should.
  std::int64_t bytes = 0;                  // In all of `extents`.
  std::vector<const HeifItem*> inputs;     // The images that it is derived from.
  std::vector<const HeifBox*> properties;  // In the order in which they apply.
};

// It cannot be copied or moved, since its parts point to each other.
class HeifItems {
 public:
  // Null if the file has no table of items or, unless `beside_tracks`, if it has tracks.
  static absl::StatusOr<std::unique_ptr<const HeifItems>> Read(const ByteSource& source,
                                                               bool beside_tracks = false);

  HeifItems(const HeifItems&) = delete;
  HeifItems& operator=(const HeifItems&) = delete;

  const HeifItem& primary() const { return *primary_; }
  const std::map<std::uint64_t, HeifItem>& all() const { return items_; }  // By number.

 private:
  HeifItems() = default;

  // These return whether the boxes are sound.
  bool Parse(std::int64_t offset, std::int64_t file_size);
  bool ParseTypes(std::string_view iinf);
  bool ParseLocations(std::string_view iloc, ByteRange idat, std::int64_t file_size);
  bool ParseReferences(std::string_view iref);
  bool ParseAssociations(std::string_view ipma);
  HeifItem* Find(std::uint64_t id);

  std::string meta_;
  std::vector<HeifBox> properties_;
  std::map<std::uint64_t, HeifItem> items_;
  const HeifItem* primary_ = nullptr;
};

absl::Status DamagedHeif();

}  // namespace viva
