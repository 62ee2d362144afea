import os
import shutil
import sqlite3
from pathlib import Path

from support import gated


def checkouts():
    return list(Path(os.environ["GIT_LOT_CACHE_DIR"]).glob("repositories/*/checkouts/*/tree"))


def pins(project):
    return project.git("for-each-ref", "--format=%(objectname)", "refs/lots/trees/").split()


def test_gc_keeps_what_is_recent_and_all_removes_it(project):
    project.publish(gated("cat a.txt"))
    tree = project.write({"a.txt": "two"}).passes("verify")["tree"]
    project.passes("gc")
    assert (project.passes("verify").ran, pins(project), len(checkouts())) == ([], [tree], 1)
    project.passes("gc", "--all")
    assert (pins(project), checkouts(), list((project / ".git/lot/logs").iterdir())) == ([], [], [])
    assert project.passes("verify").ran


def test_gc_touches_nothing_of_an_open_lot(project):
    project.publish(gated("cat a.txt"))
    project.passes("start")
    tree = project.write({"a.txt": "two"}).passes("verify")["tree"]
    project.passes("gc", "--all")
    project.git("gc", "-q", "--prune=now")
    assert (
        project.git("show", f"{tree}:a.txt")
        == project.run("git", "lot", "show", "--log", "check").stdout
        == "two"
    )
    assert project.passes("verify").ran == []


def test_daily_use_stays_bounded_without_gc(project):
    project.publish(gated())
    project.passes("verify")
    ledger = sqlite3.connect(project / ".git/lot/ledger.sqlite", isolation_level=None)
    for _ in range(12):
        ledger.execute(
            "INSERT INTO verdicts (worktree, tree, body) SELECT worktree, tree, body FROM verdicts"
        )
    project.passes("verify")
    assert ledger.execute("SELECT count(*) FROM verdicts").fetchone() == (2000,)
    ledger.close()


def test_the_cache_of_a_deleted_repository_goes(project):
    project.publish(gated())
    other = project.clone("other")
    other.passes("verify")
    shutil.rmtree(other.root)
    project.passes("gc")
    assert checkouts() == []
