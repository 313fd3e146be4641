import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * A JMS server on loopback, and all that JMS leaves to its administrator.
 *
 * <p>System properties choose it: "provider" is bus or artemis, "folder" is for its files, and "port" and "sparePort"
 * are free. The user "guest" may use names below "open"; the user "bridge" may also use those below "secret".
 */
abstract class Provider {
  static final String GUEST_PASSWORD = "guest";
  static final String BRIDGE_PASSWORD = "artemis-secret";
  static final int BACKOUT_THRESHOLD = 3;

  /** A queue, and where its messages go once they have been delivered BACKOUT_THRESHOLD times. */
  record Backout(Queue queue, Queue target) {}

  private static Provider current;

  final Path folder = Path.of(System.getProperty("folder"));
  final int port = Integer.getInteger("port");
  final int sparePort = Integer.getInteger("sparePort");

  // The server dies with the thread that started it, so that thread must last.
  private final ExecutorService parent = Executors.newSingleThreadExecutor();
  private Process server;

  static Provider current() throws Exception {
    if (current == null) {
      current = isBus() ? new BusProvider() : new ArtemisProvider();
      current.start();
      current.addUsers();
    }
    return current;
  }

  static boolean isBus() {
    return System.getProperty("provider").equals("bus");
  }

  /** The pattern is written with /, + and #. */
  abstract Topic topic(String pattern);

  abstract Queue queue(String name) throws Exception;

  abstract Queue undefinedQueue(String name);

  /** It is full after some dozens of messages of 1 KiB. */
  abstract Queue smallQueue(String name) throws Exception;

  abstract Backout queueWithBackout(String name) throws Exception;

  /** A port where, for the rest of this case, a client is dead after about two seconds of silence. */
  abstract int impatientPort() throws Exception;

  abstract List<String> command() throws Exception;

  abstract String signOfLife();

  void addUsers() throws Exception {}

  /** Undoes what a case did to the server's settings or process. */
  void restore() throws Exception {
    if (!server.isAlive()) {
      start();
    }
  }

  final void start() throws Exception {
    List<String> command = new ArrayList<>(List.of("setpriv", "--pdeathsig", "KILL"));
    command.addAll(command());
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.redirectOutput(ProcessBuilder.Redirect.appendTo(folder.resolve("log").toFile()));
    int before = log().length();
    server = parent.submit(builder::start).get();
    Waiting.until("the server starts", () -> !server.isAlive() || log().indexOf(signOfLife(), before) >= 0);
    if (!server.isAlive()) {
      throw new IllegalStateException("The server did not start: " + log().substring(before));
    }
  }

  /** With SIGKILL. */
  final void kill() throws InterruptedException {
    server.destroyForcibly().waitFor();
  }

  final void killAndRestart() throws Exception {
    kill();
    start();
  }

  final boolean isRunning() {
    return server.isAlive();
  }

  final String log() {
    try {
      return Files.exists(folder.resolve("log")) ? new String(Files.readAllBytes(folder.resolve("log"))) : "";
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }
}
