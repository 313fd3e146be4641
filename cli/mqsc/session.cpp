#include "cli/mqsc/session.h"

#include <fmt/format.h>

#include <algorithm>

#include "mappings/read/config_reader.h"
#include "mappings/text/text.h"

namespace topicbridge::mqsc {
namespace {

struct Wording {
  const char* noun;
  int created;
  int changed;
  int deleted;
};

Reply done(ObjectType type, int Wording::* number, const char* what) {
  constexpr std::array<Wording, 4> wordings{{{"queue", 8006, 8008, 8007},
                                             {"queue", 8006, 8008, 8007},
                                             {"topic", 8690, 8691, 8692},
                                             {"subscription", 8094, 8098, 8095}}};
  const Wording& wording = wordings.at(static_cast<size_t>(type));
  return {fmt::format("AMQ{}I: topicbridge {} {}.\n", wording.*number, wording.noun, what)};
}

// Whether the name is one of a real queue manager's own objects, which scripts refer to. A name close to a
// built-in object's counts as a misspelling instead.
bool isSystemName(const std::string& name) {
  return name.starts_with("SYSTEM.") && std::ranges::none_of(builtInObjects(), [&](const Definition& object) {
           return editDistance(name.substr(0, 2 * maxObjectNameBytes), object.name) <= 2;
         });
}

class Change {
 public:
  Change(const Session& session, const Command& command, ObjectType type)
      : session_(session),
        bus_(session.gateway.bus()),
        command_(command),
        type_(type),
        name_(nameIn(command)),
        old_(bus_.find(type, name_)) {}

  Reply run() {
    if (type_ == ObjectType::subscription && old_ == nullptr) refuseRoute();
    if (command_.verb == Verb::define) return define();
    if (old_ == nullptr && isSystemName(name_)) return {.skipped = "the queue manager's own " + name_};
    if (old_ == nullptr) refuseMissing(command_.subject, name_);
    if (command_.verb == Verb::alter) return alter();
    if (session_.atStart) requireNoMessages();
    if (command_.verb == Verb::clear) {
      bus_.queues.clear(*bus_.queues.find(name_));
      return {"AMQ8022I: topicbridge queue cleared.\n"};
    }
    bus_.remove(type_, name_, command_.has("PURGE"));
    if (type_ != ObjectType::subscription && !session_.atStart && command_.option("AUTHREC") != "NO")
      bus_.authority.forgetObject(type_ == ObjectType::topic, name_);
    return done(type_, &Wording::deleted, "deleted");
  }

 private:
  [[nodiscard]] std::string nameIn(const Command& command) const {
    if (!command.has("SUBID")) return command.name;
    for (const auto& [name, subscription] : bus_.subscriptions.all()) {
      if (subscription.definition["id"] == upperCase(command.option("SUBID"))) return name;
    }
    refuseMissing(command.subject, command.option("SUBID"));
  }

  void refuseRoute() const {
    const Route* const route =
        name_.find('>') == std::string::npos ? nullptr : session_.gateway.plan().routeNamed(name_);
    if (route == nullptr) return;
    throw Refusal(
        Reason::objectInUse,
        fmt::format("{} is a route of mapping \"{}\", and is read-only here", name_, route->mapping),
        "edit the mapping in the config");
  }

  void requireNoMessages() const {
    const bool managed = type_ == ObjectType::subscription && (*old_)["DESTCLAS"] == "MANAGED";
    if (type_ != ObjectType::localQueue && !managed) return;
    const LocalQueue& queue = *bus_.queues.find(managed ? (*old_)["DEST"] : name_);
    if (queue.storage->depth == 0) return;
    throw Refusal(
        Reason::queueNotEmpty,
        fmt::format("queue {} holds messages, and a file in `bus.mqsc` never removes them", queue.name()),
        "run the command with `topicbridge mqsc`");
  }

  Reply define() {
    if (old_ != nullptr && session_.atStart && command_.has("NOREPLACE")) return {};
    if (old_ != nullptr && !session_.atStart && !command_.has("REPLACE")) {
      throw Refusal(type_ == ObjectType::subscription ? Reason::subscriptionExists : Reason::objectExists,
                    fmt::format("{}({}) exists", nameOf(command_.subject), name_),
                    "add REPLACE, or use ALTER");
    }
    const std::string like = command_.option("LIKE");
    const Definition* model = like.empty() ? nullptr : bus_.find(type_, like);
    if (model == nullptr && !like.empty() && !isSystemName(like)) refuseMissing(command_.subject, like);
    Reply reply = done(type_, &Wording::created, "created");
    if (model == nullptr && !like.empty())
      reply.notes.push_back(fmt::format("there is no {} here, so the defaults are used", like));
    if (model == nullptr) model = bus_.find(type_, templateOf(type_));
    Definition definition{type_, name_};
    for (const AttributeRule& rule : rulesOf(type_)) definition.set(rule.name, (*model)[rule.name]);
    return apply(std::move(definition), std::move(reply));
  }

  Reply alter() {
    for (const auto& [attribute, value] : command_.attributes) {
      if (type_ != ObjectType::subscription || isBuiltIn(*old_) || (*old_)[attribute] == value ||
          !isAmong(attribute, "TOPICSTR TOPICOBJ WSCHEMA SELECTOR DESTCLAS")) {
        continue;
      }
      const Reason other = attribute == "DESTCLAS" ? Reason::invalidDestination : Reason::topicNotAlterable;
      throw Refusal(attribute == "SELECTOR" ? Reason::selectorNotAlterable : other,
                    fmt::format("ALTER cannot change a subscription's {}", attribute),
                    "use DEFINE SUB with REPLACE");
    }
    return apply(*old_, done(type_, &Wording::changed, "changed"));
  }

  Reply apply(Definition definition, Reply reply) {
    for (const auto& [attribute, value] : command_.attributes) definition.set(attribute, value);
    const auto& links = session_.gateway.plan().links;
    if (definition["DESTQMGR"] == session_.dumpedFrom &&
        std::ranges::count(links, session_.dumpedFrom, &LinkConfig::name) == 0)
      definition.set("DESTQMGR", "");
    const bool unmanages =
        old_ != nullptr && (*old_)["DESTCLAS"] == "MANAGED" && definition["DESTCLAS"] != "MANAGED";
    if (unmanages)
      reply.notes.push_back(fmt::format("its managed queue {} stays until you delete it", (*old_)["DEST"]));
    bus_.define(std::move(definition));
    if (const Subscription* const made =
            type_ == ObjectType::subscription ? bus_.subscriptions.find(name_) : nullptr)
      review(*made, reply.notes);
    return reply;
  }

  void review(const Subscription& subscription, std::vector<std::string>& notes) const {
    if (const std::string given = command_.attribute("DEST");
        !given.empty() && given != subscription.destination)
      notes.push_back(
          fmt::format("the subscription is managed, so its queue is {}", subscription.destination));
    for (std::string& warning :
         selectorWarnings(subscription.selector, subscription.filter.pattern, session_.gateway.plan()))
      notes.push_back(std::move(warning));
  }

  const Session& session_;
  Bus& bus_;
  const Command& command_;
  ObjectType type_;
  std::string name_;
  const Definition* old_;
};

// The name may have topic wildcards, or a final * as in a generic name.
Reply clearRetained(Bus& bus, const Command& command) {
  const bool generic = command.name.ends_with('*');
  const std::string_view prefix =
      std::string_view(command.name).substr(0, generic ? command.name.size() - 1 : 0);
  size_t cleared = 0;
  bus.retained.visitAll(Pattern::parse(generic ? "#" : command.name, Syntax::mq),
                        [&](const Stored& value, std::string_view /*message*/) {
                          if (!value.message.address.starts_with(prefix)) return;
                          bus.retained.clear(value.message.address);
                          ++cleared;
                        });
  Reply reply{"AMQ8738I: topicbridge topic string cleared.\n"};
  if (cleared == 0) reply.notes.emplace_back("nothing was retained there");
  return reply;
}

}  // namespace

void refuseMissing(Subject subject, const std::string& name) {
  const bool subscription = subject == Subject::subscription || subject == Subject::subscriptionStatus;
  throw Refusal(subscription ? Reason::noSubscription : Reason::unknownObject,
                fmt::format("no {} matches {}", nameOf(subject), inQuotes(name)),
                "check the name; one without quotes is read in upper case");
}

Reply Session::operator()(const Command& command) const {
  if (command.verb == Verb::display) return atStart ? Reply{} : display(gateway, command);
  if (command.subject == Subject::authority) return changeAuthority(gateway.bus(), command);
  if (const auto type = objectTypeOf(command.subject)) return Change(*this, command, *type).run();
  if (atStart)
    throw Refusal(Reason::objectInUse, "a file in `bus.mqsc` never removes retained publications",
                  "run the command with `topicbridge mqsc`");
  return clearRetained(gateway.bus(), command);
}

}  // namespace topicbridge::mqsc
