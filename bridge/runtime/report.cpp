#include "bridge/runtime/report.h"

#include <fmt/format.h>

#include <algorithm>

namespace topicbridge {
namespace {

using Seconds = std::chrono::duration<double>;

double ageOf(const Queues& queues, Sequence entry) {
  return std::max(0.0, Seconds(queues.clock().wallTime() - queues.timeline().timeOf(entry)).count());
}

std::optional<double> oldestAgeOnBus(Queues& queues, Queue& queue) {
  if (queue.depth == 0) return std::nullopt;
  if (queue.front <= queue.head)
    queue.front = IndexCursor(queues.store(), queue.id, {}).next().value_or(Slot{}).sequence;
  // An entry that is not stored yet is new.
  return queue.front == 0 ? 0 : ageOf(queues, queue.front);
}

std::optional<double> oldestAgeOf(Queues& queues, Queue& route) {
  std::optional<Sequence> oldest;
  std::vector<Queue*> parts = route.children;
  parts.push_back(&route);
  for (Queue* part : parts) {
    if (part->depth == 0) continue;
    // A search that is cut short leaves the age too high at worst.
    constexpr size_t mostRows = 16;
    if (part->front <= part->head) {
      const auto item = QueueReader(queues, *part, false).next(mostRows);
      part->front = item ? item->entry->sequence : part->head + 1;
    }
    oldest = std::min(oldest.value_or(part->front), part->front);
  }
  if (!oldest) return std::nullopt;
  return ageOf(queues, *oldest);
}

// Names the first address that the route's messages wait for. A link's own status has the reason.
std::string waitingNoteOf(const Queue& route, const BusFeed& busFeed) {
  const auto waits = [](const Queue* child) { return child->depth > 0; };
  const auto first = std::ranges::find_if(route.children, waits);
  if (first == route.children.end()) return "";
  const std::string& address = (*first)->definition.waitingFor;
  if (route.definition.to != busName) return "waiting for " + address;
  const auto others = std::ranges::count_if(route.children, waits) - 1;
  const std::string reason = busFeed.parked().reasonFor(address);
  return fmt::format("waiting for {}{}{}{}", address,
                     others == 0 ? "" : fmt::format(" (and {} more)", others), reason.empty() ? "" : ": ",
                     reason);
}

RouteStatus statusOf(Queues& queues, const BusFeed& busFeed, Queue& queue, std::string note) {
  if (note.empty() && queue.depth > 0 && queue.limits.maxRate)
    note = "limited to " + formatRate(queue.limits.maxRate);
  if (std::string waiting = waitingNoteOf(queue, busFeed); !waiting.empty()) note = std::move(waiting);
  if (queue.paused) note = note.empty() ? "paused" : "paused; " + note;
  const QueueDefinition& route = queue.definition;
  const auto secondsAgo = [now = queues.clock().now()](std::optional<Clock::time_point> time) {
    return time ? std::optional(Seconds(now - *time).count()) : std::nullopt;
  };
  const KeptRoute* const kept = queues.history().find(queue.keptAs);
  return {.mapping = route.mapping,
          .from = route.from,
          .to = route.to,
          .depth = queue.totalDepth,
          .bytes = queue.totalBytes,
          .note = std::move(note),
          .name = route.name,
          .paused = queue.paused,
          .flow = queue.flow,
          .oldestAgeSeconds = oldestAgeOf(queues, queue),
          .deliveredSecondsAgo = secondsAgo(queue.flow.deliveredAt),
          .deadLetteredSecondsAgo = secondsAgo(queue.flow.deadLetteredAt),
          .keepSeconds = kept == nullptr ? 0 : kept->keep / 1000,
          .historySince =
              kept == nullptr ? std::nullopt : std::optional(kept->reach(queues.clock().wallClockMs()))};
}

}  // namespace

void addRoutes(Status& status, const Plan& plan, Queues& queues, const RouteQueues& routes,
               const DeadLetters& deadLetters, const BusFeed& busFeed) {
  for (const Route& route : plan.routes) {
    Queue& queue = routes.of(route);
    std::string note = route.from == plan.bus() ? busFeed.troubleOf(route.readAddress) : "";
    if (plan.isRetiring(route.from)) note = "its source is being retired";
    status.routes.push_back(statusOf(queues, busFeed, queue, queue.full() ? "full" : note));
    status.routes.back().topic = route.renaming.from().text();
  }
  for (Queue* queue : routes.all()) {
    if (queue->planned || (queue->totalDepth == 0 && queue->forwarders == 0)) continue;
    const bool inUse = queue->forwarders > 0 || queue == deadLetters.outlet();
    const auto link = plan.find(queue->definition.to);
    const char* const gone =
        link && plan.isRetiring(*link) ? "its target is being retired" : "no longer configured";
    status.routes.push_back(statusOf(queues, busFeed, *queue, inUse ? "" : gone));
    status.routes.back().configured = inUse;
  }
}

void addLinks(Status& status, const Plan& plan, const Links& links) {
  std::map<std::string_view, std::uint64_t> backlogOf;
  for (const RouteStatus& route : status.routes) {
    backlogOf[route.to] += route.depth;
    status.queued += route.depth;
  }
  for (size_t index = 0; index < links.all().size(); ++index) {
    const LinkConfig& config = plan.links[index];
    LinkStatus& link = status.links.emplace_back(links[index].status());
    link.protocol = config.capabilities.protocol;
    link.domain = config.domain;
    link.backlog = backlogOf[config.name];
    link.retiring = plan.isRetiring(index);
    if (!link.retiring) continue;
    if (link.state == "unused" && !links.isClosing(config.name)) link.state = "retired";
    if (link.state == "unused" || link.state == "up") link.state = "retiring";
  }
}

void addBusQueues(Status& status, Queues& storage, const LocalQueues& queues) {
  status.queues.push_back({std::string(deadLetterQueue)});
  for (const auto& [name, queue] : queues.all()) {
    if (queue.holdsDeadLetters()) {
      status.queues.front() = {name, queue.storage->depth, oldestAgeOnBus(storage, *queue.storage)};
    } else if (queue.storage != nullptr && (queue.storage->depth > 0 || !isBuiltIn(queue.definition))) {
      status.queues.push_back({name, queue.storage->depth, oldestAgeOnBus(storage, *queue.storage)});
      status.queued += queue.storage->depth;
    }
  }
}

}  // namespace topicbridge
