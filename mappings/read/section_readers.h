#pragma once

#include <map>

#include "mappings/read/config_reader.h"

// The readers of the config's sections, which readConfig() calls.
namespace topicbridge {

void readBus(const Field& field, TlsReview reviewTls, Config& config);

// Reads one entry of `links`. If its kind cannot be told, the link has no endpoints.
LinkConfig readLink(const Field& field, const ReadOptions& options);

// Reports each link whose client library would refuse to start in the role that the mappings give it.
void tryClients(const Config& config, const std::vector<LinkKind>& kinds, Diagnostics& diagnostics);

// Visits the list of mappings in each file that `include` names, in the order given. The files that match one
// wildcard are visited by name.
void forEachIncluded(const Field& include, ReadContext& context,
                     const std::function<void(const Field&)>& visit);

// Reads a mapping's `selector` and `types`, and warns of what could never match a message from `sources`.
void readSelection(Section& section, const std::vector<const LinkConfig*>& sources, MappingConfig& mapping);

// Reads the keys that shape a mapping's copies, `to_address` among them. Call it once the mapping has its
// patterns, its direction and its forms. A link that is null has been reported already.
void readShaping(Section& section, const LinkConfig* source, const LinkConfig* target, bool hasPatterns,
                 MappingConfig& mapping);
// Reports what is wrong with a fixed address. Returns whether the link has such addresses at all.
bool checkAddress(const Field& field, const std::string& address, const LinkConfig& link);

// Reads the entries of `mappings`, in order.
class MappingReader {
 public:
  // `links` includes the bus.
  explicit MappingReader(const std::vector<LinkConfig>& links) : links_(links) {}

  // Gives nothing if the entry is too broken to say where messages would go.
  std::optional<MappingConfig> read(const Field& field);
  [[nodiscard]] std::optional<size_t> readLinkName(const Field& field) const;

 private:
  const std::vector<LinkConfig>& links_;
  std::map<std::string, Position> placeOfName_;
};

}  // namespace topicbridge
