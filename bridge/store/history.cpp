#include "bridge/store/history.h"

#include "bridge/base/bytes.h"
#include "bridge/store/queues.h"

namespace topicbridge {
namespace {

const std::string keptRoutePrefix = std::string(History::prefix) + "route/";
const std::string historyTotalsKey = std::string(History::prefix) + "totals";
constexpr std::array keptRouteTexts{&KeptRoute::name, &KeptRoute::mapping, &KeptRoute::from, &KeptRoute::to};
constexpr std::array keptRouteTimes{&KeptRoute::keep, &KeptRoute::since, &KeptRoute::endedAt};
// What an entry takes in its row's directory and in its record, beside its copy.
constexpr size_t keptEntryOverhead = 16;

}  // namespace

History::History(Store& store) : store_(store) {
  for (const auto& [key, value] : store.scan(keptRoutePrefix)) {
    KeptRoute& route = routes_[static_cast<KeptRouteId>(numberAfter(keptRoutePrefix, key))];
    ByteReader reader(value);
    for (const auto text : keptRouteTexts) route.*text = reader.text();
    for (const auto time : keptRouteTimes) route.*time = static_cast<std::int64_t>(reader.number());
  }
  if (const auto totals = store.get(historyTotalsKey)) {
    ByteReader reader(*totals);
    lastRoute_ = static_cast<KeptRouteId>(reader.number());
    bytes_ = reader.number();
  }
  store.setHistoryBytes(bytes_);
}

const KeptRoute* History::find(KeptRouteId id) const {
  const auto found = routes_.find(id);
  return found == routes_.end() ? nullptr : &found->second;
}

void History::update(KeptRouteId id, std::optional<KeptRoute> route) {
  const std::string key = keptRoutePrefix + std::to_string(id);
  if (const KeptRoute* old = find(id); old != nullptr && (!route || route->keep != old->keep)) ++ruleChanges_;
  if (!route) {
    routes_.erase(id);
    store_.put(key, std::nullopt, false);
    return;
  }
  std::string value;
  for (const auto text : keptRouteTexts) putText(value, (*route).*text);
  for (const auto time : keptRouteTimes) putNumber(value, (*route).*time);
  store_.put(key, std::move(value), false);
  routes_[id] = std::move(*route);
}

void History::configure(const std::vector<Queue*>& routes) {
  const std::int64_t now = store_.clock().wallClockMs();
  std::map<std::string, KeptRouteId> unplanned;
  for (const auto& [id, route] : routes_) unplanned[route.name] = id;
  for (Queue* queue : routes) {
    const QueueDefinition& route = queue->definition;
    const auto known = unplanned.find(route.name);
    queue->keptAs = known == unplanned.end() ? 0 : known->second;
    if (!queue->planned) continue;
    if (known != unplanned.end()) unplanned.erase(known);
    const std::int64_t keep = std::chrono::milliseconds(queue->limits.keep).count();
    const KeptRoute* const old = find(queue->keptAs);
    if (keep == 0) {
      if (old != nullptr) update(std::exchange(queue->keptAs, 0), std::nullopt);
      continue;
    }
    if (old != nullptr && old->keep == keep && old->endedAt == 0) continue;
    if (old == nullptr) queue->keptAs = ++lastRoute_;
    totalsChanged_ = true;
    update(queue->keptAs, KeptRoute{route.name, route.mapping, route.from, route.to, keep,
                                    old == nullptr ? now : old->reach(now)});
  }
  for (const auto& [name, id] : unplanned) {
    KeptRoute route = routes_.at(id);
    if (route.endedAt != 0) continue;
    route.endedAt = now;
    update(id, std::move(route));
  }
}

void History::add(Sequence rowId, const Row& row, const Row::Entry& entry, Sequence previous,
                  const Finish& finish, const std::function<std::int64_t()>& arrivedAt) {
  const bool isSameRow = lastRun_ != nullptr && lastRecord_->first == rowId;
  if (!isSameRow) {
    lastRecord_ = open_.find(rowId);
    if (lastRecord_ == open_.end())
      lastRecord_ =
          open_.emplace(rowId, recordOf(rowId).value_or(HistoryRecord{.arrivedAt = arrivedAt()})).first;
  }
  HistoryRecord& record = lastRecord_->second;
  const bool continuesRun = isSameRow && lastRun_->queue == entry.queue && lastRun_->last == previous &&
                            lastRun_->route == finish.route && lastRun_->outcome == finish.outcome &&
                            lastRun_->reason == finish.reason;
  if (!continuesRun) {
    lastRun_ = &record.add({entry.queue, entry.sequence, entry.sequence, finish.route, finish.outcome,
                            std::string(finish.reason), store_.clock().wallClockMs()});
  }
  const size_t bytes = entry.messageSize + entry.copySize + keptEntryOverhead;
  lastRun_->last = entry.sequence;
  lastRun_->bytes += bytes;
  bytes_ += bytes;
  totalsChanged_ = true;
  record.addFingerprints(Identity(row.message(entry), row.copy(entry)));
}

void History::sealed(Sequence rowId) {
  auto filling = open_.extract(0);
  if (!filling) return;
  lastRun_ = nullptr;
  filling.key() = rowId;
  open_.insert(std::move(filling));
}

std::optional<HistoryRecord> History::recordOf(Sequence row) const {
  if (bytes_ == 0) return std::nullopt;
  if (const auto open = open_.find(row); open != open_.end()) return open->second;
  const auto value = row == 0 ? std::nullopt : store_.get(HistoryRecord::keyOf(row));
  return value ? std::optional(HistoryRecord::decoded(*value)) : std::nullopt;
}

std::optional<std::pair<Sequence, HistoryRecord>> History::recordAfter(Sequence row) const {
  const auto found = store_.first(HistoryRecord::keyOf(row) + '\0', HistoryRecord::keyOf(UINT64_MAX));
  if (!found) return std::nullopt;
  return std::pair(HistoryRecord::rowOf(found->key), HistoryRecord::decoded(found->value));
}

void History::replace(Sequence row, const HistoryRecord& record, std::uint64_t oldBytes) {
  bytes_ += record.bytes() - oldBytes;
  totalsChanged_ = true;
  store_.put(HistoryRecord::keyOf(row), record.runs.empty() ? std::nullopt : std::optional(record.encoded()),
             false);
}

void History::flush() {
  lastRun_ = nullptr;
  for (auto at = open_.upper_bound(0); at != open_.end(); at = open_.erase(at)) {
    store_.put(HistoryRecord::keyOf(at->first), at->second.encoded(), false);
    lowestChanged_ = std::min(lowestChanged_.value_or(at->first), at->first);
  }
  if (!std::exchange(totalsChanged_, false)) return;
  std::string totals;
  putNumber(totals, lastRoute_);
  putNumber(totals, bytes_);
  store_.put(historyTotalsKey, std::move(totals), false);
  store_.setHistoryBytes(bytes_);
}

}  // namespace topicbridge
