"""Real gateways and brokers for the tests, in folders and namespaces of their own."""

import ctypes
import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOPICBRIDGE_BUILD", SOURCE / "build"))
PROGRAM = BUILD / "topicbridge"
PATIENCE = 60
IS_ROOT = os.geteuid() == 0
# Put before a command, it runs it as a user other than root.
UNPRIVILEGED = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if IS_ROOT else []

os.environ["PATH"] += ":/usr/sbin:/sbin"


def lacking(what):
    if os.environ.get("CI") == "true":
        raise AssertionError(f"this needs {what}")
    raise unittest.SkipTest(f"this needs {what}")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            lacking(program)


def isolate(network=False):
    """Keeps this process's mounts, and its ports if asked, from the rest of the machine."""
    new_mounts, new_network = 0x20000, 0x40000000
    if not IS_ROOT or ctypes.CDLL(None).unshare(new_mounts | (new_network if network else 0)) != 0:
        lacking("root, with the right to make namespaces")
    run("mount", "--make-rprivate", "/")
    if network:
        need("ip")
        run("ip", "link", "set", "lo", "up")


def run(*command, status=0, timeout=PATIENCE * 5, **options):
    result = subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=timeout, **options)
    if status is not None and result.returncode != status:
        raise AssertionError(f"{result.args} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out waiting for {what}")
        time.sleep(0.01)
    return result


def end(process):
    process.kill()
    process.wait()


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="topicbridge-"))
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder)

    def start(self, *command, **options):
        process = subprocess.Popen([str(word) for word in command], **options)
        self.addCleanup(end, process)
        return process

    def mount(self, kind, options, place):
        place.mkdir(exist_ok=True)
        run("mount", "-t", kind, "-o", options, kind, place)
        self.addCleanup(run, "umount", "--lazy", place)
        return place


class Mosquitto:
    """Its port is its own from the first, and refuses connections until start()."""

    def __init__(self, case):
        need("mosquitto", "mosquitto_pub", "mosquitto_sub")
        self.case = case
        self.reservation = socket.socket()
        case.addCleanup(self.reservation.close)
        self.reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.reservation.bind(("127.0.0.1", 0))
        self.port = self.reservation.getsockname()[1]
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.client = ["-h", "127.0.0.1", "-p", self.port, "-q", 1]
        self.reader = ["mosquitto_sub", *self.client, "-c", "-i", "reader", "-t", "#"]

    def start(self):
        """From now on, everything that is published waits for receive()."""
        config = self.case.folder / f"mosquitto-{self.port}.conf"
        config.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n")
        self.case.start("mosquitto", "-c", config, stderr=subprocess.DEVNULL)
        wait_for(lambda: run(*self.reader, "-E", status=None).returncode == 0, "Mosquitto")
        return self

    def publish(self, topic, body):
        run("mosquitto_pub", *self.client, "-t", topic, "-m", body)

    def receive(self, count):
        return run(*self.reader, "-C", count, "-W", PATIENCE).stdout.splitlines()


def bridging(data, source, target):
    """A config that maps pay/# from one Mosquitto to another."""
    return f"""
data: {data}
admin: {{listen: "127.0.0.1:0"}}
links: {{a: {{url: "{source.url}"}}, b: {{url: "{target.url}"}}}}
mappings: [{{name: payments, from: a, to: b, topic: "pay/#"}}]
"""


class Gateway:
    """`program` is the words that run topicbridge. It has started once this returns."""

    def __init__(self, case, program, config):
        self.command = [*program, "-c", config]
        log = tempfile.TemporaryFile("a+", dir=case.folder)
        case.addCleanup(log.close)
        self.process = case.start(*self.command, "run", stderr=log, cwd="/")

        def answers():
            if self.process.poll() is not None:
                log.seek(0)
                raise AssertionError(f"the gateway exited:\n{log.read()}")
            return self.run("status", status=None).returncode == 0

        wait_for(answers, "the gateway")

    def run(self, *words, **options):
        return run(*self.command, *words, cwd="/", **options)

    def status(self):
        return json.loads(self.run("status", "--json").stdout)

    def depth(self):
        return sum(route["depth"] for route in self.status()["routes"])

    def await_link(self, name):
        wait_for(lambda: (name, "up") in [(link["name"], link["state"]) for link in self.status()["links"]], name)

    def uid(self):
        return int(re.search(r"^Uid:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text(), re.M)[1])

    def stop(self):
        self.process.terminate()
        if self.process.wait(PATIENCE) != 0:
            raise AssertionError(f"the gateway exited with {self.process.returncode}")
