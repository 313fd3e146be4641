#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bridge/adapter/supervisor.h"
#include "bridge/ingress/deferred_acks.h"
#include "bridge/ingress/intake.h"
#include "bridge/ingress/replay.h"
#include "bridge/ingress/source_pacer.h"
#include "bridge/ingress/source_state.h"

namespace topicbridge {

// The receiving half of a link: keeps its source connected, and holds it while there is no room.
class Inbound : public Inlet {
 public:
  struct Collaborators {
    const RoutingTablePtr& table;  // The one in force, which routes every message.
    Intake& intake;
    Queues& queues;
    const RouteQueues& routes;
    const DeadLetters& deadLetters;
    BacklogGuard& backlogs;
    EchoLedgers& ledgers;
    Task changed;  // Runs after a change that other links may be waiting for.
  };

  // `link` is an index into the table in force.
  Inbound(const Collaborators& with, size_t link, const LinkContext& context, const Adapter& adapter);

  void start();
  // Call after a reload that keeps this half, and then resubscribe() or postpone().
  void routesChanged(size_t link);
  // Gives the source the subscriptions of the table in force. Returns false if it must be replaced instead.
  bool resubscribe(size_t link);
  // Leaves that for later. Until then, the link is not in step.
  void postpone() { postponed_ = true; }
  [[nodiscard]] bool isPostponed() const { return postponed_; }
  void close(Task closed);
  // Holds or releases the source, sends the acknowledgements that were deferred, and starts a replay that is
  // due.
  void review(const Replay::Others& others);
  // Whether review() may have work once another link has sent something.
  [[nodiscard]] bool isWaiting() const {
    return held() || postponed_ || acks_.waiting() || pacer_.waiting() || replay_.pending();
  }
  // Call once a second.
  void tick();

  [[nodiscard]] const Supervisor& supervisor() const { return supervisor_; }
  [[nodiscard]] const std::string& holdReason() const { return holdReason_; }
  [[nodiscard]] std::optional<std::uint64_t> lag() const { return source_->lag(); }
  [[nodiscard]] const Replay& replay() const { return replay_; }
  [[nodiscard]] bool isInStep() const { return !postponed_ && source_->isInStep(); }
  // Whether a copy that is sent now would come back, if a route reads its topic.
  [[nodiscard]] bool isListening() const {
    return supervisor_.isUp() && !postponed_ && (isInStep() || held());
  }
  // The subscriptions that the broker may have.
  [[nodiscard]] const std::set<std::string>& subscriptions() const { return subscriptions_; }

  void accept(const Message& message, Provenance provenance) override;
  void acceptUnreadable(const Message& message, const std::string& reason) override;
  void dropTooLarge(std::string_view address, size_t bytes) override {
    intake_.dropTooLarge(name_, address, bytes);
  }
  [[nodiscard]] bool held() const override { return !holdReason_.empty(); }
  void whenStored(Task stored) override;
  void whenSafe(Task acknowledge) override;
  void ifCommitFails(const std::function<void(const Problem&)>& failed) override {
    queues_.store().ifCommitFails(failed);
  }
  void putState(const std::string& key, std::optional<std::string> value) override;
  std::map<std::string, std::string> loadState() override { return state_.all(); }
  void sessionLost() override;

 private:
  void reviewHold();
  // The source does not count as idle until the returned task has run.
  Task busyUntil(Task task);

  Loop& loop_;
  const RoutingTablePtr& table_;
  Intake& intake_;
  Queues& queues_;
  const RouteQueues& routes_;
  BacklogGuard& backlogs_;
  std::string name_;
  LinkId id_;
  EchoLedger& ledger_;
  bool brokerKeepsHistory_;
  bool retiring_;
  bool postponed_ = false;
  std::shared_ptr<const RouteSubscriptions> wanted_;  // What the source was given last.
  SourceState state_;
  std::set<std::string> subscriptions_;
  Supervisor supervisor_;
  Replay replay_;
  DeferredAcks acks_;
  std::vector<const Queue*> filled_;
  FedQueues fed_;
  SourcePacer pacer_{loop_, queues_, fed_};
  std::string holdReason_;
  bool holdLogged_ = false;
  Throttle throttle_;

  size_t awaited_ = 0;  // The tasks from busyUntil() that have yet to run.
  Clock::time_point idleSince_;
  bool wasIdle_ = false;  // Since the last tick, the source has had nothing to give for a while.

  CallbackGuard guard_;
  std::unique_ptr<Source> source_;  // Last, since it uses the rest.
};

}  // namespace topicbridge
