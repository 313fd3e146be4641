#include <fmt/format.h>

#include <deque>
#include <map>

#include "adapters/mqtt/codec/packet.h"
#include "adapters/mqtt/pipelined/channel.h"
#include "adapters/mqtt/pipelined/deferred_packets.h"
#include "adapters/mqtt/pipelined/drop_detector.h"
#include "adapters/mqtt/pipelined/read_ahead.h"
#include "adapters/mqtt/reasons.h"
#include "bridge/base/callback_guard.h"

namespace topicbridge::mqtt {
namespace {

using namespace std::chrono_literals;

// Publications use the packet ids up to this one. Requests (subscriptions and own messages) use the rest.
constexpr std::uint16_t lastPublishId = 60'000;
constexpr size_t maxPublishBytes = maxBodyBytes + maxMetadataBytes;
// While this many bytes wait for the disk, no more is read, whatever the broker's window.
constexpr size_t maxUnstoredBytes = 8 * mebibyte;
// More than a sink has under way, so this limit is reached only if the broker reads no acknowledgements.
constexpr size_t maxUnwrittenBytes = 64 * mebibyte;
// For a smaller body, a copy costs less than a piece of its own in the write.
constexpr size_t smallestAttachedBody = 16 * kibibyte;
// How long answers may be stuck behind messages that fit nowhere, before those messages are skipped.
constexpr auto stuckAnswersTimeout = 1s;
// A broker with packets waiting does not leave its socket idle for this long.
constexpr auto idleAfter = 250ms;
constexpr size_t bookkeepingBytes = 128;
constexpr auto closingTime = 2s;

bool isAtQos0(const Header& header) { return header.type == PacketType::publish && header.qos() == 0; }

class PipelinedClient : public Client {
 public:
  PipelinedClient(Loop& loop, Login login, ClientEvents& events)
      : login_(std::move(login)),
        version_(optionsOf(*login_.link).version),
        keepAlive_(login_.keepAlive),
        publishIds_(optionsOf(*login_.link).qos == 2 ? qos2Ids : lastPublishId),
        events_(events),
        timer_(loop),
        resumption_(loop),
        stuck_(loop),
        idle_(loop),
        readAhead_(loop, [this] { process(); }),
        channel_(std::make_shared<Channel>(
            loop, makeTransport(loop, login_),
            Channel::Events{[this] { opened(); }, [this] { process(); }, [this] { written(); },
                            [this](const std::string& cause) { failed(cause); }})) {
    timer_.start(connectTimeout, [this] { end(noAnswerText()); });
    if (mayPause()) channel_->setPacer(Pacer(login_.sharesSubscriptions));
    channel_->open();
  }
  ~PipelinedClient() override { channel_->close(); }
  PipelinedClient(const PipelinedClient&) = delete;
  PipelinedClient& operator=(const PipelinedClient&) = delete;

  void subscribe(const Subscription& subscription, Answer done) override {
    putSubscribe(channel_->out(), version_, addRequest(std::move(done)), subscription);
    flush();
  }

  void unsubscribe(const std::string& filter, Answer done) override {
    putUnsubscribe(channel_->out(), version_, addRequest(std::move(done)), filter);
    flush();
  }

  void publishOwn(const OwnMessage& own, Answer done) override {
    const std::uint16_t id = addRequest(std::move(done));
    putPublish(channel_->out(), version_, id,
               {{.address = own.topic, .body = own.body}, {}, own.qos, own.retain});
    if (own.qos == 0) ping(false, [this, id] { answerRequest({id, 0}); });
    flush();
  }

  [[nodiscard]] std::uint64_t activity() const override { return channel_->activity() - keepAliveActivity_; }

  [[nodiscard]] size_t window() const override { return std::min<size_t>(publishIds_, 8192); }

  std::uint64_t publish(const Publication& publication) override {
    callerKeepsIds_ = false;
    write(static_cast<std::uint16_t>((nextPublishNumber_ % publishIds_) + 1), publication);
    if (publication.qos > 0) firstUnwritten_ = nextPublishNumber_ + 1;
    return nextPublishNumber_++;
  }

  void publishAs(std::uint16_t id, const Publication& publication) override {
    callerKeepsIds_ = true;
    write(id, publication);
  }

  void release(std::uint16_t id) override {
    callerKeepsIds_ = true;
    writeRelease(id);
  }

  void releaseRange(std::uint16_t first, std::uint16_t count, const Answer& done) override {
    for (std::uint16_t id = first; id < first + count; ++id) writeRelease(id);
    unreleased_ = count;
    allReleased_ = done;
    flush();
  }

  [[nodiscard]] bool isBehind() const override { return !deferred_.empty() || skipping_; }
  [[nodiscard]] size_t lostAtQos0() const override { return lostAtQos0_; }

  void ping(bool afterMessages, const Task& done) override {
    if (pings_.empty()) drops_.startInterval(true);
    pings_.push_back({afterMessages, done});
    unanswered_ += done && !afterMessages ? 1 : 0;
    putBare(channel_->out(), PacketType::pingreq);
    flush();
  }

  void flush() override {
    channel_->flush();
    if (paused_ && awaitsAnswers()) resume();
  }

  [[nodiscard]] bool canPause() const override { return true; }

  void resume() override {
    if (phase_ == Phase::open && (paused_ || isBehind()) && !resumption_.running())
      resumption_.start(0s, [this] { process(); });
  }

  void endSessionOnClose() override { endsSession_ = true; }

  void close(const std::string& cause) override {
    if (phase_ == Phase::open) {
      beginClosing(cause);
    } else if (phase_ < Phase::open) {
      end(cause);
    }
  }

  void abandon() override {
    phase_ = Phase::ended;
    for (Timer* timer : {&timer_, &resumption_, &stuck_, &idle_}) timer->cancel();
  }

 private:
  enum class Phase : std::uint8_t { opening, connecting, open, closing, sentDisconnect, ended };
  struct Ping {
    bool afterMessages = false;
    Task done;
  };

  std::uint16_t addRequest(Answer done) {
    lastRequestId_ =
        lastRequestId_ == UINT16_MAX ? lastPublishId + 1 : static_cast<std::uint16_t>(lastRequestId_ + 1);
    requests_[lastRequestId_] = std::move(done);
    return lastRequestId_;
  }

  void write(std::uint16_t id, const Publication& publication) {
    unanswered_ += publication.qos > 0 ? 1 : 0;
    const std::string_view body = publication.message.body.value_or("");
    if (publication.owner == nullptr || body.size() < smallestAttachedBody) {
      putPublish(channel_->out(), version_, id, publication);
      return;
    }
    putPublishHead(channel_->out(), version_, id, publication);
    channel_->attach(body, *publication.owner);
  }

  void writeRelease(std::uint16_t id) {
    ++unanswered_;
    putAcknowledgement(channel_->out(), PacketType::pubrel, id);
  }

  // An MQTT 3 broker queues so few messages that a pause of milliseconds can make it drop part of a burst.
  [[nodiscard]] bool mayPause() const { return version_ == Version::v5 || !login_.keepSession; }
  [[nodiscard]] bool awaitsAnswers() const { return unanswered_ > 0 || !requests_.empty(); }

  void opened() {
    phase_ = Phase::connecting;
    reachedBroker_ = true;
    putConnect(channel_->out(), login_);
    channel_->flush();
    channel_->read(0);
  }

  void failed(const std::string& cause) {
    if (phase_ == Phase::opening) {
      end(cause);
    } else if (phase_ == Phase::connecting) {
      mayBeOptions_ = true;
      end(hungUpText());
    } else {
      end(phase_ == Phase::open ? "the connection was lost: " + cause : closingCause_);
    }
  }

  // The end is reported from a fresh task, since the listener may destroy this object.
  void end(const std::string& cause) {
    if (phase_ == Phase::ended) return;
    abandon();
    channel_->close();
    timer_.start(0s, [this, cause] { events_.ended({cause, reachedBroker_, mayBeOptions_}); });
  }

  // Accepted messages are still acknowledged. The broker closes the socket first, so that it misses nothing.
  void beginClosing(std::string cause) {
    phase_ = Phase::closing;
    closingCause_ = std::move(cause);
    timer_.start(closingTime, [this] { end(closingCause_); });
    resumption_.start(0s, [this] { process(); });
  }

  void process() {
    if (phase_ == Phase::ended) return;
    std::optional<size_t> needed = 0;
    try {
      takeDeferred();
      while (needed == 0 && !channel_->unread().empty() &&
             (phase_ == Phase::connecting || phase_ == Phase::open)) {
        needed = takePacket(channel_->unread());
      }
    } catch (const BadPacket& bad) {
      end(fmt::format(
          "the broker sent a malformed packet: {}{}", bad.what(),
          phase_ == Phase::connecting ? "; check that this port speaks MQTT, and the URL's scheme" : ""));
    }
    paused_ = !needed;
    if (std::exchange(answered_, false)) events_.sendEvents().answeredAll();
    if (runBytes_ > 0) finishRun();
    if (phase_ == Phase::open) watchForDrops();
    if (phase_ == Phase::open && skipping_ && deferred_.empty() && unsentAcknowledgements_ == 0 &&
        hasRoom() && !std::exchange(askedForRedelivery_, true))
      events_.needsRedelivery();
    if (phase_ == Phase::ended) return;
    if (phase_ >= Phase::closing) {
      channel_->consume(channel_->unread().size());
      needed = 0;
    }
    if (phase_ == Phase::closing && readAhead_.bytes() == 0) {
      phase_ = Phase::sentDisconnect;
      // A failure should publish the will, which a DISCONNECT would cancel.
      if (!closingCause_.empty() && login_.will) end(closingCause_);
      endsSession_ ? putSessionEnd(channel_->out()) : putBare(channel_->out(), PacketType::disconnect);
    }
    channel_->flush();
    const bool waitsForDisk = phase_ == Phase::open && mayPause() && readAhead_.isFarEnough();
    if (needed && !waitsForDisk) channel_->read(*needed);
  }

  // Returns 0 once a packet is handled, the size to wait for if it is incomplete, or nothing to pause.
  std::optional<size_t> takePacket(std::string_view bytes) {
    if (skippedBytes_ > 0) {
      const size_t size = std::min(skippedBytes_, bytes.size());
      channel_->consume(size);
      skippedBytes_ -= size;
      return 0;
    }
    const auto header = readHeader(bytes);
    if (!header) return bytes.size() + 1;
    if ((phase_ == Phase::connecting) != (header->type == PacketType::connack)) {
      throw BadPacket("a CONNACK must come first, and only once");
    }
    const std::string_view rest = bytes.substr(header->size, header->restSize);
    const size_t size = header->size + header->restSize;
    const bool isPublish = header->type == PacketType::publish;
    if (isPublish && !std::exchange(counted_, true) && !count(*header, rest)) {
      counted_ = false;
      return bytes.size() + 1;
    }
    const bool waits = !deferred_.empty() || (skipping_ && !isAtQos0(*header));
    if ((isPublish || header->type == PacketType::pubrel) && (waits || !hasRoom()))
      return readPast(*header, bytes);
    if (header->restSize > maxPublishBytes) return refuse(*header, rest);
    if (bytes.size() < size) return size;
    consume(size);
    handle(*header, rest);
    return 0;
  }

  void consume(size_t packetBytes) {
    const size_t unread = channel_->unread().size();
    channel_->consume(std::min(packetBytes, unread));
    skippedBytes_ = packetBytes - std::min(packetBytes, unread);
    counted_ = false;
  }

  // Feeds the drop detector; false if it needs more bytes. On MQTT 3, a gap only means a queue overflowed.
  bool count(const Header& header, std::string_view rest) {
    const auto start = readPublishStart(header, rest);
    if (!start) return rest.size() == header.restSize || header.restSize > maxPublishBytes;
    if (drops_.follows(start->id, header.restSize) && version_ == Version::v5) skipping_ = true;
    return true;
  }

  void watchForDrops() {
    if (pings_.empty() && drops_.wantsPing()) ping(false, nullptr);
    const bool suspects = version_ == Version::v5 && drops_.mayHaveDroppedLastMessages() && !skipping_;
    if (idle_.running() || !(suspects || drops_.mayHaveDroppedAnswer())) return;
    idle_.start(idleAfter, [this, before = channel_->activity()] {
      if (phase_ != Phase::open) return;
      if (channel_->activity() == before && !paused_) {
        if (version_ == Version::v5 && drops_.mayHaveDroppedLastMessages()) skipping_ = true;
        if (drops_.mayHaveDroppedAnswer()) {
          putBare(channel_->out(), PacketType::pingreq);
          drops_.startInterval(true);
        }
      }
      process();
    });
  }

  [[nodiscard]] bool hasRoom() {
    return readAhead_.bytes() + runBytes_ < maxUnstoredBytes && channel_->unwritten() < maxUnwrittenBytes &&
           events_.hasRoom();
  }

  // Does takePacket()'s work for a packet that cannot be delivered now. A broker may drop what a client does
  // not read, and answers may lie behind the packet. So the packet is kept in memory or, once that is full,
  // skipped and left for the broker to send again.
  std::optional<size_t> readPast(const Header& header, std::string_view bytes) {
    const size_t size = header.size + header.restSize;
    const bool held = !events_.hasRoom();
    const bool fits = deferred_.fits(size);
    if (held && !fits && events_.sends()) skipping_ = true;
    if (skipping_ && !(fits && isAtQos0(header))) {
      lostAtQos0_ += isAtQos0(header) ? 1 : 0;
      consume(size);
      return 0;
    }
    // A wait for the disk is short, and is not worth a copy of each message.
    if (!held && !awaitsAnswers() && !isAtQos0(header)) return std::nullopt;
    if (fits) {
      if (bytes.size() < size) return size;
      deferred_.add({std::string(bytes.substr(0, size))});
      consume(size);
      return 0;
    }
    if (!awaitsAnswers()) return std::nullopt;
    if (!stuck_.running()) {
      stuck_.start(stuckAnswersTimeout, [this, before = delivered_] {
        if (delivered_ == before && awaitsAnswers() && !hasRoom()) skipping_ = true;
        process();
      });
    }
    return std::nullopt;
  }

  void takeDeferred() {
    while (phase_ == Phase::open && !deferred_.empty() && (deferred_.startsWithTask() || hasRoom())) {
      const DeferredPackets::Entry entry = deferred_.take();
      if (const auto header = readHeader(entry.packet)) {
        handle(*header, std::string_view(entry.packet).substr(header->size));
      } else {
        entry.task();
      }
    }
  }

  // Acknowledging the packet unread keeps it from coming again on each connection.
  size_t refuse(const Header& header, std::string_view start) {
    const std::string cause =
        fmt::format("the broker sent a packet of {} bytes, which is too large; the limit is {}",
                    header.restSize, formatSize(maxPublishBytes));
    const auto publish = readPublishStart(header, start);
    if (!publish) {
      timer_.start(closingTime, [this, cause] { end(cause); });
      return header.size + start.size() + 1;
    }
    events_.receiveEvents().receivedTooLarge(publish->topic, header.restSize);
    addAcknowledgement(*publish, 0);
    beginClosing(cause);
    return 0;
  }

  void handle(const Header& header, std::string_view rest) {
    if (header.type == PacketType::publish) {
      const PublishStart publish = readPublish(header, rest, version_, message_);
      if (publish.qos < 2 || events_.receiveEvents().isFirstCopy(publish.id, header.hasDupFlag(), message_))
        events_.receiveEvents().received(message_, publish.qos);
      ++delivered_;
      addAcknowledgement(publish, rest.size());
    } else if (header.type == PacketType::connack) {
      handleConnAck(readConnack(rest, version_));
    } else if (header.type == PacketType::disconnect) {
      end(disconnectText(readDisconnect(rest, version_)));
    } else if (header.type == PacketType::pingresp) {
      pingAnswered();
    } else {
      acknowledged(header.type, readAcknowledgement(header.type, rest, version_));
    }
  }

  void pingAnswered() {
    if (pings_.empty()) return;
    Ping ping = std::move(pings_.front());
    pings_.pop_front();
    drops_.startInterval(!pings_.empty());
    if (!ping.done) {
      keepAliveActivity_ += 2;
    } else if (!ping.afterMessages) {
      unanswered_ -= unanswered_ > 0 ? 1 : 0;
      ping.done();
    } else if (deferred_.empty()) {
      ping.done();
    } else {
      deferred_.add({"", std::move(ping.done)});
    }
  }

  void handleConnAck(const ConnAck& connack) {
    if (connack.code != 0) {
      mayBeOptions_ = mayBlameOptions(connack.code);
      reachedBroker_ = false;
      end(refusalText(version_, connack.code));
      return;
    }
    phase_ = Phase::open;
    if (connack.keepAlive) keepAlive_ = *connack.keepAlive;
    timer_.start(keepAlive_ / 2, [this] { tick(); });
    events_.connected(connack);
  }

  void addAcknowledgement(const PublishStart& publish, size_t bytes) {
    if (publish.qos == 1) putAcknowledgement(runAcknowledgements_, PacketType::puback, publish.id);
    if (publish.qos == 2) putAcknowledgement(runAcknowledgements_, PacketType::pubrec, publish.id);
    runBytes_ += bytes + bookkeepingBytes;
    ++runMessages_;
  }

  void finishRun() {
    const size_t bytes = std::exchange(runBytes_, 0);
    const size_t messages = std::exchange(runMessages_, 0);
    readAhead_.read(messages, bytes);
    unsentAcknowledgements_ += runAcknowledgements_.size();
    events_.receiveEvents().receivedAll(
        guard_([this, packets = std::exchange(runAcknowledgements_, {}), messages, bytes] {
          readAhead_.stored(messages, bytes);
          unsentAcknowledgements_ -= packets.size();
          channel_->out() += packets;
          // The runs of one commit are written together.
          if (phase_ != Phase::ended && !resumption_.running()) resumption_.start(0s, [this] { process(); });
        }));
  }

  void answerRequest(Acknowledgement acknowledgement) {
    auto request = requests_.extract(acknowledgement.id);
    if (!request) throw BadPacket("it answers a subscription that was not made");
    request.mapped()(acknowledgement.code);
  }

  void acknowledged(PacketType type, Acknowledgement answer) {
    if (type == PacketType::pubrel) {
      // The broker may use the id again as soon as it has this answer.
      events_.receiveEvents().released(answer.id);
      putAcknowledgement(runAcknowledgements_, PacketType::pubcomp, answer.id);
      runBytes_ += bookkeepingBytes;
      return;
    }
    if (type == PacketType::suback || type == PacketType::unsuback ||
        (type == PacketType::puback && answer.id > lastPublishId && requests_.contains(answer.id))) {
      answerRequest(answer);
      return;
    }
    unanswered_ -= unanswered_ > 0 ? 1 : 0;
    if (type == PacketType::pubcomp && unreleased_ > 0) {
      if (--unreleased_ == 0) std::exchange(allReleased_, nullptr)(0);
      return;
    }
    if (callerKeepsIds_) {
      if (type == PacketType::puback) throw BadPacket("it answers QoS 2 with a PUBACK");
      type == PacketType::pubrec ? events_.sendEvents().gotPubrec(answer.id, answer.code)
                                 : events_.sendEvents().gotPubcomp(answer.id);
      answered_ = true;
      return;
    }
    // The answer is for the latest publication with that id, since the window is no wider than the id range.
    const std::uint64_t age = (nextPublishNumber_ + publishIds_ - answer.id) % publishIds_;
    if (answer.id == 0 || answer.id > publishIds_ || age >= nextPublishNumber_)
      throw BadPacket("it answers a publication that was not made");
    if (type == PacketType::pubrec && answer.code < firstFailureCode) {
      writeRelease(answer.id);
      return;
    }
    events_.sendEvents().answered(nextPublishNumber_ - 1 - age, answer.code);
    answered_ = true;
  }

  // At QoS 0, a publication counts as answered once it is written.
  void written() {
    if (phase_ == Phase::ended) return;
    if (paused_) resume();
    if (firstUnwritten_ == nextPublishNumber_) return;
    while (firstUnwritten_ < nextPublishNumber_) events_.sendEvents().answered(firstUnwritten_++, 0);
    events_.sendEvents().answeredAll();
  }

  // Runs twice per keep-alive interval. Silence counts only while the socket is being read.
  void tick() {
    const bool heard = channel_->takeSignOfLife() || !channel_->reading();
    silentTicks_ = heard ? 0 : silentTicks_ + 1;
    if (silentTicks_ == 3) {
      end("the connection was lost: the broker stopped answering");
      return;
    }
    if (silentTicks_ == 0 && channel_->isWritten()) ping(false, nullptr);
    timer_.start(keepAlive_ / 2, [this] { tick(); });
  }

  const Login login_;
  const Version version_;
  std::chrono::milliseconds keepAlive_;
  const std::uint16_t publishIds_;
  ClientEvents& events_;
  Phase phase_ = Phase::opening;
  bool reachedBroker_ = false;
  bool mayBeOptions_ = false;
  std::string closingCause_;
  bool endsSession_ = false;
  int silentTicks_ = 0;
  Timer timer_;
  Timer resumption_;
  Timer stuck_;
  Timer idle_;
  ReadAhead readAhead_;
  DropDetector drops_;
  std::deque<Ping> pings_;
  std::uint64_t keepAliveActivity_ = 0;  // A write and a read for each keep-alive ping.

  Message message_;
  std::string runAcknowledgements_;  // Acknowledgements for the run of messages being read.
  size_t runBytes_ = 0;
  size_t runMessages_ = 0;
  size_t unsentAcknowledgements_ = 0;  // In bytes, for the runs that are being stored.
  std::uint64_t delivered_ = 0;
  bool paused_ = false;  // The socket is not being read.
  DeferredPackets deferred_;
  bool skipping_ = false;    // Each message above QoS 0 is skipped for the rest of the connection.
  size_t skippedBytes_ = 0;  // What is left of the packet that is being skipped.
  size_t lostAtQos0_ = 0;
  bool counted_ = false;  // The drop detector has seen the first unread packet.
  bool askedForRedelivery_ = false;

  std::uint64_t nextPublishNumber_ = 0;
  std::uint64_t firstUnwritten_ = 0;
  size_t unanswered_ = 0;
  size_t unreleased_ = 0;
  Answer allReleased_;
  bool answered_ = false;
  bool callerKeepsIds_ = false;
  std::map<std::uint16_t, Answer> requests_;
  std::uint16_t lastRequestId_ = lastPublishId;

  std::shared_ptr<Channel> channel_;
  CallbackGuard guard_;
};

}  // namespace

std::shared_ptr<Client> makePipelinedClient(Loop& loop, const Login& login, ClientEvents& events) {
  return std::make_shared<PipelinedClient>(loop, login, events);
}

}  // namespace topicbridge::mqtt
