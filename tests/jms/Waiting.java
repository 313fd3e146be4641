import java.time.Duration;
import java.util.concurrent.Callable;

/** Waits for conditions. Only a failing case uses up the patience. */
final class Waiting {
  static final Duration PATIENCE = Duration.ofSeconds(Long.getLong("patience", 60));

  private Waiting() {}

  static void until(String what, Callable<Boolean> condition) throws Exception {
    long start = System.nanoTime();
    for (long pause = 1; !condition.call(); pause = Math.min(2 * pause, 50)) {
      if (System.nanoTime() - start > PATIENCE.toNanos()) {
        throw new AssertionError("Waited in vain until " + what);
      }
      Thread.sleep(pause);
    }
  }
}
