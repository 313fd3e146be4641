#pragma once

#include <functional>
#include <vector>

#include "bridge/core.h"
#include "bridge/intake.h"
#include "bridge/link.h"
#include "bridge/status.h"

namespace topicbridge {

// A running bridge: the core, and a link for each domain.
//
// Threading: use only on the loop, and destroy it only when the loop will not run again.
class Gateway {
 public:
  using AdapterOf = std::function<Adapter(const LinkConfig&)>;

  // Starts to connect once the loop runs. Throws Problem if the store cannot be opened.
  Gateway(Loop& loop, const DataFolder& folder, const Config& config, const AdapterOf& adapterOf);

  // Closes the links, keeping their subscriptions, and syncs. Waits a few seconds at most for brokers.
  void stop(Task stopped);

  [[nodiscard]] bool ready() const;
  [[nodiscard]] Status status() const;
  DeadLetters& deadLetters() { return core_.deadLetters; }
  void whenStored(Task stored) { core_.store.whenStored(std::move(stored)); }

 private:
  void retireQueues();
  Link makeLink(size_t index, const Adapter& adapter);
  void start();
  void afterCommit();
  void coordinate();
  void tick();
  void finishStopping();

  Core core_;
  Intake intake_;
  std::vector<const Queue*> retired_;  // Of mappings that are gone, but whose backlog is not.
  std::vector<Link> links_;
  Replay::Others others_;
  Timer ticker_;
  std::optional<Clock::time_point> connectedSince_;
  bool started_ = false;
  bool settled_ = false;  // It has been ready, so replays no longer delay readiness.
  bool stopping_ = false;
  size_t halvesOpen_ = 0;
  Task stopped_;
};

}  // namespace topicbridge
