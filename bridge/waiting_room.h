#pragma once

#include <map>
#include <string>

#include "bridge/adapter.h"
#include "bridge/backoff.h"
#include "bridge/store/queues.h"

namespace topicbridge {

// Messages for an address that cannot take them, such as a missing Kafka topic, wait in a side queue of their
// route, so that they keep their order and the link's other addresses go on.
class WaitingRoom {
 public:
  static constexpr size_t maxAddresses = 10'000;

  struct Seat {
    Queue* queue = nullptr;
    size_t onTheWay = 0;  // Entries read from the route's queue that are yet to move here.
    bool sending = false;
    bool available = false;  // The last try went through.
    Clock::time_point since = Clock::now();
    Clock::time_point nextTry;
    Backoff backoff;
  };

  WaitingRoom(Queues& queues, Observer& observer, const std::string& link);

  [[nodiscard]] bool empty() const { return seats_.empty(); }
  Seat* find(const Queue& route, std::string_view address);
  // Gives nothing if too many addresses wait already.
  Seat* open(Queue& route, std::string_view address);

  void refused(Seat& seat, const std::string& reason);
  void accepted(Seat& seat);
  // The seats to send from now. Those that are done with are removed.
  std::vector<Seat*> due();

 private:
  Queues& queues_;
  Observer& observer_;
  std::map<std::string, Seat> seats_;  // By queue name.
  Clock::time_point nextLook_;
};

}  // namespace topicbridge
