#pragma once

#include <proton/delivery.h>
#include <proton/event.h>

#include <deque>
#include <functional>
#include <string>
#include <string_view>

namespace topicbridge::amqp {

// Makes a connection's large messages reuse each other's buffers.
//
// Proton gives each message the delivery that was freed last, and never shrinks a delivery's buffer. So a
// rare large message would in time enlarge every one of thousands. This class keeps a reference to each
// delivery that has had a large message, and frees one just before Proton needs a delivery for the next.
class LargeDeliveries {
 public:
  static constexpr size_t largeBytes = 1024;

  LargeDeliveries() = default;
  ~LargeDeliveries() { releaseAll(); }
  LargeDeliveries(const LargeDeliveries&) = delete;
  LargeDeliveries& operator=(const LargeDeliveries&) = delete;

  // As pn_delivery(), for a message of that size.
  pn_delivery_t* start(pn_link_t* sender, std::string_view tag, size_t bytes);
  // How many of the next bytes from the peer to give Proton now. Handle its events before the next call.
  size_t admit(std::string_view bytes);
  // Call for each event, before it is handled.
  void observe(pn_event_t* event);
  // Call these before a link, a session or the connection is freed. If a delivery has the last reference to
  // a freed link and session, Proton frees the link twice.
  void release(pn_link_t* link);
  void release(pn_session_t* session);
  void releaseAll();

 private:
  void keep(pn_delivery_t* delivery);
  void releaseOne();
  void releaseIf(const std::function<bool(pn_link_t*)>& isFreed);

  std::deque<pn_delivery_t*> kept_;  // The oldest first.
  std::string frameStart_;           // As much of the next frame's size field as has come.
  size_t frameLeft_ = 0;
  bool frameIsLarge_ = false;
  bool isInMessage_ = false;  // The next transfer continues a message.
  bool awaitsLarge_ = false;  // The next message that arrives is a large one.
};

}  // namespace topicbridge::amqp
