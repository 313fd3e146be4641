#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "bridge/base/callback_guard.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace topicbridge {

using Task = std::function<void()>;
using Clock = std::chrono::steady_clock;
using WallTime = std::chrono::sys_time<std::chrono::microseconds>;

inline std::int64_t millisecondsOf(WallTime time) { return time.time_since_epoch().count() / 1000; }

class Worker;

// The machine's time, in milliseconds since 1970. The core asks its TimeSource instead.
std::int64_t wallClockMs();

// Gives the core its time, so that a test can pass in a simulated one.
class TimeSource {
 public:
  virtual ~TimeSource() = default;
  [[nodiscard]] virtual Clock::time_point now() const { return Clock::now(); }
  // For times that must mean something after a restart.
  [[nodiscard]] virtual WallTime wallTime() const;
  [[nodiscard]] std::int64_t wallClockMs() const { return millisecondsOf(wallTime()); }
  // A random delay below `limit`, which keeps retries apart.
  [[nodiscard]] virtual Clock::duration jitter(Clock::duration limit) const;
};

// The core's one thread. Asio stays behind this header, which keeps builds quick.
class Loop : public TimeSource {
 public:
  // Runs a task after a delay. Setting it again, or destroying it, may run the earlier task at once.
  using Alarm = std::function<void(Clock::duration delay, Task task)>;

  Loop();
  ~Loop() override;
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;

  // These two may be called from any thread. Tasks run in the order in which they were posted.
  virtual void post(Task task);
  void stop();

  // Runs a task that blocks on the worker's thread.
  virtual void offload(Worker& worker, Task task);
  // Only Timer calls this.
  virtual Alarm makeAlarm();

  // Runs until stop(). An exception from a task passes through.
  void run();
  // Runs at most one task, waiting up to `timeout` for it.
  virtual void runOne(Clock::duration timeout);
  // Runs `handler` on the loop at each SIGTERM, SIGINT or SIGHUP.
  void onSignal(std::function<void(int)> handler);

  boost::asio::io_context& context();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

// Runs a task once, later. Starting again, cancelling or destroying the timer drops the earlier task.
class Timer {
 public:
  explicit Timer(Loop& loop) : alarm_(loop.makeAlarm()) {}
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;

  void start(Clock::duration delay, Task task);
  void cancel();
  [[nodiscard]] bool running() const { return task_ != nullptr; }

 private:
  Loop::Alarm alarm_;
  Task task_;
  CallbackGuard guard_;
};

}  // namespace topicbridge
