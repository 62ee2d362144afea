"""A failure shows the project's own frames, and each cause is said once."""

import os
import re

import pytest
from runners.projects import PYTEST
from support import BROKEN_CALC, gated

PYTHON = {
    "lib.py": "import json\ndef parse(text):\n    return json.loads(text)\ndef load():\n    return parse('1')\n",
    "test_lib.py": "import lib, unittest\nclass T(unittest.TestCase):\n    def test_a(self):\n        lib.load()\n",
}
NODE = {
    "lib.js": "\nfunction parse(text) {\n  return JSON.parse(text); }\nexports.load = () => {\n  parse('1'); };\n",
    "a.test.js": "const lib = require('./lib');\n\nrequire('node:test').it('a', () => {\n  lib.load(); });\n",
}
RUBY = {
    "lib.rb": "require 'json'\ndef parse(text)\n  JSON.parse(text); end\ndef read\n  parse('1'); end\n",
    "spec/a_spec.rb": "require './lib'\nRSpec.describe 'a' do\n  it 'b' do\n    read; end; end\n",
}


def verify(project, *args, **options):
    done = project.run("git", "lot", "verify", *args, check=False, **options)
    return done.stdout + done.stderr


def starting(text, word):
    return [line for line in text.splitlines() if line.startswith(word)]


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("python3 -m pytest", PYTHON),
        ("python3 -m unittest", PYTHON),
        pytest.param("node --test", NODE, marks=pytest.mark.needs("node")),
        pytest.param("rspec", RUBY, marks=pytest.mark.needs("rspec")),
    ],
)
def test_the_frames_lead_from_the_test_to_the_fault_and_the_changed_one_is_marked(project, command, files):
    code, test = files
    project.publish(files | {".lot/contract.toml": f'[gates.test]\nrun = "{command}"\n'})
    said = verify(project.write({code: files[code].replace("'1'", "'{'")}))
    rows = [line.split() for line in starting(said, (f"    {code}:", f"    {test}:"))]
    assert [row[0] for row in rows] == [f"{test}:4", f"{code}:5", f"{code}:3"]
    assert [row[-1] == "(changed)" for row in rows] == [False, True, False]
    assert "parse('{')" in "".join(rows[1])
    assert "decoder.py" not in said
    assert files is not PYTHON or "... 3 library frames" in said


def test_an_endless_recursion_is_folded_and_keeps_its_message(project):
    project.publish(PYTEST.files)
    said = verify(
        project.write({"calc.py": "def add(a, b):\n    return c(a)\ndef c(a):\n    return add(a, a)\n"})
    )
    assert "repeated frames" in said and "RecursionError" in said
    assert len(said.splitlines()) < 30


@pytest.mark.parametrize(("length", "is_whole"), [(20, True), (200, False)])
def test_a_diff_is_whole_or_cut_with_a_mark(project, length, is_whole):
    test = (
        f"import calc\nN = [*range({length})]\ndef test():\n    assert [calc.add(n, 1) - 1 for n in N] == N\n"
    )
    project.publish(PYTEST.files | {"tests/test_all.py": test})
    said = verify(project.write({"calc.py": BROKEN_CALC}))
    assert (f" {length - 1},\n" in said, "cut here" in said) == (is_whole, not is_whole)


def test_a_failure_that_is_told_early_is_explained_once(project):
    project.publish(PYTEST.files | {"tests/test_z.py": "import time\ndef test_z():\n    time.sleep(2.5)\n"})
    said = verify(project.write({"calc.py": BROKEN_CALC}), "--no-cache")
    assert starting(said, "✗ 'tests/")
    assert said.count("assert -1 ==") == said.count("git lot run") == 1


def test_a_variable_that_a_conftest_lacks_is_one_error_whose_hint_mends_it(project, monkeypatch):
    project.publish(PYTEST.files | {"tests/conftest.py": "import os\nos.environ['SHOP_DB']\n"})
    monkeypatch.setenv("SHOP_DB", "here")
    said = verify(project.write({"notes": ""}))
    (error,), (hint, _) = starting(said, "error:"), starting(said, "hint:")
    assert "KeyError: 'SHOP_DB'" in error
    assert "KeyError" not in str(project.stops("tests-incomplete", "verify"))
    project.run("sh", "-c", hint[hint.index("git config") :])
    project.passes("verify")


def test_a_database_that_is_down_is_one_error_beside_what_the_work_broke(project):
    tests = """\
import pytest, sqlite3
@pytest.fixture
def db():
    sqlite3.connect("/no/such/db")
@pytest.mark.parametrize("n", range(8))
def test_db(db, n): pass
"""
    project.publish(PYTEST.files | {"tests/test_db.py": tests})
    said = verify(project.write({"notes": ""}))
    (error,) = starting(said, "error:")
    assert "7 other tests: sqlite3.OperationalError: unable to open" in error
    assert (len(starting(said, "hint:")), starting(said, "note:"), said.count("sqlite3.connect")) == (
        2,
        [],
        1,
    )
    assert len(project.stops("test-failed", "verify")["problems"]) == 8
    assert len(starting(verify(project.write({"calc.py": BROKEN_CALC})), "error:")) == 2


def test_what_a_library_raises_is_one_error_whichever_test_called_it(project):
    tests = "import json\n" + "".join(f"def test_{name}():\n    json.loads('')\n" for name in "abc")
    project.publish(PYTEST.files | {"tests/test_json.py": tests})
    (error,) = starting(verify(project.write({"notes": ""})), "error:")
    assert "like 2 other tests" in error


def test_advice_waits_for_a_pass_and_is_given_once(project):
    project.publish(PYTEST.files | {"Makefile": "lint:\n\truff check .\n"})
    said = [verify(project.write(files)) for files in (PYTEST.broken, PYTEST.files | {"notes": ""}, {})]
    assert ["found and not run" in each for each in said] == [False, True, False]


@pytest.mark.parametrize("borrowed", ["deps/", "deps/lib.txt"])
def test_one_more_link_to_any_borrowed_file_keeps_the_run(project, tmp_path, borrowed):
    project.publish(gated("grep good deps/lib.txt", f'borrow = ["{borrowed}"]\n') | {".gitignore": "deps/\n"})
    file = project.write({"deps/lib.txt": "good", "notes": ""}) / "deps/lib.txt"
    os.link(file, tmp_path / "one")
    project.passes("verify")
    os.link(file, tmp_path / "two")
    assert not project.passes("verify").ran
    before = file.stat()
    (tmp_path / "two").write_text("evil")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert project.stops("exit-status", "verify")["gates"][0]["why"] == "'deps/lib.txt' changed"


def test_landing_from_another_worktree_says_whose_files_it_borrows(project, tmp_path):
    project.publish(gated("cat deps/a", 'borrow = ["deps/"]\n') | {".gitignore": "deps/\n"})
    project.git("worktree", "add", "-qb", "two", str(tmp_path / "two"))
    project.write({"deps/a": "other"})
    type(project)(tmp_path / "two").done({"deps/a": "", "notes": ""})
    assert f"it now borrows '{project.root}/deps" in project.run("git", "lot", "land", "two").stdout


@pytest.mark.parametrize(
    ("command", "file", "code"),
    [
        ("python3 -m pytest", "conftest.py", "import json\njson.loads('')\n"),
        ("python3 -m pytest -p early", "early.py", "import json\njson.loads('')\n"),
        pytest.param(
            "node -r ./early.js --test", "early.js", "\nJSON.parse('');\n", marks=pytest.mark.needs("node")
        ),
    ],
)
def test_the_log_of_a_runner_that_died_is_folded_and_its_exception_said_once(project, command, file, code):
    project.publish(PYTEST.files | {".lot/contract.toml": f'[gates.test]\nrun = "{command}"\n', file: code})
    said = verify(project.write({"notes": ""}))
    assert re.search(rf"{file}\D+2\b", said) and " library frames" in said
    assert "decoder.py" not in said and "node:internal" not in said
    cause = r"JSONDecodeError: Expecting|SyntaxError: Unexpected"
    assert re.findall(f"(?m)^(.{{6}}).*(?:{cause})", said) == ["error:"]
