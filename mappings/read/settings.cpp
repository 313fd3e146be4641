#include "mappings/read/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "mappings/text/text.h"
#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

using NodeKind = YamlNode::Kind;
constexpr size_t maxValueBytes = mebibyte;

// Copied before main(), so that a later unsetenv() can neither race with a reload nor change the config.
const std::map<std::string, std::string> environmentAtStart = [] {
  std::map<std::string, std::string> variables;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    std::string_view value = *entry;
    const std::string_view name = takeUntil(value, '=');
    variables.emplace(name, value);
  }
  return variables;
}();

std::string readSecret(const std::filesystem::path& path) {
  std::string secret = normalizeText(readFile(path, maxValueBytes));
  while (secret.ends_with('\n')) secret.pop_back();
  return secret;
}

bool startsWithCurlyQuote(std::string_view text) {
  return text.starts_with("“") || text.starts_with("‘") || text.starts_with("„");
}

}  // namespace

std::optional<std::string> processEnvironment(const std::string& name) {
  const auto found = environmentAtStart.find(name);
  if (found == environmentAtStart.end()) return std::nullopt;
  return found->second;
}

bool isName(std::string_view text) {
  return !text.empty() && text.size() <= 100 && isAlphanumericOr(text, "._-");
}

Field::Field(ReadContext& context, std::string subject, std::string key, Position keyAt, const YamlNode* node)
    : context_(&context), subject_(std::move(subject)), key_(std::move(key)), keyAt_(keyAt), node_(node) {}

// The parser places an empty value at whatever follows it.
Position Field::at() const { return node_ == nullptr || isNull() ? keyAt_ : node_->at; }

void Field::error(const std::string& cause, const std::string& fix) const {
  context_->diagnostics.error(at(), subject_.empty() ? cause : subject_ + ": " + cause, fix);
}

void Field::warning(const std::string& cause, const std::string& fix) const {
  context_->diagnostics.warning(at(), subject_.empty() ? cause : subject_ + ": " + cause, fix);
}

Field Field::pointingAt(size_t column) const {
  Position place = at();
  if (node_ != nullptr && node_->quote && node_->scalar.find("${") == std::string_view::npos) {
    std::string_view rest = node_->scalar;
    size_t width = node_->quote->size();
    for (; column > 1 && !rest.empty(); --column)
      width += takeCharacter(rest) == '\'' && node_->quote == "'" ? 2 : 1;
    place.column += static_cast<int>(width);
  }
  return {*context_, subject_, key_, place, nullptr};
}

void Field::refuse(std::string_view value, std::string_view expected) const {
  throw Problem(fmt::format("`{}` cannot be {}", key_, inQuotes(value)), fmt::format("write {}", expected));
}

std::string Field::lookUp(std::string_view reference) const {
  constexpr std::string_view filePrefix = "file:";
  if (reference.starts_with(filePrefix) && !reference.starts_with("file:-")) {
    return readSecret(context_->folder / reference.substr(filePrefix.size()));
  }
  const size_t defaultAt = reference.find(":-");
  const std::string name(reference.substr(0, defaultAt));
  if (name.empty() || !isAlphanumericOr(name, "_")) {
    throw Problem(fmt::format("`{}` has a ${{...}} that is not a variable's name", key_),
                  "write ${NAME}, ${NAME:-default} or ${file:PATH}; $${ stands for a plain ${");
  }
  const auto value = context_->environment(name);
  if (defaultAt != std::string_view::npos && (!value || value->empty()))
    return std::string(reference.substr(defaultAt + 2));
  if (!value) {
    throw Problem(fmt::format("`{}` uses the variable {}, which is not set", key_, name),
                  fmt::format("export {0} before starting, or give a default: ${{{0}:-value}}", name));
  }
  return *value;
}

std::string Field::expand(std::string_view raw) const {
  std::string text;
  for (size_t start = raw.find("${"); start != std::string_view::npos && text.size() <= maxValueBytes;
       start = raw.find("${")) {
    text += raw.substr(0, start);
    if (start > 0 && raw[start - 1] == '$') {
      text += '{';
      raw.remove_prefix(start + 2);
      continue;
    }
    const size_t end = raw.find('}', start);
    text += lookUp(end == std::string_view::npos ? "" : raw.substr(start + 2, end - start - 2));
    raw.remove_prefix(end + 1);
  }
  text += raw;
  if (text.size() > maxValueBytes) {
    throw Problem(fmt::format("`{}` is longer than {}", key_, formatSize(maxValueBytes)), "shorten it");
  }
  return text;
}

std::string Field::addToDigest(std::string value) const {
  context_->digest = std::hash<std::string>()(fmt::format("{} {} {}", context_->digest, key_, value));
  return value;
}

std::uint64_t Field::digestOf(const std::function<void()>& read) const {
  context_->digest = 0;
  read();
  return context_->digest;
}

std::optional<std::string> Field::text() const {
  if (node_ == nullptr) return std::nullopt;
  if (isNull()) {
    error(fmt::format("`{}` has no value; YAML reads an unquoted # as the start of a comment", key_),
          "give a value, in quotes if it starts with #, as in \"#\"");
  } else if (!isScalar()) {
    error(fmt::format("`{}` takes one value, not a list or a map", key_),
          "give one value, in quotes if it starts with [ or {");
  } else if (startsWithCurlyQuote(node_->scalar)) {
    error(fmt::format("`{}` is in curly quotes, which YAML keeps as part of the value", key_),
          "use straight quotes: \"...\"");
  } else if (!isUtf8(node_->scalar)) {
    error(fmt::format("`{}` is not UTF-8", key_), "save the file as UTF-8");
  } else if (node_->scalar.find(slipFiller) == std::string_view::npos) {
    return attempt(
        [this] { return addToDigest(context_->environment ? expand(node_->scalar) : node_->scalar); });
  }
  return std::nullopt;
}

ValueType Field::plainType() const {
  if (!isScalar() || node_->quote != "") return ValueType::string;
  addToDigest("unquoted");
  const std::string_view text = node_->scalar;
  if (isAmong(text, "true false")) return ValueType::boolean;
  // An exponent counts only after a point, since 12e4 is more often a code in hex.
  std::string_view fraction = text.substr(text.starts_with('-') ? 1 : 0);
  const std::string_view whole = takeUntil(fraction, '.');
  if (!parseDigits(whole) || (whole.size() > 1 && whole.starts_with('0'))) return ValueType::string;
  if (readValue(ValueType::int64, text)) return ValueType::int64;
  return !fraction.empty() && readValue(ValueType::float64, text) ? ValueType::float64 : ValueType::string;
}

std::optional<std::string> Field::secret() const { return context_->needsSecrets ? text() : std::nullopt; }

std::optional<std::string> Field::name() const {
  return parse([this](const std::string& value) {
    if (!isName(value)) throw Problem(fmt::format("`{}` cannot be {}", key_, inQuotes(value)), nameRule);
    return value;
  });
}

std::optional<bool> Field::flag() const {
  return parse([this](const std::string& value) {
    if (const auto parsed = parseFlag(value)) return *parsed;
    refuse(value, "true or false");
  });
}

std::optional<std::uint64_t> Field::count(std::uint64_t least, std::uint64_t most) const {
  return parse([&](const std::string& value) {
    if (const auto parsed = parseCount(value); parsed && *parsed >= least && *parsed <= most) return *parsed;
    refuse(value, fmt::format("a whole number from {} to {}", least, most));
  });
}

std::optional<std::uint64_t> Field::size(std::uint64_t least) const {
  return parse([&](const std::string& value) {
    if (const auto parsed = parseSize(value); parsed && *parsed >= least) return *parsed;
    refuse(value, fmt::format("a size such as 10MiB, of at least {}", formatSize(least)));
  });
}

std::optional<std::chrono::seconds> Field::seconds(std::chrono::seconds least,
                                                   std::chrono::seconds most) const {
  return parse([&](const std::string& value) {
    const auto parsed = parseDuration(value);
    if (parsed && *parsed >= least && *parsed <= most)
      return std::chrono::ceil<std::chrono::seconds>(*parsed);
    refuse(value, fmt::format("a time such as 30s or 5m, from {}s to {}s", least.count(), most.count()));
  });
}

std::optional<std::string> Field::choice(const std::vector<std::string>& words) const {
  const auto folded = [](std::string_view word) {
    std::string lower = lowerCase(trimmed(word));
    std::ranges::replace(lower, '-', '_');
    return lower;
  };
  return parse([&](const std::string& value) {
    for (const std::string& word : words) {
      if (folded(word) == folded(value)) return word;
    }
    refuse(value, fmt::format("one of: {}", fmt::join(words, ", ")));
  });
}

std::optional<std::filesystem::path> Field::path() const {
  return parse([this](const std::string& value) {
    if (value.empty() || !isPlainText(value)) refuse(value, "a path");
    return (context_->folder / value).lexically_normal();
  });
}

std::optional<std::string> Field::readableFile() const {
  const auto file = context_->needsSecrets ? path() : std::nullopt;
  if (!file) return std::nullopt;
  return attempt([&] {
    addToDigest(readFile(*file, 16 * mebibyte));
    return file->string();
  });
}

std::optional<std::string> Field::secretFromFile() const {
  const auto file = context_->needsSecrets ? path() : std::nullopt;
  return file ? attempt([&] { return addToDigest(readSecret(*file)); }) : std::nullopt;
}

std::vector<Field> Field::items() const {
  if (node_ == nullptr) return {};
  if (node_->kind != NodeKind::list) return {*this};
  std::vector<Field> items;
  items.reserve(node_->items.size());
  for (const auto& item : node_->items) {
    items.emplace_back(*context_, subject_, key_, item->kind == NodeKind::null ? keyAt_ : item->at,
                       item.get());
  }
  return items;
}

Section::Section(Field field) : field_(std::move(field)) {
  if (field_ && !field_.isNull() && field_.node_->kind != NodeKind::map) {
    field_.error(fmt::format("{} must be a map of keys and values",
                             field_.key_.empty() ? "the config" : "`" + field_.key_ + "`"),
                 "write key: value pairs, with a space after each colon");
    field_.node_ = nullptr;
  }
}

const std::vector<YamlNode::Member>& Section::members() const {
  static const std::vector<YamlNode::Member> empty;
  return field_ ? field_.node_->members : empty;
}

Field Section::operator[](const std::string& key) {
  if (std::ranges::count(known_, key) == 0) known_.push_back(key);
  const auto found = std::ranges::find(members(), key, &YamlNode::Member::key);
  if (found == members().end()) return {*field_.context_, field_.subject_, key, at(), nullptr};
  return {*field_.context_, field_.subject_, key, found->at, found->value.get()};
}

Field Section::required(const std::string& key, const std::string& example) {
  Field field = (*this)[key];
  if (!field && field_) missing_.emplace_back(key, example);
  return field;
}

std::vector<Field> Section::all() {
  std::vector<Field> fields;
  for (const auto& member : members()) {
    fields.emplace_back(*field_.context_, field_.subject_, member.key, member.at, member.value.get());
  }
  return fields;
}

void Section::finish() {
  const auto report = [&](Position at, const std::string& cause, const std::string& fix) {
    Field(*field_.context_, field_.subject_, "", at, nullptr).error(cause, fix);
  };
  bool afterPassword = false;
  for (const auto& member : members()) {
    const bool expected = std::ranges::count(known_, member.key) > 0 || member.key.starts_with("x-");
    const bool valueless = member.value->kind == NodeKind::null;
    // A stray key without a value may be part of a password, so the error does not repeat it.
    if (expected) {
      afterPassword = member.key.ends_with("password");
    } else if (valueless && afterPassword) {
      report(member.at, "the password is cut short at a comma", "put it in quotes");
    } else if (valueless && member.key.find(':') != std::string_view::npos) {
      report(member.at, "a key and its value have run together, or a list of addresses is cut at a comma",
             "put a space after the key's colon, and quotes around a value with commas");
    } else if (const auto meant = nearest(member.key, known_)) {
      report(member.at, fmt::format("unknown key {}", inQuotes(member.key)),
             fmt::format("write `{}`", *meant));
      std::erase_if(missing_, [&](const auto& missing) { return missing.first == *meant; });
    } else {
      report(member.at, fmt::format("unknown key {}", inQuotes(member.key)),
             fmt::format("remove it; the keys here are {}", fmt::join(known_, ", ")));
    }
  }
  for (const auto& [key, example] : missing_) {
    report(at(), fmt::format("`{}` is missing", key), fmt::format("add it, as in {}: {}", key, example));
  }
}

}  // namespace topicbridge
