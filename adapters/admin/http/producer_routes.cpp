#include <fmt/format.h>

#include <algorithm>

#include "adapters/admin/http/routes.h"
#include "bridge/message/selection.h"
#include "mappings/text/text.h"

namespace topicbridge::http {
namespace {

using To = BusProducer::To;
constexpr std::chrono::hours maxExpiry{24 * 365 * 10};

// Refuses the JMS headers that, set as a property, would be carried along and have no effect.
void refuseHeader(const std::string& name) {
  for (const auto& [header, parameter] : {std::pair{"JMSExpiration", "expiry"}, {"JMSReplyTo", "reply_to"}}) {
    if (name != header) continue;
    throw Problem(fmt::format("{} cannot be set as a property", name),
                  fmt::format("use the parameter `{}`, or the command's flag for it", parameter));
  }
}

// The messages of one request, which share all but their bodies.
class Sending : public std::enable_shared_from_this<Sending> {
 public:
  Sending(Call& call, To to)
      : call_(call.shared_from_this()),
        to_(to),
        key_(call.text("key")),
        correlationId_(call.text("correlation_id")),
        replyTo_(call.text("reply_to")),
        contentType_(call.text("content_type")),
        priority_(call.number("priority", 0, maxPriority)),
        expiry_(call.duration("expiry", maxExpiry)),
        persistent_(call.flag("persistent")),
        retain_(to == To::topic && call.flag("retain") == true),
        lines_(call.flag("lines") == true) {
    for (const std::string& text : call.texts("property")) properties_.emplace_back(text);
    call.finishQuery();
    if (expiry_ && expiry_->count() == 0)
      throw Problem("with an `expiry` of 0, the message would be dropped at once",
                    "leave it out for a message that never expires");
    for (const Assignment& property : properties_) refuseHeader(property.name);
  }

  void start() {
    // Refuses what it can before the body is read.
    prototype(call_->gateway.producer(call_->user, to_, call_->name));
    call_->withBody(maxBodyBytes + (lines_ ? 2 : 0), [self = shared_from_this()](std::string body) {
      if (self->lines_ && static_cast<size_t>(std::ranges::count(body, '\n')) > maxLinesPerRequest)
        throw Problem(fmt::format("the body has more than {} lines", maxLinesPerRequest),
                      "send fewer at once");
      self->body_ = std::move(body);
      self->rest_ = self->body_;
      self->sendSome();
    });
  }

 private:
  Message prototype(const BusProducer& producer) const {
    Message message{
        .key = key_, .correlationId = correlationId_, .replyTo = replyTo_, .contentType = contentType_};
    if (priority_) message.priority = static_cast<std::uint8_t>(*priority_);
    if (expiry_) message.expiresAt = wallClockMs() + expiry_->count();
    message.transient = !persistent_.value_or(producer.persistentByDefault());
    message.retain = retain_;
    for (const Assignment& property : properties_) assign(property, message);
    return message;
  }

  [[nodiscard]] bool finished() const { return lines_ ? rest_.empty() : accepted_ > 0; }

  // Pauses until the next commit whenever the gateway is congested, so that copies do not fill memory.
  void sendSome() {
    try {
      BusProducer producer = call_->gateway.producer(call_->user, to_, call_->name);
      for (Message message = prototype(producer); !finished() && !call_->gateway.congested(); ++accepted_) {
        std::string_view body = lines_ ? takeUntil(rest_, '\n') : rest_;
        if (lines_ && body.ends_with('\r')) body.remove_suffix(1);
        message.body = body;
        message.isText = lines_ && isUtf8(body);
        producer.send(message);
      }
    } catch (const Refusal& refusal) {
      if (accepted_ == 0) {
        call_->exchange->respond(responseTo(refusal, 0));
        return;
      }
      call_->whenStored(
          [call = call_, response = responseTo(refusal, accepted_)] { call->exchange->respond(response); });
      return;
    }
    if (finished() && accepted_ == 0) {
      call_->answer(R"({"accepted":0})");
    } else if (finished()) {
      call_->answerWhenStored(fmt::format(R"({{"accepted":{}}})", accepted_));
    } else {
      call_->whenStored([self = shared_from_this()] { self->sendSome(); });
    }
  }

  std::shared_ptr<Call> call_;
  To to_;
  std::optional<std::string> key_;
  std::optional<std::string> correlationId_;
  std::optional<std::string> replyTo_;
  std::optional<std::string> contentType_;
  std::optional<std::uint64_t> priority_;
  std::optional<std::chrono::milliseconds> expiry_;
  std::optional<bool> persistent_;
  bool retain_;
  bool lines_;
  std::vector<Assignment> properties_;
  std::string body_;
  std::string_view rest_;
  size_t accepted_ = 0;
};

}  // namespace

std::vector<ApiRoute> producerRoutes() {
  const auto send = [](To to) { return [to](Call& call) { std::make_shared<Sending>(call, to)->start(); }; };
  return {{"POST", "/api/topics/{name}", Role::none, send(To::topic)},
          {"POST", "/api/queues/{name}/messages", Role::none, send(To::queue)}};
}

}  // namespace topicbridge::http
