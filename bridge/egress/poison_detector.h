#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bridge/base/loop.h"
#include "bridge/store/row.h"

namespace topicbridge {

// Tells a poison message, which makes a broker close the connection, from an outage. Does no I/O.
//
// After two connections are lost under the same messages, a search begins: the first message goes alone, and
// the rest in small batches. A batch that fails is divided in the same way, until one message fails alone.
// That suspect is poison if it keeps closing connections that were well while idle, both before and after the
// broker has confirmed a later message, the probe.
class PoisonDetector {
 public:
  // A message that was sent in a batch of its own.
  struct LoneMessage {
    Sequence serial = 0;
    std::string_view address;
    size_t bytes = 0;
    Clock::duration took{};
    bool isDeadLetter = false;
  };

  // During a search only one batch may be under way, of limit() messages.
  [[nodiscard]] bool isSearching() const { return limit_ != SIZE_MAX; }
  [[nodiscard]] size_t limit() const { return limit_; }
  // How long a new connection must stand idle before anything is sent.
  [[nodiscard]] Clock::duration idleTime() const;
  // Whether the last connection narrowed the search, so that the next need not wait for the backoff.
  [[nodiscard]] bool madeProgress() const { return madeProgress_; }

  [[nodiscard]] bool hasLostConnection() const { return losses_ > 0; }
  // While that is so, call this for each message that the broker has answered, before confirmed().
  void answered(Sequence serial, bool confirmed);
  void confirmed(size_t count);
  // A batch has lost its connection, with that many messages unanswered, up to `last`. Returns whether `lone`
  // is poison.
  bool cutOff(size_t connection, size_t unanswered, Sequence last, const std::optional<LoneMessage>& lone,
              Clock::time_point now);
  // A connection ended for some other reason than a message.
  void sawOutage();

  [[nodiscard]] bool wantsProbe() const { return probesLeft_ > 0; }
  [[nodiscard]] bool hasTried(Sequence serial) const { return suspects_.contains(serial); }
  [[nodiscard]] bool hasTried(std::string_view address) const;
  void startProbe(Sequence serial, std::string_view address, Clock::time_point now);
  void foundNoProbe();

 private:
  struct Suspect {
    std::string address;
    unsigned failures = 0;
    std::optional<unsigned> failuresAtConfirmation;  // When the broker first confirmed another message.
  };

  bool countFailure(const LoneMessage& lone, Clock::time_point now);

  size_t limit_ = SIZE_MAX;
  unsigned losses_ = 0;  // Connections lost since the last unanswered messages were all confirmed.
  std::optional<size_t> lastLost_;
  size_t unanswered_ = 0;  // At the last loss.
  // The last message of each batch that was lost then, until it is answered. A count would not do, since the
  // messages of other queues can go first.
  std::vector<Sequence> awaited_;
  size_t confirmedSince_ = 0;
  bool madeProgress_ = false;

  std::map<Sequence, Suspect> suspects_;
  Sequence blocker_ = 0;  // The suspect that holds up the rest.
  Sequence probe_ = 0;
  size_t probesLeft_ = 0;
  unsigned probeRounds_ = 0;
  Clock::time_point nextProbeRound_;
  bool blockerIsAlone_ = false;
  bool blamedWithoutProbe_ =
      false;  // The last poison message had no probe, and nothing has been confirmed since.
};

}  // namespace topicbridge
