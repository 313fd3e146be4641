#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <csignal>
#include <map>

#include "cli/commands.h"
#include "mappings/problem.h"
#include "mappings/text.h"

namespace topicbridge::cli {
namespace {

using Command = int (*)(const Arguments&);

std::string checkTopic(const std::string& topic) {
  return !topic.empty() && isUtf8(topic) ? "" : "a topic is UTF-8 text, and is not empty";
}

std::string checkProperty(const std::string& property) {
  const size_t equals = property.find('=');
  const bool wellFormed = equals != std::string::npos && equals > 0 && equals + 1 < property.size();
  return wellFormed ? "" : "write NAME=LITERAL, as in n=5 or s='x'";
}

std::map<const CLI::App*, Command> describe(CLI::App& app, Arguments& arguments) {
  std::map<const CLI::App*, Command> commands;
  const auto add = [&](const char* name, const char* description, Command command) {
    CLI::App* sub = app.add_subcommand(name, description)->fallthrough();
    sub->add_option("-c,--config", arguments.config, "The config file")
        ->type_name("FILE")
        ->capture_default_str();
    commands[sub] = command;
    return sub;
  };
  const auto addRemote = [&](const char* name, const char* description, Command command) {
    CLI::App* sub = add(name, description, command);
    sub->add_option("--data", arguments.data, "The gateway's data folder, in place of the config's")
        ->type_name("DIR");
    sub->add_flag("--json", arguments.json, "Print JSON");
    return sub;
  };
  app.set_version_flag("--version", "topicbridge " TOPICBRIDGE_VERSION);
  app.add_option("-c,--config", arguments.config, "The config file")
      ->type_name("FILE")
      ->capture_default_str();
  app.require_subcommand(0, 1);
  app.footer("Exit status: 0 success, 1 refused or failed, 2 wrong usage.");

  add("run", "Run the gateway until SIGTERM or SIGINT", run);
  add("check", "Report every problem in the config, touching no data and no broker", check);

  CLI::App* sub = add("explain", "Show where a message would go and why, offline", explain);
  sub->add_option("--from", arguments.from, "The link that it arrives on")->type_name("LINK")->required();
  sub->add_option("TOPIC", arguments.topic, "Its topic")->required()->check(checkTopic);
  sub->add_option("--address", arguments.address, "The fixed address that it arrives at");
  sub->add_option("--property", arguments.properties, "One of its properties; no mapping depends on them yet")
      ->type_name("NAME=LITERAL")
      ->allow_extra_args(false)
      ->check(checkProperty);
  sub->add_flag("--json", arguments.json, "Print JSON");

  addRemote("status", "Show the running gateway's links, routes and counters", status);

  sub = addRemote("get", "Print a queue's bodies, one a line, and remove them", get);
  sub->add_option("QUEUE", arguments.queue, "Dead letters are in SYSTEM.DEAD.LETTER.QUEUE")->required();
  sub->add_flag("--browse", arguments.browse, "Leave the messages in the queue");
  return commands;
}

int dispatch(int argc, char** argv) {
  CLI::App app("Links MQTT and Kafka by topic mappings, through durable queues, without loops.",
               "topicbridge");
  Arguments arguments;
  const auto commands = describe(app, arguments);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? succeeded : wrongUsage;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return wrongUsage;
  }
  return commands.at(app.get_subcommands().front())(arguments);
}

void complain(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

}  // namespace

void emit(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  throw std::system_error(errno, std::generic_category(), "cannot write the output");
}

}  // namespace topicbridge::cli

int main(int argc, char** argv) {
  using namespace topicbridge;
  // A closed socket or pipe, or a file size limit, is an error to report and not a reason to die.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    return cli::dispatch(argc, argv);
  } catch (const Problem& problem) {
    cli::complain("topicbridge: " + printable(problem.what()) + ".\n  Fix: " + printable(problem.fix()) +
                  ".\n");
  } catch (const std::exception& error) {
    cli::complain("topicbridge: " + printable(error.what()) + ".\n");
  }
  return cli::failed;
}
