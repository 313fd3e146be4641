#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "bridge/message/json_fields.h"
#include "mappings/model/capabilities.h"
#include "mappings/shape/shaping.h"

namespace topicbridge {

// Fills a mapping's templates from one message. Each function throws Problem, with the reason for a dead
// letter, if the message lacks a value or has one that could steer the copy elsewhere. Such a value is
// refused and never escaped, since two senders' values might then give one name.
class Shaper {
 public:
  // `topic` is the one that the mapping has matched, and `id` is the message's tb_id.
  Shaper(const Message& message, std::string_view topic, std::string_view id, JsonFields& json)
      : message_(message), topic_(topic), id_(id), json_(json) {}

  // `naming` is that of the link which will spell the topic. Returns the text that came from values.
  std::string fillTopic(const Template& text, const Naming& naming, std::string& topic);
  void fillAddress(const Template& text, const Capabilities& link, std::string& address);
  // Appends what `key`, `set`, `remove` and `retain` change. Each template reads the message as it came.
  void addEdits(const Shaping& shaping, const Naming& naming, std::string& edits);

 private:
  enum class Use : std::uint8_t { text, topic, address };
  struct Target {
    std::string_view key;  // Of the config, for the reason.
    Use use = Use::text;
    const Naming* naming = nullptr;  // Not needed for text.
  };

  // Returns the type of the template's one field, or else text.
  ValueType fill(const Template& text, const Target& target, std::string& filled);
  Property valueOf(const Template::Part& field);
  void addSetting(const Shaping::Setting& setting, const Naming& naming, std::string& edits);

  const Message& message_;
  std::string_view topic_;
  std::string_view id_;
  JsonFields& json_;
  std::string scratch_;
  std::string filled_;
  std::string values_;
};

// For a later hop of a computed topic: why that link cannot take the topic's values as they are, or nothing.
std::string faultOfValues(std::string_view values, std::string_view topic, const Naming& naming);

}  // namespace topicbridge
