#include "bridge/base/time_slice.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace topicbridge {
namespace {

// The kernel's sched_attr, which Debian 12's C library does not declare.
struct SchedulingAttributes {
  std::uint32_t size;
  std::uint32_t policy;
  std::uint64_t flags;
  std::int32_t nice;
  std::uint32_t priority;
  std::uint64_t runtime;
  std::uint64_t deadline;
  std::uint64_t period;
};

}  // namespace

void requestTimeSlice(std::chrono::nanoseconds slice) {
  // The policy and the nice value stay as the operator has set them.
  SchedulingAttributes attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
      attributes.policy != SCHED_OTHER)
    return;
  attributes.runtime = slice.count();
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace topicbridge
