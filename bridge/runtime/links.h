#pragma once

#include <functional>
#include <list>
#include <vector>

#include "bridge/runtime/link.h"

namespace topicbridge {

// Gives each link of the plan the halves that it needs, also as the plan changes. A half that must be
// replaced is closed first, and its successor waits for that.
class Links {
 public:
  using AdapterOf = std::function<Adapter(const LinkConfig&)>;

  // The halves are made with `receiving` and `sending`.
  Links(Loop& loop, AdapterOf adapterOf, Inbound::Collaborators receiving, Outbound::Collaborators sending);

  void start();
  // Call first, and after each reload.
  void setTable(RoutingTablePtr table);
  // A queue has been made, or has become due, outside a change of plan.
  void adoptQueues();
  // Closes every link, and keeps the remote subscriptions.
  void close(Task closed);

  void pump();
  // Lets each link act on what the others and the store have done.
  void coordinate(const Replay::Others& others);
  // As coordinate(), but only for the links that it last found waiting for copies to be sent.
  void reviewWaiting(const Replay::Others& others);
  // Call once a second.
  void tick();

  [[nodiscard]] const Link& operator[](size_t link) const { return links_[link]; }
  [[nodiscard]] const std::vector<Link>& all() const { return links_; }
  // Whether a half of the link of that name is still closing.
  [[nodiscard]] bool isClosing(const std::string& name) const;
  // Records in the table which subscriptions its routes need at each link. This may run on any thread.
  static void nameSubscriptions(Loop& loop, const AdapterOf& adapterOf, RoutingTable& table);
  void nameSubscriptions(RoutingTable& table) const { nameSubscriptions(loop_, adapterOf_, table); }
  // What nameSubscriptions() has recorded. A link that is being retired needs none.
  [[nodiscard]] static const std::set<std::string>& subscriptionsOf(const RoutingTable& table, size_t link);

 private:
  // Whether copies without a marker are on their way to that link's domain. No echo of them is expected where
  // nothing was read, so no new subscription is made until they have been answered.
  [[nodiscard]] bool awaitsUnmarked(size_t link) const;
  [[nodiscard]] bool mustSendOnce(size_t index) const;
  [[nodiscard]] const Plan& plan() const { return table_->plan(); }
  void resubscribe(size_t index);
  void reviewSource(size_t index, const Replay::Others& others);
  void reviewListeners(size_t index);
  void dropIn(Link& link);
  void dropOut(Link& link);
  void catchUp();
  void fit();
  void fit(size_t index, bool hasRoutes, bool hasWork);
  void fitElection();
  [[nodiscard]] bool mayRead() const;
  // Closes the half, if there is one, and then destroys it.
  template <typename Half>
  void dismiss(const std::string& link, std::unique_ptr<Half> half);
  void dismissAll(Link& link);

  Loop& loop_;
  AdapterOf adapterOf_;
  Inbound::Collaborators receiving_;
  Outbound::Collaborators sending_;
  Store& store_ = sending_.queues.store();
  RoutingTablePtr table_;
  std::vector<Link> links_;  // In the order of the plan, without the bus.
  std::vector<size_t> waiting_;
  std::list<std::pair<std::string, std::shared_ptr<void>>> leaving_;  // The halves that are closing, by link.
  bool started_ = false;
  bool closing_ = false;
  Task closed_;
  Timer catchingUp_;
};

}  // namespace topicbridge
