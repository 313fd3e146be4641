#pragma once

#include "adapters/amqp/listener/incoming_link.h"

namespace topicbridge::amqp {

// A client declares and discharges local transactions. Those still open end with the link.
class CoordinatorLink : public IncomingLink {
 public:
  CoordinatorLink(LinkTools& tools, pn_link_t* link);

  void end(Parting parting) override;

 private:
  void take(pn_delivery_t* delivery, std::string_view bytes) override;
  void declare(pn_delivery_t* delivery, pn_data_t* fields);
  void discharge(pn_delivery_t* delivery, pn_data_t* fields);
};

}  // namespace topicbridge::amqp
