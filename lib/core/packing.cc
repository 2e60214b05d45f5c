#include "core/packing.h"

#include <libdeflate.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "core/detection.h"
#include "core/values.h"
#include "core/vectorized.h"

namespace viva {
namespace {

// A constant run takes no bytes, so its length needs a bound of its own.
constexpr std::size_t kMaxValues = std::size_t{1} << 30;

// How a DOUBLE is stored. Fixed point is an integer multiple of 1 / kScoreSteps.
enum class Precision : std::uint8_t { kDouble, kSingle, kFixedPoint };

Precision PrecisionOf(const Type& parent, std::size_t field, Precision inherited) {
  if (parent.kind() == Type::Kind::kVector) return Precision::kSingle;
  const bool is_rounded = parent.kind() == Type::Kind::kDetection && field < kFirstOptionalField;
  return is_rounded ? Precision::kFixedPoint : inherited;
}

std::size_t WidthOf(std::uint64_t range) {
  return range == 0 ? 0 : std::bit_ceil<std::size_t>((std::bit_width(range) + 7) / 8);
}

template <typename Stored, typename T, typename Convert>
VIVA_VECTORIZED std::vector<T> ReadArray(ByteReader& in, std::size_t size, Convert convert,
                                         std::size_t spare = 0) {
  const std::string_view bytes = in.Bytes(size * sizeof(Stored));
  if (!in.ok()) return {};
  std::vector<T> numbers(size + spare);
  for (std::size_t i = 0; i < size; ++i) {
    Stored stored;
    std::memcpy(&stored, bytes.data() + i * sizeof stored, sizeof stored);
    numbers[i] = convert(stored);
  }
  return numbers;
}

// Unpacks what PackInts wrote, converting on the way, and leaves room for `spare` more numbers.
template <typename T, typename Convert>
std::vector<T> ReadInts(ByteReader& in, std::size_t size, Convert convert, std::size_t spare = 0) {
  const auto low = in.Get<std::uint64_t>();
  const auto high = in.Get<std::uint64_t>();
  if (!in.Require(size <= kMaxValues)) return {};
  const auto restore = [low, convert](std::uint64_t distance) {
    return static_cast<T>(convert(static_cast<std::int64_t>(low + distance)));
  };
  switch (WidthOf(high - low)) {
    case 0: return std::vector<T>(size + spare, restore(0));
    case 1: return ReadArray<std::uint8_t, T>(in, size, restore, spare);
    case 2: return ReadArray<std::uint16_t, T>(in, size, restore, spare);
    case 4: return ReadArray<std::uint32_t, T>(in, size, restore, spare);
    default: return ReadArray<std::uint64_t, T>(in, size, restore, spare);
  }
}

void PackDoubles(std::span<const double> numbers, Precision precision, std::string& out) {
  if (precision == Precision::kFixedPoint) {
    std::vector<std::int64_t> steps;
    for (const double number : numbers) steps.push_back(std::llround(number * kScoreSteps));
    PackInts(steps, out);
  } else if (precision == Precision::kSingle) {
    for (const double number : numbers) Put(out, static_cast<float>(number));
  } else {
    for (const double number : numbers) Put(out, number);
  }
}

VIVA_VECTORIZED std::vector<double> FromFixedPoint(std::span<const std::int32_t> steps) {
  std::vector<double> numbers(steps.size());
  std::ranges::transform(steps, numbers.begin(), [](std::int32_t n) { return n / kScoreSteps; });
  return numbers;
}

std::vector<double> UnpackDoubles(ByteReader& in, std::size_t size, Precision precision) {
  // Converts in two passes, since only 32-bit integers vectorize to doubles.
  if (precision == Precision::kFixedPoint)
    return FromFixedPoint(ReadInts<std::int32_t>(in, size, std::identity()));
  return precision == Precision::kSingle ? ReadArray<float, double>(in, size, std::identity())
                                         : ReadArray<double, double>(in, size, std::identity());
}

// Dictionary encoding, with only the texts that occur.
void PackTexts(const Column& column, std::string& out) {
  absl::flat_hash_map<std::string_view, std::int64_t> code_of;
  std::vector<std::int64_t> codes(column.size());
  std::string texts;
  for (std::size_t row = 0; row < column.size(); ++row) {
    const auto [entry, is_new] = code_of.try_emplace(column.Text(row), code_of.size());
    if (is_new) PutText(texts, entry->first);
    codes[row] = entry->second;
  }
  Put<std::uint32_t>(out, code_of.size());
  out += texts;
  PackInts(codes, out);
}

VIVA_VECTORIZED std::uint32_t GreatestOf(std::span<const std::uint32_t> codes) {
  std::uint32_t greatest = 0;
  for (const std::uint32_t code : codes) greatest = std::max(greatest, code);
  return greatest;
}

void UnpackTexts(ByteReader& in, Column::Data& data) {
  Dictionary texts;
  for (auto left = in.Get<std::uint32_t>(); left > 0 && in.ok(); --left)
    texts.emplace_back(in.Text());
  if (texts.empty()) texts.emplace_back();
  data.codes = ReadInts<std::uint32_t>(in, data.size, std::identity());
  in.Require(GreatestOf(data.codes) < texts.size());
  data.dictionary = std::make_shared<const Dictionary>(std::move(texts));
}

// Returns how many elements the lists have.
std::size_t UnpackOffsets(ByteReader& in, Column::Data& data) {
  data.offsets = ReadInts<std::uint32_t>(in, data.size, std::identity(), 1);
  if (!in.ok()) return 0;
  const std::size_t elements =
      std::accumulate(data.offsets.begin(), data.offsets.end() - 1, std::size_t{0});
  std::exclusive_scan(data.offsets.begin(), data.offsets.end(), data.offsets.begin(),
                      std::uint32_t{0});
  return in.Require(elements <= kMaxValues) ? elements : 0;
}

// A detection's score has a part of its own, and its box and optional fields share the last. Any
// other field is in its parent's part.
std::size_t PartOf(const Type& parent, std::size_t field, std::size_t parents_part) {
  return parent.kind() == Type::Kind::kDetection ? std::min(field, kParts - 1) : parents_part;
}

void Pack(const Column& column, Precision precision, std::size_t part, Parts& parts) {
  const Column::Data& data = column.data();
  std::string& out = parts[part];
  Put<std::uint8_t>(out, column.has_nulls());
  PackFlags(data.valid, out);
  switch (LayoutOf(data.type)) {
    case Layout::kBool: PackFlags(data.bools, out); break;
    case Layout::kInt: PackInts(data.ints, out); break;
    case Layout::kDouble: PackDoubles(data.doubles, precision, out); break;
    case Layout::kText: PackTexts(column, out); break;
    case Layout::kList: {
      std::vector<std::int64_t> lengths(data.size);
      for (std::size_t i = 0; i < data.size; ++i)
        lengths[i] = data.offsets[i + 1] - data.offsets[i];
      PackInts(lengths, out);
      break;
    }
    case Layout::kStruct: break;
  }
  for (std::size_t i = 0; i < data.children.size(); ++i) {
    Pack(data.children[i], PrecisionOf(data.type, i, precision), PartOf(data.type, i, part), parts);
  }
}

Column Unpack(std::span<ByteReader> parts, std::size_t part, const Type& type, std::size_t size,
              Precision precision) {
  Column::Data data{.type = type, .size = size};
  if (part < parts.size()) {
    ByteReader& in = parts[part];
    if (in.Get<std::uint8_t>()) data.valid = UnpackFlags(in, size);
    switch (LayoutOf(type)) {
      case Layout::kBool: data.bools = UnpackFlags(in, size); break;
      case Layout::kInt: data.ints = UnpackInts(in, size); break;
      case Layout::kDouble: data.doubles = UnpackDoubles(in, size, precision); break;
      case Layout::kText: UnpackTexts(in, data); break;
      case Layout::kList: size = UnpackOffsets(in, data); break;
      case Layout::kStruct: break;
    }
  }
  for (std::size_t i = 0; i < type.fields().size(); ++i) {
    data.children.push_back(Unpack(parts, PartOf(type, i, part), type.fields()[i].type, size,
                                   PrecisionOf(type, i, precision)));
  }
  return Column(std::move(data));
}

}  // namespace

void PackInts(std::span<const std::int64_t> numbers, std::string& out) {
  const auto low = static_cast<std::uint64_t>(numbers.empty() ? 0 : std::ranges::min(numbers));
  const auto high = static_cast<std::uint64_t>(numbers.empty() ? 0 : std::ranges::max(numbers));
  Put(out, low);
  Put(out, high);
  const std::size_t width = WidthOf(high - low);
  for (const std::int64_t number : numbers) {
    const std::uint64_t distance = static_cast<std::uint64_t>(number) - low;
    out.append(reinterpret_cast<const char*>(&distance), width);
  }
}

std::vector<std::int64_t> UnpackInts(ByteReader& in, std::size_t size) {
  return ReadInts<std::int64_t>(in, size, std::identity());
}

// The deltas are unsigned, so that an overflow wraps around and unpacking wraps it back.
void PackDeltas(std::span<const std::int64_t> numbers, std::string& out) {
  if (numbers.empty()) return;
  std::vector<std::int64_t> deltas(numbers.size());
  std::adjacent_difference(numbers.begin(), numbers.end(), deltas.begin(),
                           std::minus<std::uint64_t>());
  Put(out, deltas.front());
  PackInts(std::span(deltas).subspan(1), out);
}

std::vector<std::int64_t> UnpackDeltas(ByteReader& in, std::size_t size) {
  if (size == 0) return {};
  const auto first = in.Get<std::int64_t>();
  std::vector<std::int64_t> numbers = ReadInts<std::int64_t>(in, size - 1, std::identity(), 1);
  std::exclusive_scan(numbers.begin(), numbers.end(), numbers.begin(), first,
                      std::plus<std::uint64_t>());
  return numbers;
}

void PackFlags(std::span<const std::uint8_t> flags, std::string& out) {
  std::vector<std::uint8_t> bits((flags.size() + 7) / 8);
  for (std::size_t i = 0; i < flags.size(); ++i) bits[i / 8] |= (flags[i] != 0) << i % 8;
  out.append(bits.begin(), bits.end());
}

std::vector<std::uint8_t> UnpackFlags(ByteReader& in, std::size_t size) {
  const std::string_view bits = in.Bytes((size + 7) / 8);
  std::vector<std::uint8_t> flags(in.ok() ? size : 0);
  for (std::size_t i = 0; i < flags.size(); ++i) flags[i] = bits[i / 8] >> i % 8 & 1;
  return flags;
}

Parts PackColumn(const Column& column) {
  Parts parts;
  Pack(column, Precision::kDouble, 0, parts);
  for (std::string& part : parts) {
    if (!part.empty()) part = Seal(std::move(part));
  }
  return parts;
}

std::optional<Column> UnpackColumn(const Parts& parts, const Type& type, std::size_t size,
                                   Detail detail) {
  std::vector<ByteReader> readers;
  for (const std::string& part : std::span(parts).first(PartsFor(detail)))
    readers.emplace_back(Unseal(part).value_or(""));
  Column column = Unpack(readers, 0, type, size, Precision::kDouble);
  return std::ranges::all_of(readers, &ByteReader::ok) ? std::optional(std::move(column))
                                                       : std::nullopt;
}

std::optional<Column> UnpackVectors(const Parts& parts, std::size_t size, const Rows& rows) {
  ByteReader in(Unseal(parts[0]).value_or(""));
  Column::Data all{.size = size};
  if (in.Get<std::uint8_t>()) all.valid = UnpackFlags(in, size);
  const std::size_t elements = UnpackOffsets(in, all);
  in.Require(in.Get<std::uint8_t>() == 0);  // No number is NULL.
  const std::string_view numbers = in.Bytes(elements * sizeof(float));
  if (!in.ok()) return std::nullopt;

  Column::Data some{.type = Type::Vector(), .size = rows.size(), .offsets = {0}};
  std::string chosen;
  for (const std::uint32_t row : rows) {
    if (!all.valid.empty()) some.valid.push_back(all.valid[row]);
    chosen += numbers.substr(all.offsets[row] * sizeof(float),
                             (all.offsets[row + 1] - all.offsets[row]) * sizeof(float));
    some.offsets.push_back(chosen.size() / sizeof(float));
  }
  ByteReader floats(chosen);
  some.children = {Column::Of(UnpackDoubles(floats, some.offsets.back(), Precision::kSingle))};
  return Column(std::move(some));
}

void PutColumn(const Column& column, std::string& out) {
  Put<std::uint32_t>(out, column.size());
  for (const std::string& part : PackColumn(column)) PutText(out, part);
}

Column GetColumn(ByteReader& in, const Type& type) {
  const auto size = in.Get<std::uint32_t>();
  Parts parts;
  for (std::string& part : parts) part = in.Text();
  const std::optional<Column> column = UnpackColumn(parts, type, size, Detail::kAll);
  in.Require(column.has_value());
  return column.value_or(Column());
}

std::string Seal(std::string bytes) {
  Put(bytes, libdeflate_crc32(0, bytes.data(), bytes.size()));
  return bytes;
}

std::optional<std::string_view> Unseal(std::string_view sealed) {
  ByteReader in(sealed);
  const std::string_view bytes = in.Bytes(sealed.size() - sizeof(std::uint32_t));
  const auto checksum = in.Get<std::uint32_t>();
  return in.ok() && checksum == libdeflate_crc32(0, bytes.data(), bytes.size())
             ? std::optional(bytes)
             : std::nullopt;
}

}  // namespace viva
