// A map or a stream as IBM's JMS client writes it. That is not quite XML: a name is never escaped, and text
// may hold any control character.

#include <fmt/format.h>
#include <pugixml.hpp>

#include "bridge/message/formats/body_forms.h"
#include "bridge/message/formats/mq_xml.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

constexpr std::string_view namedElement = "<elt name=\"";
// Bytes that are never in UTF-8 hide from the parser a NUL, and an ampersand in a name.
constexpr char hiddenNul = '\xFF';
constexpr char hiddenAmpersand = '\xFE';
// An item has two tags and up to three attributes.
constexpr size_t maxMarkup = 5 * (maxBodyItems + 1);

[[noreturn]] void refuseXml() { throw Problem("its body is not a map or stream in MQ's XML", ""); }

// Also refuses a text whose parsed document would take many times its own size.
std::string hiddenFromParser(std::string_view text) {
  if (!isUtf8(text)) refuseXml();
  std::string xml(text);
  size_t markup = 0;
  char before = 0;
  for (char& c : xml) {
    if (c == '<' || (before == '=' && (c == '"' || c == '\''))) ++markup;
    if (c == '\0') c = hiddenNul;
    if (c != ' ' && c != '\t' && c != '\r' && c != '\n') before = c;
  }
  if (markup > maxMarkup) refuseXml();
  for (size_t at = xml.find(namedElement); at != std::string::npos; at = xml.find(namedElement, at)) {
    for (at += namedElement.size(); at < xml.size() && xml[at] != '"'; ++at) {
      if (xml[at] == '&') xml[at] = hiddenAmpersand;
    }
  }
  return xml;
}

std::string revealed(std::string text) {
  std::ranges::replace(text, hiddenNul, '\0');
  std::ranges::replace(text, hiddenAmpersand, '&');
  return text;
}

// Older clients write a map's name as that of the element.
BodyItem itemIn(pugi::xml_node element, bool isMap) {
  if (element.type() != pugi::node_element) refuseXml();
  BodyItem item;
  if (isMap) item.name = revealed(element.attribute("name").as_string(element.name()));
  if (element.attribute("xsi:nil").as_bool()) return item;
  std::string content;
  for (const pugi::xml_node part : element.children()) {
    if (part.type() == pugi::node_element) refuseXml();
    content += part.value();
  }
  const std::string_view dataType = element.attribute("dt").value();
  item.isCharacter = dataType == "char";
  item.type = mqxml::typeOf(dataType);
  item.value = mqxml::valueOf(item.type, revealed(std::move(content)));
  if (!item.value) refuseXml();
  return item;
}

// As IBM's client does, writes a character beyond U+FFFF by its number, which any character set can hold.
void appendContent(std::string& xml, std::string_view content) {
  while (!content.empty()) {
    const char32_t character = takeCharacter(content).value_or(0);
    if (character > 0xFFFF) {
      xml += fmt::format("&#x{:x};", std::uint32_t{character});
    } else {
      appendUtf8(xml, character);
    }
  }
}

void appendElement(std::string& xml, const BodyItem& item, bool isMap) {
  if (isMap && (item.name.empty() || item.name.find('"') != std::string::npos)) {
    throw Problem(fmt::format("its map has the name {}, but a name in MQ's XML cannot be empty or hold a "
                              "double quote",
                              inQuotes(item.name)),
                  "rename it");
  }
  xml += isMap ? fmt::format("{}{}\"", namedElement, item.name) : "<elt";
  const std::string_view dataType = item.isCharacter ? "char" : mqxml::dataTypeOf(item.type);
  if (!dataType.empty()) xml += fmt::format(" dt='{}'", dataType);
  xml += item.value ? ">" : " xsi:nil='true'>";
  if (item.value) appendContent(xml, mqxml::contentOf(item.type, *item.value));
  xml += "</elt>";
}

}  // namespace

std::string xmlOf(const StructuredBody& body) {
  std::string xml = body.isMap ? "<map>" : "<stream>";
  for (const BodyItem& item : body.items) appendElement(xml, item, body.isMap);
  return xml + (body.isMap ? "</map>" : "</stream>");
}

StructuredBody readXmlBody(std::string_view text, bool isMap) {
  std::string xml = hiddenFromParser(text);
  pugi::xml_document document;
  const pugi::xml_parse_result result = document.load_buffer_inplace(
      xml.data(), xml.size(), pugi::parse_escapes | pugi::parse_cdata | pugi::parse_ws_pcdata_single,
      pugi::encoding_utf8);
  const pugi::xml_node root = document.first_child();
  if (!result || root != document.last_child() || std::string_view(root.name()) != (isMap ? "map" : "stream"))
    refuseXml();
  StructuredBody body{isMap};
  for (const pugi::xml_node element : root.children()) {
    const bool isBlank = element.type() == pugi::node_pcdata && trimmed(element.value()).empty();
    if (!isBlank) body.items.push_back(itemIn(element, isMap));
  }
  return body;
}

}  // namespace topicbridge::jms
