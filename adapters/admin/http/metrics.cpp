#include <fmt/format.h>

#include <functional>

#include "adapters/admin/http/admin_json.h"
#include "bridge/bus/definition.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

constexpr size_t maxQueueSeries = 10'000;
constexpr std::array linkStates{"up",   "held",     "degraded", "stalled", "connecting",
                                "down", "retiring", "retired",  "standby", "unused"};

using Labels = std::vector<std::pair<std::string_view, std::string_view>>;

class Exposition {
 public:
  // A name that ends in _total is a counter's.
  void family(std::string_view name, std::string_view help, const char* type = nullptr) {
    name_ = fmt::format("topicbridge_{}", name);
    const char* const usual = name.ends_with("_total") ? "counter" : "gauge";
    text += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type == nullptr ? usual : type);
  }

  template <typename Number>
  void sample(const Labels& labels, Number value, std::string_view suffix = "") {
    text.append(name_).append(suffix);
    for (char opening = '{'; const auto& [label, content] : labels) {
      text += fmt::format("{}{}=\"", std::exchange(opening, ','), label);
      for (const char c : printable(content)) text.append(c == '"' || c == '\\' ? "\\" : "").push_back(c);
      text += '"';
    }
    text += fmt::format("{} {}\n", labels.empty() ? "" : "}", value);
  }

  template <typename Number>
  void single(std::string_view name, std::string_view help, Number value) {
    family(name, help);
    sample({}, value);
  }

  std::string text;

 private:
  std::string name_;
};

void putTotals(Exposition& out, const Status& status) {
  const Counters& counters = status.counters;
  out.family("received_total",
             "Copies that the gateway has accepted. Equals the sum of delivered, queued, dead-lettered and "
             "dropped.");
  out.sample({{"origin", "source"}}, counters.received);
  out.sample({{"origin", "extra_copy"}}, counters.extraCopies);
  out.sample({{"origin", "recovered"}}, counters.recovered);
  out.single("delivered_total", "Copies that a target has confirmed, or a consumer has committed.",
             counters.delivered);
  out.single("queued", "Copies that wait on disk, without the dead letters.", status.queued);
  out.single("dead_lettered_total", "Copies that have become dead letters.", counters.deadLettered);
  out.family("dropped_total", "Copies that have been dropped, by reason.");
  for (size_t reason = 0; reason < dropNames.size(); ++reason)
    out.sample({{"reason", dropNames.at(reason)}}, counters.dropped.at(reason));
  out.family("selector_unknown_total",
             "Times that a selector passed a message over for want of a JSON field, by reason.");
  for (size_t reason = 0; reason < jsonLackNames.size(); ++reason)
    out.sample({{"reason", jsonLackNames.at(reason)}}, counters.selectorUnknown.at(reason));
}

void putLatency(Exposition& out, const Latency& latency) {
  out.family("delivery_latency_seconds", "From a copy's arrival until a link's broker has confirmed it.",
             "histogram");
  std::uint64_t count = 0;
  for (size_t at = 0; at < latency.counts.size(); ++at) {
    count += latency.counts.at(at);
    out.sample({{"le", at < Latency::bounds.size() ? fmt::to_string(Latency::bounds.at(at)) : "+Inf"}}, count,
               "_bucket");
  }
  out.sample({}, latency.sumSeconds, "_sum");
  out.sample({}, count, "_count");
}

void putLinks(Exposition& out, const std::vector<LinkStatus>& links) {
  out.family("link_state", "1 for the state that the link is in.");
  for (const LinkStatus& link : links) {
    for (const char* state : linkStates)
      out.sample({{"link", link.name}, {"state", state}}, link.state == state ? 1 : 0);
  }
  out.family("link_failures_total", "Connections that have failed or ended, since the link was last set up.");
  for (const LinkStatus& link : links) out.sample({{"link", link.name}}, link.failures);
  out.family("link_pending_removals",
             "Subscriptions that are no longer wanted, and that the broker may still have.");
  for (const LinkStatus& link : links) out.sample({{"link", link.name}}, link.pendingRemovals.size());
  out.family("link_lag", "Records that a Kafka source has, and that the gateway has not read yet.");
  for (const LinkStatus& link : links) {
    if (link.lag) out.sample({{"link", link.name}}, *link.lag);
  }
}

Labels labelsOf(const RouteStatus& route) {
  return {{"route", route.name}, {"mapping", route.mapping}, {"from", route.from}, {"to", route.to}};
}

void putRoutes(Exposition& out, const std::vector<RouteStatus>& routes) {
  const auto put = [&](std::string_view name, std::string_view help, const auto& valueOf) {
    out.family(name, help);
    for (const RouteStatus& route : routes) out.sample(labelsOf(route), std::invoke(valueOf, route));
  };
  using Route = const RouteStatus&;
  put("route_delivered_total", "Copies that the route has delivered.",
      [](Route route) { return route.flow.delivered; });
  put("route_dead_lettered_total", "Copies of the route that have become dead letters.",
      [](Route route) { return route.flow.deadLettered; });
  put("route_selector_unknown_total",
      "Messages that the route's selector passed over for want of a JSON field.",
      [](Route route) { return route.flow.selectorUnknown; });
  put("route_depth", "Copies in the route's queue.", &RouteStatus::depth);
  put("route_bytes", "Bytes in the route's queue.", &RouteStatus::bytes);
  put("route_oldest_age_seconds", "How long the oldest copy in the route's queue has waited, or 0.",
      [](Route route) { return route.oldestAgeSeconds.value_or(0); });
  put("route_paused", "1 while the route is paused.", [](Route route) { return route.paused ? 1 : 0; });
  out.family("route_history_seconds", "How far back the history of a route with `keep` reaches.");
  for (const RouteStatus& route : routes) {
    if (route.historySince) out.sample(labelsOf(route), (wallClockMs() - *route.historySince) / 1000);
  }
}

void putQueues(Exposition& out, const std::vector<QueueStatus>& queues) {
  const auto put = [&](std::string_view name, std::string_view help, const auto& valueOf) {
    out.family(name, help);
    for (size_t shown = 0; const QueueStatus& queue : queues) {
      if (isDurableQueue(queue.name) && ++shown <= maxQueueSeries)
        out.sample({{"queue", queue.name}}, valueOf(queue));
    }
  };
  put("queue_depth", "Messages in a durable queue of the bus.",
      [](const QueueStatus& queue) { return queue.depth; });
  put("queue_oldest_age_seconds",
      "How long the oldest message in a durable queue of the bus has waited, or 0.",
      [](const QueueStatus& queue) { return queue.oldestAgeSeconds.value_or(0); });
}

}  // namespace

std::string metricsOf(const Status& status) {
  Exposition out;
  out.family("info", "Always 1, with the gateway's name.");
  out.sample({{"gateway", status.gateway}}, 1);
  out.single("ready", "1 while every link is connected and subscribed, and the store takes messages.",
             status.ready ? 1 : 0);
  out.single("uptime_seconds", "Time since the gateway started.", status.uptimeSeconds);
  out.single("reload_refused",
             "1 if the last reload was refused, so that the gateway runs an earlier config than the file's.",
             status.reloadRefused ? 1 : 0);
  putTotals(out, status);
  putLatency(out, status.latency);
  putLinks(out, status.links);
  putRoutes(out, status.routes);
  out.single("dead_letters", "Dead letters that are kept.", status.queues.front().depth);
  putQueues(out, status.queues);
  out.single("clients", "Applications that are connected to the bus.", status.clients);
  out.single("store_bytes", "Bytes that the store holds.", status.storeBytes);
  out.single("store_capacity_bytes",
             "Bytes that the store may hold: max_store, or what its disk has room for.",
             status.storeCapacity);
  out.single("history_bytes",
             "The part of the store's bytes that is history, and gives way to live messages.",
             status.historyBytes);
  out.family("store_full_in_seconds",
             "Time until sources are held, if the backlogs go on growing as they have. Absent while they do "
             "not grow.");
  if (status.storeFullInSeconds) out.sample({}, *status.storeFullInSeconds);
  out.single("store_filling",
             "1 while the store or its disk is running out of room, from well before sources are held.",
             status.storeWarning.empty() ? 0 : 1);
  out.single("store_full", "1 while sources are held because the store or its disk is nearly full.",
             status.storeFull ? 1 : 0);
  out.single("store_failing", "1 while the store cannot be written, so that nothing is acknowledged.",
             status.storeError.empty() ? 0 : 1);
  return std::move(out.text);
}

}  // namespace topicbridge::http
