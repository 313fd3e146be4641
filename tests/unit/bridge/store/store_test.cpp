#include <fmt/format.h>

#include <fstream>

#include "bridge/base/bytes.h"
#include "mappings/text/problem.h"
#include "tests/support/folder_size.h"
#include "tests/support/sample.h"
#include "tests/unit/support/fake_gateway.h"

namespace topicbridge::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

const std::string fromAToB = "name: m, from: a, to: b, topic: s/#";

class StoreTest : public GatewayTest {
 protected:
  std::uint64_t bytesOnDisk() { return bytesIn(storeFile().parent_path()); }

  // The size of each stored row.
  std::vector<std::uint64_t> rowSizes() {
    std::vector<std::uint64_t> sizes;
    for (const auto& [key, place] : gateway().database().reader().scan(rowPrefix, "", SIZE_MAX))
      sizes.push_back(RowPlace::decoded(place).bytes);
    return sizes;
  }
};

TEST_F(StoreTest, OneCommitIsOneRowAndABodyIsStoredOnce) {
  std::vector<std::string> mappings;
  mappings.reserve(100);
  for (int copy = 0; copy < 100; ++copy)
    mappings.push_back(fmt::format("name: m{0}, from: a, to: b, topic: s, as: t{0}", copy));
  brokers["b"].online = false;
  start(mappings);
  arriveNumbered("a", "s", 20, 8000);
  EXPECT_EQ(gateway().status().queued, 2000);
  EXPECT_THAT(rowSizes(), testing::ElementsAre(testing::Lt(20 * 8000 * 5 / 4)));
}

TEST_F(StoreTest, RowsAreBoundedAndALargeBodyHasOneOfItsOwn) {
  std::string large(5 * mebibyte, 'x');
  for (size_t at = 0; at < large.size(); at += 1001) large[at] = static_cast<char>(at);
  brokers["b"].online = false;
  start({fromAToB});
  arriveNumbered("a", "s", 3000, 1000);
  arrive("a", {{"s", "before"}, {"s", large}, {"s", "after"}});
  EXPECT_EQ(std::ranges::count_if(rowSizes(), [](std::uint64_t size) { return size > 260 * kibibyte; }), 1);

  brokers["b"].online = true;
  start({fromAToB});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_TRUE(brokers["b"].got.at(3001).body == large);
  EXPECT_TRUE(runUntil([&] { return rowSizes().empty(); }));
}

TEST_F(StoreTest, SpaceIsGivenBackAfterABacklogDrains) {
  brokers["b"].online = false;
  start({fromAToB});
  for (int round = 0; round < 10; ++round) arriveNumbered("a", "s", 1000, 3000);
  EXPECT_GT(bytesOnDisk(), 30'000'000);
  brokers["b"].comeOnline();
  EXPECT_TRUE(runUntil([&] { return bytesOnDisk() < mebibyte; }));
  EXPECT_EQ(brokers["b"].got.size(), 10'000);
}

TEST_F(StoreTest, AStalledQueueKeepsOnlyItsOwnMessagesOnDisk) {
  const std::vector<std::string> mappings{fromAToB, "name: rare, from: a, to: c, topic: s/rare"};
  brokers["c"].online = false;
  start(mappings);
  const std::string common(3000, 'x');
  for (const std::string& body : numbers(100)) {
    std::vector<Message> messages(99, {"s/common", common});
    const std::string padded = fmt::format("{} {}", body, common);
    messages.insert(messages.begin() + 50, {"s/rare", padded});
    arrive("a", messages);
  }
  // Thirty million bytes have passed, of which the stalled queue wants 300,000.
  ASSERT_TRUE(runUntil([&] { return brokers["b"].got.size() == 10'000 && bytesOnDisk() < 1'500'000; }));

  brokers["c"].online = true;
  start(mappings);
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["c"].bodies(), numbers(100));
}

TEST_F(StoreTest, SourcesAreHeldBeforeMaxStore) {
  brokers["b"].online = false;
  start({fromAToB}, "max_store: 4MiB");
  size_t sent = 0;
  for (; sent < 10'000 && !brokers["a"].inlet->held(); sent += 20) arriveNumbered("a", "s", 20, 1000);
  EXPECT_THAT(gateway().status().links.front().error, HasSubstr("max_store"));
  EXPECT_LE(bytesOnDisk(), 4 * mebibyte);
  EXPECT_GT(sent, 2000);

  brokers["b"].comeOnline();
  EXPECT_TRUE(runUntil([&] { return !brokers["a"].inlet->held() && brokers["b"].got.size() == sent; }));
}

TEST_F(StoreTest, NothingIsSentTwiceAfterAStopEvenOnceEveryRowIsGone) {
  for (size_t round = 1; round <= 3; ++round) {
    start({fmt::format("name: m{}, from: a, to: b, topic: s", round)});
    arriveNumbered("a", "s", 10);
    ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
    stop();
    EXPECT_EQ(brokers["b"].got.size(), round * 10);
  }
}

TEST_F(StoreTest, ADamagedBodyIsNeverDelivered) {
  brokers["b"].online = false;
  start({fromAToB});
  arrive("a", {{"s", "pay 100"}});
  stop();
  const auto segment = storeFile().replace_filename(segmentName(1));
  std::string bytes = contentsOf(segment);
  bytes.replace(bytes.find("pay 100"), 7, "pay 900");
  std::ofstream(segment, std::ios::binary) << bytes;

  const auto deliver = [&] {
    start({fromAToB});
    brokers["b"].comeOnline();
  };
  EXPECT_THAT(deliver, ThrowsMessage<Problem>(HasSubstr("checksum")));
  EXPECT_TRUE(brokers["b"].got.empty());
}

TEST_F(StoreTest, AStoreOfANewerVersionOrAnotherProgramIsRefusedUntouched) {
  start({fromAToB});
  stop();
  for (const auto& [change, complaint] : {std::pair{"PRAGMA user_version = 5", "store format 5"},
                                          {"PRAGMA application_id = 7", "not a topicbridge store"}}) {
    sqlite::Connection(storeFile()).execute(change);
    const std::string before = contentsOf(storeFile());
    EXPECT_THAT([&] { start({fromAToB}); }, ThrowsMessage<Problem>(HasSubstr(complaint)));
    EXPECT_TRUE(contentsOf(storeFile()) == before);
  }
}

TEST(QueueOrder, SettlingAnyEntryButTheOldestThrowsAndRemovesNothing) {
  const TempDir root;
  const DataFolder folder(root.path() / "data");
  Loop loop;
  Store store(loop, folder, 4 * mebibyte);
  Queues queues(store);
  store.onCommit([&] { queues.flush(); }, nullptr);
  Queue& queue = queues.open({.name = "route"});
  for (const size_t copiesInRow : {2, 1}) {
    queues.addMessage({.body = "x"}, {});
    for (size_t copy = 0; copy < copiesInRow; ++copy) queues.addCopy(queue, {});
    while (store.lastRowId() < queues.lastSequence()) loop.runOne(std::chrono::seconds(1));
  }
  std::vector<Item> items;
  for (QueueReader reader(queues, queue); const auto item = reader.next();) items.push_back(*item);

  EXPECT_THROW(queues.settle(items.at(1)), std::logic_error);  // In the oldest entry's row.
  EXPECT_THROW(queues.settle(items.at(2)), std::logic_error);  // In the next row.
  EXPECT_EQ(queue.depth, 3);
  for (const Item& item : items) EXPECT_TRUE(queues.settle(item));
}

// Stores that exist hold these bytes. If this test must change, so must the format's version.
TEST(StoredRecords, HaveAFixedForm) {
  const Message message{.address = "a/b",
                        .body = "body",
                        .properties = {{"p", "v"}, {"n", std::nullopt}},
                        .key = "k",
                        .correlationId = "c",
                        .replyTo = "r",
                        .contentType = "t",
                        .timestamp = 1,
                        .expiresAt = 300,
                        .isText = true,
                        .retain = true,
                        .lane = 2};
  const Copy copy{"x", "y", "z", true, true, Failure{"m", "f", "t", "why", 5}};
  Row row;
  encodeMessage(message, {"id", "trail"}, row.data());
  std::string encoded;
  encodeCopy(copy, encoded);
  row.addEntry(7, 1, encoded);
  row.addEntry(8, 2, "\0"s);

  EXPECT_EQ(row.data(), "\377\3\254\2\1\1k\1c\1r\1t\2id\5trail\3a/b\2\2\1p\1v\1\1n\0body"s);
  EXPECT_EQ(row.directory(), "\7\1\50\22\77\1x\1y\1z\1m\1f\1t\3why\5\1\2\0\1\0"s);
  Row stored(8, row.directory());
  stored.data() = row.data();
  Message decoded;
  EXPECT_EQ(decodeMessage(stored.message(stored.entries().at(1)), decoded).trail, "trail");
  EXPECT_TRUE(decoded == message);
  for (size_t size = 0; size < row.data().size() - 4; ++size) {
    EXPECT_THROW(decodeMessage(std::string_view(row.data()).substr(0, size), decoded), MalformedBytes)
        << size;
  }
}

TEST(StoredRecords, ARowBeginsWithAMessageAndItsSequencesAscendToItsId) {
  EXPECT_EQ(Row(8, "\7\1\5\0\1\1\0\0"s).entries().size(), 2);
  EXPECT_THROW(Row(8, "\7\1\0\0\1\1\5\0"s), MalformedBytes);
  EXPECT_THROW(Row(8, "\7\1\5\0\2\1\0\0"s), MalformedBytes);
  EXPECT_THROW(Row(8, "\7\1\5\0"s + std::string(9, '\377') + "\1\1\0\0"s), MalformedBytes);
}

TEST(StoredRecords, HaveAFixedFormForTheBus) {
  const Message message{.properties = {{"n", "5", ValueType::int64}}, .priority = 7, .transient = true};
  std::string encoded;
  encodeMessage(message, {}, encoded);
  EXPECT_EQ(encoded, "\200\14\7\0\0\0\0\10\1n\0015\0"s);
  Message decoded;
  decodeMessage(encoded, decoded);
  EXPECT_TRUE(decoded == message);

  encoded.clear();
  encodeCopy({.published = true, .types = "t=int", .placement = Placement{9, 300}}, encoded);
  EXPECT_EQ(encoded, "\300\3\5t=int\11\254\2"s);
}

}  // namespace
}  // namespace topicbridge::test
