#pragma once

#include <fmt/format.h>

#include <atomic>
#include <fstream>

#include "bridge/store/salvage.h"
#include "tests/store/faulty_disk.h"
#include "tests/store/open_store.h"
#include "tests/support/paths.h"
#include "tests/support/sample.h"
#include "tests/unit/support/bus_fixture.h"

namespace topicbridge::test {

namespace fs = std::filesystem;
using testing::Contains;
using testing::ThrowsMessage;

inline const std::vector<std::string> keptMappings{
    "name: m, from: a, to: b, topic: s/#", "name: w, from: a, to: c, topic: w/#",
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
    start(keptMappings);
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
    start(keptMappings);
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
    EXPECT_THAT([&] { start(keptMappings); }, ThrowsMessage<Problem>(HasSubstr(cause)));
    crash();
    EXPECT_TRUE(files() == before);
  }

  void setHealth(DiskHealth health) {
    healthOfLog = health;
    healthOfFile = health;
  }
};

std::string keptStore() { return contentsOf(sourceFolder() + "/tests/store/store_format_3.sql"); }

}  // namespace topicbridge::test
