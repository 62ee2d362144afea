"""`done`: one commit of exactly the verified tree."""

import time
from collections.abc import Callable

from git_lot.ledger.records import Intent
from git_lot.lots.flows import unproven_flows
from git_lot.lots.intents import close_commit, finish_intents, writing
from git_lot.lots.sealing import Sealed, lot_key, receipt_for, write_sealed
from git_lot.lots.session import Session, collecting
from git_lot.lots.upkeep import keep, keep_within_bounds
from git_lot.lots.verify import judge_work
from git_lot.lots.work import DEFAULT_FLOW, Work
from git_lot.repo import branch_updates
from git_lot.repo.refs import add_notes
from git_lot.repo.signing import identity
from git_lot.repo.snapshot import take_snapshot
from git_lot.rules.commits import without_ours
from git_lot.rules.limits import MESSAGE_BYTES
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Judgement


def done(
    session: Session,
    message: str | None,
    *,
    compose: Callable[[], str] | None = None,
    squash: bool = False,
    amend: bool = False,
    to: str | None = None,
) -> Judgement:
    """`compose` asks the user for a message when there is no other."""
    result = Judgement()
    with collecting(result):
        finish_intents(session)
        work = Work(session, to, amend=amend)
        identity(session.repo)
        work.describe(result)
        if _is_done_already(work, message):
            result.commit = work.head
            return result
        _check_ready(work, squash)
        message = _message(work, message, compose)
        judge_work(work, result)
        if not result.problems:
            _commit(work, result, message)
            keep_within_bounds(session)
    return result


def _is_done_already(work: Work, message: str | None) -> bool:
    repo = work.session.repo
    if (
        work.head is None
        or work.record
        or (head := repo.objects.commit(work.head)).tree != work.snapshot.tree
    ):
        return False
    if work.amended:
        return work.amended == head and (message is None or message.strip() == without_ours(head.message))
    return work.head == work.base.commit and repo.is_sealed(head)


def _check_ready(work: Work, squash: bool) -> None:
    record = work.record
    if work.snapshot.tree == work.base_tree:
        hint = "make a change first" + (", or give the lot up: git lot abandon" if record else "")
        raise LotError.of(Code.NOTHING_TO_COMMIT, f"nothing has changed since {work.base.reason}", hint)
    prior = [commit for commit in work.folded if commit != work.amended]
    if prior and not squash and (record is None or record.allow_commits):
        message = (
            f"{len(prior)} commit(s) since the base are not sealed, the last being '{prior[-1].subject}'"
        )
        hint = "fold them into one (git lot done --squash), or keep them apart: git lot land --adopt"
        raise LotError.of(Code.PRIOR_COMMIT, message, hint)
    terms = work.rules.terms
    if record is None and any(terms.contract.lots[name].flow for name in terms.plans):
        if problems := list(unproven_flows(work.session, terms, work.folded[0].message)):
            raise LotError(*problems)
        # A rebase needs sealing again; further work would slip past the flow's stages.
        if len(work.folded) > 1 or work.folded[0].tree != work.snapshot.tree:
            message = f"this adds work to '{work.name}' after its flow has finished"
            hint = f"make it a lot of its own, or go through the flow again: git lot abandon {work.name}"
            raise LotError.of(Code.FLOW_UNFINISHED, message, hint)
    if record and work.flow is not DEFAULT_FLOW:
        if record.stage != "done":
            message = f"the flow of '{work.name}' is at '{record.stage or next(iter(work.flow))}'"
            raise LotError.of(Code.FLOW_UNFINISHED, message, "go on with it: git lot next")
        if record.entered_tree != work.snapshot.tree:
            message = f"the work has changed since the flow of '{work.name}' finished"
            raise LotError.of(
                Code.FLOW_UNFINISHED, message, "undo that, or repeat the last stage: git lot next --retry"
            )


def _message(work: Work, message: str | None, compose: Callable[[], str] | None) -> str:
    if message is None:
        terms = work.rules.terms
        earlier = [without_ours(commit.message) for commit in work.folded]
        titles = [terms.contract.lots[name].title or name for name in terms.plans]
        message = "\n\n".join(earlier or titles) or (compose() if compose else "")
    if not message.strip():
        raise LotError.of(Code.USAGE, "the commit needs a message", 'give one: git lot done -m "<message>"')
    if "\0" in message or len(message) > MESSAGE_BYTES:
        reason = f"the message holds a NUL byte or is longer than {MESSAGE_BYTES:,} characters"
        raise LotError.of(Code.USAGE, reason, "give it as plain text, saved as UTF-8")
    return message


def _drift(what: str) -> LotError:
    return LotError.of(
        Code.DRIFT, f"{what} changed while the work was being judged", "run it again: git lot done"
    )


def _commit(work: Work, result: Judgement, message: str) -> None:
    session, repo, rules = work.session, work.session.repo, work.rules
    if (
        not all(gate.cached for gate in result.gates)
        and take_snapshot(repo, session.progress).tree != rules.tree
    ):
        raise _drift("the workspace")
    plans = rules.terms.plans
    approval = (
        session.ledger.approval(plans[0]) if plans and rules.terms.contract.lots[plans[0]].approval else None
    )
    receipt = receipt_for(
        rules, result, work.name, lot_key(work.base.commit, rules.tree, work.name), approval
    )
    sealed = write_sealed(session, receipt, work.base.commit, message, work.amended)
    with writing(session) as lock:
        head = repo.head()
        if (
            head
            and head != work.head
            and repo.objects.commit(head).trailers.get("Lot-Key") == receipt.evidence.key
        ):
            result.commit = head  # The same command, run beside this one, was quicker.
            return
        if head != work.head or repo.branch() != work.branch:
            raise _drift("the branch")
        work.check_authority()
        _move(work, sealed, lock)
    result.commit, result.created = sealed.commit, True


def _move(work: Work, sealed: Sealed, lock: int) -> None:
    session, repo, tree = work.session, work.session.repo, work.snapshot.tree
    git, ref = repo.git.holding(lock), work.branch or "HEAD"
    with branch_updates.index_draft(repo, git) as draft:
        staged = draft.text("write-tree")
        was_staged = {
            change.path for change in repo.objects.diff(repo.objects.tree_of(work.head), staged) if change.new
        }
        if was_staged and any(change.path in was_staged for change in repo.objects.diff(staged, tree)):
            keep(repo, git, "staged", staged, work.head)
        elif work.folded:
            keep(repo, git, "tip", None, work.head)
        add_notes(repo, git, {sealed.commit: sealed.receipt})
        intent = Intent(
            kind="commit",
            worktree=repo.worktree_id,
            ref=ref,
            old=work.head,
            new=sealed.commit,
            at=time.time(),
            staged=staged,
            lot=work.record.id if work.record else None,
            revisions=tuple(
                n for n, revision in work.revisions.items() if revision in work.rules.terms.revisions
            ),
        )
        number = session.ledger.add_intent(intent)
        branch_updates.stage_tree(repo, draft, tree, staged)
        reason = f"lot done: {repo.objects.commit(sealed.commit).subject}"
        if not branch_updates.swap_ref(repo, git, ref, sealed.commit, work.head, reason):
            raise _drift("the branch")
        branch_updates.publish_index(repo)
    close_commit(session, number, intent)
