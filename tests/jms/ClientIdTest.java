import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;

class ClientIdTest extends JmsCase {
  @Test
  void aSecondConnectionIsRefusedAndTheFirstGoesOn() throws Exception {
    MessageConsumer first = connectAsClient().createSession().createConsumer(topic());
    assertThrows(InvalidClientIDException.class, this::connectAsClient);
    assertThrows(InvalidClientIDException.class, this::connectAsClient);
    send(topic(), "still");
    expect(first, "still");
  }

  @Test
  void closingFreesItAtOnce() throws Exception {
    for (int round = 0; round < 10; round++) {
      try (Connection client = connectAsClient()) {
        assertEquals(name, client.getClientID());
      }
    }
  }

  @Test
  void aSilentConnectionLosesItsIdAndItsMessagesByTheIdleTimeout() throws Exception {
    int port = provider.impatientPort();
    reconnect();
    Queue queue = queue();
    send(queue, "held");
    Proxy proxy = proxyTo(port);
    Connection doomed = connect(proxy.port(), "jms.clientID=" + name);
    expect(doomed.createSession(Session.CLIENT_ACKNOWLEDGE).createConsumer(queue), "held");
    assertThrows(InvalidClientIDException.class, this::connectAsClient);

    proxy.goSilent();
    try {
      Waiting.until("the id is free", this::takesTheId);
      Message again = expect(connect().createSession().createConsumer(queue), "held");
      busOnly("it does not mark the message", () -> assertTrue(again.getJMSRedelivered()));
    } finally {
      proxy.close();
    }
  }

  @Test
  void theServerKeepsAnIdleClientsConnectionAlive() throws Exception {
    Connection idle = connect("amqp.idleTimeout=2000");
    CompletableFuture<JMSException> failure = new CompletableFuture<>();
    idle.setExceptionListener(failure::complete);
    assertThrows(TimeoutException.class, () -> failure.get(3, TimeUnit.SECONDS));
    roundTrip(idle);
  }

  private boolean takesTheId() throws JMSException {
    try {
      connectAsClient();
      return true;
    } catch (InvalidClientIDException taken) {
      return false;
    }
  }
}
