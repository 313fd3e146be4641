#include <fmt/format.h>

#include <algorithm>

#include "mappings/read/section_readers.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

using FieldKind = Template::Part::Kind;

constexpr size_t maxSettings = 100;
constexpr size_t maxRemovals = 100;
constexpr size_t usualMaxAddresses = 1000;
constexpr size_t mostAddresses = 1'000'000;
constexpr std::string_view headersOfProvider = "JMSMessageID JMSDestination JMSRedelivered JMSDeliveryTime";

class ShapingReader {
 public:
  ShapingReader(Section& section, const LinkConfig* source, const LinkConfig* target, bool hasPatterns,
                MappingConfig& mapping)
      : section_(section), source_(source), target_(target), mapping_(mapping), shaping_(mapping.shaping) {
    readNames(hasPatterns);
  }

  void run() {
    readAddress(section_["to_address"]);
    readTopic(section_["to_topic"]);
    readMaxAddresses(section_["max_addresses"]);
    const Field key = section_["key"];
    shaping_.key = readTemplate(key);
    if (shaping_.key && target_ != nullptr && !target_->capabilities.partitioned)
      warnIfNotCarried(key, false);
    readSettings(section_["set"]);
    readRemovals(section_["remove"]);
    readRetain(section_["retain"]);
  }

 private:
  void readNames(bool hasPatterns) {
    const Field field = section_["names"];
    std::vector<std::string> names;
    for (const Field& item : field.items()) names.push_back(item.text().value_or("_"));
    // These stand in if the names do not fit the pattern, so that no template reports them as unknown too.
    for (const std::string& name : names) wildcards_.push_back({name});
    if (!field || !hasPatterns) return;
    wildcards_ =
        field.attempt([&] { return Wildcard::of(mapping_.renaming.from(), names); }).value_or(wildcards_);
  }

  std::optional<Template> readTemplate(const Field& field) {
    auto read = field.parse([&](const std::string& text) {
      try {
        return Template(text, wildcards_);
      } catch (const Problem& problem) {
        throw Problem(fmt::format("in `{}`, {}", field.key(), problem.what()), problem.fix());
      }
    });
    if (!read) return read;
    shaping_.usesWildcards = shaping_.usesWildcards || read->uses(FieldKind::wildcard);
    const auto lacking = std::ranges::find_if(read->parts(), [](const Template::Part& part) {
      return part.kind == FieldKind::property || part.kind == FieldKind::key;
    });
    if (lacking != read->parts().end() && source_ != nullptr && !source_->capabilities.properties &&
        mapping_.fromForm.format != Format::rfh2) {
      field.warning(fmt::format("link {} speaks {}, which carries nothing to fill {}, so each copy would be "
                                "dead-lettered",
                                inQuotes(source_->name), source_->capabilities.protocol, lacking->text),
                    "use `version: 5` if the broker has it, or a field of a JSON body, as in {$.id}");
    }
    return read;
  }

  void readAddress(const Field& field) {
    const auto address = readTemplate(field);
    if (!address || target_ == nullptr || !checkAddress(field, address->sample(), *target_)) return;
    mapping_.toAddress = address->isConstant() ? address->sample() : address->text();
    if (address->isConstant()) return;
    shaping_.address = address;
    shaping_.usesWildcards = shaping_.usesWildcards || address->uses(FieldKind::topic);
    if (mapping_.bidirectional) {
      field.error("a `to_address` with fields has no one address to read in the other direction",
                  "use two one-way mappings");
    }
  }

  void readTopic(const Field& field) {
    shaping_.topic = readTemplate(field);
    if (!shaping_.topic) return;
    const Template& topic = *shaping_.topic;
    shaping_.topicOutline = topic.outline('/');
    shaping_.usesWildcards = shaping_.usesWildcards || topic.uses(FieldKind::topic);
    const std::string sample = topic.sample();
    if (mapping_.bidirectional) {
      field.error("`to_topic` cannot be reversed, so the mapping cannot be bidirectional",
                  "rename with `as`, or use two one-way mappings");
    } else if (section_["as"]) {
      field.error("`to_topic` and `as` both name the copy's topic", "remove one of them");
    } else if (sample.empty() || !isPlainText(sample)) {
      field.error("`to_topic` is empty, or holds a control character",
                  "write a topic, as in \"out/{topic}\"");
    } else if (std::ranges::any_of(split(sample, '/'), [](auto level) { return isAmong(level, "+ # *"); })) {
      field.error("`to_topic` has a wildcard, which nothing fills",
                  "name the wildcards of `topic` in `names`, and write {NAME}; or rename with `as`");
    } else if (target_ != nullptr && mapping_.toAddress.empty()) {
      const Capabilities& target = target_->capabilities;
      if (const std::string fault = target.addressFault(target.naming.spell(sample)); !fault.empty())
        field.error(fault, "correct `to_topic`");
    }
  }

  // A topic costs a broker little, unless the broker keeps a log for each.
  void readMaxAddresses(const Field& field) {
    const bool computesTopics = shaping_.topic && mapping_.toAddress.empty();
    if (shaping_.address || (computesTopics && target_ != nullptr && target_->capabilities.partitioned))
      shaping_.maxAddresses = usualMaxAddresses;
    const auto most = field.count(1, mostAddresses);
    if (most && (shaping_.address || computesTopics)) {
      shaping_.maxAddresses = most;
    } else if (most) {
      field.warning("`max_addresses` does nothing, since no template gives the address", "remove it");
    }
  }

  static bool mayChange(const Field& field, std::string_view name) {
    if (name.empty() || !isPlainText(name)) {
      field.error("a property's name is empty, or holds a control character", "correct the name");
    } else if (name.starts_with(Shaping::ownPrefix)) {
      field.error(fmt::format("{} would change the gateway's own properties, which include the marker that "
                              "prevents loops",
                              inQuotes(name)),
                  "leave the tb_ properties alone; `format: plain` sends the body without any property");
    } else if (isAmong(name, headersOfProvider)) {
      field.error(fmt::format("only the broker decides {}", name), "remove it");
    } else {
      return true;
    }
    return false;
  }

  static std::optional<ValueType> typeOf(const Field& field, const Template& value) {
    if (isAmong(field.key(), "JMSType JMSXGroupID")) return ValueType::string;
    if (field.key() == "JMSXGroupSeq") return ValueType::int32;
    return value.isConstant() ? std::optional(field.plainType()) : std::nullopt;
  }

  void readSetting(const Field& field) {
    const auto value = mayChange(field, field.key()) ? readTemplate(field) : std::nullopt;
    if (!value) return;
    const Shaping::Setting setting{field.key(), headerNamed(field.key()), *value, typeOf(field, *value)};
    const auto isSound = field.attempt([&] {
      if (setting.header && value->isConstant()) requireHeaderValue(*setting.header, value->sample());
      if (setting.header == Header::replyTo && (value->text().empty() || value->text().starts_with("temp-")))
        throw Problem("JMSReplyTo cannot be empty, or a temporary destination",
                      "write a topic or queue:///NAME");
      if (setting.type && value->isConstant() && !readValue(*setting.type, value->sample()))
        throw Problem(fmt::format("{} cannot be {}", setting.name, inQuotes(value->text())),
                      "write a number");
      return true;
    });
    if (!isSound) return;
    shaping_.set.push_back(setting);
    const auto* const meant = std::ranges::find_if(headerNames, [&](std::string_view header) {
      return editDistance(lowerCase(header), lowerCase(setting.name)) <= 2;
    });
    if (meant != headerNames.end() && !setting.header)
      field.warning(fmt::format("{} is an ordinary property, and not a header", inQuotes(setting.name)),
                    fmt::format("for the header, write {}", *meant));
    if (setting.header != Header::expiration && setting.header != Header::deliveryMode)
      warnIfNotCarried(field, setting.header || setting.name.starts_with("JMS"));
  }

  void readSettings(const Field& field) {
    const std::vector<Field> entries = Section(field).all();
    if (entries.size() > maxSettings) {
      field.error(fmt::format("`set` has more than {} entries", maxSettings), "list fewer");
      return;
    }
    for (const Field& entry : entries) readSetting(entry);
  }

  void readRemovals(const Field& field) {
    const std::vector<Field> items = field.items();
    if (items.size() > maxRemovals) {
      field.error(fmt::format("`remove` has more than {} entries", maxRemovals), "cover several with a *");
      return;
    }
    for (const Field& item : items) {
      const auto name = item.text();
      if (!name || !mayChange(item, *name)) continue;
      if (const auto header = headerNamed(*name)) {
        shaping_.removedHeaders.push_back(*header);
        continue;
      }
      shaping_.removedProperties.emplace_back(*name, Glob::Dialect{});
      if (name->find(',') != std::string::npos)
        item.warning(fmt::format("{} is one name, with a comma in it", inQuotes(*name)),
                     "write a list, as in remove: [a, b]");
    }
  }

  void readRetain(const Field& field) {
    shaping_.retain = field.flag();
    if (shaping_.retain != true || target_ == nullptr) return;
    if (!target_->capabilities.retained || !mapping_.toAddress.empty()) {
      field.warning(fmt::format("link {} retains nothing {}", inQuotes(target_->name),
                                target_->capabilities.retained ? "on a queue" : "by that flag"),
                    "remove `retain`");
    }
  }

  // Warns once for a mapping. MQ keeps the JMS headers of a plain copy in its message descriptor.
  void warnIfNotCarried(const Field& field, bool isInDescriptor) {
    if (target_ == nullptr || warnedOfLoss_) return;
    const Capabilities& target = target_->capabilities;
    const Format format = mapping_.toForm.format;
    if (format == Format::rfh2 || (format == Format::native && target.properties) ||
        (isInDescriptor && target.messageDescriptor))
      return;
    warnedOfLoss_ = true;
    if (format == Format::plain) {
      field.warning(fmt::format("a plain copy has no place for `{}`", field.key()),
                    "remove it, or remove `format: plain`");
    } else {
      field.warning(fmt::format("link {} speaks {}, which has no place for `{}`", inQuotes(target_->name),
                                target.protocol, field.key()),
                    "use `version: 5` if the broker has it, or `format: rfh2`");
    }
  }

  Section& section_;
  const LinkConfig* source_;
  const LinkConfig* target_;
  MappingConfig& mapping_;
  Shaping& shaping_;
  std::vector<Wildcard> wildcards_;
  bool warnedOfLoss_ = false;
};

}  // namespace

bool checkAddress(const Field& field, const std::string& address, const LinkConfig& link) {
  const Capabilities& capabilities = link.capabilities;
  if (!capabilities.addresses) {
    field.error(fmt::format("link {} speaks {}, which has topics but no fixed addresses", inQuotes(link.name),
                            capabilities.protocol),
                fmt::format("remove `{}`; `as` gives topics another name", field.key()));
  } else if (const std::string fault = capabilities.fixedAddressFault(address); !fault.empty()) {
    field.error(fault, fmt::format("correct `{}`", field.key()));
  }
  return capabilities.addresses;
}

void readShaping(Section& section, const LinkConfig* source, const LinkConfig* target, bool hasPatterns,
                 MappingConfig& mapping) {
  ShapingReader(section, source, target, hasPatterns, mapping).run();
}

}  // namespace topicbridge
