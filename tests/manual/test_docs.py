"""The manual's `console` blocks are run, and must print what they show.

The blocks of one page run in order, in one repository: the README's at a terminal, the others without one.
A comment of the form `<!-- $ COMMAND -->` is a step that the page only describes, such as an edit. The block after
`<!-- file: PATH -->` is saved there, and the one after `<!-- output: COMMAND -->` is what that prints.
`LOT_REWRITE_DOCS=1 pytest tests/manual/test_docs.py` writes the real output into the pages.
"""

import os
import re
import shlex
import signal
import subprocess

import pytest
from support import ROOT, drained, processes_with

from git_lot.scheduling.cores import usable_cores

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
STEP = re.compile(
    r"^<!-- \$ (?P<hidden>.*?) -->$|^```console\n(?P<shown>.*?)^```$"
    r"|^<!-- file: (?P<path>\S+) -->\n```\w*\n(?P<text>.*?)^```$"
    r"|^(?P<opening><!-- output: (?P<printer>.*?) -->\n```text\n).*?^```$",
    re.MULTILINE | re.DOTALL,
)
POSTGRESQL = pytest.mark.needs("psql", "/usr/lib/postgresql")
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


def output_at_terminal(project, command):
    """Return what the command prints at a terminal with no colour. Of `--watch`, that is its last screen."""
    ours, theirs = os.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    env = os.environ | {"TERM": "dumb"}
    with subprocess.Popen(
        shlex.split(command), cwd=project.root, env=env, process_group=0, **streams
    ) as process:
        os.close(theirs)
        if "--watch" not in command:
            return drained(ours).replace("\r\n", "\n")
        seen = b""
        try:
            while not re.search(rb"waiting for a save.*\n", seen):
                seen += os.read(ours, 4096)
        finally:
            os.killpg(process.pid, signal.SIGINT)
            drained(ours)
    *_, last_screen, _ = re.split(r"(?<=Ctrl-C ends it\n)", seen.decode().replace("\r\n", "\n"))
    return last_screen


def stable(text):
    """Remove ids, addresses and times, and what depends on a gate's speed: its further runs, and progress."""
    text = re.sub(r"(?m)^ +[✓✗·] test, .*\n|^\.\.\. .*\n| \([+-]\d+\)", "", text)
    return re.sub(r" +\d+\.\ds\b", " TIME", re.sub(r"\b(0x)?[0-9a-f]{7,64}\b", "ID", text))


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[POSTGRESQL] if page.name == "database.md" else [])
        for page in PAGES
        if STEP.search(page.read_text("utf-8"))
    ],
)
@pytest.mark.slow
def test_the_output_is_real(project, page):
    project.publish(MONEY)
    shown_by = output_at_terminal if page.name == "README.md" else output_of

    def run(step):
        if step["path"]:
            project.write({step["path"]: step["text"]})
            return step[0]
        if step["hidden"]:
            output_of(project, step["hidden"], check=True)
            return step[0]
        if step["printer"]:
            return f"{step['opening']}{output_of(project, step['printer'], check=True)}```"
        commands = re.findall(r"^\$ (.*)", step["shown"], re.MULTILINE)
        return "```console\n" + "".join(f"$ {line}\n{shown_by(project, line)}" for line in commands) + "```"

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


DATABASE_TEST = """\
import os, subprocess, time

def test_price():
    url = os.environ["DATABASE_URL"]
    with open({log!r}, "a") as log:
        print(url.partition("host=")[2], file=log)
    subprocess.run(["psql", url, "-c", "insert into prices (cents) values (3)"], check=True)
    time.sleep(3)
"""


@pytest.mark.slow
@POSTGRESQL
@pytest.mark.skipif(usable_cores() < 2, reason="needs two cores")
def test_parts_have_a_database_each_and_none_is_left(project, sandbox, tmp_path):
    steps = STEP.finditer((ROOT / "docs/database.md").read_text("utf-8"))
    files = {step["path"]: step["text"] for step in steps if step["path"]}
    log = tmp_path / "servers"
    tests = {f"tests/test_{name}.py": DATABASE_TEST.format(log=str(log)) for name in "ab"}
    project.publish(MONEY | files | tests | {"migrations/1.sql": "create table prices (cents integer);"})
    project.write({"migrations/2.sql": "alter table prices add currency text;"}).passes("verify")
    seen = log.read_text().split()

    project.write({"migrations/2.sql": "alter table prices add note text;"}).passes("verify")
    parts = log.read_text().split()[len(seen) :]
    assert len(parts) == len(set(parts)) == 2

    project.write({"migrations/2.sql": "alter table prices drop cents;"}).stops("test-failed", "verify")
    for folder in log.read_text().split():
        assert not os.path.exists(folder) and not processes_with(folder)
