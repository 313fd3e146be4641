#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "bridge/egress/memory_budget.h"
#include "bridge/egress/parked_queues.h"
#include "bridge/routing/routing_table.h"

namespace topicbridge {

// Queue entries that a link has read together. Batches are settled strictly in order, so each queue stays
// first in, first out.
struct InFlightBatch {
  enum class Stage : std::uint8_t { awaitingSync, staged, sent, answered };
  enum class Disposition : std::uint8_t { send, sentEarlier, expired, park, deadLetter };
  struct Entry {
    Item item;
    Disposition disposition = Disposition::send;
    ParkedAddress* parkAt = nullptr;
    std::optional<std::uint64_t> expectedEcho;
    bool ownEchoSuppressed = false;  // Only the domain's other links expect that echo.
    std::string_view fault;          // Why it becomes a dead letter.

    [[nodiscard]] Sequence serial() const { return item.entry->sequence; }
  };

  InFlightBatch(MemoryBudget::Account& account, size_t connectionNumber)
      : charge(account), connection(connectionNumber) {}

  // Whether it tries an address that could not be parked, since too many are.
  [[nodiscard]] bool retriesOverflow() const { return outgoing->retriesAddress && fromParked == nullptr; }

  MemoryBudget::Charge charge;
  size_t connection;  // The connection that it was made for.
  Stage stage = Stage::staged;
  std::vector<Entry> entries;
  std::shared_ptr<Batch> outgoing = std::make_shared<Batch>();  // A message for each entry that is sent.
  std::vector<Outcome> outcomes;
  RoutingTablePtr table;  // The one by which its echoes are expected, if any are.
  ParkedAddress* fromParked = nullptr;
  // True if its entries are not at the front of their queues. Their outcomes then go into the journal.
  bool outOfTurn = false;
  bool sentInSearch = false;  // For a poison message. No other batch was under way with it.
  size_t bytes = 0;
  size_t unansweredWithIt = 0;  // How many messages the link had unanswered once this batch was staged.
  std::optional<Clock::time_point> sentAt;  // Set if it has reached the sink.
};

}  // namespace topicbridge
