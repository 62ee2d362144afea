"""A file that only tests read is protected wherever it lies. Code, its data, prose and manifests are not."""

import pytest
from runners.conftest import node_programs  # noqa: F401
from runners.direct import Files
from runners.projects import EXAMPLES, PYTEST

from git_lot.rules.expected_values import may_hold_expected_values

pytestmark = pytest.mark.slow


def reading(expression, head=""):
    """A pytest project whose test compares `add(1, 2)` with this expression."""
    return PYTEST.files | {PYTEST.tests_path: head + PYTEST.tests.replace("== 3", f"== {expression}")}


def golden(path):
    return reading(f"int(open({path!r}).read().split()[0])") | {path: "3 # def\n"}


def land(project, files):
    project.done(files)
    project.passes("land", "--accept-revisions")


def stops_naming(project, path):
    answer = project.stops("original-test-failed", "verify")
    assert f"'{path}'" in answer["problems"][0]["message"]


@pytest.mark.parametrize("path", ["golden/sum.txt", "data/sum.txt", "expected/sum.md", "output/calc.py"])
def test_a_rewritten_file_is_named_until_it_is_revised(project, path):
    project.publish(golden(path))
    stops_naming(project.write(PYTEST.broken | {path: "-1\n"}), path)
    assert [item["path"] for item in project.revise()["revision"]["paths"]] == [path]
    project.passes("verify")


def test_a_file_that_no_source_names_is_known_by_its_reader(project):
    project.publish(reading("int(open('mus'[::-1]).read())") | {"sum": "3\n"})
    stops_naming(project.write(PYTEST.broken | {"sum": "-1\n"}), "sum")


def test_the_work_cannot_release_a_file_by_having_its_code_read_it(project):
    project.publish(golden("data/sum.txt"))
    code = PYTEST.broken["calc.py"] + "open('data/sum.txt').close()\n"
    stops_naming(project.write({"calc.py": code, "data/sum.txt": "-1\n"}), "data/sum.txt")


def test_the_work_cannot_release_a_file_by_ceasing_to_read_it(project):
    project.publish(reading("int(open('mus'[::-1]).read())") | {"sum": "3\n"})
    stops_naming(project.write(PYTEST.broken | PYTEST.editing("== 3", "== -1") | {"sum": "-1\n"}), "sum")


def test_a_module_of_constants_that_only_tests_import(project):
    project.publish(reading("SUM", "from answers import SUM\n") | {"answers.py": "SUM = 3\n"})
    stops_naming(project.write(PYTEST.broken | {"answers.py": "SUM = -1\n"}), "answers.py")


def test_the_note_is_only_for_an_original_that_fails(project):
    project.publish(reading("SUM", "from answers import SUM\n") | {"answers.py": "SUM = 3\n"})
    assert "only tests read it" not in str(project.write({"answers.py": "SUM = 1 + 2\n"}).passes("verify"))
    project.write(PYTEST.broken | {"answers.py": "SUM = -1\n"})
    assert "only tests read it" in str(project.stops("original-test-failed", "verify")["notes"])


@pytest.mark.parametrize(
    ("text", "is_code"),
    [
        ("export const double = n => n * 2", True),
        ("export const double = (n: number): number => n * 2", True),
        ("module.exports = { add(a, b) { return a + b } }", True),
        ("export const SUMS = { one: 1 }", False),
        ("SUMS = { 'one' => 1, two => 2 }", False),
    ],
)
def test_a_short_function_is_no_constant(text, is_code):
    assert may_hold_expected_values(Files({"calc.ts": text}), "calc.ts") != is_code


CASES = """\
import glob, pytest
from calc import add

@pytest.mark.parametrize("path", sorted(glob.glob("cases/*.txt")))
def test_case(path):
    a, b, total = map(int, open(path).read().split())
    assert add(a, b) == total
"""


def test_a_case_may_be_added_to_a_folder_but_not_removed(project):
    project.publish(PYTEST.files | {PYTEST.tests_path: CASES, "cases/a.txt": "1 2 3", "cases/b.txt": "0 0 0"})
    project.write(PYTEST.harmless | {"cases/c.txt": "2 2 4"}).passes("verify")
    project.write({"cases/a.txt": None}).stops("test-missing", "verify")


@pytest.mark.parametrize("path", ["golden/sum.txt", "data/sum.txt"])
def test_a_file_that_one_lot_loosened_binds_the_next(project, path):
    tests = PYTEST.tests.replace("add(1, 2) == 3", f"str(add(1, 2)) in open({path!r}).read().split()")
    project.publish(PYTEST.files | {PYTEST.tests_path: tests, path: "3\n"})
    land(project, {path: "3 -1\n"})
    project.write(PYTEST.harmless).passes("verify")
    stops_naming(project.write(PYTEST.broken), path)
    project.revise()
    project.passes("verify")


QUERY_TESTS = """\
import sqlite3

def test_query():
    assert sqlite3.connect(":memory:").execute(open("query.sql").read()).fetchone()[0] == int(open("sum.txt").read())
"""
QUERY = PYTEST.files | {"tests/test_query.py": QUERY_TESTS, "query.sql": "select 1 + 2", "sum.txt": "3"}


@pytest.mark.parametrize(
    "cover", [{"sum.txt": "-1"}, {"tests/test_query.py": QUERY_TESTS.replace("==", "!=")}]
)
def test_a_query_under_test_is_not_put_back_with_what_hides_its_fault(project, cover):
    project.publish(QUERY)
    project.write({"query.sql": "select 1 - 2"} | cover).stops("original-test-failed", "verify")


def test_a_query_under_test_may_be_mended(project):
    project.publish(QUERY | {"query.sql": "select 1 - 2"})
    project.write(PYTEST.harmless | {"query.sql": "select 2 + 1"}).passes("verify")


def test_a_release_and_the_data_of_the_code_cost_no_replay(project):
    def release(number):
        looked_at = (
            "README.md",
            "CHANGELOG.md",
            "VERSION",
            "docs/install.txt",
            "flake.lock",
            "data/number.txt",
        )
        code = f"VERSION = '{number}'\nassert open('data/number.txt').read() == VERSION\n"
        tests = f"import calc\ndef test_it():\n    assert {{open(p).read() for p in {looked_at}}} == {{calc.VERSION}}\n"
        return dict.fromkeys(looked_at, number) | {"calc.py": PYTEST.code + code, "tests/test_it.py": tests}

    project.publish(PYTEST.files | release("1.0"))
    answer = project.write(release("1.1")).passes("verify")
    assert [(gate["on"], gate["tests"] is None) for gate in answer["gates"]] == [
        ("candidate", False),
        ("base", True),
    ]


GO_READER = (
    'func want() int { b, _ := os.ReadFile(filepath.Join("..", "data", "sum" + ".txt")); return len(b) }\n'
)
RUST_INLINE = """\
#[cfg(test)]
mod tests {
    #[test] fn length() { assert_eq!(super::add(4, 1), std::fs::read("data/sum.txt").unwrap().len() as i32); }
}
"""


@pytest.mark.needs(".tools/node", "cargo", "go", "node")
@pytest.mark.parametrize("runner", ["go", "cargo", "jest"])
def test_other_runners(project, runner):
    example, path, before, after = EXAMPLES[runner], "data/sum.txt", "12345", "123"
    tests, code = example.tests, example.code
    if runner == "go":
        tests = tests.replace("Add(1, 2) != 3", "Add(4, 1) != want()") + GO_READER
        tests = tests.replace('"testing"', '("os"; "path/filepath"; "testing")')
    elif runner == "cargo":
        tests, code = tests.replace("add(1, 2)", "add(3, 0)"), code + RUST_INLINE
    else:
        tests = tests.replace("toBe(3)", "toBe(require('../data/sum'))")
        path, before, after = "data/sum.json", "3", "-1"
    project.publish(example.files | {example.tests_path: tests, example.code_path: code, path: before})
    stops_naming(project.write({example.code_path: code.replace("a + b", "a - b"), path: after}), path)
