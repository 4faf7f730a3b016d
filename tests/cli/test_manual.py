"""The manual's links lead somewhere, and its commands and flags exist."""

import functools
import re

import pytest

from support.process import SOURCE_DIR, run
from support.proxy import binary

PAGES = [SOURCE_DIR / "README.md", SOURCE_DIR / "CHANGELOG.md", SOURCE_DIR / "bench/README.md",
         *sorted(SOURCE_DIR.glob("docs/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def anchors(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose, re.MULTILINE)}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    def is_broken(path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or anchor and anchor not in anchors(target)

    links = re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text())
    assert [link for link in links if is_broken(*link)] == []


@functools.cache
def help_of(*command):
    return run([binary(), *command, "--help"]).stdout


@each_page
def test_commands_have_the_flags_that_are_shown(page):
    lines = re.findall(r"\bkubefront ((?:certs )?[a-z]+)([^`#|\n]*)", page.read_text())
    commands = re.findall(r"^  (\w+)  ", help_of(), re.MULTILINE)
    assert [(command, flag) for command, rest in lines if command.split()[0] in commands
            for flag in re.findall(r"(?<!\S)--[\w-]+", rest)
            if flag not in re.findall(r"--[\w-]+", help_of(*command.split()))] == []
