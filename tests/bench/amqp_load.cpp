#include "tests/bench/amqp_load.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <proton/connection.h>
#include <proton/connection_driver.h>
#include <proton/delivery.h>
#include <proton/link.h>
#include <proton/session.h>
#include <unistd.h>

#include <functional>

namespace topicbridge::bench {
namespace {

using namespace std::string_literals;

// Runs one link, without a login, and gives `work` a turn between reads.
void runLink(std::uint16_t port, const std::string& queue, bool sends, const std::stop_token& stop,
             const std::function<void(pn_link_t*)>& work) {
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const int on = 1;
  if (connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0) {
    throw std::runtime_error("cannot reach the AMQP broker");
  }
  pn_connection_driver_t driver{};
  pn_connection_driver_init(&driver, nullptr, nullptr);
  pn_connection_set_container(driver.connection, sends ? "feeder" : "reader");
  pn_connection_open(driver.connection);
  pn_session_t* const session = pn_session(driver.connection);
  pn_session_open(session);
  pn_link_t* const link = sends ? pn_sender(session, "load") : pn_receiver(session, "load");
  pn_terminus_t* const far = sends ? pn_link_target(link) : pn_link_source(link);
  pn_terminus_set_address(far, queue.c_str());
  pn_data_put_symbol(pn_terminus_capabilities(far), pn_bytes(5, "queue"));
  pn_link_set_snd_settle_mode(link, sends ? PN_SND_UNSETTLED : PN_SND_SETTLED);
  pn_link_open(link);

  while (!stop.stop_requested() && !pn_connection_driver_finished(&driver)) {
    while (pn_event_t* const event = pn_connection_driver_next_event(&driver)) {
      if (sends && pn_event_type(event) == PN_DELIVERY) pn_delivery_settle(pn_event_delivery(event));
    }
    work(link);
    for (pn_bytes_t out; (out = pn_connection_driver_write_buffer(&driver)).size > 0;) {
      const ssize_t count = send(socket, out.start, out.size, MSG_NOSIGNAL | MSG_DONTWAIT);
      if (count <= 0) break;
      pn_connection_driver_write_done(&driver, static_cast<size_t>(count));
    }
    pollfd readable{socket, POLLIN, 0};
    if (poll(&readable, 1, 2) != 1) continue;
    const pn_rwbytes_t room = pn_connection_driver_read_buffer(&driver);
    const ssize_t count = read(socket, room.start, room.size);
    if (count <= 0) break;
    pn_connection_driver_read_done(&driver, static_cast<size_t>(count));
  }
  pn_connection_driver_destroy(&driver);
  close(socket);
}

}  // namespace

std::jthread readQueue(std::uint16_t port, const std::string& queue, size_t bodyBytes, Ledger& ledger) {
  return std::jthread([=, &ledger](const std::stop_token& stop) {
    constexpr int window = 5000;
    std::string bytes;
    runLink(port, queue, false, stop, [&](pn_link_t* link) {
      for (pn_delivery_t* delivery = nullptr;
           (delivery = pn_link_current(link)) != nullptr && !pn_delivery_partial(delivery);) {
        bytes.resize(pn_delivery_pending(delivery));
        pn_link_recv(link, bytes.data(), bytes.size());
        pn_delivery_update(delivery, PN_ACCEPTED);
        pn_delivery_settle(delivery);
        // The body is a message's last bytes.
        ledger.record(std::string_view(bytes).substr(bytes.size() - std::min(bytes.size(), bodyBytes)));
      }
      if (pn_link_credit(link) < window / 2) pn_link_flow(link, window / 2);
    });
  });
}

std::jthread feedQueue(std::uint16_t port, const std::string& queue, size_t bodyBytes, const Ledger& ledger,
                       size_t window, std::atomic<std::uint64_t>& sent) {
  return std::jthread([=, &ledger, &sent](const std::stop_token& stop) {
    const std::uint32_t size = htonl(static_cast<std::uint32_t>(bodyBytes));
    // A header that says durable, and a data section.
    std::string message =
        "\0\x53\x70\xC0\2\1\x41\0\x53\x75\xB0"s.append(reinterpret_cast<const char*>(&size), sizeof size);
    message.append(bodyBytes, 'x');
    runLink(port, queue, true, stop, [&](pn_link_t* link) {
      for (; pn_link_credit(link) > 0 && sent < ledger.arrived() + window; ++sent) {
        const std::string tag = std::to_string(sent);
        stamp(&message[message.size() - bodyBytes], sent);
        pn_delivery(link, pn_dtag(tag.data(), tag.size()));
        pn_link_send(link, message.data(), message.size());
        pn_link_advance(link);
      }
    });
  });
}

}  // namespace topicbridge::bench
