#include "adapters/mqtt/connection.h"

#include <fmt/format.h>

#include <utility>

#include "adapters/mqtt/reasons.h"
#include "bridge/base/log.h"
#include "mappings/text/text.h"

namespace topicbridge::mqtt {
namespace {

using namespace std::chrono_literals;

constexpr auto lastStateTimeout = 1s;
// The broker may have dropped the answer to a ping along with the messages.
constexpr auto lastPingTimeout = 1s;

}  // namespace

Connection::Connection(const LinkContext& context, bool showsState)
    : Dialer(context),
      stateTopic_(showsState ? optionsOf(context.config()).stateTopic : ""),
      timer_(context.loop),
      lateStart_(context.loop) {}

void Connection::join(Receiver& receiver, Observer& observer) {
  const bool isNew = std::exchange(receiver_, &receiver) == nullptr;
  receiverObserver_ = &observer;
  receiverId_ = receiver.wantedLogin().clientId;
  // A receiver must see the CONNACK of its session, so it cannot join a connection that is open.
  if (state_ == State::idle || isNew) restart();
}

void Connection::join(Sender& sender, Observer& observer) {
  const bool isNew = std::exchange(sender_, &sender) == nullptr;
  senderObserver_ = &observer;
  const bool lacksSession =
      isNew && state_ != State::preparing && sender.wantedLogin().keepSession && !login().keepSession;
  if (state_ == State::idle || lacksSession) {
    restart();
  } else {
    lateStart_.start(0s, [this] { startSender(); });
  }
}

void Connection::leaveAsReceiver(bool hasSubscriptions, Task left) {
  if (std::exchange(receiver_, nullptr) != nullptr) hasSubscriptions_ = hasSubscriptions;
  receiverObserver_ = nullptr;
  if (!hasSubscriptions_) receiverId_.clear();
  if (sender_ == nullptr) {
    finish(std::move(left));
    return;
  }
  deliverTo_ = nullptr;
  context().loop.post(std::move(left));
  if (state_ == State::preparing ||
      (!hasSubscriptions_ && sender_->wantedLogin().clientId != login().clientId))
    restart();
}

void Connection::leaveAsSender(Leaving how, Task left) {
  sender_ = nullptr;
  senderObserver_ = nullptr;
  if (receiver_ == nullptr) {
    endsSession_ = how == Leaving::endSession && !hasSubscriptions_;
    finish(std::move(left));
    return;
  }
  context().loop.post(std::move(left));
  if (how == Leaving::unanswered || state_ == State::draining) isOpen() ? takeOver() : hangUp();
}

void Connection::restart() {
  if (state_ == State::idle || state_ == State::preparing) {
    begin();
  } else if (state_ == State::dialing) {
    hangUp();
  } else if (state_ == State::open) {
    whenDrained([this] { hangUp(); });
  }
}

void Connection::whenDrained(const Task& next) {
  state_ = State::draining;
  sender_ != nullptr ? sender_->drain(next) : next();
}

// The new connection takes the session over from the old one. A session that is offline for even a moment
// would lose messages, since it holds more than the broker allows an offline session.
void Connection::takeOver() {
  abandon();
  disconnected({});
}

void Connection::needsRedelivery() {
  if (const size_t lost = client().lostAtQos0(); lost > 0) {
    log::warning("link \"{}\" has lost {} at QoS 0, for which there was no room while the link was held",
                 context().config().name, counted(lost, "message"));
  }
  if (state_ != State::open) return;
  // The ping's answer shows that the broker has read the last acknowledgements.
  whenDrained([this] {
    const Task next = [this] {
      if (state_ == State::draining && !hangingUp()) takeOver();
    };
    timer_.start(lastPingTimeout, next);
    client().ping(false, next);
  });
}

void Connection::begin() {
  attemptGuard_.cancel();
  state_ = State::idle;
  if (receiver_ != nullptr) {
    state_ = State::preparing;
    receiver_->prepare(attemptGuard_([this] { dialForUsers(); }));
  } else if (sender_ != nullptr && !hasSubscriptions_) {
    dialForUsers();
  } else if (sender_ != nullptr) {
    timer_.start(0s, attemptGuard_([this] {
                   if (sender_ != nullptr)
                     sender_->disconnected(
                         {"sending waits for the link's receiving side, since both share one session"});
                 }));
  }
}

void Connection::dialForUsers() {
  state_ = State::dialing;
  deliverTo_ = receiver_;
  Login wanted = receiver_ != nullptr ? receiver_->wantedLogin() : sender_->wantedLogin();
  wanted.keepSession = wanted.keepSession || (sender_ != nullptr && sender_->wantedLogin().keepSession);
  const int qos = std::min(optionsOf(context().config()).qos, 1);
  // The retain test's will is harmless: if it is ever published, it clears a value that does not exist.
  if (!stateTopic_.empty()) {
    wanted.will = {stateTopic_, "0", qos, true};
  } else if (testsRetain_) {
    wanted.will = {fmt::format("{}retain-test", ownRoot), "", 0, true};
  }
  dial(std::move(wanted));
}

void Connection::established(const ConnAck& connAck) {
  if (state_ == State::endingSession) {
    hangUp();
    return;
  }
  state_ = State::open;
  connAck_ = connAck;
  // The sender waits for this answer, or it could exceed the broker's Receive Maximum.
  showState(true, [this] {
    senderMayStart_ = true;
    startSender();
  });
  if (receiver_ != nullptr) receiver_->established(connAck);
}

void Connection::startSender() {
  if (sender_ != nullptr && senderMayStart_ && state_ == State::open && !hangingUp())
    sender_->established(connAck_);
}

void Connection::showState(bool connected, const Task& next) {
  if (stateTopic_.empty()) {
    next();
    return;
  }
  const int qos = std::min({optionsOf(context().config()).qos, int{connAck_.maximumQos}, 1});
  publishOwn(
      {stateTopic_, connected ? "1" : "0", qos, connAck_.retainAvailable}, [this, next](std::uint8_t code) {
        std::optional<Notice> notice;
        if (code >= firstFailureCode) {
          notice = {Notice::Weight::remark,
                    fmt::format("the broker refused the `state_topic` {}: {}; let this user publish on it",
                                inQuotes(stateTopic_), reasonText(code))};
        }
        if (Observer* const observer = receiverObserver_ != nullptr ? receiverObserver_ : senderObserver_)
          observer->notice("state topic", notice);
        next();
      });
}

// A DISCONNECT cancels the will, so the last state is published first.
void Connection::finish(Task left) {
  left_.push_back(std::move(left));
  if (state_ >= State::closing) return;
  const bool wasOpen = isOpen();
  state_ = State::closing;
  attemptGuard_.cancel();
  if (!active()) {
    closeAbandoned();
    timer_.start(0s, [this] { finished(); });
  } else if (wasOpen) {
    timer_.start(lastStateTimeout, [this] { hangUp(); });
    showState(false, [this] { hangUp(); });
  } else {
    hangUp();
  }
}

void Connection::finished() {
  state_ = State::idle;
  endsSession_ = false;
  deliverTo_ = nullptr;
  for (Task& left : std::exchange(left_, {})) context().loop.post(std::move(left));
  begin();
}

void Connection::disconnected(const Ending& ending) {
  senderMayStart_ = false;
  timer_.cancel();
  if (state_ == State::closing && endsSession_) {
    state_ = State::endingSession;
    dial({.clientId = login().clientId});
    return;
  }
  if (state_ >= State::closing) {
    finished();
    return;
  }
  state_ = State::idle;
  if (receiverObserver_ != nullptr && sender_ != nullptr && sender_->awaitsAnswers())
    receiverObserver_->suspectMessage();
  if (receiver_ != nullptr) receiver_->disconnected(ending);
  if (sender_ != nullptr) sender_->disconnected(ending);
  if (ending.cause.empty() && state_ == State::idle) begin();
}

// Without a receiver, messages stay unacknowledged in the broker's session.
bool Connection::hasRoom() const {
  return receiver_ != nullptr && deliverTo_ != nullptr && deliverTo_->hasRoom();
}

// Called only without a receiver. If one has left in the middle of a run, those messages must come again.
void Connection::receivedAll(const Task& acknowledge) {
  if (!client().canPause()) acknowledge();
}

}  // namespace topicbridge::mqtt
