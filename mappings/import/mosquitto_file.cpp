#include "mappings/import/mosquitto_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <optional>

#include "mappings/import/importers.h"
#include "mappings/read/settings.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"

namespace topicbridge::importing {
namespace {

namespace fs = std::filesystem;

constexpr size_t maxIncludedFiles = 1000;
constexpr size_t maxConnections = 249;  // The local broker takes one link.

// An option that starts with bridge_ is recognised even if it is not listed, but its misspellings are not.
const std::vector<std::string> bridgeOptions = wordList(
    "address bridge_alpn bridge_cafile bridge_capath bridge_certfile bridge_identity bridge_insecure "
    "bridge_keyfile bridge_max_packet_size bridge_protocol_version bridge_psk cleansession connection "
    "idle_timeout keepalive_interval local_cleansession local_clientid local_password local_username "
    "notification_topic notifications notifications_local_only remote_clientid remote_password "
    "remote_username restart_timeout round_robin start_type threshold topic try_private");
constexpr std::string_view listenerOptions =
    "acl_file allow_anonymous bind_address cafile certfile mount_point password_file port protocol psk_hint "
    "require_certificate socket_domain";
// These stay with the broker, and do not concern the gateway.
constexpr std::string_view brokerOptions =
    "bind_interface capath check_retain_source ciphers ciphers_tls1.3 clientid_prefixes connection_messages "
    "crlfile dhparamfile http_dir keyfile memory_limit message_size_limit pid_file "
    "psk_file queue_qos0_messages retain_available retained_persistence retry_interval set_tcp_nodelay "
    "store_clean_interval sys_interval upgrade_outgoing_qos user";
const std::vector<std::string> brokerPrefixes =
    wordList("allow_ auth_ auto_ autosave_ global_ log_ max_ persisten plugin tls_ use_ websockets_");
const std::map<std::string, std::string> oldNames{{"addresses", "address"},
                                                  {"clientid", "remote_clientid"},
                                                  {"password", "remote_password"},
                                                  {"username", "remote_username"}};

// Mosquitto's order: letter by letter, and a capital just before its small letter.
bool loadsBefore(const fs::path& left, const fs::path& right) {
  const auto rank = [](unsigned char c) { return std::pair(std::toupper(c), c); };
  return std::ranges::lexicographical_compare(left.native(), right.native(), {}, rank, rank);
}

// Returns nothing if the folder cannot be read.
std::optional<std::vector<fs::path>> confFilesIn(const fs::path& folder) {
  std::error_code error;
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    std::error_code ignored;
    if (entry.path().extension() == ".conf" && entry.is_regular_file(ignored)) files.push_back(entry.path());
  }
  if (error) return std::nullopt;
  std::ranges::sort(files, loadsBefore);
  return files;
}

bool isSameFile(const fs::path& left, const fs::path& right) {
  std::error_code ignored;
  return fs::equivalent(left, right, ignored);
}

class FileReader {
 public:
  FileReader(fs::path file, Diagnostics& diagnostics) : file_(std::move(file)), diagnostics_(diagnostics) {
    result_.folder = file_.has_parent_path() ? file_.parent_path() : ".";
  }

  MosquittoFile read(std::string bytes) {
    try {
      readLines(std::move(bytes), [&](const Setting& folder) { include(folder); });
    } catch (const Problem& problem) {
      diagnostics_.error(at_, problem.what(), problem.fix());
    }
    return std::move(result_);
  }

 private:
  // A `connection` block ends with its file. Throws Problem for errors after which reading cannot go on.
  void readLines(std::string bytes, const std::function<void(const Setting&)>& onIncludeDir) {
    at_ = diagnostics_.here({});
    bytes_ += bytes.size();
    if (bytes_ > maxInputBytes) {
      throw Problem(fmt::format("the files are over the limit of {} in all", formatSize(maxInputBytes)),
                    "import them in parts");
    }
    const std::string text = normalizeText(std::move(bytes));
    if (text.find('\0') != std::string::npos) throw Problem("this is not a text file", "name mosquitto.conf");
    std::optional<size_t> connection;
    Position at = at_;
    for (std::string_view rest = text; !rest.empty(); ++at.line) {
      const std::string_view line = trimmed(takeUntil(rest, '\n'));
      if (line.empty() || line.starts_with('#')) continue;
      at_ = at;
      const std::string_view word = line.substr(0, line.find_first_of(" \t"));
      const Setting setting{at, std::string(trimmed(line.substr(word.size())))};
      std::string option = lowerCase(word);
      if (oldNames.contains(option)) option = oldNames.at(option);
      if (option == "include_dir") {
        if (hasValue(option, setting)) onIncludeDir(setting);
      } else if (std::ranges::count(bridgeOptions, option) > 0 ||
                 (option.starts_with("bridge_") && isName(option) && !meant(option))) {
        if (hasValue(option, setting)) addToBridge(option, setting, connection);
      } else if (option == "listener" || isAmong(option, listenerOptions)) {
        if (hasValue(option, setting)) addToListener(option, setting);
      } else if (option == "per_listener_settings") {
        checkPerListenerSettings(setting);
      } else {
        passOver(option);
      }
    }
  }

  static std::optional<std::string> meant(const std::string& option) {
    const auto near = nearest(option, bridgeOptions);
    return near && editDistance(option, *near) <= 2 ? near : std::nullopt;
  }

  bool hasValue(const std::string& option, const Setting& setting) {
    if (setting.value.empty())
      diagnostics_.error(at_, fmt::format("`{}` has no value", option), "give it one, or remove the line");
    return !setting.value.empty();
  }

  // Those versions forget a client's listener when it disconnects, and then deny it every message.
  void checkPerListenerSettings(const Setting& setting) {
    if (!setting.value.starts_with("true")) return;
    diagnostics_.warning(
        at_,
        "with `per_listener_settings true`, a Mosquitto after 2.0.11 may discard the messages "
        "that are published while the gateway is disconnected",
        "remove the option, or check that `topicbridge probe` finds durability on that broker");
  }

  // The diagnostics do not quote the line, since it may be the end of a password.
  void passOver(const std::string& option) {
    const auto begins = [&](const std::string& prefix) { return option.starts_with(prefix); };
    if (isAmong(option, brokerOptions) || std::ranges::any_of(brokerPrefixes, begins)) return;
    if (const auto near = meant(option.substr(0, option.find('=')))) {
      diagnostics_.error(at_, "Mosquitto has no such option",
                         fmt::format("write `{}`, a space and the value", *near));
    } else {
      diagnostics_.warning(at_, "this line is not an option of Mosquitto 2.0, and is left out",
                           "if it is the end of the line above, join the two");
    }
  }

  void addToBridge(const std::string& option, const Setting& setting, std::optional<size_t>& connection) {
    if (option == "connection") {
      connection = result_.connections.size();
      if (*connection == maxConnections)
        throw Problem(fmt::format("there are more than {} connections", maxConnections),
                      "import them in parts");
      result_.connections.push_back({setting});
    } else if (!connection) {
      diagnostics_.error(at_, fmt::format("`{}` comes before any `connection` of its file", option),
                         "put `connection NAME` above it");
    } else if (option == "topic") {
      if (++topics_ > maxTopics)
        throw Problem(fmt::format("there are more than {} topic lines", maxTopics), "import them in parts");
      result_.connections[*connection].topics.push_back(setting);
    } else {
      Setting& kept = result_.connections[*connection].options[option];
      if (!kept.value.empty() && kept.value != setting.value) {
        diagnostics_.warning(kept.at,
                             fmt::format("`{}` is given again on line {}, which wins", option, at_.line),
                             "check that the later one is intended");
      }
      kept = setting;
    }
  }

  void addToListener(const std::string& option, const Setting& setting) {
    if (option == "listener") {
      result_.listeners.push_back({setting});
      return;
    }
    const bool isDefault = result_.listeners.empty() || option == "port" || option == "bind_address";
    (isDefault ? result_.broker : result_.listeners.back()).options[option] = setting;
  }

  // The path often belongs to another machine, so a folder of that name beside the file is tried too.
  std::vector<fs::path> filesOf(const Setting& folder) {
    std::string path = folder.value;
    std::ranges::replace(path, '\\', '/');
    while (path.size() > 1 && path.ends_with('/')) path.pop_back();
    const fs::path named(path);
    if (const auto files = confFilesIn(result_.folder / named); files && named.is_relative()) return *files;
    const fs::path beside = result_.folder / named.filename();
    const auto files = confFilesIn(named);
    const auto copies = isSameFile(named, beside) ? std::nullopt : confFilesIn(beside);
    if (copies && !copies->empty()) {
      const bool usesCopies = !files || files->empty();
      diagnostics_.warning(
          folder.at,
          fmt::format("{} is read, and not {}", inQuotes((usesCopies ? beside : named).string()),
                      inQuotes((usesCopies ? named : beside).string())),
          "if the bridges are in the other folder, correct `include_dir`");
      return usesCopies ? *copies : *files;
    }
    if (files) return *files;
    diagnostics_.warning(
        folder.at, fmt::format("cannot read the folder {}, so any bridges in it are missing", inQuotes(path)),
        "copy the folder beside this file, and import again");
    return {};
  }

  void include(const Setting& folder) {
    for (const fs::path& file : filesOf(folder)) {
      at_ = folder.at;
      if (isSameFile(file, file_)) continue;
      if (++files_ > maxIncludedFiles)
        throw Problem(fmt::format("more than {} files are included", maxIncludedFiles),
                      "import them in parts");
      std::string bytes = readFile(file, maxInputBytes);
      diagnostics_.include(file.lexically_normal().string());
      readLines(std::move(bytes), [&](const Setting& nested) {
        diagnostics_.warning(nested.at, "`include_dir` is read only in the main file, as in Mosquitto",
                             "move it there if its bridges are wanted");
      });
    }
  }

  fs::path file_;
  Diagnostics& diagnostics_;
  MosquittoFile result_;
  Position at_;  // The line that is being read.
  size_t bytes_ = 0;
  size_t files_ = 0;
  size_t topics_ = 0;
};

}  // namespace

std::vector<std::string_view> Setting::words() const {
  std::vector<std::string_view> words;
  for (std::string_view rest = value; !rest.empty(); rest = trimmed(rest.substr(words.back().size())))
    words.push_back(rest.substr(0, rest.find_first_of(" \t")));
  return words;
}

const Setting* Block::find(const std::string& option) const {
  const auto found = options.find(option);
  return found == options.end() ? nullptr : &found->second;
}

MosquittoFile readMosquittoFile(std::string bytes, const fs::path& file, Diagnostics& diagnostics) {
  return FileReader(file, diagnostics).read(std::move(bytes));
}

std::string originOf(Position at, const Diagnostics& diagnostics) {
  return fmt::format("{}:{}", fs::path(diagnostics.fileOf(at)).filename().string(), at.line);
}

}  // namespace topicbridge::importing
