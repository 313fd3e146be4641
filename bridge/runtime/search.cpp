#include "bridge/runtime/search.h"

#include <algorithm>

#include "bridge/runtime/dead_letter_browser.h"

namespace topicbridge {
namespace {

// A step takes a millisecond or two.
constexpr size_t maxSearchWork = mebibyte;
constexpr size_t workOfRow = 32 * kibibyte;
constexpr size_t workOfRecord = kibibyte;
constexpr size_t recordsAtOnce = 64;

bool hasOneOf(const std::array<std::optional<std::string_view>, 2>& ids,
              const std::optional<std::string>& wanted) {
  return !wanted || std::ranges::count(ids, std::optional<std::string_view>(*wanted)) > 0;
}

// A dead letter's history entry follows the letter itself. While that is there, it stands for the copy.
bool followsWaitingLetter(Queues& queues, const Row& row, const Row::Entry& entry) {
  if (&entry == row.entries().data()) return false;
  const Row::Entry& before = *std::prev(&entry);
  const Queue* const queue = queues.find(before.queue);
  return before.sequence + 1 == entry.sequence && queue != nullptr &&
         queue->definition.name == deadLetterQueue && queues.liveIn(row)(before);
}

}  // namespace

unsigned Search::percent() const {
  if (cursor_.through <= cursor_.first || cursor_.after <= cursor_.first) return 0;
  return static_cast<unsigned>(
      std::min<Sequence>(100, 100 * (cursor_.after - cursor_.first) / (cursor_.through - cursor_.first)));
}

void Search::step(const Visit& visit) {
  if (done()) return;
  work_ = 0;
  if (cursor_.through == 0) cursor_.through = std::max<Sequence>(queues_.store().lastRowId(), 1);
  bool finished = false;
  if (cursor_.part == Part::history) {
    // Damage to what is only history must not stop the gateway.
    try {
      finished = searchHistory(visit);
    } catch (const StoreFailure& failure) {
      throw Problem(fmt::format("the history cannot be read: {}", failure.what()), failure.fix());
    }
  } else {
    finished = cursor_.part == Part::routes ? searchRoutes(visit) : searchBus(visit);
  }
  if (finished) cursor_ = {static_cast<Part>(static_cast<unsigned>(cursor_.part) + 1)};
}

bool Search::wantsRoute(std::string_view name, std::string_view mapping) const {
  return query_.route.empty() || query_.route == name || query_.route == mapping;
}

bool Search::hasTopic(const Found& found, const Message& message, const Copy& copy) const {
  const Plan& plan = table_->plan();
  const auto fits = [&](std::string_view address, std::string_view link) {
    const auto index = table_->indexOf(link);
    return query_.topic &&
           (query_.topic->matches(address) ||
            (index && query_.topic->matches(plan.links[*index].capabilities.naming.read(address))));
  };
  return fits(message.address, found.from) || (copy.address && fits(*copy.address, found.to)) ||
         (copy.topic && fits(*copy.topic, ""));
}

bool Search::matches(const Found& found) const {
  if (found.receivedAt > query_.until || found.finishedAt.value_or(INT64_MAX) < query_.since) return false;
  if (query_.id || query_.correlationId) {
    const Identity identity(found.item.message(), found.item.copy());
    if (!hasOneOf(identity.ids, query_.id) || !hasOneOf(identity.correlationIds, query_.correlationId))
      return false;
  }
  if (!query_.topic && !query_.contains) return true;
  Message message;
  decodeMessage(found.item.message(), message);
  return (!query_.topic || hasTopic(found, message, decodeCopy(found.item.copy()))) &&
         (!query_.contains || message.body.value_or("").find(*query_.contains) != std::string_view::npos);
}

bool Search::offer(const Found& found, const Visit& visit) {
  cursor_.after = found.item.entry->sequence;
  if (cursor_.first == 0) cursor_.first = cursor_.after;
  work_ += (kibibyte / 4) + found.item.entry->messageSize;
  return (!matches(found) || visit(found)) && work_ < maxSearchWork;
}

bool Search::searchRoutes(const Visit& visit) {
  if (!query_.queue.empty() || !wants(CopyOutcome::queued)) return true;
  const auto isWanted = [this](const Queue& queue) {
    const QueueDefinition& route = queue.root().definition;
    return !route.to.empty() && wantsRoute(route.name, route.mapping);
  };
  Sequence from = UINT64_MAX;
  Sequence last = 0;
  const auto include = [&](const Queue* queue) {
    if (queue->depth == 0 || (queue->tail != 0 && queue->tail <= cursor_.after)) return;
    from = std::min(from, std::max(queue->head, cursor_.after));
    last = std::max(last, queue->tail == 0 ? cursor_.through : std::min(queue->tail, cursor_.through));
  };
  for (const Queue* route : routes_.all()) {
    if (route->totalDepth == 0 || !isWanted(*route)) continue;
    include(route);
    std::ranges::for_each(route->children, include);
  }
  for (QueueReader reader(queues_, isWanted, from); reader.position() < last && !reader.atEnd();) {
    const auto item = reader.next(1);
    if (!item) {
      cursor_.after = reader.position();
      work_ += workOfRow;
      if (work_ >= maxSearchWork) return false;
      continue;
    }
    if (item->entry->sequence > cursor_.through) break;
    const Queue& queue = *queues_.find(item->entry->queue);
    const QueueDefinition& route = queue.root().definition;
    const Sequence sequence = item->entry->sequence;
    Found found{
        *item,   {sequence, item->row->id()}, CopyOutcome::queued, route.name, route.mapping, route.from,
        route.to};
    found.receivedAt =
        decodeCopy(item->copy()).receivedAt.value_or(millisecondsOf(queues_.timeline().timeOf(sequence)));
    if (queue.parent != nullptr) found.reason = "it waits for " + queue.definition.waitingFor;
    if (queue.root().paused) found.reason = "its route is paused";
    if (!offer(found, visit)) return false;
  }
  return true;
}

bool Search::searchBus(const Visit& visit) {
  for (; cursor_.queue < queues_.idLimit(); ++cursor_.queue, cursor_.first = cursor_.after = 0) {
    const Queue* const queue = queues_.find(cursor_.queue);
    if (queue == nullptr || queue->depth == 0 || !queue->definition.indexed || Queues::isDiscarded(*queue))
      continue;
    const bool holdsLetters = queue->definition.name == deadLetterQueue;
    if ((!query_.queue.empty() && query_.queue != queue->definition.name) ||
        (!query_.route.empty() && !holdsLetters) ||
        !wants(holdsLetters ? CopyOutcome::deadLettered : CopyOutcome::queued))
      continue;
    work_ += workOfRecord * 8;
    if (work_ >= maxSearchWork || !searchQueue(*queue, visit)) return false;
  }
  return true;
}

bool Search::searchQueue(const Queue& queue, const Visit& visit) {
  IndexCursor entries(queues_.store(), queue.id,
                      {.correlationId = query_.correlationId, .after = cursor_.after});
  for (auto slot = entries.next(); slot && slot->sequence <= cursor_.through; slot = entries.next()) {
    Found found{.item = queues_.read(*slot), .slot = *slot, .queue = queue.definition.name};
    const Copy copy = decodeCopy(found.item.copy());
    found.receivedAt = copy.receivedAt.value_or(copy.placement.value_or(Placement{}).at);
    if (queue.definition.name == deadLetterQueue) found.outcome = CopyOutcome::deadLettered;
    if (const auto& failure = copy.failure) {
      found.route = DeadLetterBrowser::routeOf(copy);
      found.mapping = failure->mapping;
      found.from = failure->from;
      found.to = failure->to;
      found.reason = failure->reason;
      found.finishedAt = failure->at;
    }
    const auto visitIfWanted = [&](const Found& one) {
      return !wantsRoute(one.route, one.mapping) || visit(one);
    };
    if (!offer(found, visitIfWanted)) return false;
  }
  return true;
}

bool Search::wants(const HistoryRecord::Run& run, std::int64_t now) const {
  const KeptRoute* const route = queues_.history().find(run.route);
  return route != nullptr && run.finishedAt >= std::max(query_.since, now - route->keep) &&
         wants(run.outcome) && wantsRoute(route->name, route->mapping);
}

bool Search::searchHistory(const Visit& visit) {
  if (!query_.queue.empty() || query_.outcome == CopyOutcome::queued) return true;
  const std::int64_t now = queues_.clock().wallClockMs();
  for (;;) {
    const StateEntries records =
        queues_.store().scanSynced(HistoryRecord::prefix, HistoryRecord::keyOf(cursor_.after), recordsAtOnce);
    for (const auto& [key, value] : records) {
      if (cursor_.after >= cursor_.through) return true;
      const Sequence row = HistoryRecord::rowOf(key);
      if (cursor_.first == 0) cursor_.first = row;
      HistoryRecord record = HistoryRecord::decoded(value);
      work_ += workOfRecord + (value.size() / 2);
      const bool mayMatch = (!query_.id || record.mayHave(*query_.id)) &&
                            (!query_.correlationId || record.mayHave(*query_.correlationId));
      std::erase_if(record.runs,
                    [&](const HistoryRecord::Run& run) { return !mayMatch || !wants(run, now); });
      if (!searchRecord(record, visit)) return false;
      cursor_.after = row;
    }
    if (records.size() < recordsAtOnce) return true;
    if (work_ >= maxSearchWork) return false;
  }
}

// Rows are found by sequence, since they may have been merged after the record was read.
bool Search::searchRecord(const HistoryRecord& record, const Visit& visit) {
  if (record.runs.empty()) return true;
  const Sequence last =
      std::min(std::ranges::max(record.runs, {}, &HistoryRecord::Run::last).last, cursor_.through);
  Sequence after =
      std::max(std::ranges::min(record.runs, {}, &HistoryRecord::Run::first).first - 1, cursor_.after);
  for (RowPtr row; after < last && (row = queues_.store().rowAfter(after, withData)); after = row->id()) {
    for (const Row::Entry& entry : row->entries()) {
      const HistoryRecord::Run* const run =
          entry.sequence > after && entry.sequence <= last ? record.runOf(entry) : nullptr;
      if (run == nullptr) continue;
      const Copy copy = decodeCopy(row->copy(entry));
      if (copy.failure && followsWaitingLetter(queues_, *row, entry)) continue;
      const KeptRoute& route = *queues_.history().find(run->route);
      const Found found{{row, &entry},
                        {entry.sequence, row->id()},
                        run->outcome,
                        route.name,
                        route.mapping,
                        route.from,
                        route.to,
                        "",
                        copy.failure ? std::string(copy.failure->reason) : run->reason,
                        copy.receivedAt.value_or(record.arrivedAt),
                        run->finishedAt};
      if (!offer(found, visit)) return false;
    }
  }
  return true;
}

}  // namespace topicbridge
