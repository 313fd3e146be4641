#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/commands/commands.h"
#include "cli/support/input.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

int change(const Arguments& arguments, const char* method, bool withPassword, bool withGroups) {
  Remote remote(arguments);
  json::object fields;
  if (withPassword) {
    const std::string password = readPassword(arguments.file, true);
    if (!isUtf8(password)) throw Problem("the password is not UTF-8", "choose another password");
    fields["password"] = password;
  }
  if (withGroups) fields["groups"] = json::array(arguments.groups.begin(), arguments.groups.end());
  if (!arguments.role.empty()) fields["role"] = arguments.role;
  remote.call(
      {method, "/api/users/" + inUrl(arguments.name), "", fields.empty() ? "" : json::serialize(fields)});
  return succeeded;
}

}  // namespace

int addUser(const Arguments& arguments) { return change(arguments, "POST", true, true); }
int setPassword(const Arguments& arguments) { return change(arguments, "PATCH", true, false); }
int setGroups(const Arguments& arguments) { return change(arguments, "PATCH", false, true); }
int setRole(const Arguments& arguments) { return change(arguments, "PATCH", false, false); }
int removeUser(const Arguments& arguments) { return change(arguments, "DELETE", false, false); }

int listUsers(const Arguments& arguments) {
  const json::value answer = Remote(arguments).ask({"GET", "/api/users"});
  Table table({"USER", "GROUPS", "ROLE"});
  for (const json::value& user : answer.at("users").as_array()) {
    const auto groups = json::value_to<std::vector<std::string>>(user.at("groups"));
    table.add({textOf(user.at("name")), fmt::to_string(fmt::join(groups, ", ")),
               user.at("role") == "none" ? "" : textOf(user.at("role"))});
  }
  emit(arguments.json ? json::serialize(answer) + "\n" : table.text());
  return succeeded;
}

}  // namespace topicbridge::cli
