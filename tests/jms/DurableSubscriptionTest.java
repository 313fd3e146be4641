import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class DurableSubscriptionTest extends JmsCase {
  private Connection client;
  private Session own;

  @BeforeEach
  void connectClient() throws JMSException {
    client = connectAsClient();
    own = client.createSession();
  }

  private void comeBack() throws JMSException {
    client.close();
    connectClient();
  }

  @Test
  void keepsWhatIsPublishedWhileItsClientIsAway() throws Exception {
    MessageConsumer consumer = own.createDurableConsumer(topic(), "sub");
    send(topic(), "read");
    expect(consumer, "read");
    client.close();
    send(topic(), "a", "b");
    connectClient();
    expectOnly(own.createDurableConsumer(topic(), "sub"), topic(), "a", "b");
  }

  @Test
  void resumesWithTheSameWildcardAndSelector() throws Exception {
    String selector = orEnd("size > 1");
    own.createDurableConsumer(topic("+"), "sub", selector, false).close();
    send(topic("a"), text("small", Map.of("size", 1)));
    send(topic("b"), text("large", Map.of("size", 2)));
    comeBack();
    expectOnly(own.createDurableConsumer(topic("+"), "sub", selector, false), topic("a"), "large");
  }

  @Test
  void belongsToItsClientIdAndName() throws Exception {
    own.createDurableConsumer(topic(), "sub").close();
    send(topic(), "kept");
    Session stranger = connect("jms.clientID=" + name + "-other").createSession();
    expectOnly(stranger.createDurableConsumer(topic(), "sub"), topic());
    expectOnly(own.createDurableConsumer(topic(), "other"), topic());
    expect(own.createDurableConsumer(topic(), "sub"), "kept");
  }

  @Test
  void colonsDoNotConfuseClientIdsWithNames() throws Exception {
    own.createDurableConsumer(topic(), "a:b").close();
    send(topic(), "kept");
    expectOnly(connect("jms.clientID=" + name + ":a").createSession().createDurableConsumer(topic(), "b"), topic());
    expect(own.createDurableConsumer(topic(), "a:b"), "kept");
  }

  @Test
  void takesTheLongestNameThatJmsPromises() throws Exception {
    String longest = "Az09_.-x".repeat(16);
    own.createDurableConsumer(topic(), longest).close();
    send(topic(), "kept");
    expectOnly(own.createDurableConsumer(topic(), longest), topic(), "kept");
  }

  @Test
  void startsAfreshWithAnotherTopic() throws Exception {
    own.createDurableConsumer(topic("old"), "sub").close();
    send(topic("old"), "backlog");
    MessageConsumer consumer = own.createDurableConsumer(topic("new"), "sub");
    send(topic("old"), "old");
    send(topic("new"), "new");
    expectOnly(consumer, topic("new"), "new");
  }

  @Test
  void startsAfreshWithAnotherSelector() throws Exception {
    own.createDurableConsumer(topic(), "sub", "size > 1", false).close();
    send(topic(), text("backlog", Map.of("size", 9)));
    MessageConsumer consumer = own.createDurableConsumer(topic(), "sub", orEnd("size > 5"), false);
    send(topic(), text("small", Map.of("size", 2)));
    send(topic(), text("large", Map.of("size", 6)));
    expectOnly(consumer, topic(), "large");
  }

  @Test
  void startsAfreshWithAnotherNoLocal() throws Exception {
    own.createDurableConsumer(topic(), "sub", null, false).close();
    send(topic(), "backlog");
    expectOnly(own.createDurableConsumer(topic(), "sub", null, true), topic());
  }

  @Test
  void noLocalSkipsEveryConnectionWithItsClientId() throws Exception {
    own.createDurableConsumer(topic(), "sub", null, true).close();
    send(own, topic(), "first connection");
    comeBack();
    send(own, topic(), "second connection");
    send(topic(), "foreign");
    expectOnly(own.createDurableConsumer(topic(), "sub", null, true), topic(), "foreign");
  }

  @Test
  void hasOneConsumerAtATime() throws Exception {
    MessageConsumer first = own.createDurableConsumer(topic(), "sub");
    assertThrows(JMSException.class, () -> client.createSession().createDurableConsumer(topic(), "sub"));
    send(topic(), "still");
    expect(first, "still");
  }

  @Test
  void redeliversWhatWasNotAcknowledged() throws Exception {
    MessageConsumer consumer = client.createSession(Session.CLIENT_ACKNOWLEDGE).createDurableConsumer(topic(), "sub");
    send(topic(), "done", "undone");
    expect(consumer, "done").acknowledge();
    expect(consumer, "undone");
    comeBack();
    expectDelivery(own.createDurableConsumer(topic(), "sub"), "undone", 2);
  }

  @Test
  void unsubscribingDropsTheBacklog() throws Exception {
    own.createDurableConsumer(topic(), "sub").close();
    send(topic(), "backlog");
    comeBack();
    own.unsubscribe("sub");
    send(topic(), "later");
    expectOnly(own.createDurableConsumer(topic(), "sub"), topic());
  }

  @Test
  void unsubscribingAnUnknownNameIsAnInvalidDestination() throws Exception {
    own.createDurableConsumer(topic(), "sub").close();
    own.unsubscribe("sub");
    assertThrows(InvalidDestinationException.class, () -> own.unsubscribe("sub"));
    assertThrows(InvalidDestinationException.class, () -> own.unsubscribe("never"));
  }

  @Test
  void anotherClientCannotUnsubscribeIt() throws Exception {
    own.createDurableConsumer(topic(), "sub").close();
    send(topic(), "kept");
    Session stranger = connect("jms.clientID=" + name + "-other").createSession();
    assertThrows(InvalidDestinationException.class, () -> stranger.unsubscribe("sub"));
    assertThrows(InvalidDestinationException.class, () -> session.unsubscribe("sub"));
    expect(own.createDurableConsumer(topic(), "sub"), "kept");
  }

  @Test
  void unsubscribingIsRefusedWhileItHasAConsumer() throws Exception {
    MessageConsumer consumer = own.createDurableConsumer(topic(), "sub");
    assertThrows(JMSException.class, () -> own.unsubscribe("sub"));
    send(topic(), "still");
    expect(consumer, "still");
  }

  @Test
  void unsubscribingIsRefusedWhileAMessageIsInATransaction() throws Exception {
    Session transacted = client.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = transacted.createDurableConsumer(topic(), "sub");
    send(topic(), "held");
    expect(consumer, "held");
    consumer.close();
    assertThrows(JMSException.class, () -> own.unsubscribe("sub"));
    transacted.rollback();
    roundTrip(client); // Only now does Qpid detach the closed consumer, and it does not wait for that.
    expectDelivery(own.createDurableConsumer(topic(), "sub"), "held", 2);
  }
}
