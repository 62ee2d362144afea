"""Migrations, and rows that can't be read."""

import sqlite3
from contextlib import closing

import pytest
from plans.planning import plan

from git_lot.landing.sealing import ACCEPTED_BY_LANDING
from git_lot.ledger import schema
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.memos import Memo
from git_lot.plans.consent import REVISED_FOR
from git_lot.rules.digests import digest
from git_lot.rules.progress import Progress


def opened(directory):
    return closing(Ledger(directory, directory / "logs", Progress()))


def test_an_older_ledger_is_migrated_whole_or_not_at_all(tmp_path, monkeypatch):
    with opened(tmp_path) as ledger:
        ledger.remember(Memo("kept", int), None, 7)
    released, step = list(schema.MIGRATIONS), "ALTER TABLE memos ADD COLUMN origin TEXT DEFAULT 'old'"
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, f"{step}; SELECT nonsense"])
    with opened(tmp_path) as ledger, pytest.raises(sqlite3.OperationalError):
        ledger.recall(Memo("kept", int), None)
    monkeypatch.setattr(schema, "MIGRATIONS", [*released, step])
    with opened(tmp_path) as ledger:
        assert ledger.database.rows("SELECT value, origin FROM memos") == [("7", "old")]
        assert ledger.database.value("PRAGMA user_version") == len(released) + 1


def damage(project, statement):
    with closing(sqlite3.connect(project / ".git/lot/ledger.sqlite")) as connection, connection:
        assert connection.execute(statement).rowcount


@pytest.mark.slow
@pytest.mark.parametrize(
    "body", ["replace(body, 'exit-status', 'from-the-future')", "'{'", "CAST(x'ff' AS TEXT)"]
)
def test_an_unreadable_verdict_costs_only_itself(project, body):
    project.publish(plan("[lots.a]"))
    project.passes("start", "a")
    project.passes("verify")
    project.write({"bad": ""}).stops("exit-status", "verify")
    damage(project, f"UPDATE verdicts SET body = {body} WHERE id = 2")
    shown = project.passes("show", "a")
    assert [verdict["verdict"] for verdict in shown["verdicts"]] == ["pass"]
    assert "a verdict in the ledger can't be read" in shown.stderr
    assert project.passes("status")["last_verdict"] is None
    project.passes("gc")
    assert not list((project / ".git/lot").glob("damaged*"))


def test_a_lot_that_can_not_be_read_can_be_started_anew(project):
    project.publish(plan("[lots.a]"))
    project.passes("start", "a")
    project.passes("next")
    damage(project, "UPDATE lots SET body = '[]'")
    project.passes("start", "a")
    assert project.passes("next")["state"] == "dispatched"


def test_a_memo_that_outlasts_a_release_keeps_its_released_key():
    assert REVISED_FOR.key("x") == f"revised {digest('x')}"
    assert ACCEPTED_BY_LANDING.key("x") == f"landed with {digest('x')}"
