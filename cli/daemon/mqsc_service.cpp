#include "cli/daemon/mqsc_service.h"

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "bridge/base/log.h"
#include "cli/mqsc/session.h"
#include "mappings/read/config_reader.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::mqsc {
namespace {

namespace json = boost::json;
using Outcome = Result::Outcome;

constexpr size_t maxFileBytes = 16 * mebibyte;
constexpr size_t maxReportBytes = 256 * mebibyte;

Script scriptIn(const std::string& file) { return Script(normalizeText(readFile(file, maxFileBytes))); }

std::string resultsJson(const Script& script, const std::vector<Result>& results) {
  json::array list;
  for (size_t at = 0; at < results.size(); ++at) {
    const Result& result = results[at];
    json::object entry{{"line", script.statements[at].line()},
                       {"outcome", Result::outcomeNames.at(static_cast<size_t>(result.outcome))},
                       {"report", result.report}};
    if (result.awaitsReview) entry["review"] = true;
    list.push_back(std::move(entry));
  }
  return json::serialize(json::object{{"results", std::move(list)}});
}

// Records one request's changes. Beyond so many, they share entries, so that a large script does not flood
// the log.
class ScriptAudit {
 public:
  static constexpr size_t maxSingleEntries = 1000;

  explicit ScriptAudit(const http::Call& call) : call_(call) {}

  void add(const Statement& statement, const Result& result) {
    bool hiding = false;
    const std::string command = masked(statement.text, hiding);
    if (result.problem) {
      call_.record(command, result.problem->cause, true);
    } else if (++changes_ <= maxSingleEntries) {
      call_.record("", command);
    } else {
      if (shared_.size() + command.size() + 100 > AuditTrail::maxDetailBytes) flush();
      shared_ += "\n" + command;
    }
  }

  void flush() {
    if (shared_.empty()) return;
    const std::string commands = std::exchange(shared_, {});
    call_.record("", counted(std::ranges::count(commands, '\n'), "more command") + commands);
  }

 private:
  const http::Call& call_;
  size_t changes_ = 0;
  std::string shared_;
};

// Whoever may not make one of a script's changes has none of it run.
void requireRoleFor(const http::Call& call, const Script& script) {
  if (call.role() == Role::admin) return;
  bool changes = false;
  for (const Statement& statement : script.statements) {
    evaluate(statement, [&](const Command& command) {
      changes = changes || command.verb != Verb::display;
      return Reply{};
    });
  }
  if (changes) call.require(Role::admin);
}

std::vector<Result> runScript(const http::Call& call, const Session& session, const Script& script,
                              bool goesOn) {
  size_t reportBytes = 0;
  bool changes = false;
  ScriptRun run(session.gateway.bus(), [&](const Command& command) {
    changes = command.verb != Verb::display;
    if (changes || reportBytes < maxReportBytes) return session(command);
    throw Refusal(Reason::resourceProblem, "the report is over " + formatSize(maxReportBytes),
                  "run fewer commands at once");
  });
  ScriptAudit audit(call);
  for (const Statement& statement : script.statements) {
    changes = false;
    run.add(statement);
    reportBytes += run.last().report.size();
    if (changes && run.last().outcome != Outcome::skipped) audit.add(statement, run.last());
  }
  audit.flush();
  return run.finish(goesOn);
}

// Reports only the late notes, since the rest was reported when each command ran.
std::vector<Result> reviewScript(Bus& bus, const Script& script) {
  std::vector<Result> results;
  for (const Statement& statement : script.statements) {
    Result& result = results.emplace_back();
    evaluate(statement, [&](const Command& command) {
      for (std::string& note : lateNotesOn(bus, command)) result.addNote(statement.line(), std::move(note));
      return Reply{};
    });
  }
  return results;
}

void serveScript(http::Call& call) {
  const auto firstLine = static_cast<int>(call.number("first_line", 1, INT32_MAX / 2).value_or(1));
  const auto dumpedFrom = call.text("dumped_from");
  const bool goesOn = call.flag("more") == true;
  const bool reviews = call.flag("review") == true;
  call.finishQuery();
  call.withBody(maxRequestBytes, [&call, firstLine, dumpedFrom, goesOn, reviews](std::string body) {
    const Script script(normalizeText(std::move(body)), firstLine);
    requireRoleFor(call, script);
    const Session session{call.gateway, dumpedFrom.value_or(script.dumpedFrom)};
    call.answerWhenStored(resultsJson(script, reviews ? reviewScript(call.gateway.bus(), script)
                                                      : runScript(call, session, script, goesOn)));
  });
}

void serveDump(http::Call& call) {
  call.finishQuery();
  call.exchange->respond({200, dump(call.gateway), "text/plain; charset=utf-8"});
}

}  // namespace

std::vector<http::ApiRoute> apiRoutes() {
  return {{"POST", "/api/mqsc", Role::viewer, serveScript, "mqsc"},
          {"GET", "/api/mqsc", Role::admin, serveDump}};
}

void verifyFile(const std::string& file, const Plan& plan, Verifier& verifier, Diagnostics& diagnostics) {
  std::map<std::string, std::string> stringOfTopic;
  const Runner review = [&](Command command) {
    verifier.check(command);
    auto& attributes = command.attributes;
    if (command.verb == Verb::define && command.subject == Subject::topic)
      stringOfTopic[command.name] = attributes["TOPICSTR"];
    if (attributes["SELECTOR"].empty()) return Reply{};
    const std::string& root = stringOfTopic[attributes["TOPICOBJ"]];
    // A topic object that these files do not define could be on any topic.
    const bool known = !root.empty() || (attributes["TOPICOBJ"].empty() && !attributes["TOPICSTR"].empty());
    const TopicFilter filter(root, known ? attributes["TOPICSTR"] : "#",
                             known && attributes["WSCHEMA"] == "CHAR");
    return Reply{.notes = selectorWarnings(Selector(attributes["SELECTOR"]), filter.pattern, plan)};
  };
  for (const Statement& statement : scriptIn(file).statements) {
    const Result result = evaluate(statement, review);
    if (const auto& problem = result.problem) diagnostics.error(problem->at, problem->cause, problem->fix);
    for (const std::string& note : result.notes)
      diagnostics.warning(statement.positionOf(0), note, "change the command, unless this is intended");
  }
}

void applyAtStart(Gateway& gateway, const std::vector<std::string>& files) {
  const Session* session = nullptr;
  bool removes = false;
  ScriptRun run(gateway.bus(), [&](const Command& command) {
    removes = command.verb == Verb::remove || command.verb == Verb::clear;
    return (*session)(command);
  });
  std::vector<std::string> places;  // The file and line of each statement.
  for (const std::string& file : files) {
    const Script script = scriptIn(file);
    const Session ofFile{gateway, script.dumpedFrom, true};
    session = &ofFile;
    size_t skipped = 0;
    for (const Statement& statement : script.statements) {
      removes = false;
      run.add(statement);
      const Result& result = run.last();
      const std::string& place = places.emplace_back(fmt::format("{}:{}", file, statement.line()));
      skipped += result.outcome == Outcome::skipped ? 1 : 0;
      if (!result.problem) continue;
      // Starting without a subscription would lose what is published for it. Keeping an object loses nothing.
      if (!removes) throw Problem(fmt::format("{}: {}", place, result.problem->cause), result.problem->fix);
      log::info("{}: nothing is removed: {}", place, result.problem->cause);
    }
    log::info("applied {}: {} commands, of which {} do not apply to topicbridge and were skipped", file,
              script.statements.size(), skipped);
  }
  const std::vector<Result> results = run.finish();
  for (size_t at = 0; at < results.size(); ++at) {
    for (const std::string& note : results[at].notes) log::warning("{}: {}", places[at], note);
  }
}

}  // namespace topicbridge::mqsc
