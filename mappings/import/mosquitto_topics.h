#pragma once

#include <string>
#include <vector>

#include "mappings/import/draft.h"
#include "mappings/import/mosquitto_file.h"

// What the `topic` lines of one connection do.
namespace topicbridge::importing {

// One direction of a line.
struct Rule {
  Position at;
  Pattern source;
  Pattern target;
  bool renames = false;  // The line has a prefix.
  bool isBare = false;   // For the topic `a` alone, which a/# matches but the prefix a/ does not begin.
  std::vector<const Rule*> yieldsTo;
};

class Topics {
 public:
  Topics(const Block& connection, Diagnostics& diagnostics);
  Topics(Topics&&) = default;
  Topics& operator=(Topics&&) = default;

  [[nodiscard]] bool reads() const { return !in_.empty(); }
  [[nodiscard]] bool writes() const { return !out_.empty(); }
  // The highest of the lines'.
  [[nodiscard]] unsigned qos() const { return qos_; }
  // Whether `other` would read something that this writes, if they reached one broker.
  [[nodiscard]] bool feeds(const Topics& other) const;

  [[nodiscard]] std::vector<DraftMapping> mappings(const std::string& local, const std::string& remote,
                                                   Names& names, const Diagnostics& diagnostics) const;

 private:
  std::vector<Rule> out_;
  std::vector<Rule> in_;
  unsigned qos_ = 0;
};

}  // namespace topicbridge::importing
