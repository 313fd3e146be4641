#include "adapters/admin/http/call.h"

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

unsigned statusOf(Reason reason) {
  switch (reason) {
    case Reason::notAuthorized: return 403;
    case Reason::unknownObject:
    case Reason::unknownAliasBase:
    case Reason::noSubscription: return 404;
    case Reason::tooBigForQueue:
    case Reason::tooBigForGateway: return 413;
    case Reason::objectName:
    case Reason::topicString:
    case Reason::selectorSyntax: return 400;
    case Reason::queueFull:
    case Reason::noSpace:
    case Reason::publicationFailure:
    case Reason::tooManyConnections: return 503;
    default: return 409;
  }
}

std::string formDecoded(std::string_view text) {
  std::string blanks(text);
  std::ranges::replace(blanks, '+', ' ');
  return percentDecoded(blanks);
}

template <typename Value>
Value orRefuse(const std::optional<Value>& value, const std::string& key, std::string_view text,
               const std::string& fix) {
  if (!value) throw Problem(fmt::format("`{}` cannot be {}", key, inQuotes(text)), fix);
  return *value;
}

}  // namespace

Response responseTo(const Problem& problem, std::optional<size_t> accepted) {
  boost::json::object answer{{"error", printable(problem.what())}, {"fix", printable(problem.fix())}};
  const auto* const refusal = dynamic_cast<const Refusal*>(&problem);
  if (refusal != nullptr) {
    answer["reason"] = static_cast<unsigned>(refusal->reason());
    answer["reason_name"] = nameOf(refusal->reason());
  }
  if (accepted) answer["accepted"] = *accepted;
  return {refusal == nullptr ? 400 : statusOf(refusal->reason()), boost::json::serialize(answer)};
}

AuditTrail::Actor actorOf(const std::string& user, const Exchange& exchange) {
  return {user == administrator ? "(admin token)" : user, exchange.peer()};
}

Call::Call(Gateway& served, const ApiRoute& route, std::shared_ptr<Exchange> from, std::string caller,
           std::string inPath)
    : gateway(served),
      exchange(std::move(from)),
      user(std::move(caller)),
      name(std::move(inPath)),
      route_(route) {
  // Boost.URL's query parser would refuse what people type at curl, such as a raw UTF-8 topic or a stray %.
  std::string_view rest = exchange->request().target;
  for (takeUntil(rest, '?'); !rest.empty();) {
    std::string_view value = takeUntil(rest, '&');
    const std::string_view key = takeUntil(value, '=');
    if (!key.empty()) query_.emplace(formDecoded(key), formDecoded(value));
  }
}

std::vector<std::string> Call::texts(const std::string& key) {
  known_.push_back(key);
  std::vector<std::string> values;
  for (auto [at, end] = query_.equal_range(key); at != end; ++at) values.push_back(at->second);
  query_.erase(key);
  return values;
}

std::optional<std::string> Call::text(const std::string& key) {
  const std::vector<std::string> values = texts(key);
  if (values.size() > 1) throw Problem(fmt::format("`{}` is given twice", key), "give it once");
  return values.empty() ? std::nullopt : std::optional(values.front());
}

std::optional<std::uint64_t> Call::number(const std::string& key, std::uint64_t least, std::uint64_t most) {
  const auto given = text(key);
  if (!given) return std::nullopt;
  const auto value = parseDigits(*given);
  return orRefuse(value >= least && value <= most ? value : std::nullopt, key, *given,
                  fmt::format("write a number from {} to {}", least, most));
}

std::optional<bool> Call::flag(const std::string& key) {
  const auto given = text(key);
  if (!given) return std::nullopt;
  return given->empty() || orRefuse(parseFlag(*given), key, *given, "write true or false");
}

std::optional<std::chrono::milliseconds> Call::duration(const std::string& key, std::chrono::hours most) {
  const auto given = text(key);
  if (!given) return std::nullopt;
  const auto value = parseDuration(*given);
  return orRefuse(value <= most ? value : std::nullopt, key, *given,
                  fmt::format("write a time such as 500ms, 30s or 5m, up to {}h", most.count()));
}

std::optional<std::int64_t> Call::moment(const std::string& key, std::int64_t now) {
  const auto given = text(key);
  if (!given) return std::nullopt;
  return orRefuse(parseMoment(*given), key, *given, momentRule).at(now);
}

std::optional<Pattern> Call::pattern(const std::string& key) {
  const auto given = text(key);
  const std::string syntax = text("syntax").value_or("");
  if (!syntax.empty() && syntax != "mq" && syntax != "was")
    throw Problem("`syntax` is not mq or was", "write mq or was");
  if (!given) return std::nullopt;
  const Syntax named = syntax == "mq" ? Syntax::mq : Syntax::was;
  return Pattern::parse(*given, syntax.empty() ? Syntax::automatic : named);
}

std::string cursorText(std::span<const std::uint64_t> numbers) {
  return fmt::to_string(fmt::join(numbers, "."));
}

void Call::cursor(std::span<std::uint64_t> numbers) {
  const auto given = text("cursor");
  if (!given) return;
  std::string_view rest = *given;
  for (std::uint64_t& number : numbers) {
    const auto value = parseDigits(&number == &numbers.back() ? rest : takeUntil(rest, '.'));
    number = orRefuse(value <= INT64_MAX ? value : std::nullopt, "cursor", *given,
                      "give the `next` of the previous answer");
  }
}

void Call::require(Role least) const {
  if (role() >= least) return;
  throw Refusal(Reason::notAuthorized,
                fmt::format("this needs the role {}, and user {} has {}", nameOf(least), user,
                            role() == Role::none ? "no role" : fmt::format("the role {}", nameOf(role()))),
                fmt::format("ask an admin to run `topicbridge user role {} {}`", user, nameOf(least)));
}

void Call::record(std::string target, std::string detail, bool refused) const {
  const std::string action = route_.action.empty() ? route_.method + " " + route_.path : route_.action;
  gateway.audit().add({actorOf(user, *exchange), action, std::move(target), std::move(detail), refused});
}

void Call::finishQuery() const {
  if (query_.empty()) return;
  const std::string& key = query_.begin()->first;
  const auto meant = nearest(key, known_);
  throw Problem(fmt::format("unknown parameter {}", inQuotes(key)),
                meant ? fmt::format("write `{}`", *meant)
                      : fmt::format("remove it; this route takes {}",
                                    known_.empty() ? "none" : fmt::to_string(fmt::join(known_, ", "))));
}

void Call::attempt(const Task& step) {
  try {
    step();
  } catch (const StoreFailure&) {
    throw;
  } catch (const Problem& problem) {
    Response response = responseTo(problem);
    if (!route_.action.empty() || response.status == 403) record(name, problem.what(), true);
    exchange->respond(std::move(response));
  }
}

void Call::withBody(std::uint64_t limit, std::function<void(std::string)> step) {
  exchange->readBody(limit, [self = shared_from_this(), step = std::move(step)](std::string body) {
    self->attempt([&] { step(std::move(body)); });
  });
}

void Call::whenStored(Task step) {
  gateway.whenStored([self = shared_from_this(), step = std::move(step)] { self->attempt(step); });
}

void Call::whenTried(Task step) {
  gateway.whenTried([self = shared_from_this(), step = std::move(step)] { self->attempt(step); });
}

void Call::later(Task step) {
  gateway.later([self = shared_from_this(), step = std::move(step)] { self->attempt(step); });
}

void Call::answerWhenStored(std::string json) {
  whenStored([this, json = std::move(json)] { answer(json); });
}

}  // namespace topicbridge::http
