#include "bridge/base/hash.h"

#include <sys/random.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cerrno>
#include <system_error>

namespace topicbridge {

#ifdef __x86_64__
// The library's own build of the same hash, which uses the widest vectors that the processor has. Its header
// cannot be combined with XXH_INLINE_ALL.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" std::uint64_t XXH3_64bits_withSeed_dispatch(const void* bytes, size_t size, std::uint64_t seed);
#endif

std::uint64_t hashOf(std::string_view bytes, std::uint64_t seed) {
#ifdef __x86_64__
  if (bytes.size() > XXH3_MIDSIZE_MAX) return XXH3_64bits_withSeed_dispatch(bytes.data(), bytes.size(), seed);
#endif
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

std::uint64_t randomNumber() {
  std::uint64_t number = 0;
  if (getentropy(&number, sizeof number) != 0)
    throw std::system_error(errno, std::generic_category(), "getentropy");
  return number;
}

void writeHex(std::uint64_t number, char* digits) {
  for (int at = 15; at >= 0; --at, number >>= 4U) digits[at] = "0123456789abcdef"[number & 0xFU];
}

void appendHex(std::string& out, std::uint64_t number) {
  out.resize(out.size() + 16);
  writeHex(number, &out[out.size() - 16]);
}

std::string hex(std::uint64_t number) {
  std::string digits;
  appendHex(digits, number);
  return digits;
}

}  // namespace topicbridge
