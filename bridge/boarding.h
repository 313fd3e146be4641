#pragma once

#include <vector>

#include "bridge/core.h"
#include "bridge/flight.h"
#include "bridge/inquiry.h"
#include "bridge/journal.h"

namespace topicbridge {

// Decides what becomes of each entry that a link reads, and makes the messages that are sent.
class Boarding {
 public:
  Boarding(Core& core, const LinkConfig& link, const Journal& journal, WaitingRoom& waitingRoom)
      : core_(core), link_(link), journal_(journal), waitingRoom_(waitingRoom) {}

  // The core has a new plan, which may lack the link.
  void rebind();
  [[nodiscard]] bool countsEchoes() const { return countsEchoes_; }

  void load(Flight& flight, Item item, std::int64_t now);
  // Its copy never reached the broker.
  void withdrawEcho(Flight::Passenger& passenger, std::string_view address);
  // Finds the inquiry its next witness, and tells it so. One at an untried address overtakes nothing.
  std::optional<Item> callWitness(QueueReader reader, Inquiry& inquiry);

 private:
  void expectEcho(Flight& flight, std::uint64_t hash, std::string_view path);
  void forEachEchoingLedger(std::string_view address, const std::function<void(EchoLedger&)>& action);

  Core& core_;
  const LinkConfig& link_;
  const Journal& journal_;
  WaitingRoom& waitingRoom_;
  std::vector<size_t> linksOfDomain_;
  bool countsEchoes_ = false;
};

}  // namespace topicbridge
