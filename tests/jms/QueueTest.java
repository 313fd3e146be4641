import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.CompletionListener;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.qpid.jms.JmsConnectionFactory;
import org.junit.jupiter.api.Test;

class QueueTest extends JmsCase {
  @Test
  void messagesWaitForAReceiverAndComeOnceInOrder() throws Exception {
    Queue queue = queue();
    send(queue, numbers(50));
    expectOnly(queue, numbers(50));
    expectOnly(queue);
  }

  @Test
  void receiversShareAQueue() throws Exception {
    Queue queue = queue();
    expectFairShares(queue, connect(), connect(), by -> by.createConsumer(queue));
  }

  @Test
  void aReceiverWithoutPrefetchTakesOnlyWhatItAsksFor() throws Exception {
    Queue queue = queue();
    MessageConsumer pulling = connect("jms.prefetchPolicy.all=0").createSession().createConsumer(queue);
    assertNull(pulling.receiveNoWait());
    assertNull(pulling.receive(20));
    send(queue, "first", "second");
    expect(pulling, "first");
    expectOnly(queue, "second");
  }

  @Test
  void receiveNoWaitFindsWhatIsThere() throws Exception {
    Queue queue = queue();
    send(queue, "there");
    MessageConsumer consumer = connect("jms.prefetchPolicy.all=0").createSession().createConsumer(queue);
    assertEquals("there", bodyOf(consumer.receiveNoWait()));
    assertNull(consumer.receiveNoWait());
  }

  @Test
  void aBrowserShowsMessagesAndLeavesThem() throws Exception {
    Queue queue = queue();
    assertEquals(List.of(), browse(queue, null));
    send(queue, "a", "b");
    assertEquals(List.of("a", "b"), browse(queue, null));
    assertEquals(List.of("a", "b"), browse(queue, null));
    MessageConsumer consumer = session.createConsumer(queue);
    expectDelivery(consumer, "a", 1);
    expectDelivery(consumer, "b", 1);
  }

  @Test
  @BusOnly("A busy Artemis sometimes ends it early")
  void aBrowserGoesPastItsPrefetch() throws Exception {
    Queue queue = queue();
    send(queue, numbers(100));
    session = connect("jms.prefetchPolicy.all=7").createSession();
    assertEquals(List.of(numbers(100)), browse(queue, null));
  }

  @Test
  void aBrowserTakesASelector() throws Exception {
    Queue queue = queue();
    for (int size = 0; size < 6; size++) {
      send(queue, text("size " + size, Map.of("size", size)));
    }
    assertEquals(List.of("size 1", "size 5"), browse(queue, "size = 1 OR size > 4"));
    assertEquals(List.of(), browse(queue, "size > 9"));
  }

  @Test
  void anUndefinedQueueIsAnInvalidDestination() throws Exception {
    Queue missing = provider.undefinedQueue(name);
    assertThrows(InvalidDestinationException.class, () -> session.createProducer(missing));
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(missing));
    assertThrows(InvalidDestinationException.class, () -> browse(missing, null));
    expectOnly(queue());
  }

  @Test
  void anAnonymousProducerOutlivesASendToAnUndefinedQueue() throws Exception {
    Queue queue = queue();
    MessageProducer producer = session.createProducer(null);
    JMSException refusal =
        assertThrows(JMSException.class, () -> producer.send(provider.undefinedQueue(name), session.createMessage()));
    busOnly("it gives a general error", () -> assertInstanceOf(InvalidDestinationException.class, refusal));
    producer.send(queue, session.createTextMessage("found"));
    expectOnly(queue, "found");
  }

  @Test
  void aFullQueueRefusesASendAndKeepsTheRest() throws Exception {
    Queue small = provider.smallQueue(name);
    int accepted = fill(small);
    assertEquals(accepted, browse(small, null).size());
  }

  @Test
  void asynchronousSendsCompleteInOrder() throws Exception {
    Queue queue = queue();
    List<Object> outcomes = new CopyOnWriteArrayList<>();
    List<Message> sent = new ArrayList<>();
    MessageProducer producer = session.createProducer(queue);
    CompletionListener listener =
        new CompletionListener() {
          @Override
          public void onCompletion(Message message) {
            outcomes.add(message);
          }

          @Override
          public void onException(Message message, Exception failure) {
            outcomes.add(failure);
          }
        };
    for (String body : numbers(2500)) {
      Message message = session.createTextMessage(body);
      sent.add(message);
      producer.send(message, listener);
    }
    Waiting.until("all sends complete", () -> outcomes.size() >= sent.size());
    assertEquals(sent, outcomes);
    expectOnly(queue, numbers(2500));
  }

  @Test
  void presettledSendsArrive() throws Exception {
    Queue queue = queue();
    session = connect("jms.presettlePolicy.presettleProducers=true").createSession();
    send(queue, numbers(20));
    expect(session.createConsumer(queue), numbers(20));
  }

  @Test
  void theSimplifiedApiWorks() throws Exception {
    Queue queue = queue();
    try (JMSContext context = new JmsConnectionFactory("amqp://127.0.0.1:" + provider.port).createContext()) {
      context.createProducer().send(queue, "simple");
      assertEquals("simple", context.createConsumer(queue).receiveBody(String.class, Waiting.PATIENCE.toMillis()));
    }
  }
}
