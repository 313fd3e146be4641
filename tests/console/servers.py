"""A real gateway and real brokers, on loopback ports of their own."""

import getpass
import http.client
import json
import os
import pathlib
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.parse

PATIENCE = 30


def until(condition, what):
    """Gives the condition's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.05)
    return result


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [one.getsockname()[1] for one in sockets]
    for one in sockets:
        one.close()
    return ports


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Server:
    """A process with a folder of its own. Use it in a `with`."""

    def __init__(self, ports=1):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = pathlib.Path(self._folder.name)
        self.ports = free_ports(ports)
        self.port = self.ports[0]
        self.process = None

    def launch(self, *command):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        until(lambda: self.process.poll() is not None or is_listening(self.ports[-1]), command[0])
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *failure):
        self.stop()
        self._folder.cleanup()


class Broker(Server):
    def start(self):
        lines = [f"listener {port} 127.0.0.1" for port in self.ports]
        lines += ["allow_anonymous true", f"user {getpass.getuser()}", ""]
        (self.folder / "conf").write_text("\n".join(lines))
        self.launch(os.environ["MOSQUITTO"], "-c", self.folder / "conf")

    def link(self, index=0):
        return {"url": f"mqtt://127.0.0.1:{self.ports[index]}"}

    def publish(self, topic, body, *flags):
        """The body is one message, or with -l one a line."""
        whole = [] if "-l" in flags else ["-s"]
        subprocess.run(["mosquitto_pub", "-h", "127.0.0.1", "-p", str(self.port), "-V", "5", "-q", "1", "-t", topic,
                        *whole, *flags], input=body, check=True, timeout=PATIENCE)


class Gateway(Server):
    def __init__(self, links=None, mappings=None, **admin):
        super().__init__()
        self.config = {"gateway": "plant-1", "admin": {"listen": f"127.0.0.1:{self.port}", **admin}}
        if links:
            self.config.update(links=links, mappings=mappings)
        self.origin = f"{'https' if 'tls' in admin else 'http'}://127.0.0.1:{self.port}"
        self.file = self.folder / "topicbridge.yaml"

    def write_config(self):
        self.file.write_text(json.dumps(self.config, indent=1))

    def start(self):
        self.write_config()
        self.launch(os.environ["TOPICBRIDGE"], "run", "-c", self.file)
        until(lambda: self.request("GET", "/healthz").status == 200, "the gateway")
        self.token = (self.folder / "data/admin.token").read_text().strip()
        self.bearer = {"Authorization": f"Bearer {self.token}"}

    def await_ready(self):
        until(lambda: self.request("GET", "/readyz").status == 200, "readiness")

    def command(self, *words, stdin=""):
        environment = os.environ | {"TOPICBRIDGE_TOKEN": self.token}
        done = subprocess.run([os.environ["TOPICBRIDGE"], *words, "-c", self.file], input=stdin, text=True,
                              capture_output=True, timeout=PATIENCE, env=environment)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr
        return done.stdout

    def request(self, method, target, headers=None, body=None):
        """Always goes to this gateway's port, whatever Host says. The answer has its body in `text`."""
        if "tls" in self.config["admin"]:
            context = ssl.create_default_context(cafile=self.config["admin"]["tls"]["cert"])
            context.check_hostname = False
            connection = http.client.HTTPSConnection("127.0.0.1", self.port, timeout=PATIENCE, context=context)
        else:
            connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, target, body, headers or {})
        answer = connection.getresponse()
        answer.text = answer.read().decode()
        connection.close()
        return answer

    def api(self, route, method="GET", body=None, **query):
        answer = self.request(method, f"/api/{route}?{urllib.parse.urlencode(query, True)}", self.bearer, body)
        assert answer.status == 200, answer.text
        return json.loads(answer.text)

    def depth(self, queue):
        return next(one["depth"] for one in self.api("status")["queues"] if one["name"] == queue)

    def route(self, name):
        return next(one for one in self.api("status")["routes"] if one["name"] == name)
