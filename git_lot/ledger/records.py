"""What the ledger stores. These are a stored format: add fields only with defaults."""

from typing import Literal, NamedTuple

from msgspec import Struct

from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Verdict
from git_lot.rules.receipts import Review
from git_lot.rules.results import Step
from git_lot.rules.revisions import Revision


class LotRecord(Struct, kw_only=True):
    """A started lot. While it is open, it is its worktree's writer claim."""

    id: int = 0
    name: str
    planned: bool
    worktree: str
    state: Literal["open", "done", "abandoned"] = "open"
    base: CommitId | None
    target: str
    lease_ends: float
    released: bool = False  # the claim was ended from another worktree
    allow_commits: bool = False
    made_worktree: str | None = None  # its path, if `start` made it
    pinned: TreeId | None = None  # a tree whose protected files hold as well as the base's
    pinned_after: int = 0  # the last revision that the pinned tree already reflects
    stage: str | None = None  # or "done" or "blocked"
    last_stage: str | None = None
    entered_tree: TreeId | None = None  # the workspace when that stage was entered
    commit: CommitId | None = None
    key: str | None = None
    branch: str | None = None  # the full ref that it was started on
    reviews: tuple[Review, ...] = ()  # of its opinion stages, oldest first


class Dispatch(Struct):
    id: int
    lot: int
    worktree: str
    stage: str
    expect: str
    gated_by: str
    tree: TreeId
    result: Verdict | None = None
    reason: str = ""
    routed_to: str | None = None

    def as_step(self) -> Step:
        return Step(self.id, self.stage, self.expect, self.gated_by, self.result, self.reason, self.routed_to)


class PendingRevision(NamedTuple):
    """A revision that is in no commit yet."""

    id: int
    is_from_branch: bool  # whether it was made on the branch that was asked about
    revision: Revision


class Intent(Struct, kw_only=True):
    """A move of a branch and its worktree that has begun."""

    kind: Literal["commit", "follow"]
    worktree: str | None  # where the branch is checked out
    ref: str
    old: CommitId | None
    new: CommitId
    at: float
    staged: TreeId = TreeId("")  # the index's tree before a commit; empty if the index stays as it is
    lot: int | None = None
    revisions: tuple[int, ...] = ()
