"""The limits of a message that crosses a mapping. One past them is dead-lettered or counted, and stops no other."""

import re
import struct

from gateway_case import DEAD_LETTERS
from harness import Gateway, Mosquitto, eventually
from limit_case import MIB, Denied, Limit, RunningCase, slow, trying
from mqtt_client import Publisher


def rfh2(*folders):
    """A chain with a header for each folder."""
    chain = b""
    for left, folder in zip(reversed(range(len(folders))), folders):
        chain += b"RFH " + struct.pack(">4I8s3I", 2, 40 + len(folder), 273, 1208, b"MQHRF2  " if left else b"MQSTR   ",
                                       0, 1208, len(folder)) + folder
    return chain + b"body"


class RouteCase(RunningCase):
    """The link `a` is a Mosquitto."""

    driver = "pipelined"

    def setUp(self):
        self.broker = self.enterContext(Mosquitto())
        self.publisher = Publisher(self.broker.port)
        self.addCleanup(self.publisher.socket.close)

    def route(self, *mappings, link=None, links=None, **top):
        """Starts the gateway, unless it runs. By default a mapping leads from `a` to Q."""
        if self.gateway.process:
            return
        mappings = [{"name": f"m{n}", "from": "a", "to": "bus", "topic": "t"} | keys for n, keys in enumerate(mappings)]
        links = {"a": self.broker.link() | {"driver": self.driver} | (link or {})} | (links or {})
        self.serve(links=links, mappings=mappings, **top)
        self.gateway.await_ready()

    def outcome(self, send):
        """Waits until what is sent has arrived and left its routes. Raises Denied if it was turned away."""
        before = self.counters()
        send()
        eventually(lambda: self.counters()["received"] > before["received"])
        eventually(lambda: not any(route["depth"] for route in self.api("GET", "status")["routes"]))
        after = self.counters()
        if after["dropped"]["too_large"] > before["dropped"]["too_large"]:
            raise Denied("too_large " + self.gateway.log())
        if after["dead_lettered"] > before["dead_lettered"]:
            self.assertEqual(self.depth(DEAD_LETTERS), 1)
            raise Denied(self.api("GET", "dead-letters/summary")["groups"][0]["reason"])

    def arrive(self, body=b"x", properties=(), top=None, **keys):
        self.route({"to_address": "Q"} | keys, **(top or {}))
        self.outcome(lambda: self.publisher.publish("t", body, properties))
        self.assertEqual(self.depth(), 1)

    def state(self):
        return self.depth()


def beside_the_body(case, size):
    """The topic counts, and 4 bytes for each property."""
    whole, rest = divmod(size - len("t") - 5, 60_005)
    case.arrive(properties=[("p", "v" * 60_000)] * whole + [("p", "v" * rest)])


def marked(case, hops, size=0):
    path = f"1;n={hops};g=;d=;h=0;more=".ljust(size, "x")
    case.arrive(properties=[("tb_path", path)])


def copies(case, count):
    """A thousand mappings take t/#, and one more takes t/1001."""
    case.route(*({"topic": "t/#", "as": f"c/{n}/#"} for n in range(1000)), {"topic": "t/1001", "as": "c/more"})
    if count == 1000:
        case.define("DEFINE SUB(S) TOPICSTR('c/#') DEST(Q)")
    case.outcome(lambda: case.publisher.publish(f"t/{count}", b"x"))
    case.assertEqual(case.depth(), count)


def packet(case, size):
    """On MQTT 3.1.1 a packet has 8 bytes more than a body of this size."""
    case.route({"from": "bus", "to": "a"}, link={"version": "3.1.1", "max_packet_size": 1000})
    case.outcome(lambda: case.api("POST", "topics/t", bytes(size - 8)))


MESSAGE = (
    Limit("body", 100 * MIB, "too_large .*too large", lambda case, n: case.arrive(bytes(n)), cap=768, is_slow=True),
    Limit("bytes beside the body", 16 * MIB, "too_large .*too large", beside_the_body),
    Limit("properties", 100_000, "too_large .*too large",
          lambda case, n: case.arrive(properties=[("p", "v")] * n), is_slow=True),
    Limit("max_packet_size", 1000, "1000", packet),
)


@trying(*MESSAGE)
class Paho(RouteCase):
    driver = "paho"


@trying(
    *MESSAGE,
    Limit("hops by default", 64, "`max_hops` is 64", lambda case, n: marked(case, n - 1)),
    Limit("copies", 1000, "1000 copies", copies),
    Limit("RFH2 headers", 16, "2334.*16", lambda case, n: case.arrive(rfh2(*[b"<usr/>  "] * n), from_format="rfh2")),
    Limit("bytes of RFH2 headers", 4 * MIB, "2334.*4 MiB",
          lambda case, n: case.arrive(rfh2(b"<usr/>".ljust(n - 40)), from_format="rfh2")),
)
class Pipelined(RouteCase):
    def test_a_path_of_over_60000_bytes_counts_as_absent(self):
        with self.assertRaisesRegex(Denied, "max_hops"):
            marked(self, 64, 60_000)
        marked(self, 64, 60_001)


class Queues(RouteCase):
    """A paused route fills its queue."""

    def setUp(self):
        super().setUp()
        self.target = self.enterContext(Mosquitto())

    def pause(self, top=None, **keys):
        self.route({"to": "b"} | keys, links={"b": self.target.link() | {"driver": self.driver}}, **(top or {}))
        self.api("POST", "routes/m0/pause")

    def publish(self, count, size=1):
        for _ in range(count):
            self.publisher.publish("t", bytes(size))

    def waiting(self):
        return self.api("GET", "status")["routes"][0]["depth"]

    def is_held(self):
        return any(link["state"] == "held" for link in self.api("GET", "status")["links"])

    def assert_delivers(self, count):
        self.api("POST", "routes/m0/resume")
        eventually(lambda: self.counters()["delivered"] >= count and self.waiting() == 0)
        self.assertEqual(self.counters()["delivered"], count)

    def assert_holds_at(self, count, size):
        self.publish(count - 1, size)
        eventually(lambda: self.waiting() == count - 1)
        self.assertFalse(self.is_held())
        self.publish(2, size)
        eventually(self.is_held)
        self.assertEqual(self.waiting(), count)
        self.assert_delivers(count + 1)

    def test_max_depth_holds_the_source(self):
        self.pause(max_depth=100)
        self.assert_holds_at(100, 1)

    def test_max_bytes_holds_the_source(self):
        self.pause(max_bytes=1_000_000)
        self.assert_holds_at(100, 9950)

    def test_max_depth_drops_the_oldest(self):
        self.pause(max_depth=100, when_full="drop_oldest")
        for sent, count in ((100, 100), (101, 1)):
            self.publish(count)
            eventually(lambda: self.counters()["received"] == sent + 1 and self.waiting() == 100)
            self.assertEqual(sum(self.counters()["dropped"].values()), sent - 100)
        self.assert_delivers(100)

    def test_seven_eighths_of_max_store_hold_the_source(self):
        self.pause(top={"max_store": "32MiB"})
        self.publish(27, MIB)
        eventually(lambda: self.waiting() == 27)
        self.assertFalse(self.is_held())
        self.publish(2, MIB)
        eventually(self.is_held)
        self.assert_delivers(29)

    def test_every_report_agrees_on_a_store_that_fills(self):
        self.pause(top={"max_store": "16MiB"})
        self.publish(9, MIB)
        eventually(lambda: "topicbridge_store_filling 1" in self.page("/metrics")[1])
        self.assertRegex(self.gateway.command("status"), 'is ready.*\nWarning: .*`max_store`.*mapping "m0"')
        eventually(lambda: re.search("filling up.*will be held", self.gateway.log()))
        self.publish(6, MIB)
        eventually(self.is_held)
        self.assertRegex(self.gateway.command("status"), "is not ready.*is full")
        self.assertEqual(self.page("/readyz")[0], 503)
        self.assertIn("topicbridge_ready 0", self.page("/metrics")[1])
        self.assert_delivers(15)
        self.gateway.await_ready()

    def test_a_start_with_a_held_link_does_not_say_that_every_link_is_up(self):
        self.pause(max_depth=1)
        self.publish(1)
        eventually(self.is_held)
        self.gateway.stop()
        self.gateway.launch()
        eventually(lambda: self.gateway.log().count("ready: ") == 2)
        self.assertRegex(self.gateway.log().split("ready: ")[2], '^every link is connected.*but link "a" is held')
        self.assertIn('is ready, but link "a" is held', self.gateway.command("status"))


def amqp_properties(case, count):
    """The marker's three count."""
    case.route_to_far({"to_address": "IN"})
    case.outcome(lambda: case.publisher.publish("t", b"x", [(f"p{n}", "v") for n in range(count - 3)]))
    case.assertEqual(case.far.depth("IN"), 1)


@trying(Limit("properties", 32_000, "32000 properties", amqp_properties, is_slow=True))
class Amqp(RouteCase):
    """The link `far` is another gateway's listener."""

    def setUp(self):
        super().setUp()
        self.far = Gateway()
        self.far.config["bus"] = {"listen": f"amqp://127.0.0.1:{self.far.free_port()}", "anonymous": True}
        self.enterContext(self.far).api("mqsc", "POST", "DEFINE QLOCAL(IN)")

    def route_to_far(self, *mappings):
        far = {"url": self.far.config["bus"]["listen"]}
        self.route(*({"to": "far"} | keys for keys in mappings), links={"far": far})

    def test_more_addresses_than_senders(self):
        self.far.api("mqsc", "POST", "DEFINE SUB(S) TOPICSTR('t/#') DEST(IN)")
        self.route_to_far({"topic": "t/#"})
        for number in [*range(257), 0]:
            self.publisher.publish(f"t/{number}", b"x")
        eventually(lambda: self.counters()["delivered"] == 258)
        self.assertEqual(self.far.depth("IN"), 258)

    @slow
    def test_missing_addresses(self):
        self.route_to_far(*({"topic": f"t/{n}", "to_address": f"MISSING{n}"} for n in range(10_001)),
                          {"topic": "t/+/good", "to_address": "IN"})
        for number in range(10_000):
            self.publisher.publish(f"t/{number}", b"x")
        self.publisher.publish("t/a/good", b"x")
        eventually(lambda: self.far.depth("IN") == 1)
        self.publisher.publish("t/10000", b"x")
        self.publisher.publish("t/a/good", b"x")
        eventually(lambda: "the limit of 10000 waiting addresses is reached" in self.gateway.log())
        self.far.api("mqsc", "POST", "DEFINE QLOCAL(MISSING10000)")
        eventually(lambda: self.far.depth("MISSING10000") == 1 and self.far.depth("IN") >= 2)
        self.assertEqual(self.counters()["dead_lettered"], 0)
