#pragma once

#include <string>
#include <vector>

#include "adapters/mqtt/retained_reader.h"
#include "bridge/routing/filters.h"

namespace topicbridge::mqtt {

// Reads a broker's retained values for a link on Paho, over a short-lived pipelined connection. Paho cannot
// ask for them at QoS 0 without lowering the QoS of live messages too, and reads too slowly to get them all.
class Snapshot : private Dialer {
 public:
  Snapshot(const LinkContext& context, Inlet& inlet)
      : Dialer(context, Driver::pipelined), inlet_(inlet), reader_(*this, inlet) {}

  void take(std::string clientId, std::vector<Pattern> patterns, RetainedReader::Done done) {
    patterns_ = std::move(patterns);
    done_ = std::move(done);
    dial({.clientId = std::move(clientId)});
  }

  // Gives up a running take(), whose `done` then never runs.
  void close(Task closed) {
    done_ = nullptr;
    Dialer::close(std::move(closed));
  }

 private:
  void established(const ConnAck& /*connAck*/) override {
    RetainedReader::Request request{.flagMeansReplayed = true};
    for (const std::string& filter : filtersFor(patterns_, hiddenPrefix))
      request.subscriptions.push_back({filter, 0, Subscription::Retained::replay});
    reader_.read(std::move(request), patterns_, [this](const ReplayResult& result) {
      result_ = result;
      hangUp();
    });
  }

  void received(Message& message, int qos) override {
    if (!reader_.running() || reader_.classify(message, qos) != RetainedReader::Verdict::replayed ||
        isOwnTopic(optionsOf(context().config()), message.address))
      return;
    arena_.clear();
    unpackFields(message, nativeFields, arena_);
    inlet_.accept(message, {Provenance::Kind::replayed});
  }

  void receivedTooLarge(std::string_view topic, size_t bytes) override { inlet_.dropTooLarge(topic, bytes); }
  void needsRedelivery() override { abort("the disk could not keep up with the retained values"); }
  // Nothing is acknowledged at QoS 0, but waiting for the commit bounds what is in memory.
  void receivedAll(const Task& acknowledge) override { inlet_.whenStored(acknowledge); }

  void disconnected(const Ending& ending) override {
    reader_.cancel(ending.cause);
    if (!ending.cause.empty()) result_ = {ending.cause};
    if (done_) std::exchange(done_, nullptr)(std::exchange(result_, {}));
  }

  Inlet& inlet_;
  RetainedReader reader_;
  std::vector<Pattern> patterns_;
  RetainedReader::Done done_;
  ReplayResult result_;
  Arena arena_;
};

}  // namespace topicbridge::mqtt
