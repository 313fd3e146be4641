#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "bridge/routing/reply_topics.h"
#include "bridge/routing/route_subscription.h"
#include "bridge/routing/topic_tree.h"
#include "mappings/model/plan.h"

namespace topicbridge {

// Names a link for as long as the process runs, unlike its index in a plan.
enum class LinkId : std::uint32_t {};

// A plan, with the trees and lists that routing needs. It never changes: a reload makes a new table, and work
// that is under way keeps the one that it began with. A route or a link has the same id in every table, so
// whatever outlives a reload holds ids, and not indexes.
//
// Threading: it may be made and freed on any thread. Use it only on the loop, since matching keeps its
// scratch space in the trees.
class RoutingTable {
 public:
  struct Settings {
    std::string gateway;
    std::string storeMark;    // Random, and as old as the store.
    std::string replySecret;  // If set, replies can come back to temporary destinations.
    unsigned maxHops;
  };
  // The routes from a link that read one form.
  struct FormReaders {
    Form form;
    std::optional<RouteSet> routes;  // Not set if all of the link's routes read this form.
  };
  struct AddressReaders {
    TopicTree tree;
    std::vector<size_t> routes;
  };
  // The trees and vectors hold indexes into this table's plan.
  struct Link {
    LinkId id{};
    std::string pathToken;           // How tb_path names the link's domain.
    std::vector<size_t> sameDomain;  // The links of its domain, itself included.
    std::vector<size_t> routes;      // The routes that read it.
    std::vector<FormReaders> forms;  // At least one.
    RouteSubscriptions subscriptions;
    TopicTree topics;
    StringMap<AddressReaders> addresses;
    TopicTree returns;  // On a domain's first link: the routes into the domain, by the names that they give.
  };

  // Routes and links keep the ids that they had in `previous`, or in any table before that.
  explicit RoutingTable(Plan plan, Settings settings = {}, const RoutingTable* previous = nullptr);
  RoutingTable(const RoutingTable&) = delete;
  RoutingTable& operator=(const RoutingTable&) = delete;

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const Link& link(size_t index) const { return links_[index]; }
  // Gives nothing if the link is no longer declared.
  [[nodiscard]] std::optional<size_t> indexOf(LinkId id) const {
    return indexOfLink_[static_cast<size_t>(id)];
  }
  [[nodiscard]] std::optional<size_t> indexOf(std::string_view link) const {
    const auto found = linkIds_.find(link);
    return found == linkIds_.end() ? std::nullopt : indexOfLink_[found->second];
  }
  [[nodiscard]] const std::optional<ReplyTopics>& replyTopics() const { return replyTopics_; }

  // The mark on this gateway's copies: its store's, or its group's.
  [[nodiscard]] const std::string& mark() const { return mark_; }
  // Whether a path's list of gateways has this one, as it is or as it was before it joined a group.
  [[nodiscard]] bool isAmong(std::string_view gateways) const;

  [[nodiscard]] const RouteSubscriptions& subscriptionsOf(size_t link) const {
    return links_[link].subscriptions;
  }
  // Call before the table is shared.
  void nameSubscriptions(size_t link, std::set<std::string> names) {
    links_[link].subscriptions.names = std::move(names);
  }
  // For a route, one route of those whose copies it must not pass, as long as no edit has left a backlog.
  [[nodiscard]] size_t orderGroupOf(size_t route) const { return orderGroups_[route]; }
  // Replaces `routes` with the routes from the link whose pattern matches the topic.
  void match(size_t link, std::string_view topic, std::vector<size_t>& routes) const;
  // Whether a message published at `address`, without properties, reaches a subscription on the link.
  [[nodiscard]] bool reads(size_t link, std::string_view address) const;

 private:
  void addRoute(size_t index);
  void groupByForm(Link& link) const;
  void groupByOrder();

  Plan plan_;
  Settings settings_;
  std::string mark_;
  std::vector<Link> links_;
  std::vector<size_t> orderGroups_;
  std::optional<ReplyTopics> replyTopics_;
  StringMap<std::uint32_t> routeIds_;  // These two have every name since the process began.
  StringMap<std::uint32_t> linkIds_;
  std::vector<std::optional<size_t>> indexOfLink_;
};

using RoutingTablePtr = std::shared_ptr<const RoutingTable>;

}  // namespace topicbridge
