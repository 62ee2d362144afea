"""`gc`: remove old runs, logs, checkouts and pins now, and the worktrees of lots that have landed."""

from git_lot.commands.context import Context
from git_lot.commands.upkeep import EVERYTHING, USUAL, collect
from git_lot.ledger.intents import finish_intents
from git_lot.plans.worktrees import release_landed
from git_lot.rules.results import Collected


def gc(context: Context, *, everything: bool = False) -> Collected:
    repo, ledger = context.repo, context.ledger
    finish_intents(repo, ledger)
    result = Collected(removed=collect(repo, ledger, EVERYTHING if everything else USUAL))
    result.removed["worktrees"] = len(release_landed(*context))
    return result
