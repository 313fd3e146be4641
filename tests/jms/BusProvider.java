import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/** The gateway's bus. The system property "program" is the path of topicbridge. */
final class BusProvider extends Provider {
  private static final String USUAL_SETTINGS = ", anonymous: true";

  private final String program = System.getProperty("program");
  private final String config = folder.resolve("config.yaml").toString();
  private String settings = USUAL_SETTINGS;

  @Override
  Topic topic(String pattern) {
    return new JmsTopic(pattern);
  }

  @Override
  Queue queue(String name) throws Exception {
    return queue(name, "MAXMSGL(33554432)");
  }

  Queue queue(String name, String attributes) throws Exception {
    mqsc("DEFINE QLOCAL('" + name + "') " + attributes);
    return new JmsQueue(name);
  }

  @Override
  Queue undefinedQueue(String name) {
    return new JmsQueue(name);
  }

  @Override
  Queue smallQueue(String name) throws Exception {
    return queue(name, "MAXDEPTH(30)");
  }

  @Override
  Backout queueWithBackout(String name) throws Exception {
    Queue target = queue(name + ".backout");
    return new Backout(queue(name, "BOTHRESH(" + BACKOUT_THRESHOLD + ") BOQNAME('" + name + ".backout')"), target);
  }

  @Override
  int impatientPort() throws Exception {
    restartWith(USUAL_SETTINGS + ", idle_timeout: 2s");
    return port;
  }

  /** The settings are further keys of "bus", each after a comma. */
  void restartWith(String changed) throws Exception {
    settings = changed;
    killAndRestart();
  }

  @Override
  void restore() throws Exception {
    if (!settings.equals(USUAL_SETTINGS)) {
      restartWith(USUAL_SETTINGS);
    }
    super.restore();
  }

  @Override
  List<String> command() throws Exception {
    String yaml = "admin: {listen: '127.0.0.1:%d'}\nbus: {listen: 'amqp://127.0.0.1:%d'%s}\n";
    Files.writeString(folder.resolve("config.yaml"), yaml.formatted(sparePort, port, settings));
    return List.of(program, "run", "-c", config);
  }

  @Override
  String signOfLife() {
    return " started with ";
  }

  @Override
  void addUsers() throws Exception {
    run(GUEST_PASSWORD, "user", "add", "guest", "--group", "staff");
    run(BRIDGE_PASSWORD, "user", "add", "bridge", "--group", "staff");
    run("", "setmqaut", "-t", "queue", "-n", "open.**", "-g", "staff", "+put", "+get", "+browse");
    run("", "setmqaut", "-t", "topic", "-n", "open/#", "-g", "staff", "+pub", "+sub");
    run("", "setmqaut", "-t", "queue", "-n", "secret.**", "-p", "bridge", "+put", "+get", "+browse");
    run("", "setmqaut", "-t", "topic", "-n", "secret/#", "-p", "bridge", "+pub", "+sub");
  }

  String mqsc(String commands) throws Exception {
    return run(commands, "mqsc", "-e");
  }

  /** The output of a subcommand that must succeed. */
  String run(String input, String... words) throws Exception {
    List<String> command = new ArrayList<>(List.of(program));
    command.addAll(List.of(words));
    command.addAll(List.of("-c", config));
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    try (OutputStream stdin = process.getOutputStream()) {
      if (!input.isEmpty()) {
        stdin.write((input + "\n").getBytes(StandardCharsets.UTF_8));
      }
    }
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    if (process.waitFor() != 0) {
      throw new IllegalStateException(String.join(" ", words) + " failed: " + input + "\n" + output);
    }
    return output;
  }
}
