#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>

#include "bridge/base/worker.h"
#include "bridge/bus/audit_trail.h"
#include "bridge/bus/authority.h"

namespace topicbridge {

inline constexpr size_t maxPasswordBytes = 1024;

// The hash is salted, and takes a fraction of a second on purpose.
std::string hashPassword(std::string_view password);
bool passwordMatches(std::string_view password, std::string_view hash);

// Checks passwords one at a time on its own thread, so that messages keep flowing. Locks out guessing.
//
// Threading: call only on the loop.
class Logins {
 public:
  static constexpr unsigned maxFailuresPerUser = 5;  // From one address, in one period.
  static constexpr unsigned maxFailuresPerAddress = 50;
  static constexpr std::chrono::seconds period{60};
  static constexpr size_t maxWaiting = 100;

  enum class Verdict : std::uint8_t { accepted, wrong, lockedOut, busy };
  using Done = std::function<void(Verdict)>;

  Logins(Loop& loop, const Authority& authority, AuditTrail& audit)
      : loop_(loop), authority_(authority), audit_(audit) {}

  // May run `done` from inside this call.
  void check(std::string user, std::string password, std::string address, Done done);
  void hash(std::string password, std::function<void(std::string)> done);

 private:
  struct Attempt {
    std::string user;
    std::string password;
    std::string address;
    Done done;
  };
  struct Failures {
    Clock::time_point until;
    unsigned count = 0;
  };

  [[nodiscard]] std::optional<Verdict> known(const Attempt& attempt) const;
  [[nodiscard]] std::string storedHashOf(const std::string& user) const;
  void audit(const Attempt& attempt, Verdict verdict);
  void checkNext();
  void finish(const std::string& hash, bool fits);

  Loop& loop_;
  const Authority& authority_;
  AuditTrail& audit_;
  std::deque<Attempt> waiting_;                  // The first is being checked.
  std::map<std::string, std::string> accepted_;  // Per user, a quick digest of the hash and the password.
  std::map<std::string, Failures> failures_;
  Worker thread_{"login"};  // Last, so that it ends first.
};

}  // namespace topicbridge
