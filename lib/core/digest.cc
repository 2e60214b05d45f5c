#include "core/digest.h"

#include <openssl/evp.h>

#include <new>

#include "absl/strings/escaping.h"

namespace viva {

Hasher::Hasher() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!context_ || !EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr))
    throw std::bad_alloc();
}

Hasher& Hasher::AddBytes(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

Hasher& Hasher::Add(std::string_view part) {
  return Add(static_cast<std::int64_t>(part.size())).AddBytes(part);
}

Hasher& Hasher::Add(std::int64_t number) {
  return AddBytes({reinterpret_cast<const char*>(&number), sizeof number});
}

std::string Hasher::Finish() {
  std::string digest(32, '\0');
  EVP_DigestFinal_ex(context_.get(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  EVP_DigestInit_ex(context_.get(), nullptr, nullptr);
  return digest;
}

std::string Hasher::FinishHex() { return absl::BytesToHexString(Finish()); }

}  // namespace viva
