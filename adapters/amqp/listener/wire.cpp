#include "adapters/amqp/listener/wire.h"

#include <proton/logger.h>
#include <proton/transport.h>

#include <algorithm>

namespace topicbridge::amqp {
namespace {

using namespace std::chrono_literals;

constexpr size_t leastReadBytes = 2 * kibibyte;
constexpr size_t mostReadBytes = 256 * kibibyte;
constexpr size_t keptWriteBytes = kibibyte;
constexpr size_t roomBytes = 128 * kibibyte;
// Reading stops while this much is unwritten: it is then answers to a client that sends without reading.
constexpr size_t mostUnwrittenBytes = mebibyte;
constexpr std::int64_t shortestHeartbeatMs = 20;

}  // namespace

Wire::Wire(Loop& loop, Events& events, std::unique_ptr<Transport> transport, std::chrono::seconds idleTimeout)
    : loop_(loop), events_(events), transport_(std::move(transport)), heartbeat_(loop), linger_(loop) {
  // Proton would write its complaints about a client straight to stderr.
  pn_logger_reset_mask(pn_transport_logger(driver_.transport), PN_SUBSYSTEM_NONE, PN_LEVEL_WARNING);
  pn_transport_set_max_frame(driver_.transport, maxFrameBytes);
  pn_transport_set_channel_max(driver_.transport, maxSessions - 1);
  pn_transport_set_idle_timeout(driver_.transport, static_cast<pn_millis_t>(1000 * idleTimeout.count()));
}

void Wire::start(std::string_view unread, std::string unsent) {
  in_ = std::make_shared<std::vector<char>>(unread.begin(), unread.end());
  next_ = std::move(unsent);
  take({in_->data(), in_->size()});
}

void Wire::take(std::string_view bytes) {
  unread_ = bytes;
  try {
    if (!ignoring_) frameGuard_.inspect(bytes);
  } catch (const Refusal& refusal) {
    events_.close(refusal);
  }
  pump();
}

void Wire::flush() {
  if (std::exchange(flushDue_, true)) return;
  loop_.post(lifetime_([this] {
    if (flushDue_) pump();
  }));
}

void Wire::pump() {
  if (!transport_) return;
  feed();
  keepAlive();
  dispatch();
  events_.handled();
  flushDue_ = false;
  collect();
  write();
  if (hangingUp_ && !waitsForClient_ && unwritten() == 0) {
    end();
  } else if (unread_.empty() && !paused_ && unwritten() < mostUnwrittenBytes) {
    read();
  }
}

void Wire::dispatch() {
  while (pn_event_t* const event = paused_ ? nullptr : driver_.nextEvent()) events_.handle(event);
}

// Feeds a little at a time, so that Proton never holds more than a few frames.
void Wire::feed() {
  for (dispatch(); !unread_.empty() && !paused_; dispatch()) {
    const size_t count = ignoring_ ? 0 : driver_.feed(unread_);
    unread_.remove_prefix(count == 0 ? unread_.size() : count);
  }
}

void Wire::keepAlive() {
  if (paused_ || ignoring_) return;
  const std::int64_t now = Driver::nowMs();
  const std::int64_t due = pn_transport_tick(driver_.transport, now);
  if (due == 0 || (heartbeat_.running() && heartbeatAt_ <= due)) return;
  heartbeatAt_ = due;
  heartbeat_.start(std::chrono::milliseconds(std::max(due - now, shortestHeartbeatMs)), [this] { pump(); });
}

void Wire::read() {
  if (std::exchange(reading_, true)) return;
  size_t size = std::max(in_->size(), leastReadBytes);
  if (lastRead_ == size) size = std::min(4 * size, mostReadBytes);
  if (lastRead_ < size / 16) size = std::max(size / 2, leastReadBytes);
  if (size != in_->size()) in_ = std::make_shared<std::vector<char>>(size);
  transport_->readSome(*in_, [this, buffer = in_](const std::string& failure, size_t bytes) {
    reading_ = false;
    lastRead_ = bytes;
    failure.empty() ? take({buffer->data(), bytes}) : end();
  });
}

bool Wire::hasRoom() const { return unwritten() < roomBytes; }

void Wire::write() {
  if (inWrite_) return;
  if (written_ == writing_->size()) {
    writing_->clear();
    written_ = 0;
    if (next_.empty() && writing_->capacity() > keptWriteBytes) writing_->shrink_to_fit();
    if (next_.empty() && next_.capacity() > keptWriteBytes) next_.shrink_to_fit();
    writing_->swap(next_);
  }
  if (writing_->empty()) return;
  inWrite_ = true;
  transport_->writeSome(std::string_view(*writing_).substr(written_),
                        [this, buffer = writing_](const std::string& failure, size_t bytes) {
                          inWrite_ = false;
                          // What the client sent before it went is still to be read.
                          written_ = failure.empty() ? written_ + bytes : buffer->size();
                          pump();
                        });
}

void Wire::hangUp(bool waitsForClient) {
  waitsForClient_ = waitsForClient;
  if (!std::exchange(hangingUp_, true) && transport_) linger_.start(2s, [this] { end(); });
}

void Wire::end() {
  transport_.reset();
  for (Timer* timer : {&heartbeat_, &linger_}) timer->cancel();
  events_.ended();
}

}  // namespace topicbridge::amqp
