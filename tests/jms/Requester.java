import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * Publishes a request for each place to reply to, and prints each reply's correlation id and body.
 * Arguments: the server's URL, the requests' topic, then the places: temporary-queue, temporary-topic or a topic.
 */
final class Requester {
  private Requester() {}

  public static void main(String[] arguments) throws JMSException {
    try (Connection connection = new JmsConnectionFactory(arguments[0]).createConnection()) {
      connection.start();
      Session session = connection.createSession();
      MessageProducer producer = session.createProducer(session.createTopic(arguments[1]));
      for (String place : List.of(arguments).subList(2, arguments.length)) {
        Destination replies =
            switch (place) {
              case "temporary-queue" -> session.createTemporaryQueue();
              case "temporary-topic" -> session.createTemporaryTopic();
              default -> session.createTopic(place);
            };
        MessageConsumer consumer = session.createConsumer(replies);
        Message request = session.createTextMessage(place);
        request.setJMSReplyTo(replies);
        request.setJMSCorrelationID("for-" + place);
        producer.send(request);
        Message reply = consumer.receive(Waiting.PATIENCE.toMillis());
        System.out.println(reply == null ? "no reply" : reply.getJMSCorrelationID() + " " + bodyOf(reply));
      }
    }
  }

  private static String bodyOf(Message message) throws JMSException {
    return message instanceof TextMessage text
        ? text.getText()
        : new String(message.getBody(byte[].class), StandardCharsets.UTF_8);
  }
}
