#include "tests/example/memory_client.h"

#include <boost/asio/ip/tcp.hpp>

#include <csignal>

#include "tests/example/memory_wire.h"

namespace topicbridge::example {
namespace {

// Asio's stream gives up when a signal interrupts it, so the gateway's signals must wait for the stream.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;

 private:
  sigset_t before_{};
};

}  // namespace

struct MemoryClient::Connection {
  std::string call(Verb verb, const std::string& argument) {
    const SignalsBlocked blocked;
    writeFrame(stream, static_cast<char>(verb) + argument);
    if (auto answer = readFrame(stream)) return std::move(*answer);
    throw ConnectionError(stream.error().message());
  }

  boost::asio::ip::tcp::iostream stream;
};

MemoryClient::MemoryClient(const Endpoint& broker, const std::string& clientId)
    : connection_(std::make_unique<Connection>()) {
  const SignalsBlocked blocked;
  connection_->stream.connect(broker.host, std::to_string(broker.port.value()));
  if (!connection_->stream) throw ConnectionError(connection_->stream.error().message());
  connection_->stream.socket().set_option(boost::asio::ip::tcp::no_delay(true));
  connection_->call(Verb::hello, clientId);
}

MemoryClient::~MemoryClient() = default;

bool MemoryClient::publish(const Message& message) {
  return connection_->call(Verb::publish, encode(message)).empty();
}
void MemoryClient::subscribe(const std::string& filter) { connection_->call(Verb::subscribe, filter); }
void MemoryClient::unsubscribe(const std::string& filter) { connection_->call(Verb::unsubscribe, filter); }
void MemoryClient::acknowledge(size_t count) { connection_->call(Verb::acknowledge, std::to_string(count)); }
void MemoryClient::ping() { connection_->call(Verb::ping, ""); }

MemoryClient::Fetched MemoryClient::fetch(size_t most) {
  Fetched fetched;
  ByteReader reader(fetched.bytes.emplace_back(connection_->call(Verb::fetch, std::to_string(most))));
  while (!reader.done()) fetched.messages.push_back(decode(reader.text()));
  return fetched;
}

}  // namespace topicbridge::example
