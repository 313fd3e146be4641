#include "bridge/echo_ledger.h"

#include <utility>

#include "bridge/bytes.h"
#include "bridge/hash.h"

namespace topicbridge {

EchoLedger::EchoLedger(Store& store, const std::string& link, std::chrono::seconds timeout)
    : store_(store),
      countPrefix_("echo/" + link + "/"),
      retainedPrefix_("retained/" + link + "/"),
      clockKey_("echo_clock/" + link),
      timeout_(static_cast<std::uint64_t>(timeout.count())),
      mayExpect_(!store.scanSynced(countPrefix_, "", 1).empty()) {
  if (const auto saved = store_.get(clockKey_)) clock_ = ByteReader(*saved).number();
  lastExpectedAt_ = clock_;
}

std::string EchoLedger::keyOf(std::uint64_t hash) const { return countPrefix_ + hex(hash); }

EchoLedger::Count EchoLedger::read(const std::string& key) {
  const auto value = store_.get(key);
  if (!value) return {};
  ByteReader reader(*value);
  const Count count{reader.number(), reader.number()};
  return clock_ - count.sentAt > timeout_ ? Count{} : count;
}

void EchoLedger::write(std::string key, Count count) {
  std::optional<std::string> value;
  if (count.copies > 0) {
    putNumber(value.emplace(), count.copies);
    putNumber(*value, count.sentAt);
  }
  store_.put(std::move(key), std::move(value));
}

void EchoLedger::expect(std::uint64_t hash) {
  std::string key = keyOf(hash);
  const Count count{read(key).copies + 1, clock_};
  write(std::move(key), count);
  mayExpect_ = true;
  lastExpectedAt_ = clock_;
}

EchoLedger::Count EchoLedger::take(std::uint64_t hash) {
  std::string key = keyOf(hash);
  const Count count = read(key);
  if (count.copies > 0) write(std::move(key), {count.copies - 1, count.sentAt});
  return count;
}

bool EchoLedger::consume(std::uint64_t hash) {
  const Count count = take(hash);
  // With several copies under one hash, there is no telling how old this one is.
  if (count.copies == 1 && count.sentAt == clock_) sawRecentEcho_ = true;
  return count.copies > 0;
}

void EchoLedger::age(bool sourcePaused) {
  if (!mayExpect_) return;
  if (!std::exchange(sawRecentEcho_, false) && !sourcePaused) return;
  advance(1);
  sweep();
}

void EchoLedger::forgetAll() {
  if (mayExpect_) advance(timeout_ + 1);
}

void EchoLedger::advance(std::uint64_t seconds) {
  clock_ += seconds;
  std::string value;
  putNumber(value, clock_);
  store_.put(clockKey_, std::move(value), false);
}

// Deletes some counts that have timed out.
void EchoLedger::sweep() {
  constexpr std::uint64_t atOnce = 2000;
  const StateEntries entries = store_.scanSynced(countPrefix_, sweptUpTo_, atOnce);
  if (entries.empty() && sweptUpTo_.empty() && clock_ - lastExpectedAt_ > timeout_) mayExpect_ = false;
  for (const auto& [key, value] : entries) {
    if (read(key).copies == 0) store_.put(key, std::nullopt, false);
  }
  sweptUpTo_ = entries.size() < atOnce ? "" : entries.rbegin()->first;
}

void EchoLedger::rememberRetained(std::string_view address, std::optional<std::string_view> path) {
  store_.put(retainedPrefix_ + hex(hashOf(address)), path ? std::optional(std::string(*path)) : std::nullopt);
}

std::optional<std::string> EchoLedger::retainedPath(std::string_view address) {
  return store_.get(retainedPrefix_ + hex(hashOf(address)));
}

}  // namespace topicbridge
