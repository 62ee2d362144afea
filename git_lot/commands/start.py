"""`start`: record a lot's base and rules once, and take its writer claim."""

import os
import shlex

from msgspec import Struct
from msgspec.structs import replace

from git_lot.commands.context import Context
from git_lot.judging.contracts import contract_at
from git_lot.judging.target import Base, Target, choose_base, choose_target, newest_base, short_name
from git_lot.judging.workspace import Workspace
from git_lot.ledger.intents import finish_intents
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import LotRecord
from git_lot.plans import claims
from git_lot.plans.claims import not_actionable
from git_lot.plans.secrets import without_secrets
from git_lot.plans.starting import chosen_suite, move_base, pin_protected_files, policy_at_start
from git_lot.plans.states import Plan
from git_lot.plans.worktrees import make_worktree
from git_lot.repo.locks import locked
from git_lot.repo.refs import pin
from git_lot.repo.repository import Repository
from git_lot.repo.snapshot import take_snapshot
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.results import Started, collecting
from git_lot.rules.revisions import Revision
from git_lot.runners.detection.suites import detect_gates


class StartOptions(Struct, frozen=True, kw_only=True):
    name: str | None = None
    worktree: bool = False
    package: str = ""  # from the repository's root
    test_command: str = ""
    allow_commits: bool = False
    to: str | None = None
    at_terminal: bool = False


def start(context: Context, options: StartOptions) -> Started:
    repo, ledger, result = context.repo, context.ledger, Started(lot=options.name)
    with collecting(result), locked(repo.state_dir / "start.lock") as lock:
        finish_intents(repo, ledger)
        if not options.worktree:
            _start_here(context, options, result)
            return result
        target = choose_target(repo, options.to)
        if (base := newest_base(repo, target)) is None:
            raise not_actionable("a worktree needs a commit to start from", "start without --worktree")
        # All that can be refused is refused before there is a worktree to leave behind.
        claims.lease_end(repo)
        base_tree = repo.objects.tree_of(base)
        suite = _require_startable(repo, ledger, options, target, base)
        policy_at_start(repo, ledger, base, base_tree, suite, options.name)
        there = make_worktree(*context, options.name or f"work-{os.urandom(3).hex()}", base, lock)
        _start_here(context._replace(repo=there), replace(options, to=target.branch), result)
        if result.base != base or result.tree != base_tree:
            result.notes.append(f"'{there.workspace}' is as an earlier start left it")
    return result


def _require_startable(
    repo: Repository, ledger: Ledger, options: StartOptions, target: Target, base: CommitId | None
) -> list[Revision]:
    """Raise unless the lot can begin on that base. Return the revision for a suite that was asked for."""
    suite = chosen_suite(repo, repo.objects.tree_of(base), options.package, options.test_command)
    if (name := options.name) is None:
        return suite
    plan, ready = Plan(repo, ledger, target, base), "see which can start: git lot status --ready"
    if name not in plan.lots:
        raise not_actionable(f"the contract of the base has no lot '{name}'", ready)
    row = plan.row(name)
    if row.state == "landed":
        raise not_actionable(f"'{name}' has landed", ready)
    if name in plan.in_base:
        place = shlex.quote(str(repo.workspace))
        hint = f"land it, or leave that commit behind: git -C {place} reset --keep {target.name}"
        raise not_actionable(f"'{name}' is done, in a commit that this branch holds", hint)
    if row.state == "done":
        hint = f"land it (git lot land {(row.commit or '')[:12]}), or give it up: git lot abandon {name}"
        raise not_actionable(f"'{name}' is done", hint)
    if row.worktree:
        raise _claimed(name, row.worktree)
    if row.waits_on:
        hint = "land that first"
        if all(need in plan.landed for need in row.waits_on):
            hint = f"that has landed; take it in (git rebase {target.name}), or start with --worktree"
        raise not_actionable(f"'{name}' waits on '{', '.join(row.waits_on)}'", hint)
    return suite


def _claimed(name: str, place: object) -> LotError:
    return not_actionable(f"'{name}' is claimed by '{place}'", f"work there, or: git lot abandon {name}")


def _start_here(context: Context, options: StartOptions, result: Started) -> None:
    repo, ledger, progress = context
    lot, branch = claims.open_lot(repo, ledger), repo.branch()
    snapshot = take_snapshot(repo, progress)
    result.tree = snapshot.tree
    if lot and not lot.released:
        base = _start_again(repo, ledger, options, lot)
        if options.test_command or options.package:
            note = "the lot keeps the suite that it was started with; 'git lot revise' can change it"
            result.notes.append(note)
    else:
        workspace = Workspace(repo, ledger, None, lambda: snapshot, options.to)
        lot, base = _begin(workspace, options, lot), workspace.base
    result.lot, result.base, result.base_reason, result.stage = lot.name, lot.base, base.reason, lot.stage
    result.worktree, result.branch = str(repo.workspace), short_name(branch) if branch else None
    if repo.head() != lot.base and not lot.allow_commits:
        result.notes.append("this branch has commits beyond the base; permit them with --allow-commits")


def _begin(workspace: Workspace, options: StartOptions, lost: LotRecord | None) -> LotRecord:
    """Record a new lot. `lost` is this worktree's earlier one, whose claim was ended from elsewhere."""
    repo, ledger, branch = workspace.repo, workspace.ledger, workspace.branch
    target, base, tree = workspace.target, workspace.base, without_secrets(workspace)
    revisions = _require_startable(repo, ledger, options, target, base.commit)
    lot = LotRecord(
        name=options.name or (repo.workspace.name if options.worktree else short_name(branch)),
        planned=options.name is not None,
        worktree=repo.worktree_id,
        base=base.commit,
        target=target.branch,
        branch=branch,
        lease_ends=claims.lease_end(repo),
        allow_commits=options.allow_commits,
        made_worktree=str(repo.workspace) if options.worktree else (lost.made_worktree if lost else None),
    )
    pending = [] if lost else ledger.pending_revisions(repo.worktree_id, branch)
    earlier = [item.revision for item in pending if item.is_from_branch and item.revision.kind == "revise"]
    policy = policy_at_start(repo, ledger, base.commit, tree, [*earlier, *revisions], options.name)
    revisions += pin_protected_files(repo, lot, policy)
    pin(repo, filter(None, (tree, lot.pinned)))
    claims.claim_mark(repo, repo.worktree_id).touch()
    with ledger.transaction():
        if lost:
            ledger.abandon_lot(lost)
        if lot.planned:
            _take_over(repo, ledger, Plan(repo, ledger, target, base.commit), lot.name)
        for item in pending:
            if item.revision.kind == "revise":
                lot.pinned_after = item.id
            else:  # What an earlier start recorded, and its commit did not need.
                ledger.drop_revision(item.id)
        for revision in revisions:
            lot.pinned_after = ledger.add_revision(repo.worktree_id, branch, tree, revision)
            if options.at_terminal or _needs_no_confirmation(repo, policy.base_tree, revision):
                ledger.decide(revision, True)
        ledger.save_lot(lot)
    return lot


def _needs_no_confirmation(repo: Repository, base_tree: TreeId, revision: Revision) -> bool:
    """Return True for a suite that is named where the base has none, and so pushes none aside."""
    displaces = revision.test_command and detect_gates(repo.objects.tree(base_tree), revision.package)
    return revision.kind == "suite" and not displaces


def _take_over(repo: Repository, ledger: Ledger, plan: Plan, name: str) -> None:
    """End claims whose lease has run out. Their holder may have come back since the plan was read."""
    for other in ledger.lots():
        if not other.planned or other.name != name:
            continue
        if (other.state == "done" and not plan.was_reverted(other)) or claims.holds_claim(repo, other):
            raise _claimed(name, repo.path_of(other.worktree))
        if other.state == "open":
            other.released = True
            ledger.save_lot(other)


def _start_again(repo: Repository, ledger: Ledger, options: StartOptions, lot: LotRecord) -> Base:
    """Let a running lot's base follow the target, and return it. The lot keeps its flow, target and rules."""
    before = replace(lot)
    if (lot.name if lot.planned else None) != options.name:
        hint = "finish it (git lot done), or: git lot abandon"
        raise not_actionable(f"this worktree is at work on '{lot.name}'", hint)
    target = choose_target(repo, options.to or lot.target)
    if target.branch != lot.target:
        hint = "give it up first: git lot abandon"
        raise not_actionable(f"'{lot.name}' was started for '{lot.target}'", hint)
    base = _follow_target(repo, lot, target)
    lot.allow_commits |= options.allow_commits
    if lot != before:
        with ledger.transaction():
            claims.require_no_dispatch(ledger, lot)
            current = ledger.lot(lot.id)
            if current is None or replace(current, lease_ends=lot.lease_ends) != before:
                raise LotError.of(Code.DRIFT, f"'{lot.name}' has moved on meanwhile", "run the command again")
            ledger.save_lot(lot)
    return base


def _follow_target(repo: Repository, lot: LotRecord, target: Target) -> Base:
    """Move the lot's base along the target: never backwards, and never onto commits that have not landed."""
    base = choose_base(repo, target, repo.head())
    if base.commit is None or base.sealed or (lot.base and repo.is_ancestor(base.commit, lot.base)):
        return Base(lot.base, "the start of the lot")
    if lot.planned and lot.name not in contract_at(repo, base.commit).lots:
        raise not_actionable(f"'{target.name}' no longer plans '{lot.name}'", "git lot abandon")
    move_base(repo, lot, base.commit)
    pin(repo, filter(None, (lot.pinned, lot.entered_tree)))
    return base
