#pragma once

#include <memory>
#include <optional>
#include <string>

#include "bridge/message/marker.h"
#include "mappings/model/config.h"

namespace topicbridge {

// A message as a route's format and character set read it. It views the message that it was made from.
class Incoming {
 public:
  // `knownPath` is as for Marker::of(). If `linkHasQueues`, a header cannot make the reply-to temporary.
  Incoming(const Message& wire, const Form& form, std::optional<std::string_view> knownPath,
           bool linkHasQueues = true);

  // If the message cannot be read in that form, message() returns it as it came, and fault() says why.
  [[nodiscard]] const Message& message() const { return read_ ? read_->message : wire_; }
  [[nodiscard]] const std::string& fault() const { return fault_; }

  Marker marker;
  // The marker is not among the properties, but in a header that another gateway may have passed on unread.
  bool markerIsInside = false;

 private:
  struct Read {
    Message message;
    Arena arena;
  };
  void read(const Form& form, bool hasHeader);

  const Message& wire_;
  std::unique_ptr<Read> read_;
  std::unique_ptr<Read> unread_;  // Keeps the marker's text alive if the message stays as it came.
  std::string fault_;
};

}  // namespace topicbridge
