#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "adapters/admin/http/admin_json.h"
#include "adapters/admin/http/routes.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

using namespace std::chrono_literals;

// A search answers after this long with what it has, so that its client can show progress, or stop.
constexpr auto maxSearchTime = 250ms;

// Takes a step of the search, and then runs `then`, which may take the next.
void stepOn(Call& call, Search& search, const Search::Visit& visit, const Task& then) {
  const Task step = [&search, visit, then] {
    search.step(visit);
    then();
  };
  if (!search.awaitsCommit()) {
    call.later(step);
    return;
  }
  call.gateway.requestCommit();
  call.whenTried(step);
}

void readPeriod(Call& call, std::int64_t now, Search::Query& query) {
  query.since = call.moment("since", now).value_or(query.since);
  query.until = call.moment("until", now).value_or(query.until);
  if (query.since <= query.until) return;
  throw Problem("`since` is later than `until`", "swap them; a time such as 10m means that long ago");
}

std::optional<CopyOutcome> outcomeIn(Call& call) {
  const auto given = call.text("outcome");
  if (!given) return std::nullopt;
  const auto* const found = std::ranges::find(copyOutcomeNames, *given);
  if (found != copyOutcomeNames.end()) return static_cast<CopyOutcome>(found - copyOutcomeNames.begin());
  throw Problem(fmt::format("there is no outcome {}", inQuotes(*given)),
                fmt::format("write one of {}", fmt::join(copyOutcomeNames, ", ")));
}

// One page of a search.
struct Finding {
  Search search;
  size_t limit;
  std::uint64_t now;  // Of the first page, so that times such as 10m mean the same on each.
  Clock::time_point deadline = Clock::now() + maxSearchTime;
  json::array copies;
  size_t work = 0;

  [[nodiscard]] bool hasRoom() const { return copies.size() < limit && work < maxWorkPerTurn; }
};

void findOn(Call& call, const std::shared_ptr<Finding>& page) {
  const Search& search = page->search;
  if (!search.done() && page->hasRoom() && Clock::now() < page->deadline) {
    const auto add = [page](const Search::Found& found) {
      page->copies.push_back(foundCopyOf(found));
      page->work += workOf(found.item);
      return page->hasRoom();
    };
    stepOn(call, page->search, add, [&call, page] { findOn(call, page); });
    return;
  }
  const Search::Cursor& at = search.cursor();
  const auto part = static_cast<std::uint64_t>(at.part);
  const std::array<std::uint64_t, 6> next{page->now, part, at.queue, at.first, at.after, at.through};
  call.answer(json::serialize(json::object{
      {"messages", std::move(page->copies)},
      {"next", search.done() ? json::value() : json::value(cursorText(next))},
      {"progress", json::object{{"part", Search::partNames.at(part)}, {"percent", search.percent()}}}}));
}

void findCopies(Call& call) {
  std::array<std::uint64_t, 6> numbers{static_cast<std::uint64_t>(wallClockMs())};
  call.cursor(numbers);
  const auto [now, part, queue, first, after, through] = numbers;
  Search::Query query{.id = call.text("id"),
                      .correlationId = call.text("correlation_id"),
                      .topic = call.pattern("topic"),
                      .contains = call.text("contains"),
                      .route = call.text("route").value_or(""),
                      .queue = call.text("queue").value_or(""),
                      .outcome = outcomeIn(call)};
  readPeriod(call, static_cast<std::int64_t>(now), query);
  const size_t limit = call.number("limit", 1, Consumers::maxBatch).value_or(100);
  call.finishQuery();
  if (!query.queue.empty() && call.gateway.bus().queues.find(query.queue) == nullptr)
    throw Refusal(Reason::unknownObject, fmt::format("there is no local queue {}", inQuotes(query.queue)),
                  "`topicbridge status` shows the names");
  const Search::Cursor cursor{
      static_cast<Search::Part>(std::min<std::uint64_t>(part, Search::partNames.size() - 1)),
      static_cast<QueueId>(queue), first, after, through};
  findOn(call, std::make_shared<Finding>(
                   Finding{call.gateway.backlogs().search(std::move(query), cursor), limit, now}));
}

// Goes through a route's history twice: it counts the copies, so that a replay that does not fit is refused
// whole, and then it queues them.
class Replaying : public std::enable_shared_from_this<Replaying> {
 public:
  explicit Replaying(Call& call) : call_(call), backlogs_(call.gateway.backlogs()) {
    query_.topic = call.pattern("topic");
    readPeriod(call, now_, query_);
    dryRun_ = call.flag("dry_run") == true;
    call.finishQuery();
    if (query_.since == INT64_MIN) throw Problem("`since` is missing", momentRule);
    const Queue& route = backlogs_.oneNamed(call.name);
    reach_ = backlogs_.historyOf(route).reach(now_);
    query_.route = route.definition.name;
    query_.outcome = CopyOutcome::delivered;
    query_.until = std::min(query_.until, now_);
  }

  void start() {
    call_.exchange->onAbandoned([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->isAbandoned_ = true;
    });
    beginPass();
  }

 private:
  void beginPass() {
    tally_ = {};
    search_ = std::make_unique<Search>(backlogs_.search(query_, {Search::Part::history}));
    step();
  }

  void step() {
    const auto self = shared_from_this();
    route_ = nullptr;
    stepOn(
        call_, *search_, [self](const Search::Found& found) { return self->take(found); },
        [self] { self->afterStep(); });
  }

  // Replayed copies are passed over, or each replay of a period would double the next.
  bool take(const Search::Found& found) {
    if (found.finishedAt > query_.until || decodeCopy(found.item.copy()).replayOf) return true;
    if (found.item.head().expiresAt.value_or(INT64_MAX) <= now_) {
      ++tally_.expired;
      return true;
    }
    ++tally_.copies;
    tally_.bytes += found.item.message().size();
    if (!isQueueing_) return true;
    if (route_ == nullptr) route_ = &backlogs_.oneNamed(query_.route);
    backlogs_.replay(found, *route_);
    return true;
  }

  // A replay that has begun to queue is finished even if its client goes.
  void afterStep() {
    if (!search_->done()) {
      if (isQueueing_) {
        call_.whenStored([self = shared_from_this()] { self->step(); });
      } else if (!isAbandoned_) {
        step();
      }
    } else if (isQueueing_) {
      call_.record(query_.route, counted(tally_.copies, "message") + " queued");
      call_.answerWhenStored(result());
    } else {
      backlogs_.requireRoom(backlogs_.oneNamed(query_.route), tally_.copies, tally_.bytes);
      dryRun_ ? call_.answer(result()) : beginQueueing();
    }
  }

  void beginQueueing() {
    if (isAbandoned_) return;
    isQueueing_ = true;
    call_.record(query_.route,
                 fmt::format("started, from {} to {}{}", isoTime(std::max(query_.since, reach_)),
                             isoTime(query_.until), query_.topic ? ", on " + query_.topic->text() : ""));
    beginPass();
  }

  [[nodiscard]] std::string result() const {
    return json::serialize(json::object{{"route", query_.route},
                                        {"count", tally_.copies},
                                        {"bytes", tally_.bytes},
                                        {"expired", tally_.expired},
                                        {"dry_run", dryRun_},
                                        {"since", isoTime(std::max(query_.since, reach_))},
                                        {"until", isoTime(query_.until)},
                                        {"complete", reach_ <= query_.since}});
  }

  struct Tally {
    std::uint64_t copies = 0;
    std::uint64_t bytes = 0;
    std::uint64_t expired = 0;
  };

  Call& call_;  // Each step that is waiting keeps it alive.
  Backlogs& backlogs_;
  const std::int64_t now_ = wallClockMs();
  Search::Query query_;
  std::int64_t reach_ = 0;
  std::unique_ptr<Search> search_;
  Queue* route_ = nullptr;  // Looked up in each step, since a reload may come between two.
  Tally tally_;
  bool dryRun_ = false;
  bool isQueueing_ = false;
  bool isAbandoned_ = false;
};

// Takes one step per commit.
void purgeOn(Call& call, const std::string& name, Sequence through, std::uint64_t purged) {
  Backlogs& backlogs = call.gateway.backlogs();
  const Queue& route = backlogs.oneNamed(name);
  const std::uint64_t more = backlogs.purge(route, through);
  if (more > 0 && route.totalDepth > 0) {
    if (purged == 0) call.record(name, "started");
    call.whenStored([&call, name, through, sum = purged + more] { purgeOn(call, name, through, sum); });
    return;
  }
  call.record(name, counted(purged + more, "message") + " purged");
  call.answerWhenStored(
      json::serialize(json::object{{"route", name}, {"count", purged + more}, {"through", through}}));
}

void purgeRoute(Call& call) {
  const auto given = call.number("through", 0, INT64_MAX);
  const bool dryRun = call.flag("dry_run") == true;
  call.finishQuery();
  const Queue& route = call.gateway.backlogs().oneNamed(call.name);
  const std::string& name = route.definition.name;
  const Sequence last = call.gateway.backlogs().lastSequence();
  if (dryRun) {
    call.answer(
        json::serialize(json::object{{"route", name}, {"count", route.totalDepth}, {"through", last}}));
    return;
  }
  if (!given)
    throw Problem("`through` is missing",
                  "ask with dry_run=true first, and give the `through` of its answer");
  // A purge sees only what is stored.
  call.gateway.requestCommit();
  call.whenStored([&call, name, through = *given] { purgeOn(call, name, through, 0); });
}

}  // namespace

std::vector<ApiRoute> backlogRoutes() {
  return {{"GET", "/api/find", Role::operatorRole, findCopies},
          {"POST", "/api/routes/{name}/replay", Role::operatorRole,
           [](Call& call) { std::make_shared<Replaying>(call)->start(); }, "replay"},
          {"POST", "/api/routes/{name}/purge", Role::admin, purgeRoute, "purge backlog"}};
}

}  // namespace topicbridge::http
