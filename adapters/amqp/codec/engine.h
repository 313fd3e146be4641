#pragma once

#include <fmt/format.h>
#include <proton/connection.h>
#include <proton/connection_driver.h>
#include <proton/link.h>

#include <chrono>

#include "adapters/amqp/codec/data.h"
#include "adapters/amqp/codec/large_deliveries.h"
#include "mappings/text/units.h"

// What the client and the listener share in their use of Proton's engine.
namespace topicbridge::amqp {

// Proton keeps a delivery's buffer until the delivery is settled, and then for reuse, at its largest size.
// So a large message passes through Proton in pieces, each of which is taken out before the next goes in.
inline constexpr size_t pieceBytes = 8 * kibibyte;
// A gateway's bus recognises another gateway by this product name.
inline constexpr std::string_view ownProduct = "topicbridge";

// Owns one connection and its transport.
struct Driver : pn_connection_driver_t {
  Driver() : pn_connection_driver_t{} { pn_connection_driver_init(this, nullptr, nullptr); }
  ~Driver() {
    deliveries.releaseAll();
    pn_connection_driver_destroy(this);
  }
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;

  // The time for pn_transport_tick().
  static std::int64_t nowMs() {
    return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  }

  // Has Proton write its frames now, which fixes their order. Stops once `into` has `limit` bytes.
  void collect(std::string& into, size_t limit = SIZE_MAX) {
    while (into.size() < limit) {
      const pn_bytes_t bytes = pn_connection_driver_write_buffer(this);
      if (bytes.size == 0) break;
      into += viewOf(bytes);
      pn_connection_driver_write_done(this, bytes.size);
    }
  }

  // Gives Proton some of the peer's bytes, and returns how many: none if it takes no more. Handle the events
  // before the next call.
  size_t feed(std::string_view bytes) {
    const pn_rwbytes_t room = pn_connection_driver_read_buffer(this);
    if (room.size == 0) return 0;
    const size_t count = bytes.copy(room.start, deliveries.admit(bytes.substr(0, room.size)));
    pn_connection_driver_read_done(this, count);
    return count;
  }

  pn_event_t* nextEvent() {
    pn_event_t* const event = pn_connection_driver_next_event(this);
    if (event != nullptr) deliveries.observe(event);
    return event;
  }

  LargeDeliveries deliveries;  // Start each message through this.
};

// Gives "name: description". Empty if the condition is not set.
inline std::string textOf(pn_condition_t* condition) {
  if (condition == nullptr || !pn_condition_is_set(condition)) return "";
  const char* const description = pn_condition_get_description(condition);
  return fmt::format("{}{}{:.500}", pn_condition_get_name(condition), description == nullptr ? "" : ": ",
                     description == nullptr ? "" : description);
}

// Names the product in the connection's properties. Returns that map, for further entries.
inline pn_data_t* announceProduct(pn_connection_t* connection) {
  pn_data_t* const properties = enterMap(pn_connection_properties(connection));
  pn_data_put_symbol(properties, bytesOf("product"));
  pn_data_put_string(properties, bytesOf(ownProduct));
  return properties;
}

// The text of one of the properties in the other side's open. Empty if it has none.
inline std::string_view remoteProperty(pn_connection_t* connection, std::string_view name) {
  pn_data_t* const map = pn_connection_remote_properties(connection);
  pn_data_rewind(map);
  const bool isMap = pn_data_next(map) && pn_data_type(map) == PN_MAP && pn_data_enter(map);
  return isMap && findKey(map, name) ? textAt(map).value_or("") : "";
}

// The other side's terminus of a link.
inline pn_terminus_t* farEndOf(pn_link_t* link) {
  return pn_link_is_sender(link) ? pn_link_remote_target(link) : pn_link_remote_source(link);
}

}  // namespace topicbridge::amqp
