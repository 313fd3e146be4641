#include "adapters/admin/http/client.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>

#include "mappings/text/problem.h"
#include "mappings/text/units.h"

namespace topicbridge::http {

namespace wire = boost::beast::http;
using namespace std::chrono_literals;

size_t Client::await(Clock::duration wait, const std::function<void(Transport::Moved)>& start) {
  std::optional<std::string> failure;
  size_t moved = 0;
  start([&](const std::string& cause, size_t bytes) {
    failure = cause;
    moved = bytes;
  });
  const Clock::time_point deadline = std::min(Clock::now() + wait + 1min, giveUpAt_);
  while (!failure && Clock::now() < deadline) loop_.runOne(deadline - Clock::now());
  if (failure == "") return moved;
  transport_.reset();
  throw Problem(fmt::format("the gateway at {} does not answer: {}", endpoint_.hostAndPort(),
                            failure.value_or("timed out")),
                "see the gateway's log; it may be starting or stopping");
}

Response Client::call(const Request& request, Clock::duration wait) {
  // Reconnects well before the gateway would close an idle connection, to avoid racing with the close.
  if (!transport_ || Clock::now() > staleAt_) {
    transport_ = makeSocketTransport(loop_, endpoint_, tls_);
    await({}, [&](const Transport::Moved& done) {
      transport_->open([done](const std::string& cause) { done(cause, 0); });
    });
  }
  std::string head = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nContent-Length: {}\r\n", request.method,
                                 request.target, endpoint_.hostAndPort(), request.body.size());
  if (!request.authorization.empty()) head += "Authorization: " + request.authorization + "\r\n";
  head += "\r\n";
  for (std::string_view rest : {std::string_view(head), std::string_view(request.body)}) {
    while (!rest.empty())
      rest.remove_prefix(await({}, [&](const auto& done) { transport_->writeSome(rest, done); }));
  }

  wire::response_parser<wire::string_body> answer;
  answer.body_limit(1024 * mebibyte);
  answer.eager(true);
  std::vector<char> buffer(64 * kibibyte);
  for (std::string unparsed; !answer.is_done();) {
    unparsed.append(buffer.data(),
                    await(wait, [&](const auto& done) { transport_->readSome(buffer, done); }));
    boost::system::error_code error;
    unparsed.erase(0, answer.put(boost::asio::buffer(unparsed), error));
    if (!error || error == wire::error::need_more) continue;
    transport_.reset();
    throw Problem(fmt::format("{} does not answer in HTTP: {}", endpoint_.hostAndPort(), error.message()),
                  "check the address, and whether it needs https");
  }
  staleAt_ = Clock::now() + 10s;
  if (!answer.keep_alive()) transport_.reset();
  return {answer.get().result_int(), std::move(answer.get().body()),
          std::string(answer.get()[wire::field::content_type])};
}

}  // namespace topicbridge::http
