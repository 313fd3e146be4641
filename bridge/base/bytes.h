#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

// The two encodings that everything in the store is made of: LEB128 numbers, and text after its length.
namespace topicbridge {

[[gnu::always_inline]] inline void putNumber(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) [[unlikely]]
    out += static_cast<char>(number | 0x80U);
  out += static_cast<char>(number);
}

inline void putText(std::string& out, std::string_view text) {
  putNumber(out, text.size());
  out += text;
}

struct MalformedBytes : std::runtime_error {
  MalformedBytes() : std::runtime_error("a stored record is malformed") {}
};

// Throws MalformedBytes rather than read past the end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  [[gnu::always_inline]] std::uint64_t number() {
    if (rest_.empty() || static_cast<unsigned char>(rest_.front()) >= 0x80) return longNumber();
    const auto byte = static_cast<unsigned char>(rest_.front());
    rest_.remove_prefix(1);
    return byte;
  }

  std::string_view text() {
    const std::uint64_t size = number();
    if (size > rest_.size()) throw MalformedBytes();
    const std::string_view text = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return text;
  }

 private:
  std::uint64_t longNumber() {
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && !rest_.empty(); shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_.front());
      rest_.remove_prefix(1);
      number |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return number;
    }
    throw MalformedBytes();
  }

  std::string_view rest_;
};

}  // namespace topicbridge
