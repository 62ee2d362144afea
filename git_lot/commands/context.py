"""What every command is given."""

from typing import NamedTuple

from git_lot.ledger.ledger import Ledger
from git_lot.repo.repository import Repository
from git_lot.rules.progress import Progress


class Context(NamedTuple):
    repo: Repository
    ledger: Ledger
    progress: Progress
