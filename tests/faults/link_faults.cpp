#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tests/faults/faults.h"

namespace topicbridge::faults {
namespace {

using namespace std::chrono_literals;
using Mode = Proxy::Mode;

constexpr auto poisonPromise = 30s;
constexpr Number burstSize = 5000;
// A few of these fit in the queue of a stock Mosquitto.
constexpr Number slice = 250;

bool awaitHit(Strike& strike) {
  return strike.rig.within(20s, [&] { return strike.link().proxy->hits() > 0; });
}

bool cut(Strike& strike) {
  strike.midBurst();
  strike.link().proxy->set(Mode::refuse);
  return strike.link().proxy->hits() > 0;
}

bool resetLink(Strike& strike) {
  const bool hit = cut(strike);
  strike.link().proxy->heal();
  return hit;
}

bool refuseLink(Strike& strike) {
  const bool hit = cut(strike);
  strike.last(500, 3000);
  strike.link().proxy->heal();
  return hit;
}

bool spoil(Strike& strike, Mode mode, size_t least, size_t most) {
  strike.link().proxy->set(mode);
  strike.midBurst();
  const bool hit = awaitHit(strike);
  strike.last(least, most);
  strike.link().proxy->heal();
  return hit;
}

// The gateway must find out by itself.
bool swallowTraffic(Strike& strike) {
  strike.midBurst();
  strike.link().proxy->set(Mode::swallow);
  const bool hit = awaitHit(strike);
  strike.rig.awaitProgress();
  strike.link().proxy->heal();
  return hit;
}

bool loseAnswers(Strike& strike) { return spoil(strike, Mode::loseAnswers, 50, 1000); }
bool readSlowly(Strike& strike) { return spoil(strike, Mode::slow, 500, 2500); }
bool tearPacket(Strike& strike) {
  return spoil(strike, strike.dice.oneIn(2) ? Mode::tearUp : Mode::tearDown, 50, 50);
}
// Sometimes for longer than the gateway takes to call a link stalled.
bool neverAcknowledge(Strike& strike) {
  return strike.dice.oneIn(4) ? spoil(strike, Mode::ignore, 11'000, 12'000)
                              : spoil(strike, Mode::ignore, 300, 2000);
}

// The proxy tells if the gateway goes on with such a server, or tries without TLS.
bool showBadCertificate(Strike& strike) {
  using enum Certificate;
  constexpr std::array certificates{untrusted, expired, otherHost, none};
  Proxy& proxy = *strike.link().proxy;
  strike.midBurst();
  proxy.present(certificates.at(strike.dice.below(certificates.size())));
  const bool hit = awaitHit(strike);
  strike.last(300, 1000);
  proxy.present(good);
  return hit;
}

// Artemis lets a consumer go on that it has once admitted, so the connection is reset as well.
bool revokeLogin(Strike& strike) {
  const Link& link = strike.link();
  strike.midBurst();
  link.station.site->revoke(link.door, true);
  strike.last(500, 1000);
  if (link.kind() == Kind::artemis || link.kind() == Kind::core) resetLink(strike);
  const bool felt = strike.rig.within(20s, [&] {
    const std::string status = link.gateway.describeLink(link.name);
    return std::ranges::any_of(std::array{"authori", "password"},
                               [&](const char* word) { return status.find(word) != std::string::npos; });
  });
  link.station.site->revoke(link.door, false);
  return felt;
}

bool restartBroker(Strike& strike) {
  Station& station = strike.link().station;
  station.reader = {};
  strike.midBurst();
  station.site->server()->stop();
  strike.last(0, 1000);
  station.site->server()->start();
  station.startReader();
  return true;
}

// The reader can have a message before the gateway has its confirmation. Until then, the gateway is right to
// send it again to a broker that has forgotten it.
void awaitConfirmations(Strike& strike) {
  const Link& link = strike.link();
  const auto [finished, queued] = link.gateway.finishedAndQueued(link.name);
  strike.rig.await("the confirmation of what has arrived", [&link, due = finished + queued] {
    const auto [finishedNow, queuedNow] = link.gateway.finishedAndQueued(link.name);
    return finishedNow >= due || queuedNow == 0;
  });
}

// Cuts the link under traffic, and has `lose` destroy what the broker holds and say what that was.
// `restore` then makes the broker usable again, at its own moment.
bool loseState(Strike& strike, const std::function<std::vector<Number>()>& lose,
               const std::function<void()>& restore) {
  const Link& link = strike.link();
  Station& station = link.station;
  if (link.side == Side::target) awaitConfirmations(strike);
  const bool hit = cut(strike);
  strike.last(50, 300);
  station.feeder = {};
  station.reader = {};
  link.ledger.excuse(link.side, lose());
  if (link.side == Side::target) link.ledger.allowRepeats(strike.rig.settled(link.ledger));
  // Else its word that it is subscribed could be from before.
  if (link.side == Side::source && link.kind() != Kind::kafka)
    strike.rig.await("the loss of readiness", [&] { return !link.gateway.ready(); });
  restore();
  station.startReader();
  link.proxy->heal();
  if (link.side == Side::target) return hit;

  // What is published before the gateway has subscribed again is for nobody. And a Kafka topic must not grow
  // past the old position unseen.
  strike.rig.await("readiness", [&] { return link.gateway.ready(); });
  const Number first = link.ledger.issued();
  link.ledger.ration(topics * partitions);
  station.startFeeder();
  strike.rig.await("a message from the emptied source", [&] { return link.ledger.hasReached(first); });
  link.ledger.ration(std::nullopt);
  return hit;
}

bool wipeBroker(Strike& strike) {
  const Link& link = strike.link();
  Site& site = *link.station.site;
  return loseState(
      strike, [&] { return site.stopAndList(link.side, link.door); },
      [&] {
        site.server()->wipe();
        site.server()->start();
        site.furnish();
      });
}

// The gateway is let in while the topics are missing, so the reader starts from the new ones' beginning.
bool deleteTopics(Strike& strike) {
  const Link& link = strike.link();
  KafkaSite& site = link.kafka();
  return loseState(
      strike, [&] { return site.held(link.side, link.door, site.topics().ends()); },
      [&] {
        site.topics().remove();
        link.proxy->heal();
        strike.last(500, 3000);
        site.furnish();
      });
}

// It counts if the gateway says that it has missed records.
bool deleteRecords(Strike& strike) {
  const Link& link = strike.link();
  const KafkaSite& site = link.kafka();
  const size_t before = link.gateway.logSize();
  cut(strike);
  strike.last(300, 800);
  const KafkaTopics::Offsets ends = site.topics().ends();
  link.ledger.excuse(Side::source, site.held(Side::source, link.door, ends));
  site.topics().deleteRecords(ends);
  link.proxy->heal();
  strike.rig.awaitProgress();
  return link.gateway.logFrom(before).find("before they were read") != std::string::npos;
}

bool rebalanceGroup(Strike& strike) {
  bool joined = false;
  strike.midBurst();
  strike.link().kafka().topics().intrude(strike.link().door.user, [&] {
    joined = true;
    strike.midBurst();
    strike.last(200, 1000);
  });
  return joined;
}

// That no other message is dead-lettered with it is for the ledger to say.
bool poison(Strike& strike, Ledger& ledger, size_t bytes, bool hangsUp) {
  strike.midBurst();
  const Number number = ledger.poisonNext(bytes, hangsUp);
  const Clock::time_point sent = Clock::now();
  // Nothing may overtake it.
  strike.rig.await("a message behind the poison", [&] { return ledger.hasReached(number); });
  strike.rig.await("the poison's dead letter", [&] {
    strike.rig.readDeadLetters();
    return ledger.isDeadLetter(number);
  });
  const auto took = std::chrono::ceil<std::chrono::seconds>(Clock::now() - sent);
  if (strike.timed && took > poisonPromise)
    throw Broken(fmt::format("a poison message blocked its link for {} s", took.count()));
  return true;
}

bool sendRefused(Strike& strike) {
  return poison(strike, strike.link().ledger, strike.link().station.site->refusedBytes(), false);
}

bool sendFatal(Strike& strike) {
  if (strike.link().station.site->hangsUpToRefuse()) return sendRefused(strike);
  return poison(strike, strike.link().ledger, 100, true);
}

// Has the feeders send that many each, no faster than the gateway reads them. No other flow may be moving.
void buildBacklog(Strike& strike, const std::vector<Ledger*>& ledgers, Number count) {
  std::int64_t due = strike.gateway.counter("received");
  for (Number sent = 0; sent < count; sent += slice) {
    for (Ledger* ledger : ledgers) ledger->release(slice);
    due += static_cast<std::int64_t>(slice * ledgers.size());
    strike.rig.await("the reading of a backlog", [&] { return strike.gateway.counter("received") >= due; });
  }
}

void sendBurst(Strike& strike, Ledger& ledger) {
  ledger.release(burstSize);
  strike.rig.await("the end of a burst", [&] { return !ledger.isReleasing(); });
}

// On MQTT 3.1.1 the broker has room for a tenth of a second of it, which takes an idle core to keep up with.
bool burst(Strike& strike) {
  Ledger& ledger = *strike.link().station.outgoing;
  if (strike.timed || strike.link().kind() == Kind::stock) {
    sendBurst(strike, ledger);
    return true;
  }
  for (Number sent = 0; sent < burstSize; sent += slice) {
    const Number first = ledger.issued();
    ledger.release(slice);
    strike.rig.await("a part of a burst", [&] { return !ledger.isReleasing() && ledger.hasReached(first); });
  }
  return true;
}

// The target confirms nothing, so the queue fills and the source is held.
bool burstWhileHeld(Strike& strike) {
  const Link& source = strike.rig.links().front();
  strike.link().proxy->set(Mode::loseAnswers);
  sendBurst(strike, source.ledger);
  const bool held = strike.rig.within(
      20s, [&] { return strike.gateway.describeLink(source.name).find("held") != std::string::npos; });
  strike.last(500, 1000);
  strike.link().proxy->heal();
  return held;
}

Number backlogSize(const Strike& strike) { return strike.timed ? 20'000 : 4000; }

// The broker's own applications go on publishing as it takes the backlog, whose echoes must not crowd them
// out.
bool backlog(Strike& strike) {
  const bool hit = cut(strike);
  buildBacklog(strike, {strike.link().station.incoming}, backlogSize(strike));
  strike.link().proxy->heal();
  return hit;
}

bool twoWayBacklog(Strike& strike) {
  const Station& station = strike.link().station;
  strike.gateway.order("pause", station.site->plan().root);
  buildBacklog(strike, {station.outgoing, station.incoming}, backlogSize(strike) / 2);
  strike.gateway.order("resume", station.site->plan().root);
  return true;
}

bool anyLink(const Link& /*link*/) { return true; }
bool sends(const Link& link) { return link.writes(); }
bool hasTls(const Link& link) { return link.proxy->hasTls(); }
bool canRevoke(const Link& link) { return link.kind() != Kind::peer && link.kind() != Kind::liberty; }
bool canRestart(const Link& link) { return link.station.site->server() != nullptr; }
// Then all that the broker holds is for one subscriber.
bool isSimple(const Link& link) { return !link.path.twoWay && link.path.stops.size() == 2; }
bool canWipe(const Link& link) { return canRestart(link) && isSimple(link) && !isJms(link.kind()); }
bool readsKafka(const Link& link) { return link.kind() == Kind::kafka && link.reads(); }
bool isSimpleKafka(const Link& link) { return link.kind() == Kind::kafka && isSimple(link); }
bool isSimpleKafkaSource(const Link& link) { return isSimpleKafka(link) && link.reads(); }
bool isLastHop(const Link& link) { return link.side == Side::target && link.station.site->plan().strict; }
// Liberty has no limit on size.
bool refusesOpenly(const Link& link) {
  return isLastHop(link) && link.kind() != Kind::liberty && !link.station.site->hangsUpToRefuse();
}
bool readsStock(const Link& link) { return isStock(link.kind()) && link.reads(); }
bool isShallowTarget(const Link& link) { return link.path.shallow && link.writes(); }
bool isTwoWayStock(const Link& link) { return isStock(link.kind()) && link.path.twoWay; }
bool startsTwoWayStock(const Link& link) { return isTwoWayStock(link) && link.side == Side::source; }

constexpr std::array faultsOfLinks{Fault{"reset", 2, resetLink, anyLink},
                                   Fault{"outage", 1, refuseLink, anyLink},
                                   Fault{"swallow", 1, swallowTraffic, anyLink},
                                   Fault{"lost-answers", 1, loseAnswers, anyLink},
                                   Fault{"slow-reader", 1, readSlowly, anyLink},
                                   Fault{"half-packet", 1, tearPacket, anyLink},
                                   Fault{"never-acknowledges", 1, neverAcknowledge, sends},
                                   Fault{"bad-certificate", 1, showBadCertificate, hasTls},
                                   Fault{"revoked-login", 1, revokeLogin, canRevoke},
                                   Fault{"broker-restart", 2, restartBroker, canRestart},
                                   Fault{"broker-wipe", 2, wipeBroker, canWipe},
                                   Fault{"rebalance", 1, rebalanceGroup, readsKafka},
                                   Fault{"topic-deleted", 1, deleteTopics, isSimpleKafka},
                                   Fault{"offsets-gone", 1, deleteRecords, isSimpleKafkaSource},
                                   Fault{"poison-refused", 1, sendRefused, refusesOpenly},
                                   Fault{"poison-hang-up", 1, sendFatal, isLastHop},
                                   Fault{"burst", 2, burst, readsStock},
                                   Fault{"held-burst", 2, burstWhileHeld, isShallowTarget},
                                   Fault{"backlog", 2, backlog, isTwoWayStock},
                                   Fault{"two-way-backlog", 1, twoWayBacklog, startsTwoWayStock}};

}  // namespace

std::span<const Fault> linkFaults() { return faultsOfLinks; }

}  // namespace topicbridge::faults
