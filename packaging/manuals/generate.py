"""Makes the man page and the shells' completion from a built topicbridge, so that they cannot drift from it."""

import argparse
import subprocess
from pathlib import Path

import commands
import completion
import man_page


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("folder", type=Path, help="where to write them")
    parser.add_argument("--settings", required=True, help="the installed folder of the service's config")
    parser.add_argument("--docs", required=True, help="the installed folder of the manual")
    arguments = parser.parse_args()

    root = commands.read(arguments.program)
    version = subprocess.check_output([arguments.program, "--version"], text=True).strip()
    for name, text in {
        "topicbridge.1": man_page.render(root, version, arguments.settings, arguments.docs),
        "topicbridge.bash": completion.bash(root),
        "_topicbridge": completion.zsh(root),
        "topicbridge.fish": completion.fish(root),
    }.items():
        (arguments.folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
