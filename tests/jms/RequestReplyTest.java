import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RequestReplyTest extends JmsCase {
  private Queue requests;
  private Session responder;
  private MessageConsumer incoming;

  @BeforeEach
  void startResponder() throws Exception {
    requests = queue("requests");
    responder = connect().createSession();
    incoming = responder.createConsumer(requests);
  }

  @ParameterizedTest
  @ValueSource(strings = {"queue", "topic", "temporary queue", "temporary topic"})
  void theReplyComesToA(String kind) throws Exception {
    Destination replies =
        switch (kind) {
          case "queue" -> queue("replies");
          case "topic" -> topic("replies");
          case "temporary queue" -> session.createTemporaryQueue();
          default -> session.createTemporaryTopic();
        };
    MessageConsumer consumer = session.createConsumer(replies);
    Message request = ask("ping", replies);
    assertEquals(replies, answer().getJMSReplyTo());
    assertEquals(request.getJMSMessageID(), expect(consumer, "re: ping").getJMSCorrelationID());
  }

  @Test
  void requestersPickTheirRepliesFromOneQueueByCorrelationId() throws Exception {
    Queue replies = queue("replies");
    List<Message> asked = new ArrayList<>();
    for (String body : numbers(3)) {
      asked.add(0, ask(body, replies));
      answer();
    }
    for (Message request : asked) {
      String selector = "JMSCorrelationID = '" + request.getJMSMessageID() + "'";
      expect(session.createConsumer(replies, selector), "re: " + bodyOf(request));
    }
    expectOnly(replies);
  }

  @ParameterizedTest
  @ValueSource(strings = {"order-7", "ID:plain", "ID:AMQP_ULONG:42", "ID:AMQP_BINARY:616263", "ID:AMQP_BINARY:00FF",
                          "ID:AMQP_UUID:0f8fad5b-d9cb-469f-a165-70867728950e"})
  void aCorrelationIdKeepsItsType(String id) throws Exception {
    Message request = session.createMessage();
    request.setJMSCorrelationID(id);
    send(requests, request);
    assertEquals(id, next(incoming).getJMSCorrelationID());
  }

  @ParameterizedTest
  @ValueSource(strings = {"UUID", "PREFIXED_UUID_STRING"})
  void aMessageIdOfAnyTypeServesAsACorrelationId(String type) throws Exception {
    session = connect("jms.messageIDPolicy.messageIDType=" + type).createSession();
    Queue replies = queue("replies");
    Message request = ask("ping", replies);
    assertEquals(request.getJMSMessageID(), answer().getJMSMessageID());
    expect(session.createConsumer(replies, "JMSCorrelationID = '" + request.getJMSMessageID() + "'"), "re: ping");
  }

  private Message ask(String body, Destination replies) throws JMSException {
    Message request = session.createTextMessage(body);
    request.setJMSReplyTo(replies);
    send(requests, request);
    return request;
  }

  /** Answers the next request, and returns that request. */
  private Message answer() throws JMSException {
    Message request = next(incoming);
    Message reply = responder.createTextMessage("re: " + bodyOf(request));
    reply.setJMSCorrelationID(request.getJMSMessageID());
    responder.createProducer(null).send(request.getJMSReplyTo(), reply);
    return request;
  }
}
