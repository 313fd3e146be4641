#include "adapters/jms/failures.h"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <array>

#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

using enum RefusalCause;

constexpr size_t maxQuotedBytes = 500;
constexpr std::string_view agentProblem = "topicbridge.agent.Failures$Problem: ";

struct KnownFailure {
  std::string_view signs;  // Any of these, with | between them, occurs in the description.
  std::string_view cause;
  std::string_view fix;
  std::optional<RefusalCause> refusal;  // Nothing if the connection has failed.
  size_t fromBytes = 0;                 // The row applies only to a message of at least this size.
};

constexpr std::optional<RefusalCause> ofConnection;
constexpr std::string_view checkJars = "check the jars";  // adviceOnJars() replaces it.
constexpr std::string_view checkLogin = "check `username` and `password`";
constexpr std::string_view checkHost = "check the URL's host and port, and that the provider is running";
constexpr std::string_view checkTls = "check `tls`, and that the URL has the provider's TLS port";

// The first row that fits applies. A sign that starts with ! is the first word of one of the agent's own
// failures. MQ's reason codes are in brackets.
constexpr auto knownFailures = std::to_array<KnownFailure>({
    {"!HUNG", "the Java agent was restarted", "if the provider needs more time, raise `keep_alive`",
     ofConnection},
    {"!BLOCKED", "the provider has blocked the send, probably because the destination is full",
     "start the destination's consumers, or raise the provider's limit", load},
    {"!OVERSIZE", "the message is over the gateway's limit of 100 MiB or 100,000 values",
     "remove the message at the provider", tooLarge},
    {"!OBJECT", "this provider can move an object message only by deserialising it",
     "add the object's classes to `allowed_classes` and `classpath`", malformed},
    {"!UNREADABLE", "the provider's client cannot read the message", "", malformed},
    {"!PROPERTY", "the connection factory has no such property", "correct `options`, or use a newer client",
     ofConnection},
    {"!VALUE", "the connection factory refuses the value of a property",
     "correct the link's key or the entry of `options` that sets the property", ofConnection},
    {"!FACTORY", "the JNDI object that `factory` names is not a JMS connection factory",
     "correct `factory`, or add the provider's jars to `classpath`", ofConnection},
    {"UnsupportedClassVersionError", "the provider's client needs a newer Java",
     "set `java` to the path of a newer Java", ofConnection},
    {"ClassNotFoundException|NoClassDefFoundError", "a class is missing", checkJars, ofConnection},
    {"javax.naming.NameNotFoundException", "the JNDI name was not found", "correct `factory`", ofConnection},

    {"[2035]", "the queue manager refuses the user",
     "check the login, the channel's CHLAUTH rules and the user's authority; the queue manager's error log "
     "names the cause",
     authority},
    {"[2058]", "the queue manager has another name", "correct `queue_manager`, or the channel table",
     ofConnection},
    {"[2540]", "the queue manager has no such channel", "correct `channel`", ofConnection},
    {"[2537]", "the channel is stopped, full or refuses this client", "see the queue manager's error log",
     ofConnection},
    {"[2393]|[2397]|[2398]|[2399]|[2400]", "the TLS handshake with the queue manager failed",
     "check `tls`, and that `cipher` matches the channel's SSLCIPH", ofConnection},
    {"[2278]", "the channel table cannot be read", "correct `channel_table`", ofConnection},
    {"[2538]", "no MQ listener answers", checkHost, ofConnection},
    {"[2059]", "the queue manager is not available", "start the queue manager, or check `queue_manager`",
     ofConnection},
    {"[2009]|[2161]|[2162]|[2202]|[2203]", "the connection to the queue manager has ended", "", ofConnection},
    {"[2085]|[2087]|[2082]|[2052]", "the queue manager has no such queue",
     "define the queue, or correct its name", missingAddress},
    {"[2053]|[2056]|[2192]", "the queue is full", "start its consumers, or raise its MAXDEPTH", quota},
    {"[2051]|[2016]|[2502]|[2503]", "the queue or topic is disabled, or a subscriber cannot take the message",
     "enable PUT, GET, PUB or SUB on the queue or topic, and check the subscribers' queues", load},
    {"[2042]|[2429]", "another application is using the queue or subscription",
     "stop that application, or give this link its own `client_id`", load},
    {"[2436]", "the topic allows no durable subscriptions", "set DURSUB(YES) on the topic object", authority},
    {"[2017]", "the connection has too many queues and topics open", "raise the queue manager's MAXHANDS",
     load},
    {"[2003]|[2102]", "the queue manager has backed out the transaction, perhaps because its log is full",
     "see the queue manager's error log", load},
    {"[2024]", "a transaction has too many messages", "raise the queue manager's MAXUMSGS", load},
    {"[2030]|[2031]|[2218]|[2010]", "the message is too large for MQ",
     "raise MAXMSGL on the queue, the channel and the queue manager", tooLarge},
    {"[2027]|[2029]|[2014]|[2061]|[2013]|[2048]|JMSCMQ1006|JMSCMQ1046|JMSCMQ1044",
     "MQ refuses a field or the text of the message", "", malformed},
    {"[2425]|[2152]|JMSCMQ0005", "MQ refuses the name of the destination", "", invalidAddress},

    {"CWSIA0004E|CWSIP0301E|CWSIP0302E|CWSIP0303E|SIAuthenticationException", "the bus refuses the login",
     checkLogin, ofConnection},
    {"CWSIA0006E|CWSIK0018E|CWSIP0309E|CWSIP0310E|SINotAuthorizedException",
     "the user is not authorised on the bus", "give the user the Sender or Receiver role for the destination",
     authority},
    {"CWSIK0015E|CWSIK0016E|CWSIP0173E|SITemporaryDestinationNotFoundException",
     "the bus has no such queue or topic space", "define it, or correct its name", missingAddress},
    {"CWSIK0017E", "the destination does not allow sending", "turn on \"Send allowed\" for the destination",
     load},
    {"CWSIP0291W|CWSIK0025E|SILimitExceededException", "the destination is full",
     "start its consumers, or raise its message limit", quota},
    {"CWSIS1573E", "the message is too large for the log of the bus's file store",
     "raise the file store's log size", tooLarge, 4 * mebibyte},
    {"CWSIS1573E|CWSIS1574E|CWSIS1575E", "the bus's file store is full",
     "raise the file store's maximum size", quota},
    {"CWSIP0152E|CWSIA0223E", "another connection is reading the subscription",
     "close that connection, or wait until the bus notices that it is dead", load},
    {"CWSIP0372E|CWSIA0068E", "the bus refuses the topic", "", invalidAddress},

    {"!HANDSHAKE|SSLHandshakeException", "the TLS handshake failed", checkTls, ofConnection},
    {"!UNREACHABLE", "cannot connect", checkHost, ofConnection},
    {"CWSIA0241E|CWSIT0127E|CWSIT0006E|CWSIT0088E|CWSIT0019E", "no messaging engine answers",
     "check the URL's scheme and port, the name of the bus, and that an engine is started", ofConnection},
    {"SIConnectionLostException|SIConnectionDroppedException|SIConnectionUnavailableException|CWSIJ0047E|"
     "CWSIJ0051E|CWSIA0342E",
     "the connection to the bus has ended", "", ofConnection},

    {"InvalidClientIDException", "another connection has the link's client id",
     "close that connection, give this link its own `client_id`, or wait until the broker notices that the "
     "connection is dead",
     ofConnection},
    {"AMQ229031|or password is invalid", "the broker refuses the login", checkLogin, ofConnection},
    {"MaxFrameSizeExceededException|is too large", "the message is too large for the broker",
     "raise the broker's limit on the size of a message or frame", tooLarge},
    {"AMQ229102|AMQ219058|ResourceAllocationException", "the destination or the broker is full",
     "start the destination's consumers, or raise the provider's limit", quota},
    {"JMSSecurityException|ActiveMQSecurityException", "the provider refuses the user",
     "check the login, and the user's authority", authority},
    {"InvalidDestinationException|does not exist|There is no queue|There is no topic",
     "the provider has no such destination", "define it, or correct its name", missingAddress},
    {"ConnectionFailedException|ConnectionClosedException|ActiveMQNotConnectedException|"
     "ActiveMQDisconnectedException|"
     "ActiveMQConnectionTimedOutException|ActiveMQObjectClosedException|ActiveMQUnBlockedException|java.net.|"
     "java.io.EOFException|InactivityIOException|TransportDisposedIOException",
     "the connection has failed", "", ofConnection},
    {"MessageFormatException", "the provider cannot read the message", "", malformed},
});

// The first of the row's signs that the description has, or an empty text. A provider may quote the address,
// whose sender must not get to choose the row.
std::string signIn(std::string_view description, const KnownFailure& known, std::string_view address) {
  for (const std::string_view written : split(known.signs, '|')) {
    std::string sign =
        written.starts_with('!') ? std::string(agentProblem).append(written.substr(1)) : std::string(written);
    if (description.find(sign) != std::string_view::npos && address.find(sign) == std::string_view::npos)
      return sign;
  }
  return "";
}

std::string adviceOnJars(const ProviderProfile& profile) {
  return profile.inLibertyContainer
             ? "`home` must name a complete Liberty installation that includes the client container"
             : fmt::format("`classpath` must name {}", profile.jars);
}

// The words of the line that has the sign. A message id or one of the agent's words starts them.
std::string_view wordsAt(std::string_view description, size_t at, std::string_view sign) {
  const size_t start = description.rfind('\n', at) + 1;
  const std::string_view line = description.substr(start, description.find('\n', at) - start);
  if (sign.starts_with(agentProblem)) return trimmed(line.substr(sign.size()));
  if (const size_t id = line.find(std::string(sign) + ":");
      id != std::string_view::npos && sign.starts_with("CWS"))
    return line.substr(id);
  const size_t colon = line.find(": ");
  return colon == std::string_view::npos || colon + 2 == line.size() ? line.substr(0, colon)
                                                                     : line.substr(colon + 2);
}

// The innermost cause says most.
std::string_view innermostWords(std::string_view description) {
  return wordsAt(description, description.size() - std::min<size_t>(description.size(), 1), "");
}

std::string shortened(std::string_view words) {
  return printable(words.substr(0, maxQuotedBytes)) + (words.size() > maxQuotedBytes ? "..." : "");
}

}  // namespace

std::string withoutSecrets(const LinkOptions& options, std::string_view text) {
  std::string masked(text);
  for (const std::string& secret : options.secrets) {
    if (!secret.empty()) boost::replace_all(masked, secret, "***");
  }
  return masked;
}

Failure explainFailure(const LinkOptions& options, std::string_view description, const Message* sent) {
  const size_t messageBytes = sent != nullptr ? sizeOf(*sent) : 0;
  const std::string_view address = sent != nullptr ? sent->address : "";
  const auto quote = [&](std::string_view words) { return shortened(withoutSecrets(options, words)); };
  const std::string inner = quote(innermostWords(description));
  for (const KnownFailure& known : knownFailures) {
    const std::string sign = messageBytes < known.fromBytes ? "" : signIn(description, known, address);
    if (sign.empty()) continue;
    std::string words = quote(wordsAt(description, description.rfind(sign), sign));
    // Artemis goes on to the client's own port, which would make each attempt's failure a new one for the
    // log.
    if (sign == "AMQ229031") words.resize(std::min(words.size(), words.find(" from ")));
    // These say what has failed, and the exception behind them says why.
    if (sign.starts_with('[')) words = fmt::format("reason {}: {}", sign.substr(1, sign.size() - 2), inner);
    if (sign.ends_with("VALUE") || sign.ends_with("UNREADABLE")) words += ": " + inner;
    return {.cause = words.empty() ? std::string(known.cause) : fmt::format("{} ({})", known.cause, words),
            .fix = known.fix == checkJars ? adviceOnJars(options.profile) : std::string(known.fix),
            .isKnown = true,
            .endsConnection = !known.refusal,
            .refusal = known.refusal.value_or(unstated),
            // The row may be that of a cause further in, such as OVERSIZE.
            .isUnreadable = description.starts_with(std::string(agentProblem) + "UNREADABLE")};
  }
  const std::string outer = quote(wordsAt(description, 0, ""));
  return {outer.find(inner) == std::string::npos ? fmt::format("{} ({})", outer, inner) : outer};
}

}  // namespace topicbridge::jms
