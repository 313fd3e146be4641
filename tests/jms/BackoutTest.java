import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class BackoutTest extends JmsCase {
  private Provider.Backout backout;

  @BeforeEach
  void sendPoison() throws Exception {
    backout = provider.queueWithBackout(name);
    send(backout.queue(), text("poison", Map.of("order", 7)));
  }

  @Test
  void aMessageMovesAfterTooManyRollbacks() throws Exception {
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    MessageConsumer consumer = transacted.createConsumer(backout.queue());
    for (int count = 1; count <= Provider.BACKOUT_THRESHOLD; count++) {
      expectDelivery(consumer, "poison", count);
      transacted.rollback();
    }
    expectOnly(consumer, backout.queue());
    expectMoved();
  }

  @Test
  void aMessageMovesAfterTooManyConsumersLeaveIt() throws Exception {
    for (int count = 1; count <= Provider.BACKOUT_THRESHOLD; count++) {
      try (Connection failing = connect()) {
        Session forgetful = failing.createSession(Session.CLIENT_ACKNOWLEDGE);
        expectDelivery(forgetful.createConsumer(backout.queue()), "poison", count);
      }
    }
    expectOnly(backout.queue());
    expectMoved();
  }

  @Test
  void aMessageThatWasOnlyPrefetchedNeverMoves() throws Exception {
    for (int round = 0; round <= Provider.BACKOUT_THRESHOLD; round++) {
      MessageConsumer consumer = session.createConsumer(backout.queue());
      awaitPrefetch(consumer, 1);
      consumer.close();
    }
    expectOnly(backout.queue(), "poison");
  }

  @Test
  void aRejectedMessageMovesAtOnce() throws Exception {
    Message message = next(connection.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(backout.queue()));
    message.setIntProperty("JMS_AMQP_ACK_TYPE", AcknowledgementTest.REJECTED);
    message.acknowledge();
    expectMoved();
  }

  private void expectMoved() throws JMSException {
    assertEquals(7, expect(session.createConsumer(backout.target()), "poison").getIntProperty("order"));
  }
}
