"""`topicbridge backup`, of a running gateway and of a stopped one."""

import contextlib
import http.client
import itertools
import json
import os
import signal
import sqlite3
import stat
import subprocess
import threading

from harness import PROGRAM, eventually, lacking, run
from rig import UNPRIVILEGED, Case, isolate

MEBIBYTE = 1 << 20


def payment(number):
    return f"payment {number} " + "x" * 200


class BackupTest(Case):
    """The gateway queues what is published on its bus for a broker that is down."""

    def setUp(self):
        super().setUp()
        self.broker = self.new_broker()
        self.data = self.folder / "data"
        self.copy = self.folder / "copy"

    def config_for(self, data):
        config = self.folder / f"{data.name}.yaml"
        config.write_text(f"""
data: {data}
admin: {{listen: "127.0.0.1:0"}}
links: {{bank: {{url: "{self.broker.url}"}}}}
mappings: [{{name: payments, from: bus, to: bank, topic: "pay/#"}}]
""")
        return config

    def gateway_on(self, data, payments=0):
        gateway = self.start_gateway([PROGRAM], self.config_for(data))
        if payments:
            gateway.run("pub", "pay/in", stdin="".join(payment(number) + "\n" for number in range(payments)))
        return gateway

    def back_up(self, target, status=0):
        return run(PROGRAM, "backup", target, "--data", self.data, status=status)

    def staged(self):
        return list(self.data.glob("staging/*"))

    def request_copy(self):
        connection = http.client.HTTPConnection((self.data / "admin.address").read_text().strip())
        self.addCleanup(connection.close)
        token = (self.data / "admin.token").read_text().strip()
        connection.request("POST", "/api/backup", headers={"Authorization": f"Bearer {token}"})
        return connection

    def test_a_backup_under_load_delivers_a_gap_free_prefix(self):
        gateway = self.gateway_on(self.data)
        publisher = self.in_background(*gateway.program, "pub", "pay/in", stdin=subprocess.PIPE, bufsize=0)
        enough = threading.Event()
        self.addCleanup(enough.set)

        def publish():
            with publisher.stdin:
                for first in itertools.count(step=20):
                    publisher.stdin.write("".join(payment(first + step) + "\n" for step in range(20)).encode())
                    if enough.wait(0.001):
                        return

        threading.Thread(target=publish).start()
        eventually(lambda: gateway.backlog() > 3000, "a backlog")
        # Its answer comes after a sync, so what was counted before is on disk.
        counted = gateway.backlog()
        gateway.run("mqsc", stdin="DEFINE QLOCAL(MARK)\n")
        self.back_up(self.copy)
        at_end = gateway.backlog()
        eventually(lambda: gateway.backlog() > at_end, "traffic after the backup")
        enough.set()
        self.assertEqual(publisher.wait(), 0)
        gateway.stop()

        restored = self.gateway_on(self.copy)
        depth = restored.backlog()
        self.assertTrue(counted <= depth <= at_end, (counted, depth, at_end))
        self.assertIn("MARK", [queue["name"] for queue in restored.status()["queues"]])
        restored.stop()
        self.broker.start()
        self.gateway_on(self.copy)
        self.assertTrue(self.broker.receive(depth) == [payment(number) for number in range(depth)])

    def test_a_killed_gateways_store_is_copied_with_its_log(self):
        self.gateway_on(self.data, payments=50).kill()
        self.assertIn("stopped", self.back_up(self.copy).stdout)
        self.assertEqual(self.gateway_on(self.copy).backlog(), 50)
        self.assertEqual(self.gateway_on(self.data).backlog(), 50)

    def test_a_message_larger_than_a_segment_is_copied(self):
        self.gateway_on(self.data).run("pub", "pay/in", "--whole", stdin="x" * (9 * MEBIBYTE))
        self.back_up(self.copy)
        self.assertEqual(self.gateway_on(self.copy).backlog(), 1)

    def test_the_backup_is_private_and_keeps_the_token(self):
        self.gateway_on(self.data, payments=1)
        run(PROGRAM, "backup", "nightly/copy/", "--data", self.data, cwd=self.folder, umask=0)
        copy = self.folder / "nightly/copy"
        self.assertEqual(stat.S_IMODE(copy.stat().st_mode), 0o700)
        self.assertEqual({file.name: stat.S_IMODE(file.stat().st_mode) for file in copy.iterdir()},
                         dict.fromkeys(("store.db", "store.segment.1", "store.witness", "admin.token", "lock"), 0o600))
        self.assertEqual((copy / "admin.token").read_text(), (self.data / "admin.token").read_text())

    def test_the_store_stays_locked_against_other_programs(self):
        self.gateway_on(self.data, payments=1)
        self.back_up(self.copy)
        with contextlib.closing(sqlite3.connect(self.data / "store.db", timeout=0)) as store:
            self.assertRaisesRegex(sqlite3.OperationalError, "locked", store.execute, "SELECT * FROM state")

    def test_nothing_is_overwritten(self):
        self.gateway_on(self.data, payments=1)
        self.copy.mkdir()
        self.back_up(self.copy)
        before = {file: file.read_bytes() for file in self.copy.iterdir()}
        for target in (self.copy, self.copy / "store.db", self.data):
            self.assertIn("overwrites nothing", self.back_up(target, status=1).stderr)
        self.assertEqual({file: file.read_bytes() for file in self.copy.iterdir()}, before)

    def test_a_folder_without_a_store_is_refused(self):
        self.assertIn("there is no store", self.back_up(self.copy, status=1).stderr)
        self.assertFalse(self.data.exists() or self.copy.exists())

    def test_a_damaged_message_is_found(self):
        self.gateway_on(self.data, payments=1).stop()
        segment = self.data / "store.segment.1"
        segment.write_bytes(segment.read_bytes().replace(payment(0).encode(), payment(1).encode()))
        self.assertIn("does not match its checksum", self.back_up(self.copy, status=1).stderr)
        self.assertFalse(self.copy.exists())

    def test_an_interrupted_backup_is_never_taken_for_a_store(self):
        gateway = self.gateway_on(self.data, payments=1)
        gateway.process.send_signal(signal.SIGSTOP)
        command = self.in_background(PROGRAM, "backup", self.copy, "--data", self.data)
        eventually((self.copy / "store.db.unfinished").exists, "the backup to begin")
        command.kill()
        command.wait()
        gateway.process.send_signal(signal.SIGCONT)
        self.assertIn("not finished", run(PROGRAM, "run", "-c", self.config_for(self.copy), status=1).stderr)
        self.assertIn("not finished", self.back_up(self.copy, status=1).stderr)

    def test_abandoned_copies_are_removed(self):
        self.gateway_on(self.data, payments=20_000)
        self.request_copy().close()
        answered = self.request_copy()
        file = self.data / json.load(answered.getresponse())["file"]
        eventually(lambda: self.staged() == [file], "only the copy that is still wanted")
        answered.close()
        eventually(lambda: not self.staged(), "its removal")

    def test_a_copy_left_by_a_crash_is_removed_at_the_next_start(self):
        gateway = self.gateway_on(self.data, payments=1)
        self.request_copy().getresponse().read()
        gateway.kill()
        self.assertTrue(self.staged())
        self.gateway_on(self.data)
        self.assertFalse(self.staged())

    def test_a_full_data_disk_refuses_a_running_backup_and_traffic_goes_on(self):
        isolate()
        self.data = self.mount("tmpfs", "size=64m", self.folder / "disk") / "data"
        gateway = self.gateway_on(self.data, payments=20_000)
        disk = os.statvfs(self.data)
        (self.data.parent / "filler").write_bytes(bytes(disk.f_bavail * disk.f_frsize - 24 * MEBIBYTE))
        self.assertIn("no room", self.back_up(self.copy, status=1).stderr)
        self.assertFalse(self.copy.exists() or self.staged())
        gateway.run("pub", "pay/in", stdin="one more\n")
        gateway.stop()
        self.back_up(self.copy)
        self.assertEqual(self.gateway_on(self.copy).backlog(), 20_001)

    def test_another_disk_takes_the_backup_if_it_has_room(self):
        isolate()
        self.gateway_on(self.data, payments=20_000)
        small = self.mount("tmpfs", "size=1m", self.folder / "small")
        self.assertIn("no room", self.back_up(small / "copy", status=1).stderr)
        self.assertEqual(list(small.iterdir()), [])
        copy = self.mount("tmpfs", "size=64m", self.folder / "large") / "copy"
        self.back_up(copy)
        eventually(lambda: not self.staged(), "the removal of the staged copies")
        self.assertEqual(self.gateway_on(copy).backlog(), 20_000)

    def test_roots_backup_leaves_the_folder_to_its_user(self):
        if not UNPRIVILEGED:
            lacking("root")
        self.gateway_on(self.data, payments=1).stop()
        self.back_up(self.copy)
        self.data = self.copy
        (self.data / "lock").unlink()
        run("chown", "-R", "65534:65534", self.data)
        self.back_up(self.folder / "second")
        self.assertEqual({file.stat().st_uid for file in self.data.iterdir()}, {65534})
