#include "bridge/egress/poison_detector.h"

#include <algorithm>
#include <array>
#include <utility>

namespace topicbridge {
namespace {

using namespace std::chrono_literals;

// How long a connection stands idle before a suspect is sent, by its failures so far. A network that fails at
// regular intervals cannot match them all.
constexpr std::array<std::chrono::milliseconds, 6> idleTimes{0ms, 0ms, 500ms, 2s, 4s, 4s};
// A connection costs far more than a batch, often a second or two. So a search loses few connections.
constexpr size_t searchParts = 16;
constexpr unsigned failuresBeforeProbe = 4;
constexpr unsigned failuresOfPoison = 5;
constexpr unsigned failuresAfterConfirmation = 2;
// A connection that closes later than this, plus the time to send the message, is not blamed on the message.
constexpr auto promptWithin = 3s;
constexpr size_t slowestBytesPerMs = 250;
// A probe that passes at the very end of an outage overtakes good messages, so probing is short and rare.
constexpr size_t firstRoundProbes = 16;
constexpr auto firstRoundPause = 10s;
constexpr unsigned maxRoundDoublings = 6;
constexpr size_t maxSuspects = 10'000;
// After this many confirmations, suspects that have not failed again have left their queues.
constexpr size_t confirmedToForget = 4096;

}  // namespace

Clock::duration PoisonDetector::idleTime() const {
  const auto found = suspects_.find(blocker_);
  if (found == suspects_.end() || probe_ != 0) return 0s;
  const Suspect& blocker = found->second;
  if (blocker.failuresAtConfirmation || blocker.failures >= idleTimes.size()) return 0s;
  return blocker.failures < failuresBeforeProbe || blockerIsAlone_ ? idleTimes.at(blocker.failures) : 0s;
}

void PoisonDetector::answered(Sequence serial, bool confirmed) {
  std::erase(awaited_, serial);
  const auto found = suspects_.find(serial);
  if (found == suspects_.end()) return;
  if (confirmed && found->second.failures > 0) {
    sawOutage();
  } else if (confirmed || serial != probe_) {
    suspects_.erase(found);
  }
}

void PoisonDetector::confirmed(size_t count) {
  if (count == 0 || losses_ == 0) return;
  confirmedSince_ += count;
  blamedWithoutProbe_ = false;
  probesLeft_ = 0;
  probeRounds_ = 0;
  nextProbeRound_ = {};
  for (auto& [serial, suspect] : suspects_) {
    if (!suspect.failuresAtConfirmation) suspect.failuresAtConfirmation = suspect.failures;
  }
  const bool forgets = confirmedSince_ >= confirmedToForget;
  const bool searching = confirmedSince_ < unanswered_ || (!awaited_.empty() && !forgets);
  if (!searching && (suspects_.empty() || forgets)) {
    *this = {};
  } else if (isSearching() && std::exchange(probe_, 0) == 0) {
    limit_ =
        searching ? (unanswered_ + searchParts - 1) / searchParts : std::min(2 * limit_, confirmedToForget);
  }
}

bool PoisonDetector::cutOff(size_t connection, size_t unanswered, Sequence last,
                            const std::optional<LoneMessage>& lone, Clock::time_point now) {
  if (std::exchange(lastLost_, connection) != connection) {
    if (++losses_ >= 2) limit_ = 1;
    madeProgress_ = std::exchange(confirmedSince_, 0) > 0 && isSearching();
    unanswered_ = 0;
    awaited_.clear();
  }
  unanswered_ += unanswered;
  if (!lone) {
    awaited_.push_back(last);
    return false;
  }
  if (lone->took <= promptWithin + std::chrono::milliseconds(lone->bytes / slowestBytesPerMs))
    return countFailure(*lone, now);
  sawOutage();
  return false;
}

bool PoisonDetector::countFailure(const LoneMessage& lone, Clock::time_point now) {
  Suspect& suspect = suspects_.try_emplace(lone.serial, Suspect{std::string(lone.address)}).first->second;
  const unsigned failures = ++suspect.failures;
  if (std::exchange(probe_, 0) == lone.serial) return false;
  madeProgress_ = true;
  if (std::exchange(blocker_, lone.serial) != lone.serial) blockerIsAlone_ = false;

  const auto atConfirmation = suspect.failuresAtConfirmation;
  const bool proven =
      atConfirmation && failures >= std::max(failuresOfPoison, *atConfirmation + failuresAfterConfirmation);
  // With nothing else to send there is no probe. One message may then be blamed on its failures alone, but
  // not several in a row. Its own dead letter, sent to the same broker, does not count as a second.
  const bool likely = !atConfirmation && blockerIsAlone_ && (!blamedWithoutProbe_ || lone.isDeadLetter) &&
                      failures >= idleTimes.size();
  if (proven || likely) {
    blamedWithoutProbe_ = likely;
    suspects_.erase(lone.serial);
    nextProbeRound_ = {};
    return true;
  }
  if (atConfirmation || failures < failuresBeforeProbe) return false;
  madeProgress_ = false;
  if (now >= nextProbeRound_ && suspects_.size() < maxSuspects)
    probesLeft_ = firstRoundProbes << probeRounds_;
  return false;
}

void PoisonDetector::sawOutage() {
  suspects_.clear();
  blocker_ = 0;
  probe_ = 0;
  probesLeft_ = 0;
  madeProgress_ = false;
}

bool PoisonDetector::hasTried(std::string_view address) const {
  return std::ranges::any_of(suspects_, [&](const auto& entry) { return entry.second.address == address; });
}

void PoisonDetector::startProbe(Sequence serial, std::string_view address, Clock::time_point now) {
  suspects_[serial].address = address;
  probe_ = serial;
  blockerIsAlone_ = false;
  madeProgress_ = true;
  if (--probesLeft_ > 0) return;
  nextProbeRound_ = now + (firstRoundPause * (1U << probeRounds_));
  probeRounds_ = std::min(probeRounds_ + 1, maxRoundDoublings);
}

// If earlier probes have failed as well, the broker may be taking nothing at all.
void PoisonDetector::foundNoProbe() {
  probesLeft_ = 0;
  blockerIsAlone_ = suspects_.size() == 1;
  madeProgress_ = blockerIsAlone_ && suspects_.begin()->second.failures < idleTimes.size();
}

}  // namespace topicbridge
