#pragma once

#include <proton/delivery.h>
#include <proton/link.h>

#include <cstdint>

#include "adapters/amqp/listener/conversion.h"
#include "adapters/amqp/listener/transactions.h"
#include "adapters/amqp/listener/wire.h"
#include "bridge/clients/bus_client.h"

namespace topicbridge::amqp {

// How a link comes to its end.
enum class Parting : std::uint8_t {
  closed,    // By the client, for good.
  detached,  // By the client, or with its session or connection.
  lost,      // The client has gone without a word, or has broken a rule.
  dismissed  // By the gateway, through no fault of the messages.
};

// What a client's links have of their connection.
class LinkHost {
 public:
  virtual ~LinkHost() = default;

  // Runs once the urgent changes so far are synced, unless the connection has gone. Tasks keep their order,
  // and Proton's objects are freed only by such tasks.
  virtual void afterStored(Task task) = 0;
  // The same, unless that link has ended.
  virtual void whenStored(pn_link_t* link, Task task) = 0;
  // Has resume() called when the client has read or said more.
  virtual void awaitRoom(pn_link_t* link) = 0;
  // Ends the link with an error. It is destroyed only after this task.
  virtual void dismiss(pn_link_t* link, const Refusal& refusal) = 0;
  // Logs it, unless such a one has just been logged.
  virtual void report(const Refusal& refusal) = 0;
};

struct LinkTools {
  LinkHost& host;
  Gateway& gateway;
  BusClient& client;
  Wire& wire;
  Conversion& conversion;
  Transactions& transactions;
  Allowance& allowance;
  std::uint64_t maxMessageBytes = 0;
  bool isGateway = false;
  bool isQpidJms = false;
  size_t unsettled = 0;      // Messages that it has been sent.
  size_t bytesGoingOut = 0;  // Of those that it is being sent in pieces.
};

// The gateway's end of one link. A constructor fills in the link's local ends, or throws Refusal.
class ClientLink {
 public:
  virtual ~ClientLink() = default;

  // The attach has been answered.
  virtual void opened() = 0;
  virtual void delivery(pn_delivery_t* delivery) = 0;
  // It may have more credit, or more room.
  virtual void resume() {}
  // Called once, and last. Throws Refusal if a close cannot be carried out; the link has ended even so.
  virtual void end(Parting parting) = 0;
};

}  // namespace topicbridge::amqp
