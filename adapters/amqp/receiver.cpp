#include "adapters/amqp/receiver.h"

#include <fmt/format.h>
#include <proton/delivery.h>

#include "adapters/amqp/connection.h"
#include "adapters/amqp/data.h"
#include "mappings/text.h"

namespace topicbridge::amqp {
namespace {

constexpr size_t maxMessageBytes = maxBodyBytes + maxMetadataBytes;

std::string addressOf(const Profile& profile, const Node& node) {
  if (node.isQueue) return node.address;
  if (node.share.empty() || profile.share.empty()) return std::string(profile.subscription) + node.address;
  return fmt::format("{}{}:{}", profile.share, clientIdOf(profile, node.share, ""), node.address);
}

std::string linkNameOf(const Profile& profile, const Node& node) {
  if (node.isQueue) return "queue:" + node.address;
  if (!profile.subscription.empty()) return addressOf(profile, node);
  // To a JMS broker, the name of the subscription ends at a bar.
  const std::string name = percentEncoded(node.address, "|");
  return node.share.empty() ? name : fmt::format("{}:{}|global", node.share, name);
}

}  // namespace

std::string Node::name() const {
  return share.empty() ? address : fmt::format("{}{}/{}", shareRoot, share, address);
}

Node Node::named(std::string_view name) {
  if (!name.starts_with(shareRoot)) return {false, std::string(name)};
  name.remove_prefix(shareRoot.size());
  const std::string_view share = takeUntil(name, '/');
  return {false, std::string(name), std::string(share)};
}

Receiver::Receiver(pn_session_t* session, const Profile& profile, Node node, bool ending)
    : profile_(profile),
      node_(std::move(node)),
      link_(pn_receiver(session, linkNameOf(profile, node_).c_str())) {
  const std::string address = addressOf(profile, node_);
  pn_terminus_t* const source = pn_link_source(link_);
  aimTerminus(source, {address, node_.isQueue ? DestinationKind::queue : DestinationKind::topic});
  pn_terminus_set_address(pn_link_target(link_), address.c_str());
  if (!node_.isQueue && profile.subscriptionSeconds != 0) {
    for (pn_terminus_t* terminus : {source, pn_link_target(link_)}) {
      pn_terminus_set_expiry_policy(terminus, PN_EXPIRE_WITH_LINK);
      pn_terminus_set_timeout(terminus, ending ? 0 : profile.subscriptionSeconds);
    }
  } else if (!node_.isQueue) {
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

size_t Receiver::deliver(Decoder& decoder, Inlet& inlet) {
  size_t count = 0;
  while (pn_delivery_t* const delivery = inlet.held() ? nullptr : pn_link_current(link_)) {
    const bool aborted = pn_delivery_aborted(delivery);
    // Taken as it comes, so that a message larger than the session's window can arrive.
    const size_t pending = aborted ? 0 : pn_delivery_pending(delivery);
    size_ += pending;
    if (size_ > maxMessageBytes) bytes_.clear();
    bytes_.resize(bytes_.size() + pending);
    if (pending > 0) pn_link_recv(link_, &bytes_[bytes_.size() - pending], pending);
    if (!aborted && pn_delivery_partial(delivery)) break;
    pn_link_advance(link_);
    if (size_ > maxMessageBytes) {
      inlet.refuse(node_.address, size_);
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
    inlet.acceptUnreadable(
        {.address = node_.address, .body = bytes_, .atQueue = node_.isQueue},
        std::string("it cannot be read, since ") + error.what() + "; the body here is all of its AMQP");
    return;
  }
  const auto levels = split(node_.address, profile_.separator);
  const bool wild = !node_.isQueue && std::ranges::any_of(levels, [&](std::string_view level) {
    return level.size() == 1 && (level.front() == profile_.oneLevel || level.front() == profile_.anyLevels);
  });
  const bool named = !wild || !message->address.empty();
  if (!wild || !named) message->address = node_.address;
  message->atQueue = node_.isQueue;
  if (named) {
    inlet.accept(*message, nullptr);
  } else {
    inlet.acceptUnreadable(
        *message, "it came through a wildcard, and its sender did not put the topic in its `to` field");
  }
}

void Receiver::acknowledge(size_t count) {
  for (; count > 0; --count, unsettled_.pop_front()) {
    pn_delivery_update(unsettled_.front(), PN_ACCEPTED);
    pn_delivery_settle(unsettled_.front());
  }
}

void Receiver::topUp() {
  const int room = window - pn_link_credit(link_) - static_cast<int>(unsettled_.size());
  if (room >= window / 4) pn_link_flow(link_, room);
}

}  // namespace topicbridge::amqp
