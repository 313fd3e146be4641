#include "bridge/message/incoming.h"

#include "bridge/message/formats/body_forms.h"
#include "bridge/message/formats/jms.h"
#include "bridge/message/formats/rfh2.h"
#include "mappings/text/charset.h"
#include "mappings/text/problem.h"

namespace topicbridge {

Incoming::Incoming(const Message& wire, const Form& form, std::optional<std::string_view> knownPath,
                   bool linkHasQueues)
    : marker(Marker::of(wire, knownPath)), wire_(wire) {
  // Even a route that leaves a header in the body must see its marker, or it would send our own copies back.
  const bool hasHeader = rfh2::startsWithHeader(wire.body.value_or(""));
  if (!hasHeader && form.charset.empty()) return;
  try {
    read(form, hasHeader);
    if (read_ && linkHasQueues) refuseForgedReplyTo(read_->message, wire.replyTo);
    if (read_ && isTooLarge(read_->message)) throw Problem("it is over the size limit after conversion", "");
  } catch (const Problem& problem) {
    if (form.format == Format::rfh2 || !form.charset.empty()) fault_ = problem.what();
    if (read_) unread_ = std::move(read_);
  }
}

void Incoming::read(const Form& form, bool hasHeader) {
  read_ = std::make_unique<Read>();
  read_->message = wire_;
  rfh2::Contents contents;
  if (hasHeader) {
    contents = rfh2::unwrap(read_->message, read_->arena);
    if (!marker.fits) {
      const unsigned hops = marker.path.hops;
      marker = Marker::of(read_->message);
      marker.path.hops = std::max(marker.path.hops, hops);
      markerIsInside = marker.fits;
    }
  }
  if (hasHeader && form.format != Format::rfh2) {
    unread_ = std::move(read_);
    if (form.charset.empty()) return;
    throw Problem("it has an RFH2 header, which cannot be converted as text; read it with the format rfh2",
                  "");
  }
  // A marker that does not fit was copied with its topic from another message.
  if (!marker.topic && !marker.copied) marker.topic = contents.topic;

  Message& message = read_->message;
  // A header says whether its body is text. Without one, a text body is UTF-8 already.
  const std::string_view charset = contents.charset.value_or(form.charset.empty() ? utf8 : form.charset);
  const bool converts = hasHeader ? message.isText : !message.isText && !form.charset.empty();
  if (!converts || !message.body || jms::hasEncodedBody(message)) return;
  message.body = read_->arena.keep(convertText(*message.body, charset, utf8));
  message.isText = true;
  jms::dropMqBodyProperties(message.properties);
}

}  // namespace topicbridge
