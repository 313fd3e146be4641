#include <fmt/chrono.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "bridge/base/hash.h"
#include "cli/mqsc/session.h"
#include "mappings/text/text.h"

namespace topicbridge::mqsc {
namespace {

constexpr size_t columnWidth = 40;

// One item that DISPLAY can show.
struct Listing {
  std::vector<std::pair<std::string, std::string>> identity;  // Always shown, and first.
  std::map<std::string, std::string> attributes;
};

// Sets <prefix>DATE and <prefix>TIME, in UTC and with MQ's dots in the time.
void putTime(Listing& listing, const std::string& prefix, std::int64_t milliseconds) {
  const std::tm time = fmt::gmtime(static_cast<std::time_t>(milliseconds / 1000));
  listing.attributes[prefix + "DATE"] = milliseconds == 0 ? "" : fmt::format("{:%Y-%m-%d}", time);
  listing.attributes[prefix + "TIME"] = milliseconds == 0 ? "" : fmt::format("{:%H.%M.%S}", time);
}

void putAttributes(Listing& listing, const Definition& definition) {
  for (const AttributeRule& rule : rulesOf(definition.type))
    listing.attributes[std::string(rule.name)] = definition[rule.name];
}

// Visits every item that a command names, before WHERE is applied.
class Lister {
 public:
  Lister(Gateway& gateway, const Command& command, const std::function<void(const Listing&)>& visit)
      : gateway_(gateway), bus_(gateway.bus()), command_(command), visit_(visit) {}

  void run() {
    switch (command_.subject) {
      case Subject::topic: topics(); break;
      case Subject::subscription:
      case Subject::subscriptionStatus: subscriptions(); break;
      case Subject::topicStatus: topicStatus(); break;
      case Subject::authority: authority(); break;
      case Subject::manager:
        visit_({{{"QMNAME", gateway_.name()}},
                {{"DEADQ", std::string(deadLetterQueue)}, {"MAXMSGL", std::to_string(maxBodyBytes)}}});
        break;
      default: queues();
    }
  }

 private:
  [[nodiscard]] bool names(std::string_view name) const {
    const std::string& given = command_.name;
    return given.ends_with('*') ? name.starts_with(std::string_view(given).substr(0, given.size() - 1))
                                : name == given;
  }

  // Visits the entries of `map` that the command names, without walking over the rest.
  template <typename Map, typename Action>
  void forEachNamed(const Map& map, const Action& action) const {
    const std::string& given = command_.name;
    for (auto at = map.lower_bound(given.substr(0, given.size() - (given.ends_with('*') ? 1 : 0)));
         at != map.end() && names(at->first); ++at) {
      action(at->second);
    }
  }

  void putDepth(Listing& listing, const LocalQueue& queue) {
    const std::int64_t oldest =
        queue.storage->depth == 0 ? INT64_MAX : bus_.queues.oldestOf(queue).value_or(INT64_MAX);
    listing.attributes["CURDEPTH"] = std::to_string(queue.storage->depth);
    listing.attributes["MSGAGE"] = std::to_string(std::max<std::int64_t>(0, wallClockMs() - oldest) / 1000);
  }

  void queues() {
    const bool status = command_.subject == Subject::queueStatus;
    std::string wanted = status ? "QLOCAL" : nameOf(command_.subject);
    if (wanted == "QUEUE") wanted = command_.option("TYPE");
    std::map<std::string, size_t> consumers = bus_.consumers.countByQueue();
    forEachNamed(bus_.queues.all(), [&](const LocalQueue& queue) {
      const std::string type = queue.storage == nullptr ? "QALIAS" : "QLOCAL";
      if (!wanted.empty() && wanted != "ALL" && wanted != type) return;
      if (command_.option("TYPE") == "HANDLE") {
        handles(queue);
        return;
      }
      Listing listing{{{"QUEUE", queue.name()}, {"TYPE", status ? "QUEUE" : type}}};
      if (queue.storage != nullptr) {
        listing.attributes = {{"CURDEPTH", std::to_string(queue.storage->depth)},
                              {"IPPROCS", std::to_string(consumers[queue.name()] + queue.consumers)},
                              {"OPPROCS", std::to_string(queue.subscriptions)}};
      }
      if (status) {
        putDepth(listing, queue);
        putTime(listing, "LGET", queue.lastGetAt);
        putTime(listing, "LPUT", queue.lastPutAt);
        listing.attributes["UNCOM"] =
            queue.uncommitted.empty() ? "NO" : std::to_string(queue.uncommitted.size());
      } else {
        putAttributes(listing, queue.definition);
      }
      visit_(listing);
    });
  }

  void handles(const LocalQueue& queue) {
    for (const Dispatcher::Interest* interest : bus_.dispatcher.interestsIn(queue)) {
      const Application& application = *interest->application;
      visit_({{{"QUEUE", queue.name()}, {"TYPE", "HANDLE"}},
              {{"APPLTAG", application.clientId},
               {"BROWSE", interest->browses ? "YES" : "NO"},
               {"CONNAME", application.address},
               {"INPUT", interest->browses ? "NO" : "SHARED"},
               {"USERID", application.user}}});
    }
  }

  void topics() {
    forEachNamed(bus_.topics.all(), [&](const Definition& topic) {
      Listing listing{{{"TOPIC", topic.name}, {"TYPE", "LOCAL"}}};
      putAttributes(listing, topic);
      visit_(listing);
    });
  }

  [[nodiscard]] bool showsStatus() const { return command_.subject != Subject::subscription; }

  void offer(Listing listing, const std::string& id, const std::string& name, const std::string& type) {
    listing.attributes.insert({{"DURABLE", "YES"}, {"SUBTYPE", type}});
    const std::string durable = command_.option("DURABLE");
    const std::string wanted = command_.option("SUBTYPE");
    const bool typeFits =
        wanted.empty() || wanted == "ALL" || wanted == type || (wanted == "USER" && type != "PROXY");
    if (!typeFits || (!durable.empty() && durable != "ALL" && durable != listing.attributes["DURABLE"]))
      return;
    if (command_.has("SUBID") && upperCase(command_.option("SUBID")) != id) return;
    listing.identity = {{"SUBID", id}, {"SUB", name}};
    if (command_.subject == Subject::topicStatus)
      listing.identity.emplace(listing.identity.begin(), "TOPICSTR", listing.attributes["TOPICSTR"]);
    visit_(listing);
  }

  void offer(const Subscription& subscription) {
    Listing listing;
    if (showsStatus()) {
      listing.attributes = {{"NUMMSGS", std::to_string(subscription.messages)},
                            {"SUBUSER", subscription.user}};
      putTime(listing, "LMSG", subscription.lastMessageAt);
      if (const LocalQueue* const queue = queueOf(subscription)) {
        putDepth(listing, *queue);
        listing.attributes["IPPROCS"] = std::to_string(queue->consumers);
      }
    } else {
      putAttributes(listing, subscription.definition);
      if (subscription.forwarding == nullptr) listing.attributes["DESTQMGR"] = gateway_.name();
    }
    listing.attributes["TOPICSTR"] = subscription.filter.text;
    listing.attributes["DURABLE"] = subscription.durable ? "YES" : "NO";
    offer(std::move(listing), std::string(subscription.definition["id"]), subscription.name(),
          subscription.madeByItsUser() ? "API" : "ADMIN");
  }

  const LocalQueue* queueOf(const Subscription& subscription) {
    try {
      return subscription.forwarding == nullptr ? bus_.queues.resolve(subscription.destination).base
                                                : nullptr;
    } catch (const Refusal&) {
      return nullptr;
    }
  }

  void offerRoutes(const std::function<bool(const Route&)>& wanted) {
    const Plan& plan = gateway_.plan();
    for (const Route& route : plan.routes) {
      if (!wanted(route)) continue;
      Listing listing{.attributes = {{"TOPICSTR", route.renaming.from().text()}}};
      if (showsStatus()) {
        listing.attributes["CURDEPTH"] = std::to_string(gateway_.queueOf(route).totalDepth);
      } else {
        const std::string& source = plan.links[route.from].name;
        listing.attributes.insert(
            {{"DEST", route.writeAddress.empty() ? route.written().text() : route.writeAddress},
             {"DESTQMGR", plan.links[route.to].name},
             {"MAPPING", route.mapping},
             {"SELECTOR", std::string(route.selector.text())},
             {"SOURCE", route.readAddress.empty() ? source : source + " " + route.readAddress}});
      }
      offer(std::move(listing), upperCase(hex(hashOf(route.name))), route.name, "PROXY");
    }
  }

  void subscriptions() {
    if (const Definition& defaults = bus_.subscriptions.defaults();
        command_.name == defaults.name && !showsStatus()) {
      Listing listing;
      putAttributes(listing, defaults);
      offer(std::move(listing), "", defaults.name, "ADMIN");
    }
    forEachNamed(bus_.subscriptions.all(), [&](const Subscription& subscription) { offer(subscription); });
    offerRoutes([&](const Route& route) { return names(route.name) || route.mapping == command_.name; });
  }

  [[nodiscard]] bool readsBus(const Route& route) const {
    return route.from == gateway_.plan().bus() && route.readAddress.empty();
  }

  void topicStatus() {
    const Pattern pattern = command_.name.empty() ? Pattern() : Pattern::parse(command_.name, Syntax::mq);
    if (command_.option("TYPE") == "PUB") return;
    if (command_.option("TYPE") == "SUB") {
      for (const auto& [name, subscription] : bus_.subscriptions.all()) {
        if (pattern.isLiteral() ? reaches(subscription, command_.name)
                                : subscription.filter.pattern.overlaps(pattern))
          offer(subscription);
      }
      offerRoutes(
          [&](const Route& route) { return readsBus(route) && route.renaming.from().overlaps(pattern); });
      return;
    }
    // Maps each known topic, and each topic above one, to whether it has a retained publication.
    std::map<std::string, bool> nodes;
    const auto add = [&](std::string_view topic) {
      for (size_t end = topic.size(); end != 0 && end != std::string_view::npos;
           end = topic.rfind('/', end - 1)) {
        if (pattern.matches(topic.substr(0, end))) nodes.emplace(topic.substr(0, end), false);
      }
    };
    if (pattern.isLiteral()) nodes[command_.name] = false;
    for (const auto& [name, topic] : bus_.topics.all()) add(topic["TOPICSTR"]);
    for (const auto& [name, subscription] : bus_.subscriptions.all())
      add(rootOf(subscription.filter.pattern).value_or(""));
    bus_.retained.visitAll(pattern, [&](const Stored& value, std::string_view /*message*/) {
      add(value.message.address);
      nodes[std::string(value.message.address)] = true;
    });
    for (const auto& [topic, retained] : nodes) visit_(statusOf(topic, retained));
  }

  static bool reaches(const Subscription& subscription, const std::string& topic) {
    return subscription.filter.matches(topic) && !isUnderAny(topic, subscription.blocked);
  }

  Listing statusOf(const std::string& topic, bool retained) {
    const auto subscribers =
        std::ranges::count_if(bus_.subscriptions.match(topic),
                              [&](const Subscription* one) { return reaches(*one, topic); }) +
        std::ranges::count_if(gateway_.plan().routes, [&](const Route& route) {
          return readsBus(route) && route.renaming.from().matches(topic) &&
                 !bus_.hides(route.renaming.from(), topic);
        });
    const Definition* const object = topic.empty() ? bus_.topics.find(baseTopic) : bus_.topics.at(topic);
    Listing listing{{{"TOPICSTR", topic}},
                    {{"ADMIN", object == nullptr ? "" : object->name},
                     {"RETAINED", retained ? "YES" : "NO"},
                     {"SUBCOUNT", std::to_string(subscribers)}}};
    for (const AttributeRule& rule : rulesOf(ObjectType::topic)) {
      if (rule.initial == asParent)
        listing.attributes[std::string(rule.name)] = bus_.topics.inherited(topic, rule.name);
    }
    return listing;
  }

  [[nodiscard]] bool names(const Authority::Holder& holder) const {
    const std::string type = command_.option("OBJTYPE");
    if (!type.empty() && type != "ALL" && holder.onTopics != (type == "TOPIC")) return false;
    if (!command_.has("PRINCIPAL") && !command_.has("GROUP")) return true;
    const auto given = command_.options.find(holder.isGroup ? "GROUP" : "PRINCIPAL");
    return given != command_.options.end() &&
           std::ranges::count(given->second, holder.account, accountOf) > 0;
  }

  void authority() {
    const std::string name = command_.option("PROFILE");
    const Glob generic(name.empty() ? "*" : name, {});
    for (const auto& [holder, records] : bus_.authority.records()) {
      if (!names(holder)) continue;
      for (const auto& [profile, record] : records) {
        const auto& pattern = record.profile.pattern();
        if (!generic.matches(profile) &&
            !(pattern ? pattern->matches(name) : record.profile.matchesName(name)))
          continue;
        visit_(
            {{{"PROFILE", profile},
              {"ENTITY", holder.name},
              {"ENTTYPE", holder.isGroup ? "GROUP" : "PRINCIPAL"},
              {"OBJTYPE", holder.onTopics ? "TOPIC" : "QUEUE"}},
             {{"AUTHLIST", record.rights.empty() ? "NONE" : fmt::to_string(fmt::join(record.rights, ","))}}});
      }
    }
  }

  Gateway& gateway_;
  Bus& bus_;
  const Command& command_;
  const std::function<void(const Listing&)>& visit_;
};

std::string_view headlineOf(Subject subject) {
  switch (subject) {
    case Subject::topic: return "AMQ8633I: Display topic details.";
    case Subject::subscription: return "AMQ8096I: topicbridge subscription inquired.";
    case Subject::queueStatus: return "AMQ8450I: Display queue status details.";
    case Subject::topicStatus: return "AMQ8754I: Display topic status details.";
    case Subject::subscriptionStatus: return "AMQ8099I: topicbridge subscription status inquired.";
    case Subject::authority: return "AMQ8864I: Display authority record details.";
    case Subject::manager: return "AMQ8408I: Display Queue Manager details.";
    default: return "AMQ8409I: Display Queue details.";
  }
}

bool holds(const Condition& condition, const Listing& listing) {
  const auto inIdentity = std::ranges::find(listing.identity, condition.attribute,
                                            &decltype(listing.identity)::value_type::first);
  const auto found = listing.attributes.find(condition.attribute);
  if (inIdentity == listing.identity.end() && found == listing.attributes.end()) return false;
  const std::string& value = found == listing.attributes.end() ? inIdentity->second : found->second;

  const std::string& comparison = condition.comparison;
  if (comparison == "LK" || comparison == "NL")
    return Glob(condition.value, {.anyOne = std::nullopt}).matches(value) == (comparison == "LK");
  const auto left = parseDigits(value);
  const auto right = parseDigits(condition.value);
  if (left.has_value() != right.has_value()) return comparison == "NE";
  const std::strong_ordering order = left && right ? *left <=> *right : value <=> condition.value;
  if (std::is_eq(order)) return isAmong(comparison, "EQ LE GE");
  return isAmong(comparison, std::is_lt(order) ? "NE LT LE" : "NE GT GE");
}

// Whether DISPLAY prints the attribute. A generic name alone shows only those that say where messages go.
bool shows(const Command& command, const std::string& attribute) {
  if (command.has("ALL") || std::ranges::count(command.shown, attribute) > 0) return true;
  if (command.where && command.where->attribute == attribute) return true;
  if (!command.shown.empty() || !command.foreignAttributes.empty()) return false;
  const bool listsObjects =
      command.name.ends_with('*') && !command.has("SUBID") && command.subject <= Subject::queue;
  return !listsObjects || isAmong(attribute, "DEST DESTQMGR SELECTOR SOURCE TARGET TOPICSTR");
}

// Lays fields out in two columns. A field that is too wide for a column gets a line to itself.
class Columns {
 public:
  explicit Columns(std::string& out) : out_(out) {}

  void add(const std::string& name, const std::string& value) {
    const std::string field = fmt::format("{}({})", name, value.empty() ? " " : printable(value));
    const size_t width = characterCount(field);
    if (width >= columnWidth) finish();
    out_.append(used_ == 0 ? 3 : columnWidth - used_, ' ').append(field);
    const bool fillsLine = used_ > 0 || width >= columnWidth;
    used_ = width;
    if (fillsLine) finish();
  }
  void finish() {
    if (std::exchange(used_, 0) > 0) out_ += '\n';
  }

 private:
  std::string& out_;
  size_t used_ = 0;
};

}  // namespace

Reply display(Gateway& gateway, const Command& command) {
  Reply reply;
  const std::function<void(const Listing&)> show = [&](const Listing& listing) {
    if (command.where && !holds(*command.where, listing)) return;
    reply.text.append(headlineOf(command.subject)).append("\n");
    Columns columns(reply.text);
    for (const auto& [name, value] : listing.identity) columns.add(name, value);
    for (const auto& [name, value] : listing.attributes) {
      if (name != listing.identity.front().first && shows(command, name)) columns.add(name, value);
    }
    columns.finish();
  };
  Lister(gateway, command, show).run();
  if (!reply.text.empty()) return reply;
  // A real queue manager always has something to list, so scripts would take a failure here for a fault.
  const bool asksForAll = !command.where && !command.has("SUBID") && command.option("PROFILE").empty() &&
                          (command.name.empty() || command.name == "*" || command.name == "#");
  if (asksForAll || isAmong(command.option("TYPE"), "HANDLE PUB"))
    return {.notes = {"there is none to show"}};
  if (!command.where) refuseMissing(command.subject, command.name + command.option("PROFILE"));
  throw Refusal(Reason::unknownObject,
                fmt::format("no {} of that name meets the condition", nameOf(command.subject)),
                "none is needed; as in MQ, finding nothing counts as a failure");
}

}  // namespace topicbridge::mqsc
