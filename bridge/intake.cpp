#include "bridge/intake.h"

#include "bridge/hash.h"
#include "bridge/log.h"
#include "mappings/text.h"

namespace topicbridge {

Intake::Intake(Core& core) : core_(core), id_(hex(randomNumber()) + hex(0)) {
  for (const LinkConfig& link : core.plan.links) {
    const std::string privateToken = "~" + hex(hashOf(link.name, hashOf(core.mark))).substr(0, 10);
    tokenOfLink_.push_back(link.domain.empty() ? privateToken : link.domain);
  }
}

void Intake::take(const Message& message, const Origin& origin, std::vector<const Queue*>& filled) {
  if (message.body.value_or("").size() > maxBodyBytes || message.properties.size() > maxProperties ||
      metadataSize(message) > maxMetadataBytes) {
    refuse(origin.link, message.address, sizeOf(message));
    return;
  }
  Counters& counters = core_.counters;
  ++counters.received;
  // A replayed copy of our own is no echo: a new route may lead where it has not been.
  const auto knownPath =
      origin.replayed ? core_.ledgerOfLink[origin.link].retainedPath(message.address) : std::nullopt;
  const Marker marker = Marker::of(message, knownPath);
  if (!origin.replayed && isEcho(message, marker, origin.link)) {
    counters.drop(Drop::echo);
    return;
  }

  covered_.clear();
  for (size_t link = 0; marker.fits && link < tokenOfLink_.size(); ++link) {
    if (listHas(marker.path.domains, tokenOfLink_[link])) covered_.push_back(core_.plan.domainOf[link]);
  }
  const auto deliveries = core_.router.route({origin.link, message.address, marker.topic, message.key,
                                              message.replyTo, covered_, origin.onlyRoutes});
  if (deliveries.empty()) {
    counters.drop(listHas(marker.path.gateways, core_.mark) ? Drop::echo : Drop::noRoute);
    return;
  }

  core_.queues.addMessage(message, stampOf(marker, origin.link, deliveries));
  if (marker.path.hops >= core_.maxHops) {
    core_.deadLetters.add(
        *core_.queueOfRoute[deliveries.front().route], copyOf(deliveries.front(), message),
        fmt::format(
            "it has made {} hops and `max_hops` is {}; an application may be copying properties onto its "
            "replies in a circle",
            marker.path.hops, core_.maxHops));
    return;
  }
  counters.extraCopies += deliveries.size() - 1;
  for (const Delivery& delivery : deliveries) {
    Queue& queue = *core_.queueOfRoute[delivery.route];
    if (delivery.fault != nullptr) {
      core_.deadLetters.add(queue, copyOf(delivery, message), delivery.fault);
      continue;
    }
    core_.queues.addCopy(queue, copyOf(delivery, message));
    if (!queue.full()) continue;
    if (queue.limits.dropOldest) {
      core_.trimmer.watch(queue);
    } else if (std::ranges::find(filled, &queue) == filled.end()) {
      filled.push_back(&queue);
    }
  }
}

void Intake::refuse(size_t link, std::string_view address, size_t bytes) {
  ++core_.counters.received;
  core_.counters.drop(Drop::tooLarge);
  const std::string& name = core_.plan.links[link].name;
  if (!throttle_.allows(name)) return;
  log::error(
      "link \"{}\": refused a message of {} bytes on {} as too large; the limits are {} for the body, and {} "
      "or {} properties for the rest",
      name, bytes, inQuotes(address), formatSize(maxBodyBytes), formatSize(maxMetadataBytes), maxProperties);
}

bool Intake::isEcho(const Message& message, const Marker& marker, size_t link) {
  if (marker.fits) return listHas(marker.path.gateways, core_.mark);
  EchoLedger& ledger = core_.ledgerOfLink[link];
  return ledger.mayExpect() && ledger.consume(wireHash(message));
}

Stamp Intake::stampOf(const Marker& marker, size_t link, std::span<const Delivery> deliveries) {
  gateways_ = marker.path.gateways;
  addToList(gateways_, core_.mark);
  domains_ = marker.path.domains;
  addToList(domains_, tokenOfLink_[link]);
  for (const Delivery& delivery : deliveries) {
    if (delivery.fault == nullptr) addToList(domains_, tokenOfLink_[core_.plan.routes[delivery.route].to]);
  }
  writeTrail(marker.path.hops + 1, gateways_, domains_, trail_);
  if (!marker.id) writeHex(++idCount_, &id_[16]);
  return {marker.id.value_or(id_), trail_};
}

Copy Intake::copyOf(const Delivery& delivery, const Message& message) const {
  const Route& route = core_.plan.routes[delivery.route];
  Copy copy;
  copy.plain = route.plain;
  copy.keyedByTopic = !route.writeAddress.empty();
  if (delivery.address != message.address && !delivery.address.empty()) copy.address = delivery.address;
  if (copy.keyedByTopic ||
      !core_.plan.links[route.to].capabilities.naming.readsAs(delivery.address, delivery.topic)) {
    copy.topic = delivery.topic;
  }
  if (delivery.replyTo && delivery.replyTo != message.replyTo) copy.replyTo = *delivery.replyTo;
  return copy;
}

}  // namespace topicbridge
