"""What each role may do, and what the audit trail says of it."""

import json
import os
import re
import signal
import unittest
import urllib.parse

import yaml
from harness import SOURCE, Gateway, Mosquitto, basic, eventually

ROLES = ["none", "viewer", "operator", "admin"]
SECRET = "s3cret-phrase"
# Every route of the API, with the least role that may use it without a grant, and a request's query and body.
ROUTES = {
    "GET /api/session": ["none"],
    "POST /api/session": ["viewer"],
    "DELETE /api/session": ["none"],
    "GET /api/status": ["viewer"],
    "GET /api/explain": ["viewer", "from=bus&topic=a"],
    "GET /api/topic-tree": ["viewer"],
    "GET /api/dead-letters/summary": ["viewer"],
    "POST /api/mqsc": ["viewer", "", "DISPLAY QLOCAL(Q)"],
    "GET /api/find": ["operator"],
    "GET /api/audit": ["operator"],
    "GET /api/dead-letters": ["operator"],
    "POST /api/dead-letters/retry": ["operator", "all=true"],
    "POST /api/traces": ["operator"],
    "GET /api/traces/{}": ["operator"],
    "POST /api/routes/{}/pause": ["operator"],
    "POST /api/routes/{}/resume": ["operator"],
    "POST /api/routes/{}/replay": ["operator", "since=1m"],
    "GET /api/queues/{}/messages": ["operator"],
    "POST /api/routes/{}/purge": ["admin", "through=1"],
    "POST /api/dead-letters/purge": ["admin", "all=true"],
    "POST /api/links/{}/retire": ["admin"],
    "DELETE /api/links/{}/retire": ["admin"],
    "POST /api/reload": ["admin"],
    "POST /api/backup": ["admin"],
    "GET /api/mqsc": ["admin"],
    "GET /api/users": ["admin"],
    "POST /api/users/{}": ["admin", "", '{"password": "x"}'],
    "PATCH /api/users/{}": ["admin", "", '{"role": "viewer"}'],
    "DELETE /api/users/{}": ["admin"],
    "POST /api/topics/{}": ["admin", "", "x"],
    "POST /api/queues/{}/messages": ["admin", "", "x"],
    "POST /api/queues/{}/get": ["admin"],
    "DELETE /api/queues/{}/messages": ["admin", "through=1"],
    "PUT /api/subscriptions/{}": ["admin", "", '{"topic": "a"}'],
}
# These act on what the caller owns.
OWN = {"DELETE /api/subscriptions/{}", "POST /api/units/{}/commit", "POST /api/units/{}/backout"}


class Roles(unittest.TestCase):
    def setUp(self):
        self.broker = self.enterContext(Mosquitto())
        self.gateway = self.enterContext(Gateway({
            "links": {"far": self.broker.link()},
            "mappings": [{"name": "m", "from": "bus", "to": "far", "topic": "a", "keep": "1h"}]}))
        self.gateway.command("mqsc", stdin="DEFINE QLOCAL(Q)\n")
        for role in ROLES:
            self.gateway.command("user", "add", f"a-{role}", "--role", role, stdin=f"{SECRET}\n")

    def run_as(self, role, *words, **options):
        return self.gateway.run(*words, "--user", f"a-{role}", env=os.environ | {"TOPICBRIDGE_PASSWORD": SECRET},
                                **options)

    def status_of(self, role, method, target, body=None):
        return self.gateway.request(method, target, basic(f"a-{role}:{SECRET}"), body).status

    def trail(self):
        return [(one["user"], one["action"], one["target"], one["refused"]) for one in self.gateway.lines("audit")]

    def test_a_command_that_needs_no_gateway_ignores_a_login(self):
        checked = self.run_as("viewer", "check", "--password-file", "missing")
        self.assertEqual(checked.stdout, self.gateway.run("check").stdout)
        self.assertIn("--user", self.run_as("admin", "run", status=2).stderr)

    def test_the_table_has_every_route_of_the_api(self):
        paths = yaml.safe_load((SOURCE / "docs/openapi.yaml").read_text())["paths"]
        described = {method.upper() + " " + re.sub(r"{\w+}", "{}", path): operation.get("x-role")
                     for path, methods in paths.items() if path.startswith("/api/")
                     for method, operation in methods.items() if method != "parameters"}
        self.assertEqual(set(described), set(ROUTES) | OWN)
        for route, role in described.items():
            if role:
                self.assertEqual(role, ROUTES[route][0], route)

    def test_every_route_admits_its_role_and_those_above(self):
        names = {"routes": "m", "links": "far", "queues": "Q", "users": "new", "topics": "a", "subscriptions": "S",
                 "traces": self.gateway.api("traces", "POST")["trace"]}
        for route, (least, query, body) in ((route, (*rest, "", "")[:3]) for route, rest in ROUTES.items()):
            method, path = route.split()
            target = f"{path.format(names.get(path.split('/')[2]))}?{query}"
            self.assertEqual(self.gateway.request(method, target, body=body).status, 401, route)
            for role in ROLES:
                with self.subTest(route=route, role=role):
                    self.assertEqual(self.status_of(role, method, target, body or None),
                                     200 if ROLES.index(role) >= ROLES.index(least) else 403)

    def test_only_its_owner_ends_a_unit_of_work_and_an_admin_also_a_subscription(self):
        self.gateway.command("user", "add", "owner", "--role", "admin", stdin="x\n")
        owner = basic("owner:x")
        for route in sorted(OWN):
            method, path = route.split()
            self.gateway.command("put", "Q", stdin="one\n")
            self.gateway.request("PUT", "/api/subscriptions/S", owner, '{"topic": "a"}')
            unit = json.loads(self.gateway.request("POST", "/api/queues/Q/get", owner).text)["unit"]
            target = path.format(unit if "units" in path else "S")
            for role in ROLES if "units" in path else ROLES[:-1]:
                with self.subTest(route=route, role=role):
                    self.assertIn(self.status_of(role, method, target), range(403, 410))
            login = owner if "units" in path else basic(f"a-admin:{SECRET}")
            self.assertEqual(self.gateway.request(method, target, login).status, 200, route)
        self.assertIn(("a-admin", "delete subscription", "S", False), self.trail())

    def test_commands_log_in_and_a_refusal_names_the_role(self):
        for words in [["status"], ["explain", "--from", "bus", "a"], ["dead-letters", "list", "--summary"]]:
            self.run_as("viewer", *words)
        self.assertIn("this needs the role operator, and user a-viewer has the role viewer",
                      self.run_as("viewer", "find", status=1).stderr)
        self.run_as("operator", "pause", "m")
        self.run_as("operator", "mqsc", stdin="DISPLAY QLOCAL(Q)\n")
        self.run_as("operator", "mqsc", stdin="DEFINE QLOCAL(NEW)\n", status=20)
        self.gateway.run("mqsc", stdin="DISPLAY QLOCAL(NEW)\n", status=10)
        self.run_as("admin", "setmqaut", "-t", "queue", "-n", "Q", "-p", "a-viewer", "+browse")
        self.run_as("viewer", "get", "Q", "--browse")
        self.run_as("admin", "user", "role", "a-viewer", "operator")
        self.run_as("viewer", "find")
        self.run_as("admin", "backup", "copy")
        self.assertIn("write viewer, operator", self.gateway.run("user", "role", "a-none", "root", status=1).stderr)
        self.gateway.kill()
        self.gateway.start()
        self.assertRegex(self.gateway.command("user", "list"), r"a-viewer +operator")

    def token_of(self, role):
        return urllib.parse.unquote(self.run_as(role, "console").stdout.strip().split("#token=")[1])

    def status_with(self, token, target="/api/find", method="GET"):
        return self.gateway.request(method, target, {"Authorization": f"Bearer {token}"}).status

    def test_a_logout_ends_the_tokens_of_that_user_alone_and_outlasts_a_crash(self):
        tokens = [self.token_of(role) for role in ["operator", "operator", "admin"]]
        self.assertEqual(self.status_with(tokens[0], "/api/session", "DELETE"), 200)
        self.assertEqual(self.status_with(self.gateway.token, "/api/session", "DELETE"), 400)
        self.assertEqual([self.status_with(token) for token in tokens], [401, 401, 200])
        self.gateway.kill()
        self.gateway.start()
        tokens += [self.token_of("operator"), self.gateway.token]
        self.assertEqual([self.status_with(token) for token in tokens], [401, 401, 200, 200, 200])

    def test_a_session_follows_the_role_and_ends_with_the_password(self):
        token, status_with = self.token_of("operator"), self.status_with
        self.assertEqual(status_with(token), 200)
        self.assertEqual(status_with(token, "/api/session", "POST"), 400)
        user, end, signature = token.split(".")
        self.assertEqual(status_with(f"{user}.{int(end) + 1}.{signature}"), 401)
        self.gateway.command("user", "role", "a-operator", "viewer")
        self.assertEqual((status_with(token), status_with(token, "/api/status")), (403, 200))
        self.gateway.command("user", "passwd", "a-operator", stdin="other\n")
        self.assertEqual(status_with(token, "/api/status"), 401)

    def test_every_change_and_refusal_is_in_the_trail_and_the_log_without_a_secret(self):
        gateway = self.gateway
        before = len(self.trail())
        self.run_as("operator", "pause", "m")
        self.run_as("viewer", "resume", "m", status=1)
        self.run_as("operator", "replay", "m", "--since", "1m")
        self.run_as("operator", "dead-letters", "retry", "--all")
        gateway.command("pub", "a", stdin=f"{SECRET}\n")
        self.run_as("admin", "backlog", "purge", "m", "--yes")
        self.run_as("admin", "mqsc", stdin=f"DEFINE QLOCAL(NEW) DESCR('PASSWORD({SECRET})')\nDISPLAY QLOCAL(Q)\n")
        self.run_as("admin", "user", "passwd", "a-viewer", stdin=f"{SECRET}2\n")
        gateway.config["links"]["far"] |= {"username": "bridge", "password": SECRET}
        gateway.config["mappings"].append({"name": "added", "from": "far", "to": "bus", "topic": "b"})
        gateway.write_config()
        self.run_as("admin", "reload")
        gateway.request("GET", "/api/status", basic(f"{SECRET}:typed in the wrong field"))
        gateway.request("GET", "/api/status", {"Authorization": f"Bearer {SECRET}"})
        self.run_as("none", "put", "Q", stdin="x\n", status=1)
        gateway.file.write_text("mappings: oops")
        gateway.process.send_signal(signal.SIGHUP)
        eventually(lambda: "refused: reload" in gateway.log(), "the refusal")
        gateway.write_config()
        gateway.command("resume", "m")
        gateway.kill()
        gateway.start()

        route, file = "m:bus>far", str(gateway.file)
        self.assertEqual(self.trail()[before:], [
            ("a-operator", "pause", route, False), ("a-viewer", "resume", "m", True),
            ("a-operator", "replay", route, False), ("a-operator", "replay", route, False),
            ("a-operator", "retry dead letters", "all", False), ("a-admin", "purge backlog", route, False),
            ("a-admin", "mqsc", "", False), ("a-admin", "change user", "a-viewer", False),
            ("a-admin", "reload", file, False), ("(unknown)", "log in", "", True), ("(unknown)", "log in", "", True),
            ("a-none", "POST /api/queues/{name}/messages", "Q", True),
            ("(signal)", "reload", file, True),
            ("(admin token)", "resume", route, False)])
        text = gateway.command("audit")
        self.assertRegex(text, r"Z +a-operator +127.0.0.1 +pause +m:bus>far")
        self.assertIn("add mapping added", text)
        self.assertIn("DEFINE QLOCAL(NEW)", text)
        self.assertIn("audit: a-viewer from 127.0.0.1: refused: resume m", gateway.log())
        self.assertNotIn(SECRET, text + gateway.log())
        self.assertEqual(len(gateway.lines("audit", "--count", "3")), 3)
        last = gateway.lines("audit")[-1]
        self.assertEqual(gateway.lines("audit", "--since", last["time"]), [last])

    def test_a_large_script_is_recorded_whole(self):
        self.gateway.api("mqsc", "POST", "".join(f"DEFINE QLOCAL(Q{n})\n" for n in range(6000)))
        self.assertEqual(self.gateway.command("audit", "--since", "1h").count("DEFINE QLOCAL(Q"), 6001)
