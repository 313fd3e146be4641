#include "adapters/mqtt/retained_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "adapters/mqtt/reasons.h"
#include "adapters/mqtt/session_state.h"
#include "bridge/base/hash.h"
#include "bridge/message/marker.h"
#include "mappings/text/text.h"

namespace topicbridge::mqtt {
namespace {

constexpr std::chrono::milliseconds pauseTime{200};
// A broker that is not known to answer at once gets this many pauses without a value.
constexpr unsigned quietPausesOfUnknownBroker = 5;
// Live retained messages on ever new topics would keep a replay from ending.
constexpr unsigned maxPauses = 300;
// The smallest usual limit of a session's queue. A replay at QoS 1 among fewer messages was not cut short.
constexpr size_t smallestQueueLimit = 100;
// Only this many values are tracked. A further one may be copied twice.
constexpr size_t maxTrackedValues = 1'000'000;
constexpr std::string_view versionTopic = "$SYS/broker/version";

// Mosquitto queues this many packets for a socket, so a replay with fewer was not cut short.
constexpr size_t socketQueue = 1000;
// A socket's buffers grow with use, so a later pass may get further.
constexpr unsigned maxPasses = 4;

}  // namespace

void RetainedReader::start(Request request, Done done) {
  guard_.cancel();
  run_ = std::make_unique<Run>();
  for (const Subscription& subscription : request.subscriptions) {
    const Pattern pattern = patternOf(subscription.filter);
    run_->subscribed.add(pattern, pattern.isLiteral() ? 0 : 1);
    run_->hasWildcard = run_->hasWildcard || !pattern.isLiteral();
  }
  run_->request = std::move(request);
  run_->done = std::move(done);
  run_->lostBefore = dialer_.client().lostAtQos0();
}

void RetainedReader::read(Request request, const std::vector<Pattern>& wanted, Done done) {
  start(std::move(request), std::move(done));
  run_->reads = true;
  for (const Pattern& pattern : wanted) run_->wanted.add(pattern, 0);
  !isMosquitto_ && run_->request.mayAskVersion ? identifyBroker() : ask();
}

void RetainedReader::subscribe(Request request, AllAnswered answered, Task done) {
  start(std::move(request), [done = std::move(done)](const ReplayResult& /*result*/) { done(); });
  run_->answered = std::move(answered);
  ask();
}

void RetainedReader::removeEndMarker() {
  if (!run_ || !run_->reads || !run_->request.mayAskVersion || dialer_.hangingUp()) return;
  if (run_->stage == Stage::identifying || isMosquitto_ == true)
    dialer_.unsubscribe(std::string(versionFilter), [](std::uint8_t /*code*/) {});
}

void RetainedReader::cancel(const std::string& cause) {
  pause_.cancel();
  guard_.cancel();
  const auto run = std::exchange(run_, nullptr);
  if (run && run->messages >= socketQueue) oneAtATime_ = true;
  if (run && run->reads) run->done({cause.empty() ? "the link reconnected" : cause});
}

Task RetainedReader::guarded(const Task& task) {
  // NOLINTNEXTLINE(clang-analyzer-cplusplus.NewDeleteLeaks): it loses track of a moved std::function.
  return guard_([this, task] {
    if (!dialer_.hangingUp()) task();
  });
}

// The broker is asked only once, since some brokers hang up on a filter that they do not allow.
void RetainedReader::identifyBroker() {
  isMosquitto_ = false;
  run_->stage = Stage::identifying;
  const std::string filter(versionFilter);
  dialer_.subscribe({filter, 0, Subscription::Retained::replay}, [](std::uint8_t /*code*/) {});
  dialer_.roundTrip(guarded([this, filter] {
    dialer_.unsubscribe(filter, [next = guarded([this] { ask(); })](std::uint8_t /*code*/) { next(); });
  }));
}

void RetainedReader::ask() {
  Run& run = *run_;
  // If the retain flag marks replayed values, QoS 0 is avoided: RabbitMQ 3 would keep both subscriptions.
  const bool atQos0 = !run.request.flagMeansReplayed || isMosquitto_ == true || run.passes > 1;
  std::vector<Subscription> some;
  auto& all = run.request.subscriptions;
  while (run.asked < all.size() && (some.empty() || !oneAtATime_ || !run.reads)) {
    Subscription& next = all[run.asked++];
    next.replayAtQos0 =
        atQos0 && dialer_.client().canPause() && next.retained != Subscription::Retained::replay;
    if (run.reads && isMosquitto_ == true && run.request.mayAskVersion) {
      next.endMarker = versionFilter;
      ++run.missingMarkers;
    }
    some.push_back(next);
  }
  if (run.stage != Stage::answering) {
    run.stage = Stage::starting;
    dialer_.roundTrip(guarded([this] { run_->stage = Stage::answering; }));
  }
  // The callback keeps a copy of `answered`, which may end the run.
  const auto subscribed = [this, answered = run.answered](const CodeOfFilter& codes) {
    for (const auto& [filter, code] : codes) {
      if (code >= firstFailureCode)
        run_->refusal = fmt::format("the broker refused {}: {}", inQuotes(filter), reasonText(code));
    }
    dialer_.roundTrip(guarded([this] {
      if (run_->asked < run_->request.subscriptions.size()) {
        ask();
        return;
      }
      run_->stage = Stage::settling;
      run_->heardValue = !answersAtOnce() || run_->messages > 0;
      review();
    }));
    if (answered) answered(codes);
  };
  dialer_.subscribeAll(std::move(some), guard_(subscribed));
}

void RetainedReader::askAgain() {
  Run& run = *run_;
  oneAtATime_ = true;
  ++run.passes;
  run.asked = run.missingMarkers = run.quietPauses = 0;
  run.repeats.clear();
  ask();
}

void RetainedReader::review() {
  Run& run = *run_;
  const bool heardValue = std::exchange(run.heardValue, false);
  // MQTT 3 queues its repeats of the values behind whatever the session held.
  const bool awaitsRepeats = std::exchange(run.heardMessage, false) && !run.repeats.empty() && !run.sawRepeat;
  run.quietPauses = heardValue || awaitsRepeats ? 0 : run.quietPauses + 1;
  const unsigned needed = isMosquitto_ == true || !run.reads ? 1 : quietPausesOfUnknownBroker;
  if (run.quietPauses >= needed || run.pauses >= maxPauses) {
    finish();
    return;
  }
  ++run.pauses;
  // A broker that waits for acknowledgements is not quiet, so the round trip follows them.
  pause_.start(pauseTime, [this] {
    const Task next = guarded([this] { dialer_.roundTrip(guarded([this] { review(); })); });
    // With `buffer: none`, acknowledgements also wait for the target. Only repeats are worth that wait.
    run_->reads || run_->repeats.empty() ? inlet_.whenStored(next) : inlet_.whenSafe(next);
  });
}

void RetainedReader::finish() {
  Run& run = *run_;
  if (run.refusal.empty() && dialer_.client().lostAtQos0() > run.lostBefore)
    run.refusal = "some came while the link was held, and there was no room for them";
  const auto isQueued = [](const Subscription& one) { return one.qos > 0 && !one.replayAtQos0; };
  const bool mayHaveOverflowed = run.hasWildcard && run.sawPromptValue &&
                                 run.messages >= smallestQueueLimit &&
                                 std::ranges::any_of(run.request.subscriptions, isQueued);
  if (run.reads && run.refusal.empty() && run.passes < maxPasses &&
      (mayHaveOverflowed || run.missingMarkers > 0)) {
    askAgain();
    return;
  }
  const Task report = guarded([this, result = ReplayResult{run.refusal, whyIncomplete()}] {
    const Done done = std::move(run_->done);
    run_.reset();
    guard_.cancel();
    done(result);
  });
  if (run.request.subscriptions.empty() || run.request.subscriptions.front().endMarker.empty()) {
    report();
  } else {
    dialer_.unsubscribe(std::string(versionFilter), [report](std::uint8_t /*code*/) { report(); });
  }
}

std::string RetainedReader::whyIncomplete() const {
  const Run& run = *run_;
  const std::string ifMosquitto = fmt::format("If it is Mosquitto, let this user read {}", versionTopic);
  if (run.missingMarkers > 0) {
    return "the broker has more retained values than it can send at once; raise its `max_queued_messages`, "
           "or split the mapping into several with narrower topics";
  }
  if (isMosquitto_ == true) return "";
  if (run.sawLateValue)
    return "the broker sends retained values with a delay, so the gateway cannot tell when it has the last "
           "one";
  if (!run.sawPromptValue) {
    return "none came. The broker may have none, but some brokers send them late, or not for a wildcard. " +
           ifMosquitto;
  }
  if (run.passOfTopic.size() >= socketQueue)
    return fmt::format("{} came, and a broker may drop the last of so many. {}", run.passOfTopic.size(),
                       ifMosquitto);
  return "";
}

RetainedReader::Novelty RetainedReader::trackTopic(std::string_view topic) {
  Run& run = *run_;
  const std::uint64_t hash = hashOf(topic);
  const auto known = run.passOfTopic.find(hash);
  if (known == run.passOfTopic.end()) {
    if (run.passOfTopic.size() < maxTrackedValues) run.passOfTopic.emplace(hash, run.passes);
    return Novelty::first;
  }
  return std::exchange(known->second, run.passes) == run.passes ? Novelty::ofThisPass
                                                                : Novelty::ofEarlierPass;
}

void RetainedReader::trackValue(bool isProof) {
  Run& run = *run_;
  run.heardValue = true;
  const bool isLate = run.quietPauses > 0;
  run.sawLateValue = run.sawLateValue || (isLate && isProof);
  const bool byWildcard = std::ranges::count(matches_, 1) > 0;
  const bool isPrompt = run.request.flagMeansReplayed ? !isLate : run.stage == Stage::answering;
  if (isProof && isPrompt && (byWildcard || !run.hasWildcard)) run.sawPromptValue = true;
}

RetainedReader::Verdict RetainedReader::classify(const Message& message, int qos) {
  Run& run = *run_;
  if (run.reads && message.retain && qos == 0 && message.address == versionTopic &&
      (run.stage == Stage::identifying || run.missingMarkers > 0)) {
    if (run.stage == Stage::identifying) isMosquitto_ = message.body.value_or("").starts_with("mosquitto");
    run.missingMarkers -= run.missingMarkers > 0 ? 1 : 0;
    return Verdict::unwanted;
  }
  ++run.messages;
  run.heardMessage = true;
  if (!message.retain) return Verdict::live;
  const bool exact = run.request.flagMeansReplayed;
  matches_.clear();
  if (run.stage >= Stage::answering || (exact && run.stage == Stage::starting))
    run.subscribed.match(message.address, matches_);
  if (matches_.empty()) return exact ? Verdict::unwanted : Verdict::live;

  Verdict verdict = Verdict::unwanted;
  if (!exact) {
    verdict = classifyAmongLive(message, qos);
  } else if (trackTopic(message.address) == Novelty::first) {
    trackValue(true);
    verdict = Verdict::replayed;
  }
  if (verdict != Verdict::replayed) return verdict;
  matches_.clear();
  run.wanted.match(message.address, matches_);
  return matches_.empty() ? Verdict::unwanted : Verdict::replayed;
}

// A replay has one value for a topic, which comes before that topic's later live messages.
RetainedReader::Verdict RetainedReader::classifyAmongLive(const Message& message, int qos) {
  Run& run = *run_;
  if (!run.repeats.empty() && run.repeats.erase(wireHash(message)) > 0) {
    run.sawRepeat = run.heardValue = true;
    return Verdict::unwanted;
  }
  // Paho's subscriptions replay at their own QoS.
  const bool replaysAtQos0 = run.request.subscriptions.front().replayAtQos0;
  if (qos > 0 && replaysAtQos0 && (isMosquitto_ == true || run.request.inBridgeMode)) return Verdict::live;
  const Novelty novelty = trackTopic(message.address);
  if (novelty == Novelty::ofThisPass) return Verdict::live;
  trackValue(qos == 0);
  if (qos > 0 || !replaysAtQos0) return Verdict::mayBeLive;
  if (optionsOf(dialer_.context().config()).version != Version::v5 && run.repeats.size() < maxTrackedValues)
    run.repeats.insert(wireHash(message));
  if (run.stage != Stage::answering) return Verdict::mayBeLive;
  return novelty == Novelty::first ? Verdict::replayed : Verdict::unwanted;
}

}  // namespace topicbridge::mqtt
