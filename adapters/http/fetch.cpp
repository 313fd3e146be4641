#include "adapters/http/fetch.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <fmt/format.h>

#include "mappings/problem.h"
#include "mappings/units.h"

namespace topicbridge::http {

namespace asio = boost::asio;
namespace wire = boost::beast::http;

Response fetch(const Endpoint& endpoint, const Request& request) {
  asio::io_context context;
  boost::beast::tcp_stream stream(context);
  stream.expires_after(std::chrono::seconds(30));
  boost::system::error_code failure;
  const auto keepError = [&](const boost::system::error_code& error, auto... /*size*/) { failure = error; };
  const auto finishStep = [&] {
    context.restart();
    context.run();
    if (!failure) return;
    throw Problem(
        fmt::format("the gateway at {} does not answer: {}", endpoint.hostAndPort(), failure.message()),
        "look at its log; it may be starting or stopping");
  };

  stream.async_connect({asio::ip::make_address(endpoint.host), endpoint.port.value_or(0)}, keepError);
  finishStep();

  wire::request<wire::empty_body> question(wire::string_to_verb(request.method), request.target, 11);
  question.set(wire::field::host, endpoint.hostAndPort());
  if (!request.authorization.empty()) question.set(wire::field::authorization, request.authorization);
  wire::async_write(stream, question, keepError);
  finishStep();

  boost::beast::flat_buffer buffer;
  buffer.reserve(64 * kibibyte);
  wire::response_parser<wire::string_body> answer;
  answer.body_limit(1024 * mebibyte);
  wire::async_read(stream, buffer, answer, keepError);
  finishStep();
  return {answer.get().result_int(), std::move(answer.get().body()),
          std::string(answer.get()[wire::field::content_type])};
}

}  // namespace topicbridge::http
