#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace topicbridge::faults {

// A loopback TCP socket on which no read or write waits.
class Socket {
 public:
  Socket(Socket&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Socket& operator=(Socket&&) = delete;
  ~Socket() {
    if (fd_ >= 0) close(fd_);
  }

  static std::optional<Socket> dial(std::uint16_t port) {
    Socket made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (!made.attach(port, connect)) return std::nullopt;
    return made;
  }
  static Socket listenAt(std::uint16_t port) {
    Socket made(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    if (!made.attach(port, bind) || listen(made.fd_, SOMAXCONN) != 0)
      throw std::runtime_error("cannot listen on port " + std::to_string(port));
    return made;
  }
  [[nodiscard]] std::optional<Socket> accept() const {
    const int fd = accept4(fd_, nullptr, nullptr, SOCK_CLOEXEC);
    if (fd < 0) return std::nullopt;
    return Socket(fd);
  }

  [[nodiscard]] int fd() const { return fd_; }
  // Each returns whether the peer is still there. One appends, and the other removes what it has written.
  bool read(std::string& bytes, size_t most = 65536) const {
    static thread_local std::string buffer(65536, '\0');
    const ssize_t count = recv(fd_, buffer.data(), std::min(most, buffer.size()), MSG_DONTWAIT);
    if (count > 0) bytes.append(buffer.data(), count);
    return count > 0 || (count < 0 && errno == EAGAIN);
  }
  bool write(std::string& bytes) const {
    if (bytes.empty()) return true;
    const ssize_t count = send(fd_, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count > 0) bytes.erase(0, count);
    return count >= 0 || errno == EAGAIN;
  }
  void await(bool alsoRoom, std::chrono::milliseconds longest) const {
    pollfd wanted{fd_, static_cast<short>(POLLIN | (alsoRoom ? POLLOUT : 0)), 0};
    poll(&wanted, 1, static_cast<int>(longest.count()));
  }
  void resetOnClose() const {
    const linger abrupt{1, 0};
    setsockopt(fd_, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt);
  }

 private:
  explicit Socket(int fd) : fd_(fd) {
    if (fd < 0) throw std::runtime_error("no more sockets");
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  }
  bool attach(std::uint16_t port, int (*action)(int, const sockaddr*, socklen_t)) const {
    const sockaddr_in address{
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return action(fd_, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  }

  int fd_;
};

}  // namespace topicbridge::faults
