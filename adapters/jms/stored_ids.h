#pragma once

#include <cstdint>
#include <map>
#include <unordered_set>
#include <vector>

#include "bridge/adapter/adapter.h"

namespace topicbridge::jms {

// For exactly once: knows the messages that are in the store, but that the provider may deliver again. A
// transaction's ids are stored in the commit that stores its messages, and erased once it has committed.
class StoredIds {
 public:
  using Record = std::uint64_t;
  // How many transactions in doubt are remembered. The oldest makes way.
  static constexpr size_t maxRecords = 1000;
  // At least this many of the latest drained messages are remembered, apart from the transactions in doubt.
  static constexpr size_t drainedIdsKept = 500'000;

  explicit StoredIds(Inlet& inlet);

  [[nodiscard]] bool contains(std::uint64_t id) const { return kept_.contains(id); }

  // Call in the task that hands the transaction's messages over.
  Record add(std::vector<std::uint64_t> ids);
  // The provider will not deliver those messages again.
  void erase(Record record);
  // The provider may deliver those messages again, since the transaction is in doubt.
  void keep(Record record);
  // The transaction has committed on a subscription that is being drained. The subscription that replaces
  // that one may deliver the same messages.
  void keepDrained(Record record);
  void clear();

 private:
  using Ids = std::vector<std::uint64_t>;
  using Records = std::map<Record, Ids>;

  void put(std::string_view prefix, Record record, const Ids& ids);
  void forgetOldest(std::string_view prefix, Records& records);

  Inlet& inlet_;
  Records open_;
  Records inDoubt_;
  Records drained_;
  size_t drainedIds_ = 0;
  std::unordered_multiset<std::uint64_t> kept_;  // The ids of `inDoubt_` and `drained_`.
  Record last_ = 0;
};

}  // namespace topicbridge::jms
