import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TransactionRolledBackException;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TransactionTest extends JmsCase {
  private Queue in;
  private Queue out;
  private Connection client;
  private Session transacted;

  @BeforeEach
  void begin() throws Exception {
    in = queue("in");
    out = queue("out");
    client = connect();
    transacted = client.createSession(Session.SESSION_TRANSACTED);
  }

  @Test
  void sendsShowOnlyAfterTheCommit() throws Exception {
    MessageConsumer subscriber = session.createConsumer(topic());
    send(transacted, out, "a", "b");
    send(transacted, topic(), "c");
    roundTrip(client);
    expectOnly(out);
    expectOnly(subscriber, topic());
    transacted.commit();
    expectOnly(out, "a", "b");
    expectOnly(subscriber, topic(), "c");
  }

  @Test
  void aRollbackDiscardsSendsAndTheNextTransactionIsClean() throws Exception {
    send(transacted, out, "discarded");
    transacted.rollback();
    send(transacted, out, "kept");
    transacted.commit();
    expectOnly(out, "kept");
  }

  @Test
  void aRollbackRedeliversInOrderAndCounts() throws Exception {
    send(in, "a", "b");
    MessageConsumer consumer = transacted.createConsumer(in);
    for (int count = 1; count <= 3; count++) {
      transacted.rollback();
      expectDelivery(consumer, "a", count);
      expectDelivery(consumer, "b", count);
    }
    transacted.commit();
    client.close();
    expectOnly(in);
  }

  @Test
  void aRollbackDoesNotMarkWhatWasOnlyPrefetched() throws Exception {
    send(in, "seen", "unseen");
    MessageConsumer consumer = transacted.createConsumer(in);
    expect(consumer, "seen");
    awaitPrefetch(consumer, 1);
    transacted.rollback();
    expectDelivery(consumer, "seen", 2);
    expectDelivery(consumer, "unseen", 1);
  }

  @Test
  void aReceiveAndASendCommitTogether() throws Exception {
    moveOneOfTwo();
    transacted.commit();
    client.close();
    expectOnly(in, "second");
    expectOnly(out, "moved");
  }

  @Test
  void aReceiveAndASendRollBackTogether() throws Exception {
    moveOneOfTwo();
    transacted.rollback();
    client.close();
    expectOnly(in, "first", "second");
    expectOnly(out);
  }

  @Test
  void closingTheSessionRollsBack() throws Exception {
    moveOneOfTwo();
    transacted.close();
    expectDelivery(session.createConsumer(in), "first", 2);
    expectOnly(out);
  }

  @Test
  void losingTheConnectionRollsBack() throws Exception {
    Proxy proxy = proxyTo(provider.port);
    client = connect(proxy.port(), "jms.prefetchPolicy.all=0");
    transacted = client.createSession(Session.SESSION_TRANSACTED);
    send(in, "only");
    expect(transacted.createConsumer(in), "only");
    send(transacted, out, "moved");
    roundTrip(client);
    proxy.close();
    expectDelivery(session.createConsumer(in), "only", 2);
    expectOnly(out);
  }

  @Test
  void aCommitCoversAConsumerThatHasClosed() throws Exception {
    moveOneOfTwo().close();
    transacted.commit();
    expectOnly(in, "second");
    expectOnly(out, "moved");
  }

  @Test
  void aRollbackCoversAConsumerThatHasClosed() throws Exception {
    moveOneOfTwo().close();
    expectOnly(in, "second");
    transacted.rollback();
    expectDelivery(session.createConsumer(in), "first", 2);
  }

  @Test
  void sessionsOfOneConnectionCommitApart() throws Exception {
    Session other = client.createSession(Session.SESSION_TRANSACTED);
    send(transacted, out, "discarded");
    send(other, out, "kept");
    other.commit();
    transacted.rollback();
    expectOnly(out, "kept");
  }

  @Test
  void anEmptyTransactionCommits() throws Exception {
    transacted.commit();
    transacted.rollback();
    send(transacted, out, "after");
    transacted.commit();
    expectOnly(out, "after");
  }

  @Test
  void oneTransactionReceivesMoreThanThePrefetch() throws Exception {
    send(transacted, in, numbers(2500));
    transacted.commit();
    expect(transacted.createConsumer(in), numbers(2500));
    transacted.commit();
    client.close();
    expectOnly(in);
  }

  @Test
  void aCommitFailsAsAWholeWhenOneQueueIsFull() throws Exception {
    Queue small = provider.smallQueue(name);
    MessageProducer overflowing = transacted.createProducer(small);
    int depth = fill(small);
    MessageConsumer consumer = moveOneOfTwo();
    overflowing.send(transacted.createTextMessage("one too many"));

    assertThrows(TransactionRolledBackException.class, transacted::commit);
    expectOnly(out);
    assertEquals(depth, browse(small, null).size());
    consumer.close();
    send(transacted, out, "next");
    transacted.commit();
    expectOnly(in, "first", "second");
    expectOnly(out, "next");
  }

  @Test
  void aCommitFailsAsAWholeAfterASendToAnUndefinedQueue() throws Exception {
    MessageProducer producer = transacted.createProducer(null);
    producer.send(out, transacted.createTextMessage("fine"));
    producer.send(provider.undefinedQueue(name), transacted.createTextMessage("lost"));
    assertThrows(TransactionRolledBackException.class, transacted::commit);
    expectOnly(out);
  }

  @Test
  @BusOnly("Artemis limits a queue by bytes, and only as each message comes")
  void aCommitFailsWhenItsOwnSendsWouldOverfillAQueue() throws Exception {
    Queue small = bus().queue(name, "MAXDEPTH(2)");
    send(transacted, small, "a", "b", "c");
    assertThrows(TransactionRolledBackException.class, transacted::commit);
    expectOnly(small);
  }

  private MessageConsumer moveOneOfTwo() throws JMSException {
    send(in, "first", "second");
    MessageConsumer consumer = transacted.createConsumer(in);
    expect(consumer, "first");
    send(transacted, out, "moved");
    return consumer;
  }
}
