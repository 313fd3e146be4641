#include "adapters/net/tls_files.h"

#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge::tls {
namespace {

constexpr size_t maxFileBytes = 16 * mebibyte;

using Bio = std::unique_ptr<BIO, decltype(&BIO_free)>;

// Clears OpenSSL's error queue, which is per thread. An error left there would be blamed on a connection.
struct ErrorQueueGuard {
  ErrorQueueGuard() { ERR_clear_error(); }
  ~ErrorQueueGuard() { ERR_clear_error(); }
  ErrorQueueGuard(const ErrorQueueGuard&) = delete;
  ErrorQueueGuard& operator=(const ErrorQueueGuard&) = delete;
};

std::string shellWord(std::string_view text) {
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

// The contents of the file that `key` names.
struct NamedFile {
  NamedFile(const char* configKey, std::string file) : key(configKey), path(std::move(file)) {
    try {
      bytes = readFile(path, maxFileBytes);
    } catch (const Problem& problem) {
      throw FileProblem(key, problem.what(), problem.fix());
    }
  }

  [[nodiscard]] Bio reader() const {
    return {BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())), &BIO_free};
  }
  // Returns null unless the whole file is such an object, in DER.
  template <typename Object>
  [[nodiscard]] std::shared_ptr<Object> as(Object* (*read)(BIO*, Object**), void (*free)(Object*)) const {
    return {read(reader().get(), nullptr), free};
  }
  [[nodiscard]] bool mentions(std::string_view text) const { return bytes.find(text) != std::string::npos; }
  [[nodiscard]] FileProblem problem(std::string_view fault, std::string fix) const {
    return {key, fmt::format("the TLS `{}` {} {}", key, path, fault), std::move(fix)};
  }
  // `command` reads {0}, which is this file, and writes {1}: the same name with `suffix` added.
  [[nodiscard]] FileProblem conversion(std::string_view form, std::string_view command,
                                       const char* suffix = ".pem", std::string_view use = "") const {
    return problem(fmt::format("is {}", form),
                   fmt::format("run `{}`, and name the new file as {}",
                               fmt::format(fmt::runtime(command), shellWord(path), shellWord(path + suffix)),
                               use.empty() ? fmt::format("`{}`", key) : std::string(use)));
  }

  const char* key;
  std::string path;
  std::string bytes;
};

// Throws if the file is in a form that a command can convert.
void refuseOtherForms(const NamedFile& file) {
  const std::string_view key = file.key;
  if (file.bytes.empty()) throw file.problem("is empty", "copy the file again");
  if (file.bytes.starts_with("\xFE\xED\xFE\xED") || file.bytes.starts_with("\xCE\xCE\xCE\xCE")) {
    constexpr std::string_view form = "a Java keystore";
    if (key == "ca") throw file.conversion(form, "keytool -list -rfc -keystore {0} > {1}");
    throw file.conversion(form,
                          "keytool -importkeystore -srckeystore {0} -destkeystore {1} -deststoretype PKCS12",
                          ".p12", "`cert`, with its `key_password` and no `key`");
  }
  if (file.as(d2i_PKCS12_bio, PKCS12_free)) {
    if (key == "key") throw file.problem("is a PKCS#12 file", "name it as `cert`, and remove `key`");
    throw file.conversion("a PKCS#12 file, not PEM", "openssl pkcs12 -legacy -nokeys -in {0} -out {1}");
  }
  if (isUtf16(file.bytes)) throw file.conversion("in UTF-16", "iconv -f UTF-16 -t UTF-8 {0} > {1}");
  if (key == "key") {
    if (file.as(d2i_PrivateKey_bio, EVP_PKEY_free) || file.as(d2i_PKCS8_bio, X509_SIG_free))
      throw file.conversion("in DER, not PEM", "openssl pkey -inform DER -in {0} -out {1}");
  } else if (file.as(d2i_X509_bio, X509_free)) {
    throw file.conversion("in DER, not PEM", "openssl x509 -inform DER -in {0} -out {1}");
  } else if (file.mentions("BEGIN PKCS7")) {
    throw file.conversion("a PKCS#7 bundle", "openssl pkcs7 -print_certs -in {0} -out {1}");
  } else if (file.as(d2i_PKCS7_bio, PKCS7_free)) {
    throw file.conversion("a PKCS#7 bundle", "openssl pkcs7 -inform DER -print_certs -in {0} -out {1}");
  }
}

int givePassword(char* buffer, int size, int /*writing*/, void* password) {
  return password == nullptr ? -1
                             : static_cast<int>(static_cast<const std::string*>(password)->copy(
                                   buffer, static_cast<size_t>(size)));
}

std::vector<Certificate> certificatesIn(const NamedFile& file) {
  std::vector<Certificate> certificates;
  const Bio reader = file.reader();
  ERR_clear_error();
  while (X509* const certificate = PEM_read_bio_X509_AUX(reader.get(), nullptr, givePassword, nullptr))
    certificates.emplace_back(certificate, X509_free);
  const bool readToEnd = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  if (readToEnd && !certificates.empty()) return certificates;
  refuseOtherForms(file);
  if (!readToEnd) throw file.problem("is damaged or cut short", "copy the file again");
  throw file.problem("holds no certificate",
                     "it must be a PEM file, with a line -----BEGIN CERTIFICATE-----");
}

FileProblem passwordProblem(const NamedFile& file, const std::string& password) {
  if (password.empty()) return file.problem("is encrypted", "add `key_password` to `tls`");
  return {"key_password", fmt::format("`key_password` does not open {}", file.path),
          "give the password that the file was made with"};
}

std::shared_ptr<EVP_PKEY> keyIn(const NamedFile& file, std::string password) {
  if (EVP_PKEY* const key = PEM_read_bio_PrivateKey(file.reader().get(), nullptr, givePassword, &password))
    return {key, EVP_PKEY_free};
  if (file.mentions("ENCRYPTED")) throw passwordProblem(file, password);
  if (file.mentions("OPENSSH PRIVATE KEY"))
    throw file.problem("is an SSH key", "name the PEM key that the certificate was issued for");
  if (file.mentions("PRIVATE KEY-----")) throw file.problem("is damaged or cut short", "copy the file again");
  refuseOtherForms(file);
  throw file.problem("holds no private key", "set `key` to the PEM file of the certificate's private key");
}

// The result has no key if the file cannot be decrypted, or lacks a key or its certificate.
Credentials unpack(const NamedFile& file, const std::string& password) {
  EVP_PKEY* key = nullptr;
  X509* own = nullptr;
  STACK_OF(X509)* others = nullptr;
  if (PKCS12_parse(file.as(d2i_PKCS12_bio, PKCS12_free).get(), password.c_str(), &key, &own, &others) != 1)
    return {};
  Credentials credentials{{Certificate(own, X509_free)}, {key, EVP_PKEY_free}};
  while (X509* const other = sk_X509_shift(others)) credentials.chain.emplace_back(other, X509_free);
  sk_X509_free(others);
  return own == nullptr ? Credentials{} : credentials;
}

// Windows, Java 8 and OpenSSL 1 encrypt with RC2, which OpenSSL 3 has only in its legacy provider. That is
// loaded into a library context of its own, which lasts as long as the process, so connections never see it.
Credentials unpackWithLegacyCiphers(const NamedFile& file, const std::string& password) {
  static OSSL_LIB_CTX* const legacy = [] {
    OSSL_LIB_CTX* const context = OSSL_LIB_CTX_new();
    for (const char* provider : {"default", "legacy"}) OSSL_PROVIDER_load(context, provider);
    return context;
  }();
  const std::shared_ptr<OSSL_LIB_CTX> restored(OSSL_LIB_CTX_set0_default(legacy), OSSL_LIB_CTX_set0_default);
  return unpack(file, password);
}

Credentials credentialsInPkcs12(const NamedFile& file, PKCS12* bundle, const TlsConfig& config) {
  if (config.key != config.cert) {
    throw FileProblem("key",
                      fmt::format("the TLS `cert` {} is a PKCS#12 file, which has its own key", file.path),
                      "remove `key`");
  }
  const std::string& password = config.keyPassword;
  for (const auto attempt : {unpack, unpackWithLegacyCiphers}) {
    if (Credentials credentials = attempt(file, password); credentials.key) return credentials;
  }
  if (PKCS12_verify_mac(bundle, password.c_str(), -1) != 1) throw passwordProblem(file, password);
  throw file.problem("holds no private key with its certificate, or uses a cipher that this OpenSSL lacks",
                     "export it again with its private key, encrypted with AES");
}

}  // namespace

bool isPkcs12(const TlsConfig& config) {
  const ErrorQueueGuard guard;
  return NamedFile("cert", config.cert).as(d2i_PKCS12_bio, PKCS12_free) != nullptr;
}

Credentials readCredentials(const TlsConfig& config) {
  const ErrorQueueGuard guard;
  const NamedFile cert("cert", config.cert);
  if (const auto bundle = cert.as(d2i_PKCS12_bio, PKCS12_free))
    return credentialsInPkcs12(cert, bundle.get(), config);
  Credentials credentials{certificatesIn(cert)};
  const NamedFile key = config.key == config.cert ? cert : NamedFile("key", config.key);
  credentials.key = keyIn(key, config.keyPassword);
  if (X509_check_private_key(credentials.chain.front().get(), credentials.key.get()) != 1) {
    throw key.problem(
        fmt::format("has a key that does not match the first certificate in {}", cert.path),
        "name the key that the certificate was issued for; in a chain, put that certificate first");
  }
  return credentials;
}

std::string credentialsAsPem(const TlsConfig& config) {
  const Credentials credentials = readCredentials(config);
  const Bio memory(BIO_new(BIO_s_mem()), &BIO_free);
  for (const Certificate& certificate : credentials.chain)
    PEM_write_bio_X509(memory.get(), certificate.get());
  PEM_write_bio_PrivateKey(memory.get(), credentials.key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  std::string text(BIO_ctrl_pending(memory.get()), '\0');
  BIO_read(memory.get(), text.data(), static_cast<int>(text.size()));
  return text;
}

std::vector<Certificate> readAuthorities(const TlsConfig& config) {
  const ErrorQueueGuard guard;
  return certificatesIn(NamedFile("ca", config.ca));
}

MemoryFile::MemoryFile(std::string_view contents) : descriptor_(memfd_create("tls", MFD_CLOEXEC)) {
  if (descriptor_ >= 0 && write(descriptor_, contents.data(), contents.size()) == std::ssize(contents))
    return;
  const std::string cause = std::strerror(errno);
  if (descriptor_ >= 0) close(descriptor_);
  throw Problem("cannot keep the TLS key in memory: " + cause, "raise the limits on open files and memory");
}

MemoryFile::~MemoryFile() { close(descriptor_); }

}  // namespace topicbridge::tls
