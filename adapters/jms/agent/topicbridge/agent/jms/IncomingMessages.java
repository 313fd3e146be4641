package topicbridge.agent.jms;

import java.util.ArrayList;
import java.util.Enumeration;
import java.util.List;
import javax.jms.BytesMessage;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageEOFException;
import javax.jms.ObjectMessage;
import javax.jms.Queue;
import javax.jms.StreamMessage;
import javax.jms.TemporaryQueue;
import javax.jms.TemporaryTopic;
import javax.jms.TextMessage;
import javax.jms.Topic;
import topicbridge.agent.Agent;
import topicbridge.agent.Beans;
import topicbridge.agent.Failures;
import topicbridge.agent.FrameBuilder;
import topicbridge.agent.PublishedTopics;
import topicbridge.agent.SerializedObjects;

/** Writes received messages into a frame. */
final class IncomingMessages {
  // The gateway's limit on the properties of a message, and on the values of a map or a stream.
  private static final int MAX_VALUES = 100_000;

  private final SerializedObjects objects;
  private final String topicNameGetter;
  private final ReplyIds replyIds;

  IncomingMessages(Agent agent, ReplyIds replyIds) {
    objects = agent.objects();
    topicNameGetter = agent.settings.get("topic name getter");
    this.replyIds = replyIds;
  }

  void write(Message message, FrameBuilder frame) throws Exception {
    int before = frame.size();
    String published = topicNameGetter == null ? null : PublishedTopics.of(message);
    if (published == null) {
      write(message.getJMSDestination(), frame);
    } else {
      frame.number(Kinds.Place.TOPIC.ordinal()).text(published);
    }
    write(message.getJMSReplyTo(), frame);
    String correlationId = message.getJMSCorrelationID();
    frame.textOrNull(message.getJMSMessageID());
    frame.textOrNull(correlationId == null ? null : replyIds.original(correlationId));
    frame.textOrNull(message.getJMSType());
    frame.number(message.getJMSPriority()).flag(message.getJMSDeliveryMode() != DeliveryMode.NON_PERSISTENT);
    frame.number(Math.max(0, message.getJMSTimestamp())).number(Math.max(0, message.getJMSExpiration()));
    List<String> names = listOf(message.getPropertyNames());
    frame.number(valuesIn(names));
    for (String name : names) {
      Values.write(message.getObjectProperty(name), frame.text(name));
    }
    int head = frame.size();
    writeBody(message, frame);
    // A length takes a few bytes too.
    requireFits(Math.max(frame.size() - head - 8, (head - before) * 8L));
  }

  private static void requireFits(long bytes) {
    if (bytes > SerializedObjects.MAX_BYTES) {
      throw new Failures.Problem("OVERSIZE the body or the properties are too large");
    }
  }

  private static int valuesIn(List<?> values) {
    if (values.size() > MAX_VALUES) {
      throw new Failures.Problem("OVERSIZE the message has " + values.size() + " values");
    }
    return values.size();
  }

  private void write(Destination destination, FrameBuilder frame) throws JMSException, ReflectiveOperationException {
    if (destination instanceof Topic) {
      frame.number((destination instanceof TemporaryTopic ? Kinds.Place.TEMPORARY_TOPIC : Kinds.Place.TOPIC).ordinal());
      Object name =
          topicNameGetter == null ? ((Topic) destination).getTopicName() : Beans.call(destination, topicNameGetter);
      frame.text(name == null ? "" : name.toString());
    } else if (destination instanceof Queue) {
      frame.number((destination instanceof TemporaryQueue ? Kinds.Place.TEMPORARY_QUEUE : Kinds.Place.QUEUE).ordinal());
      frame.text(String.valueOf(((Queue) destination).getQueueName()));
    } else {
      frame.number(Kinds.Place.NONE.ordinal()).text("");
    }
  }

  private void writeBody(Message message, FrameBuilder frame) throws Exception {
    if (message instanceof TextMessage) {
      frame.number(Kinds.Body.TEXT.ordinal()).textOrNull(((TextMessage) message).getText());
    } else if (message instanceof BytesMessage) {
      BytesMessage source = (BytesMessage) message;
      requireFits(source.getBodyLength());
      byte[] body = new byte[(int) source.getBodyLength()];
      source.readBytes(body);
      frame.number(Kinds.Body.BYTES.ordinal()).flag(true).bytes(body);
    } else if (message instanceof MapMessage) {
      List<String> names = listOf(((MapMessage) message).getMapNames());
      frame.number(Kinds.Body.MAP.ordinal()).number(valuesIn(names));
      for (String name : names) {
        Values.write(((MapMessage) message).getObject(name), frame.text(name));
      }
    } else if (message instanceof StreamMessage) {
      List<Object> values = valuesOf((StreamMessage) message);
      frame.number(Kinds.Body.STREAM.ordinal()).number(valuesIn(values));
      values.forEach(value -> Values.write(value, frame.text("")));
    } else if (message instanceof ObjectMessage) {
      byte[] body = objects.read(message, ((ObjectMessage) message)::getObject);
      frame.number(Kinds.Body.OBJECT.ordinal()).flag(body != null);
      if (body != null) {
        frame.bytes(body);
      }
    } else {
      frame.number(Kinds.Body.NONE.ordinal()).flag(false);
    }
  }

  // JMS shows the end of a stream only by an exception.
  private static List<Object> valuesOf(StreamMessage stream) throws JMSException {
    List<Object> values = new ArrayList<>();
    try {
      while (true) {
        values.add(stream.readObject());
      }
    } catch (MessageEOFException end) {
      return values;
    }
  }

  private static List<String> listOf(Enumeration<?> names) {
    List<String> list = new ArrayList<>();
    while (names.hasMoreElements()) {
      list.add(names.nextElement().toString());
    }
    return list;
  }
}
