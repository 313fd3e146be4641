import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.NullAndEmptySource;
import org.junit.jupiter.params.provider.ValueSource;

class MessageTest extends JmsCase {
  private Message throughAQueue(Message message) throws Exception {
    Queue queue = queue();
    send(queue, message);
    return next(session.createConsumer(queue));
  }

  @ParameterizedTest
  @NullAndEmptySource
  @ValueSource(strings = "n\u00e9 \u0000 \ud83d\ude00")
  void textArrivesWhole(String text) throws Exception {
    assertEquals(text, assertInstanceOf(TextMessage.class, throughAQueue(session.createTextMessage(text))).getText());
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 300, 20 << 20})
  void bytesArriveWhole(int size) throws Exception {
    byte[] bytes = new byte[size];
    new Random(size).nextBytes(bytes);
    BytesMessage sent = session.createBytesMessage();
    sent.writeBytes(bytes);
    BytesMessage got = assertInstanceOf(BytesMessage.class, throughAQueue(sent));
    byte[] arrived = new byte[(int) got.getBodyLength()];
    got.readBytes(arrived);
    assertArrayEquals(bytes, arrived);
  }

  @Test
  void aMapKeepsItsTypes() throws Exception {
    MapMessage sent = session.createMapMessage();
    for (Map.Entry<String, Object> entry : everyType().entrySet()) {
      sent.setObject(entry.getKey(), entry.getValue());
    }
    sent.setChar("letter", 'x');
    MapMessage got = assertInstanceOf(MapMessage.class, throughAQueue(sent));
    assertEquals(sent.getBody(Map.class), got.getBody(Map.class));
  }

  @Test
  void aStreamKeepsItsTypesAndOrder() throws Exception {
    StreamMessage sent = session.createStreamMessage();
    for (Object value : everyType().values()) {
      sent.writeObject(value);
    }
    StreamMessage got = assertInstanceOf(StreamMessage.class, throughAQueue(sent));
    for (Object value : everyType().values()) {
      assertEquals(value, got.readObject());
    }
    assertThrows(MessageEOFException.class, got::readObject);
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anObjectArrivesWhole(boolean inAmqpTypes) throws Exception {
    ArrayList<Object> object = new ArrayList<>(List.of("a", 5));
    ObjectMessage sent = session.createObjectMessage();
    sent.setBooleanProperty("JMS_AMQP_TYPED_ENCODING", inAmqpTypes);
    sent.setObject(object);
    assertEquals(object, assertInstanceOf(ObjectMessage.class, throughAQueue(sent)).getObject());
  }

  @Test
  void aMessageWithoutABodyKeepsItsKind() throws Exception {
    Queue queue = queue();
    MessageConsumer consumer = session.createConsumer(queue);
    for (Message sent : List.of(session.createMessage(), session.createMapMessage(), session.createStreamMessage(),
                                session.createObjectMessage())) {
      send(queue, sent);
      assertEquals(sent.getClass(), next(consumer).getClass());
    }
  }

  @Test
  void propertiesKeepTheirTypesAndGainNoOthers() throws Exception {
    Map<String, Object> sent = everyType();
    sent.putAll(Map.of("JMSXGroupID", "group", "JMSXGroupSeq", 3));
    Message got = throughAQueue(text("body", sent));
    Map<String, Object> arrived = new HashMap<>();
    for (Enumeration<?> names = got.getPropertyNames(); names.hasMoreElements(); ) {
      String property = (String) names.nextElement();
      arrived.put(property, got.getObjectProperty(property));
    }
    sent.put("JMSXDeliveryCount", 1);
    assertEquals(sent, arrived);
  }

  @ParameterizedTest
  @ValueSource(ints = {DeliveryMode.PERSISTENT, DeliveryMode.NON_PERSISTENT})
  void headersArriveAsSent(int mode) throws Exception {
    Queue queue = queue();
    for (Destination to : List.of(queue, topic())) {
      MessageConsumer consumer = session.createConsumer(to);
      Message sent = session.createMessage();
      sent.setJMSType("order");
      sent.setJMSCorrelationID("order-7");
      sent.setJMSReplyTo(topic("replies"));
      session.createProducer(to).send(sent, mode, 7, 600_000);
      assertEquals(headersOf(sent), headersOf(next(consumer)));
    }
  }

  @Test
  void absentHeadersStayAbsent() throws Exception {
    Queue queue = queue();
    Message sent = session.createMessage();
    send(queue, sent);
    assertEquals(headersOf(sent), headersOf(next(session.createConsumer(queue))));
  }

  // Qpid leaves the default priority, 4, off the wire.
  @Test
  void aQueueGivesHigherPrioritiesFirst() throws Exception {
    Queue queue = queue();
    sendPriorities(queue);
    assertEquals(List.of("9", "5", "4", "4", "3", "2", "1", "0"), browse(queue, null));
    expectPriorities(session.createConsumer(queue));
  }

  @Test
  void aSubscriptionGivesHigherPrioritiesFirst() throws Exception {
    session.createSharedDurableConsumer(topic(), name).close();
    sendPriorities(topic());
    expectPriorities(session.createSharedDurableConsumer(topic(), name));
  }

  @Test
  void theServerGivesOutNothingThatHasExpired() throws Exception {
    Queue queue = queue();
    session.createSharedDurableConsumer(topic(), name).close();
    for (Destination to : List.of(queue, topic())) {
      send(to, session.createTextMessage("brief"), 4, 100);
      send(to, session.createTextMessage("lasting"), 4, 600_000);
      long expiredForSure = System.currentTimeMillis() + 100;
      Waiting.until("it has expired", () -> System.currentTimeMillis() > expiredForSure);
    }
    session = connect("jms.localMessageExpiry=false").createSession();
    busOnly("its browsers show what has expired", () -> assertEquals(List.of("lasting"), browse(queue, null)));
    expectOnly(queue, "lasting");
    expectOnly(session.createSharedDurableConsumer(topic(), name), topic(), "lasting");
  }

  @Test
  @BusOnly("Artemis offers delivery delay")
  void aDeliveryDelayIsRefusedRatherThanIgnored() throws Exception {
    Queue queue = queue();
    MessageProducer producer = session.createProducer(queue);
    producer.setDeliveryDelay(60_000);
    assertThrows(JMSException.class, () -> producer.send(session.createTextMessage("later")));
    expectOnly(queue);
  }

  private void sendPriorities(Destination to) throws JMSException {
    for (int priority : new int[] {1, 4, 3, 9, 0, 2, 4, 5}) {
      send(to, session.createTextMessage(Integer.toString(priority)), priority, 0);
    }
  }

  private static void expectPriorities(MessageConsumer consumer) throws JMSException {
    for (int priority : new int[] {9, 5, 4, 4, 3, 2, 1, 0}) {
      assertEquals(priority, expect(consumer, Integer.toString(priority)).getJMSPriority());
    }
  }

  private static Map<String, Object> everyType() {
    Map<String, Object> values = new LinkedHashMap<>();
    values.put("yes", true);
    values.put("tiny", Byte.MIN_VALUE);
    values.put("small", Short.MIN_VALUE);
    values.put("count", Integer.MAX_VALUE);
    values.put("large", Long.MIN_VALUE);
    values.put("part", 0.1f);
    values.put("price", 2.5e-300);
    values.put("digits", "5");
    values.put("accented", "n\u00e9");
    values.put("empty", "");
    values.put("nothing", null);
    return values;
  }

  private static List<Object> headersOf(Message message) throws JMSException {
    return Arrays.asList(
        message.getJMSDestination(),
        message.getJMSMessageID(),
        message.getJMSTimestamp(),
        message.getJMSExpiration(),
        message.getJMSDeliveryMode(),
        message.getJMSPriority(),
        message.getJMSType(),
        message.getJMSCorrelationID(),
        message.getJMSReplyTo());
  }
}
