"""The commands in the manual are run, each block on its own in a project that has what they name."""

import os
import pty
import re
import subprocess
from pathlib import Path

import pytest
from support import PYTEST_PROJECT, drained

ROOT = Path(__file__).parents[2]


def blocks():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        found = re.findall(r"^```(sh|console)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        for number, (kind, text) in enumerate(found):
            if kind == "console":
                text = "echo '# An edit' >> calc.py\n" + "\n".join(
                    re.findall(r"^\$ (.*)", text, re.MULTILINE)
                )
            # A whole script is a copy of one in examples/, and is run by that one's test.
            if not text.startswith("#!"):
                yield pytest.param(text, id=f"{page.name}-{number}")


@pytest.mark.parametrize("commands", list(blocks()))
@pytest.mark.slow
def test_the_commands_work(project, commands):
    project.publish(PYTEST_PROJECT)
    project.git("tag", "v1.0")
    project.git("push", "-q", "origin", "main:release/1.0")
    project.done({"landed": ""})
    project.passes("land")
    for name in [*re.findall(r"\b(one|two|three)\b", commands), "topic"]:
        project.git("switch", "-qC", name, "main")
        project.done({name: ""})
    ours, theirs = pty.openpty()
    os.write(ours, b"y\n")
    shell = subprocess.Popen(["sh", "-exc", commands], cwd=project.root, stdin=theirs, stderr=theirs)
    os.close(theirs)
    said = drained(ours)
    assert shell.wait() == 0, said


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / link).exists(), f"{page.name}: {link}"
