#include "adapters/jms/launch.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <openssl/x509.h>
#include <unistd.h>

#include <set>

#include "adapters/jms/agent_jar.h"
#include "adapters/jms/destinations.h"
#include "adapters/jms/liberty.h"
#include "adapters/net/tls_files.h"
#include "mappings/text/glob.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

// Loading a client's classes takes this long on a busy machine.
constexpr auto leastConnectTimeout = 30s;

// The heap starts small, and grows only for large messages.
constexpr auto javaDefaults = std::to_array<std::string_view>(
    {"-Xms32m", "-Xmx1g", "-Xss512k", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
     "-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData", "-Djava.awt.headless=true", "-Djava.io.tmpdir=."});
// The agent gets no other variable of the gateway's, since those may hold secrets.
constexpr auto inheritedVariables =
    std::to_array<const char*>({"PATH", "HOME", "TZ", "JAVA_HOME", "LD_LIBRARY_PATH", "MQS_KEYSTORE_CONF"});

bool isProgram(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::string findJava(const std::string& java) {
  std::vector<fs::path> candidates{java, fs::path(java) / "bin/java"};
  if (java.find('/') == std::string::npos) {
    candidates.clear();
    const std::string path = processEnvironment("PATH").value_or("/usr/bin");
    for (const std::string_view folder : split(path, ':')) candidates.push_back(fs::path(folder) / java);
    if (const auto home = processEnvironment("JAVA_HOME"))
      candidates.push_back(fs::path(*home) / "bin" / java);
  }
  const auto found = std::ranges::find_if(candidates, isProgram);
  if (found != candidates.end()) return fs::absolute(*found).string();
  throw Problem(fmt::format("a JMS link needs Java, and there is no program {}", inQuotes(java)),
                "install Java 8 or later, such as Debian's default-jre-headless, or set `java` to the path "
                "of the program");
}

// A folder stands for itself and its jars, so that it may hold jars or classes.
void addJars(const fs::path& entry, const ProviderProfile& profile, std::vector<std::string>& classpath) {
  std::error_code ignored;
  const bool isFolder = fs::is_directory(entry, ignored);
  const Glob glob(isFolder ? "*.jar" : entry.filename().string(), {});
  std::set<std::string> found;
  if (isFolder) found.insert(entry.string());
  for (fs::directory_iterator at(isFolder ? entry : entry.parent_path(), ignored), end; at != end;
       at.increment(ignored)) {
    if (glob.matches(at->path().filename().string()) && access(at->path().c_str(), R_OK) == 0)
      found.insert(at->path().string());
  }
  if (found.empty()) {
    throw Problem(fmt::format("there is no readable jar {}", inQuotes(entry.string())),
                  fmt::format("`classpath` must name {}", profile.jars));
  }
  classpath.insert(classpath.end(), found.begin(), found.end());
}

class Placeholders {
 public:
  Placeholders(const LinkConfig& link, const LaunchRequest& request)
      : link_(link), options_(optionsOf(link)), request_(request) {
    const ProviderProfile& profile = options_.profile;
    for (const Endpoint& endpoint : link.endpoints) {
      const std::string whole = endpoint.hostAndPort();
      if (endpoint.host.empty()) continue;
      // MQ writes a port in brackets, so an IPv6 address needs none.
      const std::string host =
          profile.host.ends_with(')') ? endpoint.host : whole.substr(0, whole.rfind(':'));
      eachHost.push_back(fill(link.tls ? profile.tlsHost : profile.host, host, endpoint.port.value_or(0)));
    }
    hosts_ = fmt::to_string(fmt::join(eachHost, ","));
  }

  std::vector<std::string> eachHost;

  [[nodiscard]] NamedValues valuesOf(const std::vector<FactoryProperty>& properties) const {
    using When = FactoryProperty::When;
    NamedValues values;
    for (const auto& [name, value, when] : properties) {
      const bool applies = when == When::always || (when == When::withHosts && !hosts_.empty()) ||
                           (when == When::withTls && !hosts_.empty() && link_.tls) ||
                           (when == When::afterOutOfMemory && request_.afterOutOfMemory);
      if (applies) values.emplace_back(name, fill(value, "", 0));
    }
    return values;
  }

 private:
  [[nodiscard]] std::string fill(std::string_view form, const std::string& host, unsigned port) const {
    const auto seconds = options_.keepAlive.count();
    return fmt::format(fmt::runtime(form), fmt::arg("host", host), fmt::arg("port", port),
                       fmt::arg("hosts", hosts_), fmt::arg("keep_alive_ms", seconds * 1000),
                       fmt::arg("twice_keep_alive_ms", seconds * 2000));
  }

  const LinkConfig& link_;
  const LinkOptions& options_;
  const LaunchRequest& request_;
  std::string hosts_;
};

template <typename Object, typename Encode>
std::string derOf(const Object* object, Encode encode) {
  std::string der(static_cast<size_t>(std::max(0, encode(object, nullptr))), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  encode(object, &end);
  return der;
}

void addTls(const TlsConfig& config, const ProviderProfile& profile, NamedValues& settings) {
  settings.emplace_back("tls", "");
  if (config.verifyHostname) settings.emplace_back("verify host", "");
  if (profile.needsKeyStores) settings.emplace_back("key stores", "");
  if (!profile.logsBareHandshakes) settings.emplace_back("try handshake", "");
  if (!profile.socketFactoryProperty.empty())
    settings.emplace_back("socket factory", profile.socketFactoryProperty);
  for (const tls::Certificate& authority :
       config.ca.empty() ? std::vector<tls::Certificate>() : tls::readAuthorities(config))
    settings.emplace_back("authority", derOf(authority.get(), i2d_X509));
  if (config.cert.empty()) return;
  const tls::Credentials credentials = tls::readCredentials(config);
  for (const tls::Certificate& certificate : credentials.chain)
    settings.emplace_back("certificate", derOf(certificate.get(), i2d_X509));
  const std::unique_ptr<PKCS8_PRIV_KEY_INFO, void (*)(PKCS8_PRIV_KEY_INFO*)> key(
      EVP_PKEY2PKCS8(credentials.key.get()), PKCS8_PRIV_KEY_INFO_free);
  settings.emplace_back("key", derOf(key.get(), i2d_PKCS8_PRIV_KEY_INFO));
}

NamedValues settingsOf(const LinkConfig& link, const LaunchRequest& request,
                       const NamedValues& profileProperties) {
  const LinkOptions& options = optionsOf(link);
  const ProviderProfile& profile = options.profile;
  const auto callTimeout = callTimeoutOf(options);
  NamedValues settings{
      {"call seconds", std::to_string(callTimeout.count())},
      {"connect seconds", std::to_string(std::max(callTimeout, leastConnectTimeout).count())},
      {"state queue", forWriting({profile}, queueAt(options, options.stateQueue).text, false)},
      {"state owner", request.stateOwner}};
  if (request.onlyChecks) settings.emplace_back("check", "");
  if (link.username)
    settings.insert(settings.end(), {{"user", *link.username}, {"password", link.password.value_or("")}});
  for (const Endpoint& endpoint : link.endpoints) {
    if (!endpoint.host.empty())
      settings.insert(settings.end(),
                      {{"host", endpoint.host}, {"port", std::to_string(endpoint.port.value_or(0))}});
  }
  if (link.tls) addTls(*link.tls, profile, settings);
  if (!profile.dialect.topicNameGetter.empty())
    settings.emplace_back("topic name getter", profile.dialect.topicNameGetter);
  for (const std::string& name : options.allowedClasses) settings.emplace_back("allowed class", name);
  for (const std::string_view name : profile.factoryClasses) settings.emplace_back("class", name);
  for (const std::string_view name : profile.factoryCalls) settings.emplace_back("call", name);
  if (!profile.queueClass.empty()) {
    settings.emplace_back("queue class", profile.queueClass);
    settings.emplace_back("topic class", profile.topicClass);
  }
  if (!options.jndiName.empty()) settings.emplace_back("lookup", options.jndiName);
  for (const auto& [name, value] : options.jndi) settings.emplace_back("jndi " + name, value);
  for (const auto& [name, value] : profileProperties) settings.emplace_back("set " + name, value);
  for (const auto& [name, value] : options.factoryProperties) settings.emplace_back("option " + name, value);
  return settings;
}

// Java refuses to start with two collectors.
bool choosesCollector(const std::string& option) {
  return option.starts_with("-XX:+Use") && option.ends_with("GC");
}

}  // namespace

std::chrono::seconds callTimeoutOf(const LinkOptions& options) { return 2 * options.keepAlive; }

Launch prepareLaunch(const LinkConfig& link, const LaunchRequest& request, const ScratchFolder& folder) {
  const LinkOptions& options = optionsOf(link);
  const Placeholders placeholders(link, request);
  NamedValues properties = placeholders.valuesOf(options.profile.properties);
  NamedValues settings = settingsOf(link, request, properties);
  for (const std::string& host : placeholders.eachHost) {
    if (!options.profile.hostProperty.empty())
      settings.insert(settings.end(),
                      {{"host property", std::string(options.profile.hostProperty)}, {"host value", host}});
  }

  Launch launch{{{findJava(options.java)}, {"LC_ALL=C.UTF-8"}, folder.path()}, frameOf(Command::start, 0)};
  for (const char* name : inheritedVariables) {
    if (const auto value = processEnvironment(name))
      launch.program.environment.push_back(fmt::format("{}={}", name, *value));
  }
  std::vector<std::string> classpath{"agent.jar"};
  for (const fs::path& entry : options.classpath) addJars(entry, options.profile, classpath);
  folder.write(classpath.front(), agentJar());
  if (options.profile.inLibertyContainer) {
    properties.insert(properties.end(), options.factoryProperties.begin(), options.factoryProperties.end());
    classpath.push_back(
        prepareLibertyClient(link, properties, request.clientId, folder, launch.program.environment));
    settings.emplace_back("container", classpath.back());
  }

  std::vector<std::string>& command = launch.program.command;
  command.insert(command.end(), javaDefaults.begin(), javaDefaults.end());
  if (std::ranges::any_of(options.javaOptions, choosesCollector)) std::erase_if(command, choosesCollector);
  for (const auto& [name, value] : placeholders.valuesOf(options.profile.systemProperties))
    command.push_back(fmt::format("-D{}={}", name, value));
  command.insert(command.end(), options.javaOptions.begin(), options.javaOptions.end());
  // The last word tells the agents apart in a list of processes.
  command.insert(command.end(),
                 {"-cp", fmt::to_string(fmt::join(classpath, ":")), "topicbridge.agent.Agent", link.name});

  putNumber(launch.startFrame, settings.size());
  for (const auto& [name, value] : settings) {
    putText(launch.startFrame, name);
    putText(launch.startFrame, value);
  }
  return launch;
}

}  // namespace topicbridge::jms
