#include "mappings/read/config_reader.h"

#include <fmt/format.h>

#include "mappings/lint/plan_review.h"
#include "mappings/model/bus_link.h"
#include "mappings/read/section_readers.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/text_file.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

constexpr size_t maxConfigBytes = 16 * mebibyte;
constexpr size_t maxLinks = 250;
constexpr const char* defaultData = "data";

std::filesystem::path folderOf(const std::filesystem::path& file) {
  return std::filesystem::absolute(file).parent_path();
}

void readAdmin(Section admin, TlsReview reviewTls, Config& config) {
  const Field listen = admin["listen"];
  config.adminTls = readAdminTls(admin["tls"], reviewTls);
  for (const Field& host : admin["hosts"].items()) {
    if (const auto name = host.name()) config.adminHosts.push_back(lowerCase(*name));
  }
  admin.finish();
  const auto endpoint = listen.parse([&](std::string address) {
    if (parseDigits(address)) address.insert(0, ":");
    return parseHostAndPort(address.starts_with(':') ? config.adminListen.host + address : address);
  });
  if (!endpoint) return;
  config.adminListen.host = endpoint->host;
  if (endpoint->port) config.adminListen.port = endpoint->port;
  if (!endpoint->isLoopback() && !config.adminTls) {
    listen.warning(
        "the admin port is open beyond this machine, and its token and passwords travel without TLS",
        "add `tls: {cert, key}` or listen on 127.0.0.1, unless the network is trusted");
  }
}

std::filesystem::path readData(const Field& field, const std::filesystem::path& folder) {
  std::filesystem::path data = field.path().value_or(folder / defaultData);
  std::error_code unknown;
  std::filesystem::path nearest = data;
  while (nearest.has_relative_path() && !std::filesystem::exists(nearest, unknown))
    nearest = nearest.parent_path();
  if (std::filesystem::is_regular_file(nearest, unknown)) {
    field.error(fmt::format("the data folder cannot be made, since {} is a file", inQuotes(nearest.string())),
                "set `data` to a folder");
  }
  if (!field && folder.string().ends_with("/etc/topicbridge")) {
    field.warning(
        fmt::format("without `data`, the store is in {}, where the service may not write", data.string()),
        "add `data: /var/lib/topicbridge`");
  }
  return data;
}

void readLog(Section log, Config& config) {
  config.log.level = log["level"].choice({"debug", "info", "warning", "error"}).value_or(config.log.level);
  config.log.json = log["format"].choice({"text", "json"}) == "json";
  log.finish();
}

void readLinks(const Field& links, const ReadOptions& options, Config& config) {
  for (const Field& field : Section(links).all()) {
    if (config.links.size() == maxLinks) {
      field.error(fmt::format("there are more than {} links", maxLinks), "spread them over several gateways");
      return;
    }
    LinkConfig& link = config.links.emplace_back();
    link.digest = field.digestOf([&] { link = readLink(field, options); });
  }
}

void readMappings(const Field& mappings, MappingReader& reader, Config& config) {
  if (mappings.isNull()) return;
  for (const Field& field : mappings.items()) {
    std::optional<MappingConfig> mapping;
    const std::uint64_t digest = field.digestOf([&] { mapping = reader.read(field); });
    if (mapping) config.mappings.emplace_back(std::move(*mapping)).digest = digest;
  }
}

void readGroup(Section& top, const MappingReader& reader, const std::vector<LinkConfig>& links,
               GroupConfig& group) {
  const Field name = top["group"];
  const Field standby = top["standby"];
  group.name = name.name().value_or("");
  if (standby && !name)
    standby.error("`standby` needs a group to stand by in", "add `group: NAME`, the same on each member");
  const auto link = reader.readLinkName(standby);
  if (!link) return;
  group.standbyLink = links[*link].name;
  if (!links[*link].capabilities.elects) {
    standby.error(fmt::format("link {} speaks {}, which cannot elect the active member",
                              inQuotes(group.standbyLink), links[*link].capabilities.protocol),
                  "name a Kafka link, which does not have to be used by a mapping");
  }
}

std::optional<DeadLetterConfig> readDeadLetters(Section section, const MappingReader& reader,
                                                const std::vector<LinkConfig>& links) {
  const Field to = section.required("to", "LINK");
  const Field field = section.required("address", "dead-letters");
  section.finish();
  const auto link = reader.readLinkName(to);
  const auto address = field.text();
  if (!link || !address) return std::nullopt;
  const Capabilities& target = links[*link].capabilities;
  if (*link == links.size() - 1) {
    to.error("dead letters are kept on the bus by default", "name a link, or remove `dead_letters`");
  } else if (!target.properties) {
    to.error(fmt::format("{} has no properties for a dead letter's topic and reason", target.protocol),
             "name another link");
  } else if (const auto fault =
                 target.addresses ? target.fixedAddressFault(*address) : target.addressFault(*address);
             !fault.empty()) {
    field.error(fault, "correct `address`");
  }
  return DeadLetterConfig{*link, *address};
}

// Returns the `data` value of `text`, if the text is valid YAML and has one.
std::optional<std::filesystem::path> dataFolderIn(const std::string& text,
                                                  const std::filesystem::path& file) {
  Diagnostics ignored("");
  const auto root = parseYaml(text, ignored);
  if (!root || root->kind != YamlNode::Kind::map) return std::nullopt;
  Diagnostics diagnostics(file.string());
  ReadContext context{diagnostics, folderOf(file), processEnvironment};
  const Field data = Section(Field(context, "", "", root->at, root.get()))["data"];
  auto folder = data.path();
  if (data && !folder) {
    throw Problem(diagnostics.errors() > 0 ? diagnostics.sorted().front().cause : "`data` cannot be read",
                  "correct it, or name the folder with --data");
  }
  return folder;
}

}  // namespace

std::optional<Config> readConfig(const std::string& bytes, const std::filesystem::path& folder,
                                 const ReadOptions& options, Diagnostics& diagnostics) {
  const auto root = parseYaml(normalizeText(bytes), diagnostics);
  if (!root) return std::nullopt;
  if (root->kind == YamlNode::Kind::null) {
    diagnostics.error({}, "the config is empty",
                      "add `links` and `mappings`; docs/reference/configuration.md has an example");
    return std::nullopt;
  }
  ReadContext context{diagnostics, folder, options.environment, options.needsSecrets};
  Section top(Field(context, "", "", root->at, root.get()));

  Config config;
  config.gateway = top["gateway"].name().value_or(config.gateway);
  config.data = readData(top["data"], folder);
  config.maxStore = top["max_store"].size(mebibyte).value_or(config.maxStore);
  config.maxHops = static_cast<unsigned>(top["max_hops"].count(1, 1000).value_or(config.maxHops));
  const Field admin = top["admin"];
  config.adminDigest = admin.digestOf([&] { readAdmin(Section(admin), options.reviewTls, config); });
  readBus(top["bus"], options.reviewTls, config);
  readLog(Section(top["log"]), config);
  readLinks(top["links"], options, config);
  const std::vector<LinkConfig> links = withBus(config.links);
  MappingReader reader(links);
  readMappings(top["mappings"], reader, config);
  forEachIncluded(top["include"], context,
                  [&](const Field& mappings) { readMappings(mappings, reader, config); });
  readGroup(top, reader, links, config.group);
  if (const Field field = top["dead_letters"])
    config.deadLettersDigest =
        field.digestOf([&] { config.deadLetters = readDeadLetters(Section(field), reader, links); });
  top.finish();

  reviewPlan(config, diagnostics);
  if (diagnostics.errors() == 0 && options.needsSecrets) tryClients(config, options.kinds, diagnostics);
  if (diagnostics.errors() > 0) return std::nullopt;
  return config;
}

std::optional<Config> readConfigFile(const std::filesystem::path& file, const ReadOptions& options,
                                     Diagnostics& diagnostics, const std::filesystem::path& inPlaceOf) {
  std::string bytes;
  try {
    bytes = readFile(file, maxConfigBytes);
  } catch (const Problem& problem) {
    diagnostics.error({}, problem.what(), problem.fix());
    return std::nullopt;
  }
  return readConfig(bytes, folderOf(inPlaceOf.empty() ? file : inPlaceOf), options, diagnostics);
}

std::filesystem::path findDataFolder(const std::filesystem::path& file) {
  const std::string text = normalizeText(readFile(file, maxConfigBytes));
  if (auto folder = dataFolderIn(text, file)) return *folder;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.starts_with("data:")) continue;
    if (auto folder = dataFolderIn(std::string(line), file)) return *folder;
  }
  return folderOf(file) / defaultData;
}

}  // namespace topicbridge
