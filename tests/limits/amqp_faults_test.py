"""An AMQP broker's refusals make messages wait, its silence has a time limit, and its answers are believed."""

import json
import pathlib
import signal
import sys

from harness import TIMEOUT, Server, eventually
from limit_case import RunningCase

# The gateway waits this long for an answer.
ANSWER_SECONDS = 30


class FaultyBroker(Server):
    def start(self):
        script = pathlib.Path(__file__).parents[1] / "brokers/faulty_amqp.py"
        self.spawn(sys.executable, "-B", script, self.port, self.folder / "mended")

    def mend(self):
        (self.folder / "mended").touch()

    def said(self, *start):
        """The rest of each line that starts with those words."""
        lines = (line.split() for line in self.log().splitlines())
        return [" ".join(words[len(start):]) for words in lines if tuple(words[:len(start)]) == start]

    def took(self, address):
        """The first copies, in order."""
        return list(dict.fromkeys(self.said("took", address)))


class AmqpFaults(RunningCase):
    def setUp(self):
        self.broker = self.enterContext(FaultyBroker())

    def bridge(self, *mappings, **link_keys):
        """Gives each mapping a link of its own, on the side that it leaves open."""
        links = {f"l{n}": {"url": f"amqp://127.0.0.1:{self.broker.port}"} | link_keys for n in range(len(mappings))}
        self.serve(links=links, mappings=[{"name": f"m{n}", "from": f"l{n}", "to": f"l{n}", "topic": "t"} | keys
                                          for n, keys in enumerate(mappings)])

    def links(self):
        return self.api("GET", "status")["links"]

    def test_a_refusal_that_is_no_fault_of_the_message_makes_it_wait_in_order(self):
        reasons = {"reject": "no reason", "reject=amqp:internal-error": "amqp:internal-error",
                   "reject=com.microsoft:server-busy": "server-busy", "reject=failed": "failed",
                   "end=amqp:not-found": "amqp:not-found", "end=amqp:unauthorized-access": "unauthorized"}
        self.bridge(*({"from": "bus", "to_address": address} for address in reasons))
        bodies = [str(number) for number in range(200)]
        self.api("POST", "topics/t?lines", "\n".join(bodies))
        for at, reason in enumerate(reasons.values()):
            eventually(lambda: any("wait" in text and reason in text for text in self.links()[at]["notices"]))
        self.broker.mend()
        for address in reasons:
            eventually(lambda: len(self.broker.took(address)) == len(bodies))
            self.assertEqual(self.broker.took(address), bodies, address)
        self.assertEqual(self.counters()["dead_lettered"], 0)

    def test_a_message_that_the_broker_cannot_take_is_dead_lettered(self):
        self.bridge(*({"from": "bus", "to_address": f"reject=amqp:{name}"}
                      for name in ("decode-error", "link:message-size-exceeded")))
        self.api("POST", "topics/t", "x")
        eventually(lambda: self.counters()["dead_lettered"] == 2)

    def test_a_broker_that_does_not_answer_is_left_with_the_cause_and_tried_again(self):
        self.bridge({"from": "bus", "to_address": "unsettled"}, {"from": "bus", "to_address": "no-attach"},
                    {"to": "bus", "topic": "in", "from_address": "no-attach"},
                    {"to": "bus", "topic": "in", "from_address": "no-detach"})
        eventually(lambda: self.links()[3]["state"] == "up")
        self.gateway.config["mappings"][3]["from_address"] = "other"
        self.gateway.write_config()
        self.gateway.process.send_signal(signal.SIGHUP)
        self.api("POST", "topics/t?lines", "0\n1\n2")
        causes = ("did not settle a message", "did not answer the attach", "did not answer the attach",
                  "did not answer the detach")
        for at, cause in enumerate(causes):
            eventually(lambda: cause in self.links()[at]["last_error"], cause, timeout=TIMEOUT + ANSWER_SECONDS)
        self.broker.mend()
        eventually(lambda: self.counters()["delivered"] >= 6, timeout=TIMEOUT + ANSWER_SECONDS)
        self.assertEqual(sorted(self.broker.took("unsettled")), ["0", "1", "2"])
        self.assertEqual(self.broker.took("no-attach"), ["0", "1", "2"])
        self.assertEqual(self.counters()["dead_lettered"], 0)

    def comes_to(self, at, state, words):
        eventually(lambda: self.links()[at]["state"] == state and words in " ".join(self.links()[at]["notices"]))

    def test_a_topic_that_the_attach_does_not_confirm_is_neither_read_nor_written(self):
        self.bridge(*({side: "bus", "topic": topic} for side in ("from", "to") for topic in ("bare", "a-queue")))
        for topic in ("bare", "a-queue"):
            self.api("POST", f"topics/{topic}", "x")
        for at, words in enumerate(2 * ("allow_unconfirmed_topics", "says that it is a queue")):
            self.comes_to(at, "degraded", words)
        self.assertEqual(self.page("/readyz")[0], 503)
        self.assertEqual(self.broker.said("took") + self.broker.said("credit"), [])
        self.assertEqual(self.counters()["dead_lettered"], 0)

    def test_a_subscription_that_will_not_last_is_not_ready_and_lesser_grants_are_named(self):
        self.bridge(*({"to": "bus", "topic": topic} for topic in ("lasts-0", "lasts-60", "presettled")))
        self.comes_to(0, "degraded", "allow_transient_subscriptions")
        self.comes_to(1, "up", "for only 60 s")
        self.comes_to(2, "up", "deletes each message as it sends it")
        self.assertEqual(self.page("/readyz")[0], 503)

    def test_the_config_can_accept_both(self):
        self.bridge({"to": "bus", "topic": "lasts-0"}, {"from": "bus", "topic": "bare"},
                    allow_transient_subscriptions=True, allow_unconfirmed_topics=True)
        self.api("POST", "topics/bare", "x")
        self.comes_to(0, "up", "what is published then is lost")
        eventually(lambda: self.broker.took("bare") == ["x"] and self.page("/readyz")[0] == 200)

    def test_an_attach_that_ends_the_session_stops_no_other_source(self):
        self.bridge({"to": "bus", "from_address": "end=amqp:unauthorized-access"},
                    {"from": "l0", "to": "bus", "topic": "u", "from_address": "open"})
        self.comes_to(0, "degraded", 'refused the queue "end=amqp:unauthorized-access"')
        eventually(lambda: "open" in self.broker.said("credit"))
        self.assertEqual(self.links()[0]["state"], "degraded")

    def test_a_held_source_takes_its_credit_back_and_lets_no_lock_expire(self):
        self.bridge({"from": "l0", "to": "l1", "from_address": "locks", "to_address": "reject", "max_depth": 4},
                    {"from": "bus"})
        eventually(lambda: self.broker.said("drained") and self.links()[0]["state"] == "held")
        bodies = [str(number) for number in range(30)]
        self.assertEqual(self.broker.said("sent"), bodies)
        self.broker.mend()
        eventually(lambda: self.broker.took("reject") == bodies + ["late"])
        self.assertEqual(self.broker.said("sent")[:31], bodies + ["late"])
        self.assertEqual(self.broker.said("dead"), [])

    def test_a_to_field_that_is_no_topic_gives_way_to_the_brokers_word_or_is_the_reason(self):
        self.bridge({"from": "l0", "to": "l1", "topic": "mixed-up/#", "as": "out/#"}, {"from": "bus"})
        eventually(lambda: sorted(self.broker.said("took")) == ["out/path path", "out/property property"])
        eventually(lambda: self.counters()["dead_lettered"] == 3)
        letters = json.dumps(self.browse("SYSTEM.DEAD.LETTER.QUEUE"))
        for words in ("holds a URL, such as the broker's", "not a topic of this subscription", "did not put the topic"):
            self.assertIn(words, letters)
        self.assertNotIn("passw0rd", letters)
