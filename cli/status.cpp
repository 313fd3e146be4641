#include <boost/json.hpp>
#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/remote.h"
#include "cli/table.h"
#include "mappings/units.h"

namespace topicbridge::cli {
namespace {

namespace json = boost::json;

std::string cell(const json::value& value) {
  return value.is_string() ? std::string(value.as_string()) : json::serialize(value);
}

std::string linksText(const json::array& links) {
  Table table({"LINK", "STATE", "DETAIL"});
  for (const json::value& link : links) {
    std::vector<std::string> details;
    if (link.at("error") != "") details.push_back(cell(link.at("error")));
    for (const json::value& notice : link.at("notices").as_array()) {
      if (notice != link.at("error")) details.push_back(cell(notice));
    }
    table.add({cell(link.at("name")), cell(link.at("state")), details.empty() ? "" : details.front()});
    for (size_t at = 1; at < details.size(); ++at) table.add({"", "", details[at]});
  }
  return links.empty() ? "" : table.text() + "\n";
}

std::string routesText(const json::array& routes) {
  Table table({"MAPPING", "FROM", "TO", "DEPTH", "SIZE", "DETAIL"});
  for (const json::value& route : routes) {
    table.add({cell(route.at("mapping")), cell(route.at("from")), cell(route.at("to")),
               cell(route.at("depth")), formatSize(route.at("bytes").to_number<std::uint64_t>()),
               cell(route.at("note"))});
  }
  return routes.empty() ? "" : table.text() + "\n";
}

std::string queuesText(const json::array& queues) {
  Table table({"QUEUE", "DEPTH"});
  for (const json::value& queue : queues) table.add({cell(queue.at("name")), cell(queue.at("depth"))});
  return table.text();
}

std::string countersText(const json::object& counters) {
  Table table({"SINCE START", "MESSAGES"});
  for (const auto& [name, value] : counters) {
    if (!value.is_object()) table.add({std::string(name), cell(value)});
  }
  for (const auto& [reason, value] : counters.at("dropped").as_object()) {
    if (value != 0) table.add({"dropped: " + std::string(reason), cell(value)});
  }
  return table.text();
}

}  // namespace

int status(const Arguments& arguments) {
  const std::string body = Remote(arguments).call({"GET", "/api/status"});
  if (arguments.json) {
    emit(body + "\n");
    return succeeded;
  }
  const json::value answer = json::parse(body);
  emit(fmt::format("Gateway {} is {}. Its store holds {}.\n\n{}{}{}\n{}", cell(answer.at("gateway")),
                   answer.at("ready").as_bool() ? "ready" : "not ready",
                   formatSize(answer.at("store_bytes").to_number<std::uint64_t>()),
                   linksText(answer.at("links").as_array()), routesText(answer.at("routes").as_array()),
                   queuesText(answer.at("queues").as_array()),
                   countersText(answer.at("counters").as_object())));
  return succeeded;
}

}  // namespace topicbridge::cli
