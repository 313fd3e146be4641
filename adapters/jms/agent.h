#pragma once

#include <functional>
#include <map>
#include <memory>

#include "adapters/jms/failures.h"
#include "adapters/jms/frames.h"
#include "adapters/jms/launch.h"
#include "bridge/adapter/link_context.h"

namespace topicbridge::jms {

// Supervises a link's Java agent, which its source and its sink share. The process starts with the first
// channel, and again with the next one after it has died or hung. It ends with this object.
class Agent : public std::enable_shared_from_this<Agent> {
 public:
  // Who hears of a channel. A callback may release channels, and may let go of the agent.
  struct Listener {
    std::function<void(Event event, ByteReader& fields)> event;  // For any event but `failed`.
    std::function<void(const Failure& failure)> failed;          // The channel has ended, and is released.
  };

  static std::shared_ptr<Agent> of(const LinkContext& context);
  Agent(Loop& loop, std::shared_ptr<const LinkConfig> link, LaunchRequest request);

  // Starts an agent that makes the connection factory and connects to nothing. Blocks until it has answered.
  static Obstacle check(const LinkConfig& link);

  // Call before the source connects. A container that was started with another id is replaced.
  void setClientId(const std::string& id);

  ChannelId addChannel(Listener listener);
  void release(ChannelId channel) { channels_.erase(channel); }
  void send(std::string frame);

 private:
  void start();
  void received(std::string_view frame);
  void printed(std::string_view line);
  void watch();
  void endSoon(Failure failure);
  void end(Failure failure);
  [[nodiscard]] Failure explainExit(const std::string& how);

  Loop& loop_;
  std::shared_ptr<const LinkConfig> link_;
  LaunchRequest request_;
  std::optional<ScratchFolder> folder_;
  std::optional<AgentProcess> process_;
  std::map<ChannelId, Listener> channels_;
  ChannelId lastChannel_ = 0;
  bool hasSpoken_ = false;
  bool isReady_ = false;
  std::chrono::seconds silence_{0};
  std::string lastWords_;  // The latest lines that the process has printed.
  bool isEnding_ = false;
  Timer timer_;
};

}  // namespace topicbridge::jms
