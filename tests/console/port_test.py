"""The admin port's guards and the console's own routes, without a browser."""

import json
import os
import socket
import subprocess
import tempfile
import unittest

from harness import Gateway, Mosquitto, basic


class Guards(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.gateway = cls.enterClassContext(Gateway({"admin": {"hosts": ["Console.Example.Test"]}}))
        cls.gateway.command("mqsc", stdin="DEFINE QLOCAL(Q)\n")
        cls.gateway.command("user", "add", "ann", stdin="secret\n")
        cls.gateway.command("setmqaut", "-t", "queue", "-n", "Q", "-p", "ann", "+browse")

    def status_of(self, target, headers, method="GET"):
        return self.gateway.request(method, target, headers).status

    def test_own_names_are_served(self):
        for host in ["127.0.0.1", "192.0.2.7:80", "[::1]:8480", "localhost:1", "LOCALHOST.", socket.gethostname(),
                     "console.example.test:443"]:
            with self.subTest(host):
                self.assertEqual(self.status_of("/", {"Host": host}), 200)

    def test_foreign_names_get_no_page_and_are_told_the_key(self):
        for host in ["other.test", "localhost.other.test", "127.0.0.1.other.test:8480", "example.test", ":8480"]:
            for target in ["/", "/console/main.js", "/metrics", "/api/status"]:
                with self.subTest(host=host, target=target):
                    answer = self.gateway.request("GET", target, {"Host": host})
                    self.assertEqual(answer.status, 403)
                    self.assertIn("admin.hosts", json.loads(answer.text)["fix"])

    def test_health_checks_and_logged_in_programs_may_use_any_name(self):
        host = {"Host": "other.test"}
        self.gateway.await_ready()
        self.assertEqual(self.status_of("/healthz", host), 200)
        self.assertEqual(self.status_of("/readyz", host), 200)
        self.assertEqual(self.status_of("/api/status", host | self.gateway.bearer), 200)
        self.assertEqual(self.status_of("/metrics", host | self.gateway.bearer), 200)
        self.assertEqual(self.status_of("/api/queues/Q/messages", host | basic("ann:secret")), 200)
        self.assertEqual(self.status_of("/metrics", host | {"Authorization": "Bearer wrong"}), 401)

    def test_a_browser_may_not_use_a_foreign_name_even_with_a_login(self):
        for mark in [{"Origin": "http://other.test"}, {"Sec-Fetch-Site": "same-origin"}]:
            self.assertEqual(self.status_of("/api/status", {"Host": "other.test"} | mark | self.gateway.bearer), 403)

    def test_cross_site_requests_change_nothing(self):
        def put(headers):
            return self.status_of("/api/queues/Q/messages", headers | self.gateway.bearer, "POST")

        for headers in [{"Origin": "http://other.test"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"},
                        {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"},
                        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
                        {"Sec-Fetch-Site": "same-origin", "Origin": "http://other.test"}]:
            with self.subTest(headers):
                self.assertEqual(put(headers), 403)
        self.assertEqual(self.gateway.depth("Q"), 0)
        self.assertEqual(put({"Origin": self.gateway.origin}), 200)
        self.assertEqual(put({"Origin": "https://console.example.test", "Sec-Fetch-Site": "same-origin"}), 200)
        self.assertEqual(self.gateway.depth("Q"), 2)

    def test_another_site_may_link_to_the_console_but_not_frame_it(self):
        self.assertEqual(self.status_of("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}), 200)
        self.assertEqual(self.status_of("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}), 403)

    def test_every_answer_has_the_protective_headers(self):
        for target in ["/", "/console/main.js", "/healthz", "/api/status"]:
            headers = self.gateway.request("GET", target).headers
            self.assertEqual(headers["X-Content-Type-Options"], "nosniff")
            self.assertEqual(headers["Cache-Control"], "no-store")
            self.assertIn("default-src 'none'; frame-ancestors 'none'", headers["Content-Security-Policy"])
            self.assertNotIn("unsafe", headers["Content-Security-Policy"])

    def test_the_consoles_routes_take_only_the_token_in_its_header(self):
        for target in ["/api/topic-tree?", "/api/explain?from=bus&topic=a"]:
            self.assertEqual(self.status_of(target, self.gateway.bearer), 200)
            self.assertEqual(self.status_of(target, basic("ann:secret")), 403)
            self.assertEqual(self.status_of(f"{target}&token={self.gateway.token}", {}), 401)

    def test_a_reload_takes_new_names(self):
        self.assertEqual(self.status_of("/", {"Host": "new.test"}), 403)
        self.gateway.config["admin"]["hosts"].append("new.test")
        self.gateway.write_config()
        self.gateway.command("reload")
        self.assertEqual(self.status_of("/", {"Host": "new.test"}), 200)

    def test_the_certificates_names_are_served(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        tls = {"cert": f"{folder}/cert.pem", "key": f"{folder}/key.pem"}
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=gateway", "-addext", "subjectAltName=DNS:one.test,DNS:*.many.test",
                        "-out", tls["cert"], "-keyout", tls["key"]], check=True, capture_output=True)
        secure = self.enterContext(Gateway({"admin": {"tls": tls}}))
        for host, status in {"one.test": 200, "a.many.test": 200, "many.test": 403, ".test": 403}.items():
            self.assertEqual(secure.request("GET", "/", {"Host": host}).status, status, host)
        self.assertEqual(secure.command("console"), f"{secure.origin}/#token={secure.token}\n")

    def test_the_command_prints_the_address(self):
        gateway = self.gateway
        for flags in [[], ["--url", gateway.origin]]:
            printed = gateway.command("console", *flags, env=os.environ | {"TOPICBRIDGE_TOKEN": gateway.token})
            self.assertEqual(printed, f"{gateway.origin}/#token={gateway.token}\n")


class Routes(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        broker = cls.enterClassContext(Mosquitto(2))
        cls.gateway = cls.enterClassContext(Gateway({"links": {"a": broker.link(0), "b": broker.link(1)}, "mappings": [
            {"name": "temps", "from": "a", "to": "b", "topic": "plant/+/temp", "as": "temps/+"},
            {"name": "big", "from": "a", "to": "bus", "topic": "plant/#", "selector": "total > 10",
             "types": {"total": "int"}}]}))
        cls.gateway.await_ready()

    def test_explain_answers_as_the_command_does(self):
        self.addCleanup(self.gateway.command, "mqsc", stdin="DELETE SUB(ALL)\n")
        self.gateway.command("mqsc", stdin="DEFINE SUB(ALL) TOPICSTR('plant/#') DESTCLAS(MANAGED)\n")
        for total, delivered in [(5, ["temps"]), (50, ["big", "temps"])]:
            answer = self.gateway.api("explain", **{"from": "a"}, topic="plant/7/temp", property=f"total={total}")
            self.assertEqual(sorted(one["mapping"] for one in answer["deliveries"]), delivered)
            answer.pop("subscribers", None)
            self.assertEqual(answer, json.loads(self.gateway.command(
                "explain", "--from", "a", "plant/7/temp", "--property", f"total={total}", "--json")))

    def test_explain_says_why_the_bus_would_keep_a_copy_waiting(self):
        def waits():
            answer = self.gateway.api("explain", **{"from": "a"}, topic="plant/shut", property="total=50")
            return answer["deliveries"][0].get("waits", "")

        self.addCleanup(self.gateway.command, "mqsc", stdin="DELETE SUB(S)\nDELETE QLOCAL(Q)\nDELETE TOPIC(T)\n")
        self.gateway.command("mqsc", stdin="DEFINE QLOCAL(Q) MAXDEPTH(0)\n"
                                           "DEFINE SUB(S) TOPICSTR('plant/shut') DEST(Q)\n"
                                           "DEFINE TOPIC(T) TOPICSTR('plant/shut') PUB(DISABLED)\n")
        self.assertIn("PUB(DISABLED)", waits())
        self.gateway.command("mqsc", stdin="ALTER TOPIC(T) PUB(ENABLED)\n")
        self.assertIn("for Q: 2053", waits())
        self.gateway.command("mqsc", stdin="ALTER QLOCAL(Q) MAXDEPTH(1)\n")
        self.assertEqual(waits(), "")
        offline = self.gateway.command("explain", "--from", "a", "plant/shut", "--property", "total=50")
        self.assertIn("or waits", offline)

    def test_mistakes_are_refused(self):
        for target in ["explain?from=c&topic=a", "explain?from=a", "explain?from=a&topic=%FF",
                       "explain?from=a&topic=a&property=x", "topic-tree?limit=501", "topic-tree?from=c"]:
            self.assertEqual(self.gateway.request("GET", f"/api/{target}", self.gateway.bearer).status, 400, target)

    def test_the_tree_shows_routes_on_their_source(self):
        page = self.gateway.api("topic-tree", path="plant", **{"from": "a"})
        self.assertEqual(page["levels"], [{"level": "#", "subscriptions": 1, "has_levels": False},
                                          {"level": "+", "subscriptions": 1, "has_levels": True}])
        [entry] = self.gateway.api("topic-tree", path="plant/#")["entries"]
        self.assertEqual((entry["name"], entry["selector"]), ("big:a>bus", "total > 10"))
        self.assertEqual(self.gateway.api("topic-tree", **{"from": "b"})["levels"], [])

    def test_the_tree_pages_through_100000_subscriptions(self):
        self.gateway.api("mqsc", "POST", "DEFINE QLOCAL(Q)")
        for first in range(0, 100_000, 10_000):
            self.gateway.api("mqsc", "POST", "".join(
                f"DEFINE SUB(S{n}) TOPICSTR('{'crowd' if n < 1000 else f'wide/{n % 1100}/{n}'}') DEST(Q)\n"
                for n in range(first, first + 10_000)))

        def walk(path, items, cursor):
            found, after = [], {}
            while True:
                page = self.gateway.api("topic-tree", path=path, limit=500, **after)
                self.assertLessEqual(len(page[items]), 500)
                found += page[items]
                if page[f"next_{cursor}"] is None:
                    return found
                after = {f"after_{cursor}": page[f"next_{cursor}"]}

        self.assertEqual(self.gateway.api("topic-tree", **{"from": "bus"})["subscriptions"], 100_000)
        self.assertEqual([(one["level"], one["subscriptions"]) for one in walk("wide", "levels", "level")],
                         sorted((str(n), 90) for n in range(1100)))
        self.assertEqual([one["name"] for one in walk("crowd", "entries", "entry")],
                         sorted(f"S{n}" for n in range(1000)))
        self.assertEqual(self.gateway.api("topic-tree", contains="s99999")["subscriptions"], 1)
