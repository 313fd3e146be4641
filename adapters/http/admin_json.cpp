#include "adapters/http/admin_json.h"

#include <boost/json.hpp>
#include <fmt/format.h>

#include <array>
#include <ctime>

#include "adapters/http/base64.h"
#include "mappings/text.h"

namespace topicbridge::http {
namespace {

namespace json = boost::json;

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

std::string isoTime(std::int64_t milliseconds) {
  const std::time_t seconds = milliseconds / 1000;
  std::tm parts{};
  if (gmtime_r(&seconds, &parts) == nullptr) return "";
  std::array<char, 40> text{};
  const size_t size = std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", std::string_view(text.data(), size), milliseconds % 1000);
}

json::object deadLetterOf(const Item& item) {
  Message message;
  const Stamp stamp = decodeMessage(item.message(), message);
  const Copy copy = decodeCopy(item.copy());
  const Failure failure = copy.failure.value_or(Failure{});
  json::object letter{{"sequence", item.entry->sequence},
                      {"mapping", failure.mapping},
                      {"from", failure.from},
                      {"to", failure.to},
                      {"reason", printable(failure.reason)},
                      {"time", isoTime(failure.at)}};
  putBytes(letter, "id", stamp.id);
  putBytes(letter, "source", message.address);
  putBytes(letter, "target", copy.address.value_or(message.address));
  for (const auto& [name, value] : {std::pair{"topic", copy.topic},
                                    {"key", message.key},
                                    {"correlation_id", message.correlationId},
                                    {"reply_to", message.replyTo},
                                    {"content_type", message.contentType}}) {
    if (value) putBytes(letter, name, value);
  }
  if (message.timestamp) letter["timestamp"] = *message.timestamp;
  if (message.expiresAt) letter["expires"] = *message.expiresAt;
  if (message.retain) letter["retain"] = true;
  if (message.isText) letter["text"] = true;
  json::array& properties = letter["properties"].emplace_array();
  for (const Property& property : message.properties) {
    json::object& entry = properties.emplace_back(json::object()).as_object();
    putBytes(entry, "name", property.name);
    putBytes(entry, "value", property.value);
  }
  putBytes(letter, "body", message.body);
  return letter;
}

json::object countersOf(const Status& status) {
  const Counters& counters = status.counters;
  json::object dropped;
  for (size_t reason = 0; reason < dropNames.size(); ++reason)
    dropped[dropNames.at(reason)] = counters.dropped.at(reason);
  return {{"recovered", counters.recovered},
          {"received", counters.received},
          {"extra_copies", counters.extraCopies},
          {"delivered", counters.delivered},
          {"queued", status.queued},
          {"dead_lettered", counters.deadLettered},
          {"dropped", std::move(dropped)}};
}

}  // namespace

std::string statusJson(const Status& status) {
  json::array links;
  for (const LinkStatus& link : status.links) {
    json::array notices;
    for (const std::string& notice : link.notices) notices.emplace_back(printable(notice));
    links.push_back(json::object{{"name", link.name},
                                 {"state", link.state},
                                 {"error", printable(link.error)},
                                 {"notices", std::move(notices)}});
  }
  json::array routes;
  for (const RouteStatus& route : status.routes) {
    routes.push_back(json::object{{"mapping", route.mapping},
                                  {"from", route.from},
                                  {"to", route.to},
                                  {"depth", route.depth},
                                  {"bytes", route.bytes},
                                  {"note", printable(route.note)}});
  }
  json::array queues;
  for (const QueueStatus& queue : status.queues)
    queues.push_back(json::object{{"name", queue.name}, {"depth", queue.depth}});
  return json::serialize(json::object{{"gateway", status.gateway},
                                      {"ready", status.ready},
                                      {"links", std::move(links)},
                                      {"routes", std::move(routes)},
                                      {"queues", std::move(queues)},
                                      {"counters", countersOf(status)},
                                      {"store_bytes", status.storeBytes}});
}

std::string deadLettersJson(const std::vector<Item>& items) {
  json::object answer;
  json::array& messages = answer["messages"].emplace_array();
  for (const Item& item : items) messages.push_back(deadLetterOf(item));
  return json::serialize(answer);
}

std::string errorJson(const std::string& error) { return json::serialize(json::object{{"error", error}}); }

}  // namespace topicbridge::http
