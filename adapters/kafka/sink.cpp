#include "adapters/kafka/sink.h"

#include <utility>

#include "adapters/kafka/producer.h"
#include "bridge/worker.h"

namespace topicbridge::kafka {
namespace {

// Runs the producer on a thread of its own, one piece of work at a time. Batches that come meanwhile go out
// together in the next.
class KafkaSink : public Sink {
 public:
  KafkaSink(const LinkContext& context, Observer& observer)
      : loop_(context.loop),
        observer_(observer),
        settings_(producerSettings(context)),
        where_(whereOf(context.config())),
        healthCheck_(context.loop) {}
  ~KafkaSink() override { cancelled_ = true; }
  KafkaSink(const KafkaSink&) = delete;
  KafkaSink& operator=(const KafkaSink&) = delete;

  void connect() override {
    run([this] { producer_.emplace(settings_, cancelled_, [this](bool stalled) { reportStall(stalled); }); },
        [this] { observer_.up(where_); });
  }

  void publish(std::shared_ptr<const Batch> batch, Done done) override {
    const size_t count = batch->messages.size();
    waiting_.push_back({std::move(batch), std::move(done), std::vector<Outcome>(count)});
    if (!busy_) sendWaiting();
  }

  void close(Task closed) override {
    cancelled_ = true;
    healthCheck_.cancel();
    // Ending a producer can block.
    thread_.post([this, closed = std::move(closed)] {
      producer_.reset();
      loop_.post(closed);
    });
  }

 private:
  struct Job {
    std::shared_ptr<const Batch> batch;
    Done done;
    std::vector<Outcome> outcomes;
  };

  void run(Task work, Task succeeded) {
    busy_ = true;
    healthCheck_.cancel();
    thread_.post([this, work = std::move(work), succeeded = std::move(succeeded)] {
      try {
        work();
        loop_.post([this, succeeded] {
          succeeded();
          finish();
        });
      } catch (const LinkDown& failure) {
        producer_.reset();
        loop_.post([this, cause = std::string(failure.what())] { fail(cause); });
      }
    });
  }

  void sendWaiting() {
    sending_ = std::exchange(waiting_, {});
    run(
        [this] {
          std::vector<Producer::Parcel> parcels;
          for (Job& job : sending_) {
            for (size_t at = 0; at < job.outcomes.size(); ++at) {
              parcels.push_back(
                  {&job.batch->messages[at], &job.outcomes[at], job.batch->retriesAddress && at == 0});
            }
          }
          if (producer_) producer_->send(parcels);
        },
        [] {});
  }

  void finish() {
    // The next round starts before this one's outcomes are worked through.
    std::vector<Job> sent = std::exchange(sending_, {});
    busy_ = false;
    if (!waiting_.empty()) sendWaiting();
    for (Job& job : sent) job.done(std::move(job.outcomes));
    if (busy_ || cancelled_) return;
    healthCheck_.start(std::chrono::seconds(1), [this] {
      run(
          [this] {
            if (producer_) producer_->checkHealth();
          },
          [] {});
    });
  }

  void fail(const std::string& cause) {
    busy_ = false;
    observer_.down(cause);
    observer_.notice("stall", std::nullopt);
    for (std::vector<Job>* jobs : {&sending_, &waiting_}) {
      for (Job& job : std::exchange(*jobs, {})) job.done(std::move(job.outcomes));
    }
  }

  void reportStall(bool stalled) {
    loop_.post([this, stalled] {
      const Notice notice{
          Notice::Weight::degraded,
          "Kafka is not confirming messages; a partition may lack its leader or enough replicas"};
      observer_.notice("stall", stalled ? std::optional(notice) : std::nullopt);
    });
  }

  Loop& loop_;
  Observer& observer_;
  const Settings settings_;
  const std::string where_;
  Timer healthCheck_;
  bool busy_ = false;
  std::vector<Job> waiting_;
  std::atomic<bool> cancelled_ = false;

  // The thread's, while busy.
  std::vector<Job> sending_;
  std::optional<Producer> producer_;
  Worker thread_{"kafka-send"};  // Last, so that it ends first.
};

}  // namespace

std::unique_ptr<Sink> makeSink(const LinkContext& context, Observer& observer) {
  return std::make_unique<KafkaSink>(context, observer);
}

}  // namespace topicbridge::kafka
