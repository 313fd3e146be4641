#include "mappings/import/mosquitto_links.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "mappings/import/importers.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::importing {
namespace {

constexpr size_t maxAddresses = 100;
constexpr std::uint16_t mqttPort = 1883;

// An option that a link does not have.
struct Unmatched {
  const char* harmless;  // The value with which Mosquitto does as the gateway does; * for any.
  const char* difference;
  const char* fix;
};

constexpr const char* watchState = "watch `topicbridge status` or /metrics instead";
constexpr const char* noFix = "none is needed, unless you relied on it";
constexpr Unmatched alwaysConnected{"automatic", "the link is always connected", noFix};
constexpr Unmatched noSharedKey{"", "the link uses TLS with certificates, not a shared key",
                                "give the broker a certificate, and name its CA in `tls: {ca}`"};
const std::map<std::string, Unmatched> unmatched{
    {"bridge_attempt_unsubscribe", {"*"}},
    {"bridge_bind_address",
     {"", "the system chooses the outgoing address", "add an IP route if that matters"}},
    {"bridge_identity", noSharedKey},
    {"bridge_outgoing_retain",
     {"true", "retained messages stay retained",
      "check that the broker takes them, or `exclude` their topics"}},
    {"bridge_psk", noSharedKey},
    {"bridge_require_ocsp", {"false", "revocation is not checked", noFix}},
    {"bridge_tls_version", {"tlsv1.2", "TLS 1.2 or later is negotiated", noFix}},
    {"idle_timeout", alwaysConnected},
    {"local_cleansession",
     {"false", "messages for an absent broker wait on disk", "limit them with `max_depth`"}},
    {"restart_timeout", {"", "the gateway uses its own backoff between attempts", noFix}},
    {"round_robin", {"false", "each attempt starts with the first address", noFix}},
    {"start_type", alwaysConnected},
    {"threshold", alwaysConnected},
    {"try_private", {"*"}}};

std::optional<Setting> take(Block& block, const std::string& option) {
  auto node = block.options.extract(option);
  return node ? std::optional(std::move(node.mapped())) : std::nullopt;
}

// The port follows the last colon, even in an IPv6 address. Throws Problem, which does not quote the address.
Endpoint endpointOf(std::string address) {
  if (!address.starts_with('[') && std::ranges::count(address, ':') > 1)
    address.insert(address.rfind(':'), "]").insert(0, "[");
  if (!isAlphanumericOr(address, ".-_:[]"))
    throw Problem("the address is not a host and port", "write host:port, with no scheme, login or comma");
  Endpoint endpoint = parseHostAndPort(address);
  if (endpoint.port == 0) throw Problem("the port is 0", "give the broker's port");
  endpoint.port = endpoint.port.value_or(mqttPort);
  return endpoint;
}

bool isWebSocket(const Block& listener) {
  const Setting* const protocol = listener.find("protocol");
  return protocol != nullptr && protocol->word() == "websockets";
}

bool hasTls(const Block& listener) { return listener.has("certfile") || listener.has("psk_hint"); }

// Scores how hard a listener is for the gateway to use. A listener on port 0 is a Unix socket.
int obstaclesOf(const Block& listener) {
  return (listener.opening.word() == "0" ? 8 : 0) + (listener.has("mount_point") ? 4 : 0) +
         (hasTls(listener) ? 2 : 0) + (isWebSocket(listener) ? 1 : 0);
}

void addQos(unsigned qos, DraftLink& link) {
  if (qos != 1) link.lines.push_back(fmt::format("qos: {}", qos));
}

}  // namespace

bool LinkMaker::isOn(const Setting* setting, bool otherwise) {
  if (setting == nullptr) return otherwise;
  const auto flag = parseFlag(setting->word());
  if (!flag)
    diagnostics_.error(setting->at, fmt::format("this cannot be {}", inQuotes(setting->word())),
                       "write true or false");
  return flag.value_or(otherwise);
}

std::string LinkMaker::textOf(const Setting& setting) {
  if (!isPlainText(setting.value)) {
    diagnostics_.error(setting.at, "the value holds a control character or is not UTF-8",
                       "remove that character, or save the file as UTF-8");
  } else if (looksUnfilled(setting.value)) {
    diagnostics_.warning(setting.at, "this looks like an unfilled template, and is kept as plain text",
                         "fill it in");
  }
  return yamlText(setting.value);
}

// Makes the path absolute: Mosquitto resolves it from its working folder, and the config may go anywhere.
std::string LinkMaker::pathOf(const Setting& setting) {
  for (const std::filesystem::path& path :
       {file_.folder / setting.value, std::filesystem::path(setting.value)}) {
    if (access(path.c_str(), R_OK) == 0)
      return textOf({setting.at, std::filesystem::absolute(path).lexically_normal().string()});
  }
  diagnostics_.warning(setting.at,
                       fmt::format("cannot read {} here, and `check` needs it", inQuotes(setting.value)),
                       "copy the file to where the gateway's user can read it, and correct the path");
  return textOf(setting);
}

std::string LinkMaker::variable(const BrokerLink& link, const char* purpose) {
  std::string stem = upperCase(link.draft.name);
  std::ranges::replace_if(stem, [](unsigned char c) { return std::isalnum(c) == 0; }, '-');
  if (std::isalpha(static_cast<unsigned char>(stem.front())) == 0) stem.insert(0, "LINK-");
  std::string name = variables_.take(fmt::format("{}-{}", stem, purpose), purpose);
  std::ranges::replace(name, '-', '_');
  return name;
}

void LinkMaker::addAddresses(Block& connection, bool tls, BrokerLink& link) {
  const auto setting = take(connection, "address");
  const char* const scheme = tls ? "mqtts" : "mqtt";
  const std::string text = setting ? setting->value.substr(0, setting->value.find('#')) : "";
  if (!setting || text.empty()) {
    diagnostics_.error(link.at, "this connection has no `address`", "add `address HOST:PORT` below it");
    return;
  }
  if (looksUnfilled(text) || text.starts_with('$')) {
    const std::string name = variable(link, "ADDRESS");
    link.draft.lines.push_back(fmt::format("url: \"{}://${{{}:-unfilled.invalid}}\"", scheme, name));
    diagnostics_.warning(setting->at, "the address is an unfilled template, so the link leads nowhere",
                         fmt::format("set the variable {} to HOST:PORT, or correct `url`", name));
    return;
  }
  const Setting addresses{setting->at, std::string(trimmed(text))};
  std::string hosts;
  try {
    for (const std::string_view address : addresses.words()) {
      if (link.endpoints.size() == maxAddresses)
        throw Problem(fmt::format("there are more than {} addresses", maxAddresses), "list fewer");
      hosts += (hosts.empty() ? "" : ",") +
               link.endpoints.emplace_back(endpointOf(std::string(address))).hostAndPort();
    }
  } catch (const Problem& problem) {
    diagnostics_.error(setting->at, problem.what(), problem.fix());
  }
  link.draft.lines.push_back("url: " + yamlText(fmt::format("{}://{}", scheme, hosts)));
  if (link.endpoints.size() > 1) {
    diagnostics_.warning(
        setting->at,
        "the link stays at a fallback address until that connection ends, and its session does not "
        "follow it",
        "check that the addresses are nodes of one broker");
  }
}

void LinkMaker::addTls(Block& connection, BrokerLink& link) {
  std::vector<std::string> lines;
  const auto folder = take(connection, "bridge_capath");
  if (const auto ca = take(connection, "bridge_cafile")) lines.push_back("ca: " + pathOf(*ca));
  if (folder &&
      (!lines.empty() || (folder->value != "/etc/ssl/certs" && folder->value != "/etc/ssl/certs/"))) {
    diagnostics_.warning(folder->at,
                         fmt::format("`bridge_capath` has no equivalent, so the link trusts {} instead",
                                     lines.empty() ? "the system's authorities" : "only `bridge_cafile`"),
                         "join the folder's certificates in one file, and name it in `tls: {ca}`");
  }
  if (const auto cert = take(connection, "bridge_certfile")) {
    lines.push_back("cert: " + pathOf(*cert));
    if (const auto key = take(connection, "bridge_keyfile")) lines.push_back("key: " + pathOf(*key));
  }
  if (const auto alpn = take(connection, "bridge_alpn")) lines.push_back("alpn: " + textOf(*alpn));
  if (isOn(connection.find("bridge_insecure"), false)) lines.emplace_back("verify_hostname: false");
  take(connection, "bridge_insecure");
  if (!lines.empty()) link.draft.lines.emplace_back("tls:");
  for (const std::string& line : lines) link.draft.lines.push_back("  " + line);
}

void LinkMaker::addProtocol(Block& connection, const Topics& topics, const BrokerLink& local,
                            BrokerLink& link) {
  static const std::map<std::string, std::string> versions{
      {"mqttv31", "3.1"}, {"mqttv311", "3.1.1"}, {"mqttv50", "5"}};
  const Setting setting = take(connection, "bridge_protocol_version").value_or(Setting{link.at, "mqttv311"});
  const auto version = versions.find(lowerCase(setting.word()));
  if (version == versions.end()) {
    diagnostics_.error(setting.at, fmt::format("the protocol version cannot be {}", inQuotes(setting.word())),
                       "write mqttv31, mqttv311 or mqttv50");
    return;
  }
  // Only a marker tells a copy from an original where both links reach one broker.
  link.isVersion5 = version->second == "5" || shareBroker(link.endpoints, local.endpoints);
  link.draft.lines.push_back(link.isVersion5 ? "version: 5" : "version: " + yamlText(version->second));
  addQos(topics.qos(), link.draft);
  const bool triesPrivate = isOn(connection.find("try_private"), true);
  if (!link.isVersion5 && version->second == "3.1.1") {
    if (!triesPrivate) link.draft.lines.emplace_back("bridge_mode: false");
    take(connection, "try_private");
  } else if (triesPrivate && topics.reads() && !link.isVersion5) {
    diagnostics_.warning(
        setting.at,
        fmt::format("`try_private` has no equivalent, so over MQTT {} a live message that comes in "
                    "loses its retain flag",
                    version->second),
        "write `version: 5` or `version: 3.1.1` if the remote broker has it");
    take(connection, "try_private");
  }
  const auto clean = take(connection, "cleansession");
  if (!clean || !isOn(&*clean, false)) return;
  if (link.isVersion5 && topics.reads())
    link.draft.lines.emplace_back("session_expiry: 1s # For cleansession.");
  diagnostics_.warning(
      clean->at,
      fmt::format("`cleansession true` is not matched in full: messages {} wait through an outage",
                  link.isVersion5 || !topics.reads() ? "for the remote broker" : "in both directions"),
      "limit them with `max_depth` and `when_full: drop_oldest`, if old ones are worthless");
}

void LinkMaker::addLimits(Block& connection, BrokerLink& link) {
  const auto numberOf = [&](const std::string& option) -> std::optional<std::uint64_t> {
    const auto setting = take(connection, option);
    const auto number = setting ? parseDigits(setting->word()) : std::nullopt;
    if (setting && !number)
      diagnostics_.error(setting->at, fmt::format("`{}` cannot be {}", option, inQuotes(setting->word())),
                         "write a whole number");
    return number;
  };
  if (const auto seconds = numberOf("keepalive_interval"))
    link.draft.lines.push_back(
        fmt::format("keep_alive: {}s", std::clamp<std::uint64_t>(*seconds, 5, UINT16_MAX)));
  if (const std::uint64_t bytes = numberOf("bridge_max_packet_size").value_or(0); bytes > 0)
    link.draft.lines.push_back(
        fmt::format("max_packet_size: {}", std::clamp<std::uint64_t>(bytes, 64, UINT32_MAX)));
}

// Mosquitto publishes the state on both brokers, or with `notifications_local_only` on its own. A link's
// `state_topic` is on that link's broker.
void LinkMaker::addStateTopic(Block& connection, BrokerLink& link) {
  const bool notifies = isOn(connection.find("notifications"), true);
  const bool localOnly = isOn(connection.find("notifications_local_only"), false);
  const auto notifications = take(connection, "notifications");
  const auto local = take(connection, "notifications_local_only");
  const auto topic = take(connection, "notification_topic");
  if (!notifies) return;
  if (local && localOnly) {
    diagnostics_.warning(local->at,
                         "`notifications_local_only` has no equivalent: the link's state is not published",
                         watchState);
  } else if (topic) {
    link.draft.lines.push_back("state_topic: " + textOf(*topic));
    diagnostics_.warning(
        topic->at, "the link's state is published on the remote broker only, and no longer on the local one",
        fmt::format("none is needed, unless local clients read it; they can {}", watchState));
  } else if (notifications) {
    diagnostics_.warning(notifications->at,
                         "`notifications` has no equivalent under $SYS, where only a broker may publish",
                         "add `state_topic: TOPIC` to the link");
  }
}

void LinkMaker::addLogin(Block& connection, const std::string& side, BrokerLink& link) {
  const auto username = take(connection, side + "_username");
  const auto password = take(connection, side + "_password");
  if (username) link.draft.lines.push_back("username: " + textOf(*username));
  if (!password) return;
  if (!username) {
    diagnostics_.warning(password->at, "a password without a user name is never sent, and is left out",
                         "add `username` and `password` to the link if the broker wants them");
    return;
  }
  const std::string name = variable(link, "PASSWORD");
  link.draft.lines.push_back(fmt::format("password: \"${{{}}}\"", name));
  diagnostics_.warning(password->at, "the password is not copied",
                       fmt::format("set the variable {} to it, for `check` and `run`", name));
}

void LinkMaker::reportRest(const Block& connection, BrokerLink& link) {
  std::string needless;
  for (const auto& [option, setting] : connection.options) {
    const auto found = unmatched.find(option);
    if (found == unmatched.end()) {
      diagnostics_.warning(setting.at,
                           fmt::format("`{}` has no equivalent or no effect here, and is left out", option),
                           noFix);
      continue;
    }
    const std::string_view harmless = found->second.harmless;
    const auto flag = parseFlag(setting.word());
    if (harmless == "*" || harmless == setting.word() || (flag && flag == parseFlag(harmless))) {
      needless += (needless.empty() ? "" : ", ") + option;
    } else {
      diagnostics_.warning(setting.at,
                           fmt::format("`{}` has no equivalent: {}", option, found->second.difference),
                           found->second.fix);
    }
  }
  if (!needless.empty()) link.draft.lines.push_back(fmt::format("# Not needed here: {}.", needless));
}

BrokerLink LinkMaker::remote(const std::string& name, Block connection, const Topics& topics,
                             const BrokerLink& local) {
  BrokerLink link{{name, originOf(connection.opening.at, diagnostics_)}, connection.opening.at};
  for (const char* option : {"local_clientid", "local_username", "local_password"}) take(connection, option);
  const bool tls = connection.has("bridge_cafile") || connection.has("bridge_capath") ||
                   connection.has("bridge_psk") || isOn(connection.find("bridge_tls_use_os_certs"), false);
  take(connection, "bridge_tls_use_os_certs");
  addAddresses(connection, tls, link);
  addProtocol(connection, topics, local, link);
  addLimits(connection, link);
  addStateTopic(connection, link);
  addLogin(connection, "remote", link);
  if (tls) addTls(connection, link);
  link.clientId = take(connection, "remote_clientid");
  if (link.clientId) textOf(*link.clientId);
  reportRest(connection, link);
  return link;
}

void LinkMaker::addListener(const Block& listener, BrokerLink& link) {
  const auto words = listener.opening.words();
  std::string host(words.size() > 1 && !words[1].starts_with('#') ? words[1] : "");
  const Setting* const family = listener.find("socket_domain");
  if (host == "::" || (host.empty() && family != nullptr && family->word() == "ipv6")) host = "::1";
  if (host.empty() || host == "0.0.0.0") host = hasTls(listener) ? "localhost" : "127.0.0.1";
  Endpoint endpoint{.host = "127.0.0.1", .port = mqttPort};
  try {
    endpoint = endpointOf(fmt::format("{}:{}", host, words[0]));
  } catch (const Problem&) {
    diagnostics_.warning(link.at, "the gateway cannot connect to this listener",
                         "add `listener 1883 127.0.0.1` to Mosquitto, or correct the local link's `url`");
  }
  link.endpoints = {endpoint};
  link.draft.lines.push_back(fmt::format("url: \"{}{}://{}\"", isWebSocket(listener) ? "ws" : "mqtt",
                                         hasTls(listener) ? "s" : "", endpoint.hostAndPort()));
  if (hasTls(listener)) {
    if (const Setting* const ca = listener.find("cafile"))
      link.draft.lines.push_back("tls: {ca: " + pathOf(*ca) + "}");
    diagnostics_.warning(link.at, "the gateway must use this listener's TLS",
                         "give the local link a host name that is in the certificate, and `tls: {cert, key}` "
                         "if one is required");
  }
  if (const Setting* const mount = listener.find("mount_point")) {
    diagnostics_.warning(mount->at,
                         "through this listener the gateway sees other topics than the bridges did",
                         "add a listener without `mount_point`, and correct the local link's `url`");
  }
}

// The one local link takes the identity of the first connection that has one.
void LinkMaker::addLocalLogin(const Block& listener, BrokerLink& link) {
  Block login;
  for (const Block& connection : file_.connections) {
    const bool hasUser = login.has("local_username");
    for (const char* option : {"local_clientid", "local_username", "local_password"}) {
      const Setting* const setting = connection.find(option);
      if (setting == nullptr) continue;
      const Setting* const kept = login.find(option);
      if (kept == nullptr && (!hasUser || std::string_view(option) == "local_clientid")) {
        login.options[option] = *setting;
      } else if (kept == nullptr || kept->value != setting->value) {
        diagnostics_.warning(
            setting->at, fmt::format("`{}` is left out, since all connections share one local link", option),
            "give that link's user the rights of all of them");
      }
    }
  }
  const Setting* anonymous = listener.find("allow_anonymous");
  if (anonymous == nullptr) anonymous = file_.broker.find("allow_anonymous");
  for (const Block& other : file_.listeners)
    anonymous = anonymous ? anonymous : other.find("allow_anonymous");
  const bool hasListener = !file_.listeners.empty() || file_.broker.has("port");
  if (!isOn(anonymous, !hasListener) && !login.has("local_password")) {
    diagnostics_.warning(anonymous ? anonymous->at : link.at,
                         "the local broker wants a login, which its own bridges did not need",
                         "make a user for the gateway, and give the local link `username` and `password`");
  }
  link.clientId = take(login, "local_clientid");
  if (link.clientId) textOf(*link.clientId);
  addLogin(login, "local", link);
}

BrokerLink LinkMaker::local(const std::string& name, unsigned qos) {
  std::vector<Block> listeners = file_.listeners;
  const Setting* const port = file_.broker.find("port");
  const Setting* const host = file_.broker.find("bind_address");
  const bool isStated = port != nullptr || !listeners.empty();
  if (port != nullptr || host != nullptr || listeners.empty()) {
    Block& standard = *listeners.insert(listeners.begin(), file_.broker);
    standard.opening = port ? Setting{port->at, port->word()} : Setting{{}, std::to_string(mqttPort)};
    if (host != nullptr) standard.opening.value += " " + host->word();
  }
  const Block& listener = *std::ranges::min_element(listeners, {}, obstaclesOf);
  BrokerLink link{{name, "The broker that ran the bridges, at "}, listener.opening.at};
  link.draft.comment +=
      isStated ? originOf(link.at, diagnostics_) : "the default address, since no listener is named";
  addListener(listener, link);
  // No outage could come between a broker and its own bridge, so nothing may be lost on this link.
  addQos(std::max(qos, 1U), link.draft);
  addLocalLogin(listener, link);
  return link;
}

}  // namespace topicbridge::importing
