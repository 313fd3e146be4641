#pragma once

#include <memory>
#include <string>
#include <vector>

#include "adapters/amqp/codec/engine.h"
#include "adapters/amqp/listener/frame_guard.h"
#include "adapters/net/transport.h"
#include "bridge/bus/refusal.h"

namespace topicbridge::amqp {

// Proton's engine on an accepted connection. Its buffers are small while the connection is quiet, and bounded
// while the client does not read.
class Wire {
 public:
  static constexpr std::uint32_t maxFrameBytes = 16 * 1024;
  static constexpr std::uint16_t maxSessions = 1024;

  class Events {
   public:
    virtual ~Events() = default;
    virtual void handle(pn_event_t* event) = 0;
    // No more events are waiting. Frames made here are written together with those of the events.
    virtual void handled() = 0;
    // The client has sent a frame that Proton must not see. This must call ignoreInput().
    virtual void close(const Refusal& refusal) = 0;
    // The socket is closed, and no call follows. The wire must outlive this task.
    virtual void ended() = 0;
  };

  Wire(Loop& loop, Events& events, std::unique_ptr<Transport> transport, std::chrono::seconds idleTimeout);

  // `unread` and `unsent` are the bytes that the login has left over.
  void start(std::string_view unread, std::string unsent);
  [[nodiscard]] pn_connection_t* connection() const { return driver_.connection; }
  [[nodiscard]] pn_transport_t* transport() const { return driver_.transport; }

  // Handles waiting input and events, and writes. Call this or flush() after changing Proton's objects
  // outside an event.
  void pump();
  // Calls pump() in a task of its own.
  void flush();
  Loop& loop() { return loop_; }
  LargeDeliveries& deliveries() { return driver_.deliveries; }
  void collect() { driver_.collect(next_); }
  // Whether the client has taken enough of what was written for more messages to follow.
  [[nodiscard]] bool hasRoom() const;
  // While the wire is paused, nothing is read and no event is handled.
  void setPaused(bool paused) { paused_ = paused; }
  // From now on, input is thrown away.
  void ignoreInput() { ignoring_ = true; }
  // Closes the socket once all is written, or with `waitsForClient` once the client hangs up. Either way, it
  // waits at most two seconds.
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
  std::unique_ptr<Transport> transport_;  // Null once the wire has ended.
  Driver driver_;
  FrameGuard frameGuard_{maxFrameBytes};
  std::shared_ptr<std::vector<char>> in_;
  std::string_view unread_;  // The part of `in_` that Proton has yet to be given.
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
  bool flushDue_ = false;
  CallbackGuard lifetime_;
  Timer heartbeat_;
  Timer linger_;
};

}  // namespace topicbridge::amqp
