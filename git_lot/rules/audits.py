"""What `audit` returns."""

from typing import Literal

from msgspec import Struct

from git_lot.rules.problems import Verdict
from git_lot.rules.results import Result


class Audited(Struct):
    commit: str
    subject: str
    verdict: Verdict
    how: Literal["receipt", "verifier", "rerun"]


class Audit(Result, kw_only=True):
    commits: list[Audited] = []
