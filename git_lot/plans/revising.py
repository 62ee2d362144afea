"""Working out the revision that the work needs. Nothing is recorded here."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from git_lot.gates.cluster.opening import open_engine
from git_lot.judging.evaluate import evaluate
from git_lot.judging.losses import Losses, find_losses
from git_lot.judging.workspace import Workspace
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.consent import RevisionOptions
from git_lot.plans.verdicts import request_for
from git_lot.repo.history import patch
from git_lot.repo.signing import identity
from git_lot.rules.commits import one_line
from git_lot.rules.contract import is_always_frozen
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.results import GateResult, Judgement
from git_lot.rules.revisions import RevisedPath, Revision, id_digest
from git_lot.rules.trees import Entry


class Draft(Struct, frozen=True):
    revision: Revision
    difference: str  # a patch of the files that it covers
    lost: list[str]
    gates: list[GateResult]  # the runs that it took
    notes: list[str]

    @property
    def is_empty(self) -> bool:
        revision = self.revision
        return not (revision.paths or revision.lost or revision.fewer or revision.test_command)


class ReviseOptions(RevisionOptions, frozen=True, kw_only=True):
    paths: Sequence[str] = ()  # from the repository's root
    test_command: str = ""
    takes_contract: bool = False  # though no path names it
    cluster: str | None = None

    def takes(self, path: str) -> bool:
        """Return True if this path is to be revised. The contract is revised only by name."""
        if is_always_frozen(path):
            return self.takes_contract or any(name and _lies_in(name, path) for name in self.paths)
        return not self.paths or any(_lies_in(name, path) for name in self.paths)


def _lies_in(name: str, path: str) -> bool:
    return not name or f"{path}/".startswith(f"{name}/")


def draft_revision(workspace: Workspace, progress: Progress, options: ReviseOptions) -> Draft:
    """Return the revision that the work needs. It runs the suite, to find lost tests and further protected files."""
    paths = _changed_paths(workspace, options)
    released: dict[str, Entry | None] = {}
    runs = Judgement()
    revision = Revision("revise", one_line(options.reason), identity(workspace.repo), int(time.time()))
    # The runs may show further protected files, and with those revised, other tests may be lost.
    while True:
        revision = replace(revision, paths=_revised(workspace, paths), test_command=options.test_command)
        losses = _losses(workspace, progress, options, revision, runs)
        released |= losses.released
        if losses.paths <= paths:
            break
        paths |= losses.paths
    for name in options.paths:
        if not any(_lies_in(name, path) for path in paths):
            hint = "name a frozen or protected file that the work changes; 'git lot verify' lists them"
            message = f"there is nothing to revise in '{name}'"
            raise LotError.of(Code.NOTHING_TO_REVISE, message, hint, path=name)
    for name in losses.unknown:
        runs.notes.append(f"'{name}' gave no complete report, so no lost test of it is accepted")
    lost = list(dict.fromkeys(test for tests in losses.tests.values() for test in tests))
    digests = {name: tuple(map(id_digest, tests)) for name, tests in losses.tests.items()}
    revision = replace(revision, lost=digests, fewer=losses.fewer)
    return Draft(revision, _difference(workspace, revision.paths, released), lost, runs.gates, runs.notes)


def _revised(workspace: Workspace, paths: Iterable[str]) -> tuple[RevisedPath, ...]:
    base, candidate = map(workspace.repo.objects.tree, (workspace.base_tree, workspace.tree))
    return tuple(RevisedPath(path, base.entry(path), candidate.entry(path)) for path in sorted(paths))


def _changed_paths(workspace: Workspace, options: ReviseOptions) -> set[str]:
    """Return the frozen and protected files that the work changes, and that are to be revised."""
    diff = workspace.repo.objects.diff
    # The contract first, since it says what the other contract paths are.
    own = {path for path, _, _ in diff(workspace.base_tree, workspace.tree) if is_always_frozen(path)}
    own = set(filter(options.takes, own))
    # The base's own contract may be invalid, so it is not read if the work's replaces it.
    of_contract = [Revision("revise", "", "", 0, _revised(workspace, own))] if own else []
    policy = workspace.policy_with(*of_contract)
    found = {
        path
        for baseline in policy.baselines
        for path in policy.paths_to_revise(baseline.originals, new=bool(options.paths))
    }
    for path, _, _ in diff(policy.originals, workspace.tree):
        if policy.contract.is_frozen(path) or (path in options.paths and path.endswith(".gitattributes")):
            found.add(path)
    return own | set(filter(options.takes, found))


def _losses(
    workspace: Workspace, progress: Progress, options: ReviseOptions, draft: Revision, runs: Judgement
) -> Losses:
    """Run the gates under the draft, and return what is lost. Their results and notes are added to `runs`."""
    policy = workspace.policy_with(draft)
    if options.test_command and policy.has_contract:
        message = "--test-command never replaces a contract's gate"
        raise LotError.of(Code.USAGE, message, "edit the contract, and revise .lot/ without --test-command")
    losses, judgement = Losses(options.takes, bool(options.paths)), Judgement(target=workspace.target.name)
    check = WorkspaceCheck(workspace, policy)
    # Revising the contract ends the lot's approval, so the revision has to come before the new one.
    if problems := check.permission_problems():
        runs.notes.append(f"no gate was run, so no lost test is accepted: {problems[0].message}")
        return losses
    with closing(open_engine(workspace.repo, workspace.ledger, progress, options.cluster)) as engine:
        survey = partial(find_losses, losses)
        evaluate(engine, policy, [check], replace(request_for(workspace), survey=survey), judgement)
    runs.gates += judgement.gates
    if judgement.problems:
        raise LotError(*judgement.problems)
    return losses


def _difference(workspace: Workspace, paths: Sequence[RevisedPath], released: dict[str, Entry | None]) -> str:
    objects, base_tree = workspace.repo.objects, workspace.base_tree
    pinned = objects.tree((workspace.lot and workspace.lot.pinned) or base_tree)
    before = {item.path: pinned.entry(item.path) for item in paths if item.old == item.new} | released
    after = {item.path: item.new for item in paths}
    return patch(workspace.repo, objects.edit(base_tree, before), objects.edit(base_tree, after))
