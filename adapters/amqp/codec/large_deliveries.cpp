#include "adapters/amqp/codec/large_deliveries.h"

#include <proton/link.h>
#include <proton/object.h>

#include <algorithm>
#include <utility>

#include "adapters/amqp/codec/data.h"

namespace topicbridge::amqp {
namespace {

// With more than this under way, large messages are not rare, and every buffer is needed.
constexpr size_t maxKept = 256;
constexpr size_t maxSearched = 8;
constexpr size_t sizeFieldBytes = 4;

bool hasOutcome(pn_delivery_t* delivery) {
  return pn_delivery_settled(delivery) || pn_delivery_local_state(delivery) != 0 ||
         pn_delivery_remote_state(delivery) != 0;
}

}  // namespace

void LargeDeliveries::keep(pn_delivery_t* delivery) {
  pn_incref(delivery);
  kept_.push_back(delivery);
  if (kept_.size() <= maxKept) return;
  pn_decref(kept_.front());
  kept_.pop_front();
}

void LargeDeliveries::releaseOne() {
  const auto end = kept_.begin() + static_cast<std::ptrdiff_t>(std::min(kept_.size(), maxSearched));
  const auto found = std::find_if(kept_.begin(), end, hasOutcome);
  if (found == end) return;
  pn_decref(*found);
  kept_.erase(found);
}

void LargeDeliveries::releaseIf(const std::function<bool(pn_link_t*)>& isFreed) {
  for (pn_delivery_t* delivery : std::exchange(kept_, {}))
    isFreed(pn_delivery_link(delivery)) ? static_cast<void>(pn_decref(delivery)) : kept_.push_back(delivery);
}

void LargeDeliveries::release(pn_link_t* link) {
  releaseIf([link](pn_link_t* own) { return own == link; });
}

void LargeDeliveries::release(pn_session_t* session) {
  releaseIf([session](pn_link_t* own) { return pn_link_session(own) == session; });
}

void LargeDeliveries::releaseAll() {
  releaseIf([](pn_link_t* /*own*/) { return true; });
}

// A message that is sent settled frees its delivery at once, so such messages need few.
pn_delivery_t* LargeDeliveries::start(pn_link_t* sender, std::string_view tag, size_t bytes) {
  const bool isLarge = bytes > largeBytes && pn_link_snd_settle_mode(sender) != PN_SND_SETTLED;
  if (isLarge) releaseOne();
  pn_delivery_t* const delivery = pn_delivery(sender, pn_dtag(tag.data(), tag.size()));
  if (isLarge) keep(delivery);
  return delivery;
}

// Proton takes a delivery when a frame is complete. So a large frame's end is given to it by itself.
size_t LargeDeliveries::admit(std::string_view bytes) {
  if (frameIsLarge_) {
    const size_t count = std::min(bytes.size(), frameLeft_);
    frameLeft_ -= count;
    frameIsLarge_ = frameLeft_ > 0;
    if (!frameIsLarge_ && !isInMessage_ && !std::exchange(awaitsLarge_, true)) releaseOne();
    return count;
  }
  size_t count = 0;
  while (count < bytes.size() && !frameIsLarge_) {
    if (frameLeft_ > 0) {
      const size_t skipped = std::min(bytes.size() - count, frameLeft_);
      frameLeft_ -= skipped;
      count += skipped;
      continue;
    }
    frameStart_ += bytes[count++];
    if (frameStart_.size() < sizeFieldBytes) continue;
    // A protocol header has eight bytes, and no size field.
    const size_t size = frameStart_ == "AMQP" ? 2 * sizeFieldBytes : wordAt(frameStart_);
    frameStart_.clear();
    frameLeft_ = size - std::min(size, sizeFieldBytes);
    frameIsLarge_ = size > largeBytes;
  }
  return count;
}

void LargeDeliveries::observe(pn_event_t* event) {
  if (pn_event_type(event) != PN_DELIVERY || !pn_link_is_receiver(pn_event_link(event))) return;
  pn_delivery_t* const delivery = pn_event_delivery(event);
  isInMessage_ = pn_delivery_partial(delivery);
  if (std::exchange(awaitsLarge_, false)) keep(delivery);
}

}  // namespace topicbridge::amqp
