#include "cli/remote.h"

#include <boost/json.hpp>
#include <fmt/format.h>

#include "adapters/http/admin.h"
#include "adapters/http/fetch.h"
#include "mappings/config_reader.h"
#include "mappings/problem.h"
#include "mappings/text.h"
#include "mappings/text_file.h"

namespace topicbridge::cli {

Remote::Remote(const Arguments& arguments) {
  const std::filesystem::path folder =
      arguments.data.empty() ? findDataFolder(arguments.config) : std::filesystem::path(arguments.data);
  // An address left by a gateway that has gone may be another program's by now, which must not get the token.
  if (!DataFolder::inUse(folder) || !std::filesystem::exists(folder / http::addressFile)) {
    throw Problem(fmt::format("the gateway of the data folder {} is not running", folder.string()),
                  "start it with `topicbridge run`, or name another folder with --data");
  }
  address_ = parseHostAndPort(trimmed(readFile(folder / http::addressFile, kibibyte)));
  token_ = trimmed(readFile(folder / http::tokenFile, kibibyte));
}

std::string Remote::call(const std::string& method, const std::string& target) const {
  http::Response response = http::fetch(address_, {method, target, "Bearer " + token_});
  if (response.status == 200) return std::move(response.body);
  boost::system::error_code notJson;
  const boost::json::value answer = boost::json::parse(response.body, notJson);
  const auto* error = answer.is_object() ? answer.as_object().if_contains("error") : nullptr;
  throw std::runtime_error(error != nullptr && error->is_string()
                               ? std::string(error->as_string())
                               : fmt::format("the gateway answered with HTTP status {}", response.status));
}

}  // namespace topicbridge::cli
