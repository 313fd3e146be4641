#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bridge/store/pages.h"
#include "bridge/store/queues.h"

namespace topicbridge {

// What a survey found of one queue.
struct SurveyedQueue {
  std::optional<QueueDefinition> definition;
  std::optional<std::uint64_t> depth;  // As recorded, unless the position is lost.
  Sequence head = 0;
  // An indexed queue's sorted entries, if its index is whole. Otherwise all entries above `head` are live.
  std::optional<std::vector<Sequence>> listed;
  std::uint64_t sound = 0;  // The number and size of the messages that can be read.
  std::uint64_t soundBytes = 0;

  [[nodiscard]] std::uint64_t lost() const {
    return depth.value_or(0) > sound ? depth.value_or(0) - sound : 0;
  }
};

// Reads all of a store, and finds what is sound and what is damaged. It changes nothing on disk, and keeps
// the small values in memory. The store must not be in use.
class Survey {
 public:
  // Throws Problem if the folder has no store, or one of a newer or an obsolete format.
  explicit Survey(const std::filesystem::path& folder);

  // One sentence for each piece of damage. Empty if the store is sound.
  [[nodiscard]] const std::vector<std::string>& findings() const { return findings_; }
  [[nodiscard]] const std::map<QueueId, SurveyedQueue>& queues() const { return queues_; }
  [[nodiscard]] const StateEntries& state() const { return state_; }
  [[nodiscard]] size_t retainedValues() const;
  [[nodiscard]] Sequence lastSequence() const { return lastSequence_; }

  // Visits the sound rows in order, each with only its live entries.
  void forEachRow(const std::function<void(Row)>& visit);
  void forEachLarge(const std::function<void(std::string, std::string)>& visit);

 private:
  void checkAsAGatewayWould();
  LogTail readCatalog(bool pastDamage);
  void readPastDamageInLog(LogTail& tail);
  void apply(StateChanges changes);
  void takeValue(const Pages::Place& place, Pages::Record& record);
  void readQueues();
  void readIndex();
  void countRows();
  void listFindings();
  [[nodiscard]] bool isLive(const Row::Entry& entry, bool isUncounted) const;
  std::optional<Row> soundBatch(Sequence id, const Pages::Place& place);
  std::optional<Row> soundRow(Sequence id, SegmentReader& segments);

  // The places where a row may be found.
  struct RowSources {
    std::vector<LogPosition> records;
    std::vector<Pages::Place> batches;  // In the tables of format 3.
    bool isExpected = false;            // Otherwise, it may have been removed.
    bool isUncounted = false;           // A lost commit has added it, so no depth or index knows of it.
  };

  std::filesystem::path folder_;
  std::uint64_t salt_ = 0;
  std::optional<Pages> pages_;
  std::optional<Progress> progress_;
  std::map<Sequence, RowSources> rows_;
  std::map<std::pair<Sequence, std::uint64_t>, Pages::Place> parts_;
  StateEntries state_;
  std::map<std::string, Pages::Place> large_;
  StateEntries loggedLarge_;
  std::vector<std::string> damagedKeys_;
  // What the catalog and the log should have had, beyond what was found.
  std::uint64_t lostCommits_ = 0;
  std::uint64_t lostRows_ = 0;
  std::uint64_t lostValues_ = 0;
  std::uint64_t lostLarge_ = 0;
  std::uint64_t damagedRows_ = 0;
  Sequence lastSequence_ = 0;
  std::map<QueueId, SurveyedQueue> queues_;
  std::vector<std::string> findings_;
};

}  // namespace topicbridge
