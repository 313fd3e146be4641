#include <CLI/CLI.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <csignal>
#include <map>

#include "cli/commands/commands.h"
#include "cli/support/help.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::cli {
namespace {

using Command = int (*)(const Arguments&);

std::string checkTopic(const std::string& topic) {
  return !topic.empty() && isUtf8(topic) ? "" : "a topic is UTF-8 text, and is not empty";
}

std::string checkProperty(const std::string& property) {
  try {
    const Assignment checked(property);
    return "";
  } catch (const Problem& problem) {
    return printable(fmt::format("{}; {}", problem.what(), problem.fix()));
  }
}

std::string checkTime(const std::string& text) {
  return parseDuration(text) ? "" : "write a time such as 500ms, 30s or 5m";
}

std::string checkMoment(const std::string& text) { return parseMoment(text) ? "" : momentRule; }

// The subcommands and their flags.
class CommandLine {
 public:
  CommandLine() {
    app_.formatter(std::make_shared<HelpFormatter>());
    app_.set_version_flag("--version", "topicbridge " TOPICBRIDGE_VERSION);
    addConfig(app_);
    app_.require_subcommand(0, 1);

    group_ = "Set up";
    describeMovingIn();
    describeCheck();
    describeExplain();
    describeTest();
    describeProbe();

    group_ = "Run and watch";
    add(app_, "run", "Run the gateway until SIGTERM or SIGINT; SIGHUP reloads its config", run)
        .add_flag("--force", arguments_.force,
                  "Start even if a deleted link still has a backlog, which becomes dead letters");
    describeSeeing();
    describeFinding();
    addRemote(app_, "console", "Print the URL of the web console, with a token that logs you in",
              showConsole);

    group_ = "Change a running gateway";
    describeChanging();
    describeReplay();
    describeBacklog();
    describeDeadLetters();

    group_ = "Use the bus (the gateway's built-in broker)";
    describeSending();
    describeGet();
    describeMqsc();
    describeUser();
    describeSetmqaut();

    group_ = "Look after the store (the messages and state on disk)";
    describeStore();
    acceptUnusedLogins();

    // This comes last, since a subcommand inherits the footer that its parent has when it is added.
    app_.footer(
        "For a command's options, run `topicbridge COMMAND --help`.\n"
        "Exit status: 0 success, 1 refused or failed, 2 wrong usage.");
  }

  int dispatch(std::vector<std::string> words) {
    // This option is hidden, since only the packaging needs it.
    if (words.size() == 1 && words[0] == "--describe-commands") {
      emit(boost::json::serialize(describe(app_, app_.get_name())) + "\n");
      return succeeded;
    }
    // CLI11 cannot parse setmqaut's +pub and -clr, so that command gets its arguments unparsed.
    const size_t first = words.size() > 2 && (words[0] == "-c" || words[0] == "--config") ? 2 : 0;
    if (words.size() > first && words[first] == "setmqaut" && words.back() != "--help" &&
        words.back() != "-h") {
      arguments_.words.assign(words.begin() + static_cast<long>(first) + 1, words.end());
      words.resize(first + 1);
    }
    std::ranges::reverse(words);
    try {
      app_.parse(words);
    } catch (const CLI::ParseError& error) {
      if (app_.exit(error) == 0) return succeeded;
      return app_.got_subcommand("mqsc") ? scriptNotRun : wrongUsage;
    }
    CLI::App* chosen = &app_;
    while (!chosen->get_subcommands().empty()) chosen = chosen->get_subcommands().front();
    if (commands_.contains(chosen)) return commands_.at(chosen)(arguments_);
    fmt::print(stderr, "{}", app_.help());
    return wrongUsage;
  }

 private:
  void addConfig(CLI::App& app) {
    app.add_option("-c,--config", arguments_.config, "The config file")
        ->type_name("FILE")
        ->each([this](const std::string&) { arguments_.namesConfig = true; })
        ->capture_default_str();
  }

  CLI::App& add(CLI::App& parent, const char* name, const char* description, Command command) {
    CLI::App& sub = *parent.add_subcommand(name, description)->fallthrough();
    sub.group(&parent == &app_ ? group_ : "Subcommands");
    addConfig(sub);
    if (command != nullptr) commands_[&sub] = command;
    return sub;
  }

  void addData(CLI::App& sub) {
    sub.add_option("--data", arguments_.data, "The gateway's data folder, instead of the one in the config")
        ->type_name("DIR");
  }

  void addUserOption(CLI::App& sub) {
    sub.add_option("-u,--user", arguments_.user,
                   "Log in as this user; set TOPICBRIDGE_PASSWORD to the password")
        ->type_name("NAME");
  }

  void addLogin(CLI::App& sub) {
    addUserOption(sub);
    sub.add_option("--password-file", arguments_.passwordFile, "Read the password for --user from this file")
        ->type_name("FILE")
        ->needs("--user");
  }

  // A script may give one login to every command. `run` refuses it, since there it would look like a way to
  // choose the system's user.
  void acceptUnusedLogins() {
    for (const auto& [sub, command] : commands_) {
      if (command == run || sub->get_option_no_throw("--user") != nullptr) continue;
      for (const char* names : {"-u,--user", "--password-file"}) sub->add_option(names)->group("");
    }
  }

  CLI::App& addPlace(CLI::App& sub) {
    addData(sub);
    sub.add_option("--url", arguments_.url,
                   "A remote gateway's admin port; add --user, or set TOPICBRIDGE_TOKEN to its admin token")
        ->type_name("URL");
    sub.add_option("--ca", arguments_.ca, "The CA certificates (PEM) to trust for an https --url")
        ->type_name("FILE");
    return sub;
  }

  CLI::App& addRemote(CLI::App& parent, const char* name, const char* description, Command command) {
    CLI::App& sub = addPlace(add(parent, name, description, command));
    addLogin(sub);
    return sub;
  }

  void addJson(CLI::App& sub) { sub.add_flag("--json", arguments_.json, "Print JSON"); }

  void addProperties(CLI::App& sub) {
    sub.add_option("--property", arguments_.properties,
                   "A message property (repeatable), as in n=5, ok=true or \"s='x'\"")
        ->type_name("NAME=LITERAL")
        ->allow_extra_args(false)
        ->check(checkProperty);
  }

  CLI::Option* addParameter(CLI::App& sub, const char* flag, const char* type, const char* description) {
    const auto keep = [this, flag](const std::string& value) {
      std::string key = flag;
      std::ranges::replace(key, '-', '_');
      arguments_.parameters.emplace(key, value);
    };
    return sub.add_option_function<std::string>(std::string("--") + flag, keep, description)->type_name(type);
  }

  CLI::Option* addSwitch(CLI::App& sub, const char* flag, const char* key, const char* value,
                         const char* description) {
    return sub.add_flag_callback(
        flag, [this, key, value] { arguments_.parameters.emplace(key, value); }, description);
  }

  void describeCheck() {
    CLI::App& sub =
        add(app_, "check", "Report every problem in the config, without touching data or brokers", check);
    sub.add_flag("--strict", arguments_.strict, "Exit 1 for a warning too");
    sub.add_flag("--no-secrets", arguments_.withoutSecrets,
                 "Do not read passwords or key files, or try the client libraries, as in a CI job");
    addJson(sub);
  }

  void describeTest() {
    CLI::App& sub =
        add(app_, "test", "Check that sample messages give the copies that you expect, from the config alone",
            test);
    sub.footer("Example: topicbridge test cases.yaml --junit report.xml");
    sub.add_option("FILE", arguments_.file, "The cases, as a YAML list")->required();
    sub.add_option("--junit", arguments_.junit, "Also write the results to this file, as JUnit XML")
        ->type_name("FILE");
  }

  void describeExplain() {
    CLI::App& sub = addRemote(app_, "explain", "Show where a message would go and why", explain);
    sub.add_flag(
        "--live", arguments_.live,
        "Ask the running gateway, instead of reading the config; --user, --url and --data imply this");
    sub.footer("Example: topicbridge explain --from plant plant/7/temp --property total=1200");
    sub.add_option("--from", arguments_.from, "The link that the message arrives on, or bus")
        ->type_name("LINK")
        ->required();
    sub.add_option("TOPIC", arguments_.name, "The message's topic; with --address, it may have none")
        ->check(checkTopic);
    sub.add_option("--address", arguments_.address,
                   "The queue or Kafka topic that it is read from, for a mapping with from_address")
        ->type_name("NAME");
    addProperties(sub);
    sub.add_option("--key", arguments_.key, "The message's key")->type_name("KEY");
    sub.add_option("--body", arguments_.body, "The message's body, for fields such as $.celsius")
        ->type_name("TEXT");
    sub.add_option("--body-file", arguments_.file, "Read the body from this file")
        ->type_name("FILE")
        ->excludes("--body");
    sub.add_flag("--retain", arguments_.retain, "The message has the retain flag");
    addJson(sub);
  }

  void describeProbe() {
    CLI::App& sub =
        add(app_, "probe", "Send test messages through a link's broker, and report what works", probe);
    sub.add_option("LINK", arguments_.from, "The link's name in the config")->required();
    auto* const topic =
        sub.add_option("--topic", arguments_.name, "Put the temporary test topic below this topic")
            ->type_name("TOPIC")
            ->check(checkTopic);
    sub.add_option("--address", arguments_.address,
                   "Test with this empty queue or Kafka topic, instead of a temporary topic")
        ->type_name("NAME")
        ->excludes(topic);
    addJson(sub);
  }

  void addCount(CLI::App& sub) {
    sub.add_option("-n,--count", arguments_.count, "Stop after this many messages")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber);
  }

  CLI::Option* addWait(CLI::App& sub, const char* description) {
    const auto keep = [this](const std::string& text) {
      arguments_.wait = parseDuration(text).value_or(arguments_.wait);
      arguments_.waits = true;
    };
    return sub.add_option_function<std::string>("--wait", keep, description)
        ->type_name("TIME")
        ->check(checkTime);
  }

  void describeSeeing() {
    CLI::App& showing =
        addRemote(app_, "status", "Show the running gateway's links, routes and counters", status);
    showing.footer("Example: topicbridge run & topicbridge status --wait 30s");
    addJson(showing);
    addWait(showing, "First wait up to this long for the gateway to be ready, or else exit 1")
        ->excludes(showing.add_flag("-w,--watch", arguments_.watch, "Refresh the status every second"));
    CLI::App& tracing =
        addRemote(app_, "trace", "Show messages as they arrive, and where each one is routed", trace);
    tracing.footer("Example: topicbridge trace 'orders/#' --count 10");
    tracing
        .add_option("PATTERN", arguments_.name,
                    "The topics to trace, as they are named on the side where they arrive")
        ->required();
    addSyntax(tracing);
    addCount(tracing);
    addJson(tracing);
  }

  CLI::Option* addMoment(CLI::App& sub, const char* flag, const char* description) {
    return addParameter(sub, flag, "TIME", description)->check(checkMoment);
  }

  void addSyntax(CLI::App& sub) {
    addParameter(sub, "syntax", "mq|was",
                 "The pattern's wildcards, if ambiguous: mq (+ and #) or was (* and //)");
  }

  void addPeriodAndTopic(CLI::App& sub) {
    addMoment(sub, "since", "From this time on: 10m (ago), or 2027-01-31T09:30:00Z");
    addMoment(sub, "until", "Up to this time");
    addParameter(sub, "topic", "PATTERN", "Only copies on these topics, at the source or at the target");
    addSyntax(sub);
  }

  void addRoute(CLI::App& sub) {
    sub.add_option("ROUTE", arguments_.name,
                   "A mapping's name, or NAME:FROM>TO for one direction, as in 'stock:was>mq'")
        ->required();
  }

  void describeFinding() {
    CLI::App& finding =
        addRemote(app_, "find", "Find a message in the history, the queues and the dead letters", find);
    finding.footer(
        "Example: topicbridge find --correlation-id A-0437\nDelivered messages are found only on mappings "
        "that have `keep`.");
    addParameter(finding, "id", "ID", "The message's id, as in its property tb_id");
    addParameter(finding, "correlation-id", "ID", "The message's correlation id");
    addParameter(finding, "contains", "TEXT", "Text in the message's body, in the same letter case");
    addParameter(finding, "route", "NAME", "Only the copies of this mapping or route");
    addParameter(finding, "queue", "NAME", "Only the messages on this queue of the bus");
    addParameter(finding, "outcome", "OUTCOME", "Only queued, delivered, dead_lettered or dropped copies");
    addPeriodAndTopic(finding);
    addCount(finding);
    addJson(finding);

    CLI::App& auditing =
        addRemote(app_, "audit", "Show who has changed what, and whose attempts were refused", audit);
    addMoment(auditing, "since", "From this time on: 10m (ago), or 2027-01-31T09:30:00Z");
    auditing.add_option("-n,--count", arguments_.count, "Show only this many, the newest")
        ->type_name("N")
        ->check(CLI::NonNegativeNumber);
    addJson(auditing);
  }

  void describeReplay() {
    CLI::App& sub =
        addRemote(app_, "replay", "Send again what a route has delivered; its mapping needs `keep`", replay);
    sub.footer("Example: topicbridge replay orders --since 10m --dry-run");
    addRoute(sub);
    addPeriodAndTopic(sub);
    sub.get_option("--since")->required();
    sub.add_flag("--dry-run", arguments_.dryRun, "Only count the messages");
    addJson(sub);
  }

  void describeBacklog() {
    CLI::App& backlog = *add(app_, "backlog", "List or purge the messages that wait on a route", nullptr)
                             .require_subcommand(1);
    CLI::App& listing = addRemote(backlog, "list", "List the messages that wait, oldest first", listBacklog);
    addCount(listing);
    CLI::App& purging =
        addRemote(backlog, "purge", "Delete the messages that wait, after a question", purgeBacklog);
    purging.add_flag("-y,--yes", arguments_.yes, "Do not ask");
    for (CLI::App* sub : {&listing, &purging}) {
      addRoute(*sub);
      addJson(*sub);
    }
  }

  void describeChanging() {
    CLI::App& reloading = addRemote(app_, "reload", "Apply the edited config without a restart", reload);
    reloading.add_flag("--dry-run", arguments_.dryRun,
                       "Only print what would change; -c may then name a draft of the config");
    reloading.add_flag("--force", arguments_.force,
                       "Allow removing every mapping, or a link whose backlog then becomes dead letters");
    addJson(reloading);
    CLI::App& retiring =
        addRemote(app_, "retire", "Unsubscribe and drain a link, so that it can be deleted", retire);
    retiring.add_option("LINK", arguments_.name, "The link's name in the config")->required();
    addWait(retiring, "Exit 1 after this long; the gateway keeps retiring the link")
        ->excludes(retiring.add_flag("--cancel", arguments_.cancel,
                                     "Cancel the retirement, and put the link back in use"));
    for (CLI::App* sub :
         {&addRemote(app_, "pause", "Stop delivering a mapping's messages, and queue them instead",
                     pauseRoute),
          &addRemote(app_, "resume", "Start delivering a paused mapping's messages again", resumeRoute)})
      addRoute(*sub);
  }

  void describeDeadLetters() {
    CLI::App& letters =
        *add(app_, "dead-letters", "List, show, retry or purge messages that could not be delivered", nullptr)
             .require_subcommand(1);
    CLI::App& listing = addRemote(letters, "list", "List dead letters, oldest first", listDeadLetters);
    addCount(listing);
    listing.add_flag("--summary", arguments_.summary, "Only count the dead letters, by route and reason");
    CLI::App& showing = addRemote(letters, "show", "Show dead letters in full", showDeadLetters);
    showing.add_option("ID", arguments_.words, "Ids from `topicbridge dead-letters list`")->required();
    CLI::App& retrying = addRemote(letters, "retry", "Try again to deliver dead letters", retryDeadLetters);
    retrying.footer("Example: topicbridge dead-letters retry --route stock");
    CLI::App& purging = addRemote(letters, "purge", "Delete dead letters permanently", purgeDeadLetters);
    purging.footer("Example: topicbridge dead-letters purge --reason 'too large'");
    for (CLI::App* sub : {&listing, &retrying, &purging}) {
      addParameter(*sub, "route", "NAME", "Only the dead letters of this mapping or route");
      addParameter(*sub, "reason", "TEXT", "Only the dead letters whose reason contains this text");
    }
    for (CLI::App* sub : {&retrying, &purging}) {
      sub->add_option("ID", arguments_.words, "Ids from `topicbridge dead-letters list`");
      addSwitch(*sub, "--all", "all", "true", "Every dead letter");
    }
    for (CLI::App* sub : {&listing, &showing, &retrying, &purging}) addJson(*sub);
  }

  void describeMqsc() {
    CLI::App& sub = addRemote(
        app_, "mqsc", "Define and display queues, topics and subscriptions, like IBM MQ's runmqsc", runMqsc);
    sub.footer(
        "Example: echo 'DEFINE QLOCAL(ORDERS)' | topicbridge mqsc\nExit status, as for runmqsc: 0 success, "
        "10 a command failed, 20 the script could not be run.");
    sub.add_option("QMGR", arguments_.name, "A queue manager's name; accepted as in runmqsc, and ignored");
    auto* const file = sub.add_option("-f,--file", arguments_.file,
                                      "Read the MQSC commands from this file, instead of standard input")
                           ->type_name("FILE");
    auto* const verify =
        sub.add_flag("-v,--verify", arguments_.verify, "Only check the syntax; needs no gateway");
    sub.add_flag("-e,--no-echo", arguments_.quiet, "Do not repeat the commands in the report");
    sub.add_flag("--dump", arguments_.dump, "Print an MQSC script that recreates every object")
        ->excludes(file)
        ->excludes(verify);
  }

  void describeSending() {
    CLI::App& toTopic =
        addRemote(app_, "pub", "Publish each line of standard input as a message on a topic", publish);
    toTopic.footer("Example: echo 21.5 | topicbridge pub plant/7/temp");
    toTopic.add_option("TOPIC", arguments_.name, "The topic of the bus to publish on")
        ->required()
        ->check(checkTopic);
    addSwitch(toTopic, "--retain", "retain", "true",
              "Retain the message for later subscribers; an empty line clears it");
    CLI::App& toQueue =
        addRemote(app_, "put", "Put each line of standard input as a message on a queue", put);
    toQueue.footer("Example: echo order-1 | topicbridge put ORDERS");
    toQueue.add_option("QUEUE", arguments_.name, "The queue of the bus to put to")->required();
    for (CLI::App* sub : {&toTopic, &toQueue}) {
      addProperties(*sub);
      sub->add_option("-f,--file", arguments_.file, "Read this file instead of standard input")
          ->type_name("FILE");
      sub->add_flag("--whole", arguments_.whole, "Send all the input as one message");
      addParameter(*sub, "correlation-id", "ID", "The messages' correlation id");
      addParameter(*sub, "priority", "N", "The messages' priority, from 0 (lowest) to 9")
          ->check(CLI::Range(0, 9));
      addParameter(*sub, "expiry", "TIME", "The messages' time to live, as in 30s")->check(checkTime);
      addParameter(*sub, "reply-to", "TOPIC", "The topic on which a receiver should reply");
      addParameter(*sub, "content-type", "TYPE", "The messages' content type, such as application/json");
      addParameter(*sub, "key", "KEY", "The record key, for messages that are bridged to Kafka");
      addSwitch(*sub, "--non-persistent", "persistent", "false",
                "Send as non-persistent, which a full queue may drop")
          ->excludes(addSwitch(*sub, "--persistent", "persistent", "true",
                               "Send as persistent, overriding DEFPSIST"));
    }
  }

  void describeGet() {
    CLI::App& sub =
        addRemote(app_, "get", "Remove messages from a queue, and print each body on a line", get);
    sub.add_option("QUEUE", arguments_.name,
                   "The queue of the bus to read; dead letters are in SYSTEM.DEAD.LETTER.QUEUE")
        ->required();
    addParameter(sub, "correlation-id", "ID", "Only the messages with this correlation id");
    addJson(sub);
    sub.footer("Example: topicbridge get ORDERS --count 1 --wait 10s");
    auto* const browse = sub.add_flag("--browse", arguments_.browse, "Leave the messages in the queue");
    addCount(sub);
    addWait(sub, "Keep reading until the queue has been empty this long, up to 1h")->excludes(browse);
    sub.add_flag("--backout", arguments_.backOut,
                 "Get one message (or --count), then roll back like a failed consumer")
        ->excludes(browse);
  }

  void describeMovingIn() {
    add(app_, "init", "Write a commented starter config", init)
        .add_flag("--force", arguments_.force, "Replace the config file if it exists");
    CLI::App& importing =
        *add(app_, "import", "Convert another bridge's settings, and print them as a config", nullptr)
             .require_subcommand(1);
    for (CLI::App* sub :
         {&add(importing, "mosquitto", "Convert the bridges in a mosquitto.conf", importMosquitto),
          &add(importing, "was", "Convert a table of WebSphere topic mappings, such as a CSV file",
               importWas)})
      sub->add_option("FILE", arguments_.file, "The file to convert, or - for standard input")->required();
    importing.footer(
        "Example: topicbridge import mosquitto /etc/mosquitto/mosquitto.conf > topicbridge.yaml");
  }

  void describeSetmqaut() {
    add(app_, "setmqaut", "Grant or revoke access to topics and queues, like IBM MQ's setmqaut", setmqaut)
        .footer(
            "setmqaut [-m QMGR] -t topic|queue -n PROFILE (-p USER | -g GROUP)... (+AUTHORITY | -AUTHORITY | "
            "-remove)...\n"
            "PROFILE is a topic or a queue's name, and may have wildcards. + grants, and - revokes.\n"
            "AUTHORITY is pub or sub for a topic; put, get or browse for a queue; or all, allmqi or none.\n"
            "--user, --password-file, --url, --ca and --data are as for other commands.\n"
            "Example: topicbridge setmqaut -t topic -n 'orders/#' -g shop +pub -sub");
  }

  void describeStore() {
    CLI::App& backup =
        add(app_, "backup", "Make a consistent copy of the store, even while the gateway runs", backUp);
    backup.add_option("DIR", arguments_.file, "A new or empty folder for the copy")->required();
    addData(backup);
    addLogin(backup);
    CLI::App& store =
        *add(app_, "store", "Check or repair the store of a stopped gateway", nullptr).require_subcommand(1);
    addData(add(store, "verify", "Report any damage without changing the store; exit 1 if it is damaged",
                verifyStore));
    addData(add(store, "salvage", "Rebuild the store from its undamaged data, and keep the damaged files",
                salvageStore));
  }

  void describeUser() {
    CLI::App& user =
        *add(app_, "user", "Manage the users, their groups and their roles", nullptr).require_subcommand(1);
    const auto addAction = [&](const char* name, const char* description, Command command) -> CLI::App& {
      CLI::App& sub = addPlace(add(user, name, description, command));
      // Where a password is set, --password-file gives that one.
      command == addUser || command == setPassword ? addUserOption(sub) : addLogin(sub);
      sub.add_option("NAME", arguments_.name, "The user's name")->required();
      return sub;
    };
    CLI::App& adding =
        addAction("add", "Add a user; the password comes from the terminal or standard input", addUser);
    adding.add_option("-g,--group", arguments_.groups, "A group to put the user in (repeatable)")
        ->type_name("GROUP")
        ->allow_extra_args(false)
        ->delimiter(',');
    const char* const roles = "viewer, operator, admin, or none for an application";
    adding.add_option("--role", arguments_.role, roles)->type_name("ROLE");
    addAction("role", "Change what a user may do as an operator of the gateway", setRole)
        .add_option("ROLE", arguments_.role, roles)
        ->required();
    for (CLI::App* sub : {&adding, &addAction("passwd", "Change a user's password", setPassword)})
      sub->add_option("--password-file", arguments_.file, "Read the new password from this file")
          ->type_name("FILE");
    addAction("groups", "Replace a user's groups", setGroups)
        .add_option("GROUP", arguments_.groups, "The user's new groups; give none to remove all")
        ->delimiter(',');
    addAction("remove", "Remove a user, and the access that was granted to that user by name", removeUser);
    addJson(addRemote(user, "list", "List the users, with their groups and roles", listUsers));
  }

  CLI::App app_{
      "topicbridge is a gateway that copies publish/subscribe messages between brokers: WebSphere,\n"
      "IBM MQ and other JMS providers, MQTT, Kafka and AMQP. Its config declares links (connections\n"
      "to brokers) and mappings (which topics to copy where). Messages wait on disk until delivered.\n"
      "\n"
      "To start, run `topicbridge init`, or follow docs/tutorial.md in the manual.\n",
      "topicbridge"};
  const char* group_ = "";  // The heading in --help of the commands that are being added.
  Arguments arguments_;
  std::map<CLI::App*, Command> commands_;
};

}  // namespace
}  // namespace topicbridge::cli

int main(int argc, char** argv) {
  using namespace topicbridge;
  // A closed socket or pipe, or a file size limit, is an error to report and not a reason to die.
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  try {
    return cli::CommandLine().dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    cli::complain(error);
  }
  return cli::failed;
}
