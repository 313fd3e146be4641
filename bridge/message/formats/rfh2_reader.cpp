#include <fmt/format.h>
#include <pugixml.hpp>

#include <utility>

#include "bridge/message/formats/body_forms.h"
#include "bridge/message/formats/jms.h"
#include "bridge/message/formats/mcd.h"
#include "bridge/message/formats/mq_xml.h"
#include "bridge/message/formats/rfh2.h"
#include "bridge/message/marker.h"
#include "mappings/text/charset.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge::rfh2 {
namespace {

constexpr size_t maxHeaders = 16;
constexpr size_t maxNesting = 8;
constexpr size_t maxFolderBytes = 4 * mebibyte;  // For all of a message's headers together.
constexpr size_t maxNameBytes = 4095;
constexpr std::string_view ebcdicId = "\xD9\xC6\xC8\x40";

[[noreturn]] void refuse(const std::string& cause) {
  throw Problem("2334 MQRC_RFH_ERROR: its RFH2 header " + cause, "correct the application that sent it");
}

// Three CCSIDs of UTF-16 leave the byte order to the header.
std::string charsetOf(std::uint32_t ccsid, bool littleEndian) {
  const auto charset = charsetNamed(std::to_string(ccsid));
  if (!charset) refuse(fmt::format("names the unknown character set {}", ccsid));
  return (ccsid == 1200 || ccsid == 13488 || ccsid == 17584) && littleEndian ? "UTF-16LE" : *charset;
}

class Reader {
 public:
  Reader(Message& message, Arena& arena)
      : message_(message), arena_(arena), rest_(message.body.value_or("")) {}

  Contents run() {
    readHeader();
    for (size_t count = 1; format_ == "MQHRF2"; ++count) {
      if (count == maxHeaders) refuse(fmt::format("is one of more than {} in a chain", maxHeaders));
      readHeader();
    }
    const auto whole = std::exchange(
        message_.body, content_.domain == "jms_none" && rest_.empty() ? std::nullopt : std::optional(rest_));
    jms::unescapeNames(properties_, arena_);
    if (hasCopiedMarker(whole)) {
      dropCarriedFields(properties_);
      retain_.reset();
    }
    if (retain_) message_.retain = *retain_;
    describeContent();
    describeBody();
    const auto isBytes = [](const Property& property) { return property.type == ValueType::bytes; };
    if (const auto id = jms::takeProperty(properties_, correlationProperty, isBytes))
      message_.correlationId = id;
    message_.properties.insert(message_.properties.end(), properties_.begin(), properties_.end());
    absorbCarriedFields(message_, nativeFields, arena_);
    if (!contents_.topic) contents_.topic = destinationTopic_;
    return contents_;
  }

 private:
  // A gateway may have renamed the message without reading its header. The inner marker then does not fit,
  // but that gateway's outer marker fits the `whole` body, so the inner one does not count as copied.
  [[nodiscard]] bool hasCopiedMarker(std::optional<std::string_view> whole) const {
    if (!retain_ && !hasCarriedFields(properties_)) return false;
    return Marker::of({message_.address, message_.body, properties_}).copied &&
           !Marker::of({message_.address, whole, message_.properties}).fits;
  }

  [[nodiscard]] std::uint32_t wordAt(std::string_view bytes, size_t at) const {
    std::uint32_t word = 0;
    for (size_t index = 0; index < 4; ++index)
      word = (word << 8U) | static_cast<unsigned char>(bytes[at + (littleEndian_ ? 3 - index : index)]);
    return word;
  }

  // Turns the mcd folder into properties.
  void describeContent() {
    const std::string uri = content_.uri();
    if (ContentDescriptor::in(uri) == content_) {
      properties_.insert(properties_.begin(), {jms::typeProperty, arena_.keep(uri)});
      return;
    }
    std::vector<Property> parts;
    if (isStructured())
      parts.push_back(
          {jms::bodyProperty, arena_.keep(std::string(jms::xmlBodyPrefix).append(content_.domain))});
    if (content_.hasOwnDomain()) parts.push_back({domainProperty, content_.domain});
    if (!content_.set.empty()) parts.push_back({setProperty, content_.set});
    if (hasType_) parts.push_back({jms::typeProperty, content_.type});
    if (!content_.format.empty()) parts.push_back({formatProperty, content_.format});
    properties_.insert(properties_.begin(), parts.begin(), parts.end());
    if (content_.domain == "jms_object") message_.contentType = jms::objectContentType;
  }

  [[nodiscard]] bool isStructured() const {
    return content_.domain == "jms_map" || content_.domain == "jms_stream";
  }

  // Text is converted, and so needs no description. Bytes keep whatever the writer would not assume.
  void describeBody() {
    message_.isText =
        format_ == "MQSTR" || (format_.empty() && (isStructured() || content_.domain == "jms_text"));
    if (message_.isText) {
      if (ccsid_) contents_.charset = arena_.keep(charsetOf(*ccsid_, (encoding_ & 0xFU) == 2));
      jms::dropMqBodyProperties(properties_);
      return;
    }
    const auto set = [&](std::string_view name, const std::string& value, ValueType type) {
      std::erase_if(properties_, [&](const Property& property) { return property.name == name; });
      properties_.push_back({name, arena_.keep(value), type});
    };
    if (!format_.empty()) set(jms::mqFormatProperty, format_, ValueType::string);
    if (encoding_ != bigEndian)
      set(jms::mqEncodingProperty, std::to_string(static_cast<std::int32_t>(encoding_)), ValueType::int32);
    if (ccsid_ && *ccsid_ != utf8Ccsid)
      set(jms::mqCharsetProperty, std::to_string(*ccsid_), ValueType::int32);
  }

  void readHeader() {
    if (rest_.size() < fixedBytes || !startsWithHeader(rest_))
      refuse("is cut short, or is not where the previous header says");
    littleEndian_ = rest_[4] != 0;
    if (wordAt(rest_, 4) != 2) refuse(fmt::format("has version {}, and only 2 is read", wordAt(rest_, 4)));
    const size_t length = wordAt(rest_, 8);
    if (length < fixedBytes || length > rest_.size())
      refuse(fmt::format("gives its length as {}, where {} bytes are left", length, rest_.size()));
    folderBytes_ += length;
    if (folderBytes_ > maxFolderBytes) refuse("is over " + formatSize(maxFolderBytes));
    const std::string_view header = rest_.substr(0, length);
    rest_.remove_prefix(length);

    const std::string_view written = header.substr(20, formatBytes);
    const std::string format =
        header.starts_with(ebcdicId) ? convertText(written, "IBM500", utf8) : std::string(written);
    format_ = trimmed(std::string_view(format).substr(0, format.find('\0')));
    encoding_ = wordAt(header, 12);
    // A CCSID of 0 or below inherits the character set of whatever came before.
    if (const std::uint32_t ccsid = wordAt(header, 16); ccsid != 0 && ccsid <= INT32_MAX) ccsid_ = ccsid;

    for (std::string_view folders = header.substr(fixedBytes); !folders.empty();) {
      if (folders.size() < 4 || wordAt(folders, 0) > folders.size() - 4)
        refuse("has a folder that runs past its end");
      const std::string_view folder = folders.substr(4, wordAt(folders, 0));
      folders.remove_prefix(4 + folder.size());
      const std::uint32_t ccsid = wordAt(header, 32);
      readFolder(ccsid == utf8Ccsid ? std::string(folder)
                                    : convertText(folder, charsetOf(ccsid, littleEndian_), utf8));
    }
  }

  void readFolder(std::string xml) {
    xml.resize(std::min(xml.size(), xml.find('\0')));
    if (trimmed(xml).empty()) return;
    if (!isUtf8(xml)) refuse("has a folder that is not UTF-8");
    pugi::xml_document document;
    const pugi::xml_parse_result result = document.load_buffer_inplace(
        xml.data(), xml.size(), pugi::parse_escapes | pugi::parse_cdata | pugi::parse_ws_pcdata_single,
        pugi::encoding_utf8);
    if (!result)
      refuse(fmt::format("has a folder that is not well formed at byte {}: {}", result.offset,
                         lowerCase(result.description())));
    for (const pugi::xml_node folder : document.children()) {
      const std::string name = folder.name();
      if (name == "mcd" || name == "jms" || name == "mqps") {
        for (const pugi::xml_node field : folder.children()) {
          if (!isNull(field)) readField(name + "." + field.name(), arena_.keep(field.text().get()));
        }
      } else if (!name.starts_with("mq") && !name.starts_with("psc")) {
        readProperties(folder, name == "usr" ? "" : name + ".", 0);
      }
    }
  }

  static bool isNull(pugi::xml_node element) { return element.attribute("xsi:nil").as_bool(); }

  static std::int64_t numberOf(const std::string& name, std::string_view text, std::int64_t most) {
    const auto value = readValue(ValueType::int64, text);
    if (!value || std::get<std::int64_t>(*value) < 0 || std::get<std::int64_t>(*value) > most)
      refuse(fmt::format("has {} as its {}", inQuotes(text), name));
    return std::get<std::int64_t>(*value);
  }

  std::string_view replyToIn(std::string_view destination) {
    const auto queue = jms::queueIn(destination);
    return queue ? arena_.keep(jms::uriOf(*queue)) : topicIn(destination).value_or(destination);
  }

  static std::optional<std::string_view> topicIn(std::string_view destination) {
    constexpr std::string_view scheme = "topic://";
    if (!destination.starts_with(scheme)) return std::nullopt;
    return destination.substr(scheme.size(), destination.find('?') - scheme.size());
  }

  void readField(const std::string& name, std::string_view text) {
    if (name == domainProperty) content_.domain = text;
    if (name == setProperty) content_.set = text;
    if (name == formatProperty) content_.format = text;
    if (name == "mcd.Type") {
      content_.type = text;
      hasType_ = true;
    }
    if (name == "jms.Dst") destinationTopic_ = topicIn(text);
    if (name == "jms.Rto") message_.replyTo = replyToIn(text);
    if (name == "jms.Tms") message_.timestamp = numberOf(name, text, INT64_MAX);
    if (name == "jms.Exp" && numberOf(name, text, INT64_MAX) != 0)
      message_.expiresAt = numberOf(name, text, INT64_MAX);
    if (name == "jms.Cid") message_.correlationId = text;
    if (name == "jms.Pri") message_.priority = static_cast<std::uint8_t>(numberOf(name, text, maxPriority));
    if (name == "jms.Dlv") message_.transient = text == "1";
    if (name == "jms.Gid") properties_.push_back({jms::groupProperty, text});
    if (name == "jms.Seq" && readValue(ValueType::int32, text))
      properties_.push_back({jms::groupSequenceProperty, text, ValueType::int32});
    if (name == "mqps.Top" && !text.empty()) contents_.topic = text;
    if (name == "mqps.Ret") retain_ = text == "1" || text == "true";
  }

  // A nested element's name is prefixed with its group's name and a dot.
  void readProperties(pugi::xml_node group, const std::string& prefix, size_t depth) {
    if (depth == maxNesting) refuse(fmt::format("has groups nested more than {} deep", maxNesting));
    for (const pugi::xml_node element : group.children()) {
      if (element.type() != pugi::node_element) continue;
      const std::string name = prefix + element.name();
      nameBytes_ += name.size();
      if (name.size() > maxNameBytes || nameBytes_ > maxMetadataBytes)
        refuse("has property names that are too long");
      if (!element.find_child([](pugi::xml_node child) { return child.type() == pugi::node_element; })
               .empty()) {
        readProperties(element, name + ".", depth + 1);
      } else {
        properties_.push_back(isNull(element) ? Property{arena_.keep(name)}
                                              : propertyOf(arena_.keep(name), element));
      }
    }
  }

  Property propertyOf(std::string_view name, pugi::xml_node element) {
    const std::string_view dataType = element.attribute("dt").as_string("string");
    const ValueType type = mqxml::typeOf(dataType);
    const std::string_view written = element.text().get();
    const auto text = mqxml::valueOf(type, written);
    if (!text) refuse(fmt::format("has {} as the {} {}", inQuotes(written), dataType, inQuotes(name)));
    return {name, arena_.keep(*text), type};
  }

  Message& message_;
  Arena& arena_;
  std::string_view rest_;
  bool littleEndian_ = false;
  // These three describe what follows the last header that was read.
  std::string format_;
  std::uint32_t encoding_ = bigEndian;
  std::optional<std::uint32_t> ccsid_;
  ContentDescriptor content_;
  bool hasType_ = false;
  std::optional<bool> retain_;
  size_t folderBytes_ = 0;
  size_t nameBytes_ = 0;
  std::vector<Property> properties_;
  std::optional<std::string_view> destinationTopic_;
  Contents contents_;
};

}  // namespace

bool startsWithHeader(std::string_view body) {
  // Text that happens to start with the same letters has no NUL in the place of the version.
  return (body.starts_with("RFH ") || body.starts_with(ebcdicId)) &&
         body.substr(4, 4).find('\0') != std::string_view::npos;
}

Contents unwrap(Message& message, Arena& arena) { return Reader(message, arena).run(); }

}  // namespace topicbridge::rfh2
