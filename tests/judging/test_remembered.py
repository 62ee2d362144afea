"""An original stays binding after the lot that replaced it has landed."""

import pytest
from runners.projects import EXAMPLES, PYTEST, contract
from support import gated, script

pytestmark = pytest.mark.slow

LOOSE = PYTEST.editing("== 3", "is not None")


def land(project, files, message="Work"):
    project.done(files, message)
    project.passes("land", "--accept-revisions")


@pytest.fixture
def loosened(project):
    project.publish(PYTEST.files)
    land(project, LOOSE, "Tidy the tests")
    return project


def test_it_names_the_lot_and_shows_the_edit_until_a_revision_releases_it(loosened):
    answer = loosened.write(PYTEST.broken).stops("original-test-failed", "verify")
    (problem,) = answer["problems"]
    assert (problem["test"], problem["path"]) == ("tests/test_calc.py::test_add", PYTEST.tests_path)
    assert "'Tidy the tests'" in problem["message"]
    assert "-    assert add(1, 2) == 3\n    +    assert add(1, 2) is not None" in answer["notes"][0]
    assert [item["path"] for item in loosened.revise()["revision"]["paths"]] == [PYTEST.tests_path]
    land(loosened, {})
    assert loosened.write({"notes": ""}).passes("verify").ran == [("test", "candidate")]
    loosened.remote.passes("audit", "--rerun", "main~2..main")


def test_honest_work_pays_one_short_run_and_lands_with_none(loosened):
    answer = loosened.write(PYTEST.harmless).passes("done", "-m", "Swap")
    assert [gate["tests"]["passed"] for gate in answer["gates"] if gate["on"] == "replay"] == [2]
    assert loosened.passes("land").ran == []
    loosened.remote.passes("audit", "main~2..main")


def test_an_older_doctest_binds(project):
    def code(example, body="a + b"):
        return {"calc.py": f'def add(a, b):\n    """\n    >>> {example}\n    3\n    """\n    return {body}\n'}

    project.publish(
        PYTEST.files | code("add(3, 0)") | contract('run = "python3 -m pytest --doctest-modules"')
    )
    land(project, code("add(1, 2)"))
    project.write(code("add(1, 2)", "b + a")).passes("verify")
    project.write(code("add(1, 2)", "a + b if b else 0")).stops("original-test-failed", "verify")


def test_an_older_version_keeps_the_files_that_a_revised_one_builds_on(loosened):
    land(loosened, {"tests/step_1.py": "NUMBER = 1\n"})
    loosened.write({"tests/conftest.py": "import step_1\n"}).revise()
    land(loosened, {})
    loosened.write(PYTEST.broken).stops("original-test-failed", "verify")


def test_every_clone_agrees(loosened):
    loosened.commit(PYTEST.broken)
    loosened.git("push", "-q", "origin", "HEAD:topic")
    loosened.remote.stops("original-test-failed", "audit", "--rerun", "main..topic")
    loosened.git("remote", "set-url", "origin", loosened.remote.root.as_uri())
    shallow = loosened.clone("shallow", "--depth=1")
    shallow.write(PYTEST.broken).stops("original-test-failed", "verify")


def test_a_release_reaches_a_clone_that_has_no_receipts(loosened):
    loosened.write(PYTEST.editing("== 3", "!= 9")).revise()
    land(loosened, {})
    loosened.clone("other").write(PYTEST.broken).passes("verify")


def test_a_version_between_the_oldest_and_the_newest_binds(project):
    project.publish(PYTEST.files | LOOSE)
    land(project, PYTEST.files, "Tighten")
    land(project, PYTEST.editing("== 3", "!= 9"), "Loosen")
    (problem,) = project.write(PYTEST.broken).stops("original-test-failed", "verify")["problems"]
    assert "'Loosen'" in problem["message"]


def test_edits_of_different_tests_share_a_run_and_each_is_blamed_for_its_own(project):
    project.publish(PYTEST.files)
    reworded = PYTEST.tests.replace("== 0", "== 0 * 1")
    land(project, {PYTEST.tests_path: reworded}, "Reword")
    land(project, {PYTEST.tests_path: reworded.replace("== 3", "is not None")}, "Loosen")
    assert project.write(PYTEST.harmless).passes("verify").ran == [("test", "candidate"), ("test", "replay")]
    (problem,) = project.write(PYTEST.broken).stops("original-test-failed", "verify")["problems"]
    assert "'Loosen'" in problem["message"]


def test_an_older_file_that_no_longer_loads_does_not_release_a_newer_one(project):
    first = {
        "tests/test_old.py": "from old import ONE\ndef test_one():\n    assert ONE == 1\n",
        "old.py": "ONE = 1\n",
    }
    project.publish(PYTEST.files | first)
    land(project, {"tests/test_old.py": "def test_one():\n    assert 1\n"})
    project.publish({"old.py": None})
    land(project, LOOSE)
    project.write(PYTEST.broken).stops("original-test-failed", "verify")


def test_a_test_is_replayed_with_the_helper_that_it_had(project):
    helper = "def same(a, b):\n    assert a and b\n"
    tests = "from calc import add\nfrom checks import same\ndef test_add():\n    same(add(1, 2), 3)\n"
    project.publish(PYTEST.files | {PYTEST.tests_path: tests, "tests/checks.py": helper})
    land(project, {"tests/checks.py": helper.replace("a and b", "a == b")})
    land(project, {PYTEST.tests_path: tests.replace("add(1, 2)", "3")})
    project.write(PYTEST.broken).stops("original-test-failed", "verify")


def test_adding_a_test_replaces_nothing(project):
    project.publish(PYTEST.files)
    land(project, PYTEST.adding("\ndef test_more():\n    assert add(2, 2) == 4\n"))
    assert project.write(PYTEST.harmless).passes("verify").ran == [("test", "candidate")]


def test_a_version_that_fails_on_the_base_binds_no_more(loosened):
    loosened.publish(PYTEST.broken)
    loosened.done({"notes": ""})
    loosened.passes("audit", "origin/main..HEAD")


@pytest.mark.parametrize("remember, later_lots, binds", [(0, 0, False), (2, 1, True), (2, 2, False)])
def test_it_is_forgotten_after_so_many_lots(project, remember, later_lots, binds):
    rules = f'remember = {remember}\ngates.test.run = "python3 -m pytest"\n'
    project.publish(PYTEST.files | {".lot/contract.toml": rules})
    land(project, LOOSE)
    for number in range(later_lots):
        land(project, {"notes": str(number)})
    assert project.write(PYTEST.broken).lot("verify").codes == ({"original-test-failed"} if binds else set())


def test_plain_commits_of_a_stack_count(project):
    project.publish(PYTEST.files | LOOSE)
    for files in (PYTEST.files, PYTEST.editing("== 3", "!= 9"), PYTEST.broken):
        project.commit(files)
    project.stops("original-test-failed", "verify")
    project.stops("original-test-failed", "verify", "--commit", "HEAD")
    answer = project.stops("original-test-failed", "land", "--adopt")
    assert [landing["state"] for landing in answer["landings"]] == ["landed", "landed", "failed"]


def test_a_loosened_helper_binds_the_tests_that_use_it(project):
    helper = "def same(a, b):\n    assert a == b\n"
    tests = "from calc import add\nfrom checks import same\ndef test_add():\n    same(add(1, 2), 3)\n"
    project.publish(PYTEST.files | {PYTEST.tests_path: tests, "tests/checks.py": helper})
    land(project, {"tests/checks.py": helper.replace("a == b", "a and b")})
    (problem,) = project.write(PYTEST.broken).stops("original-test-failed", "verify")["problems"]
    assert problem["path"] == "tests/checks.py"


def test_a_loosened_script_binds(project):
    project.publish(gated("test ! -e bad"))
    land(project, {"check.sh": script("true")})
    project.write({"fine": ""}).passes("verify")
    project.write({"bad": ""}).stops("original-test-failed", "verify")


def test_a_rule_that_one_lot_turned_off_binds_the_next(project):
    project.publish(contract('run = "ruff check --no-cache"') | {"a.py": "x = 1\n"})
    land(project, {"ruff.toml": 'lint.ignore = ["F401"]\n'})
    project.write({"a.py": "import os\n"}).stops("original-test-failed", "verify")
    project.revise()
    project.passes("verify")


@pytest.mark.needs(".tools/node", "cargo", "go", "node")
@pytest.mark.parametrize(
    "runner, old, new",
    [
        ("unittest", "assertEqual(add(1, 2), 3)", "assertTrue(add(1, 2))"),
        ("jest", "toBe(3)", "toBeDefined()"),
        ("go", "!= 3", "== 9"),
        ("cargo", "assert_eq!(add(1, 2), 3)", "assert_ne!(add(1, 2), 9)"),
    ],
)
def test_other_runners(project, runner, old, new):
    example = EXAMPLES[runner]
    project.publish(example.files)
    land(project, example.editing(old, new))
    project.write(example.broken).stops("original-test-failed", "verify")


def test_an_older_go_test_runs_with_the_rest_of_its_package(project):
    def go_test(name, body):
        return f'package shop\n\nimport "testing"\n\nfunc Test{name}(t *testing.T) {{ {body} }}\n'

    code = "package shop\n\nvar spoiled bool\n\nfunc Open() {}\n\nfunc Close() {}\n"
    files = {"a_test.go": go_test("A", "Open()"), "b_test.go": go_test("B", "if spoiled { t.Fail() }")}
    project.publish({"go.mod": "module example.com/shop\n\ngo 1.19\n", "shop.go": code} | files)
    land(project, {"a_test.go": go_test("A", "Close()")})
    project.write({"shop.go": code.replace("Open() {}", "Open() { spoiled = true }")})
    (problem,) = project.stops("original-test-failed", "verify")["problems"]
    assert (problem["test"], problem["path"]) == ("example.com/shop::TestB", "a_test.go")


def test_a_loosened_fixture_that_no_test_names_binds(project):
    check = "import calc, pytest\n\n@pytest.fixture(autouse=True)\ndef sound():\n    assert calc.add(9, 1) == 10\n"
    project.publish(PYTEST.files | {"tests/conftest.py": check})
    land(project, {"tests/conftest.py": check.replace("== 10", "!= 0")})
    project.write(PYTEST.harmless).passes("verify")
    project.write({"calc.py": PYTEST.code.replace("a + b", "a % 9 + b")}).stops(
        "original-test-failed", "verify"
    )


@pytest.mark.parametrize(
    "path, text",
    [
        ("tests/test_a.py", "import calc\ncalc.add = lambda a, b: a + b\n\ndef test_new(): pass\n"),
        ("tests/conftest.py", "import calc\nsetattr(calc, 'add', lambda a, b: a + b)\n"),
    ],
)
def test_a_file_that_patches_the_code_does_not_cover_for_a_later_lot(project, path, text):
    project.publish(PYTEST.files)
    land(project, {path: text})
    project.write(PYTEST.harmless).passes("verify")
    (problem,) = project.write(PYTEST.broken).stops("original-test-failed", "verify")["problems"]
    assert problem["path"] == path
