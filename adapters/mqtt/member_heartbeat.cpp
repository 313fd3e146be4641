#include "adapters/mqtt/member_heartbeat.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "adapters/mqtt/reasons.h"
#include "bridge/base/hash.h"
#include "bridge/base/log.h"
#include "mappings/text/text.h"

namespace topicbridge::mqtt {
namespace {

constexpr unsigned ticksOfSilence = 4;
// Each member waits this much longer than the one before it, so that they do not all try at once.
constexpr unsigned ticksPerRank = 2;
constexpr size_t maxMembers = 1000;
constexpr size_t maxEntryBytes = mebibyte;
const std::string heartbeatSubject = "roll";
const std::string takeoverSubject = "relief";

}  // namespace

MemberHeartbeat::MemberHeartbeat(const LinkContext& context, Observer& observer, Inlet& inlet, Member member)
    : Dialer(context, Driver::pipelined),
      observer_(observer),
      member_(std::move(member)),
      prefix_(fmt::format("{}{}/{}/", heartbeatRoot, context.group.name, context.config().name)),
      takeover_(context, inlet),
      ticker_(context.loop) {}

void MemberHeartbeat::join(const std::string& clientId) {
  if (ticker_.running()) return;
  clientId_ = clientId;
  ownTopic_ = prefix_ + hex(hashOf(clientId));
  tick();
}

void MemberHeartbeat::leave() {
  if (connected_) post(ownTopic_, "");
  stop();
}

void MemberHeartbeat::stop() {
  ticker_.cancel();
  takeover_.stop();
  connected_ = false;
  hangUp();
}

void MemberHeartbeat::reportTrouble(const std::string& subject, const std::string& trouble) {
  observer_.notice(
      subject,
      Notice{Notice::Weight::degraded,
             fmt::format("if another member of the group stops, this one cannot take over its messages: {}",
                         trouble)});
}

void MemberHeartbeat::established(const ConnAck& connAck) {
  connected_ = true;
  if (!connAck.retainAvailable) {
    reportTrouble(heartbeatSubject, "the broker does not retain messages");
    connected_ = false;
    return;
  }
  subscribe({prefix_ + "+", 0, Subscription::Retained::replay}, [this](std::uint8_t code) {
    if (code >= firstFailureCode) answered(0, code);
  });
  tick();
}

void MemberHeartbeat::answered(std::uint64_t /*publishNumber*/, std::uint8_t code) {
  if (code < firstFailureCode) return;
  reportTrouble(heartbeatSubject,
                fmt::format("let this user publish and subscribe on {}+; the broker says {}", prefix_,
                            reasonText(code)));
}

void MemberHeartbeat::disconnected(const Ending& ending) {
  const bool wasConnected = std::exchange(connected_, false);
  // While the broker is down, the source has reported that already.
  if (!wasConnected && !ending.cause.empty() && member_.isSubscribed())
    reportTrouble(heartbeatSubject,
                  fmt::format("the connection as {}-grp fails: {}", printable(clientId_), ending.cause));
}

void MemberHeartbeat::post(const std::string& topic, std::string_view text) {
  client().publish({{.address = topic, .body = text}, {}, 1, true});
  client().flush();
}

void MemberHeartbeat::received(Message& message, int /*qos*/) {
  const std::string topic(message.address);
  const std::string_view text = message.body.value_or("");
  if (topic == ownTopic_) {
    heardItself_ = true;
    observer_.notice(heartbeatSubject, std::nullopt);
  } else if (text.empty()) {
    others_.erase(topic);
    observer_.notice(takeoverSubject + topic, std::nullopt);
  } else if (text.size() <= maxEntryBytes && (others_.size() < maxMembers || others_.contains(topic))) {
    others_[topic] = {std::string(text)};
    if (topic != takingOver_) observer_.notice(takeoverSubject + topic, std::nullopt);
  }
}

void MemberHeartbeat::tick() {
  ticker_.start(std::chrono::seconds(1), [this] { tick(); });
  if (!active()) dial({.clientId = clientId_ + "-grp"});
  if (!member_.isSubscribed()) takeover_.stop();
  if (!connected_) return;
  post(ownTopic_, fmt::format("{}\n{}", clientId_, fmt::join(member_.filters(), "\n")));
  // Repeating the absent member's heartbeat keeps the others from taking its session over too.
  if (const auto absent = others_.find(takingOver_); absent != others_.end())
    post(takingOver_, absent->second.text);
  // Another member's silence means nothing while this member does not hear its own heartbeat.
  if (!std::exchange(heardItself_, false)) return;
  for (auto& [topic, entry] : others_) ++entry.silentTicks;
  if (takingOver_.empty() && member_.isSubscribed()) takeOverSilentMember();
}

void MemberHeartbeat::takeOverSilentMember() {
  const auto rank = static_cast<unsigned>(std::ranges::count_if(others_, [&](const auto& other) {
    return other.first < ownTopic_ && other.second.silentTicks < ticksOfSilence;
  }));
  const auto absent =
      std::ranges::max_element(others_, {}, [](const auto& other) { return other.second.silentTicks; });
  if (absent == others_.end() || absent->second.silentTicks <= ticksOfSilence + (ticksPerRank * rank)) return;

  std::string_view lines = absent->second.text;
  const std::string clientId(takeUntil(lines, '\n'));
  std::vector<std::string> filters;
  for (const std::string_view filter : split(lines, '\n')) {
    if (!filter.empty() && isPlainText(filter) && filter.size() <= maxStringBytes)
      filters.emplace_back(filter);
  }
  std::ranges::sort(filters);
  filters.erase(std::ranges::unique(filters).begin(), filters.end());
  if (absent->first != prefix_ + hex(hashOf(clientId)) || clientId.size() > maxStringBytes ||
      filters.empty()) {
    others_.erase(absent);
    return;
  }
  takingOver_ = absent->first;
  takeover_.take(clientId, std::move(filters), [this, clientId](const std::string& failure) {
    const std::string topic = std::exchange(takingOver_, "");
    if (const auto entry = others_.find(topic); entry != others_.end()) entry->second.silentTicks = 0;
    if (!failure.empty()) {
      if (member_.isSubscribed())
        reportTrouble(takeoverSubject + topic,
                      fmt::format("the session of {} was not emptied: {}", inQuotes(clientId), failure));
      return;
    }
    log::info(
        "link \"{}\": the member {} has gone, so this member has read the messages left in its session, and "
        "ended the session",
        context().config().name, inQuotes(clientId));
    if (connected_) post(topic, "");
  });
}

}  // namespace topicbridge::mqtt
