#include "adapters/admin/console/topic_listing.h"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "mappings/text/text.h"

namespace topicbridge::console {
namespace {

namespace json = boost::json;

// Keeps the `most` lowest keys after `after`. Returns the value for `key`, or null if that key is not kept.
template <typename Map>
Map::mapped_type* keepLowest(Map& kept, std::string_view key, const std::optional<std::string>& after,
                             size_t most) {
  if ((after && key <= *after) || (kept.size() == most && key > kept.rbegin()->first)) return nullptr;
  auto* const value = &kept[std::string(key)];
  if (kept.size() > most) kept.erase(std::prev(kept.end()));
  return value;
}

template <typename Map>
json::value nextOf(const Map& kept, size_t limit) {
  return kept.size() > limit ? json::value(std::next(kept.rbegin())->first) : json::value();
}

}  // namespace

TopicListing::TopicListing(Query query) : query_(std::move(query)), piece_(lowerCase(query_.contains)) {
  if (!query_.path) return;
  for (const std::string_view level : split(*query_.path, '/')) path_.emplace_back(level);
}

bool TopicListing::place(const Pattern& pattern, std::string_view name, std::string_view topic,
                         bool subscribes) {
  const std::vector<Level>& levels = pattern.levels();
  if (levels.size() < path_.size()) return false;
  for (size_t depth = 0; depth < path_.size(); ++depth) {
    if (levels[depth].spelling() != path_[depth]) return false;
  }
  const auto fits = [&](std::string_view text) { return lowerCase(text).find(piece_) != std::string::npos; };
  if (!piece_.empty() && !fits(name) && !fits(topic) && !pattern.matches(query_.contains)) return false;
  if (subscribes) ++subscriptions_;
  if (levels.size() == path_.size()) return true;
  const std::string_view level = levels[path_.size()].spelling();
  if (Branch* const branch = keepLowest(branches_, level, query_.afterLevel, query_.limit + 1)) {
    if (subscribes) ++branch->subscriptions;
    if (levels.size() > path_.size() + 1) branch->hasLevels = true;
  }
  return false;
}

json::object* TopicListing::entryFor(std::string_view kind, std::string_view name, std::string_view topic) {
  json::object* const entry =
      keepLowest(entries_, fmt::format("{} {}", kind, name), query_.afterEntry, query_.limit + 1);
  if (entry != nullptr) *entry = {{"kind", kind}, {"name", name}, {"topic", topic}};
  return entry;
}

void TopicListing::addRoute(const Plan& plan, const Route& route) {
  const std::string& from = plan.links[route.from].name;
  const std::string& to = plan.links[route.to].name;
  const std::string topic = route.renaming.from().text();
  if (!place(route.renaming.from(), route.name, topic, true)) return;
  if (json::object* const entry = entryFor("route", route.name, topic))
    entry->insert({{"from", from}, {"to", to}, {"selector", route.selector.text()}});
}

void TopicListing::addTopicObject(const Definition& object) {
  const std::string_view topic = object["TOPICSTR"];
  if (!topic.empty() && place(Pattern::literal(topic), object.name, topic, false))
    entryFor("object", object.name, topic);
}

void TopicListing::addSubscription(const Subscription& subscription) {
  const TopicFilter& filter = subscription.filter;
  if (!place(filter.pattern, subscription.name(), filter.text, true)) return;
  json::object* const entry = entryFor("subscription", subscription.name(), filter.text);
  if (entry == nullptr) return;
  entry->insert({{"destination", subscription.destination},
                 {"selector", subscription.selector.text()},
                 {"user", subscription.user},
                 {"durable", subscription.durable},
                 {"messages", subscription.messages}});
  if (subscription.forwarding != nullptr) (*entry)["to"] = subscription.definition["DESTQMGR"];
}

std::string TopicListing::json() const {
  json::array levels;
  for (const auto& [level, branch] : branches_) {
    if (levels.size() == query_.limit) break;
    levels.push_back(json::object{
        {"level", level}, {"subscriptions", branch.subscriptions}, {"has_levels", branch.hasLevels}});
  }
  json::array entries;
  for (const auto& [key, entry] : entries_) {
    if (entries.size() < query_.limit) entries.push_back(entry);
  }
  return json::serialize(json::object{{"subscriptions", subscriptions_},
                                      {"levels", std::move(levels)},
                                      {"next_level", nextOf(branches_, query_.limit)},
                                      {"entries", std::move(entries)},
                                      {"next_entry", nextOf(entries_, query_.limit)}});
}

}  // namespace topicbridge::console
