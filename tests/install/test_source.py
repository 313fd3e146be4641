"""A build from a fresh clone, installed with `cmake --install`."""

import os
import shutil

from harness import SOURCE, need, run
from rig import BUILD, IS_ROOT, UNPRIVILEGED, Case, bridging, uid_of


class SourceTest(Case):
    def fresh_clone(self):
        """Of the tree as it would be committed, so that edits count and a tarball works too."""
        need("git")
        origin, clone = self.folder / "origin", self.folder / "clone"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
        git = ["git", "--git-dir", origin, "--work-tree", SOURCE, "-c", "user.name=test", "-c", "user.email="]
        run("git", "init", "--bare", origin, env=environment)
        run(*git, "add", "--all", cwd=SOURCE, env=environment)
        run(*git, "commit", "--message", "Everything", cwd=SOURCE, env=environment)
        run("git", "clone", origin, clone, env=environment)
        return clone

    def test_a_fresh_clone_installs_and_bridges_as_an_ordinary_user(self):
        clone, prefix = self.fresh_clone(), self.folder / "my prefix"
        run("cmake", "-S", ".", "-B", "build", "-G", "Ninja", cwd=clone)
        run("cmake", "--build", "build", "--parallel", os.cpu_count(), cwd=clone, timeout=None)
        run("cmake", "--install", "build", "--prefix", prefix, cwd=clone, umask=0o022)
        shutil.rmtree(clone)

        home = self.folder / "home"
        home.mkdir()
        if IS_ROOT:
            os.chown(home, 65534, 65534)
        source, target = self.new_broker().start(), self.new_broker().start()
        (home / "topicbridge.yaml").write_text(bridging("./data", source, target))
        (home / "topicbridge.yaml").chmod(0o644)
        gateway = self.start_gateway([*UNPRIVILEGED, prefix / "bin/topicbridge"], home / "topicbridge.yaml")
        self.assertNotEqual(uid_of(gateway), 0)
        gateway.await_link("a")
        source.publish("pay/1", b"ten euros")
        self.assertEqual(target.receive(1), ["ten euros"])

    def test_warnings_are_errors_only_on_request(self):
        for asked, expected in (("", False), ("1", True)):
            run("cmake", "-S", SOURCE, "-B", self.folder, "-G", "Ninja",
                env={**os.environ, "TOPICBRIDGE_WERROR": asked})
            lines = [line for line in (self.folder / "build.ninja").read_text().splitlines() if "-Werror" in line]
            for compiler in ("FLAGS", "JAVAC"):
                self.assertEqual(any(compiler in line for line in lines), expected, compiler)

    def test_installing_again_keeps_the_config(self):
        prefix = self.folder / "prefix"
        config = prefix / "etc/topicbridge/topicbridge.yaml"
        run("cmake", "--install", BUILD, "--prefix", prefix)
        run(prefix / "bin/topicbridge", "check", "-c", config)
        config.write_text("gateway: mine\n")
        run("cmake", "--install", BUILD, "--prefix", prefix)
        self.assertEqual(config.read_text(), "gateway: mine\n")

    def test_the_unit_follows_the_prefix_and_is_confined(self):
        need("systemd-analyze")
        prefix = self.folder / "my prefix"
        run("cmake", "--install", BUILD, "--prefix", prefix)
        unit = prefix / "lib/systemd/system/topicbridge.service"
        start = f'ExecStart="{prefix}/bin/topicbridge" run -c "{prefix}/etc/topicbridge/topicbridge.yaml"'
        self.assertIn(start, unit.read_text())
        complaints = run("systemd-analyze", "verify", "--man=no", unit).stderr
        self.assertNotIn("topicbridge.service", complaints)
        # The threshold is in tenths of its score for exposure.
        run("systemd-analyze", "security", "--offline=true", "--threshold=15", unit)
