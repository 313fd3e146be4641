#pragma once

#include <chrono>

namespace topicbridge {

// Asks the kernel to run the calling thread in slices of this length. A thread with short slices gets a busy
// core sooner after it wakes, but no greater share of it. Linux before 6.12 ignores the request, and a
// sandbox may refuse it; the thread then runs as before.
void requestTimeSlice(std::chrono::nanoseconds slice);

}  // namespace topicbridge
