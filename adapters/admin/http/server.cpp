#include "adapters/admin/http/server.h"

#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <fmt/format.h>

#include <utility>

#include "adapters/net/descriptors.h"
#include "mappings/text/text.h"
#include "mappings/text/units.h"

namespace topicbridge::http {
namespace {

namespace wire = boost::beast::http;
using namespace std::chrono_literals;

// A topic of the greatest length must fit in the URL.
constexpr std::uint32_t maxRequestLineBytes = 40 * kibibyte;
constexpr std::uint32_t maxHeaderBytes = 8 * kibibyte;
// The limit on all the bodies that are being read, processed or written.
constexpr std::uint64_t maxBufferedBytes = 512 * mebibyte;
constexpr auto idleLimit = 30s;
// Closing on a client that is still sending would reset the connection, and lose the answer.
constexpr auto lingerLimit = 2s;

Response plain(unsigned status, const std::string& text) { return {status, text + "\n", "text/plain"}; }

Response busy() {
  return plain(503, fmt::format("the gateway is already buffering {} of requests and responses; try again",
                                formatSize(maxBufferedBytes)));
}

}  // namespace

class Server::Session : public Exchange, public std::enable_shared_from_this<Session> {
 public:
  Session(Server& server, std::unique_ptr<Transport> transport, std::string peer, bool spare)
      : server_(server),
        transport_(std::move(transport)),
        peer_(std::move(peer)),
        spare_(spare),
        timer_(server.loop_) {}

  void start() {
    place_ = server_.sessions_.insert(server_.sessions_.end(), shared_from_this());
    closeAfter(idleLimit);
    transport_->open([this](const std::string& failure) { failure.empty() ? awaitRequest() : close(); });
  }

  void close() {
    if (!transport_) return;
    const auto self = shared_from_this();
    transport_.reset();
    timer_.cancel();
    hold(0);
    server_.sessions_.erase(place_);
    bodyRead_ = nullptr;
    if (abandoned_) std::exchange(abandoned_, nullptr)();
    for (const Tie& tie : std::exchange(ties_, {})) {
      if (tie.lasts()) tie.release();
    }
  }

  // Whether closing the connection would cost its client no work.
  bool isIdle() { return (state_ == State::head || state_ == State::lingering) && !isTied(); }
  [[nodiscard]] bool isSpare() const { return spare_; }

  [[nodiscard]] const Request& request() const override { return request_; }
  [[nodiscard]] const std::string& peer() const override { return peer_; }

  void readBody(std::uint64_t limit, std::function<void(std::string)> done) override {
    if (!transport_) return;
    bodyLimit_ = limit;
    bodyRead_ = std::move(done);
    state_ = State::body;
    if (parser_.content_length().value_or(0) > limit) {
      refuseBody();
    } else if (!parser_.is_done() && lowerCase(parser_.get()[wire::field::expect]) == "100-continue") {
      state_ = State::working;
      write(std::make_shared<std::string>("HTTP/1.1 100 Continue\r\n\r\n"), 0, [this] {
        state_ = State::body;
        parse();
      });
    } else {
      parse();
    }
  }

  void respond(Response response) override {
    if (!transport_) return;
    abandoned_ = nullptr;
    state_ = State::working;
    const bool keepAlive = parser_.is_done() && parser_.keep_alive() && !spare_;
    auto bytes = std::make_shared<std::string>(fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nCache-Control: no-store\r\n"
        "X-Content-Type-Options: nosniff\r\nCross-Origin-Resource-Policy: same-origin\r\n"
        "Content-Security-Policy: default-src 'none'; frame-ancestors 'none'{}{}\r\n"
        "Connection: {}\r\n{}\r\n",
        response.status, std::string_view(wire::obsolete_reason(wire::int_to_status(response.status))),
        response.contentType, response.body.size(), response.contentPolicy.empty() ? "" : "; ",
        response.contentPolicy, keepAlive ? "keep-alive" : "close",
        response.status == 401 ? "WWW-Authenticate: Bearer\r\n" : ""));
    if (parser_.get().method() != wire::verb::head) *bytes += response.body;
    hold(bytes->size());
    write(bytes, 0, [this, keepAlive] {
      hold(0);
      if (keepAlive) {
        awaitRequest();
        return;
      }
      state_ = State::lingering;
      closeAfter(parser_.is_done() ? 0s : lingerLimit);
      read();
    });
  }

  void onAbandoned(Task abandoned) override {
    abandoned_ = std::move(abandoned);
    if (transport_ && ended_) close();
    if (abandoned_ && !transport_) std::exchange(abandoned_, nullptr)();
  }

  void tie(std::function<bool()> lasts, Task release) override {
    isTied();
    if (transport_) {
      ties_.push_back({std::move(lasts), std::move(release)});
    } else {
      release();
    }
  }

 private:
  enum class State : std::uint8_t { head, body, working, lingering };
  using Parser = wire::request_parser<wire::string_body>;
  struct Tie {
    std::function<bool()> lasts;
    Task release;
  };

  bool isTied() {
    std::erase_if(ties_, [](const Tie& tie) { return !tie.lasts(); });
    return !ties_.empty();
  }

  void closeAfter(Clock::duration delay) {
    timer_.start(delay, [this] { state_ == State::head&& isTied() ? closeAfter(idleLimit) : close(); });
  }

  void hold(std::uint64_t bytes) { server_.bufferedBytes_ += bytes - std::exchange(held_, bytes); }

  void awaitRequest() {
    std::destroy_at(&parser_);
    std::construct_at(&parser_);
    parser_.header_limit(maxRequestLineBytes + maxHeaderBytes);
    parser_.body_limit(UINT64_MAX);
    headBytes_ = 0;
    state_ = State::head;
    server_.sessions_.splice(server_.sessions_.end(), server_.sessions_, place_);
    closeAfter(idleLimit);
    parse();
  }

  // A read is under way even while a request is worked on, since only that shows that the client has gone.
  void read() {
    if (!transport_ || reading_) return;
    if (ended_) {
      if (state_ != State::working || abandoned_) close();
      return;
    }
    if (state_ == State::lingering) unparsed_.clear();
    if (state_ == State::working && unparsed_.size() > maxHeaderBytes) return;
    const size_t size = state_ == State::body || state_ == State::lingering ? 256 * kibibyte : 4 * kibibyte;
    if (buffer_->size() != size) buffer_ = std::make_shared<std::vector<char>>(size);
    reading_ = true;
    transport_->readSome(*buffer_, [this, buffer = buffer_](const std::string& failure, size_t bytes) {
      reading_ = false;
      ended_ = !failure.empty();
      unparsed_.append(buffer->data(), bytes);
      parse();
    });
  }

  void parse() {
    const auto self = shared_from_this();
    boost::system::error_code error;
    size_t parsed = 0;
    const auto wantsMore = [&] {
      return state_ == State::head ? !parser_.is_header_done() : state_ == State::body && !parser_.is_done();
    };
    while (!error && parsed < unparsed_.size() && wantsMore())
      parsed += parser_.put(boost::asio::buffer(unparsed_) + parsed, error);
    unparsed_.erase(0, parsed);
    if (state_ == State::head) headBytes_ += parsed;

    if (error == wire::error::header_limit ||
        (error && unparsed_.size() > maxRequestLineBytes + maxHeaderBytes)) {
      refuseHeaders();
    } else if (error && error != wire::error::need_more) {
      respond(plain(400, "the request is not HTTP: " + error.message()));
    } else if (state_ == State::head && parser_.is_header_done()) {
      dispatch();
    } else if (state_ == State::body) {
      takeBody();
    }
    read();
  }

  void dispatch() {
    const auto& head = parser_.get();
    if (head.target().size() > maxRequestLineBytes || headBytes_ - head.target().size() > maxHeaderBytes) {
      refuseHeaders();
      return;
    }
    request_ = {head.method() == wire::verb::head ? "GET" : std::string(head.method_string()),
                std::string(head.target()), std::string(head[wire::field::authorization])};
    request_.provenance = {std::string(head[wire::field::host]), std::string(head[wire::field::origin]),
                           std::string(head["Sec-Fetch-Site"]), std::string(head["Sec-Fetch-Dest"])};
    state_ = State::working;
    timer_.cancel();
    if (server_.bufferedBytes_ > maxBufferedBytes && request_.target.starts_with("/api/")) {
      respond(busy());
    } else if (spare_ && !request_.target.starts_with("/healthz") &&
               !request_.target.starts_with("/readyz")) {
      respond(plain(503, fmt::format("all {} connections of the admin port are busy; close some, or raise "
                                     "the limit on open files if it allows fewer than {} connections",
                                     server_.maxConnections_(), DescriptorShares::mostForAdmin)));
    } else {
      server_.handler_(shared_from_this());
    }
  }

  void takeBody() {
    std::string& body = parser_.get().body();
    hold(body.size());
    if (body.size() > bodyLimit_) {
      refuseBody();
    } else if (parser_.is_done()) {
      state_ = State::working;
      timer_.cancel();
      std::exchange(bodyRead_, nullptr)(std::exchange(body, {}));
    } else if (server_.bufferedBytes_ > maxBufferedBytes) {
      respond(busy());
    } else {
      closeAfter(idleLimit);
    }
  }

  void refuseBody() { respond(plain(413, fmt::format("the body is over {} bytes", bodyLimit_))); }
  void refuseHeaders() {
    respond(plain(431, fmt::format("the URL is over {} bytes, or the headers over {}", maxRequestLineBytes,
                                   maxHeaderBytes)));
  }

  void write(const std::shared_ptr<std::string>& bytes, size_t from, const Task& written) {
    closeAfter(idleLimit);
    transport_->writeSome(std::string_view(*bytes).substr(from),
                          [this, bytes, from, written](const std::string& failure, size_t count) {
                            if (!failure.empty()) {
                              close();
                            } else if (from + count < bytes->size()) {
                              write(bytes, from + count, written);
                            } else {
                              written();
                            }
                          });
  }

  Server& server_;
  std::unique_ptr<Transport> transport_;  // Null once closed.
  std::string peer_;
  bool spare_;
  std::list<std::shared_ptr<Session>>::iterator place_;
  Timer timer_;
  State state_ = State::head;
  bool reading_ = false;
  bool ended_ = false;  // The client sends no more, but may still be listening.
  std::shared_ptr<std::vector<char>> buffer_ = std::make_shared<std::vector<char>>();
  std::string unparsed_;
  std::vector<Tie> ties_;
  std::uint64_t held_ = 0;

  // The state of the current request.
  Parser parser_;
  size_t headBytes_ = 0;
  Request request_;
  std::uint64_t bodyLimit_ = 0;
  std::function<void(std::string)> bodyRead_;
  Task abandoned_;
};

Server::Server(Loop& loop, const Endpoint& endpoint, const std::optional<TlsConfig>& tls,
               std::function<size_t()> maxConnections, Handler handler)
    : loop_(loop),
      maxConnections_(std::move(maxConnections)),
      handler_(std::move(handler)),
      listener_(loop, endpoint, tls, [this](std::unique_ptr<Transport> transport, const std::string& peer) {
        accept(std::move(transport), peer);
      }) {}

void Server::accept(std::unique_ptr<Transport> transport, const std::string& peer) {
  const size_t most = maxConnections_();
  const auto closeIdle = [&](bool spare) {
    const auto idle = std::ranges::find_if(
        sessions_, [&](const auto& session) { return session->isSpare() == spare && session->isIdle(); });
    if (idle == sessions_.end()) return false;
    (*idle)->close();
    return true;
  };
  // An idle connection is closed to make room, so that idle ones cannot lock out a health check. If all are
  // busy, a spare connection serves the check.
  const bool spare = sessions_.size() >= most && !closeIdle(false);
  if (spare && sessions_.size() >= most + spareConnections && !closeIdle(true)) return;
  std::make_shared<Session>(*this, std::move(transport), peer, spare)->start();
}

}  // namespace topicbridge::http
