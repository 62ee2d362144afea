"""The manual's `console` blocks are run, and must print what they show.

The blocks of one page run in order, in one repository and without a terminal. A comment of the form
`<!-- $ COMMAND -->` is a step that the page only describes, such as an edit.
`LOT_REWRITE_DOCS=1 pytest tests/manual/test_docs.py` writes the real output into the pages.
"""

import os
import re
import subprocess

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
STEP = re.compile(r"^<!-- \$ (?P<hidden>.*?) -->$|^```console\n(?P<shown>.*?)^```$", re.MULTILINE | re.DOTALL)
MONEY = {
    ".gitignore": "__pycache__/\n.pytest_cache/\n",
    "README.md": "# Money\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "money.py": "def to_cents(price):\n    return int(price * 100)\n",
    "tests/test_money.py": "import money\n\n\ndef test_whole():\n    got = money.to_cents(3)\n    assert got == 300\n",
}


def output_of(project, command, *, check=False):
    done = subprocess.run(
        ["sh", "-ec", command],
        cwd=project.root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0 or not check, done.stdout
    return done.stdout.replace(str(project.root), "/work/money")


def stable(text):
    """Remove ids, addresses and times, and what depends on a gate's speed: its further runs, and progress."""
    text = re.sub(r"(?m)^ +[✓✗·] test, .*\n|^\.\.\. .*\n| \([+-]\d+\)", "", text)
    return re.sub(r" +\d+\.\ds\b", " TIME", re.sub(r"\b(0x)?[0-9a-f]{7,64}\b", "ID", text))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if STEP.search(page.read_text("utf-8"))], ids=lambda page: page.name
)
@pytest.mark.slow
def test_the_output_is_real(project, page):
    project.publish(MONEY)

    def run(step):
        if step["hidden"]:
            output_of(project, step["hidden"], check=True)
            return step[0]
        commands = re.findall(r"^\$ (.*)", step["shown"], re.MULTILINE)
        return "```console\n" + "".join(f"$ {line}\n{output_of(project, line)}" for line in commands) + "```"

    real = STEP.sub(run, page.read_text("utf-8"))
    if os.environ.get("LOT_REWRITE_DOCS"):
        page.write_text(real, "utf-8")
    assert stable(real) == stable(page.read_text("utf-8"))


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings]
                assert anchor in anchors, f"{page.name}: {path}#{anchor}"
