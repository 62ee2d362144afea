"""A runner behind a command that can't be read is noticed as it starts, and its tests are protected."""

import json

import pytest
from runners.php import test_phpunit
from runners.projects import EXAMPLES, PYTEST, contract, package
from runners.ruby import test_rspec
from support import gated, script

pytestmark = [pytest.mark.slow, pytest.mark.needs(".tools/node", "cargo", "go", "node", "npm")]

LOOSENED = PYTEST.broken | PYTEST.editing("add(1, 2) == 3", "add(1, 2)")
# The program's name is in no text that the gate reaches.
COMPUTED = contract('run = "./check.sh"') | {"check.sh": script('eval "$(cat command.txt)"')}
SPAWNS = """\
const { status } = require('child_process').spawnSync(process.execPath, ['--' + 'test'], { stdio: 'inherit' });
process.exit(status);
"""
NODE_TEST = "require('node:test')('a', () => {});\n"
MAKEFILE = "PYTEST = $(if $(COV),coverage run,python3) -m pytest\ntest:\n\t$(PYTEST)\n"


def computed(command):
    return COMPUTED | {"command.txt": command}


def launched(command):
    return COMPUTED | {"check.sh": script(f'retry() {{ "$@" || "$@"; }}\nretry {command}')}


def work_line(answer):
    return next(gate for gate in answer["gates"] if gate["on"] in ("candidate", "landing"))


@pytest.mark.parametrize(
    ("runner", "command"),
    [
        ("pytest", "python -m pytest"),
        ("pytest", "python -c 'import pytest; exit(pytest.main([]))'"),
        ("unittest", "python -m unittest"),
        ("jest", "NODE_OPTIONS=--no-warnings jest"),
        ("vitest", "npm test -- run"),
        ("mocha", "npm run reset"),
        ("node", "node --test"),
        ("node", "node spawns.js"),
        ("go", "go test ./..."),
        ("cargo", "cargo test"),
    ],
)
def test_a_loosened_test_is_replayed(project, runner, command):
    example = EXAMPLES[runner]
    others = package("", scripts={"reset": "NODE_OPTIONS= mocha"}) if runner == "mocha" else {}
    project.publish(example.files | others | computed(command) | {"spawns.js": SPAWNS})
    tests = example.tests.replace("3", "-1")
    project.write(example.broken | {example.tests_path: tests}).stops("original-test-failed", "verify")
    answer = project.write(example.files | others | example.harmless).passes("verify")
    assert work_line(answer)["tests"]["passed"] >= 2
    assert answer.ran == [("test", "candidate")]


@pytest.mark.parametrize(
    ("command", "files", "work"),
    [
        (
            "rspec",
            test_rspec.PROJECT,
            test_rspec.BROKEN | test_rspec.spec(test_rspec.ADDS.replace("3", "-1")),
        ),
        (
            "phpunit",
            test_phpunit.PROJECT,
            test_phpunit.BROKEN | test_phpunit.case(test_phpunit.ADDS.replace("3", "-1")),
        ),
    ],
    ids=["rspec", "phpunit"],
)
def test_a_shim_sees_other_runners(project, command, files, work):
    project.publish(files | computed(command))
    project.write(work).stops("original-test-failed", "verify")


def test_a_second_runner_is_noticed_beside_one_that_is_read(project, sandbox):
    node = EXAMPLES["node"]
    check = {"check.sh": script('set -e\nnode --test test/*.js\neval "$(cat command.txt)"')}
    project.publish(PYTEST.files | node.files | computed("python -m pytest") | check)
    project.write(LOOSENED).stops("original-test-failed", "verify")


HIDINGS = {
    "recipe": (contract('run = "make test"') | {"Makefile": MAKEFILE}, {"Makefile": "test:\n\ttrue\n"}),
    "launched": (
        launched("./bin/t") | {"bin/t": script("exec python -m pytest")},
        {"bin/t": script("true")},
    ),
    "globbed": (
        COMPUTED
        | {
            "check.sh": script("for s in steps/*; do $s || exit; done"),
            "steps/a": script("python -m pytest"),
        },
        {"steps/a": script("true")},
    ),
    "spelled": (
        launched("python run.py")
        | {"run.py": "import subprocess\nexit(subprocess.call('python -m py' + 'test', shell=True))\n"},
        {"run.py": ""},
    ),
    "data": (computed("python -m pytest"), {"command.txt": "true"}),
}


@pytest.mark.parametrize("hiding", HIDINGS)
def test_work_that_hides_the_runner_is_stopped_in_a_fresh_clone(project, hiding):
    files, edit = HIDINGS[hiding]
    project.publish(PYTEST.files | files)
    project.write(PYTEST.broken | edit).stops("tests-incomplete", "verify")


def test_a_script_on_the_way_is_protected_until_it_is_revised(project):
    files, _ = HIDINGS["launched"]
    project.publish(PYTEST.files | files)
    project.write(PYTEST.broken | {"bin/t": script("exec python -m pytest --assert=plain -k zero")})
    project.stops("original-test-failed", "verify")
    assert project.write({"bin/t": script("true")}).revise()["verdict"] == "pass"
    assert work_line(project.passes("verify"))["exit_status_only"]


def test_revise_done_and_land_agree_with_verify(project):
    project.publish(PYTEST.files | HIDINGS["recipe"][0])
    assert project.write(LOOSENED).revise()["verdict"] == "pass"
    project.passes("done", "-m", "Work")
    project.passes("land", "--accept-revisions")
    project.clone("fresh").passes("audit", "--rerun", "HEAD~..HEAD")


def test_a_red_stage_and_a_waiver_know_the_runner(project):
    project.publish(PYTEST.files | computed("python -m pytest"))
    project.write(PYTEST.adding(PYTEST.refuted)).passes("verify", "--expect", "red")
    project.publish({})
    other = project.clone("other").write(PYTEST.harmless)
    status = other.lot("status")
    other.passes("waive", "-m", "Known", "--previous", status["binding"], "--tree", status["tree"])
    assert other.passes("verify")["waived"] == ["tests/test_calc.py::test_more"]


def test_a_runner_that_a_test_or_a_build_starts_is_not_the_gates(project):
    inner = "def test_inner():\n    import os\n    assert not os.system('node --test js/*.js')\n"
    gate = contract('run = "./check.sh"', 'build = "python -m unittest discover -s other"')
    others = {"other/test_other.py": EXAMPLES["unittest"].tests} | {"js/a.test.js": NODE_TEST}
    project.publish(PYTEST.files | PYTEST.adding(inner) | others | computed("python -m pytest tests") | gate)
    answer = project.write({"js/a.test.js": NODE_TEST * 2}).passes("verify")
    assert (work_line(answer)["tests"]["passed"], answer["tests_changed"]) == (3, [])


def test_work_may_add_a_runner_to_a_script(project):
    project.publish(PYTEST.files | gated())
    project.write({"check.sh": script("python -m pytest")}).passes("verify")


def test_a_missed_threshold_excuses_no_replay_that_left_a_check_out(project):
    jest, threshold = EXAMPLES["jest"], {"coverageThreshold": {"global": {"functions": 100}}}
    # Only with the original tests does the second command fail.
    check = {"check.sh": script("! grep -q sub calc.js || grep -q sub test/calc.test.js")}
    command = "jest --coverage --coverageReporters=text && ./check.sh"
    project.publish(jest.files | check | package(command, jest=threshold))
    project.write({"calc.js": jest.code + "exports.sub = (a, b) => a - b;\n"})
    project.write(jest.adding("it('sub', () => { require('../calc.js').sub(1, 1); });\n"))
    project.stops("original-test-failed", "verify")


def test_only_none_opts_out(project):
    project.publish(
        PYTEST.files | computed("python -m pytest") | contract('run = "./check.sh"', 'runner = "none"')
    )
    assert work_line(project.write(LOOSENED).passes("verify"))["exit_status_only"]


def test_a_plain_script_runs_once_and_says_how_it_is_judged(project):
    project.publish(PYTEST.files | gated("python -c 'import calc'"))
    assert project.write(PYTEST.harmless).passes("verify").ran == [("check", "candidate")]
    assert "exit status only" in project.run("git", "lot", "verify").stdout


def test_a_folder_that_is_named_after_a_runner_costs_no_run_of_the_base(project):
    project.publish(gated('test "$(echo /tmp/pytest-of-me/jest/file)"'))
    assert project.write({"a.txt": "two"}).passes("verify").ran == [("check", "candidate")]


def test_nodes_permission_model_still_works(project):
    flag = (
        "--permission"
        if "--permission" in project.run("node", "--help").stdout
        else "--experimental-permission"
    )
    child = f"require('child_process').execFileSync(process.execPath, {json.dumps([flag, '-e', '1'])});"
    project.publish(gated(f"node {flag} -e 1 && node child.js") | {"child.js": child})
    project.write({"a.txt": "two\n"}).passes("verify")


def test_the_config_of_a_launched_linter_is_protected(project):
    files = {"ruff.toml": 'lint.select = ["F"]\n', "a.py": ""}
    project.publish(files | launched("ruff check --no-cache"))
    project.write({"ruff.toml": "lint.select = []\n", "a.py": "import os\n"})
    project.stops("original-test-failed", "verify")
