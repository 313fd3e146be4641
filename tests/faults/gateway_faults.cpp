#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>

#include "tests/faults/faults.h"

namespace topicbridge::faults {
namespace {

using namespace std::chrono_literals;

void setProxies(Strike& strike, const std::function<bool(const Link&)>& which, Proxy::Mode mode) {
  for (const Link& link : strike.rig.links()) {
    if (&link.gateway == &strike.gateway && which(link)) link.proxy->set(mode);
  }
}

bool isTarget(const Link& link) { return link.side == Side::target; }
bool isAnyLink(const Link& /*link*/) { return true; }
bool isPahoSource(const Link& link) {
  return link.reads() && (link.kind() == Kind::paho || link.kind() == Kind::paho311);
}

bool crash(Strike& strike) {
  strike.midBurst();
  strike.gateway.kill();
  strike.last(0, 300);
  strike.gateway.launch();
  return true;
}

// A slow disk has more that is not yet synced.
bool losePower(Strike& strike) {
  if (!strike.dice.oneIn(4)) strike.gateway.setDisk("slow");
  strike.midBurst();
  strike.last(0, 60);
  strike.gateway.kill();
  strike.gateway.setDisk("");
  strike.gateway.launch();
  return true;
}

// How long a start takes depends on the machine, so it is killed later and later, until one has got through.
bool killInStart(Strike& strike) {
  strike.midBurst();
  bool caught = false;
  for (size_t delay = 10 + strike.dice.below(10);; delay += delay / 2) {
    strike.gateway.kill();
    caught = caught || !strike.gateway.hasStarted();
    const bool isOver = caught && strike.gateway.hasStarted();
    strike.gateway.spawn();
    if (isOver || delay > 1000) break;
    strike.last(delay, delay);
  }
  strike.gateway.awaitStart();
  return caught;
}

bool killInReload(Strike& strike) {
  const size_t before = strike.gateway.logSize();
  strike.gateway.editConfig();
  strike.midBurst();
  strike.gateway.signal(SIGHUP);
  // Its links then close, connect again and subscribe.
  strike.rig.await("the reload",
                   [&] { return strike.gateway.logFrom(before).find("is reloaded") != std::string::npos; });
  strike.last(0, 10);
  strike.gateway.kill();
  strike.gateway.launch();
  return true;
}

// Slow links make the drain last.
bool killInDrain(Strike& strike) {
  const size_t before = strike.gateway.logSize();
  setProxies(strike, isAnyLink, Proxy::Mode::slow);
  strike.midBurst();
  strike.last(50, 150);
  strike.gateway.signal(SIGTERM);
  test::eventually([&] { return strike.gateway.logFrom(before).find("stopping") != std::string::npos; },
                   stepTimeout);
  strike.last(0, 20);
  strike.gateway.signal(SIGKILL);
  const int status = strike.gateway.awaitExit();
  if (status != 0 && status != 128 + SIGKILL)
    throw Broken(fmt::format("the gateway answered SIGTERM with status {}", status));
  setProxies(strike, isAnyLink, Proxy::Mode::pass);
  strike.gateway.launch();
  return status != 0;
}

// It is killed with a backlog, and again once it has begun to deliver that.
bool killInRecovery(Strike& strike) {
  setProxies(strike, isTarget, Proxy::Mode::refuse);
  strike.midBurst();
  strike.last(300, 1000);
  strike.gateway.kill();
  setProxies(strike, isTarget, Proxy::Mode::slow);
  strike.gateway.launch();
  // A JMS link's agent takes seconds to start.
  strike.rig.within(strike.rig.spec().hasJms() ? 60s : 5s,
                    [&] { return strike.gateway.counter("delivered") > 0; });
  strike.gateway.kill();
  setProxies(strike, isTarget, Proxy::Mode::pass);
  strike.gateway.launch();
  return true;
}

bool stopCleanly(Strike& strike) {
  strike.midBurst();
  strike.gateway.stop();
  strike.gateway.launch();
  return true;
}

bool reloadLive(Strike& strike) {
  strike.gateway.editConfig();
  strike.midBurst();
  strike.gateway.reload();
  return true;
}

// It counts once the gateway has said why it takes no more. Only Paho's callback may end the process, or a
// failed sync of a partial checkpoint.
bool failDisk(Strike& strike, const char* health, const char* complaint) {
  Gateway& gateway = strike.gateway;
  const bool longLived = strike.rig.spec().longLived;
  const bool mayExit = !longLived && std::ranges::any_of(strike.rig.links(), [&](const Link& link) {
    return &link.gateway == &gateway && isPahoSource(link);
  });
  const bool losesPower = strike.dice.oneIn(3) && !longLived;
  if (longLived) {
    const size_t uncut = gateway.logSize();
    setProxies(strike, isPahoSource, Proxy::Mode::refuse);
    for (const Link& link : strike.rig.links()) {
      if (!isPahoSource(link)) continue;
      // The status would not do: it says "down" once the sending connection has gone.
      const std::string loss = "link \"" + link.name + "\" (receiving) is down";
      strike.rig.await("the loss of Paho's connection",
                       [&] { return gateway.logFrom(uncut).find(loss) != std::string::npos; });
    }
  }
  const size_t before = gateway.logSize();
  const auto said = [&](const char* words) {
    return gateway.logFrom(before).find(words) != std::string::npos;
  };
  gateway.setDisk(health);
  // A full disk is felt only once a file has to grow.
  const bool felt = test::eventually(
      [&] {
        strike.rig.surge();
        return gateway.hasExited() || said(complaint);
      },
      5s);
  strike.last(200, 1500);
  const auto endsWithCause = [&] {
    if (!gateway.hasExited()) return false;
    if (longLived || !mayExit) gateway.requireAlive();
    if (gateway.awaitExit() != 1) throw Broken("a disk error made the gateway crash");
    if (!said(complaint)) throw Broken("the gateway exited on a disk error without saying why");
    return true;
  };
  bool ended = endsWithCause();
  // With Paho it may be on its way out.
  if (!ended && (losesPower || mayExit)) {
    gateway.signal(SIGKILL);
    gateway.awaitExit();
    ended = true;
  }
  gateway.setDisk("");
  if (!ended && felt) {
    if (!test::eventually([&] { return said("can be written again") || gateway.hasExited(); }))
      throw Broken("the gateway did not carry on once its disk was well");
    ended = endsWithCause();
  }
  if (ended) gateway.launch();
  setProxies(strike, isPahoSource, Proxy::Mode::pass);
  return felt;
}

// A store that has run for long reuses its files, which fails only on a file system that copies on write.
bool fillDisk(Strike& strike) {
  return failDisk(strike, strike.rig.spec().longLived ? "cowfull" : "full", "Fix: free some space");
}
bool breakDisk(Strike& strike) {
  const bool failsWrites = strike.dice.oneIn(2);
  return failDisk(strike, failsWrites ? "ioerr" : "syncerr", "Fix: check the disk");
}

// A wrong bit in the checksum of the write-ahead log's first frame hides every checkpoint in it from SQLite,
// and one in the first byte of store.db hides the rest. No byte of a message is gone, so the ledger must find
// all of them after the salvage.
bool damageStore(Strike& strike) {
  Gateway& gateway = strike.gateway;
  setProxies(strike, isTarget, Proxy::Mode::refuse);
  strike.midBurst();
  strike.last(100, 500);
  gateway.kill();
  setProxies(strike, isTarget, Proxy::Mode::pass);
  for (const auto& [name, at] : {std::pair{"store.db-wal", 50}, {"store.db", 0}}) {
    std::fstream file(gateway.folder().path() / "data" / name);
    if (const int byte = file.seekg(at).peek(); byte != EOF) file.seekp(at).put(static_cast<char>(byte ^ 1));
  }
  const bool found = gateway.command({"store", "verify"}).status == 1;
  if (found) {
    gateway.spawn();
    if (gateway.awaitExit() != 1) throw Broken("the gateway did not refuse a damaged store");
    if (const test::Result result = gateway.command({"store", "salvage"}); result.status != 0)
      throw Broken("the salvage failed: " + result.err);
  }
  gateway.launch();
  return found;
}

bool jumpClock(Strike& strike) {
  constexpr std::array<std::int64_t, 3> seconds{600, 3 * 3600, 400 * 86'400};
  const auto jumpTo = [&](std::int64_t ahead) {
    strike.gateway.setClock(ahead);
    return strike.rig.within(stepTimeout,
                             [&] { return std::abs(strike.gateway.secondsAhead() - ahead) < 120; });
  };
  const std::int64_t ahead = seconds.at(strike.dice.below(seconds.size()));
  const bool jumped = jumpTo(strike.dice.oneIn(2) ? ahead : -ahead);
  strike.midBurst();
  strike.last(500, 1500);
  return jumpTo(0) && jumped;
}

constexpr Preloads faultyDisk{.faultyDisk = true};

constexpr std::array faultsOfGateways{
    Fault{"sigkill", 2, crash, nullptr, true, Preloads{}},
    Fault{"kill-in-start", 1, killInStart, nullptr, true},
    Fault{"kill-in-reload", 1, killInReload, nullptr, true},
    Fault{"kill-in-drain", 1, killInDrain, nullptr, true},
    Fault{"kill-in-recovery", 1, killInRecovery, nullptr, true},
    Fault{"power-loss", 2, losePower, nullptr, true, faultyDisk},
    Fault{"stop", 1, stopCleanly, nullptr, true},
    Fault{"reload", 1, reloadLive},
    Fault{"disk-full", 1, fillDisk, nullptr, false, faultyDisk},
    Fault{"disk-error", 1, breakDisk, nullptr, false, faultyDisk},
    Fault{"damaged-store", 1, damageStore, nullptr, true, Preloads{}},
    Fault{"clock-jump", 1, jumpClock, nullptr, false, Preloads{.fakeClock = true}}};

}  // namespace

std::span<const Fault> gatewayFaults() { return faultsOfGateways; }

}  // namespace topicbridge::faults
