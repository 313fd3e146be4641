"""Real gateways and brokers for the Python tests, each with a scratch folder and loopback ports of its own.

TOPICBRIDGE_PROGRAM and MOSQUITTO name the programs. tests/support/gateway_process.h is the C++ counterpart.
"""

import base64
import contextlib
import getpass
import http.client
import json
import os
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
import unittest
import urllib.parse
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PROGRAM = Path(os.environ.get("TOPICBRIDGE_PROGRAM", SOURCE / "build/topicbridge")).absolute()
MOSQUITTO = os.environ.get("MOSQUITTO", "/usr/sbin/mosquitto")
TIMEOUT = 60


def lacking(what):
    """Skips the test because the machine lacks something. In CI the test fails instead."""
    if os.environ.get("CI") == "true":
        raise AssertionError(f"this needs {what}")
    raise unittest.SkipTest(f"this needs {what}")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            lacking(program)


def eventually(condition, what="the condition", timeout=TIMEOUT):
    """Polls the condition, and returns its first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.02)
    return result


def run(*command, status=0, stdin="", timeout=5 * TIMEOUT, **options):
    """Runs a command, which must exit with `status` unless that is None. The output is bytes if `stdin` is."""
    result = subprocess.run([str(word) for word in command], input=stdin, capture_output=True, timeout=timeout,
                            encoding=None if isinstance(stdin, bytes) else "utf-8", **options)
    if status is not None and result.returncode != status:
        raise AssertionError(
            f"{result.args} exited with {result.returncode}:\n{result.stdout[-5000:]}{result.stderr[-5000:]}")
    return result


def basic(login):
    """The header that logs in with NAME:PASSWORD."""
    return {"Authorization": "Basic " + base64.b64encode(login.encode()).decode()}


class Server:
    """A process with a scratch folder and reserved ports. A subclass defines start().

    `with` starts the server, and closes it at the end. Without `with`, call close().
    """

    def __init__(self, ports=1):
        self._resources = contextlib.ExitStack()
        self.folder = Path(self._resources.enter_context(tempfile.TemporaryDirectory(prefix="topicbridge-")))
        self._log = self.folder / "log"
        self._log.touch()
        self.ports = [self.free_port() for _ in range(ports)]
        self.port = self.ports[0]
        self.process = None

    def free_port(self):
        """Reserves a loopback port until close(), with the same lock as freePort in process.cpp.

        The range is below the ports that the kernel gives to outgoing connections.
        """
        for port in range(22000, 32000):
            with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as lock, socket.socket() as probe:
                lock.bind(f"\0topicbridge-test-port-{port}".ljust(108, "\0"))
                probe.bind(("127.0.0.1", port))
                self._resources.enter_context(lock.dup())
                return port
        raise RuntimeError("no free port")

    def is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.ports[-1])) == 0

    def spawn(self, *command, has_started=None, **options):
        """Runs the command, and waits until `has_started`: by default, until the last port is open."""
        has_started = has_started or self.is_listening
        with open(self._log, "ab") as log:
            self.process = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *map(str, command)],
                                            stdout=log, stderr=log, **options)
        eventually(lambda: self.process.poll() is not None or has_started(), f"the start of {command}")
        if self.process.poll() is not None:
            raise AssertionError(f"{command} exited with {self.process.returncode}:\n{self.log()[-5000:]}")

    def log(self):
        """The output of all runs so far."""
        return self._log.read_text(errors="replace")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        self._resources.close()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *failure):
        self.close()


class Mosquitto(Server):
    """Lets anyone in, on each of its ports. `settings` holds further lines of its config."""

    def __init__(self, ports=1, settings=""):
        super().__init__(ports)
        self.settings = settings
        self.url = self.link()["url"]

    def config(self):
        listeners = "".join(f"listener {port} 127.0.0.1\n" for port in self.ports)
        return f"{listeners}allow_anonymous true\nuser {getpass.getuser()}\n{self.settings}"

    def start(self):
        (self.folder / "mosquitto.conf").write_text(self.config())
        self.spawn(MOSQUITTO, "-c", self.folder / "mosquitto.conf")

    def link(self, index=0):
        """The keys of a gateway's link to one of the ports."""
        return {"url": f"mqtt://127.0.0.1:{self.ports[index]}"}

    def publish(self, topic, body, *flags):
        """Publishes the bytes as one message, or with the flag -l as one message a line."""
        whole = [] if "-l" in flags else ["-s"]
        run("mosquitto_pub", "-h", "127.0.0.1", "-p", self.port, "-V", 5, "-q", 1, "-t", topic, *whole, *flags,
            stdin=body, timeout=TIMEOUT)


class Subscriber:
    """A subscriber of a Mosquitto, from the moment that it is made until the end of its `with`."""

    def __init__(self, broker, topic):
        self._broker = broker
        self._file = tempfile.NamedTemporaryFile()
        self._process = subprocess.Popen(
            ["mosquitto_sub", "-h", "127.0.0.1", "-p", str(broker.port), "-V", "5", "-q", "1", "-t", topic,
             "-t", "probe", "-F", "%t %p %P"], stdout=self._file)
        self.catch_up()

    def _lines(self):
        return Path(self._file.name).read_text().splitlines()

    def catch_up(self):
        """Returns once all that the broker had has arrived."""
        mark = os.urandom(8).hex()
        eventually(lambda: self._broker.publish("probe", mark.encode()) or any(mark in line for line in self._lines()),
                   "the subscriber")

    def messages(self):
        """Each as its topic, its body and its user properties, with blanks between."""
        return [line for line in self._lines() if not line.startswith("probe ")]

    def bodies(self):
        return [line.split(" ")[1] for line in self.messages()]

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self._process.kill()
        self._process.wait()
        self._file.close()


class Gateway(Server):
    """The gateway, whose `port` is its admin port.

    `program` is the words that run it, and `options` go to subprocess for it and for its commands. These run in
    `folder` by default, where they find the config and the data.
    """

    def __init__(self, config=None, program=(PROGRAM,), **options):
        super().__init__()
        self.program = program
        self.options = {"cwd": self.folder, **options}
        self.file = self.folder / "topicbridge.yaml"
        self.configure(config or {})

    def configure(self, config):
        """Sets `self.config` to those keys, with the admin port added."""
        self.config = {**config, "admin": {"listen": f"127.0.0.1:{self.port}", **config.get("admin", {})}}

    def write_config(self):
        self.file.write_text(json.dumps(self.config))

    def launch(self, **options):
        """Runs the gateway on the config file as it is, and waits until it has started."""
        starts = self.log().count(" started with ")
        self.spawn(*self.program, "run", has_started=lambda: self.log().count(" started with ") > starts,
                   **self.options | options)

    def start(self):
        self.write_config()
        self.launch()

    def stop(self):
        """Sends SIGTERM, and fails unless the gateway exits with status 0."""
        self.process.terminate()
        if self.process.wait(TIMEOUT) != 0:
            raise AssertionError(f"the gateway exited with {self.process.returncode}")

    def run(self, *words, **options):
        """Runs a subcommand. It takes the options of the function `run`."""
        return run(*self.program, *words, **{"timeout": TIMEOUT} | self.options | options)

    def command(self, *words, **options):
        return self.run(*words, **options).stdout

    # These ask through the command line, so they work wherever the config puts the admin port and the data.

    def status(self):
        return json.loads(self.command("status", "--json"))

    def lines(self, *words):
        """What a subcommand prints with --json, which is an object a line."""
        return [json.loads(line) for line in self.command(*words, "--json").splitlines()]

    def backlog(self):
        """The number of messages that wait on all routes."""
        return sum(route["depth"] for route in self.status()["routes"])

    def await_link(self, name):
        eventually(lambda: (name, "up") in [(link["name"], link["state"]) for link in self.status()["links"]], name)

    # These ask over HTTP, so they need the admin port on `port` and the data in `folder`.

    @property
    def origin(self):
        return f"{'https' if 'tls' in self.config['admin'] else 'http'}://127.0.0.1:{self.port}"

    @property
    def token(self):
        return (self.folder / "data/admin.token").read_text().strip()

    @property
    def bearer(self):
        return {"Authorization": f"Bearer {self.token}"}

    def connection(self):
        """A connection that always goes to this gateway's port, whatever a request's Host says."""
        if "tls" not in self.config["admin"]:
            return http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        context = ssl.create_default_context(cafile=self.config["admin"]["tls"]["cert"])
        context.check_hostname = False
        return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=TIMEOUT, context=context)

    def request(self, method, target, headers=None, body=None):
        """Returns the answer, with its body in `text`."""
        with contextlib.closing(self.connection()) as connection:
            connection.request(method, target, body, headers or {})
            answer = connection.getresponse()
            answer.text = answer.read().decode()
        return answer

    def api(self, route, method="GET", body=None, **query):
        answer = self.request(method, f"/api/{route}?{urllib.parse.urlencode(query, True)}", self.bearer, body)
        assert answer.status == 200, answer.text
        return json.loads(answer.text)

    def await_ready(self):
        eventually(lambda: self.request("GET", "/readyz").status == 200, "readiness")

    def depth(self, queue):
        return next(one["depth"] for one in self.api("status")["queues"] if one["name"] == queue)

    def route(self, name):
        return next(one for one in self.api("status")["routes"] if one["name"] == name)
