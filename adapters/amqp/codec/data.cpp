#include "adapters/amqp/codec/data.h"

#include <proton/error.h>

#include <algorithm>
#include <array>
#include <utility>

namespace topicbridge::amqp {
namespace {

constexpr size_t maxNesting = 32;
constexpr std::uint64_t firstSection = 0x70;
constexpr std::array<std::string_view, 9> sectionNames{"amqp:header:list",
                                                       "amqp:delivery-annotations:map",
                                                       "amqp:message-annotations:map",
                                                       "amqp:properties:list",
                                                       "amqp:application-properties:map",
                                                       "amqp:data:binary",
                                                       "amqp:amqp-sequence:list",
                                                       "amqp:amqp-value:*",
                                                       "amqp:footer:map"};

std::string_view take(std::string_view& bytes, size_t count) {
  if (count > bytes.size()) throw Undecodable("the AMQP data is truncated");
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

unsigned takeByte(std::string_view& bytes) { return static_cast<unsigned char>(take(bytes, 1).front()); }

// A constructor's high half says how wide its value is, or else how wide its size and count are.
size_t takeSize(std::string_view& bytes, unsigned constructor) {
  return (constructor >> 4U) % 2 == 0 ? takeByte(bytes) : wordAt(take(bytes, 4));
}

std::string_view takeContents(std::string_view& bytes, unsigned constructor) {
  constexpr std::string_view known =
      "@ABCDEPQRSTUV`apqrst\x80\x81\x82\x83\x84\x94\x98\xA0\xA1\xA3\xB0\xB1\xB3\xC0\xC1\xD0\xD1\xE0\xF0";
  if (known.find(static_cast<char>(constructor)) == std::string_view::npos)
    throw Undecodable("an AMQP value has an unknown type");
  const unsigned category = constructor >> 4U;
  if (category >= 10) return take(bytes, takeSize(bytes, constructor));
  return take(bytes, category == 4 ? 0 : size_t{1} << (category - 5));
}

std::string_view takeValue(std::string_view& bytes) {
  std::string_view contents;
  for (size_t values = 1; values > 0; --values) {
    if (const unsigned constructor = takeByte(bytes); constructor == 0) {
      values += 2;
    } else {
      contents = takeContents(bytes, constructor);
    }
  }
  return contents;
}

// The checking functions add the number of values that they pass over to `values`.
void checkValue(std::string_view& bytes, size_t depth, size_t& values);

unsigned takeConstructor(std::string_view& bytes, size_t depth, size_t& values) {
  if (depth > maxNesting) throw Undecodable("an AMQP value is nested more than 32 deep");
  const unsigned constructor = takeByte(bytes);
  if (constructor != 0) return constructor;
  checkValue(bytes, depth + 1, values);
  return takeConstructor(bytes, depth + 1, values);
}

void checkContents(std::string_view& bytes, unsigned constructor, size_t depth, size_t& values) {
  std::string_view items = takeContents(bytes, constructor);
  ++values;
  if (constructor < 0xC0) return;
  size_t count = takeSize(items, constructor);
  if (count == 0 && items.empty()) return;
  // The items of an array share one constructor, and may then have no bytes at all.
  const unsigned shared = constructor >= 0xE0 ? takeConstructor(items, depth + 1, values) : 0;
  if (shared >> 4U == 4) values += std::exchange(count, 0);
  for (; count > 0; --count)
    checkContents(items, shared != 0 ? shared : takeConstructor(items, depth + 1, values), depth + 1, values);
  if (!items.empty()) throw Undecodable("an AMQP section is malformed");
}

void checkValue(std::string_view& bytes, size_t depth, size_t& values) {
  checkContents(bytes, takeConstructor(bytes, depth, values), depth, values);
}

}  // namespace

void putWord(std::string& out, std::uint32_t word) {
  for (const unsigned shift : {24U, 16U, 8U, 0U}) out += static_cast<char>(word >> shift);
}

std::uint32_t wordAt(std::string_view bytes) {
  std::uint32_t word = 0;
  for (const unsigned char byte : bytes.substr(0, 4)) word = (word << 8U) | byte;
  return word;
}

std::optional<std::uint32_t> numberIn(std::string_view list, size_t index) {
  const unsigned kind = takeByte(list);
  if (kind == 0x45) return std::nullopt;
  if (kind != 0xC0 && kind != 0xD0) throw Undecodable("an AMQP value that must be a list has another type");
  std::string_view items = takeContents(list, kind);
  if (takeSize(items, kind) <= index) return std::nullopt;
  for (; index > 0; --index) takeValue(items);
  switch (const unsigned constructor = takeByte(items)) {
    case 0x40: return std::nullopt;
    case 0x41: return 1;
    case 0x42:
    case 0x43: return 0;
    case 0x52:
    case 0x56:
    case 0x60:
    case 0x70: return wordAt(takeContents(items, constructor));
    default: throw Undecodable("an AMQP field has the wrong type");
  }
}

Described::Described(std::string_view& bytes) : whole(bytes) {
  if (take(bytes, 1).front() != '\0')
    throw Undecodable("the AMQP data has a value where a section must start");
  const bool named = bytes.starts_with('\xA3') || bytes.starts_with('\xB3');
  const std::string_view descriptor = takeValue(bytes);
  if (named) {
    name = descriptor;
    code = firstSection + (std::ranges::find(sectionNames, descriptor) - sectionNames.begin());
  } else {
    for (const unsigned char byte : descriptor.substr(0, 8)) code = (code << 8U) | byte;
  }
  value = bytes;
  takeValue(bytes);
  value.remove_suffix(bytes.size());
  whole.remove_suffix(bytes.size());
}

std::optional<std::string_view> Described::contents(pn_type_t type) const {
  const unsigned shortForm = type == PN_STRING ? 0xA1 : 0xA0;
  const auto constructor = static_cast<unsigned char>(value.front());
  if (constructor != shortForm && constructor != shortForm + 0x10) return std::nullopt;
  return value.substr(constructor == shortForm ? 2 : 5);
}

pn_data_t* Data::start(std::uint64_t code, pn_type_t type) {
  pn_data_t* const data = data_.get();
  pn_data_clear(data);
  enterDescribed(data, code, type);
  return data;
}

void Data::appendTo(std::string& out) const {
  const size_t before = out.size();
  for (size_t room = 512;; room *= 8) {
    out.resize(before + room);
    const ssize_t size = pn_data_encode(get(), &out[before], room);
    if (size == PN_OVERFLOW) continue;
    if (size < 0) throw Undecodable("the AMQP library (Qpid Proton) cannot encode a section");
    out.resize(before + static_cast<size_t>(size));
    return;
  }
}

size_t Data::check(std::string_view value) {
  size_t values = 0;
  checkValue(value, 0, values);
  if (!value.empty()) throw Undecodable("an AMQP section is malformed");
  return values;
}

pn_data_t* Data::open(std::string_view value) {
  check(value);
  pn_data_t* const data = data_.get();
  pn_data_clear(data);
  const ssize_t used = pn_data_decode(data, value.data(), value.size());
  if (used == PN_OUT_OF_MEMORY) throw Undecodable("an AMQP section has more than 65,535 values");
  if (used != static_cast<ssize_t>(value.size())) throw Undecodable("an AMQP section is malformed");
  pn_data_rewind(data);
  pn_data_next(data);
  pn_data_enter(data);
  return data;
}

std::optional<std::string_view> textAt(pn_data_t* data) {
  const pn_type_t type = pn_data_type(data);
  if (type != PN_STRING && type != PN_SYMBOL && type != PN_BINARY) return std::nullopt;
  return viewOf(pn_data_get_bytes(data));
}

pn_data_t* enterMap(pn_data_t* data) {
  pn_data_put_map(data);
  pn_data_enter(data);
  return data;
}

void enterDescribed(pn_data_t* data, std::uint64_t code, pn_type_t type) {
  pn_data_put_described(data);
  pn_data_enter(data);
  pn_data_put_ulong(data, code);
  type == PN_MAP ? pn_data_put_map(data) : pn_data_put_list(data);
  pn_data_enter(data);
}

bool findKey(pn_data_t* map, std::string_view key) {
  while (pn_data_next(map)) {
    const bool found = textAt(map) == key;
    if (pn_data_next(map) && found) return true;
  }
  return false;
}

void putSymbols(pn_data_t* data, const std::vector<std::string_view>& symbols) {
  pn_data_put_array(data, false, PN_SYMBOL);
  pn_data_enter(data);
  for (const std::string_view symbol : symbols) pn_data_put_symbol(data, bytesOf(symbol));
  pn_data_exit(data);
}

bool hasSymbol(pn_data_t* data, std::string_view symbol) {
  pn_data_rewind(data);
  if (!pn_data_next(data)) return false;
  if (const auto one = textAt(data)) return one == symbol;
  for (pn_data_enter(data); pn_data_next(data);) {
    if (textAt(data) == symbol) return true;
  }
  return false;
}

}  // namespace topicbridge::amqp
