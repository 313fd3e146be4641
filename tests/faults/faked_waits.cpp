// Preloaded beside libfaketime, which corrects the deadline of pthread_cond_timedwait but not that of C11's
// cnd_timedwait. Without this, librdkafka would wait for as long as the clock is ahead, or not at all.
#include <pthread.h>
#include <threads.h>

#include <cerrno>

// NOLINTNEXTLINE(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* deadline) {
  // glibc's C11 types are its POSIX ones. The callers loop.
  // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions,cert-con36-c,cert-con54-cpp)
  const int error = pthread_cond_timedwait(reinterpret_cast<pthread_cond_t*>(condition),
                                           reinterpret_cast<pthread_mutex_t*>(mutex), deadline);
  if (error == ETIMEDOUT) return thrd_timedout;
  return error == 0 ? thrd_success : thrd_error;
}
