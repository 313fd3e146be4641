#include "bridge/store/survey.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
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
  for (const char* name : {storeFileName, logFileName, commitCountFileName}) {
    if (access((folder / name).c_str(), R_OK) != 0 && errno == EACCES)
      throw Problem(fmt::format("this user may not read {}", (folder / name).string()),
                    "run the command as the gateway's user");
  }
  try {
    requireKnownFormat(folder);
    // NOLINTNEXTLINE(bugprone-empty-catch): checkWithSqlite() reports the failure as a finding.
  } catch (const sqlite::Failure&) {
  }
}

}  // namespace

Survey::Survey(const std::filesystem::path& folder) {
  requireReadableStore(folder);
  checkWithSqlite(folder);
  const std::uint64_t recordedCommits = CommitCountFile::commitsIn(folder);
  collect(folder, false);
  if (recordedCommits > (progress_ ? progress_->commits : 0)) collect(folder, true);
  readQueues();
  readIndex();
  countRows();
  listFindings(recordedCommits);
}

void Survey::checkWithSqlite(const std::filesystem::path& folder) {
  try {
    checkStore(folder);
    sqlite::Connection connection = sqlite::Connection::readOnly(folder / storeFileName);
    sqlite::Statement check(connection, "PRAGMA integrity_check(1)");
    if (sqlite::Query verdict = check.query(); verdict.step() && verdict.bytes(0) != "ok") {
      const std::string_view text = verdict.bytes(0);
      findings_.push_back("SQLite finds the file damaged: " + printable(text.substr(text.rfind('\n') + 1)));
    }
  } catch (const StoreFailure& failure) {
    findings_.push_back(fmt::format("a gateway would refuse to start, because {}", failure.what()));
  }
}

void Survey::collect(const std::filesystem::path& folder, bool pastDamage) {
  rows_.clear();
  parts_.clear();
  state_.clear();
  large_.clear();
  damagedKeys_.clear();
  pages_.emplace(folder, pastDamage).forEach([this](const Pages::Place& place, Pages::Record& record) {
    if (record.rowid && record.shape == "-nnbb") {
      rows_.emplace(*record.rowid, place);
    } else if (record.rowid && record.shape == "nnb") {
      parts_[{record.numbers[0], record.numbers[1]}] = place;
    } else if (record.shape == "bbn") {
      takeValue(place, record);
    }
  });
  if (const auto saved = state_.extract(std::string(progressKey)))
    progress_ = Progress::decoded(saved.mapped());
}

void Survey::takeValue(const Pages::Place& place, Pages::Record& record) {
  std::string& key = record.bytes[0];
  std::string& value = record.bytes[1];
  if (sumOf(key, value) != record.numbers[0] ||
      (key.starts_with(largePrefix + "retained/") && !hasInnerSum(value))) {
    damagedKeys_.push_back(std::move(key));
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

bool Survey::isLive(const Row::Entry& entry) const {
  const auto found = queues_.find(entry.queue);
  // A page of positions leaves out the queues at its end that have been removed.
  if (found == queues_.end())
    return !state_.contains(positionsPrefix + std::to_string(entry.queue / queuesPerPage));
  const SurveyedQueue& queue = found->second;
  return entry.sequence > queue.head &&
         (!queue.listed || std::ranges::binary_search(*queue.listed, entry.sequence));
}

std::optional<Row> Survey::soundRow(Sequence id, const Pages::Place& place) {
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

void Survey::forEachRow(const std::function<void(Row)>& visit) {
  soundRows_ = 0;
  damagedRows_ = 0;
  for (Sequence last = 0; const auto& [id, place] : rows_) {
    if (id == last) continue;
    const auto row = soundRow(id, place);
    ++(row ? soundRows_ : damagedRows_);
    if (!row) continue;
    last = id;
    lastSequence_ = std::max(lastSequence_, id);
    Row live = row->filtered([this](const Row::Entry& entry) { return isLive(entry); });
    if (!live.entries().empty()) visit(std::move(live));
  }
}

void Survey::forEachLarge(const std::function<void(std::string, std::string)>& visit) {
  for (const auto& [key, place] : large_) {
    auto record = pages_ ? pages_->at(place) : std::nullopt;
    if (!record || record->shape != "bbn" || sumOf(key, record->bytes[1]) != record->numbers[0])
      throw Problem("the store reads differently from one time to the next",
                    "copy the data folder to a healthy disk");
    visit(key, std::move(record->bytes[1]));
  }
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

void Survey::listFindings(std::uint64_t recordedCommits) {
  const auto report = [this](std::uint64_t count, const char* noun, const char* rest) {
    if (count > 0) findings_.push_back(fmt::format("{} {}", counted(count, noun), rest));
  };
  const Progress expected = progress_.value_or(Progress{});
  if (progress_) {
    report(shortfall(recordedCommits, expected.commits), "commit",
           "at the end cannot be found: the messages stored in that time are lost and not counted here, and "
           "those delivered in that time will be sent again");
  } else {
    findings_.emplace_back(
        "the record of what the store held is lost, so more may be missing than is counted here");
  }
  report(std::max(damagedRows_, shortfall(expected.rows.count, soundRows_)), "row",
         "of messages cannot be read");
  report(shortfall(expected.state.count, state_.size()), "value",
         "cannot be read (these hold positions, subscriptions, bus objects, users and other state)");
  report(shortfall(expected.large.count, large_.size()), "retained value", "cannot be read");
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
