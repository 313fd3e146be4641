#include <gtest/gtest.h>

#include <atomic>
#include <iostream>
#include <mutex>
#include <span>

#include "bridge/base/hash.h"
#include "bridge/store/salvage.h"
#include "tests/store/faulty_disk.h"
#include "tests/store/open_store.h"
#include "tests/support/process.h"

namespace topicbridge::test {
namespace {

namespace fs = std::filesystem;

// Before each write and sync in one folder, it opens a copy of what the disk has then. The parameter is the
// share of writes that reach the disk before their sync.
class PowerLoss : public testing::TestWithParam<double> {
 protected:
  void TearDown() override {
    open.reset();
    std::cout << steps << " writes and syncs, " << opened_ << " different disks opened\n";
  }

  void watch() {
    acknowledged_ = model;
    underWay_ = model;
    if (fs::exists(live)) listed_ = filesIn(live);
    watching_ = true;
    open.emplace(live);
  }

  // During the commit, a power cut may leave the old contents or `model`. After it, only `model`.
  void commit() {
    expect(underWay_);
    open->sync();
    expect(acknowledged_);
    cut();
  }

  void add(const std::vector<QueueDefinition>& definitions, size_t bytes) {
    const std::string body = noise(++added_, bytes);
    open->queues.addMessage({.address = "t", .body = body, .correlationId = "c"}, {});
    for (const QueueDefinition& definition : definitions) {
      open->queues.addCopy(open->queues.open(definition), {});
      model[definition.name].push_back(hashOf(body));
    }
  }

  void take(const std::string& name, size_t first, size_t count) {
    const Queue& queue = *open->queues.find(name);
    const std::vector<Item> items = open->itemsOf(queue);
    for (const Item& item : std::span(items).subspan(first, count)) {
      if (queue.definition.indexed) {
        open->queues.settle(EntryRef(*item.row, *item.entry));
      } else {
        open->queues.settle(item);
      }
      std::erase(model[name], hashOfBody(item));
    }
    if (model[name].empty()) model.erase(name);
  }

  void put(const std::string& key, const std::string& value) {
    open->store.put(key, value);
    model[key] = {hashOf(value)};
  }

  const QueueDefinition route{.name = "route", .mapping = "m", .from = "a", .to = "b"};
  const QueueDefinition stalled{.name = "stalled", .mapping = "n", .from = "a", .to = "c"};
  const QueueDefinition local{.name = "LOCAL", .indexed = true};
  TempDir root;
  const fs::path live = fs::canonical(root.path()) / "live";
  Contents model;
  std::atomic<size_t> steps = 0;
  std::atomic<DiskHealth> health = DiskHealth::healthy;
  Task onAnyStep;

 private:
  void expect(Contents& contents) {
    const std::scoped_lock lock(mutex_);
    contents = model;
  }

  void cut() {
    const std::scoped_lock lock(mutex_);
    if (HasFailure()) return;
    Files files = filesIn(live);
    if (files == lastFiles_ && acknowledged_ == lastAcknowledged_) return;
    lastFiles_ = files;
    // Every other time, what has not been synced is missing too: the commit count file, so that only the
    // model can tell that a commit is lost, and any segment that is not yet in its folder's list.
    if (++opened_ % 2 == 0) {
      std::erase_if(files, [this](const auto& file) {
        return file.first == commitCountFileName ||
               (file.first.starts_with("store.segment.") && !listed_.contains(file.first));
      });
    }
    const fs::path image = root.path() / "image";
    replaceFolder(image, files);
    lastAcknowledged_ = acknowledged_;
    try {
      // A loss of power is no damage.
      const auto findings = showsAStore(image) ? Survey(image).findings() : std::vector<std::string>();
      EXPECT_EQ(findings, std::vector<std::string>()) << "at step " << steps;
      const Contents found = OpenStore(image).contents();
      EXPECT_TRUE(found == acknowledged_ || found == underWay_) << "at step " << steps;
    } catch (const std::exception& error) {
      ADD_FAILURE() << "at step " << steps << ": " << error.what();
    }
  }

  DiskHealth beforeStep(const char* path) {
    if (watching_ && path == live) {
      const std::scoped_lock lock(mutex_);
      listed_ = filesIn(live);
    }
    if (watching_ && fs::path(path).parent_path() == live) {
      ++steps;
      cut();
    }
    if (onAnyStep) onAnyStep();
    return health;
  }

  std::mutex mutex_;
  Contents acknowledged_;
  Contents underWay_;
  Contents lastAcknowledged_;
  Files lastFiles_;
  Files listed_;  // At the last sync of the folder.
  size_t opened_ = 0;
  size_t added_ = 0;
  bool watching_ = false;
  FaultyDisk disk_{{.seed = 1, .earlyWrites = GetParam(), .health = [this](DiskStep, const char* path) {
                      return beforeStep(path);
                    }}};

 protected:
  std::optional<OpenStore> open;  // Last, so that it closes first.
};

TEST_P(PowerLoss, WhileCreatingCommittingCompactingAndShrinking) {
  watch();
  for (size_t round = 0; round < 6; ++round) {
    for (int count = 0; count < 8; ++count) add({route}, 11000);
    add({route, stalled, local}, 100);
    add({local}, 300);
    put("note", std::to_string(round));
    if (round % 3 == 0) put("large/value", std::string(20'000 + round, 'v'));
    commit();
  }
  take("LOCAL", 3, 4);
  take("route", 0, 20);
  commit();
  take("route", 0, 34);
  commit();
  const std::uint64_t largest = bytesIn(live);
  open->queues.compact(Clock::now());
  commit();
  ASSERT_TRUE(eventually([&] {
    open->store.tidy();
    commit();
    return bytesIn(live) < largest / 2;
  }));
  add({route, local}, 100);
  commit();
  EXPECT_GT(steps, 100);
}

TEST_P(PowerLoss, WhileABodyLargerThanASegmentIsStoredAndRemoved) {
  watch();
  add({route, local}, mebibyte + 10'000);
  commit();
  take("route", 0, 1);
  take("LOCAL", 0, 1);
  add({route}, 100);
  commit();
  EXPECT_LT(bytesIn(live), mebibyte);
}

TEST_P(PowerLoss, WhileSegmentsAreReused) {
  watch();
  for (size_t round = 0; round < 40; ++round) {
    // Equal sizes put each new record where an old one began.
    add({route}, round < 20 ? 20'000 : 1000 * round);
    commit();
    take("route", 0, 1);
  }
  EXPECT_LE(segmentsIn(live).size(), 4);
}

TEST_P(PowerLoss, WhileRowsAreMovedOutOfSparseSegments) {
  watch();
  for (size_t round = 0; round < 12; ++round) {
    add({stalled}, 1000);
    commit();
    add({route}, 40'000);
    commit();
    take("route", 0, 1);
  }
  ASSERT_GE(segmentsIn(live).size(), 6);
  ASSERT_TRUE(eventually([&] {
    open->store.tidy();
    commit();
    return segmentsIn(live).size() == 1;
  }));
}

TEST_P(PowerLoss, WhileAStoreOfFormat3IsUpgraded) {
  open.emplace(root.path() / "first");
  for (size_t round = 0; round < 5; ++round) {
    add({route, local}, round == 2 ? mebibyte + 10'000 : 150'000);
    open->sync();
  }
  put("large/value", "kept");
  open->sync();
  writeAsFormat3(open->store.database(), live);
  open.reset();
  // So little room makes it take several steps.
  FaultyDisk::setCapacity(bytesIn(live) + (3 * mebibyte / 2));
  watch();
  EXPECT_EQ(open->contents(), model);
  EXPECT_LT(fs::file_size(live / storeFileName), 100'000);
}

// The first run's last commit can be read, though its sync has failed. The second run builds on it.
TEST_P(PowerLoss, AfterARestartThatFollowsAFailedSync) {
  open.emplace(live);
  add({route}, 20'000);
  open->sync();
  FaultyDisk::keepCacheOnClose(true);
  health = DiskHealth::syncError;
  add({route}, 20'000);
  while (open->store.failure().empty()) open->loop.runOne(std::chrono::seconds(1));
  open.reset();
  health = DiskHealth::healthy;
  open.emplace(live);
  ASSERT_EQ(open->contents(), model);
  add({route}, 100);
  open->sync();
  replaceFolder(root.path() / "image", filesIn(live));
  EXPECT_EQ(OpenStore(root.path() / "image").contents(), model);
}

// A salvage that is cut short is simply run again.
TEST_P(PowerLoss, WhileAStoreIsSalvaged) {
  open.emplace(live);
  for (size_t round = 0; round < 6; ++round) {
    add({route}, 30'000);
    open->sync();
  }
  open.reset();
  Files damaged = filesIn(live);
  damaged[storeFileName][0] = 'x';
  replaceFolder(live, damaged);
  std::vector<Files> images;
  onAnyStep = [&] { images.push_back(filesIn(live)); };
  Survey survey(live);
  salvage(DataFolder(live), survey);
  onAnyStep = nullptr;
  images.push_back(filesIn(live));
  images.erase(std::ranges::unique(images).begin(), images.end());
  ASSERT_GE(images.size(), 4);
  const fs::path image = root.path() / "image";
  for (const Files& files : images) {
    replaceFolder(image, files);
    if (Survey again(image); !again.findings().empty()) salvage(DataFolder(image), again);
    EXPECT_EQ(OpenStore(image).contents(), model);
  }
}

TEST_P(PowerLoss, WhileRecoveringFromAnother) {
  const fs::path first = root.path() / "first";
  open.emplace(first);
  for (int round = 0; round < 5; ++round) {
    add({route, local}, 20'000);
    open->sync();
  }
  open->store.database().maintain();
  fs::copy(first, live);
  ASSERT_FALSE(inspectStore(live).tail.changes.empty());
  open.reset();
  watch();
  take("route", 0, 2);
  commit();
}

INSTANTIATE_TEST_SUITE_P(Store, PowerLoss, testing::Values(0.0, 0.5),
                         [](const auto& test) { return test.param == 0 ? "lost" : "torn"; });

}  // namespace
}  // namespace topicbridge::test
