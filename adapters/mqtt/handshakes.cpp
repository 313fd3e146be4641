#include "adapters/mqtt/handshakes.h"

#include <utility>

#include "adapters/mqtt/reasons.h"

namespace topicbridge::mqtt {

// A note is twice the packet id, plus 1 once it is taken.
void Handshakes::note(std::uint16_t id, const Exchange& exchange) {
  journal_.set(exchange.serial, {Journal::State::open, (2U * id) + (exchange.taken ? 1U : 0U)});
}

std::uint16_t Handshakes::idOf(Sequence serial) const {
  const Journal::Record* const record = journal_.find(serial);
  return record == nullptr ? 0 : static_cast<std::uint16_t>(record->note / 2);
}

bool Handshakes::resume(Client& client, const std::string& broker, bool sessionPresent) {
  if (broker != journal_.memo() || (any() && !sessionPresent)) return false;
  client_ = &client;
  journal_.review(0);
  for (const Sequence serial : journal_.doubts()) {
    const Journal::Record& record = *journal_.find(serial);
    const bool abandoned = record.state == Journal::State::abandoned;
    lastId_ = idOf(serial);
    exchanges_[lastId_] = {serial, abandoned || record.note % 2 != 0, true};
    // Left with the broker, the id would make it take a later message for a repeat.
    if (abandoned) toRelease_.push_back(lastId_);
  }
  releaseTaken();
  return true;
}

size_t Handshakes::giveUp() {
  const std::vector<Sequence> serials = journal_.doubts();
  for (const Sequence serial : serials) journal_.erase(serial);
  return serials.size();
}

void Handshakes::suspend() {
  ++connection_;
  client_ = nullptr;
  exchanges_.clear();
  toRelease_.clear();
}

void Handshakes::reserve(std::span<const Sequence> serials, Task reserved) {
  for (const Sequence serial : serials) {
    if (idOf(serial) != 0) continue;
    // The core has far fewer under way than there are ids.
    ++lastId_;
    while (lastId_ == 0 || exchanges_.contains(lastId_)) ++lastId_;
    note(lastId_, exchanges_[lastId_] = {serial});
  }
  journal_.whenStored([this, connection = connection_, reserved = std::move(reserved)] {
    if (connection == connection_) reserved();
  });
}

void Handshakes::send(Sequence serial, Ticket ticket, Publication publication) {
  const std::uint16_t id = idOf(serial);
  Exchange& exchange = exchanges_.at(id);
  exchange.ticket = ticket;
  publication.again = exchange.again;
  exchange.taken ? client_->release(id) : client_->publishAs(id, publication);
}

void Handshakes::withdraw(Sequence serial) {
  exchanges_.erase(idOf(serial));
  journal_.erase(serial);
}

std::optional<Handshakes::Ticket> Handshakes::taken(std::uint16_t id, std::uint8_t code) {
  const auto found = exchanges_.find(id);
  if (found == exchanges_.end() || !found->second.ticket || found->second.taken) return std::nullopt;
  Exchange& exchange = found->second;
  // Some brokers say of a repeat that its id is in use.
  if (code < firstFailureCode || (code == packetIdInUse && exchange.again)) {
    exchange.taken = true;
    note(id, exchange);
    toRelease_.push_back(id);
    return std::nullopt;
  }
  const auto ticket = std::exchange(exchange.ticket, std::nullopt);
  // One that is refused for now stays open, since open ones go first and those behind it are open too.
  if (!isTemporary(code) || code == packetIdInUse) withdraw(exchange.serial);
  return ticket;
}

void Handshakes::releaseTaken() {
  if (toRelease_.empty()) return;
  journal_.whenStored([this, connection = connection_, ids = std::exchange(toRelease_, {})] {
    if (connection != connection_) return;
    for (const std::uint16_t id : ids) client_->release(id);
    client_->flush();
  });
}

std::optional<Handshakes::Ticket> Handshakes::completed(std::uint16_t id) {
  const auto found = exchanges_.find(id);
  if (found == exchanges_.end() || !found->second.taken) return std::nullopt;
  const Exchange exchange = found->second;
  exchanges_.erase(found);
  exchange.ticket ? journal_.set(exchange.serial, {Journal::State::confirmed})
                  : journal_.erase(exchange.serial);
  return exchange.ticket;
}

}  // namespace topicbridge::mqtt
