#include "adapters/admin/http/admin_json.h"

#include <fmt/chrono.h>

#include <cmath>

#include "adapters/net/base64.h"
#include "bridge/bus/stored.h"
#include "bridge/message/formats/body_forms.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

template <typename Items, typename Convert>
json::array arrayOf(const Items& items, const Convert& convert) {
  json::array array;
  for (const auto& item : items) array.emplace_back(convert(item));
  return array;
}

// JSON holds only text, so other bytes go in a field of another name.
void putBytes(json::object& object, const std::string& name, const std::optional<std::string_view>& bytes) {
  if (!bytes) {
    object[name] = nullptr;
  } else if (isUtf8(*bytes)) {
    object[name] = *bytes;
  } else {
    object[name + "_base64"] = toBase64(*bytes);
  }
}

json::object propertyOf(const Property& property) {
  json::object entry;
  putBytes(entry, "name", property.name);
  putBytes(entry, "value", property.value);
  if (property.type == ValueType::string) return entry;
  entry["type"] = nameOf(property.type);
  // A float is read as a double, which keeps its digits. JSON has no numbers for NaN and the infinities.
  const ValueType type = property.type == ValueType::float32 ? ValueType::float64 : property.type;
  std::visit(
      [&]<typename Type>(Type value) {
        if constexpr (std::is_arithmetic_v<Type>) {
          if (std::isfinite(static_cast<double>(value))) entry["value"] = value;
        }
      },
      readValue(type, property.value.value_or("")).value_or(Value()));
  return entry;
}

json::object countersOf(const Status& status) {
  const Counters& counters = status.counters;
  json::object dropped;
  for (size_t reason = 0; reason < dropNames.size(); ++reason)
    dropped[dropNames.at(reason)] = counters.dropped.at(reason);
  json::object unknown;
  for (size_t reason = 0; reason < jsonLackNames.size(); ++reason)
    unknown[jsonLackNames.at(reason)] = counters.selectorUnknown.at(reason);
  return {{"recovered", counters.recovered},
          {"received", counters.received},
          {"extra_copies", counters.extraCopies},
          {"delivered", counters.delivered},
          {"queued", status.queued},
          {"dead_lettered", counters.deadLettered},
          {"dropped", std::move(dropped)},
          {"selector_unknown", std::move(unknown)}};
}

json::value wholeOf(std::optional<double> number) {
  return number ? json::value(std::llround(*number)) : json::value();
}

json::value timeOf(std::optional<std::int64_t> milliseconds) {
  return milliseconds ? json::value(isoTime(*milliseconds)) : json::value();
}

json::object linkOf(const LinkStatus& link) {
  return {{"name", link.name},
          {"state", link.state},
          {"error", printable(link.error)},
          {"notices", arrayOf(link.notices, printable)},
          {"protocol", link.protocol},
          {"domain", link.domain},
          {"last_error", printable(link.lastError)},
          {"last_error_time", link.lastErrorAt == 0 ? json::value() : json::value(isoTime(link.lastErrorAt))},
          {"pending_removals", arrayOf(link.pendingRemovals, printable)},
          {"backlog", link.backlog},
          {"retiring", link.retiring},
          {"lag", link.lag ? json::value(*link.lag) : json::value()}};
}

json::object routeOf(const RouteStatus& route) {
  const bool isTrickle = route.flow.rate > 0 && route.flow.rate < 1;
  return {{"mapping", route.mapping},
          {"from", route.from},
          {"to", route.to},
          {"depth", route.depth},
          {"bytes", route.bytes},
          {"note", printable(route.note)},
          {"name", route.name},
          {"topic", route.topic},
          {"paused", route.paused},
          {"configured", route.configured},
          {"delivered", route.flow.delivered},
          {"dead_lettered", route.flow.deadLettered},
          {"selector_unknown", route.flow.selectorUnknown},
          {"rate", isTrickle ? json::value(std::round(10 * route.flow.rate) / 10) : wholeOf(route.flow.rate)},
          {"oldest_age_seconds", wholeOf(route.oldestAgeSeconds)},
          {"delivered_seconds_ago", wholeOf(route.deliveredSecondsAgo)},
          {"dead_lettered_seconds_ago", wholeOf(route.deadLetteredSecondsAgo)},
          {"keep_seconds", route.keepSeconds},
          {"history_since", timeOf(route.historySince)}};
}

}  // namespace

std::string isoTime(std::int64_t milliseconds) {
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(std::time_t{milliseconds / 1000}), milliseconds % 1000);
}

json::object messageOf(const Consumers::Found& found) {
  Stored stored(found.item.message(), found.item.copy());
  Message& message = stored.message;
  Arena arena;
  jms::convertBody(message, jms::BodyForm::json, arena);
  json::object object{{"sequence", found.slot.sequence}};
  if (const auto& failure = stored.copy.failure) {
    object.insert({{"mapping", failure->mapping},
                   {"from", failure->from},
                   {"to", failure->to},
                   {"reason", printable(failure->reason)},
                   {"time", isoTime(failure->at)}});
    putBytes(object, "source", stored.source);
    putBytes(object, "target", message.address);
  } else {
    object["time"] = isoTime(stored.copy.placement.value_or(Placement{}).at);
  }
  putBytes(object, "id", stored.stamp.id);
  for (const auto& [name, value] : {std::pair{"topic", stored.topic()},
                                    {"key", message.key},
                                    {"correlation_id", message.correlationId},
                                    {"reply_to", message.replyTo},
                                    {"content_type", message.contentType}}) {
    if (value) putBytes(object, name, value);
  }
  if (stored.copy.replayOf) putBytes(object, "replay_of", stored.copy.replayOf);
  if (message.timestamp) object["timestamp"] = *message.timestamp;
  if (message.expiresAt) object["expires"] = *message.expiresAt;
  if (message.retain) object["retain"] = true;
  if (message.isText) object["text"] = true;
  object.insert({{"persistent", !message.transient},
                 {"priority", stored.copy.failure ? message.priority.value_or(0) : found.slot.priority},
                 {"backout_count", found.slot.backouts}});
  object["properties"] = arrayOf(message.properties, propertyOf);
  putBytes(object, "body", message.body);
  return object;
}

json::object foundCopyOf(const Search::Found& found) {
  json::object object = messageOf({.item = found.item, .slot = found.slot});
  const Stored stored(found.item.message(), found.item.copy());
  const auto nameOrNull = [](std::string_view name) {
    return name.empty() ? json::value() : json::value(name);
  };
  if (found.queue.empty()) {
    object["time"] = isoTime(found.finishedAt.value_or(found.receivedAt));
    object["priority"] = stored.message.priority.value_or(0);
  }
  object["route"] = nameOrNull(found.route);
  object["outcome"] = copyOutcomeNames.at(static_cast<size_t>(found.outcome));
  object["queue"] = nameOrNull(found.queue);
  object["received"] = isoTime(found.receivedAt);
  object["finished"] = timeOf(found.finishedAt);
  if (!found.reason.empty()) object["reason"] = printable(found.reason);
  if (found.route.empty()) return object;
  object.insert({{"mapping", found.mapping}, {"from", found.from}, {"to", found.to}});
  putBytes(object, "source", stored.source);
  putBytes(object, "target", stored.message.address);
  return object;
}

std::string statusJson(const Status& status) {
  const auto queueOf = [](const QueueStatus& queue) {
    return json::object{{"name", queue.name},
                        {"depth", queue.depth},
                        {"oldest_age_seconds", wholeOf(queue.oldestAgeSeconds)}};
  };
  return json::serialize(json::object{{"gateway", status.gateway},
                                      {"ready", status.ready},
                                      {"links", arrayOf(status.links, linkOf)},
                                      {"routes", arrayOf(status.routes, routeOf)},
                                      {"queues", arrayOf(status.queues, queueOf)},
                                      {"counters", countersOf(status)},
                                      {"store_bytes", status.storeBytes},
                                      {"store_capacity_bytes", status.storeCapacity},
                                      {"history_bytes", status.historyBytes},
                                      {"store_full_in_seconds", wholeOf(status.storeFullInSeconds)},
                                      {"store_full", status.storeFull},
                                      {"store_warning", status.storeWarning},
                                      {"store_error", status.storeError},
                                      {"reload_refused", status.reloadRefused},
                                      {"clients", status.clients},
                                      {"uptime_seconds", status.uptimeSeconds}});
}

std::string messagesJson(const Consumers::Got& got) {
  json::object answer;
  if (!got.unit.empty()) answer = {{"unit", got.unit}, {"backout_threshold", got.backoutThreshold}};
  answer["messages"] = arrayOf(got.messages, messageOf);
  return json::serialize(answer);
}

}  // namespace topicbridge::http
