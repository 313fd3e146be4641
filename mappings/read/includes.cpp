#include <fmt/format.h>

#include <set>

#include "mappings/read/section_readers.h"
#include "mappings/text/glob.h"
#include "mappings/text/problem.h"
#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

namespace fs = std::filesystem;

constexpr size_t maxFiles = 10'000;
constexpr size_t maxBytesInAll = 64 * mebibyte;

// A folder stands for its YAML files. Editors' hidden files never match. Throws Problem.
std::set<fs::path> filesAt(const fs::path& path) {
  std::error_code error;
  const bool isFolder = fs::is_directory(path, error);
  const std::string name = path.filename().string();
  if (!isFolder && name.find_first_of("*?") == std::string::npos) return {path};
  const Glob glob(isFolder ? "*" : name, {});
  const fs::path folder = isFolder ? path : path.parent_path();
  std::set<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const std::string found = entry.path().filename().string();
    const bool isYaml = found.ends_with(".yaml") || found.ends_with(".yml");
    if (!found.starts_with('.') && (isFolder ? isYaml : glob.matches(found))) files.insert(entry.path());
  }
  // Treating an unreadable folder as empty would remove its mappings.
  if (error)
    throw Problem(fmt::format("cannot read the folder {}: {}", folder.string(), error.message()),
                  "make it, or correct `include`");
  return files;
}

void readIncluded(const fs::path& file, std::string bytes, ReadContext& context,
                  const std::function<void(const Field&)>& visit) {
  context.diagnostics.include(file.string());
  const auto root = parseYaml(normalizeText(std::move(bytes)), context.diagnostics);
  if (!root) return;
  const Field whole(context, "", "", root->at, root.get());
  if (root->kind == YamlNode::Kind::list) {
    visit(whole);
    return;
  }
  Section section(whole);
  visit(section["mappings"]);
  section.finish();
}

}  // namespace

void forEachIncluded(const Field& include, ReadContext& context,
                     const std::function<void(const Field&)>& visit) {
  std::set<fs::path> seen;
  size_t bytes = 0;
  for (const Field& item : include.isNull() ? std::vector<Field>() : include.items()) {
    const auto path = item.path();
    try {
      const std::set<fs::path> files = path ? filesAt(*path) : std::set<fs::path>();
      if (path && files.empty() && !fs::is_directory(*path))
        item.warning(fmt::format("no file matches {}", path->string()),
                     "correct it; only its last part may have `*` or `?`");
      for (const fs::path& file : files) {
        if (!seen.insert(file).second) continue;
        std::string text = readFile(file, maxBytesInAll);
        if (text.empty())
          item.warning(fmt::format("{} is empty", file.string()), "restore its mappings, or delete it");
        bytes += text.size();
        if (seen.size() > maxFiles || bytes > maxBytesInAll) {
          throw Problem(
              fmt::format("more than {} files, or {}, are included", maxFiles, formatSize(maxBytesInAll)),
              "spread the mappings over several gateways");
        }
        readIncluded(file, std::move(text), context, visit);
      }
    } catch (const Problem& problem) {
      item.error(problem.what(), problem.fix());
    }
  }
}

}  // namespace topicbridge
