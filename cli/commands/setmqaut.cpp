#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "cli/commands/commands.h"
#include "cli/mqsc/result.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

constexpr const char* usage = "write it as in: setmqaut -t topic -n 'orders/#' -g shop +pub -sub";

struct Grant {
  std::string type;
  std::string profile;
  std::string holders;               // Already written as MQSC.
  std::vector<std::string> changes;  // Such as +PUB.
};

std::string objectTypeOf(const std::string& word) {
  const std::map<std::string, std::string> shortForms{
      {"Q", "QUEUE"},       {"TOP", "TOPIC"},     {"CHL", "CHANNEL"},
      {"CLCN", "CLNTCONN"}, {"LSTR", "LISTENER"}, {"NL", "NAMELIST"},
      {"PRCS", "PROCESS"},  {"SRVC", "SERVICE"},  {"RQMN", "RQMNAME"}};
  const auto found = shortForms.find(upperCase(word));
  return found == shortForms.end() ? word : found->second;
}

// Parses setmqaut's flags. Those that locate the gateway are stored in `arguments`.
Grant readWords(Arguments& arguments) {
  Grant grant;
  std::string ignored;
  std::map<std::string, std::string> holders;
  const std::map<std::string, std::string*> flags{{"-m", &ignored},
                                                  {"-s", &ignored},
                                                  {"-t", &grant.type},
                                                  {"-n", &grant.profile},
                                                  {"-c", &arguments.config},
                                                  {"--config", &arguments.config},
                                                  {"--data", &arguments.data},
                                                  {"--url", &arguments.url},
                                                  {"--ca", &arguments.ca},
                                                  {"--user", &arguments.user},
                                                  {"--password-file", &arguments.passwordFile}};
  const std::vector<std::string>& words = arguments.words;
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const bool namesHolder = word == "-p" || word == "-u" || word == "-g";
    const std::string change = upperCase(word);
    if (!namesHolder && !flags.contains(word)) {
      const bool isSigned = word.starts_with('+') || word.starts_with('-');
      if (change != "-REMOVE" && (!isSigned || !isAmong(change.substr(1), mqsc::authorities)))
        throw Problem(fmt::format("{} is not a flag or authority of setmqaut", inQuotes(word)), usage);
      grant.changes.push_back(change);
      continue;
    }
    ++at;
    if (at == words.size() || !isPlainText(words[at]))
      throw Problem(word + " needs a value in plain text", usage);
    if (namesHolder) {
      holders[word == "-g" ? "GROUP" : "PRINCIPAL"] += mqsc::inSingleQuotes(words[at]) + " ";
    } else {
      *flags.at(word) = words[at];
    }
  }
  for (const auto& [keyword, names] : holders)
    grant.holders += fmt::format(" {}({})", keyword, trimmed(names));
  return grant;
}

// Writes one command for each change, since their order matters.
std::string scriptOf(const Grant& grant) {
  if (grant.changes.empty() || grant.holders.empty())
    throw Problem("setmqaut needs -p or -g, and an authority", usage);
  const bool onTopic = std::ranges::any_of(
      grant.changes, [](const std::string& change) { return isAmong(change.substr(1), "PUB SUB RESUME"); });
  const std::string implied = onTopic ? "TOPIC" : "QUEUE";
  const std::string record = fmt::format(
      "AUTHREC PROFILE({}) OBJTYPE({}){}", mqsc::inSingleQuotes(grant.profile),
      mqsc::inSingleQuotes(grant.type.empty() ? implied : objectTypeOf(grant.type)), grant.holders);
  std::string script;
  for (const std::string& change : grant.changes) {
    script += change == "-REMOVE"
                  ? fmt::format("DELETE {}\n", record)
                  : fmt::format("SET {} {}({})\n", record, change.starts_with('+') ? "AUTHADD" : "AUTHRMV",
                                change.substr(1));
  }
  for (const mqsc::Statement& statement : mqsc::Script(script).statements) {
    if (const auto problem = mqsc::evaluate(statement).problem) throw Problem(problem->cause, usage);
  }
  return script;
}

}  // namespace

int setmqaut(const Arguments& arguments) {
  Arguments reaching = arguments;
  std::string script;
  try {
    script = scriptOf(readWords(reaching));
  } catch (const Problem& problem) {
    complain(problem);
    return wrongUsage;
  }
  const json::value answer = Remote(reaching).ask({"POST", "/api/mqsc", "", script});
  std::set<std::string> said;
  bool refused = false;
  for (const auto& result : answer.at("results").as_array()) {
    refused = refused || result.at("outcome") == "failed";
    const std::string report = textOf(result.at("report"));
    for (std::string_view line : split(report, '\n')) {
      if (!line.starts_with("At line ")) continue;
      takeUntil(line, ':');
      if (said.emplace(line).second) fmt::print(stderr, "topicbridge:{}\n", line);
    }
  }
  if (refused) return failed;
  emit("The setmqaut command completed successfully.\n");
  return succeeded;
}

}  // namespace topicbridge::cli
