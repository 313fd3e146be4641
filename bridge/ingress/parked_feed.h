#pragma once

#include <map>
#include <optional>
#include <string>

#include "bridge/adapter/supervisor.h"
#include "bridge/ingress/intake.h"

namespace topicbridge {

// Gives the bus its parked copies, oldest first for each address, once it can take them. Until then it logs
// and remembers why they wait.
//
// Threading: use only on the loop.
class ParkedFeed {
 public:
  ParkedFeed(Bus& bus, Intake& intake, Queues& queues, Trimmer& trimmer, DeadLetters& deadLetters,
             Counters& counters, Supervisor& notices)
      : bus_(bus),
        intake_(intake),
        queues_(queues),
        trimmer_(trimmer),
        deadLetters_(deadLetters),
        counters_(counters),
        notices_(notices) {}

  // Takes a step. Call after each commit, and at the time that it returns if a rate holds copies back.
  std::optional<Clock::time_point> advance();
  // Call about once a second.
  void tick();
  // Why the bus last refused the oldest copy for that address, or nothing.
  [[nodiscard]] std::string reasonFor(const std::string& address) const;

 private:
  // Why an address was refused, and the state of the bus then. The address is not tried again until that
  // state changes.
  struct Blockage {
    std::string reason;
    std::optional<std::uint64_t> ruleChanges;
    std::optional<std::uint64_t> depth;
  };

  // The depth of the local queue that the address leads to, if any.
  [[nodiscard]] std::optional<std::uint64_t> depthAt(const std::string& address) const;
  [[nodiscard]] bool isStillBlocked(const std::string& address) const;
  // Returns the work that is left of `allowance`.
  size_t release(const std::string& address, const ParkedCopies::SideQueues& sides, size_t allowance);
  // These three throw Refusal while the copy must go on waiting.
  void requireRoom(const std::string& address);
  void deliver(const std::string& address, const Item& item);
  void put(const Destination& destination, const Item& item);
  [[nodiscard]] std::optional<Refusal> refusalOf(LocalQueue& queue, size_t bodyBytes) const;
  void deadLetter(const Item& item, const Refusal& refusal);

  Bus& bus_;
  Intake& intake_;
  Queues& queues_;
  Trimmer& trimmer_;
  DeadLetters& deadLetters_;
  Counters& counters_;
  Supervisor& notices_;
  std::map<std::string, Blockage> blockages_;   // By address.
  std::optional<Clock::time_point> notBefore_;  // What advance() will return.
  std::string lastServed_;                      // The next step starts after it, so that each has its turn.
};

}  // namespace topicbridge
