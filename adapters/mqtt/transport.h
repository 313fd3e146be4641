#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "bridge/loop.h"
#include "mappings/config.h"

namespace topicbridge::mqtt {

// A TCP or TLS byte stream on the loop. Each callback gets the cause of a failure in words, or an empty text.
// After destruction no callback runs.
class Transport {
 public:
  using Done = std::function<void(const std::string& failure)>;

  explicit Transport(Loop& loop);
  ~Transport();
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;

  // Has no time limit of its own.
  void open(const Endpoint& endpoint, const std::optional<TlsConfig>& tls, Done done);

 private:
  struct Stream;
  std::shared_ptr<Stream> stream_;
};

}  // namespace topicbridge::mqtt
