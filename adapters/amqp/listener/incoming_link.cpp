#include "adapters/amqp/listener/incoming_link.h"

#include <fmt/format.h>
#include <proton/connection.h>

#include <array>

#include "adapters/amqp/listener/conditions.h"

namespace topicbridge::amqp {
namespace {

constexpr int window = 1000;

void skipPending(pn_link_t* link) {
  std::array<char, 4 * kibibyte> ignored{};
  while (pn_link_recv(link, ignored.data(), ignored.size()) > 0) {
  }
}

}  // namespace

IncomingLink::IncomingLink(LinkTools& tools, pn_link_t* link)
    : tools_(tools), link_(link), share_(tools.allowance) {
  pn_link_set_max_message_size(link, tools.maxMessageBytes);
}

void IncomingLink::topUp(pn_link_t* link) {
  const int room = window - pn_link_credit(link) - pn_link_unsettled(link);
  if (room >= window / 4 && (pn_link_state(link) & PN_REMOTE_ACTIVE) != 0) pn_link_flow(link, room);
}

void IncomingLink::gather(pn_delivery_t* delivery) {
  const size_t had = bytes_.size();
  const size_t size = had + pn_delivery_pending(delivery);
  try {
    if (!refusal_ && size > tools_.maxMessageBytes) {
      throw Refusal(Reason::tooBigForGateway,
                    fmt::format("a message may have at most {}", formatSize(tools_.maxMessageBytes)),
                    "send it in parts, or check `bus.max_message_size`");
    }
    if (!refusal_ && size > Wire::maxFrameBytes) share_.growTo(size);
  } catch (const Refusal& refusal) {
    refusal_ = refusal;
    std::string().swap(bytes_);
    share_.release();
  }
  if (refusal_) {
    skipPending(link_);
  } else {
    bytes_.resize(size);
    pn_link_recv(link_, &bytes_[had], size - had);
  }
}

void IncomingLink::delivery(pn_delivery_t* delivery) {
  if (!pn_delivery_readable(delivery)) {
    const bool awaitsSender =
        pn_link_rcv_settle_mode(link_) == PN_RCV_SECOND && pn_delivery_local_state(delivery) != 0;
    if (!awaitsSender || !pn_delivery_settled(delivery)) return;
    pn_delivery_settle(delivery);
    topUp(link_);
    return;
  }
  const bool aborted = pn_delivery_aborted(delivery);
  if (!aborted) gather(delivery);
  if (unfinishedIn_) tools_.transactions.countUnfinished(unfinishedIn_->id, -1);
  const bool unfinished = !aborted && pn_delivery_partial(delivery);
  unfinishedIn_ = unfinished ? TransactionalState::of(delivery) : std::nullopt;
  if (unfinishedIn_) tools_.transactions.countUnfinished(unfinishedIn_->id, 1);
  if (unfinished) return;
  pn_link_advance(link_);
  share_.release();
  try {
    if (aborted) {
      pn_delivery_settle(delivery);
      topUp(link_);
    } else if (refusal_) {
      throw Refusal(*refusal_);
    } else {
      take(delivery, bytes_);
    }
  } catch (const Refusal& refusal) {
    refuse(delivery, refusal);
  }
  refusal_.reset();
  bytes_.clear();
  if (bytes_.capacity() > Wire::maxFrameBytes) bytes_.shrink_to_fit();
}

void IncomingLink::refuse(pn_delivery_t* delivery, const Refusal& refusal) {
  const auto state = TransactionalState::of(delivery);
  if (state) tools_.transactions.fail(state->id, refusal);
  // A client that wants no outcome would not hear of the refusal. A gateway will send the message again, and
  // keeps its order only if no later one is taken. Both lose their link.
  const bool passes = std::string_view(conditionOf(refusal)).starts_with("amqp:resource");
  if ((pn_delivery_settled(delivery) && !state) || (tools_.isGateway && passes)) {
    tools_.host.dismiss(link_, refusal);
    return;
  }
  tools_.report(refusal);
  answer(delivery, refusal);
}

void IncomingLink::answer(pn_delivery_t* delivery, std::optional<Refusal> refusal, const char* condition) {
  // A refusal must not wait its turn behind a disk that fails.
  if (refusal && !tools_.gateway.storeError().empty()) {
    settle(delivery, refusal, condition);
    topUp(link_);
    return;
  }
  if (refusal) {
    tools_.afterStored([link = link_, delivery, refusal = std::move(refusal), condition] {
      settle(delivery, refusal, condition);
      topUp(link);
    });
    return;
  }
  tools_.afterStored([link = link_, delivery] {
    settle(delivery);
    topUp(link);
  });
}

void discard(pn_delivery_t* delivery) {
  if (!pn_delivery_readable(delivery)) return;
  skipPending(pn_delivery_link(delivery));
  if (pn_delivery_partial(delivery) && !pn_delivery_aborted(delivery)) return;
  pn_delivery_update(delivery, PN_RELEASED);
  pn_delivery_settle(delivery);
}

}  // namespace topicbridge::amqp
