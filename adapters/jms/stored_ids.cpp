#include "adapters/jms/stored_ids.h"

#include <algorithm>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"

namespace topicbridge::jms {
namespace {

constexpr std::string_view recordPrefix = "stored_ids/";
constexpr std::string_view drainedPrefix = "drained_ids/";
// Small drained transactions share a record until it has this many ids, which bounds the number of records.
constexpr size_t fullDrainedRecord = 500;

std::string keyOf(std::string_view prefix, StoredIds::Record record) {
  return std::string(prefix) + hex(record);
}

}  // namespace

StoredIds::StoredIds(Inlet& inlet) : inlet_(inlet) {
  for (const auto& [key, value] : inlet.loadState()) {
    const bool isDrained = key.starts_with(drainedPrefix);
    if (!isDrained && !key.starts_with(recordPrefix)) continue;
    const Record record = parseDigits(std::string_view(key).substr(key.find('/') + 1), 16).value_or(0);
    last_ = std::max(last_, record);
    Ids& ids = (isDrained ? drained_ : open_)[record];
    for (ByteReader reader(value); !reader.done();) ids.push_back(reader.number());
    if (isDrained) {
      kept_.insert(ids.begin(), ids.end());
      drainedIds_ += ids.size();
    } else {
      keep(record);
    }
  }
}

StoredIds::Record StoredIds::add(std::vector<std::uint64_t> ids) {
  put(recordPrefix, ++last_, ids);
  open_[last_] = std::move(ids);
  return last_;
}

void StoredIds::erase(Record record) {
  if (open_.erase(record) > 0) inlet_.putState(keyOf(recordPrefix, record), std::nullopt);
}

void StoredIds::keep(Record record) {
  auto node = open_.extract(record);
  if (!node) return;
  kept_.insert(node.mapped().begin(), node.mapped().end());
  inDoubt_.insert(std::move(node));
  if (inDoubt_.size() > maxRecords) forgetOldest(recordPrefix, inDoubt_);
}

void StoredIds::keepDrained(Record record) {
  const auto found = open_.find(record);
  if (found == open_.end()) return;
  const Ids& ids = found->second;
  if (drained_.empty() || drained_.rbegin()->second.size() >= fullDrainedRecord)
    drained_.try_emplace(++last_);
  auto& [newest, newestIds] = *drained_.rbegin();
  newestIds.insert(newestIds.end(), ids.begin(), ids.end());
  put(drainedPrefix, newest, newestIds);
  kept_.insert(ids.begin(), ids.end());
  drainedIds_ += ids.size();
  erase(record);
  while (drainedIds_ - drained_.begin()->second.size() >= drainedIdsKept) {
    drainedIds_ -= drained_.begin()->second.size();
    forgetOldest(drainedPrefix, drained_);
  }
}

void StoredIds::clear() {
  while (!open_.empty()) erase(open_.begin()->first);
  while (!inDoubt_.empty()) forgetOldest(recordPrefix, inDoubt_);
  while (!drained_.empty()) forgetOldest(drainedPrefix, drained_);
  drainedIds_ = 0;
}

void StoredIds::put(std::string_view prefix, Record record, const Ids& ids) {
  std::string value;
  for (const std::uint64_t id : ids) putNumber(value, id);
  inlet_.putState(keyOf(prefix, record), std::move(value));
}

void StoredIds::forgetOldest(std::string_view prefix, Records& records) {
  const auto node = records.extract(records.begin());
  for (const std::uint64_t id : node.mapped()) kept_.erase(kept_.find(id));
  inlet_.putState(keyOf(prefix, node.key()), std::nullopt);
}

}  // namespace topicbridge::jms
