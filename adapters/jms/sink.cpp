#include <fmt/format.h>

#include "adapters/jms/adapter.h"
#include "adapters/jms/codec.h"
#include "adapters/jms/connection.h"
#include "adapters/jms/state_tokens.h"
#include "bridge/adapter/send_queue.h"
#include "bridge/adapter/unavailable_addresses.h"
#include "bridge/base/log.h"
#include "bridge/message/formats/jms.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

using namespace std::chrono_literals;

// Well within the providers' defaults: MQ's 10,000 uncommitted messages, and the 10 MB log of Liberty's
// store.
constexpr size_t maxTransactionMessages = 1000;
constexpr size_t maxTransactionBytes = mebibyte;
// How long one send may block before its destination counts as full. Other destinations wait meanwhile, so a
// retry gets less.
constexpr auto sendPatience = 10s;
constexpr auto retryPatience = 1s;
// Longer than MQ and WebSphere take by default to notice a dead connection, and roll its transaction back.
constexpr auto stateWait = 7min;

// Sends one transaction at a time. A transaction is refused whole, so after a refusal the sink sends fewer
// messages at once, until the refused one is alone.
class JmsSink : public Sink, private ProviderConnection {
 public:
  JmsSink(const LinkContext& context, Observer& observer) : ProviderConnection(context), observer_(observer) {
    if (context.sendLog != nullptr) tokens_.emplace(*context.sendLog);
  }

  void connect() override { dial(""); }

  void publish(std::shared_ptr<const Batch> batch, Done done) override {
    waiting_.add(std::move(batch), std::move(done));
    next_.start(0s, [this] { proceed(); });
  }

  void close(Task closed) override {
    isUp_ = false;
    attempt_.cancel();
    hangUp([this, closed = std::move(closed)] {
      waiting_.completeAll();
      closed();
    });
  }

  [[nodiscard]] SinkLimits limits() const override {
    return {.maxInFlight = 4 * maxTransactionMessages, .bodyCopies = 1};
  }
  [[nodiscard]] std::uint64_t progress() const override { return confirmed_; }

 private:
  // A message of the transaction that is under way.
  struct Sent {
    PendingBatch* pending;
    size_t index;
    [[nodiscard]] const Message& message() const { return pending->batch->messages[index]; }
  };

  static std::string keyOf(const Message& message) {
    return std::string(message.atQueue ? "q" : "t").append(message.address);
  }

  void opened() override { tokens_ ? recover() : becomeUp(); }

  void becomeUp() {
    isUp_ = true;
    observer_.up(where());
  }

  void lost(const Failure& failure) override {
    isUp_ = false;
    attempt_.cancel();
    transaction_.clear();
    commitFailure_.reset();
    observer_.down(failure.text());
    waiting_.completeAll();
  }

  void received(Event event, ByteReader& fields) override {
    if (event == Event::sent) {
      if (tokens_) tokens_->end(true);
      confirm();
    } else if (event == Event::refused) {
      const auto step = static_cast<Step>(fields.number());
      const size_t index = fields.number();
      handleRefusal(step, index, fields.text());
    } else if (event == Event::recovered) {
      handleRecovery(takeOptional(fields));
    }
  }

  void proceed() {
    if (!isUp_) {
      waiting_.completeAll();
      return;
    }
    if (transaction_.empty()) startTransaction();
    waiting_.completeAnswered();
    if (waiting_.empty()) unavailable_.forgetOld();
  }

  // Gives the outcome of a message that need not be sent to have one.
  std::optional<Outcome> refusalBeforeSending(const Batch& batch, size_t index) {
    const Message& message = batch.messages[index];
    if (const Outcome* const earlier = unavailable_.refusalOf(keyOf(message), batch, index)) return *earlier;
    const Capabilities& capabilities = context().config().capabilities;
    if (std::string fault =
            (message.atQueue ? capabilities.queueFault : capabilities.addressFault)(message.address);
        !fault.empty())
      return refused(RefusalCause::invalidAddress, std::move(fault));
    if (sizeOf(message) <= options().maxMessageBytes) return std::nullopt;
    return refused(RefusalCause::tooLarge,
                   fmt::format("the message is too large: it has {} bytes, and `max_message_size` is {}",
                               sizeOf(message), options().maxMessageBytes));
  }

  // Encodes the oldest messages that have no outcome yet. Returns whether the first of them is a retry.
  bool gather(std::string& messages) {
    bool retries = false;
    for (PendingBatch& pending : waiting_) {
      const Batch& batch = *pending.batch;
      for (size_t index = 0; pending.unanswered > 0 && index < batch.messages.size(); ++index) {
        if (pending.outcomes[index].kind != Outcome::Kind::tryAgain) continue;
        // A retry waits for the transaction, which may still have to refuse earlier messages to its address.
        const bool isRetry = index == 0 && batch.retriesAddress;
        if (transaction_.size() == limit_ ||
            (!transaction_.empty() &&
             (isRetry || messages.size() + sizeOf(batch.messages[index]) > maxTransactionBytes)))
          return retries;
        retries = retries || isRetry;
        std::optional<Outcome> refusal = refusalBeforeSending(batch, index);
        if (!refusal) refusal = encode(batch.messages[index], messages);
        refusal ? pending.answer(index, std::move(*refusal)) : transaction_.push_back({&pending, index});
      }
    }
    return retries;
  }

  std::optional<Outcome> encode(const Message& message, std::string& messages) {
    const size_t before = messages.size();
    try {
      encoder_.encode(message, messages);
      return std::nullopt;
    } catch (const Problem& problem) {
      messages.resize(before);
      return refused(RefusalCause::malformed, problem.what());
    }
  }

  void startTransaction() {
    std::string messages;
    const bool retries = gather(messages);
    if (transaction_.empty()) return;
    if (tokens_) {
      std::vector<std::uint64_t> serials;
      serials.reserve(transaction_.size());
      for (const Sent& sent : transaction_) serials.push_back(sent.pending->batch->serials[sent.index]);
      tokens_->begin(serials);
    }
    std::string head = command(Command::send);
    putNumber(head, messages.size());
    putNumber(head,
              (retries ? retryPatience : std::min<std::chrono::seconds>(sendPatience, options().keepAlive))
                  .count());
    if (tokens_) {
      tokens_->putTokens(head);
    } else {
      putOptional(head, std::nullopt);
      putOptional(head, std::nullopt);
    }
    putNumber(head, transaction_.size());
    frame_ = std::move(messages.insert(0, head));
    sendOnceStored();
  }

  void sendOnceStored() {
    const auto send = [this] { agent().send(std::exchange(frame_, {})); };
    tokens_ ? context().sendLog->whenStored(attempt_(send)) : send();
  }

  void confirm() {
    confirmed_ += transaction_.size();
    for (const Sent& sent : std::exchange(transaction_, {}))
      sent.pending->answer(sent.index, {Outcome::Kind::confirmed});
    limit_ = std::min(2 * limit_, maxTransactionMessages);
    proceed();
  }

  void handleRefusal(Step step, size_t index, std::string_view description) {
    if (step == Step::commit) index = transaction_.size() == 1 ? 0 : SIZE_MAX;
    const Sent* const culprit =
        step != Step::state && index < transaction_.size() ? &transaction_[index] : nullptr;
    Failure failure =
        explainFailure(options(), description, culprit != nullptr ? &culprit->message() : nullptr);
    if (step == Step::build) failure = {failure.cause, failure.fix, true, false, RefusalCause::malformed};
    if (tokens_ && step != Step::commit) tokens_->end(false);
    if (step == Step::state) failure.cause = stateQueueText(failure.cause);
    if (failure.endsConnection || step == Step::state) {
      abandon(failure);
      return;
    }
    // An unknown failure may be all that the client says of a dead connection.
    if (!failure.isKnown) agent().send(command(Command::reconnect));
    if (tokens_ && step == Step::commit) {
      commitFailure_ = std::move(failure);
      doubtHadCommitted_ = false;
      recover();
    } else {
      blame(culprit, failure);
    }
  }

  // The transaction has been rolled back. Its other messages are sent again.
  void blame(const Sent* culprit, const Failure& failure) {
    // Earlier messages go first, so a refused one is judged only once it is the oldest.
    if (culprit != transaction_.data()) {
      limit_ = culprit == nullptr ? transaction_.size() / 2 : culprit - transaction_.data();
    } else {
      const Message& message = culprit->message();
      // A requester's temporary destination does not come back.
      const bool isGone = failure.refusal == RefusalCause::missingAddress && temporaryNameIn(message.address);
      Outcome outcome = refused(isGone ? RefusalCause::invalidAddress : failure.refusal,
                                fmt::format("at the {} {}: {}", message.atQueue ? "queue" : "topic",
                                            inQuotes(message.address), failure.text()));
      if (outcome.kind == Outcome::Kind::unavailable) unavailable_.add(keyOf(message), outcome);
      culprit->pending->answer(culprit->index, std::move(outcome));
    }
    transaction_.clear();
    proceed();
  }

  [[nodiscard]] std::string stateQueueText(const std::string& cause) const {
    return fmt::format("the state queue {} cannot be used: {}", inQuotes(options().stateQueue), cause);
  }

  void recover() {
    frame_ = command(Command::recover);
    if (tokens_) tokens_->putRecovery(frame_);
    settlesDoubt_ = tokens_ && tokens_->isInDoubt();
    sendOnceStored();
  }

  void handleRecovery(std::optional<std::string_view> token) {
    const std::optional<bool> committed = tokens_ ? tokens_->recovered(token) : std::nullopt;
    if (!committed) {
      awaitState();
      return;
    }
    stateMissingSince_.reset();
    // A provider sets aside a token that is rolled back too often, so a new one replaces it at once.
    if (settlesDoubt_) {
      doubtHadCommitted_ = *committed;
      recover();
      return;
    }
    const std::optional<Failure> failure = std::exchange(commitFailure_, std::nullopt);
    if (!failure) {
      becomeUp();
    } else if (doubtHadCommitted_) {
      confirm();
    } else {
      blame(transaction_.size() == 1 ? transaction_.data() : nullptr, *failure);
    }
  }

  void awaitState() {
    const Clock::time_point now = context().loop.now();
    const Clock::time_point since = stateMissingSince_.value_or(now);
    stateMissingSince_ = since;
    if (now - since >= stateWait && tokens_) {
      log::warning(
          "link \"{}\": the link's message is missing from the state queue {}, so the last transaction is "
          "sent again, and the messages in that transaction may arrive twice",
          context().config().name, inQuotes(options().stateQueue));
      tokens_->end(false);
    }
    abandon(
        {stateQueueText(
             "the provider has not finished the link's last transaction, or the queue has been emptied"),
         fmt::format("the gateway waits up to {} minutes, and then sends that transaction's messages again",
                     stateWait.count())});
  }

  Observer& observer_;
  MessageEncoder encoder_{context().config()};
  std::optional<StateTokens> tokens_;  // Set for exactly once.
  SendQueue<> waiting_;
  UnavailableAddresses unavailable_{context().loop};
  std::vector<Sent> transaction_;
  std::string frame_;  // It waits for the store.
  size_t limit_ = maxTransactionMessages;
  std::optional<Failure>
      commitFailure_;  // Set while the state queue is asked whether that commit took effect.
  std::optional<Clock::time_point> stateMissingSince_;
  std::uint64_t confirmed_ = 0;
  bool settlesDoubt_ = false;  // Of the recovery that is under way.
  bool doubtHadCommitted_ = false;
  bool isUp_ = false;
  CallbackGuard attempt_;
  Timer next_{context().loop};
};

}  // namespace

std::unique_ptr<Sink> makeSink(const LinkContext& context, Observer& observer) {
  return std::make_unique<JmsSink>(context, observer);
}

}  // namespace topicbridge::jms
