#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace viva {

// SHA-256: the one hash behind everything that is stored.
class Hasher {
 public:
  Hasher();

  // Adds the bytes as they are.
  Hasher& AddBytes(std::string_view bytes);
  // Adds a part, so that ("ab", "c") and ("a", "bc") differ.
  Hasher& Add(std::string_view part);
  Hasher& Add(std::int64_t number);

  // The 32 bytes of the digest. The hasher then starts afresh.
  std::string Finish();
  std::string FinishHex();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace viva
