"""The diagram with a link of every kind."""

import os

from browser import Browser
from console_case import OVERLAPS, ConsoleCase, mapping
from harness import Gateway, Mosquitto, Server, eventually, lacking, run


def jars(name):
    if folder := os.environ.get(name):
        return f"{folder}/*"
    return lacking(f"{name}, which scripts/test sets")


class Kafka(Server):
    """One node, with the settings that a single node needs."""

    def __init__(self):
        super().__init__(2)

    def start(self):
        controller, port = (f"127.0.0.1:{port}" for port in self.ports)
        file = self.folder / "server.properties"
        file.write_text(f"process.roles=broker,controller\nnode.id=1\ncontroller.quorum.voters=1@{controller}\n"
                        f"listeners=PLAINTEXT://{port},CONTROLLER://{controller}\n"
                        f"controller.listener.names=CONTROLLER\nlog.dirs={self.folder}/data\n"
                        "offsets.topic.replication.factor=1\n")
        java = ["java", "-XX:TieredStopAtLevel=1", "-cp", jars("TOPICBRIDGE_KAFKA_JARS")]
        run(*java, "kafka.tools.StorageTool", "format", "-t", "dG9waWNicmlkZ2UtdGVzdA", "-c", file)
        self.spawn(*java, "kafka.Kafka", file)


class Protocols(ConsoleCase):
    @classmethod
    def setUpClass(cls):
        cls.page = cls.enterClassContext(Browser())
        cls.plant, kafka = cls.enterClassContext(Mosquitto()), cls.enterClassContext(Kafka())
        # Another gateway's bus is the broker of the AMQP link and of the JMS link.
        cls.far = Gateway()
        url = f"amqp://127.0.0.1:{cls.far.free_port()}"
        cls.far.configure({"bus": {"listen": url, "anonymous": True}})
        cls.enterClassContext(cls.far).command("mqsc", stdin="DEFINE QLOCAL(AMQP)\nDEFINE QLOCAL(JMS)\n")
        links = {
            "plant": cls.plant.link(), "events": {"url": f"kafka://127.0.0.1:{kafka.ports[1]}"},
            "partner": {"url": url},
            "billing": {"url": "jms://", "profile": "jndi", "classpath": [jars("TOPICBRIDGE_QPID_JARS") + ".jar"],
                        "factory": "cf",
                        "jndi": {"java.naming.factory.initial": "org.apache.qpid.jms.jndi.JmsInitialContextFactory",
                                 "connectionfactory.cf": url}}}
        cls.gateway = cls.enterClassContext(Gateway({"gateway": "plant-1", "links": links, "mappings": [
            mapping("readings", "plant", "events", topic="plant/#", to_address="readings", keep="1h"),
            mapping("shared", "plant", "partner", topic="plant/#", to_address="AMQP", keep="1h"),
            mapping("billed", "plant", "billing", topic="plant/#", to_address="JMS", keep="1h"),
            mapping("commands", "events", "plant")]}))
        cls.gateway.await_ready()

    def test_each_link_is_drawn_with_its_protocol_and_a_message_is_followed_to_each(self):
        page = self.page
        self.plant.publish("plant/7", b"21.5", "-D", "publish", "correlation-data", "R-1")
        eventually(lambda: len(self.gateway.lines("find", "--outcome", "delivered")) == 3, "the deliveries")
        for width in (360, 1280):
            page.resize(width)
            self.go("")
            self.await_count(".domain.good", 4)
            self.await_count(".line.good", 3)
            self.assertEqual(page.run(OVERLAPS), 0)
            self.assert_fits()
            page.photograph(f"protocols-{width}")
        for name, protocol in {"plant": "MQTT", "events": "Kafka", "partner": "AMQP", "billing": "JMS"}.items():
            self.assertIn(protocol, page.find(".domain", name).text)
        self.go("find?correlation_id=R-1")
        self.await_count(".way .badge.good", 3)
        page.photograph("protocols-way")

        for route in ("shared", "billed"):
            self.gateway.command("replay", route, "--since", "1h")
        eventually(lambda: (self.far.depth("AMQP"), self.far.depth("JMS")) == (2, 2), "the replays")
