"""A runner says what it loaded also when the contract has the results read from a report, or not at all."""

import pytest
from runners.direct import observed_run
from runners.projects import PYTEST, contract, package

ODD = {"pytest.ini": "[pytest]\npython_files = check_*.py\n", "calc.py": PYTEST.files["calc.py"]}
ODD["check_calc.py"] = PYTEST.tests


@pytest.mark.slow
@pytest.mark.parametrize("reading", [['runner = "none"'], ['runner = "junit"', 'report = "r.xml"']])
def test_a_test_with_an_odd_name_is_protected(project, reading):
    project.publish(ODD | contract('run = "python3 -m pytest --junitxml=r.xml"', *reading))
    project.write(PYTEST.harmless).passes("verify")
    project.write(PYTEST.broken | {"check_calc.py": PYTEST.tests.replace("== 3", "!= 9")})
    project.stops("original-test-failed", "verify")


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
