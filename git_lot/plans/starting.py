"""The rules that `start` records: the chosen suite, and the protected files as they are at that moment."""

import time
from collections.abc import Sequence

from git_lot.judging.contracts import contract_entry, trust_in
from git_lot.judging.policy import Candidate, Policy, chosen_gate
from git_lot.ledger.ledger import Ledger
from git_lot.ledger.records import LotRecord
from git_lot.plans.claims import not_actionable
from git_lot.repo.merge import apply_change
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity
from git_lot.rules.ids import CommitId, TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.revisions import RevisedPath, Revision


def chosen_suite(repo: Repository, base_tree: TreeId, package: str, test_command: str) -> list[Revision]:
    """Return the revision for `--package` and `--test-command`, if either was given."""
    if not (package or test_command):
        return []
    if contract_entry(repo, base_tree):
        message = "--package and --test-command are for a repository with no contract"
        raise LotError.of(Code.USAGE, message, "give the gate its 'cwd' and 'run' in the contract")
    chosen_gate(test_command or "true", package)
    if not (repo.objects.tree(base_tree).listing(package) or (repo.workspace / package).is_dir()):
        raise not_actionable(f"there is no directory '{package}'", "give --package the package's directory")
    reason = f"started with {test_command or 'the suite'}" + (f" in {package}" if package else "")
    now = int(time.time())
    return [Revision("suite", reason, identity(repo), now, test_command=test_command, package=package)]


def policy_at_start(
    repo: Repository,
    ledger: Ledger,
    base: CommitId | None,
    tree: TreeId,
    revisions: Sequence[Revision],
    name: str | None,
) -> Policy:
    """Return the rules of a lot that starts with this tree. Raises if they have no gate."""
    base_tree, plans = repo.objects.tree_of(base), [name] if name else []
    candidate = Candidate(tree=tree, base=base, base_tree=base_tree, revisions=revisions, plans=plans)
    policy = Policy(repo, ledger, candidate)
    if not policy.gates:
        raise LotError(next(policy.refusals()))
    return policy


def pin_protected_files(repo: Repository, lot: LotRecord, policy: Policy) -> list[Revision]:
    """Pin the protected files as the workspace has them. Return the revision that any edited ones need."""
    changes = policy.protected_changes(policy.originals)
    changes = [item for item in changes if not policy.contract.is_frozen(item.path)]
    if not changes:
        return []
    base, workspace = repo.objects.tree(policy.base_tree), repo.objects.tree(policy.tree)
    entries = {item.path: workspace.entry(item.path) for item in changes}
    lot.pinned = repo.objects.edit(policy.originals, entries)
    edited = sorted({change.path for change in changes if change.is_edit})
    # Where approvers must sign, the base's own files hold as well until one has.
    if not edited or trust_in(repo, policy.base_tree).approvers:
        return []
    paths = tuple(RevisedPath(path, base.entry(path), workspace.entry(path)) for path in edited)
    reason = "protected files as they were at the start"
    return [Revision("start", reason, identity(repo), int(time.time()), paths)]


def move_base(repo: Repository, lot: LotRecord, base: CommitId) -> None:
    """Give the lot a new base, and carry its pinned trees over to that."""
    old, new = repo.objects.tree_of(lot.base), repo.objects.tree_of(base)

    def moved(tree: TreeId | None) -> TreeId | None:
        if tree is None:
            return None
        if not isinstance(merged := apply_change(repo, old, tree, new), list):
            return merged
        return repo.objects.edit(new, {change.path: change.new for change in repo.objects.diff(old, tree)})

    lot.base, lot.pinned, lot.entered_tree = base, moved(lot.pinned), moved(lot.entered_tree)
