"""`init`: write a first contract, and record that revision."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

import tomli_w
from msgspec.structs import replace

from git_lot.commands.context import Context
from git_lot.commands.init_packages import by_package
from git_lot.gates.engine import Engine
from git_lot.gates.job import Job
from git_lot.judging.contracts import contract_entry
from git_lot.judging.first_contract import REASON, needs_no_acceptance
from git_lot.judging.policy import Candidate, Policy, chosen_gate
from git_lot.judging.request import work_job
from git_lot.judging.workspace import Workspace
from git_lot.plans.claims import require_no_dispatch
from git_lot.plans.verdicts import open_workspace, record_revision, request_for
from git_lot.repo.files import content_of, write_whole
from git_lot.repo.signing import identity
from git_lot.rules.commits import one_line
from git_lot.rules.contract import CONTRACT_PATH, CommandLine, Gate
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import Code, LotError
from git_lot.rules.reports import Run
from git_lot.rules.results import Revised, collecting
from git_lot.rules.revisions import RevisedPath, Revision
from git_lot.runners.detection.proposals import Proposal, propose_checks, propose_suites
from git_lot.runners.detection.suites import detect_gates, suites_left_out
from git_lot.runners.environments.installed_commands import as_installed
from git_lot.scheduling.splitting import gains_by_splitting

_HEADING = """\
# The rules for every lot, always read from the base commit. See: man git-lot-contract

# frozen = ["ci/", "/CODEOWNERS"]  # paths that no lot may change
# tests = ["e2e/"]                 # protected, beside each runner's own test files
"""
_MONOREPO = """\
# A gate's inputs follow what its package uses, and a new package needs a gate.
monorepo = ["/**"]
"""


def init(context: Context, test_command: str, *, at_terminal: bool) -> Revised:
    result = Revised()
    with collecting(result):
        workspace = open_workspace(*context)
        result.lot, result.base, result.tree = workspace.name, workspace.base.commit, workspace.tree
        require_no_dispatch(context.ledger, workspace.lot)
        if contract_entry(context.repo, workspace.base_tree):
            raise _exists(f'to change it, edit it and then: git lot revise -m "<why>" {CONTRACT_PATH}')
        with closing(Engine(*context)) as engine:
            tester = _GateTester(workspace, engine, _tree_to_try(workspace), {})
            proposals = _propose(tester, test_command)
            failures = list(tester.failures(proposals))
        result.contract = _write(workspace, _content(proposals))
        result.notes += [*_notes(proposals), *failures]
        _record(open_workspace(*context), result, at_terminal)
    return result


def _notes(proposals: list[Proposal]) -> Iterator[str]:
    packages = [item for item in proposals if item.gate.inputs and item.name.startswith("test-")]
    for fault in dict.fromkeys(item.fault for item in packages if item.fault):
        yield f"the gates for single packages are commented out: {fault}"
    for name, gate, fault in (item for item in proposals if item not in packages):
        if fault:
            yield f"'{gate.as_typed}' is commented out: {fault}"
        elif gate.runner == "none":
            yield f"'{name}' gives no per-test results, so only its exit status counts; protect its files with 'tests'"


def _exists(hint: str) -> LotError:
    return LotError.of(Code.NOT_ACTIONABLE, f"there is a '{CONTRACT_PATH}' already", hint)


def _tree_to_try(workspace: Workspace) -> TreeId:
    has_suite = detect_gates(workspace.repo.objects.tree(workspace.base_tree))
    return workspace.base_tree if has_suite else workspace.tree


def _propose(tester: "_GateTester", test_command: str) -> list[Proposal]:
    workspace = tester.workspace
    tree = workspace.repo.objects.tree(tester.tree)
    if test_command:
        suites = [Proposal("test", chosen_gate(test_command, ""))]
    else:
        detected = as_installed(workspace.repo.roots, tree, detect_gates(tree))
        detected, packages = by_package(workspace.ledger, tree, detected, tester.run)
        suites = propose_suites(tree, detected, tester.fault) + packages
    if not suites:
        hint = 'name it: git lot init --test-command "<command>"'
        raise LotError.of(Code.NO_GATES, "no test suite was found", hint)
    suites += tester.left_out({item.name: item.gate for item in suites})
    suites = [tester.split_if_better(item) for item in suites]
    in_force = {item.name: item.gate for item in suites if not item.fault}
    return suites + propose_checks(tree, in_force, tester.fault)


class _GateTester(NamedTuple):
    """Tries proposed gates on one tree."""

    workspace: Workspace
    engine: Engine
    tree: TreeId
    runs: dict[Gate, Run]  # The engine would repeat one that can't be reused.

    def _job(self, name: str, gate: Gate) -> Job:
        workspace = self.workspace
        candidate = Candidate(tree=self.tree, base=workspace.base.commit, base_tree=workspace.base_tree)
        policy = Policy(workspace.repo, workspace.ledger, candidate, gates={name: gate})
        return replace(work_job(policy, name, request_for(workspace)), on="base", keeps_failure=True)

    def run(self, name: str, gate: Gate) -> Run:
        if gate not in self.runs:
            self.runs[gate] = self.engine.run(self._job(name, gate), reuse=True, before=lambda: None).run
        return self.runs[gate]

    def failures(self, proposals: list[Proposal]) -> Iterator[str]:
        """Yield a note for each gate that is put in force and does not pass."""
        for name, gate, _ in (item for item in proposals if not item.fault):
            try:
                fault = self.fault(name, replace(gate, split=False))
            except LotError as error:
                fault = str(error)
            if fault:
                yield f"'{name}' is written, but {fault}; to see why: git lot verify --gate {name}"

    def left_out(self, suites: dict[str, Gate]) -> list[Proposal]:
        """Propose the suites that these leave out. Only one that passes is put in force."""
        tree, tested = self.workspace.repo.objects.tree(self.tree), set[str]()
        for name, gate in suites.items():
            with suppress(LotError):  # `verify` says why it can't run.
                tested.update(case.file for case in self.run(name, gate).cases)
        proposals = propose_suites(tree, suites_left_out(tree, suites, tested), self.fault)
        return [Proposal(name, gate, fault or self.fault(name, gate)) for name, gate, fault in proposals]

    def split_if_better(self, proposal: Proposal) -> Proposal:
        name, gate, fault = proposal
        with suppress(LotError):  # `verify` says why it can't run.
            is_green = not (fault or gate.inputs or self.fault(name, gate))
            if is_green and gains_by_splitting(self.engine, self._job(name, gate)):
                return Proposal(name, replace(gate, split=True))
        return proposal

    def fault(self, name: str, gate: Gate) -> str:
        """Run the gate, and return why it does not pass; an empty text if it does."""
        try:
            run = self.run(name, gate)
        except LotError as error:
            missing = f"'{gate.argv[0]}' is not installed"
            if error.code is Code.COMMAND_MISSING:
                return missing
            if error.code is Code.COMMAND_DENIED:
                return f"{missing}, or not allowed here (see lot.command in: man git-lot)"
            if error.code in (Code.ENVIRONMENT_STALE, Code.PREPARE_FAILED):
                return "the project's dependencies are not installed"
            raise
        if run.altered:
            return "it rewrites tracked files"
        if not run.succeeded:
            return "it fails on the project as it stands, or needs a tool that is not installed"
        return ""


def _table(proposal: Proposal) -> str:
    """Return the proposal as a table of the contract, commented out if it has a fault."""
    gate = proposal.gate
    values = {
        "run": str(CommandLine.of(gate.run)),
        "cwd": gate.cwd,
        "inputs": gate.inputs,
        "build": list(map(str, gate.builds)),
        "runner": gate.runner,
        "report": gate.report,
        "split": gate.split,
    }
    table = tomli_w.dumps({"gates": {proposal.name: {key: value for key, value in values.items() if value}}})
    if not proposal.fault:
        return table
    lines = (f"Not in force: {one_line(proposal.fault)}", *table.split("\n")[:-1])
    return "".join(f"# {line}\n" for line in lines)


def _content(proposals: list[Proposal]) -> bytes:
    in_force_first = sorted(proposals, key=lambda proposal: bool(proposal.fault))
    by_packages = [_MONOREPO] if any(item.gate.inputs for item in proposals) else []
    try:
        return "\n".join([_HEADING, *by_packages, *map(_table, in_force_first)]).encode()
    except UnicodeEncodeError:
        message = "a gate's command or directory is not UTF-8, which a contract must be"
        raise LotError.of(Code.CONTRACT_INVALID, message, "rename it, or call it from a script") from None


def _write(workspace: Workspace, content: bytes) -> str:
    place = workspace.root / CONTRACT_PATH
    if content_of(place) not in (None, content):
        raise _exists(f"to have it written anew, remove it first: rm {CONTRACT_PATH}")
    place.parent.mkdir(exist_ok=True)
    write_whole(place, content)
    return content.decode()


def _record(workspace: Workspace, result: Revised, at_terminal: bool) -> None:
    """Record the new contract as a revision, unless that is done and decided."""
    repo = workspace.repo
    entry = contract_entry(repo, workspace.tree)
    if entry is None:
        hint = f"git add -f {CONTRACT_PATH}; then run this again"
        raise LotError.of(Code.CONTRACT_INVALID, f"git ignores '{CONTRACT_PATH}'", hint)
    result.tree, paths = workspace.tree, (RevisedPath(CONTRACT_PATH, None, entry),)
    result.revision = next((item for item in workspace.revisions.values() if item.paths == paths), None)
    if result.revision is None or not workspace.ledger.decision(result.revision):
        revision = result.revision or Revision("revise", REASON, identity(repo), int(time.time()), paths)
        confirmed = at_terminal or needs_no_acceptance(repo, workspace.base_tree, entry)
        record_revision(workspace, revision, result, confirmed=confirmed)
