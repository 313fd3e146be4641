#include "adapters/kafka/positions.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"

namespace topicbridge::kafka {
namespace {

const std::string cohortsKey = "cohorts";
const std::string timesKey = "start_times";
const std::string deniedKey = "denied";
const std::string offsetPrefix = "offset/";
// A partition's stored value has pairs of a cohort and its position. Three tags stand in a cohort's place:
// `staleTag` before `staleThrough`, `confirmedTag` before `confirmed`, and `digestTag` plus a digest's hash
// before that digest's distance from the previous one.
constexpr std::uint64_t staleTag = 0;
constexpr std::uint64_t digestTag = std::uint64_t{1} << 32U;
constexpr std::uint64_t confirmedTag = digestTag - 1;

}  // namespace

Positions::Positions(const RouteSubscriptions& routes, const Naming& naming, bool inGroup, const State& state)
    : inGroup_(inGroup), unbuffered_(std::ranges::any_of(routes, &RouteSubscription::unbuffered)) {
  for (const RouteSubscription& route : routes) routes_.push_back({route, Interest(route, naming)});
  formCohorts(state.contains(cohortsKey) ? state.at(cohortsKey) : "");
  formCohortsOfTimes(state.contains(timesKey) ? state.at(timesKey) : "");
  std::set<Cohort> live;
  for (const TrackedRoute& tracked : routes_) live.insert(tracked.cohort);

  for (const auto& [key, value] : state) {
    if (routes_.empty()) changes_[key] = std::nullopt;
    if (key.starts_with(offsetPrefix)) readProgress(value, live);
  }
  const std::string denied = state.contains(deniedKey) ? state.at(deniedKey) : "";
  for (ByteReader reader(denied); !reader.done();) {
    const Cohort cohort = reader.number();
    const std::string example(reader.text());
    const auto time = static_cast<std::int64_t>(reader.number());
    if (live.contains(cohort)) deniedSince_[{cohort, example}] = time;
  }
}

void Positions::readProgress(std::string_view saved, const std::set<Cohort>& live) {
  ByteReader reader(saved);
  const Partition partition{std::string(reader.text()), static_cast<std::int32_t>(reader.number())};
  Progress& progress = progressOf(partition)->second;
  progress.known = true;
  for (Offset offset = 0; !reader.done();) {
    const std::uint64_t tag = reader.number();
    const auto number = static_cast<Offset>(reader.number());
    if (live.contains(tag)) progress.next[tag] = number;
    if (tag == staleTag) progress.staleThrough = number;
    if (tag == confirmedTag) progress.confirmed = number;
    if (tag >= digestTag) progress.digests.add({offset += number, static_cast<std::uint32_t>(tag)});
  }
  if (progress.next.empty()) progress.digests = {};
}

// A route keeps its cohort through a change of its name or of its topics, though not of both at once.
void Positions::formCohorts(const std::string& saved) {
  std::map<std::uint64_t, Cohort> byName;
  std::map<std::uint64_t, Cohort> byFingerprint;
  ByteReader reader(saved);
  if (!reader.done()) lastCohort_ = reader.number();
  while (!reader.done()) {
    const Cohort cohort = reader.number();
    byName[reader.number()] = cohort;
    byFingerprint[reader.number()] = cohort;
  }
  for (TrackedRoute& tracked : routes_) {
    const RouteSubscription& route = tracked.route;
    const auto same = byFingerprint.find(hashOf(route.fingerprint));
    const auto sameName = byName.find(hashOf(route.name));
    tracked.unchanged = same != byFingerprint.end();
    if (tracked.unchanged) {
      tracked.cohort = same->second;
    } else if (sameName != byName.end()) {
      tracked.cohort = sameName->second;
    } else {
      tracked.cohort = lastCohort_ + (route.start.kind == Start::Kind::latest ? 1 : 2);
    }
  }
  for (const TrackedRoute& tracked : routes_) lastCohort_ = std::max(lastCohort_, tracked.cohort);
}

void Positions::formCohortsOfTimes(const std::string& saved) {
  for (ByteReader reader(saved); !reader.done();) {
    const Cohort cohort = reader.number();
    timeOf_[cohort] = {static_cast<std::int64_t>(reader.number()), reader.number() != 0};
  }
  std::map<Moment, Cohort> added;
  for (TrackedRoute& tracked : routes_) {
    const Start& start = tracked.route.start;
    const auto known = timeOf_.find(tracked.cohort);
    if (start.kind != Start::Kind::time || (known != timeOf_.end() && known->second == start.time) ||
        (inGroup_ && tracked.unchanged))
      continue;
    const auto [cohort, isNew] = added.try_emplace(start.time, lastCohort_ + 1);
    if (isNew) timeOf_[++lastCohort_] = start.time;
    tracked.cohort = cohort->second;
    tracked.unchanged = false;
  }
  std::erase_if(timeOf_, [this](const auto& entry) {
    return std::ranges::count(routes_, entry.first, &TrackedRoute::cohort) == 0;
  });
}

std::set<std::string> Positions::subscriptions() const {
  std::set<std::string> subscriptions;
  for (const TrackedRoute& tracked : routes_) subscriptions.insert(tracked.interest.subscription());
  return subscriptions;
}

std::set<std::string> Positions::literalTopics() const {
  std::set<std::string> topics;
  for (const TrackedRoute& tracked : routes_) {
    if (tracked.interest.isLiteral()) topics.insert(tracked.interest.subscription());
  }
  return topics;
}

const Positions::Readers& Positions::readersOf(const std::string& topic) {
  const auto [found, isNew] = readers_.try_emplace(topic);
  Readers& readers = found->second;
  if (!isNew) return readers;
  std::set<Cohort> established;
  for (const TrackedRoute& tracked : routes_) {
    if (!tracked.interest.matches(topic)) continue;
    readers.cohorts.insert(tracked.cohort);
    if (tracked.unchanged) {
      established.insert(tracked.cohort);
    } else if (tracked.route.start.kind == Start::Kind::latest && !started_) {
      readers.startingAtEnd.insert(tracked.cohort);
    } else if (tracked.route.start.kind == Start::Kind::time && !started_) {
      readers.startingAtTime[tracked.cohort] = tracked.route.start.time;
    }
  }
  for (const Cohort cohort : established) readers.startingAtEnd.erase(cohort);
  return readers;
}

Positions::ProgressMap::iterator Positions::progressOf(const Partition& partition) {
  const auto [progress, isNew] = progress_.try_emplace(partition);
  if (isNew) progress->second.readers = &readersOf(partition.topic);
  return progress;
}

void Positions::touch(ProgressMap::iterator progress) {
  if (!std::exchange(progress->second.changed, true)) changed_.push_back(progress);
}

std::optional<std::string> Positions::noticeReset(const Partition& partition, Offset committed) {
  const Progress& progress = progressOf(partition)->second;
  const Offset position = lowestOf(progress).value_or(-1);
  if (committed < 0 || committed >= std::min(progress.confirmed, position) || progress.staleThrough >= 0)
    return std::nullopt;
  return fmt::format(
      "the consumer group's offset of {} has been reset to {}, but the position in the gateway's store "
      "applies, "
      "so reading goes on at {}; to rewind, {}",
      nameOf(partition), committed, position,
      inGroup_ ? "run `topicbridge retire` for this link on every member, reset the offsets, and then run "
                 "`topicbridge retire --cancel`"
               : "set the mapping's `start` to a time, such as 2h or 2027-01-31T09:30:00Z, and reload");
}

void Positions::startAtTimes(ProgressMap::iterator at, const Log& log) {
  Progress& progress = at->second;
  for (const auto& [cohort, time] : progress.readers->startingAtTime) {
    const Offset placeholder = -std::max<std::int64_t>(time.at(log.time), 1);
    if (inGroup_) {
      const bool isForAll = log.committed < 0 && progress.readers->cohorts.size() == 1;
      if (isForAll) progress.groupStart = placeholder;
    } else if (progress.next.emplace(cohort, placeholder).second) {
      // The group's offset is further on, and must not be taken for another member's.
      progress.staleThrough = std::max({progress.staleThrough, log.committed, log.end});
      touch(at);
    }
  }
}

std::optional<std::string> Positions::start(const Partition& partition, const Log& log) {
  const auto at = progressOf(partition);
  Progress& progress = at->second;
  const bool isKnown = log.begin >= 0 && log.end >= 0;
  const Offset committed = log.committed;
  const Offset end = isKnown ? log.end : -log.time;
  // The group's offset means nothing if it lies outside the log, or if it was left by routes that are gone.
  const bool inLog = isKnown ? committed >= log.begin && committed <= end : committed >= 0;
  if (!inLog || (progress.known && progress.next.empty() && !inGroup_)) progress.staleCommit = committed;
  if (inGroup_) {
    const bool startsAtEnd = committed < 0 && progress.readers->startingAtEnd == progress.readers->cohorts;
    progress.groupStart = startsAtEnd ? end : std::max<Offset>(log.begin, 0);
    if (inLog) resumeAt(partition, committed);
  } else {
    // A group that was in use before this store goes on where it stopped.
    for (const Cohort cohort : progress.readers->startingAtEnd) {
      if (progress.next.emplace(cohort, inLog && !progress.known ? committed : end).second) touch(at);
    }
  }
  startAtTimes(at, log);
  return isKnown && progress.digests.all().empty() ? clamp(partition, {log.begin, end}) : std::nullopt;
}

std::optional<std::string> Positions::clamp(const Partition& partition, Bounds bounds) {
  const auto at = progressOf(partition);
  Progress& progress = at->second;
  std::optional<std::string> warning;
  for (auto& [cohort, next] : progress.next) {
    if (next < 0 || (next >= bounds.begin && next <= bounds.end) ||
        !progress.readers->cohorts.contains(cohort))
      continue;
    if (next < bounds.begin) {
      warning = fmt::format("Kafka deleted {} records of {} partition {} before they were read",
                            bounds.begin - next, partition.topic, partition.number);
      next = bounds.begin;
      touch(at);
      continue;
    }
    progress.digests.dropFrom(bounds.end);
    const Offset target = progress.digests.all().empty()
                              ? bounds.begin
                              : std::max(bounds.begin, progress.digests.all().back().offset + 1);
    warning = fmt::format(
        "{} now ends before the offset that the gateway had reached, so it is read again from {}",
        nameOf(partition), target == bounds.begin ? "its start" : fmt::format("offset {}", target));
    rewind(partition, target, std::numeric_limits<Offset>::max());
  }
  return warning;
}

void Positions::rewind(const Partition& partition, Offset offset, Offset through) {
  const auto at = progressOf(partition);
  Progress& progress = at->second;
  for (auto& [cohort, next] : progress.next) {
    if (next <= offset || next > through) continue;
    progress.staleThrough = std::max(progress.staleThrough, next);
    next = offset;
  }
  progress.digests.dropFrom(offset);
  touch(at);
}

bool Positions::noteCommitted(const Partition& partition, Offset committed) {
  const auto at = progressOf(partition);
  Progress& progress = at->second;
  const bool endsRewind = progress.staleThrough >= 0 && committed <= lowestOf(progress);
  if (committed < 0 || progress.next.empty() || (committed == progress.confirmed && !endsRewind))
    return false;
  progress.confirmed = committed;
  if (endsRewind) progress.staleThrough = -1;
  touch(at);
  return true;
}

bool Positions::skips(const std::string& topic) {
  return !reads(topic) &&
         std::ranges::any_of(routes_, [&](const TrackedRoute& one) { return one.interest.skips(topic); });
}

std::set<std::string> Positions::examplesOfNewRoutes() const {
  std::set<std::string> examples;
  for (const TrackedRoute& tracked : routes_) {
    if (tracked.isNewLatest()) examples.insert(tracked.interest.example());
  }
  return examples;
}

void Positions::noteDenied(const std::set<std::string>& examples, std::int64_t time) {
  for (const TrackedRoute& tracked : routes_) {
    const std::string example = tracked.interest.example();
    if (tracked.isNewLatest() && examples.contains(example))
      deniedSince_.try_emplace({tracked.cohort, example}, time);
  }
  if (!examples.empty()) saveDenied();
}

std::set<std::string> Positions::deniedExamples() const {
  std::set<std::string> examples;
  for (const auto& [route, time] : deniedSince_) examples.insert(route.second);
  return examples;
}

// A partition that is added to a topic which the route has been reading is read from its start.
void Positions::noteTopic(const std::string& topic, size_t partitions) {
  if (deniedSince_.empty()) return;
  for (const TrackedRoute& tracked : routes_) {
    if (!tracked.interest.matches(topic)) continue;
    const auto since = deniedSince_.find({tracked.cohort, tracked.interest.example()});
    if (since == deniedSince_.end() || progressOf({topic, 0})->second.next.contains(tracked.cohort)) continue;
    for (size_t number = 0; number < partitions; ++number) {
      const auto at = progressOf({topic, static_cast<std::int32_t>(number)});
      if (at->second.next.emplace(tracked.cohort, -since->second).second) touch(at);
    }
  }
}

void Positions::keepDenied(const std::set<std::string>& examples) {
  if (std::erase_if(deniedSince_, [&](const auto& entry) { return !examples.contains(entry.first.second); }) >
      0)
    saveDenied();
}

void Positions::saveDenied() {
  std::string saved;
  for (const auto& [route, time] : deniedSince_) {
    putNumber(saved, route.first);
    putText(saved, route.second);
    putNumber(saved, static_cast<std::uint64_t>(time));
  }
  changes_[deniedKey] = saved.empty() ? std::nullopt : std::optional(saved);
}

std::optional<std::int64_t> Positions::startTimeOf(const Partition& partition) {
  for (const auto& [cohort, next] : progressOf(partition)->second.next) {
    if (next < 0) return -next;
  }
  return std::nullopt;
}

std::optional<std::string> Positions::fixStart(const Partition& partition, Offset offset, Bounds bounds) {
  const auto at = progressOf(partition);
  const Offset placeholder = -startTimeOf(partition).value_or(0);
  bool wasAskedFor = false;
  for (auto& [cohort, next] : at->second.next) {
    if (next != placeholder) continue;
    next = offset;
    wasAskedFor = wasAskedFor || timeOf_.contains(cohort);
  }
  touch(at);
  if (offset <= bounds.begin || wasAskedFor) return std::nullopt;
  return fmt::format(
      "the Kafka topic {} could not be read when its route was created, so `start: latest` leaves out the "
      "records with earlier timestamps",
      inQuotes(partition.topic));
}

void Positions::finishStarting() {
  started_ = true;
  for (auto& [topic, readers] : readers_) readers = {std::move(readers.cohorts)};
  if (routes_.empty()) return;
  std::string saved;
  putNumber(saved, lastCohort_);
  for (const TrackedRoute& tracked : routes_) {
    putNumber(saved, tracked.cohort);
    putNumber(saved, hashOf(tracked.route.name));
    putNumber(saved, hashOf(tracked.route.fingerprint));
  }
  changes_[cohortsKey] = std::move(saved);
  std::string times;
  for (const auto& [cohort, time] : timeOf_) {
    for (const std::uint64_t number :
         {cohort, static_cast<std::uint64_t>(time.milliseconds), std::uint64_t{time.isAgo}})
      putNumber(times, number);
  }
  changes_[timesKey] = times.empty() ? std::nullopt : std::optional(times);
}

std::optional<Offset> Positions::resumeAt(const Partition& partition, Offset committed) {
  const auto at = progressOf(partition);
  Progress& progress = at->second;
  const bool isAhead =
      std::ranges::all_of(progress.next, [&](const auto& entry) { return committed > entry.second; });
  if (committed >= 0 && isAhead && committed != progress.staleCommit && committed > progress.staleThrough) {
    progress.digests = {};  // Another member has checked the log, and may have rewound in it.
    for (const Cohort cohort : progress.readers->cohorts) progress.next[cohort] = committed;
    touch(at);
  }
  for (const Cohort cohort : inGroup_ ? progress.readers->cohorts : std::set<Cohort>()) {
    const Offset start = progress.next.empty() ? progress.groupStart : progress.next.begin()->second;
    if (progress.next.emplace(cohort, start).second) touch(at);
  }
  return lowestOf(progress);
}

std::optional<Offset> Positions::stored(const Partition& partition) {
  const Progress& progress = progressOf(partition)->second;
  return progress.known && !progress.changed && !unbuffered_ ? lowestOf(progress) : std::nullopt;
}

std::optional<Offset> Positions::lowestOf(const Progress& progress) {
  std::optional<Offset> lowest;
  for (const Cohort cohort : progress.readers->cohorts) {
    const auto next = progress.next.find(cohort);
    if (next == progress.next.end()) return std::nullopt;
    lowest = std::min(lowest.value_or(next->second), next->second);
  }
  return lowest;
}

Positions::Claim Positions::claim(const Partition& partition, RecordDigest record) {
  const auto at = progressOf(partition);
  Progress& progress = at->second;
  const Offset offset = record.offset;
  progress.digests.add(record);
  touch(at);
  waiting_.clear();
  for (const Cohort cohort : progress.readers->cohorts) {
    Offset& next = progress.next[cohort];
    if (next > offset) continue;
    next = offset + 1;
    waiting_.push_back(cohort);
  }
  if (waiting_.empty()) return {};
  if (waiting_.size() == progress.readers->cohorts.size()) return {true, nullptr};
  const auto [routes, isNew] = routeSets_.try_emplace(waiting_);
  if (isNew) {
    for (const TrackedRoute& tracked : routes_)
      routes->second.set(tracked.route.route, std::ranges::count(waiting_, tracked.cohort) > 0);
  }
  return {true, &routes->second};
}

Positions::StateChanges Positions::takeChanges() {
  for (const ProgressMap::iterator at : std::exchange(changed_, {})) {
    auto& [partition, progress] = *at;
    progress.changed = false;
    std::string value;
    putText(value, partition.topic);
    putNumber(value, static_cast<std::uint64_t>(partition.number));
    for (const auto& [cohort, next] : progress.next) {
      putNumber(value, cohort);
      putNumber(value, static_cast<std::uint64_t>(next));
    }
    if (progress.staleThrough >= 0) {
      putNumber(value, staleTag);
      putNumber(value, static_cast<std::uint64_t>(progress.staleThrough));
    }
    if (progress.confirmed >= 0) {
      putNumber(value, confirmedTag);
      putNumber(value, static_cast<std::uint64_t>(progress.confirmed));
    }
    progress.digests.thin();
    for (Offset last = 0; const RecordDigest& digest : progress.digests.all()) {
      putNumber(value, digestTag + digest.hash);
      putNumber(value, static_cast<std::uint64_t>(digest.offset - std::exchange(last, digest.offset)));
    }
    changes_[fmt::format("{}{}/{}", offsetPrefix, partition.topic, partition.number)] = std::move(value);
  }
  return std::exchange(changes_, {});
}

}  // namespace topicbridge::kafka
