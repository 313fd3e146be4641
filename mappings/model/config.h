#pragma once

#include <any>
#include <chrono>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "mappings/model/capabilities.h"
#include "mappings/model/endpoint.h"
#include "mappings/selector/selector.h"
#include "mappings/shape/shaping.h"
#include "mappings/text/diagnostics.h"
#include "mappings/text/units.h"
#include "mappings/topic/renaming.h"

namespace topicbridge {

inline constexpr std::uint64_t unlimited = std::numeric_limits<std::uint64_t>::max();

// Names a route for as long as the process runs, unlike its index in a plan.
using RouteId = std::uint32_t;

struct TlsConfig {
  std::string ca;  // Empty means the system's authorities.
  std::string cert;
  std::string key;
  std::string keyPassword;
  bool verifyHostname = true;
  std::vector<std::string> alpn;
  bool pinned = false;             // `ca` is the server's own certificate, which is trusted as it is.
  bool requireClientCert = false;  // For a server. `ca` is then the authority of its clients.
};

// An HTTP proxy, through which a link's connections are tunnelled with CONNECT.
struct ProxyConfig {
  Endpoint endpoint;  // With a port.
  std::optional<std::string> username;
  std::optional<std::string> password;
};

struct LinkConfig {
  std::string name;
  Position at;
  std::vector<Endpoint> endpoints;  // In order of preference. All have one scheme, and a port.
  std::string domain;               // Empty if private to this gateway.
  std::string clientId;             // Empty for the default.
  std::optional<std::string> username;
  std::optional<std::string> password;
  std::optional<TlsConfig> tls;
  std::optional<ProxyConfig> proxy;
  std::chrono::seconds echoTimeout{60};
  Capabilities capabilities;
  std::any options;          // The adapter's own settings.
  std::uint64_t digest = 0;  // A hash of the link's settings, secrets and certificates.
};

struct QueueLimits {
  std::uint64_t maxDepth = unlimited;
  std::uint64_t maxBytes = unlimited;
  bool dropOldest = false;  // Otherwise the source is held.
  Rate maxRate;
  std::chrono::seconds keep{0};  // How long the history has the copies that have left the queue.
};

enum class Format : std::uint8_t { native, plain, rfh2 };
// What messages are like on one side of a mapping.
struct Form {
  Format format = Format::native;
  std::string charset;  // If set, bodies are text in that set.
  auto operator<=>(const Form&) const = default;
};

// Where a new route begins in a source that keeps past messages.
struct Start {
  enum class Kind : std::uint8_t { latest, earliest, time };

  Kind kind = Kind::latest;
  Moment time;

  bool operator==(const Start&) const = default;
};

struct MappingConfig {
  std::string name;
  Position at;
  size_t from = 0;  // `from` and `to` index the links. The bus comes after the last link.
  size_t to = 0;
  Renaming renaming;  // From `topic` to `as`.
  std::vector<Pattern> exclude;
  Selector selector;
  std::string types;  // A type list; see value.h.
  bool bidirectional = false;
  std::string fromAddress;
  std::string toAddress;  // As it was written, if it is a template.
  Shaping shaping;
  Form fromForm;
  Form toForm;
  Start start;
  bool exactlyOnce = false;
  bool unbuffered = false;
  bool fromGateway = false;  // Only other gateways publish to the source.
  QueueLimits limits;
  std::uint64_t digest = 0;
};

struct LogConfig {
  std::string level = "info";
  bool json = false;
};

// Where AMQP clients reach the bus.
struct ListenerConfig {
  std::vector<Endpoint> endpoints;  // Each with a port.
  std::optional<TlsConfig> tls;     // For the amqps endpoints.
  bool anonymous = false;
  bool passwordsWithoutTls = false;  // Allows that even on addresses other than loopback.
  std::chrono::seconds idleTimeout{60};
  std::chrono::seconds loginTimeout{10};
  std::uint64_t maxConnections = 10'000;
  std::uint64_t maxMessageBytes = unlimited;
  std::uint64_t digest = 0;
};

struct GroupConfig {
  std::string name;         // Empty for a gateway on its own.
  std::string standbyLink;  // If set, this link elects the one member that reads. Otherwise all read.

  // Whether the members read each source together.
  [[nodiscard]] bool shares() const { return !name.empty() && standbyLink.empty(); }
  bool operator==(const GroupConfig&) const = default;
};

// Where dead letters are sent, rather than kept.
struct DeadLetterConfig {
  size_t link = 0;
  std::string address;  // A topic, on a link without fixed addresses.
};

struct Config {
  std::string gateway = "topicbridge";
  GroupConfig group;
  std::optional<DeadLetterConfig> deadLetters;
  std::uint64_t deadLettersDigest = 0;
  std::filesystem::path data;
  Endpoint adminListen{"http", "127.0.0.1", 8480, ""};
  std::optional<TlsConfig> adminTls;
  std::uint64_t adminDigest = 0;
  std::vector<std::string> adminHosts;  // Further names under which browsers may reach the admin port.
  std::vector<std::string> mqscFiles;   // Applied at start.
  ListenerConfig listener;
  LogConfig log;
  std::uint64_t maxStore = unlimited;
  unsigned maxHops = 64;
  std::vector<LinkConfig> links;
  std::vector<MappingConfig> mappings;
};

}  // namespace topicbridge
