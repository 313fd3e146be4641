#include <fmt/format.h>

#include <algorithm>

#include "mappings/read/section_readers.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

constexpr size_t maxAddresses = 16;

// The scheme and the host may be left out, as for the admin port.
Endpoint parseAddress(std::string text, bool hasTls) {
  if (parseDigits(text)) text.insert(0, ":");
  if (text.starts_with(':')) text.insert(0, "127.0.0.1");
  if (text.find("://") == std::string::npos) text.insert(0, hasTls ? "amqps://" : "amqp://");
  const Url url = parseUrl(text);
  Endpoint endpoint = url.endpoints.front();
  if (endpoint.scheme != "amqp" && endpoint.scheme != "amqps")
    throw Problem(fmt::format("the bus cannot listen for {}", inQuotes(endpoint.scheme)),
                  "write amqp:// or amqps://");
  if (url.username || url.endpoints.size() > 1 || endpoint.path.size() > 1) {
    throw Problem("an address to listen on has one host and port, and no login or path",
                  "write it as amqp://127.0.0.1:5672, or give a list of such addresses; `topicbridge user "
                  "add` makes users");
  }
  if (endpoint.scheme == "amqps" && !hasTls)
    throw Problem("amqps:// needs a certificate", "add `tls: {cert, key}` to `bus`");
  endpoint.port = endpoint.port.value_or(endpoint.scheme == "amqps" ? 5671 : 5672);
  return endpoint;
}

void review(const Field& field, const Endpoint& endpoint, const Config& config) {
  const ListenerConfig& listener = config.listener;
  const auto clashes = [&](const Endpoint& other) {
    const auto everywhere = [](const Endpoint& one) { return one.host == "0.0.0.0" || one.host == "::"; };
    const auto addressOf = [](const Endpoint& one) {
      return one.host == "localhost" ? "127.0.0.1" : one.host;
    };
    return endpoint.port != 0 && other.port == endpoint.port &&
           (addressOf(other) == addressOf(endpoint) || everywhere(other) || everywhere(endpoint));
  };
  if (clashes(config.adminListen) || std::ranges::any_of(listener.endpoints, clashes))
    field.error(fmt::format("{} is listened on twice", endpoint.hostAndPort()), "give each its own port");
  if (endpoint.isLoopback()) return;
  if (listener.anonymous) {
    field.warning(
        "with `anonymous: true`, anyone who can reach this address may publish and consume everywhere",
        "listen on 127.0.0.1, or remove `anonymous` and add users");
  }
  if (endpoint.scheme == "amqps") return;
  if (listener.passwordsWithoutTls) {
    field.warning("passwords reach this address without TLS", "write amqps:// and add `tls: {cert, key}`");
  } else if (!listener.anonymous) {
    field.error(
        "passwords would reach this address without TLS, from beyond this machine",
        "write amqps:// and add `tls: {cert, key}`; on a trusted network, set `passwords_without_tls: true`");
  }
}

void readListener(Section& bus, TlsReview reviewTls, Config& config) {
  ListenerConfig& listener = config.listener;
  const Field listen = bus["listen"];
  const Field anonymous = bus["anonymous"];
  const Field tls = bus["tls"];
  listener.tls = readListenerTls(tls, reviewTls);
  listener.anonymous = anonymous.flag().value_or(false);
  listener.passwordsWithoutTls = bus["passwords_without_tls"].flag().value_or(false);
  listener.idleTimeout = bus["idle_timeout"].seconds(1s, 1h).value_or(listener.idleTimeout);
  listener.loginTimeout = bus["login_timeout"].seconds(1s, 10min).value_or(listener.loginTimeout);
  listener.maxConnections = bus["max_connections"].count(1, 1'000'000).value_or(listener.maxConnections);
  listener.maxMessageBytes = bus["max_message_size"].size(kibibyte).value_or(listener.maxMessageBytes);
  bus.finish();

  const std::vector<Field> addresses = listen.items();
  if (addresses.empty() && (listener.anonymous || tls))
    (tls ? tls : anonymous).warning("the bus listens nowhere", "add `listen: amqp://127.0.0.1:5672`");
  if (addresses.size() > maxAddresses) {
    listen.error(fmt::format("there are more than {} addresses", maxAddresses), "listen on 0.0.0.0");
    return;
  }
  for (const Field& field : addresses) {
    field.parse([&](const std::string& text) {
      const Endpoint endpoint = parseAddress(text, static_cast<bool>(tls));
      review(field, endpoint, config);
      return listener.endpoints.emplace_back(endpoint);
    });
  }
  if (tls && !listener.endpoints.empty() &&
      std::ranges::count(listener.endpoints, "amqps", &Endpoint::scheme) == 0)
    listen.error("`tls` is set, but amqp:// is plain text", "write amqps://, or remove `tls`");
}

}  // namespace

void readBus(const Field& field, TlsReview reviewTls, Config& config) {
  Section bus(field);
  for (const Field& file : bus["mqsc"].items()) {
    if (auto path = file.readableFile()) config.mqscFiles.push_back(std::move(*path));
  }
  config.listener.digest = field.digestOf([&] { readListener(bus, reviewTls, config); });
}

}  // namespace topicbridge
