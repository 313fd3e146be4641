#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "adapters/admin/http/routes.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

namespace json = boost::json;

constexpr std::uint64_t maxJsonBytes = 64 * kibibyte;

// The errors here and in textOf() never quote the body, which may hold a password.
json::object objectOf(const std::string& body, const std::vector<std::string>& fields) {
  boost::system::error_code notJson;
  const json::value value = json::parse(body, notJson);
  const auto isKnown = [&](const auto& member) { return std::ranges::count(fields, member.key()) > 0; };
  if (value.is_object() && std::ranges::all_of(value.as_object(), isKnown)) return value.as_object();
  throw Problem("the body is not a JSON object, or has an unknown field",
                fmt::format("send an object with these fields: {}", fmt::join(fields, ", ")));
}

std::string textOf(const json::value& value, const char* field) {
  if (!value.is_string())
    throw Problem(fmt::format("`{}` is missing or is not text", field), "give a JSON string");
  return std::string(value.as_string());
}

void subscribe(Call& call) {
  call.finishQuery();
  call.withBody(maxJsonBytes, [&call](const std::string& body) {
    json::object given = objectOf(body, {"topic", "selector"});
    const Subscription& subscription = call.gateway.bus().subscribe(
        call.user, call.name, textOf(given["topic"], "topic"),
        given["selector"].is_null() ? "" : textOf(given["selector"], "selector"));
    call.answerWhenStored(json::serialize(json::object{{"queue", subscription.destination}}));
  });
}

void unsubscribe(Call& call) {
  call.finishQuery();
  call.gateway.bus().unsubscribe(call.user, call.name);
  // An admin can delete anyone's. An application's own comings and goings would crowd the trail.
  if (call.role() == Role::admin) call.record(call.name);
  call.answerWhenStored("{}");
}

void listUsers(Call& call) {
  call.finishQuery();
  json::array users;
  for (const auto& [name, user] : call.gateway.bus().authority.users())
    users.push_back(json::object{{"name", name},
                                 {"groups", json::array(user.groups.begin(), user.groups.end())},
                                 {"role", nameOf(user.role)}});
  call.answer(json::serialize(json::object{{"users", std::move(users)}}));
}

User userOf(const Call& call, bool isNew) {
  const User* const user = call.gateway.bus().authority.findUser(call.name);
  if (isNew && user != nullptr)
    throw Refusal(Reason::objectExists, fmt::format("user {} exists", call.name),
                  "change that user, or remove it first");
  if (!isNew && user == nullptr)
    throw Refusal(Reason::unknownObject, fmt::format("there is no user {}", inQuotes(call.name)),
                  "add the user with `topicbridge user add`");
  return isNew ? User{} : *user;
}

void saveUser(Call& call, bool isNew, json::object given, const std::string& passwordHash) {
  User user = userOf(call, isNew);
  std::vector<std::string> changes;
  if (!passwordHash.empty()) {
    user.passwordHash = passwordHash;
    changes.emplace_back("a new password");
  }
  if (!given["role"].is_null()) {
    user.role = roleNamed(textOf(given["role"], "role"));
    changes.push_back(fmt::format("role {}", nameOf(user.role)));
  }
  if (const json::value& groups = given["groups"]; !groups.is_null()) {
    if (!groups.is_array()) throw Problem("`groups` is not a list", "give a JSON array of names");
    user.groups.clear();
    for (const json::value& group : groups.as_array()) user.groups.insert(textOf(group, "groups"));
    changes.push_back(user.groups.empty() ? "no groups"
                                          : fmt::format("groups {}", fmt::join(user.groups, " ")));
  }
  call.gateway.bus().authority.setUser(call.name, std::move(user));
  call.record(call.name, fmt::to_string(fmt::join(changes, ", ")));
  call.gateway.bus().consumers.recheck();
  call.answerWhenStored("{}");
}

void setUser(Call& call, bool isNew) {
  call.finishQuery();
  call.withBody(maxJsonBytes, [&call, isNew](const std::string& body) {
    json::object given = objectOf(body, {"password", "groups", "role"});
    if (!isNew && given["password"].is_null()) {
      saveUser(call, isNew, given, "");
      return;
    }
    const std::string password = textOf(given["password"], "password");
    if (password.empty() || password.size() > maxPasswordBytes)
      throw Problem(fmt::format("a password must have 1 to {} bytes", maxPasswordBytes),
                    "choose another password");
    call.gateway.logins().hash(password,
                               [self = call.shared_from_this(), isNew, given](const std::string& hash) {
                                 self->attempt([&] { saveUser(*self, isNew, given, hash); });
                               });
  });
}

void removeUser(Call& call) {
  call.finishQuery();
  userOf(call, false);
  // A later user of that name would own their queues.
  if (call.gateway.bus().subscriptions.countOf(call.name) > 0) {
    throw Refusal(Reason::objectInUse, fmt::format("user {} has subscriptions", call.name),
                  fmt::format("delete the subscriptions shown by DISPLAY SUB(*) WHERE(SUBUSER EQ '{}'); to "
                              "lock the user out until then, change the password",
                              call.name));
  }
  call.gateway.bus().authority.removeUser(call.name);
  call.record(call.name);
  call.gateway.bus().consumers.recheck();
  call.answerWhenStored("{}");
}

}  // namespace

std::vector<ApiRoute> accountRoutes() {
  return {
      {"PUT", "/api/subscriptions/{name}", Role::none, subscribe},
      {"DELETE", "/api/subscriptions/{name}", Role::none, unsubscribe, "delete subscription"},
      {"GET", "/api/users", Role::admin, listUsers},
      {"POST", "/api/users/{name}", Role::admin, [](Call& call) { setUser(call, true); }, "add user"},
      {"PATCH", "/api/users/{name}", Role::admin, [](Call& call) { setUser(call, false); }, "change user"},
      {"DELETE", "/api/users/{name}", Role::admin, removeUser, "remove user"}};
}

}  // namespace topicbridge::http
