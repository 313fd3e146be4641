#include "adapters/amqp/sasl.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "adapters/amqp/data.h"
#include "adapters/amqp/options.h"
#include "mappings/text.h"

namespace topicbridge::amqp {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view greeting = "AMQP\3\1\0\0"sv;
constexpr size_t frameHeaderBytes = 8;
constexpr size_t maxFrameBytes = 65536;
enum Code : std::uint8_t { mechanisms = 0x40, init = 0x41, outcome = 0x44 };

// One symbol, or an array of them.
std::vector<std::string> symbolsAt(pn_data_t* data) {
  if (const auto one = textAt(data)) return {printable(*one)};
  std::vector<std::string> symbols;
  for (pn_data_enter(data); pn_data_next(data);) symbols.push_back(printable(textAt(data).value_or("")));
  return symbols;
}

}  // namespace

SaslClient::SaslClient(const LinkConfig& link, std::string hostname, std::string& out)
    : link_(link), hostname_(std::move(hostname)) {
  out += greeting;
}

bool SaslClient::advance(std::string_view& in, std::string& out) {
  while (!in.empty()) {
    const size_t wanted =
        greeted_ && pending_.size() >= frameHeaderBytes ? wordAt(pending_) : frameHeaderBytes;
    const size_t count = std::min(in.size(), wanted - pending_.size());
    pending_ += in.substr(0, count);
    in.remove_prefix(count);
    if (pending_.size() < frameHeaderBytes) break;
    if (!greeted_ && pending_ != greeting) {
      const bool plainAmqp = pending_ == "AMQP\0\1\0\0"sv;
      throw Problem(plainAmqp ? "the broker does not use SASL"
                              : "it does not answer in AMQP 1.0, but with " + inQuotes(pending_),
                    plainAmqp
                        ? "set `sasl: NONE`"
                        : "check the port, whether it needs amqps://, and that its AMQP 1.0 is turned on");
    }
    if (greeted_ && (wordAt(pending_) < frameHeaderBytes || wordAt(pending_) > maxFrameBytes))
      throw Problem("the broker sent a malformed SASL frame", "check the port");
    if (greeted_ && pending_.size() < wordAt(pending_)) continue;
    const std::string whole = std::exchange(pending_, {});
    if (std::exchange(greeted_, true) && readFrame(whole, out)) return true;
  }
  return false;
}

bool SaslClient::readFrame(std::string_view frame, std::string& out) {
  frame.remove_prefix(std::min<size_t>(frame.size(), 4 * static_cast<unsigned char>(frame[4])));
  if (frame.empty()) return false;
  const Described body(frame);
  Data data;
  pn_data_t* fields = data.open(body.value);
  pn_data_next(fields);
  if (body.code == outcome && pn_data_type(fields) == PN_UBYTE) {
    const std::uint8_t code = pn_data_get_ubyte(fields);
    if (code == 0) return true;
    throw Problem(code == 1 ? "the broker refused the login" : "the broker cannot check the login",
                  link_.username ? "check `username` and `password`"
                                 : "add `username` and `password`, or a client certificate");
  }
  if (body.code != mechanisms)
    throw Problem("the broker sent a SASL frame that was not expected", "check the port");

  const std::string mechanism = choose(symbolsAt(fields));
  fields = data.start(init, PN_LIST);
  pn_data_put_symbol(fields, bytesOf(mechanism));
  pn_data_put_binary(fields, bytesOf(mechanism == "PLAIN" ? '\0' + link_.username.value_or("") + '\0' +
                                                                link_.password.value_or("")
                                                          : ""));
  pn_data_put_string(fields, bytesOf(hostname_));
  std::string answer;
  data.appendTo(answer);
  putWord(out, static_cast<std::uint32_t>(frameHeaderBytes + answer.size()));
  out.append("\2\1\0\0"sv).append(answer);
  return false;
}

std::string SaslClient::choose(const std::vector<std::string>& offered) const {
  std::vector<std::string> usable{optionsOf(link_).mechanism};
  if (usable.front().empty())
    usable = {link_.tls && !link_.tls->cert.empty() ? "EXTERNAL" : "ANONYMOUS", "ANONYMOUS"};
  const auto chosen = std::ranges::find_first_of(usable, offered);
  if (chosen != usable.end()) return *chosen;
  throw Problem(fmt::format("the broker does not offer the login {}, but only {}", usable.front(),
                            fmt::join(offered, ", ")),
                link_.username ? "remove `username`, or let the broker take passwords"
                               : "add `username` and `password`");
}

}  // namespace topicbridge::amqp
