// A map or a stream in AMQP's encoding. Only JMS's types are known here, none of which nests. The core links
// no broker's library, and Proton's codec would stop at 65,535 values.

#include <bit>

#include "bridge/message/formats/body_forms.h"
#include "bridge/message/formats/jms.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

// The format codes of AMQP 1.0, and the descriptors of its two sections.
enum class Code : std::uint8_t {
  described = 0x00,
  null = 0x40,
  yes = 0x41,
  no = 0x42,
  list0 = 0x45,
  int8 = 0x51,
  smallUlong = 0x53,
  smallInt = 0x54,
  smallLong = 0x55,
  boolean = 0x56,
  int16 = 0x61,
  int32 = 0x71,
  float32 = 0x72,
  character = 0x73,
  sequenceSection = 0x76,
  valueSection = 0x77,
  wideUlong = 0x80,
  int64 = 0x81,
  float64 = 0x82,
  binary8 = 0xA0,
  string8 = 0xA1,
  symbol8 = 0xA3,
  binary32 = 0xB0,
  string32 = 0xB1,
  symbol32 = 0xB3,
  list8 = 0xC0,
  map8 = 0xC1,
  list32 = 0xD0,
  map32 = 0xD1
};

void putBits(std::string& out, std::uint64_t bits, size_t width) {
  while (width-- > 0) out += static_cast<char>(bits >> (8 * width));
}

void putCoded(std::string& out, Code code, std::uint64_t bits = 0, size_t width = 0) {
  out += static_cast<char>(code);
  putBits(out, bits, width);
}

void putSized(std::string& out, std::string_view bytes, Code narrow, Code wide) {
  const bool isShort = bytes.size() <= UINT8_MAX;
  putCoded(out, isShort ? narrow : wide, bytes.size(), isShort ? 1 : 4);
  out += bytes;
}

void putItem(std::string& out, const BodyItem& item) {
  if (!item.value) {
    putCoded(out, Code::null);
    return;
  }
  std::string_view text = *item.value;
  if (item.isCharacter) {
    putCoded(out, Code::character, takeCharacter(text).value_or(0), 4);
    return;
  }
  const Value value = readValue(item.type, text).value_or(Value());
  switch (item.type) {
    case ValueType::string: putSized(out, text, Code::string8, Code::string32); break;
    case ValueType::bytes: putSized(out, text, Code::binary8, Code::binary32); break;
    case ValueType::boolean: putCoded(out, std::get<bool>(value) ? Code::yes : Code::no); break;
    case ValueType::int8: putCoded(out, Code::int8, std::get<std::int32_t>(value), 1); break;
    case ValueType::int16: putCoded(out, Code::int16, std::get<std::int32_t>(value), 2); break;
    case ValueType::int32: putCoded(out, Code::int32, std::get<std::int32_t>(value), 4); break;
    case ValueType::int64: putCoded(out, Code::int64, std::get<std::int64_t>(value), 8); break;
    case ValueType::float32:
      putCoded(out, Code::float32, std::bit_cast<std::uint32_t>(std::get<float>(value)), 4);
      break;
    case ValueType::float64:
      putCoded(out, Code::float64, std::bit_cast<std::uint64_t>(std::get<double>(value)), 8);
      break;
  }
}

class AmqpBodyReader {
 public:
  AmqpBodyReader(std::string_view bytes, bool isMap) : rest_(bytes), body_{isMap} {}

  // A map is one value section. A stream is one too, or any number of sequence sections.
  StructuredBody run() {
    require(!rest_.empty());
    for (bool isFirst = true; !rest_.empty(); isFirst = false) {
      const bool isValue = readDescriptor() == Code::valueSection;
      readItems();
      require(isValue ? isFirst && rest_.empty() : !body_.isMap);
    }
    return std::move(body_);
  }

 private:
  static void require(bool holds) {
    if (!holds) throw Problem("its body is not a JMS map or stream in AMQP's encoding", "");
  }

  std::string_view take(size_t size) {
    require(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  template <typename Number>
  Number number() {
    std::uint64_t bits = 0;
    for (const char byte : take(sizeof(Number))) bits = (bits << 8U) | static_cast<unsigned char>(byte);
    return static_cast<Number>(bits);
  }

  Code code() { return static_cast<Code>(number<std::uint8_t>()); }
  size_t size(bool isWide) { return isWide ? number<std::uint32_t>() : number<std::uint8_t>(); }

  Code readDescriptor() {
    require(code() == Code::described);
    const Code type = code();
    if (type == Code::symbol8 || type == Code::symbol32) {
      const std::string_view name = take(size(type == Code::symbol32));
      require(name == "amqp:amqp-value:*" || name == "amqp:amqp-sequence:list");
      return name.ends_with('*') ? Code::valueSection : Code::sequenceSection;
    }
    require(type == Code::smallUlong || (type == Code::wideUlong && take(7) == std::string(7, '\0')));
    const Code section = code();
    require(section == Code::valueSection || section == Code::sequenceSection);
    return section;
  }

  void readItems() {
    const Code type = code();
    if (type == Code::list0 && !body_.isMap) return;
    const bool isWide = type == (body_.isMap ? Code::map32 : Code::list32);
    require(isWide || type == (body_.isMap ? Code::map8 : Code::list8));
    const size_t bytes = size(isWide);
    require(bytes <= rest_.size());
    const size_t after = rest_.size() - bytes;
    const size_t values = size(isWide);
    const size_t valuesPerItem = body_.isMap ? 2 : 1;
    require(values % valuesPerItem == 0 && body_.items.size() + (values / valuesPerItem) <= maxBodyItems);
    for (size_t left = values; left > 0; left -= valuesPerItem) {
      std::string name = body_.isMap ? readName() : "";
      body_.items.emplace_back(readItem()).name = std::move(name);
    }
    require(rest_.size() == after);
  }

  // Clients in other languages often write a name as a symbol.
  std::string readName() {
    const Code type = code();
    const bool isWide = type == Code::string32 || type == Code::symbol32;
    require(isWide || type == Code::string8 || type == Code::symbol8);
    return std::string(take(size(isWide)));
  }

  BodyItem readItem() {
    const auto as = [](ValueType type, std::string_view text) {
      return BodyItem{.value = std::string(text), .type = type};
    };
    const Code type = code();
    switch (type) {
      case Code::null: return {};
      case Code::yes: return as(ValueType::boolean, "true");
      case Code::no: return as(ValueType::boolean, "false");
      case Code::boolean: return as(ValueType::boolean, number<std::uint8_t>() == 0 ? "false" : "true");
      case Code::int8: return as(ValueType::int8, std::to_string(number<std::int8_t>()));
      case Code::int16: return as(ValueType::int16, std::to_string(number<std::int16_t>()));
      case Code::smallInt: return as(ValueType::int32, std::to_string(number<std::int8_t>()));
      case Code::int32: return as(ValueType::int32, std::to_string(number<std::int32_t>()));
      case Code::smallLong: return as(ValueType::int64, std::to_string(number<std::int8_t>()));
      case Code::int64: return as(ValueType::int64, std::to_string(number<std::int64_t>()));
      case Code::float32:
        return as(ValueType::float32, realText(std::bit_cast<float>(number<std::uint32_t>())));
      case Code::float64:
        return as(ValueType::float64, realText(std::bit_cast<double>(number<std::uint64_t>())));
      case Code::binary8:
      case Code::binary32: return as(ValueType::bytes, take(size(type == Code::binary32)));
      case Code::string8:
      case Code::string32: return as(ValueType::string, take(size(type == Code::string32)));
      default: break;
    }
    require(type == Code::character);
    const auto character = number<char32_t>();
    require(character < 0xD800 || (character >= 0xE000 && character <= 0xFFFF));
    std::string text;
    appendUtf8(text, character);
    return {.value = text, .isCharacter = true};
  }

  std::string_view rest_;
  StructuredBody body_;
};

}  // namespace

std::string amqpOf(const StructuredBody& body) {
  std::string items;
  for (const BodyItem& item : body.items) {
    if (body.isMap) putSized(items, item.name, Code::string8, Code::string32);
    putItem(items, item);
  }
  std::string out;
  for (const Code code :
       {Code::described, Code::smallUlong, body.isMap ? Code::valueSection : Code::sequenceSection})
    putCoded(out, code);
  putCoded(out, body.isMap ? Code::map32 : Code::list32, items.size() + 4, 4);
  putBits(out, body.items.size() * (body.isMap ? 2 : 1), 4);
  return out + items;
}

StructuredBody readAmqpBody(std::string_view bytes, bool isMap) { return AmqpBodyReader(bytes, isMap).run(); }

}  // namespace topicbridge::jms
