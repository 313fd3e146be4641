#pragma once

#include <proton/link.h>

#include <deque>
#include <string>

#include "adapters/amqp/codec.h"
#include "bridge/adapter.h"

namespace topicbridge::amqp {

// What a receiver reads: a queue, or a durable subscription to a filter in the broker's spelling.
struct Node {
  bool isQueue = false;
  std::string address;
  std::string share;  // The name under which a group's members share the subscription, if they do.

  // Of a subscription, as in the notes.
  [[nodiscard]] std::string name() const;
  static Node named(std::string_view name);
  auto operator<=>(const Node&) const = default;
};

// One receiving link. It must not be used once its connection has gone.
class Receiver {
 public:
  static constexpr int window = 1000;

  // With `ending`, a subscription that lasts by its timeout gets none, so that closing the link removes it.
  Receiver(pn_session_t* session, const Profile& profile, Node node, bool ending);

  [[nodiscard]] pn_link_t* link() const { return link_; }
  [[nodiscard]] const Node& node() const { return node_; }

  // Hands over the messages that have come, until the inlet is held. Returns how many.
  size_t deliver(Decoder& decoder, Inlet& inlet);
  // Accepts the oldest of those that were handed over.
  void acknowledge(size_t count);
  [[nodiscard]] bool hasUnacknowledged() const { return !unsettled_.empty(); }
  // Gives credit for as much as has been acknowledged.
  void topUp();

 private:
  void handOver(Decoder& decoder, Inlet& inlet);

  const Profile& profile_;
  Node node_;
  pn_link_t* link_;
  std::string bytes_;  // Of the message that is coming.
  size_t size_ = 0;    // With what was too much to keep.
  std::deque<pn_delivery_t*> unsettled_;
};

}  // namespace topicbridge::amqp
