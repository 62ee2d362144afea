"""What a release has stored opens whole in every later one. The samples are never made again."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent  # by the ledger's format


def with_history(project, sample):
    stream = (SAMPLES / sample / "history.fast-export").read_bytes()
    project.run("git", "fast-import", "--quiet", input=stream, text=False)
    project.git("reset", "-q", "--hard")
    return project


def add_ledger(project, sample):
    (project / ".git/lot").mkdir()
    with closing(sqlite3.connect(project / ".git/lot/ledger.sqlite")) as ledger:
        ledger.executescript((SAMPLES / sample / "ledger.sql").read_text())


@pytest.fixture
def stored(local):
    return with_history(local, "1")


def test_contract_trailers_and_receipt(stored):
    assert stored.passes("audit", "main~..main")["commits"][0]["how"] == "receipt"
    evidence = stored.passes("show", "main")["receipt"]["predicate"]["lot"]
    assert (evidence["plan"], evidence["requirements"], evidence["approval"]["lot"]) == (
        "first",
        ["REQ-1"],
        "first",
    )
    assert [(item["reason"], item["fewer"]) for item in evidence["revisions"]] == [("y is gone", {"test": 1})]
    # The revision's digest of its lost test must still be the one that we compute.
    stored.passes("audit", "--rerun", "main~..main")


def test_ledger(stored):
    add_ledger(stored, "1")
    # The open lot's work, which a real repository keeps under refs/lots/.
    stored.write({"b": "1\n", "ci/job": ""}).passes("snapshot")
    shown = stored.passes("show", "second", "--tests")
    assert [(step["stage"], step["result"]) for step in shown["steps"]] == [
        ("work", "pass"),
        ("review", None),
    ]
    assert [revision["reason"] for revision in shown["revisions"]] == ["A job"]
    assert shown["inventory"] == {"test": [["x", "passed"]]}
    assert stored.passes("show", "first")["commit"] == stored.git("rev-parse", "main")
    assert [row["state"] for row in stored.passes("status")["plan"]] == ["landed", "running"]


def test_receipts_with_a_waiver_an_acceptance_and_a_squashed_branch(local):
    lot, squash = with_history(local, "2").passes("audit", "main~2..main")["commits"]
    (revision,), (waiver,) = lot["revisions"], lot["waivers"]
    assert (revision["reason"], revision["accepted"][0]["how"]) == ("It is two", "landing")
    assert (waiver["reason"], waiver["waived"]) == ("Known", ["tests/test_known.py::test_known"])
    assert (squash["found_by"], squash["pull_request"]) == ("trees", 1)
    local.passes("audit", "--rerun", "main~2..main")


def test_a_ledger_with_a_waiver_a_flaky_test_and_a_pending_revision(local):
    add_ledger(with_history(local, "2"), "2")
    (flaky,) = local.passes("show", "--flaky")["flaky"]
    assert (flaky["test"], flaky["failures"], flaky["attempts"]) == ("tests/test_race.py::test_race", 1, 14)
    local.git("switch", "-qc", "third")
    test = (local / "tests/test_answer.py").read_text().replace("2", "3")
    answer = local.write({"calc.py": "ANSWER = 3\n", "tests/test_answer.py": test}).passes("verify")
    assert (answer["revised"], answer["waived"]) == (["It is three"], ["tests/test_known.py::test_known"])
