"""The revision that `init` records. It follows the contract's edits until that is first committed."""

import re

from msgspec.structs import replace

from git_lot.gates.variables import steers_a_runner
from git_lot.judging.contracts import read_contract
from git_lot.judging.target import choose_target
from git_lot.repo.repository import Repository
from git_lot.rules.contract import CONTRACT_PATH, Contract, Gate
from git_lot.rules.ids import TreeId
from git_lot.rules.problems import LotError
from git_lot.rules.revisions import Revision
from git_lot.rules.trees import Entry, Tree
from git_lot.runners.detection.suites import detect_gates

REASON = "a first contract"
# Code that `tests` names is put back in a replay, which then tests the old code.
NAMES_TESTS = r"(?i)(?!!).*(test|spec|e2e|fixture|snapshot|golden).*"


def is_first_contract(revision: Revision) -> bool:
    paths = [(item.path, item.old) for item in revision.paths]
    return revision.reason == REASON and paths == [(CONTRACT_PATH, None)]


def revises_contract(revision: Revision) -> bool:
    return any(item.path == CONTRACT_PATH for item in revision.paths)


def _judges_as_strictly(tree: Tree, gate: Gate, suite: Gate) -> bool:
    """Return True if the gate runs all of the detected suite, with no key that could weaken it."""
    from git_lot.runners.detection.whole_suite import runs_whole_suite

    # Any key that is not named here may weaken the gate.
    harmless = Gate(
        run=gate.run,
        cwd=gate.cwd,
        runner=gate.runner,
        report=suite.report,
        build=suite.build,
        env=tuple(name for name in gate.env if not steers_a_runner(name)),
        timeout=gate.timeout,
        output_limit=gate.output_limit,
        min_passed=gate.min_passed,
        strict=gate.strict,
        after=gate.after,
        exclusive=gate.exclusive,
        covers=gate.covers,
    )
    return gate == harmless and runs_whole_suite(tree, gate, suite)


def _only_adds_rules(contract: Contract, target: str) -> bool:
    """Return True if the contract has no key that could weaken a verdict."""
    harmless = Contract(
        target=contract.target and target,
        frozen=contract.frozen,
        tests=tuple(pattern for pattern in contract.tests if re.fullmatch(NAMES_TESTS, pattern)),
        borrow=contract.borrow,
        monorepo=contract.monorepo,
        gates=contract.gates,
        lots=contract.lots,
        flows=contract.flows,
        remember=max(contract.remember, Contract().remember),
    )
    return contract == harmless


def _runs_detected_suites(tree: Tree, contract: Contract) -> bool:
    suites = detect_gates(tree).values()
    gates = contract.gates.values()
    return bool(suites) and all(
        any(_judges_as_strictly(tree, gate, suite) for gate in gates) for suite in suites
    )


def needs_no_acceptance(repo: Repository, base_tree: TreeId, entry: Entry) -> bool:
    """Return True if this first contract holds lots to all that they are held to without one."""
    try:
        contract, target = read_contract(repo, entry), choose_target(repo)
    except LotError:
        return False
    # The base is the worker's choice, and could be a branch with a lesser suite.
    tip = repo.ref(target.ref)
    trees = {base_tree, repo.objects.tree_of(tip) if tip else base_tree}
    return _only_adds_rules(contract, target.branch) and all(
        _runs_detected_suites(repo.objects.tree(tree), contract) for tree in trees
    )


def with_text(revision: Revision, entry: Entry) -> Revision:
    """Return the revision for another text of the contract. What was decided about the old one does not carry over."""
    return replace(revision, paths=(replace(revision.paths[0], new=entry),))
