"""`land --review`: judge a branch as one change, and push it as it is for a pull request."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.judging.evaluate import evaluate
from git_lot.judging.policy import Policy, committed_candidate
from git_lot.judging.request import Request
from git_lot.judging.target import Target, choose_target, merge_base_with, no_target, short_name
from git_lot.landing.local_branches import update_local_branches
from git_lot.landing.offers import Offer, Options, Source, Stacks, as_one_change, offers_of
from git_lot.landing.publishing import Publisher
from git_lot.landing.pull_request import open_pull_request
from git_lot.landing.queue import Queue
from git_lot.landing.sealing import lot_key, receipt_for
from git_lot.ledger.receipts import Receipts
from git_lot.ledger.rewritten import findable, receipts_behind
from git_lot.plans.checks import CommitCheck, LandingCheck
from git_lot.plans.claims import lot_at_work_on
from git_lot.repo import remote as remotes
from git_lot.repo.history import was_ever_at
from git_lot.repo.refs import add_notes
from git_lot.repo.repository import Repository
from git_lot.rules.commits import Commit
from git_lot.rules.ids import CommitId
from git_lot.rules.landings import Landed, Landing
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Judgement


def push_for_review(
    engine: Engine,
    sources: Sequence[Source],
    target: Target,
    tip: CommitId | None,
    options: Options,
    result: Landed,
) -> None:
    repo, ledger, source = engine.repo, engine.ledger, sources[0]
    own, adopting = _own_branch(repo, sources, target), replace(options, adopt=True)
    stack = offers_of(repo, ledger, sources, target, tip, adopting)[source]
    if options.adopt or all(offer.landed_as for offer in stack):
        sealed = _seal_each(engine, {source: stack}, target, tip, options, result)
        if not sealed or options.dry_run:
            return
        source = Source(repo.objects.commit(sealed), source.ref)
        stack = offers_of(repo, ledger, [source], target, tip, adopting)[source]
    head = source.commit
    base = merge_base_with(repo, target.name, tip, head.oid) if tip else None
    policy, check, judgement = _judge(engine, stack, base, target)
    _report(stack, judgement, result)
    if not judgement.problems:
        result.target, result.remote = own.name, own.remote
        receipts = _receipts(stack, own.branch, policy, check, judgement)
        _push(engine, own, stack, receipts, options.dry_run, result)
    # A failure is told only to a pull request that has this very commit, by a plain push.
    if not options.dry_run and (not judgement.problems or repo.ref(own.ref) == head.oid):
        with engine.progress.activity("updating the pull request"):
            open_pull_request(policy, judgement, own, target, stack, result)


def _own_branch(repo: Repository, sources: Sequence[Source], target: Target) -> Target:
    """Return the remote branch to push to. Raise if it is the target itself."""
    if len(sources) > 1 or not (sources[0].ref or "").startswith("refs/heads/"):
        hint = "name it, or make one: git switch -c <name>"
        raise LotError.of(Code.USAGE, "--review pushes one local branch", hint)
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


def _seal_each(
    engine: Engine, stacks: Stacks, target: Target, tip: CommitId | None, options: Options, result: Landed
) -> CommitId | None:
    """Seal each commit where it stands and move the branch. Return its new tip, if there is one to push."""
    (stack,) = stacks.values()
    if not all(offer.landed_as for offer in stack):
        tip = stack[0].commit.parent
        for offer in stack:
            offer.landed_as = None
    queue = Queue(engine, target.name, tip, options)
    queue.judge(stacks)
    queue.report(result)
    if queue.problems:
        queue.mark_unsent(result)
        return None
    if not options.dry_run:
        result.notes += update_local_branches(engine.repo, engine.ledger, stacks, queue, target, None)
    return queue.tip if queue.sealed else None


def _judge(
    engine: Engine, stack: list[Offer], base: CommitId | None, target: Target
) -> tuple[Policy, CommitCheck, Judgement]:
    """Judge the branch as one change. Every revision counts here, since accepting it is the reviewer's part."""
    repo, ledger, commits = engine.repo, engine.ledger, [offer.commit for offer in stack]
    head, (receipts, revisions) = commits[-1], as_one_change(repo, stack)
    candidate = committed_candidate(base, repo.objects.tree_of(base), head.tree, commits, ())
    policy = Policy(repo, ledger, replace(candidate, revisions=revisions), lambda _: True)
    check, judgement = CommitCheck(repo, ledger, policy, receipts), Judgement(target=target.name, base=base)
    if not stack[-1].receipt and lot_at_work_on(repo, ledger, head.oid):
        alone = Policy(repo, ledger, replace(candidate, commits=[head]))
        check = LandingCheck(repo, ledger, alone, ())  # This refuses the work of a lot that is still started.
    with engine.progress.activity("judging the branch"):
        evaluate(engine, policy, [check], Request(on="landing"), judgement)
    return policy, check, judgement


def _report(stack: list[Offer], judgement: Judgement, result: Landed) -> None:
    """Write the judgement into the result. The commits count as failed until they are pushed."""
    head, sources = stack[-1].commit, {landing.commit: landing.source for landing in result.landings}
    result.landings = []
    for offer in stack:
        source = sources.get(offer.commit.oid, offer.commit.oid)
        rebuilt = source != offer.commit.oid
        result.landings.append(Landing(source, offer.commit.subject, "failed", rebuilt=rebuilt))
    result.landings[-1].gates, result.landings[-1].flaky = judgement.gates, judgement.flaky
    result.base, result.tree, result.gates, result.commit = judgement.base, head.tree, judgement.gates, None
    result.lot = stack[-1].name
    result.notes += judgement.notes
    for problem in judgement.problems:
        result.add(replace(problem, commit=head.oid, hint=problem.hint.replace("<commit>", head.oid[:10])))


def _receipts(
    stack: list[Offer], name: str, policy: Policy, check: CommitCheck, judgement: Judgement
) -> dict[str, str]:
    """Return the notes to push: each sealed commit's own, and one for the whole branch, which is a note on itself."""
    repo, commits = policy.repo, [offer.commit for offer in stack]
    notes: dict[str, str] = {offer.commit.oid: offer.receipt_blob for offer in stack if offer.receipt}
    if len(stack) == 1 and notes:
        return notes
    receipt = receipt_for(policy, judgement, name, lot_key(commits[-1].oid), check.approval())
    receipt = findable(repo, receipt, branch=commits)
    for earlier in receipts_behind(repo, Receipts(repo), commits[-1:]):
        is_same = (earlier.claims(), earlier.evidence.commits) == (receipt.claims(), receipt.evidence.commits)
        if is_same and earlier.evidence.flaky == receipt.evidence.flaky:
            receipt = earlier
    blob = repo.objects.write_blob(receipt.encode())
    return notes | {blob: blob}


def _push(
    engine: Engine, own: Target, stack: list[Offer], receipts: dict[str, str], dry_run: bool, result: Landed
) -> None:
    repo, remote, head = engine.repo, own.remote or "", stack[-1].commit
    ref, old = f"refs/heads/{own.branch}", remotes.fetch(repo, remote, own.branch)
    if old and not _may_replace(repo, ref, old, head):
        message = f"'{own.name}' has commits that this branch never had"
        raise LotError.of(Code.PUSH_REJECTED, message, f"take them in first: git rebase {own.name}")
    publisher = Publisher(repo, engine.progress, remote, dry_run=dry_run)
    result.lfs_objects = publisher.send_content([offer.commit.oid for offer in stack])
    if not dry_run:
        with repo.writing() as git:
            add_notes(repo, git, receipts)
        publisher.send_receipts(receipts)
        if error := remotes.push(repo, remote, ref, head.oid, old):
            now = remotes.fetch(repo, remote, own.branch)
            if not (now and repo.is_ancestor(head.oid, now)):
                raise error
    result.commit = head.oid
    result.notes += publisher.remarks
    for landing, offer in zip(result.landings, stack, strict=True):
        landing.state, landing.commit = "would-push" if dry_run else "pushed", offer.commit.oid


def _may_replace(repo: Repository, ref: str, old: CommitId, new: Commit) -> bool:
    """Return True if this branch once had the remote's tip, or an interrupted run pushed this very lot as that tip."""
    if repo.is_ancestor(old, new.oid) or was_ever_at(repo, ref, old):
        return True
    theirs, key = repo.objects.commit(old), new.trailers.get("Lot-Key")
    return bool(key) and (theirs.tree, theirs.trailers.get("Lot-Key")) == (new.tree, key)
