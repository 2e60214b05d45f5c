#include "core/packing.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "absl/crc/crc32c.h"
#include "core/values.h"

namespace viva {
namespace {

// A constant run takes no bytes, so its length needs a bound of its own.
constexpr std::size_t kMaxValues = std::size_t{1} << 30;

// How the DOUBLE leaves under a type are kept.
enum class Precision : std::uint8_t { kDouble, kSingle, kSteps };

Precision PrecisionUnder(const Type& type, Precision inherited) {
  if (type.kind() == Type::Kind::kVector) return Precision::kSingle;
  return type.kind() == Type::Kind::kDetection ? Precision::kSteps : inherited;
}

std::size_t WidthOf(std::uint64_t range) {
  return range == 0 ? 0 : std::bit_ceil<std::size_t>((std::bit_width(range) + 7) / 8);
}

template <typename Stored, typename T, typename Convert>
std::vector<T> ReadArray(ByteReader& in, std::size_t size, const Convert& convert) {
  const std::string_view bytes = in.Bytes(size * sizeof(Stored));
  std::vector<T> numbers(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    Stored stored;
    std::memcpy(&stored, bytes.data() + i * sizeof stored, sizeof stored);
    numbers[i] = convert(stored);
  }
  return numbers;
}

// Unpacks what PackInts wrote, converting on the way.
template <typename T, typename Convert>
std::vector<T> ReadInts(ByteReader& in, std::size_t size, const Convert& convert) {
  const auto low = in.Get<std::uint64_t>();
  const auto high = in.Get<std::uint64_t>();
  if (!in.Require(size <= kMaxValues)) return {};
  const auto restore = [&](std::uint64_t distance) {
    return static_cast<T>(convert(static_cast<std::int64_t>(low + distance)));
  };
  switch (WidthOf(high - low)) {
    case 0: return std::vector<T>(size, restore(0));
    case 1: return ReadArray<std::uint8_t, T>(in, size, restore);
    case 2: return ReadArray<std::uint16_t, T>(in, size, restore);
    case 4: return ReadArray<std::uint32_t, T>(in, size, restore);
    default: return ReadArray<std::uint64_t, T>(in, size, restore);
  }
}

void PackDoubles(std::span<const double> numbers, Precision precision, std::string& out) {
  if (precision == Precision::kSteps) {
    std::vector<std::int64_t> steps;
    for (const double number : numbers) steps.push_back(std::llround(number * kScoreSteps));
    PackInts(steps, out);
    return;
  }
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const double number : numbers) {
    low = std::min(low, number);
    if (std::isnan(number) || number > high) high = number;  // NaN is the greatest.
  }
  Put(out, low);
  Put(out, high);
  for (const double number : numbers) {
    precision == Precision::kSingle ? Put(out, static_cast<float>(number)) : Put(out, number);
  }
}

std::vector<double> UnpackDoubles(ByteReader& in, std::size_t size, Precision precision) {
  if (precision == Precision::kSteps) {
    return ReadInts<double>(in, size, [](auto n) { return static_cast<double>(n) / kScoreSteps; });
  }
  in.Bytes(2 * sizeof(double));
  return precision == Precision::kSingle ? ReadArray<float, double>(in, size, std::identity())
                                         : ReadArray<double, double>(in, size, std::identity());
}

void Pack(const Column& column, Precision precision, std::string& out) {
  const Column::Data& data = column.data();
  Put<std::uint8_t>(out, column.has_nulls());
  PackFlags(data.valid, out);
  switch (LayoutOf(data.type)) {
    case Layout::kBool: PackFlags(data.bools, out); break;
    case Layout::kInt: PackInts(data.ints, out); break;
    case Layout::kDouble: PackDoubles(data.doubles, precision, out); break;
    case Layout::kText:
      Put<std::uint32_t>(out, data.dictionary->size());
      for (const std::string& text : *data.dictionary) PutText(out, text);
      PackInts(std::vector<std::int64_t>(data.codes.begin(), data.codes.end()), out);
      break;
    case Layout::kList: {
      std::vector<std::int64_t> lengths(data.size);
      for (std::size_t i = 0; i < data.size; ++i)
        lengths[i] = data.offsets[i + 1] - data.offsets[i];
      PackInts(lengths, out);
      break;
    }
    case Layout::kStruct: break;
  }
  for (const Column& child : data.children) Pack(child, PrecisionUnder(data.type, precision), out);
}

Column Unpack(ByteReader& in, const Type& type, std::size_t size, Precision precision) {
  Column::Data data{.type = type, .size = size};
  if (in.Get<std::uint8_t>()) data.valid = UnpackFlags(in, size);
  switch (LayoutOf(type)) {
    case Layout::kBool: data.bools = UnpackFlags(in, size); break;
    case Layout::kInt: data.ints = UnpackInts(in, size); break;
    case Layout::kDouble: data.doubles = UnpackDoubles(in, size, precision); break;
    case Layout::kText: {
      Dictionary texts;
      for (auto left = in.Get<std::uint32_t>(); left > 0 && in.ok(); --left) {
        texts.emplace_back(in.Text());
      }
      data.codes = ReadInts<std::uint32_t>(in, size, std::identity());
      in.Require(texts.size() > (data.codes.empty() ? 0 : std::ranges::max(data.codes)));
      data.dictionary = std::make_shared<const Dictionary>(std::move(texts));
      break;
    }
    case Layout::kList:
      data.offsets = ReadInts<std::uint32_t>(in, size, std::identity());
      data.offsets.push_back(0);
      size = 0;
      for (std::uint32_t& offset : data.offsets) size += std::exchange(offset, size);
      if (!in.Require(size <= kMaxValues)) size = 0;
      break;
    case Layout::kStruct: break;
  }
  for (const Field& field : type.fields()) {
    data.children.push_back(Unpack(in, field.type, size, PrecisionUnder(type, precision)));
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

// Steps are taken without sign, where overflow wraps around and back again.
void PackSteps(std::span<const std::int64_t> numbers, std::string& out) {
  if (numbers.empty()) return;
  std::vector<std::int64_t> steps(numbers.size());
  std::adjacent_difference(numbers.begin(), numbers.end(), steps.begin(),
                           std::minus<std::uint64_t>());
  Put(out, steps.front());
  PackInts(std::span(steps).subspan(1), out);
}

std::vector<std::int64_t> UnpackSteps(ByteReader& in, std::size_t size) {
  if (size == 0) return {};
  const auto first = in.Get<std::int64_t>();
  std::vector<std::int64_t> numbers = UnpackInts(in, size - 1);
  numbers.insert(numbers.begin(), first);
  std::partial_sum(numbers.begin(), numbers.end(), numbers.begin(), std::plus<std::uint64_t>());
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

void PackColumn(const Column& column, std::string& out) { Pack(column, Precision::kDouble, out); }

Column UnpackColumn(ByteReader& in, const Type& type, std::size_t size) {
  return Unpack(in, type, size, Precision::kDouble);
}

std::string Seal(std::string bytes) {
  Put(bytes, static_cast<std::uint32_t>(absl::ComputeCrc32c(bytes)));
  return bytes;
}

std::optional<std::string_view> Unseal(std::string_view sealed) {
  ByteReader in(sealed);
  const std::string_view bytes = in.Bytes(sealed.size() - sizeof(std::uint32_t));
  const absl::crc32c_t checksum(in.Get<std::uint32_t>());
  return in.ok() && checksum == absl::ComputeCrc32c(bytes) ? std::optional(bytes) : std::nullopt;
}

}  // namespace viva
