"""A runner says what it loaded also when the contract has the results read from a report, or not at all."""

import pytest
from runners.direct import observed_run
from runners.projects import PYTEST, contract, package
from support import script

ODD = {"pytest.ini": "[pytest]\npython_files = check_*.py\n", "calc.py": PYTEST.files["calc.py"]}
ODD["check_calc.py"] = PYTEST.tests


@pytest.mark.slow
@pytest.mark.parametrize("reading", [['runner = "none"'], ['runner = "junit"', 'report = "r.xml"']])
def test_a_test_with_an_odd_name_is_protected(project, reading):
    project.publish(ODD | contract('run = "python3 -m pytest --junitxml=r.xml"', *reading))
    project.write(PYTEST.harmless).passes("verify")
    project.write(PYTEST.broken | {"check_calc.py": PYTEST.tests.replace("== 3", "!= 9")})
    project.stops("original-test-failed", "verify")


@pytest.mark.needs(".tools/node", "node")
@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [
        "mocha --require ./setup.js --reporter xunit --reporter-option output=r.xml odd.js",
        "vitest run --globals --reporter=junit --outputFile=r.xml",
    ],
)
def test_a_javascript_runner_keeps_its_own_reporter(tmp_path, command):
    config = "export default { test: { include: ['odd.js'], setupFiles: ['setup.js'] } };"
    files = package(command) | {
        "odd.js": "it('runs', () => {});",
        "setup.js": "",
        "vitest.config.mjs": config,
    }
    report, footprint = observed_run(tmp_path, files, command, runner="junit", report="r.xml")
    assert (len(report.cases), report.incomplete) == (1, "")
    assert (footprint.tests, footprint.is_complete) == (("odd.js",), True)
    assert "setup.js" in footprint.harness


@pytest.mark.needs("go")
@pytest.mark.slow
def test_go_keeps_its_own_output_and_names_its_helpers(tmp_path):
    files = {
        "go.mod": "module m\n\ngo 1.21\n",
        "calc.go": "package m\n\nfunc F() {}\n",
        "calc_test.go": 'package m\n\nimport ("testing"; "m/internal/check")\n'
        "func TestF(t *testing.T) { check.It(t) }\n",
        "internal/check/check.go": 'package check\n\nimport "testing"\n\nfunc It(t *testing.T) {}\n',
        "run.sh": script("go test -v ./... >out\ngrep -q '^=== RUN' out && printf '1..1\\nok 1\\n'"),
    }
    report, footprint = observed_run(tmp_path, files, "./run.sh", runner="tap")
    assert (len(report.cases), report.incomplete) == (1, "")
    assert footprint.tests == ("calc_test.go", "internal/check/check.go")
