#include "adapters/amqp/listener/consumer_link.h"

#include <fmt/format.h>
#include <proton/disposition.h>
#include <proton/session.h>

#include <cstring>

#include "adapters/amqp/codec/engine.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

// Once a connection has this many unsettled messages, pieces are smaller than `pieceBytes`.
constexpr size_t manyUnsettled = 2000;
constexpr size_t smallPieceBytes = kibibyte;
// Every consumer may hold this many, so that an idle one cannot starve the others on its connection.
constexpr size_t alwaysAllowed = 10;
constexpr std::chrono::milliseconds widenAfter{250};

std::uint64_t numberOf(pn_delivery_t* delivery) {
  std::uint64_t number = 0;
  std::memcpy(&number, pn_delivery_tag(delivery).start, sizeof number);
  return number;
}

}  // namespace

ConsumerLink::ConsumerLink(LinkTools& tools, pn_link_t* link)
    : tools_(tools),
      link_(link),
      source_(tools, link, *this),
      presettles_(pn_link_remote_snd_settle_mode(link) == PN_SND_SETTLED) {
  // Some clients give up on any answer but the mode that they asked for. With `mixed`, none is sent settled.
  pn_link_set_snd_settle_mode(link, pn_link_remote_snd_settle_mode(link));
  pn_link_set_rcv_settle_mode(link, pn_link_remote_rcv_settle_mode(link));
}

void ConsumerLink::opened() {
  open_ = true;
  resume();
}

void ConsumerLink::resume() {
  if (!open_) return;
  const bool hasCredit = pn_link_credit(link_) > 0;
  try {
    if (trouble_) throw Refusal(*trouble_);
    if (source_.queue() == nullptr && hasCredit) source_.joinLate();
  } catch (const Refusal& refusal) {
    evict(refusal);
    return;
  }
  sendMore();
  if (!hasCredit || !pn_link_get_drain(link_)) {
    drain_ = Drain::none;
  } else if (drain_ == Drain::none) {
    // The drain must not miss a message that was sent before the client asked.
    drain_ = Drain::asked;
    tools_.host.whenStored(link_, [this] {
      if (drain_ == Drain::asked) drain_ = Drain::due;
      resume();
    });
  }
  if (holdsTooMany()) caughtUp();
  if (hasCredit) tools_.gateway.bus().dispatcher.ready(*this);
}

bool ConsumerLink::holdsTooMany() const {
  return held_.size() >= maxUnsettled ||
         (held_.size() >= alwaysAllowed && tools_.unsettled >= maxUnsettledOfConnection);
}

size_t ConsumerLink::piece() const { return tools_.unsettled < manyUnsettled ? pieceBytes : smallPieceBytes; }

bool ConsumerLink::windowHasRoom() {
  if (held_.size() < window_ || drain_ != Drain::none) return true;
  if (!widening_) widening_.emplace(tools_.wire.loop());
  if (widening_->running()) return false;
  widening_->start(widenAfter, untilEnded([this, tag = lastTag_] {
                     if (tag == lastTag_ && held_.size() >= window_) window_ = held_.size() + windowStep;
                     resume();
                   }));
  return false;
}

bool ConsumerLink::wireHasRoom() {
  pn_session_t* const session = pn_link_session(link_);
  if (pn_session_outgoing_bytes(session) >= piece()) tools_.wire.collect();
  // Bytes that are still in the session wait for its window.
  if (tools_.wire.hasRoom() && pn_session_outgoing_bytes(session) < pieceBytes) return true;
  tools_.host.awaitRoom(link_);
  return false;
}

bool ConsumerLink::hasRoom() {
  if (!open_ || sending_ || trouble_ || pn_link_credit(link_) <= 0) return false;
  if (!holdsTooMany() && windowHasRoom() && tools_.bytesGoingOut < maxBytesGoingOut) return wireHasRoom();
  if (holdsTooMany() && drain_ == Drain::due) caughtUp();
  tools_.host.awaitRoom(link_);
  return false;
}

void ConsumerLink::take(const Item& item, const EntryRef& entry) {
  LocalQueue& queue = *source_.queue();
  const unsigned earlier = entry.slot.backouts + (entry.slot.sequence <= queue.maybeDeliveredThrough ? 1 : 0);
  Encoder::Encoded encoded;
  try {
    encoded = tools_.conversion.write(item, entry.slot, earlier, source_.reader());
  } catch (const Refusal& refusal) {
    if (source_.browses()) return;
    // Dead letters have nowhere to go, and stay held for as long as the link lasts.
    if (queue.holdsDeadLetters()) {
      hold(entry);
    } else {
      consumers().moveAside(queue, entry, refusal.what());
    }
    return;
  }
  const std::uint64_t tag = hold(entry);
  tools_.wire.flush();
  const size_t size = encoded.head.size() + encoded.body.size();
  if (const std::uint64_t limit = pn_link_remote_max_message_size(link_); limit != 0 && size > limit) {
    trouble_ = Refusal(Reason::tooBigForGateway,
                       fmt::format("the next message has {} bytes, and this link takes {}", size, limit),
                       "raise the link's max-message-size");
    tools_.host.awaitRoom(link_);
    return;
  }
  pn_delivery_t* const delivery =
      tools_.wire.deliveries().start(link_, {reinterpret_cast<const char*>(&tag), sizeof tag}, size);
  if (size > piece()) {
    sending_ = {delivery, item.row, std::string(encoded.head), encoded.body};
    tools_.bytesGoingOut += size;
    sendMore();
    return;
  }
  for (const std::string_view part : {encoded.head, encoded.body})
    pn_link_send(link_, part.data(), part.size());
  finishSending(delivery);
}

std::uint64_t ConsumerLink::hold(const EntryRef& entry) {
  held_.emplace_hint(held_.end(), ++lastTag_, entry);
  ++tools_.unsettled;
  return lastTag_;
}

void ConsumerLink::sendMore() {
  while (sending_ && wireHasRoom()) {
    Sending& sending = *sending_;
    const bool inHead = sending.sent < sending.head.size();
    const std::string_view next = inHead ? std::string_view(sending.head).substr(sending.sent, piece())
                                         : sending.body.substr(sending.sent - sending.head.size(), piece());
    pn_link_send(link_, next.data(), next.size());
    sending.sent += next.size();
    tools_.wire.collect();
    if (sending.sent < sending.head.size() + sending.body.size()) continue;
    pn_delivery_t* const whole = sending.delivery;
    stopSending();
    finishSending(whole);
    // The client may have answered early. That answer is handled in a task of its own.
    if (presettles_ || !pn_delivery_updated(whole)) continue;
    tools_.host.whenStored(link_, [this, whole, tag = numberOf(whole)] {
      if (held_.contains(tag)) delivery(whole);
    });
  }
}

void ConsumerLink::stopSending() {
  if (sending_) tools_.bytesGoingOut -= sending_->head.size() + sending_->body.size();
  sending_.reset();
}

void ConsumerLink::finishSending(pn_delivery_t* delivery) {
  pn_link_advance(link_);
  if (!presettles_) return;
  const auto held = held_.extract(numberOf(delivery));
  --tools_.unsettled;
  if (!source_.browses()) consumers().consume(*source_.queue(), held.mapped());
  pn_delivery_settle(delivery);
}

void ConsumerLink::caughtUp() {
  if (drain_ != Drain::due || sending_) return;
  tools_.wire.collect();
  if (pn_link_queued(link_) > 0) {
    tools_.host.awaitRoom(link_);
    return;
  }
  drain_ = Drain::none;
  pn_link_drained(link_);
  tools_.wire.flush();
}

void ConsumerLink::delivery(pn_delivery_t* delivery) {
  const std::uint64_t state = pn_delivery_remote_state(delivery);
  const auto transactional = TransactionalState::of(delivery);
  const bool decided = transactional ? transactional->outcome != 0 : state != 0 && state != PN_RECEIVED;
  if ((!decided && !pn_delivery_settled(delivery)) || (sending_ && sending_->delivery == delivery)) return;
  const auto held = held_.extract(numberOf(delivery));
  if (held.empty()) return;
  --tools_.unsettled;
  if (!source_.browses())
    transactional ? concludeIn(*transactional, held.mapped()) : conclude(delivery, held.mapped());
  if (pn_delivery_settled(delivery) || transactional) {
    pn_delivery_settle(delivery);
    return;
  }
  // The client waits to hear that its answer is stored.
  tools_.gateway.requestCommit();
  tools_.afterStored([delivery, state] {
    pn_delivery_update(delivery, state);
    pn_delivery_settle(delivery);
  });
}

void ConsumerLink::conclude(pn_delivery_t* delivery, const EntryRef& entry) {
  LocalQueue& queue = *source_.queue();
  switch (pn_delivery_remote_state(delivery)) {
    case PN_ACCEPTED: consumers().consume(queue, entry); break;
    case PN_RELEASED: consumers().release(queue, entry); break;
    case PN_MODIFIED: concludeModified(delivery, entry); break;
    case PN_REJECTED: {
      const std::string reason = printable(textOf(pn_disposition_condition(pn_delivery_remote(delivery))));
      if (queue.holdsDeadLetters()) tools_.gateway.bus().dispatcher.exclude(*this, entry.slot.sequence);
      consumers().moveAside(queue, entry,
                            fmt::format("a consumer of queue {} rejected it{}{}", queue.name(),
                                        reason.empty() ? "" : ": ", reason));
      break;
    }
    default: consumers().backOut(queue, entry, true);
  }
}

void ConsumerLink::concludeModified(pn_delivery_t* delivery, const EntryRef& entry) {
  LocalQueue& queue = *source_.queue();
  pn_disposition_t* const said = pn_delivery_remote(delivery);
  // A JMS client returns a message that expired on its way as modified. The queue will find it expired too.
  const bool expired = entry.expiresAt.value_or(INT64_MAX) <= wallClockMs();
  if (!expired && pn_disposition_is_undeliverable(said) &&
      !tools_.gateway.bus().dispatcher.exclude(*this, entry.slot.sequence)) {
    consumers().moveAside(
        queue, entry,
        fmt::format(
            "a consumer of queue {} found it undeliverable, and had already refused {} other messages",
            queue.name(), Dispatcher::maxExcluded));
  } else if (!expired && pn_disposition_is_failed(said)) {
    consumers().backOut(queue, entry, true);
  } else {
    consumers().release(queue, entry);
  }
}

void ConsumerLink::concludeIn(const TransactionalState& state, const EntryRef& entry) {
  LocalQueue& queue = *source_.queue();
  try {
    if (state.outcome == PN_ACCEPTED) {
      tools_.transactions.find(state.id).work.receive(queue, entry);
      return;
    }
  } catch (const Refusal& refusal) {
    tools_.report(refusal);
  }
  state.outcome == PN_RELEASED ? consumers().release(queue, entry) : consumers().backOut(queue, entry, true);
}

void ConsumerLink::evict(const Refusal& refusal) { tools_.host.dismiss(link_, refusal); }

void ConsumerLink::end(LinkEnd how) {
  // Gateways and Qpid JMS account for what their application has seen before they leave.
  const bool onlyFetched =
      (how == LinkEnd::closed || how == LinkEnd::detached) && (tools_.isGateway || tools_.isQpidJms);
  tools_.unsettled -= held_.size();
  // An application can have failed only on the oldest message. The rest may still be in its client's buffer.
  bool blamed = how != LinkEnd::dismissed;
  for (const auto& [tag, entry] : std::exchange(held_, {})) {
    if (source_.browses()) break;
    const bool unsent = tag == lastTag_ && (sending_ || trouble_);
    if (unsent || onlyFetched) {
      consumers().release(*source_.queue(), entry);
    } else {
      consumers().backOut(*source_.queue(), entry, std::exchange(blamed, false) && !tools_.isGateway);
    }
  }
  // Proton would not detach in the midst of a message.
  if (sending_) pn_delivery_abort(sending_->delivery);
  stopSending();
  open_ = false;
  source_.leave(how);
}

}  // namespace topicbridge::amqp
