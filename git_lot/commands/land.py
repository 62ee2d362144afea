"""`land`: put lots on the target, judged again if it moved."""

from collections.abc import Callable, Sequence
from contextlib import closing

from git_lot.commands.context import Context
from git_lot.gates.cluster.opening import open_engine
from git_lot.gates.engine import Engine
from git_lot.judging.target import Target, choose_target, no_target
from git_lot.landing.local_branches import update_local_branches
from git_lot.landing.offers import Options, Source, Stacks, offers_of, sources_of
from git_lot.landing.publishing import ATTEMPTS, Publisher, back_off, is_contended
from git_lot.landing.queue import Queue
from git_lot.ledger.intents import finish_intents, move_branch, writing
from git_lot.plans.worktrees import release_landed
from git_lot.repo import remote as remotes
from git_lot.repo.locks import locked
from git_lot.repo.refs import add_notes
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity
from git_lot.repo.worktrees import has_uncommitted_changes
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Judgement, Result, collecting

_MAY_BE_A_RACE = (Code.RACE_LOST, Code.PUSH_REJECTED, Code.REMOTE_FAILED, Code.TARGET_CHECKED_OUT)


def land(
    context: Context,
    revisions: Sequence[str],
    options: Options,
    show_failure: Callable[[Result], str],
    *,
    to: str | None = None,
    remote: str | None = None,
) -> Landed:
    """Land, push for review or make a pass of the queue. `show_failure` words a failure for a pull request."""
    repo, ledger = context.repo, context.ledger
    result = Landed(dry_run=options.dry_run)
    with (
        collecting(result),
        locked(repo.state_dir / "land.lock"),
        closing(open_engine(*context, options.cluster)) as engine,
    ):
        if not options.dry_run:
            finish_intents(repo, ledger)
        identity(repo)
        target = choose_target(repo, to, remote, ask=True)
        result.target, result.remote = target.name, target.remote
        tip = _fetch_tip(engine, target)
        if tip is None:
            _require_empty_remote(repo, target, to)
        if options.queue:
            _merge_pull_requests(engine, target, tip, options, result, show_failure)
        elif options.review:
            from git_lot.landing.review import push_for_review  # A plain landing starts sooner without it.

            push_for_review(engine, sources_of(repo, revisions, pick=False), target, tip, options, result)
        else:
            _land(engine, sources_of(repo, revisions, pick=options.pick), target, tip, options, result)
        if not (revisions or options.queue):
            _mention_uncommitted(repo, result)
    failed = [gate for landing in result.landings if landing.state == "failed" for gate in landing.gates]
    # A red target's own runs are in no landing.
    failed += [gate for gate in result.gates if gate.outcome == "fail" and gate not in failed]
    if failed and result.problems:
        # So that `show --log` finds them. The other problems' hints hold only for this command line.
        problems = [problem for problem in result.problems if problem.gate]
        recorded = Judgement(
            verdict=result.verdict, base=result.base, gates=failed, problems=problems, partial=True
        )
        ledger.add_verdict(repo.worktree_id, recorded)
    return result


def _fetch_tip(engine: Engine, target: Target) -> CommitId | None:
    if target.remote is None:
        return engine.repo.ref(target.ref)
    with engine.progress.activity(f"fetching {target.name}"):
        return remotes.fetch_target(engine.repo, target.remote, target.branch)


def _require_empty_remote(repo: Repository, target: Target, to: str | None) -> None:
    """Raise unless the remote is empty. Any other has lost or renamed the target, and gets none from us."""
    if to:
        raise no_target(f"there is no branch '{target.name}'", "check the name, or create it first")
    if target.remote and remotes.default_branch(repo, target.remote):
        hint = f"if it was renamed: git fetch {target.remote} && git remote set-head {target.remote} --auto"
        raise no_target(f"there is no branch '{target.name}'", hint)


def _merge_pull_requests(
    engine: Engine,
    target: Target,
    tip: CommitId | None,
    options: Options,
    result: Landed,
    show_failure: Callable[[Result], str],
) -> None:
    from git_lot.landing.forges.address import address_of
    from git_lot.landing.forges.logins import require_forge

    forge = require_forge(address_of(engine.repo, target.remote))
    from git_lot.landing.merge_queue.passes import Pass  # Only now is the extra known to be there.

    if tip:
        Pass(engine, forge, target, options, result, show_failure).run(tip)


def _land(
    engine: Engine,
    sources: Sequence[Source],
    target: Target,
    tip: CommitId | None,
    options: Options,
    result: Landed,
) -> None:
    """Judge the sources on the tip and move the target to them, again if others land first."""
    publisher = Publisher(engine.repo, engine.progress, target.remote, dry_run=options.dry_run)
    for attempt in range(ATTEMPTS):
        stacks = offers_of(engine.repo, engine.ledger, sources, target, tip, options)
        queue = Queue(engine, target.name, tip, options)
        queue.judge(stacks)
        queue.report(result)
        if not queue.sealed:
            break
        try:
            result.lfs_objects = publisher.send_content([sealed.commit for sealed in queue.sealed])
            publisher.send_receipts(dict(queue.sealed), (target.branch, tip))
            _move_target(engine, target, queue, options.dry_run)
            break
        except LotError as error:
            has_arrived = False
            try:
                tip, has_arrived = _tip_after(engine, target, queue, error, attempt)
            finally:
                if not has_arrived:
                    queue.mark_unsent(result)
            if has_arrived:
                break  # Only the acknowledgement was lost.
    if not options.dry_run:
        landed_before = [source.commit for source in stacks if not stacks[source]]
        result.notes += publisher.send_missing_receipts(landed_before)
        result.notes += publisher.remarks
        _finish(engine, publisher, {} if options.pick else stacks, queue, target, result)


def _finish(
    engine: Engine, publisher: Publisher, stacks: Stacks, queue: Queue, target: Target, result: Landed
) -> None:
    repo, ledger = engine.repo, engine.ledger
    for landing in result.landings:
        if landing.state == "would-land":
            landing.state = "landed"
    result.notes += update_local_branches(repo, ledger, stacks, queue, target, publisher.notes)
    released = release_landed(repo, ledger, engine.progress, target)
    result.notes += [f"released the worktree '{path}'" for path in released]


def _move_target(engine: Engine, target: Target, queue: Queue, dry_run: bool) -> None:
    repo, ledger, progress = engine.repo, engine.ledger, engine.progress
    old, new = queue.start, queue.sealed[-1].commit
    if target.remote is None:
        with writing(repo, ledger) as lock:
            if not dry_run:
                add_notes(repo, repo.git.holding(lock), dict(queue.sealed))
            if obstacle := move_branch(repo, ledger, lock, target.ref, old, new, dry_run=dry_run):
                hint = "commit, stash or move what is in the way there, then run this again"
                message = f"'{target.branch}' can't follow: {obstacle}"
                raise LotError.of(Code.TARGET_CHECKED_OUT, message, hint)
    elif not dry_run:
        with progress.activity(f"pushing {target.name}"):
            if error := remotes.push(repo, target.remote, f"refs/heads/{target.branch}", new, old):
                raise error


def _tip_after(
    engine: Engine, target: Target, queue: Queue, error: LotError, attempt: int
) -> tuple[CommitId | None, bool]:
    """Return the tip to try again on, and whether it has our commits after all.

    Raises the error again, unless a race or the remote's answer may have been lost.
    """
    if error.code not in _MAY_BE_A_RACE:
        raise error
    back_off(attempt)
    tip = _fetch_tip(engine, target)
    if tip in (queue.start, None) and not (tip == queue.start and is_contended(error, attempt)):
        raise error
    has_arrived = tip is not None and engine.repo.is_ancestor(queue.sealed[-1].commit, tip)
    if attempt == ATTEMPTS - 1 and not has_arrived:
        message = f"others landed first on '{target.name}' {ATTEMPTS} times in a row"
        raise LotError.of(Code.RACE_LOST, message, "run the command again")
    return tip, has_arrived


def _mention_uncommitted(repo: Repository, result: Landed) -> None:
    """Point out uncommitted changes if nothing landed, so that a forgotten `done` is not taken for a landing."""
    had_all_landed = all(
        item.source == item.commit and item.state == "already-landed" for item in result.landings
    )
    if not (repo.worktree and had_all_landed and has_uncommitted_changes(repo)):
        return
    message = "the workspace has changes that are in no commit"
    if not repo.is_sealed(repo.resolve("HEAD")):
        result.landings, result.commit = [], None
        hint = 'git lot done -m "<message>"'
        raise LotError.of(Code.NOTHING_TO_LAND, f"there is nothing to land: {message}", hint)
    result.notes.append(message)
