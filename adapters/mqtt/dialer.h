#pragma once

#include <memory>
#include <string>

#include "adapters/mqtt/client.h"
#include "bridge/adapter.h"

namespace topicbridge::mqtt {

// `base` with `suffix`, made short enough for the link's broker.
std::string clientIdOf(const LinkConfig& link, const std::string& base, const std::string& suffix);

// A connection to the first of a link's addresses that accepts one. Derive from it to hear the events.
class Dialer : public ClientEvents {
 protected:
  enum class Driver : std::uint8_t { chosen, pipelined };
  explicit Dialer(LinkContext context, Driver driver = Driver::chosen)
      : context_(std::move(context)),
        pipelined_(driver == Driver::pipelined || optionsOf(context_.config()).pipelined) {}

  void dial(std::string clientId, bool keepSession);
  // disconnected() follows, with no cause.
  void hangUp();
  [[nodiscard]] bool active() const { return client_ != nullptr; }
  [[nodiscard]] bool hangingUp() const { return hangingUp_; }
  Client& client() { return *client_; }
  [[nodiscard]] const LinkContext& context() const { return context_; }
  [[nodiscard]] std::string where() const;

  virtual void greeted(const Greeting& greeting) = 0;
  // No address accepted, or the connection has ended.
  virtual void disconnected(const Ending& ending) = 0;

 private:
  void connected(const Greeting& greeting) final;
  void ended(const Ending& ending) final;
  void tryEndpoint(size_t index);

  LinkContext context_;
  bool pipelined_;
  Login login_;
  size_t endpoint_ = 0;
  Ending failures_;
  bool greeted_ = false;
  bool hangingUp_ = false;
  std::unique_ptr<Client> client_;
};

}  // namespace topicbridge::mqtt
