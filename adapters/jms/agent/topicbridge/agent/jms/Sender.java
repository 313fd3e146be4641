package topicbridge.agent.jms;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageProducer;
import javax.jms.Session;
import topicbridge.agent.Event;
import topicbridge.agent.Failures;
import topicbridge.agent.Frame;
import topicbridge.agent.FrameBuilder;
import topicbridge.agent.Watchdog;

/** Sends each batch in one transaction: all of its messages, or none. */
final class Sender {
  // IBM MQ allows a connection 256 open handles by default.
  private static final int MAX_PRODUCERS = 200;
  private static final int SLOWEST_BYTES_A_SECOND = 64 << 10;

  /** Where a transaction has failed. The order is that of Step in adapters/jms/frames.h. */
  private enum Step {
    BUILD,
    SEND,
    STATE,
    COMMIT
  }

  private final LinkConnection link;
  private final long channel;
  private final Watchdog.Call call;
  private final Map<String, MessageProducer> producers = new LinkedHashMap<>(16, 0.75f, true);
  private Session session;
  private MessageProducer anonymous;
  private StateQueue state;
  private Step step;

  Sender(LinkConnection link, long channel, Watchdog.Call call) {
    this.link = link;
    this.channel = channel;
    this.call = call;
  }

  /** Gives SENT or REFUSED, and throws if the connection is lost. */
  FrameBuilder send(Frame batch) throws Exception {
    int allowance = batch.count() / SLOWEST_BYTES_A_SECOND;
    int patience = batch.count() + allowance;
    int limit = link.callSeconds + allowance;
    String oldToken = batch.textOrNull();
    String newToken = batch.textOrNull();
    int count = batch.count();
    openSession();
    int at = 0;
    try {
      for (; at < count; at++) {
        call.begin("send", limit + patience, patience);
        send(new OutgoingMessage(batch));
        if (call.end()) {
          throw new Failures.Problem("BLOCKED");
        }
      }
      call.begin("commit", limit);
      // The state comes last, so that no refused message adds to the count of its deliveries.
      if (newToken != null) {
        step = Step.STATE;
        state().replace(oldToken, newToken);
      }
      step = Step.COMMIT;
      session.commit();
    } catch (Exception failure) {
      return refusal(at, call.end() ? new Failures.Problem("BLOCKED", failure) : failure);
    }
    closeIdleProducers();
    return new FrameBuilder(Event.SENT, channel);
  }

  FrameBuilder recover(Frame request) throws JMSException {
    openSession();
    call.begin("read the state queue", link.callSeconds + StateQueue.WAIT_SECONDS);
    try {
      String oldToken = request.textOrNull();
      String token = request.text();
      if (oldToken == null) {
        state().reset(token);
        session.commit();
      } else {
        // The next RECOVER commits this. The answer must not depend on a commit, which may fail again and again.
        token = state().find(oldToken, token);
      }
      return new FrameBuilder(Event.RECOVERED, channel).textOrNull(token);
    } catch (JMSException failure) {
      throw new IllegalStateException("the state queue cannot be used", failure);
    }
  }

  private void openSession() throws JMSException {
    if (session == null) {
      call.begin("open a session", link.callSeconds);
      session = link.newSession();
    }
  }

  private StateQueue state() throws JMSException {
    if (state == null) {
      state = new StateQueue(session, link.agent.settings);
      link.startDelivery();
    }
    return state;
  }

  private void send(OutgoingMessage outgoing) throws Exception {
    step = Step.SEND;
    MessageProducer producer = producerFor(outgoing.to);
    Destination replyTo = outgoing.replyTo.in(session, link.agent.settings);
    Message message = outgoing.create(session);
    step = Step.BUILD;
    message.setJMSReplyTo(replyTo);
    outgoing.fill(message, link.agent.objects());
    step = Step.SEND;
    if (producer == anonymous) {
      Destination to = outgoing.to.in(session, link.agent.settings);
      producer.send(to, message, outgoing.deliveryMode, outgoing.priority, outgoing.timeToLive());
    } else {
      producer.send(message, outgoing.deliveryMode, outgoing.priority, outgoing.timeToLive());
    }
    if (replyTo != null && outgoing.originalId != null) {
      link.replyIds.add(message.getJMSMessageID(), outgoing.originalId);
    }
  }

  // A producer of its own is faster, and has a missing destination refused at once rather than at the commit.
  private MessageProducer producerFor(OutgoingMessage.Address address) throws JMSException {
    MessageProducer producer = producers.get(address.key());
    if (producer == null && producers.size() < MAX_PRODUCERS) {
      producer = session.createProducer(address.in(session, link.agent.settings));
      producers.put(address.key(), producer);
    } else if (producer == null) {
      anonymous = anonymous == null ? session.createProducer(null) : anonymous;
      producer = anonymous;
    }
    return producer;
  }

  // Only between transactions, so that one address never has two producers in one.
  private void closeIdleProducers() {
    Iterator<MessageProducer> oldest = producers.values().iterator();
    while (producers.size() > MAX_PRODUCERS - 10) {
      LinkConnection.closeQuietly(oldest.next()::close);
      oldest.remove();
    }
  }

  // WebSphere's session is of no use after a failed commit, so no session is kept after a failure.
  private FrameBuilder refusal(int at, Exception failure) throws Exception {
    call.begin("close a session", link.callSeconds);
    LinkConnection.closeQuietly(session::close);
    session = null;
    anonymous = null;
    state = null;
    producers.clear();
    link.requireAlive();
    openSession();
    link.requireAlive();
    return new FrameBuilder(Event.REFUSED, channel).number(step.ordinal()).number(at).failure(failure);
  }
}
