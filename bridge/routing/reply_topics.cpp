#include "bridge/routing/reply_topics.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>

#include "bridge/message/formats/jms.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

constexpr std::string_view levelPrefix = "tb-reply-";
constexpr std::string_view aliasPrefix = "tb-r-";
constexpr size_t signatureDigits = 20;
constexpr size_t maxDestinationBytes = 300;

bool canCarryReplies(const Route& route) {
  return route.writeAddress.empty() && !route.shaping.topic && !route.renaming.to().isLiteral();
}

}  // namespace

ReplyTopics::ReplyTopics(const Plan& plan, std::string secret) : plan_(plan), secret_(std::move(secret)) {
  for (size_t id = 0; id < plan.routes.size(); ++id) {
    const Route& route = plan.routes[id];
    if (canCarryReplies(route))
      firstWildRoute_.try_emplace({plan.domainOf[route.from], plan.domainOf[route.to]}, id);
  }
}

std::string ReplyTopics::signatureOf(size_t link, std::string_view destination) const {
  const std::string text = fmt::format("{} {}", plan_.links[plan_.domainOf[link]].name, destination);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  if (HMAC(EVP_sha256(), secret_.data(), static_cast<int>(secret_.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data(),
           nullptr) == nullptr)
    throw std::runtime_error("OpenSSL cannot compute HMAC-SHA-256");
  return jms::toHex({reinterpret_cast<const char*>(digest.data()), signatureDigits / 2});
}

std::optional<std::string> ReplyTopics::topicFor(size_t route, std::string_view replyTo) const {
  const Route& out = plan_.routes[route];
  const auto name = jms::temporaryNameIn(replyTo);
  if (!name || replyTo.size() > maxDestinationBytes || !plan_.links[out.from].capabilities.queues)
    return std::nullopt;
  return topicLeadingBack(route, fmt::format("{}{}{}{}", levelPrefix, signatureOf(out.from, replyTo),
                                             replyTo.starts_with(jms::temporaryQueuePrefix) ? 'q' : 't',
                                             jms::withUnderscores(*name)));
}

std::optional<ReplyTopics::Alias> ReplyTopics::aliasFor(size_t route, std::string_view replyTo) const {
  const std::string level = std::string(aliasPrefix) + signatureOf(plan_.routes[route].from, replyTo);
  const auto topic = topicLeadingBack(route, level);
  return topic ? std::optional(Alias{level, *topic}) : std::nullopt;
}

std::optional<std::string> ReplyTopics::topicBehind(size_t link, std::string_view topic,
                                                    const ReplyAliases& aliases) const {
  const size_t at = topic.find(aliasPrefix);
  if (at == std::string_view::npos) return std::nullopt;
  topic.remove_prefix(at);
  const std::string_view level = takeUntil(topic, '/');
  auto behind = aliases.topicOf(level);
  // A copy of the reply for another domain keeps the alias.
  if (!behind || signatureOf(link, *behind) != level.substr(aliasPrefix.size())) return std::nullopt;
  return behind;
}

std::optional<std::string> ReplyTopics::topicLeadingBack(size_t route, std::string level) const {
  const Route& out = plan_.routes[route];
  size_t back = out.returning ? route - 1 : route + 1;
  if (!out.twoWay || !canCarryReplies(plan_.routes[back])) {
    const auto other = firstWildRoute_.find({plan_.domainOf[out.to], plan_.domainOf[out.from]});
    if (other == firstWildRoute_.end()) return std::nullopt;
    back = other->second;
  }

  // The signed level fills the last wildcard. An earlier # stands for nothing, and an earlier + for an
  // underscore.
  std::vector<std::string> levels;
  const auto& pattern = plan_.routes[back].renaming.to().levels();
  for (const Level& one : std::vector(pattern.rbegin(), pattern.rend())) {
    if (one.kind == Level::Kind::literal) {
      levels.push_back(one.text);
    } else if (!level.empty() || one.kind == Level::Kind::one) {
      levels.push_back(level.empty() ? "_" : std::exchange(level, {}));
    }
  }
  return fmt::to_string(fmt::join(levels.rbegin(), levels.rend(), "/"));
}

std::optional<std::string> ReplyTopics::destinationOf(size_t link, std::string_view topic) const {
  const size_t at = plan_.links[link].capabilities.queues ? topic.find(levelPrefix) : std::string_view::npos;
  if (at == std::string_view::npos) return std::nullopt;
  topic.remove_prefix(at + levelPrefix.size());
  const std::string_view level = takeUntil(topic, '/');
  if (level.size() <= signatureDigits) return std::nullopt;
  std::string destination(level[signatureDigits] == 'q' ? jms::temporaryQueuePrefix
                                                        : jms::temporaryTopicPrefix);
  destination += jms::withoutUnderscores(level.substr(signatureDigits + 1));
  if (CRYPTO_memcmp(signatureOf(link, destination).data(), level.data(), signatureDigits) != 0)
    return std::nullopt;
  return destination;
}

}  // namespace topicbridge
