#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "adapters/mqtt/client.h"
#include "adapters/mqtt/pipelined/pacer.h"
#include "adapters/net/transport.h"

namespace topicbridge::mqtt {

// The byte stream to the login's endpoint: a socket, with WebSocket frames over it if the scheme says so.
std::unique_ptr<Transport> makeTransport(Loop& loop, const Login& login);

// Buffers a transport both ways, so that one system call moves many packets. Make it with make_shared.
class Channel : public std::enable_shared_from_this<Channel> {
 public:
  struct Events {
    Task opened;
    Task readable;  // More has been added to unread().
    Task written;   // All that was flushed has been written.
    std::function<void(const std::string& cause)> failed;
  };

  Channel(Loop& loop, std::unique_ptr<Transport> transport, Events events)
      : transport_(std::move(transport)), events_(std::move(events)), pause_(loop) {}

  void open();
  // Without a pacer, each read follows the last at once, however small they are.
  void setPacer(const Pacer& pacer) { pacer_ = pacer; }
  // No event follows.
  void close() {
    transport_.reset();
    pause_.cancel();
  }

  [[nodiscard]] std::string_view unread() const { return {in_.get() + begin_, end_ - begin_}; }
  // Call once per packet.
  void consume(size_t bytes) {
    begin_ += bytes;
    ++packets_;
  }
  // Reads once more, with room for unread() to grow to `needed` bytes. Earlier views of it become invalid.
  void read(size_t needed);
  [[nodiscard]] bool reading() const { return reading_; }

  // The output buffer. Append to it, and then call flush().
  std::string& out() { return filling_; }
  // Appends bytes without copying them. `owner` keeps them alive.
  void attach(std::string_view bytes, std::shared_ptr<const void> owner);
  void flush();
  [[nodiscard]] bool isWritten() const { return filling_.empty() && pieces_.empty(); }
  // How many bytes wait to be written, without the attached ones.
  [[nodiscard]] size_t unwritten() const { return filling_.size() + copiedBytes_; }
  // Counts the reads and writes that have moved bytes.
  [[nodiscard]] std::uint64_t activity() const { return activity_; }

  // Whether, since the last call, the peer has sent something or made room for a write that had to wait.
  bool takeSignOfLife() { return std::exchange(signOfLife_, false); }

 private:
  struct Piece {
    std::string copied;
    std::string_view attached;  // Follows the copied bytes.
    std::shared_ptr<const void> owner;

    [[nodiscard]] size_t size() const { return copied.size() + attached.size(); }
  };

  void readNow();
  void wrote(size_t bytes, size_t offered);

  std::unique_ptr<Transport> transport_;
  Events events_;
  std::unique_ptr<char[]> in_;  // NOLINT(*-avoid-c-arrays): a vector would touch all its pages at once.
  size_t capacity_ = 0;
  size_t begin_ = 0;
  size_t end_ = 0;
  size_t readLimit_ = SIZE_MAX;  // The most bytes that the next read takes.
  bool reading_ = false;
  size_t packets_ = 0;  // How many packets were consumed since the last read.
  std::optional<Pacer> pacer_;
  Timer pause_;
  std::string filling_;
  std::string spare_;  // An empty buffer, kept for its capacity.
  std::deque<Piece> pieces_;
  size_t copiedBytes_ = 0;
  size_t written_ = 0;  // How many bytes of the first piece are written.
  bool writing_ = false;
  std::uint64_t activity_ = 0;
  bool signOfLife_ = false;
};

}  // namespace topicbridge::mqtt
