#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "adapters/mqtt/client.h"
#include "bridge/journal.h"

namespace topicbridge::mqtt {

// The sender's half of QoS 2, kept in the journal so that it outlasts a crash. A copy's packet id is synced
// before its PUBLISH is sent, and the PUBREC before its PUBREL. The memo names the broker that has the
// session.
class Handshakes {
 public:
  using Ticket = std::uint64_t;

  explicit Handshakes(Journal& journal) : journal_(journal) {}

  // Whether the broker's session may hold any.
  [[nodiscard]] bool any() const { return !journal_.doubts().empty(); }
  // That broker's session has just been emptied.
  void startAt(const std::string& broker) { journal_.setMemo(broker); }
  // Returns false if this is not the session that the journal speaks of.
  bool resume(Client& client, const std::string& broker, bool sessionPresent);
  // Forgets them all, so that their copies are sent as new. Returns how many.
  size_t giveUp();
  // The connection has gone. No task that was given to reserve() will run.
  void suspend();

  // Gives each copy an id, unless it has one. Send them once `reserved` has run.
  void reserve(std::span<const Sequence> serials, Task reserved);
  // Takes the exchange on from where it stands.
  void send(Sequence serial, Ticket ticket, Publication publication);
  // It will not be sent.
  void withdraw(Sequence serial);

  // Each gives the ticket of an exchange that has ended.
  std::optional<Ticket> taken(std::uint16_t id, std::uint8_t code);
  std::optional<Ticket> completed(std::uint16_t id);
  // Call after one or more taken().
  void releaseTaken();

 private:
  struct Exchange {
    Sequence serial = 0;
    bool taken = false;  // The broker has sent its PUBREC.
    bool again = false;  // It may have been sent before.
    std::optional<Ticket> ticket;
  };

  void note(std::uint16_t id, const Exchange& exchange);
  [[nodiscard]] std::uint16_t idOf(Sequence serial) const;

  Journal& journal_;
  Client* client_ = nullptr;
  size_t connection_ = 0;
  std::unordered_map<std::uint16_t, Exchange> exchanges_;  // By packet id.
  std::vector<std::uint16_t> toRelease_;
  std::uint16_t lastId_ = 0;
};

}  // namespace topicbridge::mqtt
