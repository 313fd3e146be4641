#include "mappings/read/tls_reader.h"

namespace topicbridge {
namespace {

void readCredentials(Section& section, const Field& cert, TlsConfig& tls) {
  const Field key = section["key"];
  if (key && !cert) key.error("`key` has no `cert`", "add the certificate that belongs to the key");
  tls.cert = cert.readableFile().value_or("");
  tls.key = key ? key.readableFile().value_or("") : tls.cert;
  tls.keyPassword = section["key_password"].secret().value_or("");
}

void readClientKeys(Section& section, TlsConfig& tls) {
  tls.ca = section["ca"].readableFile().value_or("");
  readCredentials(section, section["cert"], tls);

  const Field verify = section["verify_hostname"];
  tls.verifyHostname = verify.flag().value_or(true);
  if (!tls.verifyHostname) {
    verify.warning(
        "without the host-name check, any holder of a certificate from the same authority can pose "
        "as the broker",
        "remove `verify_hostname`, and use a name that is in the broker's certificate");
  }
  for (const Field& item : section["alpn"].items()) {
    const auto protocol = item.text();
    if (!protocol) continue;
    if (protocol->empty() || protocol->size() > UINT8_MAX) {
      item.error("an ALPN name must have 1 to 255 bytes", "write it as in x-amzn-mqtt-ca");
    }
    tls.alpn.push_back(*protocol);
  }
}

void readServerKeys(Section& section, TlsConfig& tls) {
  readCredentials(section, section.required("cert", "gateway.pem"), tls);
}

void readListenerKeys(Section& section, TlsConfig& tls) {
  readServerKeys(section, tls);
  const Field ca = section["ca"];
  const Field required = section["require_client_cert"];
  tls.ca = ca.readableFile().value_or("");
  tls.requireClientCert = required.flag().value_or(false);
  if (tls.requireClientCert && !ca)
    required.error("there is no certificate authority with which to verify a client's certificate",
                   "add `ca`");
}

std::optional<TlsConfig> readTls(const Field& field, void (*readKeys)(Section&, TlsConfig&), TlsReview review,
                                 bool forServer) {
  if (!field) return std::nullopt;
  const size_t errorsBefore = field.diagnostics().errors();
  Section section(field);
  TlsConfig tls;
  readKeys(section, tls);
  section.finish();
  // After an error, a file or the password may be missing from `tls`, and the findings would mislead.
  if (review == nullptr || field.diagnostics().errors() > errorsBefore) return tls;
  for (const auto& [key, cause, fix, isError] : review(tls, forServer))
    isError ? section[key].error(cause, fix) : section[key].warning(cause, fix);
  return tls;
}

}  // namespace

std::optional<TlsConfig> readLinkTls(const Field& field, TlsReview review) {
  if (field.isScalar()) return field.flag().value_or(false) ? std::optional(TlsConfig{}) : std::nullopt;
  return readTls(field, readClientKeys, review, false);
}

std::optional<TlsConfig> readAdminTls(const Field& field, TlsReview review) {
  return readTls(field, readServerKeys, review, true);
}

std::optional<TlsConfig> readListenerTls(const Field& field, TlsReview review) {
  return readTls(field, readListenerKeys, review, true);
}

}  // namespace topicbridge
