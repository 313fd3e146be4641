#include "adapters/mqtt/options.h"

#include <fmt/format.h>

#include "mappings/text/text.h"

namespace topicbridge::mqtt {
namespace {

using namespace std::chrono_literals;

void checkUrl(Section& section, const LinkConfig& link) {
  const Endpoint& endpoint = link.endpoints.front();
  if (link.tls && (endpoint.scheme == "mqtt" || endpoint.scheme == "ws")) {
    section["url"].error(fmt::format("`tls` is set, but {}:// is plain text", endpoint.scheme),
                         fmt::format("write {}s://, or remove `tls`", endpoint.scheme));
  }
  if (!isWebSocket(endpoint) && endpoint.path.size() > 1) {
    section["url"].error("only a WebSocket URL has a path", "remove the path; topics belong in mappings");
  }
}

void readDriver(Section& section, const LinkConfig& link, Options& options) {
  const Field driver = section["driver"];
  const auto name = driver.choice({"paho", "pipelined"});
  // Paho keeps one buffer of WebSocket frames for the whole process, which two connections corrupt.
  const bool webSocket = isWebSocket(link.endpoints.front());
  options.pipelined = name != "paho" || webSocket;
  if (name == "paho" && webSocket) {
    driver.warning(
        "a WebSocket link always uses the pipelined driver, since Paho mixes up the frames of two "
        "connections",
        "remove `driver`");
  } else if (name == "paho") {
    driver.warning(
        "the Paho driver needs a disk sync for each message and can stop reading only by disconnecting, so a "
        "broker may drop messages in a burst; it also needs up to three client ids",
        "remove `driver`; the session and the queued messages are kept");
  }
  const Field qos = section["qos"];
  options.qos = static_cast<int>(qos.count(0, 2).value_or(1));
  if (options.qos == 2 && !options.pipelined) {
    qos.error("at QoS 2, Paho acknowledges a message before the gateway can store it",
              "remove `driver: paho`");
  }
  if (options.qos == 0)
    qos.warning("at QoS 0 nothing is acknowledged, so an outage loses messages", "use `qos: 1`");
  for (const auto* text : {&link.username, &link.password}) {
    if (text->value_or("").size() > maxStringBytes)
      section["username"].error("the login is too long for MQTT", "shorten it");
  }
}

void readHeaders(const Field& field, const LinkConfig& link, Options& options) {
  constexpr size_t maxHeaders = 64;
  constexpr size_t maxHeaderBytes = 16 * kibibyte;
  if (!field) return;
  if (!isWebSocket(link.endpoints.front()))
    field.error("only a WebSocket link sends `headers`", "write ws:// or wss://, or remove `headers`");
  if (isWebSocket(link.endpoints.front()) && !link.tls &&
      !std::ranges::all_of(link.endpoints, &Endpoint::isLoopback))
    field.warning("the link's headers leave this machine without TLS, so others can read them",
                  "write wss:// with the broker's TLS port");
  for (const Field& header : Section(field).all()) {
    const std::string name = lowerCase(header.key());
    const std::string value = header.secret().value_or("");
    if (name.empty() ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~") != std::string::npos) {
      header.error(fmt::format("{} is not the name of an HTTP header", inQuotes(header.key())),
                   "write it as in X-Api-Key: VALUE");
    } else if (name == "upgrade" || name == "connection" || name == "content-length" ||
               name == "transfer-encoding" || name == "sec-websocket-key" ||
               name == "sec-websocket-version") {
      header.error(fmt::format("the WebSocket handshake sets the header {} itself", header.key()),
                   "remove it");
    } else if (!isPlainText(value) || name.size() + value.size() > maxHeaderBytes) {
      header.error(fmt::format("the header {} has a control character, or more than {}", header.key(),
                               formatSize(maxHeaderBytes)),
                   "write its value on one line");
    }
    options.headers.emplace_back(header.key(), value);
  }
  if (options.headers.size() > maxHeaders)
    field.error(fmt::format("the link has more than {} headers", maxHeaders), "list fewer");
}

void readStateTopic(const Field& field, Options& options) {
  const auto topic = field.text();
  if (!topic) return;
  if (const std::string fault = topicFault(*topic); !fault.empty())
    field.error(fault, "name one topic, as in gateways/plant-1/state");
  options.stateTopic = *topic;
}

Obstacle obstacleToHolding(const Options& options) {
  if (!options.pipelined)
    return {"the Paho driver can stop reading only by disconnecting", "remove `driver: paho` from the link"};
  if (options.version == Version::v5) return {};
  return {"an MQTT 3 broker queues few unacknowledged messages (1,000 in Mosquitto)",
          "use `version: 5` if the broker has it"};
}

Obstacle obstacleToOnce(const Options& options) {
  if (options.version == Version::v31) {
    return {"MQTT 3.1 does not say whether the broker still has the session",
            "use `version: 3.1.1` or `version: 5`"};
  }
  if (options.qos == 2) return {};
  return {
      fmt::format("at QoS {}, MQTT cannot tell a redelivery from a new message", options.qos),
      options.pipelined ? "set `qos: 2` on the link" : "set `qos: 2` on the link, and remove `driver: paho`"};
}

Obstacle obstacleToDelay(const Options& options) {
  if (!options.pipelined)
    return {"the Paho driver acknowledges each message as it takes it",
            "remove `driver: paho` from the link"};
  if (options.qos == 0) return {"at QoS 0 the broker keeps nothing", "use `qos: 1`"};
  return {};
}

void configure(Section& section, LinkConfig& link) {
  checkUrl(section, link);
  Options options;
  // IBM MQ's telemetry channel has no MQTT 5.
  const bool telemetry = section["profile"].choice({"generic", "ibm-mq"}) == "ibm-mq";
  const Field versionField = section["version"];
  const std::string version =
      versionField.choice({"5", "3.1.1", "3.1", "5.0"}).value_or(telemetry ? "3.1.1" : "5");
  if (version == "3.1.1") options.version = Version::v311;
  if (version == "3.1") options.version = Version::v31;
  const bool five = options.version == Version::v5;
  if (telemetry && five)
    versionField.error("IBM MQ's telemetry channel does not speak MQTT 5", "remove `version`");
  options.shortClientIds = telemetry || options.version == Version::v31;
  if (telemetry && link.clientId.size() > shortClientIdBytes)
    section["client_id"].error(fmt::format("IBM MQ's client ids have at most {} bytes", shortClientIdBytes),
                               "shorten it");
  readDriver(section, link, options);
  const Field bridgeMode = section["bridge_mode"];
  const bool canBridge = options.version == Version::v311 && options.pipelined;
  options.bridgeMode = bridgeMode.flag().value_or(!telemetry) && canBridge;
  if (bridgeMode.flag() == true && !canBridge)
    bridgeMode.warning("only the default driver has bridge mode, and only on MQTT 3.1.1",
                       "remove `bridge_mode`");
  readHeaders(section["headers"], link, options);
  readStateTopic(section["state_topic"], options);
  options.keepAlive = section["keep_alive"].seconds(1s, 65535s).value_or(options.keepAlive);
  options.maxPacketBytes = section["max_packet_size"].size(64).value_or(unlimited);
  const Field expiry = section["session_expiry"];
  if (const auto seconds = expiry.seconds(1s, std::chrono::seconds(UINT32_MAX))) {
    options.sessionExpiry = static_cast<std::uint32_t>(seconds->count());
    if (!five)
      expiry.warning("only MQTT 5 has a session expiry", "remove it, and set the expiry on the broker");
  }

  link.options = options;
  link.capabilities = {
      .protocol = five ? "MQTT 5" : "MQTT " + version,
      .naming = {.hiddenPrefix = hiddenPrefix},
      .properties = five,
      .retained = true,
      .hidesRetainFlag = !five,
      .exclusiveIds = true,
      .limitsSessions = true,
      .holding = obstacleToHolding(options),
      .receivingOnce = obstacleToOnce(options),
      .sendingOnce = obstacleToOnce(options),
      .delayingAcknowledgement = obstacleToDelay(options),
      .sharing =
          five ? Obstacle{}
               : Obstacle{"only MQTT 5 has shared subscriptions", "use `version: 5` if the broker has it"},
      .costOfSharing =
          "the link's messages lose their order, and values that are already retained are not copied",
      .sessionPerMember = true,
      .addressFault = topicFault};
}

}  // namespace

LinkKind linkKind() {
  return {{{"mqtt", 1883, false}, {"mqtts", 8883, true}, {"ws", 80, false}, {"wss", 443, true}}, configure};
}

std::string topicFault(std::string_view topic) {
  if (topic.empty()) return "an MQTT topic cannot be empty";
  if (topic.size() > maxStringBytes) return fmt::format("an MQTT topic has at most {} bytes", maxStringBytes);
  if (topic.find('+') != std::string_view::npos || topic.find('#') != std::string_view::npos) {
    return fmt::format("the MQTT topic {} has a + or a #", inQuotes(topic));
  }
  if (!isPlainText(topic)) return fmt::format("the MQTT topic {} is not plain UTF-8 text", inQuotes(topic));
  return {};
}

}  // namespace topicbridge::mqtt
