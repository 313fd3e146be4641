#include "mappings/text/charset.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>

#include "mappings/text/code_pages.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/transcoder.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

constexpr std::string_view numberedPrefix = "IBM";

unsigned firstCcsidOf(const CodePage& page) {
  std::string_view ccsids = page.ccsids;
  return static_cast<unsigned>(parseDigits(takeUntil(ccsids, ' ')).value_or(0));
}

const CodePage* pageNumbered(std::uint64_t ccsid) {
  const std::string word = std::to_string(ccsid);
  const auto pages = codePages();
  const auto found =
      std::ranges::find_if(pages, [&](const CodePage& page) { return isAmong(word, page.ccsids); });
  return found == pages.end() ? nullptr : &*found;
}

// Returns null if iconv lacks the set. Transcoders are slow to open, so each thread caches them.
Transcoder* transcoderFor(std::string_view charset) {
  thread_local std::map<std::string, std::unique_ptr<Transcoder>, std::less<>> kept;
  if (const auto found = kept.find(charset); found != kept.end()) return found->second.get();
  const auto ccsid = ccsidOf(charset);
  const CodePage* const page = ccsid ? pageNumbered(*ccsid) : nullptr;
  auto opened = page == nullptr ? Transcoder::open(charset) : Transcoder::open(*page);
  return opened ? kept.emplace(charset, std::move(opened)).first->second.get() : nullptr;
}

Transcoder& requireTranscoder(std::string_view charset) {
  Transcoder* const transcoder = transcoderFor(charset);
  if (transcoder == nullptr)
    throw Problem(fmt::format("this machine's iconv cannot convert {}", charset),
                  "install iconv's character set modules (gconv)");
  return *transcoder;
}

}  // namespace

std::optional<std::string> charsetNamed(std::string_view name) {
  std::string charset = upperCase(trimmed(name));
  for (const std::string_view prefix : {"", "IBM-", "IBM", "CP", "CCSID", "EBCDIC-"}) {
    const auto ccsid =
        charset.starts_with(prefix) ? parseDigits(trimmed(charset.substr(prefix.size()))) : std::nullopt;
    if (!ccsid) continue;
    // A page's other CCSIDs keep their own numbers, so that a copy declares the one that was asked for.
    const CodePage* const page = pageNumbered(*ccsid);
    charset = page != nullptr && firstCcsidOf(*page) == *ccsid
                  ? std::string(page->name)
                  : fmt::format("{}{:03}", numberedPrefix, *ccsid);
    break;
  }
  if (charset == "UTF8") charset = utf8;
  // A slash would ask iconv to approximate, or to leave characters out.
  const bool known =
      !charset.empty() && charset.find('/') == std::string::npos && transcoderFor(charset) != nullptr;
  return known ? std::optional(charset) : std::nullopt;
}

std::optional<unsigned> ccsidOf(std::string_view charset) {
  if (charset == utf8) return utf8Ccsid;
  if (charset.starts_with(numberedPrefix)) {
    const auto number = parseDigits(charset.substr(numberedPrefix.size()));
    return number && *number <= UINT16_MAX ? std::optional(static_cast<unsigned>(*number)) : std::nullopt;
  }
  const auto pages = codePages();
  const auto found = std::ranges::find(pages, charset, &CodePage::name);
  return found == pages.end() ? std::nullopt : std::optional(firstCcsidOf(*found));
}

std::string convertText(std::string_view text, std::string_view from, std::string_view to) {
  std::string converted;
  if (from != utf8 && to != utf8) {
    converted = convertText(text, from, utf8);
    return convertText(converted, utf8, to);
  }
  const size_t done = to == utf8 ? requireTranscoder(from).decode(text, converted)
                                 : requireTranscoder(to).encode(text, converted);
  if (done == text.size()) return converted;
  throw Problem(fmt::format("at byte {}, the text is not {}{}", done, from,
                            to == utf8 ? "" : fmt::format(", or has a character that {} lacks", to)),
                "check the mapping's character set");
}

}  // namespace topicbridge
