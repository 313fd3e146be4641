import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.List;
import org.apache.qpid.jms.JmsQueue;
import org.apache.qpid.jms.JmsTopic;

/** ArtemisServer, where the start of a name decides what a queue does. */
final class ArtemisProvider extends Provider {
  @Override
  Topic topic(String pattern) {
    return new JmsTopic(pattern.replace('/', '.').replace('+', '*'));
  }

  @Override
  Queue queue(String name) {
    return new JmsQueue(name);
  }

  @Override
  Queue undefinedQueue(String name) {
    return new JmsQueue("missing." + name);
  }

  @Override
  Queue smallQueue(String name) {
    return new JmsQueue("full." + name);
  }

  @Override
  Backout queueWithBackout(String name) {
    return new Backout(new JmsQueue("poison." + name), new JmsQueue("backout"));
  }

  @Override
  int impatientPort() {
    return sparePort;
  }

  @Override
  List<String> command() {
    return List.of(
        "java",
        "-Xmx1g",
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-DdottedNamesOnly=true",
        "-cp",
        System.getProperty("java.class.path"),
        "ArtemisServer",
        folder.toString(),
        "tcp://127.0.0.1:" + port + "?protocols=AMQP",
        "tcp://127.0.0.1:" + sparePort + "?protocols=AMQP;amqpIdleTimeout=2000");
  }

  @Override
  String signOfLife() {
    return "Artemis is up";
  }
}
