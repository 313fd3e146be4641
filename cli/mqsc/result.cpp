#include "cli/mqsc/result.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bridge/bus/refusal.h"
#include "mappings/text/text.h"

namespace topicbridge::mqsc {
namespace {

using Outcome = Result::Outcome;

Result resultOf(Outcome outcome, const std::string& headline, Position at, const Problem& problem) {
  const std::string column = outcome == Outcome::invalid ? fmt::format(", column {}", at.column) : "";
  return {outcome,
          fmt::format("{}\nAt line {}{}: {}.\n  Fix: {}.\n", headline, at.line, column,
                      printable(problem.what()), printable(problem.fix())),
          {},
          Diagnostic{true, at, problem.what(), problem.fix()}};
}

std::string headlineOf(Reason reason) {
  switch (reason) {
    case Reason::unknownObject:
    case Reason::unknownAliasBase:
    case Reason::noSubscription: return "AMQ8147E: topicbridge object not found.";
    case Reason::objectExists:
    case Reason::subscriptionExists: return "AMQ8150E: topicbridge object already exists.";
    case Reason::subscriptionInUse:
    case Reason::objectInUse: return "AMQ8148E: topicbridge object in use.";
    case Reason::queueNotEmpty: return "AMQ8143E: topicbridge queue not empty.";
    default: return "AMQ8101E: topicbridge cannot carry out the command.";
  }
}

Result carryOut(const Statement& statement, const Command& command, const Runner& run) {
  Reply reply{.skipped = command.foreign};
  if (run && command.foreign.empty()) reply = run(command);
  const auto skipped = [&](const std::string& what, bool several) {
    return fmt::format("At line {}: skipped {}, which do{} not apply to topicbridge.\n", statement.line(),
                       printable(what), several ? "" : "es");
  };
  Result result{Outcome::done, std::move(reply.text)};
  if (!reply.skipped.empty()) {
    result = {Outcome::skipped, skipped(reply.skipped, false)};
    if (command.foreign.empty() || command.notes.empty()) return result;
    // A command that has notes does mean something.
    result.report = fmt::format("At line {}: skipped {}, which has no effect in topicbridge.\n",
                                statement.line(), printable(reply.skipped));
  } else if (const auto& attributes = command.foreignAttributes; !attributes.empty()) {
    result.report += skipped(fmt::to_string(fmt::join(attributes, ", ")), attributes.size() > 1);
  }
  for (const std::string& note : command.notes) result.addNote(statement.line(), note);
  for (std::string& note : reply.notes) result.addNote(statement.line(), std::move(note));
  return result;
}

}  // namespace

void Result::addNote(int line, std::string note) {
  report += fmt::format("At line {}: note: {}.\n", line, printable(note));
  notes.push_back(std::move(note));
}

Result evaluate(const Statement& statement, const Runner& run) {
  try {
    if (!statement.fault.empty()) throw SyntaxError(0, statement.fault, "check its + and - signs");
    return carryOut(statement, parseCommand(statement.text), run);
  } catch (const SyntaxError& error) {
    return resultOf(Outcome::invalid, "AMQ8405I: Syntax error detected.",
                    statement.positionOf(error.offset()), error);
  } catch (const Refusal& refusal) {
    return resultOf(Outcome::failed, headlineOf(refusal.reason()), statement.positionOf(0), refusal);
  }
}

}  // namespace topicbridge::mqsc
