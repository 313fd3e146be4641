#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "adapters/kafka/digests.h"
#include "adapters/kafka/interest.h"

namespace topicbridge::kafka {

// How far each route has read each partition. The store's copy is the truth, since it changes in the same
// transaction as the messages; the group's offsets in Kafka only follow it.
//
// Routes that were added together with the same `start` form a cohort and share their positions, so a new
// route can begin before or after the others on one consumer. A cohort without a position reads from the
// start.
//
// In a gateway group, every route without a position begins at the consumer group's offset, so `start` counts
// only for a partition that has no such offset.
//
// A `latest` route may not find a partition's end, because the partition has no leader or its topic is hidden
// from the user. It then stores the time instead, and later starts at the first record from that time on.
//
// A route whose `start` is a time begins at the first record from then on. Outside a gateway group, a new
// time also gives an old route a new cohort, which is how an operator rewinds.
//
// Threading: not thread-safe, so its owner must lock.
class Positions {
 public:
  using State = std::map<std::string, std::string>;
  using StateChanges = std::map<std::string, std::optional<std::string>>;

  Positions(const RouteSubscriptions& routes, const Naming& naming, bool inGroup, const State& state);

  [[nodiscard]] std::set<std::string> subscriptions() const;
  [[nodiscard]] std::set<std::string> literalTopics() const;
  bool reads(const std::string& topic) { return !readersOf(topic).cohorts.empty(); }

  // Whether the topic is left unread only because it is internal.
  [[nodiscard]] bool skips(const std::string& topic);

  struct Log {
    Offset begin = 0;  // Both `begin` and `end` are negative if they are not known.
    Offset end = 0;
    Offset committed = -1;  // The group's offset; negative if it has none.
    std::int64_t time = 0;  // When the offsets were asked for.
  };
  // Fixes where new routes begin. Call it for each partition that exists, and then call finishStarting(). For
  // a partition without digests, it returns the warning of clamp().
  std::optional<std::string> start(const Partition& partition, const Log& log);
  void finishStarting();
  // Moves each position that lies outside the log into it. Returns a warning of what is missed or repeated.
  std::optional<std::string> clamp(const Partition& partition, Bounds bounds);

  // Kafka lists no topic that the user may not see. To learn whether a route may have such topics, ask about
  // its Interest::example(). These are the examples of the new `latest` routes, until finishStarting().
  [[nodiscard]] std::set<std::string> examplesOfNewRoutes() const;
  void noteDenied(const std::set<std::string>& examples, std::int64_t time);
  [[nodiscard]] std::set<std::string> deniedExamples() const;
  // Call for each listed topic. Then call keepDenied() with the examples that are still denied.
  void noteTopic(const std::string& topic, size_t partitions);
  void keepDenied(const std::set<std::string>& examples);

  // A partition must not be read while it has a start time. fixStart() replaces that time with its offset,
  // and returns a warning if that leaves records out.
  std::optional<std::int64_t> startTimeOf(const Partition& partition);
  std::optional<std::string> fixStart(const Partition& partition, Offset offset, Bounds bounds);

  // The digests of the claimed records. The reference lasts as long as this object.
  const std::vector<RecordDigest>& digestsOf(const Partition& partition) {
    return progressOf(partition)->second.digests.all();
  }
  // Call if the log's records from `offset` on differ from those read. Positions beyond `through` stay.
  void rewind(const Partition& partition, Offset offset, Offset through);
  // Call when the consumer group is known to have that offset. Returns whether the positions have changed.
  bool noteCommitted(const Partition& partition, Offset committed);
  // Call before start(). If someone has moved the group's offset back, says that this has no effect.
  std::optional<std::string> noticeReset(const Partition& partition, Offset committed);

  // The lowest of the routes' positions; nothing means the start of the log.
  std::optional<Offset> positionOf(const Partition& partition) {
    return lowestOf(progressOf(partition)->second);
  }
  // Like positionOf(), but adopts the group's offset if that is beyond every stored position, which means
  // that another member has read on.
  std::optional<Offset> resumeAt(const Partition& partition, Offset committed);

  // Whether a member of a gateway group is about to begin the partition, and so must tell the group where.
  bool begins(const Partition& partition) { return inGroup_ && progressOf(partition)->second.next.empty(); }
  // How far every route has read, if the store had the partition and the group may be told at once.
  std::optional<Offset> stored(const Partition& partition);

  struct Claim {
    bool isNew = false;                    // Some route has not had the record.
    const RouteSet* onlyRoutes = nullptr;  // Null for all routes. Lasts as long as this object.
  };
  // Moves the positions past a record.
  Claim claim(const Partition& partition, RecordDigest record);

  // The changes to the source's state since the last call.
  StateChanges takeChanges();

 private:
  using Cohort = std::uint64_t;
  struct TrackedRoute {
    RouteSubscription route;
    Interest interest;
    Cohort cohort = 0;
    bool unchanged = false;
    [[nodiscard]] bool isNewLatest() const { return !unchanged && route.start.kind == Start::Kind::latest; }
  };
  struct Readers {
    std::set<Cohort> cohorts;
    std::set<Cohort> startingAtEnd;  // Cohorts with a new `latest` route on the topic, and no older one.
    std::map<Cohort, Moment> startingAtTime;
  };
  struct Progress {
    std::map<Cohort, Offset> next;  // A negative value is minus the time to start at.
    DigestHistory digests;
    Offset staleThrough = -1;  // The group's offsets up to this one may be from before a rewind.
    Offset confirmed = -1;     // What the group last had as its offset.
    const Readers* readers = nullptr;
    bool changed = false;
    bool known = false;  // The store had this partition.
    Offset staleCommit = -1;
    Offset groupStart = 0;
  };
  using ProgressMap = std::map<Partition, Progress>;

  void readProgress(std::string_view saved, const std::set<Cohort>& live);
  void saveDenied();
  void formCohorts(const std::string& saved);
  void formCohortsOfTimes(const std::string& saved);
  void startAtTimes(ProgressMap::iterator at, const Log& log);
  const Readers& readersOf(const std::string& topic);
  ProgressMap::iterator progressOf(const Partition& partition);
  static std::optional<Offset> lowestOf(const Progress& progress);
  void touch(ProgressMap::iterator progress);

  bool inGroup_;
  bool unbuffered_;
  std::vector<TrackedRoute> routes_;
  Cohort lastCohort_ = 0;
  std::map<Cohort, Moment> timeOf_;  // The `start` of each cohort that has begun at a time.
  std::map<std::pair<Cohort, std::string>, std::int64_t> deniedSince_;  // By cohort and example.
  bool started_ = false;
  std::map<std::string, Readers> readers_;
  ProgressMap progress_;
  std::vector<ProgressMap::iterator> changed_;
  StateChanges changes_;
  std::vector<Cohort> waiting_;
  std::map<std::vector<Cohort>, RouteSet> routeSets_;
};

}  // namespace topicbridge::kafka
