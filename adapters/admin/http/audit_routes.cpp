#include <fmt/format.h>

#include "adapters/admin/http/admin_json.h"
#include "adapters/admin/http/routes.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

constexpr size_t maxAuditPageBytes = mebibyte;

json::object auditEntryOf(const AuditTrail::Entry& entry) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(entry.detail, '\n')) lines.push_back(printable(line));
  return {{"time", isoTime(entry.at)},         {"user", printable(entry.actor.user)},
          {"from", entry.actor.from},          {"action", entry.action},
          {"target", printable(entry.target)}, {"detail", fmt::to_string(fmt::join(lines, "\n"))},
          {"refused", entry.refused}};
}

void listAuditEntries(Call& call) {
  const AuditTrail& trail = call.gateway.audit();
  AuditTrail::Cursor cursor = trail.newest();
  call.cursor(cursor);
  const std::int64_t since = call.moment("since", wallClockMs()).value_or(0);
  const size_t limit = call.number("limit", 1, Consumers::maxBatch).value_or(100);
  call.finishQuery();
  json::array entries;
  json::value next;
  for (size_t bytes = 0; next.is_null();) {
    const AuditTrail::Cursor before = cursor;
    const auto entry = trail.previous(cursor);
    if (!entry || entry->at < since) break;
    if (entries.size() == limit || bytes > maxAuditPageBytes) {
      next = cursorText(before);
    } else {
      entries.push_back(auditEntryOf(*entry));
      bytes += entry->detail.size();
    }
  }
  call.answer(json::serialize(json::object{{"entries", std::move(entries)}, {"next", std::move(next)}}));
}

}  // namespace

std::vector<ApiRoute> auditRoutes() { return {{"GET", "/api/audit", Role::operatorRole, listAuditEntries}}; }

}  // namespace topicbridge::http
