import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;

/** Carries one connection to a loopback port, until it is told to fail as a network does. */
final class Proxy implements AutoCloseable {
  private final ServerSocket door = new ServerSocket(0, 1, InetAddress.getLoopbackAddress());
  private final Socket server;
  private volatile Socket client;
  private volatile boolean silent;

  Proxy(int serverPort) throws IOException {
    server = new Socket(InetAddress.getLoopbackAddress(), serverPort);
    server.setTcpNoDelay(true);
    untilClosed(
        () -> {
          client = door.accept();
          client.setTcpNoDelay(true);
          untilClosed(() -> carry(server, client));
          carry(client, server);
        });
  }

  int port() {
    return door.getLocalPort();
  }

  /** Drops every byte from now on, and tells neither end. */
  void goSilent() {
    silent = true;
  }

  /** Both ends see the socket close, without a word of AMQP. */
  @Override
  public void close() throws IOException {
    door.close();
    server.close();
    if (client != null) {
      client.close();
    }
  }

  private void carry(Socket from, Socket to) throws IOException {
    byte[] bytes = new byte[65536];
    for (int count = from.getInputStream().read(bytes); count > 0; count = from.getInputStream().read(bytes)) {
      if (!silent) {
        to.getOutputStream().write(bytes, 0, count);
      }
    }
  }

  private interface Work {
    void run() throws IOException;
  }

  private static void untilClosed(Work work) {
    new Thread(
            () -> {
              try {
                work.run();
              } catch (IOException closed) {
                // That is how it ends.
              }
            })
        .start();
  }
}
