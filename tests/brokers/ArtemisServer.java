import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.apache.activemq.artemis.api.core.QueueConfiguration;
import org.apache.activemq.artemis.api.core.RoutingType;
import org.apache.activemq.artemis.api.core.SimpleString;
import org.apache.activemq.artemis.core.config.Configuration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.config.impl.SecurityConfiguration;
import org.apache.activemq.artemis.core.security.Role;
import org.apache.activemq.artemis.core.security.SecurityAuth;
import org.apache.activemq.artemis.core.server.ActiveMQServer;
import org.apache.activemq.artemis.core.server.ActiveMQServers;
import org.apache.activemq.artemis.core.server.JournalType;
import org.apache.activemq.artemis.core.server.Queue;
import org.apache.activemq.artemis.core.server.plugin.ActiveMQServerQueuePlugin;
import org.apache.activemq.artemis.core.settings.impl.AddressFullMessagePolicy;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQJAASSecurityManager;
import org.apache.activemq.artemis.spi.core.security.jaas.InVMLoginModule;

/**
 * One ActiveMQ Artemis broker with a journal on disk. Arguments: its folder, then a URL for each acceptor.
 *
 * <p>Anyone may do anything, except below "secret", which is for the user "bridge". An address below "full"
 * refuses messages past a small size, and one below "blocking" withholds credit instead. A queue below "missing"
 * is not made on demand. A message below "poison" moves to the queue "backout" after three deliveries.
 *
 * <p>With the system property "dottedNamesOnly", a name without a dot is not made on demand either. That keeps a
 * send from bringing a deleted temporary destination back.
 */
public final class ArtemisServer {
  private ArtemisServer() {}

  public static void main(String[] arguments) throws Exception {
    Configuration config = new ConfigurationImpl().setJournalType(JournalType.NIO).setMaxDiskUsage(-1);
    config.setBrokerInstance(new java.io.File(arguments[0]));
    config.setJMXManagementEnabled(false);
    for (int at = 1; at < arguments.length; at++) {
      config.addAcceptorConfiguration("amqp" + at, arguments[at]);
    }
    config.addAddressSetting("full.#", small(AddressFullMessagePolicy.FAIL));
    config.addAddressSetting("blocking.#", small(AddressFullMessagePolicy.BLOCK));
    config.addAddressSetting("missing.#", neverMade());
    if (Boolean.getBoolean("dottedNamesOnly")) {
      config.addAddressSetting("*", neverMade());
    }
    config.addAddressSetting(
        "poison.#", new AddressSettings().setMaxDeliveryAttempts(3).setDeadLetterAddress(SimpleString.of("backout")));
    config.addQueueConfiguration(QueueConfiguration.of("backout").setRoutingType(RoutingType.ANYCAST));
    Map<String, Set<Role>> roles = new HashMap<>();
    roles.put("#", Set.of(allowingAll("guests"), allowingAll("bridges")));
    roles.put("secret.#", Set.of(allowingAll("bridges")));
    config.setSecurityRoles(roles);

    SecurityConfiguration users = new SecurityConfiguration();
    users.addUser("guest", "guest");
    users.addRole("guest", "guests");
    users.setDefaultUser("guest");
    users.addUser("bridge", "artemis-secret");
    users.addRole("bridge", "bridges");
    ActiveMQServer server =
        ActiveMQServers.newActiveMQServer(
            config, null, new ActiveMQJAASSecurityManager(InVMLoginModule.class.getName(), users), true);
    server.registerBrokerPlugin(new QueueLog());
    Runtime.getRuntime().addShutdownHook(new Thread(() -> stop(server)));
    server.start();
    System.out.println("Artemis is up");
    Thread.currentThread().join();
  }

  /** A subscription is a queue, so this shows which there are. */
  private static final class QueueLog implements ActiveMQServerQueuePlugin {
    @Override
    public void afterCreateQueue(Queue queue) {
      System.out.println("made queue " + queue.getName());
    }

    @Override
    public void afterDestroyQueue(
        Queue queue, SimpleString address, SecurityAuth session, boolean counts, boolean removes, boolean deletes) {
      System.out.println("removed queue " + queue.getName());
    }
  }

  private static AddressSettings small(AddressFullMessagePolicy policy) {
    return new AddressSettings().setMaxSizeBytes(50_000).setAddressFullMessagePolicy(policy);
  }

  private static AddressSettings neverMade() {
    return new AddressSettings().setAutoCreateAddresses(false).setAutoCreateQueues(false);
  }

  private static Role allowingAll(String name) {
    return new Role(name, true, true, true, true, true, true, true, true, true, true, true, true);
  }

  private static void stop(ActiveMQServer server) {
    try {
      server.stop();
    } catch (Exception failure) {
      failure.printStackTrace();
    }
  }
}
