#include "bridge/link.h"

namespace topicbridge {
namespace {

std::vector<const Supervisor*> supervisorsOf(const Link& link) {
  std::vector<const Supervisor*> supervisors;
  if (link.in) supervisors.push_back(&link.in->supervisor());
  if (link.out) supervisors.push_back(&link.out->supervisor());
  return supervisors;
}

}  // namespace

bool Link::ready() const {
  return std::ranges::all_of(supervisorsOf(*this), [](const Supervisor* supervisor) {
    return supervisor->isUp() && std::ranges::none_of(supervisor->notices(), [](const auto& notice) {
             return notice.second.weight == Notice::Weight::unready;
           });
  });
}

LinkStatus Link::status(const std::string& name) const {
  constexpr size_t maxNotices = 20;
  LinkStatus status{name, in || out ? "up" : "unused"};
  // Each condition below outranks those before it.
  const auto report = [&](const char* state, const std::string& error) {
    status.state = state;
    status.error = error;
  };
  if (in && in->held()) report("held", in->holdReason());
  const auto supervisors = supervisorsOf(*this);
  for (const Supervisor* supervisor : supervisors) {
    for (const auto& [subject, notice] : supervisor->notices()) {
      if (status.notices.size() < maxNotices) status.notices.push_back(notice.text);
      if (notice.weight != Notice::Weight::remark) report("degraded", notice.text);
    }
  }
  for (const Supervisor* supervisor : supervisors) {
    if (supervisor->state() == Supervisor::State::connecting) report("connecting", "");
  }
  for (const Supervisor* supervisor : supervisors) {
    if (supervisor->state() == Supervisor::State::down) report("down", supervisor->cause());
  }
  return status;
}

}  // namespace topicbridge
