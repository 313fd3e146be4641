#pragma once

#include <cstdint>
#include <string>

#include "adapters/mqtt/options.h"

namespace topicbridge::mqtt {

inline constexpr std::uint8_t firstFailureCode = 0x80;
inline constexpr std::uint8_t packetIdInUse = 0x91;

// An MQTT 5 reason code in words.
std::string reasonText(std::uint8_t code);
// Why a CONNACK refused the connection, and what to check.
std::string refusalText(Version version, std::uint8_t code);
std::string disconnectText(std::uint8_t code);
std::string noAnswerText();
// For a connection that ends before its CONNACK.
std::string hungUpText();

// Whether a publication that was refused with this code may succeed later.
bool isTemporary(std::uint8_t code);

}  // namespace topicbridge::mqtt
