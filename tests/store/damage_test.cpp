#include <fmt/format.h>

#include <atomic>
#include <fstream>
#include <iostream>
#include <random>

#include "adapters/mqtt/paho/paho_client.h"
#include "bridge/store/salvage.h"
#include "tests/store/faulty_disk.h"
#include "tests/store/open_store.h"
#include "tests/support/paths.h"
#include "tests/support/sample.h"
#include "tests/unit/support/bus_fixture.h"

namespace topicbridge::test {
namespace {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ThrowsMessage;

const std::vector<std::string> mappings{"name: m, from: a, to: b, topic: s/#",
                                        "name: w, from: a, to: c, topic: w/#",
                                        "name: e, from: a, to: old, topic: e/#, bidirectional: true"};

// This is a base class, so that the disk outlives the gateway.
struct OnFaultyDisk {
  std::atomic<DiskHealth> healthOfLog = DiskHealth::healthy;
  std::atomic<DiskHealth> healthOfFile = DiskHealth::healthy;
  FaultyDisk disk{{.seed = 1, .health = [this](DiskStep, std::string_view path) {
                     return path.find("store.segment.") != std::string_view::npos ? healthOfLog.load()
                                                                                  : healthOfFile.load();
                   }}};
};

class KeptStore : public OnFaultyDisk, public BusTest {
 protected:
  [[nodiscard]] fs::path folder() const { return storeFile().parent_path(); }

  [[nodiscard]] Files files() const { return filesIn(folder()); }

  void restore(const Files& saved) {
    crash();
    replaceFolder(folder(), saved);
  }

  // Moves all state from the log into the catalog.
  void checkpoint() {
    const DataFolder data(folder());
    Database database(data, 0);
    database.maintain();
  }

  // Makes a store with every kind of thing.
  void fill() {
    brokers["b"].online = false;
    brokers["c"].judge = [](const Message& message) -> Outcome {
      return {message.address == "w/bad" ? Outcome::Kind::rejected : Outcome::Kind::unavailable, "no"};
    };
    start(mappings);
    mqsc(
        "DEFINE QLOCAL(Q) MAXDEPTH(77)\nDEFINE QALIAS(A) TARGET(Q)\nDEFINE TOPIC(T) TOPICSTR('t')\n"
        "DEFINE SUB(S) TOPICSTR('t/#') DEST(Q)\nSET AUTHREC PROFILE(Q) OBJTYPE(QUEUE) GROUP('staff') "
        "AUTHADD(GET)");
    bus().authority.setUser("ann", {"hash", {"staff"}});
    brokers["a"].inlet->putState("filter/s/#", "1");
    arrive("a", {{"s/x", "route 1"}, {"w/bad", "dead"}, {"w/missing", "waiting"}, {"e/x", "echoed"}});
    arrive("a", {{"s/x", "route 2"}});
    EXPECT_EQ(publish("t/x", {.body = "retained", .retain = true}), 0);
    EXPECT_EQ(put("Q", {.body = "taken", .correlationId = "gone"}), 0);
    EXPECT_EQ(put("A", {.body = "urgent", .correlationId = "id", .expiresAt = INT64_MAX / 2, .priority = 9}),
              0);
    commit(get({"", "Q", "gone"}));
    ASSERT_TRUE(runUntil([&] {
      return deadLetters().size() == 1 && brokers["old"].got.size() == 1 &&
             gateway().status().routes.at(1).note == "waiting for w/missing" &&
             gateway().status().queued == 5;
    }));
    gateway().pause("m", true);
    sync();
  }

  void expectAllThatWasFilled() {
    brokers.clear();
    start(mappings);
    EXPECT_TRUE(gateway().status().routes.at(0).paused);
    gateway().pause("m", false);
    ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 2; }));
    EXPECT_THAT(brokers["b"].got, ElementsAre(testing::Field(&FakeBroker::Got::body, "route 1"),
                                              testing::Field(&FakeBroker::Got::body, "route 2")));
    EXPECT_THAT(brokers["c"].bodies(), ElementsAre("waiting"));
    EXPECT_THAT(browse(std::string(deadLetterQueue)), ElementsAre("dead"));
    EXPECT_THAT(browse("A"), ElementsAre("urgent", "retained"));
    EXPECT_THAT(bodiesOf(bus().consumers.browse({"", "Q", "id"})), ElementsAre("urgent"));
    EXPECT_THAT(mqsc("DISPLAY QLOCAL(Q) MAXDEPTH\nDISPLAY TOPIC(T)"), HasSubstr("MAXDEPTH(77)"));
    EXPECT_TRUE(bus().authority.allows("ann", mayGet, "Q"));
    EXPECT_EQ(brokers["a"].inlet->loadState().at("filter/s/#"), "1");
    mqsc("DEFINE QLOCAL(LATE)\nDEFINE SUB(LATE) TOPICSTR('t/#') DEST(LATE)");
    EXPECT_THAT(browse("LATE"), ElementsAre("retained"));
    EXPECT_EQ(publish("t/y", {.body = "new"}), 0);
    EXPECT_EQ(depthOf("Q"), 3);
    arrive("old", {{"e/x", "echoed"}});
    EXPECT_EQ(dropped(Drop::echo), 1);
    stop();
    EXPECT_THAT(findings(), IsEmpty());
  }

  void load(const std::string& script) {
    restore({{storeFileName, ""}});
    sqlite::Connection(storeFile()).execute(script);
  }

  std::vector<std::string> findings() { return Survey(folder()).findings(); }

  fs::path salvaged() {
    crash();
    Survey survey(folder());
    return salvage(DataFolder(folder()), survey);
  }

  void expectRefusal(const std::string& cause) {
    const Files before = files();
    EXPECT_THAT([&] { start(mappings); }, ThrowsMessage<Problem>(HasSubstr(cause)));
    crash();
    EXPECT_TRUE(files() == before);
  }

  void setHealth(DiskHealth health) {
    healthOfLog = health;
    healthOfFile = health;
  }
};

std::string keptStore() { return contentsOf(sourceFolder() + "/tests/store/store_format_3.sql"); }

TEST_F(KeptStore, EveryKindOfThingSurvivesAStop) {
  fill();
  stop();
  // To keep a store of a new format, name a folder here.
  if (const char* const copy = secure_getenv("TOPICBRIDGE_KEEP_STORE")) fs::copy(folder(), copy);
  expectAllThatWasFilled();
}

TEST_F(KeptStore, TheKeptStoreOfFormat3OpensWhole) {
  load(keptStore());
  EXPECT_THAT(findings(), IsEmpty());
  expectAllThatWasFilled();
  // A release that knows only format 3 would find no messages.
  EXPECT_EQ(sqlite::Connection(storeFile()).number("PRAGMA user_version"), 4);
}

TEST_F(KeptStore, SalvageKeepsEveryKindOfThingAndTheOriginalWhenTheHeaderIsGone) {
  fill();
  stop();
  checkpoint();
  Files damaged = files();
  damaged[storeFileName].replace(0, 8192, 8192, 'x');
  restore(damaged);
  expectRefusal("not a database");
  EXPECT_TRUE(contentsOf(salvaged() / storeFileName) == damaged[storeFileName]);
  expectAllThatWasFilled();
}

TEST_F(KeptStore, AFormatNumberThatDamageHasLoweredIsSalvaged) {
  fill();
  stop();
  sqlite::Connection(storeFile()).execute("PRAGMA user_version = 2");
  expectRefusal("damaged");
  salvaged();
  expectAllThatWasFilled();
}

TEST_F(KeptStore, AFolderThatHasLostAFileNeverStartsEmpty) {
  fill();
  const Files whole = files();
  const char* const segment = "store.segment.1";
  for (const auto& [name, erased, cause] : {std::tuple{storeFileName, true, "is missing"},
                                            {storeFileName, false, "is empty"},
                                            {segment, true, "lacks its last"},
                                            {segment, false, "lacks its last"}}) {
    Files damaged = whole;
    damaged[name].clear();
    if (erased) damaged.erase(name);
    restore(damaged);
    expectRefusal(cause);
    EXPECT_THAT(findings(), Contains(HasSubstr(cause)));
    EXPECT_TRUE(files() == damaged);
    salvaged();
    start(mappings);
  }
}

TEST_F(KeptStore, ALostSegmentIsNamed) {
  fill();
  stop();
  checkpoint();
  fs::remove(folder() / "store.segment.1");
  expectRefusal("store.segment.1 is missing");
  EXPECT_THAT(findings(), Contains("queue m:a>b has lost 2 of its 2 messages"));
}

TEST_F(KeptStore, TheLogAloneIsEnoughForASalvageUntilItIsReused) {
  fill();
  Files damaged = files();
  damaged.erase(storeFileName);
  damaged.erase(walFileName);
  restore(damaged);
  salvaged();
  expectAllThatWasFilled();
}

TEST_F(KeptStore, SalvageFindsTheRowsThatTheCatalogHasLostTrackOf) {
  fill();
  stop();
  checkpoint();
  sqlite::Connection(storeFile()).execute("DELETE FROM state WHERE substr(key, 1, 4) = CAST('row/' AS BLOB)");
  expectRefusal("its rows of messages");
  salvaged();
  expectAllThatWasFilled();
}

// Later records show that the commit was once whole, even if a loss of power has taken the commit count file.
TEST_F(KeptStore, SalvageReadsTheLogPastADamagedCommit) {
  fill();
  Files damaged = files();
  std::string& segment = damaged.at("store.segment.1");
  segment.at(segment.find("positions/", segment.find("route 1"))) ^= 1;
  damaged.erase(commitCountFileName);
  restore(damaged);
  expectRefusal("lacks its last");
  EXPECT_THAT(findings(), Contains(HasSubstr("1 commit cannot be read")));
  salvaged();
  brokers.clear();
  start(mappings);
  gateway().pause("m", false);
  ASSERT_TRUE(runUntil([&] { return brokers["b"].got.size() == 2; }));
  EXPECT_THAT(browse("Q"), ElementsAre("urgent", "retained"));
}

TEST_F(KeptStore, SalvageKeepsTheMessageOfALastCommitWhoseChangesAreDamaged) {
  start(mappings);
  mqsc("DEFINE QLOCAL(Q)");
  put("Q", {.body = "taken"});
  commit(get({"", "Q"}));
  put("Q", {.body = "the last"});
  Files damaged = files();
  std::string& segment = damaged.at("store.segment.1");
  segment.at(segment.find("positions/", segment.find("the last"))) ^= 1;
  restore(damaged);
  salvaged();
  start(mappings);
  EXPECT_THAT(browse("Q"), ElementsAre("the last"));
}

TEST_F(KeptStore, SalvageReadsTheCatalogsLogPastADamagedCheckpoint) {
  brokers["b"].online = false;
  start({mappings.front()}, "max_store: 16MiB");
  arriveNumbered("a", "s/x", 3);
  // This ends the first segment and frees it, after which only the checkpoint knows of its commits.
  mqsc("DEFINE QLOCAL(Q)");
  for (int round = 0; round < 3; ++round) {
    put("Q", {.body = std::string(70'000, 'x')});
    commit(get({"", "Q"}));
  }
  gateway().database().maintain();
  Files damaged = files();
  damaged.at(walFileName).at(50) ^= 1;
  restore(damaged);
  expectRefusal("lacks its last");
  salvaged();
  brokers.clear();
  start({mappings.front()});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["b"].bodies(), numbers(3));
}

TEST_F(KeptStore, WhatIsMissingOrChangedIsRefusedAndNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"DELETE FROM batches WHERE instr(data, CAST('route 2' AS BLOB))",
       "queue m:a>b has lost 1 of its 2 messages"},
      {"DELETE FROM state WHERE key = CAST('positions/0' AS BLOB)", "queue m:a>b has lost its position"},
      {"DELETE FROM state WHERE key = CAST('mark' AS BLOB)", "identity is lost"},
      {"DELETE FROM large", "1 retained value cannot be read"},
      {"UPDATE state SET value = X'00' WHERE key = CAST('bus/user/ann' AS BLOB)",
       "\"bus/user/ann\" is damaged"}};
  for (const auto& [change, finding] : cases) {
    load(keptStore() + change);
    std::ofstream(folder() / "lock").flush();
    expectRefusal("damaged");
    EXPECT_THAT(findings(), Contains(HasSubstr(finding)));
    salvaged();
    EXPECT_THAT(findings(), IsEmpty());
    start(mappings);
    EXPECT_THAT(browse("Q"), ElementsAre("urgent", "retained")) << change;
  }
}

TEST_F(KeptStore, TheMessagesOfAQueueThatLostItsDefinitionGoToTheBus) {
  load(keptStore() + "DELETE FROM state WHERE instr(value, CAST('m:a>b' AS BLOB)) = 2");
  const Survey survey(folder());
  const auto nameless =
      std::ranges::find_if(survey.queues(), [](const auto& queue) { return !queue.second.definition; });
  ASSERT_NE(nameless, survey.queues().end());
  salvaged();
  start(mappings);
  EXPECT_THAT(browse(salvagedQueueName(nameless->first)), ElementsAre("route 1", "route 2"));
}

TEST_F(KeptStore, ADamagedRetainedValueIsNeverDelivered) {
  load(keptStore() + "UPDATE large SET value = CAST(substr(value, 1, length(value) - 1) || 'X' AS BLOB)");
  EXPECT_THAT(findings(), Contains(HasSubstr("large/retained/t/x")));
  start(mappings);
  EXPECT_THAT(
      [&] { bus().retained.visitAll(Pattern::parse("#", Syntax::mq), [](const auto&, auto) { FAIL(); }); },
      ThrowsMessage<StoreFailure>(HasSubstr("checksum")));
}

class RandomDamage : public KeptStore {
 protected:
  static constexpr size_t count = 60;

  void fillBacklog(size_t first) {
    for (size_t number = first; number < first + (count / 2); ++number) {
      sent.push_back(fmt::format("{} {}", number,
                                 std::string(number % 7 * 1500, static_cast<char>('a' + (number % 26)))));
      arrive("a", {{"s/x", sent.back()}});
    }
  }

  void harm(std::string& bytes) {
    const size_t at = random() % bytes.size();
    // Most of a page is bodies or unused, and its structure is at the front.
    const size_t inHeader = std::min(bytes.size() - 1, at - (at % 8192) + (random() % 24));
    switch (random() % 5) {
      case 0: bytes.resize(at); break;
      case 1: bytes.replace(at, 4096, std::min<size_t>(4096, bytes.size() - at), '\0'); break;
      case 2: bytes[inHeader] = static_cast<char>(random()); break;
      default:
        for (size_t flips = 1 + (random() % 6); flips > 0; --flips) {
          char& byte = bytes[random() % bytes.size()];
          byte = static_cast<char>(byte ^ (1 << (random() % 8)));
        }
    }
  }

  // How many messages the gateway delivers, or nothing if it stops for damage. Checks their bodies and order.
  std::optional<size_t> delivered() {
    brokers.clear();
    bool stopped = false;
    try {
      start({mappings.front()});
      EXPECT_TRUE(runUntil([&] { return gateway().status().routes.at(0).depth == 0; }));
    } catch (const StoreFailure& failure) {
      EXPECT_THAT(failure.fix(), HasSubstr("store salvage")) << failure.what();
      stopped = true;
    }
    crash();
    auto next = sent.begin();
    for (const FakeBroker::Got& got : brokers["b"].got) {
      next = std::find(next, sent.end(), got.body);
      EXPECT_TRUE(next != sent.end() && got.address == "s/x");
    }
    return stopped ? std::nullopt : std::optional(brokers["b"].got.size());
  }

  std::vector<std::string> sent;
  std::mt19937_64 random{static_cast<std::uint64_t>(1 + GTEST_FLAG_GET(random_seed))};
};

// --gtest_random_seed chooses other cases.
TEST_F(RandomDamage, IsNeverDeliveredNorSilentAndTheRestIsSalvaged) {
  brokers["b"].online = false;
  // The limit makes several segments and checkpoints.
  start({mappings.front()}, "max_store: 16MiB");
  fillBacklog(0);
  start({mappings.front()}, "max_store: 16MiB");
  fillBacklog(count / 2);
  gateway().database().maintain();
  const Files killed = files();
  stop();
  const Files stopped = files();
  size_t found = 0;
  size_t saved = 0;
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    SCOPED_TRACE(round);
    Files damaged = round % 2 == 0 ? stopped : killed;
    std::vector<std::string> names{storeFileName};
    for (const auto& [name, bytes] : damaged) {
      if (name.starts_with("store.") && !bytes.empty()) names.push_back(name);
    }
    harm(damaged.at(names[random() % names.size()]));
    restore(damaged);
    const Survey survey(folder());
    EXPECT_TRUE(files() == damaged);
    const auto asItIs = delivered();
    EXPECT_EQ(asItIs.value_or(count), count);
    if (survey.findings().empty()) {
      EXPECT_EQ(asItIs, count);
      continue;
    }
    size_t promised = 0;
    for (const auto& [id, queue] : survey.queues()) promised += queue.definition ? queue.sound : 0;
    restore(damaged);
    salvaged();
    EXPECT_THAT(findings(), IsEmpty());
    EXPECT_EQ(delivered(), promised);
    ++found;
    saved += promised;
  }
  std::cout << found << " damaged stores; " << saved << " of their " << found * count
            << " messages were saved\n";
  EXPECT_GT(found, 50);
  EXPECT_GT(saved, found * count / 2);
}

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
  start({mappings.front()});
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
  start({mappings.front()});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_THAT(brokers["b"].bodies(), ElementsAre("3"));
}

TEST_P(FailingDisk, DoesNotKeepTheGatewayFromStopping) {
  start({mappings.front()});
  failWith(large);
  stop();
  EXPECT_FALSE(acknowledged);
  EXPECT_THAT(findings(), IsEmpty());
}

TEST_P(FailingDisk, EndsTheLoopForASourceThatCannotWait) {
  start({mappings.front()});
  setHealth(GetParam());
  brokers["a"].inlet->accept({"s/x", large}, {});
  brokers["a"].inlet->ifCommitFails(mqtt::endBeforePahoAcknowledges);
  EXPECT_THAT([&] { awaitATry(); }, ThrowsMessage<StoreFailure>(HasSubstr("paho")));
}

TEST_P(FailingDisk, InACheckpointLosesNoCommit) {
  brokers["b"].online = false;
  start({mappings.front()}, "max_store: 16MiB");
  healthOfFile = GetParam();
  // The message is longer than a segment, so a checkpoint follows its commit.
  arrive("a", {{"s/x", large}});
  gateway().database().maintain();
  healthOfFile = DiskHealth::healthy;
  for (const char* body : {"4", "5"}) arrive("a", {{"s/x", body}});
  restore(files());
  brokers.clear();
  start({mappings.front()});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["b"].bodies(), numbers(3, 3));
}

INSTANTIATE_TEST_SUITE_P(Store, FailingDisk,
                         testing::Values(DiskHealth::full, DiskHealth::ioError, DiskHealth::syncError));

}  // namespace
}  // namespace topicbridge::test
