#include "adapters/amqp/client/sasl.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "adapters/amqp/client/options.h"
#include "adapters/amqp/codec/data.h"
#include "mappings/text/text.h"

namespace topicbridge::amqp {
namespace {

// Reads one symbol, or an array of them.
std::vector<std::string> symbolsAt(pn_data_t* data) {
  if (const auto one = textAt(data)) return {printable(*one)};
  std::vector<std::string> symbols;
  for (pn_data_enter(data); pn_data_next(data);) symbols.push_back(printable(textAt(data).value_or("")));
  return symbols;
}

}  // namespace

SaslClient::SaslClient(const LinkConfig& link, std::string hostname, std::string& out)
    : link_(link), hostname_(std::move(hostname)) {
  out += saslHeader;
}

bool SaslClient::advance(std::string_view& in, std::string& out) {
  for (bool sawHeader = frames_.sawHeader(); const auto piece = frames_.next(in); sawHeader = true) {
    if (sawHeader && readFrame(SaslFrame(*piece), out)) return true;
    if (sawHeader || piece == saslHeader) continue;
    if (piece == amqpHeader) throw Problem("the broker does not use SASL", "set `sasl: NONE`");
    throw Problem("the server does not answer in AMQP 1.0, but with " + inQuotes(*piece),
                  "check the port, whether it needs amqps://, and that the broker has AMQP 1.0 turned on");
  }
  return false;
}

bool SaslClient::readFrame(const SaslFrame& frame, std::string& out) {
  if (frame.fields.empty()) return false;
  Data data;
  pn_data_t* fields = data.open(frame.fields);
  pn_data_next(fields);
  if (frame.code == SaslFrame::outcome && pn_data_type(fields) == PN_UBYTE) {
    const std::uint8_t code = pn_data_get_ubyte(fields);
    if (code == 0) return true;
    throw Problem(code == 1 ? "the broker refused the login" : "the broker cannot check the login",
                  link_.username ? "check `username` and `password`"
                                 : "add `username` and `password`, or a client certificate");
  }
  if (frame.code != SaslFrame::mechanisms)
    throw Problem("the broker sent a SASL frame that was not expected", "check the port");

  const std::string mechanism = choose(symbolsAt(fields));
  fields = data.start(SaslFrame::init, PN_LIST);
  pn_data_put_symbol(fields, bytesOf(mechanism));
  pn_data_put_binary(fields, bytesOf(mechanism == "PLAIN" ? '\0' + link_.username.value_or("") + '\0' +
                                                                link_.password.value_or("")
                                                          : ""));
  pn_data_put_string(fields, bytesOf(hostname_));
  appendSaslFrame(data, out);
  return false;
}

std::string SaslClient::choose(const std::vector<std::string>& offered) const {
  std::vector<std::string> usable{optionsOf(link_).mechanism};
  if (usable.front().empty())
    usable = {link_.tls && !link_.tls->cert.empty() ? "EXTERNAL" : "ANONYMOUS", "ANONYMOUS"};
  const auto chosen = std::ranges::find_first_of(usable, offered);
  if (chosen != usable.end()) return *chosen;
  throw Problem(fmt::format("the broker does not offer the SASL mechanism {}, but only {}", usable.front(),
                            fmt::join(offered, ", ")),
                link_.username ? "remove `username`, or let the broker take passwords"
                               : "add `username` and `password`");
}

}  // namespace topicbridge::amqp
