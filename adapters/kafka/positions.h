#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "adapters/kafka/interest.h"
#include "bridge/router.h"

namespace topicbridge::kafka {

using Offset = std::int64_t;

struct Partition {
  std::string topic;
  std::int32_t number = 0;
  auto operator<=>(const Partition&) const = default;
};

// How far each route has read each partition. The store's copy is the truth, since it changes in the same
// transaction as the messages; the group's offsets in Kafka only follow it.
//
// Routes that were added together with the same `start` form a cohort and share their positions, so a new
// route can begin before or after the others on one consumer. A cohort without a position reads from the
// start.
//
// Among the members of a gateway group, the group's offset is where every route without a position begins, so
// `start` counts only for a partition that has none.
//
// Threading: not safe; its owner locks.
class Positions {
 public:
  using Notes = std::map<std::string, std::string>;
  using NoteChanges = std::map<std::string, std::optional<std::string>>;

  Positions(const Plan& plan, size_t link, const Notes& notes);

  [[nodiscard]] std::set<std::string> subscriptions() const;
  [[nodiscard]] std::set<std::string> literalTopics() const;
  bool reads(const std::string& topic) { return !readersOf(topic).cohorts.empty(); }

  struct Log {
    Offset begin = 0;
    Offset end = 0;
    Offset committed = -1;  // The group's offset; negative if it has none.
  };
  // Whether a new route begins at the topic's end, so that starting cannot do without it.
  bool needsEnd(const std::string& topic) { return !readersOf(topic).startingAtEnd.empty(); }
  // Call for each partition that exists, then finishStarting(). Fixes where new routes begin. A position that
  // lies outside the log moves to its beginning, and the result says what that means.
  std::optional<std::string> start(const Partition& partition, const Log& log);
  void finishStarting();

  // Where the consumer must begin; nothing means the start of the log. A group offset beyond every position
  // of ours means that another member has read on.
  std::optional<Offset> resumeAt(const Partition& partition, Offset committed);

  // Whether a member of a gateway group is about to begin the partition, and so must tell the group where.
  bool begins(const Partition& partition) { return inGroup_ && placeOf(partition)->second.next.empty(); }
  // How far every route has read, if the partition was in the notes and the group may be told at once.
  std::optional<Offset> stored(const Partition& partition);

  struct Claim {
    bool isNew = false;                    // Some route has not had the record.
    const RouteSet* onlyRoutes = nullptr;  // Null for all. Lasts as long as this object.
  };
  // Moves the positions past a record.
  Claim claim(const Partition& partition, Offset offset);

  // What must be written to the notes since the last call.
  NoteChanges takeChanges();

 private:
  using Cohort = std::uint64_t;
  struct Member {
    size_t route;
    Interest interest;
    Cohort cohort = 0;
    bool unchanged = false;
  };
  struct Readers {
    std::set<Cohort> cohorts;
    std::set<Cohort> startingAtEnd;  // Those with a new `latest` route, and no older one, on the topic.
  };
  struct Place {
    std::map<Cohort, Offset> next;
    const Readers* readers = nullptr;
    bool changed = false;
    bool known = false;  // It was in the notes.
    Offset staleCommit = -1;
    Offset groupStart = 0;
  };
  using Places = std::map<Partition, Place>;

  void formCohorts(const std::string& saved);
  const Readers& readersOf(const std::string& topic);
  Places::iterator placeOf(const Partition& partition);
  static std::optional<Offset> lowestOf(const Place& place);
  void touch(Places::iterator place);

  const Plan& plan_;
  bool inGroup_;
  bool unbuffered_;
  std::vector<Member> members_;
  Cohort lastCohort_ = 0;
  bool started_ = false;
  std::map<std::string, Readers> readers_;
  Places places_;
  std::vector<Places::iterator> changed_;
  NoteChanges changes_;
  std::vector<Cohort> waiting_;
  std::map<std::vector<Cohort>, RouteSet> routeSets_;
};

}  // namespace topicbridge::kafka
