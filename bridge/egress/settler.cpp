#include "bridge/egress/settler.h"

#include <utility>

namespace topicbridge {
namespace {

bool isRefusal(const Outcome& outcome) {
  return outcome.kind == Outcome::Kind::rejected || outcome.kind == Outcome::Kind::unavailable;
}

}  // namespace

bool Settler::copiesLargeMessage(const InFlightBatch& batch) {
  const InFlightBatch::Entry& first = batch.entries.front();
  if (!MemoryBudget::isLarge(*first.item.row)) return false;
  if (first.disposition == Disposition::send) return isRefusal(batch.outcomes.front());
  return first.disposition == Disposition::park || first.disposition == Disposition::deadLetter;
}

Settler::Result Settler::settle(InFlightBatch& batch, bool behindResend) {
  result_ = {behindResend};
  measureLatency(batch);
  batch.outOfTurn ? settleOutOfTurn(batch) : settleInTurn(batch);
  return std::move(result_);
}

void Settler::settleInTurn(InFlightBatch& batch) {
  bool staysParked = false;
  for (size_t sent = 0; InFlightBatch::Entry & entry : batch.entries) {
    const bool stays = result_.mustResend || staysParked;
    if (entry.disposition != Disposition::send) {
      if (entry.parkAt != nullptr) --entry.parkAt->onTheWay;
      if (!stays) settleUnsent(entry);
      continue;
    }
    const Outcome& outcome = batch.outcomes.at(sent);
    const std::string_view address = batch.outgoing->messages[sent++].address;
    if (isRefusal(outcome)) echoes_.withdraw(batch, entry, address);
    if (stays) {
      if (outcome.kind == Outcome::Kind::confirmed && journal_.isExactlyOnce())
        journal_.put(entry.serial(), Journal::Record{Journal::State::confirmed});
      continue;
    }
    staysParked = batch.fromParked != nullptr && parked_.keeps(*batch.fromParked, outcome);
    if (!staysParked) apply(entry.item, outcome, address);
  }
  if (batch.fromParked != nullptr) batch.fromParked->sending = false;
}

// Only the journal changes. Each entry leaves its queue when its turn comes.
void Settler::settleOutOfTurn(InFlightBatch& batch) {
  for (size_t sent = 0; InFlightBatch::Entry & entry : batch.entries) {
    if (entry.parkAt != nullptr) --entry.parkAt->onTheWay;
    if (entry.disposition != Disposition::send) {
      journal_.put(entry.serial(), std::nullopt);
      continue;
    }
    const Outcome& outcome = batch.outcomes.at(sent);
    const std::string_view address = batch.outgoing->messages[sent++].address;
    if (outcome.kind == Outcome::Kind::tryAgain) {
      apply(entry.item, outcome, address);
    } else if (outcome.kind == Outcome::Kind::confirmed) {
      journal_.put(entry.serial(), Journal::Record{Journal::State::confirmed});
      result_.confirmedOutOfTurn = true;
    } else {
      journal_.put(entry.serial(), std::nullopt);
      echoes_.withdraw(batch, entry, address);
    }
  }
}

void Settler::settleUnsent(const InFlightBatch::Entry& entry) {
  if (entry.parkAt != nullptr) {
    park(entry.item, *entry.parkAt);
  } else if (entry.disposition == Disposition::sentEarlier) {
    apply(entry.item, {Outcome::Kind::confirmed}, "");
  } else if (entry.disposition == Disposition::deadLetter) {
    apply(entry.item, {Outcome::Kind::rejected, std::string(entry.fault)}, "");
  } else if (queues_.drop(entry.item, Drop::expired)) {
    counters_.drop(Drop::expired);
  }
}

void Settler::apply(const Item& item, const Outcome& outcome, std::string_view address) {
  if (outcome.kind == Outcome::Kind::tryAgain) {
    result_.mustResend = true;
    if (!outcome.reason.empty()) result_.reason = outcome.reason;
    return;
  }
  journal_.put(item.entry->sequence, std::nullopt);
  if (outcome.kind == Outcome::Kind::confirmed) {
    if (!queues_.finish(item, CopyOutcome::delivered)) return;
    ++counters_.delivered;
    ++queues_.find(item.entry->queue)->root().flow.delivered;
    return;
  }
  const Queue& queue = *queues_.find(item.entry->queue);
  if (outcome.kind == Outcome::Kind::rejected) {
    if (!queues_.settle(item)) return;
    queues_.addMessage(item.message());
    deadLetters_.add(queue.definition, decodeCopy(item.copy()), outcome.reason);
  } else if (ParkedAddress* const parkAt = parked_.open(queue, address, outcome)) {
    park(item, *parkAt);
  } else {
    result_ = {.mustResend = true, .reason = outcome.reason, .overflow = true};
  }
}

void Settler::park(const Item& item, ParkedAddress& address) {
  if (!queues_.settle(item)) return;
  queues_.addMessage(item.message());
  queues_.addCopy(parked_.sideQueueFor(*queues_.find(item.entry->queue), address), decodeCopy(item.copy()));
}

// The copies of one row arrived together, so they are counted together.
void Settler::measureLatency(const InFlightBatch& batch) {
  const WallTime now = queues_.clock().wallTime();
  const Row* row = nullptr;
  std::uint64_t copies = 0;
  const auto count = [&] {
    if (copies == 0) return;
    const std::chrono::duration<double> took = now - queues_.timeline().timeOf(row->id());
    latency_.add(std::max(0.0, took.count()), std::exchange(copies, 0));
  };
  for (size_t sent = 0; const InFlightBatch::Entry& entry : batch.entries) {
    if (entry.disposition != Disposition::send) continue;
    if (batch.outcomes.at(sent++).kind != Outcome::Kind::confirmed) continue;
    if (entry.item.row.get() != row) count();
    row = entry.item.row.get();
    ++copies;
  }
  count();
}

}  // namespace topicbridge
