#include <fmt/format.h>

#include "bridge/store/backup.h"
#include "bridge/store/salvage.h"
#include "cli/commands/commands.h"
#include "cli/support/remote.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::hours longestCopy{24};

void copyRunning(const Arguments& arguments, const fs::path& data, const Backup& backup) {
  Remote gateway(arguments);
  const fs::path staged = textOf(gateway.ask({"POST", backupPath}, longestCopy).at("file"));
  backup.take(data / stagingName / staged.filename());
}

void copyStopped(const fs::path& data, const Backup& backup) {
  const DataFolder folder(data);
  // Checked first, so that damage is reported with the advice on it.
  inspectStore(data);
  // Other commands would take a locked folder with an address file for a running gateway.
  fs::remove(data / http::addressFile);
  discard(data / stagingName);
  copyStore(folder, nullptr, backup.path(), 0, [] { return true; });
}

std::filesystem::path folderOfStoppedGateway(const Arguments& arguments) {
  std::filesystem::path data = dataFolderOf(arguments);
  if (DataFolder::inUse(data)) {
    throw Problem(fmt::format("a gateway is running on the data folder {}", data.string()),
                  "stop it first; or make a copy with `topicbridge backup`, which verifies it");
  }
  return data;
}

std::string soundPartOf(const Survey& survey) {
  std::uint64_t messages = 0;
  size_t queues = 0;
  for (const auto& [id, queue] : survey.queues()) {
    messages += queue.sound;
    queues += queue.sound > 0 ? 1 : 0;
  }
  return fmt::format("{} in {}, and {}", counted(messages, "message"), counted(queues, "queue"),
                     counted(survey.retainedValues(), "retained value"));
}

std::string verdictOn(const Survey& survey, const std::filesystem::path& data) {
  if (survey.findings().empty())
    return fmt::format("The store in {} is sound. It holds {}.\n", data.string(), soundPartOf(survey));
  std::string text = fmt::format("The store in {} is damaged:\n", data.string());
  for (const std::string& finding : survey.findings()) text += fmt::format("  - {}\n", finding);
  return text;
}

}  // namespace

int backUp(const Arguments& arguments) {
  const fs::path data = dataFolderOf(arguments);
  const bool running = DataFolder::inUse(data);
  if (!fs::exists(data / storeFileName)) {
    throw Problem(fmt::format("there is no store in {}", data.string()),
                  "name the gateway's config with -c, or its data folder with --data");
  }
  Backup backup(arguments.file);
  running ? copyRunning(arguments, data, backup) : copyStopped(data, backup);
  // The token is copied too, so that monitoring tools can still log in after a restore.
  if (fs::exists(data / http::tokenFile))
    backup.add(http::tokenFile, readFile(data / http::tokenFile, kibibyte));
  const std::uint64_t bytes = backup.finish();
  emit(fmt::format("Copied the {} gateway's store to {} and verified it: {}\n",
                   running ? "running" : "stopped", arguments.file, formatSize(bytes)));
  return succeeded;
}

int verifyStore(const Arguments& arguments) {
  const std::filesystem::path data = folderOfStoppedGateway(arguments);
  const Survey survey(data);
  emit(verdictOn(survey, data));
  if (survey.findings().empty()) return succeeded;
  emit(fmt::format("`topicbridge store salvage` would save {}.\n", soundPartOf(survey)));
  return failed;
}

int salvageStore(const Arguments& arguments) {
  const std::filesystem::path data = folderOfStoppedGateway(arguments);
  // Constructing a DataFolder creates the folder, so that is done only where a store exists.
  std::optional<DataFolder> folder;
  if (showsAStore(data)) folder.emplace(data);
  Survey survey(data);
  emit(verdictOn(survey, data));
  if (survey.findings().empty() || !folder) {
    emit("Nothing was changed.\n");
    return succeeded;
  }
  const std::filesystem::path kept = salvage(*folder, survey);
  std::string text = fmt::format("Saved {}.\n", soundPartOf(survey));
  if (const auto kept = survey.state().lower_bound(std::string(History::prefix));
      kept != survey.state().end() && kept->first.starts_with(History::prefix))
    text += "The history of finished messages is not saved.\n";
  for (const auto& [id, queue] : survey.queues()) {
    if (!queue.definition && queue.sound > 0)
      text += fmt::format("The messages of queue number {} are now in the bus's queue {}.\n", id,
                          salvagedQueueName(id));
  }
  emit(text + fmt::format("The damaged files are kept in {}. The gateway can be started.\n", kept.string()));
  return succeeded;
}

}  // namespace topicbridge::cli
