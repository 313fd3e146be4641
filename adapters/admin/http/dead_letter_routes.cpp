#include <fmt/format.h>

#include "adapters/admin/http/admin_json.h"
#include "adapters/admin/http/routes.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

using Letter = DeadLetterBrowser::Letter;
using Visit = std::function<bool(const Letter&)>;

enum class Purpose : std::uint8_t { read, change };

constexpr size_t maxGroups = 200;
constexpr size_t maxExplanations = 20;

DeadLetterBrowser::Filter filterOf(Call& call) {
  DeadLetterBrowser::Filter filter{call.text("route").value_or(""), call.text("reason").value_or("")};
  for (const std::string& id : call.texts("id")) {
    const auto number = parseDigits(id);
    if (!number)
      throw Problem(fmt::format("{} is not the id of a dead letter", inQuotes(id)),
                    "take one from `topicbridge dead-letters list`");
    filter.ids.insert(*number);
  }
  filter.through = call.number("through", 0, INT64_MAX).value_or(filter.through);
  return filter;
}

// A request without a filter may be a mistake, so it must ask for `all` explicitly.
DeadLetterBrowser::Walk walkToChange(Call& call) {
  DeadLetterBrowser::Filter filter = filterOf(call);
  const bool all = call.flag("all") == true;
  call.finishQuery();
  if (all != (filter.route.empty() && filter.reason.empty() && filter.ids.empty()))
    throw Problem("the request does not say which dead letters to act on",
                  "give either ids, a route or a reason, or else --all (all=true over HTTP)");
  return call.gateway.deadLetters().begin(std::move(filter));
}

std::string countsIn(const json::object& result) {
  std::vector<std::string> counts;
  for (const auto& [name, value] : result) {
    if (value.is_number())
      counts.push_back(fmt::format("{} {}", json::serialize(value), std::string_view(name)));
  }
  return fmt::to_string(fmt::join(counts, ", "));
}

std::string describeFilter(const DeadLetterBrowser::Filter& filter) {
  std::vector<std::string> parts;
  if (!filter.route.empty()) parts.push_back("route " + filter.route);
  if (!filter.reason.empty()) parts.push_back("reason " + inQuotes(filter.reason));
  if (!filter.ids.empty()) parts.push_back(fmt::format("ids {}", fmt::join(filter.ids, " ")));
  return parts.empty() ? "all" : fmt::to_string(fmt::join(parts, ", "));
}

// Takes one step per commit, until the walk is done or `visit` returns false. The audit trail gets the answer
// to a change, and the start of one that a crash could leave half done.
void walkOn(Call& call, Purpose purpose, DeadLetterBrowser::Walk walk, const Visit& visit,
            const std::function<json::object(const DeadLetterBrowser::Walk&)>& answer) {
  const bool isFirstStep = walk.after == 0;
  bool enough = false;
  call.gateway.deadLetters().step(walk, [&](const Letter& letter) {
    enough = !visit(letter);
    return !enough;
  });
  Task next = [&call, purpose, walk, visit, answer] { walkOn(call, purpose, walk, visit, answer); };
  if (enough || walk.done) {
    const json::object result = answer(walk);
    if (purpose == Purpose::change) call.record(describeFilter(walk.filter), countsIn(result));
    next = [&call, text = json::serialize(result)] { call.answer(text); };
  } else if (purpose == Purpose::change && isFirstStep) {
    call.record(describeFilter(walk.filter), "started");
  }
  purpose == Purpose::change ? call.whenStored(std::move(next)) : call.whenTried(std::move(next));
}

void list(Call& call) {
  DeadLetterBrowser::Filter filter = filterOf(call);
  const Sequence after = call.number("after", 0, INT64_MAX).value_or(0);
  const size_t limit = call.number("limit", 1, Consumers::maxBatch).value_or(100);
  call.finishQuery();
  struct Page {
    json::array messages;
    size_t work = 0;
  };
  const auto page = std::make_shared<Page>();
  walkOn(
      call, Purpose::read, call.gateway.deadLetters().begin(std::move(filter), after),
      [page, limit](const Letter& letter) {
        json::object message = messageOf(letter);
        message["route"] = DeadLetterBrowser::routeOf(decodeCopy(letter.item.copy()));
        page->messages.push_back(std::move(message));
        page->work += workOf(letter.item);
        return page->messages.size() < limit && page->work < maxWorkPerTurn;
      },
      [page](const DeadLetterBrowser::Walk& walk) {
        return json::object{{"messages", std::move(page->messages)},
                            {"next", walk.done ? json::value() : json::value(walk.after)}};
      });
}

void summarise(Call& call) {
  DeadLetterBrowser::Filter filter = filterOf(call);
  call.finishQuery();
  const auto counts = std::make_shared<std::map<std::pair<std::string, std::string>, std::uint64_t>>();
  walkOn(
      call, Purpose::read, call.gateway.deadLetters().begin(std::move(filter)),
      [counts](const Letter& letter) {
        const Copy copy = decodeCopy(letter.item.copy());
        std::pair key{DeadLetterBrowser::routeOf(copy), printable(copy.failure.value_or(Failure{}).reason)};
        if (counts->size() >= maxGroups && !counts->contains(key)) key.second = "(other reasons)";
        ++(*counts)[key];
        return true;
      },
      [counts](const DeadLetterBrowser::Walk& walk) {
        json::array groups;
        std::uint64_t total = 0;
        for (const auto& [key, count] : *counts) {
          groups.push_back(json::object{{"route", key.first}, {"reason", key.second}, {"count", count}});
          total += count;
        }
        return json::object{{"total", total}, {"groups", std::move(groups)}, {"through", walk.through}};
      });
}

void retry(Call& call) {
  struct Tally {
    std::uint64_t retried = 0;
    std::uint64_t kept = 0;
    std::set<std::string> why;
  };
  const auto tally = std::make_shared<Tally>();
  walkOn(
      call, Purpose::change, walkToChange(call),
      [tally, &gateway = call.gateway](const Letter& letter) {
        const std::string why = gateway.deadLetters().retry(letter);
        ++(why.empty() ? tally->retried : tally->kept);
        if (!why.empty() && tally->why.size() < maxExplanations) tally->why.insert(printable(why));
        return true;
      },
      [tally](const DeadLetterBrowser::Walk& /*walk*/) {
        return json::object{
            {"retried", tally->retried}, {"kept", tally->kept}, {"why", json::value_from(tally->why)}};
      });
}

void purge(Call& call) {
  const auto purged = std::make_shared<std::uint64_t>(0);
  walkOn(
      call, Purpose::change, walkToChange(call),
      [purged, &gateway = call.gateway](const Letter& letter) {
        gateway.deadLetters().purge(letter);
        ++*purged;
        return true;
      },
      [purged](const DeadLetterBrowser::Walk& /*walk*/) { return json::object{{"purged", *purged}}; });
}

// A walk sees only stored letters, so it waits for those that the counters have shown already.
template <auto Handler>
void onceStored(Call& call) {
  call.whenTried([&call] { Handler(call); });
}

}  // namespace

std::vector<ApiRoute> deadLetterRoutes() {
  return {{"GET", "/api/dead-letters", Role::operatorRole, onceStored<list>},
          {"GET", "/api/dead-letters/summary", Role::viewer, onceStored<summarise>},
          {"POST", "/api/dead-letters/retry", Role::operatorRole, onceStored<retry>, "retry dead letters"},
          {"POST", "/api/dead-letters/purge", Role::admin, onceStored<purge>, "purge dead letters"}};
}

}  // namespace topicbridge::http
