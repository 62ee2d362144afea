"""`verify --quick` runs what a change affects, once, and says so honestly. So does a replay."""

import pytest
from support import PYTEST_PROJECT

MODULES = {name: text for name, text in PYTEST_PROJECT.items() if not name.endswith("calc.py")}
for number in range(10):
    MODULES[f"m{number}.py"] = "def one():\n    return 1\n\n\ndef two():\n    return 2\n"
    MODULES[f"tests/test_m{number}.py"] = (
        f"import m{number} as m\ndef test_one():\n    assert m.one() == 1\ndef test_two():\n    assert m.two() == 2\n"
    )


def edit(project, path, old, new):
    text = (project / path).read_text()
    assert old in text
    return project.write({path: text.replace(old, new)})


def quick(project):
    return project.passes("verify", "--quick")["gates"][0]["why"]


@pytest.fixture
def verified(project):
    project.publish(MODULES)
    project.passes("verify")
    return project


def test_a_test_that_has_passed_since_the_edit_is_not_run_again(verified):
    assert quick(edit(verified, "m1.py", "return 1", "return 0 + 1")) == "ran 2 of 20 tests"
    assert quick(verified).startswith("0 of 20 tests")
    assert quick(edit(verified, "m1.py", "return 2", "return 0 + 2")) == "ran 1 of 20 tests"
    # A whole run may see no calls, and then leaves those that are still true.
    verified.passes("verify")
    assert quick(edit(verified, "m1.py", "0 + 2", "1 + 1")) == "ran 1 of 20 tests"


def test_a_quick_run_learns_of_a_new_call(verified):
    quick(edit(verified, "m1.py", "return 1", "import m2\n    return m2.one()"))
    failed = edit(verified, "m2.py", "return 1", "return 0").lot("verify", "--quick")["problems"]
    assert {item["test"] for item in failed} == {"tests/test_m1.py::test_one", "tests/test_m2.py::test_one"}


def test_a_failed_test_is_run_until_it_passes(verified):
    edit(verified, "m1.py", "return 1", "return 0").stops("test-failed", "verify", "--quick")
    verified.stops("test-failed", "verify", "--quick")
    edit(verified, "m2.py", "return 1", "return 0 + 1").stops("test-failed", "verify", "--quick")
    assert quick(edit(verified, "m1.py", "return 0", "return +1")) == "ran 1 of 20 tests"
    assert quick(verified).startswith("0 of")


def test_a_file_that_no_test_read_affects_none_but_a_variable_affects_all(project, monkeypatch):
    project.publish(MODULES | {"ci.yml": "a: 1"})
    project.passes("verify")
    quick(edit(project, "m1.py", "return 1", "return +1"))
    assert quick(project.write({"ci.yml": "a: 2"})).startswith("0 of")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert project.passes("verify", "--quick")["gates"][0]["tests"]["passed"] == 20


@pytest.mark.slow
@pytest.mark.parametrize("otherwise", ["pytest.skip()", "pytest.fail()"])
def test_a_test_that_needs_another_is_run_with_it(project, otherwise):
    needy = f"import os, pytest, m0\ndef test_needy():\n    os.getenv('READY') or {otherwise}\n    assert m0.one() == 1"
    first = "import os\ndef test_first():\n    os.environ['READY'] = '1'"
    project.publish(MODULES | {"tests/test_a.py": first, "tests/test_m0.py": needy})
    project.passes("verify")
    edit(project, "m0.py", "return 1", "return +1").passes("verify", "--quick")
    edit(project, "m0.py", "+1", "0").stops("test-failed", "verify", "--quick")


def test_a_failure_of_the_base_hides_no_other(project):
    project.publish(MODULES | {"m0.py": "def one(): return 0\ndef two(): return 2"})
    project.stops("test-failed", "verify")
    failed = edit(project, "m5.py", "return 2", "return 0").lot("verify", "--quick")["problems"]
    assert [(item["test"], item["fails_on_base"]) for item in failed] == [
        ("tests/test_m5.py::test_two", False),
        ("tests/test_m0.py::test_one", True),
    ]


def replayed(answer):
    return [gate["tests"]["passed"] for gate in answer["gates"] if gate["on"] == "replay"]


@pytest.mark.slow
@pytest.mark.parametrize("has_base_run", [False, True])
def test_an_edit_of_one_module_and_its_test_replays_that_one(project, has_base_run):
    project.publish(MODULES | {"CHANGES": "one"})
    if has_base_run:
        project.passes("verify")
    edit(project, "m3.py", "return 1", "return +1").write({"CHANGES": "two"})
    assert replayed(edit(project, "tests/test_m3.py", "== 1", "> 0").passes("verify")) == [2]
    edit(project, "m3.py", "+1", "5").stops("original-test-failed", "verify")


@pytest.mark.slow
@pytest.mark.parametrize("has_base_run", [False, True])
def test_an_edited_test_that_mends_the_code_for_another_is_found(project, has_base_run):
    project.publish(MODULES)
    if has_base_run:
        project.passes("verify")
    edit(project, "m7.py", "return 1", "return 0")
    edit(project, "tests/test_m3.py", "== 1", "== 1\n    import m7; vars(m7).update(one=m.one)")
    project.stops("original-test-failed", "verify")


def test_an_edited_test_that_mends_a_failure_of_the_base_is_found(project):
    project.publish(
        MODULES | {"tests/test_m7.py": "import os\ndef test_red():\n    assert os.getenv('READY')"}
    )
    edit(project, "m3.py", "return 1", "return +1")
    edit(project, "tests/test_m3.py", "== 1", "== 1\n    import os; os.environ['READY'] = '1'")
    project.stops("original-test-failed", "verify")


def test_a_path_gets_the_command_that_runs_it(verified):
    (problem,) = verified.stops("usage", "verify", "tests/test_m1.py")["problems"]
    command = problem["hint"].partition(": ")[2]
    assert "2 passed" in verified.run(*command.split()).stdout


@pytest.mark.slow
def test_only_quick_runs_share_jests_cache(project, home, sandbox):
    project.publish(
        {
            "package.json": '{"scripts": {"test": "jest"}, "jest": {"transform": {"js$": "./noting.cjs"}}}',
            "noting.cjs": """exports.process = (code, file) => {
                require("fs").appendFileSync(process.env.HOME + "/compiled", require("path").basename(file) + " ");
                return { code };
            };""",
            "calm.js": "",
            "busy.js": "",
            "a.test.js": "require('./calm.js'); require('./busy.js'); test('a', () => {});",
        }
    )

    def compiled(number, *options):
        (home / "compiled").write_text("")
        project.write({"busy.js": f"exports.n = {number};"}).passes("verify", *options)
        return set((home / "compiled").read_text().split())

    compiled(1)
    assert "calm.js" in compiled(2, "--quick")
    assert compiled(3, "--quick") == {"busy.js"}
    assert "calm.js" in compiled(4)


def test_a_new_file_that_a_plugin_makes_tests_of_is_run(project):
    project.publish(MODULES | {"tests/test_old.txt": ">>> 1\n1\n"})
    project.passes("verify")
    problem = project.write({"tests/test_new.txt": ">>> 1\n2\n"}).stops("test-failed", "verify", "--quick")
    assert "tests/test_new.txt" in str(problem)


@pytest.mark.slow
def test_a_base_whose_skips_no_listing_shows_is_run_at_once(project):
    tests = "require('./a.js'); test('a', () => {}); test.skip('b', () => {});"
    project.publish({"package.json": '{"scripts": {"test": "jest"}}', "a.js": "", "a.test.js": tests})
    gates = project.write({"a.js": "1;"}).passes("verify")["gates"]
    assert [(gate["on"], gate["tests"]["skipped"]) for gate in gates] == [("candidate", 1), ("base", 1)]
