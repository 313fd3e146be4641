#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "adapters/mqtt/options.h"
#include "bridge/base/loop.h"
#include "bridge/message/message.h"

// One MQTT connection, as a driver provides it. Sessions, QoS and retained values are built on top of this.
//
// Threading: every call, in both directions, is made on the loop, and no event comes from inside a call.
namespace topicbridge::mqtt {

// A broker drops messages beyond this window plus its own queue, so the gateway announces the largest.
inline constexpr std::uint16_t announcedReceiveMaximum = 65535;
inline constexpr std::chrono::seconds connectTimeout{10};
// QoS 2 publications use only the packet ids up to this one, so that releasing all of them is quick.
inline constexpr std::uint16_t qos2Ids = 1024;

// A message of the gateway's own, such as a will.
struct OwnMessage {
  std::string topic;
  std::string body;
  int qos = 1;
  bool retain = false;
};

struct Login {
  const LinkConfig* link = nullptr;
  const Endpoint* endpoint = nullptr;
  std::string clientId;
  bool keepSession = false;
  bool sharesSubscriptions = false;  // With the other members of a group.
  // Mosquitto's extension of MQTT 3.1.1: new subscriptions keep the retain flag, and get no echoes.
  bool bridgeMode = false;
  std::optional<OwnMessage> will;
  std::chrono::seconds keepAlive{0};
};

// What the broker said in its CONNACK.
struct ConnAck {
  std::uint8_t code = 0;  // Not 0 if the broker has refused the connection.
  bool sessionPresent = false;
  std::uint16_t receiveMaximum = 65535;
  std::uint8_t maximumQos = 2;
  bool retainAvailable = true;
  std::uint64_t maxPacketBytes = 268'435'455;
  // Each of these two is set if the broker overrides the value in the CONNECT.
  std::optional<std::chrono::seconds> keepAlive;
  std::optional<std::chrono::seconds> sessionExpiry;
};

struct Subscription {
  enum class Retained : std::uint8_t {
    keepFlag,  // Live messages keep their retain flag, and nothing is replayed. MQTT 3 cannot ask for either.
    replay,    // Retained values are replayed, and only they have the flag.
  };

  std::string filter;
  int qos = 1;
  Retained retained = Retained::keepFlag;
  bool noLocal = false;  // Only MQTT 5 has this option.
  // The SUBSCRIBE first asks for QoS 0, so that retained values bypass the broker's limited queue. Only the
  // pipelined driver can do that.
  bool replayAtQos0 = false;
  // If set, the SUBSCRIBE also has this filter, whose retained value then marks the end of the replay.
  std::string endMarker;
};

struct Publication {
  const Message& message;
  std::span<const Property> properties;  // Sent in place of the message's own properties.
  int qos = 1;
  bool retain = false;
  bool again = false;  // The DUP flag.
  // If set, the owner keeps the body alive, so that a driver need not copy a large body.
  const std::shared_ptr<const Batch>* owner = nullptr;
};

struct Ending {
  std::string cause;          // Empty after close().
  bool reachedBroker = true;  // If false, the broker's session cannot have changed.
  // The broker has refused the CONNECT in a way that bridge mode or the will may have caused.
  bool mayBeOptions = false;
};

class ReceiveEvents {
 public:
  virtual ~ReceiveEvents() = default;

  // The message's user properties are not unpacked yet. It is valid only during this call.
  virtual void received(Message& /*message*/, int /*qos*/) {}
  // Called at QoS 2 before received(), which is skipped for a repeat. The id is in use until released().
  virtual bool isFirstCopy(std::uint16_t /*id*/, bool /*dupFlag*/, const Message& /*message*/) {
    return true;
  }
  // A PUBREL has come. Its PUBCOMP is sent with the acknowledgements of the next receivedAll().
  virtual void released(std::uint16_t /*id*/) {}
  // The driver has skipped a message for its size. The next receivedAll() acknowledges that message too.
  virtual void receivedTooLarge(std::string_view /*topic*/, size_t /*bytes*/) {}
  // Called at most once, if messages come faster than the driver can take them.
  virtual void saturated() {}
  // Follows a run of one or more received messages. Running `acknowledge` acknowledges them to the broker.
  virtual void receivedAll(const Task& acknowledge) { acknowledge(); }
};

class SendEvents {
 public:
  virtual ~SendEvents() = default;

  // The broker's answer to a publication. At QoS 0, a code of 0 says only that it was written.
  virtual void answered(std::uint64_t /*publishNumber*/, std::uint8_t /*code*/) {}
  // The broker's answers to Client::publishAs() and to Client::release().
  virtual void gotPubrec(std::uint16_t /*id*/, std::uint8_t /*code*/) {}
  virtual void gotPubcomp(std::uint16_t /*id*/) {}
  // Follows one or more calls of the three functions above.
  virtual void answeredAll() {}
};

class ClientEvents : public ReceiveEvents, public SendEvents {
 public:
  // A driver reports each event of the two base classes through these, so that a subclass can redirect it.
  virtual ReceiveEvents& receiveEvents() { return *this; }
  virtual SendEvents& sendEvents() { return *this; }

  virtual void connected(const ConnAck& connAck) = 0;
  // While this is false, a driver that can pause delivers nothing more, until Client::resume().
  [[nodiscard]] virtual bool hasRoom() const { return true; }
  // Whether anything is published on this connection. If so, the driver must never stop reading.
  [[nodiscard]] virtual bool sends() const { return false; }
  // The driver has skipped messages, or the broker may have dropped some, and there is room for them now.
  // Only a new connection makes the broker send them again. Messages at QoS 0 are lost.
  virtual void needsRedelivery() {}
  // Always the last event. The client may be destroyed during this call.
  virtual void ended(const Ending& ending) = 0;
};

// A client starts to connect when it is made. Its pending callbacks are dropped when the connection ends.
class Client {
 public:
  // `code` is the granted QoS, or a reason code.
  using Answer = std::function<void(std::uint8_t code)>;

  virtual ~Client() = default;

  virtual void subscribe(const Subscription& subscription, Answer done) = 0;
  virtual void unsubscribe(const std::string& filter, Answer done) = 0;
  // Publishes at QoS 0 or 1. At QoS 0, `done` says only that the message is on its way.
  virtual void publishOwn(const OwnMessage& message, Answer done) = 0;
  // A counter that changes whenever packets move in either direction.
  [[nodiscard]] virtual std::uint64_t activity() const = 0;

  // How many unanswered publications the driver handles well.
  [[nodiscard]] virtual size_t window() const = 0;
  // Returns the publish number, which answered() will give back. The numbers count up by one.
  virtual std::uint64_t publish(const Publication& publication) = 0;
  // Call after one or more calls of publish(), publishAs() or release().
  virtual void flush() {}

  // Messages may still be received until ended(), which reports `cause`.
  virtual void close(const std::string& cause) = 0;

  // Only the pipelined driver implements the functions below.
  [[nodiscard]] virtual bool canPause() const { return false; }
  virtual void resume() {}
  // These two send a PUBLISH and a PUBREL, for a caller that keeps the state of QoS 2 itself.
  virtual void publishAs(std::uint16_t /*id*/, const Publication& /*publication*/) {}
  virtual void release(std::uint16_t /*id*/) {}
  // Completes whatever QoS 2 exchanges the session has under those ids. Publish nothing until `done`.
  virtual void releaseRange(std::uint16_t /*first*/, std::uint16_t /*count*/, const Answer& /*done*/) {}
  // Whether a message has been read and not delivered, which holds up every later message.
  [[nodiscard]] virtual bool isBehind() const { return false; }
  // How many messages at QoS 0 the driver has skipped for lack of room.
  [[nodiscard]] virtual size_t lostAtQos0() const { return 0; }
  // Runs `done` once the broker has answered a ping. With `afterMessages`, the messages that came before that
  // answer are delivered first, however long there is no room for them.
  virtual void ping(bool /*afterMessages*/, const Task& /*done*/) {}
  // Makes close() end the session as well. Needs MQTT 5.
  virtual void endSessionOnClose() {}
  // Stops all events, but leaves the socket open, so the session stays online until it is taken over.
  virtual void abandon() {}
};

// The driver on the loop's own sockets. It takes in many messages per commit, and acknowledges them in order
// once that is synced. It holds a source by withholding acknowledgements, and then reads only as far as it
// must to reach the answers to its own packets. The other driver is in paho/paho_client.h.
std::shared_ptr<Client> makePipelinedClient(Loop& loop, const Login& login, ClientEvents& events);

// The Message Expiry Interval for a message that is sent now.
inline std::uint32_t secondsLeft(std::int64_t expiresAt) {
  const std::int64_t left =
      std::clamp<std::int64_t>(expiresAt - wallClockMs(), 1, std::int64_t{UINT32_MAX} * 1000);
  return static_cast<std::uint32_t>((left + 999) / 1000);
}

inline std::int64_t expiryAfter(std::uint32_t seconds) {
  return wallClockMs() + (std::int64_t{seconds} * 1000);
}

}  // namespace topicbridge::mqtt
