import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SharedSubscriptionTest extends JmsCase {
  @Test
  void aGlobalNonDurableOneIsSharedFairly() throws Exception {
    expectFairShares(topic(), connect(), connect(), by -> by.createSharedConsumer(topic(), name));
  }

  @Test
  void aGlobalDurableOneIsSharedFairly() throws Exception {
    expectFairShares(topic(), connect(), connect(), by -> by.createSharedDurableConsumer(topic(), name));
  }

  @Test
  void aClientsNonDurableOneIsSharedFairly() throws Exception {
    Connection client = connectAsClient();
    expectFairShares(topic(), client, client, by -> by.createSharedConsumer(topic(), name));
  }

  @Test
  void aClientsDurableOneIsSharedFairly() throws Exception {
    Connection client = connectAsClient();
    expectFairShares(topic(), client, client, by -> by.createSharedDurableConsumer(topic(), name));
  }

  @Test
  void oneNameMeansAnotherSubscriptionForEachClientIdAndDurability() throws Exception {
    List<MessageConsumer> consumers = new ArrayList<>();
    for (Connection client : List.of(connect(), connectAsClient(), connect("jms.clientID=" + name + "-other"))) {
      consumers.add(client.createSession().createSharedConsumer(topic(), name));
      consumers.add(client.createSession().createSharedDurableConsumer(topic(), name));
    }
    send(topic(), "a", "b");
    for (MessageConsumer consumer : consumers) {
      expect(consumer, "a", "b");
    }
  }

  @Test
  void aNonDurableOneLastsUntilItsLastConsumerCloses() throws Exception {
    MessageConsumer first = connect().createSession().createSharedConsumer(topic(), name);
    MessageConsumer second = connect("jms.prefetchPolicy.all=0").createSession().createSharedConsumer(topic(), name);
    send(topic(), "handed on", "unread");
    first.close();
    expect(second, "handed on");
    second.close();
    send(topic(), "missed");
    expectOnly(session.createSharedConsumer(topic(), name), topic());
  }

  @Test
  void aDurableOneKeepsMessagesWithoutConsumers() throws Exception {
    Connection first = connect();
    first.createSession().createSharedDurableConsumer(topic(), name);
    first.close();
    send(topic(), "a", "b");
    expectOnly(session.createSharedDurableConsumer(topic(), name), topic(), "a", "b");
  }

  @Test
  void whatAConsumerLeavesUnacknowledgedGoesToAnother() throws Exception {
    Connection leaving = connect();
    MessageConsumer first = leaving.createSession(Session.CLIENT_ACKNOWLEDGE).createSharedConsumer(topic(), name);
    send(topic(), "dropped");
    expect(first, "dropped");
    MessageConsumer second = session.createSharedConsumer(topic(), name);
    leaving.close();
    expectDelivery(second, "dropped", 2);
  }

  @Test
  void aSelectorAppliesToTheWholeSubscription() throws Exception {
    session.createSharedDurableConsumer(topic(), name, orEnd("size > 1")).close();
    send(topic(), text("small", Map.of("size", 1)));
    send(topic(), text("large", Map.of("size", 2)));
    expectOnly(session.createSharedDurableConsumer(topic(), name, orEnd("size > 1")), topic(), "large");
  }

  @Test
  void aNonDurableOneInUseRefusesAnotherTopicOrSelector() throws Exception {
    MessageConsumer consumer = session.createSharedConsumer(topic(), name);
    Session other = connect().createSession();
    assertThrows(JMSException.class, () -> other.createSharedConsumer(topic("other"), name));
    assertThrows(JMSException.class, () -> other.createSharedConsumer(topic(), name, "size > 1"));
    send(topic(), "a", "b");
    expectOnly(consumer, topic(), "a", "b");
  }

  @Test
  void aDurableOneInUseRefusesAnotherTopicOrSelector() throws Exception {
    MessageConsumer consumer = session.createSharedDurableConsumer(topic(), name);
    Session other = connect().createSession();
    assertThrows(JMSException.class, () -> other.createSharedDurableConsumer(topic("other"), name));
    assertThrows(JMSException.class, () -> other.createSharedDurableConsumer(topic(), name, "size > 1"));
    send(topic(), "a", "b");
    expectOnly(consumer, topic(), "a", "b");
  }

  @Test
  void anIdleDurableOneStartsAfreshWithAnotherTopic() throws Exception {
    session.createSharedDurableConsumer(topic("old"), name).close();
    send(topic("old"), "backlog");
    MessageConsumer consumer = session.createSharedDurableConsumer(topic("new"), name);
    send(topic("new"), "new");
    expectOnly(consumer, topic("new"), "new");
  }

  @Test
  @BusOnly("Artemis allows it, though JMS does not")
  void anUnsharedDurableNameCannotBeShared() throws Exception {
    Session own = connectAsClient().createSession();
    own.createDurableConsumer(topic(), name).close();
    send(topic(), "kept");
    assertThrows(JMSException.class, () -> own.createSharedDurableConsumer(topic(), name));
    expect(own.createDurableConsumer(topic(), name), "kept");
  }

  @Test
  @BusOnly("Artemis allows it, though JMS does not")
  void aSharedDurableNameCannotBeTakenUnshared() throws Exception {
    Session own = connectAsClient().createSession();
    own.createSharedDurableConsumer(topic(), name).close();
    send(topic(), "kept");
    assertThrows(JMSException.class, () -> own.createDurableConsumer(topic(), name));
    expect(own.createSharedDurableConsumer(topic(), name), "kept");
  }

  @Test
  void anyConnectionUnsubscribesAnIdleGlobalOne() throws Exception {
    session.createSharedDurableConsumer(topic(), name).close();
    send(topic(), "backlog");
    connect().createSession().unsubscribe(name);
    assertThrows(InvalidDestinationException.class, () -> session.unsubscribe(name));
    expectOnly(session.createSharedDurableConsumer(topic(), name), topic());
  }

  @Test
  void aClientUnsubscribesItsOwn() throws Exception {
    Session own = connectAsClient().createSession();
    own.createSharedDurableConsumer(topic(), name).close();
    send(topic(), "backlog");
    own.unsubscribe(name);
    expectOnly(own.createSharedDurableConsumer(topic(), name), topic());
  }

  @Test
  @BusOnly("Artemis reports no error, though JMS asks for one")
  void unsubscribingIsRefusedWhileAnotherConnectionConsumes() throws Exception {
    MessageConsumer consumer = session.createSharedDurableConsumer(topic(), name);
    Session other = connect().createSession();
    assertThrows(JMSException.class, () -> other.unsubscribe(name));
    send(topic(), "still");
    expect(consumer, "still");
  }
}
