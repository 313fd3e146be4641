#include <fmt/format.h>

#include "tests/brokers/broker.h"
#include "tests/support/process.h"

namespace topicbridge::test {

const Certificates& Certificates::shared() {
  static const TempDir folder;
  static const Certificates certificates = [] {
    const auto file = [](const std::string& name) { return (folder.path() / name).string(); };
    const auto make = [&](const std::string& name, const std::vector<std::string>& more) {
      std::vector<std::string> command{"openssl",
                                       "req",
                                       "-x509",
                                       "-newkey",
                                       "ec",
                                       "-pkeyopt",
                                       "ec_paramgen_curve:P-256",
                                       "-nodes",
                                       "-days",
                                       "2",
                                       "-subj",
                                       "/CN=" + name,
                                       "-keyout",
                                       file(name + ".key"),
                                       "-out",
                                       file(name + ".pem")};
      command.insert(command.end(), more.begin(), more.end());
      mustRun(command);
    };
    make("ca", {});
    make("other", {});
    for (const char* name : {"server", "client"}) {
      make(name, {"-CA", file("ca.pem"), "-CAkey", file("ca.key"), "-addext", "subjectAltName=DNS:localhost",
                  "-addext", "basicConstraints=CA:FALSE"});
    }
    return Certificates{file("ca.pem"),     file("other.pem"),  file("server.pem"),
                        file("server.key"), file("client.pem"), file("client.key")};
  }();
  return certificates;
}

std::string Certificates::linkKeys(const std::string& more) const {
  return fmt::format(", tls: {{ca: {}, cert: {}, key: {}{}}}", ca, clientCert, clientKey, more);
}

}  // namespace topicbridge::test
