#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <deque>

#include "bridge/base/hash.h"
#include "bridge/routing/routing_table.h"
#include "cli/adapters.h"
#include "cli/commands/commands.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto brokerTimeout = 30s;
constexpr auto deliveryTimeout = 10s;

// What a source or a sink has reported of its connection.
struct ConnectionObserver : Observer {
  void up(const std::string& where) override { at = where; }
  void down(const std::string& cause) override { failure = cause; }
  void notice(const std::string& /*subject*/, std::optional<Notice> notice) override {
    if (notice && notice->weight == Notice::Weight::unready) failure = notice->text;
  }

  std::string at;
  std::string failure;
};

const Message sample{
    .properties = {{"colour", "red"}, {"count", "5", ValueType::int32}, {"not-a-jms-name", "x"}},
    .correlationId = "probe",
    .replyTo = "topicbridge/probe/reply",
    .priority = 6};

// Stands in for the gateway's intake, and keeps the source's state in memory.
class ProbeInlet : public Inlet {
 public:
  ProbeInlet(Loop& loop, std::string ownPrefix) : loop_(loop), ownPrefix_(std::move(ownPrefix)) {}

  void accept(const Message& message, Provenance provenance) override {
    if (provenance.kind != Provenance::Kind::live) return;
    const std::string body(message.body.value_or(""));
    sawForeignMessage = sawForeignMessage || !body.starts_with(ownPrefix_);
    std::vector<std::string>& lost = lostFrom[body.substr(0, 100)];
    lost.clear();
    for (const Property& property : sample.properties) {
      if (std::ranges::count(message.properties, property) == 0) lost.emplace_back(property.name);
    }
    if (message.correlationId != sample.correlationId) lost.emplace_back("the correlation id");
    if (message.replyTo != sample.replyTo) lost.emplace_back("the reply-to");
    if (message.priority != sample.priority) lost.emplace_back("the priority");
  }
  void acceptUnreadable(const Message& /*message*/, const std::string& /*reason*/) override {
    sawForeignMessage = true;
  }
  void dropTooLarge(std::string_view /*address*/, size_t /*bytes*/) override { sawForeignMessage = true; }
  [[nodiscard]] bool held() const override { return sawForeignMessage && protects; }
  // Never acknowledging is what leaves another application's message in its queue.
  void whenStored(Task stored) override {
    if (!held()) loop_.post(std::move(stored));
  }
  void putState(const std::string& key, std::optional<std::string> value) override {
    state.erase(key);
    if (value) state[key] = *value;
  }
  std::map<std::string, std::string> loadState() override { return state; }

  std::map<std::string, std::string> state;
  std::map<std::string, std::vector<std::string>> lostFrom;  // Keyed by the body of each message received.
  bool protects = false;
  bool sawForeignMessage = false;

 private:
  Loop& loop_;
  std::string ownPrefix_;
};

struct Finding {
  std::string check;
  std::string result;  // yes, no, or skipped.
  std::string detail;
};

// Drives a link's own source and sink, under a client id of their own, so that it can run beside a gateway.
class Probe {
 public:
  Probe(const Config& config, size_t link, const Arguments& arguments)
      : gateway_(config.gateway),
        adapter_(adapterOf(config.links[link])),
        topic_(fmt::format("{}/{}", arguments.name.empty() ? "topicbridge/probe" : arguments.name,
                           mark_.substr(0, 8))),
        fixedAddress_(arguments.address),
        reading_(configFor(config.links[link], true)),
        notReading_(configFor(config.links[link], false)),
        inlet_(loop_, mark_) {
    const Capabilities& capabilities = reading_.links.front().capabilities;
    if (!fixedAddress_.empty() && !capabilities.addresses)
      throw Problem(capabilities.protocol + " has no fixed addresses", "use --topic instead");
    address_ = fixedAddress_.empty() ? capabilities.naming.spell(topic_) : fixedAddress_;
    inlet_.protects = atQueue_ = !fixedAddress_.empty() && capabilities.queues;
    loop_.onSignal([this](int /*signal*/) { interrupted_ = true; });
  }

  std::vector<Finding> run() {
    sink_ = adapter_.makeSink(contextOf(reading_), sending_);
    sink_->connect();
    if (record("login", outcomeOf(sending_), sending_.at) &&
        record("publish", isInUse() ? foreignMessagesText() : publish("first"), "on " + address_))
      tryReading();
    for (const char* check : {"login", "publish", "subscribe", "echoes", "properties", "durability"}) {
      if (std::ranges::count(findings_, check, &Finding::check) == 0) findings_.push_back({check, "skipped"});
    }
    interrupted_ = false;
    if (!sending_.at.empty()) record("clean-up", cleanUp(), "");
    return findings_;
  }

 private:
  [[nodiscard]] Plan configFor(LinkConfig link, bool reads) const {
    link.clientId = "probe_" + mark_.substr(0, 8);
    if (adapter_.isolate) adapter_.isolate(link);
    Config config;
    config.links = {std::move(link)};
    const Pattern topic = Pattern::literal(topic_);
    if (reads)
      config.mappings.push_back(
          {.name = "probe", .to = 1, .renaming = {topic, topic}, .fromAddress = fixedAddress_});
    return Plan(config);
  }
  LinkContext contextOf(const Plan& plan) {
    return {loop_, std::make_shared<const LinkConfig>(plan.links.front()), gateway_, mark_, {}, true};
  }

  // Nothing is put on a queue that another application's messages wait in.
  bool isInUse() {
    if (!atQueue_) return false;
    connectSource(reading_);
    runUntil(1s, [this] { return inlet_.held(); });
    closeSource();
    return inlet_.held();
  }

  void tryReading() {
    if (!record("subscribe", connectSource(reading_), "")) return;
    std::string failure = publish("echo");
    const std::string means = reading_.links.front().capabilities.properties ? "their markers" : "counting";
    const std::string detail =
        "the gateway's own copies come back, and are told from new messages by " + means;
    if (!record("echoes", failure.empty() ? arrival("echo") : failure, detail)) return;
    const auto& lost = inlet_.lostFrom[mark_ + " echo"];
    record(
        "properties",
        lost.empty()
            ? ""
            : fmt::format(
                  "these fields of the test message were lost or changed: {}; `format: rfh2` can carry them",
                  fmt::join(lost, ", ")),
        "carried with their types, so loop markers are carried too");
    closeSource();
    failure = publish("while away");
    if (failure.empty()) failure = connectSource(reading_);
    record("durability", failure.empty() ? arrivalAfterAbsence("while away") : failure,
           "the broker kept a message while the subscriber was away");
  }

  bool record(const char* check, const std::string& failure, const std::string& detail) {
    findings_.push_back({check, failure.empty() ? "yes" : "no", failure.empty() ? detail : failure});
    return failure.empty();
  }

  bool runUntil(Clock::duration timeout, const std::function<bool()>& condition) {
    for (const auto deadline = Clock::now() + timeout;
         !condition() && !interrupted_ && Clock::now() < deadline;)
      loop_.runOne(50ms);
    return condition();
  }

  // This and the next functions return the cause of a failure, or an empty string.
  std::string outcomeOf(const ConnectionObserver& observer) {
    return runUntil(brokerTimeout, [&] { return !observer.at.empty() || !observer.failure.empty(); })
               ? observer.failure
               : "the broker did not answer";
  }

  std::string connectSource(const Plan& plan) {
    ConnectionObserver& observer = receiving_.emplace_back();
    sources_.push_back(
        adapter_.makeSource(contextOf(plan), RoutingTable(plan).subscriptionsOf(0), observer, inlet_));
    sourceOpen_ = true;
    sources_.back()->connect();
    const std::string failure = outcomeOf(observer);
    return inlet_.held() ? foreignMessagesText() : failure;
  }

  [[nodiscard]] std::string foreignMessagesText() const {
    return address_ + " holds other messages, which are left there; name an empty one";
  }

  void closeSource() {
    if (!std::exchange(sourceOpen_, false)) return;
    closeAndWait(*sources_.back());
  }

  template <typename Connection>
  void closeAndWait(Connection& connection) {
    connection.close([this] { ++closes_; });
    runUntil(5s, [this, before = closes_] { return closes_ > before; });
  }

  // Retries, since a topic that is created on first use is missing for a moment.
  std::string publish(const std::string& name) {
    const auto outcome = std::make_shared<std::optional<Outcome>>();
    for (int attempt = 0; attempt < 10 && !interrupted_ && sending_.failure.empty(); ++attempt) {
      const auto batch = std::make_shared<Batch>();
      batch->retriesAddress = true;
      Message& message = batch->messages.emplace_back(sample);
      message.address = batch->arena.keep(address_);
      message.body = batch->arena.keep(mark_ + " " + name);
      message.atQueue = atQueue_;
      message.expiresAt = wallClockMs() + 120'000;
      if (!reading_.links.front().capabilities.properties) keepBodyOnly(message);
      outcome->reset();
      sink_->publish(batch, [outcome](const std::vector<Outcome>& outcomes) { *outcome = outcomes.front(); });
      if (!runUntil(brokerTimeout, [&] { return outcome->has_value(); })) break;
      const Outcome answer = outcome->value_or(Outcome{});
      if (answer.kind == Outcome::Kind::confirmed || answer.kind == Outcome::Kind::rejected)
        return answer.reason;
      runUntil(300ms, [] { return false; });
    }
    const std::string reason =
        sending_.failure.empty() ? outcome->value_or(Outcome{}).reason : sending_.failure;
    return reason.empty() ? "the broker did not confirm it" : reason;
  }

  std::string arrival(const std::string& name) {
    if (runUntil(deliveryTimeout,
                 [&] { return inlet_.lostFrom.contains(mark_ + " " + name) || inlet_.held(); }))
      return inlet_.held() ? foreignMessagesText() : "";
    return fmt::format("the broker took a message, but did not deliver it within {} s",
                       deliveryTimeout.count());
  }

  std::string arrivalAfterAbsence(const std::string& name) {
    std::string failure = arrival(name);
    if (!failure.empty() && !interrupted_ && reading_.links.front().capabilities.family() == "MQTT") {
      failure +=
          "; if it is Mosquitto, remove `per_listener_settings true`, with which versions after 2.0.11 may "
          "discard the messages for a client that is away";
    }
    return failure;
  }

  // A source without subscriptions removes those that its stored state names.
  std::string cleanUp() {
    closeSource();
    std::string failure = sources_.empty() || inlet_.held() ? "" : connectSource(notReading_);
    closeSource();
    closeAndWait(*sink_);
    if (failure.empty() && adapter_.removeScratch)
      failure = adapter_.removeScratch(contextOf(reading_), fixedAddress_.empty() ? address_ : "");
    return failure;
  }

  Loop loop_;
  std::string gateway_;
  std::string mark_ = hex(randomNumber());
  Adapter adapter_;
  std::string topic_;
  std::string fixedAddress_;
  std::string address_;
  bool atQueue_ = false;
  Plan reading_;
  Plan notReading_;
  ProbeInlet inlet_;
  ConnectionObserver sending_;
  std::deque<ConnectionObserver> receiving_;
  std::unique_ptr<Sink> sink_;
  // Closed sources are kept, since they may still have tasks on the loop.
  std::vector<std::unique_ptr<Source>> sources_;
  bool sourceOpen_ = false;
  size_t closes_ = 0;
  bool interrupted_ = false;
  std::vector<Finding> findings_;
};

}  // namespace

int probe(const Arguments& arguments) {
  Diagnostics diagnostics(arguments.config);
  const auto config = loadConfig(arguments.config, true, diagnostics);
  if (!config) return failed;
  const size_t link = findLink(config->links, arguments.from);
  Probe prober(*config, link, arguments);
  Table table({"CHECK", "WORKS", "DETAIL"});
  boost::json::array checks;
  bool works = true;
  for (const Finding& finding : prober.run()) {
    table.add({finding.check, finding.result, finding.detail});
    checks.push_back(boost::json::object{
        {"check", finding.check}, {"result", finding.result}, {"detail", printable(finding.detail)}});
    // A protocol without properties is not a fault of the broker.
    works = works && (finding.result == "yes" ||
                      (finding.check == "properties" && !config->links[link].capabilities.properties));
  }
  emit(arguments.json ? boost::json::serialize(boost::json::object{{"checks", std::move(checks)}}) + "\n"
                      : table.text());
  // Exits without unwinding, as `run` does: a client library's threads may still be waiting on the loop.
  std::_Exit(works ? succeeded : failed);
}

}  // namespace topicbridge::cli
