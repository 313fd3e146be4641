#include "adapters/amqp/client/options.h"

#include <fmt/format.h>

#include <algorithm>

#include "adapters/amqp/codec/addresses.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::amqp {
namespace {

using namespace std::chrono_literals;

constexpr size_t longestSuffix = 4;
constexpr auto usualResendDelay = 2s;

bool fitsClientId(const Profile& profile, char c) {
  return profile.clientIdSigns.empty() || std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         profile.clientIdSigns.find(c) != std::string_view::npos;
}

void readSign(const Field& field, char& sign) {
  const auto text = field.text();
  if (!text) return;
  if (text->size() != 1 || std::ispunct(static_cast<unsigned char>(text->front())) == 0) {
    field.error(fmt::format("`{}` cannot be {}", field.key(), inQuotes(*text)),
                "give one character, in quotes, as in \"/\"");
    return;
  }
  sign = text->front();
}

void readExchange(const Field& field, Profile& profile) {
  const auto exchange = field.text();
  if (!exchange) return;
  if (profile.exchange.empty()) {
    field.error(fmt::format("the profile {} has no exchanges", profile.name),
                "remove `exchange`, or set `profile: rabbitmq`");
  } else if (const std::string fault = addressFault(profile, *exchange, true, ""); !fault.empty()) {
    field.error(fault, "name a topic exchange that exists, such as amq.topic");
  } else {
    profile.exchange = *exchange;
    profile.prefixes.at(static_cast<size_t>(DestinationKind::topic)) =
        fmt::format("/exchanges/{}/", pathSegment(*exchange));
  }
}

Profile readProfile(Section& section, const LinkConfig& link) {
  std::vector<std::string> names;
  names.reserve(profiles.size());
  for (const Profile& profile : profiles) names.emplace_back(profile.name);
  Profile profile =
      *std::ranges::find(profiles, section["profile"].choice(names).value_or("generic"), &Profile::name);
  readSign(section["separator"], profile.separator);
  readSign(section["wildcard_one"], profile.oneLevel);
  readSign(section["wildcard_many"], profile.anyLevels);
  readExchange(section["exchange"], profile);
  if (!profile.duplicateIdProperty.empty() && section["duplicate_detection"].flag() == false)
    profile.duplicateIdProperty = "";
  const bool fits = std::ranges::all_of(link.clientId, [&](char c) { return fitsClientId(profile, c); });
  if (!fits || link.clientId.size() + longestSuffix > profile.maxClientIdBytes) {
    section["client_id"].error(
        fmt::format("the broker would refuse the client id {}", inQuotes(link.clientId)),
        fmt::format("use up to {} letters, digits and {}", profile.maxClientIdBytes - longestSuffix,
                    profile.clientIdSigns.empty() ? "signs" : profile.clientIdSigns));
  }
  return profile;
}

Obstacle obstacleToReceivingOnce(const Profile& profile) {
  if (profile.givesMarkers) return {};
  return {"after a crash, an AMQP broker delivers again what was stored but not yet acknowledged",
          "set `profile: topicbridge` if this is another gateway's bus"};
}

Obstacle obstacleToSendingOnce(const Profile& profile) {
  if (!profile.duplicateIdProperty.empty()) return {};
  if (!std::ranges::find(profiles, profile.name, &Profile::name)->duplicateIdProperty.empty())
    return {"`duplicate_detection` is off", "remove that key"};
  return {fmt::format("a broker with the profile {} is not known to drop a copy that is sent again",
                      profile.name),
          "set `profile: artemis` or `profile: topicbridge`, if the broker is Artemis or another gateway"};
}

void configure(Section& section, LinkConfig& link) {
  const Endpoint& endpoint = link.endpoints.front();
  if (link.tls && endpoint.scheme == "amqp")
    section["url"].error("`tls` is set, but amqp:// is plain text", "write amqps://, or remove `tls`");
  if (endpoint.path.size() > 1)
    section["url"].error("an AMQP URL has no path",
                         "remove it; `virtual_host` names a virtual host, and mappings name addresses");

  Options options{readProfile(section, link)};
  const Field sasl = section["sasl"];
  options.mechanism =
      sasl.choice({"PLAIN", "EXTERNAL", "ANONYMOUS", "NONE"}).value_or(link.username ? "PLAIN" : "");
  if (sasl && (options.mechanism == "PLAIN") != link.username.has_value())
    sasl.error("`sasl: PLAIN` needs a `username`, and the other mechanisms take none",
               "remove `sasl`, or add or remove `username`");
  if (options.mechanism == "EXTERNAL" && link.tls) {
    if (const Field tls = section["tls"]; tls.isScalar() || !Section(tls)["cert"])
      sasl.error("EXTERNAL logs in by a client certificate, and the link has none", "add `cert` to `tls`");
  }
  options.virtualHost = section["virtual_host"].text().value_or("");
  options.keepAlive = section["keep_alive"].seconds(1s, 1h).value_or(options.keepAlive);
  options.maxMessageBytes = section["max_message_size"].size(kibibyte).value_or(unlimited);
  options.namesSigns = section["separator"] || section["wildcard_one"] || section["wildcard_many"];
  options.allowsTransientSubscriptions = section["allow_transient_subscriptions"].flag().value_or(false);
  options.allowsUnconfirmedTopics = section["allow_unconfirmed_topics"].flag().value_or(false);

  const Profile& profile = options.profile;
  // A level that holds the separator or a wildcard is spelt without it, so that it stays one level.
  std::string reserved(profile.reserved);
  if (profile.separator != '/') reserved += {profile.separator, profile.oneLevel, profile.anyLevels};
  const bool races = profile.racesWithRepeats && !profile.duplicateIdProperty.empty();
  link.capabilities = {
      .protocol = "AMQP 1.0",
      .naming = {.separator = profile.separator, .reserved = reserved, .hiddenPrefix = profile.ownTopics},
      .properties = true,
      .addresses = true,
      .typedProperties = true,
      .queues = true,
      .exclusiveIds = true,
      .receivingOnce = obstacleToReceivingOnce(profile),
      .sendingOnce = obstacleToSendingOnce(profile),
      .deduplicatesById = true,
      .costOfSharing = "the link's messages lose their order",
      .resendDelay = section["resend_delay"].seconds(0s, 1min).value_or(races ? usualResendDelay : 0s),
      .bodyKinds = BodyKinds::amqp,
      .addressFault = [profile](std::string_view topic) { return addressFault(profile, topic, false, ""); },
      .queueFault = [profile](std::string_view queue) { return addressFault(profile, queue, true, ""); }};
  if (profile.replyQueueBytes > 0) {
    link.capabilities.replyToFits = [profile, naming = link.capabilities.naming](std::string_view replyTo) {
      return fitsReplyField(profile, replyAddressOn(profile, naming, replyTo));
    };
  }
  link.options = std::move(options);
}

}  // namespace

LinkKind linkKind() { return {{{"amqp", 5672, false}, {"amqps", 5671, true}}, configure}; }

std::string clientIdOf(const Profile& profile, const std::string& base, const std::string& suffix) {
  std::string id = base + suffix;
  std::ranges::replace_if(id, [&](char c) { return !fitsClientId(profile, c); }, '_');
  return id;
}

std::string addressFault(const Profile& profile, std::string_view address, bool isQueue,
                         std::string_view clientId) {
  const size_t limit = profile.maxAddressBytes - (profile.countsClientId ? clientId.size() : 0);
  if (address.empty() || address.size() > limit)
    return fmt::format("an address on this broker must have 1 to {} bytes, and this has {}", limit,
                       address.size());
  if (!isPlainText(address)) return fmt::format("the address {} is not plain UTF-8 text", inQuotes(address));
  if (profile.trimsNames && trimmed(address) != address)
    return fmt::format("the broker would drop the spaces around the address {}", inQuotes(address));
  for (std::string_view rest = isQueue ? "" : address; !rest.empty();) {
    const std::string_view level = takeUntil(rest, profile.separator);
    if (level.size() == 1 && (level.front() == profile.oneLevel || level.front() == profile.anyLevels))
      return fmt::format("the topic {} has a wildcard as a level", inQuotes(address));
  }
  return "";
}

}  // namespace topicbridge::amqp
