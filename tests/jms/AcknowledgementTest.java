import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class AcknowledgementTest extends JmsCase {
  // Qpid's own session modes, and the outcomes that its property JMS_AMQP_ACK_TYPE chooses.
  private static final int NO_ACKNOWLEDGE = 100;
  private static final int INDIVIDUAL_ACKNOWLEDGE = 101;
  static final int REJECTED = 2;
  private static final int RELEASED = 3;
  private static final int FAILED = 4;
  private static final int UNDELIVERABLE_HERE = 5;

  private Queue queue;
  private Connection client;

  @BeforeEach
  void fillQueue() throws Exception {
    queue = queue();
    send(queue, "a", "b", "c");
    client = connect();
  }

  @ParameterizedTest
  @ValueSource(ints = {Session.AUTO_ACKNOWLEDGE, Session.DUPS_OK_ACKNOWLEDGE, NO_ACKNOWLEDGE})
  void receivingIsEnoughInTheAutomaticModes(int mode) throws Exception {
    expect(client.createSession(mode).createConsumer(queue), "a", "b", "c");
    client.close();
    expectOnly(queue);
  }

  @Test
  void aClientAcknowledgementCoversAllThatWasReceived() throws Exception {
    MessageConsumer consumer = client.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    Message first = expect(consumer, "a");
    expect(consumer, "b");
    first.acknowledge();
    expect(consumer, "c");
    client.close();
    expectOnly(queue, "c");
  }

  @Test
  void anIndividualAcknowledgementCoversOneMessage() throws Exception {
    MessageConsumer consumer = client.createSession(INDIVIDUAL_ACKNOWLEDGE).createConsumer(queue);
    Message middle = expect(consumer, "a", "b");
    expect(consumer, "c");
    middle.acknowledge();
    client.close();
    expectOnly(queue, "a", "c");
  }

  @Test
  void anAcknowledgementCountsAfterItsConsumerHasClosed() throws Exception {
    MessageConsumer consumer = client.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    Message first = expect(consumer, "a");
    consumer.close();
    first.acknowledge();
    client.close();
    expectOnly(queue, "b", "c");
  }

  @Test
  void anUnacknowledgedMessageIsHiddenFromOthers() throws Exception {
    expect(client.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue), "a", "b", "c");
    MessageConsumer other = session.createConsumer(queue);
    assertNull(other.receiveNoWait());
    client.close();
    assertEquals(Set.of("a", "b", "c"), Set.of(bodyOf(next(other)), bodyOf(next(other)), bodyOf(next(other))));
  }

  @Test
  void recoverStartsAgainAtTheFirstUnacknowledged() throws Exception {
    Session own = client.createSession(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = own.createConsumer(queue);
    expect(consumer, "a").acknowledge();
    expect(consumer, "b");
    own.recover();
    expectDelivery(consumer, "b", 2);
    expect(consumer, "c").acknowledge();
    client.close();
    expectOnly(queue);
  }

  @ParameterizedTest
  @ValueSource(strings = {"consumer", "session", "connection"})
  void whatWasOnlyPrefetchedIsNotRedeliveredAfterClosingThe(String closed) throws Exception {
    Session own = client.createSession();
    MessageConsumer consumer = own.createConsumer(queue);
    expect(consumer, "a");
    awaitPrefetch(consumer, 2);
    Map.<String, AutoCloseable>of("consumer", consumer, "session", own, "connection", client).get(closed).close();
    MessageConsumer later = session.createConsumer(queue);
    expectDelivery(later, "b", 1);
    expectDelivery(later, "c", 1);
  }

  @Test
  void closingASessionMarksOnlyWhatItsApplicationSaw() throws Exception {
    Session own = client.createSession(Session.CLIENT_ACKNOWLEDGE);
    MessageConsumer consumer = own.createConsumer(queue);
    expect(consumer, "a");
    awaitPrefetch(consumer, 2);
    own.close();
    MessageConsumer later = session.createConsumer(queue);
    expectDelivery(later, "a", 2);
    expectDelivery(later, "b", 1);
  }

  @Test
  void eachFailedDeliveryIsCounted() throws Exception {
    for (int count = 1; count <= 4; count++) {
      try (Session own = client.createSession(Session.CLIENT_ACKNOWLEDGE)) {
        expectDelivery(own.createConsumer(queue), "a", count);
      }
    }
  }

  @Test
  @BusOnly("Artemis marks them only sometimes")
  void aLostConnectionMarksWhatItHeld() throws Exception {
    Proxy proxy = proxyTo(provider.port);
    expect(connect(proxy.port()).createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue), "a", "b", "c");
    proxy.close();
    MessageConsumer later = session.createConsumer(queue);
    for (String body : List.of("a", "b", "c")) {
      expectDelivery(later, body, 2);
    }
  }

  @Test
  void aListenerThatThrowsGetsTheMessageAgain() throws Exception {
    List<Message> got = new CopyOnWriteArrayList<>();
    client
        .createSession()
        .createConsumer(queue)
        .setMessageListener(
            message -> {
              got.add(message);
              if (got.size() == 1) {
                throw new IllegalArgumentException("not yet");
              }
            });
    Waiting.until("one has come twice", () -> got.size() == 4);
    client.close();
    assertEquals(2, Collections.frequency(got, got.get(0)));
    expectOnly(queue);
  }

  @ParameterizedTest
  @CsvSource({RELEASED + ", 1", FAILED + ", 2"})
  void aMessageThatIsGivenBackComesAgain(int outcome, int count) throws Exception {
    expectDelivery(settleFirstAs(outcome), "a", count);
  }

  @Test
  void aRejectedMessageLeavesTheQueue() throws Exception {
    settleFirstAs(REJECTED);
    client.close();
    expectOnly(queue, "b", "c");
  }

  @Test
  void aMessageThatIsUndeliverableHereGoesToAnotherConsumer() throws Exception {
    expect(settleFirstAs(UNDELIVERABLE_HERE), "b");
    expectDelivery(session.createConsumer(queue), "a", 2);
  }

  private MessageConsumer settleFirstAs(int outcome) throws JMSException {
    client = connect("jms.prefetchPolicy.all=0");
    MessageConsumer consumer = client.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
    Message message = expect(consumer, "a");
    message.setIntProperty("JMS_AMQP_ACK_TYPE", outcome);
    message.acknowledge();
    roundTrip(client);
    return consumer;
  }
}
