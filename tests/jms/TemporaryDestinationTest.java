import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.Topic;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TemporaryDestinationTest extends JmsCase {
  @ParameterizedTest
  @ValueSource(strings = {"queue", "topic"})
  void othersSendToItAndItsOwnerReceives(String kind) throws Exception {
    Session owner = connect().createSession();
    Destination first = create(owner, kind);
    Destination second = create(owner, kind);
    MessageConsumer consumer = owner.createConsumer(first);
    send(second, "elsewhere");
    send(first, "a", "b");
    assertEquals(first, expect(consumer, "a").getJMSDestination());
    expectOnly(consumer, first, "b");
  }

  @Test
  void aQueueOutlivesItsSessionAndItsConsumers() throws Exception {
    Session maker = connection.createSession();
    TemporaryQueue queue = maker.createTemporaryQueue();
    maker.createConsumer(queue);
    maker.close();
    send(queue, "kept");
    expectOnly(queue, "kept");
  }

  @Test
  void aTopicServesEverySubscriber() throws Exception {
    TemporaryTopic topic = session.createTemporaryTopic();
    MessageConsumer first = session.createConsumer(topic);
    MessageConsumer second = session.createConsumer(topic);
    send(topic, "both");
    expect(first, "both");
    expect(second, "both");
  }

  @ParameterizedTest
  @ValueSource(strings = {"queue", "topic"})
  void itIsDeletedWithItsConnection(String kind) throws Exception {
    Connection owner = connect();
    Destination temporary = asOthersSeeIt(create(owner.createSession(), kind));
    send(temporary, "in time");
    owner.close();
    assertThrows(InvalidDestinationException.class, () -> send(temporary, "late"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"queue", "topic"})
  void sendsFailOnceItIsDeleted(String kind) throws Exception {
    Destination original = create(connect().createSession(), kind);
    Destination temporary = asOthersSeeIt(original);
    MessageProducer attached = session.createProducer(temporary);
    MessageProducer anonymous = session.createProducer(null);
    attached.send(session.createTextMessage("in time"));
    if (original instanceof TemporaryQueue queue) {
      queue.delete();
    } else {
      ((TemporaryTopic) original).delete();
    }
    assertThrows(JMSException.class, () -> attached.send(session.createTextMessage("late")));
    assertThrows(JMSException.class, () -> anonymous.send(temporary, session.createTextMessage("late")));
    assertThrows(InvalidDestinationException.class, () -> session.createProducer(temporary));
  }

  @Test
  void aLostConnectionTakesItsQueueAlong() throws Exception {
    Proxy proxy = proxyTo(provider.port);
    Destination temporary = asOthersSeeIt(connect(proxy.port()).createSession().createTemporaryQueue());
    send(temporary, "in time");
    proxy.close();
    Waiting.until("the queue has gone", () -> refusesProducers(temporary));
  }

  @ParameterizedTest
  @ValueSource(strings = {"queue", "topic"})
  void anotherConnectionCannotConsumeIt(String kind) throws Exception {
    Destination temporary = asOthersSeeIt(create(connect().createSession(), kind));
    assertThrows(InvalidDestinationException.class, () -> session.createConsumer(temporary));
  }

  // The client library stops the plain attempt itself.
  @Test
  @BusOnly("Artemis leaves this rule to the client")
  void anotherConnectionCannotConsumeItUnderItsName() throws Exception {
    Session owner = connect().createSession();
    Queue queue = session.createQueue(owner.createTemporaryQueue().getQueueName());
    Topic topic = session.createTopic(owner.createTemporaryTopic().getTopicName());
    assertThrows(JMSException.class, () -> session.createConsumer(queue));
    assertThrows(JMSException.class, () -> browse(queue, null));
    assertThrows(JMSException.class, () -> session.createConsumer(topic));
  }

  @Test
  @BusOnly("On Artemis it does")
  void aWildcardDoesNotRevealATemporaryTopic() throws Exception {
    MessageConsumer everything = session.createConsumer(provider.topic("#"), "place = '" + name + "'");
    send(connect().createSession().createTemporaryTopic(), text("private", Map.of("place", name)));
    send(topic(), text("public", Map.of("place", name)));
    expect(everything, "public");
  }

  private static Destination create(Session owner, String kind) throws JMSException {
    return kind.equals("queue") ? owner.createTemporaryQueue() : owner.createTemporaryTopic();
  }

  /** A copy that has been through the server, so the client library cannot know when it is deleted. */
  private Destination asOthersSeeIt(Destination temporary) throws Exception {
    Queue queue = queue();
    Message message = session.createMessage();
    message.setJMSReplyTo(temporary);
    send(queue, message);
    return next(session.createConsumer(queue)).getJMSReplyTo();
  }

  private boolean refusesProducers(Destination to) throws JMSException {
    try {
      session.createProducer(to).close();
      return false;
    } catch (InvalidDestinationException gone) {
      return true;
    }
  }
}
