#include "bridge/bus/stored.h"

#include "bridge/message/formats/body_forms.h"
#include "bridge/message/selection.h"

namespace topicbridge {

Stored::Stored(std::string_view messageBytes, std::string_view copyBytes)
    : stamp(decodeMessage(messageBytes, message)), copy(decodeCopy(copyBytes)), source(message.address) {
  if (copy.plain && !copy.failure && !jms::bodyKindOf(message).empty()) {
    arena = std::make_unique<Arena>();
    jms::convertBody(message, jms::BodyForm::json, *arena);
  }
  applyCopy(copy, message);
}

void applyCopy(const Copy& copy, Message& message) {
  if (copy.address) message.address = *copy.address;
  if (copy.failure) return;
  applyShape(copy, message);
  if (copy.plain) keepBodyOnly(message);
  if (copy.types) applyTypes(*copy.types, message);
}

}  // namespace topicbridge
