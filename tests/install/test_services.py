"""scripts/install, in a throwaway overlay of this machine, with an apt-get that installs one server as Debian does."""

import shutil

from harness import SOURCE, run
from rig import Case, isolate

POLICY = "usr/sbin/policy-rc.d"
APT_GET = r"""#!/bin/sh
case $* in *install*) ;; *) exit 0 ;; esac
printf '[Service]\nExecStart=/bin/true\n[Install]\nWantedBy=multi-user.target\n' >/lib/systemd/system/sample.service
printf '%s\n' '#!/bin/sh' '### BEGIN INIT INFO' '# Provides: sample' '# Default-Start: 2 3 4 5' '# Default-Stop:' \
  '### END INIT INFO' >/etc/init.d/sample
chmod 755 /etc/init.d/sample
update-rc.d sample defaults
DPKG_MAINTSCRIPT_PACKAGE=sample deb-systemd-helper enable sample.service
ls /etc/systemd/system/*.wants/sample.service /etc/rc2.d/S*sample >/enabled
/usr/sbin/policy-rc.d sample start; [ $? = 101 ] || touch /started
env -i /usr/sbin/policy-rc.d other start && touch /other-started
exit "$APT_STATUS"
"""


class ServicesTest(Case):
    def setUp(self):
        super().setUp()
        isolate()
        self.root = self.overlay_root()
        (self.root / POLICY).unlink(missing_ok=True)
        (self.root / "fakes").mkdir()
        shutil.copy(SOURCE / "scripts/install", self.root / "install")
        self.write_program("fakes/apt-get", APT_GET)
        self.write_program("fakes/dpkg-query", "#!/bin/sh\nexit 1\n")

    def write_program(self, name, text):
        (self.root / name).write_text(text)
        (self.root / name).chmod(0o755)

    def enabled(self):
        return {*self.root.glob("etc/systemd/system/*.wants/*"), *self.root.glob("etc/rc[2-5].d/S*")}

    def install(self, status):
        before = self.enabled()
        run("chroot", self.root, "/install", "demo", status=status,
            env={"PATH": "/fakes:/usr/sbin:/usr/bin", "APT_STATUS": str(status)})
        self.assertEqual(len((self.root / "enabled").read_text().splitlines()), 2)
        self.assertEqual(self.enabled(), before)

    def test_a_new_server_neither_starts_nor_stays_enabled(self):
        self.install(0)
        self.assertFalse((self.root / "started").exists())
        self.assertTrue((self.root / "other-started").exists())
        self.assertFalse((self.root / POLICY).exists())

    def test_a_failed_installation_is_cleaned_up_too(self):
        self.install(1)
        self.assertFalse((self.root / POLICY).exists())

    def test_the_machines_own_policy_is_kept(self):
        self.write_program(POLICY, "#!/bin/sh\nexit 101\n")
        self.install(0)
        self.assertEqual((self.root / POLICY).read_text(), "#!/bin/sh\nexit 101\n")
