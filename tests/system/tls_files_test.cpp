#include "tests/brokers/kafka.h"
#include "tests/system/bus_fixture.h"

namespace topicbridge::test {
namespace {

// The gateway's folder has the shared client certificate in many forms.
class TlsFiles : public BusProcess {
 protected:
  void SetUp() override {
    must(fmt::format("set -e; cp {} ca.crt; cp {} c.crt; cp {} c.key; cp {} other.key", certificates.ca,
                     certificates.clientCert, certificates.clientKey, certificates.serverKey) +
         R"(
      openssl pkey -in c.key -aes256 -passout pass:sesame -out locked.key
      openssl pkey -in c.key -outform DER -out key.der
      openssl x509 -in c.crt -outform DER -out cert.der
      openssl crl2pkcs7 -nocrl -certfile ca.crt -out ca.p7b
      iconv -t UTF-16 ca.crt >wide.crt
      p12() { openssl pkcs12 -export -in c.crt -out "$@"; }
      p12 c.p12 -inkey c.key -certfile ca.crt -passout pass:sesame
      p12 legacy.p12 -inkey c.key -legacy -passout pass:sesame
      p12 open.p12 -inkey c.key -passout pass:
      p12 keyless.p12 -nokeys -passout pass:sesame
      printf '\xfe\xed\xfe\xed\0\0\0\2' >c.jks
      head -c 300 ca.crt >cut.crt
      : >empty)");
  }
  Result check(const std::string& yaml) {
    gateway.folder().write("config.yaml", yaml);
    return gateway.shell("tb check");
  }
  Result checkLink(const std::string& tls) {
    return check("links: {l: {url: 'amqps://localhost', tls: {" + tls + "}}}");
  }

  const Certificates& certificates = Certificates::shared();
};

TEST_F(TlsFiles, CheckRefusesWhatNoConnectionCouldUseWhereverItIsNamed) {
  must("openssl req -x509 -newkey rsa:512 -nodes -subj /CN=weak -keyout weak.key -out weak.crt");
  // The keys, the line at fault, and the words.
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"cert: c.crt,\n key: locked.key", 3, "add `key_password`"},
      {"cert: c.crt,\n key: locked.key,\n key_password: hush-hush", 4, "does not open"},
      {"cert: c.crt,\n key: other.key", 3, "does not match"},
      {"cert: c.crt", 2, "holds no private key"},
      {"cert: c.key,\n key: c.crt", 2, "holds no certificate"},
      {"cert: cert.der,\n key: c.key", 2, "is in DER"},
      {"cert: c.jks", 2, "keytool -importkeystore"},
      {"cert: c.p12", 2, "add `key_password`"},
      {"cert: legacy.p12,\n key_password: hush-hush", 3, "does not open"},
      {"cert: keyless.p12,\n key_password: sesame", 2, "holds no private key"},
      {"cert: c.p12,\n key: c.key", 3, "remove `key`"},
      {"cert: c.crt,\n key: c.p12", 3, "name it as `cert`"},
      {"cert: weak.crt,\n key: weak.key", 2, "key too small"}};
  for (const char* place :
       {"links: {l: {url: 'mqtts://h', tls: {\n @}}}", "links: {l: {url: 'wss://h', tls: {\n @}}}",
        "links: {l: {url: 'kafkas://h', tls: {\n @}}}", "links: {l: {url: 'amqps://h', tls: {\n @}}}",
        "admin: {tls: {\n @}}", "bus: {listen: 5671, tls: {\n @}}"}) {
    for (const auto& [keys, line, words] : cases) {
      std::string yaml = place;
      const Result result = check(yaml.replace(yaml.find('@'), 1, keys));
      EXPECT_EQ(result.status, 1) << yaml;
      EXPECT_THAT(result.err, AllOf(HasSubstr(fmt::format("config.yaml:{}:", line)), HasSubstr(words),
                                    HasSubstr(": 1 error."), Not(HasSubstr("hush-hush"))))
          << yaml;
    }
  }
  for (const auto& [file, words] : {std::pair{"empty", "is empty"},
                                    {"c.key", "holds no certificate"},
                                    {"cut.crt", "cut short"},
                                    {"c.jks", "keytool -list -rfc"}}) {
    EXPECT_THAT(checkLink(fmt::format("ca: {}", file)).err, HasSubstr(words));
    EXPECT_THAT(check(fmt::format("bus: {{listen: 5671, tls: {{cert: open.p12, ca: {}}}}}", file)).err,
                HasSubstr(words));
  }
}

TEST_F(TlsFiles, TheCommandThatCheckGivesMendsTheFile) {
  for (const auto& [key, file, more] : {std::tuple{"ca", "cert.der", ""},
                                        {"ca", "ca.p7b", ""},
                                        {"ca", "wide.crt", ""},
                                        {"ca", "legacy.p12", " -passin pass:sesame"},
                                        {"key: c.key, cert", "cert.der", ""},
                                        {"cert: c.crt, key", "key.der", ""}}) {
    const std::string wrong = fmt::format("{}: {}", key, file);
    const std::string report = checkLink(wrong).err;
    const std::string opening = "Fix: run `";
    ASSERT_THAT(report, HasSubstr(opening));
    const std::string rest = report.substr(report.find(opening) + opening.size());
    must("rm -f *.pem; " + rest.substr(0, rest.find('`')) + more);
    EXPECT_EQ(checkLink(wrong + ".pem").err, "") << wrong;
  }
}

TEST_F(TlsFiles, CheckWarnsOfACertificateThatTheOtherEndWillRefuse) {
  must(R"(set -e
    printf '%s\n' '[ca]' default_ca=ca database=index serial=serial new_certs_dir=. default_md=sha256 policy=any \
      '[any]' commonName=supplied >ca.cnf
    : >index
    openssl req -new -key c.key -subj /CN=c -out old.csr
    openssl ca -batch -config ca.cnf -create_serial -selfsign -keyfile c.key -in old.csr -notext -out old.crt \
      -startdate 20200101000000Z -enddate 20200102000000Z
    openssl req -x509 -key c.key -subj /CN=c -addext extendedKeyUsage=serverAuth -out server.crt)");
  for (const auto& [keys, words] : {std::pair{"cert: old.crt, key: c.key", "old.crt expired on 2"},
                                    {"ca: old.crt", "old.crt expired on 2"},
                                    {"cert: server.crt, key: c.key", "usage clientAuth"}}) {
    const Result result = checkLink(keys);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_THAT(result.err, AllOf(HasSubstr("warning"), HasSubstr(words)));
  }
}

TEST_F(TlsFiles, Pkcs12LogsInWithItsIntermediateAuthority) {
  // The far end trusts only the root.
  must(R"(set -e
    issue() { openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=$1 -keyout $1.key -out $1.crt "${@:2}"; }
    issue root
    issue middle -CA root.crt -CAkey root.key
    issue leaf -CA middle.crt -CAkey middle.key
    openssl pkcs12 -export -legacy -in leaf.crt -inkey leaf.key -certfile middle.crt -passout pass:sesame -out leaf.p12)");
  const std::uint16_t port = freePort();
  GatewayProcess far;
  far.configure(
      {}, {},
      fmt::format("bus: {{listen: {}, anonymous: true, tls: {{cert: {}, key: {}, ca: {}/root.crt, "
                  "require_client_cert: true}}}}",
                  port, certificates.serverCert, certificates.serverKey, gateway.folder().path().string()));
  far.start();
  run({fmt::format("l: {{url: 'amqps://localhost:{}', profile: topicbridge, sasl: ANONYMOUS, tls: {{ca: "
                   "ca.crt, cert: leaf.p12, key_password: sesame}}}}",
                   port)},
      {"name: m, from: bus, to: l, topic: t"});
  must("echo x | tb pub t");
  EXPECT_TRUE(far.reaches("received", 1));
}

using KafkaTlsFiles = TlsFiles;

TEST_F(KafkaTlsFiles, Pkcs12LogsInWhateverItsCipher) {
  REQUIRE_KAFKA();
  std::vector<std::string> links;
  std::vector<std::string> mappings;
  const std::string topic = uniqueRoot();
  for (const auto& [name, password] : {std::pair{"c", "sesame"}, {"legacy", "sesame"}, {"open", "''"}}) {
    links.push_back(fmt::format(
        "{0}: {{url: 'kafkas://localhost:{1}', tls: {{ca: ca.crt, cert: {0}.p12, key_password: {2}}}}}", name,
        Kafka::shared().tlsPort(), password));
    mappings.push_back(fmt::format("name: {0}, from: bus, to: {0}, topic: {1}", name, topic));
  }
  run(links, mappings);
  must("echo x | tb pub " + topic);
  EXPECT_TRUE(gateway.reaches("delivered", 3));
}

}  // namespace
}  // namespace topicbridge::test
