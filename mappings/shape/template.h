#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "mappings/selector/json_path.h"
#include "mappings/topic/pattern.h"

namespace topicbridge {

// A named wildcard of a pattern that has at most one #.
struct Wildcard {
  enum class Kind : std::uint8_t { fromStart, fromEnd, many };

  // Gives a name to each wildcard of the pattern, in order. Throws Problem.
  static std::vector<Wildcard> of(const Pattern& pattern, const std::vector<std::string>& names);
  // What the wildcard stands for in a topic that matches its pattern.
  [[nodiscard]] std::string_view in(std::string_view topic) const;

  std::string name;
  Kind kind = Kind::fromStart;
  size_t before = 0;  // How many levels of the pattern come before it, and how many after it.
  size_t after = 0;
};

// Text with fields in braces, which a message fills.
class Template {
 public:
  static constexpr size_t maxBytes = 10240;
  static constexpr size_t maxFilledBytes = 65535;

  struct Part {
    enum class Kind : std::uint8_t { text, wildcard, topic, key, property, json };
    Kind kind = Kind::text;
    std::string text;      // The text itself, or the field as it was written, with its braces.
    std::string property;  // Of these three, only the one for the part's kind is set.
    Wildcard wildcard;
    JsonPath path;

    // Whether the field stands for any number of levels of the source topic.
    [[nodiscard]] bool hasLevels() const {
      return kind == Kind::topic || (kind == Kind::wildcard && wildcard.kind == Wildcard::Kind::many);
    }
  };

  Template() = default;
  // Throws Problem.
  Template(std::string_view text, const std::vector<Wildcard>& wildcards);

  [[nodiscard]] const std::string& text() const { return text_; }
  // No two texts follow each other, and none is empty.
  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }
  [[nodiscard]] bool uses(Part::Kind kind) const;
  [[nodiscard]] bool isConstant() const;
  [[nodiscard]] bool isOneField() const { return parts_.size() == 1 && !isConstant(); }
  // The result if each field is one letter. For a constant template, that is its only result.
  [[nodiscard]] std::string sample() const;
  // A pattern that matches every name that the template can give, where `separator` ends a level.
  [[nodiscard]] Pattern outline(char separator) const;

 private:
  void addText(char character);

  std::string text_;
  std::vector<Part> parts_;
};

}  // namespace topicbridge
