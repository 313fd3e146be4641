import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.BufferedReader;
import java.io.FileReader;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import org.apache.qpid.jms.JmsConnectionFactory;

/**
 * An ordinary JMS application, steered by lines. Arguments: the broker's URL, and the file of its commands.
 *
 * <p>A line is a word, then name=value pairs, percent-encoded. "send" sends a message, "listen" starts a durable
 * consumer that prints a "got" line for each message, and "sync" prints "done" once all before it is confirmed.
 * A destination is topic:NAME or queue:NAME, and a property is p.TYPE.NAME.
 */
public final class JmsApp {
  private final Connection connection;
  private final Session session;
  private final Map<String, MessageProducer> producers = new HashMap<>();
  private final List<CompletableFuture<Message>> unconfirmed = new ArrayList<>();

  private JmsApp(String url) throws JMSException {
    connection = new JmsConnectionFactory(url).createConnection();
    connection.setClientID("app");
    session = connection.createSession(Session.AUTO_ACKNOWLEDGE);
    connection.start();
  }

  public static void main(String[] arguments) throws Exception {
    JmsApp app = new JmsApp(arguments[0]);
    try (BufferedReader commands = new BufferedReader(new FileReader(arguments[1], StandardCharsets.US_ASCII))) {
      for (String line = commands.readLine(); line != null; line = commands.readLine()) {
        try {
          app.obey(line.split(" "));
        } catch (JMSException | RuntimeException failure) {
          print("failed", Map.of("why", failure.toString()));
        }
      }
    }
    System.exit(0);
  }

  private void obey(String[] words) throws JMSException {
    Map<String, String> fields = new LinkedHashMap<>();
    for (int at = 1; at < words.length; at++) {
      String[] pair = words[at].split("=", 2);
      fields.put(decoded(pair[0]), decoded(pair[1]));
    }
    if (words[0].equals("send")) {
      send(fields);
    } else if (words[0].equals("listen")) {
      listen(fields.get("as"), fields.get("to"));
    } else {
      List<CompletableFuture<Message>> waiting = List.copyOf(unconfirmed);
      unconfirmed.clear();
      try {
        waiting.forEach(CompletableFuture::join);
      } catch (RuntimeException failure) {
        print("failed", Map.of("why", failure.toString()));
      }
      print("done", Map.of());
    }
  }

  private Destination destination(String text) throws JMSException {
    String name = text.substring("topic:".length());
    return text.startsWith("topic:") ? session.createTopic(name) : session.createQueue(name);
  }

  private static String nameOf(Destination destination) throws JMSException {
    if (destination instanceof Topic topic) {
      return "topic:" + topic.getTopicName();
    }
    return destination instanceof Queue queue ? "queue:" + queue.getQueueName() : null;
  }

  private Message create(String kind, String body) throws JMSException {
    switch (kind) {
      case "text":
        return session.createTextMessage(body == null ? null : new String(bytesOf(body), StandardCharsets.UTF_8));
      case "object":
        return session.createObjectMessage(new ArrayList<>(List.of(body, 5)));
      case "map":
        MapMessage map = session.createMapMessage();
        map.setString("s", body);
        map.setInt("n", 5);
        return map;
      case "stream":
        StreamMessage stream = session.createStreamMessage();
        stream.writeString(body);
        stream.writeLong(5);
        return stream;
      case "bytes":
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(bytesOf(body));
        return bytes;
      default:
        return session.createMessage();
    }
  }

  private static Object valueOf(String type, String text) {
    return switch (type) {
      case "Boolean" -> Boolean.valueOf(text);
      case "Byte" -> Byte.valueOf(text);
      case "Short" -> Short.valueOf(text);
      case "Integer" -> Integer.valueOf(text);
      case "Long" -> Long.valueOf(text);
      case "Float" -> Float.valueOf(text);
      case "Double" -> Double.valueOf(text);
      default -> new String(bytesOf(text), StandardCharsets.UTF_8);
    };
  }

  private void send(Map<String, String> fields) throws JMSException {
    Message message = create(fields.getOrDefault("kind", "bytes"), fields.get("body"));
    for (Map.Entry<String, String> field : fields.entrySet()) {
      String[] parts = field.getKey().split("\\.", 3);
      if (parts[0].equals("p")) {
        message.setObjectProperty(parts[2], valueOf(parts[1], field.getValue()));
      }
    }
    message.setJMSType(fields.get("type"));
    message.setJMSCorrelationID(fields.get("correlation"));
    if (fields.containsKey("reply")) {
      message.setJMSReplyTo(destination(fields.get("reply")));
    }
    if (!producers.containsKey(fields.get("to"))) {
      producers.put(fields.get("to"), session.createProducer(destination(fields.get("to"))));
    }
    MessageProducer producer = producers.get(fields.get("to"));
    producer.setDisableMessageID(!fields.containsKey("with_id"));
    CompletableFuture<Message> confirmed = new CompletableFuture<>();
    producer.send(
        message,
        fields.containsKey("transient") ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT,
        Integer.parseInt(fields.getOrDefault("priority", "4")),
        Long.parseLong(fields.getOrDefault("life", "0")),
        new CompletionListener() {
          @Override
          public void onCompletion(Message sent) {
            confirmed.complete(sent);
          }

          @Override
          public void onException(Message sent, Exception failure) {
            confirmed.completeExceptionally(failure);
          }
        });
    unconfirmed.add(confirmed);
  }

  private void listen(String name, String to) throws JMSException {
    Session own = connection.createSession(Session.AUTO_ACKNOWLEDGE);
    Destination source = destination(to);
    (source instanceof Topic topic ? own.createDurableConsumer(topic, name + "-" + to) : own.createConsumer(source))
        .setMessageListener(
            message -> {
              try {
                print("got", describe(name, message));
              } catch (JMSException failure) {
                print("failed", Map.of("why", failure.toString()));
              }
            });
  }

  private static Map<String, Object> describe(String name, Message message) throws JMSException {
    Map<String, Object> fields = new LinkedHashMap<>();
    fields.put("as", name);
    fields.put("to", nameOf(message.getJMSDestination()));
    describeBody(message, fields);
    fields.put("id", message.getJMSMessageID());
    fields.put("type", message.getJMSType());
    fields.put("correlation", message.getJMSCorrelationID());
    fields.put("reply", nameOf(message.getJMSReplyTo()));
    fields.put("priority", message.getJMSPriority());
    fields.put("timestamp", message.getJMSTimestamp());
    fields.put("expires", message.getJMSExpiration());
    fields.put("transient", message.getJMSDeliveryMode() == DeliveryMode.NON_PERSISTENT ? "1" : null);
    for (var names = message.getPropertyNames(); names.hasMoreElements(); ) {
      String property = (String) names.nextElement();
      Object value = message.getObjectProperty(property);
      if (value != null && !property.equals("JMSXDeliveryCount") && !property.startsWith("_AMQ")) {
        fields.put("p." + value.getClass().getSimpleName() + "." + property, textOf(value.toString()));
      }
    }
    return fields;
  }

  private static void describeBody(Message message, Map<String, Object> fields) throws JMSException {
    String kind = "none";
    Object body = null;
    if (message instanceof TextMessage text) {
      kind = "text";
      body = text.getText() == null ? null : textOf(text.getText());
    } else if (message instanceof BytesMessage bytes) {
      kind = "bytes";
      byte[] all = new byte[(int) bytes.getBodyLength()];
      bytes.readBytes(all);
      body = new String(all, StandardCharsets.ISO_8859_1);
    } else if (message instanceof MapMessage map) {
      kind = "map";
      body = new TreeMap<>(Map.of("s", map.getObject("s"), "n", typed(map.getObject("n"))));
    } else if (message instanceof StreamMessage stream) {
      kind = "stream";
      body = List.of(stream.readObject(), typed(stream.readObject()));
    } else if (message instanceof ObjectMessage object) {
      kind = "object";
      body = object.getObject();
    }
    fields.put("kind", kind);
    fields.put("body", body);
  }

  private static String typed(Object value) {
    return value.getClass().getSimpleName() + " " + value;
  }

  // Lines carry bytes, each as one character.
  private static byte[] bytesOf(String text) {
    return text.getBytes(StandardCharsets.ISO_8859_1);
  }

  private static String textOf(String text) {
    return new String(text.getBytes(StandardCharsets.UTF_8), StandardCharsets.ISO_8859_1);
  }

  private static String decoded(String text) {
    return URLDecoder.decode(text, StandardCharsets.ISO_8859_1);
  }

  private static void print(String word, Map<String, ?> fields) {
    StringBuilder line = new StringBuilder(word);
    fields.forEach(
        (name, value) -> {
          if (value != null) {
            String encoded = URLEncoder.encode(value.toString(), StandardCharsets.ISO_8859_1);
            line.append(' ').append(name).append('=').append(encoded.replace("+", "%20"));
          }
        });
    System.out.println(line);
  }
}
