#include "adapters/admin/http/browser_guard.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>
#include <unistd.h>

#include <array>

#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

// Returns the host in lower case, without its port, brackets or final dot.
std::string hostOf(std::string_view authority) {
  const bool bracketed = authority.starts_with('[');
  if (bracketed) authority.remove_prefix(1);
  std::string_view host = takeUntil(authority, bracketed ? ']' : ':');
  if (host.ends_with('.')) host.remove_suffix(1);
  return lowerCase(host);
}

std::string_view authorityOf(std::string_view origin) {
  constexpr std::string_view separator = "://";
  const size_t at = origin.find(separator);
  return at == std::string_view::npos ? "" : origin.substr(at + separator.size());
}

bool isAddress(const std::string& host) {
  in6_addr address{};
  const std::string withoutZone = host.substr(0, host.find('%'));
  return inet_pton(AF_INET, host.c_str(), &address) == 1 ||
         inet_pton(AF_INET6, withoutZone.c_str(), &address) == 1;
}

std::string machineName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? lowerCase(name.data()) : "";
}

}  // namespace

BrowserGuard::BrowserGuard(const Config& config, const std::string& certificate) {
  const std::string machine = machineName();
  names_ = {"localhost", hostOf(config.adminListen.hostAndPort()), machine,
            machine.substr(0, machine.find('.'))};
  for (const std::string& host : config.adminHosts) names_.insert(hostOf(host));
  if (certificate.empty()) return;
  const std::unique_ptr<BIO, int (*)(BIO*)> pem(
      BIO_new_mem_buf(certificate.data(), static_cast<int>(certificate.size())), &BIO_free);
  certificate_.reset(PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr), &X509_free);
}

bool BrowserGuard::isOurs(const std::string& host) const {
  // OpenSSL takes a leading dot to mean any name in that domain.
  if (host.empty() || host.starts_with('.')) return false;
  return names_.contains(host) || isAddress(host) ||
         (certificate_ && X509_check_host(certificate_.get(), host.data(), host.size(), 0, nullptr) == 1);
}

std::optional<Problem> BrowserGuard::crossSite(const http::Provenance& request, bool isForPage) const {
  const bool sameOrigin = request.fetchSite == "same-origin";
  const bool followsLink = isForPage && request.fetchDestination == "document";
  if (!request.fetchSite.empty() && request.fetchSite != "none" && !sameOrigin && !followsLink)
    return Problem("a page of another site made this request",
                   "use the console at the gateway's own address");
  if (request.origin.empty()) return std::nullopt;
  const std::string_view authority = authorityOf(request.origin);
  if (!authority.empty() && lowerCase(authority) == lowerCase(request.host)) return std::nullopt;
  // A proxy may have rewritten Host.
  if (sameOrigin && isOurs(hostOf(authority))) return std::nullopt;
  return Problem(
      fmt::format("a page of {} made this request", inQuotes(request.origin)),
      "use the console at the gateway's own address; behind a proxy, pass the Host header on and add "
      "that name to `admin.hosts`");
}

std::optional<Problem> BrowserGuard::foreignHost(const http::Provenance& request) const {
  if (request.host.empty()) return std::nullopt;
  const std::string host = hostOf(request.host);
  if (isOurs(host)) return std::nullopt;
  return Problem(fmt::format("the admin port does not accept the host name {}", inQuotes(host)),
                 "add that name to `admin.hosts` in the config and reload, or use the IP address");
}

bool isFromBrowser(const http::Provenance& request) {
  return !request.origin.empty() || !request.fetchSite.empty();
}

}  // namespace topicbridge::http
