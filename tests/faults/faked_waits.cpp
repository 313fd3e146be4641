// Preloaded ahead of libfaketime, to mend two waits that it makes last for as long as the clock is wrong.
#include <pthread.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>

// It takes every timer's deadline for one on the faked clock. Asio's are on the monotonic clock.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int timerfd_settime(int timer, int flags, const itimerspec* value, itimerspec* old) {
  return static_cast<int>(syscall(SYS_timerfd_settime, timer, flags, value, old));
}

// It corrects the deadline of the POSIX call, but not of this one, which librdkafka uses.
// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  // glibc's C11 types are its POSIX ones. The callers loop.
  // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp)
  const int error = pthread_cond_timedwait(reinterpret_cast<pthread_cond_t*>(condition),
                                           reinterpret_cast<pthread_mutex_t*>(mutex), deadline);
  if (error == ETIMEDOUT) return thrd_timedout;
  return error == 0 ? thrd_success : thrd_error;
}
