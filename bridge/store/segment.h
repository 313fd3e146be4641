#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "bridge/store/file.h"
#include "bridge/store/row.h"

// The files of the store's log, and the records in them. docs/formats.md describes them.
namespace topicbridge {

using SegmentId = std::uint32_t;  // From 1. It names a file, and says nothing about the order of the log.

// Changes to the store's keyed state. A value of nullopt erases the key.
using StateChanges = std::map<std::string, std::optional<std::string>, std::less<>>;

struct LogPosition {
  SegmentId segment = 0;  // 0 is nowhere.
  std::uint64_t offset = 0;

  bool operator==(const LogPosition&) const = default;
};

// The state has a key for each row, whose value says where the row's record is.
inline const std::string rowPrefix = "row/";
inline const std::string rowsEnd = "row0";
std::string rowKey(Sequence id);
// rowIdOf() and RowPlace::decoded() throw MalformedBytes.
Sequence rowIdOf(std::string_view key);
struct RowPlace {
  LogPosition at;
  std::uint64_t bytes = 0;

  [[nodiscard]] std::string encoded() const;
  static RowPlace decoded(std::string_view value);
};

// A commit is a record for each row that it writes, and then one that lists its changes to the state.
//
// A file is reused without being erased. Its old records have lower commit numbers than any that is looked
// for. Bytes of a message cannot pass for a record, since no sender knows the store's random salt.
struct RecordHeader {
  static constexpr size_t size = 64;

  std::uint64_t salt = 0;
  std::uint64_t commit = 0;
  Sequence row = 0;  // 0 in the record of changes, which has them in place of a directory.
  std::uint64_t directoryBytes = 0;
  std::uint64_t dataBytes = 0;
  std::uint64_t directorySum = 0;
  std::uint64_t dataSum = 0;

  static RecordHeader ofRow(std::uint64_t salt, std::uint64_t commit, const Row& row);
  // `rowsSum` ties the changes to the rows of the same try at the commit. It is stored as `dataSum`.
  static RecordHeader ofChanges(std::uint64_t salt, std::uint64_t commit, std::string_view changes,
                                std::uint64_t rowsSum);
  [[nodiscard]] std::uint64_t addedTo(std::uint64_t rowsSum) const;
  [[nodiscard]] std::string encoded() const;
  // Returns nothing unless the header matches its own checksum.
  static std::optional<RecordHeader> decoded(std::string_view bytes);
  [[nodiscard]] std::uint64_t recordBytes() const { return size + directoryBytes + dataBytes; }
};

void encodeChanges(const StateChanges& changes, std::string& out);
// Throws MalformedBytes.
StateChanges decodeChanges(std::string_view bytes);

std::string segmentName(SegmentId id);
// The size of each segment in the folder.
std::map<SegmentId, std::uint64_t> segmentsIn(const std::filesystem::path& folder);

// A record that has been found. Only its header has been checked.
struct LogRecord : RecordHeader {
  LogPosition at;

  [[nodiscard]] LogPosition end() const { return {at.segment, at.offset + recordBytes()}; }
};

// Reads the records of one store, and keeps a few of its files open. What is missing or does not match its
// checksum is returned as nothing. A read that the disk refuses throws DiskFailure, unless `skipsUnreadable`.
class SegmentReader {
 public:
  // With a salt of 0, any store's records are accepted.
  SegmentReader(std::filesystem::path folder, std::uint64_t salt, bool skipsUnreadable = false)
      : folder_(std::move(folder)), salt_(salt), skipsUnreadable_(skipsUnreadable) {}

  std::optional<LogRecord> recordAt(LogPosition at);
  // The first record at or after that position in its segment. This finds the way past damage.
  std::optional<LogRecord> findRecord(LogPosition from);
  std::optional<StateChanges> changesOf(const LogRecord& record);
  // The row has its data only if `needsData` returns true.
  std::shared_ptr<Row> rowOf(const LogRecord& record, const std::function<bool(const Row&)>& needsData);
  std::shared_ptr<Row> rowAt(Sequence id, LogPosition at, const std::function<bool(const Row&)>& needsData);
  // Call when a segment has been deleted.
  void closeFiles() { open_.clear(); }

 private:
  std::string read(LogPosition at, size_t bytes);
  std::optional<std::string> directoryOf(const LogRecord& record);

  std::filesystem::path folder_;
  std::uint64_t salt_;
  bool skipsUnreadable_;
  std::map<SegmentId, File> open_;
};

inline bool withData(const Row& /*row*/) { return true; }

}  // namespace topicbridge
