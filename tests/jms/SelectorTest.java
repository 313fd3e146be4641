import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SelectorTest extends JmsCase {
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          colour = 'red'                      | apple
          colour <> 'red'                     | pear
          NOT (colour = 'red')                | pear
          colour IS NULL                      | nut
          colour IN ('green', 'blue')         | pear
          colour LIKE '_re%'                  | pear
          weight BETWEEN 5 AND 120            | apple nut
          weight * price > 200                | apple
          ripe AND weight > 100 OR weight < 6 | apple nut
          JMSType = 'seed'                    | nut
          JMSCorrelationID = 'order-7'        | pear
          """)
  void picksFromTopicsAndQueues(String selector, String picked) throws Exception {
    Queue queue = queue();
    MessageConsumer subscriber = session.createConsumer(topic(), orEnd(selector));
    sendFruit(topic());
    sendFruit(queue);
    expectOnly(subscriber, topic(), picked.split(" "));
    expectOnly(session.createConsumer(queue, orEnd(selector)), queue, picked.split(" "));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      textBlock =
          """
          NOT colour = 'red'             | pear
          JMSPriority > 4                | apple
          JMSPriority = 4                | pear nut
          JMSDeliveryMode = 'PERSISTENT' | apple pear nut
          JMSTimestamp > 0               | apple pear nut
          """)
  @BusOnly("With these selectors, Artemis picks no AMQP message")
  void picksByEveryHeaderAndPrecedence(String selector, String picked) throws Exception {
    picksFromTopicsAndQueues(selector, picked);
  }

  @Test
  void aStringOfDigitsIsNotANumber() throws Exception {
    MessageConsumer subscriber = session.createConsumer(topic(), orEnd("size = 5"));
    send(topic(), text("string", Map.of("size", "5")));
    send(topic(), text("number", Map.of("size", 5)));
    expectOnly(subscriber, topic(), "number");
  }

  @Test
  void whatAReceiverPassesOverStaysOnTheQueue() throws Exception {
    Queue queue = queue();
    sendFruit(queue);
    MessageConsumer picky = session.createConsumer(queue, "colour = 'green'");
    expect(picky, "pear");
    expectOnly(queue, "apple", "nut");
  }

  @Test
  void waitingReceiversEachGetTheirOwn() throws Exception {
    Queue queue = queue();
    MessageConsumer red = session.createConsumer(queue, "colour = 'red'");
    MessageConsumer green = session.createConsumer(queue, "colour = 'green'");
    sendFruit(queue);
    expect(green, "pear");
    expect(red, "apple");
    expectOnly(queue, "nut");
  }

  @Test
  void aMatchIsFoundBehindManyOthers() throws Exception {
    Queue queue = queue();
    Session transacted = connection.createSession(Session.SESSION_TRANSACTED);
    send(transacted, queue, numbers(3000));
    transacted.commit();
    send(queue, text("needle", Map.of("sharp", true)));
    expect(session.createConsumer(queue, "sharp"), "needle");
    assertEquals(List.of("2999"), drain(queue).subList(2999, 3000));
  }

  @Test
  void aMessageIsPickedByItsId() throws Exception {
    Queue queue = queue();
    Message wanted = session.createTextMessage("wanted");
    send(queue, "other");
    send(queue, wanted);
    expect(session.createConsumer(queue, "JMSMessageID = '" + wanted.getJMSMessageID() + "'"), "wanted");
  }

  @ParameterizedTest
  @ValueSource(strings = {"size >", "colour = 'red", "(size = 1", "size BETWEEN 1"})
  void theServerRefusesBadSyntax(String selector) throws Exception {
    Queue queue = queue();
    Session trusting = connect("jms.validateSelector=false").createSession();
    for (Destination from : List.of(queue, topic())) {
      assertThrows(JMSException.class, () -> trusting.createConsumer(from, selector));
    }
    expectOnly(trusting.createConsumer(queue), queue);
  }

  @Test
  void aBadSelectorLeavesADurableSubscriptionAsItWas() throws Exception {
    Session trusting = connect("jms.validateSelector=false", "jms.clientID=" + name).createSession();
    trusting.createDurableConsumer(topic(), "sub").close();
    send(topic(), "kept");
    assertThrows(JMSException.class, () -> trusting.createDurableConsumer(topic(), "sub", "size >", false));
    expectOnly(trusting.createDurableConsumer(topic(), "sub"), topic(), "kept");
  }

  private void sendFruit(Destination to) throws JMSException {
    send(to, text("apple", Map.of("colour", "red", "weight", 120, "price", 2.5, "ripe", true)), 7, 0);
    Message pear = text("pear", Map.of("colour", "green", "weight", 150L, "price", 1.0f, "ripe", false));
    pear.setJMSCorrelationID("order-7");
    send(to, pear);
    Message nut = text("nut", Map.of("weight", (short) 5));
    nut.setJMSType("seed");
    send(to, nut);
  }
}
