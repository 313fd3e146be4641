#include "tests/faults/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <map>

#include "tests/support/process.h"

namespace topicbridge::faults {
namespace {

template <typename Type>
using Owned = std::unique_ptr<Type, void (*)(Type*)>;

constexpr long secondsPerDay = 86'400;
// Longer than any jump of the clock.
constexpr long daysValid = 1000;

struct Identity {
  Owned<EVP_PKEY> key{EVP_EC_gen("P-256"), &EVP_PKEY_free};
  Owned<X509> certificate{X509_new(), &X509_free};

  // Without an issuer, it is an authority.
  Identity(const char* name, const Identity* issuer, const char* host = nullptr, long daysLeft = daysValid) {
    X509* const made = certificate.get();
    X509_set_version(made, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
    X509_gmtime_adj(X509_getm_notBefore(made), -daysValid * secondsPerDay);
    X509_gmtime_adj(X509_getm_notAfter(made), daysLeft * secondsPerDay);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>(name), -1, -1, 0);
    const Identity& signer = issuer != nullptr ? *issuer : *this;
    X509_set_issuer_name(made, X509_get_subject_name(signer.certificate.get()));
    X509_set_pubkey(made, key.get());
    const Owned<X509_EXTENSION> extension(
        issuer != nullptr ? X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, host)
                          : X509V3_EXT_conf_nid(nullptr, nullptr, NID_basic_constraints, "CA:TRUE"),
        &X509_EXTENSION_free);
    X509_add_ext(made, extension.get(), -1);
    if (X509_sign(made, signer.key.get(), EVP_sha256()) == 0)
      throw std::runtime_error("cannot sign a certificate");
  }
};

struct Authority {
  test::TempDir folder;
  std::map<Certificate, Owned<SSL_CTX>> contexts;

  Authority() {
    constexpr const char* ownHost = "IP:127.0.0.1,DNS:localhost";
    const Identity trusted("trusted", nullptr);
    const Identity stranger("stranger", nullptr);
    add(Certificate::good, Identity("good", &trusted, ownHost));
    add(Certificate::untrusted, Identity("untrusted", &stranger, ownHost));
    add(Certificate::expired, Identity("expired", &trusted, ownHost, -1));
    add(Certificate::otherHost, Identity("other", &trusted, "DNS:other.invalid"));
    const Owned<BIO> file(BIO_new_file((folder.path() / "ca.pem").c_str(), "w"), &BIO_free_all);
    PEM_write_bio_X509(file.get(), trusted.certificate.get());
  }

  void add(Certificate kind, const Identity& identity) {
    Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), &SSL_CTX_free);
    SSL_CTX_use_certificate(context.get(), identity.certificate.get());
    SSL_CTX_use_PrivateKey(context.get(), identity.key.get());
    contexts.emplace(kind, std::move(context));
  }

  static const Authority& shared() {
    static const Authority authority;
    return authority;
  }
};

}  // namespace

std::string authorityFile() { return Authority::shared().folder.path() / "ca.pem"; }

TlsServer::TlsServer(Certificate certificate)
    : ssl_(SSL_new(Authority::shared().contexts.at(certificate).get()), &SSL_free) {
  SSL_set_bio(ssl_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_accept_state(ssl_.get());
}

bool TlsServer::decrypt(std::string& bytes) {
  BIO_write(SSL_get_rbio(ssl_.get()), bytes.data(), static_cast<int>(bytes.size()));
  bytes.clear();
  ERR_clear_error();
  std::array<char, 16384> piece{};
  for (;;) {
    const int count = SSL_read(ssl_.get(), piece.data(), piece.size());
    if (count <= 0) return SSL_get_error(ssl_.get(), count) == SSL_ERROR_WANT_READ;
    bytes.append(piece.data(), count);
  }
}

void TlsServer::encrypt(const std::string& bytes) {
  if (!bytes.empty()) SSL_write(ssl_.get(), bytes.data(), static_cast<int>(bytes.size()));
}

void TlsServer::collect(std::string& wire) {
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(SSL_get_wbio(ssl_.get()), &bytes);
  if (size > 0) wire.append(bytes, size);
  static_cast<void>(BIO_reset(SSL_get_wbio(ssl_.get())));
}

}  // namespace topicbridge::faults
