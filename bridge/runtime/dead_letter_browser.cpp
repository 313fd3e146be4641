#include "bridge/runtime/dead_letter_browser.h"

#include <fmt/format.h>

#include <utility>

#include "bridge/ingress/copies.h"
#include "bridge/message/edits.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

bool fits(const DeadLetterBrowser::Filter& filter, const Copy& copy) {
  const Failure failure = copy.failure.value_or(Failure{});
  return (filter.route.empty() || filter.route == failure.mapping ||
          filter.route == DeadLetterBrowser::routeOf(copy)) &&
         (filter.reason.empty() || lowerCase(failure.reason).find(filter.reason) != std::string::npos);
}

// Whether the route could have made a copy for that fixed address, which is empty for a copy to a topic.
bool writesTo(const Route& route, std::string_view address, const Naming& naming) {
  const auto& computed = route.shaping.address;
  if (!computed || address.empty()) return route.writeAddress == address;
  return computed->outline(naming.separator).matches(naming.read(address));
}

}  // namespace

std::string DeadLetterBrowser::routeOf(const Copy& copy) {
  if (!copy.failure) return std::string(busName);
  const Failure& failure = *copy.failure;
  return failure.mapping.empty() ? std::string(failure.from)
                                 : fmt::format("{}:{}>{}", failure.mapping, failure.from, failure.to);
}

DeadLetterBrowser::Walk DeadLetterBrowser::begin(Filter filter, Sequence after) const {
  filter.reason = lowerCase(filter.reason);
  Sequence through = std::min(filter.through, queues_.store().lastRowId());
  if (!filter.ids.empty()) {
    after = std::max(after, std::max<Sequence>(*filter.ids.begin(), 1) - 1);
    through = std::min(through, *filter.ids.rbegin());
  }
  return {std::move(filter), after, through, after >= through};
}

void DeadLetterBrowser::step(Walk& walk, const std::function<bool(const Letter&)>& visit) {
  const LocalQueue& letters = queue();
  IndexCursor cursor(queues_.store(), letters.storage->id, {.after = walk.after});
  for (size_t work = 0; work < maxWorkPerTurn && !walk.done;) {
    const auto slot = cursor.next();
    walk.done = !slot || slot->sequence > walk.through;
    if (!slot || walk.done) break;
    walk.after = slot->sequence;
    work += 100;
    const auto& ids = walk.filter.ids;
    if (letters.uncommitted.contains(slot->sequence) || (!ids.empty() && !ids.contains(slot->sequence)))
      continue;
    const Letter letter{queues_.read(*slot), *slot};
    work += workOf(letter.item);
    if (fits(walk.filter, decodeCopy(letter.item.copy())) && !visit(letter)) break;
  }
  if (std::exchange(hasRequeued_, false)) requeued_();
}

void DeadLetterBrowser::purge(const Letter& letter) {
  bus_.consumers.consume(queue(), EntryRef(*letter.item.row, *letter.item.entry));
  queues_.store().changed(true);
}

std::string DeadLetterBrowser::retry(const Letter& letter) {
  using From = Resumption::From;
  Copy copy = decodeCopy(letter.item.copy());
  const auto failure = std::exchange(copy.failure, std::nullopt);
  const Resumption resumption = std::exchange(copy.resumption, std::nullopt).value_or(Resumption{});
  copy.placement.reset();
  if (decodeHead(letter.item.message(), resumption.from == From::arrival ? Copy{} : copy)
          .expiresAt.value_or(INT64_MAX) <= queues_.clock().wallClockMs())
    return "it has expired";

  std::string why = "it has no known destination; read it with `topicbridge get`, and send it again";
  if (failure && resumption.from == From::busQueue) {
    why = putBack(letter.item, resumption.address, copy);
  } else if (failure && (resumption.from == From::route || resumption.from == From::arrival)) {
    why = routeAgain(letter.item, *failure, resumption);
  } else if (failure && !failure->mapping.empty() && failure->to != busName) {
    why = requeue(letter.item, *failure, copy);
  }
  if (why.empty()) purge(letter);
  return why;
}

std::string DeadLetterBrowser::requeue(const Item& item, const Failure& failure, Copy copy) {
  const auto link = table_->plan().find(failure.to);
  if (!link || table_->plan().isRetiring(*link))
    return fmt::format("link \"{}\" is {}", failure.to, link ? "retired" : "not declared");
  Queue& route = routes_.open({routeOf({.failure = failure}), std::string(failure.mapping),
                               std::string(failure.from), std::string(failure.to)});
  // In a full queue, the letter would push a newer message out, or hold the source.
  if (route.full()) return fmt::format("the queue of {} is full", route.definition.name);
  // The operator may have corrected the mapping's `format` or `charset`. A form that is meant for another
  // fixed address than the copy's does not apply.
  if (const Route* today = table_->plan().routeNamed(route.definition.name)) {
    Message message;
    decodeMessage(item.message(), message);
    const std::string_view fixedAddress = copy.keyedByTopic ? copy.address.value_or(message.address) : "";
    if (writesTo(*today, fixedAddress, table_->plan().links[*link].capabilities.naming))
      setForm(copy, today->writes);
  }
  queues_.addMessage(item.message());
  queues_.addCopy(route, copy);
  ++counters_.received;
  hasRequeued_ = true;
  return "";
}

std::string DeadLetterBrowser::putBack(const Item& item, std::string_view queue, const Copy& copy) {
  const Stored stored(item.message(), item.copy());
  try {
    LocalQueue* const base = bus_.queues.openForPut(queue).base;
    if (base == nullptr || base->holdsDeadLetters())
      return fmt::format("{} is no longer a local queue that can take it", queue);
    if (const auto refusal = LocalQueues::refusalOf(*base, stored.message.body.value_or("").size()))
      return refusal->what();
    queues_.addMessage(item.message());
    bus_.queues.add(*base, copy, decodeHead(item.message(), copy).priority.value_or(base->priority));
  } catch (const Refusal& refusal) {
    return refusal.what();
  }
  ++counters_.received;
  return "";
}

std::string DeadLetterBrowser::routeAgain(const Item& item, const Failure& failure,
                                          const Resumption& resumption) {
  const auto link = table_->plan().find(failure.from);
  if (!link) return fmt::format("link \"{}\" is not declared", failure.from);
  Message message;
  const Stamp stamp = decodeMessage(item.message(), message);
  message.address = resumption.address;
  message.atQueue = resumption.atQueue;
  const Route* route = nullptr;
  if (resumption.from == Resumption::From::route) {
    const std::string name = routeOf({.failure = failure});
    route = table_->plan().routeNamed(name);
    if (route == nullptr) return fmt::format("there is no route {} any more", name);
    // These are the edits of the routes that the message had taken before.
    applyEdits(decodeCopy(item.copy()).edits.value_or(""), message);
  }
  return intake_.takeAgain(message, stamp, resumption.topic, *link, route);
}

}  // namespace topicbridge
