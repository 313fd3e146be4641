#pragma once

#include <cstdint>
#include <memory>
#include <string>

struct ssl_st;

namespace topicbridge::faults {

// With `none`, the server answers in plain text, as if it had no TLS.
enum class Certificate : std::uint8_t { good, untrusted, expired, otherHost, none };

// The PEM file of the authority behind all but `untrusted`.
std::string authorityFile();

// The server's end of one TLS connection, for 127.0.0.1. It does no I/O.
class TlsServer {
 public:
  explicit TlsServer(Certificate certificate);

  // Turns what came on the wire into what it says. Returns false once the connection has failed or ended.
  bool decrypt(std::string& bytes);
  void encrypt(const std::string& bytes);
  // Appends what is to go on the wire.
  void collect(std::string& wire);

 private:
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace topicbridge::faults
