#pragma once

#include <algorithm>
#include <string_view>

#include "adapters/jms/profile.h"
#include "bridge/message/carried_fields.h"
#include "bridge/message/formats/jms.h"

// What the encoder and the decoder agree on, beyond the frames.
namespace topicbridge::jms {

// `send` replaces the timestamp, so the original is carried as a property.
inline constexpr NativeFields sentFields{
    .nullBody = true, .publishFields = true, .binaryProperties = true, .jmsFields = true};
inline constexpr std::string_view descriptorCcsidProperty = "JMS_IBM_MQMD_CodedCharSetId";

inline constexpr std::uint8_t defaultPriority = 4;
// IBM's providers read what follows "ID:" in a correlation id as hex. Any other such id gets the second
// prefix.
inline constexpr std::string_view idPrefix = "ID:";
inline constexpr std::string_view foreignIdPrefix = "tb:";

inline bool isProvidersOwn(const Dialect& dialect, std::string_view property) {
  return std::ranges::any_of(dialect.ownProperties,
                             [&](std::string_view start) { return property.starts_with(start); });
}

}  // namespace topicbridge::jms
