"""After a landing: bringing this clone's notes and branches along."""

import shlex

from git_lot.judging.target import Target, short_name
from git_lot.landing.offers import Source, Stacks
from git_lot.landing.queue import Queue
from git_lot.ledger.intents import move_branch, writing
from git_lot.ledger.ledger import Ledger
from git_lot.repo.history import newest_of
from git_lot.repo.refs import add_notes
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landing
from git_lot.rules.problems import LotError


def update_local_branches(
    repo: Repository,
    ledger: Ledger,
    stacks: Stacks,
    queue: Queue,
    target: Target,
    remote_notes: CommitId | None,
) -> list[str]:
    """Add the new receipts to our notes and move the landed branches. Return notes on what the user must do."""
    left = []
    with writing(repo, ledger) as lock:
        add_notes(repo, repo.git.holding(lock), dict(queue.sealed), remote_notes)
        for source, stack in stacks.items():
            if source.is_local and stack:
                landings = [queue.landings[offer.commit.oid] for offer in stack]
                left.append(_update_branch(repo, ledger, lock, source, landings, target))
    return [note for note in left if note]


def _update_branch(
    repo: Repository, ledger: Ledger, lock: int, source: Source, stack: list[Landing], target: Target
) -> str:
    """Move a branch to what landed, unless that loses or disturbs anything. Return a note if it stays."""
    name, old = short_name(source.ref), source.commit.oid
    arrived = [landing.commit for landing in stack if landing.commit]
    if len(arrived) < len(stack):
        if all(landing.commit in (None, landing.source) for landing in stack):
            return ""
        return f"part of '{name}' has landed; bring the rest along: {shlex.join(['git', 'rebase', target.name, name])}"
    new = newest_of(repo, arrived)
    if new == old:
        return ""
    try:
        obstacle = move_branch(repo, ledger, lock, source.ref or "HEAD", old, new)
    except LotError as error:
        obstacle = str(error)
    way = f"git rebase --autostash --onto {new[:12]} {old[:12]} {shlex.quote(name)}"
    return f"'{name}' stays where it is: {obstacle}; when you are ready: {way}" if obstacle else ""
