#pragma once

#include <memory>
#include <string>
#include <vector>

#include "bridge/adapter.h"
#include "bridge/intake.h"
#include "bridge/replay.h"
#include "bridge/supervisor.h"

namespace topicbridge {

// The receiving half of a link: keeps its source connected, and holds it while there is no room.
class Inbound : public Inlet {
 public:
  // `changed` runs after a change that other links may be waiting for.
  Inbound(Core& core, Intake& intake, const LinkContext& context, const Adapter& adapter,
          const Task& changed);

  // Whether the link's source has notes in the store, and so may have subscriptions to remove.
  static bool hasNotes(Store& store, const std::string& link);

  void start();
  void close(Task closed);
  // Lets the source go if there is room again, and holds it if the store has filled.
  void reviewHold();
  // Starts a replay if one is due, and the source can give it.
  void advanceReplay(const Replay::Others& others);
  // Call once a second.
  void tick();

  [[nodiscard]] const Supervisor& supervisor() const { return supervisor_; }
  [[nodiscard]] const std::string& holdReason() const { return holdReason_; }
  [[nodiscard]] const Replay& replay() const { return replay_; }

  void accept(const Message& message, const RouteSet* onlyRoutes) override;
  void acceptReplayed(const Message& message) override;
  void acceptUnreadable(const Message& message, const std::string& reason) override {
    intake_.takeUnreadable(message, link_, reason);
  }
  void refuse(std::string_view address, size_t bytes) override { intake_.refuse(link_, address, bytes); }
  [[nodiscard]] bool held() const override { return !holdReason_.empty(); }
  void whenStored(Task stored) override;
  void remember(const std::string& key, std::optional<std::string> value) override;
  std::map<std::string, std::string> recall() override;
  void sessionLost() override;

 private:
  void take(const Message& message, const Intake::Origin& origin);

  Core& core_;
  Intake& intake_;
  size_t link_;
  std::string notePrefix_;
  Supervisor supervisor_;
  Replay replay_;
  std::vector<const Queue*> filled_;
  std::string holdReason_;
  bool holdLogged_ = false;
  Throttle throttle_;

  size_t awaitingStore_ = 0;
  Clock::time_point idleSince_;
  bool paused_ = false;  // In this tick, the source has had nothing to give for a while.

  std::unique_ptr<Source> source_;  // Last, since it uses the rest.
};

}  // namespace topicbridge
