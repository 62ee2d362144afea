"""What a gate's processes are seen to ask for beyond the tree."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from runners.direct import gate_of, suite_of
from support import Project

from git_lot.runners import requests
from git_lot.runners.launch import Launch

TOOLS = Path(__file__).parents[2] / ".tools/node/node_modules"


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
    return requests.read(launch)


PYTHON_TESTS = """\
import os, pathlib, shutil, sys, unittest
sys.path.insert(0, "../common")
import helper, rates

class T(unittest.TestCase):
    def setUp(self):
        os.environ.pop("REMOVED", None)
        helper.ask("IN_SET_UP")

    def test_it(self):
        shutil.get_terminal_size()
        assert os.environ["GIVEN"] and not helper.ask("IN_TEST")
        assert not os.path.exists(".env") and not pathlib.Path("data/a.csv").is_file()
        self.assertRaises(OSError, open, "key.pem")
        self.assertRaises(ImportError, __import__, "local_settings")
        pathlib.Path("../made.txt").write_text(pathlib.Path("../common/a.txt").read_text())
        pathlib.Path("../made.txt").read_text()
"""


@pytest.mark.parametrize("command", ["python -m unittest", "python -m pytest -q"])
def test_python_notes_variables_and_paths(tmp_path, command):
    files = {
        "test_a.py": PYTHON_TESTS,
        "helper.py": "import os\n'AT_IMPORT' in os.environ\ndef ask(name): return os.getenv(name)\n",
        "../common/rates.py": "",
        "../common/a.txt": "",
    }
    found = asked(tmp_path, files, command)
    assert set(found.variables) == {
        ("helper.py", "AT_IMPORT"),
        ("test_a.py", "IN_SET_UP"),
        ("test_a.py::test_it", "IN_TEST"),
    }
    assert {".env", "data/a.csv", "key.pem", "local_settings"} <= set(found.missing_paths)
    assert [path for path in found.outside_files if path.startswith("..")] == [
        "../common/a.txt",
        "../common/rates.py",
    ]


CJS = 'const fs = require("fs"); require("./helper.js"); require("../common/rates.js");\n'
ESM = 'import fs from "fs"; import "./helper.js"; import "../common/rates.js";\n'
BODY = """\
it("asks", () => {
  if (process.env.IN_TEST || "BY_IN" in process.env || !process.env.GIVEN || fs.existsSync(".env")) throw Error();
  process.env.SET = "1";
  if (structuredClone({ ...process.env }).SET !== "1") throw Error();
});
"""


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
def test_node_notes_variables_and_paths(tmp_path, command, kind, header):
    files = dict.fromkeys(["a.test.js", "b.test.js"], header + BODY) | {
        "package.json": f'{{"type": "{kind}"}}',
        "helper.js": "globalThis.url = process.env.AT_IMPORT;",
        "../common/rates.js": "globalThis.rate = 1;",
    }
    found = asked(tmp_path, files, command)
    assert {("helper.js", "AT_IMPORT"), ("a.test.js", "IN_TEST"), ("a.test.js", "BY_IN")} <= set(
        found.variables
    )
    assert {name for _, name in found.variables} == {"AT_IMPORT", "IN_TEST", "BY_IN"}
    assert ".env" in found.missing_paths
    assert "../common/rates.js" in found.outside_files


def test_a_gate_that_starts_no_script_gets_nothing(tmp_path):
    assert asked(tmp_path, {"package.json": "{}"}, "true") == requests.Requests()
    assert not list((tmp_path / "scratch").iterdir())
