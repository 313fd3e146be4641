#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include <csignal>
#include <cstdlib>

#include "adapters/admin/console/console.h"
#include "adapters/admin/http/admin.h"
#include "adapters/admin/http/admin_json.h"
#include "adapters/admin/http/routes.h"
#include "adapters/amqp/listener/server.h"
#include "adapters/net/tls_review.h"
#include "bridge/base/bytes.h"
#include "bridge/base/log.h"
#include "bridge/runtime/gateway.h"
#include "cli/adapters.h"
#include "cli/daemon/daemon.h"
#include "cli/daemon/mqsc_service.h"
#include "cli/daemon/reloader.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

// Raises the limit on open files, since links and Kafka brokers can need more than the usual 1024.
void allowManyConnections() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

// By default, glibc gives a batch's buffers back to the kernel as soon as they are freed, and the next batch
// then takes a page fault for every 4 KiB.
void keepFreeMemoryForReuse() {
  // NOLINTBEGIN(concurrency-mt-unsafe): no other thread has been started.
  mallopt(M_MMAP_THRESHOLD, 4 * mebibyte);
  mallopt(M_TRIM_THRESHOLD, 32 * mebibyte);
  // NOLINTEND(concurrency-mt-unsafe)
}

// glibc keeps what each thread has freed, so memory would otherwise climb to the sum of all threads' peaks.
void keepReturningFreeMemory(Timer& timer) {
  timer.start(std::chrono::seconds(10), [&timer] {
    static_cast<void>(malloc_trim(0));
    keepReturningFreeMemory(timer);
  });
}

// Runs `work`, and exits on the spot if it fails. Nothing may be unwound while a client library's thread
// waits for a commit, since letting that thread go would acknowledge a message that is not stored.
void orExit(const Task& work) {
  try {
    work();
    return;
  } catch (const Problem& problem) {
    log::error("{}. Fix: {}.", problem.what(), problem.fix());
  } catch (const MalformedBytes& error) {
    log::error("{}. Fix: {}.", error.what(), adviceOnDamage);
  } catch (const std::exception& error) {
    log::error("{}", error.what());
  }
  std::_Exit(failed);
}

std::vector<http::ApiRoute> routesOf(Loop& loop, const DataFolder& folder, Gateway& gateway,
                                     Reloader& reloader) {
  std::vector<http::ApiRoute> routes{reloader.route()};
  for (const auto& more :
       {mqsc::apiRoutes(), backupRoutes(loop, folder, gateway.database()), http::operatorRoutes(),
        http::deadLetterRoutes(), http::backlogRoutes(), http::auditRoutes(), console::apiRoutes()})
    routes.insert(routes.end(), more.begin(), more.end());
  return routes;
}

std::vector<http::Page> pagesOf(Gateway& gateway) {
  std::vector<http::Page> pages = console::pages();
  pages.push_back({"/metrics", [&gateway] {
                     return http::Response{200, http::metricsOf(gateway.status()),
                                           "text/plain; version=0.0.4; charset=utf-8"};
                   }});
  return pages;
}

[[noreturn]] void serve(Config first, const Arguments& arguments) {
  Loop loop;
  std::optional<Gateway> gateway;
  std::optional<Reloader> reloader;
  std::optional<amqp::Server> clients;
  bool stopping = false;
  loop.onSignal([&](int signal) {
    if (stopping) return;
    if (signal == SIGHUP) {
      reloader->reloadOnSignal();
      return;
    }
    stopping = true;
    reloader->stop();
    sd_notify(0, "STOPPING=1");
    log::info("stopping; subscriptions at the brokers are kept");
    clients->stop([&] { gateway->stop([&] { loop.stop(); }); });
  });
  const DataFolder folder(first.data);
  requireKnownFormat(folder.path());
  std::filesystem::remove(folder.path() / http::addressFile);
  const Config& config = gateway.emplace(loop, folder, std::move(first), adapterOf, arguments.force).config();
  reloader.emplace(loop, arguments.config, *gateway);
  clients.emplace(loop, config.listener, *gateway);
  http::Admin admin(loop, config, folder, *gateway, routesOf(loop, folder, *gateway, *reloader),
                    pagesOf(*gateway));
  reloader->serve(*clients, admin);
  log::info("topicbridge {} started with {} messages queued; data in {}; admin on {}://{}",
            TOPICBRIDGE_VERSION, gateway->status().queued, folder.path().string(),
            config.adminTls ? "https" : "http", admin.address().hostAndPort());
  // Readiness does not wait for the links, or a broker that is down would fail the service.
  gateway->whenTried([] { sd_notify(0, "READY=1"); });
  Timer trimming(loop);
  keepReturningFreeMemory(trimming);
  orExit([&] { loop.run(); });
  if (!gateway->storeError().empty())
    log::warning(
        "the last changes could not be stored: what was delivered since the disk failed will be sent again");
  log::info("stopped with {} messages queued", gateway->status().queued);
  std::_Exit(succeeded);
}

}  // namespace

std::optional<Config> verifiedConfig(const std::string& file, bool needsSecrets, Diagnostics& diagnostics,
                                     std::string& report, std::vector<Diagnostics>* scripts,
                                     const std::string& inPlaceOf) {
  const auto addErrors = [&](const std::string& of, const Diagnostics& found) {
    report += fmt::format("{}{}: {}.\n", found.report(), printable(of), counted(found.errors(), "error"));
  };
  auto config = readConfigFile(
      file, {.kinds = linkKinds(), .needsSecrets = needsSecrets, .reviewTls = tls::reviewFiles}, diagnostics,
      inPlaceOf);
  if (!config) {
    addErrors(file, diagnostics);
    return config;
  }
  size_t errors = 0;
  mqsc::Verifier verifier;
  for (const std::string& script : config->mqscFiles) {
    Diagnostics ofScript(script);
    mqsc::verifyFile(script, Plan(*config), verifier, ofScript);
    if (ofScript.errors() == 0 && scripts != nullptr) report += ofScript.report();
    if (ofScript.errors() > 0) addErrors(script, ofScript);
    errors += ofScript.errors();
    if (scripts != nullptr) scripts->push_back(std::move(ofScript));
  }
  return errors == 0 ? config : std::nullopt;
}

std::optional<Config> loadConfig(const std::string& file, bool needsSecrets, Diagnostics& diagnostics) {
  std::string report;
  auto config = verifiedConfig(file, needsSecrets, diagnostics, report);
  fmt::print(stderr, "{}", report);
  return config;
}

int run(const Arguments& arguments) {
  Diagnostics diagnostics(arguments.config);
  auto config = loadConfig(arguments.config, true, diagnostics);
  if (!config) return failed;
  log::configure(config->gateway, config->log.level, config->log.json);
  for (const Diagnostic& warning : diagnostics.sorted())
    log::warning("{} Fix: {}.", diagnostics.headline(warning), warning.fix);
  allowManyConnections();
  keepFreeMemoryForReuse();
  orExit([&] { serve(std::move(*config), arguments); });
  return failed;
}

}  // namespace topicbridge::cli
