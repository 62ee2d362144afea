"""Jest and Vitest run changed test files last, and replay no others. Each test notes that it ran."""

from pathlib import Path

import pytest
from runners.projects import package

pytestmark = [
    pytest.mark.slow,
    pytest.mark.parametrize("command", ["jest -i", "vitest run --globals --maxWorkers 1"]),
]

CALC = "exports.add = (a, b) => a + b;\n"
BROKEN = CALC.replace("a + b", "a * b")


def spec(name, body, head=""):
    note = f"require('fs').appendFileSync({str(Path.home() / 'ran')!r}, '{name} ')"
    return f"{head}\nit('{name}', () => {{ {note}; const {{ add }} = require('../calc.js'); {body}; }});\n"


def ran():
    file = Path.home() / "ran"
    names = file.read_text().split()
    file.unlink()
    return names


@pytest.fixture
def suite(project, command):
    # Both runners begin with the largest file, if they know no times.
    tests = {
        "test/zero.test.js": spec("zero", "expect(add(0, 0)).toBe(0)", "//" * 500),
        "test/sum.test.js": spec("sum", "expect(add(1, 2)).toBe(3)"),
    }
    project.publish(package(command) | tests | {"calc.js": CALC, ".gitignore": "node_modules/\n"})
    return project


def test_only_the_changed_file_is_replayed(suite):
    edited = spec("zero", "expect(add(0, 0)).not.toBe(1)", "//" * 500)
    suite.write({"calc.js": CALC + "// edited\n", "test/zero.test.js": edited}).passes("verify")
    assert sorted(ran()) == ["sum", "zero", "zero"]
    suite.passes("verify", "--no-cache")
    assert ran().count("sum") == 3


def test_a_new_file_goes_last_and_needs_no_replay(suite):
    new = {"test/new.test.js": spec("new", "", "//" * 900)}
    suite.write({"calc.js": CALC + "// edited\n"} | new).passes("verify")
    assert ran()[2:] == ["new"]


def test_a_new_file_cannot_mend_the_code_for_the_others(suite):
    mending = spec("new", f"require('fs').writeFileSync('calc.js', {CALC!r})", "//" * 900)
    suite.write({"calc.js": BROKEN, "test/new.test.js": mending})
    assert "test-failed" in suite.lot("verify").codes


def test_a_loosened_file_is_still_caught(suite):
    loosened = {"test/sum.test.js": spec("sum", "expect(add(1, 2)).toBeTruthy()")}
    failed = suite.write({"calc.js": BROKEN} | loosened).stops("original-test-failed", "verify")
    assert [problem["test"] for problem in failed["problems"]] == ["test/sum.test.js::sum"]


def test_a_file_that_loads_the_changed_one_is_replayed(suite, command):
    lender = "globalThis.expected = 3;\nit('lends', () => {});\n"
    user = spec("sum", "expect(add(1, 2)).toBe(globalThis.expected)", "require('./lender.test.js');")
    if "vitest" in command:
        user = user.replace("require('./lender.test.js')", "import './lender.test.js'")
    suite.publish({"test/lender.test.js": lender, "test/sum.test.js": user})
    suite.write({"calc.js": BROKEN, "test/lender.test.js": lender.replace("3", "2")})
    suite.stops("original-test-failed", "verify")


def test_a_rewritten_snapshot_is_put_back_for_its_file_alone(suite):
    def snapshot(value):
        head = "// Jest Snapshot v1, https://jestjs.io/docs/snapshot-testing\n"
        return {"test/__snapshots__/sum.test.js.snap": f"{head}\nexports[`sum 1`] = `{value}`;\n"}

    suite.publish({"test/sum.test.js": spec("sum", "expect(add(1, 2)).toMatchSnapshot()")} | snapshot(3))
    suite.write({"calc.js": BROKEN} | snapshot(2)).stops("original-test-failed", "verify")
    assert ran().count("zero") == 1
