#include "bridge/ingress/source_state.h"

#include "bridge/adapter/adapter.h"
#include "bridge/base/log.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

const std::string sourcePrefix = "source/";
const std::string protocolPrefix = "source_protocol/";

}  // namespace

SourceState::SourceState(Store& store, const std::string& link)
    : store_(store), link_(link), prefix_(sourcePrefix + link + "/") {}

std::set<std::string> SourceState::links(Store& store) {
  std::set<std::string> names;
  for (std::string from = sourcePrefix; const auto entry = store.first(from, sourcePrefix + '\xFF');) {
    std::string_view rest = std::string_view(entry->key).substr(sourcePrefix.size());
    from = sourcePrefix + *names.emplace(takeUntil(rest, '/')).first + "/\xFF";
  }
  return names;
}

std::optional<std::string> SourceState::subscriptionIn(std::string_view key) {
  for (const std::string_view prefix : Inlet::subscriptionPrefixes) {
    if (key.starts_with(prefix)) return std::string(key.substr(prefix.size()));
  }
  return std::nullopt;
}

bool SourceState::any() const { return store_.first(prefix_, prefix_ + '\xFF').has_value(); }

std::map<std::string, std::string> SourceState::all() const {
  std::map<std::string, std::string> state;
  for (auto& [key, value] : store_.scan(prefix_)) state[key.substr(prefix_.size())] = std::move(value);
  return state;
}

void SourceState::clear() {
  for (const auto& [key, value] : all()) put(key, std::nullopt);
  store_.put(protocolPrefix + link_, std::nullopt);
}

void SourceState::claimFor(const std::string& protocol) {
  const auto earlier = store_.get(protocolPrefix + link_);
  if (earlier == protocol) return;
  if (const size_t left = subscriptions().size(); earlier && left > 0) {
    log::warning("link \"{}\" no longer uses {}, so its old broker may keep {}", link_, *earlier,
                 counted(left, "subscription"));
  }
  if (earlier) clear();
  store_.put(protocolPrefix + link_, protocol);
}

std::set<std::string> SourceState::subscriptions() const {
  std::set<std::string> found;
  for (const auto& [key, value] : all()) {
    if (auto subscription = subscriptionIn(key)) found.insert(std::move(*subscription));
  }
  return found;
}

}  // namespace topicbridge
