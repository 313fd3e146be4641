#include "adapters/net/tls.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <span>

namespace topicbridge::tls {
namespace {

FileProblem refusalOf(const char* key, const std::string& file, const char* fix) {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return {key,
          fmt::format("OpenSSL refuses the TLS `{}` {}: {}", key, file,
                      reason == nullptr ? "unreadable" : reason),
          fix};
}

// Returns the cause of a failure with its fix, or an empty text.
std::string useFiles(SSL_CTX* context, const TlsConfig& config) {
  try {
    if (!config.ca.empty() && SSL_CTX_load_verify_file(context, config.ca.c_str()) != 1) {
      readAuthorities(config);  // Throws for the causes that it knows.
      throw refusalOf("ca", config.ca, "leave only certificates in the file");
    }
    if (!config.cert.empty()) useCredentials(context, config);
    return "";
  } catch (const Problem& problem) {
    return fmt::format("{}; {}", problem.what(), problem.fix());
  }
}

}  // namespace

Certificate useCredentials(SSL_CTX* context, const TlsConfig& config) {
  const auto [chain, key] = readCredentials(config);
  bool usable = SSL_CTX_use_cert_and_key(context, chain.front().get(), key.get(), nullptr, 1) == 1;
  for (const Certificate& issuer : std::span(chain).subspan(1))
    usable = usable && SSL_CTX_add1_chain_cert(context, issuer.get()) == 1;
  if (!usable)
    throw refusalOf("cert", config.cert,
                    "have the certificate issued again, with a key of 2048 bits or more and SHA-256");
  return chain.front();
}

std::string prepareClient(SSL_CTX* context, const TlsConfig& config) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  if (config.pinned)
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context),
                                X509_V_FLAG_PARTIAL_CHAIN | X509_V_FLAG_NO_CHECK_TIME);
  if (config.ca.empty()) SSL_CTX_set_default_verify_paths(context);
  return useFiles(context, config);
}

std::string prepareServer(SSL_CTX* context, const TlsConfig& config) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  if (std::string failure = useFiles(context, config); !failure.empty()) return failure;
  if (!config.ca.empty()) {
    SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(config.ca.c_str()));
    SSL_CTX_set_verify(
        context, SSL_VERIFY_PEER | (config.requireClientCert ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0), nullptr);
    // Without a session id context, OpenSSL fails each client that tries to resume a session.
    constexpr unsigned char sessions = 1;
    SSL_CTX_set_session_id_context(context, &sessions, 1);
  }
  return "";
}

void setUpClientSession(SSL* session, const std::string& host, const TlsConfig& config) {
  in6_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) != 1 && inet_pton(AF_INET6, host.c_str(), &address) != 1)
    SSL_ctrl(session, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, std::string(host).data());
  if (config.verifyHostname) SSL_set1_host(session, host.c_str());
  std::vector<unsigned char> protocols;
  for (const std::string& name : config.alpn) {
    protocols.push_back(static_cast<unsigned char>(name.size()));
    protocols.insert(protocols.end(), name.begin(), name.end());
  }
  if (!protocols.empty())
    SSL_set_alpn_protos(session, protocols.data(), static_cast<unsigned>(protocols.size()));
}

std::string handshakeFailure(SSL* session, const std::string& error) {
  const long verdict = SSL_get_verify_result(session);
  if (SSL_is_server(session) == 1) {
    return verdict == X509_V_OK ? fmt::format("its TLS handshake failed: {}", error)
                                : fmt::format("its TLS certificate is not trusted: {}; check `tls.ca`",
                                              X509_verify_cert_error_string(verdict));
  }
  if (verdict == X509_V_OK)
    return fmt::format("the TLS handshake failed: {}; check that this port speaks TLS", error);
  const bool wrongName = verdict == X509_V_ERR_HOSTNAME_MISMATCH || verdict == X509_V_ERR_IP_ADDRESS_MISMATCH;
  return fmt::format("the server's TLS certificate is not trusted: {}; {}",
                     X509_verify_cert_error_string(verdict),
                     wrongName ? "use a host name that is in the certificate" : "check `tls.ca`");
}

std::string certifiedName(SSL* session) {
  const X509* const certificate = SSL_get0_peer_certificate(session);
  if (certificate == nullptr || SSL_get_verify_result(session) != X509_V_OK) return "";
  const X509_NAME* const subject = X509_get_subject_name(certificate);
  const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1);
  // With two names, it would be unclear which one the authority has checked.
  if (at < 0 || X509_NAME_get_index_by_NID(subject, NID_commonName, at) >= 0) return "";
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  std::string name(bytes, bytes + std::max(size, 0));
  OPENSSL_free(bytes);
  return name;
}

std::string certificateOf(SSL_CTX* context) {
  const std::unique_ptr<BIO, int (*)(BIO*)> memory(BIO_new(BIO_s_mem()), &BIO_free);
  PEM_write_bio_X509(memory.get(), SSL_CTX_get0_certificate(context));
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

}  // namespace topicbridge::tls
