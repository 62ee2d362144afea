"""What a gate's processes are seen to ask for beyond the tree."""

import os
import shutil
import subprocess

import pytest
from runners.direct import gate_of, suite_of
from support import ROOT, Project

from git_lot.repo.access_times import mark_unread
from git_lot.runners.launch import Launch
from git_lot.runners.reads import requests

pytestmark = pytest.mark.needs(".tools/node", "npm")

TOOLS = ROOT / ".tools/node/node_modules"


def asked(tmp_path, files, command):
    root, scratch = tmp_path / "check out", tmp_path / "scratch"
    Project(root).write(files)
    if "package.json" in files:
        (root / "node_modules").symlink_to(TOOLS)
    scratch.mkdir()
    gate = gate_of(command)
    env = {name: os.environ[name] for name in ("PATH", "HOME")} | {
        "GIVEN": "a secret",
        "TMPDIR": str(tmp_path),
    }
    launch = Launch(gate, [shutil.which(gate.argv[0]), *gate.argv[1:]], env, root, root, scratch)
    suite_of(files, command).instrument(launch)
    requests.instrument(launch)
    subprocess.run(launch.argv, cwd=root, env=launch.env, stdin=subprocess.DEVNULL, check=True)
    assert not any(b"a secret" in path.read_bytes() for path in launch.result_files("requests", "asked"))
    return requests.Notes(launch)


def beside(tmp_path, notes):
    """The paths beside the checkout that were read or loaded."""
    paths = (os.path.relpath(path, tmp_path) for path in notes.paths("read", "loaded"))
    return sorted(path for path in paths if path.startswith("common/"))


PYTHON_TESTS = """\
import pathlib, sys, unittest
sys.path.insert(0, "../common")
import helper, rates

class T(unittest.TestCase):
    def test_it(self):
        self.assertRaises(OSError, open, "key.pem")
        pathlib.Path("golden.txt").read_text()
        helper.load("data.txt")
        helper.load("../common/.hidden/a.txt")
"""


@pytest.mark.parametrize("command", ["python -m unittest", "python -m pytest -q"])
def test_python_notes_what_it_reads_and_for_whom(tmp_path, command):
    files = dict.fromkeys(["golden.txt", "data.txt", "../common/rates.py", "../common/.hidden/a.txt"], "")
    files |= {"test_a.py": PYTHON_TESTS, "helper.py": "def load(name): open(name).close()\n"}
    notes = asked(tmp_path, files, command)
    readers = {"key.pem": ("test_a.py",), "golden.txt": ("test_a.py",), "data.txt": ("helper.py",)}
    assert readers.items() <= notes.requests().readers.items()
    assert "helper.py" not in notes.requests().readers
    assert beside(tmp_path, notes) == ["common/.hidden/a.txt", "common/rates.py"]


# Each function of these modules is replaced by one that counts, in every module that holds it, as pyfakefs does.
REPLACING_TEST = """\
import builtins, genericpath, io, json, os, posix, posixpath, socket, subprocess, sys, time, types, unittest
from os import close, listdir, open as os_open, posix_spawn, stat, waitpid

class T(unittest.TestCase):
    def test_it(self):
        calls, undo, client, real_open = [], [], socket.socket(socket.AF_UNIX), open
        kinds = (types.FunctionType, types.BuiltinFunctionType)
        modules = (builtins, genericpath, io, json, os, posix, posixpath, sys, time)
        functions = {id(value) for module in modules for value in vars(module).values() if type(value) in kinds}
        for module in [module for module in sys.modules.values() if module.__name__ != __name__]:
            names = getattr(module, "__dict__", {})
            undo += [(names, name, value) for name, value in names.items() if id(value) in functions]
        for names, name, _ in undo:
            names[name] = lambda *args, name=name, **options: calls.append(name)
        try:
            real_open("golden.txt", "rb").close()
            close(os_open("../common/a.txt", 0))
            stat("unread.txt").st_size
            listdir("../common")
            client.connect_ex("../common/socket")
            waitpid(posix_spawn("/bin/sh", ["sh", "-c", ":"], {}), 0)
        finally:
            for names, name, value in undo:
                names[name] = value
        client.close()
        self.assertEqual(calls, [])
"""


@pytest.mark.parametrize("command", ["python -m unittest", "python -m pytest -q"])
def test_python_calls_nothing_that_a_test_can_replace_and_loses_no_note(tmp_path, command):
    unread = Project(tmp_path / "check out").write({"unread.txt": ""}) / "unread.txt"
    mark_unread(unread.parent, [unread.name])
    notes = asked(tmp_path, {"test_a.py": REPLACING_TEST, "golden.txt": "", "../common/a.txt": ""}, command)
    assert notes.is_complete
    assert notes.requests().readers["golden.txt"] == ("test_a.py",)
    assert beside(tmp_path, notes) == ["common/a.txt"]
    assert str(unread.stat().st_ino) in notes.names("status")
    assert notes.paths("listed") == {f"{tmp_path}/common"}
    assert notes.names("connected") == {f"{tmp_path}/common/socket"}
    assert notes.of("started bare") == [("/bin/sh", "sh -c :")]


def test_a_note_that_cannot_be_written_fails_nothing_and_is_known_to_be_lost(tmp_path):
    test = """\
import resource

def test_it():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
    try:
        open("golden.txt")
    except OSError:
        pass
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)
"""
    assert not asked(tmp_path, {"test_a.py": test}, "python -m pytest -q").is_complete


CJS = 'const fs = require("fs"); require("./helper.js"); require("../common/rates.js");\n'
ESM = 'import fs from "fs"; import "./helper.js"; import "../common/rates.js";\n'
BODY = 'it("asks", () => { fs.readFileSync("golden.txt"); fs.readFileSync("../common/.hidden/a.txt"); });'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "kind", "header"),
    [
        ("node --test", "module", f'import {{ it }} from "node:test"; {ESM}'),
        ("mocha a.test.js b.test.js", "commonjs", CJS),
        ("mocha --parallel --jobs 2 a.test.js b.test.js", "commonjs", CJS),
        ("jest --maxWorkers=2 --no-cache", "commonjs", CJS),
        ("vitest run --globals", "module", ESM),
        ("vitest run --globals --pool=threads", "module", ESM),
        ("node a.test.js", "commonjs", f"const it = (_, test) => test(); {CJS}"),
    ],
    ids=["node", "mocha", "mocha-parallel", "jest", "vitest", "vitest-threads", "script"],
)
def test_node_notes_what_it_reads_and_for_whom(tmp_path, command, kind, header):
    files = dict.fromkeys(["a.test.js", "b.test.js"], header + BODY) | {
        "package.json": f'{{"type": "{kind}"}}',
        "helper.js": "globalThis.url = 1;",
        "golden.txt": "",
        "../common/rates.js": "globalThis.rate = 1;",
        "../common/.hidden/a.txt": "",
    }
    notes = asked(tmp_path, files, command)
    assert "a.test.js" in notes.requests().readers["golden.txt"]
    assert {"common/.hidden/a.txt", "common/rates.js"} <= set(beside(tmp_path, notes))


def test_a_gate_that_starts_no_script_gets_nothing(tmp_path):
    assert not asked(tmp_path, {"package.json": "{}"}, "true").names("interpreter")
    assert not list((tmp_path / "scratch").iterdir())
