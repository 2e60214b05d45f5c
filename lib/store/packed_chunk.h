#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "core/packing.h"
#include "store/sqlite.h"

namespace viva {

// From a zone map (see core/zone_map.h), whether any of the values may be of use. An empty one says
// yes.
using ZoneTest = std::function<bool(const Column& zone_map)>;

// What a reader wants of stored values.
struct Wanted {
  Detail detail = Detail::kAll;
  ZoneTest zone_test;
};

// A column as the file holds it, in blobs that are read only as far as they are wanted.
struct PackedChunk {
  // `preface` is the owner's to fill.
  static PackedChunk Of(const Column& values, std::string_view preface);

  // From the one row of `SELECT ... FROM <where>`. With no such row, the head is empty.
  static absl::StatusOr<PackedChunk> Read(Sqlite& db, std::string_view where,
                                          Sqlite::Arguments arguments, const Type& type,
                                          const Wanted& wanted);

  // Empty if the head is damaged.
  std::string_view Preface() const;

  std::string head;  // The preface and the zone map.
  Parts parts;
  // After Read: how much of the parts it has, if the zone map passed.
  std::optional<Detail> detail;
  std::size_t bytes_read = 0;
};

}  // namespace viva
