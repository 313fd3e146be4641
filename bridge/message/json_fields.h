#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "bridge/message/message.h"
#include "mappings/selector/json_path.h"

namespace topicbridge {

// The fields of one message's JSON body, or of its JMS map or stream. The body is parsed once, when the first
// field is asked for. The message must outlive this.
class JsonFields {
 public:
  static constexpr size_t maxValues = 1'000'000;
  static constexpr size_t maxDepth = 256;

  struct Field {
    enum class Kind : std::uint8_t { null, boolean, number, string, object, array };
    Kind kind = Kind::null;
    std::string_view text;  // A number is exactly as the sender wrote it. Empty for the last two kinds.
  };

  explicit JsonFields(const Message& message);
  ~JsonFields();
  JsonFields(const JsonFields&) = delete;
  JsonFields& operator=(const JsonFields&) = delete;

  // Gives nothing if the body is not JSON, or lacks the field. Of two members with one name, the last counts.
  std::optional<Field> find(const JsonPath& path);

  [[nodiscard]] bool isParsed() const { return index_ != nullptr; }
  // Once the body is parsed: why it has no fields, as in "its body is not JSON". Otherwise empty.
  [[nodiscard]] std::string_view fault() const;
  // The body may well be JSON, but is beyond the limits above.
  [[nodiscard]] bool isOverLimit() const;

 private:
  struct Index;

  const Message& message_;
  std::unique_ptr<Index> index_;
};

// The type in which a property keeps the field. An integer that is too long for 64 bits stays text.
ValueType typeOf(const JsonFields::Field& field);

}  // namespace topicbridge
