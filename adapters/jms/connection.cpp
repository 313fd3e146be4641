#include "adapters/jms/connection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "mappings/text/text.h"

namespace topicbridge::jms {

ProviderConnection::~ProviderConnection() { drop(); }

void ProviderConnection::dial(const std::string& clientId) {
  const auto onEvent = [this](Event event, ByteReader& fields) {
    if (closed_) {
      if (event == Event::closed) finishClosing();
    } else if (event == Event::opened) {
      isOpen_ = true;
      opened();
    } else {
      received(event, fields);
    }
  };
  const auto onFailure = [this](const Failure& failure) {
    channel_ = 0;
    isOpen_ = false;
    closed_ ? finishClosing() : lost(failure);
  };
  channel_ = agent_->addChannel({onEvent, onFailure});
  std::string open = command(Command::open);
  putText(open, clientId);
  agent_->send(std::move(open));
}

void ProviderConnection::drop() {
  isOpen_ = false;
  if (channel_ == 0) return;
  agent_->send(command(Command::close));
  agent_->release(std::exchange(channel_, 0));
}

void ProviderConnection::abandon(const Failure& failure) {
  drop();
  lost(failure);
}

void ProviderConnection::hangUp(Task closed) {
  using namespace std::chrono_literals;
  closed_ = std::move(closed);
  if (isOpen_) agent_->send(command(Command::close));
  closeTimeout_.start(std::exchange(isOpen_, false) ? 2s : 0s, [this] { finishClosing(); });
}

void ProviderConnection::finishClosing() {
  closeTimeout_.cancel();
  drop();
  agent_.reset();
  std::exchange(closed_, nullptr)();
}

std::string ProviderConnection::where() const {
  if (!options().jndiName.empty()) return "the factory " + inQuotes(options().jndiName);
  std::vector<std::string> hosts;
  for (const Endpoint& endpoint : context_.config().endpoints)
    hosts.push_back(endpoint.host.empty() ? "the channel table's queue manager" : endpoint.hostAndPort());
  return fmt::to_string(fmt::join(hosts, " or "));
}

}  // namespace topicbridge::jms
