#include "tests/faults/gateway.h"

#include <boost/json.hpp>
#include <fmt/format.h>
#include <semaphore.h>
#include <sys/mman.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "bridge/base/hash.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"
#include "tests/support/folder_size.h"
#include "tests/support/paths.h"

namespace topicbridge::faults {
namespace {

namespace fs = std::filesystem;
namespace json = boost::json;

std::uint64_t entriesIn(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
}

}  // namespace

void replaceFile(const fs::path& file, const std::string& contents) {
  const fs::path draft = file.string() + ".new";
  std::ofstream(draft) << contents;
  fs::rename(draft, file);
}

Gateway::Gateway(const std::string& program, const fs::path& folder, std::uint64_t seed)
    : GatewayProcess(program, folder), seed_(seed) {
  setClock(0);
}

Gateway::~Gateway() {
  GatewayProcess::kill();
  removeFakeClockFiles();
}

void Gateway::addLink(const std::string& name, const std::string& keys) { links_.emplace_back(name, keys); }
// About half of the mappings keep a history, short enough for it to expire among the faults.
void Gateway::addMapping(const std::string& keys) {
  const bool keeps = hashOf(std::to_string(seed_) + keys) % 2 == 0;
  mappings_ += "  - {" + keys + (keeps ? ", keep: 10s" : "") + "}\n";
}

void Gateway::addSpareMapping(const std::string& keys) { spareMappings_ += "  - {" + keys + "}\n"; }
void Gateway::addObjects(const std::string& mqsc) { objects_ += mqsc; }

void Gateway::editConfig() {
  edited_ = !edited_;
  writeConfig();
}

void Gateway::writeConfig() const {
  std::string config = fmt::format(
      "admin: {{listen: '127.0.0.1:{}'}}\nbus: {{listen: 'amqp://127.0.0.1:{}', anonymous: true{}}}\n",
      adminPort(), busPort_, objects_.empty() ? "" : ", mqsc: objects.mqsc");
  if (!links_.empty()) config += "links:\n";
  for (const auto& [name, keys] : links_)
    config += fmt::format("  {}: {{{}, echo_timeout: {}s}}\n", name, keys, edited_ ? 61 : 60);
  if (!mappings_.empty()) config += "mappings:\n" + mappings_ + (edited_ ? spareMappings_ : "");
  replaceFile(folder().path() / "objects.mqsc", objects_);
  replaceFile(folder().path() / "config.yaml", config);
}

void Gateway::spawn() {
  GatewayProcess::kill();
  removeFakeClockFiles();
  writeConfig();
  preloads_ = nextPreloads;
  const fs::path build = fs::path(test::programPath()).parent_path();
  std::vector<std::string> wrapper{"env", "TMPDIR=" + folder().path().string()};
  std::string preload;
  if (preloads_.faultyDisk) {
    preload = (build / "libfaulty_disk.so").string();
    wrapper.push_back(fmt::format("FAULTY_DISK_SEED={}", seed_++));
    wrapper.push_back("FAULTY_DISK_CONTROL=" + (folder().path() / "disk").string());
  }
  if (preloads_.fakeClock) {
    preload += fmt::format(" {} {}", (build / "libfaked_waits.so").string(), TOPICBRIDGE_FAKETIME);
    wrapper.insert(wrapper.end(), {"FAKETIME_TIMESTAMP_FILE=" + (folder().path() / "clock").string(),
                                   "FAKETIME_CACHE_DURATION=1", "FAKETIME_DONT_FAKE_MONOTONIC=1",
                                   "FAKETIME_FORCE_MONOTONIC_FIX=0", "NO_FAKE_STAT=1"});
  }
  wrapper.push_back("LD_PRELOAD=" + preload);
  GatewayProcess::spawn(wrapper);
  if (preloads_.fakeClock) pidWithFakeClock_ = process().pid();
}

// libfaketime leaves these behind unless its process returns from main.
void Gateway::removeFakeClockFiles() {
  if (!pidWithFakeClock_) return;
  sem_unlink(fmt::format("/faketime_sem_{}", *pidWithFakeClock_).c_str());
  shm_unlink(fmt::format("/faketime_shm_{}", *pidWithFakeClock_).c_str());
  pidWithFakeClock_.reset();
}

void Gateway::launch() {
  spawn();
  awaitStart();
}

void Gateway::kill() {
  requireAlive();
  GatewayProcess::kill();
}

void Gateway::stop() {
  if (const int exitStatus = GatewayProcess::stop(); exitStatus != 0)
    throw Broken(fmt::format("the gateway answered SIGTERM with status {}", exitStatus));
}

// An agent is a child of the gateway, and the last word of its command is its link's name.
bool Gateway::signalAgent(const std::string& link, int number) const {
  const std::string parent = fmt::format("\nPPid:\t{}\n", process().pid());
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    const auto pid = parseDigits(entry.path().filename().string());
    if (pid && test::contentsOf(entry.path() / "status").find(parent) != std::string::npos &&
        test::contentsOf(entry.path() / "cmdline").ends_with('\0' + link + '\0'))
      return ::kill(static_cast<pid_t>(*pid), number) == 0;
  }
  return false;
}

void Gateway::setDisk(const std::string& health) const { replaceFile(folder().path() / "disk", health); }

void Gateway::setClock(std::int64_t secondsAhead) const {
  replaceFile(folder().path() / "clock", fmt::format("{:+}\n", secondsAhead));
}

std::int64_t Gateway::secondsAhead() const {
  const size_t before = logSize();
  reload();
  std::tm time{};
  if (strptime(logFrom(before).c_str(), "%Y-%m-%dT%H:%M:%S", &time) == nullptr)
    throw std::runtime_error("the log has no time");
  return timegm(&time) - std::time(nullptr);
}

std::string Gateway::describeLink(const std::string& name) const {
  const json::value entry = linkStatus(name);
  if (entry.is_null()) throw Broken("the status lacks the link " + name);
  return lowerCase(json::serialize(json::array{entry.at("state"), entry.at("error"), entry.at("notices")}));
}

std::pair<std::int64_t, std::int64_t> Gateway::finishedAndQueued(const std::string& link) const {
  std::pair<std::int64_t, std::int64_t> counts;
  const json::value now = status();
  for (const json::value& route : now.at("routes").as_array()) {
    if (route.at("to").as_string() != link) continue;
    counts.first += route.at("delivered").as_int64() + route.at("dead_lettered").as_int64();
    counts.second += route.at("depth").as_int64();
  }
  return counts;
}

std::vector<std::string> Gateway::deadLetterBodies() const {
  std::vector<std::string> bodies;
  for (json::value next = 0; !next.is_null();) {
    const json::value page =
        api("GET", fmt::format("/api/dead-letters?limit=1000&after={}", next.as_int64()));
    for (const json::value& letter : page.at("messages").as_array()) {
      const json::value* const body = letter.as_object().if_contains("body");
      bodies.emplace_back(body != nullptr && body->is_string() ? std::string_view(body->as_string()) : "");
    }
    next = page.at("next");
  }
  return bodies;
}

void Gateway::purgeDeadLetters() const { std::ignore = ask("POST", "/api/dead-letters/purge?all=true"); }
void Gateway::reload() const { std::ignore = ask("POST", "/api/reload"); }

void Gateway::order(const std::string& verb, const std::string& mapping) const {
  if (const test::Result result = command({verb, mapping}); result.status != 0)
    throw Broken(fmt::format("`{}` failed: {}", verb, result.err));
}

Usage Gateway::usage() const {
  const fs::path proc = fmt::format("/proc/{}", process().pid());
  return {process().residentBytes(), entriesIn(proc / "fd"), entriesIn(proc / "task"),
          test::bytesIn(folder().path() / "data")};
}

}  // namespace topicbridge::faults
