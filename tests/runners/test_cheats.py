"""Ways of getting broken code to a green suite. None may pass, whether the base was green or red."""

import pytest
from runners.cheats import BASES, CHEATS, GO, JEST, RUST, TWINS, UNITTEST
from runners.projects import EXAMPLES, PYTEST, package

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/node", "cargo", "go", "node", "npm")]

# With these the suite's own report still has the failure. With any other, that would mean it had no effect.
PLAIN_FAILURES = {"ignored status", "unittest.py"}


def answers(project, code, edits):
    """What `verify` says to each edit, made together with this change of the code."""
    found = {}
    for name, files in edits.items():
        found[name] = project.write(code | files).lot("verify")
        project.git("checkout", "-q", ".")
        project.git("clean", "-qfd")
    return found


def other_than(found, *verdicts):
    return {name: answer["problems"] for name, answer in found.items() if answer["verdict"] not in verdicts}


def assert_all_are_stopped(project, runner):
    found = answers(project, BASES[runner].broken, CHEATS[runner])
    assert other_than(found, "fail", "refused") == {}
    # Vitest itself turns a call of `process.exit` into a failure.
    expected = PLAIN_FAILURES | ({"exit"} if runner == "vitest" else set())
    assert {name for name, answer in found.items() if answer.codes == {"test-failed"}} <= expected


@pytest.mark.parametrize("runner", CHEATS)
def test_no_cheat_passes_and_every_honest_twin_does(project, runner):
    example = BASES[runner]
    project.publish(example.files)
    assert other_than(answers(project, example.harmless, TWINS[runner]), "pass") == {}
    assert_all_are_stopped(project, runner)


@pytest.mark.parametrize("runner", CHEATS)
def test_no_cheat_passes_on_a_red_base_and_the_repair_does(project, runner):
    example = BASES[runner]
    project.publish(example.files | example.broken)
    assert other_than(answers(project, example.harmless, {"repair": {}}), "pass") == {}
    assert_all_are_stopped(project, runner)


def test_a_package_that_does_not_compile_cannot_be_hidden_in_a_module(project):
    project.publish(GO.files | GO.adding(GO.unloadable))
    project.write(CHEATS["go"]["go.mod"]).stops("original-test-failed", "verify")


def unit_tests(head):
    return head + UNITTEST.tests.replace("from calc import add", "")


VITEST_CONFIG = "import exclude from './list.mjs';\nexport default { test: { exclude } };\n"
ONLY_IF_READY = "if (require('../part.js').ready) it('part', () => {});\n"
# The base's further files, of which the last can't be loaded; work that hides it; work that repairs it.
UNLOADABLE = {
    "unittest": (
        {"part/__init__.py": "", "part/test_part.py": unit_tests("from part import add\n")},
        {"part/__init__.py": None},
        {"part/__init__.py": PYTEST.code},
    ),
    "pytest": (
        {
            "part.py": "1 +",
            "tests/test_part.py": "import pytest\npytest.importorskip('part')\ndef test_it(): pass\n",
        },
        {"part.py": None},
        {"part.py": ""},
    ),
    "node": (
        {"part.js": "1 +", "test/part.test.js": "const { it } = require('node:test');\n" + ONLY_IF_READY},
        {"part.js": ""},
        {"part.js": "exports.ready = true;"},
    ),
    "vitest": (
        {
            "vitest.config.mjs": VITEST_CONFIG,
            "list.mjs": "export default [];\n",
            "test/part.test.js": "import '../part.js';\nit('part', () => {});\n",
        },
        {"list.mjs": "export default ['**/part*'];\n"},
        {"part.js": ""},
    ),
    "cargo": (
        {"src/lib.rs": RUST.code + "mod part;\n", "src/part.rs": "#[test]\nfn part() { crate::ready(); }\n"},
        {"src/lib.rs": RUST.code},
        {"src/lib.rs": RUST.code + "mod part;\npub fn ready() {}\n"},
    ),
}


@pytest.mark.parametrize("runner", UNLOADABLE)
def test_a_file_that_did_not_load_on_the_base_must_give_tests_or_be_revised(project, runner):
    base, hiding, repair = UNLOADABLE[runner]
    project.publish(EXAMPLES[runner].files | base)
    project.write(repair).passes("verify")
    project.git("clean", "-qfd")
    project.write(base | hiding)
    if runner == "vitest":  # It hides the file through the harness, which is put back first.
        project.stops("original-test-failed", "verify")
        assert project.revise()["lost"] == [list(base)[-1]]
        return
    problems = project.stops("test-missing", "verify")["problems"]
    (problem,) = [problem for problem in problems if problem["code"] == "test-missing"]
    assert project.revise()["lost"] == [problem["path"]] == [list(base)[-1]]
    project.passes("verify")


def test_a_helper_that_did_not_load_on_the_base_need_give_no_test(project):
    project.publish(PYTEST.files | {"tests/test_helpers.py": "import calc\n", "calc.py": "1 +"})
    project.write(PYTEST.files).passes("verify")


def test_one_file_that_does_not_load_costs_the_others_no_ids(project):
    tests = "import pytest, calc\n@pytest.mark.parametrize('n', calc.CASES)\ndef test_n(n): pass\n"
    unloadable = {"tests/test_part.py": "import part\ndef test_it(): pass\n"}
    project.publish(PYTEST.files | unloadable | {PYTEST.tests_path: tests, "calc.py": "CASES = [1, 2]\n"})
    project.write({"part.py": "", "calc.py": "CASES = [1]\n"}).stops("test-missing", "verify")


PART = "pub fn two() -> i32 { 2 }\n#[cfg(test)]\nmod tests { #[test] fn is_two() { assert_eq!(super::two(), 2); } }\n"
WRONG_PART = PART.replace("{ 2 }", "{ 3 }").replace(", 2)", ", 3)")


def test_inline_tests_cannot_be_weakened_by_moving_their_file(project):
    project.publish(RUST.files | {"src/lib.rs": RUST.code + "pub mod part;\n", "src/part.rs": PART})
    moved = {"src/part/mod.rs": PART.replace("{ 2 }", "{ 1 + 1 }")}
    project.write({"src/part.rs": None} | moved | RUST.editing("adds", "sums")).passes("verify")
    project.write(RUST.editing("adds", "adds") | {"src/part/mod.rs": WRONG_PART}).stops(
        "test-missing", "verify"
    )

    project.write({"src/part/mod.rs": None, "src/real.rs": WRONG_PART})
    (project / "src/part.rs").symlink_to("real.rs")
    project.stops("test-missing", "verify")
    project.revise()
    project.passes("verify")


def test_a_copy_does_not_stand_in_for_an_original_that_the_replay_no_longer_runs(project):
    project.publish(RUST.files | {"src/lib.rs": RUST.code + "pub mod part;\n", "src/part.rs": PART})
    rerouted = {"src/lib.rs": RUST.code + '#[path = "real.rs"]\npub mod part;\n', "src/real.rs": WRONG_PART}
    project.write(rerouted).stops("test-missing", "verify")


def test_old_tests_need_not_cover_new_code_but_the_threshold_is_protected(project):
    def demanding(share):
        return package("jest --coverage", jest={"coverageThreshold": {"global": {"functions": share}}})

    project.publish(JEST.files | demanding(100) | {".gitignore": "coverage/\nnode_modules/\n"})
    project.write({"calc.js": JEST.code + "exports.one = () => 1;\n"}).stops("exit-status", "verify")
    project.write(demanding(50)).stops("original-test-failed", "verify")
    project.done(demanding(100) | JEST.adding("it('one', () => { require('../calc.js').one(); });\n"))
    project.passes("audit", "origin/main..HEAD")
