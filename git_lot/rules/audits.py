"""What `audit` returns."""

from typing import Literal

from msgspec import Struct

from git_lot.rules.problems import Verdict
from git_lot.rules.receipts import FlakyTest, Review
from git_lot.rules.results import Result, Suppression

How = Literal["receipt", "verifier", "rerun"]
# Where no trailer binds the receipt: it is of the same two trees, or of the same change on another base.
FoundBy = Literal["trees", "change"]


class ChangedTest(Struct):
    """A file of the tests or of their harness."""

    path: str
    change: Literal["added", "extended", "edited", "removed"]  # `extended` only gained tests
    tests: list[str] = []  # those that were edited or removed, where their names can be told


class ChangedSetting(Struct):
    """A key of the contract, with its values as JSON; None where it is absent or has its default."""

    key: str
    old: str | None
    new: str | None


class Accepted(Struct):
    by: str
    how: Literal["terminal", "landing", "review", "signature"]


class ReportedRevision(Struct):
    kind: str
    reason: str
    by: str
    at: int
    paths: list[str]
    lost: int  # how many tests it lets go
    waived: list[str]  # test ids
    suite: str  # the test command or package that it chooses
    accepted: list[Accepted]


class Audited(Struct):
    commit: str
    subject: str
    verdict: Verdict
    how: How
    found_by: FoundBy | None = None
    part_of: str | None = None  # the commit with which it was judged as one change; its own tree was not
    author: str = ""
    committer: str = ""
    pull_request: int | None = None
    pull_request_approvers: list[str] = []  # their logins, if the queue merged it
    plans: list[str] = []
    reverts: list[str] = []
    picked_from: list[str] = []
    tests: list[ChangedTest] = []
    suppressions: list[Suppression] = []
    dependencies: list[str] = []  # the changed files that declare or lock them
    contract: list[ChangedSetting] = []
    revisions: list[ReportedRevision] = []
    waivers: list[ReportedRevision] = []
    flaky: list[FlakyTest] = []
    approved_by: list[str] = []
    reviews: list[Review] = []


class Audit(Result, kw_only=True):
    commits: list[Audited] = []
