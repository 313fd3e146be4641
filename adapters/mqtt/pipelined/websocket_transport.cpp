#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/websocket.hpp>

#include "adapters/mqtt/pipelined/channel.h"
#include "mappings/text/units.h"

namespace topicbridge::mqtt {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using boost::system::error_code;

constexpr size_t pieceBytes = 64 * kibibyte;

// Adapts a Transport to be Beast's next layer. It has buffers of its own, which its callbacks keep alive.
class Layer {
 public:
  // NOLINTBEGIN(readability-identifier-naming): Asio chooses these names.
  using executor_type = asio::io_context::executor_type;

  Layer(asio::io_context& context, Transport& lower) : executor_(context.get_executor()), lower_(lower) {}

  [[nodiscard]] executor_type get_executor() const { return executor_; }

  template <typename Buffers, typename Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    in_->resize(pieceBytes);
    lower_.readSome(std::span(*in_).first(std::min(pieceBytes, asio::buffer_size(buffers))),
                    [in = in_, buffers, done = completion(std::forward<Handler>(handler))](
                        const std::string& failure, size_t size) {
                      done(failure, asio::buffer_copy(buffers, asio::buffer(*in, size)));
                    });
  }

  template <typename Buffers, typename Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    out_->resize(std::min(pieceBytes, asio::buffer_size(buffers)));
    asio::buffer_copy(asio::buffer(*out_), buffers);
    lower_.writeSome(*out_, [out = out_, done = completion(std::forward<Handler>(handler))](
                                const std::string& failure, size_t size) { done(failure, size); });
  }

  // The socket closes with the transport.
  friend void beast_close_socket(Layer& /*layer*/) {}
  template <typename Handler>
  friend void async_teardown(beast::role_type /*role*/, Layer& layer, Handler&& handler) {
    asio::post(layer.executor_, beast::bind_front_handler(std::forward<Handler>(handler), error_code()));
  }
  // NOLINTEND(readability-identifier-naming)

  [[nodiscard]] const std::string& failure() const { return failure_; }

 private:
  template <typename Handler>
  Transport::Moved completion(Handler&& handler) {
    return [this, shared = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler))](
               const std::string& failure, size_t size) {
      if (!failure.empty()) failure_ = failure;
      (*shared)(failure.empty() ? error_code() : asio::error::connection_aborted, size);
    };
  }

  executor_type executor_;
  Transport& lower_;
  std::shared_ptr<std::string> in_ = std::make_shared<std::string>();
  std::shared_ptr<std::string> out_ = std::make_shared<std::string>();
  std::string failure_;
};

// Binary WebSocket frames over `lower`, with the subprotocol "mqtt" and the link's `headers`.
class WebSocketTransport : public Transport {
 public:
  WebSocketTransport(Loop& loop, Endpoint endpoint, const Options& options, std::unique_ptr<Transport> lower)
      : endpoint_(std::move(endpoint)), lower_(std::move(lower)), stream_(loop.context(), *lower_) {
    stream_.binary(true);
    stream_.read_message_max(0);
    stream_.write_buffer_bytes(pieceBytes);
    stream_.set_option(beast::websocket::stream_base::decorator(
        [headers = options.headers](beast::websocket::request_type& request) {
          request.set(beast::http::field::sec_websocket_protocol, "mqtt");
          request.set(beast::http::field::user_agent, "topicbridge");
          for (const auto& [name, value] : headers) request.set(name, value);
        }));
  }

  void open(Opened done) override {
    lower_->open([this, done = std::move(done)](const std::string& failure) {
      if (!failure.empty()) {
        done(failure);
        return;
      }
      stream_.async_handshake(response_, endpoint_.hostAndPort(),
                              endpoint_.path.empty() ? "/mqtt" : endpoint_.path,
                              [completed = guarded([this, done](const std::string& cause, size_t /*size*/) {
                                 done(cause.empty() ? "" : handshakeFailure(cause));
                               })](const error_code& error) { completed(error, 0); });
    });
  }

  void setQuiet(bool quiet) override { lower_->setQuiet(quiet); }

  void readSome(std::span<char> buffer, Moved done) override {
    stream_.async_read_some(asio::buffer(buffer.data(), buffer.size()), guarded(std::move(done)));
  }

  void writeGathered(std::span<const std::string_view> pieces, Moved done) override {
    stream_.async_write(asio::buffer(pieces.front().substr(0, pieceBytes)), guarded(std::move(done)));
  }

 private:
  [[nodiscard]] std::string handshakeFailure(const std::string& cause) const {
    const unsigned status = response_.result_int();
    if (status < 300) return "the WebSocket handshake failed: " + cause + "; check the URL's port and path";
    return "the WebSocket handshake was refused with the HTTP status " + std::to_string(status) +
           "; check the URL's path and the link's `headers`";
  }

  std::function<void(const error_code&, size_t)> guarded(Moved done) {
    return guard_([this, done = std::move(done)](const error_code& error, size_t size) {
      std::string failure = error ? stream_.next_layer().failure() : "";
      if (error && failure.empty())
        failure = error == beast::websocket::error::closed ? closedByServer : error.message();
      done(failure, size);
    });
  }

  Endpoint endpoint_;
  std::unique_ptr<Transport> lower_;
  beast::websocket::response_type response_;
  beast::websocket::stream<Layer, false> stream_;
  CallbackGuard guard_;
};

}  // namespace

std::unique_ptr<Transport> makeTransport(Loop& loop, const Login& login) {
  auto socket = makeLinkTransport(loop, *login.link, *login.endpoint);
  if (!isWebSocket(*login.endpoint)) return socket;
  return std::make_unique<WebSocketTransport>(loop, *login.endpoint, optionsOf(*login.link),
                                              std::move(socket));
}

}  // namespace topicbridge::mqtt
