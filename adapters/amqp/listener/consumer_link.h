#pragma once

#include <map>
#include <optional>

#include "adapters/amqp/listener/consumer_source.h"

namespace topicbridge::amqp {

// A link on which the client receives. Each message is held until the client says what became of it.
class ConsumerLink : public ClientLink, private Consumer {
 public:
  static constexpr size_t maxUnsettled = 20'000;
  // Proton keeps some kilobytes for each unsettled message. So a client gets more than this only as it shows
  // that it needs them, by settling nothing for a while or by asking for a drain.
  static constexpr size_t windowStep = 2000;
  static constexpr size_t maxUnsettledOfConnection = 100'000;
  static constexpr size_t maxBytesGoingOut = 64 * mebibyte;

  ConsumerLink(LinkTools& tools, pn_link_t* link);

  void opened() override;
  void delivery(pn_delivery_t* delivery) override;
  void resume() override;
  void end(LinkEnd how) override;

 private:
  // A message that goes out in pieces, as the client reads it.
  struct Sending {
    pn_delivery_t* delivery;
    RowPtr row;
    std::string head;
    std::string_view body;
    size_t sent = 0;
  };
  enum class Drain : std::uint8_t { none, asked, due };

  bool hasRoom() override;
  void take(const Item& item, const EntryRef& entry) override;
  void caughtUp() override;
  void evict(const Refusal& refusal) override;

  [[nodiscard]] bool holdsTooMany() const;
  [[nodiscard]] size_t piece() const;
  bool windowHasRoom();
  bool wireHasRoom();
  // Returns the delivery's tag.
  std::uint64_t hold(const EntryRef& entry);
  void sendMore();
  void stopSending();
  void finishSending(pn_delivery_t* delivery);
  void conclude(pn_delivery_t* delivery, const EntryRef& entry);
  void concludeIn(const TransactionalState& state, const EntryRef& entry);
  void concludeModified(pn_delivery_t* delivery, const EntryRef& entry);
  Consumers& consumers() { return tools_.gateway.bus().consumers; }

  LinkTools& tools_;
  pn_link_t* link_;
  ConsumerSource source_;
  bool presettles_;
  bool open_ = false;
  std::map<std::uint64_t, EntryRef> held_;  // By the number in the delivery's tag.
  std::uint64_t lastTag_ = 0;
  size_t window_ = windowStep;
  std::optional<Timer> widening_;
  std::optional<Sending> sending_;
  std::optional<Refusal> trouble_;  // Why the link is about to be dismissed.
  Drain drain_ = Drain::none;
};

}  // namespace topicbridge::amqp
