#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bridge/message/carried_fields.h"
#include "bridge/message/message.h"

// IBM MQ's MQRFH2 header, which carries a message's properties in front of its body.
namespace topicbridge::rfh2 {

inline constexpr NativeFields nativeFields{.timestamp = true,
                                           .nullBody = true,
                                           .publishFields = true,
                                           .retain = true,
                                           .binaryProperties = true,
                                           .jmsFields = true};
inline constexpr size_t fixedBytes = 36;
inline constexpr size_t formatBytes = 8;
inline constexpr std::uint32_t bigEndian = 273;  // As an Encoding.

// Builds a big-endian header. `charset` is that of a text body, and must have a CCSID. A map or a stream
// must already be in MQ's XML.
std::string headerFor(const Message& message, std::string_view topic, std::string_view charset);

// Whether the body starts with an RFH2 header, in ASCII or EBCDIC.
bool startsWithHeader(std::string_view body);

struct Contents {
  std::optional<std::string_view> topic;
  std::optional<std::string_view> charset;  // Of a text body, if the header names it.
};

// Moves all the headers at the front of the body into the message, which then also views `arena`. Takes
// either byte order. Throws Problem if one is malformed.
Contents unwrap(Message& message, Arena& arena);

}  // namespace topicbridge::rfh2
