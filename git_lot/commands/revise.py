"""`revise`: accept changed contract paths as they stand, and the tests that were lost, as this lot's rules."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing

from msgspec import Struct
from msgspec.structs import replace

from git_lot.gates.engine import Engine
from git_lot.judging import evaluate
from git_lot.judging.losses import Losses
from git_lot.judging.policy import chosen_gate
from git_lot.judging.workspace import Workspace
from git_lot.ledger.intents import finish_intents
from git_lot.ledger.ledger import Ledger
from git_lot.plans.checks import WorkspaceCheck
from git_lot.plans.claims import claim_problems, require_no_dispatch
from git_lot.plans.verdicts import open_workspace, record_revision
from git_lot.repo.history import patch
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity
from git_lot.rules.commits import one_line
from git_lot.rules.contract import is_always_frozen
from git_lot.rules.digests import digest
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.results import Judgement, Revised, collecting
from git_lot.rules.revisions import RevisedPath, Revision, id_digest
from git_lot.rules.trees import Entry


class Proposal(Struct, frozen=True):
    difference: str
    lost: list[str]
    test_command: str


class Request(Struct, frozen=True, kw_only=True):
    reason: str
    paths: Sequence[str] = ()  # from the repository's root
    test_command: str = ""
    previous: str | None = None
    tree: str | None = None
    to: str | None = None
    amend: bool = False

    def takes(self, path: str) -> bool:
        """The contract is revised only by name."""
        if is_always_frozen(path):
            return any(name and _lies_in(name, path) for name in self.paths)
        return not self.paths or any(_lies_in(name, path) for name in self.paths)


def _lies_in(name: str, path: str) -> bool:
    return not name or f"{path}/".startswith(f"{name}/")


def revise(
    repo: Repository,
    ledger: Ledger,
    progress: Progress,
    request: Request,
    confirm: Callable[[Proposal], bool] | None,
) -> Revised:
    """`confirm` asks the user at a terminal; None if there is none."""
    result = Revised()
    with collecting(result):
        finish_intents(repo, ledger)
        workspace = open_workspace(repo, ledger, progress, request.to, amend=request.amend)
        result.lot, result.base, result.tree = workspace.name, workspace.base.commit, workspace.tree
        result.binding, result.revision = workspace.binding, _made_already(workspace, request)
        if result.revision:
            return result
        _check_request(workspace, request, confirm is not None)
        revision, released = _revision(workspace, progress, request, result)
        ask = confirm if request.previous is None else None
        if ask and not ask(
            Proposal(_difference(workspace, revision.paths, released), result.lost, request.test_command)
        ):
            raise LotError.of(Code.DECLINED, "nothing was revised", "run it again when you want to")
        record_revision(workspace, revision, result, confirmed=ask is not None)
    return result


def _made_already(workspace: Workspace, request: Request) -> Revision | None:
    """The same request again, as after a kill, finds its revision on record."""
    if request.previous is None or request.tree != workspace.tree or not workspace.revisions:
        return None
    last = list(workspace.revisions.values())[-1]
    is_same = workspace.ledger.recall(f"revised {digest(last)}", list[str]) == [
        request.previous,
        request.tree,
    ]
    return last if is_same and last.reason == one_line(request.reason) else None


def _check_request(workspace: Workspace, request: Request, at_terminal: bool) -> None:
    if not request.reason.strip():
        raise LotError.of(Code.USAGE, "a revision needs a reason", 'give one: git lot revise -m "<why>"')
    if request.test_command:
        chosen_gate(request.test_command, "")
    if problems := list(claim_problems(workspace.repo, workspace.ledger, workspace.lot)):
        raise LotError(*problems)
    require_no_dispatch(workspace.ledger, workspace.lot)
    hint = "take --previous and --tree from 'binding' and 'tree' of: git lot status --json"
    given = (request.previous, request.tree)
    if None in given and (any(given) or not at_terminal):
        raise LotError.of(
            Code.REVISION_STALE, "without a terminal, revising needs --previous and --tree", hint
        )
    if any(given) and given != (workspace.binding, workspace.tree):
        raise LotError.of(
            Code.REVISION_STALE, "the rules or the work have changed since those values were read", hint
        )


def _revision(
    workspace: Workspace, progress: Progress, request: Request, result: Revised
) -> tuple[Revision, dict[str, Entry | None]]:
    """The revision, and the old versions that it releases."""
    paths = _changed_paths(workspace, request)
    released: dict[str, Entry | None] = {}
    draft = Revision("revise", one_line(request.reason), identity(workspace.repo), int(time.time()))
    # The runs may show further protected files, and with those revised, other tests may be lost.
    while True:
        draft = replace(draft, paths=_revised(workspace, paths), test_command=request.test_command)
        losses = _losses(workspace, progress, request, draft, result)
        released |= losses.released
        if losses.paths <= paths:
            break
        paths |= losses.paths
    for name in request.paths:
        if not any(_lies_in(name, path) for path in paths):
            hint = "name a frozen or protected file that the work changes; 'git lot verify' lists them"
            raise LotError.of(
                Code.NOTHING_TO_REVISE, f"there is nothing to revise in '{name}'", hint, path=name
            )
    result.notes += [
        f"'{name}' gave no complete report, so no lost test of it is accepted" for name in losses.unknown
    ]
    result.lost = list(dict.fromkeys(test for tests in losses.tests.values() for test in tests))
    lost = {name: tuple(map(id_digest, tests)) for name, tests in losses.tests.items()}
    if not (paths or lost or losses.fewer or request.test_command):
        hint = 'the contract is revised only by name: git lot revise -m "<why>" .lot/'
        raise LotError.of(Code.NOTHING_TO_REVISE, "no protected file was changed, and no test was lost", hint)
    return replace(draft, lost=lost, fewer=losses.fewer), released


def _revised(workspace: Workspace, paths: Iterable[str]) -> tuple[RevisedPath, ...]:
    base, candidate = map(workspace.repo.objects.tree, (workspace.base_tree, workspace.tree))
    return tuple(RevisedPath(path, base.entry(path), candidate.entry(path)) for path in sorted(paths))


def _changed_paths(workspace: Workspace, request: Request) -> set[str]:
    """The frozen and protected files that the work changes, and that the request takes."""
    diff = workspace.repo.objects.diff
    # The contract first, since it says what the other contract paths are.
    own = {path for path, _, _ in diff(workspace.base_tree, workspace.tree) if is_always_frozen(path)}
    own = set(filter(request.takes, own))
    policy = (
        workspace.policy_with(Revision("revise", "", "", 0, _revised(workspace, own)))
        if own
        else workspace.policy
    )
    found = {
        path
        for baseline in policy.baselines
        for path in policy.paths_to_revise(baseline.originals, new=bool(request.paths))
    }
    for path, _, _ in diff(policy.originals, workspace.tree):
        if policy.contract.is_frozen(path) or (path in request.paths and path.endswith(".gitattributes")):
            found.add(path)
    return own | set(filter(request.takes, found))


def _losses(
    workspace: Workspace, progress: Progress, request: Request, draft: Revision, result: Revised
) -> Losses:
    policy = workspace.policy_with(draft)
    if request.test_command and policy.has_contract:
        message = "--test-command never replaces a contract's gate"
        raise LotError.of(Code.USAGE, message, "edit the contract, and revise .lot/ without --test-command")
    losses, judgement = Losses(request.takes, bool(request.paths)), Judgement(target=workspace.target.name)
    check = WorkspaceCheck(workspace, policy)
    # Revising the contract ends the lot's approval, so the revision has to come before the new one.
    if problems := check.permission_problems():
        result.notes.append(f"no gate was run, so no lost test is accepted: {problems[0].message}")
        return losses
    with closing(Engine(workspace.repo, workspace.ledger, progress)) as engine:
        evaluate.evaluate(
            engine, policy, [check], evaluate.Request(is_workspace=True, losses=losses), judgement
        )
    if judgement.problems:
        raise LotError(*judgement.problems)
    return losses


def _difference(workspace: Workspace, paths: Sequence[RevisedPath], released: dict[str, Entry | None]) -> str:
    objects, base_tree = workspace.repo.objects, workspace.base_tree
    pinned = objects.tree((workspace.lot and workspace.lot.pinned) or base_tree)
    before = {item.path: pinned.entry(item.path) for item in paths if item.old == item.new} | released
    after = {item.path: item.new for item in paths}
    return patch(workspace.repo, objects.edit(base_tree, before), objects.edit(base_tree, after))
