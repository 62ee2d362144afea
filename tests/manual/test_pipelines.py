"""Real outputs and contracts against the published schemas, and output that nobody reads."""

import json
import os
import re
import subprocess
import tomllib

import pytest
from jsonschema import Draft202012Validator
from support import BROKEN_CALC, CALC, CALC_TESTS, PYTEST_PROJECT, Project, gated

from git_lot.cli.words import COMMANDS
from git_lot.rules.contract_reading import parse_contract
from git_lot.rules.problems import LotError
from git_lot.runners.ecosystems import runner_names
from manual.generated import ROOT
from manual.sources import CONTRACT_TEXT

OUTPUT = json.loads((ROOT / "schemas/output.schema.json").read_text())
CONTRACT = json.loads((ROOT / "schemas/contract.schema.json").read_text())
PLAN = """
lots.parser = { title = "Parse", flow = "short", approval = true }
lots.spare = { needs = ["parser"] }
flows.short.write = { expect = "green", pass = "review" }
flows.short.review = { expect = "opinion", pass = "done" }
"""
# One that each command's parser accepts.
LINES = {name: [name] for name in COMMANDS} | {
    "approve": ["approve", "parser"],
    "audit": ["audit", "HEAD"],
    "done": ["done", "-m", "Work"],
    "hook": ["hook", "install", "claude"],
    "revise": ["revise", "-m", "Why"],
}


def validator(command):
    """Stricter than what is published, so that a field which the schema lacks shows."""
    closed = {
        name: rule | {"additionalProperties": False} if rule.get("type") == "object" else rule
        for name, rule in OUTPUT["$defs"].items()
    }
    return Draft202012Validator({"$ref": f"#/$defs/{command}", "$defs": closed})


class Checked(Project):
    def lot(self, command, *args, **options):
        done = self.run("git", "lot", command, *args, "--json", check=False, **options)
        answer = json.loads(done.stdout)
        validator(command).validate(answer)
        Draft202012Validator(OUTPUT).validate(answer)
        return answer

    def gives(self, verdict, *args):
        answer = self.lot(*args)
        assert answer["verdict"] == verdict, answer
        return answer


def test_the_schemas_are_schemas():
    Draft202012Validator.check_schema(OUTPUT)
    Draft202012Validator.check_schema(CONTRACT)


def test_everyday_outputs(project):
    project.publish(PYTEST_PROJECT)
    user = Checked(project.root)
    user.gives("refused", "done", "-m", "Nothing")
    user.write({"calc.py": BROKEN_CALC}).gives("fail", "verify")
    user.gives("pass", "show", "--tests", "--log", "test")
    user.write({"calc.py": CALC, "tests/test_calc.py": CALC_TESTS.partition("\n\ndef test_zero")[0]})
    user.gives("pass", "status")
    assert user.revise()["revision"]
    user.gives("pass", "done", "-m", "Drop a test")
    assert user.gives("pass", "show", "HEAD")["receipt"]
    user.gives("refused", "land")
    assert user.gives("pass", "land", "--accept-revisions")["landings"]
    assert user.gives("pass", "audit", "HEAD~..HEAD")["commits"]
    user.gives("pass", "snapshot")
    assert user.gives("pass", "doctor")["diagnoses"]
    assert user.gives("pass", "run")["exit_code"] == 0
    Draft202012Validator(CONTRACT).validate(tomllib.loads(user.gives("pass", "init")["contract"]))
    user.gives("pass", "hook", "install", "claude")
    user.gives("pass", "gc", "--all")


def test_plan_outputs(project):
    project.publish(gated(contract=PLAN))
    user = Checked(project.root)
    user.gives("pass", "approve", "parser")
    user.gives("refused", "start", "spare")
    user.gives("pass", "start", "parser")
    user.gives("pass", "next")
    user.write({"a.txt": "two\n"}).gives("pass", "verify")
    assert user.gives("pass", "next")["closed"]
    assert user.gives("pass", "status")["plan"]
    assert user.gives("pass", "show", "parser")["steps"]
    user.gives("pass", "abandon")


@pytest.mark.slow
@pytest.mark.parametrize("command", COMMANDS)
def test_outputs_outside_a_repository_and_on_wrong_usage(installed, home, command):
    user = Checked(home)
    user.gives("pass" if command == "setup" else "error", *LINES[command])
    assert user.gives("error", *LINES[command], "--nonsense")["problems"][0]["code"] == "usage"


def test_the_schema_refuses_what_is_not_ours(home):
    answer = Checked(home).lot("verify")
    for wrong in (
        answer | {"verdict": "fine"},
        answer | {"problems": [answer["problems"][0] | {"code": "new"}]},
        {field: value for field, value in answer.items() if field != "changed"},
    ):
        assert not validator("verify").is_valid(wrong)


def accepts(contract):
    try:
        parse_contract(contract.encode(), runner_names())
    except LotError:
        return False
    return True


@pytest.mark.parametrize(
    ("contract", "is_valid"),
    [
        (CONTRACT_TEXT.example, True),
        ("", True),
        (PLAN, True),
        ('[trust]\napprovers = ["ssh-ed25519 AAAA"]', True),
        ('[gates.t]\nrun = ["x"]\nrunner = "none"\nprepare = "y"\ntimeout = 0.5', True),
        ('taget = "main"', False),
        ("version = 2", False),
        ('frozen = "ci/"', False),
        ('frozen = [""]', False),
        ("[gates.t]", False),
        ('[gates.t]\nrun = "x"\nrunner = "pytset"', False),
        ('[gates.t]\nrun = "x"\ntimeout = 0', False),
        ("[lots.a.gates.t]\nrun = 1", False),
        ('[flows.f]\na = { expect = "blue", pass = "done" }', False),
    ],
)
def test_the_contract_schema_agrees_with_the_parser(contract, is_valid):
    assert Draft202012Validator(CONTRACT).is_valid(tomllib.loads(contract)) == accepts(contract) == is_valid


def into_closed_pipe(project, words, *, errors_too=False):
    reader, writer = os.pipe()
    os.close(reader)
    streams = {
        "stdin": subprocess.DEVNULL,
        "stdout": writer,
        "stderr": writer if errors_too else subprocess.PIPE,
    }
    done = subprocess.run(["git", "lot", *words], cwd=project.root, text=True, **streams)
    os.close(writer)
    return done


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
def test_a_closed_pipe_is_quiet_and_stops_no_work(installed, project, flags):
    seen = set()

    def quietly(*words, flags=flags):
        done = into_closed_pipe(project, [*words, *flags])
        assert done.returncode == 0, (words, done.stderr)
        assert not re.search("broken ?pipe|traceback|exception|error", done.stderr, re.IGNORECASE), words
        seen.add(words[0])

    project.publish(gated("seq 50000", PLAN))
    for line in (
        "approve parser",
        "start parser",
        "next",
        "status",
        "abandon",
        "setup",
        "snapshot",
        "doctor",
    ):
        quietly(*line.split())
    project.write({"a.txt": "two\n"})
    for line in ("verify", "show", "show --log check", "done -m Work", "land", "audit HEAD~..HEAD", "gc"):
        quietly(*line.split())
    assert project.remote.git("show", "main:a.txt") == "two"

    quietly("revert", "HEAD")
    project.git("reset", "-q", "--hard", "HEAD~")
    failing = "import unittest\nclass Old(unittest.TestCase):\n    def test_old(self): self.fail()\n"
    contract = 'gates.test.run = "python3 -B -m unittest"'
    project.publish({".lot/contract.toml": contract, "test_old.py": failing})
    status = project.lot("status")
    quietly("waive", "-m", "Why", "--previous", status["binding"], "--tree", status["tree"])

    project.publish({".lot/contract.toml": None, "test_old.py": None})
    quietly("init", "--test-command", "true")
    quietly("run")
    project.write({".lot/contract.toml": 'gates.other.run = "true"'})
    status = project.lot("status")
    quietly("revise", "-m", "Why", "--previous", status["binding"], "--tree", status["tree"], ".lot/")
    quietly(*LINES["hook"])
    assert seen == set(COMMANDS)
    for line in ("-h", "land -h", "--version", "--list-names=gates", "hook stop"):
        quietly(*line.split(), flags=[])


@pytest.mark.slow
@pytest.mark.parametrize(("line", "status"), [("verify", 1), ("verify --json", 1), ("verify -x", 2), ("", 2)])
def test_a_closed_pipe_keeps_the_exit_status(project, line, status):
    project.publish(gated("seq 50000; false"))
    project.write({"a.txt": "two\n"})
    assert into_closed_pipe(project, line.split(), errors_too=True).returncode == status
