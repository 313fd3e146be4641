"""Follows the README, the tutorial and each guide as a reader would. CONTRIBUTING.md has the conventions."""

import os
import re
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

from harness import PROGRAM, SOURCE, TIMEOUT, eventually, lacking, need, run
from pages import Page

# These only look, so they are repeated until they show what the page does.
LOOKING = re.compile(r"topicbridge (status|dead-letters list|find|backlog list)|kcat .* -C |curl |grep ")
# A page's commands run without a network, so what it downloads must be in the cache.
DOWNLOADS = {"start kafka": "KAFKA_JARS", "start liberty": "LIBERTY", "qpid.pom": "QPID_JARS",
             "spring.pom": "SPRING_JARS"}
# Java starts sooner this way, and Netty does not complain that the network has no hardware address.
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -Dio.netty.machineId=02:00:00:00:00:01"
# A reader does not see these: Java's note of those options, and a script's report of a killed job.
NOISE = re.compile(r"(?m)^(Picked up JAVA_TOOL_OPTIONS|bash: line \d+: +\d+ Killed).*\n")


def matches(expected, output):
    """Blanks and empty lines do not count. An ellipsis stands for any text, or on a line of its own for any lines."""
    def lines(text):
        return [" ".join(line.split()) for line in text.splitlines() if line.strip()]

    pattern = "".join(r"(.*\n)*" if line == "…" else ".*".join(map(re.escape, line.split("…"))) + r"\n"
                      for line in lines(expected))
    return re.fullmatch(pattern, "".join(line + "\n" for line in lines(output))) is not None


class Terminal:
    """A shell with a loopback network of its own, on which every port is free. Its processes end with it."""

    def __init__(self, folder):
        self.folder = folder
        unshare = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
        if os.geteuid() != 0:
            unshare += ["--map-current-user", "--keep-caps"]
        with_network = [*unshare, "sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$0"']
        if run(*with_network, "true", status=None).returncode != 0:
            lacking("the right to make a network namespace")

        # The clone's build folder is the one under test, which is built already.
        clone = folder / "clone"
        (clone / "scripts").mkdir(parents=True)
        (clone / "scripts/build").symlink_to("/bin/true")
        for name in ("scripts/fetch-jars", "scripts/install", "tests"):
            (clone / name).symlink_to(SOURCE / name)
        (clone / "build").symlink_to(PROGRAM.parent)

        self.shell = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *with_network, "bash"],
                                      cwd=clone, text=True, stdin=subprocess.PIPE,
                                      env={**os.environ, "TMPDIR": str(folder), "JAVA_TOOL_OPTIONS": JAVA_OPTIONS})

    def type(self, command):
        """Returns the command's exit status, and all that it has printed."""
        output, status = self.folder / "output", self.folder / "status"
        output.unlink(missing_ok=True)
        status.write_text("")
        self.shell.stdin.write(f"{{ {command}\n}} </dev/null &>{shlex.quote(str(output))}\n"
                               f"echo $? >{shlex.quote(str(status))}\n")
        self.shell.stdin.flush()
        code = eventually(status.read_text, f"the end of `{command}`", timeout=4 * TIMEOUT)
        return int(code), NOISE.sub("", output.read_text())

    def close(self):
        self.shell.kill()
        self.shell.communicate()


class WalkthroughTest(unittest.TestCase):
    def follow(self, name):
        need("unshare", "mosquitto_pub", "kcat", "curl")
        page = Page(name)
        for words, variable in DOWNLOADS.items():
            if words in page.text and not os.environ.get("TOPICBRIDGE_" + variable):
                lacking(f"TOPICBRIDGE_{variable}, which scripts/test sets")
        folder = Path(self.enterContext(tempfile.TemporaryDirectory(prefix="topicbridge-")))
        terminal = Terminal(folder)
        self.addCleanup(terminal.close)

        commands = 0
        for block in page.blocks():
            if saved := re.search(r"(Save this as|Add this to the end of) `(.+?)`", block.introduction):
                redirection = ">" if saved[1].startswith("Save") else ">>"
                self.expect(terminal, f"printf %s {shlex.quote(block.text)} {redirection}{saved[2]}", "", name)
            elif block.language == "console":
                for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block.text):
                    self.expect(terminal, command, expected, f"{name}:{block.line}")
                    commands += 1
        self.assertGreater(commands, 0)

    def expect(self, terminal, command, expected, place):
        status, output = None, ""

        def works():
            nonlocal status, output
            status, output = terminal.type(command)
            return status == 0 and matches(expected, output)

        try:
            eventually(works, timeout=TIMEOUT if LOOKING.match(command) else 0)
        except AssertionError as failure:
            logs = "".join(f"\n{log.name}:\n{log.read_text()[-2000:]}" for log in terminal.folder.glob("tmp.*/*.log"))
            raise AssertionError(f"{place}: `{command}` exited with {status}, and printed:\n{output}\n"
                                 f"The page has:\n{expected}{logs}") from failure

    def test_output_that_differs_from_the_page_is_noticed(self):
        page = "LINK  STATE\n…\nplant  … 3\n"
        self.assertTrue(matches(page, "LINK STATE\n\noffice up\nplant   down  3\n"))
        for output in ("", "LINK STATE\nplant down 4\n", "LINK STATE\nplant down 3\nmore\n", "plant down 3\n"):
            self.assertFalse(matches(page, output), output)


for path in (SOURCE / "README.md", SOURCE / "docs/tutorial.md", *(SOURCE / "docs/guides").glob("*.md")):
    setattr(WalkthroughTest, "test_" + path.stem.lower().replace("-", "_"),
            lambda self, name=str(path.relative_to(SOURCE)): self.follow(name))
