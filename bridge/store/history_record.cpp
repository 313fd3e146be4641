#include "bridge/store/history_record.h"

#include <algorithm>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"

namespace topicbridge {
namespace {

std::array<char, 3> fingerprintOf(std::string_view id) {
  const std::uint64_t hash = hashOf(id);
  return {static_cast<char>(hash), static_cast<char>(hash >> 8U), static_cast<char>(hash >> 16U)};
}

std::pair<QueueId, Sequence> endOf(const HistoryRecord::Run& run) { return {run.queue, run.last}; }

}  // namespace

const std::string HistoryRecord::prefix = "large/history/";

std::string HistoryRecord::keyOf(Sequence row) { return prefix + hex(row); }

Sequence HistoryRecord::rowOf(std::string_view key) {
  const auto row = parseDigits(key.substr(prefix.size()), 16);
  if (!row) throw MalformedBytes();
  return *row;
}

std::string HistoryRecord::encoded() const {
  std::string value;
  putNumber(value, arrivedAt);
  putText(value, fingerprints);
  for (const Run& run : runs) {
    for (const std::uint64_t number :
         {std::uint64_t{run.queue}, run.first, run.last - run.first, std::uint64_t{run.route},
          static_cast<std::uint64_t>(run.outcome), static_cast<std::uint64_t>(run.finishedAt), run.bytes})
      putNumber(value, number);
    putText(value, run.reason);
  }
  return value;
}

HistoryRecord HistoryRecord::decoded(std::string_view value) {
  ByteReader reader(value);
  HistoryRecord record{.arrivedAt = static_cast<std::int64_t>(reader.number())};
  record.fingerprints = reader.text();
  while (!reader.done()) {
    Run& run = record.runs.emplace_back();
    run.queue = static_cast<QueueId>(reader.number());
    run.first = reader.number();
    run.last = run.first + reader.number();
    run.route = static_cast<KeptRouteId>(reader.number());
    const std::uint64_t outcome = reader.number();
    if (outcome >= copyOutcomeNames.size()) throw MalformedBytes();
    run.outcome = static_cast<CopyOutcome>(outcome);
    run.finishedAt = static_cast<std::int64_t>(reader.number());
    run.bytes = reader.number();
    run.reason = reader.text();
  }
  return record;
}

const HistoryRecord::Run* HistoryRecord::runOf(const Row::Entry& entry) const {
  const auto found = std::ranges::lower_bound(runs, std::pair(entry.queue, entry.sequence), {}, endOf);
  return found != runs.end() && found->queue == entry.queue && found->first <= entry.sequence ? &*found
                                                                                              : nullptr;
}

HistoryRecord::Run& HistoryRecord::add(Run run) {
  const auto place = std::ranges::lower_bound(runs, endOf(run), {}, endOf);
  return *runs.insert(place, std::move(run));
}

void HistoryRecord::append(HistoryRecord later) {
  if (runs.empty()) arrivedAt = later.arrivedAt;
  fingerprints += later.fingerprints;
  for (Run& run : later.runs) add(std::move(run));
}

std::uint64_t HistoryRecord::bytes() const {
  std::uint64_t sum = 0;
  for (const Run& run : runs) sum += run.bytes;
  return sum;
}

void HistoryRecord::addFingerprints(const Identity& identity) {
  std::array<char, 12> added{};
  auto* end = added.data();
  for (const auto* ids : {&identity.ids, &identity.correlationIds}) {
    for (const auto& id : *ids) {
      if (id) end = std::ranges::copy(fingerprintOf(*id), end).out;
    }
  }
  fingerprints.append(added.data(), end - added.data());
}

bool HistoryRecord::mayHave(std::string_view id) const {
  const auto wanted = fingerprintOf(id);
  return std::string_view(fingerprints).find({wanted.data(), wanted.size()}) != std::string_view::npos;
}

}  // namespace topicbridge
