"""Real repositories, driven through the installed commands."""

import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
NODE_PROGRAMS = ROOT / ".tools/node/node_modules/.bin"
CALC = "def add(a, b):\n    return a + b\n"
BROKEN_CALC = "def add(a, b):\n    return a - b\n"
CALC_TESTS = """\
from calc import add


def test_add():
    assert add(1, 2) == 3


def test_zero():
    assert add(0, 0) == 0
"""
PYTEST_PROJECT = {
    ".gitignore": "__pycache__/\n.pytest_cache/\n.venv/\n",
    "pyproject.toml": '[tool.pytest.ini_options]\npythonpath = ["."]\n',
    "calc.py": CALC,
    "tests/test_calc.py": CALC_TESTS,
}


def script(body):
    """A shell script; `Project.write` makes anything that starts with #! executable."""
    return "#!/bin/sh\n" + textwrap.dedent(body).strip() + "\n"


def gated(body="true", contract="", gate=""):
    """The files of a project whose one gate, `check`, is this shell script."""
    return {
        ".lot/contract.toml": f'{contract}\n[gates.check]\nrun = "./check.sh"\n{gate}\n',
        "check.sh": script(body),
        "a.txt": "one\n",
    }


def drained(terminal):
    """All that is written to a pseudo-terminal until its other end closes."""
    seen = b""
    # OSError is Linux's way to say that it has closed.
    with open(terminal, "rb", buffering=0) as source, suppress(OSError):
        while chunk := source.read(4096):
            seen += chunk
    return seen.decode(errors="replace")


def wait_for(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)


class Answer(dict):
    """The object that `--json` printed."""

    exit_code: int
    stderr: str

    @property
    def codes(self):
        return {problem["code"] for problem in self["problems"]}

    @property
    def ran(self):
        """(gate, tree) of each run that was not reused."""
        return [(gate["name"], gate["on"]) for gate in self["gates"] if not gate["cached"]]


class Project:
    def __init__(self, root):
        self.root = Path(root)

    def __truediv__(self, path):
        return self.root / path

    def run(self, *argv, check=True, **options):
        options.setdefault("cwd", self.root)
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        if options.setdefault("text", True):
            options["errors"] = "surrogateescape"
        done = subprocess.run(argv, capture_output=True, **options)
        assert not check or done.returncode == 0, f"{argv}\n{done.stdout}\n{done.stderr}"
        return done

    def git(self, *args, **options):
        return self.run("git", *args, **options).stdout.rstrip("\n")

    def write(self, files):
        """Write each path; None removes it."""
        for name, content in files.items():
            path = self.root / name
            if content is None:
                path.unlink()
                continue
            data = content.encode() if isinstance(content, str) else content
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            if data.startswith(b"#!"):
                path.chmod(0o755)
        return self

    def commit(self, files=None, message="Change"):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def publish(self, files):
        """Make these files part of the target, the plain way."""
        commit = self.commit(files)
        self.git("push", "-q", "origin", "HEAD:main")
        return commit

    def lot(self, command, *args, **options):
        done = self.run("git", "lot", command, "--json", *args, check=False, **options)
        assert done.stdout, done.stderr
        answer = Answer(json.loads(done.stdout))
        answer.exit_code, answer.stderr = done.returncode, done.stderr
        assert "internal" not in answer.codes, done.stdout + done.stderr
        return answer

    def passes(self, command, *args, **options):
        answer = self.lot(command, *args, **options)
        assert (answer["verdict"], answer.exit_code) == ("pass", 0), json.dumps(answer, indent=1)
        return answer

    def stops(self, code, command, *args, **options):
        answer = self.lot(command, *args, **options)
        assert code in answer.codes, json.dumps(answer, indent=1)
        assert answer.exit_code != 0
        assert all(problem["hint"] for problem in answer["problems"])
        return answer

    def done(self, files, message="Work"):
        return self.write(files).passes("done", "-m", message)["commit"]

    def revise(self, *args):
        status = self.lot("status")
        binding = ("--previous", status["binding"], "--tree", status["tree"])
        return self.lot("revise", "-m", "On purpose", *binding, *args)

    def spawn(self, *args, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        program = Path(sys.executable).with_name("git-lot")
        return subprocess.Popen([program, *args], cwd=self.root, text=True, **pipes | options)

    @property
    def remote(self):
        return Project(self.git("remote", "get-url", "origin").removeprefix("file://"))

    def clone(self, name, *options):
        """Another clone of the same remote."""
        place = Path.home().parent / name
        self.git("clone", "-q", *options, self.git("remote", "get-url", "origin"), str(place))
        return Project(place)


def cold_tree(project):
    """What `git add -A` gives from the real index's entries with no stat data."""
    index = Path.home() / "cold-index"
    index.unlink(missing_ok=True)
    env = os.environ | {"GIT_INDEX_FILE": str(index)}
    entries = project.run("git", "ls-files", "-z", "--stage", text=False).stdout
    project.run("git", "update-index", "-z", "--index-info", input=entries, env=env, text=False)
    project.git("-c", "core.safecrlf=false", "add", "-A", env=env)
    return project.git("write-tree", env=env)


def files_of(project):
    """Every workspace file with its content and mode."""
    found = {}
    for directory, names, files in os.walk(project.root):
        names[:] = [name for name in names if name != ".git"]
        for path in (Path(directory, name) for name in files):
            found[path] = (path.readlink() if path.is_symlink() else path.read_bytes(), path.lstat().st_mode)
    return found


def belongings(project):
    """All that `verify` must leave alone."""
    git_dir = Path(project.git("rev-parse", "--absolute-git-dir"))
    refs = project.git("for-each-ref", "refs/heads", "refs/tags", "refs/stash", "refs/notes")
    index = (git_dir / "index").read_bytes() if (git_dir / "index").exists() else None
    return files_of(project), index, refs, project.git("config", "--local", "--list")


def processes_with(word):
    """Live processes whose command line holds the word, also inside a sandbox."""
    return [p for p in psutil.process_iter(["cmdline"]) if word in " ".join(p.info["cmdline"] or ())]
