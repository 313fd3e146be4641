#include "adapters/jms/destinations.h"

#include <fmt/format.h>

#include "bridge/base/hash.h"
#include "bridge/message/carried_fields.h"
#include "bridge/message/formats/jms.h"
#include "bridge/routing/filters.h"
#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

constexpr size_t maxTopicBytes = 10240;
constexpr size_t readableNameBytes = 40;

// IBM MQ's client decodes a name as a web form, in which a plus is a blank. It also refuses a second "://",
// and drops blanks at the end.
bool needsPercent(std::string_view rest) {
  return rest.starts_with('%') || rest.starts_with('+') || rest.starts_with("://") || rest == " ";
}

// `more` has the signs that WebSphere would take for the end of the name, beside the question mark.
std::string escaped(const Dialect& dialect, std::string_view name, std::string_view more = "") {
  std::string text;
  for (; !name.empty(); name.remove_prefix(1)) {
    const char c = name.front();
    if (dialect.escape == Dialect::Escape::percent && (c == '?' || needsPercent(name))) {
      text += "%" + toHex({&c, 1});
      continue;
    }
    const bool ends = c == '?' || more.find(c) != std::string_view::npos;
    if (dialect.escape == Dialect::Escape::backslash && (ends || c == '\\')) text += '\\';
    text += c;
  }
  return text;
}

ProviderDestination topicIn(const Dialect& dialect, std::string_view name, std::string_view space) {
  std::string text = std::string(dialect.topicScheme) + escaped(dialect, name);
  if (dialect.topicSpaces) text += "?topicSpace=" + escaped(dialect, space, "&");
  return {Place::topic, std::move(text)};
}

void addOptions(const Dialect& dialect, std::string& destination, std::string_view options) {
  // Only a dialect that writes a question mark as %3F has such options.
  if (dialect.escape != Dialect::Escape::percent || options.empty()) return;
  destination += destination.find('?') == std::string::npos ? '?' : '&';
  destination += options;
}

bool isXpathLevel(std::string_view level) {
  return !level.empty() && !level.starts_with('.') && level.find("..") == std::string_view::npos;
}

std::string nameFault(const Dialect& dialect, std::string_view name, size_t maxBytes) {
  if (name.empty() || name.size() > maxBytes)
    return fmt::format("a destination name on this provider must have 1 to {} bytes, but this name has {}",
                       maxBytes, name.size());
  if (!isPlainText(name)) return fmt::format("the name {} is not plain UTF-8 text", inQuotes(name));
  if (dialect.trimsNames && trimmed(name) != name)
    return fmt::format("the provider would drop the spaces around the name {}", inQuotes(name));
  return "";
}

// Only a provider with queue managers has a use for the name of one.
QueueUri partsOf(const Dialect& dialect, std::string_view address) {
  QueueUri queue = queueIn(address).value_or(QueueUri{"", address});
  if (!dialect.messageDescriptor) queue.manager = "";
  return queue;
}

std::string spelt(const Pattern& filter, const Dialect& dialect) {
  if (filter == Pattern({Level::many()}) && !dialect.everything.empty())
    return std::string(dialect.everything);
  std::string text;
  for (const Level& level : filter.levels()) {
    if (&level != filter.levels().data()) text += dialect.separator;
    if (level.kind == Level::Kind::literal) {
      text += level.text;
    } else {
      text += level.kind == Level::Kind::one ? dialect.oneLevel : dialect.anyLevels;
    }
  }
  return text;
}

}  // namespace

std::string topicFault(const Dialect& dialect, std::string_view topic) {
  if (std::string fault = nameFault(dialect, topic, maxTopicBytes); !fault.empty()) return fault;
  if (dialect.topicSpaces && trimmed(topic).empty())
    return "WebSphere would treat a topic of only spaces as the whole topic space";
  for (const std::string_view level : split(topic, dialect.separator)) {
    if (!level.empty() && (level == dialect.oneLevel || level == dialect.anyLevels))
      return fmt::format("the topic {} has a wildcard as a level", inQuotes(topic));
    if (dialect.xpathLevels && !isXpathLevel(level)) {
      return fmt::format(
          "WebSphere refuses the topic {}: a level cannot be empty, start with a dot or contain two dots in "
          "a row",
          inQuotes(topic));
    }
  }
  return "";
}

std::string queueFault(const Dialect& dialect, std::string_view queue) {
  if (const auto temporary = temporaryNameIn(queue)) {
    if (queue.starts_with(temporaryTopicPrefix) &&
        temporary->find_first_of(dialect.xpathLevels ? "*:" : ",?") != std::string_view::npos)
      return fmt::format("{} is not a valid name for a temporary topic on this provider",
                         inQuotes(*temporary));
    if (queue.starts_with(temporaryTopicPrefix)) return topicFault(dialect, *temporary);
    queue = *temporary;
  }
  const auto [manager, name] = partsOf(dialect, queue);
  if (std::string fault = nameFault(dialect, name, dialect.maxQueueBytes); !fault.empty()) return fault;
  if (queueIn(queue) && queue.find('?') != std::string_view::npos)
    return fmt::format("the queue {} has URI options (after the ?), which only the link's keys may set",
                       inQuotes(queue));
  const std::string_view signs = dialect.queueSigns;
  if (!signs.empty() && (!isAlphanumericOr(name, signs) || !isAlphanumericOr(manager, signs)))
    return fmt::format("the queue name {} may contain only letters, digits and {}", inQuotes(queue), signs);
  // Such a name would mean several destinations, or a destination with options.
  if (dialect.topicScheme.empty() && name.find_first_of(",?") != std::string_view::npos)
    return fmt::format("the queue name {} cannot contain a comma or a question mark", inQuotes(queue));
  return "";
}

ProviderDestination topicAt(const LinkOptions& options, std::string_view address) {
  return topicIn(options.profile.dialect, address, options.topicSpace);
}

ProviderDestination queueAt(const LinkOptions& options, std::string_view address) {
  const Dialect& dialect = options.profile.dialect;
  const auto temporary = temporaryNameIn(address);
  // WebSphere's temporary topic is a topic space of its own.
  if (temporary && address.starts_with(temporaryTopicPrefix)) return topicIn(dialect, *temporary, *temporary);
  const auto [manager, name] = partsOf(dialect, temporary.value_or(address));
  const std::string queue = escaped(dialect, name, "/");
  std::string text = manager.empty() ? std::string(dialect.queueScheme) + queue : uriOf({manager, queue});
  // MQ's temporary queue refuses a persistent message. IBM's client gives its own ones this option too.
  if (temporary) addOptions(dialect, text, "persistence=1");
  return {Place::queue, std::move(text)};
}

std::string forReading(const LinkOptions& options, std::string destination) {
  const Dialect& dialect = options.profile.dialect;
  addOptions(dialect, destination, dialect.uriOptions);
  // Only the descriptor has the very CCSID of a legacy message. The decoder drops the fields that are not
  // wanted.
  if (options.descriptor.reads || destination.starts_with("queue:"))
    addOptions(dialect, destination, "mdReadEnabled=true");
  return destination;
}

std::string forWriting(const LinkOptions& options, std::string destination, bool plain) {
  const Dialect& dialect = options.profile.dialect;
  const DescriptorOptions& descriptor = options.descriptor;
  addOptions(dialect, destination, dialect.uriOptions);
  if (plain && dialect.messageDescriptor) addOptions(dialect, destination, "targetClient=1");
  if (plain || descriptor.writes || !descriptor.fixed.empty()) {
    addOptions(dialect, destination,
               fmt::format("mdWriteEnabled=true&mdMessageContext={}", static_cast<int>(descriptor.context)));
  }
  return destination;
}

std::string replyToOf(const LinkConfig& link, Place place, std::string_view name) {
  const Dialect& dialect = optionsOf(link).profile.dialect;
  const auto isTemporary = [](std::string_view bare, std::string_view start) {
    return !start.empty() && bare.starts_with(start);
  };
  if (place == Place::temporaryTopic || (place == Place::topic && isTemporary(name, dialect.temporaryTopics)))
    return std::string(temporaryTopicPrefix).append(name);
  if (place == Place::topic) return replyToForTopic(link.capabilities.naming.read(name));
  const QueueUri queue = partsOf(dialect, name);
  std::string uri = uriOf(queue);
  if (place != Place::temporaryQueue && !isTemporary(queue.name, dialect.temporaryQueues)) return uri;
  return std::string(temporaryQueuePrefix).append(queue.manager.empty() ? queue.name : uri);
}

std::map<std::string, std::string> subscriptionsFor(const LinkConfig& link,
                                                    const RouteSubscriptions& wanted) {
  const LinkOptions& options = optionsOf(link);
  const Dialect& dialect = options.profile.dialect;
  const Naming& naming = link.capabilities.naming;
  std::vector<Pattern> patterns;
  for (const RouteSubscription& route : wanted) {
    if (!route.address.empty()) continue;
    // Two patterns that differ may be spelt alike, and must not each have a subscription.
    std::vector<Level> levels = route.pattern.levels();
    for (Level& level : levels) {
      level.text = naming.spell(level.text);
      if (dialect.xpathLevels && level.kind == Level::Kind::literal && !isXpathLevel(level.text))
        level = Level::one();
    }
    patterns.emplace_back(std::move(levels));
  }
  std::map<std::string, std::string> subscriptions;
  for (const std::string& filter : filtersFor(patterns, ""))
    subscriptions[topicAt(options, spelt(Pattern::parse(filter, Syntax::mq), dialect)).text] = filter;
  return subscriptions;
}

std::string subscriptionName(std::string_view destination, std::string_view filter) {
  std::string name(filter.substr(0, readableNameBytes));
  std::ranges::replace_if(name, [](char c) { return !isAlphanumericOr({&c, 1}, ""); }, '_');
  return name + "-" + hex(hashOf(destination));
}

}  // namespace topicbridge::jms
