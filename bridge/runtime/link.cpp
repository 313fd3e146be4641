#include "bridge/runtime/link.h"

#include <algorithm>

namespace topicbridge {
namespace {

std::vector<const Supervisor*> supervisorsOf(const Link& link) {
  std::vector<const Supervisor*> supervisors;
  if (link.in) supervisors.push_back(&link.in->supervisor());
  if (link.out) supervisors.push_back(&link.out->supervisor());
  if (link.election) supervisors.push_back(&link.election->supervisor());
  return supervisors;
}

void addNotices(LinkStatus& status, const Supervisor& supervisor) {
  constexpr size_t maxNotices = 20;
  for (const auto& [subject, notice] : supervisor.notices()) {
    if (status.notices.size() < maxNotices) status.notices.push_back(notice.text);
    if (notice.weight == Notice::Weight::remark) continue;
    status.state = "degraded";
    status.error = notice.text;
  }
}

void addHistory(LinkStatus& status, const Supervisor::History& history) {
  status.failures += history.failures;
  if (history.lastAt <= status.lastErrorAt) return;
  status.lastError = history.lastCause;
  status.lastErrorAt = history.lastAt;
}

}  // namespace

bool Link::ready() const {
  if (awaited || (in && !in->isInStep())) return false;
  return std::ranges::all_of(supervisorsOf(*this), [](const Supervisor* supervisor) {
    return supervisor->isUp() && std::ranges::none_of(supervisor->notices(), [](const auto& notice) {
             return notice.second.weight == Notice::Weight::unready;
           });
  });
}

bool Link::isInStepOrDown() const {
  using State = Supervisor::State;
  if (awaited || (out && out->supervisor().state() == State::connecting)) return false;
  return !in || in->supervisor().state() == State::down ||
         (in->supervisor().isUp() && (in->isInStep() || in->held()));
}

LinkStatus Link::status() const {
  LinkStatus status{name, in || out || election ? "up" : "unused"};
  if (standsBy) status.state = "standby";
  if (election)
    status.notices.emplace_back(election->isWon() ? "this member is active" : "this member stands by");
  status.failures = earlierFailures;
  if (in) status.lag = in->lag();
  // Each condition below outranks those before it.
  const auto report = [&](const char* state, const std::string& error) {
    status.state = state;
    status.error = error;
  };
  const auto supervisors = supervisorsOf(*this);
  for (const Supervisor* supervisor : supervisors) addNotices(status, *supervisor);
  if (in && in->held()) report("held", in->holdReason());
  if (out && !out->stall().empty()) report("stalled", out->stall());
  if (awaited) report("connecting", "");
  for (const Supervisor* supervisor : supervisors) {
    if (supervisor->state() == Supervisor::State::connecting) report("connecting", "");
    addHistory(status, supervisor->history());
  }
  for (const Supervisor* supervisor : supervisors) {
    if (supervisor->state() == Supervisor::State::down) report("down", supervisor->cause());
  }
  if (in && in->held() && status.state != "held")
    status.notices.insert(status.notices.begin(), "it is held, because " + in->holdReason());
  if (in)
    std::ranges::set_difference(in->subscriptions(), wanted, std::back_inserter(status.pendingRemovals));
  return status;
}

}  // namespace topicbridge
