package topicbridge.agent.jms;

import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.Queue;
import javax.jms.Session;
import topicbridge.agent.Settings;

/**
 * The one message by which an exactly-once link knows whether its last transaction committed. Each transaction takes
 * that message and puts one with a new token. While the broker has not decided a transaction, neither is to be seen,
 * so a commit that is still on its way cannot be missed.
 */
final class StateQueue {
  static final int WAIT_SECONDS = 3;
  private static final long LEFTOVER_MILLISECONDS = 100;
  private static final String OWNER = "tb_state_owner";
  private static final String TOKEN = "tb_state_token";

  private final Session session;
  private final String owner;
  private final MessageConsumer consumer;
  private final MessageProducer producer;

  StateQueue(Session session, Settings settings) throws JMSException {
    this.session = session;
    owner = settings.get("state owner");
    Queue queue = Destinations.queue(session, settings, settings.get("state queue"));
    consumer = session.createConsumer(queue, OWNER + " = '" + owner + "'");
    producer = session.createProducer(queue);
  }

  void replace(String oldToken, String newToken) throws JMSException {
    if (find(oldToken, oldToken) == null) {
      throw new IllegalStateException("the link's state message is missing");
    }
    put(newToken);
  }

  /** Makes that token the only one. */
  void reset(String token) throws JMSException {
    while (consumer.receive(LEFTOVER_MILLISECONDS) != null) {
      System.err.println("removed an earlier state message");
    }
    put(token);
  }

  /** Takes whichever of the two tokens the queue has, or gives null. Any other is left over from an old connection. */
  String find(String one, String other) throws JMSException {
    for (Message message; (message = consumer.receive(WAIT_SECONDS * 1000L)) != null; ) {
      String token = message.getStringProperty(TOKEN);
      if (one.equals(token) || other.equals(token)) {
        return token;
      }
    }
    return null;
  }

  private void put(String token) throws JMSException {
    Message message = session.createTextMessage("topicbridge keeps this message for exactly-once delivery. Leave it here.");
    message.setStringProperty(OWNER, owner);
    message.setStringProperty(TOKEN, token);
    producer.send(message, DeliveryMode.PERSISTENT, Message.DEFAULT_PRIORITY, 0);
  }
}
