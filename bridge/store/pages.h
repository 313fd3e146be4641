#pragma once

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace topicbridge {

// Reads the records of a store's files without SQLite, which gives up at the first damaged page. It follows
// no tree, so one bad page costs only its own records. Nothing that it gives is checked. The layout is that
// of https://www.sqlite.org/fileformat2.html.
class Pages {
 public:
  struct Place {
    std::uint32_t page = 0;
    size_t cell = 0;
  };
  struct Record {
    std::optional<std::uint64_t> rowid;  // An index and the table `state` have none.
    std::string shape;                   // A letter a column: n for a number, b for bytes, - for null.
    std::vector<std::uint64_t> numbers;
    std::vector<std::string> bytes;
  };

  // `pastDamage` also takes the commits in the log that follow one with a wrong checksum.
  Pages(const std::filesystem::path& folder, bool pastDamage);

  void forEach(const std::function<void(const Place&, Record&)>& visit);
  std::optional<Record> at(const Place& place);

 private:
  void readLog(bool pastDamage);
  // What cannot be read is zeros.
  std::string page(std::uint32_t number);
  bool isFree(std::uint32_t number);
  std::optional<Record> recordIn(std::string_view bytes, size_t cell);

  std::ifstream file_;
  std::ifstream log_;
  size_t pageSize_ = 8192;
  bool hasPointerMaps_ = true;
  std::uint32_t pages_ = 0;
  std::map<std::uint32_t, std::uint64_t> inLog_;  // Where each page's last version lies.
};

}  // namespace topicbridge
