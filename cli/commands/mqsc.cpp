#include <fmt/format.h>

#include <algorithm>

#include "cli/commands/commands.h"
#include "cli/daemon/mqsc_service.h"
#include "cli/mqsc/review.h"
#include "cli/support/input.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::cli {
namespace {

using mqsc::Result;
using Ending = Result::Outcome;

// Only UTF-16, or a file without line feeds, has to be held whole.
constexpr size_t maxHeldBytes = 256 * mebibyte;

std::string inWords(size_t count) {
  if (count == 0) return "No";
  return count == 1 ? "One" : std::to_string(count);
}

// Reads a script as it comes, sends its commands in batches, and prints the report.
class Console {
 public:
  explicit Console(const Arguments& arguments)
      : input_(arguments.file, Input::Kind::text), echoes_(!arguments.quiet && !input_.isTerminal()) {
    if (!arguments.verify) remote_.emplace(arguments).call({"POST", "/api/mqsc"});
  }

  void run() {
    emit(fmt::format("topicbridge {}\n{}\n\n", TOPICBRIDGE_VERSION,
                     remote_ ? "Starting MQSC." : "Verifying MQSC; nothing is run."));
    while (!reader_.ended()) {
      if (input_.isTerminal()) fmt::print(stderr, "{}", reader_.continuing() ? "    + " : "mqsc> ");
      const std::string block = normalizeText(input_.lines(maxHeldBytes));
      if (block.empty()) break;
      for (std::string_view rest = block; !rest.empty() && !reader_.ended();) take(takeUntil(rest, '\n'));
      flush();
    }
    if (const auto statement = reader_.finish()) submit(*statement);
    flush();
    review();
    emit(summary());
  }

  [[nodiscard]] bool hasRunAny() const { return countOf(Ending::done) > 0; }
  [[nodiscard]] bool hasFailures() const { return countOf(Ending::failed) + countOf(Ending::invalid) > 0; }

 private:
  struct Entry {
    std::string echo;
    std::optional<Result> result;  // Nothing until the gateway has answered.
    mqsc::Statement statement;     // Set only if the statement is sent to the gateway.
  };

  void take(std::string_view line) {
    const bool continued = reader_.continuing();
    const auto statement = reader_.take(line);
    const bool starts = !continued && (statement || reader_.continuing());
    read_ += starts ? 1 : 0;
    if (echoes_)
      echo_ += fmt::format("{:>6} : {}\n", starts ? std::to_string(read_) : "", mqsc::masked(line, hiding_));
    hiding_ = hiding_ && reader_.continuing();
    if (statement) submit(*statement);
  }

  void submit(const mqsc::Statement& statement) {
    // The verifier must assume the default objects, so it is used only when there is no gateway to ask.
    Result verified = mqsc::evaluate(statement, [this](const mqsc::Command& command) {
      if (!remote_) verifier_.check(command);
      return mqsc::Reply{};
    });
    if (!remote_ || verified.outcome != Ending::done) {
      entries_.push_back({.echo = std::exchange(echo_, {}), .result = std::move(verified)});
      return;
    }
    if (!hasRoomFor(statement)) send();
    append(statement);
    entries_.push_back({.echo = std::exchange(echo_, {}), .statement = statement});
  }

  [[nodiscard]] bool hasRoomFor(const mqsc::Statement& statement) const {
    return request_.size() + (statement.line() - nextLine_) <= mqsc::maxRequestBytes / 4;
  }

  void append(const mqsc::Statement& statement) {
    if (request_.empty()) firstLine_ = nextLine_ = statement.line();
    // Blank lines keep the statement's line number. The ; stops a final + or - from continuing the command.
    request_.append(statement.line() - nextLine_, '\n').append(statement.text).append(";\n");
    nextLine_ = statement.line() + 1;
  }

  json::array post(const char* flag, bool value) {
    if (!remote_ || request_.empty()) return {};
    const std::string query = queryOf({{"first_line", std::to_string(firstLine_)},
                                       {"dumped_from", reader_.dumpedFrom()},
                                       {flag, value ? "true" : "false"}});
    return remote_->ask({"POST", "/api/mqsc" + query, "", std::exchange(request_, {})})
        .at("results")
        .as_array();
  }

  void send() {
    // At a terminal, each command is a script of its own.
    const json::array answers = post("more", !input_.isTerminal());
    std::string report;
    for (size_t answered = 0; Entry & entry : std::exchange(entries_, {})) {
      const Result result = entry.result ? *entry.result : resultOf(answers.at(answered++));
      ++counts_.at(static_cast<size_t>(result.outcome));
      report += entry.echo + result.report;
      if (result.awaitsReview) toReview_.push_back(std::move(entry.statement));
    }
    emit(report);
  }

  // Prints the notes that a later command could have made untrue.
  void review() {
    const auto ask = [this] {
      for (const json::value& answer : post("review", true)) emit(textOf(answer.at("report")));
    };
    for (const mqsc::Statement& statement : std::exchange(toReview_, {})) {
      if (!hasRoomFor(statement)) ask();
      append(statement);
    }
    ask();
  }

  void flush() {
    send();
    emit(std::exchange(echo_, {}));
  }

  static Result resultOf(const json::value& answer) {
    const auto& names = Result::outcomeNames;
    return {.outcome =
                static_cast<Ending>(std::ranges::find(names, textOf(answer.at("outcome"))) - names.begin()),
            .report = textOf(answer.at("report")),
            .awaitsReview = answer.as_object().contains("review")};
  }

  [[nodiscard]] size_t countOf(Ending outcome) const { return counts_.at(static_cast<size_t>(outcome)); }

  [[nodiscard]] std::string summary() const {
    const auto plural = [](size_t count) { return count == 1 ? "" : "s"; };
    const size_t skipped = countOf(Ending::skipped);
    const size_t invalid = countOf(Ending::invalid);
    const size_t refused = countOf(Ending::failed);
    std::string text = skipped == 0 ? ""
                                    : fmt::format("{} command{} skipped.\n", inWords(skipped),
                                                  skipped == 1 ? " was" : "s were");
    text += fmt::format("{} MQSC command{} read.\n", inWords(read_), plural(read_));
    text += fmt::format("{} command{} a syntax error.\n", inWords(invalid), invalid == 1 ? " has" : "s have");
    if (!remote_) return text;
    return text + (refused == 0 ? "All valid MQSC commands were processed.\n"
                                : fmt::format("{} valid MQSC command{} could not be processed.\n",
                                              inWords(refused), plural(refused)));
  }

  Input input_;
  bool echoes_;
  std::optional<Remote> remote_;
  mqsc::ScriptReader reader_;
  bool hiding_ = false;
  std::string echo_;  // The echo of the lines since the last command.
  std::vector<Entry> entries_;
  mqsc::Verifier verifier_;
  std::vector<mqsc::Statement> toReview_;
  std::string request_;
  int firstLine_ = 1;
  int nextLine_ = 1;
  size_t read_ = 0;
  std::array<size_t, Result::outcomeNames.size()> counts_{};
};

}  // namespace

int runMqsc(const Arguments& arguments) {
  std::optional<Console> console;
  try {
    if (arguments.dump) {
      emit(Remote(arguments).call({"GET", "/api/mqsc"}));
      return succeeded;
    }
    console.emplace(arguments).run();
    return console->hasFailures() ? scriptFailed : succeeded;
  } catch (const std::exception& error) {
    complain(error);
    return console && console->hasRunAny() ? scriptFailed : scriptNotRun;
  }
}

}  // namespace topicbridge::cli
