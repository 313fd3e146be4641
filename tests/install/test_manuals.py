"""The man page and the shells' completion, held against --help."""

import json
import os
import re
import shlex
import sys

from harness import PROGRAM, SOURCE, need, run
from rig import Case

# zsh completes only at a terminal, so this types each line into one and reports what was offered.
ZSH_TYPIST = r"""
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'fpath=($PWD $fpath); autoload compinit; compinit -u -D; source offers.zsh; print READY$?'
zpty -r shell line '*READY0*'
for typed in "$@"; do
  zpty -w -n shell "$typed"$'\t'
  zpty -r shell line '*FINISHED*'
done
zpty -d shell
cat offered
"""
ZSH_OFFERS = r"""
compadd() {
  local -a found
  (( ${@[(I)-[ADO]]} )) || builtin compadd -O found "$@"
  print -n -- "$found " >>offered
  builtin compadd "$@"
}
report() { zle complete-word; print >>offered; BUFFER=; print FINISHED }
zle -N report
unsetopt auto_list auto_menu
bindkey '^I' report
"""


def commands(words=()):
    """Each command's words, subcommands and flags. It reads --help in another way than the generator does."""
    text = run(PROGRAM, *words, "--help").stdout
    children = re.findall(r"^  ([a-z][\w-]*)", text.partition("\nOptions:\n")[2], re.M)
    yield words, set(children), set(",".join(re.findall(r"^  (-\S+)", text, re.M)).split(","))
    for child in children:
        yield from commands((*words, child))


class ManualsTest(Case):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        cls.commands = list(commands())

    def setUp(self):
        super().setUp()
        run(sys.executable, "-B", SOURCE / "packaging/manuals/generate.py", PROGRAM, self.folder,
            "--settings", "/etc/topicbridge", "--docs", "/usr/share/doc/topicbridge")
        (self.folder / "plant.yaml").touch()
        (self.folder / "plants").mkdir()

    def check_completion(self, complete):
        """`complete` takes typed lines, and gives a line of offers for each."""
        expected = {
            "-c status user ad": {"add"},
            "check -c pla": {"plant.yaml", "plants"},
            "status --data pla": {"plants"},
            "backup pla": {"plants"},
            "import mosquitto pla": {"plant.yaml", "plants"},
            "pub --key pla": set(),
        }
        for words, children, flags in self.commands:
            expected[" ".join([*words, "--"])] = {flag for flag in flags if flag.startswith("--")}
            if children:
                expected[" ".join([*words, ""])] = children
        self.assertIn("--group", expected["user add --"])
        lines = complete([f"topicbridge {typed}" for typed in expected]).splitlines()
        self.assertEqual(dict(zip(expected, ({word.rstrip("/") for word in line.split()} for line in lines))), expected)

    def shell(self, *command):
        return run(*command, cwd=self.folder, env={"PATH": os.environ["PATH"], "HOME": str(self.folder)}).stdout

    def test_bash_offers_every_command_and_flag(self):
        def script(typed):
            words = typed.split(" ")
            return f'COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}; _topicbridge; echo ${{COMPREPLY[*]}}'

        self.check_completion(
            lambda lines: self.shell("bash", "-c", "\n".join([". ./topicbridge.bash", *map(script, lines)])))

    def test_zsh_offers_every_command_and_flag(self):
        need("zsh")
        (self.folder / "offers.zsh").write_text(ZSH_OFFERS)
        self.check_completion(lambda lines: self.shell("zsh", "-f", "-c", ZSH_TYPIST, "zsh", *lines))

    def test_fish_offers_every_command_and_flag(self):
        need("fish")
        # It also offers what only contains the typed text.
        script = r"""source topicbridge.fish
            for typed in $argv
                echo (complete -C $typed | cut -f1 | string match -r -- '^'(string split ' ' -- $typed)[-1]'.*')
            end"""
        self.check_completion(lambda lines: self.shell("fish", "-c", script, *lines))

    def test_every_command_and_option_has_a_description(self):
        def undescribed(command):
            yield from (f"{command['name']} {option['names']}" for option in command["options"]
                        if not option["description"])
            for child in command["children"]:
                yield from undescribed(child) if child["description"] else [child["name"]]

        self.assertEqual(list(undescribed(json.loads(run(PROGRAM, "--describe-commands").stdout))), [])

    def test_the_man_page_has_every_command_and_flag(self):
        need("groff")
        page = run("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=200n", self.folder / "topicbridge.1")
        self.assertEqual(page.stderr, "")
        general, *rest = re.split(r"^   topicbridge (.*?) \[OPTIONS\]", page.stdout, flags=re.M)
        sections = {"": "", **dict(zip(rest[::2], rest[1::2]))}
        self.assertEqual(list(sections), [" ".join(words) for words, _, _ in self.commands])
        for words, _, flags in self.commands:
            self.assertLessEqual(flags, set(re.findall(r"-[\w-]+", general + sections[" ".join(words)])), words)
