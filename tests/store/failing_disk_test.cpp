#include <sys/stat.h>

#include "adapters/mqtt/paho/paho_client.h"
#include "tests/store/kept_store.h"

namespace topicbridge::test {
namespace {

class FailingDisk : public KeptStore, public testing::WithParamInterface<DiskHealth> {
 protected:
  void failWith(const std::string& body) {
    setHealth(GetParam());
    brokers["a"].inlet->accept({"s/x", body}, {});
    brokers["a"].inlet->whenStored([this] { acknowledged = true; });
    ASSERT_TRUE(runUntil([&] { return !gateway().storeError().empty(); }));
  }
  void awaitATry() {
    bool tried = false;
    gateway().whenTried([&] { tried = true; });
    ASSERT_TRUE(runUntil([&] { return tried; }));
  }

  const std::string large = "3 " + std::string(500'000, 'x');
  bool acknowledged = false;
};

TEST_P(FailingDisk, StopsAcknowledgingKeepsDeliveringAndCarriesOn) {
  brokers["b"].online = false;
  start({keptMappings.front()});
  arriveNumbered("a", "s/x", 3);
  failWith(large);
  EXPECT_TRUE(brokers["a"].inlet->held());
  EXPECT_FALSE(gateway().ready());
  EXPECT_THAT(gateway().status().links.front().error, HasSubstr("cannot be written"));
  EXPECT_EQ(publish("t", {.body = "x"}), static_cast<int>(Reason::noSpace));
  brokers["b"].comeOnline();
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 1; }));
  awaitATry();
  awaitATry();
  EXPECT_FALSE(acknowledged);
  EXPECT_EQ(brokers["b"].bodies(), numbers(3));

  brokers["b"].judge = [](const Message&) { return Outcome{}; };
  setHealth(DiskHealth::healthy);
  ASSERT_TRUE(runUntil([&] { return acknowledged && !brokers["a"].inlet->held() && gateway().ready(); }));
  restore(files());
  EXPECT_THAT(findings(), IsEmpty());
  brokers.clear();
  start({keptMappings.front()});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("3"));
}

TEST_P(FailingDisk, DoesNotKeepTheGatewayFromStopping) {
  start({keptMappings.front()});
  failWith(large);
  stop();
  EXPECT_FALSE(acknowledged);
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_P(FailingDisk, EndsTheLoopForASourceThatCannotWait) {
  start({keptMappings.front()});
  setHealth(GetParam());
  brokers["a"].inlet->accept({"s/x", large}, {});
  brokers["a"].inlet->ifCommitFails(mqtt::endBeforePahoAcknowledges);
  EXPECT_THAT([&] { awaitATry(); }, ThrowsMessage<StoreFailure>(HasSubstr("paho")));
}

TEST_P(FailingDisk, InACheckpointLosesNoCommit) {
  brokers["b"].online = false;
  start({keptMappings.front()}, "max_store: 16MiB");
  healthOfFile = GetParam();
  // The message is longer than a segment, so a checkpoint follows its commit.
  arrive("a", {{"s/x", large}});
  gateway().database().maintain();
  healthOfFile = DiskHealth::healthy;
  for (const char* body : {"4", "5"}) arrive("a", {{"s/x", body}});
  restore(files());
  brokers.clear();
  start({keptMappings.front()});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["b"].bodies(), numbers(3, 3));
}

INSTANTIATE_TEST_SUITE_P(Store, FailingDisk,
                         testing::Values(DiskHealth::full, DiskHealth::ioError, DiskHealth::syncError));

class DiskReserve : public KeptStore {
 protected:
  [[nodiscard]] std::uint64_t reservedMebibytes() const {
    struct stat status{};
    const bool exists = stat((folder() / "store.reserve").c_str(), &status) == 0;
    return exists ? status.st_blocks * S_BLKSIZE / mebibyte : 0;
  }
  void store33Mebibytes(const std::string& keys) {
    start({keptMappings.front() + keys});
    EXPECT_EQ(reservedMebibytes(), 1);
    for (int count = 0; count < 33; ++count) arrive("a", {{"s/x", body}});
    ASSERT_TRUE(runUntil([&] { return reservedMebibytes() == 8; })) << reservedMebibytes();
  }

  const std::string body = std::string(mebibyte, 'x');
};

TEST_F(DiskReserve, GrowsAndShrinksWithTheStore) {
  brokers["b"].online = false;
  store33Mebibytes("");
  brokers["b"].comeOnline();
  EXPECT_TRUE(runUntil([&] { return reservedMebibytes() == 1; })) << reservedMebibytes();
}

TEST_F(DiskReserve, LetsTheHistoryGiveWayWhenAnotherProgramFillsTheDisk) {
  store33Mebibytes(", keep: 1h");
  FaultyDisk::setCapacity(bytesIn(folder()) + (8 * mebibyte));
  const std::vector<Message> burst(5, {"s/x", body});
  for (int round = 0; round < 4; ++round) {
    arrive("a", burst);
    ASSERT_TRUE(runUntil([&] { return !brokers["a"].inlet->held() && gateway().status().queued == 0; }));
  }
  EXPECT_EQ(brokers["b"].got.size(), 53);
}

}  // namespace
}  // namespace topicbridge::test
