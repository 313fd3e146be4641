#pragma once

#include "bridge/store/record.h"
#include "mappings/model/capabilities.h"

namespace topicbridge {

// A queue entry as its link is to see it.
struct Outgoing {
  // Fills `message`, which then views the stored bytes and `arena`.
  Outgoing(std::string_view messageBytes, Copy copy, const Capabilities& link, Message& message,
           Arena& arena);

  std::uint64_t hash = 0;  // The hash of the body and the address.
  std::string_view path;
  bool marked = false;
  size_t reshapedBytes = 0;  // The size of a map or a stream in the link's form.
  std::string fault;         // If set, why the message cannot be converted.
};

// Sets what decides where a stored message goes: its address, its lane, and its key with its other edits.
void readdress(const Copy& copy, const Capabilities& link, Message& message);

// Makes a dead letter say why it is one.
void showFailure(const Failure& failure, Message& message);

}  // namespace topicbridge
