#include "bridge/store/pages.h"

#include <algorithm>
#include <array>
#include <bit>
#include <stdexcept>

#include "bridge/store/schema.h"

// Reading past the end of a view throws std::out_of_range, which loses just that record.
namespace topicbridge {
namespace {

constexpr char innerIndexPage = 2;
constexpr char leafIndexPage = 10;
constexpr char leafTablePage = 13;
constexpr size_t logHeaderBytes = 32;
constexpr size_t frameHeaderBytes = 24;

std::string readAt(std::ifstream& file, std::uint64_t at, size_t size) {
  std::string bytes(size, '\0');
  file.clear();
  file.seekg(static_cast<std::streamoff>(at));
  file.read(bytes.data(), static_cast<std::streamsize>(size));
  return bytes;
}

std::uint64_t bigEndian(std::string_view bytes, size_t at, size_t size) {
  std::uint64_t number = 0;
  for (; size > 0; --size) number = (number << 8U) | static_cast<unsigned char>(bytes.at(at++));
  return number;
}

std::uint32_t wordAt(std::string_view bytes, size_t at) {
  return static_cast<std::uint32_t>(bigEndian(bytes, at, 4));
}

std::uint64_t takeVarint(std::string_view bytes, size_t& at) {
  std::uint64_t number = 0;
  for (int count = 0; count < 8; ++count) {
    const std::uint64_t byte = bigEndian(bytes, at++, 1);
    number = (number << 7U) | (byte & 0x7FU);
    if (byte < 0x80) return number;
  }
  return (number << 8U) | bigEndian(bytes, at++, 1);
}

struct LogSum {
  bool isBigEndian;
  std::uint32_t first = 0;
  std::uint32_t second = 0;

  void add(std::string_view bytes) {
    const auto word = [&](size_t at) {
      return isBigEndian ? wordAt(bytes, at) : __builtin_bswap32(wordAt(bytes, at));
    };
    for (size_t at = 0; at < bytes.size(); at += 8) {
      first += word(at) + second;
      second += word(at + 4) + first;
    }
  }
  [[nodiscard]] bool endsThe(std::string_view header) const {
    return first == wordAt(header, header.size() - 8) && second == wordAt(header, header.size() - 4);
  }
};

void parseColumns(std::string_view payload, Pages::Record& record) {
  constexpr std::array<size_t, 10> widths{0, 1, 2, 3, 4, 6, 8, 8, 0, 0};
  size_t at = 0;
  const size_t headerEnd = takeVarint(payload, at);
  for (size_t body = headerEnd; at < headerEnd;) {
    const std::uint64_t type = takeVarint(payload, at);
    const size_t size = type >= 12 ? (type - 12) / 2 : widths.at(type);
    if (type == 0) {
      record.shape += '-';
    } else if (type >= 12) {
      record.shape += 'b';
      record.bytes.emplace_back(payload.substr(body, size));
    } else {
      const bool negative = size > 0 && size < 8 && bigEndian(payload, body, 1) >= 0x80;
      const std::uint64_t sign = negative ? UINT64_MAX << (8 * size) : 0;
      record.shape += 'n';
      record.numbers.push_back(type == 9 ? 1 : sign | bigEndian(payload, body, size));
    }
    body += size;
  }
}

}  // namespace

Pages::Pages(const std::filesystem::path& folder, bool pastDamage)
    : file_(folder / storeFileName, std::ios::binary), log_(folder / walFileName, std::ios::binary) {
  // The header is trusted only if it agrees with the position of the schema, at the end of the first page.
  const std::string header = readAt(file_, 0, 108);
  const size_t stated = bigEndian(header, 16, 2);
  const size_t schemaAt = bigEndian(header, 105, 2);
  if (stated >= 4096 && std::has_single_bit(stated) && schemaAt < stated && schemaAt + 2048 > stated) {
    pageSize_ = stated;
    hasPointerMaps_ = wordAt(header, 52) != 0 || wordAt(header, 64) != 0;
  }
  std::error_code missing;
  const std::uintmax_t size = std::filesystem::file_size(folder / storeFileName, missing);
  pages_ = missing ? 0 : static_cast<std::uint32_t>((size + pageSize_ - 1) / pageSize_);
  readLog(pastDamage);
}

void Pages::readLog(bool pastDamage) {
  const size_t frameBytes = frameHeaderBytes + pageSize_;
  const std::string header = readAt(log_, 0, logHeaderBytes);
  LogSum sum{(header[3] & 1) != 0};
  sum.add(header.substr(0, logHeaderBytes - 8));
  if (!sum.endsThe(header) && !pastDamage) return;
  const std::string salt = sum.endsThe(header) ? header.substr(16, 8) : readAt(log_, logHeaderBytes + 8, 8);
  std::map<std::uint32_t, std::uint64_t> uncommitted;
  for (std::uint64_t at = logHeaderBytes;; at += frameBytes) {
    const std::string bytes = readAt(log_, at, frameBytes);
    if (!log_) break;
    const std::string_view frame = bytes;
    sum.add(frame.substr(0, 8));
    sum.add(frame.substr(frameHeaderBytes));
    const bool belongs = frame.substr(8, 8) == salt;
    if (!pastDamage && !(belongs && sum.endsThe(frame.substr(0, frameHeaderBytes)))) break;
    if (!belongs) continue;
    uncommitted[wordAt(frame, 0)] = at + frameHeaderBytes;
    if (wordAt(frame, 4) == 0) continue;
    for (const auto& [number, where] : uncommitted) inLog_[number] = where;
    uncommitted.clear();
    pages_ = wordAt(frame, 4);
  }
}

std::string Pages::page(std::uint32_t number) {
  if (const auto found = inLog_.find(number); found != inLog_.end())
    return readAt(log_, found->second, pageSize_);
  return readAt(file_, (number - std::uint64_t{1}) * pageSize_, pageSize_);
}

// Free pages still hold deleted records. A page of the pointer map itself also counts as free.
bool Pages::isFree(std::uint32_t number) {
  constexpr size_t entryBytes = 5;
  constexpr char freeEntry = 2;
  if (!hasPointerMaps_) return false;
  const auto span = static_cast<std::uint32_t>((pageSize_ / entryBytes) + 1);
  std::uint32_t map = 2 + ((number - 2) / span * span);
  // SQLite never uses the page at 1 GiB.
  if (map == ((size_t{1} << 30U) / pageSize_) + 1) ++map;
  return number <= map || page(map)[(number - map - 1) * entryBytes] == freeEntry;
}

std::optional<Pages::Record> Pages::recordIn(std::string_view bytes, size_t cell) try {
  const bool isInner = bytes[0] == innerIndexPage;
  const bool isTable = bytes[0] == leafTablePage;
  size_t at = bigEndian(bytes, (isInner ? 12 : 8) + (2 * cell), 2) + (isInner ? 4 : 0);
  const std::uint64_t size = takeVarint(bytes, at);
  if (size > INT32_MAX) return std::nullopt;
  Record record;
  if (isTable) record.rowid = takeVarint(bytes, at);

  const size_t most = isTable ? pageSize_ - 35 : ((pageSize_ - 12) * 64 / 255) - 23;
  const size_t least = ((pageSize_ - 12) * 32 / 255) - 23;
  size_t local = size <= most ? size : least + ((size - least) % (pageSize_ - 4));
  if (local > most) local = least;
  std::string payload(bytes.substr(at, local));
  std::uint32_t next = local < size ? wordAt(bytes, at + local) : 0;
  for (std::uint32_t steps = 0; payload.size() < size && next > 1 && steps < pages_; ++steps) {
    const std::string more = page(next);
    payload.append(more, 4, size - payload.size());
    next = wordAt(more, 0);
  }
  parseColumns(payload, record);
  return record;
} catch (const std::out_of_range&) {
  return std::nullopt;
}

std::optional<Pages::Record> Pages::at(const Place& place) { return recordIn(page(place.page), place.cell); }

void Pages::forEach(const std::function<void(const Place&, Record&)>& visit) {
  const auto visitPage = [&](std::uint32_t number) {
    const std::string bytes = page(number);
    const char type = bytes[0];
    if ((type != innerIndexPage && type != leafIndexPage && type != leafTablePage) || isFree(number)) return;
    // A cell and its pointer take at least six bytes.
    const size_t cells = std::min<size_t>(bigEndian(bytes, 3, 2), pageSize_ / 6);
    for (size_t cell = 0; cell < cells; ++cell) {
      if (auto record = recordIn(bytes, cell)) visit({number, cell}, *record);
    }
  };
  file_.clear();
  const std::streamoff fileBytes = std::max<std::streamoff>(0, file_.seekg(0, std::ios::end).tellg());
  const auto inFile = std::min(pages_, static_cast<std::uint32_t>((fileBytes + pageSize_ - 1) / pageSize_));
  // The first page holds only the schema.
  for (std::uint32_t number = 2; number <= inFile; ++number) visitPage(number);
  for (const auto& [number, where] : inLog_) {
    if (number > std::max(inFile, 1U) && number <= pages_) visitPage(number);
  }
}

}  // namespace topicbridge
