#include "bridge/store/segment.h"

#include <endian.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <cstring>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

constexpr std::string_view segmentPrefix = "store.segment.";
constexpr size_t maxOpenSegments = 16;
constexpr size_t wordBytes = sizeof(std::uint64_t);
constexpr std::array headerWords{&RecordHeader::salt,      &RecordHeader::commit,
                                 &RecordHeader::row,       &RecordHeader::directoryBytes,
                                 &RecordHeader::dataBytes, &RecordHeader::directorySum,
                                 &RecordHeader::dataSum};
static_assert(RecordHeader::size == (headerWords.size() + 1) * wordBytes);

void putWord(std::string& out, std::uint64_t number) {
  const auto bytes = std::bit_cast<std::array<char, wordBytes>>(htole64(number));
  out.append(bytes.data(), bytes.size());
}

std::uint64_t takeWord(std::string_view& bytes) {
  std::uint64_t number = 0;
  std::memcpy(&number, bytes.data(), wordBytes);
  bytes.remove_prefix(wordBytes);
  return le64toh(number);
}

}  // namespace

std::string rowKey(Sequence id) {
  std::string key = rowPrefix;
  appendHex(key, id);
  return key;
}

Sequence rowIdOf(std::string_view key) {
  const auto id = parseDigits(key.substr(rowPrefix.size()), 16);
  if (!id) throw MalformedBytes();
  return *id;
}

std::string RowPlace::encoded() const {
  std::string value;
  for (const std::uint64_t number : {std::uint64_t{at.segment}, at.offset, bytes}) putNumber(value, number);
  return value;
}

RowPlace RowPlace::decoded(std::string_view value) {
  ByteReader reader(value);
  return {{static_cast<SegmentId>(reader.number()), reader.number()}, reader.number()};
}

RecordHeader RecordHeader::ofRow(std::uint64_t salt, std::uint64_t commit, const Row& row) {
  return {salt,
          commit,
          row.id(),
          row.directory().size(),
          row.data().size(),
          hashOf(row.directory(), row.id()),
          hashOf(row.data(), row.id())};
}

RecordHeader RecordHeader::ofChanges(std::uint64_t salt, std::uint64_t commit, std::string_view changes,
                                     std::uint64_t rowsSum) {
  return {salt, commit, 0, changes.size(), 0, hashOf(changes), rowsSum};
}

std::uint64_t RecordHeader::addedTo(std::uint64_t rowsSum) const { return hashOf(encoded(), rowsSum); }

std::string RecordHeader::encoded() const {
  std::string bytes;
  bytes.reserve(size);
  for (const auto word : headerWords) putWord(bytes, this->*word);
  putWord(bytes, hashOf(bytes));
  return bytes;
}

std::optional<RecordHeader> RecordHeader::decoded(std::string_view bytes) {
  if (bytes.size() < size) return std::nullopt;
  const std::uint64_t sum = hashOf(bytes.substr(0, size - wordBytes));
  RecordHeader header;
  for (const auto word : headerWords) header.*word = takeWord(bytes);
  return takeWord(bytes) == sum ? std::optional(header) : std::nullopt;
}

void encodeChanges(const StateChanges& changes, std::string& out) {
  for (const auto& [key, value] : changes) {
    putText(out, key);
    putNumber(out, value ? 1 : 0);
    if (value) putText(out, *value);
  }
}

StateChanges decodeChanges(std::string_view bytes) {
  StateChanges changes;
  for (ByteReader reader(bytes); !reader.done();) {
    std::optional<std::string>& value = changes[std::string(reader.text())];
    if (reader.number() != 0) value = reader.text();
  }
  return changes;
}

std::string segmentName(SegmentId id) { return fmt::format("{}{}", segmentPrefix, id); }

std::map<SegmentId, std::uint64_t> segmentsIn(const std::filesystem::path& folder) {
  std::map<SegmentId, std::uint64_t> sizes;
  if (!std::filesystem::exists(folder)) return sizes;
  for (const auto& file : std::filesystem::directory_iterator(folder)) {
    const std::string name = file.path().filename();
    if (!name.starts_with(segmentPrefix)) continue;
    const auto id = static_cast<SegmentId>(parseDigits(name.substr(segmentPrefix.size())).value_or(0));
    if (id != 0 && name == segmentName(id)) sizes[id] = file.file_size();
  }
  return sizes;
}

std::string SegmentReader::read(LogPosition at, size_t bytes) {
  auto file = open_.find(at.segment);
  if (file == open_.end()) {
    const std::filesystem::path path = folder_ / segmentName(at.segment);
    if (!std::filesystem::exists(path)) return {};
    if (open_.size() == maxOpenSegments) closeFiles();
    file = open_.try_emplace(at.segment, path, O_RDONLY).first;
  }
  try {
    return file->second.read(at.offset, bytes);
  } catch (const DiskFailure&) {
    if (!skipsUnreadable_) throw;
    const std::uint64_t size = file->second.size();
    std::string zeros(std::min(bytes, size - std::min(size, at.offset)), '\0');
    return zeros;
  }
}

std::optional<LogRecord> SegmentReader::recordAt(LogPosition at) {
  const auto header = RecordHeader::decoded(read(at, RecordHeader::size));
  if (!header || (salt_ != 0 && header->salt != salt_)) return std::nullopt;
  return LogRecord{*header, at};
}

std::optional<LogRecord> SegmentReader::findRecord(LogPosition from) {
  constexpr size_t stepBytes = 64 * kibibyte;
  if (auto record = recordAt(from)) return record;
  std::string salt;
  putWord(salt, salt_);
  for (;; from.offset += stepBytes) {
    const std::string bytes = read(from, stepBytes + RecordHeader::size - 1);
    for (size_t at = bytes.find(salt); at < stepBytes; at = bytes.find(salt, at + 1)) {
      if (const auto header = RecordHeader::decoded(std::string_view(bytes).substr(at)))
        return LogRecord{*header, {from.segment, from.offset + at}};
    }
    if (bytes.size() <= stepBytes) return std::nullopt;
  }
}

std::optional<std::string> SegmentReader::directoryOf(const LogRecord& record) {
  std::string bytes = read({record.at.segment, record.at.offset + RecordHeader::size}, record.directoryBytes);
  if (hashOf(bytes, record.row) != record.directorySum) return std::nullopt;
  return bytes;
}

std::optional<StateChanges> SegmentReader::changesOf(const LogRecord& record) {
  const auto bytes = directoryOf(record);
  return bytes ? std::optional(decodeChanges(*bytes)) : std::nullopt;
}

std::shared_ptr<Row> SegmentReader::rowOf(const LogRecord& record,
                                          const std::function<bool(const Row&)>& needsData) {
  auto directory = directoryOf(record);
  if (!directory) return nullptr;
  auto row = std::make_shared<Row>(record.row, std::move(*directory));
  if (!needsData(*row)) return row;
  row->data() = read({record.at.segment, record.end().offset - record.dataBytes}, record.dataBytes);
  const bool isSound =
      row->data().size() == row->dataSize() && hashOf(row->data(), record.row) == record.dataSum;
  return isSound ? row : nullptr;
}

std::shared_ptr<Row> SegmentReader::rowAt(Sequence id, LogPosition at,
                                          const std::function<bool(const Row&)>& needsData) {
  const auto record = recordAt(at);
  return record && record->row == id ? rowOf(*record, needsData) : nullptr;
}

}  // namespace topicbridge
