#include "adapters/amqp/client/broker_answers.h"

#include <fmt/format.h>
#include <proton/connection.h>
#include <proton/link.h>

#include <algorithm>

#include "adapters/amqp/codec/engine.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

std::string openProperty(pn_connection_t* connection, std::string_view name) {
  constexpr size_t maxBytes = 100;
  return printable(remoteProperty(connection, name).substr(0, maxBytes));
}

bool startsWithOneOf(std::string_view address, const std::vector<std::string_view>& starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return address.starts_with(start); });
}

using Meaning = std::pair<std::string_view, RefusalCause>;

constexpr std::array conditionMeanings{
    Meaning{"amqp:link:message-size-exceeded", RefusalCause::tooLarge},
    Meaning{"amqp:decode-error", RefusalCause::malformed},
    Meaning{"amqp:invalid-field", RefusalCause::malformed},
    Meaning{"amqp:not-allowed", RefusalCause::malformed},
    Meaning{"amqp:not-implemented", RefusalCause::malformed},
    Meaning{"com.microsoft:argument-error", RefusalCause::malformed},
    Meaning{"com.microsoft:argument-out-of-range", RefusalCause::malformed},
    Meaning{"amqp:unauthorized-access", RefusalCause::authority},
    Meaning{"amqp:not-found", RefusalCause::missingAddress},
    Meaning{"amqp:resource-deleted", RefusalCause::missingAddress},
    Meaning{"amqp:resource-limit-exceeded", RefusalCause::quota},
    Meaning{"amqp:resource-locked", RefusalCause::load},
    Meaning{"com.microsoft:server-busy", RefusalCause::load}};

// Artemis names nearly every refusal `failed`, and RabbitMQ reports a message that is too large as a failed
// precondition. Only their descriptions give the cause.
constexpr std::array<std::string_view, 2> vagueConditions{"failed", "amqp:precondition-failed"};
constexpr std::array descriptionMeanings{
    Meaning{"too large", RefusalCause::tooLarge}, Meaning{"is bigger than", RefusalCause::tooLarge},
    Meaning{"is larger than", RefusalCause::tooLarge}, Meaning{"decod", RefusalCause::malformed}};

}  // namespace

RefusalCause causeOf(std::string_view condition) {
  const std::string_view name = condition.substr(0, condition.find(": "));
  const auto* const named = std::ranges::find(conditionMeanings, name, &Meaning::first);
  if (named != conditionMeanings.end()) return named->second;
  if (std::ranges::count(vagueConditions, name) == 0) return RefusalCause::unstated;
  const auto* const described = std::ranges::find_if(descriptionMeanings, [&](const Meaning& meaning) {
    return condition.find(meaning.first) != std::string_view::npos;
  });
  return described == descriptionMeanings.end() ? RefusalCause::unstated : described->second;
}

std::string_view conditionIn(std::string_view ending) {
  for (const std::string_view words : {sessionEnded, connectionClosed}) {
    const size_t at = ending.find(words);
    if (at == std::string_view::npos) continue;
    // A colon and a space come before the condition.
    return ending.substr(std::min(ending.size(), at + words.size() + 2));
  }
  return "";
}

std::string refusalText(std::string_view what, std::string_view condition) {
  return fmt::format("the broker refused {}: {}", what, condition.empty() ? "it gave no reason" : condition);
}

BrokerAnswers::BrokerAnswers(pn_connection_t* connection, const Options& options)
    : options_(options),
      name_(openProperty(connection, "product")),
      topicPrefix_(openProperty(connection, "topic-prefix")),
      sharesSubscriptions_(hasSymbol(pn_connection_remote_offered_capabilities(connection), "SHARED-SUBS")) {
  const std::string version = openProperty(connection, "version");
  const auto major = parseDigits(version.substr(0, version.find('.')));
  const std::string words = lowerCase(name_);
  const auto* const known = std::ranges::find_if(products, [&](const Product& product) {
    return words.find(product.word) != std::string::npos && (!major || *major >= product.fromVersion);
  });
  if (!version.empty()) name_ += " " + version;
  if (known == products.end()) return;
  product_ = known;
  fitting_ = std::ranges::find(profiles, known->profile, &Profile::name);
}

bool BrokerAnswers::fits() const { return fitting_ == nullptr || fitting_->name == options_.profile.name; }

std::string BrokerAnswers::profileAdvice() const {
  return fmt::format("the broker is {}, so set `profile: {}`", name_, fitting_->name);
}

std::optional<Notice> BrokerAnswers::profileNotice() const {
  if (fits()) return std::nullopt;
  // Any other profile relies on things that this broker does not do.
  const bool isGeneric = options_.profile.name == profiles.front().name;
  return Notice{isGeneric ? Notice::Weight::remark : Notice::Weight::unready,
                fmt::format("the link has the profile {}, but {}", options_.profile.name, profileAdvice())};
}

std::string BrokerAnswers::destinationFault(const WireAddress& destination) const {
  const Profile& profile = options_.profile;
  const std::string address = addressOn(profile, destination);
  if (!fits() && address != destination.name)
    return fmt::format("the profile {} would send the address {}; {}", profile.name, inQuotes(address),
                       profileAdvice());
  if (destination.kind != DestinationKind::topic) return "";
  if (product_ == nullptr) {
    if (address.starts_with(topicPrefix_)) return "";
    return fmt::format(
        "the broker says that its topics start with {}; set `profile: activemq` if it is a kind of "
        "ActiveMQ",
        inQuotes(topicPrefix_));
  }
  if (product_->topicAddresses.empty() || startsWithOneOf(address, product_->topicAddresses)) return "";
  return "the broker would take the topic for a queue; " +
         (fits() ? fmt::format("on {}, name a queue in `to_address` or `from_address`", name_)
                 : profileAdvice());
}

bool BrokerAnswers::isTransient(const Node& node) const {
  return product_ != nullptr && node.exchange.empty() &&
         startsWithOneOf(addressOn(options_.profile, node.destination()), product_->transientAddresses);
}

Notice BrokerAnswers::transientNotice(const Node& node) const {
  const std::string cause =
      fmt::format("the broker does not keep {} while the gateway is away, so what is published then is lost",
                  Node{false, node.address}.description());
  if (options_.allowsTransientSubscriptions) return {Notice::Weight::remark, cause};
  return {Notice::Weight::unready,
          fmt::format("{}; {}, or accept that with `allow_transient_subscriptions: true`", cause,
                      fits() ? "read a durable queue with `from_address`" : profileAdvice())};
}

std::string BrokerAnswers::nodeFault(const Node& node) const {
  const Profile& profile = options_.profile;
  if (isTransient(node) && !options_.allowsTransientSubscriptions) return transientNotice(node).text;
  const auto because = [&](const std::string& cause) {
    return fmt::format("{} cannot be read: {}", node.description(), cause);
  };
  if (const std::string fault = destinationFault(node.destination()); !fault.empty()) return because(fault);
  if (node.isQueue || !node.exchange.empty()) return "";
  if (!fits() && !options_.namesSigns && node.hasWildcard(profile) &&
      (profile.separator != fitting_->separator || profile.oneLevel != fitting_->oneLevel) &&
      node.address != std::string(1, fitting_->anyLevels) && !isTransient(node))
    return because("the subscription's wildcards would match nothing; " + profileAdvice() +
                   ", or set `separator` if you have changed the broker's wildcards");
  if (!node.share.empty() && profile.share.empty() && !sharesSubscriptions_) {
    return because(
        "the broker has no shared subscriptions, so each member of the group would get every message; read a "
        "queue with `from_address`, or add `standby` to `group`");
  }
  return "";
}

std::string BrokerAnswers::kindFault(pn_link_t* link, const WireAddress& destination) const {
  pn_terminus_t* const far = farEndOf(link);
  const bool saysTopic = hasSymbol(pn_terminus_capabilities(far), "topic");
  const bool saysQueue = hasSymbol(pn_terminus_capabilities(far), "queue");
  if (destination.kind == DestinationKind::queue && saysTopic && !saysQueue)
    return "the broker's attach says that it is a topic; name it in `topic`, or name a queue";
  if (destination.kind != DestinationKind::topic || saysTopic || !options_.profile.exchange.empty())
    return "";
  if (saysQueue)
    return "the broker's attach says that it is a queue; name it in `to_address` or `from_address`";
  const bool copies =
      pn_link_is_receiver(link) && pn_terminus_get_distribution_mode(far) == PN_DIST_MODE_COPY;
  if (copies || product_ != nullptr || !options_.profile.mustConfirmTopics ||
      options_.allowsUnconfirmedTopics)
    return "";
  return "the broker's attach does not confirm that it is a topic; set the link's `profile`, name a queue in "
         "`to_address` or `from_address`, or set `allow_unconfirmed_topics: true` if you know that it is a "
         "topic";
}

std::optional<Notice> BrokerAnswers::shortfall(pn_link_t* link, const Node& node) const {
  const auto remark = [&](const std::string& what) {
    return Notice{Notice::Weight::remark, fmt::format("on {}, the broker {}", node.description(), what)};
  };
  if (isTransient(node)) return transientNotice(node);
  if (!node.isQueue && node.exchange.empty()) {
    pn_terminus_t* const source = pn_link_remote_source(link);
    const bool expires = pn_terminus_get_expiry_policy(source) != PN_EXPIRE_NEVER;
    const pn_seconds_t granted = pn_terminus_get_timeout(source);
    const std::uint32_t asked = options_.profile.subscriptionSeconds;
    if (expires && granted == 0) return transientNotice(node);
    if (expires && (asked == 0 || granted < asked))
      return remark(fmt::format("keeps messages for only {} s while the gateway is away", granted));
    if (asked == 0 && pn_terminus_get_durability(source) == PN_NONDURABLE) return transientNotice(node);
  }
  if (pn_link_remote_snd_settle_mode(link) != PN_SND_SETTLED) return std::nullopt;
  return remark(
      "deletes each message as it sends it, without waiting for an acknowledgement, so a crash or a lost "
      "connection can lose some");
}

}  // namespace topicbridge::amqp
