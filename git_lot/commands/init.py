"""`init`: write a first contract, and record that revision."""

import shlex
import time

import tomli_w

from git_lot.judging.contracts import contract_entry
from git_lot.judging.policy import chosen_gate
from git_lot.judging.workspace import Workspace
from git_lot.ledger.ledger import Ledger
from git_lot.plans.claims import require_no_dispatch
from git_lot.plans.verdicts import open_workspace, record_revision
from git_lot.repo.files import content_of, write_whole
from git_lot.repo.repository import Repository
from git_lot.repo.signing import identity
from git_lot.rules.contract import CONTRACT_PATH, Gate
from git_lot.rules.problems import Code, LotError
from git_lot.rules.progress import Progress
from git_lot.rules.results import Revised, collecting
from git_lot.rules.revisions import RevisedPath, Revision
from git_lot.runners.suite import detect_gates

_HEADING = """\
# The rules for every lot, always read from the base commit. See: man git-lot-contract

# frozen = ["ci/", "/CODEOWNERS"]  # paths that no lot may change
# tests = ["e2e/"]                 # protected, beside each runner's own test files

"""


def _content(gates: dict[str, Gate]) -> bytes:
    tables = {}
    for name, gate in gates.items():
        values = {"run": shlex.join(gate.argv), "cwd": gate.cwd, "runner": gate.runner, "report": gate.report}
        tables[name] = {key: value for key, value in values.items() if value}
    try:
        return (_HEADING + tomli_w.dumps({"gates": tables})).encode()
    except UnicodeEncodeError:
        message = "a gate's command or directory is not UTF-8, which a contract must be"
        raise LotError.of(Code.CONTRACT_INVALID, message, "rename it, or call it from a script") from None


def init(
    repo: Repository, ledger: Ledger, progress: Progress, test_command: str, *, at_terminal: bool
) -> Revised:
    result = Revised()
    with collecting(result):
        workspace = open_workspace(repo, ledger, progress)
        result.lot, result.base, result.tree = workspace.name, workspace.base.commit, workspace.tree
        require_no_dispatch(ledger, workspace.lot)
        at_base = detect_gates(repo.objects.tree(workspace.base_tree))
        detected = at_base or detect_gates(repo.objects.tree(workspace.tree))
        gates = {"test": chosen_gate(test_command, "")} if test_command else detected
        result.contract = _write(workspace, gates)
        workspace = open_workspace(repo, ledger, progress)
        entry = contract_entry(repo, workspace.tree)
        if entry is None:
            hint = f"git add -f {CONTRACT_PATH}; then run this again"
            raise LotError.of(Code.CONTRACT_INVALID, f"git ignores '{CONTRACT_PATH}'", hint)
        result.tree, paths = workspace.tree, (RevisedPath(CONTRACT_PATH, None, entry),)
        result.revision = next((item for item in workspace.revisions.values() if item.paths == paths), None)
        if result.revision is None:
            revision = Revision("revise", "a first contract", identity(repo), int(time.time()), paths)
            # One that only writes down the detected suite changes no rule.
            record_revision(workspace, revision, result, confirmed=at_terminal or gates == at_base)
    return result


def _write(workspace: Workspace, gates: dict[str, Gate]) -> str:
    content, place = _content(gates), workspace.root / CONTRACT_PATH
    if contract_entry(workspace.repo, workspace.base_tree) or content_of(place) not in (None, content):
        hint = 'to change it, edit it and then: git lot revise -m "<why>" .lot/'
        raise LotError.of(Code.NOT_ACTIONABLE, f"there is a '{CONTRACT_PATH}' already", hint)
    if not gates:
        raise LotError.of(
            Code.NO_GATES, "no test suite was found", 'name it: git lot init --test-command "<command>"'
        )
    place.parent.mkdir(exist_ok=True)
    write_whole(place, content)
    return content.decode()
