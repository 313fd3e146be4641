#include "adapters/kafka/options.h"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>

#include <array>

#include "adapters/kafka/interest.h"
#include "adapters/net/tls_files.h"
#include "mappings/text/text.h"

namespace topicbridge::kafka {
namespace {

constexpr size_t maxTopicBytes = 249;
constexpr const char* seeManual = "see CONFIGURATION.md of librdkafka";
constexpr const char* bearer = "OAUTHBEARER";
using Conf = std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)>;

bool isLegal(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' || c == '_' ||
         c == '-';
}

const Settings fixedForConsumer{{"enable.auto.commit", "false"},
                                {"enable.auto.offset.store", "false"},
                                {"auto.offset.reset", "error"},
                                {"enable.partition.eof", "false"},
                                {"partition.assignment.strategy", "range,roundrobin"}};

const Settings fixedForProducer{{"enable.idempotence", "true"},
                                {"acks", "all"},
                                {"message.timeout.ms", "0"},
                                {"delivery.report.only.error", "false"}};

// The producer flushes each round itself, and counts on one batch per partition. librdkafka tells why a
// partition refuses only once it has run out of retries.
const Settings batching{{"retries", "3"},
                        {"linger.ms", "10000"},
                        {"batch.size", std::to_string(batchBytes)},
                        {"batch.num.messages", std::to_string(batchMessages)}};

// librdkafka has two names for some settings.
std::string canonical(const std::string& name) {
  static const Settings aliases{
      {"request.required.acks", "acks"},           {"delivery.timeout.ms", "message.timeout.ms"},
      {"queue.buffering.max.ms", "linger.ms"},     {"metadata.broker.list", "bootstrap.servers"},
      {"message.send.max.retries", "retries"},     {"sasl.mechanisms", "sasl.mechanism"},
      {"auto.commit.enable", "enable.auto.commit"}};
  const auto found = aliases.find(name);
  return found == aliases.end() ? name : found->second;
}

// The version of librdkafka that brought a setting, for settings added since 2.0. Null if it is not known.
const char* versionWith(std::string_view name) {
  // A name that ends in a dot stands for every setting with that prefix.
  static const Settings versions{{"client.dns.lookup", "2.2.0"},
                                 {"fetch.queue.backoff.ms", "2.2.0"},
                                 {"retry.backoff.max.ms", "2.3.0"},
                                 {"enable.metrics.push", "2.5.0"},
                                 {"metadata.recovery.strategy", "2.10.0"},
                                 {"metadata.recovery.rebootstrap.trigger.ms", "2.11.0"},
                                 {"https.ca.", "2.11.0"},
                                 {"sasl.oauthbearer.assertion.", "2.11.0"},
                                 {"sasl.oauthbearer.client.credentials.", "2.11.0"},
                                 {"sasl.oauthbearer.grant.type", "2.11.0"},
                                 {"sasl.oauthbearer.metadata.authentication.type", "2.12.0"},
                                 {"sasl.oauthbearer.sub.claim.name", "2.14.0"},
                                 {"group.protocol", "2.4.0"},
                                 {"group.remote.assignor", "2.4.0"}};
  const auto found = std::ranges::find_if(versions, [&](const auto& entry) {
    return entry.first.ends_with('.') ? name.starts_with(entry.first) : name == entry.first;
  });
  return found == versions.end() ? nullptr : found->second.c_str();
}

void reportUnknown(const Field& field, const std::string& name) {
  const char* const version = versionWith(name);
  if (version == nullptr) {
    field.error(fmt::format("librdkafka has no setting {}", inQuotes(name)), seeManual);
    return;
  }
  field.error(
      fmt::format("{} needs librdkafka {}, and this is {}", inQuotes(name), version, rd_kafka_version_str()),
      name.starts_with("group.") ? "remove it; the gateway uses the classic group protocol"
                                 : "remove it, or install that version");
}

std::string brokersOf(const LinkConfig& link) {
  std::string brokers;
  for (const Endpoint& endpoint : link.endpoints)
    brokers += (brokers.empty() ? "" : ",") + endpoint.hostAndPort();
  return brokers;
}

void readOption(const Field& field, Settings& settings) {
  const std::string name = canonical(field.key());
  const auto value = field.secret();
  if (!value) return;
  for (const Settings* fixed : {&fixedForConsumer, &fixedForProducer}) {
    if (const auto found = fixed->find(name); found != fixed->end() && found->second != *value) {
      field.error(fmt::format("`{}` is always {}, since nothing may be lost or reordered", field.key(),
                              found->second),
                  name == "auto.offset.reset" ? "remove it, and set the mapping's `start`" : "remove it");
      return;
    }
  }
  if (name == "bootstrap.servers" || name == transactionalId) {
    field.error(fmt::format("`{}` cannot be set here", field.key()),
                name == transactionalId ? "remove it; `delivery: exactly-once` on a mapping uses transactions"
                                        : "remove it; `url` names the brokers");
    return;
  }
  if (batching.contains(name)) {
    field.warning(
        fmt::format("`{}` has no effect, since the gateway makes its own batches and retries", field.key()),
        "remove it");
    return;
  }
  const Conf trial(rd_kafka_conf_new(), &rd_kafka_conf_destroy);
  std::array<char, 512> complaint{};
  const auto result =
      rd_kafka_conf_set(trial.get(), name.c_str(), value->c_str(), complaint.data(), complaint.size());
  if (result == RD_KAFKA_CONF_UNKNOWN) {
    reportUnknown(field, name);
  } else if (result != RD_KAFKA_CONF_OK) {
    // librdkafka's complaint may repeat the value.
    const bool mayBeSecret = name.starts_with("sasl.") || name.starts_with("ssl.");
    field.error(fmt::format("librdkafka refuses the value of `{}`{}", name,
                            mayBeSecret ? "" : fmt::format(": {}", complaint.data())),
                seeManual);
  }
  settings[name] = *value;
}

void addSecurity(const LinkConfig& link, const std::string& mechanism, Settings& settings) {
  if (link.username) {
    settings["sasl.username"] = *link.username;
    settings["sasl.password"] = link.password.value_or("");
  }
  if (link.username || mechanism == bearer) {
    settings["security.protocol"] = link.tls ? "sasl_ssl" : "sasl_plaintext";
    settings["sasl.mechanism"] = mechanism;
  } else if (link.tls) {
    settings["security.protocol"] = "ssl";
  }
  if (!link.tls) return;
  settings["ssl.endpoint.identification.algorithm"] = link.tls->verifyHostname ? "https" : "none";
  const Settings files{{"ssl.ca.location", link.tls->ca},
                       {"ssl.certificate.location", link.tls->cert},
                       {"ssl.key.location", link.tls->key},
                       {"ssl.key.password", link.tls->keyPassword}};
  for (const auto& [name, value] : files) {
    if (!value.empty()) settings[name] = value;
  }
}

// librdkafka's own keystore setting reads no legacy cipher, and sends no intermediate certificates.
void convertPkcs12(Section& section, const LinkConfig& link, Settings& settings) {
  try {
    if (!link.tls || link.tls->cert.empty() || !tls::isPkcs12(*link.tls)) return;
    const auto file = std::make_shared<tls::MemoryFile>(tls::credentialsAsPem(*link.tls));
    settings["ssl.certificate.location"] = settings["ssl.key.location"] = file->path();
    settings.namedFile = file;
  } catch (const tls::FileProblem&) {
    return;  // The code that reads `tls` reports it.
  } catch (const Problem& problem) {
    section["tls"].error(problem.what(), problem.fix());
  }
}

// An option may not take away what the URL or the other keys promise.
void reviewSecurity(const Field& field, const LinkConfig& link, const Settings& settings) {
  const auto setting = settings.find(field.key());
  if (setting == settings.end()) return;
  const std::string& name = setting->first;
  const std::string value = lowerCase(setting->second);
  if (name == "security.protocol" && link.tls && value.ends_with("plaintext")) {
    field.error(fmt::format("`{}` turns off the TLS that {} asks for", name,
                            link.endpoints.front().scheme == "kafkas" ? "kafkas://" : "`tls`"),
                "remove it; for plain text, write kafka:// without `tls`");
  } else if (name == "security.protocol" && (link.username || !settings.tokenFile.empty()) &&
             !value.starts_with("sasl")) {
    field.warning(fmt::format("with this `{}`, the link's login is not used", name), "remove one of the two");
  } else if (name == "check.crcs" && (value.starts_with('f') || value == "0")) {
    field.warning("without `check.crcs`, a record that is damaged on the broker's disk is passed on",
                  "remove it");
  } else if ((name == "enable.ssl.certificate.verification" && (value.starts_with('f') || value == "0")) ||
             (name == "ssl.endpoint.identification.algorithm" && value == "none")) {
    field.warning(fmt::format("with this `{}`, another server can pose as the broker", name),
                  "remove it; name the broker's certificate authority in `tls.ca`, and use a host name from "
                  "its certificate");
  }
}

// `options` can also turn on TLS or a login.
void noteSecurity(const Settings& settings, LinkConfig& link) {
  const auto protocol = settings.find("security.protocol");
  if (protocol == settings.end()) return;
  const std::string value = lowerCase(protocol->second);
  if (value.ends_with("ssl") && !link.tls) link.tls.emplace();
  if (value.starts_with("sasl") && settings.contains("sasl.username"))
    link.username = settings.at("sasl.username");
}

// The file's contents stay out of the link's digest, so that a new token does not make a reload reconnect.
void readTokenFile(const Field& field, const LinkConfig& link, Settings& settings) {
  const auto file = field.path();
  if (!file) return;
  settings.tokenFile = file->string();
  try {
    const auto expiresAt = Token::readFrom(*file).expiresAt;
    if (expiresAt && *expiresAt <= wallClockMs())
      field.warning("the token in `token_file` has expired",
                    "have a new token written to that file before the old one expires");
  } catch (const Problem& problem) {
    // The program that writes the file may start after the gateway.
    field.warning(fmt::format("the link stays down until `token_file` is usable: {}", problem.what()),
                  problem.fix());
  }
  if (!link.tls && !std::ranges::all_of(link.endpoints, &Endpoint::isLoopback))
    field.warning("the link's token leaves this machine without TLS, so others can read it",
                  "write kafkas:// with the broker's TLS port");
}

// Returns the mechanism.
std::string readSasl(const Field& sasl, const Field& tokenFile, const LinkConfig& link) {
  std::string mechanism = sasl.choice({"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", bearer}).value_or("PLAIN");
  if (mechanism == bearer) {
    if (link.username)
      sasl.error("OAUTHBEARER logs in with a token, not with a password", "remove `username` and `password`");
    return mechanism;
  }
  if (tokenFile) {
    tokenFile.error("`token_file` is for OAUTHBEARER", "add `sasl: OAUTHBEARER`");
  } else if (sasl && !link.username) {
    sasl.error("`sasl` needs a login", "add `username` and `password`");
  } else if (mechanism.starts_with("SCRAM") && !hasScramForKafka4()) {
    sasl.warning(
        fmt::format("SCRAM on Kafka 4 needs librdkafka 2.6.1, and this is {}", rd_kafka_version_str()),
        "none is needed if the cluster is Kafka 3 or older; otherwise install that version, or use PLAIN "
        "over TLS");
  }
  return mechanism;
}

void configure(Section& section, LinkConfig& link) {
  if (link.endpoints.front().path.size() > 1) {
    section["url"].error("a Kafka URL has no path",
                         "remove the path; name a topic with `to_address` or `from_address`");
  }
  if (link.tls && !link.tls->alpn.empty()) section["tls"].error("Kafka does not use ALPN", "remove `alpn`");
  if (link.proxy) {
    section["proxy"].error("librdkafka cannot connect through a proxy",
                           "remove `proxy`, and allow direct connections to every broker; or run a gateway "
                           "beside the cluster, and link to its bus over AMQP");
  }
  const Field sasl = section["sasl"];
  const Field tokenFile = section["token_file"];
  const std::string mechanism = readSasl(sasl, tokenFile, link);

  Settings settings{{"bootstrap.servers", brokersOf(link)}};
  addSecurity(link, mechanism, settings);
  if (mechanism == bearer) readTokenFile(tokenFile, link, settings);
  convertPkcs12(section, link, settings);
  for (const Field& option : Section(section["options"]).all()) {
    readOption(option, settings);
    reviewSecurity(option, link, settings);
  }
  const bool getsOwnToken = settings.contains("sasl.oauthbearer.token.endpoint.url") ||
                            settings.contains("enable.sasl.oauthbearer.unsecure.jwt");
  if (mechanism == bearer && !tokenFile && !getsOwnToken)
    sasl.error("OAUTHBEARER needs a token", "add `token_file`, with the path of a file that holds it");
  if (tokenFile && getsOwnToken)
    tokenFile.error("`options` name another source of tokens", "keep one of the two");
  noteSecurity(settings, link);
  link.options = std::move(settings);
  link.capabilities = {
      .protocol = "Kafka",
      .naming = {.separator = '.', .allows = isLegal, .hiddenPrefix = "__", .isInternal = isInternalTopic},
      .properties = true,
      .addresses = true,
      .history = true,
      .partitioned = true,
      .elects = true,
      .addressFault = topicFault};
}

Settings layered(const LinkConfig& link, Settings defaults, Settings fixed) {
  const auto& own = std::any_cast<const Settings&>(link.options);
  defaults["socket.nagle.disable"] = "true";
  defaults["socket.keepalive.enable"] = "true";
  defaults["reconnect.backoff.max.ms"] = "2000";
  fixed.insert(own.begin(), own.end());
  fixed.merge(defaults);
  fixed.namedFile = own.namedFile;
  fixed.tokenFile = own.tokenFile;
  return fixed;
}

// This and commonProducerSettings() leave out the ids that depend on the running gateway.
Settings commonConsumerSettings(const LinkConfig& link) {
  Settings defaults{
      // After a crash, the group waits this long for the old member. It is the brokers' usual minimum.
      {"session.timeout.ms", "6000"},
      {"heartbeat.interval.ms", "1000"},
      {"check.crcs", "true"},
      // How soon a new topic is noticed.
      {"topic.metadata.refresh.interval.ms", "3000"},
      {"topic.blacklist", "^__consumer_offsets$,^__transaction_state$,^__share_group_state$"},
      {"queued.max.messages.kbytes", "8192"},
      {"receive.message.max.bytes", "268435456"}};
  if (hasFetchBackoffSetting()) defaults["fetch.queue.backoff.ms"] = "10";
  return layered(link, defaults, fixedForConsumer);
}

Settings commonProducerSettings(const LinkConfig& link) {
  Settings fixed = fixedForProducer;
  fixed.insert(batching.begin(), batching.end());
  return layered(link,
                 {// Just under the brokers' usual socket.request.max.bytes, past which they hang up.
                  {"message.max.bytes", "104800000"}},
                 fixed);
}

// librdkafka judges settings together, and opens the files that they name, only as it makes a client.
Obstacle tryClient(const LinkConfig& link, bool reading) {
  Settings settings = reading ? commonConsumerSettings(link) : commonProducerSettings(link);
  // An OIDC client would ask for a token at once.
  if (lowerCase(settings["sasl.oauthbearer.method"]) == "oidc") return {};
  for (const char* name : {"sasl.oauthbearer.method", "bootstrap.servers", "group.id"}) settings.erase(name);
  settings["sasl.kerberos.min.time.before.relogin"] = "0";  // The client then runs no kinit.
  // With this on, librdkafka 2.8 often misses a wake-up as the client ends, and waits a second. Versions
  // without the setting refuse it, which is ignored below.
  settings["enable.metrics.push"] = "false";
  Conf conf(rd_kafka_conf_new(), &rd_kafka_conf_destroy);
  rd_kafka_conf_set_log_cb(conf.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
  for (const auto& [name, value] : settings)
    rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), nullptr, 0);
  std::array<char, 512> complaint{};
  rd_kafka_t* const client = rd_kafka_new(reading ? RD_KAFKA_CONSUMER : RD_KAFKA_PRODUCER, conf.get(),
                                          complaint.data(), complaint.size());
  if (client == nullptr) {
    return {fmt::format("librdkafka refuses its settings for {}: {}", reading ? "reading" : "writing",
                        complaint.data()),
            fmt::format("correct `options`; {}", seeManual)};
  }
  static_cast<void>(conf.release());  // The client has taken it.
  rd_kafka_destroy(client);
  return {};
}

}  // namespace

LinkKind linkKind() { return {{{"kafka", 9092, false}, {"kafkas", 9093, true}}, configure, tryClient}; }

std::string topicFault(std::string_view name) {
  if (name.empty() || name == "." || name == "..")
    return fmt::format("a Kafka topic cannot be called {}", inQuotes(name));
  if (name.size() > maxTopicBytes)
    return fmt::format("a Kafka topic's name has at most {} characters", maxTopicBytes);
  if (!std::ranges::all_of(name, isLegal)) {
    return fmt::format("the Kafka topic {} has a character other than letters, digits, . _ and -",
                       inQuotes(name));
  }
  return {};
}

bool hasFetchBackoffSetting() { return rd_kafka_version() >= 0x02020000; }

bool hasScramForKafka4() { return rd_kafka_version() >= 0x02060100; }

Settings consumerSettings(const LinkContext& context) {
  Settings settings = commonConsumerSettings(context.config());
  settings.try_emplace("client.id", context.ownClientId());
  settings.try_emplace("group.id", "topicbridge-" + (context.group.name.empty() ? context.defaultClientId()
                                                                                : context.shareName()));
  return settings;
}

Settings producerSettings(const LinkContext& context) {
  Settings settings = commonProducerSettings(context.config());
  settings.try_emplace("client.id", context.ownClientId());
  // The id leaves out the gateway's name, which may change while a transaction is in doubt.
  if (context.sendLog != nullptr)
    settings[transactionalId] = fmt::format("topicbridge-{}-{}", context.config().name, context.storeMark);
  return settings;
}

std::string whereOf(const LinkConfig& link) {
  return link.endpoints.front().scheme + "://" + brokersOf(link);
}

}  // namespace topicbridge::kafka
