#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "bridge/adapter/supervisor.h"
#include "bridge/egress/batch_builder.h"
#include "bridge/egress/send_window.h"
#include "bridge/egress/settler.h"
#include "bridge/ingress/route_queues.h"
#include "bridge/store/scheduler.h"

namespace topicbridge {

// The sending half of a link: drains every queue that leads to it, in the order that Scheduler gives, and
// forgets a message only once the broker has confirmed it. This is the gateway's one retry loop.
//
// A batch is staged (read from the queues by BatchBuilder), sent, and completed (applied by Settler).
class Outbound {
 public:
  struct Collaborators {
    Queues& queues;
    const RouteQueues& routes;
    Trimmer& trimmer;
    MemoryBudget& memory;
    EchoLedgers& ledgers;
    DeadLetters& deadLetters;
    Counters& counters;
    Latency& latency;
    Task changed;  // Runs when the connection has come or gone.
    Task drained;  // Runs when entries have left their queues.
  };

  Outbound(const Collaborators& with, LinkContext context, const Adapter& adapter, bool exactlyOnce);

  // Call before start(), and after each reload that keeps this half.
  void setRoutes(const RoutingTablePtr& table, size_t link);
  void start();
  // Some queue that leads here is new, has been paused or resumed, or has a new order group or rate.
  void adoptQueues();
  // Stops sending, and waits a few seconds at most for what is under way.
  void close(Task closed);
  // Sends what there is room for.
  void pump();
  // A link that needs a listener sends only while its domain's sources are subscribed.
  void setListening(bool listening);
  // Call once a second.
  void tick();

  [[nodiscard]] const ExpectedEchoes& echoes() const { return echoes_; }
  [[nodiscard]] bool sendsExactlyOnce() const { return journal_.isExactlyOnce(); }
  // Whether the broker may have copies that only a sink which sends exactly once can ask about.
  [[nodiscard]] bool hasCopiesInDoubt() const { return !isSending() && !journal_.inDoubt().empty(); }
  [[nodiscard]] bool isSending() const { return !inFlight_.empty(); }
  // Whether every entry up to `sequence` has left the queues.
  [[nodiscard]] bool hasSentThrough(Sequence sequence) const;
  [[nodiscard]] const Supervisor& supervisor() const { return supervisor_; }
  [[nodiscard]] bool knowsOfSource() const { return context_.hasSource; }
  // If the link is connected but nothing that it sends is confirmed, says so. Otherwise gives nothing.
  [[nodiscard]] std::string stall() const;

 private:
  enum class State : std::uint8_t { offline, online, finishingBatches, closingSink, closed };
  // Where the next batch comes from. Each value outranks those before it, until rewind().
  enum class Reading : std::uint8_t {
    inOrder,
    journalFirst,    // The journal may have open records that are in no batch.
    rewindForGap,    // The reader has passed over entries. Nothing is sent until the batches under way are
                     // done.
    rewindToResend,  // As before, but some message must be sent again, so none behind it may be forgotten.
  };
  enum class Staging : std::uint8_t { staged, nothing, needsMemory };
  using Stage = InFlightBatch::Stage;

  void connectionChanged();
  void delayResending();
  [[nodiscard]] bool hasRoom() const;
  // How many messages the next batch may have.
  [[nodiscard]] size_t batchLimit() const;
  [[nodiscard]] size_t roomInWindow() const;
  [[nodiscard]] QueueReader readerOfAll();
  std::optional<Item> nextDue(QueueReader& reader, bool fromParked);
  std::optional<Staging> stageTurn(size_t limit);
  Staging stage(QueueReader& reader, size_t limit, ParkedAddress* fromParked);
  Clock::time_point stageParked();
  bool stageOutOfTurn();
  bool hasMemoryFor(const Item& item);
  void retryOverflow();
  void endOverflow();
  void submit(InFlightBatch& batch);
  void sendStaged();
  void answered(InFlightBatch& batch, std::vector<Outcome> outcomes);
  void completeAnswered();
  void complete(InFlightBatch& batch);
  void watchForPoison(const InFlightBatch& batch);
  void becameIdle();
  void rewind();
  void watchForStall();
  void closeSink();
  void pumpAfter(Timer& timer, Clock::duration delay) {
    timer.start(delay, [this] { pump(); });
  }

  LinkContext context_;
  Loop& loop_;
  Queues& queues_;
  const RouteQueues& routes_;
  Trimmer& trimmer_;
  Task changed_;
  Task drained_;
  Supervisor supervisor_;
  Journal journal_;
  std::unique_ptr<Sink> sink_;
  SinkLimits limits_ = sink_->limits();
  PartitionedSink* partitions_ = dynamic_cast<PartitionedSink*>(sink_.get());
  ParkedQueues parked_;
  ExpectedEchoes echoes_;
  BatchBuilder builder_;
  Settler settler_;
  PoisonDetector poison_;
  std::optional<Item> probe_;

  State state_ = State::offline;
  Reading reading_ = Reading::inOrder;
  bool listening_ = true;
  std::vector<Queue*> own_;  // The route queues that lead here and are not paused.
  std::vector<bool> ownsQueue_;
  Scheduler scheduler_{queues_};
  SendWindow window_;
  std::optional<Clock::time_point>
      notBefore_;  // Set if stage() has stopped at an entry that its rate holds back.
  MemoryBudget::Account memory_;
  std::deque<InFlightBatch> inFlight_;
  size_t messagesInFlight_ = 0;
  size_t awaitingAnswer_ = 0;  // Those of them that are sent, or about to be, and have no outcome yet.
  size_t parkedAwaitingAnswer_ = 0;
  size_t connection_ = 0;  // Numbers the connections.
  size_t unanswered_ =
      0;  // Messages of lost connections, or of an earlier run, that the broker may be working on.
  // Set while the oldest message is refused and no more addresses can be parked: when to try it again.
  std::optional<Clock::time_point> overflowRetryAt_;
  Clock::time_point movedAt_ = loop_.now();
  std::uint64_t sinkProgress_ = 0;
  bool stalled_ = false;
  Backoff backoff_;
  Timer pause_{loop_};
  Timer resendDelay_{loop_};
  Timer nextLook_{loop_};
  Clock::time_point nextLookAt_;
  Timer closeTimeout_{loop_};
  Task closed_;
  CallbackGuard guard_;
};

}  // namespace topicbridge
