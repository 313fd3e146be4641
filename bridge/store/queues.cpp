#include "bridge/store/queues.h"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

#include "bridge/base/bytes.h"

namespace topicbridge {
namespace {

constexpr size_t rowBytes = 256 * kibibyte;
constexpr size_t usualOverhead = 128;  // The numbers and lengths in a stored message.
constexpr size_t rowsKeptForGets = 16;

constexpr std::array definitionParts{&QueueDefinition::name,       &QueueDefinition::mapping,
                                     &QueueDefinition::from,       &QueueDefinition::to,
                                     &QueueDefinition::waitingFor, &QueueDefinition::parentName};

// Moving a queue's head past an older entry would lose that entry. This check finds a skipped entry at once
// if it lies shortly before in the same row, and any other when the queue's last entry is settled.
bool isOldest(const Queue& queue, const Item& item) {
  constexpr std::ptrdiff_t lookBack = 64;
  if (queue.tail != 0 && (queue.depth == 1) != (item.entry->sequence == queue.tail)) return false;
  if (queue.depth == 1) return true;
  const Row::Entry* const first = item.entry - std::min(lookBack, item.entry - item.row->entries().data());
  for (const Row::Entry& entry : std::span(first, item.entry) | std::views::reverse) {
    if (entry.sequence <= queue.head) break;
    if (entry.queue == queue.id) return false;
  }
  return true;
}

}  // namespace

// A timer is never exact, so a little unused time may be made up for.
void Queue::spendRate(size_t bodyBytes, Clock::time_point now) {
  constexpr std::chrono::milliseconds slack{25};
  constexpr std::chrono::duration<double> longest = std::chrono::years(1);  // The clock must not overflow.
  if (!limits.maxRate) return;
  const double amount = limits.maxRate.countsBytes ? static_cast<double>(bodyBytes) : 1;
  const std::chrono::duration<double> cost{amount / limits.maxRate.perSecond};
  nextSendAt =
      std::max(nextSendAt, now - slack) + std::chrono::ceil<Clock::duration>(std::min(cost, longest));
}

size_t numberAfter(const std::string& prefix, std::string_view key) {
  const auto number = parseDigits(key.substr(prefix.size()));
  if (!number || *number > INT32_MAX) throw MalformedBytes();
  return *number;
}

std::string encodeDefinition(const QueueDefinition& definition) {
  std::string value;
  for (const auto part : definitionParts) putText(value, definition.*part);
  if (definition.indexed) putNumber(value, 1);
  return value;
}

QueueDefinition decodeDefinition(std::string_view value) {
  QueueDefinition definition;
  ByteReader reader(value);
  for (const auto part : definitionParts) definition.*part = reader.text();
  definition.indexed = !reader.done() && reader.number() != 0;
  return definition;
}

Queues::Queues(Store& store) : store_(store), lastSequence_(store.lastRowId()), index_(store) {
  for (const auto& [key, value] : store_.scan(definitionPrefix)) {
    Queue& queue = place(static_cast<QueueId>(numberAfter(definitionPrefix, key)), decodeDefinition(value));
    if (isDiscarded(queue)) discarded_.push_back(&queue);
  }
  if (const auto saved = store_.get(lastSequenceKey))
    lastSequence_ = std::max(lastSequence_, ByteReader(*saved).number());
  for (QueueId id = 0; id < queues_.size(); ++id) {
    Queue* queue = find(id);
    if (queue == nullptr) {
      freeIds_.insert(id);
    } else if (Queue* parent = find(queue->definition.parentName)) {
      queue->parent = parent;
      parent->children.push_back(queue);
    }
  }
  for (const auto& [key, value] : store_.scan(positionsPrefix)) {
    auto id = static_cast<QueueId>(numberAfter(positionsPrefix, key) * queuesPerPage);
    for (ByteReader reader(value); !reader.done(); ++id) {
      const Sequence head = reader.number();
      const auto depth = static_cast<std::int64_t>(reader.number());
      const auto bytes = static_cast<std::int64_t>(reader.number());
      lastSequence_ = std::max(lastSequence_, head);
      Queue* queue = find(id);
      if (queue == nullptr) continue;
      queue->head = head;
      account(*queue, depth, bytes);
    }
  }
  movedPages_.assign(movedPages_.size(), false);
}

Queue& Queues::place(QueueId id, QueueDefinition definition) {
  if (id >= queues_.size()) queues_.resize(id + 1);
  movedPages_.resize((queues_.size() / queuesPerPage) + 1);
  queues_[id] = std::make_unique<Queue>();
  Queue& queue = *queues_[id];
  queue.id = queue.orderGroup = id;
  queue.definition = std::move(definition);
  byName_[queue.definition.name] = &queue;
  return queue;
}

Queue& Queues::open(const QueueDefinition& definition) {
  if (Queue* known = find(definition.name)) return *known;
  const auto id =
      freeIds_.empty() ? static_cast<QueueId>(queues_.size()) : freeIds_.extract(freeIds_.begin()).value();
  Queue& queue = place(id, definition);
  // Rows may still have entries of an earlier queue with this id.
  queue.head = lastSequence_;
  queue.parent = find(definition.parentName);
  if (queue.parent != nullptr) queue.parent->children.push_back(&queue);
  movedPages_[id / queuesPerPage] = true;
  saveDefinition(queue);
  return queue;
}

Queue& Queues::openSideQueue(const Queue& route, std::string_view address) {
  QueueDefinition definition = route.definition;
  definition.name.append("@").append(address);
  definition.parentName = route.definition.name;
  definition.waitingFor = address;
  return open(definition);
}

void Queues::saveDefinition(const Queue& queue) {
  store_.put(definitionPrefix + std::to_string(queue.id), encodeDefinition(queue.definition));
}

void Queues::discard(Queue& queue) {
  byName_.erase(queue.definition.name);
  queue.definition.name = discardedPrefix + std::to_string(queue.id);
  saveDefinition(queue);
  discarded_.push_back(&queue);
}

bool Queues::isDiscarded(const Queue& queue) { return queue.definition.name.starts_with(discardedPrefix); }

void Queues::index(Queue& queue) {
  RowPtr indexed;
  for (QueueReader reader(*this, queue); const auto item = reader.next();) {
    if (std::exchange(indexed, item->row) == item->row) continue;
    index_.add(*indexed, [&](const Row::Entry& entry) { return entry.queue == queue.id && isLive(entry); });
  }
  queue.definition.indexed = true;
  saveDefinition(queue);
}

void Queues::remove(Queue& queue) {
  const QueueId id = queue.id;
  if (queue.parent != nullptr) std::erase(queue.parent->children, &queue);
  byName_.erase(queue.definition.name);
  queues_[id].reset();
  freeIds_.insert(id);
  movedPages_[id / queuesPerPage] = true;
  store_.put(definitionPrefix + std::to_string(id), std::nullopt, false);
}

Queue* Queues::find(std::string_view name) const {
  const auto found = byName_.find(name);
  return found == byName_.end() ? nullptr : found->second;
}

std::vector<Queue*> Queues::all() const {
  std::vector<Queue*> all;
  for (const auto& queue : queues_) {
    if (queue) all.push_back(queue.get());
  }
  return all;
}

// Seals the row if the message would overfill it, so a row stays near `rowBytes` or has one large message.
void Queues::makeRoom(size_t messageBytes) {
  if (filling_.data().size() + filling_.directory().size() + messageBytes + usualOverhead > rowBytes) seal();
  if (filling_.data().empty()) filling_.data().reserve(std::max(rowBytes, messageBytes + usualOverhead));
}

void Queues::seal() {
  if (filling_.entries().empty()) return;
  if (std::exchange(fillingIsIndexed_, false))
    index_.add(filling_, [this](const Row::Entry& entry) {
      return entry.queue != noQueue && queues_[entry.queue]->definition.indexed;
    });
  history_.sealed(filling_.id());
  timeline_.add(filling_.id(), fillingSince_);
  store_.addRow(std::make_shared<const Row>(filling_.take()));
}

void Queues::addMessage(const Message& message, const Stamp& stamp) {
  makeRoom(sizeOf(message) + stamp.id.size() + stamp.trail.size() + (4 * message.properties.size()));
  encodeMessage(message, stamp, filling_.data());
  store_.expectRow(filling_.data().size());
}

void Queues::addMessage(std::string_view encoded) {
  makeRoom(encoded.size());
  filling_.data() += encoded;
  store_.expectRow(filling_.data().size());
}

void Queues::addEntry(QueueId queue, const Copy& copy, bool isKept) {
  if (filling_.entries().empty()) fillingSince_ = clock().wallTime();
  scratch_.clear();
  encodeCopy(copy, scratch_, isKept ? std::optional(millisecondsOf(fillingSince_)) : std::nullopt);
  filling_.addEntry(++lastSequence_, queue, scratch_);
}

void Queues::addFinished(const Queue& route, const Copy& copy, CopyOutcome outcome, std::string_view reason) {
  const KeptRouteId keptAs = route.root().keptAs;
  if (keptAs == 0) return;
  addEntry(noQueue, copy, true);
  history_.add(0, filling_, filling_.entries().back(), std::exchange(lastFinished_, lastSequence_),
               {keptAs, outcome, reason}, [this] { return millisecondsOf(fillingSince_); });
  store_.changed(true);
}

void Queues::addCopy(Queue& queue, const Copy& copy) {
  // No reader need look for this queue in the rows that came while it was empty.
  if (queue.depth == 0) queue.head = lastSequence_;
  addEntry(queue.id, copy, queue.root().keptAs != 0);
  queue.tail = lastSequence_;
  if (fed_ != nullptr) fed_->add(queue.root().id);
  fillingIsIndexed_ = fillingIsIndexed_ || queue.definition.indexed;
  account(queue, 1, filling_.entries().back().messageSize);
  store_.changed(true);
}

// The history comes first, since settling may review the row.
bool Queues::finish(const Item& item, CopyOutcome outcome, std::string_view reason) {
  if (!isLive(*item.entry)) return false;
  const Queue& queue = *queues_[item.entry->queue];
  if (const KeptRouteId keptAs = queue.root().keptAs; keptAs != 0) {
    history_.add(item.row->id(), *item.row, *item.entry, queue.head, {keptAs, outcome, reason},
                 [&] { return millisecondsOf(timeline_.timeOf(item.row->id())); });
  }
  return settle(item);
}

bool Queues::settle(const Item& item) {
  if (!isLive(*item.entry)) return false;
  Queue& queue = *queues_[item.entry->queue];
  if (!isOldest(queue, item))
    throw std::logic_error("queue " + queue.definition.name + " was settled out of order");
  queue.head = item.entry->sequence;
  account(queue, -1, -std::int64_t{item.entry->messageSize});
  if (touched_ != item.row) {
    if (touched_) review(*touched_);
    touched_ = item.row;
  }
  store_.changed(false);
  return true;
}

RowPtr Queues::rowForGet(Sequence id) {
  if (const auto kept = std::ranges::find(lastRead_, id, &Row::id); kept != lastRead_.end()) return *kept;
  RowPtr row = store_.rowAfter(id - 1, [](const Row&) { return true; });
  if (!row) throw damage("row " + std::to_string(id) + " is missing");
  if (row->data().size() <= rowBytes) {
    lastRead_.push_front(row);
    lastRead_.resize(std::min(lastRead_.size(), rowsKeptForGets));
  }
  return row;
}

Item Queues::read(const Slot& slot) {
  const RowPtr row = rowForGet(slot.row);
  const auto entry = std::ranges::lower_bound(row->entries(), slot.sequence, {}, &Row::Entry::sequence);
  if (entry == row->entries().end() || entry->sequence != slot.sequence)
    throw damage("entry " + std::to_string(slot.sequence) + " is missing");
  return {row, &*entry};
}

void Queues::settle(const EntryRef& ref) {
  index_.remove(ref);
  if (Queue& queue = *queues_[ref.queue]; queue.front == ref.slot.sequence) queue.front = 0;
  account(*queues_[ref.queue], -1, -std::int64_t{ref.bytes});
  touchedIds_.insert(ref.slot.row);
}

bool Queues::sweep() {
  for (size_t work = 0; !discarded_.empty(); discarded_.pop_back()) {
    Queue& queue = *discarded_.back();
    for (IndexCursor cursor(store_, queue.id, {}); const auto slot = cursor.next();) {
      const Item item = read(*slot);
      settle(EntryRef(*item.row, *item.entry));
      work += workOf(item);
      if (work >= maxWorkPerTurn) return true;
    }
    // Some entries are not synced yet.
    if (queue.depth > 0) return true;
    remove(queue);
  }
  return false;
}

void Queues::account(Queue& queue, std::int64_t depth, std::int64_t bytes) {
  queue.depth += depth;
  queue.bytes += bytes;
  bytes_ += bytes;
  if (queue.pool != nullptr) *queue.pool += bytes;
  queue.root().totalDepth += depth;
  queue.root().totalBytes += bytes;
  movedPages_[queue.id / queuesPerPage] = true;
}

void Queues::flush() {
  seal();
  if (touched_) review(*std::exchange(touched_, nullptr));
  if (!touchedIds_.empty()) {
    // The last row may be deleted while its queues keep older entries. No head records its sequences then.
    scratch_.clear();
    putNumber(scratch_, lastSequence_);
    store_.put(lastSequenceKey, scratch_, false);
  }
  for (const Sequence id : std::exchange(touchedIds_, {})) {
    const RowPtr row = store_.rowAfter(id - 1, [](const Row&) { return false; });
    if (row && row->id() == id) review(*row);
  }
  history_.flush();
  for (size_t page = 0; page < movedPages_.size(); ++page) {
    if (movedPages_[page]) savePositions(page);
  }
}

QueueIndex::Filter Queues::liveIn(const Row& row) {
  return [this, indexed = index_.membersOf(row)](const Row::Entry& entry) {
    return isLive(entry) && (!queues_[entry.queue]->definition.indexed || indexed(entry));
  };
}

void Queues::savePositions(size_t page) {
  movedPages_[page] = false;
  std::string value;
  const size_t end = std::min(queues_.size(), (page + 1) * queuesPerPage);
  for (size_t id = page * queuesPerPage; id < end; ++id) {
    const Queue* queue = queues_[id].get();
    // An unused id stores the last sequence, so that sequences are not reused once every row is gone.
    putNumber(value, queue == nullptr ? lastSequence_ : queue->head);
    putNumber(value, queue == nullptr ? 0 : queue->depth);
    putNumber(value, queue == nullptr ? 0 : queue->bytes);
  }
  store_.put(positionsPrefix + std::to_string(page), std::move(value), false);
}

}  // namespace topicbridge
