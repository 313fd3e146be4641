#include <sys/resource.h>

#include <csignal>
#include <cstdlib>

#include "adapters/amqp/listener/server.h"
#include "adapters/console/console.h"
#include "adapters/http/admin.h"
#include "bridge/gateway.h"
#include "bridge/log.h"
#include "cli/adapters.h"
#include "cli/backup.h"
#include "cli/commands.h"
#include "cli/mqsc/service.h"
#include "mappings/problem.h"

namespace topicbridge::cli {
namespace {

// Links and Kafka brokers can need more than the usual 1024.
void allowManyConnections() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// Runs `work`, and exits on the spot if it fails. Nothing may be unwound while a client library's thread
// waits for a commit, since letting that thread go would acknowledge a message that is not stored.
void orExit(const Task& work) {
  try {
    work();
    return;
  } catch (const Problem& problem) {
    log::error("{}. Fix: {}.", problem.what(), problem.fix());
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
  std::_Exit(failed);
}

[[noreturn]] void serve(const Config& config) {
  Loop loop;
  std::optional<Gateway> gateway;
  std::optional<amqp::Server> clients;
  loop.onSignal([&](int signal) {
    if (signal == SIGHUP) {
      log::warning("SIGHUP is ignored: this version reads its config only at start");
      return;
    }
    log::info("stopping; remote subscriptions are kept");
    clients->stop([&] { gateway->stop([&] { loop.stop(); }); });
  });
  const DataFolder folder(config.data);
  std::filesystem::remove(folder.path() / http::addressFile);
  gateway.emplace(loop, folder, config, adapterOf);
  for (const std::string& file : config.mqscFiles) mqsc::applyAtStart(*gateway, file);
  clients.emplace(loop, config.listener, *gateway);
  std::vector<http::ApiRoute> routes = mqsc::apiRoutes();
  for (const auto& more : {backupRoutes(loop, folder), console::apiRoutes()}) routes.insert(routes.end(), more.begin(), more.end());
  const http::Admin admin(loop, config, folder, *gateway, routes, console::pages());
  log::info("topicbridge {} started with {} messages queued; data in {}; admin on {}://{}",
            TOPICBRIDGE_VERSION, gateway->status().queued, folder.path().string(),
            config.adminTls ? "https" : "http", admin.address().hostAndPort());
  for (const std::string& url : clients->urls()) log::info("the bus listens on {}", url);
  orExit([&] { loop.run(); });
  log::info("stopped with {} messages queued", gateway->status().queued);
  std::_Exit(succeeded);
}

}  // namespace

int run(const Arguments& arguments) {
  Diagnostics diagnostics(arguments.config);
  const auto config = loadConfig(arguments.config, true, diagnostics);
  if (!config) return failed;
  log::configure(config->gateway, config->log.level, config->log.json);
  for (const Diagnostic& warning : diagnostics.sorted())
    log::warning("{} Fix: {}.", diagnostics.headline(warning), warning.fix);
  allowManyConnections();
  orExit([&] { serve(*config); });
  return failed;
}

}  // namespace topicbridge::cli
