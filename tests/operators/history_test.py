"""`keep`, `find`, `replay` and `backlog`, between real brokers."""

import shutil
import signal
import unittest

from harness import Gateway, Mosquitto, Subscriber, eventually


def mapping(name, source, target, **more):
    return {"name": name, "from": source, "to": target, "topic": f"{name}/#", "keep": "24h", **more}


class History(unittest.TestCase):
    def start(self, *mappings, mqsc="", **config):
        self.shop, self.erp, self.archive = (self.enterContext(Mosquitto()) for _ in range(3))
        links = {"shop": self.shop.link(), "erp": self.erp.link(), "archive": self.archive.link()}
        self.gateway = self.enterContext(Gateway({"links": links, "mappings": list(mappings), **config}))
        self.gateway.command("mqsc", stdin=mqsc)
        self.gateway.await_ready()
        return self.gateway

    def send(self, topic, bodies, *flags):
        """Returns once the gateway has stored them."""
        before = self.gateway.api("status")["counters"]["received"]
        self.shop.publish(topic, "".join(f"{body}\n" for body in bodies).encode(), "-l", *flags)
        eventually(lambda: self.gateway.api("status")["counters"]["received"] >= before + len(bodies), "the arrival")

    def drain(self):
        eventually(lambda: self.gateway.backlog() == 0, "the delivery")

    def outcomes(self, *flags):
        return [(one["body"], one["outcome"]) for one in self.gateway.lines("find", *flags)]

    def test_after_sigkill_an_order_is_found_and_ten_minutes_are_replayed_to_one_target(self):
        gateway = self.start(mapping("orders", "shop", "erp", bidirectional=True),
                             mapping("copies", "erp", "archive", topic="orders/#"),
                             mapping("local", "erp", "bus", topic="orders/#", to_address="Q"), mqsc="DEFINE QLOCAL(Q)")
        shop, erp, archive = (self.enterContext(Subscriber(one, "orders/#"))
                              for one in (self.shop, self.erp, self.archive))
        orders = [f"order-{n}" for n in range(200)]
        self.send("orders/new", orders[:100])
        self.send("orders/new", orders[100:101], "-D", "publish", "correlation-data", "A-0437")
        self.send("orders/new", orders[101:])
        eventually(lambda: len(self.outcomes("--outcome", "delivered")) == 600, "the history")
        gateway.kill()
        gateway.start()
        gateway.await_ready()

        copies = gateway.lines("find", "--correlation-id", "A-0437")
        self.assertCountEqual([(one["route"], one["outcome"], one["body"]) for one in copies], [
            ("orders:shop>erp", "delivered", "order-100"), ("copies:erp>archive", "delivered", "order-100"),
            ("local:erp>bus", "delivered", "order-100"), (None, "queued", "order-100")])
        self.assertEqual(len(gateway.lines("find", "--id", copies[0]["id"])), 4)
        self.assertRegex(gateway.command("find", "--correlation-id", "A-0437"),
                         r"(?s)correlation id A-0437.*Z +received +from shop at orders/new.*"
                         r"Z +delivered +on orders:shop>erp, for orders/new")

        self.assertIn("has 2 routes", gateway.run("replay", "orders", "--since", "10m", status=1).stderr)
        replay = ["replay", "orders:shop>erp", "--since", "10m"]
        self.assertIn("would queue 200 messages", gateway.command(*replay, "--dry-run"))
        self.assertIn("Queued 200 messages", gateway.command(*replay))
        self.drain()
        self.send("orders/new", ["last"])
        for subscriber in (shop, erp, archive):
            eventually(lambda: "last" in subscriber.bodies(), "the last message")
        self.assertEqual(erp.bodies(), orders + orders + ["last"])
        self.assertEqual(["tb_replayed:" in line for line in erp.messages()], [False] * 200 + [True] * 200 + [False])
        self.assertEqual(len({line.split("tb_id:")[1].split(" ")[0] for line in erp.messages()}), 401)
        self.assertEqual(shop.bodies(), orders + ["last"])
        self.assertEqual(archive.bodies(), orders + ["last"])
        self.assertEqual(gateway.depth("Q"), 201)
        self.drain()
        self.assertEqual(gateway.lines(*replay, "--dry-run")[0]["count"], 201)
        self.assertIn("replayed", gateway.command("find", "--id", copies[0]["id"]))

    def test_a_replay_to_the_bus_reaches_its_subscribers_and_no_further_route(self):
        gateway = self.start(mapping("a", "shop", "bus"), mapping("on", "bus", "erp", topic="a/#"),
                             mqsc="DEFINE QLOCAL(Q)\nDEFINE SUB(S) TOPICSTR('a/#') DEST(Q)")
        self.send("a/x", ["one", "two"])
        self.drain()
        gateway.command("replay", "a", "--since", "1m")
        eventually(lambda: gateway.depth("Q") == 4, "the replay")
        self.drain()
        self.assertEqual(gateway.command("get", "Q"), "one\ntwo\none\ntwo\n")
        self.assertEqual(gateway.route("on:bus>erp")["delivered"], 2)

    def test_a_replay_keeps_to_its_period_its_topic_and_the_routes_limits(self):
        gateway = self.start(mapping("a", "shop", "erp", max_depth=4), mapping("off", "shop", "erp", keep="off"))
        times = []
        for topic, body in [("a/x", 1), ("a/y", 2), ("a/x", 3), ("a/x", 4), ("a/x", 5)]:
            self.send(topic, [body])
            self.drain()
            times.append(gateway.lines("find", "--contains", str(body))[0]["finished"])

        def count(*flags):
            return gateway.lines("replay", "a", "--dry-run", *flags)[0]["count"]

        self.assertEqual(count("--since", times[1], "--until", times[3]), 3)
        self.assertEqual(count("--since", times[1], "--until", times[3], "--topic", "a/x"), 2)
        self.assertIn("`max_depth`", gateway.run("replay", "a", "--since", "1h", status=1).stderr)
        self.assertIn("keeps no history", gateway.run("replay", "off", "--since", "1h", status=1).stderr)
        self.assertIn("swap", gateway.run("replay", "a", "--since", "1m", "--until", "2m", status=1).stderr)
        self.assertIn("with its zone", gateway.run("replay", "a", "--since", "2027-01-31 09:30", status=2).stderr)
        self.assertEqual(gateway.backlog(), 0)

        gateway.config["mappings"][0]["max_rate"] = "1/min"
        gateway.write_config()
        gateway.command("reload")
        gateway.command("replay", "a", "--since", times[1])
        eventually(lambda: gateway.backlog() < 4, "the first copy")
        self.assertEqual(gateway.backlog(), 3)

    def test_every_outcome_is_kept_with_its_reason(self):
        gateway = self.start(mapping("big", "shop", "bus", to_address="SMALL"), mapping("unheard", "shop", "bus"),
                             mapping("full", "shop", "erp", max_depth=1, when_full="drop_oldest"),
                             mqsc="DEFINE QLOCAL(SMALL) MAXMSGL(1)")
        gateway.command("pause", "full")
        self.send("big/x", ["large"])
        self.send("unheard/x", ["nobody"])
        self.send("full/x", ["old", "new"])
        eventually(lambda: gateway.backlog() == 1, "the drop")

        def reasons():
            return {one["body"]: (one["outcome"], one["reason"]) for one in gateway.lines("find")}

        found = reasons()
        self.assertEqual(len(gateway.lines("find")), 4)
        self.assertIn("2030", found["large"][1])
        self.assertEqual(found, {"large": ("dead_lettered", found["large"][1]), "nobody": ("dropped", "no_subscriber"),
                                 "old": ("dropped", "queue_full"), "new": ("queued", "its route is paused")})
        gateway.command("dead-letters", "purge", "--all")
        self.assertEqual(reasons(), found)

    def test_each_condition_narrows_the_search_and_pages_miss_nothing(self):
        gateway = self.start(mapping("a", "shop", "erp", **{"as": "renamed/#"}),
                             mapping("b", "shop", "erp", set={"JMSCorrelationID": "made"}),
                             mapping("off", "shop", "erp", keep="off"))
        self.send("a/x", [f"n{n}" for n in range(900)])
        self.drain()
        self.send("a/x", [f"n{n}" for n in range(900, 1500)])
        self.send("b/y", ["Größe"])
        self.send("off/z", ["private"])
        self.drain()
        self.assertEqual([body for body, _ in self.outcomes("--route", "a")], [f"n{n}" for n in range(1500)])
        for flags, count in [(["--topic", "a/#"], 1500), (["--topic", "renamed/+"], 1500), (["--topic", "b/*"], 1),
                             (["--contains", "öß"], 1), (["--contains", "n149"], 11), (["--until", "1h"], 0),
                             (["--since", "1h", "--route", "b:shop>erp"], 1), (["--count", "7"], 7),
                             (["--correlation-id", "made"], 1)]:
            self.assertEqual(len(self.outcomes(*flags)), count, flags)
        absent = gateway.run("find", "--contains", "private")
        self.assertEqual(absent.stdout, "")
        self.assertIn("1 route without `keep`", absent.stderr)
        self.assertIn("There are more than 100", gateway.run("find").stderr)
        self.assertIn("write off", gateway.run("find", "--route", "of", status=1).stderr)
        for query in ["cursor=1.2", "outcome=lost", "since=soon", "limit=0"]:
            self.assertEqual(gateway.request("GET", f"/api/find?{query}", gateway.bearer).status, 400, query)

    def test_a_backlog_is_listed_and_purged_only_after_a_yes(self):
        gateway = self.start(mapping("a", "shop", "erp"))
        erp = self.enterContext(Subscriber(self.erp, "a/#"))
        gateway.command("pause", "a")
        self.send("a/x", ["one", "two"])
        self.assertEqual([one["body"] for one in gateway.lines("backlog", "list", "a")], ["one", "two"])
        for answer in ["", "n\n"]:
            self.assertIn("Delete 2 messages", gateway.run("backlog", "purge", "a", stdin=answer, status=1).stderr)
        counted = gateway.api("routes/a/purge", "POST", dry_run="true")
        self.send("a/x", ["unseen"])
        self.assertEqual(gateway.api("routes/a/purge", "POST", through=counted["through"])["count"], 2)
        self.assertIn("unseen", gateway.command("backlog", "list", "a"))
        self.assertIn("Purged 1 message", gateway.command("backlog", "purge", "a", stdin="y\n"))
        gateway.kill()
        gateway.start()
        gateway.await_ready()
        gateway.command("resume", "a")
        self.send("a/x", ["kept"])
        self.drain()
        erp.catch_up()
        self.assertEqual(erp.bodies(), ["kept"])
        self.assertEqual(self.outcomes(), [("one", "dropped"), ("two", "dropped"), ("unseen", "dropped"),
                                           ("kept", "delivered")])

    def test_a_purge_of_copies_that_are_under_way_exactly_once_stops_nothing(self):
        self.erp = self.enterContext(Mosquitto())
        erp = self.enterContext(Subscriber(self.erp, "a/#"))
        gateway = self.gateway = self.enterContext(Gateway({
            "links": {"erp": self.erp.link() | {"qos": 2}},
            "mappings": [mapping("a", "bus", "erp", delivery="exactly-once")]}))
        for number, crashes in enumerate([False, True]):
            gateway.await_ready()
            self.erp.process.send_signal(signal.SIGSTOP)
            gateway.command("pub", "a/x", stdin="".join(f"purged-{number}-{n}\n" for n in range(100)))
            self.assertIn("Purged 100 messages", gateway.command("backlog", "purge", "a", "--yes"))
            if crashes:
                gateway.kill()
                gateway.start()
            self.erp.process.send_signal(signal.SIGCONT)
            later = [f"later-{number}-{n}" for n in range(100)]
            gateway.command("pub", "a/x", stdin="\n".join(later))
            self.drain()
            erp.catch_up()
            self.assertEqual([body for body in erp.bodies() if body.startswith(f"later-{number}")], later)
        self.assertEqual(len(erp.bodies()), len(set(erp.bodies())))

    def test_a_crash_in_the_middle_of_a_flow_leaves_each_copy_in_the_history_once(self):
        gateway = self.start(mapping("a", "bus", "erp"))
        bodies = [str(n) for n in range(9000)]
        for first in range(0, len(bodies), 3000):
            gateway.command("pub", "a/x", stdin="\n".join(bodies[first:first + 3000]))
            gateway.kill()
            gateway.start()
        self.drain()
        self.assertEqual(self.outcomes(), [(body, "delivered") for body in bodies])

    def test_history_gives_way_oldest_first_before_a_source_is_held(self):
        gateway = self.start(mapping("a", "shop", "erp"), mapping("live", "shop", "erp"), max_store="64MiB")
        reach = gateway.route("a:shop>erp")["history_since"]
        for first in range(0, 800, 100):
            self.send("a/x", [f"{n:04}" + "x" * 100_000 for n in range(first, first + 100)])
            self.drain()

        def oldest():
            return int(gateway.lines("find", "--route", "a", "--count", "1")[0]["body"][:4])

        self.assertGreater(before := oldest(), 0)
        self.assertEqual(len(gateway.lines("find", "--route", "a")), 800 - before)
        self.assertGreater(gateway.route("a:shop>erp")["history_since"], reach)
        self.assertIn("REACHES BACK TO", gateway.command("status"))
        gateway.command("pause", "live")
        for _ in range(3):
            self.send("live/x", ["x" * 100_000] * 100)
        self.assertGreater(oldest(), before)
        self.assertEqual(gateway.backlog(), 300)
        self.assertNotIn("is held", gateway.log())
        self.assertIn("the oldest history is being removed", gateway.log())

    def test_a_backup_has_the_history_and_the_audit_trail(self):
        gateway = self.start(mapping("a", "shop", "erp"))
        self.send("a/x", ["one"])
        eventually(lambda: self.outcomes() == [("one", "delivered")], "the history")
        gateway.command("pause", "a")
        gateway.command("backup", "copy")
        gateway.stop()
        shutil.rmtree(gateway.folder / "data")
        (gateway.folder / "copy").rename(gateway.folder / "data")
        self.assertIn("is sound", gateway.command("store", "verify"))
        gateway.start()
        self.assertEqual(self.outcomes(), [("one", "delivered")])
        self.assertIn("pause", [entry["action"] for entry in gateway.lines("audit")])

    def test_the_metrics_give_a_queues_age_and_the_time_until_the_store_is_full(self):
        gateway = self.start(mapping("a", "shop", "bus", to_address="Q"), mqsc="DEFINE QLOCAL(Q)", max_store="1GiB")

        def metric(name):
            lines = gateway.request("GET", "/metrics").text.splitlines()
            return next((float(line.split()[-1]) for line in lines if line.startswith(f"topicbridge_{name}")), None)

        self.assertEqual(metric('queue_oldest_age_seconds{queue="Q"}'), 0)
        self.assertIsNone(metric("store_full_in_seconds"))
        eventually(lambda: self.send("a/x", ["x" * 100_000] * 10) or metric("store_full_in_seconds"), "a forecast")
        eventually(lambda: metric('queue_oldest_age_seconds{queue="Q"}') >= 1, "the age")
        gateway.command("mqsc", stdin="CLEAR QLOCAL(Q)")
        self.assertEqual(metric('queue_oldest_age_seconds{queue="Q"}'), 0)
