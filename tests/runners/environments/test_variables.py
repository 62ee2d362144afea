"""Which variables a gate gets, and the skips that come of those it does not."""

import json
from contextlib import closing
from types import SimpleNamespace

import pytest
from runners.direct import Files
from support import PYTEST_PROJECT, gated

from git_lot.judging.withheld import what_was_not_given
from git_lot.repo.repository import Repository
from git_lot.rules.contract import Gate
from git_lot.rules.reports import Case, Ending, Footprint, Outcome, Report, Requests, Run
from git_lot.runners.skip_causes import SkipCauses

NEEDS_DB = """\
import os, pytest

@pytest.mark.skipif("'DB_URL' not in os.environ")
def test_db():
    assert os.environ["DB_URL"] == "good"
"""


def setting(project, key, value):
    project.git("config", "--global", "--add", key, value)


def test_a_reused_skip_is_judged_by_the_variables_that_the_user_has_now(project, monkeypatch):
    project.publish(PYTEST_PROJECT | {"tests/test_db.py": NEEDS_DB})
    project.write({"a.txt": "one\n"}).passes("verify")
    monkeypatch.setenv("DB_URL", "a secret")
    project.git("config", "lot.env", "DB_URL")  # The repository's own config does not count.
    answer = project.stops("variable-withheld", "verify")
    assert answer.ran == []
    assert answer["problems"][0]["test"] == "tests/test_db.py::test_db"
    assert "a secret" not in json.dumps(answer)
    setting(project, "lot.env", "DB_*")
    project.stops("test-failed", "verify")
    setting(project, "lot.withhold", "DB_URL")
    assert project.passes("verify").ran == []


def test_a_receipt_names_what_settings_let_in(project, monkeypatch):
    project.publish(gated('test "$SHOP" = open -a -e local.ini') | {".gitignore": "*.ini\n"})
    monkeypatch.setenv("SHOP", "open")
    for key, value in (("lot.env", "SHOP"), ("lot.env", "NOT_SET"), ("lot.borrow", "*.ini")):
        setting(project, key, value)
    commit = project.done({"a.txt": "two\n", "local.ini": ""})
    receipt = json.loads(project.git("notes", "--ref=lot", "show", commit))
    assert receipt["predicate"]["lot"]["let_in"] == ["lot.env SHOP", "lot.borrow *.ini"]


@pytest.mark.slow
@pytest.mark.parametrize("value", ["PYTEST_ADDOPTS", "npm_config_node_options", "GO*", "KEY=hunter2"])
def test_a_setting_cannot_steer_a_runner(project, value):
    project.publish(gated())
    setting(project, "lot.env", value)
    answer = project.write({"a.txt": "two\n"}).stops("settings-invalid", "verify")
    assert "hunter2" not in json.dumps(answer)


def test_toolchains_can_download_but_get_no_token(project, monkeypatch):
    project.publish(gated('test -n "$GOPROXY" -a -n "$GEM_HOME" -a -z "$PIP_INDEX_URL$MAVEN_OPTS$NPM_TOKEN"'))
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:token@example.invalid/simple")
    for name in ("GOPROXY", "GEM_HOME", "MAVEN_OPTS", "NPM_TOKEN"):
        monkeypatch.setenv(name, "off")
    project.write({"a.txt": "two\n"}).passes("verify")
    monkeypatch.setenv("GOPROXY", "direct")
    assert project.passes("verify").ran == []


def test_what_a_failed_run_was_not_given(project, monkeypatch):
    project.publish(gated() | {".gitignore": ".env\ndata/\nlocal.py\n.pytest_cache/\nabsent\n"})
    monkeypatch.setenv("SHOP", "open")
    project.publish({"test_a.py": 'os.environ["SHOP"], os.getenv("NOT_SET"), os.path.exists(".env")'})
    project.write(dict.fromkeys([".env", "data/a.csv", "local.py", ".pytest_cache/v", "untracked"], ""))
    failure = Case("test_a.py::test_a", Outcome.ERRORED, "test_a.py", "No module named 'local'")
    tried = Requests(dict.fromkeys(["data/a.csv", ".pytest_cache/v", "untracked", "absent"], ("test_a.py",)))
    run = Run(Ending.EXITED, 1, 0, "", report=Report((failure,)), requests=tried)
    with closing(Repository(project.root)) as repo:
        tree = project.git("rev-parse", "HEAD^{tree}")
        found = what_was_not_given(SimpleNamespace(repo=repo, tree=tree, gates={"check": Gate("true")}), run)
    assert found == ["SHOP", ".env", "data/", "local.py"]


def causes(files, variable="DB", harness=()):
    """The variables that may have skipped `test_a` in the first of the files, where `test_b` passed."""
    file = next(iter(files))
    cases = Case(f"{file}::test_a", Outcome.SKIPPED, file), Case(f"{file}::test_b", Outcome.PASSED, file)
    run = Run(Ending.EXITED, 0, 0, "", (), Report(cases), Footprint(harness=harness))
    return SkipCauses(Files(files), list(files), run, {variable}).variables_for(cases[0])


@pytest.mark.parametrize(
    ("file", "source", "is_suspect"),
    [
        ("test_x.py", '@pytest.mark.skipif(not URL, reason="no")', True),
        ("test_x.py", '@pytest.mark.skipif(sys.platform == "win32" or not URL, reason="no")', True),
        ("test_x.py", "@pytest.mark.skipif(\"'DB' not in os.environ\")", True),
        ("test_x.py", '@pytest.mark.skip\ndef test_c(): ...\n@unittest.skipUnless(URL, "no")', True),
        ("test_x.py", "def test_a():\n    if URL:\n        return\n    pytest.skip()", True),
        ("test_x.py", '@pytest.mark.parametrize("url", URLS)', True),
        ("test_x.py", '@pytest.mark.skip(reason="broken")', False),
        (
            "test_x.py",
            '@pytest.mark.skipif(\n    sys.version_info < (3, 99),\n    reason="old (too)",\n)',
            False,
        ),
        ("test_x.py", '@unittest.skipUnless(os.name == "nt", "no")', False),
        ("test_x.py", 'def test_a():\n    pytest.importorskip("numpy")', False),
        ("test_x.py", 'def test_a():\n    if sys.platform != "win32":\n        pytest.skip()', False),
        ("x.test.js", '(url ? it : it.skip)("a", () => {})', True),
        ("x.test.js", 'if (url) {\n  it("a", run)\n} else {\n  it.skip("a", run)\n}', True),
        ("x.test.js", 'test("a", { skip: !url }, run)', True),
        ("x.test.js", 'it.skipIf(!url)("a", run)', True),
        ("x.test.js", 'describe("x", () => {\n  it.skip("a", run)\n})', False),
        ("x.test.js", 'test("a", { skip: true }, run)', False),
        ("x.test.js", 'it.skipIf(process.platform !== "win32")("a", run)', False),
    ],
)
def test_a_skip_that_no_variable_decides_is_not_suspect(file, source, is_suspect):
    asking = 'URL = os.getenv("DB")' if file.endswith(".py") else "const { DB: url } = process.env"
    assert causes({file: f"{asking}\n{source}"}) == (["DB"] if is_suspect else [])


ASKS = 'os.environ.get("NAME")'


@pytest.mark.parametrize(
    ("file", "source", "variable", "is_suspect"),
    [
        ("tests/a/test_x.py", f"def test_a():\n    {ASKS}", "DB", True),
        ("tests/a/test_x.py", f"def test_b():\n    {ASKS}", "DB", False),
        ("tests/a/test_x.py", 'def test_a():\n    require("DB")', "DB", True),
        ("tests/a/test_x.py", 'def test_a(monkeypatch):\n    monkeypatch.setenv("DB", "x")', "DB", False),
        ("tests/a/test_x.py", 'ENV = {"DB": "x"}', "DB", False),
        ("tests/a/test_x.py", ASKS, "TERM", True),
        ("tests/conftest.py", ASKS, "DB", True),
        ("tests/conftest.py", f"def test_database():\n    {ASKS}", "DB", True),
        ("tests/conftest.py", ASKS, "TERM", False),
        ("tests/b/conftest.py", ASKS, "DB", False),
        ("tests/test_other.py", ASKS, "DB", False),
        ("app/config.py", ASKS, "DB", True),
        ("app/config.py", "class Settings(BaseSettings):\n    db: str", "DB", True),
        ("app/config.py", f"def url():\n    return {ASKS}", "DB", True),
        ("app/config.py", f"def editor():\n    return {ASKS}", "DB", False),
        ("app/unused.py", ASKS, "DB", False),
        ("plugin.py", ASKS, "DB", True),
    ],
)
def test_only_what_acts_for_the_skipped_test_counts(file, source, variable, is_suspect):
    files = {
        "tests/a/test_x.py": "from ..marks import needs_db\ndef test_c():\n    config.editor()",
        "tests/marks.py": "from app import config\nneeds_db = mark(config.url())",
        **dict.fromkeys(["app/config.py", "app/unused.py", "tests/test_other.py"], ""),
    }
    files[file] = f"{files.get(file, '')}\n{source.replace('NAME', variable)}"
    found = causes(files, variable, harness=("plugin.py", "tests/conftest.py", "tests/b/conftest.py"))
    assert found == ([variable] if is_suspect else [])


@pytest.mark.parametrize(
    ("files", "is_suspect"),
    [
        ({"a/x_test.go": 'if os.Getenv("DB") == "" {\n\tt.Skip()\n}'}, True),
        ({"a/x_test.go": "needDB(t)", "a/main_test.go": 'os.LookupEnv("DB")'}, True),
        ({"a/x_test.go": "testutil.NeedDB(t)", "testutil/db.go": 'os.Getenv("DB")'}, True),
        ({"spec/x_spec.rb": 'skip "no" unless ENV["DB"]'}, True),
        ({"src/lib.rs": 'env!("DB");\n#[ignore]'}, False),
        ({"a/x_test.go": 't.Setenv("DB", "x")\nt.Skip()'}, False),
        ({"a/x_test.go": "t.Skip()", "b/x_test.go": 'os.Getenv("DB")'}, False),
        ({"a/x_test.go": 'os.Getenv("DB")\nif runtime.GOOS != "windows" {\n\tt.Skip()\n}'}, False),
    ],
)
def test_other_languages_are_judged_by_their_source(files, is_suspect):
    assert causes(files) == (["DB"] if is_suspect else [])
