#include "bridge/store/survey.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "bridge/store/log_scan.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr size_t mostKeysNamed = 20;

std::uint64_t shortfall(std::uint64_t expected, std::uint64_t found) {
  return expected - std::min(expected, found);
}

void requireReadableStore(const std::filesystem::path& folder) {
  if (!showsAStore(folder)) {
    throw Problem(fmt::format("there is no store in {}", folder.string()),
                  "name the gateway's config with -c, or its data folder with --data");
  }
  // A file without read permission would otherwise look like damage.
  for (const std::string& name : storeFilesIn(folder)) {
    if (access((folder / name).c_str(), R_OK) != 0 && errno == EACCES)
      throw Problem(fmt::format("this user may not read {}", (folder / name).string()),
                    "run the command as the gateway's user");
  }
  try {
    requireKnownFormat(folder);
    // NOLINTNEXTLINE(bugprone-empty-catch): checkAsAGatewayWould() reports the failure as a finding.
  } catch (const DiskFailure&) {
  }
}

}  // namespace

Survey::Survey(const std::filesystem::path& folder) : folder_(folder) {
  requireReadableStore(folder);
  checkAsAGatewayWould();
  LogTail tail = readCatalog(false);
  if (!progress_ || tail.end.commits < tail.syncedCommits) tail = readCatalog(true);
  salt_ = tail.end.salt;
  apply(std::move(tail.changes));
  if (!progress_ || tail.end.commits < tail.syncedCommits || lostRows_ > 0) readPastDamageInLog(tail);
  readQueues();
  readIndex();
  countRows();
  listFindings();
}

void Survey::checkAsAGatewayWould() {
  try {
    inspectStore(folder_);
  } catch (const StoreFailure& failure) {
    findings_.push_back(fmt::format("a gateway would refuse to start, because {}", failure.what()));
    return;
  }
  try {
    checkPages(folder_);
  } catch (const StoreFailure& failure) {
    findings_.emplace_back(failure.what());
  }
}

// Returns what the log has after the catalog's checkpoint.
LogTail Survey::readCatalog(bool pastDamage) {
  rows_.clear();
  parts_.clear();
  state_.clear();
  large_.clear();
  damagedKeys_.clear();
  std::map<Sequence, std::vector<Pages::Place>> batches;
  pages_.emplace(folder_, pastDamage).forEach([&](const Pages::Place& place, Pages::Record& record) {
    if (record.rowid && record.shape == "-nnbb") {
      batches[*record.rowid].push_back(place);
    } else if (record.rowid && record.shape == "nnb") {
      parts_[{record.numbers[0], record.numbers[1]}] = place;
    } else if (record.shape == "bbn") {
      takeValue(place, record);
    }
  });
  if (const auto saved = state_.extract(std::string(progressKey)))
    progress_ = Progress::decoded(saved.mapped());
  const Progress expected = progress_.value_or(Progress{});
  lostRows_ =
      shortfall(expected.rows.count, rows_.size()) + shortfall(expected.batches.count, batches.size());
  lostValues_ = shortfall(expected.state.count, state_.size());
  lostLarge_ = shortfall(expected.large.count, large_.size());
  for (auto& [id, places] : batches) {
    rows_[id].batches = std::move(places);
    rows_[id].isExpected = true;
  }
  return readLogTail(folder_, expected.log, CommitCountFile::commitsIn(folder_), true);
}

void Survey::apply(StateChanges changes) {
  for (auto& [key, value] : changes) {
    if (key.starts_with(rowPrefix)) {
      RowSources& row = rows_[rowIdOf(key)];
      row.isExpected = value.has_value();
      row.records.clear();
      if (value) row.records.push_back(RowPlace::decoded(*value).at);
      continue;
    }
    large_.erase(key);
    StateEntries& entries = key.starts_with(largePrefix) ? loggedLarge_ : state_;
    if (value) {
      entries[key] = std::move(*value);
    } else {
      entries.erase(key);
    }
  }
}

// Applies the commits that follow a lost one, and adds the rows that the store has lost track of. Whether a
// row is still wanted then follows from its queues' positions.
void Survey::readPastDamageInLog(LogTail& tail) {
  const LogScan scan(folder_, salt_);
  salt_ = scan.salt;
  SegmentReader segments(folder_, salt_, true);
  // If it is not known how far the catalog goes, it may be newer than any commit before a gap in the log.
  const bool hasLastCommit = !scan.changes.empty() && scan.changes.rbegin()->first >= tail.syncedCommits;
  std::uint64_t first = tail.end.commits + 1;
  if (!progress_) first = hasLastCommit || state_.empty() ? scan.startOfLastRun() : UINT64_MAX;
  lostCommits_ = progress_ ? shortfall(tail.syncedCommits, tail.end.commits) : 0;
  std::set<std::uint64_t> applied;
  for (auto at = scan.changes.lower_bound(first); at != scan.changes.end(); ++at) {
    auto changes = segments.changesOf(at->second);
    if (!changes) continue;
    apply(std::move(*changes));
    applied.insert(at->first);
    if (at->first <= tail.syncedCommits) lostCommits_ = shortfall(lostCommits_, 1);
  }
  for (const auto& [id, versions] : scan.rows) {
    const auto wasLost = [&](const LogRecord& version) {
      return version.commit >= first && !applied.contains(version.commit);
    };
    const auto known = rows_.find(id);
    const bool mayBeWanted = !progress_ || lostRows_ > 0 || wasLost(versions.front());
    if (known == rows_.end() ? !mayBeWanted : !known->second.isExpected) continue;
    if (known == rows_.end()) rows_[id].isUncounted = wasLost(versions.back());
    for (const LogRecord& version : versions) rows_[id].records.push_back(version.at);
  }
  // The catalog's list of rows matters only for finding them. Each queue's depth shows what is really lost.
  if (!scan.rows.empty()) lostRows_ = 0;
}

void Survey::takeValue(const Pages::Place& place, Pages::Record& record) {
  std::string& key = record.bytes[0];
  std::string& value = record.bytes[1];
  if (sumOf(key, value) != record.numbers[0] ||
      (key.starts_with(largePrefix + "retained/") && !hasInnerSum(value))) {
    damagedKeys_.push_back(std::move(key));
  } else if (key.starts_with(rowPrefix)) {
    rows_[rowIdOf(key)] = {.records = {RowPlace::decoded(value).at}, .isExpected = true};
  } else if (key.starts_with(largePrefix)) {
    large_[std::move(key)] = place;
  } else {
    state_[std::move(key)] = std::move(value);
  }
}

void Survey::readQueues() {
  // A value can be malformed in spite of its checksum, if it was damaged before the first release added that.
  std::erase_if(state_, [this](const auto& entry) {
    const auto& [key, value] = entry;
    try {
      ByteReader reader(value);
      if (key == lastSequenceKey) lastSequence_ = std::max(lastSequence_, reader.number());
      if (key.starts_with(definitionPrefix))
        queues_[static_cast<QueueId>(numberAfter(definitionPrefix, key))].definition =
            decodeDefinition(value);
      if (!key.starts_with(positionsPrefix)) return false;
      for (size_t id = numberAfter(positionsPrefix, key) * queuesPerPage; !reader.done(); ++id) {
        SurveyedQueue& queue = queues_[static_cast<QueueId>(id)];
        queue.head = reader.number();
        queue.depth = reader.number();
        reader.number();
        lastSequence_ = std::max(lastSequence_, queue.head);
      }
      return false;
    } catch (const MalformedBytes&) {
      damagedKeys_.push_back(key);
      return true;
    }
  });
}

void Survey::readIndex() {
  std::map<QueueId, std::vector<Sequence>> listed;
  for (const auto& [key, span] : state_) {
    try {
      QueueIndex::forEachListed(key, span,
                                [&](QueueId id, Sequence sequence) { listed[id].push_back(sequence); });
    } catch (const MalformedBytes&) {
      damagedKeys_.push_back(key);
    }
  }
  for (auto& [id, queue] : queues_) {
    std::vector<Sequence>& entries = listed[id];
    std::ranges::sort(entries);
    if (queue.depth == entries.size()) queue.listed = std::move(entries);
  }
}

bool Survey::isLive(const Row::Entry& entry, bool isUncounted) const {
  if (entry.queue == noQueue) return false;
  const auto found = queues_.find(entry.queue);
  // A page of positions leaves out the queues at its end that have been removed.
  if (found == queues_.end())
    return isUncounted || !state_.contains(positionsPrefix + std::to_string(entry.queue / queuesPerPage));
  const SurveyedQueue& queue = found->second;
  return entry.sequence > queue.head &&
         (isUncounted || !queue.listed || std::ranges::binary_search(*queue.listed, entry.sequence));
}

std::optional<Row> Survey::soundBatch(Sequence id, const Pages::Place& place) {
  auto record = pages_ ? pages_->at(place) : std::nullopt;
  if (!record || record->shape != "-nnbb" || hashOf(record->bytes[0], id) != record->numbers[0])
    return std::nullopt;
  Row row(id, std::move(record->bytes[0]));
  row.data() = std::move(record->bytes[1]);
  for (auto at = parts_.lower_bound({id, 0});
       at != parts_.end() && at->first.first == id && row.data().size() < row.dataSize(); ++at) {
    if (const auto part = pages_->at(at->second); part && part->shape == "nnb") row.data() += part->bytes[0];
  }
  if (hashOf(row.data(), id) != record->numbers[1]) return std::nullopt;
  return row;
}

std::optional<Row> Survey::soundRow(Sequence id, SegmentReader& segments) {
  const RowSources& sources = rows_.at(id);
  for (const LogPosition at : sources.records) {
    if (const auto row = segments.rowAt(id, at, withData)) return std::move(*row);
  }
  for (const Pages::Place& place : sources.batches) {
    if (auto row = soundBatch(id, place)) return row;
  }
  return std::nullopt;
}

void Survey::forEachRow(const std::function<void(Row)>& visit) {
  SegmentReader segments(folder_, salt_, true);
  damagedRows_ = 0;
  for (const auto& [id, sources] : rows_) {
    const auto row = soundRow(id, segments);
    if (!row && sources.isExpected) ++damagedRows_;
    if (!row) continue;
    lastSequence_ = std::max(lastSequence_, id);
    Row live = row->filtered([this, isUncounted = sources.isUncounted](const Row::Entry& entry) {
      return isLive(entry, isUncounted);
    });
    if (!live.entries().empty()) visit(std::move(live));
  }
}

size_t Survey::retainedValues() const {
  const auto isRetained = [](const auto& entry) {
    return entry.first.starts_with(largePrefix + "retained/");
  };
  return std::ranges::count_if(large_, isRetained) + std::ranges::count_if(loggedLarge_, isRetained);
}

void Survey::forEachLarge(const std::function<void(std::string, std::string)>& visit) {
  for (const auto& [key, place] : large_) {
    auto record = pages_ ? pages_->at(place) : std::nullopt;
    if (!record || record->shape != "bbn" || sumOf(key, record->bytes[1]) != record->numbers[0])
      throw Problem("the store reads differently from one time to the next",
                    "copy the data folder to a healthy disk");
    visit(key, std::move(record->bytes[1]));
  }
  for (const auto& [key, value] : loggedLarge_) visit(key, value);
}

void Survey::countRows() {
  forEachRow([this](const Row& row) {
    for (const Row::Entry& entry : row.entries()) {
      SurveyedQueue& queue = queues_[entry.queue];
      ++queue.sound;
      queue.soundBytes += entry.messageSize;
    }
  });
  // Drops the unused ids, which only fill gaps in the pages of positions.
  std::erase_if(queues_, [](const auto& entry) {
    return !entry.second.definition && entry.second.sound == 0 && entry.second.depth.value_or(0) == 0;
  });
}

void Survey::listFindings() {
  const auto report = [this](std::uint64_t count, const char* noun, const char* rest) {
    if (count > 0) findings_.push_back(fmt::format("{} {}", counted(count, noun), rest));
  };
  report(lostCommits_, "commit",
         "cannot be read: messages that were stored in that time may be lost and not counted here, and those "
         "delivered in that time may be sent again");
  if (!progress_) {
    findings_.emplace_back(
        "the record of what the store held is lost, so more may be missing than is counted here");
  }
  report(damagedRows_ + lostRows_, "row", "of messages cannot be read");
  report(lostValues_, "value",
         "cannot be read (these hold positions, subscriptions, bus objects, users and other state)");
  report(lostLarge_, "large value",
         "cannot be read (these hold retained messages, the history's outcomes and the audit trail)");
  for (size_t at = 0; at < std::min(mostKeysNamed, damagedKeys_.size()); ++at)
    findings_.push_back(fmt::format("the value of {} is damaged", inQuotes(damagedKeys_[at])));
  for (const auto& [id, queue] : queues_) {
    const std::string name =
        queue.definition ? "queue " + printable(queue.definition->name) : fmt::format("queue number {}", id);
    if (!queue.definition) findings_.push_back(name + " has lost its name");
    if (queue.lost() > 0) {
      findings_.push_back(fmt::format("{} has lost {} of its {}", name, queue.lost(),
                                      counted(queue.depth.value_or(0), "message")));
    } else if (queue.depth != queue.sound) {
      findings_.push_back(
          fmt::format("{} has lost its position: of its {}, some may have been delivered before", name,
                      counted(queue.sound, "sound message")));
    }
  }
  if (!findings_.empty() && !state_.contains("mark"))
    findings_.emplace_back(
        "the gateway's identity is lost: it will have new client ids, and its old sessions stay at the "
        "brokers until they expire");
}

}  // namespace topicbridge
