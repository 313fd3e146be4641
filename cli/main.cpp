#include <CLI/CLI.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <csignal>
#include <map>

#include "cli/commands/commands.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::cli {
namespace {

using Command = int (*)(const Arguments&);

constexpr const char* forcing = "Give up on deleted links: their backlog becomes dead letters";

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

// Describes a command and its subcommands. packaging/manuals makes the man page and completion from this.
boost::json::object describe(const CLI::App& app, const std::string& name) {
  boost::json::array options;
  for (const CLI::Option* option : app.get_options()) {
    options.push_back({{"names", option->get_name(false, true)},
                       {"type", option->get_items_expected_max() == 0 ? "" : option->get_type_name()},
                       {"default", option->get_default_str()},
                       {"required", option->get_required()},
                       {"description", option->get_description()}});
  }
  boost::json::array children;
  for (const CLI::App* child : app.get_subcommands({}))
    children.push_back(describe(*child, name + " " + child->get_name()));
  return {{"name", name},
          {"description", app.get_description()},
          {"usage", CLI::Formatter().make_usage(&app, name)},
          {"footer", app.get_footer()},
          {"options", std::move(options)},
          {"children", std::move(children)}};
}

// The subcommands and their flags.
class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "topicbridge " TOPICBRIDGE_VERSION);
    addConfig(app_);
    app_.require_subcommand(0, 1);
    app_.footer("Exit status: 0 success, 1 refused or failed, 2 wrong usage; for mqsc 0, 10 or 20.");
    add(app_, "run", "Run the gateway until SIGTERM or SIGINT; SIGHUP reloads its config", run)
        .add_flag("--force", arguments_.force, forcing);
    add(app_, "check", "Report every problem in the config, touching no data and no broker", check);
    describeExplain();
    describeProbe();
    describeSeeing();
    describeChanging();
    describeDeadLetters();
    describeMqsc();
    describeSending();
    describeGet();
    describeUser();
    describeMovingIn();
    addRemote(app_, "console", "Print the address at which a browser opens the console", showConsole);
    CLI::App& backup =
        add(app_, "backup", "Copy the store consistently, whether or not the gateway runs", backUp);
    backup.add_option("DIR", arguments_.file, "A new or empty folder")->required();
    addData(backup);
    CLI::App& store =
        *add(app_, "store", "Check or repair the store of a stopped gateway", nullptr).require_subcommand(1);
    addData(add(store, "verify", "Name any damage, changing nothing; exit 1 if there is some", verifyStore));
    addData(
        add(store, "salvage", "Save what is sound into a new store, and keep the damaged one", salvageStore));
    add(app_, "setmqaut", "Grant or withdraw authority, with the flags of IBM MQ's command", setmqaut)
        .footer(
            "setmqaut [-m QMGR] -t topic|queue -n PROFILE (-p USER | -g GROUP)... (+AUTHORITY | -AUTHORITY | "
            "-remove)...\n"
            "Topics take pub and sub; queues take put, get and browse. Also: all, allmqi, none.");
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
    const CLI::App* chosen = &app_;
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
    addConfig(sub);
    if (command != nullptr) commands_[&sub] = command;
    return sub;
  }

  void addData(CLI::App& sub) {
    sub.add_option("--data", arguments_.data, "The gateway's data folder, in place of the config's")
        ->type_name("DIR");
  }

  CLI::App& addRemote(CLI::App& parent, const char* name, const char* description, Command command) {
    CLI::App& sub = add(parent, name, description, command);
    addData(sub);
    sub.add_option("--url", arguments_.url, "A gateway elsewhere; the admin token is then $TOPICBRIDGE_TOKEN")
        ->type_name("URL");
    sub.add_option("--ca", arguments_.ca, "The authorities to trust for an https URL")->type_name("FILE");
    return sub;
  }

  CLI::App& addForUsers(const char* name, const char* description, Command command) {
    CLI::App& sub = addRemote(app_, name, description, command);
    sub.add_option("-u,--user", arguments_.user, "Act as this user, whose password is $TOPICBRIDGE_PASSWORD")
        ->type_name("NAME");
    sub.add_option("--password-file", arguments_.passwordFile, "Read the user's password here")
        ->type_name("FILE")
        ->needs("--user");
    addParameter(sub, "correlation-id", "ID", "The correlation id");
    return sub;
  }

  void addJson(CLI::App& sub) { sub.add_flag("--json", arguments_.json, "Print JSON"); }

  void addProperties(CLI::App& sub) {
    sub.add_option("--property", arguments_.properties, "A property, as in n=5, ok=true or \"s='x'\"")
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

  void describeExplain() {
    CLI::App& sub = add(app_, "explain", "Show where a message would go and why, offline", explain);
    sub.add_option("--from", arguments_.from, "The link that it arrives on, or bus")
        ->type_name("LINK")
        ->required();
    sub.add_option("TOPIC", arguments_.name, "Its topic")->required()->check(checkTopic);
    sub.add_option("--address", arguments_.address, "The fixed address that it arrives at");
    addProperties(sub);
    addJson(sub);
  }

  void describeProbe() {
    CLI::App& sub =
        add(app_, "probe", "Try a link's broker on a scratch topic, and report what works", probe);
    sub.add_option("LINK", arguments_.from)->required();
    auto* const topic = sub.add_option("--topic", arguments_.name, "Make the scratch topic below this one")
                            ->check(checkTopic);
    sub.add_option("--address", arguments_.address, "Use this empty queue or Kafka topic instead")
        ->excludes(topic);
    addJson(sub);
  }

  void addCount(CLI::App& sub) {
    sub.add_option("-n,--count", arguments_.count, "Stop after this many")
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
    addJson(showing);
    addWait(showing, "First wait up to this long for the gateway to start and be ready; exit 1 if it is not")
        ->excludes(showing.add_flag("-w,--watch", arguments_.watch, "Show it anew every second"));
    CLI::App& tracing =
        addRemote(app_, "trace", "Show messages as they arrive, and what is decided for each", trace);
    tracing.add_option("PATTERN", arguments_.name, "Their topics where they arrive, as in 'orders/#'")
        ->required();
    addParameter(tracing, "syntax", "mq|was", "The pattern's, if it is ambiguous");
    addCount(tracing);
    addJson(tracing);
  }

  void describeChanging() {
    CLI::App& reloading = addRemote(app_, "reload", "Have the running gateway read its config again", reload);
    reloading.add_flag(
        "--dry-run", arguments_.dryRun,
        "Only print what would change; -c may then name a file that is to replace the gateway's");
    reloading.add_flag(
        "--force", arguments_.force,
        "Remove every mapping, or give up on deleted links, whose backlog becomes dead letters");
    addJson(reloading);
    CLI::App& retiring =
        addRemote(app_, "retire", "Unsubscribe and drain a link, so that it can be deleted", retire);
    retiring.add_option("LINK", arguments_.name)->required();
    addWait(retiring, "Stop watching after this long; the gateway goes on")
        ->excludes(retiring.add_flag("--cancel", arguments_.cancel, "Put the link back in use"));
    for (CLI::App* sub :
         {&addRemote(app_, "pause", "Have a route keep its messages in its queue", pauseRoute),
          &addRemote(app_, "resume", "Have a paused route deliver again", resumeRoute)})
      sub->add_option("ROUTE", arguments_.name, "A mapping, or one direction of it, as in 'stock:was>mq'")
          ->required();
  }

  void describeDeadLetters() {
    CLI::App& letters =
        *add(app_, "dead-letters", "List, show, retry or purge what could not be delivered", nullptr)
             .require_subcommand(1);
    CLI::App& listing = addRemote(letters, "list", "List them, oldest first", listDeadLetters);
    addCount(listing);
    listing.add_flag("--summary", arguments_.summary, "Only count them, by route and reason");
    CLI::App& showing = addRemote(letters, "show", "Show some in full", showDeadLetters);
    showing.add_option("ID", arguments_.words)->required();
    CLI::App& retrying = addRemote(letters, "retry", "Send some on their way again", retryDeadLetters);
    CLI::App& purging = addRemote(letters, "purge", "Delete some for good", purgeDeadLetters);
    for (CLI::App* sub : {&listing, &retrying, &purging}) {
      addParameter(*sub, "route", "NAME", "Only those of this mapping or route");
      addParameter(*sub, "reason", "TEXT", "Only those whose reason has this in it");
    }
    for (CLI::App* sub : {&retrying, &purging}) {
      sub->add_option("ID", arguments_.words);
      addSwitch(*sub, "--all", "all", "true", "Every one");
    }
    for (CLI::App* sub : {&listing, &showing, &retrying, &purging}) addJson(*sub);
  }

  void describeMqsc() {
    CLI::App& sub = addRemote(app_, "mqsc", "Run MQSC from standard input, as runmqsc does", runMqsc);
    sub.add_option("QMGR", arguments_.name, "Ignored: the config names the gateway");
    auto* const file =
        sub.add_option("-f,--file", arguments_.file, "Read the script here")->type_name("FILE");
    auto* const verify =
        sub.add_flag("-v,--verify", arguments_.verify, "Only check the syntax; needs no gateway");
    sub.add_flag("-e,--no-echo", arguments_.quiet, "Do not repeat the commands in the report");
    sub.add_flag("--dump", arguments_.dump, "Print a script that makes every object again")
        ->excludes(file)
        ->excludes(verify);
  }

  void describeSending() {
    CLI::App& toTopic = addForUsers("pub", "Publish each line of standard input on the bus", publish);
    toTopic.add_option("TOPIC", arguments_.name)->required()->check(checkTopic);
    addSwitch(toTopic, "--retain", "retain", "true",
              "Keep it for later subscriptions; an empty line clears it");
    CLI::App& toQueue = addForUsers("put", "Put each line of standard input on a queue of the bus", put);
    toQueue.add_option("QUEUE", arguments_.name)->required();
    for (CLI::App* sub : {&toTopic, &toQueue}) {
      addProperties(*sub);
      sub->add_option("-f,--file", arguments_.file, "Read this in place of standard input")
          ->type_name("FILE");
      sub->add_flag("--whole", arguments_.whole, "Send all the input as one message");
      addParameter(*sub, "priority", "N", "9 is the highest")->check(CLI::Range(0, 9));
      addParameter(*sub, "expiry", "TIME", "How long it lives, as in 30s")->check(checkTime);
      addParameter(*sub, "reply-to", "TOPIC", "Where to publish a reply");
      addParameter(*sub, "content-type", "TYPE", "Such as application/json");
      addParameter(*sub, "key", "KEY", "Its key on Kafka");
      addSwitch(*sub, "--non-persistent", "persistent", "false", "A full queue may drop it")
          ->excludes(addSwitch(*sub, "--persistent", "persistent", "true", "Whatever DEFPSIST says"));
    }
  }

  void describeGet() {
    CLI::App& sub = addForUsers("get", "Print a queue's bodies, one a line, and remove them", get);
    sub.add_option("QUEUE", arguments_.name, "Dead letters are in SYSTEM.DEAD.LETTER.QUEUE")->required();
    addJson(sub);
    auto* const browse = sub.add_flag("--browse", arguments_.browse, "Leave the messages in the queue");
    addCount(sub);
    addWait(sub, "Stop only once the queue has been empty this long, up to 1h")->excludes(browse);
    sub.add_flag("--backout", arguments_.backOut,
                 "Get one, or --count, and back out as a failed consumer would")
        ->excludes(browse);
  }

  void describeMovingIn() {
    add(app_, "init", "Write a commented starter config", init)
        .add_flag("--force", arguments_.force, "Replace the file if it exists");
    CLI::App& importing = *add(app_, "import", "Print a config that does what another bridge's does", nullptr)
                               .require_subcommand(1);
    for (CLI::App* sub : {&add(importing, "mosquitto", "From Mosquitto's bridge settings", importMosquitto),
                          &add(importing, "was", "From a table of WebSphere topic mappings", importWas)})
      sub->add_option("FILE", arguments_.file, "Or - for standard input")->required();
  }

  void describeUser() {
    CLI::App& user =
        *add(app_, "user", "Manage the users of the bus, and their groups", nullptr).require_subcommand(1);
    const auto addAction = [&](const char* name, const char* description, Command command) -> CLI::App& {
      CLI::App& sub = addRemote(user, name, description, command);
      sub.add_option("NAME", arguments_.name)->required();
      return sub;
    };
    CLI::App& adding =
        addAction("add", "Add a user; the password comes from the terminal or standard input", addUser);
    adding.add_option("-g,--group", arguments_.groups, "One of its groups")
        ->allow_extra_args(false)
        ->delimiter(',');
    for (CLI::App* sub : {&adding, &addAction("passwd", "Change a user's password", setPassword)})
      sub->add_option("--password-file", arguments_.file, "Read the password here")->type_name("FILE");
    addAction("groups", "Set all of a user's groups", setGroups)
        .add_option("GROUP", arguments_.groups)
        ->delimiter(',');
    addAction("remove", "Remove a user, with the authority records in its own name", removeUser);
    addJson(addRemote(user, "list", "List the users and their groups", listUsers));
  }

  CLI::App app_{
      "Links WebSphere, IBM MQ and other JMS providers, MQTT, Kafka, AMQP and its own bus by topic mappings, "
      "through durable queues, without loops.",
      "topicbridge"};
  Arguments arguments_;
  std::map<const CLI::App*, Command> commands_;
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
