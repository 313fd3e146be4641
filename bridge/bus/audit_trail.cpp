#include "bridge/bus/audit_trail.h"

#include "bridge/base/bytes.h"
#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

const std::string auditRingsKey = "audit";
constexpr size_t maxAuditNameBytes = 512;

std::string auditKeyOf(size_t ring, std::uint64_t number) {
  return fmt::format("{}audit/{}/{}", largePrefix, ring, hex(number));
}

void cutTo(std::string& text, size_t most) {
  if (text.size() > most) text = text.substr(0, most) + "...";
}

// The first number orders the entries of both rings.
std::pair<std::uint64_t, AuditTrail::Entry> decodeAuditEntry(std::string_view value, bool refused) {
  ByteReader reader(value);
  const std::uint64_t order = reader.number();
  AuditTrail::Entry entry{.refused = refused, .at = static_cast<std::int64_t>(reader.number())};
  for (std::string* text :
       {&entry.actor.user, &entry.actor.from, &entry.action, &entry.target, &entry.detail})
    *text = reader.text();
  return {order, std::move(entry)};
}

}  // namespace

AuditTrail::AuditTrail(Store& store) : store_(store) {
  const auto saved = store.get(auditRingsKey);
  if (!saved) return;
  ByteReader reader(*saved);
  for (Ring& ring : rings_) ring = {reader.number(), reader.number(), reader.number()};
}

bool AuditTrail::isTooFrequent(const Actor& actor) {
  if (refusals_.empty()) minuteEndsAt_ = store_.clock().now() + std::chrono::minutes(1);
  const std::pair key(actor.user, actor.from);
  return (refusals_.size() == maxRefusalsPerMinute && !refusals_.contains(key)) ||
         ++refusals_[key] > maxRefusalsPerMinute;
}

void AuditTrail::add(Entry entry) {
  if (entry.refused && isTooFrequent(entry.actor)) {
    ++unrecorded_;
  } else {
    write(std::move(entry));
  }
}

void AuditTrail::tick() {
  if (store_.clock().now() < minuteEndsAt_) return;
  refusals_.clear();
  if (unrecorded_ == 0) return;
  write({{"(various)", "(various)"},
         "attempts",
         "",
         fmt::format("{} in the last minute came too fast to be recorded singly",
                     counted(std::exchange(unrecorded_, 0), "further refusal")),
         true});
}

void AuditTrail::write(Entry entry) {
  cutTo(entry.target, maxAuditNameBytes);
  cutTo(entry.detail, entry.refused ? 2 * maxAuditNameBytes : maxDetailBytes);
  log::write(entry.refused ? log::Level::warning : log::Level::info,
             fmt::format("audit: {} from {}: {}{}{}{}{}{}", entry.actor.user, entry.actor.from,
                         entry.refused ? "refused: " : "", entry.action, entry.target.empty() ? "" : " ",
                         entry.target, entry.detail.empty() ? "" : ": ",
                         entry.detail.substr(0, entry.detail.find('\n'))));
  std::string value;
  putNumber(value, rings_[0].next + rings_[1].next);
  putNumber(value, store_.clock().wallClockMs());
  for (const std::string* text :
       {&entry.actor.user, &entry.actor.from, &entry.action, &entry.target, &entry.detail})
    putText(value, *text);

  const size_t index = entry.refused ? 1 : 0;
  Ring& ring = rings_.at(index);
  const std::uint64_t room =
      std::min(entry.refused ? maxRefusalBytes : maxChangeBytes, store_.maxBytes() / 64);
  for (; ring.first < ring.next && ring.bytes + value.size() > room; ++ring.first) {
    ring.bytes -=
        std::min<std::uint64_t>(ring.bytes, store_.get(auditKeyOf(index, ring.first)).value_or("").size());
    store_.put(auditKeyOf(index, ring.first), std::nullopt, false);
  }
  ring.bytes = (ring.first == ring.next ? 0 : ring.bytes) + value.size();
  store_.put(auditKeyOf(index, ring.next++), std::move(value), !entry.refused);
  std::string saved;
  for (const Ring& one : rings_) {
    for (const std::uint64_t number : {one.first, one.next, one.bytes}) putNumber(saved, number);
  }
  store_.put(auditRingsKey, std::move(saved), false);
}

std::optional<AuditTrail::Entry> AuditTrail::previous(Cursor& cursor) const {
  std::optional<std::pair<std::uint64_t, Entry>> latest;
  for (size_t index = 0; index < rings_.size(); ++index) {
    std::uint64_t& before = cursor.at(index);
    // A salvage may have lost entries.
    for (before = std::min(before, rings_.at(index).next); before > rings_.at(index).first; --before) {
      const auto value = store_.get(auditKeyOf(index, before - 1));
      if (!value) continue;
      if (auto found = decodeAuditEntry(*value, index == 1); !latest || found.first > latest->first)
        latest = std::move(found);
      break;
    }
  }
  if (!latest) return std::nullopt;
  --cursor.at(latest->second.refused ? 1 : 0);
  return std::move(latest->second);
}

}  // namespace topicbridge
