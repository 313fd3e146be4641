#include "adapters/kafka/cursor.h"

#include <fmt/format.h>

#include <limits>
#include <utility>

namespace topicbridge::kafka {
namespace {

constexpr std::chrono::seconds cursorRetryDelay{5};

}  // namespace

Cursor::Step Cursor::restart(Positions& positions, Clock::time_point now) {
  Step step;
  if (now < retryAt_ || needsBounds_) return step;
  const std::vector<RecordDigest>& digests = positions.digestsOf(partition_);
  if (!checked_ && !search_) search_.emplace(digests);
  if (search_ && bounds_) search_->narrow(*bounds_);
  if (search_ && search_->done()) conclude(positions, step);
  if (checked_ && bounds_) {
    const std::optional<Offset> before = positions.positionOf(partition_);
    if (auto warning = positions.clamp(partition_, *bounds_)) step.warning = std::move(warning);
    step.rewound = step.rewound || positions.positionOf(partition_) < before;
    bounds_.reset();
  }
  stopped_ = false;
  position_ = positions.positionOf(partition_).value_or(-1);
  step.fetchFrom = search_ ? search_->nextOffset() : position_;
  // Without digests, as at a route's start, the cursor first reads a few records again to make some.
  if (digests.empty() && position_ > lowestReadable_)
    step.fetchFrom = std::max(lowestReadable_, position_ - static_cast<Offset>(DigestHistory::exact));
  return step;
}

void Cursor::conclude(Positions& positions, Step& step) {
  checked_ = true;
  const std::optional<TailSearch> search = std::exchange(search_, std::nullopt);
  const auto target = search ? search->rewindTo() : std::nullopt;
  if (!target) return;
  const Offset begin = bounds_ ? bounds_->begin : 0;
  // Where records are merely absent, a route that has begun beyond them has no reason to go back.
  const Offset through = search->provesLoss() ? std::numeric_limits<Offset>::max()
                                              : positions.digestsOf(partition_).back().offset + 1;
  positions.rewind(partition_, std::max(*target, begin), through);
  step.rewound = true;
  if (!search->provesLoss()) return;
  step.warning = fmt::format(
      "{} has lost records that were read from it, as happens after an unclean leader election or when a "
      "topic is recreated, so it is read again from {}",
      nameOf(partition_), *target <= begin ? "its start" : fmt::format("offset {}", *target));
}

void Cursor::setBounds(Bounds bounds) {
  bounds_ = bounds;
  needsBounds_ = false;
  lowestReadable_ = bounds.begin;
  if (!damageAt_ || *damageAt_ < bounds.begin) trouble_.clear();
}

std::optional<Clock::time_point> Cursor::restartAt() const {
  return stopped_ ? std::optional(retryAt_) : std::nullopt;
}

bool Cursor::take(RecordDigest record, std::int32_t broker) {
  if (stopped_) return false;
  if (const std::int32_t before = std::exchange(servedBy_, broker); before >= 0 && before != broker) {
    recheck();
    return false;
  }
  if (search_) {
    if (record.offset >= search_->nextOffset()) continueSearch(record);
    return false;
  }
  if (!trouble_.empty() && record.offset >= position_) {
    trouble_.clear();
    damageAt_.reset();
  }
  return true;
}

// If the log still has the newest digest's record, and the position is just after it, reading goes on.
void Cursor::continueSearch(std::optional<RecordDigest> record) {
  if (!search_) return;
  search_->found(record);
  const bool isIntact = search_->done() && !search_->rewindTo();
  if (isIntact && record && record->offset + 1 == position_ && record->offset == search_->nextOffset() &&
      !bounds_) {
    search_.reset();
    checked_ = true;
    return;
  }
  needsBounds_ = !isIntact && !bounds_;
  stop();
}

// A new leader may show an end that is too low for a moment, so only the bounds can prove a loss.
void Cursor::reachedEnd(Offset end) {
  if (stopped_) return;
  if (!search_ && end >= position_) {
    trouble_.clear();
    damageAt_.reset();
  } else if (search_ && end > search_->nextOffset()) {
    continueSearch(std::nullopt);
  } else {
    fellOutOfLog();
  }
}

void Cursor::fellOutOfLog() {
  if (stopped_) return;
  if (!search_) checked_ = false;
  needsBounds_ = true;
  stop();
}

void Cursor::metDamage(Offset offset, std::string reason) {
  if (stopped_) return;
  if (search_) {
    // The damage lies among records that were read before, where it does no harm.
    search_.reset();
    checked_ = true;
    stop();
  } else if (offset < position_ && lowestReadable_ < position_) {
    lowestReadable_ = position_;  // The damage may lie only among the records being read again.
    stop();
  } else {
    wait(std::move(reason));
    damageAt_ = offset;
  }
}

void Cursor::wait(std::string reason) {
  trouble_ = std::move(reason);
  retryAt_ = Clock::now() + cursorRetryDelay;
  stop();
}

void Cursor::recheck() {
  checked_ = false;
  search_.reset();
  bounds_.reset();
  servedBy_ = -1;
  stop();
}

void Cursor::noteLeader(std::int32_t leader) {
  if (leader < 0) return;
  const std::int32_t before = std::exchange(leader_, leader);
  if (before >= 0 && before != leader && servedBy_ != leader) recheck();
}

std::string Cursor::trouble(std::string_view group) const {
  if (trouble_.empty() || !damageAt_) return trouble_;
  return fmt::format(
      "is damaged at offset {}: {}; make an undamaged replica its leader, or to skip that batch, stop the "
      "gateway and move the offset of the group {} past it with kafka-consumer-groups.sh",
      *damageAt_, trouble_, inQuotes(group));
}

}  // namespace topicbridge::kafka
