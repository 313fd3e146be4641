#include "adapters/amqp/listener/links.h"

#include <fmt/format.h>
#include <proton/session.h>

#include <algorithm>

#include "adapters/amqp/listener/conditions.h"
#include "adapters/amqp/listener/consumer_link.h"
#include "adapters/amqp/listener/incoming_link.h"

namespace topicbridge::amqp {

Links::Links(const PeerTools& peer, Allowance& shared, Application application, std::string_view product)
    : client_(peer.gateway.bus(), std::move(application)),
      allowance_(maxUnfinishedBytes, "one connection", &shared),
      transactions_(peer.gateway, client_.application(), allowance_),
      tools_{peer, *this, client_, transactions_, allowance_} {
  tools_.isGateway = client_.application().isGateway;
  tools_.isQpidJms = product == "QpidJMS";
}

ClientLink* Links::find(pn_link_t* link) const {
  const auto found = links_.find(link);
  return found == links_.end() ? nullptr : found->second.get();
}

void Links::handle(pn_event_t* event) {
  pn_link_t* const link = pn_event_link(event);
  switch (pn_event_type(event)) {
    case PN_SESSION_REMOTE_OPEN: pn_session_open(pn_event_session(event)); break;
    case PN_SESSION_REMOTE_CLOSE:
      endEach(pn_event_session(event), LinkEnd::detached);
      tools_.gateway.requestCommit();
      tools_.afterStored([&wire = tools_.wire, session = pn_event_session(event)] {
        pn_session_close(session);
        wire.collect();
        wire.deliveries().release(session);
        pn_session_free(session);
      });
      break;
    case PN_LINK_REMOTE_OPEN: attach(link); break;
    case PN_LINK_REMOTE_DETACH: detach(link, false); break;
    case PN_LINK_REMOTE_CLOSE: detach(link, true); break;
    case PN_LINK_FLOW:
      if (ClientLink* const ours = find(link)) ours->resume();
      break;
    case PN_DELIVERY:
      if (ClientLink* const ours = find(link)) {
        ours->delivery(pn_event_delivery(event));
      } else if (links_.contains(link)) {
        if (const auto state = TransactionalState::of(pn_event_delivery(event))) {
          transactions_.fail(state->id,
                             {Reason::backedOut, "the gateway has closed a link that this transaction used",
                              "open the link again, and repeat the transaction"});
        }
        discard(pn_event_delivery(event));
      }
      break;
    default: break;
  }
}

void Links::handled() {
  ended_.clear();
  if (!tools_.wire.hasRoom()) return;
  for (pn_link_t* const link : std::exchange(awaitingRoom_, {})) {
    if (ClientLink* const ours = find(link)) ours->resume();
  }
}

std::unique_ptr<ClientLink> Links::make(pn_link_t* link) {
  pn_terminus_copy(pn_link_source(link), pn_link_remote_source(link));
  pn_terminus_copy(pn_link_target(link), pn_link_remote_target(link));
  pn_link_set_snd_settle_mode(link, pn_link_remote_snd_settle_mode(link));
  if (links_.size() > maxLinks) {
    throw Refusal(Reason::noHandle,
                  fmt::format("a connection may have at most {} producers and consumers", maxLinks),
                  "close those that are not in use");
  }
  if (pn_link_is_sender(link)) return std::make_unique<ConsumerLink>(tools_, link);
  if (pn_terminus_get_type(pn_link_remote_target(link)) == PN_COORDINATOR)
    return std::make_unique<CoordinatorLink>(tools_, link);
  return std::make_unique<ProducerLink>(tools_, link);
}

void Links::attach(pn_link_t* link) {
  if (links_.size() == 2 * maxLinks || !links_.try_emplace(link).second) {
    throw Refusal(Reason::noHandle,
                  "the client attaches a link twice, or does not detach links that were refused",
                  "give each link a name of its own, and close it on an error");
  }
  try {
    links_[link] = make(link);
  } catch (const Refusal& refusal) {
    tools_.report(refusal);
    pn_terminus_set_type(pn_link_is_sender(link) ? pn_link_source(link) : pn_link_target(link),
                         PN_UNSPECIFIED);
    setCondition(pn_link_condition(link), refusal);
    tools_.afterStored([&wire = tools_.wire, link] {
      pn_link_open(link);
      pn_link_close(link);
      wire.collect();
    });
    return;
  }
  tools_.afterStored([link] { pn_link_open(link); });
  whenStored(link, [this, link] { find(link)->opened(); });
}

void Links::whenStored(pn_link_t* link, Task task) {
  if (const ClientLink* const ours = find(link)) tools_.afterStored(ours->untilEnded(std::move(task)));
}

void Links::end(pn_link_t* link, LinkEnd how) {
  const auto found = links_.find(link);
  if (found == links_.end() || !found->second) return;
  ClientLink& ours = *ended_.emplace_back(std::move(found->second));
  awaitingRoom_.erase(link);
  ours.untilEnded.cancel();
  ours.end(how);
}

void Links::dismiss(pn_link_t* link, const Refusal& refusal) {
  if (find(link) == nullptr) return;
  tools_.report(refusal);
  end(link, LinkEnd::dismissed);
  setCondition(pn_link_condition(link), refusal);
  // A close would tell the client that its durable subscription is gone.
  const bool lasts =
      pn_link_is_sender(link) && pn_terminus_get_durability(pn_link_source(link)) != PN_NONDURABLE;
  tools_.afterStored([&wire = tools_.wire, link, lasts] {
    wire.collect();
    lasts ? pn_link_detach(link) : pn_link_close(link);
    wire.collect();
  });
}

void Links::detach(pn_link_t* link, bool closed) {
  if (!links_.contains(link)) return;
  const bool answered = find(link) == nullptr;
  try {
    end(link, closed ? LinkEnd::closed : LinkEnd::detached);
  } catch (const Refusal& refusal) {
    setCondition(pn_link_condition(link), refusal);
  }
  links_.erase(link);
  // What the client has acknowledged must be stored before it hears the answer.
  if (pn_link_is_sender(link)) tools_.gateway.requestCommit();
  tools_.afterStored([&wire = tools_.wire, link, closed, answered] {
    wire.collect();
    if (!answered) closed ? pn_link_close(link) : pn_link_detach(link);
    // The detach must be written before any new link of that name is answered.
    wire.collect();
    wire.deliveries().release(link);
    pn_link_free(link);
  });
}

void Links::endEach(const pn_session_t* onlyOf, LinkEnd how) {
  std::vector<pn_link_t*> ending;
  for (const auto& [link, ours] : links_) {
    if (onlyOf == nullptr || pn_link_session(link) == onlyOf) ending.push_back(link);
  }
  // Consumers first, so that a temporary destination finds none to dismiss.
  std::ranges::partition(ending, pn_link_is_sender);
  for (pn_link_t* const link : ending) {
    end(link, how);
    links_.erase(link);
  }
}

}  // namespace topicbridge::amqp
