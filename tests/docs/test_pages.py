"""Holds the pages against each other, and against the program's keys, commands, routes and metrics."""

import json
import re
import shlex
import unittest
import urllib.parse

import yaml

import commands
from harness import PROGRAM, SOURCE, Gateway, Mosquitto
from pages import FOLDERS, Page, all_pages

PAGES = all_pages()
COMMANDS = commands.read(PROGRAM)


def words_in_code(*names):
    return {word for name in names for code in Page(name).code() for word in re.findall(r"[\w-]+", code)}


def keys_in(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", {})
        schema = list(schema.values())
    if isinstance(schema, list):
        for part in schema:
            yield from keys_in(part)


def flags_of(command):
    return {name for option in command.options for name in option.names}


class LinksTest(unittest.TestCase):
    def test_every_link_leads_to_a_file_and_a_heading(self):
        for page in PAGES:
            for link in page.links():
                with self.subTest(page=page.name, link=link):
                    parts = urllib.parse.urlsplit(link)
                    target = (page.path.parent / parts.path).resolve() if parts.path else page.path
                    self.assertTrue(parts.scheme or target.exists())
                    if parts.fragment and not parts.scheme:
                        self.assertIn(parts.fragment, Page(target).anchors())

    def test_the_readme_leads_to_every_page_of_the_manual(self):
        linked = {link.partition("#")[0] for link in Page("README.md").links()}
        self.assertEqual({page.name for page in PAGES if page.name.startswith("docs/")} - linked, set())

    def test_the_pages_that_code_and_messages_name_exist(self):
        files = [SOURCE / "Dockerfile", *(path for folder in FOLDERS for path in (SOURCE / folder).rglob("*"))]
        named = {(name, path.name) for path in files if path.is_file()
                 for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(errors="replace"))}
        self.assertGreater(len(named), 10)
        self.assertEqual([place for place in named if not (SOURCE / place[0]).exists()], [])


class ReferenceTest(unittest.TestCase):
    def test_every_key_is_there(self):
        """tests/import/schema_test.py shows that the schema has the same keys as the program."""
        keys = set(keys_in(json.loads((SOURCE / "config/topicbridge.schema.json").read_text())))
        self.assertLessEqual({"gateway", "to_address", "state_queue"}, keys)
        documented = words_in_code(*(page.name for page in PAGES if page.name.startswith("docs/reference/")))
        self.assertEqual(keys - documented, set())

    def test_every_command_is_there_with_its_flags(self):
        page = Page("docs/reference/commands.md")
        common = set(re.findall(r"--[\w-]+", page.text.partition("\n## ")[0]))
        for command in COMMANDS.walk():
            if command.children:
                continue
            with self.subTest(command.path):
                rows = [row for row in page.text.splitlines()
                        if row.startswith("| `") and re.search(rf"`{command.path}[ `]", row.split(" | ")[0])]
                self.assertTrue(rows)
                documented = common | set(re.findall(r"--[\w-]+", " ".join(rows)))
                self.assertEqual({flag for flag in flags_of(command) if flag.startswith("--")} - documented, set())

    def test_every_http_route_is_there(self):
        """A test of the admin port holds openapi.yaml against the program."""
        routes = yaml.safe_load((SOURCE / "docs/openapi.yaml").read_text())["paths"]
        documented = {code.split()[-1] for code in Page("docs/reference/http.md").code()}
        named = {re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), route) for route in routes}
        self.assertEqual(named - documented, set())

    def test_every_metric_is_there(self):
        with Mosquitto() as broker, Gateway({"links": {"a": broker.link()}, "mappings": [
                {"name": "m", "from": "a", "to": "bus", "topic": "t"}]}) as gateway:
            metrics = set(re.findall(r"(?m)^# TYPE topicbridge_(\w+)", gateway.request("GET", "/metrics").text))
        self.assertIn("route_depth", metrics)
        self.assertEqual(metrics - words_in_code("docs/reference/metrics.md"), set())


class ExamplesTest(unittest.TestCase):
    """For the examples that no test can run, since they need root or somebody else's systems."""

    def lines(self):
        for page in PAGES:
            for block in page.blocks():
                if block.language in ("sh", "console"):
                    yield from ((page, line) for line in block.text.splitlines()
                                if block.language == "sh" or line.startswith("$ "))

    def test_they_use_only_commands_and_flags_that_exist(self):
        calls = [(page, call) for page, line in self.lines()
                 for call in re.findall(r"(?:^|\$ |\| |sudo |build/)topicbridge (.+?)(?= 2?[|>&]|$)", line)]
        self.assertGreater(len(calls), 50)
        for page, call in calls:
            with self.subTest(page=page.name, call=call):
                words, command = shlex.split(call, comments=True), COMMANDS
                while command.children:
                    children = {child.words[-1]: child for child in command.children}
                    self.assertIn(words[0], children)
                    command = children[words.pop(0)]
                self.assertLessEqual({word for word in words if word.startswith("--")}, flags_of(command))

    def test_they_use_only_scripts_that_exist(self):
        scripts = {name for _, line in self.lines() for name in re.findall(r"\bscripts/[\w-]+", line)}
        self.assertIn("scripts/package", scripts)
        self.assertEqual({name for name in scripts if not (SOURCE / name).exists()}, set())

    def test_ci_runs_the_two_commands_of_the_readme(self):
        first = next(Page("README.md").blocks())
        self.assertEqual([line.split()[0] for line in first.text.splitlines()], ["scripts/demo", "scripts/test"])
        self.assertRegex((SOURCE / ".ci/run").read_text(), r"(?ms)^scripts/demo --exit$.*^scripts/test$")
