#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "bridge/store/backup.h"
#include "tests/store/faulty_disk.h"
#include "tests/store/open_store.h"
#include "tests/support/process.h"

namespace topicbridge::test {
namespace {

using namespace std::string_literals;

// Uses the store's files on the test's own thread, so that each run takes the same steps.
class Segments : public testing::Test {
 protected:
  struct Model {
    std::map<Sequence, std::string> rows;
    StateEntries state;
    bool operator==(const Model&) const = default;
  };

  static RowPtr rowOf(Sequence id, std::string data) {
    auto row = std::make_shared<Row>();
    row->data() = std::move(data);
    row->addEntry(id, 0, "");
    return row;
  }

  static Model contentsOf(Database& store) {
    Model found{.state = store.reader().scan("key/", "", SIZE_MAX)};
    for (Sequence id = 0; const RowPtr row = store.reader().rowAfter(id, withData);)
      found.rows[id = row->id()] = row->data();
    return found;
  }

  static Model contentsOf(const std::filesystem::path& path) {
    checkWholeStore(path);
    const DataFolder copy(path);
    Database store(copy, smallStore);
    return contentsOf(store);
  }

  Model afterPowerLoss() {
    replaceFolder(root.path() / "image", filesIn(folder.path()));
    return contentsOf(root.path() / "image");
  }

  void startAfresh() {
    database.reset();
    replaceFolder(folder.path(), {});
    model = {};
    random.seed(seed);
    lastId = 0;
    restart();
  }

  void restart() {
    database.reset();
    database.emplace(folder, smallStore);
  }

  // Most rows are removed at once. The others stay behind in segments that become sparse.
  Changes someChanges() {
    Changes changes{.areSeldomRead = isHistory && random() % 8 != 0};
    for (const auto& [id, data] : model.rows) {
      if (random() % (id % 4 == 0 ? 30 : 1) == 0) {
        changes.removed.push_back(id);
      } else if (random() % 20 == 0) {
        changes.rewritten.push_back(rowOf(id, data.substr(0, 1 + (data.size() / 2))));
      }
    }
    for (size_t count = random() % 4; count > 0; --count) {
      ++lastId;
      const size_t least = isHistory && random() % 6 == 0 ? 150'000 : 1;
      changes.added.push_back(rowOf(lastId, noise(lastId, least + (random() % 20'000))));
    }
    for (int count = 0; count < 3; ++count) {
      changes.state[fmt::format("key/{}", random() % 12)] =
          random() % 2 == 0 ? std::nullopt : std::optional(noise(random(), random() % longestValue));
    }
    return changes;
  }

  void note(const Changes& changes) {
    for (const Sequence id : changes.removed) model.rows.erase(id);
    for (const auto* rows : {&changes.rewritten, &changes.added}) {
      for (const RowPtr& row : *rows) model.rows[row->id()] = row->data();
    }
    for (const auto& [key, value] : changes.state) {
      model.state.erase(key);
      if (value) model.state[key] = *value;
    }
  }

  // One commit with its upkeep. It is tried until it succeeds, and `failed` runs after each failure.
  void work(const Task& failed = nullptr) {
    const Changes changes = someChanges();
    for (bool isDone = false; !isDone;) {
      try {
        database->commit(changes);
        isDone = true;
      } catch (const DiskFailure&) {
        if (!failed) throw;
        failed();
      }
    }
    note(changes);
    database->maintain();
    if (random() % 3 == 0) database->tidy({.isIdle = random() % 4 == 0});
  }

  static constexpr std::uint64_t smallStore = 16 * mebibyte;
  std::function<DiskHealth(const std::filesystem::path&)> health;
  FaultyDisk disk{{.seed = 1, .earlyWrites = 0.3, .health = [this](DiskStep step, const char* path) {
                     return health && step != DiskStep::midSync ? health(path) : DiskHealth::healthy;
                   }}};
  TempDir root;
  DataFolder folder{std::filesystem::canonical(root.path()) / "data"};
  std::optional<Database> database{std::in_place, folder, smallStore};
  // --gtest_random_seed chooses other cases.
  const std::uint64_t seed = 1 + GTEST_FLAG_GET(random_seed);
  std::mt19937_64 random{seed};
  Sequence lastId = 0;
  size_t longestValue = 100;
  bool isHistory = false;  // Some commits are large, and so the segment after them is written directly.
  Model model;
};

TEST_F(Segments, HoldWhatWasCommittedThroughCheckpointsAndRestarts) {
  for (int round = 0; round < 1500 && !HasFailure(); ++round) {
    work();
    if (random() % 20 == 0) restart();
    EXPECT_TRUE(contentsOf(*database) == model) << round;
    const DiskUse use = database->diskUse();
    EXPECT_LT(use.used + use.reusable, 1'500'000);
  }
}

TEST_F(Segments, HoldWhatWasWrittenDirectly) {
  isHistory = true;
  for (int round = 0; round < 300 && !HasFailure(); ++round) {
    work();
    if (random() % 20 == 0) restart();
    EXPECT_TRUE(contentsOf(*database) == model) << round;
  }
  EXPECT_TRUE(afterPowerLoss() == model);
  EXPECT_GT(FaultyDisk::directWrites(), 50);
}

TEST_F(Segments, AreWrittenThroughTheCacheWhereDirectWritesAreRefused) {
  isHistory = true;
  health = [](const std::filesystem::path&) { return DiskHealth::noDirectWrites; };
  for (int round = 0; round < 60; ++round) work();
  EXPECT_TRUE(afterPowerLoss() == model);
  EXPECT_EQ(FaultyDisk::directWrites(), 0);
}

TEST_F(Segments, ACommitTakesOneWriteAndOneSync) {
  database->commit({.added = {rowOf(1, "first")}});
  std::vector<std::string> steps;
  health = [&](const std::filesystem::path& path) {
    steps.push_back(path.filename());
    return DiskHealth::healthy;
  };
  database->commit({.added = {rowOf(2, "a"), rowOf(3, "b")}, .removed = {1}, .state = {{"key/a", "b"}}});
  database->maintain();
  health = nullptr;
  EXPECT_THAT(steps, testing::ElementsAre("store.segment.1", "store.segment.1"));
}

// Stores that exist hold these bytes. If this test must change, so must the format's version.
TEST_F(Segments, HaveAFixedForm) {
  const std::string header = RecordHeader{1, 2, 3, 4, 5, 6, 0x0807}.encoded();
  const std::string zeros(7, '\0');
  EXPECT_EQ(header.substr(0, 50), fmt::format("\1{0}\2{0}\3{0}\4{0}\5{0}\6{0}\7\10", zeros));
  EXPECT_EQ(header.size(), 64);
  std::string changes;
  encodeChanges({{"a", "bc"}, {rowKey(26), RowPlace{{1, 300}, 70}.encoded()}, {"z", std::nullopt}}, changes);
  EXPECT_EQ(changes, "\1a\1\2bc\24row/000000000000001a\1\4\1\254\2F\1z\0"s);
}

// A reused segment has old bytes where its log ends. They may be those of any sender's message.
TEST_F(Segments, OnlyARecordWithTheSaltAndTheNextNumberContinuesTheLog) {
  database->commit({.added = {rowOf(1, "first")}});
  database.reset();
  const LogEnd end = inspectStore(folder.path()).tail.end;
  const auto isTaken = [&](std::uint64_t salt, std::uint64_t commit) {
    std::string changes;
    encodeChanges({{"key/forged", ""}}, changes);
    const std::string record = RecordHeader::ofChanges(salt, commit, changes, 0).encoded() + changes;
    Files files = filesIn(folder.path());
    files.at(segmentName(end.next.segment)).replace(end.next.offset, record.size(), record);
    replaceFolder(root.path() / "image", files);
    return contentsOf(root.path() / "image").state.contains("key/forged");
  };
  EXPECT_TRUE(isTaken(end.salt, end.commits + 1));
  EXPECT_FALSE(isTaken(end.salt, end.commits));
  EXPECT_FALSE(isTaken(end.salt ^ 2U, end.commits + 1));
  EXPECT_FALSE(isTaken(0, end.commits + 1));
  startAfresh();
  database.reset();
  EXPECT_NE(inspectStore(folder.path()).tail.end.salt, end.salt);
}

// Two losses of power in a row can leave the rows of one try beside the changes of another.
TEST_F(Segments, TwoTriesAtOneCommitDoNotMakeAWholeOne) {
  database->commit({.added = {rowOf(1, "first")}});
  const Files before = filesIn(folder.path());
  std::vector<std::string> tries;
  for (const char* body : {"try A", "try B"}) {
    database.reset();
    replaceFolder(folder.path(), before);
    restart();
    database->commit({.added = {rowOf(2, body)}, .state = {{"key/try", body}}});
    tries.push_back(filesIn(folder.path()).at(segmentName(1)));
  }
  Files mixed = before;
  const size_t endOfRow = tries[0].find("try A") + 5;
  mixed[segmentName(1)] = tries[1].substr(0, endOfRow) + tries[0].substr(endOfRow);
  replaceFolder(root.path() / "image", mixed);
  EXPECT_TRUE(contentsOf(root.path() / "image") == Model({{1, "first"}}));
}

TEST_F(Segments, AreCompactedFurtherWhenSpaceIsShort) {
  Changes drained;
  for (Sequence id = 1; id < 200; id += 2) {
    database->commit({.added = {rowOf(id, noise(id, 6000)), rowOf(id + 1, noise(id, 4000))}});
    drained.removed.push_back(id + 1);
  }
  database->commit(drained);
  for (const bool isShortOfSpace : {false, true}) {
    for (int round = 0; round < 3; ++round) {
      database->tidy({.isShortOfSpace = isShortOfSpace});
      while (database->isCompacting()) database->commit({});
    }
    EXPECT_EQ(database->diskUse().used < 800'000, isShortOfSpace);
  }
}

TEST_F(Segments, OutliveACheckpointWhoseSyncFailedBeforeARestart) {
  const auto fillASegment = [&] {
    Changes changes{.added = {rowOf(++lastId, noise(1, 70'000))},
                    .state = {{fmt::format("key/{}", lastId), "v"}}};
    if (lastId > 1) changes.removed = {lastId - 1};
    database->commit(changes);
    note(changes);
  };
  fillASegment();
  database->maintain();
  fillASegment();
  const Changes emptying{.removed = {lastId}};
  FaultyDisk::keepCacheOnClose(true);
  health = [](const std::filesystem::path& path) {
    return path.filename() == walFileName ? DiskHealth::syncError : DiskHealth::healthy;
  };
  database->maintain();
  database.reset();
  health = nullptr;
  restart();
  database->commit(emptying);
  note(emptying);
  // This reuses the segment that only the failed checkpoint has made free.
  for (int count = 0; count < 2; ++count) {
    const Changes more{.added = {rowOf(++lastId, "more")}};
    database->commit(more);
    note(more);
  }
  database->tidy({.isIdle = true});
  EXPECT_TRUE(afterPowerLoss() == model);
}

// The parameter says how the disk fails, and whether the store has a history.
class SegmentsOnABadDisk : public Segments,
                           public testing::WithParamInterface<std::tuple<DiskHealth, bool>> {};

TEST_P(SegmentsOnABadDisk, LoseNothingWhicheverWriteOrSyncFails) {
  constexpr int commits = 16;
  isHistory = std::get<bool>(GetParam());
  // Long values fill the catalog's write-ahead log, so that it is copied to store.db.
  longestValue = 20'000;
  std::set<std::string> failedFiles;
  size_t steps = 0;
  size_t failAt = 0;
  do {
    health = nullptr;
    startAfresh();
    steps = 0;
    ++failAt;
    // A second failure meets the recovery from the first.
    health = [&](const std::filesystem::path& path) {
      if (path.parent_path() != folder.path()) return DiskHealth::healthy;
      ++steps;
      if (steps != failAt && steps != failAt + 2) return DiskHealth::healthy;
      failedFiles.insert(path.filename());
      return std::get<DiskHealth>(GetParam());
    };
    for (int commit = 0; commit < commits; ++commit) {
      const size_t before = steps;
      work([&] { EXPECT_TRUE(contentsOf(*database) == model) << failAt; });
      if (steps >= failAt && before < failAt + 10) {
        ASSERT_TRUE(afterPowerLoss() == model) << failAt;
      }
    }
    ASSERT_TRUE(afterPowerLoss() == model) << failAt;
  } while (steps > failAt);
  health = nullptr;
  EXPECT_THAT(failedFiles,
              testing::IsSupersetOf({"store.db", "store.db-wal", "store.segment.1", "store.segment.2"}));
  EXPECT_EQ(FaultyDisk::directWrites() > 0, isHistory);
}

INSTANTIATE_TEST_SUITE_P(Store, SegmentsOnABadDisk,
                         testing::Combine(testing::Values(DiskHealth::full, DiskHealth::ioError,
                                                          DiskHealth::syncError),
                                          testing::Bool()));

TEST_F(Segments, ABacklogThatHasFilledTheDiskCanBeDrained) {
  for (lastId = 1; lastId <= 40; ++lastId)
    database->commit({.added = {rowOf(lastId, noise(lastId, 30'000))}});
  // Its checkpoint is due, and does not fit.
  database->commit({.state = {{"large/value", noise(1, 400'000)}}});
  FaultyDisk::setCapacity(bytesIn(folder.path()) + 10'000);
  for (Sequence id = 1; id < lastId; ++id) database->commit({.removed = {id}});
  database->commit({.added = {rowOf(lastId, noise(1, 100'000))}});
  EXPECT_EQ(afterPowerLoss().rows.size(), 1);
}

TEST_F(Segments, ABackupIsWholeThoughCommitsComeAtEachOfItsSteps) {
  for (int round = 0; round < 30; ++round) work();
  std::vector<Model> states{model};
  const std::filesystem::path copy = folder.path().parent_path() / "copy";
  std::filesystem::create_directory(copy);
  health = [&](const std::filesystem::path& path) {
    for (int round = 0; round < 5 && path.parent_path() == copy; ++round) {
      work();
      states.push_back(model);
    }
    return DiskHealth::healthy;
  };
  copyStore(folder, &*database, copy, 0, [] { return true; });
  health = nullptr;
  EXPECT_GT(states.size(), 50);
  EXPECT_EQ(std::ranges::count(states, contentsOf(copy)), 1);
  const std::uint64_t held = bytesIn(folder.path());
  database->tidy({.isIdle = true});
  EXPECT_LT(bytesIn(folder.path()), held / 2);
}

class Upgrade : public Segments {
 protected:
  void makeStoreOfFormat3(size_t rows, size_t rowBytes) {
    for (lastId = 1; lastId <= rows; ++lastId) {
      const Changes changes{.added = {rowOf(lastId, noise(lastId, rowBytes))}};
      database->commit(changes);
      note(changes);
    }
    writeAsFormat3(*database, old);
  }

  const std::filesystem::path old = root.path() / "old";
};

TEST_F(Upgrade, NeedsLittleRoomBesideTheStore) {
  makeStoreOfFormat3(80, 250'000);
  FaultyDisk::setCapacity(bytesIn(old) + (2 * mebibyte));
  EXPECT_TRUE(contentsOf(old) == model);
}

TEST_F(Upgrade, WithoutRoomSaysSoAndGoesOnLater) {
  makeStoreOfFormat3(3, 3'000'000);
  FaultyDisk::setCapacity(bytesIn(old) + mebibyte);
  EXPECT_THAT([&] { contentsOf(old); },
              testing::ThrowsMessage<Problem>(testing::HasSubstr("no room to upgrade")));
  FaultyDisk::setCapacity(bytesIn(old) + 3'000'000 + (2 * mebibyte));
  EXPECT_TRUE(contentsOf(old) == model);
}

}  // namespace
}  // namespace topicbridge::test
