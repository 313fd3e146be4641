#include "adapters/amqp/listener/transactions.h"

#include <fmt/format.h>
#include <proton/disposition.h>
#include <proton/link.h>

#include "adapters/amqp/codec/data.h"
#include "adapters/amqp/listener/conditions.h"

namespace topicbridge::amqp {
namespace {

constexpr std::uint64_t errorCode = 0x1D;

}  // namespace

std::optional<TransactionalState> TransactionalState::of(pn_delivery_t* delivery) {
  if (pn_delivery_remote_state(delivery) != code) return std::nullopt;
  TransactionalState state;
  pn_data_t* const fields = pn_disposition_data(pn_delivery_remote(delivery));
  pn_data_rewind(fields);
  if (!pn_data_next(fields) || !pn_data_enter(fields) || !pn_data_next(fields)) return state;
  state.id = textAt(fields).value_or("");
  if (pn_data_next(fields) && pn_data_type(fields) == PN_DESCRIBED && pn_data_enter(fields) &&
      pn_data_next(fields))
    state.outcome = textAt(fields) == "amqp:accepted:list" ? PN_ACCEPTED : pn_data_get_ulong(fields);
  return state;
}

void settle(pn_delivery_t* delivery, const std::optional<Refusal>& refusal, const char* condition) {
  const std::uint64_t outcome = refusal ? PN_REJECTED : PN_ACCEPTED;
  const auto state = TransactionalState::of(delivery);
  if (state) {
    pn_data_t* const fields = pn_disposition_data(pn_delivery_local(delivery));
    pn_data_put_list(fields);
    pn_data_enter(fields);
    pn_data_put_binary(fields, bytesOf(state->id));
    enterDescribed(fields, outcome);
    if (refusal) {
      enterDescribed(fields, errorCode);
      pn_data_put_symbol(fields, bytesOf(conditionOf(*refusal)));
      pn_data_put_string(fields, bytesOf(descriptionOf(*refusal)));
    }
    pn_data_rewind(fields);
  } else if (refusal) {
    setCondition(pn_disposition_condition(pn_delivery_local(delivery)), *refusal, condition);
  }
  pn_delivery_update(delivery, state ? TransactionalState::code : outcome);
  // With PN_RCV_SECOND the sender settles first, and IncomingLink hears of it.
  if (pn_link_rcv_settle_mode(pn_delivery_link(delivery)) != PN_RCV_SECOND || pn_delivery_settled(delivery))
    pn_delivery_settle(delivery);
}

std::string Transactions::declare(const pn_link_t* coordinator) {
  if (open_.size() == maxOpen) {
    throw Refusal(Reason::syncpointLimit,
                  fmt::format("a connection may have at most {} open transactions", maxOpen),
                  "commit or roll back some of them");
  }
  std::string id = std::to_string(++lastId_);
  open_.try_emplace(id, gateway_, application_, allowance_, coordinator);
  return id;
}

Transactions::Open& Transactions::find(const std::string& id) {
  const auto found = open_.find(id);
  if (found != open_.end()) return found->second;
  throw Refusal(Reason::backedOut, "this connection has no such transaction",
                "declare a new transaction, and repeat the work");
}

void Transactions::discharge(const std::string& id, bool fail) {
  find(id);
  const auto ended = open_.extract(id);
  Open& open = ended.mapped();
  if (open.unfinished > 0)
    open.work.fail({Reason::backedOut, "a message of this transaction was only partly sent",
                    "finish sending each message before the commit"});
  if (!fail) open.work.commit();
}

void Transactions::countUnfinished(const std::string& id, int change) {
  if (const auto found = open_.find(id); found != open_.end()) found->second.unfinished += change;
}

void Transactions::fail(const std::string& id, const Refusal& refusal) {
  const auto found = open_.find(id);
  if (found == open_.end()) return;
  found->second.work.fail(refusal);
  found->second.share.release();
}

void Transactions::rollBackAll(const pn_link_t* coordinator, bool blamed) {
  for (auto at = open_.begin(); at != open_.end();) {
    const bool ends = at->second.coordinator == coordinator;
    if (ends) at->second.work.rollBack(blamed);
    at = ends ? open_.erase(at) : std::next(at);
  }
}

}  // namespace topicbridge::amqp
