import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TemporaryQueue;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

class KillTest extends JmsCase {
  @Test
  void whatWasSentAndSubscribedSurvives() throws Exception {
    Queue queue = queue();
    Session own = connectAsClient().createSession();
    own.createDurableConsumer(topic(), "sub", orEnd("colour IS NULL"), false);
    own.createDurableConsumer(topic(), "gone").close();
    own.unsubscribe("gone");
    session.createSharedDurableConsumer(topic("+"), name).close();
    send(topic(), "a", "b");
    MessageProducer producer = session.createProducer(queue);
    for (String body : numbers(20)) {
      producer.send(session.createTextMessage(body));
    }

    killAndRestart();
    expectOnly(queue, numbers(20));
    Session again = connectAsClient().createSession();
    assertThrows(InvalidDestinationException.class, () -> again.unsubscribe("gone"));
    send(topic(), "c");
    send(topic(), text("red", Map.of("colour", "red")));
    expectOnly(again.createDurableConsumer(topic(), "sub", orEnd("colour IS NULL"), false), topic(), "a", "b", "c");
    expectOnly(session.createSharedDurableConsumer(topic("+"), name), topic(), "a", "b", "c", "red");
  }

  @Test
  void aCommittedTransactionStandsAndAnOpenOneIsUndone() throws Exception {
    Queue in = queue("in");
    Queue out = queue("out");
    send(in, "open", "committed");
    Connection client = connect("jms.prefetchPolicy.all=0");
    for (String body : List.of("open", "committed")) {
      Session transacted = client.createSession(Session.SESSION_TRANSACTED);
      expect(transacted.createConsumer(in), body);
      send(transacted, out, body);
      if (body.equals("committed")) {
        transacted.commit();
      }
    }

    killAndRestart();
    expectOnly(in, "open");
    expectOnly(out, "committed");
  }

  @Test
  void aStreamOfMovesNeitherLosesNorDoublesAMessage() throws Exception {
    Queue in = queue("in");
    Queue out = queue("out");
    Session filling = connection.createSession(Session.SESSION_TRANSACTED);
    send(filling, in, numbers(3000));
    filling.commit();
    List<String> committed = new CopyOnWriteArrayList<>();

    for (int round = 0; round < 2; round++) {
      List<Thread> movers = new ArrayList<>();
      int before = committed.size();
      for (int mover = 0; mover < 3; mover++) {
        Session transacted = connect("jms.prefetchPolicy.all=10").createSession(Session.SESSION_TRANSACTED);
        movers.add(new Thread(() -> moveUntilKilled(transacted, in, out, committed)));
      }
      movers.forEach(Thread::start);
      Waiting.until("the moves are under way", () -> committed.size() >= before + 90);
      provider.kill();
      for (Thread mover : movers) {
        mover.join();
      }
      provider.start();
    }

    reconnect();
    List<String> left = drain(in);
    List<String> moved = drain(out);
    assertFalse(left.isEmpty(), "The kills came too late");
    assertEquals(List.of(numbers(3000)), inNumericOrder(left, moved));
    assertTrue(moved.containsAll(committed), "A commit that had returned was undone");
    assertEquals(0, moved.size() % 3, "Part of a transaction was kept");
  }

  @Test
  @BusOnly("Artemis does not store that a delivery was under way, unless it is told to")
  void whatWasBeingConsumedIsMarkedRedelivered() throws Exception {
    Queue consumed = queue("consumed");
    Queue untouched = queue("untouched");
    send(consumed, "seen");
    send(untouched, "unseen");
    expect(connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(consumed), "seen");

    killAndRestart();
    assertTrue(expect(session.createConsumer(consumed), "seen").getJMSRedelivered());
    expectDelivery(session.createConsumer(untouched), "unseen", 1);
  }

  @Test
  @BusOnly("It looks with MQSC")
  void nothingTemporarySurvives() throws Exception {
    TemporaryQueue temporary = session.createTemporaryQueue();
    send(temporary, "lost");
    session.createConsumer(topic());
    session.createSharedConsumer(topic(), name);
    String everything = "DISPLAY QLOCAL(*)\nDISPLAY SUB(*) ALL";
    String before = bus().mqsc(everything);
    assertTrue(before.contains(temporary.getQueueName()) && before.contains(topic().getTopicName()), before);

    killAndRestart();
    String after = bus().mqsc(everything);
    assertFalse(after.contains(temporary.getQueueName()) || after.contains(topic().getTopicName()), after);
  }

  private static void moveUntilKilled(Session transacted, Queue from, Queue to, List<String> committed) {
    try {
      MessageConsumer consumer = transacted.createConsumer(from);
      MessageProducer producer = transacted.createProducer(to);
      while (true) {
        List<String> bodies = new ArrayList<>();
        while (bodies.size() < 3) {
          Message message = consumer.receive();
          if (message == null) {
            return;
          }
          bodies.add(bodyOf(message));
          producer.send(transacted.createTextMessage(bodyOf(message)));
        }
        transacted.commit();
        committed.addAll(bodies);
      }
    } catch (JMSException killed) {
      // That is how it ends.
    }
  }
}
