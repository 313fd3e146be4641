#include "bridge/bus/logins.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <array>
#include <stdexcept>

#include "bridge/base/hash.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

using Digest = std::array<unsigned char, 32>;

std::string hexOf(const Digest& digest) { return fmt::format("{:02x}", fmt::join(digest, "")); }

// `setting` is scrypt$N$r$p$SALT.
std::string hashWith(std::string_view setting, std::string_view password) {
  const auto parts = split(setting, '$');
  const auto number = [&](size_t at) { return parseDigits(parts.at(at)).value_or(0); };
  const std::string_view salt = parts.at(4);
  Digest key{};
  if (EVP_PBE_scrypt(password.data(), password.size(), reinterpret_cast<const unsigned char*>(salt.data()),
                     salt.size(), number(1), number(2), number(3), 256 * mebibyte, key.data(),
                     key.size()) != 1) {
    throw std::runtime_error("OpenSSL cannot compute scrypt");
  }
  return fmt::format("{}${}", setting, hexOf(key));
}

bool same(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

std::string quickDigest(const std::string& hash, const std::string& password) {
  const std::string both = hash + password;
  Digest digest{};
  if (EVP_Digest(both.data(), both.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1)
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  return hexOf(digest);
}

// These parameters take 16 MiB. Five passes make up for the memory that a larger N would take.
const std::string cost = "scrypt$16384$8$5$";

}  // namespace

std::string hashPassword(std::string_view password) {
  return hashWith(cost + hex(randomNumber()) + hex(randomNumber()), password);
}

bool passwordMatches(std::string_view password, std::string_view hash) {
  return same(hashWith(hash.substr(0, hash.rfind('$')), password), hash);
}

void Logins::hash(std::string password, std::function<void(std::string)> done) {
  thread_.post([this, password = std::move(password), done = std::move(done)] {
    loop_.post([done, hash = hashPassword(password)] { done(hash); });
  });
}

// An unknown user costs as much as a known one, so that the time does not tell them apart.
std::string Logins::storedHashOf(const std::string& user) const {
  const User* const found = authority_.findUser(user);
  return found == nullptr ? cost + "nobody$" : found->passwordHash;
}

std::optional<Logins::Verdict> Logins::known(const Attempt& attempt) const {
  const auto passes = [&](const std::string& key, unsigned limit) {
    const auto found = failures_.find(key);
    return found != failures_.end() && found->second.count >= limit && loop_.now() < found->second.until;
  };
  if (passes(attempt.address, maxFailuresPerAddress) ||
      passes(attempt.address + " " + attempt.user, maxFailuresPerUser))
    return Verdict::lockedOut;
  const auto found = accepted_.find(attempt.user);
  if (found != accepted_.end() &&
      same(found->second, quickDigest(storedHashOf(attempt.user), attempt.password)))
    return Verdict::accepted;
  return std::nullopt;
}

void Logins::check(std::string user, std::string password, std::string address, Done done) {
  Attempt attempt{std::move(user), std::move(password), std::move(address), std::move(done)};
  // While the queue is full, even a cached password is refused as busy. Otherwise guessing would be free.
  const auto verdict = waiting_.size() >= maxWaiting ? Verdict::busy : known(attempt);
  if (verdict) {
    audit(attempt, *verdict);
    attempt.done(*verdict);
    return;
  }
  waiting_.push_back(std::move(attempt));
  if (waiting_.size() == 1) checkNext();
}

// An unknown name may be a password typed in the wrong place, so it is left out.
void Logins::audit(const Attempt& attempt, Verdict verdict) {
  if (verdict != Verdict::wrong && verdict != Verdict::lockedOut) return;
  audit_.add({{authority_.findUser(attempt.user) == nullptr ? "(unknown)" : attempt.user, attempt.address},
              "log in",
              "",
              verdict == Verdict::wrong ? "the name or the password is wrong" : "too many logins have failed",
              true});
}

void Logins::checkNext() {
  thread_.post([this, password = waiting_.front().password, hash = storedHashOf(waiting_.front().user)] {
    loop_.post([this, hash, fits = passwordMatches(password, hash)] { finish(hash, fits); });
  });
}

void Logins::finish(const std::string& hash, bool fits) {
  std::vector<std::pair<Done, Verdict>> answers;
  const Attempt& first = waiting_.front();
  // The password may have been changed meanwhile.
  if (fits && hash == storedHashOf(first.user)) {
    accepted_[first.user] = quickDigest(hash, first.password);
    answers.emplace_back(first.done, Verdict::accepted);
  } else {
    const Clock::time_point now = loop_.now();
    std::erase_if(failures_, [&](const auto& entry) { return entry.second.until <= now; });
    for (const std::string& key : {first.address, first.address + " " + first.user})
      ++failures_.try_emplace(key, Failures{now + period}).first->second.count;
    audit(first, Verdict::wrong);
    answers.emplace_back(first.done, Verdict::wrong);
  }
  waiting_.pop_front();
  std::erase_if(waiting_, [&](const Attempt& attempt) {
    const auto verdict = known(attempt);
    if (!verdict) return false;
    audit(attempt, *verdict);
    answers.emplace_back(attempt.done, *verdict);
    return true;
  });
  if (!waiting_.empty()) checkNext();
  for (const auto& [done, verdict] : answers) done(verdict);
}

}  // namespace topicbridge
