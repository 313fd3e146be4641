#include "bridge/clients/transaction.h"

#include <fmt/format.h>

#include <utility>

namespace topicbridge {
namespace {

Message keptIn(Arena& arena, Message message) {
  message.address = {};
  for (auto* text :
       {&message.body, &message.key, &message.correlationId, &message.replyTo, &message.contentType}) {
    if (*text) *text = arena.keep(text->value_or(""));
  }
  for (Property& property : message.properties) {
    property.name = arena.keep(property.name);
    if (property.value) property.value = arena.keep(*property.value);
  }
  return message;
}

}  // namespace

std::optional<Refusal> Transaction::refusalOfMore(size_t bytes) const {
  if (sends_.size() + received_.size() < maxMessages && bytes_ + bytes <= maxBytes) return std::nullopt;
  return Refusal(Reason::syncpointLimit,
                 fmt::format("a transaction may send and receive at most {} messages, and send at most {}",
                             maxMessages, formatSize(maxBytes)),
                 "commit more often");
}

void Transaction::send(BusProducer::To to, const std::string& name, const Message& message) {
  if (failure_) throw Refusal(*failure_);
  gateway_.producer(application_, to, name);
  const size_t size = sizeOf(message) + name.size() + (message.properties.size() * sizeof(Property));
  if (const auto refusal = refusalOfMore(size)) throw Refusal(*refusal);
  bytes_ += size;
  sends_.push_back({to, name, keptIn(arena_, message)});
}

void Transaction::receive(LocalQueue& queue, const EntryRef& ref) {
  if (const auto refusal = refusalOfMore(0)) fail(*refusal);
  received_.emplace_back(&queue, ref);
}

void Transaction::fail(const Refusal& refusal) {
  if (!failure_) failure_ = refusal;
  dropSends();
}

void Transaction::dropSends() {
  sends_ = std::vector<Send>();
  arena_.clear();
  bytes_ = 0;
}

void Transaction::commit() {
  try {
    if (failure_) throw Refusal(*failure_);
    gateway_.atomically([this] {
      for (Send& send : sends_) gateway_.producer(application_, send.to, send.name).send(send.message);
    });
  } catch (const Refusal&) {
    // A full queue or a limit is not the fault of the received messages, so BOTHRESH does not apply.
    rollBack(false);
    throw;
  }
  dropSends();
  for (const auto& [queue, ref] : std::exchange(received_, {})) gateway_.bus().consumers.consume(*queue, ref);
  gateway_.requestCommit();
}

void Transaction::rollBack(bool blamesAll) {
  dropSends();
  for (const auto& [queue, ref] : std::exchange(received_, {}))
    gateway_.bus().consumers.backOut(*queue, ref, blamesAll);
}

}  // namespace topicbridge
