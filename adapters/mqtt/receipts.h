#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "bridge/adapter.h"

namespace topicbridge::mqtt {

// The receiver's half of QoS 2: the packet ids of messages that are stored and that the broker has not
// released. They are kept in the source's notes, and so in the commit that has their messages.
class Receipts {
 public:
  explicit Receipts(Inlet& inlet);

  // Returns false for a repeat. Another message under a known id is new: a broker that has gone back to an
  // older state uses ids again without releasing them.
  bool add(std::uint16_t id, const Message& message);
  void remove(std::uint16_t id);
  // The broker has no session.
  void clear();
  // Call in the task that made the changes.
  void save();

 private:
  Inlet& inlet_;
  std::map<std::uint16_t, std::uint64_t> hashOfId_;
  std::set<unsigned> changedPages_;
};

}  // namespace topicbridge::mqtt
