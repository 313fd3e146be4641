"""Reads the program's commands and options from its own --help."""

import re
import subprocess
from dataclasses import dataclass, field

# Where --help starts a description.
COLUMN = 30


@dataclass
class Option:
    names: list  # Flags, or a positional's one name.
    value: str  # What stands for its value; empty for a switch.
    default: str
    required: bool
    description: str

    @property
    def takes(self):
        """What a shell can offer for its value: 'file', 'folder' or nothing."""
        kinds = {"FILE": "file", "DIR": "folder"}
        return kinds.get(self.value) or kinds.get(self.names[0])


@dataclass
class Command:
    words: list  # After the program's name.
    description: str
    usage: str
    footer: list = field(default_factory=list)
    options: list = field(default_factory=list)
    positionals: list = field(default_factory=list)
    children: list = field(default_factory=list)

    @property
    def path(self):
        return " ".join(self.words)

    @property
    def operand(self):
        """What a shell can offer for its positionals."""
        return next((positional.takes for positional in self.positionals if positional.takes), None)

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()


def entries(lines):
    """Pairs of a section's left column and description. A long left column has a line to itself."""
    found = []
    for line in lines:
        if line.startswith(" " * COLUMN):
            left, text = found.pop()
            found.append((left, f"{text} {line.strip()}".strip()))
        else:
            found.append((line.strip(), ""))
    split = []
    for left, text in found:
        if not text and left[COLUMN - 3:COLUMN - 2] == " ":
            left, text = left[:COLUMN - 2].strip(), left[COLUMN - 2:]
        split.append((left, text))
    return split


def option_from(left, description):
    names, _, rest = re.sub(r" (Needs|Excludes): .*", "", left).partition(" ")
    value = re.match(r"[A-Z_]*(=[A-Z]+\b)?", rest).group()
    default = re.match(r"=(\S+)| \[(\S+)\]", rest[len(value):])
    return Option(names.split(","), value, default and (default[1] or default[2]), "REQUIRED" in rest, description)


def read(program, words=()):
    text = subprocess.run([program, *words, "--help"], check=True, capture_output=True, text=True).stdout
    head, *sections = text.strip("\n").split("\n\n")
    description, usage = head.split("\nUsage: ")
    command = Command(list(words), description, usage.replace(program, "topicbridge"))
    for section in sections:
        title, *lines = section.strip("\n").split("\n")
        if title == "Subcommands:":
            command.children = [read(program, [*words, left.split(",")[0]]) for left, _ in entries(lines)]
        elif title in ("Options:", "Positionals:"):
            getattr(command, title[:-1].lower()).extend(option_from(*entry) for entry in entries(lines))
        else:
            command.footer += [title, *lines]
    if not command.options:
        raise SystemExit(f"cannot read the options in `topicbridge {command.path} --help`")
    return command
