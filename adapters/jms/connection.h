#pragma once

#include "adapters/jms/agent.h"

namespace topicbridge::jms {

// The JMS connection of a source or a sink, which the link's agent holds.
class ProviderConnection {
 public:
  explicit ProviderConnection(const LinkContext& context)
      : context_(context), agent_(Agent::of(context)), closeTimeout_(context.loop) {}
  virtual ~ProviderConnection();
  ProviderConnection(const ProviderConnection&) = delete;
  ProviderConnection& operator=(const ProviderConnection&) = delete;

 protected:
  // A sink has no client id. Leads to opened() or lost().
  void dial(const std::string& clientId);
  // Gives the connection up, which rolls its transactions back, and calls lost().
  void abandon(const Failure& failure);
  // Closes the connection and lets go of the agent. Nothing but `closed` is called afterwards.
  void hangUp(Task closed);

  virtual void opened() = 0;
  virtual void received(Event /*event*/, ByteReader& /*fields*/) {}
  virtual void lost(const Failure& failure) = 0;

  [[nodiscard]] bool isOpen() const { return isOpen_; }
  [[nodiscard]] std::string command(Command command) const { return frameOf(command, channel_); }
  [[nodiscard]] Agent& agent() const { return *agent_; }
  [[nodiscard]] const LinkContext& context() const { return context_; }
  [[nodiscard]] const LinkOptions& options() const { return optionsOf(context_.config()); }
  // For the log: the link's hosts, or where it finds them.
  [[nodiscard]] std::string where() const;

 private:
  void drop();
  void finishClosing();

  LinkContext context_;
  std::shared_ptr<Agent> agent_;
  ChannelId channel_ = 0;
  bool isOpen_ = false;
  Task closed_;
  Timer closeTimeout_;
};

}  // namespace topicbridge::jms
