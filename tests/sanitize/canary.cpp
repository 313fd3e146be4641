// Has a data race and a use after free, so that scripts/sanitize can see that a report would reach it.

#include <atomic>
#include <thread>

int main() {
  volatile int* const number = new int(0);
  // Relaxed, so that it orders the writes in time but is no synchronisation.
  std::atomic<bool> written = false;
  std::thread other([&] {
    *number = 1;
    written.store(true, std::memory_order_relaxed);
  });
  while (!written.load(std::memory_order_relaxed)) std::this_thread::yield();
  *number = 2;
  other.join();
  delete number;
  return *number;  // NOLINT(clang-analyzer-cplusplus.NewDelete): that is its purpose.
}
