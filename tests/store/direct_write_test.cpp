#include <fcntl.h>

#include <random>
#include <thread>

#include "bridge/store/direct_writer.h"
#include "tests/store/kept_store.h"

namespace topicbridge::test {
namespace {

TEST(DirectWrites, AppendAndReplaceAnyBytesOnTheRealDisk) {
  constexpr size_t block = DirectWriter::blockBytes;
  constexpr size_t buffer = DirectWriter::bufferBytes;
  const std::vector<size_t> sizes{1, 100, block - 1, block, block + 1, 70'000, buffer, (2 * buffer) + 5};
  const TempDir folder;
  DirectWriter writer;
  std::mt19937_64 random(1 + GTEST_FLAG_GET(random_seed));
  for (int round = 0; round < 12; ++round) {
    const fs::path path = folder.path() / "file";
    const File file(path, O_WRONLY | O_CREAT);
    ASSERT_TRUE(file.setDirect(true)) << "the temporary folder's file system has no direct I/O";
    std::string expected;
    for (size_t step = 0, at = 0; step < 8; ++step) {
      if (random() % 4 != 0) at = expected.size();
      const std::string bytes = noise(random(), sizes.at(random() % sizes.size()));
      const size_t half = random() % bytes.size();
      expected.replace(at, std::string::npos, bytes);
      const size_t zeros = (block - (expected.size() % block)) + (random() % 3 * block);
      const std::array pieces{std::string_view(bytes).substr(0, half), std::string_view(bytes).substr(half)};
      writer.write(file, at, pieces, expected.size() + zeros);
      ASSERT_TRUE(contentsOf(path).starts_with(expected + std::string(zeros, '\0'))) << round << ' ' << step;
    }
    EXPECT_TRUE(file.setDirect(false)) << "a write has fallen back to the cache";
  }
}

// The reader's read-ahead brings the blocks into the cache that the writer is about to replace.
TEST(DirectWrites, AreSeenByAReaderThatIsCloseBehind) {
  constexpr Sequence rows = 400;
  const auto dataOf = [](Sequence id) { return noise(id, 50'000 + id); };
  const TempDir root;
  const DataFolder folder(root.path() / "data");
  Database database(folder, 256 * mebibyte);
  const std::jthread committer([&] {
    for (Sequence id = 1; id <= rows; ++id) {
      auto row = std::make_shared<Row>();
      row->data() = dataOf(id);
      row->addEntry(id, 0, "");
      database.commit({.added = {row}, .areSeldomRead = true});
    }
  });
  for (Sequence id = 0; id < rows;) {
    const RowPtr row = database.reader().rowAfter(id, withData);
    if (!row) continue;
    ASSERT_TRUE(row->data() == dataOf(++id)) << id;
  }
}

class DirectHistory : public KeptStore {
 protected:
  void deliver(const std::string& keys, size_t count, size_t bodyBytes) {
    start({keptMappings.front() + keys}, "max_store: 64MiB");
    for (size_t sent = 0; sent < count; ++sent) {
      const std::string body = noise(sent, bodyBytes);
      arrive("a", {{"s/x", body}});
      ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
    }
  }
};

TEST_F(DirectHistory, IsForLargeCommitsAndOutlastsALossOfPower) {
  deliver(", keep: 1h", 20, 200'000);
  sync();
  EXPECT_GT(FaultyDisk::directWrites(), 10);
  restore(files());
  EXPECT_THAT(findings(), IsEmpty());
  EXPECT_GT(OpenStore(folder()).store.usedBytes(), 20 * 200'000);
}

TEST_F(DirectHistory, IsNotForSmallCommits) {
  deliver(", keep: 1h", 100, 10'000);
  EXPECT_EQ(FaultyDisk::directWrites(), 0);
}

TEST_F(DirectHistory, IsNotForARouteWithoutKeep) {
  deliver("", 20, 200'000);
  EXPECT_EQ(FaultyDisk::directWrites(), 0);
}

}  // namespace
}  // namespace topicbridge::test
