#pragma once

#include <string>
#include <string_view>

namespace topicbridge::http {

std::string toBase64(std::string_view bytes);
// Throws std::invalid_argument.
std::string fromBase64(std::string_view text);

}  // namespace topicbridge::http
