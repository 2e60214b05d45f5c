// SHA-256 as FIPS 180-4 defines it. OpenSSL offers no call that hashes several messages at once.

#include "core/short_digests.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/bytes.h"
#include "core/digest.h"
#include "core/vectorized.h"

namespace viva {
namespace {

constexpr std::size_t kDigestLanes = 16;
constexpr std::size_t kShaBlockBytes = 64;
constexpr std::size_t kShaPaddingBytes = 9;  // At least a byte of 0x80, and the length in 8 bytes.
constexpr std::size_t kMostBlocksInLanes = 8;

// One word of each message.
using DigestLanes = std::uint32_t __attribute__((vector_size(4 * kDigestLanes)));
using ShaBlock = std::array<std::array<std::uint32_t, kDigestLanes>, 16>;
using ShaState = std::array<std::array<std::uint32_t, kDigestLanes>, 8>;

// The first 32 bits of the fractions of the square or cube roots of the first primes, which is how
// the standard defines its constants.
template <std::size_t kCount>
consteval std::array<std::uint32_t, kCount> RootsOfPrimes(int degree) {
  std::array<std::uint32_t, kCount> fractions{};
  std::size_t found = 0;
  for (std::uint64_t number = 2; found < kCount; ++number) {
    std::uint64_t divisor = 2;
    while (number % divisor != 0) ++divisor;
    if (divisor < number) continue;
    std::uint64_t root = 0;  // In steps of 2^-32.
    for (std::uint64_t bit = std::uint64_t{1} << 35; bit != 0; bit >>= 1) {
      __uint128_t power = 1;
      for (int i = 0; i < degree; ++i) power *= root | bit;
      if (power <= __uint128_t{number} << (32 * degree)) root |= bit;
    }
    fractions[found++] = static_cast<std::uint32_t>(root);
  }
  return fractions;
}

constexpr auto kShaInitialState = RootsOfPrimes<8>(2);
constexpr auto kShaRoundConstants = RootsOfPrimes<64>(3);

// A function cannot return a vector that is wider than the baseline processor's.
#define VIVA_ROTATE(x, bits) ((x) >> (bits) | (x) << (32 - (bits)))

// `block` holds the messages' bytes as they lie in memory.
VIVA_VECTORIZED void CompressLanes(const ShaBlock& block, ShaState& state) {
  DigestLanes w[16];  // NOLINT(*-avoid-c-arrays): a template would drop the vector's attribute.
  DigestLanes v[8];   // NOLINT(*-avoid-c-arrays)
  std::memcpy(w, &block, sizeof w);
  std::memcpy(v, &state, sizeof v);
#pragma GCC unroll 64
  for (std::size_t i = 0; i < 64; ++i) {
    DigestLanes& word = w[i % 16];
    if (i < 16) {
      word = (VIVA_ROTATE(word, 8) & 0xFF00FF00) | (VIVA_ROTATE(word, 24) & 0x00FF00FF);
    } else {
      const DigestLanes x = w[(i - 15) % 16];
      const DigestLanes y = w[(i - 2) % 16];
      word += (VIVA_ROTATE(x, 7) ^ VIVA_ROTATE(x, 18) ^ x >> 3) + w[(i - 7) % 16] +
              (VIVA_ROTATE(y, 17) ^ VIVA_ROTATE(y, 19) ^ y >> 10);
    }
    // The eight variables stay in place, and their names move on by one in each round.
    const auto at = [i](std::size_t name) { return (name + 64 - i) % 8; };
    const DigestLanes a = v[at(0)];
    const DigestLanes e = v[at(4)];
    const DigestLanes sum = v[at(7)] + kShaRoundConstants[i] + word +
                            (VIVA_ROTATE(e, 6) ^ VIVA_ROTATE(e, 11) ^ VIVA_ROTATE(e, 25)) +
                            (v[at(6)] ^ (e & (v[at(5)] ^ v[at(6)])));
    v[at(3)] += sum;
    v[at(7)] = sum + (VIVA_ROTATE(a, 2) ^ VIVA_ROTATE(a, 13) ^ VIVA_ROTATE(a, 22)) +
               ((a & v[at(1)]) | (v[at(2)] & (a | v[at(1)])));
  }
  std::memcpy(w, &state, sizeof state);
  for (std::size_t i = 0; i < state.size(); ++i) v[i] += w[i];
  std::memcpy(&state, v, sizeof state);
}

#undef VIVA_ROTATE

std::size_t ShaBlocksFor(std::string_view message) {
  return (message.size() + kShaPaddingBytes + kShaBlockBytes - 1) / kShaBlockBytes;
}

// Writes block `index` of the padded message into a lane that holds zeros.
void FillLane(std::string_view message, std::size_t index, std::size_t lane, ShaBlock& block) {
  if (index + 1 == ShaBlocksFor(message))
    block.back()[lane] = __builtin_bswap32(static_cast<std::uint32_t>(8 * message.size()));
  if (index * kShaBlockBytes > message.size()) return;
  const std::string_view part = message.substr(index * kShaBlockBytes, kShaBlockBytes);
  const std::size_t words = part.size() / 4;
  for (std::size_t i = 0; i < words; ++i) std::memcpy(&block[i][lane], part.data() + 4 * i, 4);
  if (words == block.size()) return;
  std::uint32_t last = 0x80;
  for (std::size_t i = part.size(); i > 4 * words; --i)
    last = last << 8 | static_cast<std::uint8_t>(part[i - 1]);
  block[words][lane] = last;
}

void DigestInLanes(std::span<const std::string_view> messages, std::size_t blocks,
                   std::span<std::int64_t> digests) {
  ShaState state;
  for (std::size_t i = 0; i < state.size(); ++i) state[i].fill(kShaInitialState[i]);
  for (std::size_t index = 0; index < blocks; ++index) {
    ShaBlock block{};
    for (std::size_t lane = 0; lane < messages.size(); ++lane)
      FillLane(messages[lane], index, lane, block);
    CompressLanes(block, state);
    for (std::size_t lane = 0; lane < messages.size(); ++lane) {
      if (index + 1 != ShaBlocksFor(messages[lane])) continue;
      digests[lane] = static_cast<std::int64_t>(
          __builtin_bswap64(std::uint64_t{state[0][lane]} << 32 | state[1][lane]));
    }
  }
}

}  // namespace

std::vector<std::int64_t> ShortDigests(std::string_view bytes, std::span<const std::size_t> ends) {
  std::vector<std::int64_t> digests(ends.size());
  std::array<std::string_view, kDigestLanes> messages;
  for (std::size_t first = 0, begin = 0; first < ends.size(); first += kDigestLanes) {
    const std::size_t count = std::min(kDigestLanes, ends.size() - first);
    std::size_t blocks = 0;
    for (std::size_t lane = 0; lane < count; begin = ends[first + lane++]) {
      messages[lane] = {bytes.data() + begin, ends[first + lane] - begin};
      blocks = std::max(blocks, ShaBlocksFor(messages[lane]));
    }
    if (blocks <= kMostBlocksInLanes) {
      DigestInLanes(std::span(messages).first(count), blocks, std::span(digests).subspan(first));
      continue;
    }
    Hasher hasher;
    for (std::size_t lane = 0; lane < count; ++lane) {
      digests[first + lane] =
          ByteReader(hasher.AddBytes(messages[lane]).Finish()).Get<std::int64_t>();
    }
  }
  return digests;
}

}  // namespace viva
