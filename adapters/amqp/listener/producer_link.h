#pragma once

#include "adapters/amqp/listener/incoming_link.h"

namespace topicbridge::amqp {

// A client sends to one topic or queue, or to wherever each message says. With a dynamic target, the link
// stands for a temporary destination.
class ProducerLink : public IncomingLink {
 public:
  ProducerLink(LinkTools& tools, pn_link_t* link);

  void end(Parting parting) override;

 private:
  void take(pn_delivery_t* delivery, std::string_view bytes) override;

  std::optional<BusAddress> target_;
  bool ownsTarget_ = false;
};

}  // namespace topicbridge::amqp
