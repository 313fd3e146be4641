#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "bridge/bus/authority.h"

namespace topicbridge::http {

// Tokens that stand for a user's login, so that a browser need not keep the password. A token is signed and
// not stored, so it outlasts a restart. It ends with its lifetime, a logout, or a change of the password.
class Sessions {
 public:
  static constexpr std::chrono::hours lifetime{12};

  Sessions(std::string secret, const Authority& authority)
      : secret_(std::move(secret)), authority_(authority) {}

  // Times are in milliseconds since 1970.
  [[nodiscard]] std::string tokenFor(const std::string& user, std::int64_t now) const;
  // Gives nothing unless the token is valid.
  [[nodiscard]] std::optional<std::string> userOf(std::string_view token, std::int64_t now) const;

 private:
  [[nodiscard]] std::string sign(const std::string& user, std::int64_t endsAt) const;

  std::string secret_;
  const Authority& authority_;
};

// Compares in a time that does not depend on where the two differ.
bool isSameSecret(std::string_view given, std::string_view expected);

}  // namespace topicbridge::http
