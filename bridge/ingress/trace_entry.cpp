#include "bridge/ingress/trace_entry.h"

#include <fmt/format.h>

#include "bridge/message/marker.h"
#include "bridge/message/selection.h"

namespace topicbridge {

void TraceEntry::begin(size_t link, const Message& message) {
  const LinkConfig& from = plan_.links[link];
  const auto carried = Marker::of(message).topic;
  std::string topic = carried ? std::string(*carried) : from.capabilities.naming.read(message.address);
  if (!tracer_.wants(topic)) return;
  const std::string_view body = message.body.value_or("");
  event_ = std::make_unique<Tracer::Event>(Tracer::Event{
      0, from.name, std::move(topic), body.size(), std::string(body.substr(0, Tracer::shownBodyBytes))});
}

void TraceEntry::skipped(const std::vector<Skipped>& routes, const FanOut& fanOut, JsonFields& json) {
  for (const auto& [route, reason] : routes)
    event_->decisions.push_back({"skipped", "mapping " + plan_.routes[route].mapping, reason});
  for (const auto& [subscription, lack] : fanOut.undecided()) {
    event_->decisions.push_back({"skipped", "subscription " + subscription->name(),
                                 whyNotSelected(subscription->selector, std::nullopt, json)});
  }
}

void TraceEntry::queued(std::string_view id, std::span<const Delivery> deliveries, const RouteQueues& routes,
                        const FanOut& fanOut) {
  event_->id = id;
  for (const Delivery& delivery : deliveries) {
    const Route& route = plan_.routes[delivery.route];
    const std::string where =
        fmt::format("for {} as {}{}{}{}", plan_.links[route.to].name, delivery.topic,
                    delivery.address == delivery.topic ? "" : " at " + delivery.address,
                    routes.of(route).paused ? ", which is paused" : "",
                    delivery.parkedFor.empty() ? "" : ", waiting for " + delivery.parkedFor);
    const bool fails = !delivery.fault.empty();
    event_->decisions.push_back(
        {fails ? "dead_lettered" : "queued", "mapping " + route.mapping, fails ? delivery.fault : where});
  }
  for (const FanOut::Target& target : fanOut.targets()) {
    const std::string subject =
        target.subscription == nullptr ? "" : "subscription " + target.subscription->name();
    if (target.waits) {
      event_->decisions.push_back(
          {"queued", subject,
           fmt::format("waiting for {}: {}", target.address,
                       target.refusal ? target.refusal->what() : "older copies come first")});
    } else if (target.refusal) {
      event_->decisions.push_back(
          {FanOut::isDropped(target) ? "dropped" : "dead_lettered", subject, target.refusal->what()});
    } else if (target.queue != nullptr) {
      event_->decisions.push_back({"queued", subject, "on " + target.queue->name()});
    } else if (target.subscription != nullptr) {
      event_->decisions.push_back(
          {"queued", subject, "for " + target.subscription->forwarding->definition.to});
    }
  }
}

}  // namespace topicbridge
