"""A running gateway's explanation of a message, compared with what then happens to that message."""

import unittest

from harness import Gateway, Mosquitto, eventually

MQSC = """
DEFINE QLOCAL(OPEN)
DEFINE QLOCAL(SMALL) MAXMSGL(1)
DEFINE QLOCAL(FULL) MAXDEPTH(0)
DEFINE SUB(HEARD) TOPICSTR('heard') DEST(OPEN)
DEFINE SUB(TINY) TOPICSTR('tiny') DEST(SMALL)
DEFINE TOPIC(SHUT) TOPICSTR('shut') PUB(DISABLED)
"""
# The keys of each mapping, which reads the topic of its own name, and the outcome of a message on that topic.
CASES = {
    "plain": ({"to": "office"}, "delivered"),
    "paused": ({"to": "office"}, "queued"),
    "away": ({"to": "depot"}, "queued"),
    "untyped": ({"to": "office", "selector": "celsius > 30"}, None),
    "typed": ({"to": "office", "selector": "celsius > 30", "types": {"celsius": "int"}}, "delivered"),
    "spaced": ({"to": "office", "selector": "region = 'EU'"}, "delivered"),
    "unshaped": ({"to": "office", "to_topic": "by/{$.missing}"}, "dead_lettered"),
    "heard": ({"to": "bus"}, "delivered"),
    "unheard": ({"to": "bus"}, "dropped"),
    "tiny": ({"to": "bus"}, "dead_lettered"),
    "shut": ({"to": "bus"}, "queued"),
    "missing": ({"to": "bus", "to_address": "NOWHERE"}, "queued"),
    "full": ({"to": "bus", "to_address": "FULL"}, "queued"),
    "small": ({"to": "bus", "to_address": "SMALL"}, "dead_lettered"),
}


def outcome_in(explanation):
    for delivery in explanation["deliveries"]:
        return "queued" if "waits" in delivery else "delivered"
    word = explanation["skipped"][0]["reason"].split(":")[0]
    return {"dead-lettered": "dead_lettered", "dropped": "dropped"}.get(word)


class Explain(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.plant, office, depot = (cls.enterClassContext(Mosquitto()) for _ in range(3))
        cls.gateway = cls.enterClassContext(Gateway({
            "links": {"plant": cls.plant.link(), "office": office.link(), "depot": depot.link()},
            "mappings": [{"name": name, "from": "plant", "topic": name, "keep": "1h", **keys}
                         for name, (keys, _) in CASES.items()]}))
        cls.gateway.command("mqsc", stdin=MQSC)
        cls.gateway.command("pause", "paused")
        cls.gateway.await_ready()
        depot.kill()
        eventually(lambda: cls.gateway.status()["links"][2]["state"] == "down", "the outage")

    def explain(self, topic, *flags, source="plant"):
        return self.gateway.command("explain", "--live", "--from", source, topic, "--body", "text",
                                    "--property", "celsius=40", "--property", "region = 'EU'", *flags)

    def test_each_explanation_comes_true(self):
        for name, (_, expected) in CASES.items():
            with self.subTest(name):
                [explanation] = self.gateway.lines("explain", "--live", "--from", "plant", name, "--body", "text",
                                                   "--property", "celsius=40", "--property", "region = 'EU'")
                self.assertEqual(outcome_in(explanation), expected)
                received = self.gateway.status()["counters"]["received"]
                self.plant.publish(name, b"text", "-D", "publish", "user-property", "celsius", "40",
                                   "-D", "publish", "user-property", "region", "EU")
                eventually(lambda: self.gateway.status()["counters"]["received"] > received, "the arrival")
                eventually(lambda: [copy["outcome"] for copy in self.gateway.lines("find", "--route", name)]
                           == ([expected] if expected else []), "the outcome")

    def test_the_text_says_why(self):
        for name, words in {"paused": "waits until the route is resumed", "away": "waits since link depot is down",
                            "unheard": "dropped: no subscription", "untyped": "unless the mapping's `types` names it",
                            "missing": "waits for NOWHERE"}.items():
            self.assertIn(words, self.explain(name))
        self.assertRegex(self.explain("heard", source="bus"), r"HEARD +OPEN +queued")
