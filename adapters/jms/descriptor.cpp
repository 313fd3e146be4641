#include "adapters/jms/descriptor.h"

#include <fmt/format.h>

#include <array>

#include "mappings/text/text.h"

namespace topicbridge::jms {
namespace {

constexpr auto identityContext = DescriptorContext::identity;
constexpr auto allContext = DescriptorContext::all;

constexpr auto descriptorFields = std::to_array<DescriptorField>({
    {"Report"},
    {"MsgType"},
    {"Expiry"},
    {"Feedback"},
    {.name = "Encoding", .describesBody = true},
    {.name = "CodedCharSetId", .describesBody = true},
    {.name = "Format", .type = ValueType::string, .maxBytes = 8, .describesBody = true},
    {"Priority"},
    {"Persistence"},
    {"MsgId", ValueType::bytes, 24},
    {"CorrelId", ValueType::bytes, 24},
    {"ReplyToQ", ValueType::string, 48},
    {"ReplyToQMgr", ValueType::string, 48},
    {"UserIdentifier", ValueType::string, 12, identityContext},
    {"AccountingToken", ValueType::bytes, 32, identityContext},
    {"ApplIdentityData", ValueType::string, 32, identityContext},
    {"PutApplType", ValueType::int32, 0, allContext},
    {"PutApplName", ValueType::string, 28, allContext},
    {"PutDate", ValueType::string, 8, allContext},
    {"PutTime", ValueType::string, 8, allContext},
    {"ApplOriginData", ValueType::string, 4, allContext},
    {"GroupId", ValueType::bytes, 24},
    {"MsgSeqNumber"},
    {"Offset"},
    {"MsgFlags"},
    {"OriginalLength"},
});

}  // namespace

const DescriptorField* descriptorFieldNamed(std::string_view name) {
  const auto* const found = std::ranges::find(descriptorFields, name, &DescriptorField::name);
  return found == descriptorFields.end() ? nullptr : found;
}

std::vector<std::string> descriptorFieldNames() {
  std::vector<std::string> names;
  names.reserve(descriptorFields.size());
  for (const DescriptorField& field : descriptorFields) names.emplace_back(field.name);
  return names;
}

std::string descriptorFault(const DescriptorField& field, std::string_view value) {
  if (field.type == ValueType::int32) {
    return readValue(field.type, value)
               ? ""
               : fmt::format("the MQMD field {} takes a whole number, not {}", field.name, inQuotes(value));
  }
  if (value.size() > field.maxBytes)
    return fmt::format("the MQMD field {} holds up to {} bytes, and {} is longer", field.name, field.maxBytes,
                       inQuotes(value));
  return field.type == ValueType::string && !isUtf8(value)
             ? fmt::format("the MQMD field {} takes text, not {}", field.name, inQuotes(value))
             : "";
}

}  // namespace topicbridge::jms
