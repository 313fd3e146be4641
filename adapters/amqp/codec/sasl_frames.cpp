#include "adapters/amqp/codec/sasl_frames.h"

#include <algorithm>
#include <utility>

namespace topicbridge::amqp {
namespace {

constexpr size_t headerBytes = 8;
constexpr size_t maxSaslFrameBytes = 65536;

}  // namespace

std::optional<std::string> SaslFrames::next(std::string_view& in) {
  const auto fillTo = [&](size_t size) {
    const size_t count = std::min(in.size(), size - std::min(size, pending_.size()));
    pending_ += in.substr(0, count);
    in.remove_prefix(count);
    return pending_.size() >= size;
  };
  if (!fillTo(headerBytes)) return std::nullopt;
  if (sawHeader_) {
    const size_t size = wordAt(pending_);
    if (size < headerBytes || size > maxSaslFrameBytes) throw Undecodable("a SASL frame has an invalid size");
    if (!fillTo(size)) return std::nullopt;
  }
  sawHeader_ = true;
  return std::exchange(pending_, {});
}

SaslFrame::SaslFrame(std::string_view frame) {
  frame.remove_prefix(std::min<size_t>(frame.size(), 4 * static_cast<unsigned char>(frame[4])));
  if (frame.empty()) return;
  const Described body(frame);
  code = body.code;
  fields = body.value;
}

void appendSaslFrame(const Data& body, std::string& out) {
  std::string encoded;
  body.appendTo(encoded);
  putWord(out, static_cast<std::uint32_t>(headerBytes + encoded.size()));
  out.append("\2\1\0\0", 4).append(encoded);
}

}  // namespace topicbridge::amqp
