#include <boost/json/value.hpp>
#include <gmock/gmock.h>

#include "bridge/store/sqlite.h"
#include "tests/brokers/mosquitto.h"
#include "tests/support/gateway_process.h"

namespace topicbridge::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class StoreProgram : public testing::Test {
 protected:
  void SetUp() override {
    gateway.configure({a.link("a"), b.link("b", ", driver: pipelined")},
                      {"name: m, from: a, to: b, topic: 's/#'"});
  }

  void launchOnFaultyDisk() {
    const std::filesystem::path library =
        std::filesystem::path(programPath()).parent_path() / "libfaulty_disk.so";
    gateway.launch({"env", "LD_PRELOAD=" + library.string(), "FAULTY_DISK_SEED=1",
                    "ASAN_OPTIONS=verify_asan_link_order=0",
                    "FAULTY_DISK_CONTROL=" + (gateway.folder().path() / "control").string()});
  }

  // The answer to the last command comes after the sync of all before it.
  void storeBacklog() {
    ASSERT_TRUE(gateway.linkComesTo("a", "up"));
    b.stop();
    a.publish(numbered("s/x", 20));
    ASSERT_TRUE(gateway.reaches("queued", 20));
    ASSERT_EQ(gateway.shell("echo 'DEFINE QLOCAL(Q)' | tb mqsc && echo 'pay 100' | tb put Q").status, 0);
  }

  std::string fingerprint() { return gateway.shell("sha256sum data/*").out; }

  Mosquitto a;
  Mosquitto b;
  GatewayProcess gateway;
};

TEST_F(StoreProgram, StartsDeliversAndStopsOnAFullDisk) {
  const auto atB = b.listen({"s/x"});
  launchOnFaultyDisk();
  storeBacklog();
  ASSERT_EQ(gateway.stop(), 0);
  gateway.folder().write("control", "full");
  b.start();
  launchOnFaultyDisk();
  ASSERT_TRUE(atB->gets(20));
  // A small message would fit in the room that the store's files have already.
  a.send({"s/large", std::string(8'000'000, 'x')});
  ASSERT_TRUE(gateway.logs("Nothing more is acknowledged"));

  const Result refused = gateway.shell("echo x | tb put Q");
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("its disk is full"));
  EXPECT_FALSE(gateway.ready());
  EXPECT_EQ(gateway.command({"dead-letters", "list"}).status, 0);
  EXPECT_THAT(gateway.command({"status"}).out, HasSubstr("disk is full"));
  EXPECT_THAT(gateway.ask("GET", "/metrics").body, HasSubstr("topicbridge_store_failing 1"));
  a.publish(numbered("s/x", 5, 20));
  EXPECT_EQ(gateway.stop(), 0);
  EXPECT_EQ(countOf(gateway.log(), "Nothing more is acknowledged"), 1);

  launchOnFaultyDisk();
  ASSERT_TRUE(eventually([&] { return gateway.status().at("store_error") != ""; }));
  gateway.folder().write("control", "");
  ASSERT_TRUE(atB->gets("24"));
  EXPECT_EQ(firstCopies(atB->bodies()), numbers(25));
  EXPECT_TRUE(eventually([&] { return gateway.ready(); }));
}

TEST_F(StoreProgram, VerifyNamesDamageAndSalvageSavesTheRest) {
  const auto atB = b.listen({"s/#"});
  EXPECT_THAT(gateway.command({"store", "salvage"}).err, HasSubstr("there is no store"));
  launchOnFaultyDisk();
  storeBacklog();
  EXPECT_THAT(gateway.command({"store", "verify"}).err, HasSubstr("stop it first"));
  gateway.kill();
  EXPECT_THAT(gateway.command({"store", "verify"}).out,
              HasSubstr("is sound. It holds 21 messages in 2 queues"));
  ASSERT_EQ(gateway.shell("LC_ALL=C sed -i 's/pay 100/pay 900/' data/store.segment.*").status, 0);

  const std::string before = fingerprint();
  const Result verified = gateway.command({"store", "verify"});
  EXPECT_EQ(verified.status, 1);
  EXPECT_THAT(verified.out, HasSubstr("queue Q has lost 1 of its 1 message"));
  EXPECT_EQ(fingerprint(), before);
  const Result salvaged = gateway.command({"store", "salvage"});
  EXPECT_EQ(salvaged.status, 0);
  EXPECT_THAT(salvaged.out, AllOf(HasSubstr("Saved 20 messages"), HasSubstr("damaged-1")));

  // Only the same mark finds the session that kept this message.
  a.send({"s/x", "20"});
  b.start();
  gateway.start();
  ASSERT_TRUE(atB->gets(21));
  EXPECT_EQ(atB->bodies(), numbers(21));
  EXPECT_EQ(gateway.command({"get", "Q"}).out, "");
}

TEST_F(StoreProgram, AStoreOfFormat1Or2IsRefusedWithEveryFileUnchanged) {
  gateway.start();
  ASSERT_EQ(gateway.stop(), 0);
  ASSERT_EQ(gateway.shell("rm data/store.witness").status, 0);
  for (const std::string format : {"2", "1"}) {
    sqlite::Connection(gateway.folder().path() / "data" / "store.db")
        .execute("PRAGMA user_version = " + format);
    const std::string before = fingerprint();
    for (const char* command : {"tb run", "tb store verify", "tb store salvage", "tb backup copy"}) {
      const Result result = gateway.shell(command);
      EXPECT_EQ(result.status, 1) << command;
      EXPECT_THAT(result.err, AllOf(HasSubstr("store format " + format),
                                    HasSubstr("run topicbridge's first release on it once"),
                                    HasSubstr("move the data folder away")));
      EXPECT_EQ(fingerprint(), before) << command;
    }
  }
}

TEST_F(StoreProgram, ANewerStoreIsRefusedWithEveryFileUnchanged) {
  gateway.start();
  gateway.kill();
  {
    // The copy has the new version only in its log.
    sqlite::Connection newer(gateway.folder().path() / "data" / "store.db");
    newer.execute("PRAGMA user_version = 99");
    ASSERT_EQ(gateway.shell("cp -a data killed").status, 0);
  }
  for (const char* step : {"true", "rm -r data && mv killed data"}) {
    ASSERT_EQ(gateway.shell(step).status, 0);
    const std::string before = fingerprint();
    for (const char* command : {"tb run", "tb store verify", "tb store salvage"}) {
      const Result result = gateway.shell(command);
      EXPECT_EQ(result.status, 1);
      EXPECT_THAT(result.err, HasSubstr("store format 99")) << command;
      EXPECT_EQ(fingerprint(), before) << command;
    }
  }
}

}  // namespace
}  // namespace topicbridge::test
