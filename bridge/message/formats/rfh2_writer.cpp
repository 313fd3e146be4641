#include <fmt/format.h>

#include "bridge/message/formats/body_forms.h"
#include "bridge/message/formats/jms.h"
#include "bridge/message/formats/mcd.h"
#include "bridge/message/formats/mq_xml.h"
#include "bridge/message/formats/rfh2.h"
#include "mappings/text/charset.h"
#include "mappings/text/text.h"

namespace topicbridge::rfh2 {
namespace {

void putWord(std::string& out, size_t word) {
  for (const unsigned shift : {24U, 16U, 8U, 0U}) out += static_cast<char>(word >> shift);
}

// IBM's parser takes text as it stands, so tabs and line ends can stay.
bool fitsXml(std::string_view text) {
  std::string flat(text);
  std::ranges::replace_if(flat, [](char c) { return c == '\t' || c == '\n' || c == '\r'; }, ' ');
  return isPlainText(flat);
}

std::string element(std::string_view name, std::string_view value, ValueType type = ValueType::string) {
  const std::string content = mqxml::contentOf(type, value);
  if (type == ValueType::string) return fmt::format("<{0}>{1}</{0}>", name, content);
  return fmt::format("<{0} dt='{2}'>{1}</{0}>", name, content, mqxml::dataTypeOf(type));
}

std::string element(const Property& property) {
  if (!property.value) return fmt::format("<{0} xsi:nil='true'></{0}>", property.name);
  const std::string_view value = *property.value;
  const ValueType type =
      property.type == ValueType::string && !fitsXml(value) ? ValueType::bytes : property.type;
  return element(property.name, value, type);
}

void putFolder(std::string& out, std::string_view name, const std::string& elements) {
  if (elements.empty()) return;
  std::string folder = fmt::format("<{0}>{1}</{0}>", name, elements);
  folder.resize((folder.size() + 3) / 4 * 4, ' ');
  putWord(out, folder.size());
  out += folder;
}

std::string_view domainOf(const Message& message, std::vector<Property>& properties) {
  const auto isXml = [](const Property& property) {
    const std::string_view kind = property.value.value_or("");
    return kind.starts_with(jms::xmlBodyPrefix) && isPlainText(kind);
  };
  if (const auto kind = jms::takeProperty(properties, jms::bodyProperty, isXml))
    return kind->substr(jms::xmlBodyPrefix.size());
  if (!message.body) return "jms_none";
  if (message.contentType == jms::objectContentType) return "jms_object";
  return message.isText ? "jms_text" : "jms_bytes";
}

std::string mcdElements(const Message& message, std::vector<Property>& properties) {
  ContentDescriptor content{domainOf(message, properties)};
  const auto type = jms::takeProperty(properties, jms::typeProperty);
  // The other domains cannot say that the body is a map, a stream, an object or absent.
  const bool mayChangeDomain = content.domain == "jms_text" || content.domain == "jms_bytes";
  const auto spelt = mayChangeDomain ? ContentDescriptor::in(type.value_or("")) : std::nullopt;
  if (spelt) {
    content = *spelt;
  } else {
    const auto isOwnDomain = [](const Property& property) {
      const std::string_view domain = property.value.value_or("");
      return isPlainText(domain) && ContentDescriptor{domain}.hasOwnDomain();
    };
    if (mayChangeDomain)
      content.domain = jms::takeProperty(properties, domainProperty, isOwnDomain).value_or(content.domain);
    content.set = jms::takeProperty(properties, setProperty).value_or("");
    content.type = type.value_or("");
    content.format = jms::takeProperty(properties, formatProperty).value_or("");
  }
  std::string xml = element("Msd", content.domain);
  if (!content.set.empty()) xml += element("Set", content.set);
  if (!content.type.empty() || (type && !spelt)) xml += element("Type", content.type);
  if (!content.format.empty()) xml += element("Fmt", content.format);
  return xml;
}

// What the header's fixed part says of the body.
struct BodyDescription {
  std::string_view format;
  std::uint32_t encoding = bigEndian;
  std::uint32_t ccsid = utf8Ccsid;
};

std::optional<std::uint32_t> takeWord(std::vector<Property>& properties, std::string_view name) {
  const auto isWord = [](const Property& property) {
    return readValue(ValueType::int32, property.value.value_or("")).has_value();
  };
  const auto value = readValue(ValueType::int32, jms::takeProperty(properties, name, isWord).value_or(""));
  return value ? std::optional(static_cast<std::uint32_t>(std::get<std::int32_t>(*value))) : std::nullopt;
}

BodyDescription takeDescription(const Message& message, std::string_view charset,
                                std::vector<Property>& properties) {
  const std::uint32_t ccsid = ccsidOf(charset).value_or(utf8Ccsid);
  if (message.isText) {
    jms::dropMqBodyProperties(properties);
    return {"MQSTR", bigEndian, ccsid};
  }
  // A reader would take the front of an MQHRF2 body for one more header, and the marker would no longer fit.
  const auto isFormat = [](const Property& property) {
    const std::string_view format = trimmed(property.value.value_or(""));
    return format.size() <= formatBytes && isPlainText(format) && format != "MQHRF2";
  };
  return {trimmed(jms::takeProperty(properties, jms::mqFormatProperty, isFormat).value_or("")),
          takeWord(properties, jms::mqEncodingProperty).value_or(bigEndian),
          takeWord(properties, jms::mqCharsetProperty).value_or(ccsid)};
}

std::string destinationOf(std::string_view replyTo) {
  const auto queue = jms::queueIn(replyTo);
  return printable(queue ? jms::uriOf(*queue) : std::string("topic://").append(replyTo));
}

std::string jmsElements(const Message& message, std::string_view topic, std::vector<Property>& properties) {
  std::string xml = element("Dst", message.atQueue ? std::string(jms::queuePrefix).append(message.address)
                                                   : "topic://" + printable(topic));
  if (message.replyTo) xml += element("Rto", destinationOf(*message.replyTo));
  if (message.timestamp) xml += element("Tms", std::to_string(*message.timestamp));
  if (message.expiresAt) xml += element("Exp", std::to_string(*message.expiresAt));
  if (const auto& id = message.correlationId) {
    xml += element("Cid", isPlainText(*id) ? std::string(*id) : "ID:" + lowerCase(jms::toHex(*id)));
    // jms.Cid cannot say that an id is bytes.
    if (!isPlainText(*id)) properties.push_back({correlationProperty, id, ValueType::bytes});
  }
  if (message.priority) xml += element("Pri", std::to_string(*message.priority));
  xml += element("Dlv", message.transient ? "1" : "2");
  if (const auto group = jms::takeProperty(properties, jms::groupProperty)) xml += element("Gid", *group);
  if (const auto number = jms::takeProperty(properties, jms::groupSequenceProperty, jms::isGroupSequence))
    xml += element("Seq", trimmed(*number));
  return xml;
}

}  // namespace

std::string headerFor(const Message& message, std::string_view topic, std::string_view charset) {
  Arena arena;
  std::vector<Property> properties;
  packFields(message, nativeFields, arena, properties);
  std::string folders;
  const BodyDescription body = takeDescription(message, charset, properties);
  putFolder(folders, "mcd", mcdElements(message, properties));
  putFolder(folders, "jms", jmsElements(message, topic, properties));
  jms::escapeNames(properties, true, arena);
  std::string content;
  for (const Property& property : properties) content += element(property);
  putFolder(folders, "usr", content);
  putFolder(
      folders, "mqps",
      element("Top", printable(topic)) + (message.retain ? element("Ret", "true", ValueType::boolean) : ""));

  std::string header = "RFH ";
  for (const size_t word :
       {size_t{2}, fixedBytes + folders.size(), size_t{body.encoding}, size_t{body.ccsid}})
    putWord(header, word);
  header.append(body.format).append(formatBytes - body.format.size(), ' ');
  putWord(header, 0);
  putWord(header, utf8Ccsid);
  return header + folders;
}

}  // namespace topicbridge::rfh2
