#include "store/chunk.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <random>

#include "core/packing.h"
#include "core/values.h"

namespace viva {
namespace {

Value RandomValue(const Type& type, std::mt19937_64& random) {
  const auto steps = [&] { return static_cast<double>(random() % 10001) / kScoreSteps; };
  switch (type.kind()) {
    case Type::Kind::kBoolean: return random() % 2 == 0;
    case Type::Kind::kBigInt: return static_cast<std::int64_t>(random()) >> random() % 64;
    case Type::Kind::kDouble: return std::normal_distribution()(random);
    case Type::Kind::kText: return std::string(random() % 4, static_cast<char>(random()));
    case Type::Kind::kDetection:
      return Detection{"cat", steps(), {steps(), steps(), steps(), steps()}};
    default: break;
  }
  Value::List list(random() % 4);
  for (Value& element : list) element = RandomValue(type.element(), random);
  return Conform(list, type).value();
}

Chunk RandomChunk(const Type& type, bool hashed, std::mt19937_64& random) {
  Chunk chunk;
  std::vector<Value> values(1 + random() % 60);
  for (Value& value : values) {
    if (random() % 8 != 0) value = RandomValue(type, random);
    chunk.frames.push_back(4096 + random() % 100);
    if (hashed) chunk.hashes.push_back(static_cast<std::int64_t>(random() % 3) - 1);
  }
  chunk.values = Column::Of(type, values);
  return chunk;
}

Type AnyStoredType() {
  return GENERATE(Type::Boolean(), Type::BigInt(), Type::Double(), Type::Text(), Type::Vector(),
                  Type::List(Type::Text()), Type::Detections());
}

TEST_CASE("A stored chunk gives the first value that each key was given") {
  const Type type = AnyStoredType();
  std::mt19937_64 random(1);
  for (int round = 0; round < 20; ++round) {
    const bool hashed = round % 2 == 0;
    const std::vector parts = {RandomChunk(type, hashed, random),
                               RandomChunk(type, hashed, random)};
    std::map<std::pair<std::uint32_t, std::int64_t>, Value> expected;
    for (const Chunk& part : parts) {
      for (std::size_t i = 0; i < part.frames.size(); ++i) {
        expected.try_emplace({part.frames[i], hashed ? part.hashes[i] : 0}, part.values.Get(i));
      }
    }
    const Chunk stored = Chunk::Unpack(Chunk::Merge(parts).Pack(), type).value();
    decltype(expected) found;
    for (std::uint32_t frame = 4090; frame < 4200; ++frame) {
      for (const std::int64_t hash : {-1, 0, 1}) {
        if (const auto at = stored.Find(frame, hash, random() % 99))
          found[{frame, hash}] = stored.values.Get(*at);
      }
    }
    CHECK(found == expected);
  }
}

TEST_CASE("A damaged chunk is refused, even with a checksum that fits") {
  const Type type = AnyStoredType();
  std::mt19937_64 random(2);
  const PackedChunk whole = Chunk::Merge(std::vector{RandomChunk(type, true, random)}).Pack();
  int accepted = 0;
  for (std::size_t blob = 0; blob <= kParts; ++blob) {
    PackedChunk damaged = whole;
    std::string& bytes = blob == kParts ? damaged.head : damaged.parts.at(blob);
    const std::string sealed = bytes;
    if (sealed.empty()) continue;
    // A head's zone map is not read here.
    const std::size_t size =
        blob == kParts ? whole.Preface().size() : Unseal(sealed).value().size();
    for (std::size_t i = 0; i < size; ++i) {
      bytes = sealed;
      bytes[i] ^= 4;
      accepted += Chunk::Unpack(damaged, type).has_value();
      bytes = Seal(sealed.substr(0, i));
      accepted += Chunk::Unpack(damaged, type).has_value();
    }
  }
  CHECK(accepted == 0);
}

TEST_CASE("A detection takes eleven bytes") {
  std::mt19937_64 random(3);
  std::vector<Value> frames(4096);
  for (Value& frame : frames)
    frame = Value::List{RandomValue(Type::Detection(), random), Detection{"dog"}};
  const Chunk chunk{RowRange(0, frames.size()), {}, Column::Of(Type::Detections(), frames)};
  const PackedChunk packed = chunk.Pack();
  std::size_t bytes = packed.head.size();
  for (const std::string& part : packed.parts) bytes += part.size();
  CHECK(bytes < frames.size() * 2 * 11 + 1000);
}

}  // namespace
}  // namespace viva
