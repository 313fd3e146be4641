#include "adapters/amqp/listener/peer.h"

#include <fmt/format.h>

#include <random>

#include "tests/unit/support/bus_fixture.h"

namespace topicbridge::test {
namespace {

using namespace std::string_literals;

// A client whose bytes are fixed beforehand. They come in pieces, and then it hangs up.
class ScriptedClient : public Transport {
 public:
  ScriptedClient(Loop& loop, Gateway& gateway, std::deque<std::string> pieces)
      : loop_(loop), gateway_(gateway), pieces_(std::move(pieces)) {}

  void open(Opened /*done*/) override {}
  void setQuiet(bool /*quiet*/) override {}
  void readSome(std::span<char> buffer, Moved done) override {
    const size_t count = pieces_.empty() ? 0 : pieces_.front().copy(buffer.data(), buffer.size());
    if (!pieces_.empty() && pieces_.front().erase(0, count).empty()) pieces_.pop_front();
    // So that the answers to one piece are out before the next comes.
    const Task complete = completion(std::move(done), count);
    loop_.post([&gateway = gateway_, complete] { gateway.whenStored(complete); });
  }
  void writeGathered(std::span<const std::string_view> pieces, Moved done) override {
    const std::string_view bytes = pieces.front();
    loop_.post(completion(std::move(done), bytes.size()));
  }

 private:
  Task completion(Moved done, size_t count) {
    return lifetime_([done = std::move(done), count] { done(count == 0 ? closedByServer : "", count); });
  }

  Loop& loop_;
  Gateway& gateway_;
  std::deque<std::string> pieces_;
  CallbackGuard lifetime_;
};

const std::string null(1, '\x40');
std::string flag(bool value) { return {value ? '\x41' : '\x42'}; }
std::string number(size_t value) { return {'\x52', static_cast<char>(value)}; }
std::string sized(char type, const std::string& bytes) {
  return std::string{type, static_cast<char>(bytes.size())} + bytes;
}
std::string text(const std::string& value) { return sized('\xA1', value); }

std::string described(char code, const std::vector<std::string>& fields) {
  std::string items(1, static_cast<char>(fields.size()));
  for (const std::string& field : fields) items += field;
  return "\0\x53"s + code + sized('\xC0', items);
}

// Well-formed frames, mostly in an order that makes sense.
class Rambler {
 public:
  explicit Rambler(unsigned seed) : random_(seed) {}

  std::deque<std::string> pieces() {
    std::deque<std::string> all{std::string(amqp::amqpHeader) + frame(described(0x10, {text("id")})) +
                                begin()};
    for (int count = 0; count < 60; ++count) {
      if (chance(2)) all.emplace_back();
      all.back() += next();
    }
    std::erase(all, "");
    return all;
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  bool chance(size_t oneIn) { return below(oneIn) == 0; }
  std::string oneOf(const std::vector<std::string>& choices) { return choices[below(choices.size())]; }

  static std::string frame(const std::string& body) {
    std::string bytes;
    amqp::putWord(bytes, static_cast<std::uint32_t>(body.size() + 8));
    return bytes + "\2\0\0\0"s + body;
  }

  std::string begin() {
    links_.clear();
    lastDelivery_ = 0;
    return frame(described(0x11, {null, number(0), number(chance(8) ? 1 : 250), number(250)}));
  }

  std::string terminus(char code) {
    if (chance(8)) return code == 0x29 ? described(0x30, {}) : null;
    const std::string address = oneOf({text("Q"), text("Q"), text("t"), text("t"), text("#"), null});
    std::vector<std::string> fields{address, number(below(3)), null, null, flag(chance(8)), null};
    if (code == 0x28)
      fields.insert(fields.end(), {chance(4) ? sized('\xA3', "copy") : null, null, null, null});
    fields.push_back(chance(4) ? sized('\xA3', oneOf({"shared", "queue", "temporary-topic"})) : null);
    return described(code, fields);
  }

  std::string attach(size_t handle) {
    const bool receives = links_[handle] = chance(2);
    return frame(
        described(0x12, {text(fmt::format("n{}|{}", below(2), chance(30) ? 0 : handle)), number(handle),
                         flag(receives), std::string{0x50} + static_cast<char>(below(3)), null,
                         terminus(0x28), terminus(0x29), null, null, number(0)}));
  }

  std::string transaction() { return sized('\xA0', std::to_string(1 + below(2))); }

  std::string outcome() {
    const std::string plain = oneOf({described(0x24, {}), described(0x25, {}), described(0x26, {}),
                                     described(0x27, {flag(chance(2)), flag(chance(2))}), null});
    return chance(3) ? described(0x34, {transaction(), plain}) : plain;
  }

  std::string transfer(size_t handle) {
    const std::string large = "\xB1\0\0\x30\0"s + std::string(0x3000, 'x');
    const std::string value = oneOf({text("body"), large, described(0x31, {}),
                                     described(0x32, {transaction(), flag(chance(3))}), "\xFF"});
    const std::string head =
        described(0x14, {number(handle), number(lastDelivery_), sized('\xA0', "t"), number(0),
                         flag(chance(6)), flag(chance(20)), null,
                         chance(3) ? described(0x34, {transaction()}) : null, null, flag(chance(30))});
    ++lastDelivery_;
    return frame(head + "\0\x53\x77"s + value);
  }

  std::string next() {
    if (chance(100)) return frame(described(0x17, {})) + begin();
    if (chance(300)) return frame(described(0x18, {}));
    const size_t handle = below(5);
    if (!links_.contains(handle)) return attach(handle);
    if (chance(8)) {
      links_.erase(handle);
      return frame(described(0x16, {number(handle), flag(chance(2))}));
    }
    if (!links_[handle]) return transfer(handle);
    if (chance(2))
      return frame(
          described(0x15, {flag(true), number(below(4)), number(below(12)), flag(!chance(3)), outcome()}));
    return frame(described(
        0x13, {chance(2) ? null : number(below(20)), number(250), number(0), number(250), number(handle),
               chance(2) ? null : number(below(4)), number(below(20)), null, flag(chance(3))}));
  }

  std::mt19937 random_;
  std::map<size_t, bool> links_;  // Whether the client receives on it.
  size_t lastDelivery_ = 0;
};

using AmqpPeer = BusTest;

TEST_F(AmqpPeer, WhateverAClientDoesItLeavesNothingHeld) {
  mqsc("DEFINE QLOCAL(Q) MAXDEPTH(30) BOTHRESH(5)");
  amqp::ServerState server(loop(), gateway(), {});
  for (unsigned seed = 0; seed < 300; ++seed) {
    bool gone = false;
    auto client = std::make_unique<ScriptedClient>(loop(), gateway(), Rambler(seed).pieces());
    amqp::Peer peer(server, "test", std::move(client), [&] { gone = true; });
    peer.start({.user = anonymousUser});
    ASSERT_TRUE(runUntil([&] { return gone; })) << "seed " << seed;
    gateway().requestCommit();
    sync();
    ASSERT_EQ(server.connections + server.clientIds.size(), 0) << "seed " << seed;
    for (const auto& [name, queue] : bus().queues.all())
      ASSERT_TRUE(isDurableQueue(name) && !queue.inUse()) << name << ", seed " << seed;
  }
  EXPECT_GT(gateway().status().counters.delivered, 50);
}

}  // namespace
}  // namespace topicbridge::test
