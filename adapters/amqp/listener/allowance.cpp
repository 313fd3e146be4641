#include "adapters/amqp/listener/allowance.h"

#include <fmt/format.h>

#include "bridge/bus/refusal.h"
#include "mappings/text/units.h"

namespace topicbridge::amqp {

void Allowance::Share::growTo(std::uint64_t bytes) {
  if (bytes <= bytes_) return;
  const std::uint64_t more = bytes - bytes_;
  for (const Allowance* one = &allowance_; one != nullptr; one = one->wider_) {
    if (one->used_ + more <= one->limit_) continue;
    throw Refusal(Reason::resourceProblem,
                  fmt::format("the unfinished messages and open transactions of {} may hold at most {}",
                              one->whose_, formatSize(one->limit_)),
                  "send fewer large messages at once, and commit sooner");
  }
  for (Allowance* one = &allowance_; one != nullptr; one = one->wider_) one->used_ += more;
  bytes_ = bytes;
}

void Allowance::Share::release() {
  for (Allowance* one = &allowance_; one != nullptr; one = one->wider_) one->used_ -= bytes_;
  bytes_ = 0;
}

}  // namespace topicbridge::amqp
