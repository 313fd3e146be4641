#include "adapters/amqp/client/receiver.h"

#include <fmt/format.h>
#include <proton/delivery.h>

#include "adapters/amqp/client/connection.h"
#include "adapters/amqp/codec/data.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

constexpr size_t maxMessageBytes = maxBodyBytes + maxMetadataBytes;

// The properties in which IBM MQ gives a publication's topic.
constexpr std::array<std::string_view, 2> topicProperties{"MQTopicString", "mqps.Top"};

std::string addressOf(const Profile& profile, const Node& node) {
  if (node.isQueue || profile.subscription.empty()) return addressOn(profile, node.destination());
  if (node.share.empty()) return std::string(profile.subscription) + node.address;
  return fmt::format("{}{}:{}", profile.share, clientIdOf(profile, node.share, ""), node.address);
}

// A URL may hold a password, so it is not quoted.
std::string whyNoTopicIn(std::string_view to) {
  if (to.empty()) return "its sender did not put the topic in its `to` field";
  if (to.find("://") != std::string_view::npos || to.find('@') != std::string_view::npos)
    return "its `to` field holds a URL, such as the broker's, in place of the topic";
  return fmt::format("its `to` field holds {}, which is not a topic of this subscription", inQuotes(to));
}

std::string linkNameOf(const Profile& profile, const Node& node) {
  if (node.isQueue) return "queue:" + node.address;
  if (!node.exchange.empty()) return node.name();
  if (!profile.subscription.empty()) return addressOf(profile, node);
  // A JMS broker ends the name of the subscription at a bar.
  const std::string name = percentEncoded(node.address, "|");
  return node.share.empty() ? name : fmt::format("{}:{}|global", node.share, name);
}

}  // namespace

Receiver::Receiver(pn_session_t* session, const Profile& profile, Node node, std::string_view clientId,
                   bool ending)
    : profile_(profile),
      node_(std::move(node)),
      hasWildcard_(node_.hasWildcard(profile)),
      link_(pn_receiver(session, linkNameOf(profile, node_).c_str())) {
  const bool isBound = !node_.exchange.empty();
  const bool subscribes = !node_.isQueue && !isBound;
  const std::string address = isBound ? node_.boundQueuePath(clientId) : addressOf(profile, node_);
  pn_terminus_t* const source = pn_link_source(link_);
  setTerminus(source, address, subscribes ? DestinationKind::topic : DestinationKind::queue);
  pn_terminus_set_address(pn_link_target(link_), address.c_str());
  if (subscribes && profile.subscriptionSeconds != 0) {
    for (pn_terminus_t* terminus : {source, pn_link_target(link_)}) {
      pn_terminus_set_expiry_policy(terminus, PN_EXPIRE_WITH_LINK);
      pn_terminus_set_timeout(terminus, ending ? 0 : profile.subscriptionSeconds);
    }
  } else if (subscribes) {
    pn_terminus_set_durability(source, PN_DELIVERIES);
    pn_terminus_set_expiry_policy(source, PN_EXPIRE_NEVER);
    pn_terminus_set_distribution_mode(source, PN_DIST_MODE_COPY);
    if (!node_.share.empty()) {
      pn_data_clear(pn_terminus_capabilities(source));
      putSymbols(pn_terminus_capabilities(source), {"topic", "shared", "global"});
    }
  }
  pn_link_set_snd_settle_mode(link_, PN_SND_UNSETTLED);
  pn_link_open(link_);
}

size_t Receiver::deliver(Decoder& decoder, Inlet& inlet, size_t& bytesWhileHeld) {
  size_t count = 0;
  while (pn_delivery_t* const delivery =
             inlet.held() && bytesWhileHeld == 0 ? nullptr : pn_link_current(link_)) {
    const bool aborted = pn_delivery_aborted(delivery);
    // Bytes are taken as they come, so that a message larger than the session's window can arrive.
    const size_t pending = aborted ? 0 : pn_delivery_pending(delivery);
    size_ += pending;
    if (inlet.held()) bytesWhileHeld -= std::min(bytesWhileHeld, pending);
    if (size_ > maxMessageBytes) bytes_.clear();
    bytes_.resize(bytes_.size() + pending);
    if (pending > 0) pn_link_recv(link_, &bytes_[bytes_.size() - pending], pending);
    if (!aborted && pn_delivery_partial(delivery)) break;
    pn_link_advance(link_);
    if (size_ > maxMessageBytes) {
      inlet.dropTooLarge(node_.address, size_);
    } else if (!aborted) {
      handOver(decoder, inlet);
    }
    unsettled_.push_back(delivery);
    ++count;
    size_ = 0;
    bytes_.clear();
    if (bytes_.capacity() > mebibyte) bytes_.shrink_to_fit();
  }
  return count;
}

void Receiver::handOver(Decoder& decoder, Inlet& inlet) {
  Message* message = nullptr;
  try {
    message = &decoder.decode(bytes_);
  } catch (const Undecodable& error) {
    inlet.acceptUnreadable({.address = node_.address, .body = bytes_, .atQueue = node_.isQueue},
                           std::string("it cannot be read, since ") + error.what() +
                               "; the dead letter's body is the whole encoded AMQP message");
    return;
  }
  const auto topic = hasWildcard_ ? topicOf(*message) : std::nullopt;
  message->address = topic.value_or(node_.address);
  message->atQueue = node_.isQueue;
  if (topic || !hasWildcard_) {
    inlet.accept(*message, {});
  } else {
    inlet.acceptUnreadable(*message,
                           "it came through a wildcard, the broker did not say on which topic, and " +
                               whyNoTopicIn(decoder.to()));
  }
}

// A sender may write anything in `to`, so only a topic that the broker could have matched is believed.
std::optional<std::string_view> Receiver::topicOf(const Message& message) const {
  const auto fits = [this](std::string_view topic) {
    return !topic.empty() && node_.covers(topic, profile_);
  };
  if (fits(message.address)) return message.address;
  for (const Property& property : message.properties) {
    if (std::ranges::count(topicProperties, property.name) > 0 && fits(property.value.value_or("")))
      return property.value;
  }
  return std::nullopt;
}

void Receiver::acknowledge(size_t count) {
  for (; count > 0; --count, unsettled_.pop_front()) {
    pn_delivery_update(unsettled_.front(), PN_ACCEPTED);
    pn_delivery_settle(unsettled_.front());
  }
}

bool Receiver::topUp() {
  if (creditRecalledAt_) {
    if (pn_link_draining(link_) && Clock::now() - *creditRecalledAt_ < drainSilence) return false;
    creditRecalledAt_.reset();
    pn_link_set_drain(link_, false);
  }
  const int room = window - pn_link_credit(link_) - static_cast<int>(unsettled_.size());
  if (room >= window / 4) pn_link_flow(link_, room);
  return true;
}

void Receiver::takeCreditBack() {
  if (creditRecalledAt_ || pn_link_credit(link_) <= pn_link_queued(link_)) return;
  creditRecalledAt_ = Clock::now();
  pn_link_drain(link_, 0);
}

bool NodeState::step(Clock::time_point now, Permits permits) {
  if (!receiver || leaving || !attachChecked) return true;
  if (role == Role::ending) {
    pn_link_close(receiver->link());
    leaving = true;
  } else if (role == Role::draining && permits.draining) {
    drain(now, permits.ending);
  } else if (role == Role::wanted && permits.reading && !refused) {
    return receiver->topUp();
  }
  return true;
}

void NodeState::drain(Clock::time_point now, bool mayEnd) {
  pn_link_t* const link = receiver->link();
  if (receiver->hasUnacknowledged() || pn_link_queued(link) > 0) return;
  if (drainAsked && (!pn_link_draining(link) || retryAt <= now)) {
    drainAsked = false;
    dryDrains = drained < Receiver::window ? dryDrains + 1 : 0;
    retryAt = dryDrains > 0 ? now + drainPause : now;
  }
  if (dryDrains >= 2 && mayEnd && !drainAsked) {
    pn_link_detach(link);
    leaving = true;
  } else if (!drainAsked && retryAt <= now) {
    pn_link_drain(link, Receiver::window - pn_link_credit(link));
    drainAsked = true;
    drained = 0;
    retryAt = now + drainSilence;
  }
}

}  // namespace topicbridge::amqp
