#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <system_error>

#include "cli/adapters.h"
#include "cli/commands/commands.h"
#include "cli/support/input.h"
#include "mappings/import/importers.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge::cli {
namespace {

using Importer = std::function<std::optional<std::string>(std::string bytes, Diagnostics& diagnostics)>;

constexpr size_t maxImportedBytes = 16 * mebibyte;  // The limit on any config file.

std::string importedPath(const Arguments& arguments) { return arguments.file == "-" ? "" : arguments.file; }

// Does what `check` does, except for secrets and key files, which may be elsewhere. Throws Problem.
Config verifyImported(const std::string& yaml) {
  if (yaml.size() > maxImportedBytes)
    throw Problem(fmt::format("the config would be over {}", formatSize(maxImportedBytes)),
                  "import it in parts");
  Diagnostics diagnostics("");
  const Environment unset = [](const std::string&) { return std::nullopt; };
  if (auto config = readConfig(yaml, ".", {linkKinds(), unset, false}, diagnostics))
    return std::move(*config);
  const std::vector<Diagnostic> problems = diagnostics.sorted();
  const Diagnostic& first = *std::ranges::find(problems, true, &Diagnostic::isError);
  throw Problem("the config would be refused: " + first.cause,
                first.fix + "; make that change in the file that you import");
}

int printImported(const Arguments& arguments, const Importer& importer) {
  const std::string name = arguments.file == "-" ? "stdin" : arguments.file;
  Diagnostics diagnostics(name);
  const std::optional<std::string> yaml = importer(
      Input(importedPath(arguments), Input::Kind::bytes).rest(importing::maxInputBytes), diagnostics);
  fmt::print(stderr, "{}", diagnostics.report());
  if (!yaml) {
    fmt::print(stderr, "{}: nothing is imported. Errors: {}.\n", printable(name), diagnostics.errors());
    return failed;
  }
  const Config config = verifyImported(*yaml);
  emit(*yaml);
  fmt::print(stderr, "{} is imported. Links: {}, mappings: {}, warnings: {}.\n", printable(name),
             config.links.size(), config.mappings.size(), diagnostics.warnings());
  return succeeded;
}

// Returns false if the file exists and is to be kept. Throws Problem.
bool writeStarterFile(const std::filesystem::path& path, std::string_view text, bool replace) {
  FILE* const file = std::fopen(path.c_str(), replace ? "we" : "wxe");
  if (file == nullptr && errno == EEXIST) return false;
  const bool written = file != nullptr && std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (file != nullptr && std::fclose(file) == 0 && written) return true;
  throw Problem(
      fmt::format("cannot write {}: {}", inQuotes(path.string()), std::generic_category().message(errno)),
      "check that the folder exists, has room, and that this user may write there");
}

}  // namespace

int importMosquitto(const Arguments& arguments) {
  return printImported(arguments, [&](std::string bytes, Diagnostics& diagnostics) {
    return importing::fromMosquitto(std::move(bytes), importedPath(arguments), diagnostics);
  });
}

int importWas(const Arguments& arguments) { return printImported(arguments, importing::fromWas); }

int init(const Arguments& arguments) {
  const std::filesystem::path config = arguments.config;
  if (!writeStarterFile(config, importing::starterConfig(), arguments.force)) {
    throw Problem(fmt::format("{} exists already", inQuotes(arguments.config)),
                  "name another file with -c, or replace it with --force");
  }
  emit(fmt::format("Wrote {}.\n", printable(arguments.config)));
  const std::filesystem::path schema = config.parent_path() / importing::schemaFileName;
  if (writeStarterFile(schema, importing::configSchema(), arguments.force))
    emit(fmt::format("Wrote {}, the schema with which an editor can check the config.\n",
                     printable(schema.string())));
  fmt::print(stderr, "Next: topicbridge run -c {}\n", printable(arguments.config));
  return succeeded;
}

}  // namespace topicbridge::cli
