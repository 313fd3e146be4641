#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace topicbridge::cli {

// Exit statuses.
inline constexpr int succeeded = 0;
inline constexpr int failed = 1;
inline constexpr int wrongUsage = 2;
inline constexpr int scriptFailed = 10;  // This and the next are runmqsc's.
inline constexpr int scriptNotRun = 20;

// The query parameters of a request to the HTTP API.
using Parameters = std::multimap<std::string, std::string>;

// The command line, parsed.
struct Arguments {
  std::string config = "topicbridge.yaml";
  bool namesConfig = false;  // Otherwise `config` is the default.
  bool json = false;
  bool force = false;
  bool dryRun = false;
  bool cancel = false;
  bool watch = false;
  bool summary = false;
  bool yes = false;
  bool live = false;

  // How to reach the gateway, and as whom.
  std::string data;
  std::string url;
  std::string ca;
  std::string user;
  std::string passwordFile;

  std::string name;  // The topic, queue, user, link or route.
  std::string file;
  std::vector<std::string> properties;

  std::string from;
  std::string address;
  std::optional<std::string> key;
  std::string body;
  bool retain = false;

  bool strict = false;
  bool withoutSecrets = false;
  std::string junit;

  Parameters parameters;  // From flags of the same names.
  bool whole = false;

  bool browse = false;
  bool backOut = false;
  std::optional<std::uint64_t> count;
  std::chrono::milliseconds wait{};
  bool waits = false;  // --wait was given, even if as 0s.

  bool verify = false;
  bool quiet = false;
  bool dump = false;

  std::vector<std::string> groups;
  std::string role;
  // The ids of dead letters, or setmqaut's unparsed arguments.
  std::vector<std::string> words;
};

}  // namespace topicbridge::cli
