#include "adapters/admin/http/sessions.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <array>
#include <stdexcept>

#include "adapters/net/base64.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::http {

bool isSameSecret(std::string_view given, std::string_view expected) {
  return given.size() == expected.size() && CRYPTO_memcmp(given.data(), expected.data(), given.size()) == 0;
}

std::string Sessions::sign(const std::string& user, std::int64_t endsAt) const {
  const std::string claim = fmt::format("{}.{}", toBase64(user), endsAt);
  const std::string covered =
      fmt::format("{}.{}.{}", claim, authority_.findUser(user)->passwordHash, authority_.lastLogoutOf(user));
  std::array<unsigned char, 32> digest{};
  if (HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
           reinterpret_cast<const unsigned char*>(covered.data()), covered.size(), digest.data(),
           nullptr) == nullptr)
    throw std::runtime_error("OpenSSL cannot sign a login");
  return claim + "." + toBase64({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

std::string Sessions::tokenFor(const std::string& user, std::int64_t now) const {
  return sign(user, now + std::chrono::milliseconds(lifetime).count());
}

std::optional<std::string> Sessions::userOf(std::string_view token, std::int64_t now) const {
  std::string_view rest = token;
  auto user = fromBase64(takeUntil(rest, '.'));
  const auto endsAt = static_cast<std::int64_t>(parseDigits(takeUntil(rest, '.')).value_or(0));
  if (!user || authority_.findUser(*user) == nullptr || endsAt <= now ||
      !isSameSecret(token, sign(*user, endsAt)))
    return std::nullopt;
  return user;
}

}  // namespace topicbridge::http
