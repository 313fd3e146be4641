#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "bridge/adapter/subscription_reconciler.h"
#include "bridge/routing/topic_tree.h"

namespace topicbridge::mqtt {

// The source's durable record of its session at the broker. A filter is recorded before the broker hears of
// it, so that no crash can orphan the subscription.
class SessionState {
 public:
  struct Filter {
    std::optional<int> grantedQos;  // Set if the broker surely has the subscription.
    // Fixed for the subscription's life, since Mosquitto keeps the options when a subscription is repeated.
    bool noLocal = false;
  };
  // Which messages of the session have the retain flag.
  enum class Flags : std::uint8_t {
    onlyReplayed,
    kept,        // Live messages keep the flag too, since some subscription was made on MQTT 5.
    bridgeMode,  // Live messages keep the flag too, since the broker has Mosquitto's bridge mode.
  };

  explicit SessionState(Inlet& inlet, SubscriptionReconciler& subscriptions);

  // Each filter that the broker may have.
  [[nodiscard]] const std::map<std::string, Filter>& filters() const { return filters_; }
  [[nodiscard]] bool isSubscribed(const std::string& filter) const;
  // Those of the filters that the broker has not granted, and the session's filters that are not among them.
  [[nodiscard]] std::set<std::string> unsubscribedOf(const std::set<std::string>& filters) const;
  [[nodiscard]] std::set<std::string> outside(const std::set<std::string>& filters) const;
  void set(const std::string& filter, Filter state);
  void forget(const std::string& filter);
  // Returns a filter that matches the topic, or null.
  [[nodiscard]] const Filter* matching(std::string_view topic);
  // Returns the filters that share a topic with the pattern.
  [[nodiscard]] std::set<std::string> overlapping(const Pattern& pattern);

  [[nodiscard]] Flags flags() const { return flags_; }
  void setFlags(Flags flags);
  [[nodiscard]] const std::string& clientId() const { return clientId_; }
  // The address of the broker at which the subscriptions were last made.
  [[nodiscard]] const std::string& broker() const { return broker_; }
  // True if the last run ended between beginConnect() and confirm(). A connect that is cut short may leave a
  // new, empty session, which the broker then reports as present.
  [[nodiscard]] bool wasUnsure() const { return wasUnsure_; }
  void beginConnect(const std::string& clientId);
  void confirm(const std::string& broker);
  // Whether the session's queue may hold retained values that a subscription has replayed.
  [[nodiscard]] bool mayHoldReplay() const { return mayHoldReplay_; }
  void setMayHoldReplay(bool may);
  // Erases all of the source's state. Call when the session has ended.
  void clear();

 private:
  void index();

  Inlet& inlet_;
  SubscriptionReconciler& subscriptions_;
  std::map<std::string, Filter> filters_;
  Flags flags_ = Flags::onlyReplayed;
  std::string clientId_;
  std::string broker_;
  bool wasUnsure_ = false;
  bool mayHoldReplay_ = false;

  std::optional<TopicTree> tree_;  // Its ids are positions in `indexed_`. It is built on demand.
  std::vector<const std::pair<const std::string, Filter>*> indexed_;
  std::vector<TopicTree::Id> matches_;
};

// The pattern of a filter that this gateway has made.
Pattern patternOf(std::string_view filter);

}  // namespace topicbridge::mqtt
