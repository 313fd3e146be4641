#include <fmt/format.h>

#include <deque>
#include <utility>

#include "adapters/kafka/adapter.h"
#include "adapters/kafka/consumer.h"
#include "bridge/base/worker.h"

namespace topicbridge::kafka {
namespace {

constexpr size_t maxShownTroubles = 10;

// Runs the consumer on a thread of its own, and passes its records to the core with their positions.
class KafkaSource : public Source {
 public:
  KafkaSource(const LinkContext& context, RouteSubscriptions wanted, Observer& observer, Inlet& inlet)
      : context_(context),
        wanted_(std::move(wanted)),
        observer_(observer),
        inlet_(inlet),
        settings_(consumerSettings(context)) {
    // A cursor must learn that a record which it seeks is absent.
    settings_["enable.partition.eof"] = "true";
  }
  ~KafkaSource() override { cancel(); }

  void connect() override {
    if (retired_) {
      forgetPositions();
      return;
    }
    const auto shared = std::make_shared<SharedState>(Positions(
        wanted_, context_.config().capabilities.naming, !context_.group.name.empty(), inlet_.loadState()));
    shared_ = shared;
    if (wanted_.empty()) {
      // The group has no member now, and Kafka expires its offsets by itself.
      savePositions();
      shared_.reset();
      joined();
      return;
    }
    thread_.post([this, shared] {
      std::string cause;
      try {
        Consumer(settings_, *shared, events()).run();
      } catch (const LinkDown& failure) {
        cause = failure.what();
      }
      post([this, cause] { ended(cause); });
    });
  }

  [[nodiscard]] std::optional<std::uint64_t> lag() const override {
    const std::int64_t lag = shared_ ? shared_->lag.load() : -1;
    return lag < 0 ? std::nullopt : std::optional<std::uint64_t>(lag);
  }

  void heldChanged() override {
    if (!inlet_.held()) post([this] { deliver(); });
  }

  // Unread records stay in Kafka.
  void retire() override {
    retired_ = true;
    cancel();
  }

  void close(Task closed) override {
    closed_ = std::move(closed);
    if (shared_) {
      cancel();
    } else {
      post([this] { ended(""); });
    }
  }

 private:
  ConsumerEvents events() {
    return {[this] { post([this] { savePositions(); }); }, [this] { post([this] { joined(); }); },
            [this](std::shared_ptr<Records> records) {
              post([this, records = std::move(records)] {
                waiting_.push_back(records);
                deliver();
              });
            },
            [this](const std::string& subject, const std::optional<Notice>& notice) {
              post([this, subject, notice] { report(subject, notice); });
            }};
  }

  // May be called from the consumer's thread.
  void post(Task task) { context_.loop.post(lifetime_(std::move(task))); }

  void report(const std::string& subject, const std::optional<Notice>& notice) {
    if (notice ? notice->weight == Notice::Weight::remark : !troubles_.contains(subject)) {
      observer_.notice(subject, notice);
      return;
    }
    inherited_.erase(subject);
    if (notice) {
      troubles_[subject] = *notice;
      if (shown_.size() < maxShownTroubles) shown_.insert(subject);
    } else {
      troubles_.erase(subject);
    }
    if (shown_.contains(subject)) observer_.notice(subject, notice);
    if (!notice) shown_.erase(subject);
    if (!summary_.running()) summary_.start(std::chrono::milliseconds(200), [this] { summarise(); });
  }

  // Counts the troubles that are not shown, since a broker that is down may have led thousands of partitions.
  void summarise() {
    std::optional<Notice> summary;
    for (const auto& [subject, notice] : troubles_) {
      if (shown_.size() < maxShownTroubles && shown_.insert(subject).second)
        observer_.notice(subject, notice);
      if (shown_.contains(subject) || (summary && summary->weight >= notice.weight)) continue;
      summary = {notice.weight,
                 fmt::format("{} topics or partitions in all cannot be read", troubles_.size())};
    }
    observer_.notice(" more to read", summary);
  }

  void forgetPositions() {
    for (const auto& [key, value] : inlet_.loadState()) inlet_.putState(key, std::nullopt);
    joined();
  }

  void savePositions() {
    const std::lock_guard lock(shared_->mutex);
    for (auto& [key, value] : shared_->positions.takeChanges()) inlet_.putState(key, std::move(value));
  }

  void joined() {
    for (const std::string& subject : std::exchange(inherited_, {})) report(subject, std::nullopt);
    inlet_.whenStored(untilEnded_([this] { observer_.up(whereOf(context_.config())); }));
  }

  // Stops at the very record that fills a queue. Later records wait here, and no more are fetched.
  void deliver() {
    // Once the source is closing, the routes may no longer be the ones that its positions are for.
    if (waiting_.empty() || inlet_.held() || closed_) return;
    std::map<Partition, Offset> reached;
    size_t finished = 0;
    for (; !waiting_.empty() && deliverFirst(reached); ++finished) {
      waiting_.pop_front();
      next_ = 0;
    }
    savePositions();
    inlet_.whenSafe([shared = shared_, reached = std::move(reached), finished] {
      const std::lock_guard lock(shared->mutex);
      for (const auto& [partition, offset] : reached) {
        if (offset > 0) shared->stored[partition] = offset;
      }
      shared->unstored -= finished;
      shared->changed.notify_one();
    });
  }

  // Returns whether it reached the end of the batch.
  bool deliverFirst(std::map<Partition, Offset>& reached) {
    const Records& records = *waiting_.front();
    const std::lock_guard lock(shared_->mutex);
    auto current = reached.end();
    for (; next_ < records.messages.size() && !inlet_.held(); ++next_) {
      const Message& message = records.messages[next_];
      const auto number = static_cast<std::int32_t>(message.lane);
      if (current == reached.end() || current->first.number != number ||
          current->first.topic != message.address) {
        current = reached.try_emplace({std::string(message.address), number}).first;
      }
      const Positions::Claim claim = shared_->positions.claim(current->first, records.digests[next_]);
      if (!claim.isNew) continue;
      current->second = records.digests[next_].offset + 1;
      inlet_.accept(message, {.onlyRoutes = claim.onlyRoutes});
    }
    return next_ == records.messages.size();
  }

  void cancel() {
    if (!shared_) return;
    const std::lock_guard lock(shared_->mutex);
    shared_->cancelled = true;
    shared_->changed.notify_one();
  }

  void ended(const std::string& cause) {
    waiting_.clear();
    next_ = 0;
    shared_.reset();
    untilEnded_.cancel();
    for (const auto& [subject, notice] : troubles_) inherited_.insert(subject);
    if (closed_) {
      std::exchange(closed_, nullptr)();
    } else if (retired_) {
      forgetPositions();
    } else {
      observer_.down(cause);
    }
  }

  LinkContext context_;
  RouteSubscriptions wanted_;
  Observer& observer_;
  Inlet& inlet_;
  Settings settings_;
  std::map<std::string, Notice> troubles_;  // By subject.
  std::set<std::string> shown_;
  std::set<std::string> inherited_;  // An earlier consumer's troubles, until the present one has joined.
  Timer summary_{context_.loop};
  std::shared_ptr<SharedState> shared_;  // Null unless a consumer is running.
  std::deque<std::shared_ptr<Records>> waiting_;
  size_t next_ = 0;  // The next record of the first waiting batch.
  bool retired_ = false;
  Task closed_;
  CallbackGuard untilEnded_;        // Cancelled when a consumer ends.
  CallbackGuard lifetime_;          // Never cancelled, so the consumer's thread may wrap tasks too.
  Worker thread_{"kafka-receive"};  // Declared last, so that it ends before the other members.
};

}  // namespace

std::set<std::string> subscriptionsOf(const LinkContext& context, const RouteSubscriptions& wanted) {
  return Positions(wanted, context.config().capabilities.naming, false, {}).subscriptions();
}

std::unique_ptr<Source> makeSource(const LinkContext& context, const RouteSubscriptions& wanted,
                                   Observer& observer, Inlet& inlet) {
  return std::make_unique<KafkaSource>(context, wanted, observer, inlet);
}

}  // namespace topicbridge::kafka
