"""`gc`: collect now."""

from git_lot.commands.upkeep import EVERYTHING, USUAL, collect
from git_lot.ledger.intents import finish_intents
from git_lot.ledger.ledger import Ledger
from git_lot.plans.worktrees import release_landed
from git_lot.repo.repository import Repository
from git_lot.rules.progress import Progress
from git_lot.rules.results import Collected


def gc(repo: Repository, ledger: Ledger, progress: Progress, *, everything: bool = False) -> Collected:
    finish_intents(repo, ledger)
    result = Collected(removed=collect(repo, ledger, EVERYTHING if everything else USUAL))
    result.removed["worktrees"] = len(release_landed(repo, ledger, progress))
    return result
