#include "adapters/jms/options.h"

#include <boost/url/encode.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "adapters/jms/destinations.h"
#include "bridge/message/formats/jms.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view contextFactoryKey = "java.naming.factory.initial";
constexpr std::string_view defaultTopicSpace = "Default.Topic.Space";

bool hasHosts(const LinkConfig& link) { return !link.endpoints.front().host.empty(); }

std::optional<std::filesystem::path> absolutePathIn(const Field& field) {
  const auto path = field.path();
  return path ? std::optional(std::filesystem::absolute(*path)) : std::nullopt;
}

// The name of something at the provider. An empty one mostly comes from a variable that was left empty.
std::string providerNameIn(const Field& field) {
  const auto name = field.text();
  if (name && (name->empty() || trimmed(*name) != *name || !isPlainText(*name))) {
    field.error(fmt::format("`{}` cannot be {}", field.key(), inQuotes(*name)),
                "give the name as the provider spells it, with no spaces around it");
  }
  return name.value_or("");
}

// A value is a secret if its name says so. A URL may hold one too.
NamedValues readNamedValues(const Field& field, std::vector<std::string>& secrets) {
  NamedValues values;
  for (const Field& item : Section(field).all()) {
    const std::string name = lowerCase(item.key());
    const bool isSecret =
        std::ranges::any_of(std::array{"password", "credential", "secret", "token"},
                            [&](const char* word) { return name.find(word) != std::string::npos; });
    const auto value = isSecret ? item.secret() : item.text();
    if (!value) continue;
    values.emplace_back(item.key(), *value);
    if (isSecret || value->find('@') != std::string::npos ||
        lowerCase(*value).find("password") != std::string::npos)
      secrets.push_back(*value);
  }
  return values;
}

void readRuntime(Section& section, LinkOptions& options) {
  const Field java = section["java"];
  options.java = java.text().value_or("java");
  if (options.java.find('/') != std::string::npos) options.java = absolutePathIn(java).value_or("").string();
  for (const Field& item : section["java_options"].items()) {
    const auto option = item.text();
    if (option && lowerCase(*option).find("password") != std::string::npos) {
      item.error("anyone on this machine could read that password on the agent's command line",
                 "use `password`, `tls`, `options` or `jndi`, which reach the agent through a pipe");
    } else if (option && (!option->starts_with('-') || option->find(" -") != std::string::npos)) {
      item.error(fmt::format("{} is not a single Java option", inQuotes(*option)),
                 "give each option as an entry of the list, as in [-Xmx2g, -Dname=value]");
    }
    if (option) options.javaOptions.push_back(*option);
  }
  if (options.profile.inLibertyContainer) {
    options.libertyHome = absolutePathIn(section.required("home", "/opt/wlp")).value_or("");
    return;
  }
  for (const Field& item : section.required("classpath", "[\"/opt/vendor/lib/*.jar\"]").items()) {
    const auto path = absolutePathIn(item);
    if (path && path->string().find(':') != std::string::npos)
      item.error("Java cannot load a jar whose path has a colon", "give each path as an entry of the list");
    if (path) options.classpath.push_back(*path);
  }
  for (const Field& item : section["allowed_classes"].items()) {
    const auto name = item.text().value_or("");
    if (!isAlphanumericOr(name, "._$*") || name.find_first_not_of('*') == std::string::npos) {
      item.error(fmt::format("{} is not a class or package name", inQuotes(name)),
                 "write com.example.Order, com.example.* for a package, or com.example.** to include its "
                 "subpackages");
    }
    options.allowedClasses.push_back(name);
  }
}

// The `jndi` profile becomes that of the provider whose context factory it names, if there is one.
void readDirectory(Section& section, LinkOptions& options) {
  const bool isRequired = options.profile.name == providerProfiles().back().name;
  if (options.profile.inLibertyContainer || (!isRequired && !section["jndi"] && !section["factory"])) return;
  options.jndiName = section.required("factory", "jms/Bridge").text().value_or("");
  const Field jndi = section.required(
      "jndi", fmt::format("{{{}: CLASS, java.naming.provider.url: URL}}", contextFactoryKey));
  options.jndi = readNamedValues(jndi, options.secrets);
  const auto context = std::ranges::find(options.jndi, contextFactoryKey, &NamedValues::value_type::first);
  if (context == options.jndi.end()) {
    if (jndi) jndi.error("`jndi` names no context factory", fmt::format("add `{}`", contextFactoryKey));
    return;
  }
  for (const ProviderProfile& known : providerProfiles()) {
    if (isRequired && !known.contextFactories.empty() && context->second.starts_with(known.contextFactories))
      options.profile = known;
  }
}

void readSigns(Section& section, Dialect& dialect) {
  if (!dialect.oneLevel.empty()) return;
  const auto signIn = [](const Field& field) {
    std::string sign = field.text().value_or("");
    if (field && (sign.size() != 1 || std::ispunct(static_cast<unsigned char>(sign.front())) == 0)) {
      field.error(fmt::format("`{}` cannot be {}", field.key(), inQuotes(sign)),
                  "give one punctuation character, in quotes, as in \".\"");
    }
    return sign;
  };
  if (const std::string sign = signIn(section["separator"]); !sign.empty()) dialect.separator = sign.front();
  dialect.oneLevel = signIn(section["wildcard_one"]);
  dialect.anyLevels = signIn(section["wildcard_many"]);
  if (dialect.oneLevel.empty() != dialect.anyLevels.empty()) {
    section[dialect.oneLevel.empty() ? "wildcard_many" : "wildcard_one"].error(
        "only one of the provider's two wildcards is named", "give both `wildcard_one` and `wildcard_many`");
  }
}

std::string urlOfFile(const Field& field) {
  std::string text = field.text().value_or("");
  if (text.find("://") != std::string::npos) return text;
  if (!field.readableFile()) return "";
  return "file://" + boost::urls::encode(absolutePathIn(field).value_or("").string(),
                                         boost::urls::pchars + boost::urls::grammar::lut_chars('/'));
}

// Returns why the link cannot hold a durable subscription, if it cannot.
Obstacle readProfileKeys(Section& section, const LinkConfig& link, LinkOptions& options) {
  using Need = ProfileKey::Need;
  Obstacle subscribing;
  bool saysWhere = !options.jndiName.empty();
  for (const ProfileKey& key : options.profile.keys) {
    const std::string name(key.key);
    const bool isNeeded = options.jndiName.empty() && key.need == Need::withHosts && hasHosts(link);
    const Field field = isNeeded ? section.required(name, std::string(key.example)) : section[name];
    if (!field && key.need == Need::toSubscribe && options.jndiName.empty()) {
      subscribing = {fmt::format("a durable subscription needs `{}`", name),
                     fmt::format("add the key to the link, as in `{}: {}`", name, key.example)};
    }
    if (!field) continue;
    options.factoryProperties.emplace_back(key.property,
                                           key.replacesHosts ? urlOfFile(field) : providerNameIn(field));
    if (const std::string& value = options.factoryProperties.back().second;
        key.replacesHosts && value.find('@') != std::string::npos)
      options.secrets.push_back(value);
    if (key.replacesHosts && hasHosts(link))
      field.error(fmt::format("both `url` and `{}` say where to connect", name),
                  "write the URL as jms:// or jmss:// alone");
    saysWhere = saysWhere || key.replacesHosts;
  }
  if (!saysWhere && !hasHosts(link))
    section["url"].error("the URL names no host", "write it as in jms://host:port");
  if (saysWhere && link.tls) {
    section["url"].warning(
        "the link's certificates are used only if the JNDI connection factory or the channel table asks for "
        "TLS",
        "make sure that TLS is turned on there");
  }
  return subscribing;
}

// IBM's client takes these mistakes, and fails only when it connects.
void checkChannel(Section& section, const LinkConfig& link) {
  for (const char* key : {"channel", "queue_manager"}) {
    const Field field = section[key];
    if (const std::string name = field.text().value_or(""); !isAlphanumericOr(trimmed(name), "./_%*"))
      field.error(fmt::format("{} is not a valid MQ name", inQuotes(name)),
                  "use letters, digits and . / _ %");
  }
  const Field cipher = section["cipher"];
  const std::string suite = cipher.text().value_or("*");
  if (cipher && !link.tls) {
    cipher.error("`cipher` is set, but jms:// is plain text", "write jmss://, or remove `cipher`");
  } else if (!suite.starts_with('*') && !suite.starts_with("TLS_") && !suite.starts_with("SSL_")) {
    cipher.warning(fmt::format("{} is not Java's name of a cipher suite", inQuotes(suite)),
                   "give the suite that matches the channel's SSLCIPH, or remove `cipher` to allow any suite "
                   "of TLS 1.2 or later");
  }
}

void readDescriptor(Section& section, DescriptorOptions& descriptor) {
  descriptor.reads = section["mqmd_read"].flag().value_or(false);
  descriptor.writes = section["mqmd_write"].flag().value_or(false);
  const auto context = section["mqmd_context"].choice({"default", "identity", "all"});
  if (context == "identity") descriptor.context = DescriptorContext::identity;
  if (context == "all") descriptor.context = DescriptorContext::all;
  Section fields(section["mqmd"]);
  for (const std::string& name : descriptorFieldNames()) {
    const Field field = fields[name];
    auto value = field.text();
    if (!value) continue;
    const DescriptorField& known = *descriptorFieldNamed(name);
    if (known.type == ValueType::bytes) value = fromHex(*value);
    if (!value) {
      field.error(fmt::format("the MQMD field {} takes bytes", name),
                  "write the value in hex, with two digits for each byte");
    } else if (const std::string fault = descriptorFault(known, *value); !fault.empty()) {
      field.error(fault, "correct the value");
    } else if (known.context > descriptor.context) {
      field.error(fmt::format("MQ would ignore {}, which is part of a message's context", name),
                  fmt::format("add `mqmd_context: {}`, and give the user the authority to set that context",
                              known.context == DescriptorContext::all ? "all" : "identity"));
    } else {
      descriptor.fixed.emplace_back(std::string(descriptorPrefix) + name, *value);
    }
  }
  fields.finish();
}

// Plain text at a TLS port, or the reverse, fails with no sign of the cause.
void warnOfOtherPort(const Field& url, const LinkConfig& link, const ProviderProfile& profile) {
  const auto other = link.tls ? profile.port : profile.tlsPort;
  if (profile.port == profile.tlsPort || std::ranges::count(link.endpoints, other, &Endpoint::port) == 0)
    return;
  url.warning(
      fmt::format("{} is usually the provider's port {} TLS", other, link.tls ? "without" : "for"),
      link.tls
          ? fmt::format("unless your provider has TLS on this port, use its TLS port, which is usually {}",
                        profile.tlsPort)
          : "if your provider has TLS on this port, write jmss://");
}

void checkConnection(Section& section, LinkConfig& link, const LinkOptions& options) {
  const Field url = section["url"];
  if (link.tls && link.endpoints.front().scheme == "jms")
    url.error("`tls` is set, but jms:// is plain text", "write jmss://, or remove `tls`");
  if (link.endpoints.front().path.size() > 1)
    url.error("a JMS URL has no path", "remove the path; mappings name the topics and queues");
  if (link.proxy) section["proxy"].error("a JMS client cannot use the link's proxy", "remove `proxy`");
  if (link.tls && !link.tls->alpn.empty())
    section["tls"].error("a JMS client cannot use `alpn`", "remove `alpn`");
  if (!options.jndiName.empty() && hasHosts(link))
    url.error("the URL names a host, but the JNDI connection factory decides where to connect",
              "write the URL as jms:// or jmss:// alone");
  warnOfOtherPort(url, link, options.profile);
  for (Endpoint& endpoint : link.endpoints) {
    if (endpoint.port == 0) endpoint.port = link.tls ? options.profile.tlsPort : options.profile.port;
    if (!isAlphanumericOr(endpoint.host, ".-_:%"))
      url.error(fmt::format("{} is not a valid host name", inQuotes(endpoint.host)),
                "write each server as host or host:port, with commas between servers");
  }
  const auto isPassword = [](const auto& property) { return lowerCase(property.first) == "password"; };
  if (options.profile.inLibertyContainer && std::ranges::any_of(options.factoryProperties, isPassword))
    section["options"].error("Liberty's options are written to a file, so they cannot hold a password",
                             "use the link's own `username` and `password`");
  // Liberty would take it for the name of a variable.
  const auto hasVariable = [](const auto& property) {
    return property.second.find("${") != std::string::npos;
  };
  if (options.profile.inLibertyContainer && (link.clientId.find("${") != std::string::npos ||
                                             std::ranges::any_of(options.factoryProperties, hasVariable)))
    url.error("Liberty cannot take a client id or an option with ${ in it",
              "remove ${ from `client_id` and `options`");
}

Capabilities capabilitiesOf(const LinkOptions& options, Obstacle subscribing) {
  const Dialect& dialect = options.profile.dialect;
  std::string reserved(dialect.reserved);
  if (dialect.separator != '/') reserved += dialect.separator + dialect.oneLevel + dialect.anyLevels;
  Capabilities capabilities{
      .protocol = "JMS",
      .naming = {.separator = dialect.separator, .reserved = reserved, .hiddenPrefix = dialect.ownTopics},
      .properties = true,
      .addresses = true,
      .typedProperties = true,
      .queues = true,
      .sharing = {"a JMS 1.1 durable subscription allows only one consumer",
                  "read the link with one gateway"},
      .subscribing = std::move(subscribing),
      .bodyKinds = BodyKinds::jms,
      .messageDescriptor = dialect.messageDescriptor,
      .topicSpace = options.topicSpace,
      .addressFault = [dialect](std::string_view topic) { return topicFault(dialect, topic); },
      .queueFault = [dialect](std::string_view queue) { return queueFault(dialect, queue); }};
  if (dialect.oneLevel.empty()) {
    capabilities.wildcards = {"the gateway does not know this provider's wildcards",
                              "set `wildcard_one` and `wildcard_many` on the link, and `separator` if the "
                              "provider does not separate levels with /"};
  }
  if (options.stateQueue.empty()) {
    capabilities.sendingOnce = {
        "after a crash, only a message on a queue can show whether a transaction committed",
        "give the link a `state_queue`"};
  }
  return capabilities;
}

}  // namespace

void configureLink(Section& section, LinkConfig& link) {
  std::vector<std::string> names;
  for (const ProviderProfile& profile : providerProfiles()) names.emplace_back(profile.name);
  const auto name = section.required("profile", "ibm-mq").choice(names);
  if (!name) {
    // Without a profile, nothing can be said of the other keys.
    for (const Field& field : section.all()) section[field.key()];
    return;
  }
  LinkOptions options{*std::ranges::find(providerProfiles(), *name, &ProviderProfile::name)};
  if (link.password) options.secrets.push_back(*link.password);
  readRuntime(section, options);
  readDirectory(section, options);
  Dialect& dialect = options.profile.dialect;
  readSigns(section, dialect);
  Obstacle subscribing = readProfileKeys(section, link, options);
  std::ranges::move(readNamedValues(section["options"], options.secrets),
                    std::back_inserter(options.factoryProperties));
  if (dialect.topicSpaces) {
    const Field space = section["topic_space"];
    options.topicSpace = space ? providerNameIn(space) : std::string(defaultTopicSpace);
  }
  if (dialect.messageDescriptor) {
    checkChannel(section, link);
    readDescriptor(section, options.descriptor);
  }

  const Field stateQueue = section["state_queue"];
  options.stateQueue = stateQueue.text().value_or("");
  if (const std::string fault = queueFault(dialect, options.stateQueue); stateQueue && !fault.empty())
    stateQueue.error(fault, "correct `state_queue`");
  options.keepAlive = section["keep_alive"].seconds(1s, 1h).value_or(options.keepAlive);
  options.maxMessageBytes = section["max_message_size"].size(kibibyte).value_or(unlimited);
  checkConnection(section, link, options);
  link.capabilities = capabilitiesOf(options, std::move(subscribing));
  link.options = std::move(options);
}

}  // namespace topicbridge::jms
