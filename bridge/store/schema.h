#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "bridge/store/data_folder.h"
#include "bridge/store/sqlite.h"

// Making, upgrading and checking the store's file. docs/formats.md describes it.
namespace topicbridge {

inline constexpr int storeFormat = 3;
inline constexpr const char* storeFileName = "store.db";
inline constexpr const char* logFileName = "store.db-wal";
inline constexpr std::string_view progressKey = "progress";
inline constexpr size_t partBytes = size_t{1} << 20U;

// Of a set of numbers.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t sum = 0;

  void add(std::uint64_t number) {
    ++count;
    sum += number;
  }
  void remove(std::uint64_t number) {
    --count;
    sum -= number;
  }
  bool operator==(const Tally&) const = default;
};

// Written by every commit, so that what is missing shows.
struct Progress {
  std::uint64_t commits = 0;
  Tally rows;   // Their ids.
  Tally state;  // The hashes of the keys, except this one's.
  Tally large;

  [[nodiscard]] std::string encoded() const;
  static Progress decoded(std::string_view value);
};

std::uint64_t sumOf(std::string_view key, std::string_view value);
void requireSum(std::string_view key, std::string_view value, std::uint64_t sum);
// A retained value also opens with a sum of the rest of it, which was all that format 2 had.
inline constexpr size_t innerSumDigits = 16;
bool hasInnerSum(std::string_view value);

StoreFailure damage(const std::string& detail);
Progress readProgress(sqlite::Connection& connection);
// Throws StoreFailure if a row or a value is missing, or a small value is damaged. It reads no message.
void checkContents(sqlite::Connection& connection);

// These three change nothing, and need a store that this process does not have open.
bool showsAStore(const std::filesystem::path& folder);
// Throws Problem for the store of a newer version, or the file of another program.
void requireKnownFormat(const std::filesystem::path& folder);
// Also throws StoreFailure for the damage that shows without reading the messages.
void checkStore(const std::filesystem::path& folder);

// Checks the store, or makes one in a folder that never had one, and brings it to this format.
sqlite::Connection openStore(const DataFolder& folder);

}  // namespace topicbridge
