#include "adapters/admin/console/live_outcome.h"

#include <fmt/format.h>

#include <algorithm>

#include "mappings/text/text.h"

namespace topicbridge::console {
namespace {

constexpr const char* behindOlderCopies = "older copies come first";
constexpr size_t maxExplainedSubscribers = 1000;

std::string_view outcomeOf(const FanOut::Target& target) {
  if (target.waits) return "waits";
  if (!target.refusal) return "queued";
  return FanOut::isDropped(target) ? "dropped" : "dead_lettered";
}

std::string reasonOf(const FanOut::Target& target) {
  if (target.refusal) return target.refusal->what();
  return target.waits ? behindOlderCopies : "";
}

}  // namespace

const std::vector<FanOut::Target>& LiveOutcome::fanOut(const FanOut::Way& way) {
  FanOut& fanOut = gateway_.bus().fanOut;
  fanOut.start(message_, "");
  fanOut.plan(way, fields_);
  for (const FanOut::Target& target : fanOut.targets()) {
    const Subscription* const subscription = target.subscription;
    if (subscription == nullptr || explanation_.subscribers.size() == maxExplainedSubscribers) continue;
    explanation_.subscribers.push_back(
        {std::string(subscription->name()), subscription->destination, outcomeOf(target), reasonOf(target)});
  }
  return fanOut.targets();
}

void LiveOutcome::addLocalSubscribers() { fanOut({{.published = true}}); }

// The verdict is the route's, so one subscriber that takes the copy makes it delivered.
void LiveOutcome::judgeOnBus(const Copy& copy, Queue& route, ExplainedCopy& shown) {
  if (const Delivery& delivery = shown.delivery; !delivery.parkedFor.empty()) {
    const bool enabled = gateway_.bus().topics.inherited(delivery.topic, "PUB") == "ENABLED";
    shown.waits =
        fmt::format("for {}: {}", delivery.parkedFor, enabled ? behindOlderCopies : "it has PUB(DISABLED)");
    return;
  }
  const std::vector<FanOut::Target>& targets = fanOut({copy, &route});
  if (const auto waiting = std::ranges::find_if(targets, &FanOut::Target::waits); waiting != targets.end()) {
    shown.waits = fmt::format("for {}: {}", waiting->address, reasonOf(*waiting));
  } else if (targets.empty()) {
    if (!gateway_.bus().fanOut.retains()) shown.dropped = "no subscription of the bus takes it";
  } else if (std::ranges::all_of(targets, [](const auto& target) { return target.refusal.has_value(); })) {
    const auto kept = std::ranges::find_if_not(targets, FanOut::isDropped);
    (kept == targets.end() ? shown.dropped : shown.fault) =
        reasonOf(kept == targets.end() ? targets.front() : *kept);
  }
}

std::string LiveOutcome::troubleOf(size_t link, std::string_view states) const {
  const auto status = std::ranges::find(links_, gateway_.plan().links[link].name, &LinkStatus::name);
  if (status == links_.end() || !isAmong(status->state, states)) return "";
  return fmt::format("link {} is {}", status->name, status->state);
}

void LiveOutcome::judge(size_t source, const Copy& copy, ExplainedCopy& shown) {
  const Route& route = gateway_.plan().routes[shown.delivery.route];
  Queue& queue = gateway_.queueOf(route);
  const auto holdsAddress = [&](const Queue* part) {
    return part->depth > 0 && part->definition.waitingFor == shown.delivery.address;
  };
  if (const std::string trouble = troubleOf(source, "down connecting held"); !trouble.empty()) {
    shown.waits = "at its source, since " + trouble;
  } else if (queue.paused) {
    shown.waits = "until the route is resumed";
  } else if (route.to == gateway_.plan().bus()) {
    judgeOnBus(copy, queue, shown);
  } else if (const std::string outage = troubleOf(route.to, "down connecting stalled"); !outage.empty()) {
    shown.waits = "since " + outage;
  } else if (std::ranges::any_of(queue.children, holdsAddress)) {
    shown.waits = fmt::format("for {}, which the broker refuses now", shown.delivery.address);
  }
}

}  // namespace topicbridge::console
