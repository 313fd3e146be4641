#include "bridge/routing/shaper.h"

#include <fmt/format.h>

#include <utility>

#include "bridge/message/edits.h"
#include "bridge/message/selection.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using PartKind = Template::Part::Kind;

[[noreturn]] void refuseValue(const std::string& reason) { throw Problem(reason, ""); }

bool fitsTopicLevel(char character, const Naming& naming) {
  return std::string_view("/+#*").find(character) == std::string_view::npos &&
         character != naming.separator && naming.reserved.find(character) == std::string::npos &&
         (naming.allows == nullptr || naming.allows(character));
}

// Brokers give most other signs a meaning in an address: a level, a wildcard, a list, an option or a host.
bool fitsAddress(char character) {
  return static_cast<unsigned char>(character) >= 0x80 || isAlphanumericOr({&character, 1}, "_-");
}

void appendName(const Template::Part& field, std::string_view value, bool isAddress, const Naming& naming,
                std::string& name) {
  if (value.empty()) refuseValue(field.text + " is empty");
  if (!isPlainText(value))
    refuseValue(fmt::format("{} is {}, which is not plain text", field.text, inQuotes(value)));
  for (const char character : value) {
    if (character == '/' && field.hasLevels()) {
      name += isAddress ? naming.separator : '/';
    } else if (isAddress ? fitsAddress(character) : fitsTopicLevel(character, naming)) {
      name += character;
    } else {
      refuseValue(fmt::format("{} is {}, and a value cannot bring {} into {}", field.text, inQuotes(value),
                              inQuotes({&character, 1}), isAddress ? "an address" : "a topic of that link"));
    }
  }
}

void requireUsualStart(const Template& text, std::string_view name, const Naming& naming) {
  const Template::Part& first = text.parts().front();
  const auto isReserved = [&](std::string_view start) {
    return start.starts_with('$') || naming.hides(naming.read(start));
  };
  if (isReserved(name) && (first.kind != PartKind::text || !isReserved(first.text)))
    refuseValue(fmt::format("it gives {}, which starts like a name of the broker's own", inQuotes(name)));
  if (name.find("://") != std::string_view::npos && text.text().find("://") == std::string::npos)
    refuseValue(fmt::format("it gives {}, which would be read as the URI of a destination", inQuotes(name)));
}

}  // namespace

Property Shaper::valueOf(const Template::Part& field) {
  if (field.kind == PartKind::wildcard) return {"", field.wildcard.in(topic_)};
  if (field.kind == PartKind::topic) return {"", topic_};
  if (field.kind == PartKind::key) {
    if (!message_.key) refuseValue("it has no key");
    return {"", message_.key};
  }
  if (field.kind == PartKind::property) {
    const Property property = propertyNamed(field.property, message_, id_, scratch_);
    if (!property.value) refuseValue("it has no property " + inQuotes(field.property));
    return property;
  }
  using Kind = JsonFields::Field::Kind;
  const auto found = json_.find(field.path);
  if (!found)
    refuseValue(json_.fault().empty() ? "its body has no " + field.path.text : std::string(json_.fault()));
  if (found->kind == Kind::null) refuseValue(field.path.text + " is null");
  if (found->kind >= Kind::object)
    refuseValue(field.path.text + " is an object or an array, and not one value");
  return {"", found->text, typeOf(*found)};
}

ValueType Shaper::fill(const Template& text, const Target& target, std::string& filled) {
  ValueType type = ValueType::string;
  filled.clear();
  try {
    for (const Template::Part& part : text.parts()) {
      const Property value = part.kind == PartKind::text ? Property{"", part.text} : valueOf(part);
      const std::string_view bytes = value.value.value_or("");
      if (filled.size() + bytes.size() > Template::maxFilledBytes)
        refuseValue(fmt::format("it would be longer than {} bytes", Template::maxFilledBytes));
      if (target.use == Use::text || part.kind == PartKind::text) {
        filled += bytes;
      } else {
        appendName(part, bytes, target.use == Use::address, *target.naming, filled);
        if (target.use == Use::topic) values_ += bytes;
      }
      type = value.type;
    }
    if (target.use != Use::text && !text.isConstant()) requireUsualStart(text, filled, *target.naming);
  } catch (const Problem& problem) {
    refuseValue(fmt::format("`{}` cannot be filled: {}", target.key, problem.what()));
  }
  return text.isOneField() ? type : ValueType::string;
}

std::string Shaper::fillTopic(const Template& text, const Naming& naming, std::string& topic) {
  fill(text, {"to_topic", Use::topic, &naming}, topic);
  return std::exchange(values_, {});
}

void Shaper::fillAddress(const Template& text, const Capabilities& link, std::string& address) {
  fill(text, {"to_address", Use::address, &link.naming}, address);
  if (const std::string fault = link.fixedAddressFault(address); !fault.empty())
    refuseValue("`to_address` cannot be filled: " + fault);
}

void Shaper::addSetting(const Shaping::Setting& setting, const Naming& naming, std::string& edits) {
  Target target{setting.name, Use::text, &naming};
  // A reply-to steers the reply as a topic or an address steers the copy.
  if (setting.header == Header::replyTo)
    target.use = setting.value.text().starts_with("queue://") ? Use::address : Use::topic;
  const ValueType type = setting.type.value_or(fill(setting.value, target, filled_));
  if (setting.header) {
    requireHeaderValue(*setting.header, filled_);
    EditWriter(edits).setHeader(*setting.header, filled_);
  } else if (!setting.type || readValue(type, filled_)) {
    EditWriter(edits).setProperty(setting.name, filled_, type);
  } else {
    refuseValue(fmt::format("{} cannot be {}", setting.name, inQuotes(filled_)));
  }
}

void Shaper::addEdits(const Shaping& shaping, const Naming& naming, std::string& edits) {
  EditWriter writer(edits);
  thread_local std::vector<std::string_view> removed;
  removed.clear();
  for (const Property& property : message_.properties) {
    const auto matches = [&](const Glob& glob) { return glob.matches(property.name); };
    if (!property.name.starts_with(Shaping::ownPrefix) &&
        std::ranges::any_of(shaping.removedProperties, matches))
      removed.push_back(property.name);
  }
  writer.removeProperties(removed);
  for (const Header header : shaping.removedHeaders) writer.setHeader(header, std::nullopt);
  for (const Shaping::Setting& setting : shaping.set) addSetting(setting, naming, edits);
  if (shaping.key) {
    fill(*shaping.key, {"key"}, filled_);
    writer.setKey(filled_);
  }
  if (shaping.retain) writer.setRetain(*shaping.retain);
  if (edits.size() > maxEditBytes)
    refuseValue("`key`, `set` and `remove` would change more than " + formatSize(maxEditBytes) + " of it");
}

std::string faultOfValues(std::string_view values, std::string_view topic, const Naming& naming) {
  const auto* const unfit =
      std::ranges::find_if(values, [&](char one) { return one != '/' && !fitsTopicLevel(one, naming); });
  if (unfit == values.end()) return "";
  return fmt::format("`to_topic` has made {}, and a value cannot bring {} into a topic of this link",
                     inQuotes(topic), inQuotes({unfit, 1}));
}

}  // namespace topicbridge
