#include "cli/mqsc/review.h"

#include <fmt/format.h>

#include <utility>

#include "mappings/text/text.h"

namespace topicbridge::mqsc {
namespace {

using Notes = std::vector<std::string>;

bool setsAttributes(const Command& command) {
  return command.verb == Verb::define || command.verb == Verb::alter;
}

const Subscription* subscriptionOf(Bus& bus, const Command& command) {
  return command.subject == Subject::subscription && setsAttributes(command)
             ? bus.subscriptions.find(command.name)
             : nullptr;
}

Notes notesOnSubscription(const Bus& bus, const Subscription& subscription) {
  if (bus.authority.allowsSome(subscription.user, subscription.filter.pattern)) return {};
  return {
      fmt::format("SUBUSER {} has no SUB authority on these topics (2035), so subscription {} gets nothing "
                  "until that is granted",
                  inQuotes(subscription.user), inQuotes(subscription.name()))};
}

Notes notesOnQueue(Bus& bus, const LocalQueue& queue) {
  const Definition& definition = queue.definition;
  if (definition.name.starts_with("SYSTEM.")) return {};
  if (queue.storage != nullptr) {
    const std::string_view aside = definition["BOQNAME"];
    if (aside.empty() || bus.queues.find(aside) != nullptr) return {};
    return {fmt::format("there is no queue {} yet, so what {} backs out becomes a dead letter", aside,
                        queue.name())};
  }
  try {
    bus.queues.resolve(queue.name());
    return {};
  } catch (const Refusal& refusal) {
    return {fmt::format("the alias cannot be used yet: {}", refusal.what())};
  }
}

Notes notesOnProfile(Bus& bus, const Command& command) {
  const bool onTopics = command.option("OBJTYPE") == "TOPIC";
  const std::string profile = command.option("PROFILE");
  if (profile.find_first_of("*?") != std::string::npos || AuthorityProfile(profile, onTopics).pattern())
    return {};
  if (onTopics && bus.topics.find(profile) == nullptr) {
    return {fmt::format(
        "there is no topic object {0} yet; for the topic of that name and all below it, write '{0}/#'",
        profile)};
  }
  if (!onTopics && bus.queues.find(profile) == nullptr)
    return {fmt::format("there is no queue {} yet", profile)};
  return {};
}

// Whether the command may have notes at the script's end.
bool needsReview(Bus& bus, const Command& command) {
  // A later command may also take the user's authority away.
  const Subscription* const subscription = subscriptionOf(bus, command);
  return subscription != nullptr ? !isAdministrator(subscription->user) : !lateNotesOn(bus, command).empty();
}

}  // namespace

Notes lateNotesOn(Bus& bus, const Command& command) {
  if (!command.foreign.empty()) return {};
  if (command.verb == Verb::set) return notesOnProfile(bus, command);
  if (const Subscription* const subscription = subscriptionOf(bus, command))
    return notesOnSubscription(bus, *subscription);
  const bool isOfQueue = command.subject == Subject::localQueue || command.subject == Subject::aliasQueue;
  const LocalQueue* const queue =
      isOfQueue && setsAttributes(command) ? bus.queues.find(command.name) : nullptr;
  return queue == nullptr ? Notes() : notesOnQueue(bus, *queue);
}

void ScriptRun::add(const Statement& statement) {
  Result result = evaluate(statement, [&](const Command& command) {
    Reply reply = run_(command);
    if (needsReview(bus_, command))
      pending_.push_back({.index = results_.size(), .line = statement.line(), .command = command});
    return reply;
  });
  results_.push_back(std::move(result));
}

std::vector<Result> ScriptRun::finish(bool goesOn) {
  for (const auto& [index, line, command] : std::exchange(pending_, {})) {
    Result& result = results_[index];
    result.awaitsReview = goesOn;
    for (std::string& note : goesOn ? Notes() : lateNotesOn(bus_, command))
      result.addNote(line, std::move(note));
  }
  return std::exchange(results_, {});
}

void Verifier::check(const Command& command) {
  if (command.subject != Subject::subscription || !setsAttributes(command)) return;
  const std::string queue = command.attribute("DEST");
  const bool managed = command.attribute("DESTCLAS") == "MANAGED";
  if (command.name == templateOf(ObjectType::subscription)) {
    defaultHasQueue_ =
        defaultHasQueue_ || managed || !queue.empty() || !command.attribute("DESTQMGR").empty();
    return;
  }
  if (command.verb != Verb::define || managed || defaultHasQueue_ || command.has("LIKE")) return;
  if (queue.empty())
    throw SyntaxError(0, "the subscription has no queue", "give DEST(queue) or DESTCLAS(MANAGED)");
  if (!command.attribute("DESTQMGR").empty()) return;
  if (const std::string fault = objectNameFault(queue); !fault.empty())
    throw SyntaxError(0, "in DEST, " + fault, "give a local queue, or add DESTQMGR for an address on a link");
  if (!isDurableQueue(queue))
    throw SyntaxError(0, fmt::format("{} is temporary, and ends with its application's connection", queue),
                      "name a queue that was made with DEFINE QLOCAL");
}

}  // namespace topicbridge::mqsc
