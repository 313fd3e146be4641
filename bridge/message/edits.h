#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "bridge/message/message.h"
#include "mappings/selector/headers.h"

// What mappings have changed in one copy of a message. The edits are stored with the copy, so that the
// message is stored once, and so that a copy keeps its shape when its mapping is edited. docs/formats.md has
// their form.
namespace topicbridge {

inline constexpr size_t maxEditBytes = mebibyte;

// Appends edits to those that `edits` has.
class EditWriter {
 public:
  explicit EditWriter(std::string& edits) : edits_(edits) {}

  void removeProperties(std::span<const std::string_view> names);
  // Replaces every property of that name.
  void setProperty(std::string_view name, std::string_view value, ValueType type);
  void setKey(std::string_view key);
  void setRetain(bool retain);
  // The value must have passed requireHeaderValue(). Nothing clears the header.
  void setHeader(Header header, std::optional<std::string_view> value);

 private:
  std::string& edits_;
};

// The message then views `edits`. Throws MalformedBytes.
void applyEdits(std::string_view edits, Message& message);

// As EditWriter::setHeader(). The message then views `value`.
void setHeader(Header header, std::optional<std::string_view> value, Message& message);
// The header as a property, which may view `scratch`. Its value is null if the message lacks the header.
Property headerOf(Header header, const Message& message, std::string& scratch);

}  // namespace topicbridge
