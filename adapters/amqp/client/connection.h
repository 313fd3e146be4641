#pragma once

#include <memory>
#include <string>

#include "adapters/amqp/client/broker_answers.h"
#include "adapters/amqp/client/options.h"
#include "adapters/amqp/client/sessions.h"
#include "adapters/amqp/codec/engine.h"

namespace topicbridge::amqp {

// How long a broker may leave a transfer, an attach or a detach unanswered while nothing else moves.
inline constexpr std::chrono::seconds answerTimeout{30};

void setTerminus(pn_terminus_t* terminus, const std::string& address, DestinationKind kind);
// Whether the broker has attached the link. A broker that refuses attaches without its own end, and detaches.
bool isAttached(pn_link_t* link);

// A connection to the first of a link's addresses that accepts one. It drives Proton's engine from the loop.
// Derive from it to hear the events.
class Connection {
 protected:
  explicit Connection(LinkContext context);
  virtual ~Connection();

  void dial(std::string clientId);
  // Once the broker has taken what was sent, calls disconnected() with an empty cause, and then `closed`.
  void hangUp(Task closed);
  // Call after changing Proton's objects from outside an event.
  void flush();
  // Drops the connection without a word to the broker. disconnected() follows, with that cause.
  void abandon(std::string cause);
  void abandonUnanswered(bool isAttach, std::string_view name);
  // Adds `bytes` to the link's current delivery, and returns those that must be offered again from handled().
  // Many bytes are taken only as fast as the socket sends them, so that a large body is never copied whole.
  std::string_view transfer(pn_link_t* link, std::string_view bytes);
  LargeDeliveries& deliveries();
  // Rises while the socket is working off a backlog.
  [[nodiscard]] std::uint64_t writeProgress() const { return writeProgress_; }
  // The first session. Null unless connected.
  [[nodiscard]] pn_session_t* session() const;
  // These three functions need an open connection.
  [[nodiscard]] Sessions& sessions() const;
  [[nodiscard]] const BrokerAnswers& broker() const;
  // Frees a link that both sides have detached, and its handle in its session.
  void freeLink(pn_link_t* link);
  [[nodiscard]] const LinkContext& context() const { return context_; }
  [[nodiscard]] const Profile& profile() const { return optionsOf(context_.config()).profile; }
  [[nodiscard]] LinkContext::FitId clientIdRule() const {
    return std::bind_front(clientIdOf, std::cref(profile()));
  }
  [[nodiscard]] const std::string& clientId() const { return clientId_; }
  [[nodiscard]] std::string where() const;

  virtual void connected() = 0;
  // An event of a link or a delivery.
  virtual void handle(pn_event_t* event) = 0;
  // The broker has ended a session from Sessions::openDedicated(). Its links are gone after this call.
  virtual void dedicatedSessionEnded(pn_session_t* /*session*/, const std::string& /*condition*/) {}
  // No more events are waiting.
  virtual void handled() = 0;
  // All of Proton's objects are gone.
  virtual void disconnected(const std::string& cause) = 0;

 private:
  struct Attempt;

  void tryEndpoint(size_t index);
  void begin();
  void read();
  void take(std::string_view bytes);
  void dispatch();
  void handleOwn(pn_event_t* event);
  void opened();
  void pump();
  void write();
  void end(const std::string& cause);

  LinkContext context_;
  std::string clientId_;
  size_t endpoint_ = 0;
  std::string failures_;
  Task closed_;  // Set while hanging up.
  std::uint64_t writeProgress_ = 0;
  std::unique_ptr<Attempt> attempt_;
  Timer deadline_{context_.loop};
  Timer flush_{context_.loop};
  Timer heartbeat_{context_.loop};
};

}  // namespace topicbridge::amqp
