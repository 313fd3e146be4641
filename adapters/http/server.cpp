#include "adapters/http/server.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <fmt/format.h>

#include <list>

#include "mappings/problem.h"

namespace topicbridge::http {
namespace {

namespace asio = boost::asio;
namespace wire = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t maxConnections = 128;
constexpr std::uint32_t maxHeaderBytes = 8192;
constexpr std::uint64_t maxBodyBytes = 65536;
constexpr std::chrono::seconds idleLimit{30};

class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(tcp::socket socket, const Server::Handler& handler)
      : stream_(std::move(socket)), handler_(handler) {}

  void read() {
    auto& parser = parser_.emplace();
    parser.header_limit(maxHeaderBytes);
    parser.body_limit(maxBodyBytes);
    stream_.expires_after(idleLimit);
    wire::async_read(stream_, buffer_, parser,
                     [self = shared_from_this(), &parser](const error_code& error, size_t) {
                       self->handle(error, parser.get());
                     });
  }

  void drop() { stream_.close(); }

 private:
  void handle(const error_code& error, const wire::request<wire::string_body>& request) {
    if (error == wire::error::header_limit) {
      write({431, fmt::format("the headers are over {} bytes\n", maxHeaderBytes), "text/plain"}, false,
            false);
    } else if (error == wire::error::body_limit) {
      write({413, fmt::format("the body is over {} bytes\n", maxBodyBytes), "text/plain"}, false, false);
    } else if (!error) {
      const bool head = request.method() == wire::verb::head;
      handler_({head ? "GET" : std::string(request.method_string()), std::string(request.target()),
                std::string(request[wire::field::authorization])},
               [self = shared_from_this(), keepAlive = request.keep_alive(), head](Response response) {
                 self->write(std::move(response), keepAlive, head);
               });
    }
  }

  void write(Response response, bool keepAlive, bool head) {
    response_ = {};
    response_.result(response.status);
    response_.set(wire::field::content_type, response.contentType);
    response_.set(wire::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    if (response.status == 401) response_.set(wire::field::www_authenticate, "Bearer");
    response_.keep_alive(keepAlive);
    response_.content_length(response.body.size());
    if (!head) response_.body() = std::move(response.body);
    stream_.expires_after(idleLimit);
    wire::async_write(stream_, response_,
                      [self = shared_from_this(), keepAlive](const error_code& error, size_t) {
                        if (!error && keepAlive) self->read();
                      });
  }

  boost::beast::tcp_stream stream_;
  const Server::Handler& handler_;
  boost::beast::flat_buffer buffer_;
  std::optional<wire::request_parser<wire::string_body>> parser_;
  wire::response<wire::string_body> response_;
};

}  // namespace

class Server::Listener {
 public:
  Listener(Loop& loop, const Endpoint& endpoint, Handler handler)
      : acceptor_(loop.context(), tcp::resolver(loop.context())
                                      .resolve(endpoint.host, std::to_string(endpoint.port.value_or(0)))
                                      .begin()
                                      ->endpoint()),
        handler_(std::move(handler)),
        pause_(loop) {
    accept();
  }

  [[nodiscard]] tcp::endpoint endpoint() const { return acceptor_.local_endpoint(); }

 private:
  void accept() {
    acceptor_.async_accept([this](const error_code& error, tcp::socket socket) {
      if (error == asio::error::operation_aborted) return;
      if (error) {
        pause_.start(std::chrono::milliseconds(100), [this] { accept(); });
        return;
      }
      // The oldest makes way, so that idle connections cannot lock out a health check.
      std::erase_if(sessions_, [](const auto& session) { return session.expired(); });
      if (sessions_.size() == maxConnections) {
        sessions_.front().lock()->drop();
        sessions_.pop_front();
      }
      const auto session = std::make_shared<Session>(std::move(socket), handler_);
      sessions_.push_back(session);
      session->read();
      accept();
    });
  }

  tcp::acceptor acceptor_;
  Handler handler_;
  Timer pause_;
  std::list<std::weak_ptr<Session>> sessions_;
};

Server::Server(Loop& loop, const Endpoint& endpoint, Handler handler) {
  try {
    listener_ = std::make_unique<Listener>(loop, endpoint, std::move(handler));
  } catch (const boost::system::system_error& error) {
    throw Problem(fmt::format("cannot listen on {}: {}", endpoint.hostAndPort(), error.code().message()),
                  "set `admin: {listen: ...}` to a free port of this machine; port 0 picks one");
  }
}

Server::~Server() = default;

Endpoint Server::address() const {
  const tcp::endpoint local = listener_->endpoint();
  const char* const loopback = local.address().is_v6() ? "::1" : "127.0.0.1";
  return {"http", local.address().is_unspecified() ? loopback : local.address().to_string(), local.port(),
          ""};
}

}  // namespace topicbridge::http
