#pragma once

#include <optional>
#include <string>

#include "adapters/amqp/listener/client_link.h"

namespace topicbridge::amqp {

// A link on which the client sends. It puts each message together, and gives credit as they are settled.
class IncomingLink : public ClientLink {
 public:
  void opened() final { topUp(link_); }
  void delivery(pn_delivery_t* delivery) final;

 protected:
  IncomingLink(LinkTools& tools, pn_link_t* link);

  // Must see to it that the delivery is settled, or throw Refusal.
  virtual void take(pn_delivery_t* delivery, std::string_view bytes) = 0;
  // Call after settling.
  static void topUp(pn_link_t* link);
  // Settles it, once what has been done so far is synced.
  void answer(pn_delivery_t* delivery, std::optional<Refusal> refusal = std::nullopt,
              const char* condition = nullptr);

  [[nodiscard]] LinkTools& tools() const { return tools_; }
  [[nodiscard]] pn_link_t* link() const { return link_; }

 private:
  void gather(pn_delivery_t* delivery);
  void refuse(pn_delivery_t* delivery, const Refusal& refusal);

  LinkTools& tools_;
  pn_link_t* link_;
  std::string bytes_;
  Allowance::Share share_;
  std::optional<TransactionalState> unfinishedIn_;
  std::optional<Refusal> refusal_;  // Of the message that is coming, whose bytes are then not kept.
};

// Throws away what comes on a link that has been refused or dismissed.
void discard(pn_delivery_t* delivery);

}  // namespace topicbridge::amqp
