#include "adapters/mqtt/paho/paho_types.h"

#include <fmt/format.h>

#include "mappings/text/text.h"

namespace topicbridge::mqtt {
namespace {

// The C structs are read directly: Paho C++ 1.2 cannot iterate properties, and reads numbers as signed.
std::span<const MQTTProperty> listOf(const paho::properties& properties) {
  return {properties.c_struct().array, static_cast<size_t>(properties.c_struct().count)};
}

std::string_view textOf(const MQTTLenString& text) {
  return text.len == 0 ? std::string_view("") : std::string_view(text.data, static_cast<size_t>(text.len));
}

// Paho garbles a number with its top bit set, so "never" would become 255 seconds. 68 years is enough.
std::int32_t pahoSeconds(std::uint32_t seconds) {
  return static_cast<std::int32_t>(std::min<std::uint32_t>(seconds, INT32_MAX));
}

paho::ssl_options tlsOptions(const TlsConfig& tls, const std::string& identityFile) {
  paho::ssl_options options;
  options.set_trust_store(tls.ca);
  options.set_key_store(identityFile);
  options.set_enable_server_cert_auth(true);
  options.set_verify(tls.verifyHostname);
  options.set_alpn_protos(tls.alpn);
  return options;
}

// Paho C 1.3.14 refuses a proxy without a scheme. The scheme only has to match the option that the URL is
// given to: Paho always talks to the proxy in the clear.
std::string proxyUrl(std::string_view scheme, const ProxyConfig& proxy) {
  const auto encoded = [](const auto& text) { return percentEncoded(text.value_or(""), "@:/"); };
  const std::string login = fmt::format("{}:{}@", encoded(proxy.username), encoded(proxy.password));
  return fmt::format("{}://{}{}", scheme, proxy.username ? login : "", proxy.endpoint.hostAndPort());
}

}  // namespace

std::string pahoUri(const Endpoint& endpoint) {
  return fmt::format("{}://{}", endpoint.scheme == "mqtts" ? "ssl" : "tcp", endpoint.hostAndPort());
}

void fillConnectOptions(const Login& login, const std::string& identityFile, paho::connect_options& options) {
  const LinkConfig& link = *login.link;
  const Options& settings = optionsOf(link);
  options.set_mqtt_version(static_cast<int>(settings.version));
  options.set_connect_timeout(connectTimeout);
  if (link.username) options.set_user_name(*link.username);
  if (link.password) options.set_password(*link.password);
  if (link.tls) options.set_ssl(tlsOptions(*link.tls, identityFile));
  if (link.proxy && link.tls) options.set_https_proxy(proxyUrl("https", *link.proxy));
  if (link.proxy && !link.tls) options.set_http_proxy(proxyUrl("http", *link.proxy));
  if (const auto& will = login.will)
    options.set_will(paho::will_options(will->topic, will->body, will->qos, will->retain));
  if (settings.version != Version::v5) {
    options.set_clean_session(!login.keepSession);
    return;
  }
  options.set_clean_start(!login.keepSession);
  // No Maximum Packet Size is announced, since a broker would silently discard what is larger.
  paho::properties properties;
  properties.add({paho::property::RECEIVE_MAXIMUM, std::int32_t{announcedReceiveMaximum}});
  if (login.keepSession) {
    properties.add({paho::property::SESSION_EXPIRY_INTERVAL, pahoSeconds(settings.sessionExpiry)});
  }
  options.set_properties(properties);
}

ConnAck connAckOf(const paho::connect_response& response) {
  ConnAck connAck{.sessionPresent = response.is_session_present()};
  for (const MQTTProperty& property : listOf(response.get_properties())) {
    switch (property.identifier) {
      case MQTTPROPERTY_CODE_RECEIVE_MAXIMUM:
        if (property.value.integer2 > 0) connAck.receiveMaximum = property.value.integer2;
        break;
      case MQTTPROPERTY_CODE_MAXIMUM_QOS: connAck.maximumQos = property.value.byte; break;
      case MQTTPROPERTY_CODE_RETAIN_AVAILABLE: connAck.retainAvailable = property.value.byte != 0; break;
      case MQTTPROPERTY_CODE_MAXIMUM_PACKET_SIZE: connAck.maxPacketBytes = property.value.integer4; break;
      case MQTTPROPERTY_CODE_SERVER_KEEP_ALIVE:
        if (property.value.integer2 > 0) connAck.keepAlive = std::chrono::seconds(property.value.integer2);
        break;
      case MQTTPROPERTY_CODE_SESSION_EXPIRY_INTERVAL:
        connAck.sessionExpiry = std::chrono::seconds(property.value.integer4);
        break;
      default: break;
    }
  }
  return connAck;
}

Message viewOf(const paho::message& from) {
  Message message{.address = from.get_topic(), .body = from.get_payload(), .retain = from.is_retained()};
  for (const MQTTProperty& property : listOf(from.get_properties())) {
    switch (property.identifier) {
      case MQTTPROPERTY_CODE_USER_PROPERTY:
        message.properties.push_back({textOf(property.value.data), textOf(property.value.value)});
        break;
      case MQTTPROPERTY_CODE_CORRELATION_DATA: message.correlationId = textOf(property.value.data); break;
      case MQTTPROPERTY_CODE_RESPONSE_TOPIC: message.replyTo = textOf(property.value.data); break;
      case MQTTPROPERTY_CODE_CONTENT_TYPE: message.contentType = textOf(property.value.data); break;
      case MQTTPROPERTY_CODE_PAYLOAD_FORMAT_INDICATOR: message.isText = property.value.byte != 0; break;
      case MQTTPROPERTY_CODE_MESSAGE_EXPIRY_INTERVAL:
        message.expiresAt = expiryAfter(property.value.integer4);
        break;
      default: break;
    }
  }
  return message;
}

paho::message_ptr pahoMessage(const Publication& publication, Version version) {
  const auto& [message, properties, qos, retain, again, owner] = publication;
  auto result = paho::message::create(std::string(message.address), std::string(message.body.value_or("")),
                                      qos, retain);
  if (version != Version::v5) return result;
  paho::properties list;
  const auto addText = [&](paho::property::code code, const std::optional<std::string_view>& text) {
    if (text) list.add({code, std::string(*text)});
  };
  addText(paho::property::CORRELATION_DATA, message.correlationId);
  addText(paho::property::RESPONSE_TOPIC, message.replyTo);
  addText(paho::property::CONTENT_TYPE, message.contentType);
  if (message.isText) list.add({paho::property::PAYLOAD_FORMAT_INDICATOR, 1});
  if (message.expiresAt) {
    list.add({paho::property::MESSAGE_EXPIRY_INTERVAL, pahoSeconds(secondsLeft(*message.expiresAt))});
  }
  for (const Property& property : properties) {
    list.add({paho::property::USER_PROPERTY, std::string(property.name),
              std::string(property.value.value_or(""))});
  }
  result->set_properties(std::move(list));
  return result;
}

}  // namespace topicbridge::mqtt
