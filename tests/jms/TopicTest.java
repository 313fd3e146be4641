import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class TopicTest extends JmsCase {
  @Test
  void everySubscriberGetsEveryPublicationInOrder() throws Exception {
    MessageConsumer first = session.createConsumer(topic());
    MessageConsumer second = connect().createSession().createConsumer(topic());
    send(topic(), numbers(50));
    expectOnly(first, topic(), numbers(50));
    expectOnly(second, topic(), numbers(50));
  }

  @Test
  void aPublicationWithoutSubscribersIsAcceptedAndNotKept() throws Exception {
    send(topic(), "early");
    expectOnly(session.createConsumer(topic()), topic());
  }

  @Test
  void aNonDurableSubscriptionEndsWithItsConsumer() throws Exception {
    MessageConsumer consumer = session.createConsumer(topic());
    send(topic(), "unread");
    consumer.close();
    send(topic(), "missed");
    expectOnly(session.createConsumer(topic()), topic());
  }

  @ParameterizedTest
  @CsvSource({"a/+, a/b a/c", "+/b, a/b x/b", "a/#, a a/b a/c a/b/c", "a/+/c, a/b/c", "#, a a/b a/c a/b/c x/b"})
  void wildcardsMatchLevels(String pattern, String matches) throws Exception {
    expectMatches(topic(pattern), matches);
  }

  @ParameterizedTest
  @CsvSource({"a/*, a/b a/c", "*/b, a/b x/b", "a//., a a/b a/c a/b/c", "a//*, a/b a/c a/b/c",
              "a//c?syntax=was, a/c a/b/c", "a/+?syntax=mq, a/b a/c"})
  @BusOnly("Artemis does not have WebSphere's wildcards")
  void webSpheresWildcardsMatchLevels(String pattern, String matches) throws Exception {
    expectMatches(topic(pattern), matches);
  }

  @ParameterizedTest
  @ValueSource(strings = {"+/*", "a//c"})
  @BusOnly("Artemis has one dialect of wildcards")
  void aPatternWhoseDialectIsUnclearIsRefused(String pattern) throws Exception {
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(topic(pattern)));
  }

  @Test
  void aWildcardSubscriberSeesTheTopicOfEachPublication() throws Exception {
    MessageConsumer consumer = session.createConsumer(topic("#"));
    send(topic("a/b"), "one");
    assertEquals(topic("a/b"), next(consumer).getJMSDestination());
  }

  @Test
  void anAnonymousProducerReachesTopicsAndQueues() throws Exception {
    Queue queue = queue();
    MessageConsumer subscriber = session.createConsumer(topic());
    MessageProducer producer = session.createProducer(null);
    producer.send(topic(), session.createTextMessage("published"));
    producer.send(queue, session.createTextMessage("put"));
    expectOnly(subscriber, topic(), "published");
    expectOnly(queue, "put");
  }

  @Test
  @BusOnly("Artemis has one address for both, and refuses the receiver")
  void aTopicAndAQueueOfOneNameAreApart() throws Exception {
    Queue queue = queue();
    Topic topic = session.createTopic(queue.getQueueName());
    MessageConsumer subscriber = session.createConsumer(topic);
    send(topic, "published");
    send(queue, "put");
    expectOnly(subscriber, topic, "published");
    expectOnly(queue, "put");
  }

  @Test
  void noLocalSkipsWhatTheSameConnectionPublished() throws Exception {
    Connection own = connect();
    MessageConsumer picky = own.createSession().createConsumer(topic(), null, true);
    MessageConsumer plain = own.createSession().createConsumer(topic());
    send(own.createSession(), topic(), "local");
    send(topic(), "foreign");
    expectOnly(picky, topic(), "foreign");
    expectOnly(plain, topic(), "local", "foreign");
  }

  @Test
  void aListenerGetsMoreThanItsPrefetch() throws Exception {
    List<String> got = new CopyOnWriteArrayList<>();
    collect(connect("jms.prefetchPolicy.all=10").createSession().createConsumer(topic()), got);
    send(topic(), numbers(200));
    Waiting.until("all have come", () -> got.size() >= 200);
    assertEquals(List.of(numbers(200)), got);
  }

  @Test
  void aSubscriberThatStopsReadingDelaysNoOther() throws Exception {
    MessageConsumer stalled = connect("jms.prefetchPolicy.all=1").createSession().createConsumer(topic());
    MessageConsumer reading = session.createConsumer(topic());
    send(topic(), numbers(100));
    expect(reading, numbers(100));
    expect(stalled, numbers(100));
  }

  private void expectMatches(Topic pattern, String matches) throws JMSException {
    MessageConsumer consumer = session.createConsumer(pattern);
    for (String published : List.of("a", "a/b", "a/c", "a/b/c", "x/b")) {
      send(topic(published), published);
    }
    String[] expected = matches.split(" ");
    expectOnly(consumer, topic(expected[0]), expected);
  }
}
