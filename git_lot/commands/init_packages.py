"""`init` in a monorepo: a gate for each package, if together they run what the whole suite does."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from git_lot.judging.package_gates import with_used_packages
from git_lot.ledger.ledger import Ledger
from git_lot.rules.contract import Gate
from git_lot.rules.problems import LotError
from git_lot.rules.reports import Outcome, Run
from git_lot.rules.trees import Tree
from git_lot.runners.detection.monorepos import Monorepo, monorepos_around
from git_lot.runners.detection.proposals import Proposal
from git_lot.runners.detection.suites import free_name

Gates = dict[str, Gate]
RunGate = Callable[[str, Gate], Run]


def by_package(ledger: Ledger, tree: Tree, suites: Gates, run: RunGate) -> tuple[Gates, list[Proposal]]:
    """Return the suites that stay as they are, and what is proposed in place of the others."""
    proposals: list[Proposal] = []
    for monorepo in monorepos_around(tree, suites.values()):
        whole = {name: gate for name, gate in suites.items() if monorepo.is_tested_by(gate)}
        parts = _package_gates(ledger, monorepo, [*suites, *(item.name for item in proposals)])
        if not whole or len(parts) < 2:
            continue
        try:
            parts, fault = _compare(monorepo, whole, parts, run)
        except LotError as error:
            fault = f"it could not be tried: {error}"
        proposals += [Proposal(name, gate, fault) for name, gate in parts.items()]
        if not fault:
            suites = {name: gate for name, gate in suites.items() if name not in whole}
    return suites, proposals


def _package_gates(ledger: Ledger, monorepo: Monorepo, taken: list[str]) -> Gates:
    gates: Gates = {}
    for package in (*monorepo.members, monorepo.root):
        if gate := monorepo.suite_of(package):
            name = free_name(f"test {posixpath.basename(package) or 'root'}", [*taken, *gates])
            gates[name] = replace(gate, inputs=monorepo.inputs_of(package))
    return with_used_packages(ledger, monorepo, gates)


def _passed(runs: Iterable[Run]) -> Counter[tuple[str, str]]:
    """Count the tests that passed by file and last name, since the rest of an id may depend on the folder."""
    cases = (case for run in runs for case in run.cases if case.outcome is Outcome.PASSED)
    return Counter((case.file, re.split("::| > ", case.id)[-1]) for case in cases)


def _compare(monorepo: Monorepo, whole: Gates, parts: Gates, run: RunGate) -> tuple[Gates, str]:
    """Run both. Return the gates to offer, and why they can't take the whole suite's place, if so."""
    before = [run(name, gate) for name, gate in whole.items()]
    after = {name: run(name, gate) for name, gate in parts.items()}
    is_green = all(one.succeeded for one in before)
    for name in [name for name, one in after.items() if one.exit_code and (is_green or not one.cases)]:
        parts = parts | {name: replace(parts[name], inputs=())}  # It may look at every package.
        after[name] = run(name, parts[name])
    untested = [name for name, one in after.items() if not (one.cases or one.exit_code)]
    parts = parts | {name: replace(parts[name], runner="none") for name in untested}
    failing = [name for name, one in after.items() if not one.succeeded and name not in untested]
    lost = _passed(before) - _passed(after.values())
    if not _passed(after.values()):
        return parts, "no test passes with them here; are the dependencies installed?"
    if failing and is_green:
        return parts, f"'{failing[0]}' fails on its own, though the whole suite passes"
    if lost and all(monorepo.is_stray_test(file) for file, _ in _passed(before)):
        return whole | parts, ""  # The root's suite has only the root's own tests.
    if lost:
        return parts, f"only the whole suite passes '{next(iter(lost))[1]}'"
    is_root_unknown = not (is_green and _passed(before)) and not monorepo.suite_of(monorepo.root)
    if is_root_unknown and (tests := monorepo.stray_tests()):
        return parts, f"no package's gate would run '{tests[0]}'"
    return parts, ""
