#include "bridge/ingress/copies.h"

namespace topicbridge {

void setForm(Copy& copy, const Form& form) {
  copy.plain = form.format == Format::plain;
  copy.rfh2 = form.format == Format::rfh2;
  copy.charset.reset();
  if (!form.charset.empty()) copy.charset = form.charset;
}

Copy copyOf(const Plan& plan, const Delivery& delivery, const Message& message) {
  const Route& route = plan.routes[delivery.route];
  Copy copy;
  setForm(copy, route.writes);
  copy.keyedByTopic = delivery.fixed;
  copy.published = !delivery.fixed && route.to == plan.bus();
  if (!delivery.types.empty()) copy.types = delivery.types;
  if (delivery.address != message.address && !delivery.address.empty()) copy.address = delivery.address;
  if (copy.keyedByTopic ||
      !plan.links[route.to].capabilities.naming.readsAs(delivery.address, delivery.topic)) {
    copy.topic = delivery.topic;
  }
  if (!delivery.edits.empty()) copy.edits = delivery.edits;
  // An edit may have replaced the message's reply-to.
  if (delivery.replyTo && (copy.edits || delivery.replyTo != message.replyTo))
    copy.replyTo = *delivery.replyTo;
  return copy;
}

}  // namespace topicbridge
