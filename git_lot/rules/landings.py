"""What `land` returns."""

from typing import Literal

from msgspec import Struct

from git_lot.rules.ids import CommitId
from git_lot.rules.receipts import FlakyTest
from git_lot.rules.results import GateResult, Result


class Landing(Struct):
    source: CommitId
    subject: str
    state: Literal["landed", "already-landed", "would-land", "pushed", "would-push", "failed"]
    commit: CommitId | None = None  # on the target
    rebuilt: bool = False
    gates: list[GateResult] = []
    flaky: list[FlakyTest] = []


class Landed(Result, kw_only=True):
    target: str | None = None
    remote: str | None = None
    dry_run: bool = False
    landings: list[Landing] = []
    lfs_objects: int = 0
