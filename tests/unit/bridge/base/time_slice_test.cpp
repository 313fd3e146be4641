#include "bridge/base/time_slice.h"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <thread>

namespace topicbridge {
namespace {

// Whether the kernel grants the slice depends on its version, so only the benchmark shows that.
TEST(TimeSlice, ARequestLeavesTheNiceValueAsItWas) {
  // The test's own thread could not get its priority back.
  std::thread([] {
    const int before = getpriority(PRIO_PROCESS, gettid());
    const int lowered = std::min(before + 5, PRIO_MAX - 1);
    ASSERT_EQ(setpriority(PRIO_PROCESS, gettid(), lowered), 0);
    requestTimeSlice(std::chrono::microseconds(300));
    EXPECT_EQ(getpriority(PRIO_PROCESS, gettid()), lowered);
  }).join();
}

}  // namespace
}  // namespace topicbridge
