#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "bridge/base/loop.h"
#include "mappings/model/config.h"

namespace topicbridge {

// A byte stream on the loop, with no time limits of its own. Each callback gets the cause of a failure in
// words, or an empty text. No callback runs after the transport is destroyed. A pending callback is kept
// until its buffer is out of use, so it should own that buffer.
class Transport {
 public:
  using Opened = std::function<void(const std::string& failure)>;
  using Moved = std::function<void(const std::string& failure, size_t bytes)>;

  virtual ~Transport() = default;

  virtual void open(Opened done) = 0;
  // While set, a little incoming data does not wake the loop. Clear it before the next read.
  virtual void setQuiet(bool quiet) = 0;
  // The common name in the other end's certificate, if it has shown one that is trusted.
  [[nodiscard]] virtual std::string certifiedName() const { return ""; }
  // At most one read and one write may be pending at a time. The list of pieces need not outlive the call.
  virtual void readSome(std::span<char> buffer, Moved done) = 0;
  virtual void writeGathered(std::span<const std::string_view> pieces, Moved done) = 0;
  void writeSome(std::string_view bytes, Moved done) { writeGathered({&bytes, 1}, std::move(done)); }
};

inline constexpr const char* closedByServer = "the server closed it";

// Makes a TCP transport, with TLS over it if `tls` is set.
std::unique_ptr<Transport> makeSocketTransport(Loop& loop, const Endpoint& endpoint,
                                               const std::optional<TlsConfig>& tls);

// Makes a transport to one of a link's addresses, through its proxy if it has one. TLS ends at the broker.
std::unique_ptr<Transport> makeLinkTransport(Loop& loop, const LinkConfig& link, const Endpoint& endpoint);

// Accepts connections on the loop.
class Listener {
 public:
  // Opening the transport makes its TLS handshake. `peer` is an IP address.
  using Accepted = std::function<void(std::unique_ptr<Transport>, const std::string& peer)>;

  // Throws Problem if it cannot listen there, or cannot use the certificate.
  Listener(Loop& loop, const Endpoint& endpoint, const std::optional<TlsConfig>& tls, Accepted accepted);
  ~Listener();
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  // Uses `tls` for the connections that come from now on. If it throws Problem, nothing has changed.
  void renew(const std::optional<TlsConfig>& tls);
  // Throws Problem if renew() would.
  static void verify(const std::optional<TlsConfig>& tls);

  // The address at which a client on this machine reaches the listener.
  [[nodiscard]] Endpoint address() const;
  // The listener's certificate as PEM, or an empty text without TLS.
  [[nodiscard]] std::string certificate() const;

 private:
  struct Parts;
  void accept();

  std::unique_ptr<Parts> parts_;
};

}  // namespace topicbridge
