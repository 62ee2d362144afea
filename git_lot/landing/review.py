"""`land --review`: push a lot's own branch with its LFS objects and receipts, for a pull request."""

from collections.abc import Sequence
from contextlib import suppress

from git_lot.gates.engine import Engine
from git_lot.judging.target import Target, choose_target, no_target, short_name
from git_lot.landing.local_branches import update_local_branches
from git_lot.landing.offers import Options, Source, offers_of
from git_lot.landing.publishing import Publisher
from git_lot.landing.queue import Queue
from git_lot.repo import remote as remotes
from git_lot.repo.history import was_ever_at
from git_lot.repo.repository import Repository
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed
from git_lot.rules.problems import Code, LotError


def push_for_review(
    engine: Engine,
    sources: Sequence[Source],
    target: Target,
    tip: CommitId | None,
    options: Options,
    result: Landed,
) -> None:
    repo, ledger = engine.repo, engine.ledger
    own = _own_branch(repo, sources, target)
    stacks = offers_of(repo, ledger, sources, target, tip, options)
    stack = stacks[sources[0]]
    if not all(offer.landed_as for offer in stack):
        tip = stack[0].commit.parent
        for offer in stack:
            offer.landed_as = None  # The branch is pushed as it is.
    queue = Queue(engine, target.name, tip, options)
    queue.judge(stacks)
    queue.report(result)
    if queue.problems:
        queue.mark_unsent(result)
        return
    if queue.sealed:
        result.target, result.remote = own.name, own.remote
        try:
            result.lfs_objects = _push(engine, own, queue, options.dry_run)
        except LotError:
            queue.mark_unsent(result)
            raise
    if not options.dry_run:
        for landing in result.landings:
            if landing.state == "would-push":
                landing.state = "pushed"
        result.notes += update_local_branches(repo, ledger, stacks, queue, target, None)


def _own_branch(repo: Repository, sources: Sequence[Source], target: Target) -> Target:
    if len(sources) > 1 or not (sources[0].ref or "").startswith("refs/heads/"):
        raise LotError.of(
            Code.USAGE, "--review pushes one local branch", "name it, or make one: git switch -c <name>"
        )
    branch = short_name(sources[0].ref)
    own, targets = Target(_push_remote(repo, branch, target), branch), [target]
    with suppress(LotError):
        targets.append(choose_target(repo, remote=target.remote))  # --to may name another.
    if own in targets:
        message = f"--review would push straight to '{own.name}'"
        raise LotError.of(Code.USAGE, message, "give the lot a branch of its own: git switch -c <name>")
    return own


def _push_remote(repo: Repository, branch: str, target: Target) -> str:
    keys = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    for name in (*map(repo.config.get, keys), "origin", target.remote):
        if name and name in repo.remotes:
            return name
    raise no_target("there is no remote to push to", "add one: git remote add origin <url>")


def _push(engine: Engine, own: Target, queue: Queue, dry_run: bool) -> int:
    """Gives the number of LFS objects."""
    repo, remote, new = engine.repo, own.remote or "", queue.sealed[-1].commit
    ref, old = f"refs/heads/{own.branch}", remotes.fetch(repo, remote, own.branch)
    if old and not _may_replace(repo, ref, old, new):
        message = f"'{own.name}' has commits that this branch never had"
        raise LotError.of(Code.PUSH_REJECTED, message, f"take them in first: git rebase {own.name}")
    publisher = Publisher(repo, engine.progress, remote, dry_run=dry_run)
    lfs_objects = publisher.send_content(queue.sealed)
    publisher.send_receipts(dict(queue.sealed))
    if not dry_run and (error := remotes.push(repo, remote, ref, new, old)):
        now = remotes.fetch(repo, remote, own.branch)
        if not (now and repo.is_ancestor(new, now)):
            raise error
    return lfs_objects


def _may_replace(repo: Repository, ref: str, old: CommitId, new: CommitId) -> bool:
    """Only a tip that this branch once had, or this very work as an interrupted run pushed it."""
    if repo.is_ancestor(old, new) or was_ever_at(repo, ref, old):
        return True
    theirs, ours = repo.objects.commit(old), repo.objects.commit(new)
    return (theirs.tree, theirs.trailers.get("Lot-Key")) == (ours.tree, ours.trailers["Lot-Key"])
