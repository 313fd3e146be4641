package topicbridge.agent;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.UnknownHostException;
import java.util.ArrayList;
import java.util.List;

/** Describes failures for the gateway, which has the table that explains them (adapters/jms/failures.cpp). */
public final class Failures {
  private static final int MAX_CAUSES = 10;
  private static final int MAX_MESSAGE_CHARACTERS = 2000;
  private static final int CONNECT_MILLISECONDS = 3000;

  private Failures() {}

  /** A failure that the agent finds by itself. Its message starts with a word in capitals that names its kind. */
  public static final class Problem extends RuntimeException {
    private static final long serialVersionUID = 1;

    public Problem(String message) {
      super(message);
    }

    public Problem(String message, Throwable cause) {
      super(message, cause);
    }
  }

  /** A line for the failure and for each of its causes: the class, any codes in brackets, a colon and the message. */
  public static String describe(Throwable failure) {
    List<String> lines = new ArrayList<>();
    for (Throwable at = failure; at != null && lines.size() < MAX_CAUSES; at = causeOf(at)) {
      if (at instanceof InvocationTargetException) {
        continue;
      }
      StringBuilder line = new StringBuilder(at.getClass().getName());
      for (String getter : new String[] {"getErrorCode", "getReason"}) {
        Object code = Beans.callIfPresent(at, getter);
        if (code != null) {
          line.append(" [").append(code).append(']');
        }
      }
      String message = at.getMessage() == null ? "" : at.getMessage().replaceAll("\\s+", " ");
      lines.add(line + ": " + message.substring(0, Math.min(message.length(), MAX_MESSAGE_CHARACTERS)));
    }
    return String.join("\n", lines);
  }

  private static Throwable causeOf(Throwable failure) {
    Object linked = Beans.callIfPresent(failure, "getLinkedException");
    return linked instanceof Throwable ? (Throwable) linked : failure.getCause();
  }

  /** The index of that host. If none answers, the first is as good as any. */
  static int firstHostThatAnswers(Settings settings) {
    List<String> hosts = settings.all("host");
    for (int at = 0; at < hosts.size(); at++) {
      int port = Integer.parseInt(settings.all("port").get(at));
      try (Socket socket = new Socket()) {
        socket.connect(new InetSocketAddress(hosts.get(at), port), CONNECT_MILLISECONDS);
        return at;
      } catch (IOException failure) {
        System.err.println(hosts.get(at) + ":" + port + " does not answer: " + failure);
      }
    }
    return 0;
  }

  /**
   * Some clients say only that they could not connect, so this tries the link's hosts itself. Gives the message of a
   * Problem if none of them can be reached, and else an empty text.
   */
  static String tryHosts(Settings settings, Tls tls) {
    List<String> hosts = settings.all("host");
    List<String> causes = new ArrayList<>();
    for (int at = 0; at < hosts.size(); at++) {
      String host = hosts.get(at);
      int port = Integer.parseInt(settings.all("port").get(at));
      boolean connected = false;
      try (Socket socket = new Socket()) {
        socket.connect(new InetSocketAddress(host, port), CONNECT_MILLISECONDS);
        if (tls != null && settings.has("try handshake")) {
          connected = true;
          socket.setSoTimeout(CONNECT_MILLISECONDS);
          tls.shakeHands(socket, host, port);
        }
        return "";
      } catch (IOException failure) {
        String cause = failure instanceof UnknownHostException ? "unknown host" : failure.getMessage();
        if (connected) {
          return "HANDSHAKE " + host + ":" + port + ": " + cause;
        }
        causes.add(host + ":" + port + ": " + cause);
      }
    }
    return causes.isEmpty() ? "" : "UNREACHABLE " + String.join("; ", causes);
  }
}
