#include "tests/unit/support/fake_gateway.h"

#include <numeric>
#include <utility>

#include "bridge/base/log.h"
#include "tests/unit/support/configs.h"

namespace topicbridge::test {
namespace {

class FakeSource : public Source, public RetainedSource {
 public:
  FakeSource(Loop& loop, Observer& observer, Inlet& inlet)
      : loop_(loop), observer_(observer), inlet_(inlet) {}

  void connect() override {
    if (!retired_) inlet_.putState("session", "");
    loop_.post([this] { observer_.up("the test"); });
  }
  void heldChanged() override {}
  bool resubscribe(const RouteSubscriptions& /*wanted*/) override { return true; }
  void retire() override {
    retired_ = true;
    inlet_.putState("session", std::nullopt);
  }
  [[nodiscard]] bool canReplay(const Pattern& /*pattern*/) const override { return true; }
  void replay(const std::vector<Pattern>& /*patterns*/,
              const std::function<void(const ReplayResult&)>& done) override {
    loop_.post([done] { done({}); });
  }
  void close(Task closed) override { loop_.post(closed); }

 private:
  Loop& loop_;
  Observer& observer_;
  Inlet& inlet_;
  bool retired_ = false;
};

class FakeSink : public Sink {
 public:
  FakeSink(Loop& loop, FakeBroker& broker) : loop_(loop), broker_(broker) {}

  void connect() override {
    loop_.post([this] {
      if (broker_.online) broker_.comeOnline();
    });
  }
  void publish(std::shared_ptr<const Batch> batch, Done done) override {
    std::vector<Outcome> outcomes;
    if (batch->retriesAddress) refusals_.erase(std::string(batch->messages.front().address));
    for (const Message& message : batch->messages) {
      // As on a broken connection, nothing passes a message that has failed.
      Outcome& outcome = outcomes.emplace_back();
      if (!failing_) outcome = judge(message);
      failing_ = outcome.kind == Outcome::Kind::tryAgain;
      if (outcome.kind != Outcome::Kind::confirmed) continue;
      auto& got = broker_.got.emplace_back(
          FakeBroker::Got{std::string(message.address), std::string(message.body.value_or(""))});
      for (const Property& property : message.properties)
        got.properties.emplace(property.name, property.value.value_or(""));
    }
    ++underWay_;
    broker_.unanswered.emplace_back([this, done = std::move(done), outcomes] {
      if (--underWay_ == 0) failing_ = false;
      done(outcomes);
    });
    loop_.post([this] {
      if (broker_.answers) broker_.answer();
    });
  }
  [[nodiscard]] SinkLimits limits() const override { return {.bodyCopies = broker_.bodyCopies}; }
  void close(Task closed) override { loop_.post(closed); }

 private:
  Outcome judge(const Message& message) {
    const std::string address(message.address);
    if (const auto known = refusals_.find(address); known != refusals_.end()) return known->second;
    Outcome outcome = broker_.judge ? broker_.judge(message) : Outcome{Outcome::Kind::confirmed};
    if (outcome.kind == Outcome::Kind::unavailable) refusals_[address] = outcome;
    return outcome;
  }

  Loop& loop_;
  FakeBroker& broker_;
  std::map<std::string, Outcome> refusals_;
  size_t underWay_ = 0;
  bool failing_ = false;
};

}  // namespace

std::vector<std::string> FakeBroker::bodies() const {
  std::vector<std::string> bodies;
  bodies.reserve(got.size());
  for (const Got& one : got) bodies.push_back(one.body.substr(0, one.body.find(' ')));
  return bodies;
}

void FakeBroker::comeOnline() {
  online = true;
  sinkObserver->up("the test");
}

void FakeBroker::answer() {
  for (const Task& task : std::exchange(unanswered, {})) task();
}

void GatewayTest::crash() {
  for (auto& [name, broker] : brokers) broker.unanswered.clear();
  gateway_.reset();
  data_.reset();
  loop_.reset();
}

void GatewayTest::start(const std::vector<std::string>& mappings, const std::string& more) {
  crash();
  log::configure("test", "error", false);
  loop_ = makeLoop();
  data_ = std::make_unique<DataFolder>(folder_.path());
  gateway_ =
      std::make_unique<Gateway>(*loop_, *data_, configWith(mappings, more), [this](const LinkConfig& link) {
        FakeBroker& broker = brokers[link.name];
        return Adapter{[&broker](const LinkContext& context, const RouteSubscriptions& /*wanted*/,
                                 Observer& observer, Inlet& inlet) {
                         broker.inlet = &inlet;
                         return std::make_unique<FakeSource>(context.loop, observer, inlet);
                       },
                       [&broker](const LinkContext& context, Observer& observer) {
                         broker.sinkObserver = &observer;
                         return std::make_unique<FakeSink>(context.loop, broker);
                       }};
      });
  bool started = false;
  gateway_->whenStored([&] { loop_->post([&] { started = true; }); });
  ASSERT_TRUE(runUntil([&] { return started; }));
}

void GatewayTest::stop() {
  bool stopped = false;
  gateway_->stop([&] { stopped = true; });
  ASSERT_TRUE(runUntil([&] { return stopped; }));
  crash();
}

bool GatewayTest::runUntil(const std::function<bool()>& condition) {
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(60);
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    loop_->runOne(std::chrono::milliseconds(10));
  }
  return true;
}

void GatewayTest::arrive(const std::string& link, const std::vector<Message>& messages) {
  Inlet& inlet = *brokers.at(link).inlet;
  for (const Message& message : messages) inlet.accept(message, {});
  bool safe = false;
  inlet.whenSafe([&] { safe = true; });
  ASSERT_TRUE(runUntil([&] { return safe; }));
}

void GatewayTest::arriveNumbered(const std::string& link, const std::string& address, size_t count,
                                 size_t padding) {
  Arena arena;
  std::vector<Message> messages;
  messages.reserve(count);
  for (size_t number = 0; number < count; ++number) {
    messages.push_back({address, arena.keep(std::to_string(number) + std::string(padding, ' '))});
  }
  arrive(link, messages);
}

void GatewayTest::echo(const std::string& link, const FakeBroker::Got& got) {
  Message message{got.address, got.body};
  for (const auto& [name, value] : got.properties) message.properties.push_back({name, value});
  arrive(link, {message});
}

std::vector<Item> GatewayTest::deadLetters() {
  std::vector<Item> letters;
  for (const auto& found :
       gateway_->bus().consumers.browse({"", std::string(deadLetterQueue), {}, Consumers::maxBatch}))
    letters.push_back(found.item);
  return letters;
}

std::string GatewayTest::retryDeadLetters() {
  std::string refusal;
  DeadLetterBrowser& browser = gateway_->deadLetters();
  for (auto walk = browser.begin({}); !walk.done && refusal.empty();)
    browser.step(walk, [&](const auto& letter) { return (refusal = browser.retry(letter)).empty(); });
  return refusal;
}

void GatewayTest::TearDown() {
  if (!gateway_) return;
  const Status status = gateway_->status();
  const Counters& counters = status.counters;
  EXPECT_EQ(counters.recovered + counters.received + counters.extraCopies,
            std::accumulate(counters.dropped.begin(), counters.dropped.end(),
                            counters.delivered + status.queued + counters.deadLettered));
}

}  // namespace topicbridge::test
