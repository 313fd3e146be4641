#include "bridge/store/queue_index.h"

#include <algorithm>
#include <map>

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "bridge/store/record.h"

namespace topicbridge {
namespace {

const std::string orderPrefix = "order/";
const std::string correlationPrefix = "correlation/";
const std::string expiryPrefix = "expiry/";
constexpr size_t rowDigits = 8;

// Big-endian, so that keys sort as their numbers do.
std::string fixed(std::uint64_t number, size_t bytes = rowDigits) {
  std::string digits;
  for (; bytes > 0; --bytes) digits += static_cast<char>(number >> (8 * (bytes - 1)));
  return digits;
}

Sequence rowOf(std::string_view key) {
  Sequence row = 0;
  for (const char byte : key.substr(key.size() - rowDigits))
    row = (row << 8U) | static_cast<unsigned char>(byte);
  return row;
}

std::string indexPrefixOf(QueueId queue, std::optional<std::uint64_t> correlation) {
  if (!correlation) return orderPrefix + fixed(queue, 4);
  return correlationPrefix + fixed(queue, 4) + fixed(*correlation);
}

// The highest priority sorts first.
std::string laneOf(const std::string& prefix, unsigned priority) {
  return prefix + fixed(maxPriority - priority, 1);
}

template <typename Action>
void forEachKey(const EntryRef& ref, const Action& action) {
  const Slot& slot = ref.slot;
  action(laneOf(indexPrefixOf(ref.queue, std::nullopt), slot.priority) + fixed(slot.row));
  if (ref.correlation)
    action(laneOf(indexPrefixOf(ref.queue, ref.correlation), slot.priority) + fixed(slot.row));
  if (ref.expiresAt) action(expiryPrefix + fixed((*ref.expiresAt / 1000) + 1) + fixed(slot.row));
}

void putSlot(std::string& span, const Slot& slot) {
  putNumber(span, ((slot.row - slot.sequence) * 2) + (slot.backouts > 0 ? 1 : 0));
  if (slot.backouts > 0) putNumber(span, slot.backouts);
}

// Decodes the entry at offset `read` into `slot`, whose `row` must be set, and advances `read`.
void takeSlot(std::string_view span, size_t& read, Slot& slot) {
  ByteReader reader(span.substr(read));
  const std::uint64_t number = reader.number();
  slot.sequence = slot.row - (number / 2);
  slot.backouts = number % 2 == 0 ? 0 : static_cast<unsigned>(reader.number());
  read = span.size() - reader.rest().size();
}

unsigned priorityOf(const Copy& copy) { return copy.placement ? copy.placement->priority : 0; }

}  // namespace

EntryRef::EntryRef(const Row& row, const Row::Entry& entry, unsigned backouts)
    : queue(entry.queue), bytes(entry.messageSize) {
  const Copy copy = decodeCopy(row.copy(entry));
  const Message head = decodeHead(row.message(entry), copy);
  slot = {entry.sequence, row.id(), priorityOf(copy), backouts};
  if (head.correlationId && (!copy.plain || copy.failure)) correlation = hashOf(*head.correlationId);
  if (!copy.failure) expiresAt = head.expiresAt;
}

void QueueIndex::add(const Row& row, const Filter& wanted) {
  std::map<std::string, std::string> spans;
  for (const Row::Entry& entry : row.entries()) {
    if (!wanted(entry)) continue;
    const EntryRef ref(row, entry);
    forEachKey(ref, [&](std::string key) { putSlot(spans[std::move(key)], ref.slot); });
  }
  for (auto& [key, span] : spans) store_.put(key, std::move(span), false);
}

void QueueIndex::edit(const EntryRef& ref, std::optional<unsigned> backouts) {
  forEachKey(ref, [&](std::string key) {
    std::string span = store_.get(key).value_or("");
    Slot slot{.row = ref.slot.row};
    size_t start = 0;
    size_t end = 0;
    while (slot.sequence != ref.slot.sequence) {
      start = end;
      takeSlot(span, end, slot);
    }
    std::string replacement;
    slot.backouts = backouts.value_or(0);
    if (backouts) putSlot(replacement, slot);
    span.replace(start, end - start, replacement);
    store_.put(std::move(key), span.empty() ? std::nullopt : std::optional(std::move(span)), false);
  });
}

bool QueueIndex::owns(std::string_view key) {
  return key.starts_with(orderPrefix) || key.starts_with(correlationPrefix) || key.starts_with(expiryPrefix);
}

void QueueIndex::forEachListed(std::string_view key, std::string_view span,
                               const std::function<void(QueueId, Sequence)>& visit) {
  if (!key.starts_with(orderPrefix)) return;
  if (key.size() != laneOf(indexPrefixOf(0, std::nullopt), 0).size() + rowDigits) throw MalformedBytes();
  // The queue's id is the low half of the eight bytes that end with it.
  const auto queue = static_cast<QueueId>(rowOf(key.substr(0, orderPrefix.size() + sizeof(QueueId))));
  Slot slot{.row = rowOf(key)};
  for (size_t read = 0; read < span.size(); visit(queue, slot.sequence)) takeSlot(span, read, slot);
}

QueueIndex::Filter QueueIndex::membersOf(const Row& row) {
  using Lanes = std::map<std::pair<QueueId, unsigned>, std::vector<Sequence>>;
  return [this, &row, lanes = std::make_shared<Lanes>()](const Row::Entry& entry) {
    const unsigned priority = priorityOf(decodeCopy(row.copy(entry)));
    const auto [lane, isNew] = lanes->try_emplace({entry.queue, priority});
    if (isNew) {
      const std::string span =
          store_.get(laneOf(indexPrefixOf(entry.queue, std::nullopt), priority) + fixed(row.id()))
              .value_or("");
      Slot slot{.row = row.id()};
      for (size_t read = 0; read < span.size(); lane->second.push_back(slot.sequence))
        takeSlot(span, read, slot);
    }
    return std::ranges::binary_search(lane->second, entry.sequence);
  };
}

void QueueIndex::forEachExpired(std::int64_t now, const std::function<bool(const Slot&)>& visit) {
  const std::string end = expiryPrefix + fixed((now / 1000) + 1);
  for (auto span = store_.first(expiryPrefix, end); span; span = store_.first(span->key + '\0', end)) {
    Slot slot{.row = rowOf(span->key)};
    for (size_t read = 0; slot.row <= store_.lastRowId() && read < span->value.size();) {
      takeSlot(span->value, read, slot);
      if (!visit(slot)) return;
    }
  }
}

IndexCursor::IndexCursor(Store& store, QueueId queue, const IndexQuery& query)
    : store_(store),
      prefix_(indexPrefixOf(
          queue, query.correlationId ? std::optional(hashOf(*query.correlationId)) : std::nullopt)),
      byPriority_(query.byPriority) {
  const bool resumes = byPriority_ && query.afterPriority;
  std::string from = resumes ? laneOf(prefix_, *query.afterPriority) : prefix_;
  while (auto span = store.first(from, prefix_ + fixed(maxPriority + 1, 1))) {
    const auto rank = static_cast<unsigned char>(span->key[prefix_.size()]);
    from = prefix_ + fixed(rank + 1, 1);
    Lane lane{{.row = rowOf(span->key), .priority = maxPriority - rank}, std::move(span->value)};
    const bool untouched = resumes && lane.front.priority < *query.afterPriority;
    Sequence after = untouched ? 0 : query.after;
    if (query.afterInLane != nullptr) after = query.afterInLane->at(lane.front.priority);
    if (advance(lane, after)) lanes_.push_back(std::move(lane));
  }
}

bool IndexCursor::advance(Lane& lane, Sequence after) {
  Slot& front = lane.front;
  while (front.row <= store_.lastRowId()) {
    while (lane.read < lane.span.size()) {
      takeSlot(lane.span, lane.read, front);
      if (front.sequence > after) return true;
    }
    const std::string prefix = laneOf(prefix_, front.priority);
    auto span = store_.first(prefix + fixed(std::max(front.row, after) + 1), prefix + fixed(UINT64_MAX));
    if (!span) break;
    front.row = rowOf(span->key);
    lane.span = std::move(span->value);
    lane.read = 0;
  }
  return false;
}

std::optional<Slot> IndexCursor::next() {
  if (lanes_.empty()) return std::nullopt;
  const auto lane =
      byPriority_ ? lanes_.begin()
                  : std::ranges::min_element(lanes_, {}, [](const Lane& one) { return one.front.sequence; });
  const Slot slot = lane->front;
  if (!advance(*lane, slot.sequence)) lanes_.erase(lane);
  return slot;
}

}  // namespace topicbridge
