#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mappings/read/yaml_tree.h"
#include "mappings/text/diagnostics.h"
#include "mappings/text/problem.h"
#include "mappings/text/value.h"

namespace topicbridge {

using Environment = std::function<std::optional<std::string>(const std::string& name)>;
std::optional<std::string> processEnvironment(const std::string& name);

// Whether `text` is a legal name for a gateway, link, domain or mapping.
bool isName(std::string_view text);
inline constexpr const char* nameRule = "use up to 100 letters, digits, dots, hyphens and underscores";

struct ReadContext {
  Diagnostics& diagnostics;
  std::filesystem::path folder;  // Where relative paths start.
  Environment environment;       // If null, ${...} is plain text.
  bool needsSecrets = true;      // If not, secrets and key files may be missing.
  std::uint64_t digest = 0;  // A hash of every key read so far, with its value and the files that it names.
};

// One value of the config, which may be absent. Each getter returns nothing for an absent value. For a wrong
// value it reports an error and returns nothing, so that reading can go on.
class Field {
 public:
  Field(ReadContext& context, std::string subject, std::string key, Position keyAt, const YamlNode* node);

  explicit operator bool() const { return node_ != nullptr; }
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] Position at() const;

  // Returns the value with ${VARIABLE}, ${VARIABLE:-default} and ${file:PATH} filled in.
  [[nodiscard]] std::optional<std::string> text() const;
  [[nodiscard]] std::optional<std::string> secret() const;
  [[nodiscard]] std::optional<std::string> name() const;
  [[nodiscard]] std::optional<bool> flag() const;
  [[nodiscard]] std::optional<std::uint64_t> count(std::uint64_t least, std::uint64_t most) const;
  [[nodiscard]] std::optional<std::uint64_t> size(std::uint64_t least) const;
  [[nodiscard]] std::optional<std::chrono::seconds> seconds(std::chrono::seconds least,
                                                            std::chrono::seconds most) const;
  // Returns the one of `words` that the value matches, ignoring letter case and - versus _.
  [[nodiscard]] std::optional<std::string> choice(const std::vector<std::string>& words) const;
  [[nodiscard]] std::optional<std::filesystem::path> path() const;
  [[nodiscard]] std::optional<std::string> readableFile() const;
  // The contents of the file that the value names, without the last line ending.
  [[nodiscard]] std::optional<std::string> secretFromFile() const;
  // A list's entries; a lone value counts as a list of one.
  [[nodiscard]] std::vector<Field> items() const;
  // Runs `read`, and returns a hash of the values that it read. A reload compares these hashes.
  [[nodiscard]] std::uint64_t digestOf(const std::function<void()>& read) const;
  [[nodiscard]] const Diagnostics& diagnostics() const { return context_->diagnostics; }
  [[nodiscard]] bool isScalar() const { return node_ != nullptr && node_->kind == YamlNode::Kind::scalar; }
  // As in YAML, a number or a truth value without quotes is not text. A leading zero makes a code, as in 007.
  [[nodiscard]] ValueType plainType() const;
  [[nodiscard]] bool isNull() const { return node_ != nullptr && node_->kind == YamlNode::Kind::null; }

  void error(const std::string& cause, const std::string& fix) const;
  void warning(const std::string& cause, const std::string& fix) const;
  // Returns a field for reporting at one character of this value, counted from 1.
  [[nodiscard]] Field pointingAt(size_t column) const;

  // Returns the result of `step`. If it throws Problem, reports that at this field and returns nothing.
  template <typename Step>
  std::optional<std::invoke_result_t<Step>> attempt(const Step& step) const {  // NOLINT(*-use-nodiscard)
    try {
      return step();
    } catch (const Problem& problem) {
      error(problem.what(), problem.fix());
      return std::nullopt;
    }
  }
  // Passes text() to `parser`, which may throw Problem as for attempt().
  template <typename Parser>
  auto parse(const Parser& parser) const {  // NOLINT(*-use-nodiscard)
    const auto value = text();
    return value ? attempt([&] { return parser(*value); }) : std::nullopt;
  }

 private:
  friend class Section;
  [[nodiscard]] std::string expand(std::string_view raw) const;
  [[nodiscard]] std::string lookUp(std::string_view reference) const;
  std::string addToDigest(std::string value) const;  // NOLINT(modernize-use-nodiscard)
  [[noreturn]] void refuse(std::string_view value, std::string_view expected) const;

  ReadContext* context_;
  std::string subject_;  // Such as: mapping "stock"
  std::string key_;
  Position keyAt_;
  const YamlNode* node_;
};

// A YAML map in the config. The keys that the reader asks for are the legal ones; finish() reports the rest.
class Section {
 public:
  explicit Section(Field field);

  void setSubject(std::string subject) { field_.subject_ = std::move(subject); }
  [[nodiscard]] Position at() const { return field_.keyAt_; }
  Field operator[](const std::string& key);
  Field required(const std::string& key, const std::string& example);
  // Returns every member, for a map whose keys the user chooses.
  std::vector<Field> all();
  void finish();

 private:
  [[nodiscard]] const std::vector<YamlNode::Member>& members() const;

  Field field_;
  std::vector<std::string> known_;
  std::vector<std::pair<std::string, std::string>> missing_;  // Key and example.
};

}  // namespace topicbridge
