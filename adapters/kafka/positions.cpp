#include "adapters/kafka/positions.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "bridge/bytes.h"
#include "bridge/hash.h"

namespace topicbridge::kafka {
namespace {

const std::string cohortsNote = "cohorts";
const std::string offsetPrefix = "offset/";

}  // namespace

Positions::Positions(const Plan& plan, size_t link, const Notes& notes)
    : plan_(plan), inGroup_(!plan.group.name.empty()), unbuffered_(plan.isUnbuffered(link)) {
  for (const size_t route : plan.routesFrom(link)) {
    members_.push_back({route, Interest(plan.routes[route], plan.links[link].capabilities.naming)});
  }
  formCohorts(notes.contains(cohortsNote) ? notes.at(cohortsNote) : "");
  std::set<Cohort> live;
  for (const Member& member : members_) live.insert(member.cohort);

  for (const auto& [key, value] : notes) {
    if (members_.empty()) changes_[key] = std::nullopt;
    if (!key.starts_with(offsetPrefix)) continue;
    ByteReader reader(value);
    const Partition partition{std::string(reader.text()), static_cast<std::int32_t>(reader.number())};
    Place& place = placeOf(partition)->second;
    place.known = true;
    while (!reader.done()) {
      const Cohort cohort = reader.number();
      const auto next = static_cast<Offset>(reader.number());
      if (live.contains(cohort)) place.next[cohort] = next;
    }
  }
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
  for (Member& member : members_) {
    const Route& route = plan_.routes[member.route];
    const auto same = byFingerprint.find(hashOf(route.fingerprint));
    const auto namesake = byName.find(hashOf(route.name));
    member.unchanged = same != byFingerprint.end();
    if (member.unchanged) {
      member.cohort = same->second;
    } else if (namesake != byName.end()) {
      member.cohort = namesake->second;
    } else {
      member.cohort = lastCohort_ + (route.start == Start::latest ? 1 : 2);
    }
  }
  for (const Member& member : members_) lastCohort_ = std::max(lastCohort_, member.cohort);
}

std::set<std::string> Positions::subscriptions() const {
  std::set<std::string> subscriptions;
  for (const Member& member : members_) subscriptions.insert(member.interest.subscription());
  return subscriptions;
}

std::set<std::string> Positions::literalTopics() const {
  std::set<std::string> topics;
  for (const Member& member : members_) {
    if (member.interest.isLiteral()) topics.insert(member.interest.subscription());
  }
  return topics;
}

const Positions::Readers& Positions::readersOf(const std::string& topic) {
  const auto [found, isNew] = readers_.try_emplace(topic);
  Readers& readers = found->second;
  if (!isNew) return readers;
  std::set<Cohort> established;
  for (const Member& member : members_) {
    if (!member.interest.matches(topic)) continue;
    readers.cohorts.insert(member.cohort);
    if (member.unchanged) {
      established.insert(member.cohort);
    } else if (plan_.routes[member.route].start == Start::latest && !started_) {
      readers.startingAtEnd.insert(member.cohort);
    }
  }
  for (const Cohort cohort : established) readers.startingAtEnd.erase(cohort);
  return readers;
}

Positions::Places::iterator Positions::placeOf(const Partition& partition) {
  const auto [place, isNew] = places_.try_emplace(partition);
  if (isNew) place->second.readers = &readersOf(partition.topic);
  return place;
}

void Positions::touch(Places::iterator place) {
  if (!std::exchange(place->second.changed, true)) changed_.push_back(place);
}

std::optional<std::string> Positions::start(const Partition& partition, const Log& log) {
  const auto at = placeOf(partition);
  Place& place = at->second;
  const auto [begin, end, committed] = log;
  // The group's offset says nothing if it lies outside the log, or if routes that are gone left it.
  const bool inLog = committed >= begin && committed <= end;
  if (!inLog || (place.known && place.next.empty() && !inGroup_)) place.staleCommit = committed;
  if (inGroup_) {
    place.groupStart = committed < 0 && place.readers->startingAtEnd == place.readers->cohorts ? end : begin;
    if (inLog) resumeAt(partition, committed);
  } else {
    // A group that was in use before this store goes on where it stopped.
    for (const Cohort cohort : place.readers->startingAtEnd) {
      if (place.next.emplace(cohort, inLog && !place.known ? committed : end).second) touch(at);
    }
  }
  std::optional<std::string> news;
  for (auto& [cohort, next] : place.next) {
    if ((next >= begin && next <= end) || !place.readers->cohorts.contains(cohort)) continue;
    news =
        next < begin
            ? fmt::format("Kafka deleted {} records of {} partition {} before they were read", begin - next,
                          partition.topic, partition.number)
            : fmt::format(
                  "{} partition {} is shorter than what was read of it, so it is read again from its start",
                  partition.topic, partition.number);
    next = begin;
    touch(at);
  }
  return news;
}

void Positions::finishStarting() {
  started_ = true;
  for (auto& [topic, readers] : readers_) readers.startingAtEnd.clear();
  if (members_.empty()) return;
  std::string saved;
  putNumber(saved, lastCohort_);
  for (const Member& member : members_) {
    putNumber(saved, member.cohort);
    putNumber(saved, hashOf(plan_.routes[member.route].name));
    putNumber(saved, hashOf(plan_.routes[member.route].fingerprint));
  }
  changes_[cohortsNote] = std::move(saved);
}

std::optional<Offset> Positions::resumeAt(const Partition& partition, Offset committed) {
  const auto at = placeOf(partition);
  Place& place = at->second;
  const bool isAhead =
      std::ranges::all_of(place.next, [&](const auto& entry) { return committed > entry.second; });
  if (committed >= 0 && isAhead && committed != place.staleCommit) {
    for (const Cohort cohort : place.readers->cohorts) place.next[cohort] = committed;
    touch(at);
  }
  for (const Cohort cohort : inGroup_ ? place.readers->cohorts : std::set<Cohort>()) {
    const Offset start = place.next.empty() ? place.groupStart : place.next.begin()->second;
    if (place.next.emplace(cohort, start).second) touch(at);
  }
  return lowestOf(place);
}

std::optional<Offset> Positions::stored(const Partition& partition) {
  const Place& place = placeOf(partition)->second;
  return place.known && !place.changed && !unbuffered_ ? lowestOf(place) : std::nullopt;
}

std::optional<Offset> Positions::lowestOf(const Place& place) {
  std::optional<Offset> lowest;
  for (const Cohort cohort : place.readers->cohorts) {
    const auto next = place.next.find(cohort);
    if (next == place.next.end()) return std::nullopt;
    lowest = std::min(lowest.value_or(next->second), next->second);
  }
  return lowest;
}

Positions::Claim Positions::claim(const Partition& partition, Offset offset) {
  const auto at = placeOf(partition);
  Place& place = at->second;
  waiting_.clear();
  for (const Cohort cohort : place.readers->cohorts) {
    Offset& next = place.next[cohort];
    if (next > offset) continue;
    next = offset + 1;
    waiting_.push_back(cohort);
  }
  if (waiting_.empty()) return {};
  touch(at);
  if (waiting_.size() == place.readers->cohorts.size()) return {true, nullptr};
  const auto [routes, isNew] = routeSets_.try_emplace(waiting_);
  if (isNew) {
    routes->second.resize(plan_.routes.size());
    for (const Member& member : members_)
      routes->second[member.route] = std::ranges::count(waiting_, member.cohort) > 0;
  }
  return {true, &routes->second};
}

Positions::NoteChanges Positions::takeChanges() {
  for (const Places::iterator at : std::exchange(changed_, {})) {
    auto& [partition, place] = *at;
    place.changed = false;
    std::string value;
    putText(value, partition.topic);
    putNumber(value, static_cast<std::uint64_t>(partition.number));
    for (const auto& [cohort, next] : place.next) {
      putNumber(value, cohort);
      putNumber(value, static_cast<std::uint64_t>(next));
    }
    changes_[fmt::format("{}{}/{}", offsetPrefix, partition.topic, partition.number)] = std::move(value);
  }
  return std::exchange(changes_, {});
}

}  // namespace topicbridge::kafka
