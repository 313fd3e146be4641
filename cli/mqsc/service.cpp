#include "cli/mqsc/service.h"

#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include "bridge/log.h"
#include "cli/mqsc/session.h"
#include "mappings/selector_reader.h"
#include "mappings/text_file.h"

namespace topicbridge::mqsc {
namespace {

namespace json = boost::json;
using Outcome = Result::Outcome;

constexpr size_t maxFileBytes = 16 * mebibyte;
constexpr size_t maxReportBytes = 256 * mebibyte;

Script scriptIn(const std::string& file) { return Script(normalizeText(readFile(file, maxFileBytes))); }

std::string runScript(Gateway& gateway, const Script& script, const std::string& dumpedFrom) {
  const Session session{gateway, dumpedFrom};
  size_t reportBytes = 0;
  const Runner run = [&](const Command& command) {
    if (command.verb != Verb::display || reportBytes < maxReportBytes) return session(command);
    throw Refusal(Reason::resourceProblem, "the report is over " + formatSize(maxReportBytes),
                  "run fewer such commands at once");
  };
  json::array results;
  for (const Statement& statement : script.statements) {
    const Result result = evaluate(statement, run);
    reportBytes += result.report.size();
    results.push_back(json::object{{"line", statement.line()},
                                   {"outcome", Result::outcomeNames.at(static_cast<size_t>(result.outcome))},
                                   {"report", result.report}});
  }
  return json::serialize(json::object{{"results", std::move(results)}});
}

void serveScript(http::Call& call) {
  const auto firstLine = static_cast<int>(call.number("first_line", 1, INT32_MAX / 2).value_or(1));
  const auto dumpedFrom = call.text("dumped_from");
  call.finishQuery();
  call.withBody(maxRequestBytes, [&call, firstLine, dumpedFrom](std::string body) {
    const Script script(normalizeText(std::move(body)), firstLine);
    call.answerWhenStored(runScript(call.gateway, script, dumpedFrom.value_or(script.dumpedFrom)));
  });
}

void serveDump(http::Call& call) {
  call.finishQuery();
  call.exchange->respond({200, dump(call.gateway), "text/plain; charset=utf-8"});
}

}  // namespace

std::vector<http::ApiRoute> apiRoutes() {
  return {{"POST", "/api/mqsc", true, serveScript}, {"GET", "/api/mqsc", true, serveDump}};
}

void verifyFile(const std::string& file, const Plan& plan, Diagnostics& diagnostics) {
  std::map<std::string, std::string> stringOfTopic;
  const Runner review = [&](Command command) {
    auto& attributes = command.attributes;
    if (command.verb == Verb::define && command.subject == Subject::topic)
      stringOfTopic[command.name] = attributes["TOPICSTR"];
    if (attributes["SELECTOR"].empty()) return Reply{};
    const std::string& root = stringOfTopic[attributes["TOPICOBJ"]];
    // An object from elsewhere could be on any topic.
    const bool known = !root.empty() || (attributes["TOPICOBJ"].empty() && !attributes["TOPICSTR"].empty());
    const TopicFilter filter(root, known ? attributes["TOPICSTR"] : "#",
                             known && attributes["WSCHEMA"] == "CHAR");
    return Reply{.notes = doubtsAbout(Selector(attributes["SELECTOR"]), filter.pattern, plan)};
  };
  for (const Statement& statement : scriptIn(file).statements) {
    const Result result = evaluate(statement, review);
    if (const auto& problem = result.problem) diagnostics.error(problem->at, problem->cause, problem->fix);
    for (const std::string& note : result.notes)
      diagnostics.warning(statement.positionOf(0), note, "change it, unless it is meant");
  }
}

void applyAtStart(Gateway& gateway, const std::string& file) {
  const Script script = scriptIn(file);
  const Session session{gateway, script.dumpedFrom, true};
  size_t skipped = 0;
  for (const Statement& statement : script.statements) {
    bool removes = false;
    const Result result = evaluate(statement, [&](const Command& command) {
      removes = command.verb == Verb::remove || command.verb == Verb::clear;
      return session(command);
    });
    const std::string place = fmt::format("{}:{}", file, statement.line());
    for (const std::string& note : result.notes) log::warning("{}: {}", place, note);
    skipped += result.outcome == Outcome::skipped ? 1 : 0;
    if (!result.problem) continue;
    // Starting without a subscription would lose what is published for it. Keeping an object loses nothing.
    if (!removes) throw Problem(fmt::format("{}: {}", place, result.problem->cause), result.problem->fix);
    log::info("{}: nothing is removed: {}", place, result.problem->cause);
  }
  log::info("applied {}: {} commands, of which {} mean nothing here and were skipped", file,
            script.statements.size(), skipped);
}

}  // namespace topicbridge::mqsc
