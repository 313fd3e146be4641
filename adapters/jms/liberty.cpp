#include "adapters/jms/liberty.h"

#include <fmt/format.h>
#include <pugixml.hpp>
#include <unistd.h>

#include <sstream>

#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::jms {
namespace {

// These paths are also in LibertyContainer.java.
const std::filesystem::path clientFolder = "clients/agent";
constexpr const char* application = "agent.ear";

pugi::xml_node addElement(pugi::xml_node parent, const char* name, const NamedValues& attributes = {}) {
  pugi::xml_node element = parent.append_child(name);
  for (const auto& [attribute, value] : attributes) {
    element.remove_attribute(attribute.c_str());
    element.append_attribute(attribute.c_str()) = value.c_str();
  }
  return element;
}

// The agent writes the two stores, and sets the system properties that these variables stand for. It checks
// the host's name itself, since Liberty's own check does not apply to messaging.
void addLibertyTls(pugi::xml_node client) {
  for (const char* store : {"keyStore", "trustStore"}) {
    addElement(client, "keyStore",
               {{"id", store},
                {"type", "PKCS12"},
                {"location", fmt::format("${{javax.net.ssl.{}}}", store)},
                {"password", fmt::format("${{javax.net.ssl.{}Password}}", store)}});
  }
  addElement(client, "ssl",
             {{"id", "defaultSSLConfig"},
              {"keyStoreRef", "keyStore"},
              {"trustStoreRef", "trustStore"},
              {"verifyHostname", "false"}});
}

std::string clientXml(const LinkConfig& link, const NamedValues& factoryProperties,
                      const std::string& clientId) {
  pugi::xml_document document;
  const pugi::xml_node client = document.append_child("client");
  const pugi::xml_node features = addElement(client, "featureManager");
  addElement(features, "feature").text() = "javaeeClient-8.0";
  if (link.tls) {
    addElement(features, "feature").text() = "appSecurityClient-1.0";
    addLibertyTls(client);
  }
  addElement(client, "logging", {{"consoleLogLevel", "WARNING"}, {"maxFileSize", "1"}});
  addElement(client, "application", {{"type", "ear"}, {"name", "agent"}, {"location", application}});
  for (const std::string half : {"source", "sink"}) {
    const pugi::xml_node factory = addElement(client, "jmsConnectionFactory", {{"jndiName", "jms/" + half}});
    // A pool would keep a closed connection open, and with it the subscription's lock.
    addElement(factory, "connectionManager", {{"agedTimeout", "0"}, {"maxPoolSize", "0"}});
    NamedValues properties = factoryProperties;
    properties.emplace_back("clientID", half == "source" ? clientId : "");
    addElement(factory, "properties.wasJms", properties);
  }
  std::ostringstream text;
  document.save(text);
  return text.str();
}

}  // namespace

std::string prepareLibertyClient(const LinkConfig& link, const NamedValues& factoryProperties,
                                 const std::string& clientId, const ScratchFolder& folder,
                                 std::vector<std::string>& environment) {
  const std::filesystem::path& home = optionsOf(link).libertyHome;
  const std::filesystem::path launcher = home / "bin/tools/ws-client.jar";
  if (access(launcher.c_str(), R_OK) != 0) {
    throw Problem(
        fmt::format("there is no readable {}", inQuotes(launcher.string())),
        "`home` must name the `wlp` folder of a Liberty installation that has the feature javaeeClient-8.0");
  }
  for (const auto& [name, value] : factoryProperties) {
    if (name.empty() || !isAlphanumericOr(name, "") ||
        std::isdigit(static_cast<unsigned char>(name.front())) != 0)
      throw Problem(fmt::format("Liberty's connection factory has no property {}", inQuotes(name)),
                    "correct `options`");
  }
  folder.write(clientFolder / "client.xml", clientXml(link, factoryProperties, clientId));
  folder.write(clientFolder / "apps" / application / "META-INF/application.xml",
               "<application xmlns=\"http://xmlns.jcp.org/xml/ns/javaee\" version=\"7\">"
               "<module><java>agent.jar</java></module></application>\n");
  environment.push_back("WLP_USER_DIR=" + folder.path().string());
  // Java 9 and later read this variable. Java 8 ignores it, and would refuse the options.
  folder.write("java9.options", readFile(home / "lib/platform/java/java9.options", mebibyte));
  environment.emplace_back("JDK_JAVA_OPTIONS=@java9.options");
  return launcher.string();
}

}  // namespace topicbridge::jms
