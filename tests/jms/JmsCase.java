import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.ResourceAllocationException;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.lang.reflect.Method;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.Deque;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.apache.qpid.jms.JmsMessageConsumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.function.Executable;

/** Gives each case names of its own and a started connection, and closes whatever it opens. */
abstract class JmsCase {
  private static final String END = "end";
  private static int cases;

  /** No other case has it. */
  final String name = "case" + ++cases;

  Provider provider;
  Connection connection;
  Session session;

  private final Deque<AutoCloseable> opened = new ArrayDeque<>();

  @BeforeEach
  final void open() throws Exception {
    provider = Provider.current();
    reconnect();
  }

  @AfterEach
  final void close() throws Exception {
    while (!opened.isEmpty()) {
      try {
        opened.pop().close();
      } catch (JMSException broken) {
        // Some cases break their connections.
      }
    }
    boolean survived = provider.isRunning();
    provider.restore();
    assertTrue(survived, "The server has died");
  }

  final BusProvider bus() {
    return (BusProvider) provider;
  }

  /** A part of a case that Artemis does not pass, and why. */
  static void busOnly(String why, Executable part) {
    if (BusOnly.Condition.allows()) {
      assertDoesNotThrow(part, "Not asked of Artemis: " + why);
    }
  }

  final void reconnect() throws JMSException {
    connection = connect();
    session = connection.createSession();
  }

  final void killAndRestart() throws Exception {
    provider.killAndRestart();
    reconnect();
  }

  /** An option is one of Qpid's, such as "jms.clientID=a". */
  final Connection connect(String... options) throws JMSException {
    return connect(provider.port, options);
  }

  final Connection connect(int port, String... options) throws JMSException {
    List<String> query = new ArrayList<>(List.of(options));
    for (String timeout : List.of("request", "send", "close", "connect")) {
      query.add("jms." + timeout + "Timeout=" + Waiting.PATIENCE.toMillis());
    }
    String url = "amqp://127.0.0.1:" + port + "?" + String.join("&", query);
    Connection made = new JmsConnectionFactory(url).createConnection();
    opened.push(made);
    made.start();
    return made;
  }

  /** With this case's client id. */
  final Connection connectAsClient() throws JMSException {
    return connect("jms.clientID=" + name);
  }

  final Proxy proxyTo(int port) throws Exception {
    Proxy proxy = new Proxy(port);
    opened.addLast(proxy);
    return proxy;
  }

  final Queue queue() throws Exception {
    return queue("queue");
  }

  final Queue queue(String suffix) throws Exception {
    return provider.queue(name + "." + suffix);
  }

  final Topic topic() {
    return topic("topic");
  }

  final Topic topic(String pattern) {
    return provider.topic(name + "/" + pattern);
  }

  final void send(Destination to, String... bodies) throws JMSException {
    send(session, to, bodies);
  }

  static void send(Session by, Destination to, String... bodies) throws JMSException {
    try (MessageProducer producer = by.createProducer(to)) {
      for (String body : bodies) {
        producer.send(by.createTextMessage(body));
      }
    }
  }

  final void send(Destination to, Message message) throws JMSException {
    send(to, message, Message.DEFAULT_PRIORITY, Message.DEFAULT_TIME_TO_LIVE);
  }

  final void send(Destination to, Message message, int priority, long life) throws JMSException {
    try (MessageProducer producer = session.createProducer(to)) {
      producer.send(message, DeliveryMode.PERSISTENT, priority, life);
    }
  }

  final Message text(String body, Map<String, ?> properties) throws JMSException {
    Message message = session.createTextMessage(body);
    for (Map.Entry<String, ?> property : properties.entrySet()) {
      message.setObjectProperty(property.getKey(), property.getValue());
    }
    return message;
  }

  static String[] numbers(int count) {
    return IntStream.range(0, count).mapToObj(Integer::toString).toArray(String[]::new);
  }

  static Message next(MessageConsumer consumer) throws JMSException {
    Message message = consumer.receive(Waiting.PATIENCE.toMillis());
    assertNotNull(message, "No message came");
    return message;
  }

  static String bodyOf(Message message) throws JMSException {
    return message.getBody(String.class);
  }

  /** Receives these, and returns the last. */
  static Message expect(MessageConsumer consumer, String... bodies) throws JMSException {
    Message message = null;
    for (String body : bodies) {
      message = next(consumer);
      assertEquals(body, bodyOf(message));
    }
    return message;
  }

  static void expectDelivery(MessageConsumer consumer, String body, int count) throws JMSException {
    Message message = expect(consumer, body);
    assertEquals(count, message.getIntProperty("JMSXDeliveryCount"), "JMSXDeliveryCount of " + body);
    assertEquals(count > 1, message.getJMSRedelivered(), "JMSRedelivered of " + body);
  }

  /** All that the consumer gets before a last message, which this sends. That one passes a selector from orEnd(). */
  final List<String> rest(MessageConsumer consumer, Destination sentinelTo) throws JMSException {
    send(sentinelTo, text(END, Map.of(END, name)), 0, 0);
    List<String> bodies = new ArrayList<>();
    for (Message message = next(consumer); !message.propertyExists(END); message = next(consumer)) {
      bodies.add(bodyOf(message));
    }
    return bodies;
  }

  static String orEnd(String selector) {
    return "(" + selector + ") OR " + END + " IS NOT NULL";
  }

  /** Receives these and nothing else. */
  final void expectOnly(MessageConsumer consumer, Destination sentinelTo, String... bodies) throws JMSException {
    assertEquals(List.of(bodies), rest(consumer, sentinelTo));
  }

  /** Empties the queue, which must have held just these. */
  final void expectOnly(Queue queue, String... bodies) throws JMSException {
    assertEquals(List.of(bodies), drain(queue));
  }

  final List<String> drain(Queue queue) throws JMSException {
    try (MessageConsumer consumer = session.createConsumer(queue)) {
      return rest(consumer, queue);
    }
  }

  final List<String> browse(Queue queue, String selector) throws JMSException {
    try (QueueBrowser browser = session.createBrowser(queue, selector)) {
      List<String> bodies = new ArrayList<>();
      for (Enumeration<?> messages = browser.getEnumeration(); messages.hasMoreElements(); ) {
        bodies.add(bodyOf((Message) messages.nextElement()));
      }
      return bodies;
    }
  }

  static void collect(MessageConsumer consumer, List<String> bodies) throws JMSException {
    consumer.setMessageListener(
        message -> {
          try {
            bodies.add(bodyOf(message));
          } catch (JMSException failure) {
            bodies.add(failure.toString());
          }
        });
  }

  interface ConsumerMaker {
    MessageConsumer make(Session by) throws JMSException;
  }

  /** With a consumer on each connection, each message goes to just one, and neither goes short. */
  final void expectFairShares(Destination to, Connection one, Connection other, ConsumerMaker maker) throws Exception {
    List<String> first = new CopyOnWriteArrayList<>();
    List<String> second = new CopyOnWriteArrayList<>();
    collect(maker.make(one.createSession()), first);
    collect(maker.make(other.createSession()), second);
    roundTrip(one);
    roundTrip(other);
    send(to, numbers(100));
    Waiting.until("all have come", () -> first.size() + second.size() >= 100);
    assertEquals(List.of(numbers(100)), inNumericOrder(first, second));
    assertTrue(first.size() >= 40 && second.size() >= 40, "Shares of " + first.size() + " and " + second.size());
  }

  static List<String> inNumericOrder(List<String> some, List<String> more) {
    return Stream.concat(some.stream(), more.stream()).sorted(Comparator.comparing(Integer::valueOf)).toList();
  }

  /** Sends until a small queue refuses, and returns how many it took. */
  final int fill(Queue small) throws JMSException {
    MessageProducer producer = connect().createSession().createProducer(small);
    for (int accepted = 0; accepted < 200; accepted++) {
      try {
        producer.send(session.createTextMessage("x".repeat(1024)));
      } catch (ResourceAllocationException full) {
        assertTrue(accepted > 0, "It took nothing");
        return accepted;
      }
    }
    throw new AssertionError("The queue never filled");
  }

  /** Waits until the client library holds that many messages that the application has not seen. */
  static void awaitPrefetch(MessageConsumer consumer, int count) throws Exception {
    Method held = JmsMessageConsumer.class.getDeclaredMethod("getMessageQueueSize");
    held.setAccessible(true);
    Waiting.until(count + " are prefetched", () -> held.invoke(consumer).equals(count));
  }

  interface Attempt {
    void make() throws JMSException;
  }

  static boolean fails(Attempt attempt) {
    try {
      attempt.make();
      return false;
    } catch (JMSException failure) {
      return true;
    }
  }

  /** Returns once the server has read all that the connection has sent, such as credit and acknowledgements. */
  static void roundTrip(Connection through) throws JMSException {
    through.createSession().close();
  }
}
