#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "bridge/store/store.h"
#include "mappings/text/units.h"

namespace topicbridge {

// Who has changed what, and whose attempts were refused. Each entry goes to the log too. Changes and refusals
// each have their own room in the store, so that no flood of refusals can push a change out.
//
// Threading: use only on the loop.
class AuditTrail {
 public:
  static constexpr std::uint64_t maxChangeBytes = 16 * mebibyte;
  static constexpr std::uint64_t maxRefusalBytes = 4 * mebibyte;
  static constexpr size_t maxDetailBytes = 64 * kibibyte;
  // Further refusals of one user at one address, or of so many such pairs, are only counted.
  static constexpr size_t maxRefusalsPerMinute = 100;

  struct Actor {
    std::string user;
    std::string from;
  };
  // No text may hold a secret or a message's body.
  struct Entry {
    Actor actor;
    std::string action;
    std::string target;
    std::string detail;  // Only its first line goes to the log.
    bool refused = false;
    std::int64_t at = 0;  // Set by add().
  };
  // Where reading goes on: for the changes and for the refusals, the number after that of the next entry.
  using Cursor = std::array<std::uint64_t, 2>;

  explicit AuditTrail(Store& store);

  // Call in the task that makes the change, so that one commit has both.
  void add(Entry entry);
  // Call once a second.
  void tick();

  [[nodiscard]] Cursor newest() const { return {rings_[0].next, rings_[1].next}; }
  // Returns the entry before the cursor, and moves the cursor past it.
  std::optional<Entry> previous(Cursor& cursor) const;

 private:
  struct Ring {
    std::uint64_t first = 0;
    std::uint64_t next = 0;
    std::uint64_t bytes = 0;
  };

  bool isTooFrequent(const Actor& actor);
  void write(Entry entry);

  Store& store_;
  std::array<Ring, 2> rings_;                                       // Of changes, and of refusals.
  std::map<std::pair<std::string, std::string>, size_t> refusals_;  // In the present minute.
  size_t unrecorded_ = 0;
  Clock::time_point minuteEndsAt_;
};

}  // namespace topicbridge
