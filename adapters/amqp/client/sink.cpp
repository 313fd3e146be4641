#include <fmt/format.h>
#include <proton/delivery.h>
#include <proton/disposition.h>
#include <proton/session.h>

#include <deque>
#include <list>
#include <set>
#include <unordered_map>

#include "adapters/amqp/client/adapter.h"
#include "adapters/amqp/client/connection.h"
#include "adapters/amqp/codec/codec.h"
#include "bridge/adapter/optional.h"
#include "bridge/adapter/send_queue.h"
#include "bridge/adapter/unavailable_addresses.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

using namespace std::chrono_literals;
using Kind = Outcome::Kind;

constexpr size_t maxSenders = 256;
// An address that takes nothing for this long becomes unavailable, so that the link's other addresses go on.
constexpr auto addressTimeout = 5s;
// A large message may lie in the network's buffers, where its progress cannot be seen.
constexpr size_t maxBufferedBytes = 8 * mebibyte;
constexpr size_t slowestBytesPerSecond = 16 * kibibyte;
// What a crash repeats must fit in the 20,000 ids that Artemis remembers by default.
constexpr size_t maxExactlyOnceInFlight = 8192;
// The credit that Artemis gives a sender, and so the most that it works on from a dead connection.
constexpr size_t usualCredit = 1000;

// One message of a pending batch.
struct OutgoingMessage {
  [[nodiscard]] const Message& message() const { return pending->batch->messages[index]; }
  void finish(Outcome outcome) const { pending->answer(index, std::move(outcome)); }

  PendingBatch* pending;
  size_t index;
  std::uint64_t tag = 0;  // Set once the message is sent.
};

// A message of which Proton has been given only a part.
struct Partial {
  std::shared_ptr<const Batch> batch;
  std::string head;
  std::string_view headLeft;
  std::string_view bodyLeft;
};

// The link to one address. Its key is the word "queue" or "topic", a blank, and the address.
struct Sender {
  static std::string keyOf(const Message& message) {
    return (message.atQueue ? "queue " : "topic ") + std::string(message.address);
  }
  static std::string linkNameOf(std::string_view key) {
    return (key.starts_with("queue") ? "queue:" : "") + std::string(key.substr(6));
  }
  static std::string nameOf(std::string_view key) {
    return fmt::format("the {} {}", key.substr(0, 5), inQuotes(key.substr(6)));
  }
  [[nodiscard]] std::string name() const { return nameOf(key); }

  std::string key;
  pn_link_t* link = nullptr;
  std::deque<OutgoingMessage> waiting;
  std::unordered_map<pn_delivery_t*, OutgoingMessage> sent;
  Clock::time_point movedAt;
  std::list<Sender*>::iterator age;
  std::optional<Partial> partial;
  bool kindConfirmed = false;
};

class AmqpSink : public Sink, public TopicCheckingSink, private Connection {
 public:
  AmqpSink(const LinkContext& context, Observer& observer)
      : Connection(context), observer_(observer), encoder_(profile(), context.config().capabilities.naming) {}

  void connect() override { dial(context().sinkClientId(clientIdRule())); }

  [[nodiscard]] SinkLimits limits() const override {
    SinkLimits limits{.unansweredForFullDelay = usualCredit};
    if (context().sendLog != nullptr) limits.maxInFlight = maxExactlyOnceInFlight;
    return limits;
  }

  void expectTopics(const std::vector<Pattern>& patterns, bool linkIsRead) override {
    expectedTopics_.clear();
    for (const Pattern& pattern : patterns)
      expectedTopics_.insert(context().config().capabilities.naming.spell(pattern.text()));
    hasSource_ = linkIsRead;
    if (session() != nullptr) checkExpectedTopics();
  }

  void publish(std::shared_ptr<const Batch> batch, Done done) override {
    const size_t count = batch->messages.size();
    if (session() == nullptr) {
      context().loop.post(lifetime_([done = std::move(done), count] { done(std::vector<Outcome>(count)); }));
      return;
    }
    if (batches_.empty()) unavailable_.forgetOld();
    PendingBatch& pending = batches_.add(std::move(batch), std::move(done));
    for (size_t index = 0; index < count; ++index) unassigned_.push_back({&pending, index});
    flush();
  }

  [[nodiscard]] std::uint64_t progress() const override { return confirmed_ + writeProgress(); }

  void close(Task closed) override { hangUp(std::move(closed)); }

 private:
  // An attach or a detach that the broker has yet to answer.
  struct Request {
    Clock::time_point at;
    std::uint64_t afterTag;
    bool isAttach;
  };

  void connected() override {
    checkExpectedTopics();
    observer_.up(fmt::format("{} as {}", where(), inQuotes(clientId())));
  }

  // Warns before the first message if a mapping's topics cannot be published to.
  void checkExpectedTopics() {
    observer_.notice("profile", hasSource_ ? std::nullopt : broker().profileNotice());
    std::optional<Notice> notice;
    for (const std::string& topics : expectedTopics_) {
      const std::string fault = broker().destinationFault({topics, DestinationKind::topic});
      if (fault.empty() || notice) continue;
      notice = {Notice::Weight::unready,
                fmt::format("nothing can be published on {}: {}", inQuotes(topics), fault)};
    }
    observer_.notice("topics", std::move(notice));
  }

  void disconnected(const std::string& cause) override {
    watch_.cancel();
    setAsideRefused(cause);
    unassigned_.clear();
    senders_.clear();
    byAge_.clear();
    ready_.clear();
    requests_.clear();
    if (!cause.empty()) observer_.down(cause);
    batches_.completeAll();
  }

  void handle(pn_event_t* event) override {
    pn_link_t* const link = pn_event_link(event);
    auto* const sender = static_cast<Sender*>(pn_link_get_context(link));
    const pn_event_type_t type = pn_event_type(event);
    if (type == PN_LINK_REMOTE_CLOSE || type == PN_LINK_REMOTE_DETACH) {
      if (sender != nullptr) lose(*sender, textOf(pn_link_remote_condition(link)));
      requests_.erase(pn_link_name(link));
      freeLink(link);
    } else if (sender != nullptr && type == PN_DELIVERY) {
      settle(*sender, pn_event_delivery(event));
    } else if (sender != nullptr && (type == PN_LINK_FLOW || type == PN_LINK_REMOTE_OPEN)) {
      if (type == PN_LINK_REMOTE_OPEN && isAttached(link)) requests_.erase(pn_link_name(link));
      ready_.insert(sender);
    }
  }

  void dedicatedSessionEnded(pn_session_t* ended, const std::string& condition) override {
    for (pn_link_t* link = pn_link_head(pn_session_connection(ended), 0); link != nullptr;
         link = pn_link_next(link, 0)) {
      if (pn_link_session(link) != ended) continue;
      if (auto* const sender = static_cast<Sender*>(pn_link_get_context(link))) lose(*sender, condition);
      requests_.erase(pn_link_name(link));
    }
  }

  void handled() override {
    // Answering a batch may bring the next.
    for (bool more = true; more;) {
      while (!unassigned_.empty() && assign(unassigned_.front())) unassigned_.pop_front();
      for (Sender* sender : std::exchange(ready_, {})) send(*sender);
      more = batches_.completeAnswered();
      if (session() == nullptr) return;
    }
    if ((batches_.empty() && requests_.empty()) || watch_.running()) return;
    watch_.start(1s, [this] {
      setAsideStalled();
      watchForSilence();
      flush();
    });
  }

  // Gives the message to its address's sender. Returns false if it must wait for a sender to come free.
  bool assign(const OutgoingMessage& outgoing) {
    const Message& message = outgoing.message();
    const std::string key = Sender::keyOf(message);
    if (const Outcome* refusal = unavailable_.refusalOf(key, *outgoing.pending->batch, outgoing.index)) {
      outgoing.finish(*refusal);
      return true;
    }
    auto found = senders_.find(key);
    if (found == senders_.end()) {
      if (std::string fault = addressFault(profile(), message.address, message.atQueue, clientId());
          !fault.empty()) {
        outgoing.finish(refused(RefusalCause::invalidAddress, std::move(fault)));
        return true;
      }
      if (const std::string fault = broker().destinationFault(WireAddress::of(message)); !fault.empty()) {
        outgoing.finish(unavailable_.add(key, unusable(key, fault)));
        return true;
      }
      if (!makeRoomFor(key)) return false;
      found = senders_.emplace(key, Sender{key}).first;
      open(found->second, message);
    }
    Sender& sender = found->second;
    byAge_.splice(byAge_.end(), byAge_, sender.age);
    if (sender.waiting.empty()) sender.movedAt = Clock::now();
    sender.waiting.push_back(outgoing);
    ready_.insert(&sender);
    return true;
  }

  static Outcome unusable(std::string_view key, const std::string& fault) {
    return refused(RefusalCause::unstated,
                   fmt::format("nothing can be sent to {}: {}", Sender::nameOf(key), fault));
  }

  // A closed link keeps its handle until the broker has answered, so some handles are left for those.
  bool makeRoomFor(std::string_view key) {
    // Proton would send the attach before the detach, and the broker would see two links of one name.
    if (requests_.contains(Sender::linkNameOf(key))) return false;
    const std::uint64_t handles = sessions().linksPerSession();
    if (senders_.size() >= std::min<std::uint64_t>(maxSenders, handles - handles / 8) && !closeIdlest())
      return false;
    return sessions().firstHasRoom();
  }

  // IBM MQ reads the topic from the link's name, and its own client puts it in the source too.
  void open(Sender& sender, const Message& message) {
    const WireAddress destination = WireAddress::of(message);
    const std::string address = addressOn(profile(), destination);
    pn_session_t* const dedicated =
        endedSessions_.contains(sender.key) ? sessions().openDedicated() : nullptr;
    sender.link = pn_sender(dedicated == nullptr ? sessions().reserveHandle() : dedicated,
                            Sender::linkNameOf(sender.key).c_str());
    sender.age = byAge_.insert(byAge_.end(), &sender);
    pn_link_set_context(sender.link, &sender);
    pn_link_set_snd_settle_mode(sender.link, PN_SND_UNSETTLED);
    pn_terminus_set_address(pn_link_source(sender.link), address.c_str());
    setTerminus(pn_link_target(sender.link), address, destination.kind);
    pn_link_open(sender.link);
    requests_[pn_link_name(sender.link)] = {Clock::now(), lastTag_, true};
  }

  bool closeIdlest() {
    const auto idle = std::ranges::find_if(
        byAge_, [](const Sender* one) { return one->waiting.empty() && one->sent.empty(); });
    if (idle == byAge_.end()) return false;
    forget(**idle);
    return true;
  }

  // The sender's link is freed once the broker has answered.
  void forget(Sender& sender) {
    pn_link_set_context(sender.link, nullptr);
    requests_[pn_link_name(sender.link)] = {Clock::now(), lastTag_, false};
    pn_link_close(sender.link);
    byAge_.erase(sender.age);
    ready_.erase(&sender);
    senders_.erase(std::string(sender.key));
  }

  // If the broker has attached another kind of node than was asked for, forgets the sender and returns false.
  bool confirmKind(Sender& sender) {
    if (sender.kindConfirmed || sender.waiting.empty()) return true;
    const std::string fault =
        broker().kindFault(sender.link, WireAddress::of(sender.waiting.front().message()));
    sender.kindConfirmed = fault.empty();
    if (fault.empty()) return true;
    setAside(sender, unusable(sender.key, fault));
    forget(sender);
    return false;
  }

  void send(Sender& sender) {
    if (!isAttached(sender.link) || !confirmKind(sender)) return;
    const std::uint64_t announced = pn_link_remote_max_message_size(sender.link);
    const std::uint64_t limit =
        std::min(announced == 0 ? unlimited : announced, optionsOf(context().config()).maxMessageBytes);
    if (pn_link_credit(sender.link) > 0) sender.movedAt = Clock::now();
    if (sender.partial && !sendParts(sender, sender.partial->headLeft, sender.partial->bodyLeft)) return;
    sender.partial.reset();
    while (!sender.partial && !sender.waiting.empty() && pn_link_credit(sender.link) > 0) {
      OutgoingMessage outgoing = sender.waiting.front();
      sender.waiting.pop_front();
      try {
        const auto [head, body] = encoder_.encode(outgoing.message());
        if (const size_t size = head.size() + body.size(); size > limit) {
          outgoing.finish(
              refused(RefusalCause::tooLarge,
                      fmt::format("at {} bytes it is too large; the broker takes {}", size, limit)));
          continue;
        }
        outgoing.tag = ++lastTag_;
        begin(sender, outgoing, head, body);
      } catch (const Undecodable& error) {
        outgoing.finish(refused(RefusalCause::malformed, error.what()));
      }
    }
  }

  void begin(Sender& sender, const OutgoingMessage& outgoing, std::string_view head, std::string_view body) {
    const fmt::format_int tag(outgoing.tag);
    sender.sent.emplace(deliveries().start(sender.link, {tag.data(), tag.size()}, head.size() + body.size()),
                        outgoing);
    if (sendParts(sender, head, body)) return;
    Partial& partial = sender.partial.emplace(Partial{outgoing.pending->batch, std::string(head), {}, body});
    partial.headLeft = partial.head;
  }

  // Gives Proton what it can take, and leaves the rest in the views. Returns whether nothing is left.
  bool sendParts(Sender& sender, std::string_view& head, std::string_view& body) {
    head = transfer(sender.link, head);
    if (head.empty()) body = transfer(sender.link, body);
    if (!head.empty() || !body.empty()) {
      ready_.insert(&sender);
      return false;
    }
    pn_link_advance(sender.link);
    return true;
  }

  void settle(Sender& sender, pn_delivery_t* delivery) {
    const std::uint64_t state = pn_delivery_remote_state(delivery);
    const auto found = sender.sent.find(delivery);
    const bool decided =
        state == PN_ACCEPTED || state == PN_REJECTED || state == PN_RELEASED || state == PN_MODIFIED;
    if (found == sender.sent.end() || (!decided && !pn_delivery_settled(delivery))) return;
    const OutgoingMessage& outgoing = found->second;
    answeredTag_ = std::max(answeredTag_, outgoing.tag);
    outgoing.finish(outcomeOf(sender, state, pn_disposition_condition(pn_delivery_remote(delivery))));
    sender.sent.erase(found);
    if (sender.partial && delivery == pn_link_current(sender.link)) {
      // Settling the delivery would pass off the part that has been sent as the whole message.
      sender.partial.reset();
      pn_delivery_abort(delivery);
    } else {
      pn_delivery_settle(delivery);
    }
  }

  Outcome outcomeOf(Sender& sender, std::uint64_t state, pn_condition_t* condition) {
    // As on any topic, a publication is done with if nobody subscribes to it.
    const bool unrouted =
        state == PN_RELEASED && !profile().exchange.empty() && sender.key.starts_with("topic");
    if (state == PN_ACCEPTED || unrouted) {
      ++confirmed_;
      if (!endedSessions_.empty()) endedSessions_.erase(sender.key);
      return {Kind::confirmed};
    }
    if (state != PN_REJECTED) {
      return setAside(sender, refused(RefusalCause::unstated,
                                      fmt::format("the broker keeps releasing it at {}, which usually means "
                                                  "that no queue is bound there or that a queue is full",
                                                  sender.name())));
    }
    const std::string text = textOf(condition);
    Outcome refusal =
        refused(causeAt(sender, text), fmt::format("the broker rejected it at {}: {}", sender.name(),
                                                   text.empty() ? "it gave no reason" : text));
    return refusal.kind == Kind::unavailable ? setAside(sender, std::move(refusal)) : refusal;
  }

  static RefusalCause causeAt(const Sender& sender, std::string_view condition) {
    const RefusalCause cause = causeOf(condition);
    // A requester's temporary destination does not come back.
    const bool isGone =
        cause == RefusalCause::missingAddress && jms::temporaryNameIn(std::string_view(sender.key).substr(6));
    return isGone ? RefusalCause::invalidAddress : cause;
  }

  // Refuses the address and its waiting messages, so that none of them overtakes the refused message.
  Outcome setAside(Sender& sender, Outcome refusal) {
    unavailable_.add(sender.key, refusal);
    for (const OutgoingMessage& outgoing : std::exchange(sender.waiting, {})) outgoing.finish(refusal);
    return refusal;
  }

  void lose(Sender& sender, const std::string& text) {
    const std::string reason = refusalText(sender.name(), text);
    const RefusalCause cause = causeAt(sender, text);
    Outcome refusal = refused(cause, reason);
    if (cause == RefusalCause::invalidAddress) {
      for (const OutgoingMessage& outgoing : std::exchange(sender.waiting, {})) outgoing.finish(refusal);
    } else if (refusal.kind == Kind::unavailable) {
      setAside(sender, refusal);
    } else if (sender.sent.size() != 1 || !sender.waiting.empty()) {
      // The core retries an address with one message, which shows whether that message is to blame.
      refusal = setAside(sender, refused(RefusalCause::unstated, reason));
    }
    for (const auto& [delivery, outgoing] : sender.sent) outgoing.finish(refusal);
    forget(sender);
  }

  // Some brokers refuse an address by ending the session or the connection. Its messages must not be taken
  // for poison then. If several addresses were being attached or sent to, all are refused, and those that are
  // not at fault pass when they are tried again.
  void setAsideRefused(const std::string& ending) {
    const std::string_view condition = conditionIn(ending);
    if (condition.empty()) return;
    const RefusalCause cause = causeOf(condition);
    const bool waits = cause != RefusalCause::unstated && refused(cause, "").kind == Kind::unavailable;
    const auto any = [this](const auto& test) {
      return std::ranges::any_of(senders_, [&](const auto& entry) { return test(entry.second); });
    };
    if (!waits && any([](const Sender& one) { return !one.sent.empty(); })) return;
    const auto isAttaching = [this](const Sender& one) {
      return requests_.contains(Sender::linkNameOf(one.key));
    };
    const bool blamesAttach = any(isAttaching);
    for (auto& [key, sender] : senders_) {
      if (blamesAttach ? !isAttaching(sender) : sender.sent.empty()) continue;
      if (ending.find(sessionEnded) != std::string::npos &&
          endedSessions_.size() < UnavailableAddresses::manyAddresses)
        endedSessions_.insert(key);
      const Outcome refusal = setAside(
          sender, refused(waits ? cause : RefusalCause::unstated, refusalText(sender.name(), condition)));
      for (const auto& [delivery, outgoing] : sender.sent) outgoing.finish(refusal);
    }
  }

  void setAsideStalled() {
    for (auto& [key, sender] : senders_) {
      if (sender.waiting.empty() || sender.partial || Clock::now() - sender.movedAt < addressTimeout)
        continue;
      const std::string name = Sender::nameOf(key);
      setAside(sender,
               isAttached(sender.link)
                   ? refused(RefusalCause::quota,
                             fmt::format("the broker gives no credit for {}, which may be full", name))
                   : refused(RefusalCause::load,
                             fmt::format("the broker has not answered the attach to {}", name)));
    }
  }

  // Both are null if every message is settled.
  [[nodiscard]] std::pair<const Sender*, const OutgoingMessage*> oldestUnsettled() const {
    std::pair<const Sender*, const OutgoingMessage*> oldest;
    for (const auto& [key, sender] : senders_) {
      for (const auto& [delivery, outgoing] : sender.sent) {
        if (oldest.second == nullptr || outgoing.tag < oldest.second->tag) oldest = {&sender, &outgoing};
      }
    }
    return oldest;
  }

  // Once the broker has answered a later transfer, it has read everything before that one, so a slow network
  // does not explain its silence.
  void watchForSilence() {
    const Clock::time_point now = Clock::now();
    const bool wrote = std::exchange(writeProgressSeen_, writeProgress()) != writeProgress();
    const auto [sender, oldest] = oldestUnsettled();
    for (const auto& [name, request] : requests_) {
      if ((oldest != nullptr && answeredTag_ <= request.afterTag) || now - request.at < answerTimeout)
        continue;
      abandonUnanswered(request.isAttach, name);
    }
    if (oldest == nullptr) return;
    const bool wasRead = answeredTag_ > oldest->tag && !sender->partial;
    if (std::exchange(oldestTag_, oldest->tag) != oldest->tag || (wrote && !wasRead)) movedAt_ = now;
    const size_t buffered = std::min(sizeOf(oldest->message()), maxBufferedBytes);
    const auto timeout = answerTimeout + std::chrono::seconds(buffered / slowestBytesPerSecond);
    if (now - movedAt_ < timeout) return;
    abandon(fmt::format("the broker did not settle a message to {} within {} s", sender->name(),
                        timeout.count()));
  }

  Observer& observer_;
  Encoder encoder_;
  std::set<std::string> expectedTopics_;  // The patterns that mappings publish on.
  bool hasSource_ = false;
  SendQueue<> batches_;
  std::deque<OutgoingMessage> unassigned_;
  StringMap<Sender> senders_;
  std::list<Sender*> byAge_;  // Least recently used first.
  std::set<Sender*> ready_;
  StringMap<Request> requests_;  // By the link's name.
  UnavailableAddresses unavailable_{context().loop};
  // The keys of addresses that may have ended a session. Each is tried again in a session of its own.
  std::set<std::string> endedSessions_;
  std::uint64_t lastTag_ = 0;
  std::uint64_t confirmed_ = 0;
  std::uint64_t answeredTag_ = 0;  // The highest tag that the broker has answered.
  std::uint64_t oldestTag_ = 0;    // The oldest unsettled transfer at the last watchForSilence().
  Clock::time_point movedAt_;      // When that transfer last made progress.
  std::uint64_t writeProgressSeen_ = 0;
  Timer watch_{context().loop};
  CallbackGuard lifetime_;
};

}  // namespace

std::unique_ptr<Sink> makeSink(const LinkContext& context, Observer& observer) {
  return std::make_unique<AmqpSink>(context, observer);
}

}  // namespace topicbridge::amqp
