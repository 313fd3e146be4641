"""What the install tests add to the harness: namespaces, mounts, and gateways that run as installed."""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import PROGRAM, TIMEOUT, Gateway, Mosquitto, lacking, need, run

BUILD = PROGRAM.parent
IS_ROOT = os.geteuid() == 0
# Put before a command, it runs it as a user other than root.
UNPRIVILEGED = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if IS_ROOT else []

os.environ["PATH"] += ":/usr/sbin:/sbin"


def isolate(network=False):
    """Keeps this process's mounts, and its ports if asked, from the rest of the machine."""
    new_mounts, new_network = 0x20000, 0x40000000
    if not IS_ROOT or ctypes.CDLL(None).unshare(new_mounts | (new_network if network else 0)) != 0:
        lacking("root, with the right to make namespaces")
    run("mount", "--make-rprivate", "/")
    if network:
        need("ip")
        if run("ip", "link", "set", "lo", "up", status=None).returncode != 0:
            lacking("the right to set up a network")


class RecordingBroker(Mosquitto):
    """Keeps everything that is published after start() for receive()."""

    def __init__(self):
        super().__init__(settings="max_queued_messages 0\n")
        self.reader = ["mosquitto_sub", "-h", "127.0.0.1", "-p", self.port, "-q", 1, "-c", "-i", "reader", "-t", "#"]

    def start(self):
        super().start()
        run(*self.reader, "-E")
        return self

    def receive(self, count):
        return run(*self.reader, "-C", count, "-W", TIMEOUT).stdout.splitlines()


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="topicbridge-"))
        self.folder.chmod(0o755)
        self.addCleanup(shutil.rmtree, self.folder)

    def in_background(self, *command, **options):
        process = subprocess.Popen([str(word) for word in command], **options)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def mount(self, kind, options, place):
        place.mkdir(exist_ok=True)
        run("mount", "-t", kind, "-o", options, kind, place)
        self.addCleanup(run, "umount", "--lazy", place)
        return place

    def overlay_root(self):
        """A throwaway copy of this machine's files, for chroot. Call isolate() first."""
        layers = self.mount("tmpfs", "mode=755", self.folder / "layers")
        for name in ("upper", "work"):
            (layers / name).mkdir(0o755)
        root = self.mount("overlay", f"lowerdir=/,upperdir={layers}/upper,workdir={layers}/work",
                          self.folder / "root")
        # An empty /run hides this machine's systemd from packages' scripts.
        self.mount("tmpfs", "mode=755", root / "run")
        self.mount("proc", "rw", root / "proc")
        self.mount("tmpfs", "mode=755", root / "dev")
        for name, minor in (("null", 3), ("urandom", 9)):
            run("mknod", "-m", "666", root / "dev" / name, "c", 1, minor)
        return root

    def new_broker(self):
        """The broker refuses connections until its start()."""
        need("mosquitto", "mosquitto_pub", "mosquitto_sub")
        broker = RecordingBroker()
        self.addCleanup(broker.close)
        return broker

    def start_gateway(self, program, config):
        """`program` is the words that run topicbridge, and `config` is the file's path as the program sees it."""
        gateway = Gateway(program=[*program, "-c", config], cwd="/")
        self.addCleanup(gateway.close)
        gateway.launch()
        gateway.run("status")
        return gateway


def bridging(data, source, target):
    """A config that maps pay/# from one Mosquitto to another."""
    return f"""
data: {data}
admin: {{listen: "127.0.0.1:0"}}
links: {{a: {{url: "{source.url}"}}, b: {{url: "{target.url}"}}}}
mappings: [{{name: payments, from: a, to: b, topic: "pay/#"}}]
"""


def uid_of(gateway):
    return int(re.search(r"^Uid:\s+(\d+)", Path(f"/proc/{gateway.process.pid}/status").read_text(), re.M)[1])
