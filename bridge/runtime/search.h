#pragma once

#include <functional>
#include <optional>
#include <string>

#include "bridge/ingress/route_queues.h"

namespace topicbridge {

// Finds copies in the routes' backlogs, then on the bus's queues and among the dead letters, and then in the
// history. That is the way that a copy takes, so one that moves on during a search is not missed. A search
// keeps nothing but its cursor, and works in short steps.
//
// Threading: use only on the loop.
class Search {
 public:
  // A copy must meet every condition that is set.
  struct Query {
    std::optional<std::string> id;
    std::optional<std::string> correlationId;
    std::optional<Pattern> topic;         // At the source or at the target.
    std::optional<std::string> contains;  // In the body.
    std::string route;                    // The name of a route or of a mapping.
    std::string queue;                    // Of the bus.
    std::optional<CopyOutcome> outcome;
    // The gateway has had the copy at some moment in this period.
    std::int64_t since = INT64_MIN;
    std::int64_t until = INT64_MAX;
  };

  enum class Part : std::uint8_t { routes, bus, history, done };
  static constexpr std::array<std::string_view, 4> partNames{"routes", "bus", "history", "done"};

  struct Cursor {
    Part part = Part::routes;
    QueueId queue = 0;   // On the bus.
    Sequence first = 0;  // Where the part or the queue has begun.
    Sequence after = 0;
    Sequence through = 0;  // Zero until the part has begun.
  };

  // The views last only while the copy is being visited.
  struct Found {
    Item item;
    Slot slot;
    CopyOutcome outcome = CopyOutcome::queued;
    std::string route;  // Empty for a copy that is on a queue of the bus.
    std::string_view mapping;
    std::string_view from;
    std::string_view to;
    std::string_view queue;  // Of the bus.
    std::string reason;
    std::int64_t receivedAt = 0;
    std::optional<std::int64_t> finishedAt;
  };
  // Returns whether to go on with this step.
  using Visit = std::function<bool(const Found&)>;

  Search(const RoutingTablePtr& table, Queues& queues, const RouteQueues& routes, Query query, Cursor cursor)
      : table_(table), queues_(queues), routes_(routes), query_(std::move(query)), cursor_(cursor) {}

  // A part sees only what is stored. So if this is true, have the store commit before the next step.
  [[nodiscard]] bool awaitsCommit() const { return cursor_.through == 0; }
  // Throws Problem if history cannot be read.
  void step(const Visit& visit);

  [[nodiscard]] bool done() const { return cursor_.part == Part::done; }
  [[nodiscard]] const Cursor& cursor() const { return cursor_; }
  // How much of the present part has been searched.
  [[nodiscard]] unsigned percent() const;

 private:
  // Each returns whether its part is finished.
  bool searchRoutes(const Visit& visit);
  bool searchBus(const Visit& visit);
  bool searchQueue(const Queue& queue, const Visit& visit);
  bool searchHistory(const Visit& visit);
  // These two return whether to go on with this step.
  bool searchRecord(const HistoryRecord& record, const Visit& visit);
  bool offer(const Found& found, const Visit& visit);

  [[nodiscard]] bool wants(CopyOutcome outcome) const { return query_.outcome.value_or(outcome) == outcome; }
  [[nodiscard]] bool wantsRoute(std::string_view name, std::string_view mapping) const;
  [[nodiscard]] bool wants(const HistoryRecord::Run& run, std::int64_t now) const;
  [[nodiscard]] bool matches(const Found& found) const;
  [[nodiscard]] bool hasTopic(const Found& found, const Message& message, const Copy& copy) const;

  const RoutingTablePtr& table_;
  Queues& queues_;
  const RouteQueues& routes_;
  Query query_;
  Cursor cursor_;
  size_t work_ = 0;  // In the present step.
};

}  // namespace topicbridge
