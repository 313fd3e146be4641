import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

@BusOnly("JMS has no retained publications; they come from IBM MQ")
class RetainedTest extends JmsCase {
  private void retain(Topic topic, String body) throws JMSException {
    send(topic, text(body, Map.of("JMS_IBM_Retain", 1)));
  }

  @Test
  void aLateSubscriberGetsTheLastOneMarkedAsSuch() throws Exception {
    retain(topic(), "old");
    retain(topic(), "last");
    send(topic(), "passing");
    MessageConsumer late = session.createConsumer(topic());
    assertEquals("1", expect(late, "last").getStringProperty("tb_retain"));
    expectOnly(late, topic());
  }

  @Test
  void theGatewaysOwnPropertyRetainsToo() throws Exception {
    send(topic(), text("kept", Map.of("tb_retain", "1")));
    expectOnly(session.createConsumer(topic()), topic(), "kept");
  }

  @Test
  void aZeroDoesNotRetain() throws Exception {
    send(topic(), text("passing", Map.of("JMS_IBM_Retain", 0)));
    expectOnly(session.createConsumer(topic()), topic());
  }

  @Test
  void anEmptyOneClearsIt() throws Exception {
    retain(topic(), "old");
    retain(topic(), "");
    expectOnly(session.createConsumer(topic()), topic());
  }

  @Test
  void wildcardsAndSelectorsApply() throws Exception {
    for (String place : List.of("in/a", "in/b", "in/skipped", "out/a")) {
      send(topic(place), text(place, Map.of("JMS_IBM_Retain", 1, "place", place)));
    }
    MessageConsumer late = session.createConsumer(topic("in/+"), orEnd("place <> 'in/skipped'"));
    assertEquals(List.of("in/a", "in/b"), rest(late, topic("in/a")).stream().sorted().toList());
  }

  @Test
  void aDurableSubscriptionGetsItWhenMadeAndNotWhenResumed() throws Exception {
    retain(topic(), "state");
    Session own = connectAsClient().createSession();
    try (MessageConsumer made = own.createDurableConsumer(topic(), "sub")) {
      expect(made, "state");
    }
    expectOnly(own.createDurableConsumer(topic(), "sub"), topic());
  }

  @Test
  void aSharedSubscriptionGetsItOnce() throws Exception {
    retain(topic(), "state");
    MessageConsumer first = session.createSharedConsumer(topic(), name);
    expect(first, "state");
    MessageConsumer second = connect().createSession().createSharedConsumer(topic(), name);
    first.close();
    expectOnly(second, topic());
  }

  @Test
  void onlyACommitRetains() throws Exception {
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageProducer producer = transacted.createProducer(topic());
    producer.send(text("committed", Map.of("JMS_IBM_Retain", 1)));
    transacted.commit();
    producer.send(text("rolled back", Map.of("JMS_IBM_Retain", 1)));
    transacted.rollback();
    expectOnly(session.createConsumer(topic()), topic(), "committed");
  }
}
