#include "tests/bench/mqtt_load.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "bridge/base/bytes.h"

namespace topicbridge::bench {
namespace {

using namespace std::string_literals;
using namespace std::string_view_literals;

size_t twoBytesOf(std::string_view bytes) {
  return (static_cast<std::uint8_t>(bytes.at(0)) * size_t{256}) + static_cast<std::uint8_t>(bytes.at(1));
}

void putTwoBytes(std::string& out, size_t number) {
  out += static_cast<char>(number >> 8U);
  out += static_cast<char>(number);
}

void putPacket(std::string& out, char first, std::string_view rest) {
  out += first;
  putText(out, rest);
}

// Every peer here sends only properties of a fixed size in its CONNECT or CONNACK.
size_t receiveMaximumIn(std::string_view properties) {
  while (!properties.empty()) {
    const char id = properties.front();
    if (id == 0x21) return twoBytesOf(properties.substr(1));
    size_t size = 2;
    if (id == 0x11 || id == 0x27) size = 5;
    if (id == 0x13 || id == 0x22) size = 3;
    properties.remove_prefix(std::min(size, properties.size()));
  }
  return 65535;
}

int prepared(int socket) {
  const int on = 1;
  if (socket < 0) throw std::runtime_error("the load tool has no socket");
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return socket;
}

int socketAt(std::uint16_t port, int (*attach)(int, const sockaddr*, socklen_t)) {
  const int made = prepared(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (attach(made, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    throw std::runtime_error("the load tool cannot use its port");
  return made;
}

}  // namespace

MqttLoad::MqttLoad(size_t bodyBytes, Ledger& ledger, std::vector<std::string> topics)
    : bodyBytes_(bodyBytes), ledger_(ledger), topics_(std::move(topics)), scratch_(size_t{512} * 1024) {}

MqttLoad::~MqttLoad() {
  for (const Peer& peer : peers_) close(peer.socket);
}

void MqttLoad::addProperty(std::string_view name, std::string_view value) {
  properties_ += '\x26';
  for (const std::string_view text : {name, value}) {
    putTwoBytes(properties_, text.size());
    properties_ += text;
  }
}

void MqttLoad::listen(std::uint16_t port, bool isSource) {
  peers_.push_back({socketAt(port, bind), isSource, true});
  ::listen(peers_.back().socket, 16);
}

void MqttLoad::dial(std::uint16_t port, bool isSource) {
  Peer& peer = peers_.emplace_back(Peer{socketAt(port, connect), isSource});
  putPacket(peer.out, 0x10, "\0\4MQTT\5\2\0\0\3\x21\xFF\xFF\0\4load"sv);
  if (!isSource) putPacket(peer.out, '\x82', "\0\1\0\0\7bench/#\1"sv);
}

bool MqttLoad::run(const std::function<std::uint64_t()>& allowed, const std::function<bool()>& done,
                   Seconds stallTimeout) {
  std::uint64_t progress = 0;
  for (Clock::time_point progressAt = Clock::now(); !done();) {
    step(allowed());
    if (const std::uint64_t now = acknowledged_ + ledger_.arrived(); now != progress) {
      progress = now;
      progressAt = Clock::now();
    }
    if (Clock::now() - progressAt > stallTimeout) return false;
  }
  return true;
}

void MqttLoad::serveUntil(const std::function<bool()>& done) {
  if (!run([] { return 0; }, done)) throw std::runtime_error("the contender did not get there");
}

void MqttLoad::step(std::uint64_t allowed) {
  std::vector<pollfd> sockets;
  for (Peer& peer : peers_) {
    if (peer.feeds) publish(peer, allowed);
    if (!peer.out.empty()) {
      const ssize_t size = send(peer.socket, &peer.out[peer.written], peer.out.size() - peer.written,
                                MSG_DONTWAIT | MSG_NOSIGNAL);
      peer.written += std::max<ssize_t>(size, 0);
      if (peer.written == peer.out.size()) peer.out.resize(peer.written = 0);
    }
    sockets.push_back({peer.socket, static_cast<short>(POLLIN | (peer.out.empty() ? 0 : POLLOUT)), 0});
  }
  constexpr timespec pace{0, 500'000};
  ppoll(sockets.data(), sockets.size(), &pace, nullptr);
  auto peer = peers_.begin();
  for (const pollfd& polled : sockets) {
    const bool readable = (polled.revents & ~POLLOUT) != 0;
    if (readable && peer->listens) {
      peers_.push_back({prepared(accept4(peer->socket, nullptr, nullptr, SOCK_CLOEXEC)), peer->isSource});
    } else if (readable && !read(*peer)) {
      close(peer->socket);
      peer = peers_.erase(peer);
      continue;
    }
    ++peer;
  }
}

void MqttLoad::publish(Peer& peer, std::uint64_t allowed) {
  for (; sent_ < std::min(allowed, acknowledged_ + peer.window) && peer.out.size() < scratch_.size();
       ++sent_) {
    const std::string& topic = topics_[sent_ % topics_.size()];
    const size_t sharedBytes = properties_.size();
    if (correlates_) {
      const std::string id = correlationIdOf(sent_);
      properties_ += '\x09';
      putTwoBytes(properties_, id.size());
      properties_ += id;
    }
    peer.out += '\x32';
    putNumber(peer.out, topic.size() + 5 + properties_.size() + bodyBytes_);
    putTwoBytes(peer.out, topic.size());
    peer.out += topic;
    putTwoBytes(peer.out, (sent_ % 65535) + 1);
    putText(peer.out, properties_);
    properties_.resize(sharedBytes);
    ledger_.appendBody(sent_, peer.out);
  }
}

// Returns whether the peer is still there.
bool MqttLoad::read(Peer& peer) {
  const ssize_t size = recv(peer.socket, scratch_.data(), scratch_.size(), MSG_DONTWAIT);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  peer.in.append(scratch_.data(), static_cast<size_t>(size));
  std::string_view rest = peer.in;
  while (rest.size() >= 2 && (rest.size() >= 5 || static_cast<std::uint8_t>(rest[1]) < 0x80)) {
    ByteReader reader(rest.substr(1));
    const std::uint64_t length = reader.number();
    if (length > reader.rest().size()) break;
    if (rest.front() == '\xE0') return false;
    handle(peer, static_cast<std::uint8_t>(rest.front()), reader.rest().substr(0, length));
    rest = reader.rest().substr(length);
  }
  peer.in.erase(0, peer.in.size() - rest.size());
  return true;
}

void MqttLoad::handle(Peer& peer, std::uint8_t first, std::string_view rest) {
  switch (first >> 4U) {
    case 1:  // CONNECT
      peer.lasting = (rest.at(7) & 2) == 0;
      peer.window = receiveMaximumIn(ByteReader(rest.substr(10)).text());
      putPacket(peer.out, 0x20, "\0\0\0"sv);
      break;
    case 2:  // CONNACK
      peer.window = receiveMaximumIn(ByteReader(rest.substr(2)).text());
      peer.feeds = peer.isSource;
      break;
    case 3: {  // PUBLISH
      rest.remove_prefix(2 + twoBytesOf(rest));
      putPacket(peer.out, 0x40, rest.substr(0, 2));
      ByteReader reader(rest.substr(2));
      reader.text();
      ledger_.record(reader.rest());
      break;
    }
    case 4: ++acknowledged_; break;
    case 8:  // SUBSCRIBE, to one filter
      putPacket(peer.out, '\x90', std::string(rest.substr(0, 2)) + "\0\1"s);
      peer.feeds = peer.isSource && peer.lasting;
      break;
    case 10: putPacket(peer.out, '\xB0', std::string(rest.substr(0, 2)) + "\0\0"s); break;
    case 12: putPacket(peer.out, '\xD0', ""); break;
    default: break;
  }
}

}  // namespace topicbridge::bench
