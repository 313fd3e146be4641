#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mappings/config.h"

// Each command returns its exit status, or throws Problem.
namespace topicbridge::cli {

inline constexpr int succeeded = 0;
inline constexpr int failed = 1;
inline constexpr int wrongUsage = 2;

struct Arguments {
  std::string config = "topicbridge.yaml";
  std::string data;
  bool json = false;

  std::string from;
  std::string topic;
  std::string address;
  std::vector<std::string> properties;

  std::string queue;
  bool browse = false;
};

int run(const Arguments& arguments);
int check(const Arguments& arguments);
int explain(const Arguments& arguments);
int status(const Arguments& arguments);
int get(const Arguments& arguments);

// Prints the config's problems on stderr if it has errors, and then gives nothing.
std::optional<Config> loadConfig(const std::string& file, bool needsSecrets, Diagnostics& diagnostics);

// Writes a result to stdout. Throws Problem if it did not get there.
void emit(std::string_view text);

}  // namespace topicbridge::cli
