#include <iostream>
#include <random>

#include "tests/store/kept_store.h"

namespace topicbridge::test {
namespace {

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
    start(keptMappings);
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
  start(keptMappings);
  gateway().pause("m", false);
  ASSERT_TRUE(runUntil([&] { return brokers["b"].got.size() == 2; }));
  EXPECT_THAT(browse("Q"), ElementsAre("urgent", "retained"));
}

TEST_F(KeptStore, SalvageKeepsTheMessageOfALastCommitWhoseChangesAreDamaged) {
  start(keptMappings);
  mqsc("DEFINE QLOCAL(Q)");
  put("Q", {.body = "taken"});
  commit(get({"", "Q"}));
  put("Q", {.body = "the last"});
  Files damaged = files();
  std::string& segment = damaged.at("store.segment.1");
  segment.at(segment.find("positions/", segment.find("the last"))) ^= 1;
  restore(damaged);
  salvaged();
  start(keptMappings);
  EXPECT_THAT(browse("Q"), ElementsAre("the last"));
}

TEST_F(KeptStore, SalvageReadsTheCatalogsLogPastADamagedCheckpoint) {
  brokers["b"].online = false;
  start({keptMappings.front()}, "max_store: 16MiB");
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
  start({keptMappings.front()});
  ASSERT_TRUE(runUntil([&] { return gateway().status().queued == 0; }));
  EXPECT_EQ(brokers["b"].bodies(), numbers(3));
}

TEST_F(KeptStore, WhatIsMissingOrChangedIsRefusedAndNamed) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"DELETE FROM batches WHERE instr(data, CAST('route 2' AS BLOB))",
       "queue m:a>b has lost 1 of its 2 messages"},
      {"DELETE FROM state WHERE key = CAST('positions/0' AS BLOB)", "queue m:a>b has lost its position"},
      {"DELETE FROM state WHERE key = CAST('mark' AS BLOB)", "identity is lost"},
      {"DELETE FROM large", "cannot be read (these hold retained messages"},
      {"UPDATE state SET value = X'00' WHERE key = CAST('bus/user/ann' AS BLOB)",
       "\"bus/user/ann\" is damaged"}};
  for (const auto& [change, finding] : cases) {
    load(keptStore() + change);
    std::ofstream(folder() / "lock").flush();
    expectRefusal("damaged");
    EXPECT_THAT(findings(), Contains(HasSubstr(finding)));
    salvaged();
    EXPECT_THAT(findings(), IsEmpty());
    start(keptMappings);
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
  start(keptMappings);
  EXPECT_THAT(browse(salvagedQueueName(nameless->first)), ElementsAre("route 1", "route 2"));
}

TEST_F(KeptStore, ADamagedRetainedValueIsNeverDelivered) {
  load(keptStore() + "UPDATE large SET value = CAST(substr(value, 1, length(value) - 1) || 'X' AS BLOB)");
  EXPECT_THAT(findings(), Contains(HasSubstr("large/retained/t/x")));
  start(keptMappings);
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
      start({keptMappings.front()});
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
  start({keptMappings.front()}, "max_store: 16MiB");
  fillBacklog(0);
  start({keptMappings.front()}, "max_store: 16MiB");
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

}  // namespace
}  // namespace topicbridge::test
