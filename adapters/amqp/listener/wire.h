#pragma once

#include <proton/connection_driver.h>

#include <memory>
#include <string>
#include <vector>

#include "adapters/amqp/listener/frame_guard.h"
#include "adapters/net/transport.h"
#include "bridge/bus/refusal.h"

namespace topicbridge::amqp {

// Proton's engine on a connection that has been accepted. Its buffers are small while it is quiet, and
// bounded while the client does not read.
class Wire {
 public:
  static constexpr std::uint32_t maxFrameBytes = 16 * 1024;
  static constexpr std::uint16_t maxSessions = 1024;

  class Events {
   public:
    virtual ~Events() = default;
    virtual void handle(pn_event_t* event) = 0;
    // No more events are waiting. What is done here is written in the same go.
    virtual void handled() = 0;
    // The client has sent a frame that Proton must not see. This must call ignoreInput().
    virtual void close(const Refusal& refusal) = 0;
    // The socket is closed, and no call follows. The wire must outlive this task.
    virtual void ended() = 0;
  };

  Wire(Loop& loop, Events& events, std::unique_ptr<Transport> transport, std::chrono::seconds idleTimeout);
  ~Wire();
  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;

  // With what the login has left over.
  void start(std::string_view unread, std::string unsent);
  [[nodiscard]] pn_connection_t* connection() const { return driver_.connection; }
  [[nodiscard]] pn_transport_t* transport() const { return driver_.transport; }

  // Handles what is waiting, and writes. Call it, or flush(), after changing Proton's objects outside an
  // event.
  void pump();
  // The same, in a task of its own.
  void flush();
  // Has Proton write its frames now, which fixes their order.
  void collect();
  // Whether the client has taken enough of what was written for more messages to follow.
  [[nodiscard]] bool hasRoom() const;
  // While it is paused, nothing is read and no event is handled.
  void setPaused(bool paused) { paused_ = paused; }
  // From now on, what comes is thrown away.
  void ignoreInput() { ignoring_ = true; }
  // Ends it once all is written and, if it `waitsForClient`, that has hung up; but within two seconds.
  void hangUp(bool waitsForClient);

 private:
  [[nodiscard]] size_t unwritten() const { return writing_->size() - written_ + next_.size(); }
  void dispatch();
  void take(std::string_view bytes);
  void feed();
  void read();
  void write();
  void keepAlive();
  void end();

  Loop& loop_;
  Events& events_;
  std::unique_ptr<Transport> transport_;  // Null once it has ended.
  pn_connection_driver_t driver_{};
  FrameGuard guard_{maxFrameBytes};
  std::shared_ptr<std::vector<char>> in_;
  std::string_view unread_;  // In that.
  size_t lastRead_ = 0;
  std::shared_ptr<std::string> writing_ = std::make_shared<std::string>();
  size_t written_ = 0;
  std::string next_;
  bool reading_ = false;
  bool inWrite_ = false;
  bool paused_ = false;
  bool ignoring_ = false;
  bool hangingUp_ = false;
  bool waitsForClient_ = false;
  std::int64_t heartbeatAt_ = 0;
  std::shared_ptr<bool> flushDue_ = std::make_shared<bool>(false);
  Timer heartbeat_;
  Timer linger_;
};

}  // namespace topicbridge::amqp
