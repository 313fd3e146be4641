#include "mappings/model/endpoint.h"

#include <arpa/inet.h>
#include <boost/url/authority_view.hpp>
#include <boost/url/pct_string_view.hpp>
#include <fmt/format.h>

#include <algorithm>

#include "mappings/text/problem.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge {
namespace {

std::string loginPartOf(std::string_view text) {
  const auto encoded = boost::urls::make_pct_string_view(text);
  if (!encoded) throw Problem("the URL's login has a stray %", "use the keys `username` and `password`");
  return encoded->decode();
}

}  // namespace

std::string Endpoint::hostAndPort() const {
  const std::string name = host.find(':') == std::string_view::npos ? host : "[" + host + "]";
  return port ? fmt::format("{}:{}", name, *port) : name;
}

bool Endpoint::isLoopback() const {
  if (in_addr address{}; inet_aton(host.c_str(), &address) != 0)
    return ntohl(address.s_addr) >> 24U == IN_LOOPBACKNET;
  if (in6_addr address{}; inet_pton(AF_INET6, host.c_str(), &address) == 1)
    return IN6_IS_ADDR_LOOPBACK(&address) ||
           (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
  return host == "localhost";
}

bool shareBroker(const std::vector<Endpoint>& left, const std::vector<Endpoint>& right) {
  const auto isSame = [](const Endpoint& one, const Endpoint& other) {
    const bool byName = one.host == "localhost" || other.host == "localhost";
    return !one.host.empty() && one.port == other.port &&
           (one.host == other.host || (byName && one.isLoopback() && other.isLoopback()));
  };
  return std::ranges::find_first_of(left, right, isSame) != left.end();
}

Endpoint parseHostAndPort(std::string_view text) {
  // Boost 1.81 refuses a name that begins like an IPv4 address, such as 10.0.0.1.example.com, so a letter is
  // put in front for the parse.
  const std::string_view letter = text.starts_with('[') ? "" : "x";
  const std::string padded = fmt::format("{}{}", letter, text);
  const auto authority = boost::urls::parse_authority(padded);
  if (!authority || authority->has_userinfo() || authority->encoded_host().size() == letter.size()) {
    throw Problem("the address is not a host and port", "write host:port, with an IPv6 address in brackets");
  }
  Endpoint endpoint;
  endpoint.host = lowerCase(authority->host_address().substr(letter.size()));
  if (!isPlainText(endpoint.host) || endpoint.host.find(' ') != std::string::npos)
    throw Problem("the host has a space or a control character", "correct the host");
  if (authority->has_port()) {
    const auto port = parseDigits(authority->port());
    if (!port || *port > UINT16_MAX)
      throw Problem("the port is not a number up to 65535", "correct the port");
    endpoint.port = static_cast<std::uint16_t>(*port);
  }
  return endpoint;
}

Url parseUrl(std::string_view text) {
  text = trimmed(text);
  const size_t schemeEnd = text.find("://");
  const std::string scheme = lowerCase(text.substr(0, schemeEnd));
  if (schemeEnd == std::string_view::npos ||
      scheme.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789+") != std::string_view::npos) {
    throw Problem("the URL does not start with a scheme",
                  "write it as in mqtt://host:1883 or kafka://host:9092");
  }
  text.remove_prefix(schemeEnd + 3);

  Url url;
  if (const size_t loginEnd = text.rfind('@'); loginEnd != std::string_view::npos) {
    const std::string_view login = text.substr(0, loginEnd);
    const size_t colon = login.find(':');
    url.username = loginPartOf(login.substr(0, colon));
    if (colon != std::string_view::npos) url.password = loginPartOf(login.substr(colon + 1));
    text.remove_prefix(loginEnd + 1);
  }
  if (text.find("://") != std::string_view::npos) {
    throw Problem("the URL has its scheme twice", "write scheme://host1,host2, or a list of URLs");
  }
  const std::string_view hosts = text.substr(0, text.find('/'));
  for (const std::string_view host : split(hosts, ',')) {
    Endpoint endpoint = parseHostAndPort(trimmed(host));
    if (endpoint.port == 0) throw Problem("the port is 0", "give the broker's port");
    endpoint.scheme = scheme;
    endpoint.path = text.substr(hosts.size());
    url.endpoints.push_back(std::move(endpoint));
    if (url.endpoints.size() > maxEndpoints) {
      throw Problem(fmt::format("the URL has more than {} hosts", maxEndpoints), "list fewer");
    }
  }
  return url;
}

}  // namespace topicbridge
