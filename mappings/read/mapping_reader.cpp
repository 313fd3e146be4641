#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mappings/model/bus_link.h"
#include "mappings/read/section_readers.h"
#include "mappings/text/charset.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr std::uint64_t maxDepthLimit = 1'000'000'000'000;

std::optional<Pattern> readPattern(const Field& field, Syntax syntax) {
  return field.parse([&](const std::string& text) {
    Pattern pattern = Pattern::parse(text, syntax);
    const bool looksWild = std::ranges::any_of(pattern.levels(), [](const Level& level) {
      return level.text.find_first_of("+#*") != std::string::npos;
    });
    if (looksWild && syntax == Syntax::automatic) {
      field.warning(
          fmt::format("in {}, a wildcard that does not fill its level is plain text", inQuotes(text)),
          "give the wildcard a level of its own, as in a/+/b; or add `syntax: mq` if text is meant");
    }
    if (trimmed(text) != text) {
      field.warning(fmt::format("{} starts or ends with a space, which is part of the topic", inQuotes(text)),
                    "remove the space, unless it is intended");
    }
    return pattern;
  });
}

// Reads `topic`, `as` and `exclude`. Returns whether the first two are usable.
bool readPatterns(Section& section, MappingConfig& mapping) {
  Syntax syntax = Syntax::automatic;
  if (const auto word = section["syntax"].choice({"mq", "was"}))
    syntax = word == "mq" ? Syntax::mq : Syntax::was;

  const auto topic = readPattern(section.required("topic", "\"stock/#\""), syntax);
  const Field as = section["as"];
  const auto renamed = as ? readPattern(as, syntax) : topic;
  for (const Field& item : section["exclude"].items()) {
    auto excluded = readPattern(item, syntax);
    if (!excluded) continue;
    if (topic && !excluded->overlaps(*topic)) {
      item.warning(fmt::format("{} excludes nothing, since no topic of {} matches it",
                               inQuotes(excluded->text()), inQuotes(topic->text())),
                   "write the whole topic, as it is on the `from` side");
    }
    mapping.exclude.push_back(std::move(*excluded));
  }
  if (!topic || !renamed) return false;
  const auto renaming = as.attempt([&] { return Renaming(*topic, *renamed); });
  if (renaming) mapping.renaming = *renaming;
  return renaming.has_value();
}

std::string readSourceAddress(const Field& field, const LinkConfig* link) {
  const auto address = field.text();
  return address && link != nullptr && checkAddress(field, *address, *link) ? *address : "";
}

Rate readRate(const std::string& text) {
  if (const auto rate = parseRate(text)) return *rate;
  throw Problem(fmt::format("`max_rate` cannot be {}", inQuotes(text)),
                "write whole messages as in 200/s or 30/min, or bytes with a capital B as in 1MiB/s");
}

Start readStart(const std::string& text) {
  const std::string word = lowerCase(trimmed(text));
  if (word == "latest" || word == "earliest")
    return {word == "latest" ? Start::Kind::latest : Start::Kind::earliest};
  if (const auto time = parseMoment(text)) return {Start::Kind::time, *time};
  const auto meant = nearest(word, {"latest", "earliest"});
  throw Problem(fmt::format("`start` cannot be {}", inQuotes(text)),
                meant ? fmt::format("write `{}`", *meant)
                      : fmt::format("{}; or write one of: latest, earliest", momentRule));
}

// A bare number is refused, since 24 would mean seconds to the gateway and hours to most people.
std::chrono::seconds readKeep(const std::string& text) {
  constexpr std::chrono::days longest{3650};
  if (parseFlag(text) == false) return {};
  const auto time = parseCount(text) ? std::nullopt : parseDuration(text);
  if (time && *time <= longest) return std::chrono::ceil<std::chrono::seconds>(*time);
  throw Problem(fmt::format("`keep` cannot be {}", inQuotes(text)),
                fmt::format("write a time with its unit, as in 30m, 24h or 7d, up to {}d", longest.count()));
}

QueueLimits readLimits(Section& section) {
  QueueLimits limits;
  const Field maxDepth = section["max_depth"];
  const Field maxBytes = section["max_bytes"];
  const Field whenFull = section["when_full"];
  limits.maxDepth = maxDepth.count(1, maxDepthLimit).value_or(unlimited);
  limits.maxBytes = maxBytes.size(1).value_or(unlimited);
  limits.dropOldest = whenFull.choice({"hold", "drop_oldest"}) == "drop_oldest";
  if (limits.dropOldest && !maxDepth && !maxBytes) {
    whenFull.warning("`drop_oldest` does nothing without a limit", "add `max_depth` or `max_bytes`");
  }
  limits.maxRate = section["max_rate"].parse(readRate).value_or(Rate{});
  limits.keep = section["keep"].parse(readKeep).value_or(limits.keep);
  return limits;
}

// `prefix` selects the side: "" for `format` and `charset`, "from_" for `from_format` and `from_charset`.
Form readForm(Section& section, const std::string& prefix, const LinkConfig* link) {
  const bool onBus = link != nullptr && link->name == busName;
  const bool hasDescriptor = link != nullptr && link->capabilities.messageDescriptor;
  Form form;
  const Field format = section[prefix + "format"];
  const Field charset = section[prefix + "charset"];
  if (const auto word = format.choice({"native", "plain", "rfh2"}); word && word != "native")
    form.format = word == "plain" ? Format::plain : Format::rfh2;
  if (const auto name = charset.text()) {
    form.charset = charsetNamed(*name).value_or("");
    if (form.charset.empty()) {
      charset.error(fmt::format("iconv has no character set {}", inQuotes(*name)),
                    "give a CCSID such as 037, 500 or 1047, or a name that `iconv -l` lists");
    } else if ((form.format == Format::rfh2 || hasDescriptor) && !ccsidOf(form.charset)) {
      charset.error(fmt::format("{} needs a CCSID, and none is known for {}",
                                hasDescriptor ? "MQ's message descriptor" : "an RFH2 header", form.charset),
                    "give the character set as a CCSID, such as 1047");
    }
  }
  if (onBus && (form.format == Format::rfh2 || charset)) {
    (charset ? charset : format)
        .error("the bus keeps properties and text in its own form",
               fmt::format("for the other side, write `{0}format` or `{0}charset`",
                           prefix.empty() ? "from_" : ""));
  }
  return form;
}

}  // namespace

std::optional<size_t> MappingReader::readLinkName(const Field& field) const {
  const auto name = field.text();
  if (!name) return std::nullopt;
  const auto found = std::ranges::find(links_, *name, &LinkConfig::name);
  if (found != links_.end()) {
    // A link of no known kind has been reported already.
    if (found->capabilities.protocol.empty()) return std::nullopt;
    return static_cast<size_t>(found - links_.begin());
  }
  std::vector<std::string> names;
  names.reserve(links_.size());
  for (const LinkConfig& link : links_) names.push_back(link.name);
  const std::string cause = fmt::format("`{}` names the unknown link {}", field.key(), inQuotes(*name));
  if (const auto meant = nearest(*name, names)) {
    field.error(cause, fmt::format("write `{}`", *meant));
  } else {
    field.error(cause, fmt::format("declare it under `links`, or use one of: {}", fmt::join(names, ", ")));
  }
  return std::nullopt;
}

std::optional<MappingConfig> MappingReader::read(const Field& field) {
  MappingConfig mapping;
  Section section(field);
  mapping.at = field.at();
  const Field name = section.required("name", "stock");
  mapping.name = name.name().value_or("");
  section.setSubject(mapping.name.empty() ? "mapping" : "mapping " + inQuotes(mapping.name));
  if (const auto [first, isNew] = placeOfName_.emplace(mapping.name, name.at());
      !isNew && !mapping.name.empty()) {
    const Position other = first->second;
    const std::string file = other.file == name.at().file ? "" : " of " + name.diagnostics().fileOf(other);
    name.error(
        fmt::format("the mapping on line {}{} is called {} too", other.line, file, inQuotes(mapping.name)),
        "give each mapping its own name");
  }

  const auto from = readLinkName(section.required("from", "LINK"));
  const auto to = readLinkName(section.required("to", "LINK"));
  const bool hasPatterns = readPatterns(section, mapping);
  mapping.bidirectional = section["bidirectional"].flag().value_or(false);
  const LinkConfig* const source = from ? &links_[*from] : nullptr;
  const LinkConfig* const target = to ? &links_[*to] : nullptr;
  mapping.fromAddress = readSourceAddress(section["from_address"], source);
  mapping.toForm = readForm(section, "", target);
  mapping.fromForm = readForm(section, "from_", source);
  readShaping(section, source, target, hasPatterns, mapping);
  mapping.limits = readLimits(section);
  mapping.exactlyOnce = section["delivery"].choice({"at-least-once", "exactly-once"}) == "exactly-once";
  const Field fromGateway = section["from_gateway"];
  mapping.fromGateway = fromGateway.flag().value_or(false);
  if (mapping.fromGateway && !mapping.exactlyOnce)
    fromGateway.warning("`from_gateway` does nothing by itself",
                        "add `delivery: exactly-once`, or remove it");
  const Field start = section["start"];
  mapping.start = start.parse(readStart).value_or(Start{});
  std::vector<const LinkConfig*> sources;
  // An RFH2 header carries typed properties on any link, so such a source needs no warnings.
  if (from && mapping.fromForm.format != Format::rfh2) sources.push_back(&links_[*from]);
  if (to && mapping.bidirectional && mapping.toForm.format != Format::rfh2) sources.push_back(&links_[*to]);
  readSelection(section, sources, mapping);
  mapping.unbuffered = section["buffer"].choice({"disk", "none"}) == "none";
  section.finish();
  if (!from || !to || !hasPatterns) return std::nullopt;

  mapping.from = *from;
  mapping.to = *to;
  const bool readsHistory =
      links_[*from].capabilities.history || (mapping.bidirectional && links_[*to].capabilities.history);
  if (start && !readsHistory) {
    start.warning(
        fmt::format("`start` does nothing, since {} keeps no history", links_[*from].capabilities.protocol),
        "remove it");
  }
  return mapping;
}

}  // namespace topicbridge
