#include <gtest/gtest.h>
#include <proton/session.h>
#include <proton/transport.h>

#include <random>
#include <set>

#include "adapters/amqp/codec/engine.h"

namespace topicbridge::amqp {
namespace {

// Two engines, with one link from the first to the second.
class JoinedEngines : public testing::Test {
 protected:
  JoinedEngines() {
    pn_transport_set_max_frame(to_.transport, 16 * kibibyte);
    pn_connection_open(from_.connection);
    pn_session_t* const session = pn_session(from_.connection);
    pn_session_open(session);
    sender_ = pn_sender(session, "link");
    pn_link_open(sender_);
    exchange();
  }

  void send(size_t bytes) {
    pn_delivery_t* const delivery = from_.deliveries.start(sender_, std::to_string(++sent), bytes);
    if (bytes > LargeDeliveries::largeBytes) enlargedOut.insert(delivery);
    pn_link_send(sender_, std::string(bytes, 'x').data(), bytes);
    pn_link_advance(sender_);
  }

  // The receiver settles only once it has had all that was sent.
  void exchange() {
    pass(from_, to_);
    for (pn_delivery_t* delivery : std::exchange(unsettled_, {})) {
      pn_delivery_update(delivery, PN_ACCEPTED);
      pn_delivery_settle(delivery);
    }
    pass(to_, from_);
    pass(from_, to_);
  }

  size_t sent = 0;
  size_t received = 0;
  std::set<pn_delivery_t*> enlargedOut;
  std::set<pn_delivery_t*> enlargedIn;
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same in every run.

 private:
  void pass(Driver& writer, Driver& reader) {
    std::string bytes;
    dispatch(writer);
    writer.collect(bytes);
    for (std::string_view rest = bytes; !rest.empty(); dispatch(reader))
      rest.remove_prefix(reader.feed(rest.substr(0, 1 + (random() % 5000))));
  }

  void dispatch(Driver& driver) {
    while (pn_event_t* const event = driver.nextEvent()) {
      const pn_event_type_t type = pn_event_type(event);
      if (type == PN_DELIVERY)
        &driver == &to_ ? receive(pn_event_delivery(event)) : pn_delivery_settle(pn_event_delivery(event));
      if (&driver == &from_ || type != PN_LINK_REMOTE_OPEN) continue;
      pn_connection_open(to_.connection);
      pn_session_open(pn_event_session(event));
      pn_link_open(pn_event_link(event));
      pn_link_flow(pn_event_link(event), 1'000'000);
    }
  }

  void receive(pn_delivery_t* delivery) {
    if (!pn_delivery_readable(delivery) || pn_delivery_partial(delivery)) return;
    if (pn_delivery_pending(delivery) > LargeDeliveries::largeBytes) enlargedIn.insert(delivery);
    pn_link_advance(pn_delivery_link(delivery));
    unsettled_.push_back(delivery);
    ++received;
  }

  Driver from_;
  Driver to_;
  pn_link_t* sender_ = nullptr;
  std::vector<pn_delivery_t*> unsettled_;
};

TEST_F(JoinedEngines, RareLargeMessagesEnlargeOnlyAsManyBuffersAsAreUnderWayAtOnce) {
  constexpr size_t burst = 100;
  for (int round = 0; round < 60; ++round) {
    const std::set<size_t> large{random() % burst, random() % burst};
    for (size_t at = 0; at < burst; ++at) send(large.contains(at) ? 2000 + (random() % 40'000) : 100);
    exchange();
  }
  EXPECT_EQ(received, sent);
  EXPECT_EQ(enlargedOut.size(), 2);
  EXPECT_EQ(enlargedIn.size(), 2);
}

}  // namespace
}  // namespace topicbridge::amqp
