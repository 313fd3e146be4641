#include "bridge/egress/outgoing.h"

#include "bridge/base/fault_point.h"
#include "bridge/base/hash.h"
#include "bridge/message/formats/body_forms.h"
#include "bridge/message/formats/jms.h"
#include "bridge/message/formats/rfh2.h"
#include "bridge/message/marker.h"
#include "bridge/message/selection.h"
#include "mappings/text/charset.h"
#include "mappings/text/problem.h"
#include "mappings/text/text.h"

namespace topicbridge {
namespace {

// Leaves beside the body what MQ keeps in its message descriptor.
void wrap(Message& message, const Copy& copy, const Naming& naming, Arena& arena) {
  const std::string topic = copy.topic ? std::string(*copy.topic) : naming.read(message.address);
  const std::string header = rfh2::headerFor(message, topic, copy.charset.value_or(utf8));
  const std::string_view body = message.body.value_or("");
  char* const whole = arena.allocate(header.size() + body.size());
  body.copy(whole + header.copy(whole, header.size()), body.size());
  const auto correlationId = message.correlationId;
  const auto priority = message.priority;
  keepBodyOnly(message);
  message.body = {whole, header.size() + body.size()};
  message.correlationId = correlationId;
  message.priority = priority;
}

// Gives a map or a stream the form that the link's applications read. Only a marked copy has tb_body.
void shapeBody(Message& message, BodyKinds kinds, bool marked, bool wraps, Arena& arena) {
  if (wraps) {
    jms::convertBody(message, jms::BodyForm::xml, arena);
  } else if (!marked || kinds == BodyKinds::bytes) {
    jms::convertBody(message, jms::BodyForm::json, arena);
  } else if (kinds == BodyKinds::amqp) {
    jms::convertBody(message, jms::BodyForm::amqp, arena);
  } else if (auto body = jms::structuredBodyOf(message)) {
    jms::setStructuredBody(message, std::move(*body), arena);
  }
  if (message.body.value_or("").size() > maxBodyBytes)
    throw Problem("its map or stream body is over " + formatSize(maxBodyBytes) + " in this link's format",
                  "");
}

// MQ's client converts the text. It is given the text as it will read it back, so that the echo is known even
// though most EBCDIC pages turn U+0085 into a line feed.
void declareCharset(Message& message, std::string_view charset, bool encoded, Arena& arena) {
  if (encoded) {
    // MQ's client sends a map or a stream as XML, which is made here only to see that the set can hold it.
    if (const auto body = jms::structuredBodyOf(message)) convertText(jms::xmlOf(*body), utf8, charset);
  } else if (message.body) {
    message.body = arena.keep(convertText(convertText(*message.body, utf8, charset), charset, utf8));
  }
  message.isText = !encoded;
  const std::string ccsid = std::to_string(ccsidOf(charset).value_or(utf8Ccsid));
  message.properties.push_back({jms::mqCharsetProperty, arena.keep(ccsid), ValueType::int32});
}

void applyCharset(Message& message, std::string_view charset, const Capabilities& link, bool marked,
                  bool wraps, Arena& arena) {
  const bool encoded = marked && jms::hasEncodedBody(message);
  jms::dropMqBodyProperties(message.properties);
  if (link.messageDescriptor) {
    declareCharset(message, charset, encoded, arena);
  } else if (!encoded) {
    if (message.body) message.body = arena.keep(convertText(*message.body, utf8, charset));
    // Only an RFH2 header can say that text is in another set than UTF-8.
    message.isText = wraps || charset == utf8;
  }
}

// For MQ's own client, where the mapping names no character set. Text is UTF-8 whatever a property of its
// sender says. Bytes in the format MQSTR are text to whoever reads a plain copy, as its echo must be here.
void settleCharset(Message& message, bool marked, Arena& arena) {
  if (message.isText || (marked && jms::hasEncodedBody(message))) {
    jms::dropMqBodyProperties(message.properties);
    return;
  }
  const auto valueOf = [&](std::string_view name) {
    const auto found = std::ranges::find(message.properties, name, &Property::name);
    return trimmed(found == message.properties.end() ? "" : found->value.value_or(""));
  };
  if (marked || !message.body || valueOf(jms::mqFormatProperty) != "MQSTR") return;
  const std::string charset = charsetNamed(valueOf(jms::mqCharsetProperty)).value_or(std::string(utf8));
  message.body = arena.keep(convertText(*message.body, charset, utf8));
  jms::dropMqBodyProperties(message.properties);
  declareCharset(message, charset, false, arena);
}

bool isInDescriptor(const Property& property) {
  return property.name.starts_with("JMS_IBM_") || property.name == jms::groupProperty ||
         property.name == jms::groupSequenceProperty || property.name == jms::binaryCorrelationProperty;
}

void keepDescriptorOnly(Message& message) {
  const Message whole = message;
  keepBodyOnly(message);
  message.correlationId = whole.correlationId;
  message.replyTo = whole.replyTo;
  message.priority = whole.priority;
  if (whole.contentType == jms::objectContentType) message.contentType = whole.contentType;
  std::ranges::copy_if(whole.properties, std::back_inserter(message.properties), isInDescriptor);
}

void makePlain(Message& message, const Copy& copy, const Capabilities& link) {
  const bool isText = message.isText && (link.bodyKinds == BodyKinds::jms || copy.charset);
  link.messageDescriptor ? keepDescriptorOnly(message) : keepBodyOnly(message);
  message.isText = isText;
}

}  // namespace

// A dead letter must outlive its expiry, or a client would drop it unseen.
void showFailure(const Failure& failure, Message& message) {
  message.expiresAt.reset();
  message.properties.push_back({"tb_dead_reason", failure.reason});
  if (!failure.mapping.empty()) message.properties.push_back({deadMappingProperty, failure.mapping});
}

void readdress(const Copy& copy, const Capabilities& link, Message& message) {
  message.lane += static_cast<std::uint32_t>(hashOf(message.address));
  if (copy.address) message.address = *copy.address;
  message.atQueue = copy.keyedByTopic && link.queues;
  applyShape(copy, message);
  if (copy.keyedByTopic && !message.key && !link.queues) setKey(copy.topic, message);
}

Outgoing::Outgoing(std::string_view messageBytes, Copy copy, const Capabilities& link, Message& message,
                   Arena& arena) {
  constexpr size_t usualProperties = 4;
  message.properties.reserve(copy.edits ? 2 * usualProperties : usualProperties);
  const Stamp stamp = decodeMessage(messageBytes, message);
  if (copy.failure) {
    if (!copy.topic) copy.topic = message.address;
    message.retain = false;
    showFailure(*copy.failure, message);
  }
  readdress(copy, link, message);
  marked = copy.rfh2 || (link.properties && !copy.plain);
  const bool wraps = copy.rfh2 && !link.messageDescriptor;
  try {
    if (!jms::bodyKindOf(message).empty()) {
      shapeBody(message, link.bodyKinds, marked, wraps, arena);
      reshapedBytes = message.body.value_or("").size();
    }
    if (copy.charset) {
      applyCharset(message, *copy.charset, link, marked, wraps, arena);
    } else if (link.messageDescriptor) {
      settleCharset(message, marked, arena);
    }
  } catch (const Problem& problem) {
    fault = problem.what();
    return;
  }

  hash = wireHash(message);
  path = pathOf(stamp.trail, hash, arena);
  if (copy.types && (marked || link.messageDescriptor)) applyTypes(*copy.types, message);
  if (marked) {
    message.properties.push_back({idProperty, stamp.id});
    if (injectedFault != FaultPoint::noMarkers) message.properties.push_back({pathProperty, path});
    if (copy.topic) message.properties.push_back({topicProperty, copy.topic});
  } else {
    makePlain(message, copy, link);
  }
  if (wraps) wrap(message, copy, link.naming, arena);
}

}  // namespace topicbridge
