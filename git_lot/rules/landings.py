"""What `land` returns."""

from typing import Literal

from msgspec import Struct

from git_lot.rules.ids import CommitId
from git_lot.rules.receipts import FlakyTest
from git_lot.rules.results import GateResult, Result
from git_lot.rules.revisions import Revision


class Landing(Struct):
    source: CommitId
    subject: str
    state: Literal["landed", "already-landed", "would-land", "pushed", "would-push", "failed"]
    commit: CommitId | None = None  # on the target
    rebuilt: bool = False
    gates: list[GateResult] = []
    flaky: list[FlakyTest] = []
    accepted: list[Revision] = []  # the revisions and waivers that this command accepted
    clashes_with: CommitId | None = None  # the other lot's source, or its commit on the target
    held: bool = False  # it did not land only because the target is red
    pull_request: int | None = None  # of --queue, whose landings are whole pull requests


class Landed(Result, kw_only=True):
    target: str | None = None
    remote: str | None = None
    dry_run: bool = False
    landings: list[Landing] = []
    lfs_objects: int = 0
    pull_request: int | None = None  # that --review opened or updated
    url: str | None = None  # its page, or else the page on which to open one


def covered_by(revision: Revision) -> list[str]:
    """Return what a revision or waiver lets through: its paths, its tests, or the suite that it chose."""
    covered = [item.path for item in revision.paths]
    covered += [test for tests in revision.waived.values() for test in tests]
    if lost := sum(map(len, revision.lost.values())):
        covered.append(f"{lost} lost test(s)")
    if fewer := sum(revision.fewer.values()):
        covered.append(f"{fewer} test(s) fewer")
    return covered + [chosen for chosen in (revision.test_command, revision.package) if chosen]
