"""A coverage threshold in Jest's or Vitest's config stays binding, and an expected failure is no pass."""

import json

import pytest
from runners.direct import guard_of, outcomes, run, suite_of
from runners.projects import package

pytestmark = pytest.mark.needs(".tools/node", "node", "npm")


def vitest_config(lines, more=""):
    return (
        f"export default {{ test: {{ coverage: {{ thresholds: {{ lines: {lines} }} }}, {more} }} }}".encode()
    )


@pytest.mark.parametrize(
    ("edited", "is_put_back"),
    [
        (vitest_config(50), True),
        (b"export default {}", True),
        (vitest_config(95.5), False),
        (vitest_config(90, "globals: true"), False),
    ],
)
def test_only_a_lowered_threshold_brings_the_old_config_back(edited, is_put_back):
    (part,) = guard_of({}, "vitest").of_kind(remembered=True).parts("vitest.config.ts")
    assert part.restore(vitest_config(90), edited) == (vitest_config(90) if is_put_back else edited)


def test_a_threshold_that_one_lot_lowered_binds_the_next(project):
    def manifest(functions):
        jest = {"coverageThreshold": {"global": {"functions": functions}}}
        return {"package.json": json.dumps({"scripts": {"test": "jest --coverage"}, "jest": jest})}

    code = "exports.one = () => 1;\n"
    tests = {"a.test.js": "test('one', () => expect(require('./a').one()).toBe(1));\n"}
    project.publish(manifest(100) | tests | {"a.js": code, ".gitignore": "coverage/\n"})
    project.done(manifest(10), "Lower it")
    project.passes("land")
    project.write({"a.js": code + "exports.two = () => 2;\n"}).stops("original-test-failed", "verify")


def test_vitest_tells_an_expected_failure_from_a_pass(tmp_path):
    files = package("") | {"a.test.js": "test.fails('a', () => expect(1).toBe(2)); test('b', () => {});"}
    assert outcomes(run(tmp_path, files, "vitest run --globals")) == {"a": "todo", "b": "passed"}


@pytest.mark.parametrize(
    ("command", "files", "follows"),
    [
        ("make all", {"Makefile": "all: test\n\tmypy\ntest:\n\tpytest --cov\n"}, True),
        ("make test", {"Makefile": "test: lint\n\tpytest --cov\nlint:\n\tmypy\n"}, False),
        ("just all", {"justfile": "all: test\n  mypy\ntest:\n  pytest --cov\n"}, True),
        ("just", {"justfile": "test: && lint\n  pytest --cov\nlint:\n  mypy\n"}, True),
        ("just", {"justfile": "test: lint\n  pytest --cov\nlint:\n  mypy\n"}, False),
        ("sh all.sh", {"all.sh": "pytest --cov && python check.py", "check.py": "assert True"}, True),
    ],
)
def test_a_check_that_a_missed_threshold_would_keep_from_running_is_seen(command, files, follows):
    assert suite_of(files, command).has_later_checks == follows
