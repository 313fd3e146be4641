"""The Debian package, installed by dpkg into a throwaway overlay of this machine."""

import stat
import tempfile
from pathlib import Path

from harness import eventually, lacking, need, run
from rig import BUILD, Case, bridging, isolate, uid_of

CONFIG = "etc/topicbridge/topicbridge.yaml"
DATA = "var/lib/topicbridge"


class PackageTest(Case):
    @classmethod
    def setUpClass(cls):
        need("cpack", "dpkg", "dpkg-shlibdeps", "file")
        folder = tempfile.TemporaryDirectory(prefix="topicbridge-")
        cls.addClassCleanup(folder.cleanup)
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder.name, umask=0o077)
        cls.package, = Path(folder.name).glob("*.deb")

    def make_root(self):
        need("systemd-sysusers")
        isolate(network=True)
        if run("dpkg-query", "--show", "topicbridge", status=None).returncode == 0 or Path("/", DATA).exists():
            lacking("a machine on which topicbridge is not installed")
        self.root = self.overlay_root()

    def dpkg(self, *words):
        return run("chroot", self.root, "dpkg", "--no-triggers", *words)

    def install(self, package):
        (self.root / "package.deb").write_bytes(package.read_bytes())
        self.dpkg("--force-confold", "--install", "/package.deb")

    def service(self):
        """Runs the program as the unit does, but for the sandbox."""
        program = ["chroot", "--userspec=topicbridge:topicbridge", self.root, "/usr/bin/topicbridge"]
        run(*program, "check", "-c", f"/{CONFIG}")
        return self.start_gateway(program, f"/{CONFIG}")

    def next_version(self):
        tree, package = self.folder / "next", self.folder / "next.deb"
        run("dpkg-deb", "--raw-extract", self.package, tree)
        control = tree / "DEBIAN/control"
        control.write_text(control.read_text().replace("Version: ", "Version: 1:"))
        (tree / CONFIG).write_text((tree / CONFIG).read_text() + "# New in this version.\n")
        run("dpkg-deb", "-Znone", "--build", tree, package)
        return package

    def test_it_depends_on_what_it_links_and_loads(self):
        depends = run("dpkg-deb", "--field", self.package, "Depends").stdout
        for name in ("libc6", "librdkafka", "libpaho-mqtt", "libqpid-proton", "libsqlite3", "ca-certificates"):
            self.assertIn(name, depends)

    def test_it_suggests_java_and_does_not_bring_it(self):
        self.assertIn("default-jre-headless", run("dpkg-deb", "--field", self.package, "Suggests").stdout)
        self.assertNotRegex(run("dpkg-deb", "--field", self.package, "Depends", "Recommends").stdout, "jre|jdk|java")

    def test_its_files_are_roots_and_readable_by_all(self):
        listing = [line.split() for line in run("dpkg-deb", "--contents", self.package).stdout.splitlines()]
        self.assertEqual({(entry[0], entry[1]) for entry in listing},
                         {(mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--")})
        self.assertLessEqual({"./usr/share/man/man1/topicbridge.1.gz",
                              "./usr/share/doc/topicbridge/docs/operations/install.md",
                              "./usr/share/bash-completion/completions/topicbridge",
                              "./usr/share/zsh/vendor-completions/_topicbridge",
                              "./usr/share/fish/vendor_completions.d/topicbridge.fish"},
                             {entry[5] for entry in listing})

    def test_it_runs_as_installed_under_a_user_of_its_own(self):
        self.make_root()
        self.install(self.package)
        gateway = self.service()
        self.assertNotEqual(uid_of(gateway), 0)
        self.assertEqual((self.root / DATA / "store.db").stat().st_uid, uid_of(gateway))
        self.assertEqual(stat.S_IMODE((self.root / DATA).stat().st_mode), 0o700)
        self.assertEqual(stat.S_IMODE((self.root / CONFIG).parent.stat().st_mode), 0o750)
        self.assertTrue((self.root / "etc/systemd/system/multi-user.target.wants/topicbridge.service").is_symlink())

    def test_a_queued_message_and_the_config_outlive_upgrade_removal_and_purge(self):
        self.make_root()
        self.install(self.package)
        source, target = self.new_broker().start(), self.new_broker()
        config = bridging(f"/{DATA}", source, target)
        (self.root / CONFIG).write_text(config)
        gateway = self.service()
        gateway.await_link("a")
        source.publish("pay/1", b"queued before")
        eventually(lambda: gateway.backlog() == 1, "the message to be queued")

        self.install(self.next_version())
        gateway.stop()
        self.assertEqual((self.root / CONFIG).read_text(), config)
        gateway = self.service()
        self.assertEqual(gateway.backlog(), 1)
        gateway.stop()

        self.dpkg("--remove", "topicbridge")
        self.assertFalse((self.root / "usr/bin/topicbridge").exists())
        self.assertEqual((self.root / CONFIG).read_text(), config)
        self.assertIn(f"/{DATA} is kept", self.dpkg("--purge", "topicbridge").stderr)
        self.assertFalse((self.root / CONFIG).exists())
        self.assertEqual(list(self.root.glob("etc/systemd/system/*/topicbridge.service")), [])

        self.install(self.package)
        (self.root / CONFIG).write_text(config)
        target.start()
        self.service()
        source.publish("pay/2", b"published after")
        self.assertEqual(target.receive(2), ["queued before", "published after"])

    def test_an_upgrade_leaves_a_disabled_service_disabled(self):
        self.make_root()
        self.install(self.package)
        link = self.root / "etc/systemd/system/multi-user.target.wants/topicbridge.service"
        link.unlink()
        self.install(self.next_version())
        self.assertFalse(link.is_symlink())
