#include "bridge/egress/batch_builder.h"

#include <utility>

#include "bridge/egress/outgoing.h"

namespace topicbridge {
namespace {

// What a message under way takes beside its row: its view, its properties and its outcome.
constexpr size_t bytesPerMessage = 400;
// For a smaller message, finding out whether it is converted costs more than the copy matters.
constexpr size_t worthCounting = kibibyte;
constexpr std::string_view poisonReason =
    "the broker hangs up whenever it is sent this message, without saying why; look for a limit on size, or "
    "a rule on its topic, in the broker's log";

}  // namespace

// Converting text takes a buffer as well as the result.
size_t BatchBuilder::bodyCopiesOf(const Item& item) const {
  if (item.entry->messageSize <= worthCounting) return sinkCopies_;
  const Copy copy = decodeCopy(item.copy());
  return sinkCopies_ + (copy.rfh2 ? 1 : 0) + (copy.charset ? 2 : 0);
}

void BatchBuilder::add(InFlightBatch& batch, Item item, std::int64_t now) {
  using Disposition = InFlightBatch::Disposition;
  if (item.row->data().empty()) item = queues_.read({item.entry->sequence, item.row->id()});
  batch.charge.add(*item.row, bytesPerMessage + (bodyCopiesOf(item) * item.entry->messageSize));
  Batch& outgoing = *batch.outgoing;
  if (outgoing.buffers.empty() || outgoing.buffers.back() != item.row) {
    outgoing.buffers.push_back(item.row);
    batch.bytes += item.row->memory();
  }
  InFlightBatch::Entry& entry = batch.entries.emplace_back(InFlightBatch::Entry{std::move(item)});
  const Journal::Record* const record = journal_.find(entry.serial());
  if (record != nullptr && record->state != Journal::State::open) {
    entry.disposition =
        record->state == Journal::State::confirmed ? Disposition::sentEarlier : Disposition::deadLetter;
    entry.fault = poisonReason;
    return;
  }
  Message& message = outgoing.messages.emplace_back();
  const Outgoing converted(entry.item.message(), decodeCopy(entry.item.copy()), link_, message,
                           outgoing.arena);
  if (converted.reshapedBytes > 0) batch.charge.add(*entry.item.row, converted.reshapedBytes);
  ParkedAddress* const parkAt = parked_.find(*queues_.find(entry.item.entry->queue), message);

  // A copy with an open record is sent even if it has expired, since the broker may have begun the exchange.
  if (message.expiresAt && *message.expiresAt <= now && record == nullptr) {
    entry.disposition = Disposition::expired;
  } else if (!converted.fault.empty()) {
    entry.disposition = Disposition::deadLetter;
    entry.fault = outgoing.arena.keep(converted.fault);
  } else if (parkAt != nullptr) {
    entry.disposition = Disposition::park;
    entry.parkAt = parkAt;
    ++parkAt->onTheWay;
  } else if (!converted.marked) {
    echoes_.expect(batch, converted.hash, converted.path);
  }
  if (entry.disposition == Disposition::send) {
    outgoing.serials.push_back(entry.serial());
  } else {
    outgoing.messages.pop_back();
  }
}

std::optional<Item> BatchBuilder::findProbe(QueueReader reader, PoisonDetector& detector) {
  std::optional<Item> probe;
  std::string_view probeAddress;
  Message message;
  for (size_t work = 0; !probe || work < maxWorkPerTurn;) {
    const auto item = reader.next();
    if (!item) break;
    const Journal::Record* const record = journal_.find(item->entry->sequence);
    if (detector.hasTried(item->entry->sequence) ||
        (record != nullptr && record->state != Journal::State::open))
      continue;
    decodeMessage(item->message(), message);
    readdress(decodeCopy(item->copy()), link_, message);
    if (parked_.find(*queues_.find(item->entry->queue), message) != nullptr) continue;
    const bool untried = !detector.hasTried(message.address);
    if (untried || !probe) {
      probe = item;
      probeAddress = message.address;
    }
    if (untried) break;
    work += workOf(*item);
  }
  probe ? detector.startProbe(probe->entry->sequence, probeAddress, queues_.clock().now())
        : detector.foundNoProbe();
  return probe;
}

}  // namespace topicbridge
