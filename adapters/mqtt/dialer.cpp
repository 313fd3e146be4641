#include "adapters/mqtt/dialer.h"

#include <fmt/format.h>

#include "adapters/mqtt/paho_client.h"
#include "adapters/mqtt/pipelined_client.h"
#include "bridge/hash.h"

namespace topicbridge::mqtt {

std::string clientIdOf(const LinkConfig& link, const std::string& base, const std::string& suffix) {
  std::string id = base + suffix;
  if (!optionsOf(link).shortClientIds || id.size() <= shortClientIdBytes) return id;
  return id.substr(0, shortClientIdBytes - 11) + "-" + hex(hashOf(id)).substr(0, 10);
}

void Dialer::dial(std::string clientId, bool keepSession) {
  login_ = {&context_.config(), nullptr, std::move(clientId), keepSession};
  failures_ = {"", false};
  greeted_ = false;
  hangingUp_ = false;
  tryEndpoint(0);
}

void Dialer::tryEndpoint(size_t index) {
  endpoint_ = index;
  login_.endpoint = &context_.config().endpoints[index];
  const auto make = pipelined_ ? makePipelinedClient : makePahoClient;
  client_ = make(context_.loop, login_, *this);
}

void Dialer::hangUp() {
  if (!client_ || hangingUp_) return;
  hangingUp_ = true;
  client_->close();
}

std::string Dialer::where() const {
  return fmt::format("{}://{}", login_.endpoint->scheme, login_.endpoint->hostAndPort());
}

void Dialer::connected(const Greeting& greeting) {
  greeted_ = true;
  if (!hangingUp_) greeted(greeting);
}

void Dialer::ended(const Ending& ending) {
  failures_.reachedBroker = failures_.reachedBroker || ending.reachedBroker;
  if (greeted_) failures_.cause.clear();
  failures_.cause += fmt::format("{}{}: {}", failures_.cause.empty() ? "" : "; ", where(), ending.cause);
  client_.reset();
  if (hangingUp_) {
    disconnected({"", failures_.reachedBroker});
  } else if (!greeted_ && endpoint_ + 1 < context_.config().endpoints.size()) {
    tryEndpoint(endpoint_ + 1);
  } else {
    disconnected(Ending(failures_));
  }
}

}  // namespace topicbridge::mqtt
