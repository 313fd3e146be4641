#include "adapters/mqtt/session_state.h"

#include <algorithm>
#include <ranges>

#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::mqtt {
namespace {

const std::string noLocalPrefix = "no_local/";
const std::string clientIdKey = "client_id";
const std::string brokerKey = "broker";
const std::string unsureKey = "unsure";
const std::string replayKey = "replaying";
const std::string flagsKey = "keeps_flag";
const std::string bridgeModeValue = "bridge";

}  // namespace

Pattern patternOf(std::string_view filter) {
  std::vector<Level> levels;
  for (const std::string_view level : split(filter, '/')) {
    if (level == "+" || level == "#") {
      levels.push_back(level == "+" ? Level::one() : Level::many());
    } else {
      levels.push_back({Level::Kind::literal, std::string(level)});
    }
  }
  return Pattern(std::move(levels));
}

SessionState::SessionState(Inlet& inlet, SubscriptionReconciler& subscriptions)
    : inlet_(inlet), subscriptions_(subscriptions) {
  auto saved = inlet.loadState();
  for (const auto& [filter, value] : subscriptions.recorded()) {
    Filter& state = filters_[filter];
    if (const auto qos = parseDigits(value)) state.grantedQos = static_cast<int>(*qos);
    state.noLocal = saved.contains(noLocalPrefix + filter);
  }
  if (saved.contains(flagsKey)) flags_ = saved[flagsKey] == bridgeModeValue ? Flags::bridgeMode : Flags::kept;
  wasUnsure_ = saved.contains(unsureKey);
  mayHoldReplay_ = saved.contains(replayKey);
  clientId_ = saved[clientIdKey];
  broker_ = saved[brokerKey];
}

bool SessionState::isSubscribed(const std::string& filter) const {
  const auto found = filters_.find(filter);
  return found != filters_.end() && found->second.grantedQos;
}

std::set<std::string> SessionState::unsubscribedOf(const std::set<std::string>& filters) const {
  std::set<std::string> missing;
  auto known = filters_.begin();
  for (const std::string& filter : filters) {
    while (known != filters_.end() && known->first < filter) ++known;
    if (known == filters_.end() || known->first != filter || !known->second.grantedQos)
      missing.insert(filter);
  }
  return missing;
}

std::set<std::string> SessionState::outside(const std::set<std::string>& filters) const {
  std::set<std::string> others;
  std::ranges::set_difference(filters_ | std::views::keys, filters, std::inserter(others, others.end()));
  return others;
}

void SessionState::set(const std::string& filter, Filter state) {
  if (const auto [entry, isNew] = filters_.insert_or_assign(filter, state); isNew && tree_) {
    tree_->add(patternOf(filter), indexed_.size());
    indexed_.push_back(&*entry);
  }
  subscriptions_.record(filter, state.grantedQos ? std::to_string(*state.grantedQos) : "");
  inlet_.putState(noLocalPrefix + filter, state.noLocal ? std::optional<std::string>("") : std::nullopt);
}

void SessionState::forget(const std::string& filter) {
  subscriptions_.forget(filter);
  inlet_.putState(noLocalPrefix + filter, std::nullopt);
  filters_.erase(filter);
  tree_.reset();
}

void SessionState::index() {
  matches_.clear();
  if (tree_) return;
  TopicTree& tree = tree_.emplace();
  indexed_.clear();
  for (const auto& entry : filters_) {
    tree.add(patternOf(entry.first), indexed_.size());
    indexed_.push_back(&entry);
  }
}

const SessionState::Filter* SessionState::matching(std::string_view topic) {
  index();
  if (tree_) tree_->match(topic, matches_);
  const Filter* found = nullptr;
  // While one filter replaces another, both match. A filter that brings echoes then takes precedence.
  for (const TopicTree::Id id : matches_) {
    if (found == nullptr || found->noLocal) found = &indexed_[id]->second;
  }
  return found;
}

std::set<std::string> SessionState::overlapping(const Pattern& pattern) {
  index();
  if (tree_) tree_->overlapping(pattern, matches_);
  // A leading wildcard does not match a topic that starts with $.
  const bool isHidden = pattern.levels().front().text.starts_with('$');
  std::set<std::string> found;
  for (const TopicTree::Id id : matches_) {
    const std::string& filter = indexed_[id]->first;
    if (filter.starts_with('$') == isHidden && patternOf(filter).overlaps(pattern)) found.insert(filter);
  }
  return found;
}

void SessionState::setFlags(Flags flags) {
  if (std::exchange(flags_, flags) == flags) return;
  const std::string value = flags == Flags::bridgeMode ? bridgeModeValue : "";
  inlet_.putState(flagsKey, flags == Flags::onlyReplayed ? std::nullopt : std::optional(value));
}

void SessionState::beginConnect(const std::string& clientId) {
  inlet_.putState(clientIdKey, clientId_ = clientId);
  inlet_.putState(unsureKey, "");
}

void SessionState::confirm(const std::string& broker) {
  inlet_.putState(unsureKey, std::nullopt);
  inlet_.putState(brokerKey, broker_ = broker);
}

void SessionState::setMayHoldReplay(bool may) {
  if (std::exchange(mayHoldReplay_, may) != may)
    inlet_.putState(replayKey, may ? std::optional<std::string>("") : std::nullopt);
}

void SessionState::clear() {
  for (const auto& [filter, state] : filters_) subscriptions_.forget(filter);
  for (const auto& [key, value] : inlet_.loadState()) inlet_.putState(key, std::nullopt);
  filters_.clear();
  tree_.reset();
  flags_ = Flags::onlyReplayed;
  mayHoldReplay_ = false;
  broker_.clear();
}

}  // namespace topicbridge::mqtt
